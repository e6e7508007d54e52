// What hermitsh has and just-bash does not.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Bash, InMemoryFs, defineCommand } from "hermitsh";

const ok = (stdout) => ({ stdout, stderr: "", exitCode: 0 });
const turn = () => new Promise((resolve) => setTimeout(resolve));

test("output streams while the script runs, and the script waits for the listener", async () => {
  const bash = new Bash();
  const chunks = [];
  async function onStdout(chunk) {
    chunks.push(Buffer.from(chunk).toString());
    await bash.writeFile("seen", "yes");
  }
  const result = await bash.exec("echo a; until [ -e seen ]; do sleep 0.001; done; cat seen; echo e >&2", { onStdout });
  assert.deepEqual([chunks, result.stdout, result.stderr], [["a\n", "yes"], "", "e\n"]);
});

test("a listener that throws closes the pipe", async () => {
  const { exitCode, notices } = await new Bash().exec("yes", { onStdout: () => assert.fail("enough") });
  assert.deepEqual([exitCode, notices.at(-1).message], [141, "an output listener threw: enough"]);
});

test("every byte goes in and comes out, and a byte order mark stays", async () => {
  const stdin = Uint8Array.from({ length: 256 }, (_, byte) => byte);
  const result = await new Bash().exec("tee /dev/stderr", { stdin });
  assert.deepEqual([result.stdoutBytes, result.stderrBytes, result.stdoutKind], [stdin, stdin, "bytes"]);
  assert.deepEqual(new Uint8Array(Buffer.from(result.stdout, "latin1")), stdin);
  assert.equal((await new Bash().exec("cat", { stdin: "\ufeffa\r\n" })).stdout, "\ufeffa\r\n");
});

test("a session keeps its state, and gets commands that are registered later", async () => {
  const bash = new Bash();
  const session = bash.session();
  await session.exec("cd /tmp; n=1; f() { echo $n $PWD; }");
  bash.registerCommand(defineCommand("late", async () => ok("late")));
  assert.equal((await session.exec("f; late")).stdout, "1 /tmp\nlate");
  assert.deepEqual([session.getCwd(), session.isComplete("if true"), session.getCommandNames().includes("f")], ["/tmp", false, true]);
});

test("changes, notices and the limit are in the result", async () => {
  const write = defineCommand("write", async (_, ctx) => (await ctx.fs.writeFile("/c", "c"), ctx.exec("touch /d")));
  const bash = new Bash({ files: { "/a": "a", "/b": "b" }, customCommands: [write], executionLimits: { maxOutputSize: 10 } });
  const { changes, notices, limit } = await bash.exec("echo >>a; rm b; write; python3 2>/dev/null");
  assert.deepEqual(changes.map(({ kind, path }) => `${kind} ${path}`), ["modified /a", "deleted /b", "created /c", "created /d"]);
  assert.deepEqual([notices[0].kind, limit], ["unsupported", null]);
  const flood = await bash.exec("yes");
  assert.deepEqual([flood.limit, flood.exitCode, flood.stdout], ["output", 126, "y\n".repeat(5)]);
  assert.match(flood.stderr, /output limit/);
});

test("a command that never answers is ended, told so, and loses its files", async () => {
  let context;
  const hang = defineCommand("hang", (_, ctx) => new Promise(() => (context = ctx)));
  assert.equal((await new Bash({ customCommands: [hang] }).exec("timeout 0.05 hang")).exitCode, 124);
  assert.equal(context.signal.aborted, true);
  await assert.rejects(context.fs.writeFile("/late", ""), /has ended/);
});

test("a nested script has its own signal, and recursion through commands ends at a limit", async () => {
  const brief = defineCommand("brief", (_, ctx) => ctx.exec("sleep 100 | cat", { signal: AbortSignal.timeout(10) }));
  const again = defineCommand("again", (_, ctx) => ctx.exec("again"));
  const bash = new Bash({ customCommands: [brief, again] });
  assert.equal((await bash.exec("brief; echo $?")).stdout, "124\n");
  assert.equal((await bash.exec("again")).limit, "processes");
});

test("recursion goes as deep as the engine allows, and ends at a limit however it uses the two stacks", async () => {
  const bash = new Bash();
  const countdown = (levels) => `jq -n 'def f: if . > 0 then (. - 1 | f) + 1 else 0 end; ${levels} | f'`;
  assert.equal((await bash.exec(countdown(50))).stdout, "50\n");
  const nested = (open, core, close) => `${open.repeat(50_000)}${core}${close.repeat(50_000)}`;
  for (const script of [
    countdown(50_000),
    `jq -n '${nested("(", "1", ")")}'`,
    `[ ${nested("'(' ", "1", " ')'")} ]`,
    `echo '${nested("(", "1", ")")}' | bc`,
    `[[ a == ${nested("@(", "a", ")")} ]]`,
    nested("{ ", ":", "; }"),
  ]) {
    assert.equal((await bash.exec(`${countdown(50)}\n${script}`)).limit, "depth", script.slice(0, 20));
  }
});

