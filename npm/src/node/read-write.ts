// A directory of the host, changed in place.

import * as fs from "node:fs";
import * as host from "node:path";
import { promisify } from "node:util";
import { fsError, refuseOthers } from "../errors.js";
import { BaseFs, unless } from "../fs/base.js";
import { dirname, normalize, relative } from "../fs/paths.js";
import type * as api from "../types.js";
import { HardLinks } from "./hard-links.js";
import { ROOT_OPTIONS, Root, rename } from "./root.js";
import type { RootOptions } from "./root.js";

export type ReadWriteFsOptions = RootOptions;

const { O_APPEND, O_CREAT, O_RDONLY, O_TRUNC, O_WRONLY } = fs.constants;

/** The command line trusts files with these names: its cached native code, and the journal of an apply. */
const RESERVED = /\.hermit-code\.*(\/|$)|\/\.hermitsh-apply/i;

function kinds(entry: fs.Stats | fs.Dirent): Omit<api.DirentEntry, "name"> {
  return { isFile: entry.isFile(), isDirectory: entry.isDirectory(), isSymbolicLink: entry.isSymbolicLink() };
}

/**
 * Reads and writes a directory of the host, which is its `/`.
 *
 * A path is checked and used without an await between, so no script can swap a link in meanwhile.
 * A file that may have a name outside the root is replaced by a copy before it is changed.
 */
export class ReadWriteFs extends BaseFs {
  #root: Root;
  #links = new HardLinks();

  constructor(options: ReadWriteFsOptions) {
    refuseOthers("ReadWriteFs", options, ROOT_OPTIONS);
    super();
    this.#root = new Root("ReadWriteFs", options);
  }

  /** @internal */
  override hostRoots(): string[] {
    return ["/"];
  }

  /** @internal */
  override hasFile(path: string): boolean {
    try {
      return !fs.lstatSync(this.#root.locate(path, false)).isDirectory();
    } catch {
      return false;
    }
  }

  /** @internal */
  override placeOnHost(path: string): string {
    return this.#root.place(path);
  }

  /** Checks the host's path of something that is about to be made or changed, and gives it back. */
  #changing(real: string): string {
    // Some filesystems ignore case, invisible characters, or final dots and spaces.
    if (RESERVED.test(this.#root.inside(real)?.replace(/[^!-~]/g, "") ?? "")) throw fsError("EPERM", "write", "");
    return real;
  }

  /** Readies a file for a change in place, and gives its path back. */
  #own(real: string): string {
    this.#links.unshare(this.#changing(real));
    return real;
  }

  async #use<T>(operation: string, path: string, follow: boolean, work: (real: string) => T | Promise<T>): Promise<T> {
    try {
      return await work(this.#root.locate(path, follow));
    } catch (error) {
      throw rename(error, operation, path);
    }
  }

  #withFile<T>(path: string, flags: number, work: (fd: number) => Promise<T>): Promise<T> {
    return this.#use("open", path, true, (real) => {
      if (flags & O_CREAT) fs.mkdirSync(host.dirname(this.#own(real)), { recursive: true });
      const fd = this.#root.open(real, flags);
      return work(fd).finally(() => fs.closeSync(fd));
    });
  }

