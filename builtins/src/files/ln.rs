//! `ln`: make hard and symbolic links.

use std::collections::BTreeSet;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, path};

use super::replace::{Link, is_same_name, same_file};
use super::report::{Tally, confirm, failed, say};
use super::resolve::{Existence, relative, resolve};
use super::target::{self, Backups, Target};

pub const SPEC: Spec = Spec::new("ln", "make links to files").operands("TARGET... [LINK_NAME]").options(&[
    Opt::flag("s", "symbolic", "make symbolic links"),
    Opt::flag("r", "relative", "make them relative to where the link is"),
    Opt::flag("f", "force", "replace a file that has the name"),
    Opt::flag("i", "interactive", "ask before doing so"),
    Opt::flag("n", "no-dereference", "treat a link to a directory as a plain name"),
    Opt::flag("L", "logical", "link to what a symbolic link points at"),
    Opt::flag("P", "physical", "link to a symbolic link itself (the default)"),
    Opt::flag("v", "verbose", "name each link"),
    Opt::refused("dF", "directory", "use -s"),
    target::DIRECTORY,
    target::NO_DIRECTORY,
    target::SHORT_BACKUP,
    target::BACKUP,
    target::SUFFIX,
]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let backups = Backups::from_args(p, &args)?;
    let (sources, target) = match &args.operands[..] {
        only @ [_] if !args.has("t") && !args.has("T") => (only, Target::Directory(b".")),
        _ => Target::split(p, &args, !args.has("n") || args.has("t")).await?,
    };
    if args.has("r") && !args.has("s") {
        return Err(Error::new("cannot do --relative without --symbolic"));
    }
    // Replacing a hard link that was just made would leave the earlier operand without one.
    let guards_own =
        args.last_of(&["force", "interactive"]) == Some("force") && !args.has("s") && !backups.are_numbered();
    let (mut tally, mut made) = (Tally::default(), BTreeSet::new());
    for source in sources {
        let name = target.path_for(source);
        let linked = if made.contains(&name) {
            let (name, source) = (quote::always(&name), quote::always(source));
            Err(Error::new(format!("will not overwrite just-created {name} with {source}")))
        } else {
            link(p, source, &name, &args, &backups).await
        };
        if tally.note(p, linked).await?.is_some() && guards_own {
            made.insert(name);
        }
    }
    Ok(tally.status())
}

/// What the link is to be made from.
async fn referent(p: &Process, source: &[u8], name: &[u8], args: &Args) -> Result<Vec<u8>> {
    if args.has("r") {
        let directory = resolve(p, path::dirname(name), Existence::None, true).await?;
        return Ok(relative(&resolve(p, source, Existence::None, true).await?, &directory));
    }
    if args.has("s") {
        return Ok(source.into());
    }
    let follow = args.last_of(&["logical", "physical"]) == Some("logical");
    let real = if follow { p.fs().canonicalize(source).await } else { Ok(source.into()) };
    let real = real.map_err(failed("failed to access", source))?;
    if p.lstat(&real).await.map_err(failed("failed to access", source))?.is_dir() {
        return Err(Error::about(quote::if_needed(source), "hard link not allowed for directory"));
    }
    Ok(real)
}

async fn link(p: &mut Process, source: &[u8], name: &[u8], args: &Args, backups: &Backups) -> Result<()> {
    let (referent, symbolic) = (referent(p, source, name, args).await?, args.has("s"));
    let (replace, mut backup) = (args.last_of(&["force", "interactive"]), None);
    if (replace.is_some() || backups.are_made())
        && let Ok(existing) = p.lstat(name).await
    {
        if existing.is_dir() {
            return Err(Error::about(quote::if_needed(name), "cannot overwrite directory"));
        }
        let is_itself = if existing.is_symlink() {
            !symbolic && is_same_name(p, &referent, name).await
        } else {
            !(symbolic && backups.are_made())
                && p.fs().canonicalize(source).await == p.fs().canonicalize(name).await
        };
        if is_itself {
            return Err(same_file(source, name));
        }
        if replace == Some("interactive") && !confirm(p, &format!("replace {}", quote::always(name))).await {
            return Ok(());
        }
        backup = backups.make(p, name).await?;
    }
    let (kind, sign) = if symbolic { ("symbolic", "->") } else { ("hard", "=>") };
    let both = format!(
        "{} {sign} {}",
        quote::always(name),
        quote::always(if symbolic { &referent } else { source })
    );
    let link = if symbolic { Link::Symbolic(&referent) } else { Link::Hard(&referent) };
    let made = link.make(p, name, replace.is_some()).await.map_err(|errno| {
        if symbolic && !source.is_empty() || matches!(errno, Errno::EEXIST | Errno::EROFS) {
            failed(&format!("failed to create {kind} link"), name)(errno)
        } else {
            Error::about(format!("failed to create {kind} link {both}"), errno)
        }
    });
    Backups::restore_unless(made, p, backup.as_deref(), name).await?;
    if args.has("v") {
        say(p, backup.map_or(String::new(), |backup| quote::always(&backup) + " ~ ") + &both).await?;
    }
    Ok(())
}
