// Tells whether the host has changed what an overlay has listed.
//
// The module lists each directory afresh in each call. Between calls it keeps its listings, and to drop them before
// every `lstat` would make a walk of a directory take quadratic time.

import * as fs from "node:fs";
import * as host from "node:path";

function describe(real: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(real, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

function version(stat: fs.Stats | undefined): string | undefined {
  return stat && `${stat.ino} ${stat.mode} ${stat.size} ${stat.mtimeMs} ${stat.ctimeMs}`;
}

export class Listings {
  #root: string;
  /** The versions in each directory when it was first listed, since the listings were last dropped. None are kept until someone asks. */
  #seen: Map<string, Map<string, string | undefined>> | undefined;

  constructor(root: string) {
    this.#root = root;
  }

  /** The entries of a directory, by its path on the host. */
  list(dir: string): [name: string, stat: fs.Stats | undefined][] {
    const stat = (name: string): fs.Stats | undefined => fs.lstatSync(host.join(dir, name), { throwIfNoEntry: false });
    const entries = fs.readdirSync(dir).map((name): [string, fs.Stats | undefined] => [name, stat(name)]);
    // A fork lists by itself, and its newer listing must not vouch for an older one.
    if (this.#seen && !this.#seen.has(dir)) this.#seen.set(dir, new Map(entries.map(([name, found]) => [name, version(found)])));
    return entries;
  }

  /** Whether an operation on a path from the root would rely on something stale. If so, the caller must drop all listings. */
  takeStale(path: string, operation: string): boolean {
    const isStale = this.#isStale(path.split("/").filter(Boolean), operation);
    if (isStale) this.#seen = new Map();
    return isStale;
  }

  #isStale(names: string[], operation: string): boolean {
    if (!this.#seen) return true;
    let real = this.#root;
    for (const [index, name] of names.entries()) {
      const seen = this.#seen.get(real);
      real = host.join(real, name);
      const stat = describe(real);
      if (seen && seen.get(name) !== version(stat)) return true;
      // Where a link leads is for the module to say.
      if (stat?.isSymbolicLink()) return index < names.length - 1 || (operation !== "lstat" && operation !== "readlink");
      if (!stat?.isDirectory()) return false;
    }
    const seen = this.#seen.get(real);
    if (!seen || (operation !== "scandir" && operation !== "rm")) return false;
    try {
      const now = fs.readdirSync(real);
      return now.length !== seen.size || now.some((name) => !seen.has(name));
    } catch {
      return true;
    }
  }
}
