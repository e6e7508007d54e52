//! Pulling one entry that is new or has changed.

use std::fs::File;
use std::io;

use hermitsh_kernel::{Errno, path};
use hermitsh_vfs::{Attributes, Data, Item};

use super::{Pull, Puller};
use crate::Kind;
use crate::jail::replica::scan::{OPEN, Shape, Stamp};
use crate::jail::replica::{Record, Source};

/// What became of one entry.
pub(super) enum Outcome {
    Taken,
    /// It is left for a later pull.
    Deferred,
    /// It stays in the replica until the next push, and the sandbox never has it.
    Dropped,
}

impl Puller<'_> {
    /// Takes in one entry that is not as it was recorded.
    pub(super) async fn take(&mut self, at: &[u8], mut stamp: Stamp) -> io::Result<Outcome> {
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
        let is_fixture = |it: &Record| {
            matches!(it.source, Source::Support(_)) && it.stamp.is_some_and(|it| it.shape != Shape::Directory)
        };
        if self.replica.records.get(at).is_some_and(is_fixture) {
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
        let is_allowed = self.p.may_change(at);
        let data = if is_allowed { self.read(file, stamp).await? } else { Data::default() };
        match contested {
            Some(ours) if is_allowed => self.merge(at, ours, &data, attributes).await?,
            _ => self.view.adopt(at, data.clone(), attributes).await?,
        }
        Ok(data)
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
}
