// What scripts may do to a directory of the host, and what they see of the host's edits.

import assert from "node:assert/strict";
import * as host from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Bash, MountableFs, OverlayFs, ReadWriteFs, defineCommand } from "hermitsh";
import { tempDir } from "./support.js";

const read = (...names) => host.readFileSync(join(...names), "utf8");
const mounted = (filesystem) => new MountableFs({ mounts: [{ mountPoint: "/w", filesystem }] });

test("no change goes through a hard link to a file outside the root", async (t) => {
  const scripts = {
    "echo new >lib": "new\n", "echo new >>lib": "old\nnew\n", "printf O 1<>lib": "Old\n", "truncate -s2 lib": "ol", ": >lib": "",
    "cp other lib": "other\n", "sed -i s/o/O/ lib": "Old\n", "chmod +x lib": "old\n", "touch -d 2001-01-01 lib": "old\n",
    "ln lib again; echo new >again": "old\n", "ln -s lib soft; echo new >soft": "new\n", "mv lib b; echo new >b; mv b lib": "new\n",
  };
  const changes = [
    ...Object.entries(scripts).map(([script, after]) => [async (fs) => assert.equal((await new Bash({ fs, cwd: "/" }).exec(script)).stderr, ""), after]),
    [(fs) => fs.writeFile("/lib", "new\n"), "new\n"],
    [(fs) => fs.appendFile("/lib", "new\n"), "old\nnew\n"],
    [(fs) => fs.cp("/other", "/lib"), "other\n"],
    [(fs) => fs.chmod("/lib", 0o600), "old\n"],
    [(fs) => fs.utimes("/lib", new Date(0), new Date(0)), "old\n"],
  ];
  for (const [change, after] of changes) {
    const top = tempDir(t, { store: "old\n", "root/other": "other\n" });
    host.linkSync(join(top, "store"), join(top, "root/lib"));
    const describe = ({ mode, mtimeMs } = host.statSync(join(top, "store"))) => [mode, mtimeMs, read(top, "store")];
    const before = describe();
    await change(new ReadWriteFs({ root: join(top, "root"), allowSymlinks: true }));
    assert.deepEqual([describe(), read(top, "root/lib")], [before, after]);
    assert.deepEqual(host.readdirSync(join(top, "root")).filter((name) => name.startsWith(".")), []);
  }
});

test("a script's own hard links are one file, until the host links it elsewhere", async (t) => {
  const top = tempDir(t, { "root/a": "1" });
  const bash = new Bash({ fs: new ReadWriteFs({ root: join(top, "root") }), cwd: "/" });
  assert.equal((await bash.exec("chmod 750 a; mkdir d; ln a d/b; mv d e; printf 2 >>e/b; cat a; rm e/b")).stdout, "12");
  host.linkSync(join(top, "root/a"), join(top, "outside"));
  assert.equal((await bash.exec("printf 3 >>a; cat a; stat -c ' %a' a")).stdout, "123 750\n");
  assert.equal(read(top, "outside"), "12");
});

test("a new symbolic link keeps its text, and cannot lead out", async (t) => {
  const root = tempDir(t, { "d/a": "a" });
  const bash = new Bash({ fs: mounted(new ReadWriteFs({ root, allowSymlinks: true })), cwd: "/w" });
  const before = host.statSync(join(root, "d/a")).mtimeMs;
  const script = "ln -s ./d/a dot; ln -s /w/d/a d/abs; touch -h -d 2001-01-01 dot; for to in ../x /etc/passwd dot/../../x; do ln -s $to out; done";
  assert.equal((await bash.exec(script)).stderr.match(/Operation not permitted/g).length, 3);
  assert.deepEqual([host.readlinkSync(join(root, "dot")), host.readlinkSync(join(root, "d/abs"))], ["./d/a", "a"]);
  assert.deepEqual([host.readdirSync(root), host.statSync(join(root, "d/a")).mtimeMs], [["d", "dot"], before]);
});

