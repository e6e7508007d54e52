// What the package exports on every runtime.

export { Bash } from "./bash.js";
export type { BashTool, BashToolOptions, Reply } from "./bash-tool.js";
export {
  EMPTY_BYTES, bytesOutput, decodeBytesToUtf8, encodeUtf8ToBytes, latin1FromBytes, stdoutAsBytes, stdoutKind,
  textOutput, unsafeBytesFromLatin1,
} from "./bytes.js";
export type { ByteString } from "./bytes.js";
export { defineCommand } from "./commands.js";
export { init } from "./engine/module.js";
export type { WasmSource } from "./engine/module.js";
export { InMemoryFs } from "./fs/memory.js";
export type { InMemoryFsOptions } from "./fs/memory.js";
export { MountableFs } from "./fs/mountable.js";
export type { MountConfig, MountableFsOptions } from "./fs/mountable.js";
export type { ExecutionLimits } from "./limits.js";
export type { Approver, Auditor, Effect, Permissions } from "./policy.js";
export type { Session } from "./session.js";
export type { BashLogger, BashOptions } from "./setup.js";
export { LoadError } from "./snapshot.js";
export type { Snapshot } from "./snapshot.js";
export { ToolError } from "./tools.js";
export type { Tool } from "./tools.js";
export type * from "./types.js";
export type { CommandContext as ResolvedCommandContext } from "./types.js";
