// Replays recorded cases in Node: node scripts/cases.js [--min PERCENT] [--fixtures DIR] FILE...

import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { Bash } from "hermitsh";
import { readCases } from "../test/case-file.js";
import { bashFor } from "../test/support.js";

const options = { min: { type: "string", default: "100" }, fixtures: { type: "string" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });

const strict = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function decode(bytes) {
  try {
    return strict.decode(bytes);
  } catch {
    return undefined;
  }
}

/** Decodes as the outside sets were recorded, with `\xNN` for what is not UTF-8. */
function recorded(bytes) {
  let text = decode(bytes);
  if (text !== undefined) return text;
  text = "";
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((n) => decode(bytes.subarray(at, at + n)) !== undefined);
    text += length ? decode(bytes.subarray(at, at + length)) : `\\x${bytes[at].toString(16)}`;
    at += length ?? 1;
  }
  return text;
}

let [agreed, total] = [0, 0];
for (const file of positionals) {
  for (const item of readCases(file)) {
    const bash = await bashFor(Bash, item, values.fixtures ?? join(dirname(file), "fixtures"), { maxExecutionTimeMs: 10_000 });
    const { stdoutBytes, exitCode, notices } = await bash.exec([...(item.setup ?? []), item.script].join("\n"));
    total += 1;
    const same = typeof item.stdout === "string" ? recorded(stdoutBytes) === item.stdout : item.stdout.equals(stdoutBytes);
    if (same && exitCode === item.status) agreed += 1;
    else console.log(`${item.id}: status ${exitCode} ${notices[0]?.message ?? ""}`);
  }
}
const percent = (100 * agreed) / total;
console.log(`${agreed}/${total} cases agree (${percent.toFixed(1)}%)`);
process.exitCode = percent >= Number(values.min) ? 0 : 1;
