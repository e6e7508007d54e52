// A project whose directory is the root: its files win and are all that is listed, and the standard ones still work.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Bash, InMemoryFs, MountableFs, OverlayFs, ReadWriteFs, defineCommand } from "hermitsh";
import { InMemoryFs as TheirFs } from "just-bash";
import { tempDir } from "./support.js";

const absolute = (files) => Object.fromEntries(Object.entries(files).map(([name, content]) => [`/${name}`, content]));
const KINDS = {
  ReadWriteFs: (t, files) => new ReadWriteFs({ root: tempDir(t, files), allowSymlinks: true }),
  OverlayFs: (t, files) => new OverlayFs({ root: tempDir(t, files), mountPoint: "/" }),
  MountableFs: (t, files) => new MountableFs({ base: KINDS.OverlayFs(t, files) }),
  InMemoryFs: (_, files) => new InMemoryFs(files),
  "a user's filesystem": (_, files) => new TheirFs(absolute(files)),
};
const CLASHING = ["bin/ls", "dev/notes.md", "dev/null", "etc/passwd", "home/user/a", "tmp/a", "usr/bin/env", "usr/share/a"];
const STANDARD = `echo gone >/dev/null; cat /dev/null; echo stdin | cat /dev/stdin; cat <(echo fd); head -c2 /dev/zero | wc -c
  for line in '/usr/bin/env bash' /bin/sh; do printf '#!%s\\necho ran\\n' "$line" >run; chmod +x run; ./run; done; rm run
  (cd /usr/bin; ./cat /dev/null)`;

async function output(bash, script) {
  const { stdout, stderr } = await bash.exec(script);
  assert.equal(stderr, "");
  return stdout;
}

for (const [kind, make] of Object.entries(KINDS)) {
  describe(kind, () => {
    const open = (t, names) => new Bash({ fs: make(t, Object.fromEntries(names.map((name) => [name, `needle ${name}\n`]))), cwd: "/" });

    test("only the project is listed", async (t) => {
      const bash = open(t, ["a.txt"]);
      const script = "ls -A; ls /; echo *; find . /; grep -rl '' .; rg --files; tar cf - . | tar tf -; ls -d bin dev tmp usr 2>&- || echo none";
      assert.equal(await output(bash, script), "a.txt\na.txt\na.txt\n.\n./a.txt\n/\n/a.txt\n./a.txt\na.txt\n./\n./a.txt\nnone\n");
      assert.equal(await output(bash, `${STANDARD}; ls /usr/bin | grep -x sed; ls`), "stdin\nfd\n2\nran\nran\nsed\na.txt\n");
      assert.deepEqual(await bash.fs.readdir("/"), ["a.txt"]);
    });

    test("its own dev, bin, usr, etc, home and tmp win", async (t) => {
      const bash = open(t, CLASHING);
      const contents = CLASHING.map((name) => `needle ${name}\n`).join("");
      assert.equal(await output(bash, "find . ! -type d | sort"), CLASHING.map((name) => `./${name}\n`).join(""));
      assert.equal(await output(bash, "cat $(grep -rl needle . | sort)"), contents);
      assert.equal(await output(bash, "cat /bin/ls /dev/notes.md /etc/passwd /tmp/a | cut -c8-; ls /dev"), "bin/ls\ndev/notes.md\netc/passwd\ntmp/a\nnotes.md\nnull\n");
      assert.equal(await output(bash, `${STANDARD.replace(/\(cd .*/, "")} cat dev/null`), "stdin\nfd\n2\nran\nran\nneedle dev/null\n");
      assert.equal(await bash.readFile("usr/bin/env"), "needle usr/bin/env\n");
      const { changes } = await bash.exec("echo new >dev/notes.md; echo new >/dev/b; rm usr/share/a");
      assert.deepEqual(changes.map(({ path }) => path), ["/dev/b", "/dev/notes.md", "/usr/share/a"]);
      assert.equal(await output(bash, "rm -r *; ls; echo still | cat /dev/stdin"), "still\n");
    });

    test("so do files of those names, and new directories", async (t) => {
      assert.equal(await output(open(t, ["bin", "dev", "usr"]), `cat dev; ${STANDARD}`), "needle dev\nstdin\nfd\n2\nran\nran\n");
      const bash = open(t, []);
      const script = "mkdir bin dev tmp; touch bin/a dev/a tmp/a /etc/a; find . -type f | sort; touch /usr/bin/a 2>&1";
      assert.equal(await output(bash, script), "./bin/a\n./dev/a\n./etc/a\n./tmp/a\ntouch: cannot touch '/usr/bin/a': Permission denied\n");
    });

    test("/tmp works, and a refused write makes nothing", async (t) => {
      const bash = open(t, ["a"]);
      assert.equal((await bash.exec("touch /tmp/no /home/user/no; ls", { permissions: { readOnly: true } })).stdout, "a\n");
      const { changes } = await bash.exec("cd /tmp; echo one >f", { permissions: { allowWrite: ["/tmp/f"] } });
      assert.deepEqual(changes, [{ path: "/tmp/f", kind: "created" }]);
      assert.equal(await output(bash, 'd=$(mktemp -d); cp a "$d"; cd "$d"; cat a ../f ../../a; mv a /b; cat /b'), "needle a\none\nneedle a\nneedle a\n");
      assert.equal(await bash.readFile("/tmp/f"), "one\n");
    });
  });
}

