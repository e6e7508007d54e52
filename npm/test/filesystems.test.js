// Filesystems that are not the instance's own.

import assert from "node:assert/strict";
import { readFileSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Bash, InMemoryFs, OverlayFs, ReadWriteFs } from "hermitsh";
import { InMemoryFs as TheirFs } from "just-bash";
import { tempDir } from "./support.js";

/** As a filesystem in a database would be: every answer comes later, and there is no list of all paths. */
function remote(files) {
  const inner = new TheirFs(files);
  const methods = "readFileBuffer writeFile appendFile exists stat lstat mkdir readdir rm mv chmod symlink link readlink utimes";
  const later = (method) => async (...args) => (await new Promise(setImmediate), inner[method](...args));
  return { inner, fs: Object.fromEntries(methods.split(" ").map((method) => [method, later(method)])) };
}

test("scripts run on a user's async filesystem as they do in memory", async () => {
  const script = `mkdir -p src/lib; seq 50000 >src/n; printf '#!/bin/bash\necho ran\n' >run; chmod +x run; ./run
    ln -s src/n link; tail -n1 link; sed -i 1,49998d src/n; cat src/n; printf X 1<>src/n; truncate -s3 src/n; cat src/n
    echo src/*; find . -type f | sort; grep -rl ran .; rmdir src 2>&1; mv src lib; rm -r lib link
    cat <(echo sub) >/tmp/t 2>/dev/null; cat /tmp/t; echo 'echo again' >run; ./run; ls`;
  const [ours, theirs] = await Promise.all([new Bash().exec(script), new Bash({ fs: remote().fs }).exec(script)]);
  assert.deepEqual([theirs.stdout, theirs.stderr, theirs.changes], [ours.stdout, "", ours.changes]);
  assert.match(ours.stdout, /again\nrun\n$/);
});

test("changes from outside are seen, and the commands sit beside the filesystem's own /bin", async () => {
  const { inner, fs } = remote({ "/bin/mine": { content: "echo mine", mode: 0o755 }, "/usr/share/a": "1" });
  const bash = new Bash({ fs, cwd: "/" });
  assert.equal((await bash.exec("mine; cat /usr/share/a; ls")).stdout, "mine\n1bin\nusr\n");
  await inner.writeFile("/usr/share/a", "2");
  assert.equal((await bash.exec("cd /usr/bin; /bin/cat ../share/a")).stdout, "2");
  assert.deepEqual(await inner.readdir("/"), ["bin", "usr"]);
});

test("a filesystem's errors become the script's", async () => {
  const { fs } = remote({ "/f": "f" });
  fs.readFileBuffer = () => assert.fail("the password is wrong");
  fs.writeFile = () => Promise.reject(new Error("EROFS: read-only"));
  const { stderr } = await new Bash({ fs, cwd: "/" }).exec("cat f; touch g");
  assert.equal(stderr, "cat: f: Input/output error\ntouch: cannot touch 'g': Read-only file system\n");
});

test("a subclass sees what scripts do", async () => {
  class Guarded extends InMemoryFs {
    async rm(path) {
      throw new Error(`EACCES: ${path} is precious`);
    }
  }
  const { stdout, stderr } = await new Bash({ fs: new Guarded({ "/f": "kept" }) }).exec("rm /f; cat /f");
  assert.deepEqual([stdout, stderr], ["kept", "rm: cannot remove '/f': Permission denied\n"]);
});

test("a read-only overlay refuses changes, and an overlay at the root keeps its own bin", async (t) => {
  const root = tempDir(t, { "bin/tool": "tool\n", big: "x".repeat(11) });
  const frozen = new Bash({ fs: new OverlayFs({ root, readOnly: true }), cwd: "/home/user/project" });
  assert.match((await frozen.exec("cat bin/tool >&2; rm big")).stderr, /^tool\nrm: .*Read-only file system\n$/);
  const fs = new OverlayFs({ root, mountPoint: "/", maxFileReadSize: 10 });
  assert.deepEqual(fs.getAllPaths(), ["/", "/big", "/bin", "/bin/tool"]);
  const { stdout, stderr } = await new Bash({ fs, cwd: "/" }).exec("cat bin/tool big");
  assert.deepEqual([stdout, stderr], ["tool\n", "cat: big: File too large\n"]);
});

for (const [name, make] of Object.entries({
  OverlayFs: (options) => new OverlayFs({ ...options, mountPoint: "/" }),
  ReadWriteFs: (options) => new ReadWriteFs(options),
})) {
  for (const allowSymlinks of [false, true]) {
    test(`no link leads out of ${name}, with allowSymlinks ${allowSymlinks}`, async (t) => {
      const top = tempDir(t, { secret: "secret", "root/a": "a" });
      const links = { near: "a", up: "../secret", far: join(top, "secret"), dir: top, dangling: "../made" };
      for (const [link, target] of Object.entries(links)) symlinkSync(target, join(top, "root", link));
      const fs = make({ root: join(top, "root"), allowSymlinks });
      const script = "cat near up far dir/secret ../secret; for f in up far dir/made dangling; do echo x >$f; done";
      const { stdout, stderr } = await new Bash({ fs, cwd: "/" }).exec(script);
      assert.deepEqual([stdout, stderr.includes(top)], [allowSymlinks ? "a" : "", false]);
      for (const path of ["/up", "/dir/secret"]) await assert.rejects(fs.readFile(path), (error) => !error.message.includes(top));
      await assert.rejects(fs.writeFile("/dangling", "x"));
      assert.deepEqual([readdirSync(top), readFileSync(join(top, "secret"), "utf8")], [["root", "secret"], "secret"]);
    });
  }
}
