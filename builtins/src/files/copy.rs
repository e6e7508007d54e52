//! Copying files and trees, for `cp`, `install`, and `mv` between filesystems.

use std::collections::BTreeMap;
use std::io::SeekFrom;

use hermitsh_engines::quote;
use hermitsh_kernel::{Descriptor, Errno, Error, Kind, Metadata, OpenOptions, Process, Result, path};

use super::replace::{Clobber, Link, Method, Replacing, Verdict, same_file};
use super::report::{Tally, failed, say};
use super::target::{Backups, arrow};
use crate::common::walk::{Follow, Node, Step, Walk};

/// When runs of zeros become holes, which take no memory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Sparse {
    /// If the source has holes.
    #[default]
    Auto,
    Always,
    Never,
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

#[derive(Default)]
pub struct Copier {
    pub recursive: bool,
    pub verbose: bool,
    pub preserve: Preserve,
    /// New files get the usual mode, not that of their source.
    pub default_mode: bool,
    pub replacing: Replacing,
    pub sparse: Sparse,
    /// Read pipes and devices even in a recursive copy, which otherwise makes others like them.
    pub reads_special_files: bool,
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
                        self.file(p, &node, &to, follow).await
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
                self.make_directory(p, &to).await.map_err(failure)?;
                if self.verbose {
                    say(p, arrow(&source.path, &to, None)).await?;
                }
                Some(p.lstat(&to).await.map_err(failure)?)
            }
        };
        Ok(Open { to, made, source_device: source.metadata.device })
    }

    /// Makes a directory that is private until it is finished, since its source may be.
    pub async fn make_directory(&self, p: &Process, name: &[u8]) -> Result<(), Errno> {
        p.fs().mkdir(name, if self.default_mode { 0o777 } else { 0o700 }).await?;
        // The umask may keep even the owner from filling it.
        if !self.default_mode && p.fs().umask() & 0o700 != 0 {
            p.fs().chmod(name, 0o700).await
        } else {
            Ok(())
        }
    }

    /// Gives a finished copy its times and mode.
    pub async fn finish(
        &self,
        p: &Process,
        source: &Metadata,
        to: &[u8],
        is_new_directory: bool,
    ) -> Result<()> {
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

    async fn file(&mut self, p: &mut Process, source: &Node, to: &[u8], follow: Follow) -> Result<()> {
        let identity = (source.metadata.device, source.metadata.inode);
        let earlier = self.linked.get(&identity).cloned();
        let mut backup = None;
        let verdict = match self.destination(p, source, to).await? {
            Some(existing) => {
                let verdict = self.replacing.judge(p, source, to, &existing).await?;
                if verdict == Verdict::Replace {
                    backup = self.clear(p, source, to, &existing).await?;
                }
                verdict
            }
            None => Verdict::Replace,
        };
        match (verdict, &earlier) {
            (Verdict::Keep, _) => return Ok(()),
            (Verdict::UpToDate, None) => {}
            (Verdict::UpToDate, Some(_)) if self.replacing.clobber != Clobber::Always => return Ok(()),
            // Under -u too, the names of one file end up as the names of one copy.
            (Verdict::UpToDate, Some(earlier)) => hard_link(p, source, earlier, to, true).await?,
            (Verdict::Replace, _) => {
                if self.verbose {
                    say(p, arrow(&source.path, to, backup.as_deref())).await?;
                }
                let created = match &earlier {
                    Some(earlier) => hard_link(p, source, earlier, to, true).await,
                    None => self.create(p, source, to).await,
                };
                Backups::restore_unless(created, p, backup.as_deref(), to).await?;
                if source.depth == 0 {
                    self.replacing.made.insert(to.into());
                }
            }
        }
        // A followed link is another way to meet a file twice.
        if self.preserve.links && (source.metadata.links > 1 || follow != Follow::Never) {
            self.linked.entry(identity).or_insert_with(|| to.into());
        }
        Ok(())
    }

    /// Whether the copy is another file like `source`, and not a regular file with what can be read from it.
    fn is_special(&self, source: &Metadata) -> bool {
        source.is_symlink() || self.recursive && !self.reads_special_files && !source.is_file()
    }

    /// What a copy to `to` would replace or write to, if anything.
    async fn destination(&self, p: &Process, source: &Node, to: &[u8]) -> Result<Option<Metadata>> {
        let Replacing { method, force, remove_first, backups, .. } = &self.replacing;
        let entry = match p.lstat(to).await {
            Ok(entry) => entry,
            Err(Errno::ENOENT) => return Ok(None),
            Err(errno) => return Err(failed("cannot stat", to)(errno)),
        };
        let writes_through = matches!(method, Method::Contents | Method::AttributesOnly)
            && !(self.is_special(&source.metadata) || *remove_first || backups.are_made());
        if !entry.is_symlink() || !writes_through {
            return Ok(Some(entry));
        }
        let name = || quote::always(to);
        match p.stat(to).await {
            _ if self.replacing.made.contains(to) && self.replacing.clobber != Clobber::Never => {
                let from = quote::always(&source.path);
                Err(Error::new(format!("will not copy {from} through just-created symlink {}", name())))
            }
            Ok(target) => Ok(Some(target)),
            Err(Errno::ENOENT) if p.env().get("POSIXLY_CORRECT").is_some() => Ok(None),
            Err(Errno::ENOENT) => Err(Error::new(format!("not writing through dangling symlink {}", name()))),
            Err(Errno::ELOOP) if *force => Ok(Some(entry)),
            Err(errno) => Err(failed("cannot stat", to)(errno)),
        }
    }

    /// Moves `existing` aside or removes it, unless the copy is to be written into it. Gives the name of its backup.
    async fn clear(
        &self,
        p: &mut Process,
        source: &Node,
        to: &[u8],
        existing: &Metadata,
    ) -> Result<Option<Vec<u8>>> {
        let backup = self.replacing.backups.make(p, to).await?;
        // Writing into a file with several names would change the others too.
        let splits_links =
            self.preserve.links && existing.links > 1 && !p.lstat(to).await.is_ok_and(|it| it.is_symlink());
        let is_remade =
            self.replacing.method == Method::Contents && (self.is_special(&source.metadata) || splits_links);
        if backup.is_none() && (self.replacing.remove_first || is_remade) {
            p.fs().unlink(to).await.map_err(failed("cannot remove", to))?;
            if self.verbose {
                say(p, format!("removed {}", quote::always(to))).await?;
            }
        }
        Ok(backup)
    }

    async fn create(&self, p: &mut Process, source: &Node, to: &[u8]) -> Result<()> {
        let (from, force) = (&source.path[..], self.replacing.force);
        match (self.replacing.method, source.metadata.kind) {
            (Method::HardLink, _) => {
                return hard_link(p, source, from, to, force || self.replacing.clobber == Clobber::Ask).await;
            }
            (Method::SymbolicLink, _) => {
                if !from.starts_with(b"/")
                    && !p.stat(path::dirname(to)).await?.is_same_file(&p.stat(b".").await?)
                {
                    return Err(Error::about(
                        quote::if_needed(to),
                        "can make relative symbolic links only in current directory",
                    ));
                }
                return Link::Symbolic(from)
                    .make(p, to, force)
                    .await
                    .map_err(link_failure("symbolic", from, to));
            }
            (_, Kind::Symlink) => {
                let target =
                    p.fs().read_link(from).await.map_err(failed("cannot read symbolic link", from))?;
                let made = Link::Symbolic(&target).make(p, to, force).await;
                made.map_err(failed("cannot create symbolic link", to))?;
            }
            _ if !self.is_special(&source.metadata) => self.contents(p, source, to).await?,
            (_, Kind::Fifo) => {
                p.fs().mkfifo(to, source.metadata.mode).await.map_err(failed("cannot create fifo", to))?
            }
            _ => return Err(failed("cannot create special file", to)(Errno::EPERM)),
        }
        self.finish(p, &source.metadata, to, false).await
    }

    async fn contents(&self, p: &mut Process, source: &Node, to: &[u8]) -> Result<()> {
        let input = p.open(&source.path, OpenOptions::READ).await;
        let input = input.map_err(|errno| {
            Error::about(format!("cannot open {} for reading", quote::always(&source.path)), errno)
        })?;
        let mode = match () {
            // It gets its mode when it is finished, and is private until then.
            () if self.preserve.mode => source.metadata.mode & 0o700,
            () if self.default_mode => 0o666,
            () => source.metadata.mode & 0o777,
        };
        let copies_data = self.replacing.method == Method::Contents;
        let options = OpenOptions { mode, truncate: copies_data, ..OpenOptions::WRITE };
        let mut output = p.open(to, options).await;
        if output.is_err() && self.replacing.force && copies_data && p.fs().unlink(to).await.is_ok() {
            output = p.open(to, options).await;
        }
        let output =
            output.map_err(
                |errno| if errno == Errno::EISDIR && to.ends_with(b"/") { Errno::ENOTDIR } else { errno },
            );
        let output = output.map_err(failed("cannot create regular file", to))?;
        if copies_data {
            let has_holes = source.metadata.blocks.saturating_mul(512) < source.metadata.size;
            let makes_holes = (self.sparse == Sparse::Always || self.sparse == Sparse::Auto && has_holes)
                && output.metadata(p).await?.is_file();
            transfer(p, (&input, &source.path), (&output, to), makes_holes).await?;
        }
        Ok(())
    }
}

