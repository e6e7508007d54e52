//! The functions that a module may import. Each is a method of `Guest` or of `Thread`, with the import's name and
//! parameters. They know the guest only by its memory, and nothing of the engine that runs it.
#![allow(clippy::too_many_arguments, reason = "the imports fix the parameters")]

mod children;
mod databases;
mod descriptors;
mod files;
mod paths;
mod poll;
mod process;
mod signals;
mod sockets;
mod table;
mod threads;
mod transfer;
