// A `Bash` as one tool for a model. The module writes the definitions and the replies.

import { fromTrap } from "./call.js";
import type * as abi from "./engine/abi.js";
import { Trap } from "./engine/machine.js";
import type { Machine } from "./engine/machine.js";
import { refuseOthers } from "./errors.js";
import { checkAmount } from "./limits.js";
import type { Runner } from "./runner.js";
import type { ExecOptions, Notice } from "./types.js";

export interface BashToolOptions {
  /** How much of each stream goes back whole. Of more, the model gets the ends and the name of a file. Default: 16,000. */
  maxBytes?: number;
}

/** What goes back to the model. */
export interface Reply {
  /** Standard output, then standard error, notices and a status that is not 0. */
  text: string;
  /** Whether the status was not 0. */
  isError: boolean;
}

const CALL_OPTIONS = ["cwd", "env", "signal", "permissions", "rollback", "dryRun"] as const;
type CallOptions = Pick<ExecOptions, (typeof CALL_OPTIONS)[number]>;

type InputSchema = { type: "object"; properties: Record<string, object>; required: string[]; additionalProperties: false };
type Input = { command: string };

interface Definitions {
  anthropic: { name: string; description: string; input_schema: InputSchema };
  openai: { type: "function"; name: string; description: string; parameters: InputSchema; strict: boolean };
}

type ToolUse = { type: "tool_use"; id: string; name?: string; input: unknown };
type ToolResult = { type: "tool_result"; tool_use_id: string; content: string; is_error: boolean };
type FunctionCall = { type: "function_call"; call_id: string; name?: string; arguments: string };
type FunctionCallOutput = { type: "function_call_output"; call_id: string; output: string };

/** The input's schema follows Standard Schema and Standard JSON Schema, which is how it needs no import. */
interface AiSdkTool {
  description: string;
  inputSchema: {
    readonly "~standard": {
      version: 1;
      vendor: string;
      validate(value: unknown): { value: Input };
      jsonSchema: Record<"input" | "output", () => Record<string, unknown>>;
    };
  };
  execute(input: Input, context?: { abortSignal?: AbortSignal | undefined }): Promise<string>;
}

/** Made by `Bash.asTool`: the definition of the tool `bash` for a model's API, and the handler of its calls. */
export class BashTool {
  #runner: Runner;
  #maxBytes: number | undefined;
  #bound: { shell: abi.Shell; tool: abi.BashTool } | undefined;
  #definitions = "";

  private constructor(runner: Runner, maxBytes: number | undefined) {
    this.#runner = runner;
    this.#maxBytes = maxBytes;
  }

  /** @internal */
  static async create(runner: Runner, options: BashToolOptions): Promise<BashTool> {
    refuseOthers("asTool", options, ["maxBytes"]);
    checkAmount("maxBytes", options.maxBytes);
    const [tool, disk] = [new BashTool(runner, options.maxBytes), await runner.store.disk()];
    const shell = runner.shell(disk);
    tool.#definitions = disk.machine.enter(() => tool.#bind(disk.machine, shell).definitions());
    return tool;
  }

  #bind(machine: Machine, shell: abi.Shell): abi.BashTool {
    if (this.#bound?.shell !== shell) this.#bound = { shell, tool: new machine.exports.BashTool(shell, this.#maxBytes) };
    return this.#bound.tool;
  }

  /** What the model is told, from what the `Bash` had when this was made. */
  description(): string {
    return this.anthropic().description;
  }

  /** The JSON Schema of its input. */
  inputSchema(): InputSchema {
    return this.anthropic().input_schema;
  }

  /** Its entry in the `tools` of Anthropic's Messages API. */
  anthropic(): Definitions["anthropic"] {
    return (JSON.parse(this.#definitions) as Definitions).anthropic;
  }

  /** Its entry in the `tools` of OpenAI's Responses API. */
  openai(): Definitions["openai"] {
    return (JSON.parse(this.#definitions) as Definitions).openai;
  }

  /** Its entry in the `tools` of the AI SDK, version 6 or later, with its handler. */
  aiSdk(options: Omit<CallOptions, "signal"> = {}): AiSdkTool {
    refuseOthers("aiSdk", options, CALL_OPTIONS.filter((name) => name !== "signal"));
    const schema = (): InputSchema => this.inputSchema();
    // The reply tells the model of a wrong input.
    const standard = { vendor: "hermitsh", validate: (value: unknown) => ({ value: value as Input }) };
    return {
      description: this.description(),
      inputSchema: { "~standard": { ...standard, version: 1, jsonSchema: { input: schema, output: schema } } },
      execute: async (input, context) => (await this.call(input, { ...options, signal: context?.abortSignal })).text,
    };
  }

  /** Runs what the model sent: the input, or its JSON. It rejects only for a mistake in the options. */
  async call(input: unknown, options: CallOptions = {}): Promise<Reply> {
    refuseOthers("call", options, CALL_OPTIONS);
    const json = typeof input === "string" ? input : (JSON.stringify(input) ?? "");
    const notices: Notice[] = [];
    const reply = await this.#runner
      .run(json, options, (machine, shell, request) => this.#bind(machine, shell).call(request), notices)
      .catch((error: unknown) => {
        if (!(error instanceof Trap)) throw error;
        notices.push(...fromTrap(error).notices);
        return { text: "", isError: true };
      });
    const told = notices.map(({ kind, message, hint }) => `[${kind}: ${message}${hint ? ` (${hint})` : ""}]\n`);
    return { text: reply.text + told.join(""), isError: reply.isError };
  }

  /**
   * Runs a `tool_use` block of Anthropic's or a `function_call` item of OpenAI's, and gives what to send back.
   * One that names another tool is not run, and gets an error.
   */
  answer(call: ToolUse, options?: CallOptions): Promise<ToolResult>;
  answer(call: FunctionCall, options?: CallOptions): Promise<FunctionCallOutput>;
  async answer(call: ToolUse | FunctionCall, options?: CallOptions): Promise<ToolResult | FunctionCallOutput> {
    const { name } = this.anthropic();
    const reply = async (input: unknown): Promise<Reply> =>
      call.name === undefined || call.name === name
        ? this.call(input, options)
        : { text: `Nothing was run: this call is for the tool ${JSON.stringify(call.name)}, and was given to "${name}".`, isError: true };
    switch (call.type) {
      case "tool_use": {
        const { text, isError } = await reply(call.input);
        return { type: "tool_result", tool_use_id: call.id, content: text, is_error: isError };
      }
      case "function_call":
        return { type: "function_call_output", call_id: call.call_id, output: (await reply(call.arguments)).text };
      default:
        throw new TypeError('expected a block of type "tool_use" or an item of type "function_call"');
    }
  }
}
