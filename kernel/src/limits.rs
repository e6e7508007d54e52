//! The bounds on a call.

use std::fmt;
use std::time::Duration;

/// The bounds on each call. Start from the defaults and change fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How long a call may take. Default: 60 seconds.
    pub time: Duration,
    /// How many bytes the sandbox's files and running calls may hold together. Default: 1 GiB.
    pub memory: usize,
    /// How many bytes of file contents a state may hold on disk. Default: 16 GiB.
    pub disk: u64,
    /// How many bytes of output a call may capture. Streamed output does not count. Default: 16 MiB.
    pub output: usize,
    /// How deeply functions, `eval` and `source` may nest. Default: 10,000.
    pub depth: usize,
    /// How many processes a call may have at once. Default: 4,096.
    pub processes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(60),
            memory: 1 << 30,
            disk: 16 << 30,
            output: 16 << 20,
            depth: 10_000,
            processes: 4096,
        }
    }
}

/// The limit that ended a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// [`Limits::time`].
    Time,
    /// [`Limits::memory`].
    Memory,
    /// [`Limits::output`].
    Output,
    /// [`Limits::depth`], or nesting in a script, program or value that the stack has no room for.
    Depth,
    /// [`Limits::processes`].
    Processes,
    /// [`Limits::disk`].
    Disk,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Time => "time",
            Self::Memory => "memory",
            Self::Output => "output",
            Self::Depth => "depth",
            Self::Processes => "processes",
            Self::Disk => "disk",
        })
    }
}
