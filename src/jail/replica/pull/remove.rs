//! Pulling removals. An overlay shows one as a whiteout, or as an opaque directory where a new one took the old one's
//! place.

use std::io::{self, ErrorKind};

use hermitsh_kernel::{Restriction, path};

use super::{Pull, Puller};
use crate::Kind;
use crate::jail::replica::scan::{Scan, Shape};
use crate::jail::replica::{Record, Source};

fn held_back() -> io::Error {
    io::Error::other("not removed, since it may have been moved to where it could not be kept")
}

impl Puller<'_> {
    /// Removes what is `doomed`, and what has gone from the layers. `is_complete` says that all else has been dealt
    /// with.
    pub(super) async fn pull_removals(
        &mut self,
        scan: &Scan,
        mut doomed: Vec<Vec<u8>>,
        is_complete: bool,
    ) -> io::Result<()> {
        let is_live = self.how == Pull::Live;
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

    /// Adds to `doomed` what the sandbox has beneath a directory that a program removed and made again.
    pub(super) async fn find_hidden(&self, top: &[u8], scan: &Scan, doomed: &mut Vec<Vec<u8>>) {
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

    /// Removes a file or a whole directory from the sandbox, except what the program did not see there. Returns whether
    /// nothing was refused.
    pub(super) async fn remove(&mut self, top: &[u8]) -> io::Result<bool> {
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
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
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
}
