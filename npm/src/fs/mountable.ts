// Several filesystems as one.

import { codeOf, fsError, refuseOthers } from "../errors.js";
import type * as api from "../types.js";
import { BaseFs, hasFile, hostRoots, placeOnHost, showsHost, unless } from "./base.js";
import { InMemoryFs } from "./memory.js";
import { dirname, lineage, namesToward, normalize, relative, resolvePath, within } from "./paths.js";

export interface MountConfig {
  mountPoint: string;
  filesystem: api.IFileSystem;
}

export interface MountableFsOptions {
  /** What holds the paths outside every mount. Default: a new `InMemoryFs`. */
  base?: api.IFileSystem;
  mounts?: MountConfig[];
}

interface Route {
  fs: api.IFileSystem;
  /** Its mount point, which is empty for the base. */
  at: string;
  path: string;
}

const DIRECTORY = { isFile: false, isDirectory: true, isSymbolicLink: false };

/** Filesystems at paths of another. Mounts may come and go between calls, and do not nest. */
export class MountableFs extends BaseFs {
  #base: api.IFileSystem;
  #mounts = new Map<string, api.IFileSystem>();

  constructor(options: MountableFsOptions = {}) {
    refuseOthers("MountableFs", options, ["base", "mounts"]);
    super();
    this.#base = options.base ?? new InMemoryFs();
    options.mounts?.forEach(({ mountPoint, filesystem }) => this.mount(mountPoint, filesystem));
  }

  mount(mountPoint: string, filesystem: api.IFileSystem): void {
    const at = normalize(mountPoint);
    const refusal = (reason: string): Error => new Error(`Cannot mount at '${mountPoint}': ${reason}`);
    if (/(^|\/)\.\.?(\/|$)/.test(mountPoint)) throw refusal("it has a '.' or '..' in it");
    if (at === "/") throw refusal("the root is the base filesystem");
    for (const other of this.#mounts.keys()) {
      if (other !== at && (within(other, at) ?? within(at, other))) throw refusal(`it overlaps the mount at '${other}'`);
    }
    this.#mounts.set(at, filesystem);
  }

