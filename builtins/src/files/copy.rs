//! Copying files and trees, for `cp`, `install`, and `mv` between filesystems.

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_kernel::{Descriptor, Errno, Error, Kind, Metadata, OpenOptions, Process, Result, path};
use hermitsh_text::quote;

use super::report::{Tally, confirm, failed, say};
use super::target::{Backups, arrow};
use crate::common::walk::{Follow, Node, Step, Walk};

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
}

#[derive(Clone, Copy, Default)]
pub struct Preserve {
    pub mode: bool,
    pub times: bool,
    pub links: bool,
}

impl Preserve {
    pub const ALL: Self = Self { mode: true, times: true, links: true };
}

/// The rules for replacing a file, which `mv` has too.
#[derive(Default)]
pub struct Replacing {
    pub clobber: Clobber,
    pub only_older: bool,
    /// With a backup, `mv` puts a directory in place of a file, or the reverse.
    pub moves: bool,
    pub backups: Backups,
    /// The files made so far, which a later operand must not replace.
    pub made: BTreeSet<Vec<u8>>,
}

impl Replacing {
    /// Whether `source` is to take the place of `existing`, which is at `to`.
    pub async fn allows(
        &self,
        p: &mut Process,
        source: &Node,
        to: &[u8],
        existing: &Metadata,
    ) -> Result<bool> {
        let (from, onto) = (quote::always(&source.path), quote::always(to));
        if self.clobber == Clobber::Never
            || self.only_older && !source.metadata.is_dir() && existing.modified >= source.metadata.modified
        {
            return Ok(false);
        }
        if self.clobber == Clobber::Ask && !confirm(p, &format!("overwrite {onto}")).await {
            return Ok(false);
        }
        Err(Error::new(match (source.metadata.is_dir(), existing.is_dir()) {
            _ if self.moves && self.backups.are_made() => return Ok(true),
            (true, false) => format!("cannot overwrite non-directory {onto} with directory {from}"),
            (false, true) => format!("cannot overwrite directory {onto} with non-directory"),
            (false, false) if self.made.contains(to) && !self.backups.are_made() => {
                format!("will not overwrite just-created {onto} with {from}")
            }
            _ => return Ok(true),
        }))
    }
}

pub fn same_file(from: &[u8], to: &[u8]) -> Error {
    Error::new(format!("{} and {} are the same file", quote::always(from), quote::always(to)))
}

#[derive(Default)]
pub struct Copier {
    pub recursive: bool,
    pub verbose: bool,
    pub method: Method,
    pub preserve: Preserve,
    /// New files get the usual mode, not that of their source.
    pub default_mode: bool,
    pub replacing: Replacing,
    /// Remove a destination that cannot be opened.
    pub force: bool,
    /// Remove a destination before trying.
    pub remove_first: bool,
    pub one_file_system: bool,
    /// Where each file with several names was copied to.
    pub linked: BTreeMap<(u64, u64), Vec<u8>>,
}

/// A directory whose contents are being copied.
struct Open {
    to: Vec<u8>,
    /// Its own attributes, if this copy made it.
    made: Option<Metadata>,
    source_device: u64,
}

impl Copier {
    pub async fn copy(
        &mut self,
        p: &mut Process,
        from: &[u8],
        to: &[u8],
        follow: Follow,
        tally: &mut Tally,
    ) -> Result<()> {
        let (mut walk, mut open) = (Walk::new(from, follow), Vec::<Open>::new());
        while let Some(step) = walk.next(p).await? {
            let outcome = match step {
                Step::Missing(path, errno) => Err(failed("cannot stat", &path)(errno)),
                Step::Cycle(node) => {
                    Err(Error::new(format!("cannot copy cyclic symbolic link {}", quote::always(&node.path))))
                }
                Step::Leave(node, read) => {
                    tally.note(p, read.map_err(failed("cannot access", &node.path))).await?;
                    let Some(directory) = open.pop() else { break };
                    self.finish(p, &node.metadata, &directory.to, directory.made.is_some()).await
                }
                Step::Enter(node)
                    if open.iter().any(|open| {
                        open.made.as_ref().is_some_and(|made| made.is_same_file(&node.metadata))
                    }) =>
                {
                    walk.skip();
                    Err(Error::new(format!(
                        "cannot copy a directory, {}, into itself, {}",
                        quote::always(from),
                        quote::always(to)
                    )))
                }
                Step::Enter(node) => {
                    let to = open
                        .last()
                        .map_or(to.into(), |parent| path::join(&parent.to, path::basename(&node.path)));
                    let is_foreign = self.one_file_system
                        && open.first().is_some_and(|top| top.source_device != node.metadata.device);
                    if node.metadata.is_dir() {
                        let entered = self.enter(p, &node, to).await;
                        if entered.is_err() || is_foreign {
                            walk.skip();
                        }
                        entered.map(|directory| open.extend((!is_foreign).then_some(directory)))
                    } else {
                        self.file(p, &node, &to).await
                    }
                }
            };
            tally.note(p, outcome).await?;
        }
        Ok(())
    }

