//! The directory that an archive is extracted into, which no member can leave.
//!
//! A member's name is relative and has no `..` by the time it is used. Each symbolic link on the way to it
//! must lead somewhere inside the target, and the last component is replaced, never followed.

use hermitsh_kernel::{Errno, Metadata, Process, Timestamp, path};

pub struct Target {
    /// As the user gave it, and empty for the working directory.
    shown: Vec<u8>,
    canonical: Vec<u8>,
}

pub fn climbs(name: &[u8]) -> bool {
    path::components(name).any(|component| component == b"..")
}

impl Target {
    pub async fn new(p: &Process, directory: &[u8]) -> Result<Self, Errno> {
        let canonical = p.fs().canonicalize(if directory.is_empty() { b"." } else { directory }).await?;
        Ok(Self { shown: directory.to_vec(), canonical })
    }

    /// The path of `name`, after checking the way there and making the directories that are missing.
    pub async fn reach(&self, p: &Process, name: &[u8]) -> Result<Vec<u8>, Errno> {
        self.follow(p, name, true).await
    }

    /// The path of `name`, after checking the way there.
    pub async fn find(&self, p: &Process, name: &[u8]) -> Result<Vec<u8>, Errno> {
        self.follow(p, name, false).await
    }

    async fn follow(&self, p: &Process, name: &[u8], makes: bool) -> Result<Vec<u8>, Errno> {
        if climbs(name) {
            return Err(Errno::EXDEV);
        }
        let mut components = path::components(name).filter(|component| *component != b".");
        let last = components.next_back().unwrap_or(b".");
        let mut way = self.shown.clone();
        for component in components {
            way = path::join(&way, component);
            match p.lstat(&way).await {
                Ok(found) if found.is_symlink() => self.admit(&p.fs().canonicalize(&way).await?)?,
                Err(Errno::ENOENT) if makes => p.fs().mkdir(&way, 0o777).await?,
                other => drop(other?),
            }
        }
        Ok(path::join(&way, last))
    }

    fn admit(&self, canonical: &[u8]) -> Result<(), Errno> {
        let mut components = path::components(canonical);
        let inside = path::components(&self.canonical).all(|component| components.next() == Some(component));
        // The kernel answers so too, when asked to resolve a path beneath a directory.
        if inside { Ok(()) } else { Err(Errno::EXDEV) }
    }

    /// Gives a directory its mode and time, once its contents are in place.
    pub async fn settle(
        &self,
        p: &Process,
        name: &[u8],
        mode: u32,
        modified: Option<Timestamp>,
    ) -> Result<(), Errno> {
        let path = self.find(p, name).await?;
        // A later member may have put a link in its place.
        if p.lstat(&path).await?.is_dir() {
            p.fs().set_times(&path, None, modified, false).await?;
            p.fs().chmod(&path, mode).await?;
        }
        Ok(())
    }
}

/// Takes away a file or an empty directory that is in a member's way.
pub async fn remove(p: &Process, path: &[u8], old: &Metadata) -> Result<(), Errno> {
    if old.is_dir() { p.fs().rmdir(path).await.map_err(|_| Errno::EEXIST) } else { p.fs().unlink(path).await }
}
