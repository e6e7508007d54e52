// `Bash`: a filesystem, an environment, commands and limits that scripts run among.

import { BashTool } from "./bash-tool.js";
import type { BashToolOptions } from "./bash-tool.js";
import { fromReport, fromTrap } from "./call.js";
import { prepare } from "./commands.js";
import type * as abi from "./engine/abi.js";
import { Trap, unwrap } from "./engine/machine.js";
import { InMemoryFs } from "./fs/memory.js";
import { resolvePath } from "./fs/paths.js";
import { StoredFs } from "./fs/stored.js";
import { Runner } from "./runner.js";
import type { Launch } from "./runner.js";
import { Session } from "./session.js";
import { toSetup } from "./setup.js";
import type { BashOptions } from "./setup.js";
import { Snapshot } from "./snapshot.js";
import type * as api from "./types.js";

const afresh: Launch<abi.Report> = (_, shell, request) => shell.exec(request);

/** Each call starts a new shell, so only files carry over. Calls may run at the same time. */
export class Bash {
  readonly fs: api.IFileSystem;
  #runner: Runner;

  constructor(options: BashOptions = {}) {
    const setup = toSetup(options);
    this.fs = options.fs ?? new InMemoryFs(options.files);
    this.#runner = new Runner(setup, this.fs);
  }

  /** Runs a script as `bash -c` would. It rejects only for a mistake in the options. */
  exec(script: string | Uint8Array, options: api.ExecOptions = {}): Promise<api.BashExecResult> {
    return this.#call(script, options, afresh);
  }

  /** A shell that keeps its variables, functions, options and directory from call to call. */
  session(): Session {
    return new Session(this.getCwd(), (script, options, launch) => this.#call(script, options, launch));
  }

  /** Adds a command, in place of any other of its name. Calls that are under way do not get it. */
  registerCommand(command: api.CustomCommand): void {
    this.#runner.register(command.name, prepare(command));
  }

  /** The files as they are now. */
  async snapshot(): Promise<Snapshot> {
    this.#runner.requireOwnFiles("a snapshot");
    const disk = await this.#runner.store.disk();
    const shell = this.#runner.shell(disk);
    return new Snapshot(disk.machine, disk.machine.enter(() => shell.snapshot()));
  }

  /** Makes the files what a snapshot holds, or what one saved. A saved delta is put on top of them. */
  async restore(from: Snapshot | Uint8Array): Promise<void> {
    this.#runner.requireOwnFiles("restoring");
    const snapshot = from instanceof Snapshot ? from : await (await this.snapshot()).load(from);
    const { machine, volume } = await this.#runner.store.disk();
    const files = snapshot.in(machine);
    unwrap(machine.enter(() => volume.restore(files)));
  }

  /** A `Bash` with the same settings and a copy of the files, and a memory limit of its own. */
  async fork(): Promise<Bash> {
    this.#runner.requireOwnFiles("a fork");
    const { store, setup, traits } = this.#runner;
    const fork = new Bash({ fs: new StoredFs({ hasOwnRoot: true, ...traits }) });
    fork.#runner = new Runner(setup, fork.fs);
    await fork.#runner.store.copy(store);
    return fork;
  }

  /** What `schema NAME` prints in a script: with no name, the list of commands. An unknown name gives `undefined`. */
  async schema(name = ""): Promise<Record<string, unknown> | undefined> {
    const [words, disk] = [String(name), await this.#runner.store.disk()];
    const shell = this.#runner.shell(disk);
    const document = await disk.machine.run(() => shell.schema(words));
    return document === undefined ? undefined : (JSON.parse(document) as Record<string, unknown>);
  }

  /** This as the one tool `bash`, for a model. */
  asTool(options: BashToolOptions = {}): Promise<BashTool> {
    return BashTool.create(this.#runner, options);
  }

  async readFile(path: string): Promise<string> {
    const at = resolvePath(this.getCwd(), path);
    try {
      return await this.fs.readFile(at);
    } catch (error) {
      return this.#runner.readScratch(at, error);
    }
  }

  async writeFile(path: string, content: api.FileContent): Promise<void> {
    return this.fs.writeFile(resolvePath(this.getCwd(), path), content);
  }

  getCwd(): string {
    return this.#runner.setup.cwd;
  }

  getEnv(): Record<string, string> {
    return { PWD: this.getCwd(), ...this.#runner.setup.env };
  }

  async #call(script: string | Uint8Array, options: api.ExecOptions, launch: Launch<abi.Report>): Promise<api.BashExecResult> {
    const { logger } = this.#runner.setup;
    const failures: api.Notice[] = [];
    logger?.info("exec", { command: script });
    let report: abi.Report;
    try {
      report = await this.#runner.run(script, options, launch, failures);
    } catch (error) {
      if (!(error instanceof Trap)) throw error;
      report = fromTrap(error);
    }
    report.notices.push(...failures);
    const result = fromReport(report, () => ({ ...(!options.replaceEnv && this.getEnv()), ...options.env }));
    if (result.stdout && !options.onStdout) logger?.debug("stdout", { output: result.stdout });
    if (result.stderr && !options.onStderr) logger?.info("stderr", { output: result.stderr });
    logger?.info("exit", { exitCode: result.exitCode });
    return result;
  }
}
