// A line editor on a terminal: movement, history and completion.

import type { Terminal } from "@xterm/xterm";

/** One key: an escape sequence, or a character. */
// oxlint-disable-next-line no-control-regex
const KEYS = /\x1b(?:[[O][\d;]*.|.)?|./gsu;

export type Completer = (word: string, isCommand: boolean) => Promise<string[]>;

function commonPrefix(words: string[]): string {
  return words.reduce((prefix, word) => {
    while (!word.startsWith(prefix)) prefix = prefix.slice(0, -1);
    return prefix;
  });
}

function up(rows: number): string {
  return rows > 0 ? `\x1b[${rows}A` : "";
}

export class Editor {
  #terminal: Terminal;
  #complete: Completer;
  #history: string[] = [];
  /** Keys that have been typed and not yet read, as when several lines are pasted. */
  #keys: string[] = [];
  #resume: (() => void) | undefined;
  #before: string[] = [];
  #after: string[] = [];
  /** How many rows the cursor is below the prompt. */
  #row = 0;

  constructor(terminal: Terminal, complete: Completer) {
    this.#terminal = terminal;
    this.#complete = complete;
  }

  type(data: string): void {
    this.#keys = this.#keys.concat(data.match(KEYS) ?? []);
    this.#resume?.();
  }

  /** The next line, or `undefined` if Ctrl-C gave it up. */
  async read(prompt: string): Promise<string | undefined> {
    let recalled = this.#history.length;
    [this.#before, this.#after, this.#row] = [[], [], 0];
    for (;;) {
      if (this.#keys.length === 0) await this.#draw(prompt);
      if (this.#keys.length === 0) await new Promise<void>((resolve) => (this.#resume = resolve));
      const key = this.#keys.shift() ?? "";
      if (key === "\r" || key === "\x03") return this.#finish(prompt, key === "\r");
      if (key === "\x1b[A" || key === "\x1b[B") {
        recalled = Math.min(Math.max(recalled + (key === "\x1b[A" ? -1 : 1), 0), this.#history.length);
        [this.#before, this.#after] = [Array.from(this.#history[recalled] ?? ""), []];
      } else if (key === "\t") {
        await this.#tab();
      } else {
        this.#edit(key);
      }
    }
  }

  async #finish(prompt: string, isEntered: boolean): Promise<string | undefined> {
    this.#edit("\x05");
    await this.#draw(prompt);
    this.#terminal.write(isEntered ? "\n" : "^C\n");
    const line = this.#before.join("");
    if (isEntered && line.trim() && line !== this.#history.at(-1)) this.#history.push(line);
    return isEntered ? line : undefined;
  }

  #edit(key: string): void {
    const [before, after] = [this.#before, this.#after];
    switch (key) {
      case "\x7f":
        return void before.pop();
      case "\x04":
      case "\x1b[3~":
        return void after.shift();
      case "\x1b[D":
        return void after.unshift(...before.splice(-1));
      case "\x1b[C":
        return void before.push(...after.splice(0, 1));
      case "\x01":
      case "\x1b[H":
        return void after.unshift(...before.splice(0));
      case "\x05":
      case "\x1b[F":
        return void before.push(...after.splice(0));
      case "\x15":
        return void before.splice(0);
      case "\x0b":
        return void after.splice(0);
      case "\x17":
        this.#before = Array.from(before.join("").replace(/\S*\s*$/, ""));
        return;
      case "\x0c":
        this.#row = 0;
        return this.#terminal.write("\x1b[2J\x1b[H");
      default:
        if (key >= " ") before.push(key);
    }
  }

  async #tab(): Promise<void> {
    const text = this.#before.join("");
    const word = /[^\s|;&<>()]*$/.exec(text)?.[0] ?? "";
    const matches = await this.#complete(word, /(^|[|;&(])\s*$/.test(text.slice(0, text.length - word.length)));
    if (matches.length === 0) return;
    const rest = commonPrefix(matches).slice(word.length);
    this.#before.push(...rest);
    if (rest === "") {
      this.#terminal.write(`\n\x1b[J${matches.join(" ")}\n`);
      this.#row = 0;
    }
  }

  /** Writes `text`, and gives where the terminal then has its cursor, so that it alone decides widths and wrapping. */
  #write(text: string): Promise<{ row: number; column: number }> {
    const buffer = this.#terminal.buffer.active;
    return new Promise((resolve) => {
      this.#terminal.write(text, () => resolve({ row: buffer.baseY + buffer.cursorY, column: buffer.cursorX }));
    });
  }

  async #draw(prompt: string): Promise<void> {
    const [start, cursor, end] = await Promise.all([
      this.#write(`${up(this.#row)}\r\x1b[J`),
      this.#write(prompt + this.#before.join("")),
      this.#write(this.#after.join("")),
    ]);
    this.#terminal.write(`${up(end.row - cursor.row)}\x1b[${cursor.column + 1}G`);
    this.#row = cursor.row - start.row;
  }
}
