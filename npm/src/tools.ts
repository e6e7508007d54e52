// The host's functions as commands. The module makes the flags, the checks and the help from the schema.

import { isCommandName } from "./commands.js";
import type { Offer } from "./engine/abi.js";
import type { Machine } from "./engine/machine.js";
import { callHost } from "./engine/port.js";
import { messageOf, refuseOthers } from "./errors.js";
import { parse, stringify } from "./json.js";

/** A function that scripts run as a command, with flags made from its JSON Schema. */
export interface Tool {
  /** One word, or two: a group and a subcommand. */
  name: string;
  about: string;
  /** The JSON Schema of its input, which is an object. */
  schema: object;
  /** Declares that it changes nothing, so that it needs no approval and runs in a read-only call. */
  readOnly?: boolean;
  /**
   * What it gives is written as one JSON document. `signal` aborts if the command is ended first.
   * An integer beyond 2^53 comes as a bigint, and a bigint in the result is written as its digits.
   */
  run(input: Record<string, unknown>, context: { signal: AbortSignal }): unknown;
}

/** Thrown by a tool, to tell the model what to do next. Any other error counts as `failed`. */
export class ToolError extends Error {
  override name = "ToolError";
  /** Change the call (status 2), try again later (75), ask the user (77), or give up (1). */
  readonly kind: "fix" | "retry" | "ask" | "failed";

  constructor(kind: ToolError["kind"], message: string) {
    super(message);
    this.kind = kind;
  }
}

function refuseNumber(digits: string): never {
  throw new ToolError("fix", `the number ${digits.slice(0, 100)} cannot be passed on exactly`);
}

async function answer(tool: Tool, input: string, signal: AbortSignal): Promise<{ kind?: string; text: string }> {
  try {
    const result = await tool.run(parse(input, tool.schema, refuseNumber) as Record<string, unknown>, { signal });
    return { text: stringify(result) };
  } catch (error) {
    return { kind: error instanceof ToolError ? String(error.kind) : "failed", text: messageOf(error) };
  }
}

/** Checks a tool at once, and gives what offers it to an instance. @internal */
export function offerTool(tool: Tool): (machine: Machine) => Offer {
  refuseOthers("tool", tool, ["name", "about", "schema", "readOnly", "run"]);
  const { name, about, schema } = tool;
  if (typeof name !== "string" || !/^\S+( (?!-)\S+)?$/.test(name) || !isCommandName(name.split(" ")[0])) {
    throw new TypeError(`${JSON.stringify(name)} cannot be the name of a tool`);
  } else if (typeof about !== "string" || typeof tool.run !== "function") {
    throw new TypeError(`the tool ${name} needs a string "about" and a function "run"`);
  } else if (!schema || !isPlain(schema)) {
    throw new TypeError(`the "schema" of the tool ${name} must be a JSON Schema, as a plain object`);
  }
  const fixed = { name, about, schema: JSON.stringify(schema), readOnly: tool.readOnly === true };
  const target = { run: (input: string) => callHost((signal) => answer(tool, input, signal)) };
  return (machine) => ({ ...fixed, port: machine.port(target) });
}

/** A validator, such as one of Zod's, would otherwise pass for a schema that allows anything. */
function isPlain(schema: unknown): boolean {
  const prototype: unknown = Object.getPrototypeOf(schema);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
