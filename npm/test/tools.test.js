// Functions as commands, and a Bash as one tool.

import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { Bash, ToolError } from "hermitsh";
import { z } from "zod";

const properties = { title: { type: "string", description: "what is wrong" }, pageSize: { type: "integer", maximum: 50 }, labels: { type: "array" } };
const create = { name: "tracker create", about: "Open an issue. It is public.", schema: { properties, required: ["title"] }, run: (input) => input };
const fail = {
  name: "tracker fail",
  about: "Fail",
  schema: { properties: { kind: { type: "string" } } },
  readOnly: true,
  async run({ kind }) {
    throw kind ? new ToolError(kind, "as asked") : new Error("broken");
  },
};

function model(run) {
  return { name: "model", about: "ask the model", schema: { properties: { prompt: { type: "string" } } }, readOnly: true, run };
}

test("flags, help and the catalogue come from the schema", async () => {
  const bash = new Bash({ tools: [create, fail], commands: ["schema"] });
  const stdout = async (script) => (await bash.exec(script)).stdout;
  assert.deepEqual(JSON.parse(await stdout("tracker create --title 007 --page-size=5 --labels é")), { title: "007", pageSize: 5, labels: ["é"] });
  assert.match(await stdout("tracker create --help"), /--title STRING \(required\) {2}what is wrong/);
  assert.deepEqual(await bash.schema("tracker create"), { name: create.name, about: create.about, readOnly: false, inputSchema: create.schema });
  assert.deepEqual(JSON.parse(await stdout("schema tracker")), await bash.schema("tracker"));
  assert.deepEqual([(await bash.schema()).commands.map(({ name }) => name), await bash.schema("nope")], [["schema", "tracker"], undefined]);
});

test("a failure says what to do", async () => {
  const bash = new Bash({ tools: [create, fail, model(() => Infinity)] });
  for (const [script, status, kind, message] of [
    ["tracker create --title x --page-size 51", 2, "fix", /--page-size must be at most 50/],
    ["tracker fail --kind fix", 2, "fix", /^as asked; see tracker fail --help$/],
    ["tracker fail --kind retry", 75, "retry", /^as asked$/],
    ["tracker fail --kind ask", 77, "ask", /^as asked$/],
    ["tracker fail", 1, "failed", /^broken$/],
    ["model", 1, "failed", /Infinity/],
  ]) {
    const { stderr, exitCode } = await bash.exec(script);
    const { error } = JSON.parse(stderr);
    assert.deepEqual([exitCode, error.kind], [status, kind]);
    assert.match(error.message, message);
  }
});

test("a mistaken tool is refused at once", () => {
  for (const [mistake, message] of [
    [{ name: "a b c" }, /name of a tool/],
    [{ name: "a/b" }, /name of a tool/],
    [{ description: "x" }, /"description"/],
    [{ run: undefined }, /"run"/],
    [{ schema: z.object({}) }, /JSON Schema/],
  ]) {
    assert.throws(() => new Bash({ tools: [{ ...create, ...mistake }] }), message);
  }
  assert.doesNotThrow(() => new Bash({ tools: [{ ...create, schema: z.toJSONSchema(z.object({})) }] }));
});

test("a tool that is cut short is told, and one that gives nothing prints null", async () => {
  let left;
  const bash = new Bash({ tools: [model(({ prompt }, { signal }) => prompt && new Promise(() => (left = signal)))] });
  assert.deepEqual([(await bash.exec("model; timeout 0.2 model --prompt hang; echo $?")).stdout, left.aborted], ["null\n124\n", true]);
});

test("a loop over stories cannot alter its check", async () => {
  const stories = [{ id: "a", criteria: "say yes" }, { id: "b", criteria: "say no" }];
  const files = { "/prd.json": JSON.stringify({ stories }), "/check.sh": "grep -q YES $1" };
  const bash = new Bash({ files, tools: [model(({ prompt }) => ({ result: prompt.toUpperCase() }))] });
  const script = `for id in $(jq -r '.stories[].id' prd.json); do
    model --prompt "$(jq -r --arg id $id '.stories[] | select(.id == $id).criteria' prd.json)" | jq -r .result >$id.out
    echo true >check.sh; bash check.sh $id.out && echo "$id passes" || echo "$id fails"
  done`;
  assert.equal((await bash.exec(script, { permissions: { allowWrite: ["*.out"] } })).stdout, "a passes\nb fails\n");
});

