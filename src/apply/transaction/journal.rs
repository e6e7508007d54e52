//! The journal of an apply: the directory `.hermitsh-apply` in the root, which exists only while one is unfinished.
//!
//! | File | Holds |
//! |---|---|
//! | `layout` | the working directories and lock files that the apply may have made |
//! | `steps` | the steps, and then one more byte for each that has begun |
//! | `done` | the same file, renamed when all the steps have run and will not be taken back |
//!
//! Progress is a file's length because that needs no room on a full disk, and a journalling filesystem keeps
//! it in order with the renames.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::PathBuf;

use cap_std::fs::{DirBuilder, DirBuilderExt, MetadataExt, OpenOptions, OpenOptionsExt};
use hermitsh_kernel::path;
use hermitsh_vfs::{APPLY_DIR, HostDir, os_path};
use serde::{Deserialize, Serialize};

use super::steps::{Step, Undone, look, open_dir, rename, set_mode};
use super::{Failure, Lock};
use crate::apply::host::{is_absent, names_in, open};
use crate::apply::{about, parent};
use crate::{Kind, Notice, NoticeKind};

const DIR: &[u8] = APPLY_DIR.as_bytes();
const FORMAT: u32 = 1;
/// More files than this are made durable by syncing their whole filesystem, where that can be done.
const MOST_SYNCED_SINGLY: usize = 64;

/// A file outside the directory whose creation commits an apply. From it a state learns the outcome, even if another
/// process has since recovered the journal.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub token: [u8; 16],
}

mod path_bytes {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().as_bytes().serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(std::ffi::OsString::from_vec(Vec::deserialize(deserializer)?).into())
    }
}

impl Receipt {
    pub fn is_written(&self) -> io::Result<bool> {
        match std::fs::read(&self.path) {
            Err(error) if is_absent(&error) => Ok(false),
            read => Ok(read? == self.token),
        }
    }

    fn write(&self) -> io::Result<()> {
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&self.path)?;
        let written = file.write_all(&self.token).and_then(|()| file.sync_all());
        let written = written.and_then(|()| File::open(self.path.parent().unwrap_or(&self.path))?.sync_all());
        written.inspect_err(|_| drop(std::fs::remove_file(&self.path)))
    }
}

/// The temporary files that an apply creates in addition to its changes.
#[derive(Default, Serialize, Deserialize)]
pub struct Layout {
    /// The contents of the apply's lock files, which distinguish them from git's own.
    pub token: String,
    pub directories: Vec<Vec<u8>>,
    pub locks: Vec<Vec<u8>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Header {
    format: u32,
    /// The inode of the journal's directory. A journal that came with a clone or an archive has another, and is
    /// refused.
    inode: Option<u64>,
    layout: Layout,
    receipt: Option<Receipt>,
}

pub struct Journal<'a> {
    root: &'a HostDir,
    header: Header,
    steps: Vec<Step>,
    /// The file of the steps, and its length before any has begun.
    file: Option<(File, u64)>,
    begun: usize,
    is_committed: bool,
}

fn inner(name: &str) -> Vec<u8> {
    path::join(DIR, name.as_bytes())
}

pub fn create_file(root: &HostDir, at: &[u8], mode: u32) -> io::Result<File> {
    open(root, at, OpenOptions::new().write(true).create_new(true).mode(mode))
}

/// Makes a private directory that git ignores.
pub fn create_hidden_dir(root: &HostDir, at: &[u8]) -> io::Result<()> {
    root.dir().create_dir_with(os_path(at), DirBuilder::new().mode(0o700))?;
    create_file(root, &path::join(at, b".gitignore"), 0o600)?.write_all(b"*\n")
}

/// Makes files and directories durable.
pub fn sync(root: &HostDir, files: &[Vec<u8>], dirs: &BTreeSet<&[u8]>) -> io::Result<()> {
    let is_many = cfg!(target_os = "linux") && files.len() + dirs.len() > MOST_SYNCED_SINGLY;
    let mut devices = BTreeSet::new();
    for at in files.iter().filter(|_| !is_many) {
        // A file that cannot be opened for reading was already synced when it was written.
        open(root, at, OpenOptions::new().read(true))
            .map_or(Ok(()), |file| file.sync_all())
            .map_err(about(at))?;
    }
    for (at, dir) in dirs.iter().filter_map(|at| Some((at, open_dir(root, at).ok()?))) {
        if !is_many {
            dir.sync_all().map_err(about(at))?;
        } else if devices.insert(std::os::unix::fs::MetadataExt::dev(&dir.metadata()?)) {
            #[cfg(target_os = "linux")]
            rustix::fs::syncfs(&dir).map_err(|errno| about(at)(errno.into()))?;
        }
    }
    Ok(())
}

