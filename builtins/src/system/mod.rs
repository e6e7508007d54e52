//! Tools about time, the environment and other processes.

mod date;
mod env;
mod expr;
mod flock;
mod getconf;
mod getent;
mod getopt;
mod id;
mod locale;
mod pager;
mod pgrep;
mod printenv;
mod ps;
mod setsid;
mod sleep;
mod time;
mod timeout;
mod tput;
mod uname;
mod uuidgen;
mod which;
mod wrappers;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Result, Tool, tool};

pub const TOOLS: &[Tool] = &[
    tool!(date),
    tool!(env),
    tool!(expr),
    tool!(flock),
    tool!(getconf),
    tool!(getent),
    tool!(getopt),
    tool!(id),
    tool!(id::GROUPS, id::groups),
    tool!(id::WHOAMI, id::whoami),
    tool!(locale),
    tool!(pager::LESS, pager::run),
    tool!(pager::MORE, pager::run),
    tool!(pgrep),
    tool!(pgrep::PKILL, pgrep::pkill),
    tool!(printenv),
    tool!(ps),
    tool!(setsid),
    tool!(sleep),
    tool!(time),
    tool!(timeout),
    tool!(tput),
    tool!(tput::CLEAR, tput::clear),
    tool!(uname),
    tool!(uname::ARCH, uname::arch),
    tool!(uname::HOSTNAME, uname::hostname),
    tool!(uname::NPROC, uname::nproc),
    tool!(uname::TTY, uname::tty),
    tool!(uuidgen),
    tool!(which),
    tool!(wrappers::NICE, wrappers::nice),
    tool!(wrappers::NOHUP, wrappers::nohup),
    tool!(wrappers::STDBUF, wrappers::stdbuf),
];

/// How a tool that runs another reports that it could not: 127 if it is missing, else 126.
fn cannot_run(prefix: &str, name: &[u8], errno: Errno) -> Error {
    let status = if errno == Errno::ENOENT { 127 } else { 126 };
    Error::about(format!("{prefix}{}", quote::curly(name)), errno).with_status(status)
}

fn no_operands(args: &Args) -> Result<()> {
    args.operands
        .first()
        .map_or(Ok(()), |extra| Err(Error::usage(format!("extra operand {}", quote::curly(extra)))))
}
