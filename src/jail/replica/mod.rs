//! A replica: the sandbox's files in a directory of the host, where real programs can use them.
//!
//! It is made of layers. The first is the sandbox's `/`, and each further one is the upper directory of an overlay,
//! which holds only what differs from a mounted directory of the host. The replica has a [`Record`] of every entry in
//! them: what the entry looked like, and what it was a copy of. Comparing the records with the sandbox tells what to
//! [`push`], and comparing them with a [`scan`] tells what to [`pull`]. A path that differs on both sides is merged.
//!
//! The sandbox keeps its own copy of all that it pulls, so a replica is only a cache. Its records are saved when the
//! last program leaves it, and a replica that has none is emptied.

mod pull;
mod push;
mod scan;
mod wanted;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, Permissions, PermissionsExt};
use hermitsh_kernel::path;
use hermitsh_vfs::{Data, HostMount, Item, PageStore, os_path};
pub use pull::{Pull, Refusal};
use scan::Stamp;
use serde::{Deserialize, Serialize};
pub use wanted::Fixtures;

use super::cache::{Shelf, make_private, remove_all};
use super::survey::Survey;
use super::{Overlay, Workspace};

const RECORDS: &str = "records";
/// Goes up when the records' format or meaning changes.
const FORMAT: u32 = 1;

fn set_mode(dir: &Dir, inner: &Path, mode: u32) -> io::Result<()> {
    dir.set_permissions(inner, Permissions::from_mode(mode))
}

struct Layer {
    /// The path of the sandbox that its top stands for.
    at: Vec<u8>,
    path: PathBuf,
    upper: Dir,
    /// The host's directory beneath it.
    lower: Option<Dir>,
    is_read_only: bool,
}

/// The layers, and the paths at which the runner mounts something of its own.
struct Layout {
    /// Outermost first.
    layers: Vec<Layer>,
    fixtures: Arc<Fixtures>,
}

impl Layout {
    /// The layer that has the entry for a path, and the path within it. A mount point is an entry of the outer layer.
    fn locate<'a>(&'a self, at: &'a [u8]) -> (&'a Layer, &'a Path) {
        let inside =
            |layer: &'a Layer| Some((layer, path::strip(at, &layer.at).filter(|it| !it.is_empty())?));
        let (layer, inner) = self.layers.iter().rev().find_map(inside).unwrap_or((&self.layers[0], b""));
        (layer, os_path(inner))
    }

    /// The host's path of an entry, while no program is running. It fails if that would lead through a link.
    fn place(&self, at: &[u8]) -> io::Result<PathBuf> {
        let (layer, inner) = self.locate(at);
        let place = layer.path.join(inner);
        match place.parent() {
            Some(parent) if parent.canonicalize()? == parent => Ok(place),
            _ => Err(io::ErrorKind::NotADirectory.into()),
        }
    }

    fn is_mount_point(&self, at: &[u8]) -> bool {
        self.layers.iter().any(|layer| layer.at == at) || self.fixtures.mount_points.contains_key(at)
    }
}

/// What an entry of the replica stands for.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Source {
    /// The sandbox's file with this revision.
    Item(u64),
    /// A path where the sandbox has nothing.
    Absent,
    /// A file of the host that may not be read.
    Hidden,
    /// Something that the sandbox does not own: a directory on the way to other entries, or a fixture. The number
    /// covers its mode or contents.
    Support(u64),
    /// Something that the sandbox does not have as it is, such as a change that was refused or merged.
    Other,
}

#[derive(Serialize, Deserialize)]
struct Record {
    source: Source,
    /// What the entry looked like, or `None` if the layer needed none.
    stamp: Option<Stamp>,
    /// Whether it stands in for a file with credentials, so that a change to it would lose them.
    is_protected: bool,
    #[serde(skip)]
    live: Live,
}

/// What is known of an entry only while programs run.
#[derive(Default)]
struct Live {
    /// The sandbox's file when the two were last alike.
    item: Option<Item>,
    /// The entry's contents when they were last pulled.
    pulled: Option<Data>,
    /// Whether a program has changed it, and so may have it open.
    is_touched: bool,
    /// Whether it was copied while a program ran. Writes through a mapping leave no trace in the stamp, so it must be
    /// compared again.
    is_unsettled: bool,
    /// Whether a push stopped half-way through it.
    is_torn: bool,
}

impl Record {
    fn new(source: Source, stamp: Option<Stamp>) -> Self {
        Self { source, stamp, is_protected: false, live: Live::default() }
    }

    /// The entry's contents when it was last pushed or pulled.
    fn base(&self) -> Option<&Data> {
        self.live.pulled.as_ref().or_else(|| self.live.item.as_ref()?.data())
    }
}

