// What the tests share: temporary directories, a loopback server, and recorded cases.

import { mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export function tempDir(t, files = {}) {
  const dir = mkdtempSync(join(tmpdir(), "hermitsh-"));
  t.after(() => rmSync(dir, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

export async function serve(t, handle) {
  const server = createServer(handle);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

const PROJECT = "/home/user/project";
const TIME = new Date("2026-01-01T00:00:00Z");

/** A `Bash` as a case expects it: in its fixture, with the command line's environment. */
export async function bashFor(Bash, { fixture, files: extra = {} }, fixtures, executionLimits) {
  const top = fixture && join(fixtures, fixture);
  const names = top ? readdirSync(top, { recursive: true }).filter((name) => statSync(join(top, name)).isFile()) : [];
  const contents = [...names.map((name) => [name, readFileSync(join(top, name))]), ...Object.entries(extra)];
  const files = Object.fromEntries(contents.map(([name, content]) => [join(PROJECT, name), { content, mtime: TIME }]));
  const env = { HOME: "/home/user", PATH: "/usr/local/bin:/usr/bin:/bin" };
  const bash = new Bash({ files, cwd: PROJECT, env, executionLimits });
  const dirs = new Set([PROJECT]);
  for (const path of Object.keys(files)) for (let dir = dirname(path); !dirs.has(dir); dir = dirname(dir)) dirs.add(dir);
  for (const dir of dirs) await bash.fs.utimes(dir, TIME, TIME);
  return bash;
}
