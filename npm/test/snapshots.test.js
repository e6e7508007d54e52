// Undo, forks, patches, and snapshots as bytes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Bash, InMemoryFs, MountableFs, OverlayFs, defineCommand } from "hermitsh";
import { tempDir } from "./support.js";

const stdout = async (bash, script) => (await bash.exec(script)).stdout;
const listed = (changes) => changes.map(({ kind, path }) => `${kind} ${path}`);

// The sandbox and edits that tests/library/snapshots.rs made version-1.bin from.
const LISTING = "find . ! -type d -printf '%p %y %m %n %s %l\\n' -o -printf '%p %m\\n'; cat a hard d/moved lazy/*; stat -c %Y a";
const EDITS = `echo more >> a; touch -d @1700000000 a; ln a hard; ln -s a soft; mkdir -m 700 d; mv late d/moved
  rm gone; mkfifo pipe; truncate -s 1T sparse; printf '\\xff' > $'odd\\xfe'`;

function project(loads = true) {
  const lazy = (text) => () => (loads ? text : assert.fail("it was loaded"));
  return new Bash({ cwd: "/p", files: { "/p/a": "one\n", "/p/gone": "", "/p/late": lazy("late\n"), "/p/lazy/x": lazy("lazy\n") } });
}

async function edited(loads) {
  const bash = project(loads);
  assert.deepEqual((await bash.exec(EDITS)).notices, []);
  return bash;
}

async function listing(bash) {
  // A lazy file has no size until it loads.
  return stdout(bash, `cat d/moved lazy/x >/dev/null; ${LISTING}`);
}

test("restoring undoes, and snapshots compare and can be read", async () => {
  const bash = project();
  const before = await bash.snapshot();
  await bash.exec("echo two >a; rm gone; rm -r /tmp; mkdir new");
  const after = await bash.snapshot();
  assert.deepEqual(listed(await after.changes(before)), ["modified /p/a", "deleted /p/gone", "created /p/new", "deleted /tmp"]);
  assert.deepEqual(await after.changes(after.initial()), await after.changes(before));
  assert.equal(Buffer.from(await before.read("a")).toString(), "one\n");
  await assert.rejects(after.read("gone"), { code: "ENOENT" });

  await bash.restore(before);
  assert.equal(await stdout(bash, "cat a late; ls . /tmp"), "one\nlate\n.:\na\ngone\nlate\nlazy\n\n/tmp:\n");
  await bash.restore(await after.reverted("a"));
  assert.equal(await stdout(bash, "cat a; ls . /tmp"), "one\n.:\na\nlate\nlazy\nnew\n");
});

test("a restored filesystem has the commands that came since, for each Bash on it", async () => {
  const fs = new InMemoryFs({ "/f": "kept" });
  await fs.readFile("/f");
  const [one, two] = [new Bash({ fs }), new Bash({ fs })];
  const before = await one.snapshot();
  two.registerCommand(defineCommand("late", async () => ({ stdout: "late ", stderr: "", exitCode: 0 })));
  await two.exec("rm /f");
  for (const from of [before, await before.save()]) {
    await one.restore(from);
    assert.equal(await stdout(two, "late; cat /f /dev/null"), "late kept");
  }
});

test("a fork has the settings and a copy of the files, and a lazy file loads once for both", async () => {
  let loads = 0;
  const bash = new Bash({ files: { "/p/a": "one\n", "/p/lazy": () => `${++loads}\n` }, cwd: "/p", env: { N: "n" }, permissions: { allowWrite: ["a"] } });
  const fork = await bash.fork();
  assert.equal(await stdout(fork, "echo $N >a; touch b; cat *"), "n\n1\n");
  assert.equal(await stdout(bash, "cat *"), "one\n1\n");
  assert.deepEqual([await fork.readFile("a"), await stdout(await fork.fork(), "cat a")], ["n\n", "n\n"]);

  const tried = await fork.snapshot();
  assert.deepEqual(listed(await tried.changes(await bash.snapshot())), ["modified /p/a"]);
  await bash.restore(tried);
  assert.equal(await bash.readFile("a"), "n\n");

  await bash.fs.rm("/tmp", { recursive: true });
  assert.deepEqual(await (await (await bash.fork()).snapshot()).changes(await bash.snapshot()), []);
});