test("temporary files and long output stay out of a directory of the host", async (t) => {
  const root = tempDir(t, { a: "a" });
  const show = defineCommand("show", async ([path], ctx) => ({ stdout: await ctx.fs.readFile(path), stderr: "", exitCode: 0 }));
  const bash = new Bash({ fs: new ReadWriteFs({ root }), cwd: "/", customCommands: [show] });
  assert.match((await (await bash.asTool({ maxBytes: 20 })).call({ command: "seq 100" })).text, /all of it is in \/tmp\/output-1.txt/);
  assert.equal(await output(bash, 'f=$(mktemp); wc -l </tmp/output-1.txt >"$f"; show "$f"; find .'), "100\n.\n./a\n");
  assert.deepEqual(readdirSync(root), ["a"]);
});

test("temporary files are not listed in a project in memory, until it makes a tmp of its own", async (t) => {
  for (const kind of ["OverlayFs", "InMemoryFs"]) {
    const bash = new Bash({ fs: KINDS[kind](t, { a: "a" }), cwd: "/" });
    const before = await bash.snapshot();
    await bash.exec("touch /tmp/t; false", { rollback: true });
    assert.deepEqual(await (await bash.snapshot()).changes(before), []);
    assert.equal(await output(bash, "mkdir -p /tmp/d; cp a /tmp/d; find .; ls /tmp/d"), ".\n./a\na\n");
    assert.equal(await output(await bash.fork(), "mkdir tmp; ls"), "a\ntmp\n");
    assert.equal(await output(bash, "mkdir -p tmp/own; rm -r /tmp/d; find ."), ".\n./a\n./tmp\n./tmp/own\n");
  }
});

test("the starting directory is made on the host only for a file", async (t) => {
  const root = tempDir(t);
  const bash = new Bash({ fs: new ReadWriteFs({ root }) });
  assert.deepEqual([await output(bash, "pwd; ls"), readdirSync(root)], ["/home/user\n", []]);
  assert.equal(await output(bash, "echo a >f; ls; cp f /home/user/f 2>&- || cat f"), "f\na\n");
  assert.equal(readFileSync(join(root, "home/user/f"), "utf8"), "a\n");
});

test("snapshots, forks and links hold the project's dev and keep the devices", async (t) => {
  for (const kind of ["OverlayFs", "InMemoryFs"]) {
    const open = () => new Bash({ fs: KINDS[kind](t, { "dev/a": "old\n" }), cwd: "/" });
    const [bash, other] = [open(), open()];
    const before = await bash.snapshot();
    await output(bash, "echo new >dev/a; echo t >/tmp/t; ln -s /dev/null sink");
    assert.deepEqual((await (await bash.snapshot()).changes(before)).map(({ path }) => path), ["/dev/a", "/sink", "/tmp/t"]);
    await other.restore(await (await bash.snapshot()).save());
    for (const copy of [other, await bash.fork()]) {
      assert.equal(await output(copy, "echo gone >sink; cat sink dev/a /tmp/t"), "new\nt\n");
    }
    await bash.fs.writeFile("/bin/test", "mine\n");
    assert.equal(await output(bash, "cat bin/test; /usr/bin/test 1 && echo ours"), "mine\nours\n");
  }
});
