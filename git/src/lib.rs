//! The `git` command of hermitsh: git's own formats and output, on the virtual filesystem.
//!
//! Everything is read and written through the [`Process`], and any program that git starts is a command of the sandbox.

#[macro_use]
mod bytes;
#[macro_use]
mod fail;
#[macro_use]
mod options;

mod branching;
mod color;
mod column;
mod commands;
mod config;
mod date;
mod diff;
mod discover;
pub mod handback;
mod history;
mod identity;
mod mail;
mod merge;
mod message;
mod pathspec;
mod pattern;
mod programs;
mod ref_format;
mod ref_list;
mod refs;
mod remote;
mod repo;
mod sequence;
mod start;
mod store;
mod trailers;
pub mod user;
mod withheld;
mod work;
mod work_trees;

use hermitsh_kernel::{Args, Opt, Parsing, Process, Spec, Status, Tool};

use crate::fail::Fail;
use crate::repo::Git;

const VERSION: &str = "git version 2.47.3";

const SPEC: Spec = Spec::new("git", "read and change a git repository")
    .operands("[OPTION]... COMMAND [ARGUMENT]...")
    .parsing(Parsing::Raw)
    .options(&[
        Opt::value("C", "", "DIR", "run as if started in DIR"),
        Opt::value("c", "", "KEY=VALUE", "set a configuration value for this run"),
        Opt::value("", "config-env", "KEY=VARIABLE", "take one from the environment"),
        Opt::flag("", "bare", "treat the repository as bare"),
        Opt::value("", "git-dir", "DIR", "use this repository"),
        Opt::value("", "work-tree", "DIR", "use this work tree"),
        Opt::flag("P", "no-pager", "use no pager (none ever is)"),
        Opt::flag("", "no-optional-locks", "do not refresh the index (status never does)"),
        Opt::flag("", "literal-pathspecs", "take paths literally"),
        Opt::flag("", "no-advice", "print no hints"),
    ])
    .notes(commands::NOTES)
    .version(VERSION)
    .statuses(129, 128)
    .advice("");

/// The command.
pub const TOOL: Tool = hermitsh_kernel::tool!(SPEC, run);

async fn run(p: &mut Process, args: Args) -> hermitsh_kernel::Result<Status> {
    // It changes directory and environment, so it works on a handle of its own.
    let mut git = Box::new(Git::new(p.duplicate()));
    let status = match Box::pin(start::run(&mut git, args.operands)).await {
        Ok(status) => Ok(Status(status)),
        Err(Fail::Said(text, status)) => {
            git.p.write_stderr(&text).await;
            Ok(Status(status))
        }
        Err(Fail::Kernel(error)) => Err(error),
    };
    p.out().append(git.p.out());
    status
}
