//! A small operating system: processes, descriptors, pipes, signals, one meter and one policy per call.
//!
//! A [`System`] is a sandbox's lasting state. A [`Call`] runs one script in it: each of its processes is a
//! future, and [`Call::run`] polls them all, on whatever thread polls it.
//!
//! # Writing a command
//!
//! A command is a [`Spec`] and an `async fn(&mut Process, Args) -> Result<Status>`, joined by [`tool!`].
//! It knows nothing but its [`Process`].
//!
//! - **Input**: [`Process::open_input`] gives an [`Input`], read by line, by block of lines or by chunk.
//! - **Output**: [`Process::write`], or append to [`Process::out`] and then await [`Process::drain`].
//!   Standard output is buffered, and flushed before the process blocks, complains, spawns or ends.
//!   For other files, [`Process::open`] and an [`Output`].
//! - **Files**: [`Process::stat`], [`Process::lstat`], and the rest on [`Process::fs`].
//! - **Errors**: [`Process::warn`] and [`Process::complain`] print and go on. An [`Error`] ends the command.
//!   What hermitsh cannot do is [`Error::unsupported`], which also leaves a [`Notice`].
//! - **Other commands**: [`Process::fork`], set the child up, [`Process::spawn`], [`Process::wait`].
//! - **Network**: [`Process::fetch`], once for each request and each redirect.
//! - **Limits**: reads and writes tick the meter; any other loop awaits [`Process::tick`], and synchronous
//!   code is given [`Process::meter`] as its [`Metering`]. Memory that grows with the input is charged to a
//!   [`Charge`] first. An awaited operation never reports a limit, a fatal signal or SIGPIPE: it does not
//!   return, and the process is dropped. Synchronous ones give [`Stop`], to be passed up with `?`.
//! - **Synchronous code that must wait**, such as another crate's evaluator, runs on a [`fiber`].

mod call;
mod command;
mod error;
pub mod fiber;
mod host;
mod io;
mod limits;
mod meter;
mod native;
pub mod net;
mod notice;
mod obstacle;
mod policy;
mod process;
mod scheduler;
mod signal;
mod system;
pub mod zlib;

pub use call::{Call, CallOptions, Cancel, Ending, Report};
pub use command::args::{Args, Given};
pub use command::spec::{Opt, Parsing, Spec, Takes};
pub use command::{Command, Commands, Tool};
pub use error::{Error, Result};
pub use hermitsh_engines::{Metering, Stop};
pub use hermitsh_vfs::{
    BoxFuture, DirEntry, Draft, Errno, Exposure, Kind, Metadata, OpenOptions, Reach, Restriction, Timestamp,
    USER_ID, View, lock, path,
};
pub use host::Host;
pub use io::descriptor::Descriptor;
pub use io::input::{Contents, Input};
pub use io::lock::LockKind;
pub use io::output::Output;
pub use io::socket::Socket;
pub use io::standard::{Sink, Source, Stdin};
pub use limits::{Limit, Limits};
pub use meter::{Charge, LastingCharge, Meter};
pub use native::NativePrograms;
pub use notice::{Notice, NoticeKind, nearest};
pub use obstacle::{Advice, Obstacle};
pub use policy::{Effect, Policy, UNAPPROVED};
pub use process::control::{Child, Disposition, Exit, Pid, ProcessInfo, Status};
pub use process::env::Env;
pub use process::exec::{DEFAULT_PATH, LoadedCommand};
pub use process::host_paths::{HostDirectory, OuterIgnores, Surroundings};
pub use process::{MAX_FD, Process, Suspended};
pub use signal::Signal;
pub use system::System;
