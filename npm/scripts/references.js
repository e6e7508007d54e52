// What each function and each piece of data in a module refers to, from the linker's relocations.
//
// The formats are those of Linking.md in WebAssembly's tool conventions. The module must be linked with --emit-relocs.

import { CODE, DATA, FUNCTIONS, IMPORTS, demangle, functionNames, sectionOf } from "./binary.js";

const SYMBOL_TABLE = 8;
const [FUNCTION_SYMBOL, DATA_SYMBOL, SECTION_SYMBOL] = [0, 1, 3];
const [UNDEFINED, EXPLICIT_NAME] = [0x10, 0x40];
/** The kinds of relocation, by number. */
const KINDS = { 0: "call", 1: "function", 2: "function", 3: "data", 4: "data", 5: "data", 6: "type", 7: "other", 20: "other" };

/** A function, or a static, vtable or constant. */
class Item {
  /** The functions that it calls directly. */
  calls = new Set();
  /** The signatures that it calls through pointers. */
  indirectCalls = new Set();
  /** The items whose addresses it takes or contains. */
  mentions = new Set();

  constructor(fields) {
    Object.assign(this, fields);
  }
}

function readFunctions(bytes) {
  const [imports, types, code] = [IMPORTS, FUNCTIONS, CODE].map((id) => sectionOf(bytes, id));
  const imported = imports.list(() => {
    const name = `${imports.text()}.${imports.text()}`;
    if (imports.number() !== FUNCTION_SYMBOL) throw new Error(`the import ${name} is not a function`);
    return new Item({ name, type: imports.number() });
  });
  const [names, signatures] = [functionNames(bytes), types.list(() => types.number())];
  const defined = code.list((_, position) => {
    const [index, { length }] = [imported.length + position, code.block()];
    return new Item({ index, name: names.get(index) ?? "", type: signatures[position], start: code.at - length, end: code.at });
  });
  return { imported, defined };
}

/** Where the bytes of each data segment start in the data section. */
function readSegments(bytes) {
  const data = sectionOf(bytes, DATA);
  return data.list(() => {
    // The flags, and then the address as `i32.const N` and `end`.
    for (let field = 0; field < 4; field++) data.number();
    const { length } = data.block();
    return data.at - length;
  });
}

/** The item that each symbol stands for, if it is a function or data. */
function readSymbols(bytes, functions) {
  const [linking, segments] = [sectionOf(bytes, "linking"), readSegments(bytes)];
  if (linking.number() !== 2) throw new Error("the linking section has an unknown version");
  const table = linking.section(SYMBOL_TABLE);
  return table.list(() => {
    const [kind, flags] = [table.number(), table.number()];
    if (kind === DATA_SYMBOL) {
      const name = demangle(table.text());
      if (flags & UNDEFINED) return new Item({ name });
      const start = segments[table.number()] + table.number();
      return new Item({ name, start, end: start + table.number(), isData: true });
    }
    const index = table.number();
    if (kind !== SECTION_SYMBOL && (!(flags & UNDEFINED) || flags & EXPLICIT_NAME)) table.block();
    return kind === FUNCTION_SYMBOL ? functions[index] : undefined;
  });
}

/** Records each relocation of a section in the items that lie over it. */
function relocate(relocations, items, symbols) {
  relocations.number();
  const all = relocations.list(() => {
    const [type, offset, index] = [relocations.number(), relocations.number(), relocations.number()];
    if (!KINDS[type]) throw new Error(`relocations of type ${type} are not understood`);
    if (KINDS[type] === "data") relocations.number();
    return { kind: KINDS[type], offset, index };
  });
  all.sort((a, b) => a.offset - b.offset);
  let first = 0;
  for (const item of items.filter(({ start }) => start >= 0).toSorted((a, b) => a.start - b.start)) {
    while (all[first]?.offset < item.start) first++;
    for (let at = first; all[at]?.offset < item.end; at++) {
      const { kind, index } = all[at];
      all[at].isPlaced = true;
      if (kind === "type") item.indirectCalls.add(index);
      else if (kind !== "other") (kind === "call" ? item.calls : item.mentions).add(symbols[index]);
    }
  }
  if (!all.every(({ isPlaced }) => isPlaced)) throw new Error("a relocation lies outside every symbol");
}

/** All the functions and data of a module. A function has a `type`, and one that is not imported has an `index`. */
export function readItems(bytes) {
  const { imported, defined } = readFunctions(bytes);
  const symbols = readSymbols(bytes, [...imported, ...defined]);
  const data = symbols.filter((item) => item?.isData);
  relocate(sectionOf(bytes, "reloc.CODE"), defined, symbols);
  relocate(sectionOf(bytes, "reloc.DATA"), data, symbols);
  return [...imported, ...defined, ...data];
}
