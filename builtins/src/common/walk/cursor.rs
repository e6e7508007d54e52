//! A place in a walk of a directory tree, which its caller moves along.

use hermitsh_kernel::{Charge, DirEntry, Errno, Metadata, Process, Stop, path};

/// Keeps the path in one buffer. Its caller can pass over a name before anything is allocated or followed for it,
/// chooses which directories to enter, and can reorder their entries.
pub struct Cursor {
    path: Vec<u8>,
    levels: Vec<Level>,
}

struct Level {
    entries: std::vec::IntoIter<DirEntry>,
    directory: Metadata,
    path_len: usize,
    _charge: Charge,
}

/// Where [`Cursor::step`] has moved to.
pub enum Stride {
    /// The next name in the directory, which has not been followed if it is a link.
    Entry(Metadata),
    /// The walk is back at a directory whose entries are done.
    Leave(Metadata),
}

impl Cursor {
    /// Stands at `root`. An empty one is the working directory, whose entries then have no `./` before them.
    pub fn new(root: &[u8]) -> Self {
        Self { path: root.to_vec(), levels: Vec::new() }
    }

    pub fn path(&self) -> &[u8] {
        if self.path.is_empty() && self.levels.is_empty() { b"." } else { &self.path }
    }

    pub fn name(&self) -> &[u8] {
        path::basename(self.path())
    }

    /// How many directories have been entered and not left.
    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// The directory that was entered last and has not been left.
    pub fn directory(&self) -> Option<&Metadata> {
        self.levels.last().map(|level| &level.directory)
    }

    /// The path of the entered directory that is the same as this one. Entering it again would never end.
    pub fn ancestor(&self, directory: &Metadata) -> Option<&[u8]> {
        let level = self.levels.iter().find(|level| level.directory.is_same_file(directory))?;
        Some(if level.path_len == 0 { b"." } else { &self.path[..level.path_len] })
    }

    /// Goes into the directory that the walk stands at.
    pub async fn enter(&mut self, p: &mut Process, directory: &Metadata) -> Result<Result<(), Errno>, Stop> {
        p.work(16 + self.path.len() / 4).await;
        let entries = match p.fs().read_dir(self.path()).await {
            Ok(entries) => entries,
            Err(errno) => return Ok(Err(errno)),
        };
        let mut charge = p.meter().charge();
        charge.set(entries.iter().map(|entry| entry.name.len() + size_of::<DirEntry>()).sum())?;
        let path_len = self.path.len();
        self.levels.push(Level {
            entries: entries.into_iter(),
            directory: directory.clone(),
            path_len,
            _charge: charge,
        });
        Ok(Ok(()))
    }

    /// The entries that are yet to come in the directory last entered.
    pub fn upcoming(&mut self) -> &mut [DirEntry] {
        self.levels.last_mut().map_or(&mut [], |level| level.entries.as_mut_slice())
    }

    /// Moves to the next entry of the directory last entered, or back to that directory. Gives nothing at the end.
    pub fn step(&mut self) -> Option<Stride> {
        let level = self.levels.last_mut()?;
        self.path.truncate(level.path_len);
        let Some(entry) = level.entries.next() else {
            return self.levels.pop().map(|level| Stride::Leave(level.directory));
        };
        if !matches!(self.path[..], [] | [.., b'/']) {
            self.path.push(b'/');
        }
        self.path.extend_from_slice(&entry.name);
        Some(Stride::Entry(entry.metadata))
    }
}
