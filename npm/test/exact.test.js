// Text, sizes and numbers cross between scripts and JavaScript unaltered.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Bash, InMemoryFs, decodeBytesToUtf8, defineCommand, latin1FromBytes, stdoutAsBytes } from "hermitsh";

const ok = (stdout) => ({ stdout, stderr: "", exitCode: 0 });

test("a cut character leaves the rest of the text as it is", async () => {
  const cut = "cat a; head -c3 a";
  const customCommands = [
    defineCommand("nested", async (_, ctx) => ok((await ctx.exec(cut)).stdout.toUpperCase())),
    defineCommand("shout", async (_, ctx) => ok(decodeBytesToUtf8(ctx.stdin).toUpperCase())),
  ];
  const bash = new Bash({ files: { "/a": "naïve 日本 🙂\n" }, customCommands });
  const result = await bash.exec(`{ ${cut}; } | tee /dev/stderr`);
  const [text, bytes] = ["naïve 日本 🙂\nna\ufffd", Uint8Array.of(...Buffer.from("naïve 日本 🙂\nna"), 0xc3)];
  assert.deepEqual([result.stdout, result.stderr, result.stdoutKind], [text, text, undefined]);
  assert.deepEqual([result.stdoutBytes, result.stderrBytes], [bytes, bytes]);
  assert.equal(latin1FromBytes(stdoutAsBytes(result)), Buffer.from(bytes).toString("latin1"));
  assert.equal((await bash.exec(`nested; { ${cut}; } | shout`)).stdout, text.toUpperCase().repeat(2));
});

test("a command that passes a script's output on passes its bytes", async () => {
  const script = String.raw`printf 'é\xff'; printf '\xfe' >&2`;
  for (const pass of [(result) => result, (result) => ({ ...result }), ({ stdout, stderr }) => ({ stdout, stderr, exitCode: 0 })]) {
    const bash = new Bash({ customCommands: [defineCommand("pass", async (_, ctx) => pass(await ctx.exec(script)))] });
    assert.equal((await bash.exec("pass 2>&1 | xxd -p")).stdout, "c3a9fffe\n");
  }
});

test("a lazy file has its true size, and loads only if none was declared", async () => {
  const sizes = "ls -l d; ls -s d; find d -type f -size 5c -printf '%s %k %b\\n' -ls; stat -c '%s %b %F' d/f; du -a d; tree -s d; [ -s d/f ]";
  const mtime = new Date(0);
  async function run(script, file) {
    let loads = 0;
    const content = file.content ?? (() => (loads++, "data\n"));
    const { stdout, stderr, exitCode } = await new Bash({ files: { "/d/f": { mtime, ...file, content } } }).exec(script);
    return [stdout + stderr + exitCode, loads];
  }
  for (const script of sizes.split("; ")) {
    const [expected] = await run(script, { content: "data\n" });
    assert.deepEqual([await run(script, {}), await run(script, { size: 5 })], [[expected, 1], [expected, 0]], script);
  }
  assert.equal((await run("ls -RF; find; echo d/*; tree", {}))[1], 0);

  const fs = new InMemoryFs({ "/a": () => "four" });
  fs.writeFileLazy("/b", () => assert.fail("it was loaded"), { size: 7 });
  assert.deepEqual([(await fs.lstat("/a")).size, (await fs.stat("/b")).size], [4, 7]);
  assert.throws(() => fs.writeFileLazy("/c", () => "", { size: -1 }), /size of \/c/);
  const { stderr, exitCode } = await new Bash({ files: { "/f": () => assert.fail("offline") } }).exec("ls -l");
  assert.deepEqual([stderr, exitCode], ["ls: cannot access './f': Input/output error\n", 1]);
});

