//! Bringing a replica up to date with the sandbox.
//!
//! Before the layers are mounted they are edited directly. While they are mounted an overlay's layers must not be, so
//! changes are written through the mount, as a program's are.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::Dir;
use hermitsh_kernel::{Exposure, OpenOptions, Process, View, path};
use hermitsh_vfs::{Data, Item, Opened, os_path};
use rustix::fs::{Timespec, Timestamps};

use super::scan::{OPAQUE, OPEN, Shape};
use super::wanted::Want;
use super::{Record, Replica, Source, set_mode};
use crate::Kind;
use crate::jail::cache::remove_all;

/// Makes a FIFO or a whiteout.
#[cfg(target_os = "linux")]
fn make_special(dir: &Dir, inner: &Path, kind: rustix::fs::FileType, mode: u32) -> io::Result<()> {
    let parent = dir.open_dir(inner.parent().filter(|it| *it != Path::new("")).unwrap_or(".".as_ref()))?;
    let (name, mode) = (inner.file_name().unwrap_or_default(), rustix::fs::Mode::from_raw_mode(mode));
    Ok(rustix::fs::mknodat(&parent, name, kind, mode, 0)?)
}

/// Other systems mount no overlays, and a runner there cannot share a FIFO.
#[cfg(not(target_os = "linux"))]
fn make_special(_: &Dir, _: &Path, _: rustix::fs::FileType, _: u32) -> io::Result<()> {
    Ok(())
}

fn open_to_write(dir: &Dir, inner: &Path, appends: bool) -> io::Result<File> {
    let mut options = cap_std::fs::OpenOptions::new();
    options
        .create(true)
        .write(true)
        .append(appends)
        .truncate(!appends)
        .follow(FollowSymlinks::No)
        .nonblock(true);
    Ok(dir.open_with(inner, &options)?.into_std())
}

/// What `new` has after the end of `old`, if it starts with `old` and that is little.
fn addition(old: &Data, new: &Data) -> Option<Vec<u8>> {
    let (mut start, mut rest) = (new.clone(), Vec::new());
    start
        .set_len(old.size())
        .ok()
        .filter(|()| new.size().checked_sub(old.size()).is_some_and(|more| more < 1 << 20))?;
    new.read(old.size(), usize::MAX, &mut rest).ok().filter(|_| start == *old).map(|_| rest)
}

impl Replica {
    /// Brings the layers up to date while nothing has them mounted.
    pub async fn push(&mut self, p: &Process) -> io::Result<()> {
        let is_new = self.records.is_empty();
        match self.update(p).await {
            // Something else may have changed the directory since its last use.
            Err(_) if !is_new => {
                p.meter().halt_if_stopped().await;
                self.empty()?;
                self.update(p).await
            }
            result => result,
        }
    }