fn link_failure<'a>(kind: &'a str, from: &'a [u8], to: &'a [u8]) -> impl Fn(Errno) -> Error + Copy + 'a {
    move |errno| {
        Error::about(
            format!("cannot create {kind} link {} to {}", quote::always(to), quote::always(from)),
            errno,
        )
    }
}

/// Links `to` to `from`, which is `source` or a copy of it.
async fn hard_link(p: &Process, source: &Node, from: &[u8], to: &[u8], replace: bool) -> Result<()> {
    let failure = link_failure("hard", from, to);
    let is_followed = !source.metadata.is_symlink() && p.lstat(from).await.is_ok_and(|it| it.is_symlink());
    let real = if is_followed { p.fs().canonicalize(from).await.map_err(failure)? } else { from.to_vec() };
    Link::Hard(&real).make(p, to, replace).await.map_err(failure)
}

async fn transfer(
    p: &Process,
    (input, from): (&Descriptor, &[u8]),
    (output, to): (&Descriptor, &[u8]),
    makes_holes: bool,
) -> Result<()> {
    const ZEROS: &[u8] = &[0; 4096];
    let (mut buffer, mut length, write_failure) = (Vec::new(), 0, failed("error writing", to));
    while input.read(p, &mut buffer, 64 << 10, None).await.map_err(failed("error reading", from))? > 0 {
        length += buffer.len() as u64;
        let mut data = &buffer[..];
        for block in
            buffer.chunks(ZEROS.len()).rev().take_while(|block| makes_holes && ZEROS.starts_with(block))
        {
            data = &data[..data.len() - block.len()];
        }
        output.write(p, data).await.map_err(write_failure)?;
        if data.len() < buffer.len() {
            output.seek(p, SeekFrom::Start(length)).await.map_err(write_failure)?;
        }
        buffer.clear();
    }
    if makes_holes {
        output.set_len(p, length).await.map_err(write_failure)?;
    }
    Ok(())
}
