//! Making what programs changed in a replica the sandbox's own changes.
//!
//! Everything goes through the call's view of the filesystem, so its permissions, journal and limits apply. Removals come
//! last, and are held back if something could not be written, since they may be the other half of a move.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use hermitsh_kernel::{Errno, OpenOptions, Process, Restriction, View, path};
use hermitsh_vfs::{Attributes, Data, Item, Opened};

use super::scan::{OPEN, Scan, Shape, Stamp};
use super::{Record, Replica, Source, set_mode};
use crate::apply::Ignores;
use crate::{Kind, Limit};

/// While programs run, a pull stops after this long, and leaves larger files than this for later.
const LIVE_TIME: Duration = Duration::from_millis(50);
const LIVE_SIZE: u64 = 16 << 20;
/// About the memory that the sandbox is charged for a file that is kept on disk.
const ENTRY_COST: usize = 512;

/// How much to pull.
#[derive(Clone, Copy, PartialEq)]
pub enum Pull {
    /// Nothing: only the limits are checked.
    Measure,
    /// What can be taken quickly, and will not be refused.
    Live,
    /// Everything, though other programs are still running.
    All,
    /// Everything, and no program is running.
    Last,
}

/// A change that the sandbox did not take.
pub struct Refusal {
    pub at: Vec<u8>,
    pub reason: String,
    /// Whether the program did no more there than programs do in passing, such as filling a cache.
    pub is_incidental: bool,
}

/// What became of one entry.
enum Outcome {
    Taken,
    /// It is left for a later pull.
    Deferred,
    /// It stays in the replica until the next push, and the sandbox never has it.
    Dropped,
}

fn held_back() -> io::Error {
    io::Error::other("not removed, since it may have been moved to where it could not be kept")
}

pub(super) struct Puller<'a> {
    pub replica: &'a mut Replica,
    pub p: &'a Process,
    pub view: View,
    how: Pull,
    /// The contents of the files with several names that have been read, by inode.
    linked: HashMap<u64, (Stamp, Data)>,
    refusals: Vec<Refusal>,
    ignores: Option<Ignores>,
    /// The modification times of the files that were not kept. A file that was moved has its old one.
    dropped: BTreeSet<crate::Timestamp>,
}

impl Replica {
    /// Pulls the programs' changes, and returns those that were refused. `unseen` is the disk that they use elsewhere.
    ///
    /// An error means that the replica is past a limit, which has ended the call, or that it cannot be read.
    pub async fn pull(&mut self, p: &Process, how: Pull, unseen: u64) -> io::Result<Vec<Refusal>> {
        let (layout, most) = (self.layout.clone(), p.system().fs.budget().limit() / ENTRY_COST);
        let opens_up = matches!(how, Pull::All | Pull::Last);
        let scan = blocking::unblock(move || layout.scan(most, opens_up)).await;
        let is_too_large = scan.disk.saturating_add(unseen) > p.limits().disk;
        if is_too_large || scan.is_cut_short {
            p.meter().exceed(if is_too_large { Limit::Disk } else { Limit::Memory });
        }
        if how == Pull::Measure || scan.is_cut_short {
            return if scan.is_cut_short { Err(ErrorKind::OutOfMemory.into()) } else { Ok(Vec::new()) };
        }
        let mut view = p.fs().clone().privileged().for_jail();
        view.set_umask(0);
        let (linked, refusals, dropped) = Default::default();
        let mut puller = Puller { replica: self, p, view, how, linked, refusals, dropped, ignores: None };
        puller.pull(&scan, if is_too_large || how == Pull::Live { LIVE_SIZE } else { u64::MAX }).await?;
        let refusals = puller.refusals;
        self.layout.close_up(&scan.opened)?;
        self.is_pulled = how == Pull::Last;
        self.is_whole = how == Pull::Last && scan.unlisted.is_empty() && !is_too_large;
        Ok(refusals)
    }
}

