// Requests that go only to the addresses that were checked, however the name resolves by then.

import { lookup } from "node:dns/promises";
import * as http from "node:http";
import * as https from "node:https";
import { isIP } from "node:net";
import type { LookupFunction } from "node:net";
import type { Incoming, Outgoing } from "../network.js";

function pin(addresses: string[]): LookupFunction {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_, options, done) => (options.all ? done(null, all) : done(null, all[0]?.address ?? "", all[0]?.family));
}

export async function resolve(name: string): Promise<string[]> {
  return (await lookup(name, { all: true })).map(({ address }) => address);
}

export async function send({ method, url, headers, addresses, body }: Outgoing, signal: AbortSignal): Promise<Incoming> {
  // A connection from a shared pool could lead to an address that was not checked.
  const options = { method, signal, agent: false, lookup: pin(addresses) };
  const request = (url.startsWith("https:") ? https : http).request(url, options);
  for (const [name, value] of headers) {
    if (/^host$/i.test(name)) request.setHeader(name, value);
    else request.appendHeader(name, value);
  }
  const response = await new Promise<http.IncomingMessage>((succeed, fail) => {
    request.on("response", succeed).on("error", fail).end(body);
  });
  const [raw, chunks] = [response.rawHeaders, response[Symbol.asyncIterator]()];
  return {
    status: response.statusCode ?? 0,
    reason: response.statusMessage ?? "",
    headers: raw.flatMap((name, at): [string, string][] => (at % 2 ? [] : [[name, raw[at + 1] ?? ""]])),
    next: async () => (await chunks.next()).value as Uint8Array | undefined,
  };
}
