//! The modes that write an archive: create, append, update and delete.

use std::collections::HashMap;
use std::io::SeekFrom;

use hermitsh_kernel::{
    Charge, Descriptor, Errno, Error, Input, Kind, Metadata, Notice, NoticeKind, OpenOptions, Process,
    Result, path,
};
use tar::EntryType;

use super::member::{Member, padding};
use super::names::{Directory, Name, Names};
use super::options::{Mode, Owner, misuse};
use super::read::{Archive, cannot_open_archive};
use super::tags::{Kept, Tag};
use super::{BLOCK, Job, cited};
use crate::archive::CHUNK;
use crate::archive::codec::{Encoder, Origin};
use crate::archive::stream::Writer;
use crate::common::rewrite::Rewrite;
use crate::common::walk::{Follow, Node, Step, Walk};
use crate::files::describe::device_numbers;

struct Packer<'a> {
    job: &'a mut Job,
    writer: Writer,
    /// How long the archive is, before compression.
    length: u64,
    archive: Metadata,
    /// The member that each file with several names was stored as.
    linked: HashMap<(u64, u64), Vec<u8>>,
    /// Whether the operands can lead twice to a file that has one name.
    may_meet_twice: bool,
    /// For `-u`, the time of each member that is there.
    stored: HashMap<Vec<u8>, i64>,
    /// For `--remove-files`, with each directory after its contents.
    doomed: Vec<(&'a Directory, Node)>,
    charge: Charge,
}

async fn open(p: &mut Process, job: &Job, options: OpenOptions) -> Result<Descriptor> {
    let name = &job.config.archive;
    if job.config.mode != Mode::Create && name == b"-" {
        return Err(misuse("Options '-Aru' are incompatible with '-f -'"));
    } else if job.config.mode != Mode::Create && job.config.compression.is_some() {
        return Err(misuse("Cannot update compressed archives"));
    }
    match if name == b"-" { p.fd(1).cloned() } else { p.open(name, options).await } {
        Ok(descriptor) => Ok(descriptor),
        Err(errno) => {
            let (first, error) = cannot_open_archive(job, errno);
            p.write_stderr(first.as_bytes()).await;
            Err(error)
        }
    }
}

async fn read_for_update(p: &mut Process, job: &Job, descriptor: Descriptor) -> Result<Archive> {
    let input = Input::new(p, descriptor);
    let archive = Archive::new(p, job, input).await?;
    if archive.format.is_some() {
        Err(super::fatal("Cannot update compressed archives"))
    } else {
        Ok(archive)
    }
}

/// Writes the two empty blocks that end an archive of `length` bytes, and fills its last record.
async fn finish(p: &mut Process, job: &Job, mut writer: Writer, length: u64) -> Result<u64> {
    let end = (length + 2 * BLOCK as u64).next_multiple_of(job.config.record_size);
    for _ in 0..(end - length) / BLOCK as u64 {
        writer.write(p, &[0; BLOCK]).await?;
    }
    writer.finish(p).await?;
    Ok(end)
}

pub async fn run(p: &mut Process, job: &mut Job, names: &Names) -> Result<()> {
    let mode = job.config.mode;
    if mode == Mode::Create && names.list.is_empty() && !names.has_files_from {
        return Err(misuse("Cowardly refusing to create an empty archive"));
    }
    let descriptor =
        open(p, job, if mode == Mode::Create { OpenOptions::WRITE } else { OpenOptions::READ_WRITE }).await?;
    let (mut stored, mut charge, mut length) = (HashMap::new(), p.meter().charge(), 0);
    if mode != Mode::Create {
        let mut archive = read_for_update(p, job, descriptor.clone()).await?;
        while let Some(member) = archive.next(p, job).await? {
            if mode == Mode::Update {
                charge.grow(member.name.len() + 64)?;
                stored.insert(path::trim_slashes(&member.name).to_vec(), member.modified.seconds);
            }
        }
        if job.status != 0 {
            // GNU tar would write over whatever the file is.
            return Ok(());
        }
        length = descriptor.seek(p, SeekFrom::Start(archive.span.start)).await?;
    }
    let encoder = job
        .config
        .compression
        .map(|(format, level)| Encoder::new(format, level, &Origin::default(), p.meter()));
    let archive = descriptor.metadata(p).await?;
    let writer = Writer::new(
        p,
        descriptor,
        format!("{}: Cannot write", cited(&job.config.archive)).as_bytes(),
        encoder.transpose()?,
    );
    let may_meet_twice = names.list.len() > 1 || names.has_files_from || job.config.dereference;
    let mut packer = Packer {
        job,
        writer,
        length,
        archive,
        linked: HashMap::new(),
        may_meet_twice,
        stored,
        doomed: Vec::new(),
        charge,
    };
    for name in &names.list {
        name.directory.enter(p).await?;
        packer.tree(p, names, name).await?;
    }
    finish(p, packer.job, packer.writer, packer.length).await?;
    for (directory, Node { path, metadata, .. }) in packer.doomed {
        directory.enter(p).await?;
        let (removed, verb) = match metadata.is_dir() {
            true => (p.fs().rmdir(&path).await, "rmdir"),
            false => (p.fs().unlink(&path).await, "unlink"),
        };
        if let Err(errno) = removed {
            packer.job.fail(p, &path, format!("Cannot {verb}: {errno}")).await;
        }
    }
    Ok(())
}

