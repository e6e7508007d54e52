// Busy scripts, the host's timers, and signals.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Bash } from "hermitsh";

for (const script of ["while :; do :; done", "yes | wc -l", "awk 'BEGIN { while (1) n++ }'", "echo | sed ':a; ba'"]) {
  test(`timers fire during \`${script}\`, and one aborts it`, async () => {
    const controller = new AbortController();
    let ticks = 0;
    const timer = setInterval(() => ++ticks === 10 && controller.abort(), 1);
    const { exitCode, limit, notices } = await new Bash().exec(script, { signal: controller.signal });
    clearInterval(timer);
    assert.deepEqual([exitCode, limit, notices.at(-1).kind], [124, null, "cancelled"]);
  });
}

// This is last, since the module's clock never goes back.
test("a signal stops a jq filter that never ends, and one that is repeated for it has its effects once", async (t) => {
  const bash = new Bash();
  const endless = await bash.exec("jq -n 'last(repeat(1))'", { signal: AbortSignal.timeout(1) });
  assert.deepEqual([endless.limit, endless.notices[0].kind], [null, "cancelled"]);

  // On this clock the filter is overdue however fast the machine is.
  const slow = new Bash({ executionLimits: { maxExecutionTimeMs: Infinity } });
  let [now, turns] = [performance.now(), 0];
  t.mock.method(performance, "now", () => (now += 50));
  const counter = setInterval(() => turns++);
  const script = "jq -n '(range(3) | debug), reduce range(100000) as $n (0; . + $n)'";
  const { stdout, stderr } = await slow.exec(script, { signal: new AbortController().signal });
  clearInterval(counter);
  assert.deepEqual([stdout, stderr, turns > 0], ["0\n1\n2\n4999950000\n", '["DEBUG:",0]\n["DEBUG:",1]\n["DEBUG:",2]\n', true]);
});
