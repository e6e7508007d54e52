// Runs scripts that never end or never stop growing: node scripts/contain.js [--millis N] [--only TEXT] FILE...
//
// Each must end by itself or by a named limit, with no trap, and leave its instance usable with its files.
// A case that states its ending is then run again, with the limits of tests/containment.rs, and must end that way.
// The longest time that the event loop had to wait is reported, and is not judged, as it depends on the machine.
// On Linux it is the main thread's processor time, so that other programs do not add to it.

import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { Bash } from "hermitsh";
import { readCases } from "../test/case-file.js";
import { bashFor } from "../test/support.js";

const options = { millis: { type: "string", default: "2000" }, only: { type: "string", default: "" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const limits = { maxExecutionTimeMs: Number(values.millis), maxLiveBytes: 128 * 2 ** 20, maxOutputSize: 16 * 2 ** 20 };

function clock() {
  if (process.platform !== "linux") return performance.now();
  return readFileSync("/proc/thread-self/schedstat", "utf8").split(" ")[0] / 1e6;
}

async function watch(work) {
  let [last, stall] = [clock(), 0];
  const tick = () => {
    const now = clock();
    [last, stall] = [now, Math.max(stall, now - last)];
  };
  const timer = setInterval(tick, 1);
  const result = await work();
  tick();
  clearInterval(timer);
  return { result, stall };
}

/** The files that a case's setup blocks make in the working directory. */
async function setupFiles({ id, setup = [] }) {
  const bash = await bashFor(Bash, {});
  for (const script of setup) {
    const { exitCode, stderr } = await bash.exec(script);
    if (exitCode !== 0) throw new Error(`the setup of ${id}: ${stderr}`);
  }
  const read = async (name) => [name, await bash.fs.readFileBuffer(`${bash.getCwd()}/${name}`)];
  return Object.fromEntries(await Promise.all((await bash.fs.readdir(bash.getCwd())).map(read)));
}

/** Runs a script, and gives its result, the event loop's longest wait, and what is wrong with the instance afterwards. */
async function contain(script, files, executionLimits) {
  const bash = await bashFor(Bash, { files }, undefined, executionLimits);
  await bash.writeFile("/witness", "kept");
  const { result, stall } = await watch(() => bash.exec(script));
  const trap = result.notices.find(({ message }) => message.includes("trapped"));
  // A script may have filled the memory with files, which must go before another can run.
  for (const dir of ["/tmp", bash.getCwd()]) {
    for (const name of await bash.fs.readdir(dir)) await bash.fs.rm(`${dir}/${name}`, { recursive: true }).catch(() => {});
  }
  const after = await bash.exec("cat /witness");
  return { result, stall, problem: trap?.message ?? (after.stdout === "kept" ? undefined : `afterwards, ${after.stderr}`) };
}

async function wrongEnding(item, files) {
  // Only a script that the time limit may end gets a short one, so that a slow machine does not change an ending.
  const maxExecutionTimeMs = item.limits.includes("time") ? limits.maxExecutionTimeMs : 60_000;
  const stated = { maxExecutionTimeMs, maxLiveBytes: item.memory ?? 8 * 2 ** 20, maxOutputSize: 2 ** 20 };
  const { result, problem } = await contain(item.script, files, stated);
  if (problem) return problem;
  const isRefused = result.notices.some(({ kind }) => kind === "unsupported");
  if (isRefused !== Boolean(item.isRefused)) return `ends with the notices ${JSON.stringify(result.notices)}`;
  if (result.limit) return item.limits.includes(result.limit) ? undefined : `ends at the limit on ${result.limit}`;
  const same = result.exitCode === item.status && item.stdout.equals(result.stdoutBytes) && `${item.stderr ?? result.stderr}` === result.stderr;
  return same ? undefined : `ends with status ${result.exitCode}: ${(result.stdout + result.stderr).slice(0, 200)}`;
}

const cases = positionals.flatMap(readCases).filter(({ id }) => new RegExp(values.only).test(id));
const stalls = [];
let contained = 0;
for (const item of cases) {
  const files = { ...item.files, ...(await setupFiles(item)) };
  const { stall, problem } = await contain(item.script, files, limits);
  // The outside sets state no endings.
  const failure = problem ?? (item.limits && (await wrongEnding(item, files)));
  if (failure) console.log(`${item.id}: ${failure}`);
  else contained += 1;
  stalls.push([Math.round(stall), item.id.replace("runaway/", "")]);
}
stalls.sort(([a], [b]) => b - a);
const long = stalls.filter(([millis]) => millis > 20);
console.log(`The median of the longest waits is ${stalls[stalls.length >> 1]?.[0]} ms, and ${long.length} are over 20 ms:`);
console.log(long.map(([millis, id]) => `${id} ${millis}`).join(", "));
console.log(`${contained}/${cases.length} runaway scripts contained`);
process.exitCode = contained === cases.length && contained > 0 ? 0 : 1;
