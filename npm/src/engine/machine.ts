// One instance of the module, and the only way into it.

import { failure, messageOf } from "../errors.js";
import { link } from "../glue.js";
import type { Exports, Outcome, Task } from "./abi.js";
import { waitForEngine } from "./module.js";
import { Port } from "./port.js";
import type { Abandonable } from "./port.js";

/** The instance stopped in the middle of its work, and what it held cannot be trusted. */
export class Trap extends Error {
  override name = "Trap";
}

export function unwrap<T>(outcome: Outcome<T>): T {
  if ("value" in outcome) return outcome.value;
  throw failure(outcome.code, outcome.message);
}

export class Machine {
  readonly exports: Exports;
  trap: Trap | undefined;
  readonly awaited = new Set<Abandonable<unknown>>();
  /** What wakes each task that is under way. */
  #running = new Set<() => void>();

  private constructor() {
    const enter = this.tryEnter;
    // The glue frees what the collector drops, which must not enter an instance that has trapped.
    function registry(free: (held: unknown) => void): FinalizationRegistry<unknown> {
      return new FinalizationRegistry((held) => enter(() => free(held)));
    }
    this.exports = link(typeof FinalizationRegistry === "function" ? registry : undefined);
  }

  static async start(module: WebAssembly.Module): Promise<Machine> {
    const machine = new Machine();
    await waitForEngine(machine.exports({ module_or_path: module }));
    return machine;
  }

  static startSync(module: WebAssembly.Module): Machine {
    const machine = new Machine();
    machine.exports.initSync({ module });
    return machine;
  }

  /** Runs `work`, which must do nothing but call the module: that never throws, so a throw is a trap. */
  enter<T>(work: () => T): T {
    if (this.trap) throw this.trap;
    try {
      return work();
    } catch (cause) {
      this.trap ??= new Trap(`the WebAssembly instance trapped: ${messageOf(cause)}`, { cause });
      this.awaited.forEach((promise) => promise.abandon?.());
      this.#running.forEach((wake) => wake());
      throw this.trap;
    }
  }

  /** The same, for a caller that has nobody to tell: each task under way hears of the trap. */
  readonly tryEnter = (work: () => void): void => {
    try {
      this.enter(work);
    } catch {
      // Recorded in `trap`.
    }
  };

  port(target: object): Port {
    return new Port(this, target);
  }

  /** Polls a task to its end. `signal` asks it to end early. */
  async run<T>(start: () => Task<T>, signal?: AbortSignal): Promise<T> {
    const task = this.enter(start);
    const abort = (): void => this.tryEnter(() => task.cancel());
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
    let woken = false;
    let resume: (() => void) | undefined;
    const wake = (): void => {
      woken = true;
      resume?.();
    };
    this.#running.add(wake);
    try {
      for (;;) {
        woken = false;
        const outcome = this.enter(() => task.poll(wake));
        if (outcome) return unwrap(outcome);
        await new Promise<void>((resolve) => (woken ? resolve() : (resume = resolve)));
      }
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#running.delete(wake);
      this.tryEnter(() => task.free());
    }
  }

  /** Runs a task that should have nothing to wait for. */
  runSync<T>(start: () => Task<T>): T {
    const outcome = this.enter(() => {
      const task = start();
      const polled = task.poll(() => {});
      task.free();
      return polled;
    });
    return unwrap(outcome ?? { code: "EAGAIN", message: "it cannot be done without waiting" });
  }
}