impl<'a> Packer<'a> {
    async fn tree(&mut self, p: &mut Process, names: &Names, name: &'a Name) -> Result<()> {
        let follow = if self.job.config.dereference { Follow::Always } else { Follow::Never };
        let mut walk = Walk::new(path::trim_slashes(&name.text), follow);
        let mut device = None;
        while let Some(step) = walk.next(p).await? {
            let done = match step {
                Step::Enter(node) if names.excludes(p, &node.path, name.exclusions)? => {
                    walk.skip();
                    None
                }
                Step::Enter(node) if node.metadata.is_dir() => {
                    let is_foreign = *device.get_or_insert(node.metadata.device) != node.metadata.device;
                    if !self.directory(p, &node, is_foreign).await? || !name.recurses() {
                        walk.skip();
                    }
                    None
                }
                Step::Enter(node) => self.file(p, &node).await?.then_some(node),
                Step::Leave(node, Ok(())) => Some(node),
                Step::Missing(path, _) if names.excludes(p, &path, name.exclusions)? => None,
                Step::Missing(path, errno) => self.unreadable(p, &path, "stat", errno).await,
                Step::Leave(node, Err(errno)) => self.unreadable(p, &node.path, "open", errno).await,
                Step::Cycle(node) => self.unreadable(p, &node.path, "stat", Errno::ELOOP).await,
            };
            if let Some(node) = done.filter(|_| self.job.config.remove_files) {
                self.charge.grow(size_of::<Node>() + node.path.len())?;
                self.doomed.push((&name.directory, node));
            }
        }
        Ok(())
    }

    /// Stores a directory if it is to be, and says whether its contents are to follow.
    async fn directory(&mut self, p: &mut Process, node: &Node, is_foreign: bool) -> Result<bool> {
        let tag = Tag::find(p, &self.job.config.tags, &node.path).await;
        if tag.as_ref().is_none_or(|tag| tag.kept != Kept::Nothing) {
            self.file(p, node).await?;
        }
        let (kind, reason) = match &tag {
            _ if is_foreign && self.job.config.one_file_system => {
                ("xdev", "file is on a different filesystem; not dumped".into())
            }
            Some(Tag { name, kept, .. }) => {
                let what = if *kept == Kept::Nothing { "directory" } else { "contents" };
                ("cachedir", format!("contains a cache directory tag {}; {what} not dumped", cited(name)))
            }
            None => return Ok(true),
        };
        if self.job.config.verbosity > 0 {
            self.job.warn(p, kind, &path::join(&node.path, b""), reason).await;
        }
        if let Some(tag) = tag.filter(|tag| kind == "cachedir" && tag.kept == Kept::DirectoryAndTag) {
            let path = path::join(&node.path, &tag.name);
            if let Ok(metadata) = p.lstat(&path).await {
                self.file(p, &Node { path, metadata, depth: node.depth + 1 }).await?;
            }
        }
        Ok(false)
    }

