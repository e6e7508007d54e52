//! A depth-first walk of a tree, as a loop: each file is entered, and each directory is also left.

use hermitsh_kernel::{Charge, DirEntry, Errno, Metadata, Process, Stop, path};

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

pub struct Walk {
    follow: Follow,
    start: Option<Vec<u8>>,
    /// The directory that was entered last and has not been read.
    unread: Option<Node>,
    open: Vec<(Node, std::vec::IntoIter<DirEntry>, Charge)>,
}

impl Walk {
    pub fn new(start: &[u8], follow: Follow) -> Self {
        Self { follow, start: Some(start.into()), unread: None, open: Vec::new() }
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
            let metadata =
                if self.follow == Follow::Never { p.lstat(&path).await } else { p.stat(&path).await };
            return Ok(Some(self.enter(path, metadata)));
        }
        if let Some(directory) = self.unread.take() {
            match p.fs().read_dir(&directory.path).await {
                Ok(entries) => {
                    let mut charge = p.meter().charge();
                    charge.set(directory.path.len() + entries.len() * (size_of::<DirEntry>() + 32))?;
                    self.open.push((directory, entries.into_iter(), charge));
                }
                Err(errno) => return Ok(Some(Step::Leave(directory, Err(errno)))),
            }
        }
        let Some((directory, entries, _)) = self.open.last_mut() else { return Ok(None) };
        let Some(DirEntry { name, metadata }) = entries.next() else {
            return Ok(self.open.pop().map(|(directory, ..)| Step::Leave(directory, Ok(()))));
        };
        let path = path::join(&directory.path, &name);
        let metadata = match self.follow {
            // The directory may have been opened up since it was entered, as by `chmod -R u+x`.
            _ if !directory.metadata.permits(1)
                && let Err(errno) = p.lstat(&path).await =>
            {
                Err(errno)
            }
            Follow::Always if metadata.is_symlink() => p.stat(&path).await,
            _ => Ok(metadata),
        };
        Ok(Some(self.enter(path, metadata)))
    }

    fn enter(&mut self, path: Vec<u8>, metadata: Result<Metadata, Errno>) -> Step {
        let node = match metadata {
            Ok(metadata) => Node { path, metadata, depth: self.open.len() },
            Err(errno) => return Step::Missing(path, errno),
        };
        if node.metadata.is_dir() {
            let is_open = || self.open.iter().any(|(open, ..)| open.metadata.is_same_file(&node.metadata));
            if self.follow == Follow::Always && is_open() {
                return Step::Cycle(node);
            }
            self.unread = Some(node.clone());
        }
        Step::Enter(node)
    }
}
