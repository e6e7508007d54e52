// The playground, as a visitor uses it. With SCREENSHOT=FILE this also takes the README's picture.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { open } from "./browser.js";

test("the playground", async (t) => {
  const { page, problems } = await open(t, fileURLToPath(new URL("../../playground", import.meta.url)));
  const shows = (text) => page.locator(".xterm-rows > div", { hasText: text }).first().waitFor();
  const panel = (id, text) => page.locator(`#${id}`, { hasText: text }).waitFor();
  const enter = (text) => page.keyboard.type(`${text}\n`);
  await shows("~/project $");

  await t.test("runs its examples, and shows the changes of the last", async () => {
    await enter("tree");
    await shows("server.ts");
    for (const button of await page.locator("#examples button").all()) await button.click();
    await shows('{"acme":430.5}');
    await panel("patch", "+export function findOrder");
    const changes = (await page.locator("#changes li").allTextContents()).map((line) => line.split(/\s+/));
    assert.deepEqual(changes, [["created", "/home/user/project/NOTES.md"], ["modified", "/home/user/project/src/orders.ts"]]);
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  });

  await t.test("keeps state, continues lines, completes and edits", async () => {
    await enter("cd sr\t\nfor n in 6\ndo echo $((n * 7)) $PWD; done");
    await shows("42 /home/user/project/src");
    for (const key of ["a", "c", "ArrowLeft", "b", "Home"]) await page.keyboard.press(key);
    await enter("tr a-z A-Z <<<");
    await shows(/^ABC\s*$/);
  });

  await t.test("stops a script at Ctrl-C", async () => {
    await enter("echo $((1000 + 1)); while :; do :; done");
    await shows("1001");
    await page.keyboard.press("Control+C");
    await panel("status", "Exit code 124");
  });

  await t.test("takes a dropped file, whose name stays text", async () => {
    const dataTransfer = await page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.of(0, 255)], "<img src=x>.bin"));
      return transfer;
    });
    await page.dispatchEvent("body", "drop", { dataTransfer });
    await panel("changes", "/home/user/project/src/<img src=x>.bin");
    await enter("base64 *.bin");
    await shows("AP8=");
  });

  assert.deepEqual(problems, []);
});