test("a fork has the memory limit, to itself", async () => {
  const bash = new Bash({ executionLimits: { maxLiveBytes: 4 * 2 ** 20 } });
  const fork = await bash.fork();
  const fill = "head -c 3000000 /dev/urandom >>big";
  assert.deepEqual([(await fork.exec(fill)).limit, (await bash.exec(fill)).limit], [null, null]);
  assert.match((await fork.exec(fill)).stderr, /memory limit of 4/);
});

test("a failed call can roll back", async () => {
  const bash = project();
  for (const [ending, signal] of [["false"], ["sleep 100", AbortSignal.timeout(20)]]) {
    assert.deepEqual((await bash.exec(`rm a; echo >b; ${ending}`, { rollback: true, signal })).changes, []);
  }
  assert.deepEqual(listed((await bash.exec("cat a >b", { rollback: true })).changes), ["created /p/b"]);
});

test("git applies the patch of an overlay to the host's directory", async (t) => {
  const root = tempDir(t, { "a.txt": "one\r\ntwo", "old.txt": "old\n" });
  const bash = new Bash({ fs: new OverlayFs({ root }), cwd: "/home/user/project" });
  await bash.exec("sed -i s/two/2/ a.txt; rm old.txt; mkdir d; printf '\\0\\xff' >'d/é x'");
  const now = await bash.snapshot();
  execFileSync("git", ["apply"], { cwd: root, input: await now.patch(now.initial()), stdio: "pipe" });
  assert.deepEqual([readFileSync(join(root, "a.txt"), "utf8"), [...readFileSync(join(root, "d/é x"))]], ["one\r\n2", [0, 255]]);
  assert.throws(() => readFileSync(join(root, "old.txt")), { code: "ENOENT" });
});

test("saving loads nothing and keeps everything, whole or as a delta", async () => {
  const [files, expected] = [await (await edited(false)).snapshot(), await listing(await edited(true))];
  const [whole, delta] = [await files.save(), await files.saveDelta(files.initial())];
  for (const saved of [whole, delta]) {
    const bash = project();
    await bash.restore(saved);
    assert.equal(await listing(bash), expected);
  }
  assert.ok(delta.length < whole.length);
  await assert.rejects(new Bash().restore(whole), { name: "LoadError", kind: "missing", message: /\/p\/late/ });
});

test("version 1 still opens, and damage is refused with nothing lost", async () => {
  const saved = readFileSync(new URL("../../tests/snapshots/version-1.bin", import.meta.url));
  const bash = project();
  await bash.restore(saved);
  const expected = await listing(await edited(true));
  assert.match(expected, /^\.\/sparse f 644 1 1099511627776 $/m);
  assert.equal(await listing(bash), expected);

  for (const [kind, bytes] of [["damaged", saved.subarray(0, -1)], ["newer", saved.with(8, 3)], ["not-a-snapshot", Buffer.from("some other file")]]) {
    await assert.rejects(bash.restore(bytes), { name: "LoadError", kind });
  }
  await assert.rejects(bash.restore("text"), TypeError);
  await assert.rejects(bash.restore(await new Bash().snapshot()), /another filesystem/);
  assert.equal(await listing(bash), expected);
});

test("a filesystem that cannot be undone says so", async () => {
  const bash = new Bash({ fs: new MountableFs() });
  for (const attempt of [bash.snapshot(), bash.fork(), bash.exec("touch a", { rollback: true })]) {
    await assert.rejects(attempt, /needs an InMemoryFs or an OverlayFs/);
  }
  assert.equal((await bash.exec("touch a")).notices[0].kind, "shared");
});
