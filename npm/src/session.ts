// A shell that lives from call to call.

import type * as abi from "./engine/abi.js";
import type { Machine } from "./engine/machine.js";
import { refuseOthers } from "./errors.js";
import type { Launch } from "./runner.js";
import type { BashExecResult, ExecOptions } from "./types.js";

type Call = (script: string | Uint8Array, options: ExecOptions, launch: Launch<abi.Report>) => Promise<BashExecResult>;

/**
 * Made by `Bash.session`. Its calls take turns, and its jobs still end with each.
 * A call that a limit or a signal ends leaves the shell as it was before; files keep what it wrote.
 */
export class Session {
  #home: string;
  #call: Call;
  #kept: { machine: Machine; session: abi.Session } | undefined;

  /** @internal */
  constructor(home: string, call: Call) {
    this.#home = home;
    this.#call = call;
  }

  /** Runs a script in this shell. The `env` and `cwd` that it is given stay. */
  async exec(script: string | Uint8Array, options: Omit<ExecOptions, "replaceEnv"> = {}): Promise<BashExecResult> {
    refuseOthers("session", { replaceEnv: (options as ExecOptions).replaceEnv }, []);
    return this.#call(script, options, (machine, shell, request) => {
      if (this.#kept?.machine !== machine) this.#kept = { machine, session: shell.session() };
      return shell.resume(this.#kept.session, request);
    });
  }

  getCwd(): string {
    return this.#ask((session) => session.cwd()) ?? this.#home;
  }

  /** The builtins, functions, aliases and programs, in order. There are none before the first call. */
  getCommandNames(): string[] {
    return this.#ask((session) => session.commandNames()) ?? [];
  }

  /** Whether `text` is whole commands, or the start of one that needs more lines. Before the first call it always is. */
  isComplete(text: string): boolean {
    const script = String(text);
    return this.#ask((_, machine) => machine.exports.isComplete(script)) ?? true;
  }

  #ask<T>(question: (session: abi.Session, machine: Machine) => T): T | undefined {
    if (!this.#kept || this.#kept.machine.trap) return undefined;
    const { machine, session } = this.#kept;
    return machine.enter(() => question(session, machine));
  }
}
