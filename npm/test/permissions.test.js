// Permissions, approval, dry runs and the audit.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Bash, InMemoryFs, MountableFs, defineCommand } from "hermitsh";
import { serve } from "./support.js";

const paths = ({ changes }) => changes.map(({ path }) => path);
const kinds = ({ notices }) => notices.map(({ kind }) => kind);

function deployer(options) {
  const calls = [];
  const deploy = { name: "deploy", about: "ship it", schema: { properties: { to: { type: "string" } } }, run: (input) => calls.push(input) };
  return { calls, bash: new Bash({ tools: [deploy], ...options }) };
}

test("plan, then execute", async () => {
  const bash = new Bash({ files: { "/p/src/main.ts": "old\n" }, cwd: "/p" });
  const planning = { readOnly: true, allowWrite: ["plan.sh"] };
  const plan = await bash.exec("echo 'sed -i s/old/new/ src/main.ts' >plan.sh; . ./plan.sh", { permissions: planning });
  assert.deepEqual([paths(plan), kinds(plan)], [["/p/plan.sh"], ["denied"]]);
  assert.deepEqual(paths(await bash.exec(". ./plan.sh", { permissions: { allowWrite: ["src/**"] } })), ["/p/src/main.ts"]);
});

for (const [name, wrap] of [["in memory", (fs) => fs], ["through a filesystem's methods", (base) => new MountableFs({ base })]]) {
  test(`a call narrows its Bash and cannot widen it, ${name}`, async () => {
    const fs = wrap(new InMemoryFs({ "/p/a": "a", "/p/b": "b", "/p/c": "c" }));
    const write = defineCommand("write", async ([path], ctx) => (await ctx.fs.writeFile(`/p/${path}`, "x"), ctx.exec(`rm ${path}`)));
    const bash = new Bash({ fs, cwd: "/p", customCommands: [write], permissions: { allowWrite: ["a", "b"] } });
    const script = `for f in a b c; do eval "echo x >$f"; echo $f | xargs touch; awk "BEGIN { system(\\"echo x >$f\\") }"; write $f; done`;
    assert.deepEqual(paths(await bash.exec(script, { permissions: { allowWrite: ["b", "c"] } })), ["/p/b"]);
    assert.deepEqual([await fs.readFile("/p/a"), await fs.readFile("/p/c")], ["a", "c"]);
  });
}

test("only the allowed commands run, and an empty list allows nothing", async () => {
  const { bash, calls } = deployer();
  const some = await bash.exec("seq 2 | xargs -n1 basename; seq 1; deploy", { permissions: { allowCommand: ["seq", "xargs"] } });
  assert.deepEqual([some.stdout, some.exitCode, calls], ["1\n", 126, []]);
  const none = await bash.session().exec("seq 1; echo >f; echo >/dev/null && echo ok", { permissions: { allowCommand: [], allowWrite: [] } });
  assert.deepEqual([none.stdout, none.changes, kinds(none)], ["ok\n", [], ["denied", "denied"]]);
});

test("mistaken permissions are refused", async () => {
  assert.throws(() => new Bash({ permissions: { readonly: true } }), /"readonly"/);
  assert.throws(() => new Bash({ permissions: "readOnly" }), /"permissions"/);
  assert.throws(() => new Bash({ approver: true }), /"approver"/);
  await assert.rejects(new Bash().exec("true", { permissions: { allowWrite: "src/**" } }), /"allowWrite"/);
});

test("the approver sees the exact request with its secret masked, and a denial sends nothing", async (t) => {
  const [received, asked] = [[], []];
  const origin = await serve(t, (request, response) => response.end(String(received.push([request.url, request.headers["x-token"]]))));
  const allowedUrlPrefixes = [{ url: origin, transform: [{ headers: { "X-Token": "s3cret-value" } }] }];
  const approver = async (effect) => asked.push(effect) && effect.url.endsWith("/yes");
  const bash = new Bash({ network: { allowedUrlPrefixes, allowedMethods: ["GET", "POST"] }, approver, env: { U: origin } });
  const { stdout, notices } = await bash.exec("curl -s $U/read; curl -sd a=1 $U/yes; curl -sd a=2 $U/no; echo \" $?\"");
  assert.deepEqual([stdout, notices[0].kind, received], ["12 77\n", "denied", [["/read", "s3cret-value"], ["/yes", "s3cret-value"]]]);
  const { kind, reach, method, body, headers, text } = asked[1];
  assert.deepEqual([asked.length, kind, reach, method, Buffer.from(body).toString()], [2, "request", "external", "POST", "a=2"]);
  assert.ok(headers.some(([name]) => /^x-token$/i.test(name)) && text.startsWith(`POST ${origin}/no\n`));
  assert.doesNotMatch(JSON.stringify(asked), /s3cret/);
});

test("the clock stops while the approver thinks", async () => {
  const { bash, calls } = deployer({ approver: () => sleep(2500, true), executionLimits: { maxExecutionTimeMs: 2000 } });
  const { exitCode, limit } = await bash.exec("deploy --to prod");
  assert.deepEqual([exitCode, limit, calls], [0, null, [{ to: "prod" }]]);
});

test("only true approves; an approver that throws has refused, and one that is left is told", async () => {
  const vague = deployer({ approver: () => "no" });
  assert.deepEqual([(await vague.bash.exec("deploy")).exitCode, vague.calls], [77, []]);
  const broken = await deployer({ approver: () => assert.fail("offline") }).bash.exec("deploy");
  assert.deepEqual([broken.exitCode, broken.notices.at(-1).message], [77, "the approver threw: offline"]);

  const controller = new AbortController();
  let left;
  const { bash, calls } = deployer({ approver: (_, { signal }) => new Promise(() => ((left = signal), controller.abort())) });
  assert.deepEqual([(await bash.exec("deploy", { signal: controller.signal })).exitCode, left.aborted, calls], [124, true, []]);
});

test("a dry run shows the call, and neither that nor a read-only call asks or acts", async () => {
  const { bash, calls } = deployer({ approver: () => assert.fail("asked") });
  const dry = await bash.exec("deploy --to prod", { dryRun: true });
  assert.deepEqual([dry.exitCode, kinds(dry), dry.notices[0].message], [77, ["dry-run"], 'call deploy with {"to":"prod"}']);
  const planning = await bash.exec("deploy", { permissions: { readOnly: true } });
  assert.deepEqual([planning.exitCode, kinds(planning), calls], [77, ["denied"], []]);
  assert.equal((await deployer().bash.exec("deploy")).exitCode, 0);
});

test("the audit hears of each effect in order, and may use the files meanwhile", async () => {
  const heard = [];
  const { bash } = deployer({
    permissions: { allowWrite: ["ok"] },
    audit(effect, allowed) {
      delete effect.text;
      bash.fs.writeFileSync("/heard", String(heard.push({ ...effect, allowed })));
    },
  });
  await bash.exec("echo >ok; echo >no; deploy --to é");
  assert.deepEqual(heard, [
    { kind: "change", reach: "local", path: "/home/user/ok", allowed: true },
    { kind: "change", reach: "local", path: "/home/user/no", allowed: false },
    { kind: "command", reach: "local", words: ["deploy", "--to", "é"], allowed: true },
    { kind: "tool", reach: "external", name: "deploy", input: { to: "é" }, readOnly: false, allowed: true },
  ]);
  assert.equal(await bash.readFile("/heard"), "4");

  const { notices } = await new Bash({ audit: () => assert.fail("full") }).exec("ls; ls");
  assert.deepEqual(notices, [{ kind: "host", message: "the audit threw: full" }]);
});
