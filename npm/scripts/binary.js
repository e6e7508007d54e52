// Reads the parts of a WebAssembly file that the build's scripts need.

const HEADER = 8;
export const [CUSTOM, IMPORTS, FUNCTIONS, CODE, DATA] = [0, 2, 3, 10, 11];

class Reader {
  constructor(bytes, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }
  get isDone() {
    return this.at >= this.bytes.length;
  }
  /** An unsigned LEB128 number. A signed one is skipped correctly, but misread if it is negative. */
  number() {
    let value = 0;
    for (let shift = 0, byte = 0x80; byte & 0x80; shift += 7) value += ((byte = this.bytes[this.at++]) & 0x7f) * 2 ** shift;
    return value;
  }
  /** Bytes that follow their length. */
  block() {
    const length = this.number();
    return this.bytes.subarray(this.at, (this.at += length));
  }
  text() {
    return this.block().toString();
  }
  /** Items that follow their count. */
  list(item) {
    return Array.from({ length: this.number() }, item);
  }
  /** Finds the next section or subsection with this id. */
  section(wanted) {
    while (!this.isDone) {
      const [id, body] = [this.number(), this.block()];
      if (id === wanted) return new Reader(body);
    }
    throw new Error(`the module has no section ${wanted}`);
  }
}

/** Each section of a module: its id or custom name, its contents, and its bytes with their header. */
export function sectionsOf(bytes) {
  const [file, sections] = [new Reader(bytes, HEADER), []];
  while (!file.isDone) {
    const [start, id, body] = [file.at, file.number(), new Reader(file.block())];
    const key = id === CUSTOM ? body.text() : id;
    sections.push({ key, contents: body.bytes.subarray(body.at), whole: bytes.subarray(start, file.at) });
  }
  return sections;
}

/** A reader of the section that has this id or custom name. */
export function sectionOf(bytes, wanted) {
  const section = sectionsOf(bytes).find(({ key }) => key === wanted);
  if (!section) throw new Error(`the module has no section ${wanted}`);
  return new Reader(section.contents);
}

/** The module with only the sections whose id or custom name passes `keep`. */
export function withSections(bytes, keep) {
  return Buffer.concat([bytes.subarray(0, HEADER), ...sectionsOf(bytes).filter(({ key }) => keep(key)).map(({ whole }) => whole)]);
}

/** Rust's path for a symbol, roughly. A mangled name is `_ZN` or `_R`, and has parts that each start with their length. */
export function demangle(name) {
  if (!/^_(ZN|R)/.test(name)) return name;
  let text = "";
  // In the second form, a crate has a hash before its name.
  for (let rest = name.replaceAll(/Cs[\dA-Za-z]{10,11}_/g, "C"), found; (found = /[1-9]\d*/.exec(rest)); ) {
    const start = found.index + found[0].length;
    text += `::${rest.slice(start, start + Number(found[0]))}`;
    rest = rest.slice(start + Number(found[0]));
  }
  return text.replaceAll("..", "::");
}

/** The path of each function, by its index, in which imports come first. */
export function functionNames(bytes) {
  const table = sectionOf(bytes, "name").section(1);
  return new Map(table.list(() => [table.number(), demangle(table.text())]));
}
