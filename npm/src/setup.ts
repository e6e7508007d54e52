// The options of a `Bash`: checked at once, and given to the module when there is an instance.

import { flatten } from "./call.js";
import { Dialogue, prepare } from "./commands.js";
import type * as abi from "./engine/abi.js";
import type { Machine } from "./engine/machine.js";
import { refuseOthers } from "./errors.js";
import { showsHost } from "./fs/base.js";
import { normalize } from "./fs/paths.js";
import { resolveLimits } from "./limits.js";
import type { ExecutionLimits, Limits } from "./limits.js";
import { grantNetwork } from "./network.js";
import { toRights } from "./policy.js";
import type { Approver, Auditor, Permissions, Schemas } from "./policy.js";
import { offerTool } from "./tools.js";
import type { Tool } from "./tools.js";
import type * as api from "./types.js";

export interface BashLogger {
  info(message: string, data?: Record<string, unknown>): void;
  debug(message: string, data?: Record<string, unknown>): void;
}

export interface BashOptions {
  /** The files of a new `InMemoryFs`. */
  files?: api.InitialFiles;
  /** A filesystem to use in place of that. */
  fs?: api.IFileSystem;
  env?: Record<string, string>;
  /** Where each call starts. Default: `/` if `files` is given, and otherwise `/home/user`. */
  cwd?: string;
  customCommands?: api.CustomCommand[];
  /** The only programs that scripts may run, beside the custom ones. Shell builtins are always there. */
  commands?: string[];
  network?: api.NetworkConfig;
  fetch?: api.SecureFetch;
  /** Functions with a JSON Schema, as commands. */
  tools?: Tool[];
  /** Narrows what every call may do. */
  permissions?: Permissions;
  /** Decides each external effect. Without one, whatever was granted is approved. */
  approver?: Approver;
  /** Hears of each program, change, request and tool call. */
  audit?: Auditor;
  /** Lets scripts change git's hooks and configuration in a filesystem that is changed in place, such as a `ReadWriteFs`. */
  allowGitSettings?: boolean;
  executionLimits?: ExecutionLimits;
  executionLimitProfile?: "normal";
  logger?: BashLogger;
  /** The same as in `executionLimits`. */
  maxCallDepth?: number;
  /** Needless, as in `executionLimits`. */
  maxCommandCount?: number;
  /** Needless, as in `executionLimits`. */
  maxLoopIterations?: number;
  /** Needless: scripts run in WebAssembly, and cannot reach JavaScript's globals. */
  defenseInDepth?: unknown;
}

const OPTIONS = [
  "files", "fs", "env", "cwd", "customCommands", "commands", "network", "fetch", "tools", "permissions", "approver",
  "audit", "allowGitSettings", "executionLimits", "logger", "maxCallDepth", "maxCommandCount", "maxLoopIterations",
  "defenseInDepth",
];
const HOME = "/home/user";

/**
 * The module keeps what it is given, so nothing here may lead to a handle of the module's, or neither could be freed.
 * @internal
 */
export interface Setup extends Pick<BashOptions, "fetch" | "logger" | "approver" | "audit"> {
  cwd: string;
  env: Record<string, string>;
  limits: Limits;
  allowed: string[] | undefined;
  custom: ReadonlyMap<string, api.Command>;
  tools: ((machine: Machine) => abi.Offer)[];
  schemas: Schemas;
  permissions: abi.Rights | undefined;
  allowGitSettings: boolean;
  grants(machine: Machine): abi.Grants | undefined;
}

/** @internal */
export function toSetup(options: BashOptions): Setup {
  refuseOthers("Bash", options, OPTIONS, options.executionLimitProfile === "normal" ? ["executionLimitProfile"] : []);
  if (options.files && options.fs) throw new TypeError('the option "files" cannot go with "fs"; give them to the filesystem');
  const { fetch, logger, approver, audit } = options;
  for (const [name, hook] of Object.entries({ approver, audit })) {
    if (hook !== undefined && typeof hook !== "function") throw new TypeError(`the option "${name}" must be a function`);
  }
  const home = options.files || options.cwd ? "/" : HOME;
  const env = { HOME: home, PATH: "/usr/bin:/bin", USER: "user", LANG: "C.UTF-8", TZ: "UTC", ...options.env };
  flatten(env);
  return {
    fetch, logger, approver, audit, env,
    cwd: normalize(options.cwd || home),
    limits: resolveLimits({ maxCallDepth: options.maxCallDepth, ...options.executionLimits }),
    allowed: options.commands?.map(String),
    custom: new Map(options.customCommands?.map((command) => [command.name, prepare(command)])),
    tools: options.tools?.map(offerTool) ?? [],
    schemas: new Map(options.tools?.map(({ name, schema }) => [name, schema])),
    permissions: toRights(options.permissions),
    allowGitSettings: options.allowGitSettings === true,
    grants: grantNetwork(options.network, fetch),
  };
}

/** `foreign` is the filesystem, if scripts reach it through its methods. @internal */
export function toSettings(setup: Setup, machine: Machine, foreign: api.IFileSystem | undefined): abi.Settings {
  function start(invocation: abi.Invocation): object {
    const dialogue = new Dialogue(machine, invocation);
    // A command that was given the filesystem itself would get round the permissions, the audit and the host's guards.
    const fs = foreign && !invocation.hasPolicy && !showsHost(foreign) ? foreign : dialogue.ownFs();
    void dialogue.start(setup.custom.get(invocation.name) as api.Command, { fs, fetch: setup.fetch });
    return machine.port(dialogue);
  }
  const { cwd, permissions, allowGitSettings, limits: { time, output, depth } } = setup;
  const [custom, tools] = [[...setup.custom.keys()], setup.tools.map((offer) => offer(machine))];
  return {
    cwd, permissions, allowGitSettings, time, output, depth, custom, tools,
    env: flatten(setup.env),
    allowed: setup.allowed,
    commands: machine.port({ start }),
    network: setup.grants(machine),
  };
}
