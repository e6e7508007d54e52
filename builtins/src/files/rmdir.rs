//! `rmdir`: remove empty directories.

use hermitsh_kernel::{Args, Errno, Opt, Process, Result, Spec, Status, path};
use hermitsh_text::quote;

use super::report::{Tally, failed, operands, say};

pub const SPEC: Spec = Spec::new("rmdir", "remove empty directories").operands("DIRECTORY...").options(&[
    Opt::flag("", "ignore-fail-on-non-empty", "say nothing of a directory that is not empty"),
    Opt::flag("p", "parents", "also remove the directories that lead to each"),
    Opt::flag("v", "verbose", "name each directory"),
]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut tally = Tally::default();
    for name in operands(&args, "operand")? {
        let removed = remove(p, name, &args).await;
        tally.note(p, removed).await?;
    }
    Ok(tally.status())
}

async fn remove(p: &mut Process, mut name: &[u8], args: &Args) -> Result<()> {
    let mut what = "failed to remove";
    loop {
        if args.has("v") {
            say(p, format!("rmdir: removing directory, {}", quote::always(name))).await?;
        }
        match p.fs().rmdir(name).await {
            Err(Errno::ENOTEMPTY) if args.has("ignore-fail-on-non-empty") => return Ok(()),
            removed => removed.map_err(failed(what, name))?,
        }
        if !args.has("p") || !path::trim_slashes(name).contains(&b'/') {
            return Ok(());
        }
        (name, what) = (path::dirname(name), "failed to remove directory");
    }
}