impl Puller<'_> {
    async fn pull(&mut self, scan: &Scan, largest: u64) -> io::Result<()> {
        let (start, is_live) = (Instant::now(), self.how == Pull::Live);
        let (mut doomed, mut closed, mut is_complete) = (Vec::new(), Vec::new(), true);
        for (at, kind) in scan.unlisted.iter().filter(|_| !is_live) {
            if self.how == Pull::Last || !matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory) {
                self.refuse(at, &(*kind).into()).await;
            }
        }
        for (at, stamp) in &scan.entries {
            self.p.meter().tick(1).await;
            let record = self.replica.records.get(at);
            let is_known = record.is_some_and(|record| {
                record.live.is_torn || record.stamp == Some(*stamp) && (is_live || !record.live.is_unsettled)
            });
            if is_known {
                continue;
            } else if stamp.shape == Shape::Whiteout {
                doomed.push(at.clone());
                continue;
            } else if stamp.size > largest || is_live && start.elapsed() > LIVE_TIME {
                is_complete = false;
                continue;
            }
            let was_opaque = record.and_then(|record| record.stamp).is_some_and(|old| old.is_opaque);
            if stamp.is_opaque && !was_opaque {
                self.find_hidden(at, scan, &mut doomed).await;
            }
            // It counts as opaque only once the files that it hides have been removed.
            let mut stamp = *stamp;
            stamp.is_opaque &= was_opaque;
            match self.take(at, stamp).await {
                Ok(Outcome::Taken) if stamp.shape == Shape::Directory && stamp.mode & OPEN != OPEN => {
                    closed.push((at, stamp.mode));
                }
                Ok(Outcome::Taken) => {}
                Ok(Outcome::Deferred) => is_complete = false,
                Err(_) if is_live => is_complete = false,
                dropped => {
                    if let Err(error) = dropped {
                        self.refuse(at, &error).await;
                    }
                    self.dropped.extend((stamp.shape == Shape::File).then(|| stamp.modified()));
                    self.replica.records.insert(at.clone(), Record::new(Source::Other, Some(stamp)));
                }
            }
        }
        for (at, mode) in closed.into_iter().rev() {
            if self.view.item(at).await?.is_some_and(|item| item.mode & 0o1777 != mode) {
                let _ = self.view.chmod(at, mode).await;
            }
        }

        let is_unlisted = |at: &[u8]| scan.unlisted.iter().any(|(dir, _)| path::strip(at, dir).is_some());
        let is_writable = |at: &[u8]| !self.replica.layout.locate(at).0.is_read_only;
        let gone: Vec<_> = (self.replica.records.iter())
            .filter(|(at, it)| it.stamp.is_some() && !scan.entries.contains_key(*at))
            .filter(|(at, _)| !is_unlisted(at) && is_writable(at))
            .map(|(at, record)| (at.clone(), matches!(record.source, Source::Item(_) | Source::Other)))
            .collect();
        doomed.extend(gone.iter().filter(|(_, is_sandboxs)| *is_sandboxs).map(|(at, _)| at.clone()));
        if is_live && !is_complete {
            return Ok(());
        }
        let is_held_back = !is_complete || self.refusals.iter().any(|refusal| !refusal.is_incidental);
        for at in &doomed {
            if is_held_back && self.p.may_change(at) && self.view.item(at).await?.is_some() {
                self.refuse(at, &held_back()).await;
            } else if !self.remove(at).await? && is_live {
                return Ok(());
            }
        }
        self.replica
            .records
            .extend(gone.iter().map(|(at, _)| (at.clone(), Record::new(Source::Other, None))));
        for at in doomed.into_iter().chain(gone.into_iter().map(|(at, _)| at)) {
            let source = if self.view.item(&at).await?.is_none() { Source::Absent } else { Source::Other };
            match scan.entries.get(&at) {
                Some(stamp) => self.replica.records.insert(at, Record::new(source, Some(*stamp))),
                None => self.replica.records.remove(&at),
            };
        }
        for (at, stamp) in scan.entries.iter().filter(|(_, stamp)| stamp.is_opaque) {
            self.replica.records.entry(at.clone()).and_modify(|record| record.stamp = Some(*stamp));
        }
        Ok(())
    }

    async fn refuse(&mut self, at: &[u8], error: &io::Error) {
        let reason = error.to_string().split(" (os error").next().unwrap_or_default().into();
        let is_incidental = self.is_incidental(at).await;
        self.refusals.push(Refusal { at: at.into(), reason, is_incidental });
    }

    /// Whether a path is one that programs write in passing: a temporary file, a cache or build output.
    async fn is_incidental(&mut self, at: &[u8]) -> bool {
        let is_in_home = |rest: &[u8]| rest.starts_with(b".") && self.p.host_directory(at).is_none();
        let is_cache = |dir: &[u8]| self.replica.layout.stamp(&path::join(dir, b"CACHEDIR.TAG")).is_some();
        let system = self.p.system();
        let ignores = self.ignores.get_or_insert_with(|| Ignores::new(system, &system.fs.snapshot()));
        let is_directory = self.replica.layout.stamp(at).is_some_and(|it| it.shape == Shape::Directory);
        path::strip(at, b"/tmp").is_some_and(|_| self.p.host_directory(at).is_none())
            || path::strip(at, crate::image::HOME.as_bytes()).is_some_and(is_in_home)
            || path::ancestors(at).chain([at]).any(is_cache)
            || ignores.covers(at, is_directory).await
    }

    /// Adds to `doomed` what the sandbox has beneath a directory that a program removed and made again.
    async fn find_hidden(&self, top: &[u8], scan: &Scan, doomed: &mut Vec<Vec<u8>>) {
        let mut pending = vec![top.to_vec()];
        while let Some(dir) = pending.pop() {
            for entry in self.view.read_dir(&dir).await.unwrap_or_default() {
                let at = path::join(&dir, &entry.name);
                match scan.entries.get(&at) {
                    Some(stamp) if stamp.shape == Shape::Directory && entry.metadata.is_dir() => {
                        pending.push(at)
                    }
                    Some(_) => {}
                    None => doomed.push(at),
                }
            }
        }
    }

    /// Whether the sandbox's file has changed since the replica last had it.
    async fn is_contested(&self, at: &[u8], now: Option<&Item>) -> bool {
        match (self.replica.records.get(at).map(|record| record.source), now) {
            (Some(Source::Item(revision)), _) => now.is_none_or(|now| now.revision != revision),
            (Some(Source::Absent | Source::Other), _) | (_, None) => now.is_some(),
            (_, Some(now)) if !now.is_backends || self.replica.layout.locate(at).0.lower.is_none() => true,
            (_, Some(now)) => now.changed >= self.replica.started && self.view.is_shared(at).await,
        }
    }

    /// Removes a file or a whole directory from the sandbox, except what the program did not see there. Returns whether
    /// nothing was refused.
    async fn remove(&mut self, top: &[u8]) -> io::Result<bool> {
        let (mut pending, mut is_done) = (vec![(top.to_vec(), false)], true);
        while let Some((at, is_emptied)) = pending.pop() {
            self.p.meter().tick(8).await;
            let Some(item) = self.view.item(&at).await?.filter(|_| !self.replica.layout.is_mount_point(&at))
            else {
                continue;
            };
            let is_directory = item.kind == Kind::Directory;
            if self.replica.protected.contains(&at) {
                self.view.report_restriction(&at, Restriction::Change);
                continue;
            } else if is_directory && !item.is_backends && !self.replica.records.contains_key(&at) {
                continue;
            } else if is_directory {
                let names = self.view.read_dir(&at).await?;
                if !is_emptied {
                    pending.push((at.clone(), true));
                    pending.extend(names.iter().map(|entry| (path::join(&at, &entry.name), false)));
                }
                if !is_emptied || !names.is_empty() {
                    continue;
                }
            } else if self.is_contested(&at, Some(&item)).await && !self.was_merged(&at) {
                continue;
            }
            let removed = match self.check(&at, Some(&item)).await {
                Ok(false) => return Ok(false),
                Ok(true)
                    if self.dropped.contains(&item.modified) && !is_directory && self.p.may_change(&at) =>
                {
                    Err(held_back())
                }
                Ok(true) if is_directory => self.view.rmdir(&at).await.map_err(io::Error::from),
                Ok(true) => self.view.unlink(&at).await.map_err(io::Error::from),
                Err(error) => Err(error),
            };
            match removed {
                Ok(()) if item.is_backends => self.view.date_base(&at, self.replica.started),
                Ok(()) => {}
                Err(_) if self.how == Pull::Live => return Ok(false),
                Err(error) => {
                    self.refuse(&at, &error).await;
                    is_done = false;
                }
            }
        }
        Ok(is_done)
    }

    fn was_merged(&self, at: &[u8]) -> bool {
        self.replica.records.get(at).is_some_and(|it| it.source == Source::Other && it.live.pulled.is_some())
    }

    /// Checks what the view does not, since it is privileged. Returns `false` if a live pull must leave the path alone.
    async fn check(&mut self, at: &[u8], now: Option<&Item>) -> io::Result<bool> {
        let is_fixed = match now {
            Some(item) => item.is_fixed,
            None => self.view.item(path::dirname(at)).await?.is_some_and(|parent| parent.is_fixed),
        };
        let is_protected = self.replica.protected.contains(at);
        if self.how == Pull::Live && (is_fixed || is_protected || !self.p.may_change(at)) {
            return Ok(false);
        } else if is_protected {
            self.view.report_restriction(at, Restriction::Change);
        }
        // The view leaves a notice for each path that it refuses, and one is enough for a whole cache.
        let is_one_more = !self.refusals.is_empty() && !self.p.may_change(at) && self.is_incidental(at).await;
        if is_fixed || is_protected || is_one_more { Err(Errno::EACCES.into()) } else { Ok(true) }
    }

    /// Whether a path is in a hidden directory that only the runner has, such as the one above cargo's registry.
    async fn is_runners(&self, at: &[u8]) -> io::Result<bool> {
        for above in path::ancestors(at).filter(|above| path::basename(above).starts_with(b".")) {
            let is_support =
                self.replica.records.get(above).is_some_and(|it| matches!(it.source, Source::Support(_)));
            if is_support && self.view.item(above).await?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes in one entry that is not as it was recorded.
    async fn take(&mut self, at: &[u8], mut stamp: Stamp) -> io::Result<Outcome> {
        if stamp.shape == Shape::Socket || self.is_runners(at).await? {
            return Ok(Outcome::Dropped);
        } else if !self.replica.records.contains_key(at) {
            // The program saw the host as it is, and the call may have listed the directory before.
            let _ = self.view.renew(at).await;
        }
        let now = self.view.item(at).await?;
        let is_contested = self.is_contested(at, now.as_ref()).await;
        let mut file = None;
        let is_alike = match (stamp.shape, &now) {
            (Shape::File, _) => {
                let opened;
                (opened, stamp) = self.open(at, stamp)?;
                if let Some(record) = self.replica.records.get(at)
                    && record
                        .stamp
                        .is_some_and(|old| (old.mode, old.modified()) == (stamp.mode, stamp.modified()))
                    && let Some(base) = record.base()
                    && self.holds(&opened, stamp.size, Ok(base)).await?
                {
                    let is_unsettled = self.how != Pull::Last;
                    let settle =
                        |it: &mut Record| (it.stamp, it.live.is_unsettled) = (Some(stamp), is_unsettled);
                    self.replica.records.entry(at.into()).and_modify(settle);
                    return Ok(Outcome::Taken);
                }
                // An overlay copies up a file that is only opened for writing.
                let looks_alike = now.as_ref().is_some_and(|now| {
                    (now.kind, now.mode & 0o777, now.modified) == (Kind::File, stamp.mode, stamp.modified())
                });
                let is_alike = looks_alike && self.holds(&opened, stamp.size, Err(at)).await?;
                file = Some(opened);
                is_alike
            }
            (Shape::Directory, Some(now)) => now.kind == Kind::Directory && now.mode & 0o1777 == stamp.mode,
            (Shape::Fifo, Some(now)) => now.kind == Kind::Fifo,
            (Shape::Link, Some(_)) => self.view.read_link(at).await.ok() == Some(self.target(at)?),
            _ => false,
        };
        let is_support =
            self.replica.records.get(at).is_some_and(|it| matches!(it.source, Source::Support(_)));
        if is_support && stamp.shape != Shape::Directory {
            return Err(Errno::EACCES.into());
        }

        let (mut pulled, mut is_merged) = (None, false);
        if !is_alike {
            let parent = path::dirname(at);
            let has_parent = self.view.item(parent).await?.is_some_and(|it| it.kind == Kind::Directory);
            if !has_parent && self.replica.records.get(parent).is_none_or(|it| it.source == Source::Other) {
                // It shares the fate of its directory.
                return Ok(if self.how == Pull::Live { Outcome::Deferred } else { Outcome::Dropped });
            } else if !self.check(at, now.as_ref()).await? {
                return Ok(Outcome::Deferred);
            } else if !has_parent {
                self.view.mkdir_all(parent).await?;
            }
            let is_directory = now.as_ref().is_some_and(|now| now.kind == Kind::Directory);
            let is_replaced = now.is_some() && stamp.shape == Shape::Fifo;
            if (is_replaced || now.is_some() && is_directory != (stamp.shape == Shape::Directory))
                && !self.remove(at).await?
                && self.how == Pull::Live
            {
                return Ok(Outcome::Deferred);
            }
            match (stamp.shape, file) {
                (_, Some(file)) => {
                    let contested = now.as_ref().filter(|now| is_contested && now.kind == Kind::File);
                    (pulled, is_merged) =
                        (Some(self.take_file(at, &file, stamp, contested).await?), contested.is_some());
                }
                (Shape::Directory, _) if is_directory => self.view.chmod(at, stamp.mode).await?,
                (Shape::Directory, _) => self.view.mkdir(at, stamp.mode | OPEN).await?,
                (Shape::Fifo, _) => self.view.mkfifo(at, stamp.mode).await?,
                _ => self.view.replace_with_symlink(&self.target(at)?, at).await?,
            }
            if now.is_some_and(|now| now.is_backends) {
                self.view.date_base(at, self.replica.started);
            }
        }
        let item = self.view.item(at).await?;
        let source =
            item.as_ref().filter(|_| !is_merged).map_or(Source::Other, |it| Source::Item(it.revision));
        let mut record = Record::new(source, Some(stamp));
        record.is_protected = self.replica.protected.contains(at);
        (record.live.item, record.live.pulled, record.live.is_touched) = (item, pulled, true);
        record.live.is_unsettled = self.how != Pull::Last && record.base().is_some();
        self.replica.records.insert(at.into(), record);
        Ok(Outcome::Taken)
    }

    /// Takes in a file's contents. They are merged with `contested`, if the sandbox has changed that too.
    async fn take_file(
        &mut self,
        at: &[u8],
        file: &File,
        stamp: Stamp,
        contested: Option<&Item>,
    ) -> io::Result<Data> {
        let modified = stamp.modified();
        // Writing sets the time too, and then a program may go on to rename the file or change its mode.
        let has_chosen_time =
            modified.seconds + 1 < self.replica.started.seconds || modified > stamp.changed();
        let attributes = Attributes { mode: stamp.mode, modified, has_chosen_time };
        // If this is to be refused, that should come before the copy.
        let data = if self.p.may_change(at) { self.read(file, stamp).await? } else { Data::default() };
        match contested {
            Some(ours) if self.p.may_change(at) => self.merge(at, ours, &data, attributes).await?,
            _ => self.view.adopt(at, data.clone(), attributes).await?,
        }
        Ok(data)
    }

    fn target(&self, at: &[u8]) -> io::Result<Vec<u8>> {
        let (layer, inner) = self.replica.layout.locate(at);
        Ok(layer.upper.read_link_contents(inner)?.into_os_string().into_encoded_bytes())
    }

    /// Opens a regular file, whatever its mode, and describes it as it is then.
    fn open(&self, at: &[u8], listed: Stamp) -> io::Result<(File, Stamp)> {
        let (layer, inner) = self.replica.layout.locate(at);
        let mut options = cap_std::fs::OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let is_closed = listed.mode & 0o400 == 0 && self.how != Pull::Live;
        if is_closed {
            set_mode(&layer.upper, inner, listed.mode | 0o400)?;
        }
        let file = layer.upper.open_with(inner, &options)?;
        if is_closed {
            set_mode(&layer.upper, inner, listed.mode)?;
        }
        let stamp = Stamp::of(&file.metadata()?);
        if stamp.shape == Shape::File {
            Ok((file.into_std(), stamp))
        } else {
            Err(ErrorKind::NotFound.into())
        }
    }

    /// Whether a file of this size has the given contents, or those of the sandbox's file at a path.
    async fn holds(&self, file: &File, size: u64, other: Result<&Data, &[u8]>) -> io::Result<bool> {
        let opened = match other {
            Ok(data) if data.size() != size => return Ok(false),
            Ok(_) => None,
            Err(at) => Some(self.view.open(at, OpenOptions::READ).await?),
        };
        let (mut offset, mut ours, mut theirs) = (0, Vec::new(), Vec::new());
        loop {
            ours.clear();
            let count = match (&opened, other) {
                (Some(Opened::File(source)), _) => {
                    source.read(&self.view, offset, Data::PAGE, &mut ours).await?
                }
                (_, Ok(data)) => data.read(offset, Data::PAGE, &mut ours)?,
                _ => return Ok(false),
            };
            theirs.resize(count, 0);
            if count == 0 || file.read_exact_at(&mut theirs, offset).is_err() || ours != theirs {
                return Ok(count == 0 && offset == size);
            }
            offset += count as u64;
            self.p.meter().tick(count / 64).await;
        }
    }

    /// Copies a file into the store of pages. Holes stay holes.
    async fn read(&mut self, file: &File, stamp: Stamp) -> io::Result<Data> {
        if let Some((_, data)) = self.linked.get(&stamp.inode).filter(|(other, _)| *other == stamp) {
            return Ok(data.clone());
        }
        let (mut data, mut offset, pages) = (Data::default(), 0, &self.replica.pages);
        let mut page = vec![0; stamp.size.min(Data::PAGE as u64) as usize];
        // Past the last data this fails, and the rest is a hole.
        while let Ok(next) = rustix::fs::seek(file, rustix::fs::SeekFrom::Data(offset)) {
            offset = next - next % Data::PAGE as u64;
            if offset >= stamp.size {
                break;
            }
            let page = &mut page[..(stamp.size - offset).min(Data::PAGE as u64) as usize];
            file.read_exact_at(page, offset)?;
            if !pages.fits(page.len() as u64) {
                self.p.meter().exceed(Limit::Disk);
                return Err(Errno::ENOSPC.into());
            }
            self.view.check_budget((offset >> 12) as usize)?;
            data.append_to_store(offset, page, pages)?;
            offset += Data::PAGE as u64;
            self.p.meter().tick(page.len() / 64).await;
        }
        data.set_len(stamp.size)?;
        if std::os::unix::fs::MetadataExt::nlink(&file.metadata()?) > 1 {
            self.linked.insert(stamp.inode, (stamp, data.clone()));
        }
        Ok(data)
    }
}