    async fn update(&mut self, p: &Process) -> io::Result<()> {
        let (view, layout) = (p.fs().clone().privileged(), self.layout.clone());
        self.is_whole = false;
        let wanted = self.wanted(p, &view, false).await?;
        let clear = |at: &[u8]| layout.stamp(at).map_or(Ok(()), |_| remove_all(&layout.place(at)?));
        for layer in &layout.layers {
            let mode = view.item(&layer.at).await?.map_or(0o755, |top| top.mode & 0o1777);
            std::fs::set_permissions(&layer.path, std::fs::Permissions::from_mode(mode | OPEN))?;
        }
        for (at, record) in &mut self.records {
            let Some(stamp) = record.stamp.as_mut().filter(|it| it.shape == Shape::Directory) else {
                continue;
            };
            if stamp.mode & OPEN != OPEN {
                let (layer, inner) = layout.locate(at);
                set_mode(&layer.upper, inner, OPEN)?;
            }
            // The sandbox has a removal for each file that it hid, and those become whiteouts.
            if std::mem::take(&mut stamp.is_opaque) {
                xattr::remove(layout.place(at)?, OPAQUE)?;
            }
        }
        let has_rules = p.policy().is_some_and(|policy| policy.has_read_rules());
        for at in self.records.keys().rev().cloned().collect::<Vec<_>>() {
            p.meter().tick(1).await;
            let (record, want) = (&self.records[&at], wanted.get(&at));
            let is_directory = record.stamp.is_some_and(|stamp| stamp.shape == Shape::Directory);
            // A path that needed no entry beneath an opaque directory may need a whiteout now.
            let stays = want.filter(|_| record.stamp.is_some()).is_some_and(|want| {
                want.source() == record.source || is_directory && want.directory_mode().is_some()
            });
            // A program may have made a file that a rule denies.
            if !stays || has_rules && !is_directory && !record.is_protected && view.is_restricted(&at).await {
                if record.stamp.is_some() {
                    clear(&at)?;
                }
                self.records.remove(&at);
            }
        }

        let mut closed = Vec::new();
        for (at, want) in wanted {
            p.meter().tick(1).await;
            let (layer, inner) = layout.locate(&at);
            let restricted = want.directory_mode().filter(|mode| mode & OPEN != OPEN);
            closed.extend(restricted.map(|mode| (at.clone(), mode)));
            if self.records.get(&at).is_none_or(|record| record.source != want.source()) {
                if !self.records.contains_key(&at) {
                    // A mount point of an earlier run may be in the way.
                    clear(&at)?;
                }
                self.put(p, &view, (&at, &want), (&layer.upper, inner), false).await?;
            }
            self.note(at, want);
        }
        // The runner follows these paths with more rights than a program has, so each must be just what it expects.
        let mounts = self.mounts.iter().filter(|mount| mount.at != b"/").map(|mount| (&mount.at, &true));
        for (at, &is_directory) in layout.fixtures.mount_points.iter().chain(mounts) {
            let shape = if is_directory { Shape::Directory } else { Shape::File };
            let is_inside_another =
                path::ancestors(at).any(|above| layout.fixtures.mount_points.contains_key(above));
            if !is_inside_another && layout.stamp(at).is_none_or(|stamp| stamp.shape != shape) {
                let place = clear(at).and_then(|()| layout.place(at))?;
                if is_directory { std::fs::create_dir(place)? } else { std::fs::write(place, "")? }
            }
        }
        layout.close_up(&closed)?;
        self.is_whole = true;
        Ok(())
    }

    /// Writes the sandbox's changes through `root`, the mounted layers. A pull must come just before.
    ///
    /// A file that a program has changed is left alone unless `is_forced`, since the program may be writing it.
    pub async fn push_through(&mut self, p: &Process, root: &Path, is_forced: bool) -> io::Result<()> {
        let view = p.fs().clone().privileged();
        let mut wanted = self.wanted(p, &view, true).await?;
        for (at, record) in &self.records {
            if matches!(record.source, Source::Item(_) | Source::Absent) && !wanted.contains_key(at) {
                wanted.insert(at.clone(), view.item(at).await?.map_or(Want::Absent, Want::Item));
            }
        }
        let root = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        // On a read-write mount a moved file is one inode under two names until the old one is removed.
        let (removals, others): (Vec<_>, Vec<_>) =
            wanted.into_iter().partition(|(_, want)| matches!(want, Want::Absent));
        for (at, want) in removals.into_iter().chain(others) {
            p.meter().tick(1).await;
            let record = self.records.get(&at);
            let (was, is_touched) = record.map_or((None, false), |it| (it.stamp, it.live.is_touched));
            let is_current = record.is_some_and(|record| record.source == want.source());
            if is_current || !matches!(want, Want::Item(_) | Want::Absent) {
                continue;
            }
            let now = self.layout.stamp(&at);
            let is_directory = now.is_some_and(|stamp| stamp.shape == Shape::Directory);
            let is_written = matches!(want, Want::Item(_)) && is_touched && !is_directory && !is_forced;
            if is_written || !is_directory && now != was && !record.is_some_and(|it| it.live.is_torn) {
                continue;
            }
            // What a program has in the way, such as a directory that it may not write, waits for a later push.
            let is_put = self.put(p, &view, (&at, &want), (&root, os_path(&at[1..])), true).await.is_ok();
            // The overlay has copied up the directories above it, and that is no change of a program's.
            for above in path::ancestors(&at).filter(|above| !self.layout.is_mount_point(above)) {
                if self.records.get(above).is_none_or(|record| record.stamp.is_none())
                    && let Some(stamp) = self.layout.stamp(above).filter(|it| it.shape == Shape::Directory)
                {
                    self.records
                        .insert(above.into(), Record::new(Want::Directory(stamp.mode).source(), Some(stamp)));
                }
            }
            if is_put {
                self.note(at, want);
            }
        }
        Ok(())
    }

