// Reports the module's size by feature, in KiB gzipped.
//
// Each function goes to the first feature that its name in the unstripped module matches. A feature's share of
// the gzipped code is in proportion to what its own functions gzip to. Data has no names, and stands alone.

import { readFileSync, readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";

const BUDGET = 2 * 2 ** 20;
const FEATURES = {
  "html-to-markdown": /html5ever|markup5ever|htmd|tendril|string_cache|web_atoms|::html/,
  yq: /::yq|granit|toml_|hcl_|ini::|quick_xml|csv_core/,
  jq: /::jq|jaq/,
  awk: /::awk/,
  "curl, wget and URLs": /::net::|::curl|::wget|url::|idna|icu_/,
  "Archives, compression and hashes": /archive|flate|miniz|zlib|bz2|bzip|lzma|zstd|sha[12]|md5|blake2|crc|checksum/,
  "Regular expressions": /regex|aho_corasick/,
  "Dates and times": /jiff|parse_datetime|winnow|::date/,
  "Other commands": /hermitsh_builtins|hermitsh_text/,
  "The shell": /hermitsh_shell/,
  "Kernel, files, binding and Rust's library": /(?:)/,
};

class Reader {
  at = 0;
  constructor(bytes) {
    this.bytes = bytes;
  }
  number() {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) value += ((byte = this.bytes[this.at++]) & 0x7f) * 2 ** shift;
    return value;
  }
  block() {
    const length = this.number();
    return this.bytes.subarray(this.at, (this.at += length));
  }
  list(item) {
    return Array.from({ length: this.number() }, item);
  }
  section(wanted) {
    for (;;) if (this.number() === wanted) return new Reader(this.block());
    else this.block();
  }
}

const [CODE, FUNCTION_NAMES, HEADER] = [10, 1, 8];
const gzipped = (bytes) => gzipSync(bytes, { level: 9 }).length;
const read = (path) => readFileSync(new URL(path, import.meta.url));
const codeOf = (bytes) => new Reader(bytes.subarray(HEADER)).section(CODE);

/** A mangled name is `_ZN`, then parts that each start with their length. */
function demangle(name) {
  let [text, rest] = name.startsWith("_ZN") ? ["", name.slice(3)] : [name, ""];
  for (let digits; (digits = /^\d+/.exec(rest)?.[0]); rest = rest.slice(digits.length + Number(digits))) {
    text += `::${rest.slice(digits.length, digits.length + Number(digits))}`;
  }
  return text.replaceAll("..", "::");
}

const named = read("../../target/wasm/wasm32-unknown-unknown/wasm/hermitsh_wasm.wasm");
const module = new WebAssembly.Module(named);
const imported = WebAssembly.Module.imports(module).filter(({ kind }) => kind === "function").length;
const table = new Reader(Buffer.from(WebAssembly.Module.customSections(module, "name")[0])).section(FUNCTION_NAMES);
const names = new Map(table.list(() => [table.number() - imported, table.block().toString()]));
const code = codeOf(named);
const bodies = Object.fromEntries(Object.keys(FEATURES).map((feature) => [feature, []]));
code.list((_, index) => {
  const name = demangle(names.get(index) ?? "");
  bodies[Object.keys(FEATURES).find((feature) => FEATURES[feature].test(name))].push(code.block());
});

const shipped = read("../dist/hermitsh.wasm");
const [whole, allCode] = [gzipped(shipped), gzipped(codeOf(shipped).bytes)];
const weights = Object.entries(bodies).map(([feature, list]) => [feature, gzipped(Buffer.concat(list))]);
const sum = weights.reduce((total, [, weight]) => total + weight, 0);
const scripts = readdirSync(new URL("../dist", import.meta.url), { recursive: true }).filter((name) => name.endsWith(".js"));
const script = gzipped(Buffer.concat(scripts.map((name) => read(`../dist/${name}`))));
const rows = [
  ...weights.map(([feature, weight]) => [feature, (allCode * weight) / sum]),
  ["Data: Unicode, encodings, time zones, help and messages", whole - allCode],
  ["JavaScript", script],
  ["In all", whole + script],
];
for (const [feature, bytes] of rows) console.log(`| ${feature} | ${Math.round(bytes / 1024)} |`);
if (whole + script > BUDGET) console.log(`That is ${Math.round((whole + script - BUDGET) / 1024)} KiB over the target.`);
