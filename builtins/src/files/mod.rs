//! Tools that make, move and describe files.

mod basename;
mod chmod;
mod chown;
mod copy;
mod cp;
mod csplit;
mod dd;
pub mod describe;
mod df;
mod dirname;
mod du;
mod file;
mod install;
mod link;
mod ln;
mod ls;
mod mkdir;
mod mkfifo;
pub(crate) mod mktemp;
mod mv;
pub mod quoting;
mod readlink;
mod realpath;
mod replace;
mod report;
mod resolve;
mod rm;
mod rmdir;
mod split;
mod stat;
pub mod target;
mod touch;
mod tree;
mod truncate;
mod units;

use hermitsh_kernel::{Tool, tool};

pub const TOOLS: &[Tool] = &[
    tool!(basename),
    tool!(chmod),
    tool!(chown),
    tool!(chown::CHGRP, chown::run),
    tool!(cp),
    tool!(csplit),
    tool!(dd),
    tool!(df),
    tool!(dirname),
    tool!(du),
    tool!(file),
    tool!(install),
    tool!(link::LINK, link::link),
    tool!(link::SYNC, link::sync),
    tool!(link::UNLINK, link::unlink),
    tool!(ln),
    tool!(ls),
    tool!(mkdir),
    tool!(mkfifo),
    tool!(mkfifo::MKNOD, mkfifo::mknod),
    tool!(mktemp),
    tool!(mv),
    tool!(readlink),
    tool!(realpath),
    tool!(rm),
    tool!(rmdir),
    tool!(split),
    tool!(stat),
    tool!(touch),
    tool!(tree),
    tool!(truncate),
];
