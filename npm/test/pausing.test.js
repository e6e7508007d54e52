// A jq filter pauses on a fiber, which here means that Asyncify unwinds and rewinds it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Bash } from "hermitsh";

async function stdout(bash, script) {
  const result = await bash.exec(script);
  assert.deepEqual([result.exitCode, result.stderr], [0, ""], script);
  return result.stdout;
}

const withMemory = (maxLiveBytes) => new Bash({ executionLimits: { maxLiveBytes, maxFileSystemBytes: 2 ** 17 } });

test("any filter over inputs streams", async () => {
  // The input is 5 MB, which is more than twice the memory limit.
  const bash = withMemory(2 ** 21);
  const lines = `yes '{"input": 2, "padding": "${"x".repeat(1000)}"}' | head -5000`;
  for (const filter of [
    "reduce inputs as $x (0; . + $x.input)",
    "last(foreach inputs as $x (0; . + $x.input))",
    "def total(f): reduce f as $n (0; . + $n); total(inputs.input)",
    "last(0 | while(. < 10000; . + input.input)) + 2",
    "add(limit(5000; repeat(input.input)))",
  ]) {
    assert.equal(await stdout(bash, `${lines} | jq -n '${filter}'`), "10000\n");
  }
});

test("output streams, and several filters pause in one pipeline and in concurrent calls", async () => {
  const bash = withMemory(2 ** 24);
  assert.equal(await stdout(bash, "jq -n 'range(1e12)' | head -1"), "0\n");
  const script = (count) => `jq -n 'range(${count})' | jq -n 'foreach inputs as $n (0; . + 1; . - $n)' | jq -n 'add(inputs)'`;
  const counts = [20_000, 30_000, 40_000];
  const results = await Promise.all(counts.map((count) => stdout(bash, script(count))));
  assert.deepEqual(results.map(Number), counts);
});

// A function that Asyncify had wrongly left out would run on after a pause. `stderr` pauses every time.
test("a pause beneath any construct changes nothing", async () => {
  const bash = new Bash();
  for (const filter of [
    "map(p + 1), (.[0 | p] |= p + 1), (.[] += (1 | p)), del(.[0 | p]), (.[(0, 1) | p] = (5 | p))",
    "sort_by(-p), group_by(p % 2), unique_by(p), min_by(p), walk(p), [paths(p)], [limit(2; .[] | p)], first(p), skip(1; .[] | p)",
    '{a: p, (.[] | p | tostring): (1, 2 | p)}, "\\(p) \\(.[] | p)", @base64 "\\(p)", (tojson | gsub("(?<n>[0-9])"; .n | p))',
    "(try error(p) catch p), (label $out | .[] | p, break $out), (null | p) // p, (p and (false | p)), if p then p else 0 end",
    "reduce (.[] | p) as $n (p; p + [$n]), foreach (.[] | p) as $n (0; p + $n; p), (p as [$a] ?// $a | $a | p), .[(1 | p):(2 | p)]",
    "[recurse(p | arrays[])], any(p > 1), until(p | length < 2; .[1:]), [range(1 | p; 3 | p)], fromstream(p | tostream), add(.[] | p)",
    "def down($n): if $n > 0 then [down($n - 1), p] else p end; down(20) | flatten | length",
  ]) {
    const run = (body) => stdout(bash, `jq -c 'def p: ${body}; ${filter}' <<< '[3, 1, 2]' 2> /dev/null`);
    assert.equal(await run("stderr"), await run("."), filter);
  }
  const loading = `echo 'a: 1' > /tmp/a.yaml; yq -n '[range(2) | {b: load("/tmp/a.yaml").a}] | reduce .[] as $x (0; . + $x.b)'`;
  assert.equal(await stdout(bash, loading), "2\n");
});

test("a killed filter gives back its memory and its stack", async () => {
  // Together these would be far over the memory limit, and more fibers than an instance can have.
  const filter = 'def down($n): if $n > 0 then [down($n - 1)] else stderr | input end; ("x" * 99999) as $text | $text | length | down(10), $text';
  const script = `mkfifo /tmp/in /tmp/err; exec 3<> /tmp/in 4<> /tmp/err
    for i in {1..1100}; do jq -n '${filter}' <&3 2>&4 & read -n 5 -u 4; kill $!; wait $!; done; echo $? $REPLY`;
  assert.equal(await stdout(withMemory(2 ** 23), script), "143 99999\n");
});

test("recursion that pauses at every level ends in the depth limit", async () => {
  const bash = new Bash();
  const { limit, notices } = await bash.exec("jq -n 'def f: 1 + (stderr | f); f' 2> /dev/null");
  assert.deepEqual([limit, notices.length], ["depth", 1]);
  assert.equal(await stdout(bash, "jq -n 'def f: if . == 0 then 0 else (. - 1 | f) + 1 end; 50 | f'"), "50\n");
});
