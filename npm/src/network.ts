// The `network` and `fetch` options. The module checks each request and redirect; a carrier only sends it.

import { encode } from "./bytes.js";
import type { Grants } from "./engine/abi.js";
import type { Machine } from "./engine/machine.js";
import type { Abandonable } from "./engine/port.js";
import { codeOf, messageOf, refuseOthers } from "./errors.js";
import { checkAmount } from "./limits.js";
import type { NetworkConfig, SecureFetch } from "./types.js";

export interface Outgoing {
  method: string;
  url: string;
  headers: [string, string][];
  /** The only addresses to connect to, if the carrier can resolve names. */
  addresses: string[];
  body: Uint8Array<ArrayBuffer> | undefined;
}

export interface Incoming {
  status: number;
  reason: string;
  headers: [string, string][];
  next(): Promise<Uint8Array | undefined>;
}

export interface Carrier {
  resolve?(name: string): Promise<string[]>;
  send(request: Outgoing, signal: AbortSignal): Promise<Incoming>;
}

const OPTIONS = [
  "allowedUrlPrefixes", "allowedMethods", "dangerouslyAllowFullInternetAccess", "denyPrivateRanges", "timeoutMs", "maxResponseSize",
];
const ALL_METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"];

let pinningCarrier: Carrier | undefined;

/** Offers a carrier that connects only to the addresses that were checked, which `fetch` cannot promise. */
export function setPinningCarrier(carrier: Carrier): void {
  pinningCarrier = carrier;
}

/** `fetch` has decompressed the body, so these two no longer describe it. */
function decoded(headers: [string, string][]): [string, string][] {
  const isEncoded = headers.some(([name]) => /^content-encoding$/i.test(name));
  return isEncoded ? headers.filter(([name]) => !/^content-(encoding|length)$/i.test(name)) : headers;
}

const standardCarrier: Carrier = {
  async send({ method, url, headers, body }, signal) {
    const response = await fetch(url, { method, headers, body, signal, redirect: "manual", credentials: "omit" });
    if (response.type === "opaqueredirect") throw new Error("a browser hides where a redirect leads");
    const reader = response.body?.getReader();
    const next = async (): Promise<Uint8Array | undefined> => (await reader?.read())?.value;
    return { status: response.status, reason: response.statusText, headers: decoded([...response.headers]), next };
  },
};

function carrierOf(send: SecureFetch): Carrier {
  return {
    async send({ method, url, headers, body }, signal) {
      const result = await send(url, { method, headers: new Headers(headers), body, followRedirects: false, signal });
      const chunks = [encode(result.body ?? "")];
      const received = decoded(Object.entries(result.headers ?? {}));
      return { status: result.status, reason: result.statusText, headers: received, next: async () => chunks.pop() };
    },
  };
}

/** `fetch` says only "fetch failed", and keeps the reason as its cause. */
function explain(error: unknown): never {
  const cause = (error instanceof Error && error.cause) || error;
  const isTimeout = cause instanceof Error && cause.name === "TimeoutError";
  throw Object.assign(new Error(messageOf(cause)), { code: isTimeout ? "ETIMEDOUT" : codeOf(cause) });
}

/** What the module calls to have a request sent. */
function transport(machine: Machine, carrier: Carrier, timeoutMs: number, largest: number): object {
  async function exchange(request: Outgoing, signal: AbortSignal, close: () => void): Promise<object> {
    const fail = (error: unknown): never => explain(signal.aborted ? signal.reason : error);
    // `fetch` cannot wait for 100 Continue, and Node's refuses a request that asks for it.
    const headers = request.headers.filter(([name]) => !/^expect$/i.test(name));
    const response = await carrier.send({ ...request, headers }, signal).catch(fail);
    let size = 0;
    async function next(): Promise<Uint8Array | undefined> {
      const chunk = await response.next().catch(fail);
      size += chunk?.length ?? 0;
      if (size > largest) throw new Error(`the response is larger than maxResponseSize (${largest} bytes)`);
      return chunk;
    }
    const head = { status: Number(response.status), reason: String(response.reason ?? "") };
    return { ...head, headers: response.headers.flat().map(String), body: machine.port({ next, close }) };
  }

  return {
    resolve: (name: string) => carrier.resolve?.(name),
    send(request: Outgoing): Abandonable<object> {
      const controller = new AbortController();
      const expire = (): void => controller.abort(new DOMException("the request timed out", "TimeoutError"));
      const timer = timeoutMs < 2 ** 31 ? setTimeout(expire, timeoutMs) : undefined;
      const close = (): void => {
        clearTimeout(timer);
        controller.abort();
      };
      const sent = exchange(request, controller.signal, close);
      sent.catch(close);
      return Object.assign(sent, { abandon: close });
    },
  };
}

/** Checks the options at once, and gives what makes their grants on an instance. */
export function grantNetwork(given?: NetworkConfig, send?: SecureFetch): (machine: Machine) => Grants | undefined {
  if (!given && !send) return () => undefined;
  const config = given || {};
  refuseOthers("network", config, OPTIONS);
  const { timeoutMs = send ? Infinity : 30_000, maxResponseSize = send ? Infinity : 10 * 2 ** 20 } = config;
  checkAmount("timeoutMs", timeoutMs);
  checkAmount("maxResponseSize", maxResponseSize);
  const entries = (config.allowedUrlPrefixes ?? []).map((entry) => (typeof entry === "string" ? { url: entry } : entry));
  for (const { url } of entries) {
    if (!/^https?:\/\/[^/]/i.test(url)) throw new TypeError(`${JSON.stringify(url)} is not an http or https URL`);
  }
  const secrets = entries.flatMap(({ url, transform = [] }) =>
    transform.flatMap(({ headers }) => Object.entries(headers).flatMap((header) => [url, ...header].map(String))),
  );
  // The user's `fetch` decides for itself, as far as `network` does not.
  const isOpen = config.dangerouslyAllowFullInternetAccess || (send && !config.allowedUrlPrefixes);
  const rules = {
    prefixes: [...(isOpen ? ["*"] : []), ...entries.map(({ url }) => String(url))],
    methods: (config.allowedMethods ?? (isOpen || send ? ALL_METHODS : ["GET", "HEAD"])).map(String),
    secrets,
    privateAddresses: config.denyPrivateRanges === false,
  };
  const carrier = send ? carrierOf(send) : (!rules.privateAddresses && pinningCarrier) || standardCarrier;
  return (machine) => ({ ...rules, transport: machine.port(transport(machine, carrier, timeoutMs, maxResponseSize)) });
}