    async fn enter(&self, p: &mut Process, source: &Node, to: Vec<u8>) -> Result<Open> {
        if !self.recursive {
            return Err(Error::new(format!(
                "-r not specified; omitting directory {}",
                quote::always(&source.path)
            )));
        }
        let made = match p.lstat(&to).await {
            Ok(existing) if existing.is_same_file(&source.metadata) => {
                return Err(same_file(&source.path, &to));
            }
            Ok(existing) if existing.is_dir() => None,
            Ok(_) => {
                let (from, onto) = (quote::always(&source.path), quote::always(&to));
                return Err(Error::new(format!(
                    "cannot overwrite non-directory {onto} with directory {from}"
                )));
            }
            Err(_) => {
                let failure = failed("cannot create directory", &to);
                p.fs().mkdir(&to, 0o777).await.map_err(failure)?;
                if self.verbose {
                    say(p, arrow(&source.path, &to, None)).await?;
                }
                Some(p.lstat(&to).await.map_err(failure)?)
            }
        };
        Ok(Open { to, made, source_device: source.metadata.device })
    }

    /// Gives a finished copy its times and mode.
    async fn finish(&self, p: &Process, source: &Metadata, to: &[u8], is_new_directory: bool) -> Result<()> {
        if self.preserve.times {
            let kept = p
                .fs()
                .set_times(to, Some(source.accessed), Some(source.modified), !source.is_symlink())
                .await;
            kept.map_err(failed("preserving times for", to))?;
        }
        let mode = if self.preserve.mode { source.mode } else { source.mode & 0o1777 & !p.fs().umask() };
        if !source.is_symlink() && (self.preserve.mode || is_new_directory && !self.default_mode) {
            p.fs().chmod(to, mode).await.map_err(failed("preserving permissions for", to))?;
        }
        Ok(())
    }

    async fn file(&mut self, p: &mut Process, source: &Node, to: &[u8]) -> Result<()> {
        let identity = (source.metadata.device, source.metadata.inode);
        let earlier = self.linked.get(&identity).cloned();
        let is_special = source.metadata.is_symlink() || self.recursive && !source.metadata.is_file();
        let writes_through = earlier.is_none()
            && !is_special
            && matches!(self.method, Method::Contents | Method::AttributesOnly);
        let mut backup = None;
        let existing = match p.lstat(to).await {
            Ok(existing) => Some(existing),
            Err(Errno::ENOENT) => None,
            Err(errno) => return Err(failed("cannot stat", to)(errno)),
        };
        if let Some(link) = existing {
            let through = writes_through && !self.remove_first;
            let existing = if through { p.stat(to).await } else { Ok(link.clone()) };
            let shown = existing.as_ref().unwrap_or(&link);
            let is_same = shown.is_same_file(&source.metadata)
                || p.stat(&source.path).await.is_ok_and(|real| real.is_same_file(&link));
            if is_same && self.replacing.clobber != Clobber::Never {
                return if self.method == Method::HardLink {
                    Ok(())
                } else {
                    Err(same_file(&source.path, to))
                };
            }
            if !self.replacing.allows(p, source, to, shown).await? {
                return Ok(());
            }
            if let Some(name) = self.replacing.backups.name_for(p, to).await
                && p.lstat(&name).await.is_ok_and(|there| there.is_same_file(&source.metadata))
            {
                let (to, from) = (quote::always(to), quote::always(&source.path));
                return Err(Error::new(format!("backing up {to} might destroy source;  {from} not copied")));
            }
            backup = self.replacing.backups.make(p, to).await?;
            let is_link = matches!(self.method, Method::HardLink | Method::SymbolicLink);
            if backup.is_none() && !through && (!is_link || self.force || self.remove_first) {
                p.fs().unlink(to).await.map_err(failed("cannot remove", to))?;
                if self.verbose && !is_link {
                    say(p, format!("removed {}", quote::always(to))).await?;
                }
            } else if backup.is_none() && existing.is_err() {
                return Err(Error::new(format!(
                    "not writing through dangling symlink {}",
                    quote::always(to)
                )));
            }
        }
        if self.verbose {
            say(p, arrow(&source.path, to, backup.as_deref())).await?;
        }
        self.create(p, source, to, earlier.as_deref(), is_special).await?;
        if source.depth == 0 {
            self.replacing.made.insert(to.into());
        }
        if self.preserve.links && source.metadata.links > 1 {
            self.linked.insert(identity, to.into());
        }
        Ok(())
    }

