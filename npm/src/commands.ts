// Commands that are written in JavaScript: this side of the dialogue that wasm/src/command.rs describes.

import { encode, outputBytes, toLatin1, unsafeBytesFromLatin1 } from "./bytes.js";
import type { ByteString } from "./bytes.js";
import { TIMED_OUT, fromAbort, fromNested, toRequest, unflatten } from "./call.js";
import type { Invocation, Report, Request, Step } from "./engine/abi.js";
import type { Machine } from "./engine/machine.js";
import type { Abandonable } from "./engine/port.js";
import { messageOf, refuseOthers } from "./errors.js";
import { resolvePath } from "./fs/paths.js";
import { TreeFs } from "./fs/tree.js";
import type { Command, CommandContext, CommandExecOptions, CustomCommand, ExecResult, NestedExecResult } from "./types.js";

/** Makes a command for `customCommands` or `registerCommand`. */
export function defineCommand(name: string, execute: Command["execute"], options: { trusted?: true } = {}): Command {
  return { ...options, name, execute };
}

export function isCommandName(name: unknown): name is string {
  return typeof name === "string" && /^(?!\.\.?$)[^/\n\0]+$/.test(name) && encode(name).length <= 200;
}

/** Checks a command, and gives one that loads it once if it is lazy. */
export function prepare(command: CustomCommand): Command {
  const { name } = command;
  if (!isCommandName(name)) throw new TypeError(`${JSON.stringify(name)} cannot be the name of a command`);
  // Commands are the host's own code, and nothing here confines them.
  refuseOthers("command", { "trusted: false": "trusted" in command && command.trusted === false }, []);
  if ("execute" in command) return command;
  let loading: Promise<Command> | undefined;
  const execute: Command["execute"] = async (args, ctx) => {
    const loaded = await (loading ??= command.load()).catch((error: unknown) => {
      loading = undefined;
      throw error;
    });
    return loaded.execute(args, ctx);
  };
  return { name, execute };
}

interface NestedCall {
  request: Request;
  signal: AbortSignal | undefined;
  finish(result: NestedExecResult): void;
}

/** One run of a command. The module calls `next`, `aborted` and `close`. */
export class Dialogue {
  #machine: Machine;
  #invocation: Invocation;
  #ended = new AbortController();
  #closed = false;
  #stdin: ByteString | undefined;
  /** The scripts that the command has asked for. The first is the one that is running. */
  #nested: NestedCall[] = [];
  /** The result of the latest of them, whose text the command may pass on without the bytes that it stands for. */
  #latest: NestedExecResult | undefined;
  #result: Step | undefined;
  #resume: (() => void) | undefined;

  constructor(machine: Machine, invocation: Invocation) {
    this.#machine = machine;
    this.#invocation = invocation;
  }

  /** The sandbox's files with the script's rights, so that the command's changes are among the call's. */
  ownFs(): TreeFs {
    return new TreeFs(async () => {
      return { machine: this.#machine, files: this.#invocation.files, isOpen: () => !this.#closed };
    });
  }

  async start(command: Command, shared: Pick<CommandContext, "fs" | "fetch">): Promise<void> {
    const { args, cwd, env, stdin } = this.#invocation;
    const exportedEnv = unflatten(env);
    const readStdin = (): ByteString => (this.#stdin ??= unsafeBytesFromLatin1(toLatin1(stdin)));
    const ctx: CommandContext = {
      ...shared,
      cwd,
      env: new Map(Object.entries(exportedEnv)),
      exportedEnv,
      get stdin() {
        return readStdin();
      },
      exec: async (script, options = {}) => this.#exec(script, options, ctx),
      signal: this.#ended.signal,
    };
    try {
      // The user's code must not run while the module is on the stack.
      await undefined;
      this.#conclude(await command.execute(args, ctx));
    } catch (error) {
      this.#conclude({ stdout: "", stderr: `${command.name}: ${messageOf(error)}\n`, exitCode: 1 });
    }
  }

  #conclude(result: ExecResult): void {
    const { stdoutBytes, stderrBytes } = "stdoutBytes" in result ? (result as NestedExecResult) : (this.#latest ?? {});
    const [stdout, stderr] = outputBytes({ ...result, stdoutBytes, stderrBytes });
    this.#result = { stdout, stderr, status: Number(result.exitCode) & 255, sawStdin: this.#stdin !== undefined };
    this.#resume?.();
  }

  #exec(script: string, options: CommandExecOptions, ctx: CommandContext): Promise<NestedExecResult> | NestedExecResult {
    const env = { ...(!options.replaceEnv && Object.fromEntries(ctx.env)), ...options.env };
    const request = toRequest(script, { ...options, env, cwd: resolvePath(ctx.cwd, options.cwd ?? ".") });
    if (this.#closed || options.signal?.aborted) return fromAbort();
    return new Promise((finish) => {
      this.#nested.push({ request, signal: options.signal, finish });
      this.#resume?.();
    });
  }

  async next(answer: Report | undefined): Promise<Step> {
    if (answer) {
      const call = this.#nested.shift();
      this.#latest = fromNested(call?.signal?.aborted ? { ...answer, status: TIMED_OUT } : answer);
      call?.finish(this.#latest);
    }
    for (;;) {
      const step = this.#nested[0] ? { request: this.#nested[0].request } : this.#result;
      if (step) return step;
      await new Promise<void>((resolve) => (this.#resume = resolve));
    }
  }

  /** Settles if the running script's own signal aborts. */
  aborted(): Abandonable<unknown> {
    const signal = this.#nested[0]?.signal;
    let listener: (value: unknown) => void;
    const aborted = new Promise((resolve) => {
      if (signal?.aborted) resolve(undefined);
      signal?.addEventListener("abort", (listener = resolve));
    });
    return Object.assign(aborted, { abandon: () => signal?.removeEventListener("abort", listener) });
  }

  close(): void {
    this.#closed = true;
    this.#invocation.files.free();
    this.#nested.splice(0).forEach((call) => call.finish(fromAbort()));
    if (!this.#result) queueMicrotask(() => this.#ended.abort());
  }
}
