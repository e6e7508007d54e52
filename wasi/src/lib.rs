//! WASI preview 1 programs as commands, on wasmtime.
//!
//! A module runs on a fiber that its process polls, and each of its calls is an async function of that
//! [`Process`](hermitsh_kernel::Process). So it sees the sandbox and nothing else, it blocks on pipes as any command
//! does, and killing it is dropping it.
//!
//! The calls (`calls`, `guest`, `program`, `memory`) know nothing of wasmtime. `link`, `linear`, `run` and `threaded`
//! bind them to it. Beyond preview 1 there are the imports that our own C layer, in `cli/runtimes/libc`, uses.
//!
//! The meter's stack check measures from the scheduler's stack, so nothing here may call it from a fiber. Wasmtime
//! bounds the guest's own recursion, and leaves the calls a fixed part of the fiber's stack.
#![cfg(unix)]

mod abi;
mod bytecode;
mod cache;
mod calls;
mod command;
mod compile;
mod database;
mod engine;
mod guest;
mod library;
mod linear;
mod link;
mod memory;
mod program;
mod relay;
mod run;
mod script;
mod threaded;
mod usage;
mod zones;

pub use cache::CACHE_SUFFIX;
pub use command::{ModuleCommand, RUNNER};
pub use compile::Source;
pub use library::Library;
pub use script::ScriptCommand;
