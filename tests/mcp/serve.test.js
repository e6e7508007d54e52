// The official TypeScript clients drive `hermitsh mcp`.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Client as FirstClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as FirstTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

import { bash, binary, connect, grant, installed } from './support.js';

async function drive(client) {
  const { tools } = await client.listTools();
  assert.deepEqual(tools.map((tool) => [tool.name, tool.inputSchema.required]), [['bash', ['command']]]);
  assert.deepEqual(await bash(client, 'x=1; seq 3 > n; wc -l < n'), { text: '3\n', isError: false });
  assert.deepEqual(await bash(client, 'echo "[$x]"; tail -1 n; exit 4'), { text: '[]\n3\n[exit status 4]\n', isError: true });
  assert.match((await bash(client, 'seq 100000')).text, /^1\n.*all of it is in \/tmp\/output-1.txt.*\n100000\n$/s);
  assert.equal((await bash(client, 'wc -l < /tmp/output-1.txt')).text, '100000\n');
}

for (const [mode, version] of [['legacy', '2025-11-25'], ['auto', '2026-07-28'], [{ pin: '2026-07-28' }, '2026-07-28']]) {
  test(`the client in the mode ${JSON.stringify(mode)}`, async (t) => {
    const client = await connect(t, [binary, 'mcp', '--no-root'], { versionNegotiation: { mode } });
    assert.equal(client.getNegotiatedProtocolVersion(), version);
    await drive(client);
    await assert.rejects(bash(client, 'sleep 50', { timeout: 100 }));
    assert.equal((await bash(client, 'echo still')).text, 'still\n');
  });
}

test('the client of the first SDK', async (t) => {
  const client = new FirstClient({ name: 'test', version: '1' });
  t.after(() => client.close());
  await client.connect(new FirstTransport({ command: binary, args: ['mcp', '--no-root'] }));
  await drive(client);
});

test('a server behind ours keeps its state from call to call', async (t) => {
  const server = grant('think', [installed('mcp-server-sequential-thinking')]);
  const client = await connect(t, [binary, 'mcp', '--no-root', '--yes', ...server]);
  const think = 'think sequentialthinking --thought a --thought-number 1 --total-thoughts 2 --next-thought-needed';
  for (const length of ['1\n', '2\n']) {
    assert.equal((await bash(client, `${think} | jq .thoughtHistoryLength`)).text, length);
  }
});