test("a wrong declared size cuts nothing short", async () => {
  const scripts = [
    "cat f", "tar cf - f | tar xOf -", "cp f g; cat g", "gzip <f | zcat", "zip -q z f; unzip -p z", "tail -c 10 f", "head -c -0 f",
    "dd if=f bs=1 skip=0 status=none", "truncate -s +0 f; cat f", "printf '' >>f; cat f", "echo $(<f)", "tac f", "split -n 2 f; cat x*",
  ];
  for (const size of [0, 3, 100_000]) {
    for (const script of scripts) {
      const { stdout, stderr } = await new Bash({ files: { "/f": { content: () => "123456789\n", size } } }).exec(script);
      assert.deepEqual([stdout, stderr], ["123456789\n", ""], `${script}, with the size ${size}`);
    }
  }
});

function echoing(more = {}) {
  const inputs = [];
  const properties = { id: { type: "integer" }, x: { type: "number" }, xs: { type: "array" }, ids: { type: "array", items: { type: "integer" } } };
  const echo = { name: "tool", about: "", schema: { properties }, run: (input) => (inputs.push(input), input) };
  return { inputs, bash: new Bash({ tools: [echo], ...more }) };
}

test("every double goes through a tool and back", async () => {
  let seed = 1n;
  const bits = BigUint64Array.from({ length: 3000 }, () => (seed = BigInt.asUintN(64, seed * 6364136223846793005n + 1442695040888963407n)));
  const xs = [0.1, 5e-324, Number.MAX_VALUE, 2 ** 53, 2 ** 64, 1e20, 1e21, ...new Float64Array(bits.buffer).filter(Number.isFinite)];
  const { inputs, bash } = echoing();
  const { stdout } = await bash.exec("tool --json-input - | tool --json-input -", { stdin: JSON.stringify({ xs }) });
  assert.deepEqual([inputs[0].xs, inputs[1].xs, JSON.parse(stdout).xs], [xs, xs, xs]);
  assert.deepEqual(JSON.parse((await bash.exec("tool --x=-0.0")).stdout), { x: -0 });
});

test("a long integer is a bigint, for the tool, the approver and the audit", async () => {
  const shown = [];
  const note = (effect) => effect.kind !== "tool" || shown.push(effect.input) > 0;
  const { inputs, bash } = echoing({ approver: note, audit: note });
  const json = '{"id":9007199254740992,"ids":[7,-18446744073709551617,100000000000000000000],"xs":[{"a":9007199254740993},"9007199254740993 \\" 1e999"]}';
  assert.equal((await bash.exec("tool --json-input -", { stdin: json })).stdout, `${json}\n`);
  const input = { id: 2n ** 53n, ids: [7, -(2n ** 64n) - 1n, 10n ** 20n], xs: [{ a: 2n ** 53n + 1n }, '9007199254740993 " 1e999'] };
  assert.deepEqual([...inputs, ...shown], [input, input, input]);
  assert.equal((await bash.exec("tool --id 123456789012345678901234567890")).stdout, '{"id":123456789012345678901234567890}\n');
});

test("a number that cannot cross fails the call", async () => {
  const { inputs, bash } = echoing();
  for (const number of ["1e400", "9.007199254740993e15", "0.1234567890123456789012"]) {
    const { stderr, exitCode } = await bash.exec(`tool --x ${number}`);
    assert.deepEqual([exitCode, stderr.includes(`${number} cannot be passed on exactly`), inputs], [2, true, []]);
  }
  const { stderr, exitCode } = await new Bash({ tools: [{ name: "mean", about: "", schema: {}, run: () => ({ mean: 0 / 0 }) }] }).exec("mean");
  assert.deepEqual([exitCode, JSON.parse(stderr).error.message], [1, 'NaN cannot be written as JSON, at "mean"']);
});

test("files that are written within a millisecond keep their order", async () => {
  const { stdout } = await new Bash().exec("for name in a b c d e f; do echo >$name; done; ls -t");
  assert.equal(stdout, "f\ne\nd\nc\nb\na\n");
});
