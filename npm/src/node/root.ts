// A directory of the host, and the one check that no path leads out of it.

import * as fs from "node:fs";
import * as host from "node:path";
import { codeOf, fsError } from "../errors.js";
import { normalize } from "../fs/paths.js";
import { checkAmount } from "../limits.js";

export interface RootOptions {
  /** The directory of the host. */
  root: string;
  /** The largest file that may be read, or 0 for any. Default: 10 MiB. */
  maxFileReadSize?: number;
  /** Whether symbolic links may be followed and made. They never lead out of `root`. Default: false. */
  allowSymlinks?: boolean;
}

export const ROOT_OPTIONS = ["root", "maxFileReadSize", "allowSymlinks"];

/** Node's errors name the host's path, which is none of a script's business. */
export function rename(error: unknown, operation: string, path: string): Error {
  return fsError(codeOf(error) ?? "EIO", operation, path);
}

export class Root {
  readonly dir: string;
  readonly allowSymlinks: boolean;
  #largest: number;

  constructor(owner: string, { root, maxFileReadSize = 10 * 2 ** 20, allowSymlinks = false }: RootOptions) {
    checkAmount("maxFileReadSize", maxFileReadSize);
    const stat = fs.statSync(root, { throwIfNoEntry: false });
    if (!stat?.isDirectory()) throw new Error(`${owner} root ${stat ? "is not a directory" : "does not exist"}`);
    this.dir = fs.realpathSync.native(root);
    this.allowSymlinks = allowSymlinks;
    this.#largest = maxFileReadSize || Infinity;
  }

  /** The path from the root of a real path of the host, if it lies inside. */
  inside(real: string): string | undefined {
    const relative = host.relative(this.dir, real);
    const isOutside = host.isAbsolute(relative) || relative.split(host.sep)[0] === "..";
    return isOutside ? undefined : normalize(relative.replaceAll(host.sep, "/"));
  }

  /** The host's path for `path` as it is spelled, with slashes on every system. */
  place(path: string): string {
    return host.join(this.dir, path).replaceAll(host.sep, "/");
  }

  /** The host's path for `path`, with no link in it but, unless `follow`, its last name. It need not exist. */
  locate(path: string, follow: boolean): string {
    const names = normalize(path).split("/").filter(Boolean);
    let real = this.dir;
    for (const [index, name] of names.entries()) {
      real = host.join(real, name);
      const isFollowed = follow || index < names.length - 1;
      if (isFollowed && fs.lstatSync(real, { throwIfNoEntry: false })?.isSymbolicLink()) {
        if (!this.allowSymlinks) throw fsError("EACCES", "open", path);
        real = fs.realpathSync.native(real);
      }
      if (this.inside(real) === undefined) throw fsError("EACCES", "open", path);
    }
    return real;
  }

  /** A link's target, from the link's own directory, so that it holds wherever the root is mounted. */
  target(link: string): string {
    const target = fs.readlinkSync(link);
    const real = host.resolve(host.dirname(link), target);
    if (!this.allowSymlinks || this.inside(real) === undefined) throw fsError("EACCES", "readlink", "");
    return (host.isAbsolute(target) ? host.relative(host.dirname(link), real) || "." : target).replaceAll(host.sep, "/");
  }

  /** Opens a regular file. Anything else, such as a FIFO, could block the process. */
  open(real: string, flags: number): number {
    const { O_NOFOLLOW = 0, O_NONBLOCK = 0, O_WRONLY } = fs.constants;
    const fd = fs.openSync(real, flags | O_NOFOLLOW | O_NONBLOCK, 0o644);
    const stat = fs.fstatSync(fd);
    const isTooLarge = !(flags & O_WRONLY) && stat.size > this.#largest;
    if (stat.isFile() && !isTooLarge) return fd;
    fs.closeSync(fd);
    throw fsError(stat.isDirectory() ? "EISDIR" : stat.isFile() ? "EFBIG" : "EACCES", "open", "");
  }
}
