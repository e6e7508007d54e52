// The side panel. Whatever it shows of a script's making is set as text.

import type { Change, Notice } from "hermitsh";

const MOST_LINES = 300;

export function element(id: string): HTMLElement {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

function fill(id: string, tag: string, lines: [text: string, className: string][]): void {
  const shown = lines.slice(0, MOST_LINES);
  if (lines.length > MOST_LINES) shown.push([`and ${lines.length - MOST_LINES} more`, ""]);
  const make = ([textContent, className]: [string, string]): HTMLElement =>
    Object.assign(document.createElement(tag), { textContent, className });
  element(id).replaceChildren(...shown.map(make));
}

export function show(status: string, changes: Change[], notices: Notice[] = [], patch = ""): void {
  element("status").textContent = `${status}, ${changes.length} ${changes.length === 1 ? "file" : "files"} changed`;
  fill("changes", "li", changes.map(({ kind, path }) => [`${kind.padEnd(8, "\u00a0")} ${path}`, kind]));
  fill("notices", "li", notices.map(({ message, hint }) => [hint ? `${message} (${hint})` : message, ""]));
  const lines = patch.split("\n").filter((line) => /^(?!--- (a\/|\/dev\/null))[-+@ ]/.test(line));
  const colours: Record<string, string> = { "+": "created", "-": "deleted" };
  fill("patch", "div", lines.map((line) => (line.startsWith("+++ ") ? [line, ""] : [line, colours[line[0] ?? ""] ?? ""])));
}

export function offer(examples: string[], run: (script: string) => void): void {
  for (const textContent of examples) {
    const button = Object.assign(document.createElement("button"), { textContent });
    button.addEventListener("click", () => run(textContent));
    element("examples").appendChild(document.createElement("li")).append(button);
  }
}
