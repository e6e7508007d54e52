// The bash-tool package, unchanged.

import assert from "node:assert/strict";
import { test } from "node:test";
import { createBashTool } from "bash-tool";
import { Bash } from "hermitsh";

test("bash-tool uploads files, finds the commands and runs its three tools", async () => {
  const { tools } = await createBashTool({ sandbox: new Bash(), files: { "data.json": '{"n": [1, 2]}' } });
  const call = (tool, input) => tools[tool].execute(input, { toolCallId: "1", messages: [] });
  assert.match(tools.bash.description, /\bjq\b/);
  await call("writeFile", { path: "sub/é.txt", content: "héllo\n" });
  const result = await call("bash", { command: "jq '.n | add' data.json | cat - sub/é.txt >out; pwd; exit 3" });
  assert.deepEqual(result, { stdout: "/workspace\n", stderr: "", exitCode: 3 });
  assert.deepEqual(await call("readFile", { path: "out" }), { content: "3\nhéllo\n" });
});
