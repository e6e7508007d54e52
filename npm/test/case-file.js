// Reads files of cases. docs/testing.md describes the format.

import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const ESCAPES = { "\\": "\\", r: "\r", t: "\t" };

function decode(body, flags) {
  let bytes = Buffer.from(body).toString("latin1");
  for (const flag of flags?.split(", ") ?? []) {
    if (flag === "escaped") bytes = bytes.replace(/\\(x..|.)/g, (_, it) => ESCAPES[it] ?? String.fromCharCode(Number(`0${it}`)));
    else if (flag === "no final newline") bytes = bytes.slice(0, -1);
    else throw new Error(`unknown flag (${flag})`);
  }
  return Buffer.from(bytes, "latin1");
}

function parse(text) {
  const [setups, cases] = [new Map(), []];
  for (const block of text.split(/^### /m).slice(1)) {
    const [head, ...sections] = `${block.replace(/\n+$/, "")}\n`.split(/^#> /m);
    const [heading, ...lines] = head.replace(/\n+$/, "").split("\n");
    const [id, ...marks] = heading.split(" ");
    if (id === "setup") {
      setups.set(marks[0], lines.join("\n"));
      continue;
    }
    const { fixture, memory, setup } = Object.fromEntries(marks.map((mark) => mark.split("=")));
    const before = setup?.split(",").map((name) => setups.get(name)) ?? [];
    if (before.includes(undefined)) throw new Error(`${id}: no setup ${setup}`);
    const item = { id, script: lines.join("\n"), setup: before, fixture, files: {}, limits: [], stdout: Buffer.alloc(0) };
    if (memory) item.memory = parseInt(memory) * 2 ** 20;
    if (marks.includes("refused")) item.isRefused = true;
    if (marks.includes("stderr")) item.stderr = Buffer.alloc(0);
    for (const section of sections) {
      const [, title, value, flags, body] = /^(\w+) ?([^\n]*?)(?: ?\(([^(\n]*)\))?\n(.*)$/s.exec(section);
      if (title === "file") item.files[value] = decode(body, flags);
      else if (title === "stdout" || title === "stderr") item[title] = decode(body, flags);
      else if (title === "status") item.status = Number(value);
      else if (title === "limit") item.limits = value.split(" or ");
      else if (title !== "differs") throw new Error(`${id}: cannot read the section ${title}`);
    }
    cases.push(item);
  }
  return cases;
}

/** The cases of a file or folder. The outside sets are JSON lines. */
export function readCases(path) {
  if (statSync(path).isDirectory()) return readdirSync(path).flatMap((name) => readCases(join(path, name)));
  const text = readFileSync(path, "utf8");
  return path.endsWith(".jsonl") ? text.split("\n").filter(Boolean).map((line) => JSON.parse(line)) : parse(text);
}
