// The shell of a `Bash` in an instance, and the calls that run in it.

import { toRequest } from "./call.js";
import type * as abi from "./engine/abi.js";
import { unwrap } from "./engine/machine.js";
import type { Machine } from "./engine/machine.js";
import { Store } from "./engine/store.js";
import type { Disk } from "./engine/store.js";
import { messageOf } from "./errors.js";
import { passThrough } from "./fs/backend.js";
import { StoredFs } from "./fs/stored.js";
import { approving, auditing, toRights } from "./oversight.js";
import { toSettings } from "./setup.js";
import type { Setup } from "./setup.js";
import type * as api from "./types.js";

const OPTIONS = ["onStdout", "onStderr", "rollback", "permissions", "dryRun"];

/** Starts a call on an instance. */
export type Launch<T> = (machine: Machine, shell: abi.Shell, request: abi.Request) => abi.Task<T>;

/** Gives a filesystem what a shell needs to find there. It keeps these edits, which must not keep a `Runner`. */
function furnish(store: Store, sparing: boolean, dirs: string[]): void {
  store.need("/dev/null", ({ volume }) => volume.furnish(sparing));
  for (const dir of dirs) store.need(dir, ({ volume }) => volume.directory(dir));
}

/** A listener that throws is a reader that has gone away. */
function sink(listener: api.OutputListener, complain: (message: string) => void): object {
  async function write(chunk: Uint8Array): Promise<void> {
    try {
      // The user's code must not run while the module is on the stack.
      await undefined;
      await listener(chunk);
    } catch (error) {
      complain(`an output listener threw: ${messageOf(error)}`);
      throw Object.assign(new Error("the listener threw"), { code: "EPIPE" });
    }
  }
  return { write };
}

export class Runner {
  readonly store: Store;
  /** Whether the root directory is the filesystem's own, and so may get the standard files. */
  readonly hasOwnRoot: boolean;
  #setup: Setup;
  /** The filesystem, if scripts reach it through its methods. */
  #foreign: api.IFileSystem | undefined;
  #attached: { disk: Disk; setup: Setup; shell: abi.Shell } | undefined;

  constructor(setup: Setup, fs: api.IFileSystem) {
    const own = StoredFs.direct(fs);
    this.store = own?.store ?? new Store();
    this.hasOwnRoot = own?.hasOwnRoot ?? false;
    this.#setup = setup;
    this.#foreign = own ? undefined : fs;
    furnish(this.store, !this.hasOwnRoot, own ? [setup.cwd, "/tmp"] : []);
  }

  get setup(): Setup {
    return this.#setup;
  }

  register(name: string, command: api.Command): void {
    this.#setup = { ...this.#setup, custom: new Map(this.#setup.custom).set(name, command) };
  }

  requireOwnFiles(feature: string): void {
    if (this.#foreign) throw new TypeError(`${feature} needs an InMemoryFs or an OverlayFs`);
  }

  shell(disk: Disk): abi.Shell {
    const [attached, setup] = [this.#attached, this.#setup];
    if (attached?.disk === disk && attached.setup === setup) return attached.shell;
    const { machine, volume } = disk;
    const [{ memory }, isNew] = [setup.limits, attached?.disk !== disk];
    if (isNew && memory !== undefined) machine.enter(() => volume.setMemory(memory));
    const settings = toSettings(setup, machine, this.#foreign);
    const shell = unwrap(machine.enter(() => machine.exports.Shell.create(volume, settings)));
    if (isNew && this.#foreign) passThrough(disk, this.#foreign, [setup.cwd, "/tmp"], memory);
    this.#attached = { disk, setup, shell };
    return shell;
  }

  /** Runs a call. What the user's listeners, approver and audit throw goes into `failures`. */
  async run<T>(script: string | Uint8Array, options: api.ExecOptions, launch: Launch<T>, failures: api.Notice[]): Promise<T> {
    const request = toRequest(script, options, OPTIONS);
    if (options.rollback) this.requireOwnFiles("rollback");
    request.rollback = Boolean(options.rollback);
    request.dryRun = Boolean(options.dryRun);
    request.permissions = toRights(options.permissions);

    const disk = await this.store.disk();
    const [{ machine }, shell] = [disk, this.shell(disk)];
    const [{ onStdout, onStderr }, { approver, audit }] = [options, this.#setup];
    function complain(message: string): void {
      const isTold = failures.some((notice) => notice.message.split(":")[0] === message.split(":")[0]);
      if (!isTold) failures.push({ kind: "host", message });
    }
    if (onStdout) request.stdout = machine.port(sink(onStdout, complain));
    if (onStderr) request.stderr = machine.port(sink(onStderr, complain));
    if (approver) request.approver = machine.port(approving(approver, complain));
    if (audit) request.auditor = machine.port(auditing(audit, complain));
    return await machine.run(() => launch(machine, shell, request), options.signal);
  }
}