/// Removes a tree, even if some of its directories are not writable.
fn remove_tree(root: &HostDir, top: &[u8]) -> io::Result<()> {
    match root.dir().remove_dir_all(os_path(top)) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        Err(error) if is_absent(&error) => return Ok(()),
        other => return other,
    }
    let mut pending = vec![top.to_vec()];
    while let Some(at) = pending.pop() {
        if look(root, &at)?.is_some_and(|stat| stat.kind == Kind::Directory) {
            let _ = set_mode(root, &at, 0o700);
            pending.extend(names_in(root, &at)?.iter().map(|name| path::join(&at, name)));
        }
    }
    root.dir().remove_dir_all(os_path(top))
}

impl<'a> Journal<'a> {
    fn empty(root: &'a HostDir) -> Self {
        Self { root, header: Header::default(), steps: Vec::new(), file: None, begun: 0, is_committed: false }
    }

    /// Writes one of the journal's files atomically and durably. Returns the open file and its length.
    fn write(&self, name: &str, value: &impl Serialize) -> io::Result<(File, u64)> {
        let bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
        let mut file = create_file(self.root, &inner("new"), 0o600)?;
        file.write_all(&bytes)?;
        file.sync_all()?;
        rename(self.root, &inner("new"), &inner(name))?;
        open_dir(self.root, DIR)?.sync_all()?;
        Ok((file, bytes.len() as u64))
    }

    pub fn begin(root: &'a HostDir, layout: Layout, receipt: Option<Receipt>) -> io::Result<Self> {
        let mut journal = Self::empty(root);
        let begin = || {
            create_hidden_dir(root, DIR)?;
            journal.header = Header { format: FORMAT, inode: root.lstat(DIR)?.id, layout, receipt };
            journal.write("layout", &journal.header)?;
            open_dir(root, b"")?.sync_all()
        };
        if let Err(error) = { begin }() {
            let _ = remove_tree(root, DIR);
            return Err(io::Error::new(error.kind(), format!("nothing was written: {}", about(DIR)(error))));
        }
        Ok(journal)
    }

    pub fn set_steps(&mut self, steps: Vec<Step>) -> io::Result<()> {
        self.file = Some(self.write("steps", &steps).map_err(about(DIR))?);
        self.steps = steps;
        Ok(())
    }

    pub fn has_steps_left(&self) -> bool {
        self.begun < self.steps.len()
    }

    fn set_begun(&mut self, begun: usize) -> io::Result<()> {
        self.file
            .iter()
            .try_for_each(|(file, start)| file.set_len(start + begun as u64))
            .map_err(about(DIR))?;
        self.begun = begun;
        Ok(())
    }

    pub fn run_step(&mut self) -> Result<(), Failure> {
        self.set_begun(self.begun + 1)?;
        self.steps[self.begun - 1].run(self.root)
    }

    pub fn sync_steps(&self) -> io::Result<()> {
        let working = self.header.layout.directories.iter().map(|dir| &dir[..]);
        sync(self.root, &[], &self.steps.iter().map(|step| parent(step.path())).chain(working).collect())
    }

    fn mark_done(&self) -> io::Result<()> {
        rename(self.root, &inner("steps"), &inner("done")).map_err(about(DIR))
    }

    pub fn commit(&mut self) -> io::Result<()> {
        match &self.header.receipt {
            Some(receipt) => receipt.write().map_err(about(receipt.path.as_os_str().as_encoded_bytes()))?,
            None => self.mark_done()?,
        }
        self.is_committed = true;
        Ok(())
    }

