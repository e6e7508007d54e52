// A filesystem's place in an instance: made on first use, and made again if the instance traps.

import type { Files, Outcome, Volume } from "./abi.js";
import { clock, timers } from "./host.js";
import { Machine, unwrap } from "./machine.js";
import { getModule, getModuleSync } from "./module.js";

export interface Disk {
  machine: Machine;
  volume: Volume;
  files: Files;
}

/** A change to the files that can be made at once, or kept until there is an instance. */
export type Edit = (disk: Disk) => Outcome<void> | void;

/** The most memory that leaves a 4 GiB address space room for what is not charged. */
export const MOST_MEMORY = 2 ** 30;

function toDisk(machine: Machine, make: () => Volume): Disk {
  const volume = machine.enter(make);
  return { machine, volume, files: machine.enter(() => volume.files()) };
}

export class Store {
  /** How many instances have trapped and been replaced. */
  losses = 0;
  #disk: Disk | undefined;
  #starting: Promise<Disk> | undefined;
  /** What every instance starts with. Forks share it. */
  #seeds: [subject: string, edit: Edit][] = [];
  #needs = new Set<string>();
  /** What was asked for while there was no instance. */
  #queued: [subject: string, edit: Edit][] = [];

  get #live(): Disk | undefined {
    return this.#disk?.machine.trap ? undefined : this.#disk;
  }

  /** Makes an edit to the path `subject`. */
  edit(subject: string, edit: Edit): void {
    if (this.#live) apply(this.#live, subject, edit);
    else this.#queued.push([subject, edit]);
  }

  /** The same, and makes it again after a trap. */
  seed(subject: string, edit: Edit): void {
    if (this.#live) apply(this.#live, subject, edit);
    this.#seeds.push([subject, edit]);
  }

  /** The same, for an edit that each `Bash` asks for, and that is kept only once. */
  need(subject: string, edit: Edit): void {
    if (!this.#needs.has(subject)) this.seed(subject, edit);
    else if (this.#live) apply(this.#live, subject, edit);
    this.#needs.add(subject);
  }

  /** The paths of the edits that wait for an instance. */
  subjects(): string[] {
    return [...this.#seeds, ...this.#queued].map(([subject]) => subject);
  }

  disk(): Disk | Promise<Disk> {
    return this.#live ?? (this.#starting ??= this.#start());
  }

  /** The same, if it can be had without waiting. */
  diskSync(): Disk | undefined {
    if (this.#live) return this.#live;
    const module = getModuleSync();
    return module && this.#adopt(Machine.startSync(module));
  }

  /** Makes this, which has not been used, a copy of `other` in that one's instance. */
  async copy(other: Store): Promise<void> {
    const { machine, volume } = await other.disk();
    [this.#seeds, this.#needs] = [other.#seeds, other.#needs];
    this.#disk = toDisk(machine, () => volume.fork());
  }

  async #start(): Promise<Disk> {
    try {
      const machine = await Machine.start(await getModule());
      return this.#live ?? this.#adopt(machine);
    } finally {
      this.#starting = undefined;
    }
  }

  /** An edit that fails is reported to the first user, and keeps no other from being made. */
  #adopt(machine: Machine): Disk {
    if (this.#disk) this.losses++;
    const disk = (this.#disk = toDisk(machine, () => new machine.exports.Volume(clock, machine.port(timers))));
    const errors: unknown[] = [];
    for (const [subject, edit] of [...this.#seeds, ...this.#queued.splice(0)]) {
      try {
        apply(disk, subject, edit);
      } catch (error) {
        errors.push(error);
      }
    }
    machine.enter(() => disk.volume.markInitial());
    if (errors.length > 0) throw errors[0];
    return disk;
  }
}

function apply(disk: Disk, subject: string, edit: Edit): void {
  const outcome = disk.machine.enter(() => edit(disk));
  if (outcome && "code" in outcome) unwrap({ ...outcome, message: `${outcome.message}, create '${subject}'` });
}
