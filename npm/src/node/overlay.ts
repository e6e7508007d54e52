// A copy-on-write view of a directory of the host.

import * as fs from "node:fs";
import * as host from "node:path";
import type { Described } from "../engine/abi.js";
import { refuseOthers } from "../errors.js";
import { unreachable } from "../fs/backend.js";
import { normalize, within } from "../fs/paths.js";
import { StoredFs } from "../fs/stored.js";
import type { Use } from "../fs/tree.js";
import { Listings } from "./listings.js";
import { ROOT_OPTIONS, Root, rename } from "./root.js";
import type { RootOptions } from "./root.js";

export interface OverlayFsOptions extends RootOptions {
  /** Where the directory appears. Default: `/home/user/project`. */
  mountPoint?: string;
  /** Whether every change fails. */
  readOnly?: boolean;
  /** How many bytes the changes and the calls that run among them may hold. Default and most: 1 GiB. */
  maxMemoryBytes?: number;
}

/** Reads come from the host, and changes stay in memory. Each call of a script or a method sees the host's edits. */
export class OverlayFs extends StoredFs {
  #mountPoint: string;
  #root: Root;

  constructor(options: OverlayFsOptions) {
    refuseOthers("OverlayFs", options, [...ROOT_OPTIONS, "mountPoint", "readOnly", "maxMemoryBytes"]);
    const root = new Root("OverlayFs", options);
    const at = normalize(options.mountPoint ?? "/home/user/project");
    const listings = new Listings(root.dir);
    super({ memory: options.maxMemoryBytes, readOnly: options.readOnly, hasOwnRoot: at !== "/", takeStale: watch(at, listings) });
    this.#mountPoint = at;
    this.#root = root;
    const { mode, mtimeMs } = fs.statSync(root.dir);
    this.seed(at, ({ machine, volume }) => volume.overlay(at, machine.port(new Lower(root, listings)), mode & 0o7777, mtimeMs));
  }

  getMountPoint(): string {
    return this.#mountPoint;
  }

  /** @internal */
  override showsHost(): boolean {
    return true;
  }

  /** @internal */
  override placeOnHost(path: string): string | undefined {
    const inner = within(this.#mountPoint, path);
    return inner && this.#root.place(inner);
  }
}

function watch(mountPoint: string, listings: Listings): (use: Use) => boolean {
  return ({ operation, path }) => {
    const inner = within(mountPoint, path);
    return inner !== undefined && listings.takeStale(inner, operation);
  };
}

/** What the module reads the directory through. It answers at once, which `getAllPaths` needs, in small pieces. */
class Lower {
  #root: Root;
  #listings: Listings;

  constructor(root: Root, listings: Listings) {
    this.#root = root;
    this.#listings = listings;
  }

  #use<T>(path: string, follow: boolean, work: (real: string) => T): T {
    try {
      return work(this.#root.locate(path, follow));
    } catch (error) {
      throw rename(error, "open", path);
    }
  }

  #mayFollow(link: string): boolean {
    try {
      return Boolean(this.#root.target(link));
    } catch {
      return false;
    }
  }

  /** A link that may not be followed is listed as something that cannot be opened. */
  #describe(real: string, stat: fs.Stats): Described {
    const isLink = stat.isSymbolicLink() && this.#mayFollow(real);
    const kind = stat.isFile() ? "file" : stat.isDirectory() ? "directory" : isLink ? "symlink" : "other";
    const { size, mode, mtimeMs: modified } = stat;
    return { name: host.basename(real), kind, size, mode: mode & 0o7777, modified, identity: undefined };
  }

  stat(path: string): Described {
    return this.#use(path, false, (real) => this.#describe(real, fs.lstatSync(real)));
  }

  list(path: string): Described[] {
    return this.#use(path, true, (dir) =>
      this.#listings.list(dir).flatMap(([name, stat]) => (stat ? this.#describe(host.join(dir, name), stat) : (unreachable(name) ?? []))),
    );
  }

  placeOnHost(path: string): string {
    return this.#root.place(path);
  }

  readLink(path: string): string {
    return this.#use(path, false, (real) => this.#root.target(real));
  }

  read(path: string, offset: number, length: number): Uint8Array {
    return this.#use(path, true, (real) => {
      const fd = this.#root.open(real, fs.constants.O_RDONLY);
      try {
        const bytes = new Uint8Array(length);
        return bytes.subarray(0, fs.readSync(fd, bytes, 0, length, offset));
      } finally {
        fs.closeSync(fd);
      }
    });
  }
}
