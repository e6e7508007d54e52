// Any `IFileSystem` as the root of a sandbox: the module's reads and writes at offsets, on whole files.

import type { Described } from "../engine/abi.js";
import { unwrap } from "../engine/machine.js";
import { MOST_MEMORY } from "../engine/store.js";
import type { Disk } from "../engine/store.js";
import { codeOf, fsError } from "../errors.js";
import type { FsStat, IFileSystem } from "../types.js";
import { hasFile, placeOnHost, unless } from "./base.js";
import { normalize, resolvePath } from "./paths.js";

const ABSENT = ["ENOENT", "ENOTDIR"];
/** How many entries of a directory are described at once, and how many part-read files are kept. */
const BATCH = 32;

/** Mounts `fs` at the root. */
export function passThrough({ machine, volume }: Disk, fs: IFileSystem, memory = MOST_MEMORY): void {
  const backend = machine.port(new Backend(fs, memory));
  unwrap(machine.enter(() => volume.passThrough(backend)));
}

/** A name that is not UTF-8 comes with U+FFFD, and leads nowhere. It is listed, so that tools fail on it and do not skip it. */
export function unreachable(name: string): Described | undefined {
  return name.includes("\ufffd") ? { name, kind: "other", size: 0, mode: 0, modified: 0, identity: undefined } : undefined;
}

function describe(name: string, stat: FsStat): Described {
  const kind = stat.isSymbolicLink ? "symlink" : stat.isDirectory ? "directory" : stat.isFile ? "file" : "other";
  // just-bash enforces no modes, so filesystems that were written for it often give none that allow a search.
  const mode = kind === "directory" ? (stat.mode & 0o7777 || 0o755) | 0o700 : stat.mode & 0o7777 || 0o644;
  const identity = stat.identity ?? (stat.ino ? `${stat.dev}:${stat.ino}` : undefined);
  return { name, kind, mode, size: Number(stat.size) || 0, modified: Number(stat.mtime) || 0, identity: identity?.toString() };
}

/** The module calls these methods, with paths from the root. */
class Backend {
  #fs: IFileSystem;
  #largestFile: number;
  /** Files that are part-read. An entry goes when its file is next looked up, written or read to the end. */
  #reading = new Map<string, Uint8Array>();

  constructor(fs: IFileSystem, largestFile: number) {
    this.#fs = fs;
    this.#largestFile = largestFile;
  }

