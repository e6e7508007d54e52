// What a script may do, who approves what reaches outside, and who hears of it all.

import type { Rights } from "./engine/abi.js";
import { callHost } from "./engine/port.js";
import type { Abandonable } from "./engine/port.js";
import { messageOf, refuseOthers } from "./errors.js";
import { parse } from "./json.js";

/** What scripts may do. A `Bash` and a call may each have these; an effect must be allowed by both. */
export interface Permissions {
  /** No file may change but for those in `allowWrite`, not even in `/tmp`, and no effect may be external. */
  readOnly?: boolean;
  /** Only the paths that these globs match may change. A relative one, such as `src/**` or `src/`, is from the `cwd` of the `Bash`. */
  allowWrite?: readonly string[];
  /** The files that these globs match may be read, though they hold credentials. It is enough that the `Bash` or the call says so. */
  allowRead?: readonly string[];
  /** The files that these globs match may not be read. One without a slash is for a name at any depth. */
  denyRead?: readonly string[];
  /** Only these programs may run, beside the shell and its builtins. */
  allowCommand?: readonly string[];
}

/** Something that a script does. Later versions may add kinds. */
export type Effect = {
  /** In the sandbox's memory or only reading; on a filesystem that others can see; or in the world. */
  reach: "local" | "shared" | "external";
  /** For a person to read. Control characters are escaped, so a script cannot disguise what is asked. */
  text: string;
} & (
  | { kind: "command"; words: string[] }
  | { kind: "change"; path: string }
  | { kind: "request"; method: string; url: string; headers: [name: string, value: string][]; body: Uint8Array }
  | { kind: "tool"; name: string; input: Record<string, unknown>; readOnly: boolean }
);

/** Only `true` approves. It may take hours, since the call's clock stops. `signal` aborts if the call ends first. */
export type Approver = (effect: Effect, context: { signal: AbortSignal }) => boolean | Promise<boolean>;

/** Hears of each effect in order, before the call's result. The script does not wait for it. */
export type Auditor = (effect: Effect, allowed: boolean) => void;

/** The module takes an empty list for none given, so one stands for `least`, which is allowed anyway. */
function list(name: string, given: readonly string[] | undefined, least: string[]): string[] {
  if (given === undefined) return [];
  if (!Array.isArray(given) || given.some((item) => typeof item !== "string")) {
    throw new TypeError(`the permission "${name}" must be an array of strings`);
  }
  return given.length > 0 ? [...given] : least;
}

/** @internal */
export function toRights(permissions: Permissions | undefined): Rights | undefined {
  if (permissions === undefined) return undefined;
  if (!permissions || typeof permissions !== "object") throw new TypeError('the option "permissions" must be an object');
  refuseOthers("permissions", permissions, ["readOnly", "allowWrite", "allowRead", "denyRead", "allowCommand"]);
  const readOnly = Boolean(permissions.readOnly);
  const writable = list("allowWrite", permissions.allowWrite, readOnly ? [] : ["/dev/null"]);
  const [readable, unreadable] = [list("allowRead", permissions.allowRead, []), list("denyRead", permissions.denyRead, [])];
  return { readOnly, writable, readable, unreadable, commands: list("allowCommand", permissions.allowCommand, ["bash"]) };
}

/** The schemas of the tools, by name. @internal */
export type Schemas = ReadonlyMap<string | undefined, object>;

/** A tool's input is read as the tool will read it. A number that the tool will refuse is shown as a string. */
function toEffect(common: object, details: { name?: string; input?: string }, schemas: Schemas): Effect {
  const { name, input } = details;
  return { ...common, ...details, ...(input && { input: parse(input, schemas.get(name), String) }) } as Effect;
}

/** What the module asks for approval. An approver that throws has refused. @internal */
export function approving(approver: Approver, schemas: Schemas, complain: (message: string) => void): object {
  function approve(common: object, details: object): Abandonable<boolean> {
    return callHost(async (signal) => {
      try {
        return await approver(toEffect(common, details, schemas), { signal });
      } catch (error) {
        if (!signal.aborted) complain(`the approver threw: ${messageOf(error)}`);
        return false;
      }
    });
  }
  return { approve };
}

/** What the module tells of each effect. @internal */
export function auditing(auditor: Auditor, schemas: Schemas, complain: (message: string) => void): object {
  function audit(common: object, details: object, allowed: boolean): void {
    // The user's code must not run while the module is on the stack.
    queueMicrotask(() => {
      try {
        auditor(toEffect(common, details, schemas), allowed);
      } catch (error) {
        complain(`the audit threw: ${messageOf(error)}`);
      }
    });
  }
  return { audit };
}
