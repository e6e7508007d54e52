// The compiled module, which every instance in the program shares.

/** A compiled module, its bytes, or a response that has them. */
export type WasmSource = WebAssembly.Module | BufferSource | Response;

/** How an entry point finds the module that the package ships. */
export interface Loader {
  load(): Promise<WasmSource>;
  loadSync?(): BufferSource;
  /** Keeps the event loop running until the function that it returns is called. */
  keepAlive?(): () => void;
}

let loader: Loader | undefined;
let compiled: WebAssembly.Module | undefined;
let compiling: Promise<WebAssembly.Module> | undefined;

export function setLoader(platform: Loader): void {
  loader = platform;
}

/**
 * Waits while the engine compiles or instantiates the module.
 *
 * If Node's event loop has nothing else to wait for, Node runs what follows outside the loop. It then blocks until the
 * engine has optimised all the code that ran, which holds up the timers of a first busy script by tens of milliseconds.
 */
export function waitForEngine<T>(work: Promise<T>): Promise<T> {
  return work.finally(loader?.keepAlive?.());
}

async function compile(pending: WasmSource | Promise<WasmSource> | undefined): Promise<WebAssembly.Module> {
  const source = await pending;
  if (source instanceof WebAssembly.Module) return source;
  if (source instanceof ArrayBuffer || ArrayBuffer.isView(source)) return WebAssembly.compile(source as BufferSource);
  const response = source as Response | undefined;
  if (!response?.ok) {
    throw new Error(`hermitsh.wasm could not be fetched (status ${response?.status}); pass it to init()`);
  }
  return WebAssembly.compile(await response.arrayBuffer());
}

/**
 * Loads the WebAssembly module, which otherwise happens on first use.
 *
 * A runtime that forbids compiling at run time passes the module that it imported from `hermitsh/hermitsh.wasm`.
 */
export async function init(source?: WasmSource | Promise<WasmSource>): Promise<void> {
  if (source instanceof WebAssembly.Module) compiled = source;
  await getModule(source);
}

export async function getModule(source?: WasmSource | Promise<WasmSource>): Promise<WebAssembly.Module> {
  if (compiled) return compiled;
  if (source || !compiling) compiling = waitForEngine(compile(source ?? loader?.load()));
  try {
    return (compiled = await compiling);
  } finally {
    compiling = undefined;
  }
}

/** The module, if it can be had without waiting. */
export function getModuleSync(): WebAssembly.Module | undefined {
  if (!compiled && loader?.loadSync) compiled = new WebAssembly.Module(loader.loadSync());
  return compiled;
}
