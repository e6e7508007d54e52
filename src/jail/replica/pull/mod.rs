//! Making what programs changed in a replica the sandbox's own changes.
//!
//! Everything goes through the call's view of the filesystem, so its permissions, journal and limits apply. Removals
//! come last, and are held back if something could not be written, since they may be the other half of a move.

mod contents;
mod entry;
mod merge;
mod remove;

use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use entry::Outcome;
use hermitsh_kernel::{Errno, Process, Restriction, View, path};
use hermitsh_vfs::{Data, Item};

use super::scan::{OPEN, Scan, Shape, Stamp};
use super::{Record, Replica, Source};
use crate::Limit;
use crate::apply::Ignores;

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

struct Puller<'a> {
    replica: &'a mut Replica,
    p: &'a Process,
    view: View,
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
        let pulled =
            puller.pull(&scan, if is_too_large || how == Pull::Live { LIVE_SIZE } else { u64::MAX }).await;
        let refusals = puller.refusals;
        pulled.and(self.layout.close_up(&scan.opened))?;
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
                // The call has ended, and the session pulls the rest as it winds up.
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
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

        self.pull_removals(scan, doomed, is_complete).await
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

    /// Whether the sandbox's file has changed since the replica last had it.
    async fn is_contested(&self, at: &[u8], now: Option<&Item>) -> bool {
        let record = self.replica.records.get(at);
        // Moving a file's pages to a state gives it a new revision too.
        let is_only_moved = |now: &Item| {
            let was = record.and_then(|record| record.live.item.as_ref());
            was.is_some_and(|was| {
                was.changed == now.changed && was.data().is_some() && was.data() == now.data()
            })
        };
        match (record.map(|record| record.source), now) {
            (Some(Source::Item(revision)), _) => {
                now.is_none_or(|now| now.revision != revision && !is_only_moved(now))
            }
            (Some(Source::Absent | Source::Other), _) | (_, None) => now.is_some(),
            (_, Some(now)) if !now.is_backends || self.replica.layout.locate(at).0.lower.is_none() => true,
            (_, Some(now)) => now.changed >= self.replica.started && self.view.is_shared(at).await,
        }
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
}