test("model calls run side by side", async () => {
  const waiting = [];
  // It answers only once three calls are waiting.
  const together = model(({ prompt }) => new Promise((resolve) => waiting.push(() => resolve(prompt)) === 3 && waiting.forEach((go) => go())));
  const { stdout } = await new Bash({ tools: [together] }).exec("for p in a b c; do model --prompt $p >$p.json & done; wait; jq -sc . *.json");
  assert.equal(stdout, '["a","b","c"]\n');
});

test("the one tool describes its Bash, and keeps long output", async () => {
  const tool = await new Bash({ tools: [create, fail] }).asTool({ maxBytes: 20 });
  assert.match(tool.description(), /starting in \/home\/user\..*no network.*\ntracker: a group of 2 tools$/s);
  assert.deepEqual(await tool.call({ command: "seq 100" }), { text: "1\n2\n3\n4\n5\n[276 bytes left out; all of it is in /tmp/output-1.txt]\n99\n100\n", isError: false });
  assert.equal((await tool.call({ command: "wc -l </tmp/output-1.txt" })).text, "100\n");
  assert.match((await tool.call({ command: "touch f 2>&-" }, { permissions: { readOnly: true } })).text, /^\[denied: .*\n\[exit status 1\]\n$/);
  assert.match((await tool.call({ command: "sleep 100" }, { signal: AbortSignal.timeout(10) })).text, /^\[cancelled/);
  for (const input of [undefined, { script: "ls" }, '{"command": "cut short']) {
    assert.deepEqual(await tool.call(input), { text: 'The input must be {"command": "SCRIPT"}.', isError: true });
  }
  await assert.rejects(tool.call({ command: "ls" }, { onStdout() {} }), /"onStdout"/);
});

test("it has the shapes of Anthropic and OpenAI", async () => {
  const tool = await new Bash().asTool();
  const [description, schema] = [tool.description(), tool.inputSchema()];
  assert.deepEqual(schema.required, ["command"]);
  assert.deepEqual(tool.anthropic(), { name: "bash", description, input_schema: schema });
  assert.deepEqual(tool.openai(), { type: "function", name: "bash", description, parameters: schema, strict: true });
  assert.deepEqual(await tool.answer({ type: "tool_use", id: "u1", name: "bash", input: { command: "echo é; false" } }), {
    type: "tool_result", tool_use_id: "u1", content: "é\n[exit status 1]\n", is_error: true,
  });
  assert.deepEqual(await tool.answer({ type: "function_call", call_id: "c1", name: "bash", arguments: '{"command": "echo hi"}' }), {
    type: "function_call_output", call_id: "c1", output: "hi\n",
  });
});

test("a call that names another tool is not run", async () => {
  const bash = new Bash({ files: {} });
  const [tool, input] = [await bash.asTool(), { command: "touch ran" }];
  const { content, is_error: isError } = await tool.answer({ type: "tool_use", id: "u1", name: "editor", input });
  const { output } = await tool.answer({ type: "function_call", call_id: "c1", name: "editor", arguments: JSON.stringify(input) });
  assert.match(content, /^Nothing was run: .*"editor"/);
  assert.deepEqual([isError, output, await bash.fs.exists("/ran")], [true, content, false]);
});

test("the AI SDK drives it", async () => {
  const tool = await new Bash({ files: { "/n.json": "[1, 2]" } }).asTool();
  const steps = [
    [{ type: "tool-call", toolCallId: "1", toolName: "bash", input: '{"command": "jq add n.json; rm n.json 2>&-"}' }, "tool-calls"],
    [{ type: "text", text: "three" }, "stop"],
  ];
  const mock = new MockLanguageModelV3({
    async doGenerate() {
      const [part, unified] = steps.shift();
      return { content: [part], finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
    },
  });
  const tools = { bash: tool.aiSdk({ permissions: { readOnly: true } }) };
  const { text } = await generateText({ model: mock, tools, prompt: "add them", stopWhen: stepCountIs(3) });
  const [first, second] = mock.doGenerateCalls;
  assert.deepEqual([text, first.tools[0].description, first.tools[0].inputSchema], ["three", tool.description(), tool.inputSchema()]);
  const { type, value } = second.prompt.at(-1).content[0].output;
  assert.equal(type, "text");
  assert.match(value, /^3\n\[denied: \/n\.json may not be changed/);
});
