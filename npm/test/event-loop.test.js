// Busy scripts, the host's timers, and signals.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Bash } from "hermitsh";

const BUSY = [
  "while :; do :; done",
  "yes | wc -l",
  "awk 'BEGIN { while (1) n++ }'",
  "echo | sed ':a; ba'",
  "jq -n 'last(repeat(1))'",
  "jq -n 'def tree: reduce range(60) as $i (0; [., .]); tree == tree'",
  "yq -n 'last(repeat(1))'",
];

for (const script of BUSY) {
  test(`timers fire during \`${script}\`, and one aborts it`, async () => {
    const controller = new AbortController();
    let ticks = 0;
    const timer = setInterval(() => ++ticks === 10 && controller.abort(), 1);
    const { exitCode, limit, notices } = await new Bash().exec(script, { signal: controller.signal });
    clearInterval(timer);
    assert.deepEqual([exitCode, limit, notices.at(-1).kind], [124, null, "cancelled"]);
  });
}
