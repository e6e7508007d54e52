//! Visiting every directory of a tree, and gathering the verdicts.

use std::borrow::Cow;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, thread};

use hermitsh_vfs::path;
use rustix::fs::{CWD, Mode, OFlags};

use super::judge::{self, Verdict, lstat};
use super::listing::{Lister, Listing, Role, lists_foreign};
use super::queue::Queue;
use super::{Request, Survey};

const MOST_FOREIGN_FILES: usize = 5000;
const MOST_FOREIGN_BYTES: u64 = 256 << 20;
const MOST_THREADS: usize = 8;
/// Other threads are started once this many directories and entries have been met.
const WORK_FOR_ONE_THREAD: usize = 300;
/// An unchanged directory is opened only if it has this many entries to look at. Fewer are quicker to reach by path.
const WORTH_OPENING: usize = 4;
/// Directories nested more deeply than this are kept open only when paths get long, since descriptors are scarce.
const MOST_OPEN: usize = 16;
/// With two more names, a path of this length still fits in `PATH_MAX`.
const LONG_PATH: usize = 3000;

#[cfg(target_os = "linux")]
const FOR_SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const FOR_SEARCH: OFlags = OFlags::RDONLY;

/// The encoded listings of a tree, by slot. The root's is the first, and an unused slot is empty.
pub type Listings<'a> = Vec<Cow<'a, [u8]>>;

/// An open directory, from which those beneath it are reached.
struct Base {
    dir: OwnedFd,
    /// How many bytes at the start of their paths lead to it.
    skip: usize,
    /// How many bases lie above it.
    depth: usize,
}

/// A directory that is yet to be visited.
struct Visit {
    /// Its path in the surveyed directory. Unless that is empty, a slash follows.
    path: Vec<u8>,
    base: Arc<Base>,
    slot: usize,
}

/// What one thread has found.
#[derive(Default)]
struct Findings<'a> {
    /// Its foreign entries are only the directories.
    survey: Survey,
    foreign_files: Vec<Vec<u8>>,
    listings: Vec<(usize, Cow<'a, [u8]>)>,
    work: usize,
}

struct Walk<'a> {
    lister: Lister<'a>,
    root: Arc<Base>,
    known: &'a [&'a [u8]],
    free_slots: Vec<usize>,
    slots_taken: AtomicUsize,
    foreign_files: AtomicUsize,
}

fn open(parent: BorrowedFd, path: impl rustix::path::Arg) -> io::Result<OwnedFd> {
    let flags = FOR_SEARCH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, path, flags, Mode::empty())?)
}

