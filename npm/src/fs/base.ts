// The methods that every filesystem here derives from its others.

import { decode, encode, toLatin1, unsafeBytesFromLatin1 } from "../bytes.js";
import type { ByteString } from "../bytes.js";
import { codeOf, fsError } from "../errors.js";
import type * as api from "../types.js";
import { dirname, normalize, resolvePath, within } from "./paths.js";

function encodingOf(option?: api.EncodingOption | null): api.BufferEncoding | undefined {
  return (typeof option === "string" ? option : option?.encoding) ?? undefined;
}

/** Gives `undefined` in place of an error with one of these codes. */
export async function unless<T>(codes: string[], work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codes.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  }
}

/** The paths of `fs` at which directories of the host are changed in place. */
export function hostRoots(fs: api.IFileSystem): string[] {
  return fs instanceof BaseFs ? fs.hostRoots() : [];
}

/** Whether any of its files are the host's, changed in place or not. */
export function showsHost(fs: api.IFileSystem): boolean {
  return fs instanceof BaseFs && fs.showsHost();
}

/** Whether the host has something other than a directory at a path. The guard on git's settings asks this. */
export function hasFile(fs: api.IFileSystem, path: string): boolean {
  return fs instanceof BaseFs && fs.hasFile(path);
}

/** Where a path is on the host, if it lies in a directory there and so may hold its user's credentials. */
export function placeOnHost(fs: api.IFileSystem, path: string): string | undefined {
  return fs instanceof BaseFs ? fs.placeOnHost(path) : undefined;
}

export abstract class BaseFs implements api.IFileSystem {
  abstract readFileBuffer(path: string): Promise<Uint8Array>;
  abstract exists(path: string): Promise<boolean>;
  abstract stat(path: string): Promise<api.FsStat>;
  abstract lstat(path: string): Promise<api.FsStat>;
  abstract mkdir(path: string, options?: api.MkdirOptions): Promise<void>;
  abstract readdirWithFileTypes(path: string): Promise<api.DirentEntry[]>;
  abstract rm(path: string, options?: api.RmOptions): Promise<void>;
  abstract chmod(path: string, mode: number): Promise<void>;
  abstract symlink(target: string, linkPath: string): Promise<void>;
  abstract link(existingPath: string, newPath: string): Promise<void>;
  abstract readlink(path: string): Promise<string>;
  abstract realpath(path: string): Promise<string>;
  abstract utimes(path: string, atime: Date, mtime: Date): Promise<void>;
  /** Writes a file, making its parents if need be. */
  protected abstract put(path: string, bytes: Uint8Array, append: boolean): Promise<void>;
  /** Moves a file or directory into a directory that exists, or fails with `EXDEV`. */
  protected abstract rename(from: string, to: string): Promise<void>;

  /** @internal */
  hostRoots(): string[] {
    return [];
  }

  /** @internal */
  showsHost(): boolean {
    return this.hostRoots().length > 0;
  }

  /** @internal */
  hasFile(_path: string): boolean {
    return false;
  }

  /** @internal */
  placeOnHost(_path: string): string | undefined {
    return undefined;
  }

  async readFile(path: string, options?: api.EncodingOption): Promise<string> {
    return decode(await this.readFileBuffer(path), encodingOf(options));
  }

  async readFileBytes(path: string): Promise<ByteString> {
    return unsafeBytesFromLatin1(toLatin1(await this.readFileBuffer(path)));
  }

  async writeFile(path: string, content: api.FileContent, options?: api.EncodingOption): Promise<void> {
    return this.put(normalize(path), encode(content, encodingOf(options)), false);
  }

  async appendFile(path: string, content: api.FileContent, options?: api.EncodingOption): Promise<void> {
    return this.put(normalize(path), encode(content, encodingOf(options)), true);
  }

  async readdir(path: string): Promise<string[]> {
    return (await this.readdirWithFileTypes(path)).map(({ name }) => name);
  }

  async cp(src: string, dest: string, options?: api.CpOptions): Promise<void> {
    const [from, to] = [normalize(src), normalize(dest)];
    const stat = await this.lstat(from);
    if (stat.isSymbolicLink) {
      const target = await this.readlink(from);
      if (from === to) return;
      if ((await unless(["ENOENT"], this.lstat(to)))?.isDirectory) throw fsError("EISDIR", "cp", dest);
      await this.rm(to, { force: true });
      await this.mkdir(dirname(to), { recursive: true });
      return this.symlink(target, to);
    }
    if (!stat.isDirectory) {
      await this.put(to, await this.readFileBuffer(from), false);
      return this.chmod(to, stat.mode & 0o7777);
    }
    if (!options?.recursive) throw fsError("EISDIR", "cp", src);
    const names = await this.readdir(from);
    if (within(from, to) !== undefined) throw fsError("EINVAL", "cp", dest);
    await this.mkdir(to, { recursive: true });
    // A link may have led back inside, and then copying would never end.
    if (within(await this.realpath(from), await this.realpath(to)) !== undefined) throw fsError("EINVAL", "cp", dest);
    for (const name of names) await this.cp(`${from}/${name}`, `${to}/${name}`, options);
  }

  async mv(src: string, dest: string): Promise<void> {
    const [from, to] = [normalize(src), normalize(dest)];
    await this.lstat(from);
    await this.mkdir(dirname(to), { recursive: true });
    try {
      await this.rename(from, to);
    } catch (error) {
      if (codeOf(error) !== "EXDEV") throw error;
      await this.cp(from, to, { recursive: true });
      await this.rm(from, { recursive: true });
    }
  }

  resolvePath(base: string, path: string): string {
    return resolvePath(base, path);
  }
}
