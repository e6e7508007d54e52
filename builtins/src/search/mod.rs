//! Tools that find files and lines.

mod find;
mod grep;
pub mod rg;
mod scan;
mod xargs;

use hermitsh_kernel::{Tool, tool};

pub const TOOLS: &[Tool] = &[
    tool!(find),
    tool!(grep),
    tool!(grep::EGREP, grep::run),
    tool!(grep::FGREP, grep::run),
    tool!(rg),
    tool!(xargs),
];

/// How long a command `xargs` and `find -exec … +` make, as on Linux.
const COMMAND_LINE_BYTES: usize = 128 * 1024;