    async fn unreadable(&mut self, p: &mut Process, path: &[u8], verb: &str, errno: Errno) -> Option<Node> {
        self.job.relative(p, path, "member names").await;
        if self.job.config.ignore_failed_read {
            self.job.warn(p, "failed-read", path, format!("Warning: Cannot {verb}: {errno}")).await;
        } else {
            self.job.fail(p, path, format!("Cannot {verb}: {errno}")).await;
        }
        None
    }

    /// Stores a file if it is to be, and says whether it was.
    async fn file(&mut self, p: &mut Process, node: &Node) -> Result<bool> {
        let Node { path, metadata, .. } = node;
        let name = self.job.relative(p, path, "member names").await;
        let changed = if self.job.config.heeds_status_change { metadata.changed } else { metadata.modified };
        let is_old = self
            .job
            .config
            .newer
            .is_some_and(|since| metadata.modified.max(changed) < since && !metadata.is_dir());
        let is_current = |&stored: &i64| metadata.is_dir() || stored >= metadata.modified.seconds;
        if is_old || self.stored.get(name).is_some_and(is_current) {
            return Ok(false);
        } else if metadata.is_file() && metadata.is_same_file(&self.archive) {
            self.job.warn(p, "ignore-archive", path, "file is the archive; not dumped").await;
            return Ok(false);
        } else if metadata.kind == Kind::Socket && !cfg!(target_family = "wasm") {
            // JavaScript's filesystems give this kind to any file that they cannot open, so there it is an error.
            self.job.warn(p, "file-ignored", path, "socket ignored").await;
            return Ok(false);
        }
        let (mut member, input) = match self.describe(p, node, name).await {
            Ok(described) => described,
            Err(errno) => return Ok(self.unreadable(p, path, "open", errno).await.is_some()),
        };
        if self.job.config.sparse && input.is_some() && metadata.blocks.saturating_mul(512) < metadata.size {
            let message = format!("tar: the holes of {} are stored as zeros, despite -S", cited(path));
            p.notice(Notice::new(NoticeKind::Inexact, message).with_hint("compression shrinks them"));
        }

        self.job.config.transforms.apply(p, &mut member)?;
        let mut shown = path.clone();
        for name in [&mut member.name, &mut shown] {
            if metadata.is_dir() && !name.ends_with(b"/") {
                name.push(b'/');
            }
        }
        let Some(headers) = member.encode(self.job.config.dialect) else {
            self.job.fail(p, &member.name, "file name is too long (cannot be split); not dumped").await;
            return Ok(false);
        };
        self.job
            .lister
            .show(p, &member, if self.job.config.show_transformed { &member.name } else { &shown })
            .await?;
        let may_recur = metadata.links > 1 || self.may_meet_twice;
        if may_recur && !metadata.is_dir() && !member.kind.is_hard_link() && !self.job.config.hard_dereference
        {
            let name = self.job.relative(p, path, "hard link targets").await;
            self.charge.grow(name.len() + 64)?;
            self.linked.insert((metadata.device, metadata.inode), name.to_vec());
        }
        self.writer.write(p, &headers).await?;
        self.length += headers.len() as u64 + member.size.next_multiple_of(BLOCK as u64);
        match input {
            Some(input) => self.copy(p, path, input, member.size).await,
            None => Ok(true),
        }
    }

    async fn describe(
        &self,
        p: &Process,
        node: &Node,
        name: &[u8],
    ) -> Result<(Member, Option<Input>), Errno> {
        let (Node { path, metadata, .. }, config) = (node, &self.job.config);
        let earlier = self.linked.get(&(metadata.device, metadata.inode));
        let (mut link, mut input, mut size) = (Vec::new(), None, 0);
        let kind = match (metadata.kind, earlier) {
            (Kind::Directory, _) => EntryType::Directory,
            (_, Some(first)) => {
                link.clone_from(first);
                EntryType::Link
            }
            (Kind::File, _) => {
                let file = p.open(path, OpenOptions::READ).await?;
                size = file.length(p).await?;
                input = Some(Input::new(p, file));
                EntryType::Regular
            }
            (Kind::Symlink, _) => {
                link = p.fs().read_link(path).await?;
                EntryType::Symlink
            }
            (Kind::Fifo, _) => EntryType::Fifo,
            (Kind::Device, _) => EntryType::Char,
            _ => return Err(Errno::ENOTSUP),
        };
        let who = |chosen: &Option<Owner>| {
            let owner = chosen.clone().unwrap_or_else(|| Owner::of(metadata.owner));
            if config.numeric_owner { Owner { name: Vec::new(), ..owner } } else { owner }
        };
        let mode = metadata.mode & 0o7777;
        let mode = config
            .mode_changes
            .as_ref()
            .map_or(mode, |changes| changes.apply(mode, metadata.is_dir(), p.fs().umask()));
        let modified = config
            .mtime
            .filter(|&time| !config.clamp_mtime || time < metadata.modified)
            .unwrap_or(metadata.modified);
        let (owner, group) = (who(&config.owner), who(&config.group));
        let device = (kind == EntryType::Char).then(|| device_numbers(path));
        Ok((Member { name: name.to_vec(), link, kind, mode, owner, group, size, modified, device }, input))
    }

