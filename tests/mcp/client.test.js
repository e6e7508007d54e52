// Reference servers as commands in a pipeline.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';

import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer as everything } from '@modelcontextprotocol/server-everything/dist/server/index.js';

import { binary, grant, hermitsh, installed } from './support.js';

const PIPELINE = 'seq 3 | xargs -I{} all get-sum --a {} --b 10 | jq -r . | grep -o "[0-9]*\\.$" | paste -s';
const SUMS = { status: 0, stdout: '11.\t12.\t13.\n', stderr: '' };

/** The origin of a server on loopback. */
async function listen(t, handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  t.after(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

test('over standard streams', async () => {
  assert.deepEqual(await hermitsh([...grant('all', [installed('mcp-server-everything')]), '-c', PIPELINE]), SUMS);
});

test('over HTTP, with a secret header and a redirect', async (t) => {
  // The package's own launcher would listen on every interface.
  const { server, cleanup } = everything();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await server.connect(transport);
  t.after(() => cleanup(transport.sessionId));
  const methods = [];
  const origin = await listen(t, (request, response) => {
    if (request.headers.authorization !== 'Bearer s3cret') return response.writeHead(401).end();
    if (request.url === '/mcp') return response.writeHead(307, { location: '/mcp/' }).end();
    methods.push(request.method);
    return transport.handleRequest(request, response);
  });
  const options = ['--mcp', `all=${origin}/mcp`, '-c', PIPELINE.replace('seq', 'all --help > /dev/null || exit; seq')];
  const secret = ['--secret-header', `${origin},Authorization,AUTH`];
  assert.equal((await hermitsh(options)).status, 77);
  assert.deepEqual(await hermitsh([...secret, ...options], { AUTH: 'Bearer s3cret' }), SUMS);
  assert.equal(methods.at(-1), 'DELETE');
});

test('an HTTP server that fails shows no secret', async (t) => {
  const origin = await listen(t, (request, response) => {
    if (request.url.startsWith('/gone')) return request.socket.destroy();
    return response.writeHead(request.url.startsWith('/busy') ? 503 : 400).end(request.headers.authorization);
  });
  const call = async (path) => {
    const options = ['--mcp', `s=${origin}/${path}?key=s3cret`, '--secret-header', `${origin},Authorization,AUTH`];
    const { status, stderr } = await hermitsh([...options, '-c', 's x'], { AUTH: 'Bearer t0ken' });
    assert.equal(status, 75, stderr);
    assert.doesNotMatch(stderr, /s3cret|t0ken/);
  };
  await Promise.all(['gone', 'busy', 'wrong'].map(call));
});

test('a failure of TLS is not worth a retry', async (t) => {
  const plain = await listen(t, (_, response) => response.end());
  const { status, stderr } = await hermitsh(['--mcp', `s=${plain.replace('http', 'https')}/mcp`, '-c', 's x']);
  assert.ok(status === 1 && stderr.includes('TLS failed'), stderr);
});

test('a tool that writes needs approval, and one that reads does not', async (t) => {
  const dir = await mkdtemp(join(tmpdir(), 'hermitsh-'));
  t.after(() => rm(dir, { recursive: true }));
  await writeFile(join(dir, 'a'), 'one\ntwo\n');
  const script = 'fs read_text_file --path "$1/a" | jq -j .content | wc -l; fs write_file --path "$1/b" --content x > /dev/null';
  const options = [...grant('fs', [installed('mcp-server-filesystem'), dir]), '-c', script, dir];
  const refused = await hermitsh(options);
  assert.deepEqual([refused.status, refused.stdout, await readdir(dir)], [77, '2\n', ['a']]);
  assert.deepEqual([(await hermitsh(['--yes', ...options])).status, await readdir(dir)], [0, ['a', 'b']]);
});

test('a server of 2026-07-28, which is our own', async () => {
  const inner = grant('inner', [binary, 'mcp', '--no-root']);
  assert.equal((await hermitsh([...inner, '--yes', '-c', 'inner bash --command "seq 2" | jq -j .'])).stdout, '1\n2\n');
});
