// The default filesystem.

import { encode } from "../bytes.js";
import { refuseOthers } from "../errors.js";
import type { FileInit, InitialFiles } from "../types.js";
import { normalize } from "./paths.js";
import { StoredFs } from "./stored.js";

export interface InMemoryFsOptions {
  /** How many bytes the files and the calls that run among them may hold. Default and most: 1 GiB. */
  maxTotalBytes?: number;
}

/** Files in memory, which any number of `Bash` may share. The memory is freed when the last user is dropped. */
export class InMemoryFs extends StoredFs {
  constructor(files: InitialFiles = {}, options: InMemoryFsOptions = {}) {
    refuseOthers("InMemoryFs", options, ["maxTotalBytes"]);
    super({ memory: options.maxTotalBytes, hasOwnRoot: true });
    for (const [name, given] of Object.entries(files)) {
      const path = normalize(name);
      const file: FileInit = typeof given !== "object" || ArrayBuffer.isView(given) ? { content: given } : given;
      this.seed(path, this.fileEdit(path, typeof file.content === "function" ? file.content : encode(file.content), file));
    }
  }
}
