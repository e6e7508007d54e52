//! `rmdir`: remove empty directories.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, path};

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
            Err(errno) if args.has("ignore-fail-on-non-empty") && is_for_contents(p, name, errno).await => {
                return Ok(());
            }
            Err(Errno::ENOTDIR) if is_link_with_slash(p, name).await => {
                return Err(Error::about(
                    format!("{what} {}", quote::always(name)),
                    "Symbolic link not followed",
                ));
            }
            Err(errno @ Errno::ENOTDIR) => return Err(failed("failed to remove", name)(errno)),
            removed => removed.map_err(failed(what, name))?,
        }
        if !args.has("p") || !path::trim_slashes(name).contains(&b'/') {
            return Ok(());
        }
        (name, what) = (path::dirname(name), "failed to remove directory");
    }
}

/// Whether a directory could not have been removed anyway for what it holds, although `errno` may say something else.
async fn is_for_contents(p: &Process, name: &[u8], errno: Errno) -> bool {
    errno == Errno::ENOTEMPTY
        || matches!(errno, Errno::EACCES | Errno::EPERM | Errno::EROFS | Errno::EBUSY)
            && p.fs().read_dir(name).await.is_ok_and(|entries| !entries.is_empty())
}

/// Whether `name` is `link/`, where "Not a directory" would mislead.
async fn is_link_with_slash(p: &Process, name: &[u8]) -> bool {
    name.ends_with(b"/")
        && p.lstat(path::trim_slashes(name)).await.is_ok_and(|found| found.is_symlink())
        && !matches!(p.stat(name).await, Err(Errno::ENOTDIR))
}