pub struct Replica {
    pub workspace: Arc<Workspace>,
    layout: Arc<Layout>,
    /// The overlaid mounts, and what was found in each.
    mounts: Vec<HostMount>,
    surveys: Vec<Arc<Survey>>,
    /// By path of the sandbox.
    records: BTreeMap<Vec<u8>, Record>,
    /// The paths whose files are left out or masked, since they hold credentials or a rule denies them.
    pub protected: BTreeSet<Vec<u8>>,
    /// Where pulled contents go.
    pages: Arc<dyn PageStore>,
    /// When the first program was about to start. What the host changed since then, it may not have seen.
    started: crate::Timestamp,
    /// The bytes that have been copied from backends.
    copied: u64,
    /// Whether the records describe every entry.
    pub is_whole: bool,
    /// Whether all that programs wrote has been pulled.
    pub is_pulled: bool,
    dir: PathBuf,
    /// No other session takes the directory while anything holds this.
    pub lock: Arc<File>,
    _shelf: Arc<Shelf>,
}

/// What a replica is made for.
pub struct Plan {
    pub shelf: Arc<Shelf>,
    pub mounts: Vec<HostMount>,
    pub surveys: Vec<Arc<Survey>>,
    pub fixtures: Arc<Fixtures>,
    pub pages: Arc<dyn PageStore>,
    /// The call's rules on reading, which decide what a replica holds.
    pub rules: String,
    pub started: crate::Timestamp,
}

fn load_records(dir: &Path) -> io::Result<BTreeMap<Vec<u8>, Record>> {
    let file = dir.join(RECORDS);
    if let Some(records) = fs::read(&file).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
        return fs::remove_file(file).map(|()| records);
    }
    remove_contents(dir).map(|()| BTreeMap::new())
}

fn remove_contents(dir: &Path) -> io::Result<()> {
    fs::read_dir(dir)?.try_for_each(|entry| remove_all(&entry?.path()))
}

impl Replica {
    /// Takes a replica that is not in use, as its last user left it. This blocks.
    pub fn take(plan: Plan) -> io::Result<Self> {
        let Plan { shelf, mounts, surveys, fixtures, pages, rules, started } = plan;
        // Nothing is synced to the disk, so a replica from before the machine started may be damaged.
        let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let mut kind = DefaultHasher::new();
        (FORMAT, boot, &mounts, rules).hash(&mut kind);
        let (dir, lock) = shelf.take(kind.finish())?;
        let records = load_records(&dir)?;

        let made = |name: String| make_private(&dir.join(&name)).map(|()| dir.join(name));
        let open = |path: &Path| Dir::open_ambient_dir(path, cap_std::ambient_authority());
        let (root, scratch) = (made("root".into())?, made("scratch".into())?);
        let first = Layer {
            at: b"/".into(),
            upper: open(&root)?,
            path: root.clone(),
            lower: None,
            is_read_only: false,
        };
        let (mut layers, mut overlays) = (vec![first], Vec::new());
        for (number, HostMount { at, dir, is_read_only }) in mounts.iter().cloned().enumerate() {
            let (upper, work) = (made(format!("upper{number}"))?, made(format!("work{number}"))?);
            let layer = Layer {
                upper: open(&upper)?,
                lower: Some(open(&dir)?),
                path: upper.clone(),
                at,
                is_read_only,
            };
            overlays.push(Overlay { at: os_path(&layer.at).into(), lower: dir, upper, work, is_read_only });
            layers.retain(|other| other.at != layer.at);
            layers.push(layer);
        }
        Ok(Self {
            workspace: Arc::new(Workspace { root, overlays, scratch }),
            layout: Arc::new(Layout { layers, fixtures }),
            mounts,
            surveys,
            records,
            protected: BTreeSet::new(),
            pages,
            started,
            copied: 0,
            is_whole: false,
            is_pulled: true,
            dir,
            lock: Arc::new(lock),
            _shelf: shelf,
        })
    }

    /// Leaves it for the next user: with its records if they describe every entry, and otherwise empty.
    pub fn put_back(&mut self) -> io::Result<()> {
        if !self.is_whole || self.records.values().any(|record| record.live.is_torn) {
            return self.empty();
        }
        fs::write(self.dir.join(RECORDS), postcard::to_stdvec(&self.records).map_err(io::Error::other)?)
    }

    /// Removes every entry. No program may be running in it.
    fn empty(&mut self) -> io::Result<()> {
        self.records.clear();
        self.layout.layers.iter().try_for_each(|layer| {
            fs::set_permissions(&layer.path, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            remove_contents(&layer.path)
        })
    }

    /// Whether a mounted directory has files that an overlay cannot change, because they are another user's.
    pub fn has_foreign_files(&self) -> bool {
        self.surveys
            .iter()
            .zip(&self.mounts)
            .any(|(survey, mount)| survey.has_unlisted_foreign && !mount.is_read_only)
    }
}
