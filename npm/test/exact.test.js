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