  unmount(mountPoint: string): void {
    if (!this.#mounts.delete(normalize(mountPoint))) throw new Error(`No filesystem mounted at '${mountPoint}'`);
  }

  getMounts(): readonly MountConfig[] {
    return [...this.#mounts].map(([mountPoint, filesystem]) => ({ mountPoint, filesystem }));
  }

  isMountPoint(path: string): boolean {
    return this.#mounts.has(normalize(path));
  }

  #route(given: string): Route {
    const normal = normalize(given);
    for (const [at, fs] of this.#mounts) {
      const path = within(at, normal);
      if (path) return { fs, at, path };
    }
    return { fs: this.#base, at: "", path: normal };
  }

  /** @internal */
  override hostRoots(): string[] {
    return [["", this.#base] as const, ...this.#mounts].flatMap(([at, fs]) => hostRoots(fs).map((root) => normalize(at + root)));
  }

  /** @internal */
  override showsHost(): boolean {
    return [this.#base, ...this.#mounts.values()].some(showsHost);
  }

  /** @internal */
  override hasFile(path: string): boolean {
    const route = this.#route(path);
    return hasFile(route.fs, route.path);
  }

  /** @internal */
  override placeOnHost(path: string): string | undefined {
    const route = this.#route(path);
    return placeOnHost(route.fs, route.path);
  }

  /** Whether `path` is a mount point or above one, and so is a directory whatever any filesystem says. */
  #leadsToMount(path: string): boolean {
    return [...this.#mounts.keys()].some((at) => within(normalize(path), at));
  }

  async #use<T>(path: string, work: (fs: api.IFileSystem, path: string) => Promise<T>): Promise<T> {
    const route = this.#route(path);
    return work(route.fs, route.path);
  }

  async #stat(method: "stat" | "lstat", path: string): Promise<api.FsStat> {
    const route = this.#route(path);
    try {
      const stat = await route.fs[method](route.path);
      const identity = stat.identity ?? (stat.ino ? `${stat.dev}:${stat.ino}` : undefined);
      return { ...stat, identity: identity && `${route.at}:${identity}` };
    } catch (error) {
      if (codeOf(error) !== "ENOENT" || !this.#leadsToMount(path)) throw error;
      return { ...DIRECTORY, mode: 0o755, size: 0, mtime: new Date(0) };
    }
  }

  stat(path: string): Promise<api.FsStat> {
    return this.#stat("stat", path);
  }

  lstat(path: string): Promise<api.FsStat> {
    return this.#stat("lstat", path);
  }

  async exists(path: string): Promise<boolean> {
    return this.#leadsToMount(path) || this.#use(path, (fs, at) => fs.exists(at));
  }

  override async readdir(path: string): Promise<string[]> {
    const listed = await unless(this.#leadsToMount(path) ? ["ENOENT"] : [], this.#use(path, (fs, at) => fs.readdir(at)));
    return [...new Set([...(listed ?? []), ...namesToward(normalize(path), this.#mounts.keys())])].toSorted();
  }

  async readdirWithFileTypes(path: string): Promise<api.DirentEntry[]> {
    const entries: api.DirentEntry[] = [];
    for (const name of await this.readdir(path)) {
      const { isFile, isDirectory, isSymbolicLink } = await this.lstat(`${path}/${name}`);
      entries.push({ name, isFile, isDirectory, isSymbolicLink });
    }
    return entries;
  }

  readFileBuffer(path: string): Promise<Uint8Array> {
    return this.#use(path, (fs, at) => fs.readFileBuffer(at));
  }

  readlink(path: string): Promise<string> {
    return this.#use(path, (fs, at) => fs.readlink(at));
  }

  async realpath(path: string): Promise<string> {
    if (this.#leadsToMount(path)) return normalize(path);
    const route = this.#route(path);
    return normalize(route.at + (await route.fs.realpath(route.path)));
  }

  protected put(path: string, bytes: Uint8Array, append: boolean): Promise<void> {
    return this.#use(path, (fs, at) => (append ? fs.appendFile(at, bytes) : fs.writeFile(at, bytes)));
  }

  async mkdir(path: string, options?: api.MkdirOptions): Promise<void> {
    if (this.#leadsToMount(path)) {
      if (!options?.recursive) throw fsError("EEXIST", "mkdir", path);
      return;
    }
    const parent = resolvePath(path, "..");
    if (this.#leadsToMount(parent) && !this.isMountPoint(parent)) await this.#base.mkdir(parent, { recursive: true });
    return this.#use(path, (fs, at) => fs.mkdir(at, options));
  }

  async rm(path: string, options?: api.RmOptions): Promise<void> {
    if (this.#leadsToMount(path)) throw fsError("EBUSY", "rm", path);
    return this.#use(path, (fs, at) => fs.rm(at, options));
  }

  #together(operation: string, from: string, to: string): [api.IFileSystem, string, string] {
    const [source, target] = [this.#route(from), this.#route(to)];
    if (source.at !== target.at) throw fsError("EXDEV", operation, from);
    return [source.fs, source.path, target.path];
  }

  protected async rename(from: string, to: string): Promise<void> {
    if (this.#leadsToMount(from)) throw fsError("EBUSY", "mv", from);
    const [fs, source, target] = this.#together("mv", from, to);
    return fs.mv(source, target);
  }

  async link(existingPath: string, newPath: string): Promise<void> {
    const [fs, source, target] = this.#together("link", existingPath, newPath);
    return fs.link(source, target);
  }

  chmod(path: string, mode: number): Promise<void> {
    return this.#use(path, (fs, at) => fs.chmod(at, mode));
  }

  symlink(target: string, linkPath: string): Promise<void> {
    return this.#use(linkPath, (fs, at) => {
      // A directory of the host would take an absolute target to start at its own root.
      const isRebased = target.startsWith("/") && hostRoots(fs).length > 0;
      return fs.symlink(isRebased ? relative(dirname(linkPath), normalize(target)) : target, at);
    });
  }

  utimes(path: string, atime: Date, mtime: Date): Promise<void> {
    return this.#use(path, (fs, at) => fs.utimes(at, atime, mtime));
  }

  /** A filesystem that has no `getAllPaths` adds only its mount point. */
  getAllPaths(): string[] {
    const mounted = [...this.#mounts].flatMap(([at, fs]) => [
      ...lineage(at),
      ...(fs.getAllPaths?.() ?? []).map((path) => normalize(at + path)),
    ]);
    return [...new Set([...(this.#base.getAllPaths?.() ?? []), ...mounted])].toSorted();
  }
}
