// Every test here runs against just-bash and against hermitsh, with nothing changed but the import.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import * as hermitsh from "hermitsh";
import * as justBash from "just-bash";
import { serve, tempDir } from "./support.js";

const ok = (stdout) => ({ stdout, stderr: "", exitCode: 0 });
const out = async (bash, ...call) => (await bash.exec(...call)).stdout;

for (const [name, lib] of Object.entries({ "just-bash": justBash, hermitsh })) {
  const { Bash, InMemoryFs, MountableFs, OverlayFs, ReadWriteFs, defineCommand } = lib;

  describe(name, () => {
    test("the default directory and home depend on the options", async () => {
      const places = [{}, { files: {} }, { cwd: "/w" }, { fs: new InMemoryFs() }].map((options) => new Bash(options));
      assert.deepEqual(places.map((bash) => bash.getCwd()), ["/home/user", "/", "/w", "/home/user"]);
      assert.deepEqual(await Promise.all(places.map((bash) => out(bash, "echo $PWD $HOME $PATH"))), [
        "/home/user /home/user /usr/bin:/bin\n",
        "/ / /usr/bin:/bin\n",
        "/w / /usr/bin:/bin\n",
        "/home/user /home/user /usr/bin:/bin\n",
      ]);
    });

    test("state resets, files persist, and the result has the variables", async () => {
      const bash = new Bash({ env: { A: "1" } });
      const { env, exitCode, stderr } = await bash.exec("X=$A; export Y=2; cd /tmp; echo kept >f; echo no >&2; (exit 3)");
      assert.deepEqual([env.X, env.Y, env.PWD, exitCode, stderr], ["1", "2", "/tmp", 3, "no\n"]);
      assert.equal(await out(bash, 'echo "[$X$Y]"; pwd; cat /tmp/f'), "[]\n/home/user\nkept\n");
      assert.equal(bash.getEnv().A, "1");
    });

    test("exec takes env, cwd, stdin, replaceEnv and rawScript", async () => {
      const bash = new Bash({ env: { A: "1" } });
      assert.equal(await out(bash, "echo $A$B; pwd", { env: { B: "2" }, cwd: "/tmp" }), "12\n/tmp\n");
      assert.equal(await out(bash, 'echo "[$A]$B"', { env: { B: "2" }, replaceEnv: true }), "[]2\n");
      assert.equal(await out(bash, "wc -c", { stdin: "é" }), "2\n");
      assert.equal(await out(bash, "base64", { stdin: "\xff", stdinKind: "bytes" }), "/w==\n");
      assert.equal(await out(bash, "cat <<E\n  a\nE", { rawScript: true }), "  a\n");
    });

    test("args go to the first command, unparsed", async () => {
      assert.equal(await out(new Bash(), "echo a; echo b $1", { args: ["x  y", "*", "$(id)"] }), "a x  y * $(id)\nb\n");
      assert.equal(await out(new Bash(), "X=1; echo a | tr a-z A-Z", { args: ["b"] }), "A B\n");
    });

    test("an abort or the time limit gives 124, and another limit 126", async () => {
      const { stderr, exitCode } = await new Bash().exec("sleep 3", { signal: AbortSignal.timeout(20) });
      assert.deepEqual([stderr, exitCode], ["bash: execution aborted\n", 124]);
      assert.equal((await new Bash().exec("echo a", { signal: AbortSignal.abort() })).exitCode, 124);
      assert.equal((await new Bash({ executionLimits: { maxExecutionTimeMs: 20 } }).exec("sleep 3")).exitCode, 124);
      assert.equal((await new Bash({ executionLimits: { maxCallDepth: 5 } }).exec("f() { f; }; f")).exitCode, 126);
    });

    test("lazy files load once, and never if overwritten first", async () => {
      const loads = [];
      const lazy = (text) => () => (loads.push(text), text);
      const bash = new Bash({ files: { "/a": lazy("a"), "/b": async () => lazy("b")(), "/c": lazy("c") } });
      await bash.writeFile("c", "new");
      assert.equal(await out(bash, "cat a b c a"), "abnewa");
      assert.deepEqual(loads, ["a", "b"]);
    });

    test("files keep their bytes, modes and times", async () => {
      const mtime = new Date("2020-02-03T04:05:06Z");
      const bash = new Bash({ files: { "/b": Uint8Array.of(0, 255, 128), "/x": { content: "echo ran", mode: 0o755, mtime } } });
      assert.equal(await out(bash, "cat b >c; ./x"), "ran\n");
      assert.deepEqual([...(await bash.fs.readFileBuffer("/c"))], [0, 255, 128]);
      assert.deepEqual([await bash.fs.readFile("/c", "hex"), await bash.fs.readFile("/c", "base64")], ["00ff80", "AP+A"]);
      assert.deepEqual((await bash.fs.stat("/x")).mtime, mtime);
      assert.equal(await out(bash, "cat b"), "\0\xff\x80");
    });

    test("a command has fs, cwd, env, stdin and exec", async () => {
      const report = defineCommand("report", async (args, ctx) => {
        const file = await ctx.fs.readFile(ctx.fs.resolvePath(ctx.cwd, args[0]));
        const nested = await ctx.exec("pwd; cat; exit 4", { cwd: "/tmp", stdin: "in" });
        return ok([file, ctx.env.get("E"), lib.decodeBytesToUtf8(ctx.stdin), nested.stdout, nested.exitCode].join("|"));
      });
      const bash = new Bash({ customCommands: [report] });
      assert.equal(await out(bash, "printf x >f; export E=e; printf é | report f"), "x|e|é|/tmp\nin|4");
    });

    test("commands pass bytes, throw, load lazily, replace others and are registered later", async () => {
      const pass = defineCommand("pass", async (_, ctx) => ({ ...ok(""), ...lib.bytesOutput(ctx.stdin) }));
      const bad = defineCommand("bad", async () => Promise.reject(new Error("boom")));
      const lazy = { name: "lazy", load: async () => defineCommand("lazy", async () => ok("loaded\n")) };
      const bash = new Bash({ customCommands: [pass, bad, lazy] });
      assert.equal(await out(bash, "echo /wCA | base64 -d | pass | base64; lazy"), "/wCA\nloaded\n");
      const { stderr, exitCode } = await bash.exec("bad");
      assert.deepEqual([stderr, exitCode], ["bad: boom\n", 1]);
      bash.registerCommand(defineCommand("echo", async () => ok("mine")));
      assert.equal(await out(bash, "echo a"), "mine");
    });

    test("a command that ignores its input leaves it to the loop around it", async () => {
      const bash = new Bash({ customCommands: [defineCommand("say", async ([word]) => ok(word))] });
      const script = "seq 3 >f; while read n; do say $n; done <f; seq 3 | while read n; do say $n; done";
      assert.equal(await out(bash, script), "123123");
    });

    test("the byte helpers", () => {
      assert.equal(lib.latin1FromBytes(lib.encodeUtf8ToBytes("é€")), "\xc3\xa9\xe2\x82\xac");
      assert.equal(lib.decodeBytesToUtf8(lib.unsafeBytesFromLatin1("\xff")), "\xff");
      assert.equal(lib.latin1FromBytes(lib.stdoutAsBytes(lib.textOutput("é"))), "\xc3\xa9");
      assert.equal(lib.stdoutKind(lib.bytesOutput(lib.EMPTY_BYTES)), "bytes");
    });

    test("commands narrows what may run", async () => {
      const bash = new Bash({ commands: ["cat"], files: { "/a": "a" } });
      assert.equal(await out(bash, "cat a"), "a");
      assert.equal((await bash.exec("ls")).exitCode, 127);
    });

    test("InMemoryFs by itself", async () => {
      const fs = new InMemoryFs({ "/d/f": "x" });
      fs.writeFileSync("/s/t", "sync");
      assert.deepEqual(fs.getAllPaths().toSorted(), ["/", "/d", "/d/f", "/s", "/s/t"]);
      await fs.cp("/d", "/e/d", { recursive: true });
      await fs.mv("/e/d/f", "/m/g");
      await fs.appendFile("/m/g", "y");
      await fs.symlink("m", "/l");
      assert.deepEqual([await fs.readFile("/l/g"), await fs.realpath("/l/g"), await fs.readlink("/l")], ["xy", "/m/g", "m"]);
      assert.deepEqual([(await fs.lstat("/l")).isSymbolicLink, (await fs.stat("/l")).isDirectory], [true, true]);
      await fs.rm("/no", { force: true });
      await fs.rm("/e", { recursive: true });
      assert.deepEqual([await fs.readdir("/"), await fs.exists("/e"), await fs.exists("/d/f")], [["d", "l", "m", "s"], false, true]);
      await assert.rejects(fs.readFile("/no"), { message: "ENOENT: no such file or directory, open '/no'" });
      await assert.rejects(fs.rm("/d"), /ENOTEMPTY/);
      await assert.rejects(fs.mkdir("/d"), /EEXIST/);
      await assert.rejects(fs.mkdir("/x/y"), /ENOENT/);
      await assert.rejects(fs.cp("/d", "/z"), /EISDIR/);
    });

    test("two shells share a filesystem", async () => {
      const fs = new InMemoryFs();
      await new Bash({ fs }).exec("echo shared >/tmp/f");
      assert.equal(await out(new Bash({ fs }), "cat /tmp/f"), "shared\n");
    });

    test("MountableFs routes, and mounts change between calls", async () => {
      const data = new InMemoryFs({ "/a": "one\n" });
      const fs = new MountableFs({ mounts: [{ mountPoint: "/mnt/data", filesystem: data }] });
      const bash = new Bash({ fs });
      assert.equal(await out(bash, "ls /mnt; cp /mnt/data/a b; echo two >>b; mv b /mnt/data; cat /mnt/data/b"), "data\none\ntwo\n");
      assert.equal(await data.readFile("/b"), "one\ntwo\n");
      fs.unmount("/mnt/data");
      fs.mount("/other", data);
      assert.equal(await out(bash, "ls /other"), "a\nb\n");
      assert.throws(() => fs.mount("/other/inner", data), /Cannot mount/);
    });

    test("OverlayFs leaves the disk alone", async (t) => {
      const root = tempDir(t, { "a.txt": "disk\n", "sub/b": "b" });
      const fs = new OverlayFs({ root });
      const bash = new Bash({ fs, cwd: fs.getMountPoint() });
      assert.equal(await out(bash, "pwd; echo more >>a.txt; rm -r sub; ls; cat a.txt"), "/home/user/project\na.txt\ndisk\nmore\n");
      assert.equal(readFileSync(join(root, "a.txt"), "utf8"), "disk\n");
      await assert.rejects(new OverlayFs({ root, readOnly: true }).writeFile("/home/user/project/c", ""), /EROFS/);
      assert.throws(() => new OverlayFs({ root: join(root, "no") }), /does not exist/);
    });

    test("ReadWriteFs changes the disk", async (t) => {
      const root = tempDir(t, { "a.txt": "disk\n" });
      await new Bash({ fs: new ReadWriteFs({ root }), cwd: "/" }).exec("mkdir d; sed -i s/disk/new/ a.txt; mv a.txt d");
      assert.equal(readFileSync(join(root, "d/a.txt"), "utf8"), "new\n");
    });

    test("network allows prefixes and adds their headers", async (t) => {
      const seen = [];
      const origin = await serve(t, (request, response) => {
        seen.push([request.method, request.url, request.headers.authorization]);
        response.end("hello");
      });
      const allowed = { url: `${origin}/v1`, transform: [{ headers: { Authorization: "Bearer s3cret" } }] };
      const bash = new Bash({ network: { allowedUrlPrefixes: [allowed], denyPrivateRanges: false } });
      assert.equal(await out(bash, `curl -s ${origin}/v1/a`), "hello");
      assert.notEqual((await bash.exec(`curl -s ${origin}/v2`)).exitCode, 0);
      assert.notEqual((await bash.exec(`curl -s -X POST ${origin}/v1/a`)).exitCode, 0);
      assert.deepEqual(seen, [["GET", "/v1/a", "Bearer s3cret"]]);
    });

    test("fetch carries curl's requests", async () => {
      const fetch = async (url, { method }) => {
        return { status: 200, statusText: "OK", headers: {}, body: new TextEncoder().encode(`${method} ${url}`), url };
      };
      assert.equal(await out(new Bash({ fetch }), "curl -s -X PUT https://api.test/a"), "PUT https://api.test/a");
    });
  });
}
