// The credentials in a directory of the host stay out of what a script prints.

import assert from "node:assert/strict";
import * as host from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Bash, MountableFs, OverlayFs, ReadWriteFs, defineCommand } from "hermitsh";
import { tempDir } from "./support.js";

const FILES = {
  ".env": "A=hush\n",
  ".env.example": "A=fill\n",
  ".ssh/work": "hush\n",
  deploy: "-----BEGIN EC PRIVATE KEY-----\nhush\n",
  ".git/config": '[remote "origin"]\n\turl = https://bot:hush@example.com/r\n',
};
const mounted = (filesystem) => new MountableFs({ mounts: [{ mountPoint: "/w", filesystem }] });
const WAYS = [
  (root) => ({ fs: new OverlayFs({ root, mountPoint: "/w" }), cwd: "/w" }),
  (root) => ({ fs: new OverlayFs({ root, mountPoint: "/w", readOnly: true }), cwd: "/w" }),
  (root) => ({ fs: new ReadWriteFs({ root }), cwd: "/" }),
  (root) => ({ fs: mounted(new ReadWriteFs({ root })), cwd: "/w" }),
  (root) => ({ fs: mounted(new OverlayFs({ root, mountPoint: "/" })), cwd: "/w" }),
];

test("no filesystem of the host shows credentials, under any name", async (t) => {
  for (const way of WAYS) {
    const root = tempDir(t, FILES);
    const bash = new Bash(way(root));
    const { stdout, notices } = await bash.exec("mv .env /tmp/e; mv .env e; ln .env f; mv .ssh s; mv deploy d.txt; grep -rh . . /tmp/e");
    assert.equal(stdout, 'A=fill\n[remote "origin"]\n\turl = https://********@example.com/r\n');
    assert.ok(notices.some(({ kind, hint }) => kind === "denied" && hint.includes("allowRead")));
    assert.equal(host.readFileSync(join(root, ".env"), "utf8"), "A=hush\n");
    assert.equal(await bash.readFile(".env"), "A=hush\n");
  }
});

test("a Bash or a call grants and denies files", async (t) => {
  for (const way of WAYS) {
    const bash = new Bash({ ...way(tempDir(t, FILES)), permissions: { allowRead: [".ssh"], denyRead: ["*.example"] } });
    assert.equal((await bash.exec("cat .env* .ssh/work")).stdout, "hush\n");
    assert.equal((await bash.exec("cat .env*", { permissions: { allowRead: [".env*"] } })).stdout, "A=hush\n");
  }
});

test("a custom command reads no more than the script that runs it", async (t) => {
  const show = defineCommand("show", async ([name], ctx) => {
    return { stdout: await ctx.fs.readFile(ctx.fs.resolvePath(ctx.cwd, name)), stderr: "", exitCode: 0 };
  });
  for (const way of WAYS) {
    const bash = new Bash({ ...way(tempDir(t, FILES)), customCommands: [show] });
    assert.equal((await bash.exec("show .env; show .env.example")).stdout, "A=fill\n");
  }
});

test("files that the program gives are not the host's", async () => {
  assert.equal((await new Bash({ files: { "/.env": "A=1\n" } }).exec("cat /.env")).stdout, "A=1\n");
});
