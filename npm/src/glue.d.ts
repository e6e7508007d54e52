// The build writes `glue.js`: wasm-bindgen's output, wrapped in a function.

import type { Exports } from "./engine/abi.js";

/** Fresh glue for one instance, which frees dropped objects through `registry`. */
export function link(registry: unknown): Exports;
