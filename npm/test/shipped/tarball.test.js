// The packed tarball, installed outside the checkout.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { readCases } from "../case-file.js";
import { tempDir } from "../support.js";
import { open } from "./browser.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const SCRIPT = `new Bash({ files: { "/a.json": async () => '{"a": "é"}' } }).exec("yes | head -1; jq -r .a a.json")`;

test("the tarball", async (t) => {
  const app = tempDir(t, { "package.json": '{"type": "module"}' });
  const run = (program, args, cwd = app) => execFileSync(program, args, { cwd, encoding: "utf8" });
  const node = (source) => run(process.execPath, ["--input-type=module", "-e", source]);
  const tarball = run("npm", ["pack", "--silent", "--pack-destination", app], PACKAGE).trim();
  run("npm", ["install", "--silent", "--offline", "--no-audit", `./${tarball}`]);

  await t.test("installs nothing else", () => {
    assert.deepEqual(readdirSync(join(app, "node_modules")).filter((name) => !name.startsWith(".")), ["hermitsh"]);
  });

  await t.test("runs in Node, which then exits", () => {
    assert.equal(node(`import { Bash } from "hermitsh"; process.stdout.write((await ${SCRIPT}).stdout)`), "y\né\n");
  });

  await t.test("runs from a given module where compiling is forbidden and the clock stands still", () => {
    const source = `import { readFileSync } from "node:fs";
      import { Bash, init } from "hermitsh/browser";
      const module = new WebAssembly.Module(readFileSync(new URL(import.meta.resolve("hermitsh/hermitsh.wasm"))));
      WebAssembly.compile = globalThis.setImmediate = globalThis.MessageChannel = undefined;
      performance.now = () => 0;
      await init(module);
      const busy = await new Bash().exec("while :; do :; done", { signal: AbortSignal.timeout(50) });
      process.stdout.write((await ${SCRIPT}).stdout + busy.notices[0].kind)`;
    assert.equal(node(source), "y\né\ncancelled");
  });

  await t.test("has types that need nothing else", () => {
    const source = `import { Bash, OverlayFs, defineCommand, type IFileSystem } from "hermitsh";
      const fs: IFileSystem = new OverlayFs({ root: "." });
      const hi = defineCommand("hi", async (args, ctx) => ctx.exec("echo", { args, cwd: ctx.cwd }));
      export const code: number = (await new Bash({ fs, customCommands: [hi] }).exec("hi")).exitCode;`;
    writeFileSync(join(app, "typed.ts"), source);
    assert.equal(run(join(PACKAGE, "node_modules/.bin/tsc"), ["--strict", "--noEmit", "--module", "nodenext", "typed.ts"]), "");
  });

  await t.test("runs in Chromium through a Vite build", async (inner) => {
    writeFileSync(join(app, "index.html"), '<!doctype html><meta charset="utf-8"><script type="module" src="main.js"></script>');
    writeFileSync(join(app, "main.js"), `import { Bash } from "hermitsh"; window.Bash = Bash; window.first = ${SCRIPT};`);
    const { page, problems } = await open(inner, app);
    assert.equal((await page.evaluate(() => window.first)).stdout, "y\né\n");

    const busy = () => new window.Bash().exec("while :; do :; done", { signal: AbortSignal.timeout(50) });
    assert.equal((await page.evaluate(busy)).notices[0].kind, "cancelled");

    // The filter never ends, so each of these ticks comes while it is paused.
    const paused = await page.evaluate(async () => {
      const [bash, controller] = [new window.Bash(), new AbortController()];
      const sum = (await bash.exec("seq 50000 | jq -n 'add(inputs)'")).stdout;
      let ticks = 0;
      const timer = setInterval(() => ++ticks === 20 && controller.abort(), 1);
      const { notices } = await bash.exec("jq -n 'last(repeat(1))'", { signal: controller.signal });
      clearInterval(timer);
      return [sum, notices[0].kind];
    });
    assert.deepEqual(paused, ["1250025000\n", "cancelled"]);

    const deep = readCases(join(PACKAGE, "../tests/runaway"))
      .filter(({ id }) => /recurs|nest|deep/.test(id))
      .map(({ id, script }) => ({ id, script }));
    const trapped = await page.evaluate(async (cases) => {
      const ids = [];
      for (const { id, script } of cases) {
        const executionLimits = { maxExecutionTimeMs: 500, maxLiveBytes: 2 ** 27 };
        const { notices } = await new window.Bash({ executionLimits }).exec(script);
        if (notices.some(({ message }) => message.includes("trapped"))) ids.push(id);
      }
      return ids;
    }, deep);
    assert.deepEqual([deep.length > 10, trapped, problems], [true, [], []]);
  });
});
