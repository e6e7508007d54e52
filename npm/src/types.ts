// The shapes of what users give and get. Where just-bash has the same thing, it has the same name.

import type { ByteString } from "./bytes.js";
import type { Permissions } from "./policy.js";

export type BufferEncoding = "utf8" | "utf-8" | "ascii" | "binary" | "base64" | "hex" | "latin1";
export type EncodingOption = BufferEncoding | { encoding?: BufferEncoding | null };
export type OutputKind = "text" | "bytes";
export type FileContent = string | Uint8Array;

export interface FileInit {
  content: FileContent | LazyFileProvider;
  mode?: number;
  mtime?: Date;
  /** The length in bytes of a lazy file, so that `ls -l` and `stat` need not load it. Reading gives all that loads. */
  size?: number;
}

/** Gives a file's contents when they, or a size that was not declared, are first needed. It is never called if the file is overwritten first. */
export type LazyFileProvider = () => FileContent | Promise<FileContent>;
export type InitialFiles = Record<string, FileContent | FileInit | LazyFileProvider>;

export interface DirentEntry {
  name: string;
  isFile: boolean;
  isDirectory: boolean;
  isSymbolicLink: boolean;
}

export interface FsStat extends Omit<DirentEntry, "name"> {
  mode: number;
  size: number;
  mtime: Date;
  dev?: number | bigint;
  ino?: number | bigint;
  /** The same for every name of one file. */
  identity?: string;
}

export interface MkdirOptions {
  recursive?: boolean;
}

export interface CpOptions {
  recursive?: boolean;
}

export interface RmOptions {
  recursive?: boolean;
  force?: boolean;
}

/** A filesystem. An error names its cause, such as `ENOENT`, in its `code` or at the start of its message. */
export interface IFileSystem {
  readFile(path: string, options?: EncodingOption): Promise<string>;
  readFileBuffer(path: string): Promise<Uint8Array>;
  writeFile(path: string, content: FileContent, options?: BufferEncoding | { encoding?: BufferEncoding }): Promise<void>;
  appendFile(path: string, content: FileContent, options?: BufferEncoding | { encoding?: BufferEncoding }): Promise<void>;
  exists(path: string): Promise<boolean>;
  stat(path: string): Promise<FsStat>;
  lstat(path: string): Promise<FsStat>;
  mkdir(path: string, options?: MkdirOptions): Promise<void>;
  readdir(path: string): Promise<string[]>;
  readdirWithFileTypes?(path: string): Promise<DirentEntry[]>;
  rm(path: string, options?: RmOptions): Promise<void>;
  cp(src: string, dest: string, options?: CpOptions): Promise<void>;
  mv(src: string, dest: string): Promise<void>;
  chmod(path: string, mode: number): Promise<void>;
  symlink(target: string, linkPath: string): Promise<void>;
  link(existingPath: string, newPath: string): Promise<void>;
  readlink(path: string): Promise<string>;
  realpath(path: string): Promise<string>;
  utimes(path: string, atime: Date, mtime: Date): Promise<void>;
  resolvePath(base: string, path: string): string;
  /** hermitsh never needs this. */
  getAllPaths?(): string[];
}

/** The limit that ended a call. */
export type Limit = "time" | "memory" | "output" | "depth" | "processes";

/** A file that a call changed. */
export interface Change {
  path: string;
  /** The exact bytes of a path that is not UTF-8, and so has U+FFFD in `path`. */
  pathBase64?: string;
  kind: "created" | "modified" | "deleted";
}

/** Something that the caller should know, which `2>/dev/null` cannot hide. */
export interface Notice {
  kind: "unsupported" | "denied" | "limit" | "cancelled" | "jobs" | "host" | "inexact" | "shared" | "dry-run";
  message: string;
  hint?: string | undefined;
}

export interface ExecResult {
  stdout: string;
  stderr: string;
  exitCode: number;
  env?: Record<string, string>;
  /** `"bytes"` if each character of `stdout` is one byte, as when none of the output above ASCII is UTF-8. */
  stdoutKind?: OutputKind;
  stdoutEncoding?: "binary";
}