    /// Remembers what the entry at a path was made from.
    fn note(&mut self, at: Vec<u8>, want: Want) {
        let Some(record) = self.records.get_mut(&at) else { return };
        if let Want::Item(item) = want {
            record.live.item = Some(item);
        }
        if record.is_protected {
            self.protected.insert(at);
        }
    }

    /// Makes the entry for a path at `inner` in `dir`, and records it. `is_mounted` says that `dir` is the mount.
    async fn put(
        &mut self,
        p: &Process,
        view: &View,
        (at, want): (&[u8], &Want),
        (dir, inner): (&Dir, &Path),
        is_mounted: bool,
    ) -> io::Result<()> {
        let exposure = match want {
            Want::Item(item) if item.kind == Kind::File => view.exposure(at).await?,
            Want::Hidden => Exposure::Withheld,
            _ => Exposure::Open,
        };
        let mut record = Record::new(want.source(), None);
        record.is_protected = exposure != Exposure::Open;
        let found = dir.symlink_metadata(inner).ok().map(|found| super::Stamp::of(&found).shape);
        let is_file =
            matches!(want, Want::Item(item) if item.kind == Kind::File) && exposure != Exposure::Withheld;
        match found {
            Some(Shape::Directory) if want.directory_mode().is_some() => {}
            // Writing a file of the lower directory would first copy it, and it may be another by now.
            Some(Shape::File) if is_file && self.layout.stamp(at).is_some() => {}
            Some(Shape::Directory) => self.remove_mounted_directory(at, dir, inner)?,
            Some(_) => dir.remove_file(inner)?,
            None => {}
        }
        let mut is_there = true;
        match want {
            _ if let Some(mode) = want.directory_mode() => {
                if found != Some(Shape::Directory) {
                    dir.create_dir(inner)?;
                }
                set_mode(dir, inner, mode | OPEN)?;
            }
            Want::Item(item) if is_file => {
                is_there = self.write(p, view, (at, item, exposure), (dir, inner), is_mounted).await?
            }
            Want::Item(item) if item.kind == Kind::Symlink => {
                dir.symlink_contents(os_path(&view.read_link(at).await?), inner)?;
            }
            Want::Item(item) if item.kind == Kind::Fifo => {
                make_special(dir, inner, rustix::fs::FileType::Fifo, item.mode & 0o777)?;
            }
            Want::Link(target) => dir.symlink_contents(os_path(target), inner)?,
            Want::Text(text) => dir.write(inner, text)?,
            _ => is_there = false,
        }
        let (layer, _) = self.layout.locate(at);
        let is_on_host = |lower: &Dir| matches!(want, Want::Hidden) || lower.symlink_metadata(inner).is_ok();
        if !is_there && !is_mounted && layer.lower.as_ref().is_some_and(is_on_host) {
            make_special(dir, inner, rustix::fs::FileType::CharacterDevice, 0)?;
        }
        if !is_there && is_file {
            // A file that did not load is tried again by the next push, and no program's may take its place.
            (record.source, record.is_protected) = (Source::Other, true);
        }
        record.stamp = self.layout.stamp(at);
        if let Some(stamp) = &mut record.stamp {
            stamp.mode = want.directory_mode().filter(|_| !is_mounted).unwrap_or(stamp.mode);
            // A program may have added to it meanwhile. The next pull must then see a change.
            if let Want::Item(item) = want
                && let Some(data) = item.data().filter(|_| is_mounted && exposure == Exposure::Open)
            {
                stamp.size = data.size();
            }
        }
        record.live.is_unsettled = is_mounted && matches!(want, Want::Item(item) if item.data().is_some());
        record.live.is_touched = self.records.get(at).is_some_and(|old| old.live.is_touched);
        self.records.insert(at.into(), record);
        Ok(())
    }

