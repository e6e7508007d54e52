// The runtime's clock, timers and randomness.

import type { Abandonable } from "./port.js";
import { SAFE_STACK, hasSpareStack } from "./stack.js";

let latest = 0;

export const clock = {
  stack: SAFE_STACK,
  hasSpareStack,
  now: (): number => Date.now(),
  // Edge runtimes stop the clock while code runs. A microsecond for each reading ends a time slice there too.
  monotonic: (): number => (latest = Math.max(performance.now(), latest + 0.001)),
  random(bytes: Uint8Array<ArrayBuffer>): void {
    crypto.getRandomValues(bytes);
  },
};

/** Runs `task` in a later macrotask, without the 4 ms that browsers add to nested timeouts where that can be. */
function post(task: () => void): void {
  if (typeof setImmediate === "function") {
    setImmediate(task);
  } else if (typeof MessageChannel === "function") {
    const { port1, port2 } = new MessageChannel();
    port1.addEventListener("message", () => {
      port1.close();
      task();
    });
    port1.start();
    port2.postMessage(undefined);
  } else {
    setTimeout(task);
  }
}

/** Busy calls go on one to a macrotask, so that many of them block the event loop no longer than one. */
const waiting: (() => void)[] = [];

function resumeOne(): void {
  waiting.shift()?.();
  if (waiting.length > 0) post(resumeOne);
}

export const timers = {
  sleep(millis: number): Abandonable<void> {
    let timer: ReturnType<typeof setTimeout>;
    const done = new Promise<void>((resolve) => {
      timer = setTimeout(resolve, Math.ceil(millis));
    });
    return Object.assign(done, { abandon: () => clearTimeout(timer) });
  },

  turn(): Promise<void> {
    return new Promise((resolve) => {
      if (waiting.push(resolve) === 1) post(resumeOne);
    });
  },
};