test("git's settings and the command line's own files are not a script's to write", async (t) => {
  const write = defineCommand("write", async ([path], ctx) => {
    await ctx.fs.writeFile(ctx.fs.resolvePath(ctx.cwd, path), "new");
    return { stdout: "", stderr: "", exitCode: 0 };
  });
  const settings = [".git/config", ".git/hooks/pre-commit", "bare/config", ".git/modules/m/config"];
  for (const [wrap, cwd] of [[(fs) => fs, "/"], [mounted, "/w"]]) {
    const root = tempDir(t, Object.fromEntries([...settings, "bare/HEAD", ".git/modules/m/HEAD"].map((name) => [name, "old"])));
    const options = { fs: wrap(new ReadWriteFs({ root })), cwd, customCommands: [write] };
    const script = `for f in ${settings.join(" ")}; do printf new >$f; write $f; done`;
    const { notices } = await new Bash(options).exec(`${script}; touch .git/modules/m/index a.hermit-code; mkdir .hermitsh-apply`);
    assert.match(notices[0].hint, /allowGitSettings/);
    assert.deepEqual(settings.map((name) => read(root, name)), ["old", "old", "old", "old"]);
    assert.deepEqual([read(root, ".git/modules/m/index"), host.readdirSync(root)], ["", [".git", "bare"]]);
    await new Bash({ ...options, allowGitSettings: true }).exec(script);
    assert.deepEqual(settings.map((name) => read(root, name)), ["new", "new", "new", "new"]);
  }
});

for (const [kind, make] of Object.entries({
  "an OverlayFs": (root) => new OverlayFs({ root, mountPoint: "/w" }),
  "a read-only OverlayFs": (root) => new OverlayFs({ root, mountPoint: "/w", readOnly: true }),
  "a mounted OverlayFs": (root) => mounted(new OverlayFs({ root, mountPoint: "/" })),
})) {
  test(`${kind} shows the host's edits, between calls and during one`, async (t) => {
    const root = tempDir(t, { a: "1\n", "d/gone": "" });
    const edit = (name, text) => host.writeFileSync(join(root, name), text);
    const hostEdit = defineCommand("host-edit", async ([text]) => (edit("a", text), { stdout: "", stderr: "", exitCode: 0 }));
    const bash = new Bash({ fs: make(root), cwd: "/w", customCommands: [hostEdit] });
    const archived = "tar cf - a | tar xOf -";
    await bash.exec("ls -lR; cat a");
    edit("a", "1\n2\n");
    edit("d/new", "");
    host.rmSync(join(root, "d/gone"));
    assert.equal((await bash.exec(`ls d; stat -c %s a; ${archived}`)).stdout, "new\n4\n1\n2\n");
    const { stdout, stderr } = await bash.exec(`ls -l >/dev/null; host-edit longer-than-it-was; ${archived}; host-edit .; ${archived}`);
    assert.deepEqual([stdout, stderr], ["longer-than-it-was.", ""]);

    for (const text of ["later", "later still"]) {
      edit(`d/${text}`, text);
      assert.equal(await bash.readFile(`d/${text}`), text);
      edit("a", text);
      assert.equal((await bash.fs.stat("/w/a")).size, text.length);
      host.rmSync(join(root, "d", text));
      edit(text, "");
      assert.deepEqual([(await bash.fs.readdir("/w")).includes(text), await bash.fs.exists(`/w/d/${text}`)], [true, false]);
    }
  });
}

test("a file that cannot be read is reported, and nothing is lost for it", async (t) => {
  const root = tempDir(t, { big: "x".repeat(11) });
  host.writeFileSync(Buffer.from(`${root}/\xff`, "latin1"), "");
  for (const fs of [new ReadWriteFs({ root, maxFileReadSize: 10 }), new OverlayFs({ root, mountPoint: "/", maxFileReadSize: 10 })]) {
    const bash = new Bash({ fs, cwd: "/" });
    const { stderr, exitCode } = await bash.exec("tar cf /dev/null .");
    assert.deepEqual([exitCode, stderr.match(/(big|\ufffd): Cannot open/g).length], [2, 2]);
    const script = "sed -i s/x/y/ big; sort -o big big; truncate -s5 big; gzip big; stat -c %s big";
    assert.equal((await bash.exec(script)).stdout, "11\n");
  }
});
