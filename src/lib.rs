//! A sandboxed virtual bash for AI agents. It runs in process, over a lazy in-memory filesystem, with grep,
//! sed, awk, jq and the rest built in. Shell state resets on each call, and files persist.
//!
//! ```
//! let sandbox = hermitsh::Sandbox::builder().file("notes.txt", "TODO: ship\ndone\n").build()?;
//! let output = sandbox.exec("cat notes.txt | head -1 > first; wc -c < first").blocking();
//! assert_eq!(output.stdout_text(), "11\n");
//! assert_eq!(output.changes[0].path, "/home/user/first");
//! # Ok::<(), hermitsh::Error>(())
//! ```
//!
//! [`Sandbox::exec`] can also be awaited, under any runtime or none.
#![warn(missing_docs)]

mod advice;
#[cfg(unix)]
mod apply;
mod bash_tool;
mod builder;
mod catalogue;
mod command;
mod entry;
mod error;
mod exec;
mod files;
#[cfg(all(feature = "git", unix))]
mod git_user;
mod guards;
#[cfg(all(feature = "http", not(target_family = "wasm")))]
mod http;
mod image;
#[cfg(all(feature = "jail", unix))]
mod jail;
mod json;
#[cfg(all(feature = "mcp", unix))]
mod mcp;
#[cfg(not(target_family = "wasm"))]
mod native;
pub mod net;
mod output;
mod permissions;
#[cfg(all(feature = "host-commands", unix))]
mod program;
mod sandbox;
mod snapshot;
#[cfg(all(feature = "state", unix))]
mod state;
#[cfg(unix)]
mod surroundings;
mod tool;
mod volume;
#[cfg(all(feature = "wasi", unix))]
mod wasi;

#[cfg(unix)]
pub use apply::{Action, ApplyError, ApplyOptions, BuildOutput, Conflict, Planned, Review, recover};
pub use bash_tool::{BashTool, Reply};
pub use builder::Builder;
pub use command::{Command, Context, Nested, OptionTable};
pub use entry::Entry;
pub use error::Error;
pub use exec::Exec;
pub use files::Files;
pub use futures_lite::future::block_on;
pub use hermitsh_engines::merge::Side;
pub use hermitsh_kernel::{Args, Cancel, Effect, Host, Limit, Limits, Notice, NoticeKind, Opt, Sink, Spec};
pub use hermitsh_shell::is_complete;
pub use hermitsh_vfs::{
    Access, Answer, Backend, BoxFuture, ChangeKind, Errno, Kind, LoadError, Reach, Stat, Timestamp,
};
#[cfg(all(feature = "jail", unix))]
pub use jail::{Jail, Job, Overlay, Runner, Running, Usage, Workspace};
#[cfg(all(feature = "mcp", unix))]
pub use mcp::McpServer;
#[cfg(not(target_family = "wasm"))]
pub use native::NativeHost;
pub use net::Network;
pub use output::{Change, Output};
pub use permissions::Permissions;
#[cfg(all(feature = "host-commands", unix))]
pub use program::{HostCommand, Program};
pub use sandbox::{Sandbox, Session};
pub use snapshot::Snapshot;
#[cfg(all(feature = "state", unix))]
pub use state::{State, StateError};
pub use tool::{Tool, ToolError};
pub use volume::{Layout, Volume};
#[cfg(all(feature = "wasi", unix))]
pub use wasi::Wasi;

/// The examples in the README and the manual run as tests.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
#[doc = include_str!("../docs/permissions.md")]
#[doc = include_str!("../docs/snapshots.md")]
#[doc = include_str!("../docs/tools.md")]
#[cfg_attr(feature = "http", doc = include_str!("../docs/network.md"))]
struct Manual;
