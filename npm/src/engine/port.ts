// How the module calls JavaScript: through objects that never throw.

import { codeOf, messageOf } from "../errors.js";
import type { Wakeup } from "./abi.js";

/** A promise whose work can stop once nobody waits for it. */
export type Abandonable<T> = Promise<T> & { abandon?: () => void };

/** Runs the user's code once the module is off the stack, with a signal that aborts if nobody waits for it. */
export function callHost<T>(work: (signal: AbortSignal) => Promise<T>): Abandonable<T> {
  const controller = new AbortController();
  const done = Promise.resolve().then(() => work(controller.signal));
  return Object.assign(done, { abandon: () => queueMicrotask(() => controller.abort()) });
}

/** The instance that asks. */
interface Asker {
  /** Runs code that enters it, unless it has trapped. */
  tryEnter(work: () => void): void;
  /** What it waits for, to be abandoned if it traps. */
  awaited: Set<Abandonable<unknown>>;
}

class Reply {
  settled = false;
  value: unknown;
  code: string | undefined;
  message: string | undefined;
  #asker: Asker;
  #wakeup: Wakeup | undefined;
  #pending: Abandonable<unknown> | undefined;

  constructor(asker: Asker, ask: () => unknown) {
    this.#asker = asker;
    try {
      const answer = ask();
      if (answer instanceof Promise) {
        asker.awaited.add((this.#pending = answer));
        answer.then(this.#succeed.bind(this), this.#fail.bind(this));
      } else {
        this.#succeed(answer);
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  #succeed(value: unknown): void {
    const wakeup = this.#wakeup;
    if (this.#pending) this.#asker.awaited.delete(this.#pending);
    [this.settled, this.value, this.#wakeup, this.#pending] = [true, value, undefined, undefined];
    if (wakeup) this.#asker.tryEnter(() => wakeup.wake());
  }

  #fail(error: unknown): void {
    [this.code, this.message] = [codeOf(error), messageOf(error)];
    this.#succeed(undefined);
  }

  notify(wakeup: Wakeup | undefined): void {
    this.#wakeup?.free();
    this.#wakeup = wakeup;
  }

  abandon(): void {
    this.notify(undefined);
    if (this.#pending && this.#asker.awaited.delete(this.#pending)) this.#pending.abandon?.();
  }
}

/** Offers an object's methods to the module. Each may return, throw or give a native promise. */
export class Port {
  #asker: Asker;
  #target: object;

  constructor(asker: Asker, target: object) {
    this.#asker = asker;
    this.#target = target;
  }

  call(method: string, args: unknown[]): object {
    return new Reply(this.#asker, () => Reflect.apply(Reflect.get(this.#target, method), this.#target, args));
  }
}