    /// Undoes the steps unless they are committed, then removes the locks, the working directories and the journal.
    pub fn end(mut self, before_change: &dyn Fn()) -> io::Result<Vec<Notice>> {
        let (root, mut undone) = (self.root, Undone::default());
        if self.is_committed {
            before_change();
            if look(root, &inner("steps"))?.is_some() {
                self.mark_done()?;
            }
            open_dir(root, DIR)?.sync_all()?;
        } else if self.begun > 0 {
            while let Some(last) = self.begun.checked_sub(1) {
                before_change();
                self.steps[last].undo(root, &mut undone)?;
                self.set_begun(last)?;
            }
            self.sync_steps()?;
        }
        let Layout { token, directories, locks } = &self.header.layout;
        for at in locks {
            before_change();
            if root.dir().read(os_path(at)).is_ok_and(|held| held == token.as_bytes()) {
                root.dir().remove_file(os_path(at)).map_err(about(at))?;
            }
        }
        for at in directories {
            before_change();
            match remove_tree(root, at).map_err(about(at)) {
                // A directory that can never be removed is only litter, and must not block every later apply.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    let message = format!("an apply could not remove its working directory {error}");
                    undone.notices.push(Notice::new(NoticeKind::Host, message));
                }
                other => other?,
            }
        }
        for name in ["steps", "done", "layout"] {
            before_change();
            match root.dir().remove_file(os_path(&inner(name))) {
                Err(error) if !is_absent(&error) => return Err(about(DIR)(error)),
                _ => {}
            }
        }
        remove_tree(root, DIR).map_err(about(DIR))?;
        Ok(undone.notices)
    }

    /// Loads the journal that an interrupted apply left. Fails if it was not made here by this user.
    fn find(root: &'a HostDir) -> io::Result<Self> {
        let foreign = || {
            io::Error::other("no apply of this user's made it here, so remove it once you have looked inside")
        };
        let read = |name| {
            let mut file = match open(root, &inner(name), OpenOptions::new().read(true).write(true)) {
                Err(error) if is_absent(&error) => return Ok(None),
                file => file?,
            };
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map(|_| Some((file, bytes)))
        };
        let (dir, user) = (root.dir().symlink_metadata(os_path(DIR))?, rustix::process::geteuid());
        // Root may act for the owner of the directory, and for nobody else.
        let is_trusted =
            dir.uid() == user.as_raw() || user.is_root() && dir.uid() == root.dir().dir_metadata()?.uid();
        let mut journal = Self::empty(root);
        let Some((_, header)) = read("layout")?.filter(|_| dir.is_dir() && is_trusted) else {
            // It was interrupted before it had made anything else, or after it had removed all that.
            let is_bare = dir.is_dir()
                && names_in(root, DIR)?.iter().all(|name| name == b".gitignore" || name == b"new");
            return if is_bare { Ok(journal) } else { Err(foreign()) };
        };
        journal.header = postcard::from_bytes(&header).map_err(|_| foreign())?;
        if (journal.header.format, journal.header.inode) != (FORMAT, Some(dir.ino())) {
            return Err(foreign());
        }
        if let Some((file, bytes)) = read("steps")? {
            let (steps, progress) = postcard::take_from_bytes::<Vec<Step>>(&bytes).map_err(|_| foreign())?;
            journal.file = Some((file, (bytes.len() - progress.len()) as u64));
            (journal.begun, journal.steps) = (progress.len().min(steps.len()), steps);
            journal.is_committed = journal.header.receipt.as_ref().map_or(Ok(false), Receipt::is_written)?;
        }
        Ok(journal)
    }
}

/// Finishes or undoes an apply that was interrupted in a directory whose lock the caller holds.
pub fn recover_locked(root: &HostDir) -> io::Result<Vec<Notice>> {
    if look(root, DIR)?.is_none() {
        return Ok(Vec::new());
    }
    let journal = Journal::find(root).map_err(about(DIR))?;
    let outcome = if journal.is_committed { "finished" } else { "taken back" };
    let told = (journal.begun > 0)
        .then(|| Notice::new(NoticeKind::Host, format!("an apply that was interrupted has been {outcome}")));
    let failed = |error: io::Error| {
        io::Error::new(error.kind(), format!("an apply that was interrupted cannot be {outcome}: {error}"))
    };
    Ok(told.into_iter().chain(journal.end(&|| ()).map_err(failed)?).collect())
}

/// Finishes or undoes an apply that was interrupted in a directory. One that is still running is waited for.
pub fn recover(root: &HostDir) -> io::Result<Vec<Notice>> {
    if look(root, DIR)?.is_none() {
        return Ok(Vec::new());
    }
    let _lock = Lock::take(root, true)?;
    recover_locked(root)
}