    /// Writes exactly `size` bytes, as the header has promised, and says whether they were the whole file.
    async fn copy(&mut self, p: &mut Process, path: &[u8], mut input: Input, size: u64) -> Result<bool> {
        let mut left = size;
        let ended = loop {
            match input.at_end(p).await {
                Ok(false) if left > 0 => {}
                ended => break ended,
            }
            let bytes = input.consume(left.min(CHUNK as u64) as usize);
            left -= bytes.len() as u64;
            self.writer.write(p, bytes).await?;
        };
        let is_whole = left == 0 && ended == Ok(true);
        if let Err(errno) = ended {
            let problem = format!("Read error at byte {}, while reading {left} bytes: {errno}", size - left);
            if self.job.config.ignore_failed_read {
                self.job.warn(p, "failed-read", path, format!("Warning: {problem}")).await;
            } else {
                self.job.fail(p, path, problem).await;
            }
        } else if !is_whole {
            let shrank = format!("File shrank by {left} bytes; padding with zeros");
            let (kind, what) = if left > 0 {
                ("file-shrank", &*shrank)
            } else {
                ("file-changed", "file changed as we read it")
            };
            self.job.warn(p, kind, path, what).await;
            self.job.status = self.job.status.max(1);
        }
        while left > 0 {
            let zeros = &[0; BLOCK][..left.min(BLOCK as u64) as usize];
            left -= zeros.len() as u64;
            self.writer.write(p, zeros).await?;
        }
        self.writer.write(p, padding(size)).await?;
        Ok(is_whole)
    }
}

/// Finds the members to keep, and only then writes them, so that a damaged archive is left as it is.
pub async fn delete(p: &mut Process, job: &mut Job, names: &mut Names) -> Result<()> {
    if job.config.archive == b"-" {
        return Err(Error::unsupported("--delete in a pipe").with_hint("name the archive with -f"));
    }
    let options = OpenOptions { create: false, ..OpenOptions::READ_WRITE };
    let (source, target) = (open(p, job, options).await?, open(p, job, options).await?);
    let mut archive = read_for_update(p, job, source.clone()).await?;
    let (mut kept, mut charge) = (Vec::new(), p.meter().charge());
    while let Some(member) = archive.next(p, job).await? {
        if names.list.is_empty() || names.select(p, &member.name)?.is_none() {
            charge.grow(2 * size_of_val(&archive.span))?;
            kept.push(archive.span.clone());
        }
    }
    if job.status != 0 {
        return Ok(());
    }
    let rewrite = Rewrite::begin(p, &job.config.archive).await?;
    let output = rewrite.as_ref().map_or(&target, |rewrite| &rewrite.file).clone();
    let written = async {
        let (mut writer, mut length) = (Writer::new(p, output, &job.config.archive, None), 0);
        for span in kept {
            source.seek(p, SeekFrom::Start(span.start)).await?;
            for start in span.clone().step_by(CHUNK) {
                let mut bytes = Vec::new();
                length += source
                    .read(p, &mut bytes, (span.end - start).min(CHUNK as u64) as usize, None)
                    .await? as u64;
                writer.write(p, &bytes).await?;
            }
        }
        let end = finish(p, job, writer, length).await?;
        if rewrite.is_none() {
            target.set_len(p, end).await?;
        }
        Ok(())
    }
    .await;
    Rewrite::end(rewrite, p, written).await
}
