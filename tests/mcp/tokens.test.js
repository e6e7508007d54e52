// What a model pays for real servers' schemas, and for our one tool with the help that it reads.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';

import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';

import { bash, binary, connect, grant, installed } from './support.js';

// They are only asked for their tools, so none of them opens a browser or a connection.
const SERVERS = {
  everything: [installed('mcp-server-everything')],
  files: [installed('mcp-server-filesystem'), '.'],
  memory: [installed('mcp-server-memory')],
  browser: [installed('playwright-mcp')],
  notion: [installed('notion-mcp-server')],
};

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const cost = ({ name, description, inputSchema }) => countTokens(JSON.stringify({ name, description, input_schema: inputSchema }));

async function definition(t, options) {
  const dir = mkdtempSync(join(tmpdir(), 'hermitsh-'));
  const client = await connect(t, [binary, 'mcp', '--state', join(dir, 'state'), ...options]);
  t.after(() => rmSync(dir, { recursive: true }));
  return { client, tool: (await client.listTools()).tools[0] };
}

test('the description is under 400 tokens, however much is granted', async (t) => {
  const names = Array.from({ length: 60 }, (_, index) => `x${index}q_${index * 7919}z`);
  const full = [
    ['--allow-net', 'http://localhost'],
    names.flatMap((name, index) => (index % 2 ? ['--host-command', `${name}=cat`] : ['--mcp', `${name}=cat`])),
    names.slice(0, 6).flatMap((name) => ['--allow-write', `${name}/*`, '--allow-command', name]),
  ];
  const tools = await Promise.all([[], full.flat()].map(async (options) => (await definition(t, options)).tool));
  const [plain, most] = tools.map((tool) => countTokens(tool.description));
  t.diagnostic(`description: ${plain} tokens with nothing granted, ${most} when full`);
  assert.ok(most < 400 && tools[1].description.includes('`schema` lists the rest'), tools[1].description);
});

test('one tool and its help cost a fraction of the schemas', async (t) => {
  const { client, tool } = await definition(t, Object.entries(SERVERS).flatMap(([name, words]) => grant(name, words)));
  const help = async (words) => {
    const { text, isError } = await bash(client, `${words} --help`);
    assert.ok(!isError, text);
    return text;
  };
  const measure = async ([name, words]) => {
    const { tools } = await (await connect(t, words)).listTools();
    const list = countTokens(await help(name));
    const helps = await Promise.all(tools.map((each) => help(`${name} ${each.name}`)));
    for (const [index, each] of tools.entries()) {
      assert.equal(helps[index].match(/^ {2}--/gm).length, Object.keys(each.inputSchema.properties ?? {}).length + 1);
    }
    return { name, tools: tools.length, schemas: sum(tools.map(cost)), list, help: median(helps.map((text) => countTokens(text))) };
  };
  const rows = await Promise.all(Object.entries(SERVERS).map(measure));
  rows.forEach((row) => t.diagnostic(JSON.stringify(row)));
  const schemas = sum(rows.map((row) => row.schemas));
  const tasks = rows.map((row) => cost(tool) + row.list + 3 * row.help);
  t.diagnostic(`all schemas: ${schemas}; our tool: ${cost(tool)}; with one list and three tools' help: ${tasks.join(', ')}`);
  assert.ok(Math.max(...tasks) < schemas / 5);
});
