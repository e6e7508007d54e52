//! When and how `cp`, `mv`, `ln` and `install` may take the place of a file that exists.
//!
//! Two rules keep data from being lost. The source is never what gets replaced, under any of its names. And a link
//! takes a name over in one step, so that a failure leaves the old file.

use std::collections::BTreeSet;

use hermitsh_engines::{mode, quote};
use hermitsh_kernel::{Errno, Error, Metadata, Process, Result, path};

use super::report::confirm;
use super::target::Backups;
use crate::common::walk::Node;

/// What to do about a file that is in the way.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Clobber {
    #[default]
    Always,
    Ask,
    Never,
}

/// What is made of a source that is not a directory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Method {
    #[default]
    Contents,
    AttributesOnly,
    HardLink,
    SymbolicLink,
    Move,
}

/// What becomes of a destination that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Replace,
    Keep,
    /// It is kept because it is no older than the source.
    UpToDate,
}

#[derive(Default)]
pub struct Replacing {
    pub method: Method,
    pub clobber: Clobber,
    pub only_older: bool,
    /// Remove a destination that cannot be opened.
    pub force: bool,
    /// Remove a destination before trying.
    pub remove_first: bool,
    pub backups: Backups,
    /// The files made so far, which a later operand must not replace.
    pub made: BTreeSet<Vec<u8>>,
}

impl Replacing {
    /// Decides whether `source` is to take the place of `existing`, which is at `to`. It may ask the user.
    pub async fn judge(
        &self,
        p: &mut Process,
        source: &Node,
        to: &[u8],
        existing: &Metadata,
    ) -> Result<Verdict> {
        let is_done = self.clobber != Clobber::Never && self.is_already_done(p, source, to).await?;
        if self.only_older && !source.metadata.is_dir() && existing.modified >= source.metadata.modified {
            return Ok(Verdict::UpToDate);
        }
        if is_done
            || self.clobber == Clobber::Never
            || self.clobber == Clobber::Ask && !confirm(p, &self.question(to, existing)).await
        {
            return Ok(Verdict::Keep);
        }
        let (from, onto) = (quote::always(&source.path), quote::always(to));
        let moves = self.method == Method::Move;
        let moves_aside = moves && self.backups.are_made();
        Err(Error::new(match (source.metadata.is_dir(), existing.is_dir()) {
            (true, false) if !moves_aside => {
                format!("cannot overwrite non-directory {onto} with directory {from}")
            }
            (false, true) if !moves_aside => format!("cannot overwrite directory {onto} with non-directory"),
            (_, false) if self.made.contains(to) && !self.backups.are_numbered() => {
                format!("will not overwrite just-created {onto} with {from}")
            }
            _ if self.backup_is_source(p, source, to).await => {
                let verb = if moves { "moved" } else { "copied" };
                format!("backing up {onto} might destroy source;  {from} not {verb}")
            }
            _ => return Ok(Verdict::Replace),
        }))
    }

    fn question(&self, to: &[u8], existing: &Metadata) -> String {
        let (name, mode) = (quote::always(to), existing.mode);
        let letters = mode::render('-', mode).split_off(1);
        if existing.is_symlink() || existing.permits(2) {
            format!("overwrite {name}")
        } else if self.method == Method::Move || self.force || self.remove_first {
            format!("replace {name}, overriding mode {mode:04o} ({letters})")
        } else {
            format!("unwritable {name} (mode {mode:04o}, {letters}); try anyway")
        }
    }

    /// Whether the backup of `to` would take the name of the source, as in `mv -b a~ a`.
    async fn backup_is_source(&self, p: &Process, source: &Node, to: &[u8]) -> bool {
        let Some(backup) = self.backups.name_for(p, to).await else { return false };
        p.lstat(&backup).await.is_ok_and(|there| there.links == 1 && there.is_same_file(&source.metadata))
            || is_same_name(p, &source.path, &backup).await
    }

    /// Whether `to` is the wanted link already. It is an error if replacing `to` would harm the source itself.
    async fn is_already_done(&self, p: &Process, source: &Node, to: &[u8]) -> Result<bool> {
        let (from, entry) = (&source.path[..], p.lstat(to).await?);
        let is_twin = source.metadata.is_same_file(&entry);
        let share_data =
            matches!((p.stat(from).await, p.stat(to).await), (Ok(a), Ok(b)) if a.is_same_file(&b));
        let (moves, backs_up) = (self.method == Method::Move, self.backups.are_made());
        let is_safe = if self.method == Method::HardLink {
            return Ok(is_twin || share_data && !entry.is_symlink());
        } else if !is_twin && !share_data {
            true
        } else if is_same_name(p, from, to).await {
            false
        } else if entry.is_symlink() && source.metadata.is_symlink() {
            if is_twin && !backs_up && !moves {
                return Ok(true);
            }
            !is_twin || backs_up
        } else if entry.is_symlink() {
            // The link may be replaced, but writing through it would empty the source.
            backs_up || moves || self.remove_first || self.method == Method::SymbolicLink
        } else if source.metadata.is_symlink() {
            // The link would take the place of the file that it points at.
            backs_up || moves && !is_same_name(p, &p.fs().canonicalize(from).await?, to).await
        } else {
            // A second hard link may go, since the source keeps its own name. A followed link has none.
            (backs_up || self.remove_first) && !p.lstat(from).await?.is_symlink()
        };
        if is_safe { Ok(false) } else { Err(same_file(from, to)) }
    }
}

pub fn same_file(from: &[u8], to: &[u8]) -> Error {
    Error::new(format!("{} and {} are the same file", quote::always(from), quote::always(to)))
}

/// A directory entry, however its path is spelled: the device and inode of its directory, and its name there.
type Entry<'a> = (u64, u64, &'a [u8]);

async fn entry<'a>(p: &Process, name: &'a [u8]) -> Option<Entry<'a>> {
    let directory = p.stat(path::dirname(name)).await.ok()?;
    Some((directory.device, directory.inode, path::basename(name)))
}

/// Whether two paths are one directory entry, which two hard links to a file are not.
pub async fn is_same_name(p: &Process, one: &[u8], other: &[u8]) -> bool {
    let one = entry(p, one).await;
    one.is_some() && one == entry(p, other).await
}

/// The operands that have been dealt with.
#[derive(Default)]
pub struct Seen<'a>(BTreeSet<Entry<'a>>);

impl<'a> Seen<'a> {
    /// Notes an operand. If it has been met before, this warns and answers true.
    pub async fn is_repeat(&mut self, p: &mut Process, name: &'a [u8], is_dir: bool) -> bool {
        let is_repeat = entry(p, name).await.is_some_and(|entry| !self.0.insert(entry));
        if is_repeat {
            let kind = if is_dir { "directory" } else { "file" };
            p.warn(format!("warning: source {kind} {} specified more than once", quote::always(name))).await;
        }
        is_repeat
    }
}

/// A link that is to be made, with what it is made from.
#[derive(Clone, Copy)]
pub enum Link<'a> {
    Hard(&'a [u8]),
    Symbolic(&'a [u8]),
}

impl Link<'_> {
    /// Makes the link at `name`. With `replace`, a file there loses the name, but only if that succeeds.
    pub async fn make(self, p: &Process, name: &[u8], replace: bool) -> Result<(), Errno> {
        match self {
            Self::Hard(from) if replace => p.fs().replace_with_link(from, name).await,
            Self::Hard(from) => p.fs().link(from, name).await,
            Self::Symbolic(target) if replace => p.fs().replace_with_symlink(target, name).await,
            Self::Symbolic(target) => p.fs().symlink(target, name).await,
        }
    }
}
