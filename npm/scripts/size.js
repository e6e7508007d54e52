// Reports the module's size by feature, in KiB gzipped.
//
// Each function goes to the first feature that its name in the unstripped module matches. A feature's share of
// the gzipped code is in proportion to what its own functions gzip to. Data has no names, and stands alone.

import { readFileSync, readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { CODE, functionNames, sectionOf } from "./binary.js";

const BUDGET = 2 * 2 ** 20;
const FEATURES = {
  "html-to-markdown": /html5ever|markup5ever|htmd|tendril|string_cache|web_atoms|::html/,
  yq: /hermitsh_yq|granit|toml_|hcl_|ini::|quick_xml|csv_core/,
  jq: /hermitsh_jq|jaq/,
  awk: /hermitsh_awk/,
  "curl, wget and URLs": /::net::|::curl|::wget|url::|idna|icu_/,
  "Archives, compression and hashes": /archive|flate|miniz|zlib|bz2|bzip|lzma|zstd|sha[12]|md5|blake2|crc|checksum/,
  "Regular expressions": /regex|aho_corasick/,
  "Dates and times": /jiff|parse_datetime|winnow|::date/,
  "Other commands": /hermitsh_builtins|hermitsh_engines/,
  "The shell": /hermitsh_shell/,
  "Kernel, files, binding and Rust's library": /(?:)/,
};

const gzipped = (bytes) => gzipSync(bytes, { level: 9 }).length;
const read = (path) => readFileSync(new URL(path, import.meta.url));

const named = read("../../target/wasm/pausable.wasm");
const imported = WebAssembly.Module.imports(new WebAssembly.Module(named)).length;
const [names, code] = [functionNames(named), sectionOf(named, CODE)];
const bodies = Object.fromEntries(Object.keys(FEATURES).map((feature) => [feature, []]));
code.list((_, index) => {
  const name = names.get(imported + index) ?? "";
  bodies[Object.keys(FEATURES).find((feature) => FEATURES[feature].test(name))].push(code.block());
});

const shipped = read("../dist/hermitsh.wasm");
const [whole, allCode] = [gzipped(shipped), gzipped(sectionOf(shipped, CODE).bytes)];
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
