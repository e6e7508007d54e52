//! The one walk of a directory tree: depth first, in name order and without recursion.
//!
//! A [`Cursor`] does the walking, and leaves each decision to its caller. `find`, `grep` and `rg` use it directly,
//! since it allocates nothing for a name that they pass over. [`Walk`] drives one for the commands that copy, remove
//! or archive a tree: it enters every directory, follows links by one rule and gives each file as a [`Node`].

mod cursor;

pub use cursor::{Cursor, Stride};
use hermitsh_kernel::{Errno, Metadata, Process, Stop, path};

/// Which symbolic links a walk goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    Never,
    /// Only the one that it starts at.
    Operands,
    Always,
}

#[derive(Clone)]
pub struct Node {
    pub path: Vec<u8>,
    pub metadata: Metadata,
    /// 0 for the start.
    pub depth: usize,
}

pub enum Step {
    /// If it is a directory, its contents come next, unless [`Walk::skip`] is called.
    Enter(Node),
    /// A directory is done with, and whether it could be read.
    Leave(Node, Result<(), Errno>),
    /// A path cannot be examined.
    Missing(Vec<u8>, Errno),
    /// A link leads to a directory that the walk is inside.
    Cycle(Node),
}

/// A walk as a loop of [`Step`]s: each file is entered, and each directory is also left.
pub struct Walk {
    follow: Follow,
    cursor: Cursor,
    /// Where the walk starts, until the first step.
    start: Option<Vec<u8>>,
    /// The directory that the cursor stands at, if it is to be read next.
    unread: Option<Metadata>,
}

impl Walk {
    pub fn new(start: &[u8], follow: Follow) -> Self {
        Self { follow, cursor: Cursor::new(start), start: Some(start.into()), unread: None }
    }

    /// A walk that names `dir///` as `dir/`, as the coreutils do.
    pub fn tidy(start: &[u8], follow: Follow) -> Self {
        Self::new(&start[..start.len().min(path::trim_slashes(start).len() + 1)], follow)
    }

    /// Passes over the directory that was just entered. It is not left either.
    pub fn skip(&mut self) {
        self.unread = None;
    }

    pub async fn next(&mut self, p: &mut Process) -> Result<Option<Step>, Stop> {
        p.work(8).await;
        if let Some(path) = self.start.take() {
            let found = if self.follow == Follow::Never { p.lstat(&path).await } else { p.stat(&path).await };
            return Ok(Some(found.map_or_else(|errno| Step::Missing(path, errno), |it| self.arrive(it))));
        }
        if let Some(directory) = self.unread.take()
            && let Err(errno) = self.cursor.enter(p, &directory).await?
        {
            return Ok(Some(Step::Leave(self.node(directory), Err(errno))));
        }
        let metadata = match self.cursor.step() {
            Some(Stride::Entry(metadata)) => metadata,
            Some(Stride::Leave(directory)) => return Ok(Some(Step::Leave(self.node(directory), Ok(())))),
            None => return Ok(None),
        };
        let path = self.cursor.path();
        let found = match self.follow {
            // The directory may have been opened up since it was entered, as by `chmod -R u+x`.
            _ if self.cursor.directory().is_some_and(|directory| !directory.permits(1))
                && let Err(errno) = p.lstat(path).await =>
            {
                Err(errno)
            }
            Follow::Always if metadata.is_symlink() => p.stat(path).await,
            _ => Ok(metadata),
        };
        Ok(Some(match found {
            Ok(metadata) => self.arrive(metadata),
            Err(errno) => Step::Missing(path.into(), errno),
        }))
    }

    fn node(&self, metadata: Metadata) -> Node {
        Node { path: self.cursor.path().into(), metadata, depth: self.cursor.depth() }
    }

    /// The step for the file that the cursor has come to.
    fn arrive(&mut self, metadata: Metadata) -> Step {
        if metadata.is_dir() {
            if self.follow == Follow::Always && self.cursor.ancestor(&metadata).is_some() {
                return Step::Cycle(self.node(metadata));
            }
            self.unread = Some(metadata.clone());
        }
        Step::Enter(self.node(metadata))
    }
}
