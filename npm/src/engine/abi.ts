// What the crate in wasm/ exports and expects. Names and values cross as one flat list.

import type { Change, Limit, Notice } from "../types.js";
import type { Port } from "./port.js";

export type Outcome<T> = { value: T } | { code: string; message: string };

export interface Owned {
  free(): void;
}

export interface Task<T> extends Owned {
  poll(wake: () => void): Outcome<T> | undefined;
  cancel(): void;
}

export interface Wakeup extends Owned {
  wake(): void;
}

export interface Described {
  name: string;
  kind: "file" | "directory" | "symlink" | "other";
  size: number;
  mode: number;
  modified: number;
  identity: string | undefined;
}

export interface Files extends Owned {
  read(path: string): Task<Uint8Array>;
  stat(path: string, follow: boolean): Task<Described>;
  exists(path: string): Task<boolean>;
  list(path: string): Task<Described[]>;
  readLink(path: string): Task<string>;
  realpath(path: string): Task<string>;
  write(path: string, contents: Uint8Array): Task<void>;
  append(path: string, contents: Uint8Array): Task<void>;
  mkdir(path: string, parents: boolean): Task<void>;
  remove(path: string, recursive: boolean): Task<void>;
  rename(from: string, to: string): Task<void>;
  symlink(target: string, path: string): Task<void>;
  link(from: string, to: string): Task<void>;
  chmod(path: string, mode: number): Task<void>;
  utimes(path: string, accessed: number, modified: number): Task<void>;
}

/** The standard files are in the root; or out of sight, behind a project; or that, with a `/tmp` that stays in memory. */
export type Layout = "listed" | "hidden" | "hidden-with-tmp";

export interface Volume {
  files(): Files;
  setMemory(bytes: number): void;
  file(path: string, contents: Uint8Array, mode?: number, modified?: number): Outcome<void>;
  lazyFile(path: string, provider: Port, mode?: number, modified?: number, size?: number): Outcome<void>;
  directory(path: string): Outcome<void>;
  overlay(path: string, backend: Port, mode: number, modified: number): Outcome<void>;
  passThrough(backend: Port): Outcome<void>;
  refresh(): void;
  install(layout: Layout, cwd: string): Outcome<void>;
  markInitial(): void;
  fork(): Volume;
  restore(snapshot: Snapshot): Outcome<void>;
}

export interface Grants {
  prefixes: string[];
  methods: string[];
  secrets: string[];
  privateAddresses: boolean;
  transport: Port;
}

export interface Rights {
  readOnly: boolean;
  /** An empty list narrows nothing. */
  writable: string[];
  commands: string[];
  readable: string[];
  unreadable: string[];
}

export interface Offer {
  name: string;
  about: string;
  schema: string;
  readOnly: boolean;
  port: Port;
}

export interface Settings {
  cwd: string;
  env: string[];
  allowed: string[] | undefined;
  custom: string[];
  commands: Port;
  tools: Offer[];
  permissions: Rights | undefined;
  allowGitSettings: boolean;
  time: number;
  output: number;
  depth: number;
  network: Grants | undefined;
}

export interface Request {
  script: Uint8Array;
  cwd: string | undefined;
  env: string[];
  stdin: Uint8Array;
  args: string[];
  replaceEnv: boolean;
  cancellable: boolean;
  rollback: boolean;
  dryRun: boolean;
  permissions: Rights | undefined;
  stdout: Port | undefined;
  stderr: Port | undefined;
  approver: Port | undefined;
  auditor: Port | undefined;
  /** The bytes are views of the module's memory. `variables` is names and values, each ended by a NUL. */
  report(stdout: Uint8Array, stderr: Uint8Array, status: number, variables: string, rest?: Particulars): Report;
}

export interface Particulars {
  limit: Limit | undefined;
  cancelled: boolean;
  changes: Change[];
  notices: Notice[];
}

export interface Report extends Particulars {
  stdout: Uint8Array;
  stderr: Uint8Array;
  status: number;
  variables: string;
}

export interface Invocation {
  name: string;
  args: string[];
  cwd: string;
  env: string[];
  stdin: Uint8Array;
  hasPolicy: boolean;
  files: Files;
}

export type Step = { request: Request } | { stdout: Uint8Array; stderr: Uint8Array; status: number; sawStdin: boolean };

export interface Session {
  cwd(): string;
  commandNames(): string[];
}

export interface Snapshot {
  initial(): Snapshot;
  reverted(path: string): Task<Snapshot>;
  read(path: string): Task<Uint8Array>;
  changes(base: Snapshot): Task<Change[]>;
  patch(base: Snapshot, dir: string): Task<Uint8Array>;
  save(): Task<Uint8Array>;
  saveDelta(base: Snapshot): Task<Uint8Array>;
  load(saved: Uint8Array): Task<Snapshot | { kind: string; message: string }>;
}

export interface Shell {
  snapshot(): Snapshot;
  schema(name: string): Task<string | undefined>;
  exec(request: Request): Task<Report>;
  session(): Session;
  resume(session: Session, request: Request): Task<Report>;
}

export interface BashTool {
  definitions(): string;
  call(request: Request): Task<{ text: string; isError: boolean }>;
}

export interface Exports {
  (options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
  initSync(options: { module: WebAssembly.Module }): unknown;
  isComplete(text: string): boolean;
  Volume: new (clock: object, timers: Port) => Volume;
  BashTool: new (shell: Shell, maxBytes?: number) => BashTool;
  Shell: { create(volume: Volume, settings: Settings): Outcome<Shell> };
}
