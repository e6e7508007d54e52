//! The WebAssembly module inside the npm package. Only `npm/src` calls it, and `npm/src/engine/abi.ts` types it.
//!
//! An instance holds one filesystem and its forks, so that the garbage collector frees its memory and a trap
//! harms no other. JavaScript polls every future itself (`task`), which lets it catch a trap wherever
//! that happens, and answers every request through one kind of object (`port`).

mod backend;
mod call;
mod command;
mod files;
mod heap;
mod host;
mod network;
mod policy;
mod port;
mod shell;
mod snapshot;
mod task;
mod tool;
mod value;
mod volume;