test("a lazy file that fails is an I/O error, and is tried again", async () => {
  let tries = 0;
  const bash = new Bash({ files: { "/f": () => (tries++ ? "loaded" : assert.fail("offline")) } });
  const { stdout, notices } = await bash.exec("cat f; cat f");
  assert.deepEqual([stdout, notices[0].message], ["loaded", "f could not be loaded: offline"]);
});

test("an option that is not honoured is refused by name", async () => {
  assert.throws(() => new Bash({ python: true }), /"python"/);
  assert.throws(() => new Bash({ executionLimits: { maxSqliteTimeoutMs: 1 } }), /"maxSqliteTimeoutMs"/);
  assert.throws(() => new Bash({ executionLimits: { maxOutputSize: NaN } }), /maxOutputSize/);
  assert.throws(() => new Bash({ network: { maxRedirects: 1 } }), /"maxRedirects"/);
  assert.throws(() => new Bash({ files: {}, fs: new InMemoryFs() }), /"files"/);
  assert.throws(() => new Bash({ env: { "a=b": "" } }), /"a=b"/);
  assert.throws(() => new Bash({ customCommands: [defineCommand("a", ok, { trusted: false })] }), /trusted/);
  await assert.rejects(new Bash().exec("true", { timeout: 1 }), /"timeout"/);
});

test("values of the wrong type lose no files", async () => {
  const bash = new Bash({ customCommands: [defineCommand("odd", async () => ({ stdout: 5 }))] });
  await bash.writeFile("f", "kept");
  await assert.rejects(bash.exec(undefined), TypeError);
  await assert.rejects(bash.fs.writeFile("/g", 5), TypeError);
  assert.equal((await bash.exec("echo $N", { env: { N: 1, U: undefined }, args: [2] })).stdout, "1 2\n");
  assert.equal((await bash.exec("odd || cat f")).stdout, "kept");
});

test("after a trap the call says so, and the next has a fresh instance", async (t) => {
  const bash = new Bash({ files: { "/first": "first" } });
  await bash.exec("touch later");
  const fork = await bash.fork();
  const waiting = bash.exec("sleep 100");
  await turn();
  // An exception that passes through the module leaves it as a trap does.
  t.mock.method(crypto, "getRandomValues", () => assert.fail("no entropy"));
  const trapped = await bash.exec("head -c1 /dev/urandom");
  t.mock.restoreAll();
  assert.deepEqual([trapped.exitCode, (await waiting).exitCode, trapped.notices[0].kind], [134, 134, "host"]);
  const { stdout, notices } = await bash.exec("cat first later");
  assert.deepEqual([stdout, notices], ["first", []]);
  assert.match((await fork.exec("true")).notices[0].message, /trapped earlier/);
  assert.deepEqual((await fork.exec("true")).notices, []);
});

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

function watchMemories(t) {
  const memories = [];
  const { instantiate } = WebAssembly;
  t.after(() => (WebAssembly.instantiate = instantiate));
  WebAssembly.instantiate = async (...args) => {
    const instance = await instantiate(...args);
    memories.push(new WeakRef(instance.exports.memory));
    return instance;
  };
  return memories;
}

test("a dropped fork gives its memory back to the instance", async (t) => {
  const memories = watchMemories(t);
  const tools = [{ name: "t", about: "", schema: {}, run() {} }];
  const bash = new Bash({ customCommands: [defineCommand("c", async () => ok(""))], tools, audit() {} });
  async function use() {
    const fork = await bash.fork();
    assert.equal((await fork.exec("c; t; head -c 10000000 /dev/urandom >big")).exitCode, 0);
    await fork.snapshot();
  }
  for (let round = 0; round < 20; round++) {
    await use();
    collect();
    await turn();
  }
  assert.ok(memories[0].deref().buffer.byteLength < 100_000_000);
});

test("a dropped Bash gives its memory back", async (t) => {
  const memories = watchMemories(t);
  const { signal } = new AbortController();
  async function use() {
    const bash = new Bash({ files: { "/lazy": () => "x" }, customCommands: [defineCommand("c", async () => ok(""))] });
    await bash.session().exec("head -c 10000000 /dev/urandom >big; cat lazy | c; sleep 0.001", { signal });
  }
  await use();
  await use();
  for (let round = 0; round < 20 && memories.some((memory) => memory.deref()); round++) {
    await turn();
    collect();
  }
  assert.deepEqual(memories.map((memory) => memory.deref()), [undefined, undefined]);
});
