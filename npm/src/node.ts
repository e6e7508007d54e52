// The entry for Node.

import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setLoader } from "./engine/module.js";
import { setPinningCarrier } from "./network.js";

const location = (): URL => new URL("./hermitsh.wasm", import.meta.url);

function keepAlive(): () => void {
  const timer = setInterval(() => {}, 60_000);
  return () => clearInterval(timer);
}

setLoader({ load: () => readFile(location()), loadSync: () => readFileSync(location()), keepAlive });
// Few programs need it, and Node's HTTP modules take long to load.
setPinningCarrier({
  resolve: async (name) => (await import("./node/carrier.js")).resolve(name),
  send: async (request, signal) => (await import("./node/carrier.js")).send(request, signal),
});

export * from "./common.js";
export { OverlayFs } from "./node/overlay.js";
export type { OverlayFsOptions } from "./node/overlay.js";
export { ReadWriteFs } from "./node/read-write.js";
export type { ReadWriteFsOptions } from "./node/read-write.js";
