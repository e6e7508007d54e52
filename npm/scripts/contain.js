// Runs scripts that never end or never stop growing: node scripts/contain.js [--millis N] [--only TEXT] FILE...
//
// Each must end by itself or by a named limit, with no trap, and leave its instance usable with its files.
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

const cases = positionals.flatMap(readCases).filter(({ id }) => new RegExp(values.only).test(id));
const stalls = [];
let contained = 0;
for (const item of cases) {
  const bash = await bashFor(Bash, item, undefined, limits);
  await bash.writeFile("/witness", "kept");
  const { result, stall } = await watch(() => bash.exec(item.script));
  const trap = result.notices.find(({ message }) => message.includes("trapped"));
  // A script may have filled the memory with files, which must go before another can run.
  for (const dir of ["/tmp", bash.getCwd()]) {
    for (const name of await bash.fs.readdir(dir)) await bash.fs.rm(`${dir}/${name}`, { recursive: true }).catch(() => {});
  }
  const after = await bash.exec("cat /witness");
  if (!trap && after.stdout === "kept") contained += 1;
  else console.log(`${item.id}: ${trap?.message ?? after.stderr}`);
  stalls.push([Math.round(stall), item.id.replace("runaway/", "")]);
}
stalls.sort(([a], [b]) => b - a);
const long = stalls.filter(([millis]) => millis > 20);
console.log(`The median of the longest waits is ${stalls[stalls.length >> 1]?.[0]} ms, and ${long.length} are over 20 ms:`);
console.log(long.map(([millis, id]) => `${id} ${millis}`).join(", "));
console.log(`${contained}/${cases.length} runaway scripts contained`);
process.exitCode = contained === cases.length && contained > 0 ? 0 : 1;
