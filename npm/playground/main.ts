// The playground: a session of hermitsh behind a terminal.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { Bash } from "hermitsh";
import type { Change } from "hermitsh";
import { onFiles } from "./drop.js";
import type { Dropped } from "./drop.js";
import { Editor } from "./editor.js";
import { element, offer, show } from "./panel.js";
import { EXAMPLES, FILES, PROJECT } from "./sample.js";

const HOME = "/home/user";

const files = Object.fromEntries(Object.entries(FILES).map(([name, text]) => [`${PROJECT}/${name}`, text]));
const bash = new Bash({ files, cwd: PROJECT, env: { HOME } });
const session = bash.session();
const terminal = new Terminal({
  convertEol: true,
  cursorBlink: true,
  fontFamily: 'ui-monospace, "DejaVu Sans Mono", monospace',
  fontSize: 14,
  lineHeight: 1.3,
  theme: { background: "#11141a", foreground: "#e4e8ef", green: "#7ee2a8", blue: "#8ab8ff" },
});
const editor = new Editor(terminal, complete);
let running: AbortController | undefined;

async function complete(word: string, isCommand: boolean): Promise<string[]> {
  if (isCommand && !word.includes("/")) {
    return session.getCommandNames().filter((name) => name.startsWith(word)).map((name) => `${name} `);
  }
  const dir = word.slice(0, word.lastIndexOf("/") + 1);
  const path = bash.fs.resolvePath(session.getCwd(), dir.replace(/^~/, HOME));
  const entries = (await bash.fs.readdirWithFileTypes?.(path).catch(() => [])) ?? [];
  const words = entries.map(({ name, isDirectory }) => dir + name.replace(/[^\p{L}\d._-]/gu, "\\$&") + (isDirectory ? "/" : " "));
  return words.filter((candidate) => candidate.startsWith(word));
}

/** Waits for the terminal to take the output, so that `yes` cannot outrun it. */
function write(output: Uint8Array | string): Promise<void> {
  return new Promise((resolve) => terminal.write(output, resolve));
}

async function run(script: string): Promise<void> {
  const before = await bash.snapshot();
  running = new AbortController();
  const result = await session.exec(script, { signal: running.signal, onStdout: write, onStderr: write });
  running = undefined;
  await write(result.stderr);
  if (terminal.buffer.active.cursorX > 0) await write("\n");
  const patch = result.changes.length > 0 ? await (await bash.snapshot()).patch(before, PROJECT) : undefined;
  show(`Exit code ${result.exitCode}`, result.changes, result.notices, new TextDecoder().decode(patch));
}

async function readScript(): Promise<string | undefined> {
  const place = session.getCwd().replace(/^\/home\/user(?=\/|$)/, "~").replace(/\p{Cc}/gu, "?");
  let script = await editor.read(`\x1b[34m${place}\x1b[32m $\x1b[0m `);
  while (script !== undefined && !session.isComplete(script)) {
    const more = await editor.read("> ");
    script = more === undefined ? undefined : `${script}\n${more}`;
  }
  return script;
}

async function add(dropped: Promise<Dropped[]>): Promise<void> {
  const changes: Change[] = [];
  try {
    for (const [name, file] of await dropped) {
      const path = bash.fs.resolvePath(session.getCwd(), name);
      const kind = (await bash.fs.exists(path)) ? "modified" : "created";
      await bash.writeFile(path, new Uint8Array(await file.arrayBuffer()));
      changes.push({ path, kind });
    }
    show("Added", changes);
  } catch (error) {
    show("Not all were added", changes, [{ kind: "host", message: String(error) }]);
  }
}

const fit = new FitAddon();
terminal.loadAddon(fit);
terminal.open(element("terminal"));
new ResizeObserver(() => fit.fit()).observe(element("terminal"));
terminal.onData((data) => (running && data === "\x03" ? running.abort() : editor.type(data)));
terminal.focus();
onFiles((dropped) => void add(dropped));
offer(EXAMPLES, (script) => {
  editor.type(`\x05\x15${script}\r`);
  terminal.focus();
});

await session.exec("");
for (;;) {
  const script = await readScript();
  if (script?.trim()) await run(script).catch((error: unknown) => write(`${String(error)}\n`));
}
