// A filesystem that has an instance of its own, in which scripts can run.

import { encode } from "../bytes.js";
import { MOST_MEMORY, Store } from "../engine/store.js";
import type { Edit } from "../engine/store.js";
import { fsError } from "../errors.js";
import { checkAmount } from "../limits.js";
import type * as api from "../types.js";
import { lineage, normalize } from "./paths.js";
import { TreeFs } from "./tree.js";
import type { Use } from "./tree.js";

export type Metadata = Omit<api.FileInit, "content">;

/** @internal */
export interface Traits {
  memory?: number | undefined;
  readOnly?: boolean | undefined;
  /** Whether the root directory is not the host's, and so may hold the standard files. */
  hasOwnRoot: boolean;
  /** Whether the host has changed what an operation needs since it was listed. If so, all is listed again. */
  takeStale?: ((use: Use) => boolean) | undefined;
}

/** The methods through which a subclass could want to see what scripts do. */
const OBSERVABLE = [
  "readFile", "readFileBuffer", "readFileBytes", "writeFile", "appendFile", "exists", "stat", "lstat", "mkdir",
  "readdir", "readdirWithFileTypes", "rm", "cp", "mv", "chmod", "symlink", "link", "readlink", "utimes",
] as const;

export class StoredFs extends TreeFs {
  #store: Store;
  #traits: Traits;

  /** @internal */
  constructor(traits: Traits) {
    const store = new Store();
    super(async (use) => {
      if (use.changing && traits.readOnly) return undefined;
      const { machine, volume, files } = await store.disk();
      if (traits.takeStale?.(use)) machine.enter(() => volume.refresh());
      return { machine, files, isOpen: () => true };
    });
    this.#store = store;
    this.#traits = traits;
    checkAmount("the memory limit", traits.memory);
    const memory = Math.min(traits.memory ?? Infinity, MOST_MEMORY);
    store.seed("/", ({ volume }) => volume.setMemory(memory));
  }

  /** The instance behind `fs`, unless scripts must go through its methods, as when one is overridden. @internal */
  static direct(fs: api.IFileSystem): { store: Store; traits: Traits } | undefined {
    if (!(#store in fs) || fs.#traits.readOnly) return undefined;
    if (OBSERVABLE.some((method) => fs[method] !== TreeFs.prototype[method])) return undefined;
    return { store: fs.#store, traits: fs.#traits };
  }

  /** Makes an edit that is among the files that this starts with. @internal */
  protected seed(path: string, edit: Edit): void {
    this.#store.seed(path, edit);
  }

  /** @internal */
  protected fileEdit(path: string, content: Uint8Array | api.LazyFileProvider, metadata: Metadata = {}): Edit {
    const mode = metadata.mode === undefined ? undefined : metadata.mode & 0o7777;
    const [{ size }, modified] = [metadata, metadata.mtime?.getTime()];
    if (size !== undefined && !(Number.isSafeInteger(size) && size >= 0)) throw new RangeError(`the size of ${path} must be a count of bytes`);
    if (typeof content !== "function") return ({ volume }) => volume.file(path, content, mode, modified);
    // The user's code must not run while the module is on the stack.
    const load = (): Promise<Uint8Array> => Promise.resolve().then(() => content()).then((loaded) => encode(loaded));
    return ({ machine, volume }) => volume.lazyFile(path, machine.port({ load }), mode, modified, size);
  }

  #editNow(path: string, make: (path: string) => Edit): void {
    if (this.#traits.readOnly) throw fsError("EROFS", "write", path);
    const normal = normalize(path);
    this.#store.edit(normal, make(normal));
  }

  /** Puts a file at `path` at once, making its parents. */
  writeFileSync(path: string, content: api.FileContent, options?: api.EncodingOption, metadata?: Metadata): void {
    const encoding = (typeof options === "string" ? options : options?.encoding) ?? undefined;
    this.#editNow(path, (at) => this.fileEdit(at, encode(content, encoding), metadata));
  }

  /** Puts a file at `path` that loads on first read. Give its `size`, or whatever needs that loads it. */
  writeFileLazy(path: string, lazy: api.LazyFileProvider, metadata?: Metadata): void {
    this.#editNow(path, (at) => this.fileEdit(at, lazy, metadata));
  }

  /** Makes a directory and those above it at once, as far as they are missing. */
  mkdirSync(path: string, _options?: { recursive: true }): void {
    this.#editNow(path, (at) => ({ volume }) => volume.directory(at));
  }

  getAllPaths(): string[] {
    const disk = this.#store.diskSync();
    if (!disk) return [...new Set(this.#store.subjects().flatMap(lineage))];
    disk.machine.enter(() => disk.volume.refresh());
    const [paths, dirs] = [["/"], [""]];
    for (const dir of dirs) {
      for (const { name, kind } of disk.machine.runSync(() => disk.files.list(`${dir}/`))) {
        paths.push(`${dir}/${name}`);
        if (kind === "directory") dirs.push(`${dir}/${name}`);
      }
    }
    return paths;
  }
}
