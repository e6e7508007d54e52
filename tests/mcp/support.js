// What the tests share: the binary, and the servers that are installed here.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';

import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

const local = (path) => fileURLToPath(new URL(path, import.meta.url));

export const binary = process.env.HERMITSH ?? local('../../target/debug/hermitsh');

/** The program that an installed package provides. */
export const installed = (name) => local(`node_modules/.bin/${name}`);

/** The option that grants a server on standard streams. */
export const grant = (name, words) => ['--mcp', `${name}=${words.map((word) => JSON.stringify(word)).join(' ')}`];

export function hermitsh(args, env = {}) {
  return new Promise((resolve) => {
    const finish = (error, stdout, stderr) => resolve({ status: error ? error.code : 0, stdout, stderr });
    execFile(binary, ['--no-root', ...args], { env: { ...process.env, ...env } }, finish).stdin.end();
  });
}

/** The official client, on a program that is closed when the test ends. */
export async function connect(t, [command, ...args], options) {
  const client = new Client({ name: 'test', version: '1' }, options);
  t.after(() => client.close());
  await client.connect(new StdioClientTransport({ command, args, stderr: 'ignore' }));
  return client;
}

export async function bash(client, command, options) {
  const { content, isError } = await client.callTool({ name: 'bash', arguments: { command } }, options);
  return { text: content[0].text, isError };
}
