// Bytes and text. just-bash keeps bytes in strings, one to a character, and calls those `ByteString`.

import type { BufferEncoding, FileContent, OutputKind } from "./types.js";

declare const brand: unique symbol;

/** Bytes, one to a character. Turn it into text with `decodeBytesToUtf8`, or keep them with `latin1FromBytes`. */
export interface ByteString {
  readonly [brand]: true;
}

interface Output {
  stdout: string;
  stdoutKind?: OutputKind;
  stdoutEncoding?: "binary";
  readonly stdoutBytes?: Uint8Array;
}

const encoder = new TextEncoder();
const lenient = new TextDecoder("utf-8", { ignoreBOM: true });
const strict = new TextDecoder("utf-8", { ignoreBOM: true, fatal: true });
const wide = new TextDecoder("utf-16le");

/** `TextDecoder`'s own "latin1" is Windows-1252, which moves 27 of the bytes. */
export function toLatin1(bytes: Uint8Array): string {
  return wide.decode(new Uint16Array(bytes));
}

export function fromLatin1(text: string): Uint8Array {
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

/**
 * The text that `bytes` spell, with U+FFFD for each part that is not UTF-8.
 * If no byte above 127 is part of a character, they are not such text, and this gives nothing.
 */
export function toText(bytes: Uint8Array): string | undefined {
  if (bytes.length === 0) return "";
  try {
    return strict.decode(bytes);
  } catch {
    const text = lenient.decode(bytes);
    return /[\x80-\ufffc]/.test(text) ? text : undefined;
  }
}

/** The bytes behind a result's text, unless the text has been changed since. */
function exactBytes(text: string, bytes: unknown): Uint8Array | undefined {
  return bytes instanceof Uint8Array && (toText(bytes) ?? toLatin1(bytes)) === text ? bytes : undefined;
}

/** The bytes of a result's two streams. */
export function outputBytes(result: Output & { stderr?: string; stderrBytes?: Uint8Array }): [Uint8Array, Uint8Array] {
  const [stdout, stderr] = [result.stdout ?? "", result.stderr ?? ""];
  return [
    exactBytes(stdout, result.stdoutBytes) ?? encode(stdout, stdoutKind(result) === "bytes" ? "latin1" : "utf8"),
    exactBytes(stderr, result.stderrBytes) ?? encode(stderr),
  ];
}

/** Always a copy, so that the caller may go on to change what it gave. */
export function encode(content: FileContent, encoding: BufferEncoding = "utf8"): Uint8Array {
  if (ArrayBuffer.isView(content)) return new Uint8Array(content.buffer, content.byteOffset, content.byteLength).slice();
  if (typeof content !== "string") throw new TypeError(`expected a string or a Uint8Array, not ${typeof content}`);
  switch (encoding) {
    case "utf8":
    case "utf-8":
      return encoder.encode(content);
    case "ascii":
    case "binary":
    case "latin1":
      return fromLatin1(content);
    case "base64":
      return fromLatin1(atob(content));
    case "hex":
      if (content.length % 2 || /[^\da-f]/i.test(content)) throw new TypeError("the content is not hexadecimal");
      return Uint8Array.from(content.match(/../g) ?? [], (pair) => parseInt(pair, 16));
    default:
      throw new TypeError(`unknown encoding "${String(encoding)}"`);
  }
}

export function decode(bytes: Uint8Array, encoding: BufferEncoding = "utf8"): string {
  switch (encoding) {
    case "utf8":
    case "utf-8":
      return lenient.decode(bytes);
    case "ascii":
    case "binary":
    case "latin1":
      return toLatin1(bytes);
    case "base64":
      return btoa(toLatin1(bytes));
    case "hex":
      return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    default:
      throw new TypeError(`unknown encoding "${String(encoding)}"`);
  }
}

/** Declares that each character of `text` is a byte. */
export function unsafeBytesFromLatin1(text: string): ByteString {
  return text as unknown as ByteString;
}

/** The bytes, one to a character. */
export function latin1FromBytes(bytes: ByteString): string {
  return bytes as unknown as string;
}

/** No bytes. */
export const EMPTY_BYTES: ByteString = unsafeBytesFromLatin1("");

function bounded(bytes: Uint8Array, maxBytes = Infinity): Uint8Array {
  if (bytes.length > maxBytes) throw new RangeError(`${bytes.length} bytes are more than the limit of ${maxBytes}`);
  return bytes;
}

/** The text that the bytes spell. What is not UTF-8 becomes U+FFFD, or if none of it is, a character for each byte. */
export function decodeBytesToUtf8(bytes: ByteString, maxBytes?: number): string {
  const raw = latin1FromBytes(bytes);
  // A character above 255 means that this is text already.
  return /[\u0100-\uffff]/.test(raw) ? raw : (toText(bounded(fromLatin1(raw), maxBytes)) ?? raw);
}

/** The UTF-8 of `text`. */
export function encodeUtf8ToBytes(text: string, maxBytes?: number): ByteString {
  return unsafeBytesFromLatin1(toLatin1(bounded(encoder.encode(text), maxBytes)));
}

/** Whether a result's `stdout` is text, or bytes one to a character. */
export function stdoutKind(result: Omit<Output, "stdout">): OutputKind {
  return result.stdoutKind ?? (result.stdoutEncoding === "binary" ? "bytes" : "text");
}

/** A result's `stdout` as bytes, whichever kind it is. */
export function stdoutAsBytes(result: Output): ByteString {
  return unsafeBytesFromLatin1(toLatin1(outputBytes(result)[0]));
}

/** The fields of a command's result for output that is text. */
export function textOutput(text: string): { stdout: string; stdoutKind: "text" } {
  return { stdout: text, stdoutKind: "text" };
}

/** The fields of a command's result for output that is bytes. */
export function bytesOutput(bytes: ByteString): { stdout: string; stdoutKind: "bytes"; stdoutEncoding: "binary" } {
  return { stdout: latin1FromBytes(bytes), stdoutKind: "bytes", stdoutEncoding: "binary" };
}
