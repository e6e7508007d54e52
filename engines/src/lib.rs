//! Pure engines over bytes that the shell and the tools share.
//!
//! Nothing here does I/O. An engine whose work a script controls takes a [`Metering`].

mod class;
pub mod diff;
pub mod escape;
pub mod fast_path;
pub mod git_files;
pub mod glob;
pub mod merge;
mod metering;
pub mod mode;
pub mod printf;
pub mod quote;
pub mod regex;
pub mod time;

pub use fast_path::FastPath;
pub use metering::{BoxedCharge, Metering, Stop, Unmetered};