/** What a script gives back. In `stdout` and `stderr`, U+FFFD may stand for bytes that are not UTF-8. */
export interface NestedExecResult extends ExecResult {
  /** Standard output, exactly. */
  readonly stdoutBytes: Uint8Array;
  /** Standard error, exactly. */
  readonly stderrBytes: Uint8Array;
}

export interface BashExecResult extends NestedExecResult {
  /** The shell's scalar variables when the script ended. */
  env: Record<string, string>;
  /** The limit that ended the call. The output so far is kept. */
  limit: Limit | null;
  notices: Notice[];
  changes: Change[];
}

export interface CommandExecOptions {
  /** Variables for this call, on top of the others. */
  env?: Record<string, string>;
  /** Whether `env` is the whole environment. */
  replaceEnv?: boolean;
  cwd?: string;
  stdin?: string | Uint8Array;
  /** `"bytes"` if each character of `stdin` is one byte. */
  stdinKind?: OutputKind;
  /** Words for the end of the first command that runs. They are data, and are never parsed. */
  args?: string[];
  /** Ends the call, with exit code 124. */
  signal?: AbortSignal;
  /** Needless: a script always runs as it is written. */
  rawScript?: boolean;
}

/** Takes output as it is written. The script waits for a promise that this returns. */
export type OutputListener = (chunk: Uint8Array) => unknown;

export interface ExecOptions extends CommandExecOptions {
  /** Streams standard output in place of capturing it. */
  onStdout?: OutputListener;
  /** Streams standard error in place of capturing it. */
  onStderr?: OutputListener;
  /** Puts all the files back unless the exit code is 0. */
  rollback?: boolean;
  /** Narrows what this call may do, beyond what its `Bash` allows. */
  permissions?: Permissions;
  /** Shows each external effect in a notice and carries none out, so those commands end with 77. */
  dryRun?: boolean;
}

export interface CommandContext {
  fs: IFileSystem;
  cwd: string;
  /** The exported variables. */
  env: Map<string, string>;
  exportedEnv: Record<string, string>;
  /** All of standard input. If the command never looks at it, it is left for the next reader. */
  readonly stdin: ByteString;
  /** Runs a script within the same call and limits. */
  exec(script: string, options?: CommandExecOptions): Promise<NestedExecResult>;
  /** Aborts if the command is ended from outside: by a limit, a signal or the call's own `signal`. */
  signal: AbortSignal;
  /** The `fetch` option of its `Bash`. */
  fetch?: SecureFetch | undefined;
}

export interface Command {
  name: string;
  execute(args: string[], ctx: CommandContext): Promise<ExecResult>;
}

/** A command that is loaded when it first runs. */
export interface LazyCommand {
  name: string;
  load(): Promise<Command>;
}

export type CustomCommand = Command | LazyCommand;

export type HttpMethod = "GET" | "HEAD" | "POST" | "PUT" | "DELETE" | "PATCH" | "OPTIONS";

export interface RequestTransform {
  headers: Record<string, string>;
}

export interface AllowedUrl {
  url: string;
  /** Headers to add beneath `url`. Scripts never see their values, even in a response. */
  transform?: RequestTransform[];
}

export type AllowedUrlEntry = string | AllowedUrl;

export interface NetworkConfig {
  allowedUrlPrefixes?: AllowedUrlEntry[];
  /** Default: GET and HEAD, or all of them with full access or with `fetch`. */
  allowedMethods?: HttpMethod[];
  /** Allows any URL at a public address. */
  dangerouslyAllowFullInternetAccess?: boolean;
  /** Default: 30,000. */
  timeoutMs?: number;
  /** Default: 10 MiB. */
  maxResponseSize?: number;
  /** Refuses private and local addresses, but for one that a prefix names outright. Default: true. */
  denyPrivateRanges?: boolean;
}

export interface FetchResult {
  status: number;
  statusText: string;
  headers: Record<string, string>;
  body: Uint8Array;
  url: string;
}

export interface SecureFetchOptions {
  method?: string;
  headers?: Headers | Record<string, string>;
  body?: string | Uint8Array<ArrayBuffer>;
  followRedirects?: boolean;
  signal?: AbortSignal;
}

/** Carries every request of `curl` and `wget`. It is not asked for `localhost` or a private address unless `network` grants it. */
export type SecureFetch = (url: string, options?: SecureFetchOptions) => Promise<FetchResult>;
