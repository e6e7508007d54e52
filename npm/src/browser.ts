// The entry for browsers, workers and edge runtimes. Bundlers find the module by the `new URL` below.

import { setLoader } from "./engine/module.js";

setLoader({ load: () => fetch(new URL("./hermitsh.wasm", import.meta.url)) });

export * from "./common.js";