    /// Removes a directory through the mount, unless a program has put something in it that is not pulled yet.
    fn remove_mounted_directory(&mut self, at: &[u8], dir: &Dir, inner: &Path) -> io::Result<()> {
        if !self.layout.scan(usize::MAX, false).entries.iter().all(|(other, stamp)| {
            path::strip(other, at).is_none()
                || self
                    .records
                    .get(other)
                    .is_some_and(|it| it.stamp == Some(*stamp) && it.source != Source::Other)
        }) {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        dir.remove_dir_all(inner)?;
        self.records.retain(|other, _| path::strip(other, at).is_none());
        Ok(())
    }

    /// Writes a file. Returns `false`, and leaves none, if the sandbox cannot read it; the call then has a notice.
    async fn write(
        &mut self,
        p: &Process,
        view: &View,
        (at, item, exposure): (&[u8], &Item, Exposure),
        (dir, inner): (&Dir, &Path),
        is_mounted: bool,
    ) -> io::Result<bool> {
        let data = item.data().filter(|_| exposure == Exposure::Open);
        let old =
            self.records.get(at).filter(|record| record.stamp.is_some_and(|it| it.shape == Shape::File));
        let added = old.and_then(Record::base).zip(data).and_then(|(old, new)| addition(old, new));
        let mut file = open_to_write(dir, inner, added.is_some())?;
        self.records.entry(at.into()).or_insert(Record::new(Source::Other, None)).live.is_torn = true;
        if let Some(added) = added {
            io::Write::write_all(&mut file, &added)?;
        } else if let Some(data) = data {
            for (offset, len) in data.extents() {
                let mut page = Vec::new();
                data.read(offset, len, &mut page).and_then(|_| file.write_all_at(&page, offset))?;
                // A running program must not be left with half a file, as it would be if this were dropped here.
                if !is_mounted {
                    p.meter().tick(len / 64).await;
                }
            }
            file.set_len(data.size())?;
        } else {
            let view =
                if exposure == Exposure::Open { view.clone() } else { p.fs().clone().aware_of_masks() };
            let (mut offset, mut chunk) = (0, Vec::new());
            let opened = view.open(at, OpenOptions::READ).await;
            loop {
                let Ok(Opened::File(source)) = &opened else { return dir.remove_file(inner).map(|()| false) };
                match source.read(&view, offset, 4 * Data::PAGE, &mut chunk).await {
                    Ok(0) => break,
                    Ok(_) => file.write_all_at(&chunk, offset)?,
                    Err(_) => return dir.remove_file(inner).map(|()| false),
                }
                offset += chunk.len() as u64;
                self.copied += chunk.len() as u64;
                if self.copied > p.limits().disk {
                    p.meter().exceed(crate::Limit::Disk);
                    return Err(io::ErrorKind::StorageFull.into());
                }
                p.meter().tick(1 + chunk.len() / 64).await;
                chunk.clear();
            }
        }
        file.set_permissions(std::fs::Permissions::from_mode(item.mode & 0o777))?;
        let time = Timespec { tv_sec: item.modified.seconds, tv_nsec: item.modified.nanos.into() };
        rustix::fs::futimens(&file, &Timestamps { last_access: time, last_modification: time })?;
        Ok(true)
    }
}
