// How deeply the module may recurse.
//
// It has two stacks. It can measure the one in its memory, of 1 MiB. The engine's it cannot, and overflowing that is a
// trap. A level takes up to seven times as much of the second as of the first, and often no more, so past a depth that
// is safe in an engine's 500 KiB we test for room by using it.

/** How much of its own stack the module may use without asking. */
export const SAFE_STACK = 56 * 1024;
const MOST_STACK = 768 * 1024;
/** How much more it may use after each test. */
const STRIDE = 16 * 1024;
/** Calls that take at least 256 KiB: enough for a stride, and for library code that does not ask. */
const PROBE = 4096;

let tested = 0;

function dive(calls: number): number {
  return calls && dive(calls - 1) + 1;
}

export function hasSpareStack(used: number): boolean {
  if (used > MOST_STACK) return false;
  try {
    if (used > tested) dive(PROBE);
  } catch {
    return false;
  }
  // What was tested says nothing of another way down, so it is forgotten on the way back up.
  if (used > tested || used + STRIDE < tested) tested = used + STRIDE;
  return true;
}
