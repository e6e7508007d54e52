// Keeps a change from going through a hard link to a file outside the root, as in pnpm's store.

import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import * as host from "node:path";

const { COPYFILE_EXCL, COPYFILE_FICLONE } = fs.constants;

function describe(real: string): fs.BigIntStats | undefined {
  try {
    return fs.lstatSync(real, { bigint: true });
  } catch {
    return undefined;
  }
}

function identity(stat: fs.BigIntStats | undefined): string | undefined {
  return stat && `${stat.dev}:${stat.ino}`;
}

/** Nothing says where a file's other names are, so only those that were made here are known to lie inside. */
export class HardLinks {
  /** For each file that was linked here, the host's paths that it had inside the root. Some may have gone since. */
  #names = new Map<string | undefined, Set<string>>();

  link(from: string, to: string): void {
    fs.linkSync(from, to);
    const file = identity(describe(to));
    this.#names.set(file, (this.#names.get(file) ?? new Set<string>()).add(from).add(to));
  }

  /** Follows a file or directory that has been moved. */
  moved(from: string, to: string): void {
    for (const names of this.#names.values()) {
      const beneath = [...names].filter((name) => name === from || name.startsWith(from + host.sep));
      for (const name of beneath) {
        names.delete(name);
        names.add(to + name.slice(from.length));
      }
    }
  }

  /** Replaces a file by a copy if it has a name that may lie outside. Call it before each change in place. */
  unshare(real: string): void {
    const stat = describe(real);
    if (!stat?.isFile() || stat.nlink <= 1n) return;
    const file = identity(stat);
    const inside = [...(this.#names.get(file) ?? [])].filter((name) => identity(describe(name)) === file);
    if (inside.length >= stat.nlink) return;

    const scratch = host.join(host.dirname(real), `.hermitsh-${randomUUID()}`);
    try {
      fs.copyFileSync(real, scratch, COPYFILE_EXCL | COPYFILE_FICLONE);
      fs.chmodSync(scratch, Number(stat.mode) & 0o1777);
      fs.utimesSync(scratch, Number(stat.atimeNs) / 1e9, Number(stat.mtimeNs) / 1e9);
      fs.renameSync(scratch, real);
    } finally {
      fs.rmSync(scratch, { force: true });
    }
  }
}
