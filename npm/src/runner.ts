// The shell of a `Bash` in an instance, and the calls that run in it.

import { FILES_LOST, toRequest } from "./call.js";
import type * as abi from "./engine/abi.js";
import { Trap, unwrap } from "./engine/machine.js";
import type { Machine } from "./engine/machine.js";
import { Store } from "./engine/store.js";
import type { Disk } from "./engine/store.js";
import { codeOf, messageOf } from "./errors.js";
import { passThrough } from "./fs/backend.js";
import { hostRoots } from "./fs/base.js";
import { StoredFs } from "./fs/stored.js";
import type { Traits } from "./fs/stored.js";
import { TreeFs } from "./fs/tree.js";
import { approving, auditing, toRights } from "./policy.js";
import { toSettings } from "./setup.js";
import type { Setup } from "./setup.js";
import type * as api from "./types.js";

const OPTIONS = ["onStdout", "onStderr", "rollback", "permissions", "dryRun"];

/** Starts a call on an instance. */
export type Launch<T> = (machine: Machine, shell: abi.Shell, request: abi.Request) => abi.Task<T>;

/** Gives a filesystem what a shell needs to find there. It keeps this edit, which must not keep a `Runner`. */
function install(store: Store, layout: abi.Layout, cwd: string): void {
  store.need(cwd, ({ volume }) => volume.install(layout, cwd));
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
  /** What the filesystem is like, unless scripts reach it through its methods. */
  readonly traits: Traits | undefined;
  #layout: abi.Layout;
  /** How many of the store's losses a result has told of. */
  #told: number;
  #setup: Setup;
  /** The filesystem, if scripts reach it through its methods. */
  #foreign: api.IFileSystem | undefined;
  #attached: { disk: Disk; setup: Setup; shell: abi.Shell } | undefined;

  constructor(setup: Setup, fs: api.IFileSystem) {
    const own = StoredFs.direct(fs);
    this.store = own?.store ?? new Store();
    this.traits = own?.traits;
    this.#told = this.store.losses;
    this.#setup = setup;
    this.#foreign = own ? undefined : fs;
    // Scripts that start in the root directory take it for their project.
    const isListed = own?.traits.hasOwnRoot && setup.cwd !== "/";
    this.#layout = isListed ? "listed" : hostRoots(fs).includes("/") ? "hidden-with-tmp" : "hidden";
    install(this.store, this.#layout, setup.cwd);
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
    if (isNew && this.#foreign) passThrough(disk, this.#foreign, memory);
    this.#attached = { disk, setup, shell };
    return shell;
  }

  /** Reads a file that scripts keep in a `/tmp` that is not the filesystem's, or throws what the filesystem did. */
  async readScratch(path: string, error: unknown): Promise<string> {
    if (this.#layout !== "hidden-with-tmp" || !path.startsWith("/tmp/") || !/^ENO(ENT|TDIR)$/.test(codeOf(error) ?? "")) throw error;
    const { machine, files } = await this.store.disk();
    return new TreeFs(async () => ({ machine, files, isOpen: () => true })).readFile(path);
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
    const [{ onStdout, onStderr }, { approver, audit, schemas }] = [options, this.#setup];
    function complain(message: string): void {
      const isTold = failures.some((notice) => notice.message.split(":")[0] === message.split(":")[0]);
      if (!isTold) failures.push({ kind: "host", message });
    }
    if (onStdout) request.stdout = machine.port(sink(onStdout, complain));
    if (onStderr) request.stderr = machine.port(sink(onStderr, complain));
    if (approver) request.approver = machine.port(approving(approver, schemas, complain));
    if (audit) request.auditor = machine.port(auditing(audit, schemas, complain));
    const { losses } = this.store;
    if (this.#told < losses) failures.push({ kind: "host", message: "the WebAssembly instance trapped earlier", hint: FILES_LOST });
    this.#told = losses;
    try {
      return await machine.run(() => launch(machine, shell, request), options.signal);
    } catch (error) {
      if (error instanceof Trap) this.#told = losses + 1;
      throw error;
    }
  }
}
