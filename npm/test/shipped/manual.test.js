// The TypeScript in the READMEs and the manual compiles strictly, and prints what its comments say.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { tempDir } from "../support.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const PAGES = ["README.md", "../README.md", "../docs/npm.md", "../docs/npm-agents.md"];

const AI_SDK = `import type { ToolSet } from "ai";
  import { Bash } from "hermitsh";
  export const tools: ToolSet = { bash: (await new Bash().asTool()).aiSdk() };`;

test("the examples", (t) => {
  const examples = PAGES.flatMap((page) => {
    const blocks = [...readFileSync(join(PACKAGE, page), "utf8").matchAll(/^```ts\n(.*?)^```/gms)];
    assert.notEqual(blocks.length, 0, page);
    return blocks.map(([, source]) => source);
  });
  const sources = Object.fromEntries([...examples, AI_SDK].map((source, at) => [`${at}.ts`, source]));
  const app = tempDir(t, { "package.json": '{"type": "module"}', ...sources });
  mkdirSync(join(app, "node_modules"));
  symlinkSync(PACKAGE, join(app, "node_modules/hermitsh"));
  symlinkSync(join(PACKAGE, "node_modules/ai"), join(app, "node_modules/ai"));
  function run(program, ...args) {
    const { stdout, stderr, status } = spawnSync(program, args, { cwd: app, encoding: "utf8" });
    assert.equal(status, 0, stdout + stderr);
    return stdout;
  }

  run(join(PACKAGE, "node_modules/.bin/tsc"), "--strict", "--skipLibCheck", "--module", "nodenext", ...Object.keys(sources));
  examples.forEach((source, at) => {
    const promised = [...source.matchAll(/^console\.log\(.*\); \/\/ (.*)/gm)].map(([, line]) => line);
    assert.deepEqual(run(process.execPath, `${at}.js`).split("\n").filter(Boolean), promised);
    assert.notEqual(promised.length, 0, source);
  });
});
