// The files inside an instance, as an `IFileSystem`.

import type { Described, Files, Task } from "../engine/abi.js";
import type { Machine } from "../engine/machine.js";
import { codeOf, fsError } from "../errors.js";
import type * as api from "../types.js";
import { BaseFs, unless } from "./base.js";
import { normalize } from "./paths.js";

/** @internal */
export interface Handle {
  machine: Machine;
  files: Files;
  isOpen(): boolean;
}

function kinds({ kind }: Described): Omit<api.DirentEntry, "name"> {
  return { isFile: kind === "file", isDirectory: kind === "directory", isSymbolicLink: kind === "symlink" };
}

/** An operation that is about to be done, on a normal path. @internal */
export interface Use {
  operation: string;
  path: string;
  changing: boolean;
}

export class TreeFs extends BaseFs {
  #open: (use: Use) => Promise<Handle | undefined>;

  /** `open` gives nothing if the files may not be changed. @internal */
  constructor(open: (use: Use) => Promise<Handle | undefined>) {
    super();
    this.#open = open;
  }

  async #ask<T>(operation: string, path: string, start: (files: Files, path: string) => Task<T>, changing = false): Promise<T> {
    const normal = normalize(path);
    const handle = await this.#open({ operation, path: normal, changing });
    if (!handle) throw fsError("EROFS", operation, path);
    if (!handle.isOpen()) throw new Error("the command has ended, and its ctx.fs with it");
    try {
      return await handle.machine.run(() => start(handle.files, normal));
    } catch (error) {
      const code = codeOf(error);
      throw code ? fsError(code === "ENOMEM" ? "ENOSPC" : code, operation, path) : error;
    }
  }

  #change(operation: string, path: string, start: (files: Files, path: string) => Task<void>): Promise<void> {
    return this.#ask(operation, path, start, true);
  }

  async #stat(operation: "stat" | "lstat", path: string): Promise<api.FsStat> {
    const found = await this.#ask(operation, path, (files, at) => files.stat(at, operation === "stat"));
    const { mode, size, modified, identity } = found;
    return { ...kinds(found), mode, size, mtime: new Date(modified), identity };
  }

  readFileBuffer(path: string): Promise<Uint8Array> {
    return this.#ask("open", path, (files, at) => files.read(at));
  }

  async exists(path: string): Promise<boolean> {
    return !path.includes("\0") && this.#ask("stat", path, (files, at) => files.exists(at));
  }

  stat(path: string): Promise<api.FsStat> {
    return this.#stat("stat", path);
  }

  lstat(path: string): Promise<api.FsStat> {
    return this.#stat("lstat", path);
  }

  async readdirWithFileTypes(path: string): Promise<api.DirentEntry[]> {
    const entries = await this.#ask("scandir", path, (files, at) => files.list(at));
    return entries.map((entry) => ({ name: entry.name, ...kinds(entry) }));
  }

  readlink(path: string): Promise<string> {
    return this.#ask("readlink", path, (files, at) => files.readLink(at));
  }

  realpath(path: string): Promise<string> {
    return this.#ask("realpath", path, (files, at) => files.realpath(at));
  }

  protected put(path: string, bytes: Uint8Array, append: boolean): Promise<void> {
    return this.#change("write", path, (files, at) => (append ? files.append(at, bytes) : files.write(at, bytes)));
  }

  protected rename(from: string, to: string): Promise<void> {
    return this.#change("mv", from, (files, at) => files.rename(at, to));
  }

  mkdir(path: string, options?: api.MkdirOptions): Promise<void> {
    const parents = Boolean(options?.recursive);
    return this.#change("mkdir", path, (files, at) => files.mkdir(at, parents));
  }

  rm(path: string, options?: api.RmOptions): Promise<void> {
    const recursive = Boolean(options?.recursive);
    return unless(options?.force ? ["ENOENT"] : [], this.#change("rm", path, (files, at) => files.remove(at, recursive)));
  }

  async chmod(path: string, mode: number): Promise<void> {
    const bits = mode & 0o7777;
    return this.#change("chmod", path, (files, at) => files.chmod(at, bits));
  }

  async symlink(target: string, linkPath: string): Promise<void> {
    const text = String(target);
    return this.#change("symlink", linkPath, (files, at) => files.symlink(text, at));
  }

  async link(existingPath: string, newPath: string): Promise<void> {
    const from = normalize(existingPath);
    return this.#change("link", newPath, (files, at) => files.link(from, at));
  }

  async utimes(path: string, atime: Date, mtime: Date): Promise<void> {
    const [accessed, modified] = [atime.getTime(), mtime.getTime()];
    return this.#change("utimes", path, (files, at) => files.utimes(at, accessed, modified));
  }
}
