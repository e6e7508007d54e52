// just-bash's execution limits, as hermitsh's.

import { MOST_MEMORY } from "./engine/store.js";
import { refuseOthers } from "./errors.js";

/** Counts and sizes that stand in for time and memory, which hermitsh bounds in every command. */
const NEEDLESS = [
  "maxArchiveBytes", "maxArchiveCompressedBytes", "maxArchiveEntries", "maxArchiveEntryBytes", "maxArrayElements",
  "maxAwkIterations", "maxAwkParserDepth", "maxAwkParserOperations", "maxAwkParserTokens",
  "maxBraceExpansionResults", "maxCommandCount", "maxCsvCells", "maxCsvRows", "maxExecDepth", "maxFileDescriptors",
  "maxGlobOperations", "maxHeredocSize", "maxInputBytes", "maxJqIterations", "maxLoopIterations", "maxQueryDepth",
  "maxQueryElements", "maxQueryTokens", "maxSedIterations", "maxSourceBytes", "maxSourceDepth", "maxStringLength",
  "maxSubstitutionDepth", "maxTraversalDepth", "maxTraversalEntries", "maxTraversalWork", "maxWorkUnits",
] as const;

const HONOURED = ["maxExecutionTimeMs", "maxOutputSize", "maxCallDepth", "maxLiveBytes", "maxFileSystemBytes"];

export interface ExecutionLimits extends Partial<Record<(typeof NEEDLESS)[number], number>> {
  /** How long a call may take. Default: 60,000. */
  maxExecutionTimeMs?: number;
  /** How many bytes of output a call may capture. Default and most: 256 MiB. */
  maxOutputSize?: number;
  /** How deeply functions, `eval` and `source` may nest. Default: 10,000. */
  maxCallDepth?: number;
  /** With `maxFileSystemBytes`, the one budget of files and running calls. Default and most: 1 GiB. */
  maxLiveBytes?: number;
  /** See `maxLiveBytes`. If both are given, the budget is their sum. */
  maxFileSystemBytes?: number;
}

export interface Limits {
  time: number;
  output: number;
  depth: number;
  memory: number | undefined;
}

/** Twice this is about the longest string that V8 can make. */
const MOST_OUTPUT = 2 ** 28;

export function checkAmount(name: string, value: unknown): void {
  if (value !== undefined && !(typeof value === "number" && value >= 0)) {
    throw new RangeError(`${name} must be a number that is not negative`);
  }
}

export function resolveLimits(given: ExecutionLimits): Limits {
  refuseOthers("executionLimits", given, [...HONOURED, ...NEEDLESS]);
  Object.entries(given).forEach(([name, value]) => checkAmount(name, value));
  const { maxLiveBytes: live, maxFileSystemBytes: files } = given;
  return {
    time: given.maxExecutionTimeMs ?? 60_000,
    output: Math.min(given.maxOutputSize ?? Infinity, MOST_OUTPUT),
    depth: given.maxCallDepth ?? 10_000,
    memory: (live ?? files) === undefined ? undefined : Math.min((live ?? 0) + (files ?? 0), MOST_MEMORY),
  };
}
