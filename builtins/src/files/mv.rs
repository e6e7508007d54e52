//! `mv`: rename files, or copy and remove them between filesystems.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, path};

use super::copy::{Copier, Preserve};
use super::mktemp::random_letters;
use super::replace::{Clobber, Method, Replacing, Seen, Verdict};
use super::report::{Tally, failed, say};
use super::rm::Remover;
use super::target::{self, Backups, Target, arrow};
use crate::common::walk::{Follow, Node};

pub const SPEC: Spec = Spec::new("mv", "move or rename files").operands("SOURCE... DEST").options(&[
    Opt::flag("f", "force", "never ask"),
    Opt::flag("i", "interactive", "ask before replacing a file"),
    Opt::flag("n", "no-clobber", "replace no file"),
    Opt::flag("u", "update", "replace only older files"),
    Opt::flag("", "strip-trailing-slashes", "remove final slashes from each source"),
    Opt::flag("v", "verbose", "name each move"),
    target::DIRECTORY,
    target::NO_DIRECTORY,
    target::SHORT_BACKUP,
    target::BACKUP,
    target::SUFFIX,
]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let clobber = match args.last_of(&["force", "interactive", "no-clobber"]) {
        Some("interactive") => Clobber::Ask,
        Some("no-clobber") => Clobber::Never,
        _ => Clobber::Always,
    };
    if clobber == Clobber::Never {
        Backups::forbid(&args)?;
    }
    let backups = Backups::from_args(p, &args)?;
    let mut replacing = Replacing {
        clobber,
        only_older: args.has("u"),
        method: Method::Move,
        backups,
        ..Replacing::default()
    };
    let (sources, target) = Target::split(p, &args, true).await?;
    let (mut tally, mut seen) = (Tally::default(), Seen::default());
    for source in sources {
        let source = if args.has("strip-trailing-slashes") { path::trim_slashes(source) } else { source };
        if p.lstat(source).await.is_ok_and(|found| found.is_dir()) && seen.is_repeat(p, source, true).await {
            continue;
        }
        let moved = move_one(p, source, &target.path_for(source), &mut replacing, args.has("v")).await;
        tally.note(p, moved).await?;
    }
    Ok(tally.status())
}

async fn move_one(
    p: &mut Process,
    from: &[u8],
    to: &[u8],
    replacing: &mut Replacing,
    verbose: bool,
) -> Result<()> {
    let source = Node {
        path: from.into(),
        metadata: p.lstat(from).await.map_err(failed("cannot stat", from))?,
        depth: 0,
    };
    let mut backup = None;
    match p.lstat(to).await {
        Ok(existing) => {
            if replacing.judge(p, &source, to, &existing).await? != Verdict::Replace {
                return Ok(());
            }
            backup = replacing.backups.make(p, to).await?;
        }
        Err(Errno::ENOENT) => {}
        Err(errno) => return Err(failed("cannot stat", to)(errno)),
    }
    let cannot_move =
        |errno| Error::about(format!("cannot move {} to {}", quote::always(from), quote::always(to)), errno);
    let moved = match p.fs().rename(from, to).await {
        Err(Errno::EXDEV) => move_across(p, from, to, cannot_move).await,
        Err(Errno::EINVAL) => Err(Error::new(format!(
            "cannot move {} to a subdirectory of itself, {}",
            quote::always(from),
            quote::always(to)
        ))),
        renamed => renamed.map_err(cannot_move),
    };
    Backups::restore_unless(moved, p, backup.as_deref(), to).await?;
    replacing.made.insert(to.into());
    if verbose {
        say(p, format!("renamed {}", arrow(from, to, backup.as_deref()))).await?;
    }
    Ok(())
}

/// The copy is made beside `to` and then renamed, so that `to` is always the old file or the new one.
async fn move_across(
    p: &mut Process,
    from: &[u8],
    to: &[u8],
    cannot_move: impl Fn(Errno) -> Error,
) -> Result<()> {
    let is_new = p.lstat(to).await.is_err();
    let staged = if is_new {
        to.to_vec()
    } else {
        path::join(path::dirname(to), &[&b".mv"[..], &random_letters(p, 8)].concat())
    };
    let (mut copier, mut tally) =
        (Copier { recursive: true, preserve: Preserve::ALL, ..Copier::default() }, Tally::default());
    let remover = Remover { recursive: true, force: true, ..Remover::default() };
    copier.copy(p, from, &staged, Follow::Never, &mut tally).await?;
    if tally.status().is_success() && !is_new {
        let renamed = p.fs().rename(&staged, to).await.map_err(cannot_move);
        tally.note(p, renamed).await?;
    }
    let leftover = if tally.status().is_success() { from } else { &staged };
    remover.remove(p, leftover, &mut tally).await?;
    if tally.status().is_success() { Ok(()) } else { Err(Error::new("")) }
}
