//! `install`: copy files and set their modes, or make directories.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, USER_ID, path};

use super::copy::{Copier, Preserve};
use super::mkdir::{Maker, parse_mode};
use super::replace::Replacing;
use super::report::{Tally, failed, operands};
use super::target::{self, Backups, Target};
use crate::common::account;
use crate::common::walk::Follow;

pub const SPEC: Spec =
    Spec::new("install", "copy files and set their modes").operands("SOURCE... DEST").options(&[
        Opt::flag("d", "directory", "make each operand a directory, with its parents"),
        Opt::flag("D", "", "make the directories that lead to DEST"),
        Opt::value("m", "mode", "MODE", "set this mode, not rwxr-xr-x"),
        Opt::value("o", "owner", "OWNER", "set the owner, which can only be the user"),
        Opt::value("g", "group", "GROUP", "set the group, which can only be the user's"),
        Opt::flag("p", "preserve-timestamps", "keep the times of each source"),
        Opt::flag("C", "compare", "leave a file alone if it would not change"),
        Opt::flag("c", "", "has no effect, as in GNU"),
        Opt::flag("v", "verbose", "name each file and directory"),
        Opt::refused("s", "strip", ""),
        target::DIRECTORY,
        target::NO_DIRECTORY,
        target::SHORT_BACKUP,
        target::BACKUP,
        target::SUFFIX,
    ]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let words = operands(&args, "file operand")?;
    let mode = parse_mode(args.value("m").unwrap_or(b"755"))?.apply(0, args.has("d"), 0);
    let mut may_own = true;
    for (kind, name) in [("user", args.value("o")), ("group", args.value("g"))] {
        let id = name.map(|name| {
            account::id(name).ok_or_else(|| Error::new(format!("invalid {kind} {}", quote::always(name))))
        });
        may_own &= id.transpose()?.is_none_or(|id| id == USER_ID);
    }
    p.fs_mut().set_umask(0o022);
    let maker = Maker { parents: true, mode: None, announcement: args.has("v").then_some("creating") };
    let mut tally = Tally::default();
    if args.has("d") && args.has("t") {
        return Err(Error::new("target directory not allowed when installing a directory"));
    } else if args.has("d") {
        for name in words {
            let made = async {
                maker.make(p, name).await?;
                set_attributes(p, name, mode, may_own).await
            }
            .await;
            tally.note(p, made).await?;
        }
        return Ok(tally.status());
    }
    match (args.has("D"), args.value("t"), words) {
        (true, Some(directory), _) => maker.make(p, directory).await?,
        (true, None, [_, last]) => maker.make(p, path::dirname(last)).await?,
        _ => {}
    }
    let (sources, target) = Target::split(p, &args, true).await?;
    let mut copier = Copier {
        verbose: args.has("v"),
        preserve: Preserve { times: args.has("p"), ..Preserve::default() },
        replacing: Replacing {
            remove_first: true,
            backups: Backups::from_args(p, &args)?,
            ..Replacing::default()
        },
        ..Copier::default()
    };
    for source in sources {
        let (to, mut own) = (target.path_for(source), Tally::default());
        if super::mkdir::is_dir(p, source).await {
            tally.fail(p, Error::new(format!("omitting directory {}", quote::always(source)))).await?;
        } else if !(args.has("C") && is_installed(p, source, &to, mode).await == Ok(true)) {
            copier.copy(p, source, &to, Follow::Always, &mut own).await?;
            let outcome = if own.status().is_success() {
                set_attributes(p, &to, mode, may_own).await
            } else {
                Err(Error::new(""))
            };
            tally.note(p, outcome).await?;
        }
    }
    Ok(tally.status())
}

async fn set_attributes(p: &Process, name: &[u8], mode: u32, may_own: bool) -> Result<()> {
    if !may_own {
        return Err(failed("cannot change ownership of", name)(Errno::EPERM));
    }
    p.fs().chmod(name, mode).await.map_err(failed("cannot change permissions of", name))
}

async fn is_installed(p: &mut Process, source: &[u8], to: &[u8], mode: u32) -> Result<bool, Errno> {
    let there = p.lstat(to).await?;
    Ok(there.is_file()
        && there.mode == mode
        && p.stat(source).await?.is_file()
        && *p.read_file(source).await? == *p.read_file(to).await?)
}
