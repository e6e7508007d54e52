// The files at one moment.

import { encode } from "./bytes.js";
import type * as abi from "./engine/abi.js";
import type { Machine } from "./engine/machine.js";
import type { Change } from "./types.js";

/** Why saved bytes could not be loaded. Nothing has changed. */
export class LoadError extends Error {
  override name = "LoadError";
  /** `missing` is for a reference to a lazy file that the loading `Bash` was not constructed with. */
  readonly kind: "not-a-snapshot" | "newer" | "damaged" | "missing" | "too-large";

  /** @internal */
  constructor(kind: string, message: string) {
    super(`the snapshot cannot be loaded: ${message}`);
    this.kind = kind as LoadError["kind"];
  }
}

function checked(path: string): string {
  if (typeof path !== "string") throw new TypeError(`expected a path, not ${typeof path}`);
  return path;
}

/**
 * Made by `Bash.snapshot`, at a cost that does not depend on the files. It belongs to that filesystem and its forks.
 * Relative paths are from the `cwd` of that `Bash`.
 */
export class Snapshot {
  #machine: Machine;
  #own: abi.Snapshot;

  /** @internal */
  constructor(machine: Machine, own: abi.Snapshot) {
    this.#machine = machine;
    this.#own = own;
  }

  /** Its handle, which means something only in the instance that made it. @internal */
  in(machine: Machine): abi.Snapshot {
    if (machine !== this.#machine) throw new TypeError("the snapshot is of another filesystem; save() it and load that");
    return this.#own;
  }

  #compare<T>(base: Snapshot, start: (base: abi.Snapshot) => abi.Task<T>): Promise<T> {
    if (!(base instanceof Snapshot)) throw new TypeError("expected a snapshot to compare with");
    const earlier = base.in(this.#machine);
    return this.#machine.run(() => start(earlier));
  }

  /** The files as they were before the filesystem was first used. */
  initial(): Snapshot {
    return new Snapshot(this.#machine, this.#machine.enter(() => this.#own.initial()));
  }

  /** The same files, but for one file or directory, which is as in `initial`. */
  async reverted(path: string): Promise<Snapshot> {
    const at = checked(path);
    return new Snapshot(this.#machine, await this.#machine.run(() => this.#own.reverted(at)));
  }

  /** The contents of one of its files. */
  async read(path: string): Promise<Uint8Array> {
    const at = checked(path);
    return this.#machine.run(() => this.#own.read(at));
  }

  /** What has changed since `base`, as a call would list it. No file is loaded. */
  async changes(base: Snapshot): Promise<Change[]> {
    return this.#compare(base, (earlier) => this.#own.changes(earlier));
  }

  /** What has changed beneath `dir` since `base`, as a patch that `git apply` takes in that directory. */
  async patch(base: Snapshot, dir = "."): Promise<Uint8Array> {
    const at = checked(dir);
    return this.#compare(base, (earlier) => this.#own.patch(earlier, at));
  }

  /** All of it, in the format that the Rust library saves. A lazy file that has not loaded is saved as a reference. */
  save(): Promise<Uint8Array> {
    return this.#machine.run(() => this.#own.save());
  }

  /** How it differs from `base`, in the same format. */
  async saveDelta(base: Snapshot): Promise<Uint8Array> {
    return this.#compare(base, (earlier) => this.#own.saveDelta(earlier));
  }

  /** What saved bytes describe, to be restored. A delta is put on top of this snapshot. */
  async load(saved: Uint8Array): Promise<Snapshot> {
    if (!ArrayBuffer.isView(saved)) throw new TypeError("expected the Uint8Array that save() gave");
    const bytes = encode(saved);
    const loaded = await this.#machine.run(() => this.#own.load(bytes));
    if ("kind" in loaded) throw new LoadError(loaded.kind, loaded.message);
    return new Snapshot(this.#machine, loaded);
  }
}