/// Surveys a tree with the help of an earlier survey's listings. Returns the new listings too, if they differ.
pub fn walk<'a>(request: &'a Request, known: &'a [&'a [u8]]) -> io::Result<(Survey, Option<Listings<'a>>)> {
    let known: &[&[u8]] = if known.is_empty() { &[b""] } else { known };
    let walk = Walk {
        lister: Lister::new(request),
        root: Arc::new(Base { dir: open(CWD, &request.dir)?, skip: 0, depth: 0 }),
        known,
        free_slots: (1..known.len()).filter(|&slot| known[slot].is_empty()).collect(),
        slots_taken: AtomicUsize::new(0),
        foreign_files: AtomicUsize::new(0),
    };
    let queue = Queue::new(Visit { path: Vec::new(), base: walk.root.clone(), slot: 0 });
    let work = |on_growth: &mut dyn FnMut(usize)| {
        let mut found = Findings::default();
        queue.work(&mut |visit, later| {
            walk.visit(visit, &mut found, later)?;
            on_growth(found.work);
            Ok(())
        })?;
        io::Result::Ok(found)
    };
    let findings = thread::scope(|scope| {
        let mut helpers = None;
        let own = work(&mut |done| {
            if done > WORK_FOR_ONE_THREAD && helpers.is_none() {
                let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
                let start = |_| thread::Builder::new().spawn_scoped(scope, || work(&mut |_| {})).ok();
                helpers = Some(Vec::from_iter((1..threads).filter_map(start)));
            }
        });
        let joined = helpers.into_iter().flatten().map(|helper| helper.join());
        let others = joined.map(|ending| ending.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        others.chain([own]).collect::<io::Result<Vec<_>>>()
    })?;
    Ok(walk.gather(findings))
}

impl<'a> Walk<'a> {
    fn new_slot(&self) -> usize {
        let taken = self.slots_taken.fetch_add(1, Relaxed);
        self.free_slots
            .get(taken)
            .copied()
            .unwrap_or_else(|| self.known.len() + taken - self.free_slots.len())
    }

    fn visit(&self, visit: Visit, found: &mut Findings<'a>, later: &mut Vec<Visit>) -> io::Result<()> {
        let Visit { mut path, base, slot } = visit;
        let encoded = self.known.get(slot).copied().unwrap_or_default();
        let dir = path::trim_slashes(&path);
        let (mut listing, opened, mut is_changed) = match self.enter(dir, &base, encoded, found) {
            Ok(entered) => entered,
            Err(error) if dir.is_empty() => return Err(error),
            Err(error) => {
                found.note(dir, Verdict::after(error)?);
                self.lister.proceed()?;
                // An empty listing keeps the slot from being given to another directory.
                (Listing::default(), None, true)
            }
        };
        let own = opened.map(|dir| Arc::new(Base { dir, skip: path.len(), depth: base.depth + 1 }));
        let near = own.as_ref().unwrap_or(&base);
        let shared = if base.depth < MOST_OPEN || path.len() - base.skip > LONG_PATH { near } else { &base };
        let length = path.len();
        for entry in &mut listing.entries {
            path.truncate(length);
            path.extend_from_slice(&entry.name);
            if let Role::Inspected(..) = entry.role {
                let role = self.lister.reinspect(near.dir.as_fd(), &path, near.skip, entry.role)?;
                is_changed |= std::mem::replace(&mut entry.role, role) != role;
            }
            match entry.role {
                Role::Directory(slot) => {
                    later.push(Visit { path: [&path, &b"/"[..]].concat(), base: shared.clone(), slot })
                }
                Role::Withheld => found.note(&path, Verdict::Withheld),
                Role::Inspected(_, verdict) => found.note(&path, verdict),
                Role::Alias => {
                    found.note(&path, judge::alias(self.lister.request, self.root.dir.as_fd(), &path))
                }
            }
        }
        for name in path::components(&listing.foreign)
            .take_while(|_| self.foreign_files.fetch_add(1, Relaxed) < MOST_FOREIGN_FILES)
        {
            found.foreign_files.push([&path[..length], name].concat());
        }
        let encoded = match is_changed {
            true => postcard::to_stdvec(&listing).map_err(io::Error::other)?.into(),
            false => encoded.into(),
        };
        found.listings.push((slot, encoded));
        found.work += 1 + listing.entries.len();
        Ok(())
    }

    /// Returns a directory's listing, the directory if it was opened, and whether it had to be listed again.
    fn enter(
        &self,
        dir: &[u8],
        base: &Base,
        encoded: &'a [u8],
        found: &mut Findings,
    ) -> io::Result<(Listing<'a>, Option<OwnedFd>, bool)> {
        self.lister.proceed()?;
        let mut listing: Listing = postcard::from_bytes(encoded).unwrap_or_default();
        let inner = if dir.is_empty() { b"." } else { &dir[base.skip..] };
        let open = || open(base.dir.as_fd(), inner);
        let is_worth_opening = listing.entries.len() >= WORTH_OPENING || inner.len() >= LONG_PATH;
        let mut opened = is_worth_opening.then(open).transpose()?;
        let stat = match &opened {
            Some(dir) => rustix::fs::fstat(dir)?,
            None => lstat(base.dir.as_fd(), inner)?,
        };
        let stamp = self.lister.start.stamp(&stat);
        let is_stale = stamp.is_none() || stamp != listing.stamp;
        if is_stale {
            let fresh = opened.map_or_else(open, Ok)?;
            listing =
                Listing { stamp, ..self.lister.list(fresh.as_fd(), dir, &listing, &|| self.new_slot())? };
            opened = Some(fresh);
        }
        if self.lister.is_foreign(&stat) && !dir.is_empty() && lists_foreign(path::dirname(dir)) {
            found.survey.foreign.push(dir.into());
        }
        Ok((listing, opened, is_stale))
    }

    fn gather(&self, findings: Vec<Findings<'a>>) -> (Survey, Option<Listings<'a>>) {
        let (mut survey, mut files, mut listings) = (Survey::default(), Vec::new(), Listings::new());
        for found in findings {
            survey.withheld.extend(found.survey.withheld);
            survey.masked.extend(found.survey.masked);
            survey.foreign.extend(found.survey.foreign);
            files.extend(found.foreign_files);
            for (slot, listing) in found.listings {
                if slot >= listings.len() {
                    listings.resize(slot + 1, Cow::default());
                }
                listings[slot] = listing;
            }
        }
        survey.withheld.sort_unstable();
        survey.masked.sort_unstable();
        files.retain(|file| {
            survey.withheld.binary_search(file).or(survey.masked.binary_search(file)).is_err()
        });
        // A file can grow without a change to its directory, so sizes are not kept.
        let size = |file: &Vec<u8>| lstat(self.root.dir.as_fd(), file).map_or(0, |stat| stat.st_size as u64);
        survey.has_unlisted_foreign = self.foreign_files.load(Relaxed) > MOST_FOREIGN_FILES
            || files.iter().map(size).fold(0, u64::saturating_add) > MOST_FOREIGN_BYTES;
        if !survey.has_unlisted_foreign {
            survey.foreign.extend(files);
        }
        survey.foreign.sort_unstable();
        let is_same = |(new, old): (&Cow<[u8]>, &&[u8])| std::ptr::eq(&**new, *old) || **new == **old;
        let is_changed = listings.len() != self.known.len() || !listings.iter().zip(self.known).all(is_same);
        (survey, is_changed.then_some(listings))
    }
}

impl Findings<'_> {
    fn note(&mut self, path: &[u8], verdict: Verdict) {
        match verdict {
            Verdict::Open => {}
            Verdict::Masked => self.survey.masked.push(path.into()),
            Verdict::Withheld => self.survey.withheld.push(path.into()),
        }
    }
}
