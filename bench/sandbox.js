// Times one sandbox in Node, and prints one JSON document. `bench/run` calls this.
//
//   sandbox.js ENGINE workload DIR SCRIPT    a call on a sandbox that has the files of DIR in memory
//   sandbox.js ENGINE fresh SCRIPT           a new sandbox and a call
//   sandbox.js ENGINE first SCRIPT           the import, a new sandbox and a call, once

import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const cwd = "/work";
const PLENTY = 1e9;

/** @param {string} names @returns {Record<string, number>} Limits that no workload reaches. */
const lifted = (names) => Object.fromEntries(names.split(" ").map((name) => [name, PLENTY]));

/** Each imports a package, and gives a function from files to a function that runs a script. */
const ENGINES = {
  async hermitsh() {
    const { Bash } = await import("../npm/dist/node.js");
    return (files) => {
      const bash = new Bash({ files, cwd });
      return (script) => bash.exec(script);
    };
  },
  async "just-bash"() {
    const { Bash } = await import("just-bash");
    const executionLimits = lifted(
      "maxCommandCount maxLoopIterations maxAwkIterations maxSedIterations maxJqIterations maxArrayElements " +
        "maxQueryElements maxWorkUnits maxTraversalWork maxGlobOperations",
    );
    return (files) => {
      const bash = new Bash({ files, cwd, executionLimits });
      return (script) => bash.exec(script);
    };
  },
  async bashkit() {
    const { Bash } = await import("@everruns/bashkit");
    const limits = lifted("maxCommands maxLoopIterations maxTotalLoopIterations maxInputBytes maxMemory timeoutMs");
    return (files) => {
      const bash = new Bash({ files, cwd, profile: "Interactive", ...limits });
      return (script) => bash.execute(script);
    };
  },
  async "rust-bash"() {
    const { Bash, tryLoadNative, createNativeBackend } = await import("rust-bash");
    await tryLoadNative();
    const executionLimits = lifted("maxCommandCount maxLoopIterations maxOutputSize maxStringLength");
    return async (files) => {
      const bash = await Bash.create(createNativeBackend, { files, cwd, executionLimits });
      return (script) => bash.exec(script);
    };
  },
};

/** The quickest run of as many as fit in half a second, and at least three. A very slow one is not repeated. */
async function quickest(/** @type {() => Promise<{stdout: string}>} */ work, repeat = true) {
  const started = performance.now();
  const { stdout } = await work();
  let best = performance.now() - started;
  if (!repeat) return { stdout, seconds: best / 1000 };
  const warm = performance.now();
  for (let runs = 0; best < 3000 && (runs < 3 || performance.now() - warm < 500); runs++) {
    const start = performance.now();
    // A sandbox may have a budget for its whole life, and then refuses later runs at once.
    if ((await work()).stdout !== stdout) break;
    best = Math.min(best, performance.now() - start);
  }
  return { stdout, seconds: best / 1000 };
}

/** @param {string} dir @returns {Record<string, string>} */
function filesIn(dir) {
  const names = readdirSync(dir, { recursive: true }).filter((name) => statSync(join(dir, name)).isFile());
  return Object.fromEntries(names.map((name) => [`${cwd}/${name}`, readFileSync(join(dir, name), "utf8")]));
}

const [engine, mode, ...words] = process.argv.slice(2);
const script = words.at(-1);
const fresh = async (create) => (await create({ [`${cwd}/empty`]: "" }))(script);
const MODES = {
  async workload() {
    const exec = await (await ENGINES[engine]())(filesIn(words[0]));
    return quickest(() => exec(script));
  },
  async fresh() {
    const create = await ENGINES[engine]();
    return quickest(() => fresh(create));
  },
  first: () => quickest(async () => fresh(await ENGINES[engine]()), false),
};
process.stdout.write(JSON.stringify(await MODES[mode]()), () => process.exit());
