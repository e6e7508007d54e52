// What goes into a call and what comes out, between the user's shapes and the module's.

import { encode, toLatin1, toText } from "./bytes.js";
import type { Particulars, Report, Request } from "./engine/abi.js";
import type { Trap } from "./engine/machine.js";
import { refuseOthers } from "./errors.js";
import type { BashExecResult, CommandExecOptions, ExecResult, NestedExecResult, Notice } from "./types.js";

const OPTIONS = ["env", "replaceEnv", "cwd", "stdin", "stdinKind", "args", "signal", "rawScript"];

/** What just-bash gives when time runs out or the call is aborted, and for any other limit. */
export const TIMED_OUT = 124;
const OVER_LIMIT = 126;
/** As for a process that aborted. */
const TRAPPED = 134;
const ABORTED = "bash: execution aborted\n";

function word(what: string, value: unknown): string {
  const text = String(value);
  if (text.includes("\0")) throw new TypeError(`${what} cannot hold a NUL character`);
  return text;
}

/** A variable that is `undefined`, as in `process.env`, is not set. */
export function flatten(env: Record<string, string | undefined>): string[] {
  return Object.entries(env).flatMap(([name, value]) => {
    if (!/^[^=\0]+$/.test(name)) throw new TypeError(`${JSON.stringify(name)} cannot be the name of a variable`);
    return value === undefined ? [] : [name, word(`the variable ${name}`, value)];
  });
}

export function unflatten(flat: string[]): Record<string, string> {
  const env: Record<string, string> = {};
  for (let at = 1; at < flat.length; at += 2) {
    const [name, value] = [flat[at - 1] as string, flat[at] as string];
    if (name === "__proto__") Object.defineProperty(env, name, { value, enumerable: true, writable: true, configurable: true });
    else env[name] = value;
  }
  return env;
}

const NO_BYTES = new Uint8Array();

/** The module's JSON has `null` for a missing hint, and the package has `undefined`. */
function toNotice({ kind, message, hint }: Notice): Notice {
  return { kind, message, hint: hint ?? undefined };
}

function toReport(stdout: Uint8Array, stderr: Uint8Array, status: number, variables: string, rest?: Particulars): Report {
  const { limit, cancelled = false, changes = [], notices = [] } = rest ?? {};
  return { stdout: stdout.slice(), stderr: stderr.slice(), status, variables, limit, cancelled, changes, notices: notices.map(toNotice) };
}

export function toRequest(script: string | Uint8Array, options: CommandExecOptions, more: readonly string[] = []): Request {
  refuseOthers("exec", options, OPTIONS, more);
  const { cwd, env, stdin, args } = options;
  return {
    script: encode(script),
    cwd: cwd ? word("cwd", cwd) : undefined,
    env: env ? flatten(env) : [],
    stdin: stdin == null ? NO_BYTES : encode(stdin, options.stdinKind === "bytes" ? "latin1" : "utf8"),
    args: args?.map((arg) => word("an argument", arg)) ?? [],
    replaceEnv: Boolean(options.replaceEnv),
    cancellable: Boolean(options.signal),
    rollback: false,
    dryRun: false,
    permissions: undefined,
    stdout: undefined,
    stderr: undefined,
    approver: undefined,
    auditor: undefined,
    report: toReport,
  };
}

export function fromNested({ stdout, stderr, status, variables }: Report): NestedExecResult {
  const text = toText(stdout);
  const result: ExecResult = {
    stdout: text ?? toLatin1(stdout),
    stderr: toText(stderr) ?? toLatin1(stderr),
    exitCode: status,
    env: unflatten(variables.split("\0")),
  };
  if (text === undefined) result.stdoutKind = "bytes";
  // They are not enumerable, so that a result can be logged or sent as JSON.
  Object.defineProperty(result, "stdoutBytes", { value: stdout });
  return Object.defineProperty(result, "stderrBytes", { value: stderr }) as NestedExecResult;
}

/** The result of a nested script that was aborted before it began or ended. */
export function fromAbort(): NestedExecResult {
  return fromNested(toReport(NO_BYTES, encode(ABORTED), TIMED_OUT, ""));
}

export const FILES_LOST = "the files in memory are back to those that they started as";

export function fromTrap({ message }: Trap): Report {
  const rest: Particulars = { limit: undefined, cancelled: false, changes: [], notices: [{ kind: "host", message, hint: FILES_LOST }] };
  return toReport(NO_BYTES, encode(`bash: ${message} (${FILES_LOST})\n`), TRAPPED, "", rest);
}

/** Tools such as bash-tool show a model only the two streams and the code, so an early end is told there too. */
function lastWords({ cancelled, limit, notices }: Report): string {
  if (cancelled) return ABORTED;
  const notice = limit && notices.findLast(({ kind }) => kind === "limit");
  return notice ? `bash: ${notice.message}${notice.hint ? ` (${notice.hint})` : ""}\n` : "";
}

/** `env` stands for the variables of a script that did not get to its end. */
export function fromReport(report: Report, env: () => Record<string, string>): BashExecResult {
  const { limit, cancelled } = report;
  const result = fromNested(report) as BashExecResult;
  if (limit || cancelled) result.exitCode = cancelled || limit === "time" ? TIMED_OUT : OVER_LIMIT;
  if (!report.variables) result.env = env();
  result.stderr += lastWords(report);
  result.limit = limit ?? null;
  result.notices = report.notices;
  result.changes = report.changes;
  return result;
}
