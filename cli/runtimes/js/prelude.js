// The globals that `js` adds to QuickJS's. Values are shown much as Node shows them, and in full.

import * as std from "qjs:std";
import * as os from "qjs:os";

const WIDTH = 72;

function quote(text) {
  const escaped = JSON.stringify(text);
  return text.includes("'") ? escaped : `'${escaped.slice(1, -1).replaceAll('\\"', '"')}'`;
}

function show(value, parents = []) {
  if (typeof value === "string") return quote(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return value.name ? `[Function: ${value.name}]` : "[Function (anonymous)]";
  if (Object.is(value, -0)) return "-0";
  if (typeof value !== "object" || value === null || value instanceof RegExp) return String(value);
  if (value instanceof Date) return isNaN(value) ? "Invalid Date" : value.toISOString();
  if (value instanceof Error) return `${value}\n${value.stack ?? ""}`.trimEnd();
  if (parents.includes(value)) return "[Circular]";

  const inner = (item) => show(item, [...parents, value]);
  const field = ([key, item]) => `${/^[A-Za-z_$][\w$]*$/.test(key) ? key : quote(key)}: ${inner(item)}`;
  const kind = value.constructor?.name ?? "Object";
  if (Array.isArray(value)) return enclose("[", Array.from(value, inner), "]");
  if (value instanceof Set) return enclose(`${kind}(${value.size}) {`, Array.from(value, inner), "}");
  if (value instanceof Map) {
    return enclose(`${kind}(${value.size}) {`, Array.from(value, (pair) => pair.map(inner).join(" => ")), "}");
  }
  if (ArrayBuffer.isView(value) && "length" in value) {
    return enclose(`${kind}(${value.length}) [`, Array.from(value, inner), "]");
  }
  return enclose(kind === "Object" ? "{" : `${kind} {`, Object.entries(value).map(field), "}");
}

function enclose(open, items, close) {
  if (items.length === 0) return open + close;
  const line = `${open} ${items.join(", ")} ${close}`;
  if (line.length <= WIDTH && !line.includes("\n")) return line;
  return `${open}\n  ${items.join(",\n").replaceAll("\n", "\n  ")}\n${close}`;
}

const plain = (value) => (typeof value === "string" ? value : show(value));

const CONVERSIONS = {
  s: plain,
  d: (value) => show(typeof value === "bigint" ? value : Number(value)),
  i: (value) => parseInt(value),
  f: parseFloat,
  j: JSON.stringify,
  o: show,
  O: show,
};

function format(values) {
  if (typeof values[0] === "string" && values.length > 1) {
    const convert = (whole, letter) =>
      letter === "%" ? "%" : values.length > 1 ? CONVERSIONS[letter](values.splice(1, 1)[0]) : whole;
    values[0] = values[0].replace(/%([%sdifjoO])/g, convert);
  }
  return values.map(plain).join(" ") + "\n";
}

function printer(file) {
  return (...values) => {
    file.puts(format(values));
    file.flush();
  };
}

const log = printer(std.out);
const error = printer(std.err);

function assert(holds, ...values) {
  if (!holds) error(values.length ? `Assertion failed: ${format(values).trimEnd()}` : "Assertion failed");
}

const timer = (start) => (callback, delay = 0, ...values) => start(() => callback(...values), delay);

Object.assign(globalThis, {
  std,
  os,
  console: { log, info: log, debug: log, error, warn: error, assert },
  setTimeout: timer(os.setTimeout),
  setInterval: timer(os.setInterval),
  clearTimeout: os.clearTimeout,
  clearInterval: os.clearInterval,
});