  /** Async, so that the user's code never runs while the module is on the stack. */
  async #locate(relative: string): Promise<string> {
    const path = normalize(relative);
    this.#reading.delete(path);
    return path;
  }

  hasFile(relative: string): boolean {
    return hasFile(this.#fs, normalize(relative));
  }

  placeOnHost(relative: string): string | undefined {
    return placeOnHost(this.#fs, normalize(relative));
  }

  async #describe(path: string, name: string): Promise<Described | undefined> {
    try {
      return describe(name, await this.#fs.lstat(path));
    } catch (error) {
      // Some filesystems word "not found" in their own way.
      const code = codeOf(error);
      if (code ? !ABSENT.includes(code) : await this.#fs.exists(path)) throw error;
      return unreachable(name);
    }
  }

  async stat(relative: string): Promise<Described> {
    const found = await this.#describe(await this.#locate(relative), "");
    if (!found) throw fsError("ENOENT", "stat", relative);
    return found;
  }

  async list(relative: string): Promise<Described[]> {
    const dir = await this.#locate(relative);
    // A store of keys need not have an entry for its own root.
    const names = (await unless(dir === "/" ? ABSENT : [], this.#fs.readdir(dir))) ?? [];
    const entries: (Described | undefined)[] = [];
    for (let at = 0; at < names.length; at += BATCH) {
      const batch = names.slice(at, at + BATCH).map((name) => this.#describe(resolvePath(dir, name), name));
      entries.push(...(await Promise.all(batch)));
    }
    return entries.filter((entry) => entry !== undefined);
  }

  async read(relative: string, offset: number, length: number): Promise<Uint8Array> {
    const kept = offset > 0 ? this.#reading.get(normalize(relative)) : undefined;
    const path = await this.#locate(relative);
    const whole = kept ?? (await this.#fs.readFileBuffer(path));
    if (!(whole instanceof Uint8Array)) throw new TypeError("readFileBuffer must give a Uint8Array");
    if (this.#reading.size >= BATCH) this.#reading.clear();
    if (offset < whole.length) this.#reading.set(path, whole);
    return whole.subarray(offset, offset + length);
  }

  async readLink(relative: string): Promise<string> {
    return this.#fs.readlink(await this.#locate(relative));
  }

  async write(relative: string, offset: number, bytes: Uint8Array): Promise<void> {
    const path = await this.#locate(relative);
    if (offset + bytes.length > this.#largestFile) throw fsError("EFBIG", "write", path);
    const { size } = await this.#fs.stat(path);
    if (offset === size) return this.#fs.appendFile(path, bytes);
    const old = await this.#fs.readFileBuffer(path);
    const whole = new Uint8Array(Math.max(old.length, offset + bytes.length));
    whole.set(old);
    whole.set(bytes, offset);
    return this.#rewrite(path, whole);
  }

  async setLength(relative: string, length: number): Promise<void> {
    const path = await this.#locate(relative);
    if (length > this.#largestFile) throw fsError("EFBIG", "truncate", path);
    const whole = new Uint8Array(length);
    if (length > 0) whole.set((await this.#fs.readFileBuffer(path)).subarray(0, length));
    return this.#rewrite(path, whole);
  }

  /** In some filesystems `writeFile` makes a new file, with the default mode. */
  async #rewrite(path: string, bytes: Uint8Array): Promise<void> {
    const { mode } = await this.#fs.stat(path);
    await this.#fs.writeFile(path, bytes);
    await this.#ensureMode(path, mode & 0o7777);
  }

  /** Sets a mode that was not asked for by `chmod`. A filesystem that has no modes need not have it. */
  async #ensureMode(path: string, mode: number): Promise<void> {
    if (mode === 0o644 || mode === 0) return;
    try {
      await this.#fs.chmod(path, mode);
    } catch {
      // The file itself is there.
    }
  }

  async createFile(relative: string, mode: number): Promise<void> {
    const path = await this.#locate(relative);
    await this.#fs.writeFile(path, new Uint8Array());
    await this.#ensureMode(path, mode);
  }

  async createDir(relative: string, mode: number): Promise<void> {
    const path = await this.#locate(relative);
    await this.#fs.mkdir(path);
    if (mode !== 0o755) await this.#ensureMode(path, mode);
  }

  async removeFile(relative: string): Promise<void> {
    return this.#fs.rm(await this.#locate(relative));
  }

  async #requireEmpty(path: string): Promise<void> {
    if ((await this.#fs.readdir(path)).length > 0) throw fsError("ENOTEMPTY", "rmdir", path);
  }

  async removeDir(relative: string): Promise<void> {
    const path = await this.#locate(relative);
    await this.#requireEmpty(path);
    return this.#fs.rm(path, { recursive: true });
  }

  async rename(from: string, to: string): Promise<void> {
    const target = await this.#locate(to);
    // `mv` may merge directories, which `rename` never does.
    if ((await this.#describe(target, ""))?.kind === "directory") await this.#requireEmpty(target);
    return this.#fs.mv(await this.#locate(from), target);
  }

  async symlink(target: string, relative: string): Promise<void> {
    return this.#fs.symlink(target, await this.#locate(relative));
  }

  async hardLink(from: string, to: string): Promise<void> {
    return this.#fs.link(await this.#locate(from), await this.#locate(to));
  }

  async setMode(relative: string, mode: number): Promise<void> {
    return this.#fs.chmod(await this.#locate(relative), mode);
  }

  async setModified(relative: string, time: number): Promise<void> {
    const path = await this.#locate(relative);
    // `utimes` would follow a link, and change the file that it leads to.
    if (!(await this.#fs.lstat(path)).isSymbolicLink) await this.#fs.utimes(path, new Date(time), new Date(time));
  }
}