  #stat(operation: "stat" | "lstat", path: string): Promise<api.FsStat> {
    return this.#use(operation, path, operation === "stat", (real) => {
      const stat = fs.lstatSync(real);
      return { ...kinds(stat), mode: stat.mode, size: stat.size, mtime: stat.mtime, dev: stat.dev, ino: stat.ino };
    });
  }

  stat(path: string): Promise<api.FsStat> {
    return this.#stat("stat", path);
  }

  lstat(path: string): Promise<api.FsStat> {
    return this.#stat("lstat", path);
  }

  exists(path: string): Promise<boolean> {
    return this.stat(path).then(Boolean, () => false);
  }

  readFileBuffer(path: string): Promise<Uint8Array> {
    return this.#withFile(path, O_RDONLY, async (fd) => new Uint8Array(await promisify(fs.readFile)(fd)));
  }

  protected put(path: string, bytes: Uint8Array, append: boolean): Promise<void> {
    const flags = O_WRONLY | O_CREAT | (append ? O_APPEND : O_TRUNC);
    return this.#withFile(path, flags, (fd) => promisify(fs.writeFile)(fd, bytes));
  }

  readdirWithFileTypes(path: string): Promise<api.DirentEntry[]> {
    return this.#use("scandir", path, true, (real) => {
      const entries = fs.readdirSync(real, { withFileTypes: true }).map((entry) => ({ name: entry.name, ...kinds(entry) }));
      return entries.toSorted((a, b) => (a.name < b.name ? -1 : 1));
    });
  }

  mkdir(path: string, options?: api.MkdirOptions): Promise<void> {
    const recursive = Boolean(options?.recursive);
    return this.#use("mkdir", path, recursive, (real) => void fs.mkdirSync(this.#changing(real), { recursive }));
  }

  async rm(path: string, options?: api.RmOptions): Promise<void> {
    if (normalize(path) === "/") throw fsError("EBUSY", "rm", path);
    const removed = this.#use("rm", path, false, (real) => {
      if (!fs.lstatSync(real).isDirectory()) fs.unlinkSync(real);
      else if (options?.recursive) fs.rmSync(real, { recursive: true });
      else fs.rmdirSync(real);
    });
    return unless(options?.force ? ["ENOENT"] : [], removed);
  }

  protected rename(from: string, to: string): Promise<void> {
    return this.#use("mv", from, false, (real) => {
      const target = this.#changing(this.#root.locate(to, false));
      fs.renameSync(this.#changing(real), target);
      this.#links.moved(real, target);
    });
  }

  /** Set-user and set-group bits are not the script's to give on the host. */
  async chmod(path: string, mode: number): Promise<void> {
    if (mode & 0o6000) throw fsError("EPERM", "chmod", path);
    return this.#use("chmod", path, true, (real) => fs.chmodSync(this.#own(real), mode & 0o1777));
  }

  /** An absolute target is stored as a relative one. One that the host's programs could follow out of the root is refused. */
  async symlink(target: string, linkPath: string): Promise<void> {
    if (!this.#root.allowSymlinks) throw fsError("EPERM", "symlink", linkPath);
    return this.#use("symlink", linkPath, false, (real) => {
      const dir = dirname(this.#root.inside(real) ?? "/");
      const stored = target.startsWith("/") ? relative(dir, normalize(target)) : target;
      const names = stored.split(host.sep === "/" ? "/" : /[\\/]/).filter((name) => name && name !== ".");
      // A `..` after a name climbs from wherever that name leads.
      const climbs = names.lastIndexOf("..") + 1;
      const staysInside = climbs <= dir.split("/").filter(Boolean).length && names.slice(0, climbs).every((name) => name === "..");
      if (!staysInside || host.isAbsolute(stored)) throw fsError("EPERM", "symlink", linkPath);
      fs.symlinkSync(stored, this.#changing(real));
    });
  }

  link(existingPath: string, newPath: string): Promise<void> {
    return this.#use("link", existingPath, true, (real) =>
      this.#links.link(this.#changing(real), this.#changing(this.#root.locate(newPath, false))),
    );
  }

  readlink(path: string): Promise<string> {
    return this.#use("readlink", path, false, (real) => this.#root.target(real));
  }

  realpath(path: string): Promise<string> {
    return this.#use("realpath", path, true, (real) => {
      fs.lstatSync(real);
      return this.#root.inside(real) ?? "/";
    });
  }

  utimes(path: string, atime: Date, mtime: Date): Promise<void> {
    return this.#use("utimes", path, true, (real) => fs.utimesSync(this.#own(real), atime, mtime));
  }

  getAllPaths(): string[] {
    const [paths, dirs] = [["/"], [""]];
    for (const dir of dirs) {
      for (const entry of fs.readdirSync(this.#root.dir + dir, { withFileTypes: true })) {
        paths.push(`${dir}/${entry.name}`);
        if (entry.isDirectory()) dirs.push(`${dir}/${entry.name}`);
      }
    }
    return paths;
  }
}