    /// `earlier` is a copy that has been made of the same file.
    async fn create(
        &self,
        p: &mut Process,
        source: &Node,
        to: &[u8],
        earlier: Option<&[u8]>,
        is_special: bool,
    ) -> Result<()> {
        let link_failure = |kind: &str, from: &[u8], errno| {
            Error::about(
                format!("cannot create {kind} link {} to {}", quote::always(to), quote::always(from)),
                errno,
            )
        };
        if let Some(from) = earlier.or((self.method == Method::HardLink).then_some(&source.path)) {
            let real = if source.metadata.is_symlink() {
                Ok(from.to_vec())
            } else {
                p.fs().canonicalize(from).await
            };
            return p.fs().link(&real?, to).await.map_err(|errno| link_failure("hard", from, errno));
        }
        match source.metadata.kind {
            _ if self.method == Method::SymbolicLink => {
                if !source.path.starts_with(b"/")
                    && !p.stat(path::dirname(to)).await?.is_same_file(&p.stat(b".").await?)
                {
                    return Err(Error::about(
                        quote::if_needed(to),
                        "can make relative symbolic links only in current directory",
                    ));
                }
                return p
                    .fs()
                    .symlink(&source.path, to)
                    .await
                    .map_err(|errno| link_failure("symbolic", &source.path, errno));
            }
            Kind::Symlink => {
                let target = p
                    .fs()
                    .read_link(&source.path)
                    .await
                    .map_err(failed("cannot read symbolic link", &source.path))?;
                p.fs().symlink(&target, to).await.map_err(failed("cannot create symbolic link", to))?;
            }
            Kind::Fifo if is_special => {
                p.fs().mkfifo(to, source.metadata.mode).await.map_err(failed("cannot create fifo", to))?
            }
            _ if is_special => return Err(failed("cannot create special file", to)(Errno::EPERM)),
            _ => self.contents(p, source, to).await?,
        }
        self.finish(p, &source.metadata, to, false).await
    }

    async fn contents(&self, p: &mut Process, source: &Node, to: &[u8]) -> Result<()> {
        let input = p.open(&source.path, OpenOptions::READ).await;
        let input = input.map_err(|errno| {
            Error::about(format!("cannot open {} for reading", quote::always(&source.path)), errno)
        })?;
        let mode = if self.default_mode { 0o666 } else { source.metadata.mode & 0o777 };
        let options = OpenOptions { mode, truncate: self.method == Method::Contents, ..OpenOptions::WRITE };
        let mut output = p.open(to, options).await;
        if output.is_err() && self.force && p.fs().unlink(to).await.is_ok() {
            output = p.open(to, options).await;
        }
        let output =
            output.map_err(
                |errno| if errno == Errno::EISDIR && to.ends_with(b"/") { Errno::ENOTDIR } else { errno },
            );
        let output = output.map_err(failed("cannot create regular file", to))?;
        if self.method == Method::Contents {
            transfer(p, (&input, &source.path), (&output, to)).await?;
        }
        Ok(())
    }
}

async fn transfer(
    p: &Process,
    (input, from): (&Descriptor, &[u8]),
    (output, to): (&Descriptor, &[u8]),
) -> Result<()> {
    let mut buffer = Vec::new();
    while input.read(p, &mut buffer, 64 << 10, None).await.map_err(failed("error reading", from))? > 0 {
        output.write(p, &buffer).await.map_err(failed("error writing", to))?;
        buffer.clear();
    }
    Ok(())
}
