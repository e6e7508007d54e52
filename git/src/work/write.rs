//! Writing and removing files of the work tree.

use std::collections::BTreeSet;

use hermitsh_kernel::Errno;

use super::index::{Stat, is_safe};
use crate::bytes::ancestors;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::tree::{Item, LINK, PROGRAM, SUBMODULE};

pub fn check_safe(path: &[u8], mode: u32) -> Result<()> {
    if is_safe(path, mode) { Ok(()) } else { Err(exit!(128, "error: invalid path '", path, "'")) }
}

impl Git {
    /// Removes a file, or a directory and all in it.
    pub async fn remove_all(&mut self, top: &[u8]) -> Result<(), Errno> {
        let mut pending = vec![(top.to_vec(), false)];
        while let Some((path, is_emptied)) = pending.pop() {
            if is_emptied {
                self.p.fs().rmdir(&path).await?;
            } else if self.p.lstat(&path).await?.is_dir() {
                // One that cannot be read can still be removed if it is empty.
                let entries = self.p.fs().read_dir(&path).await.unwrap_or_default();
                pending.push((path.clone(), true));
                pending.extend(entries.iter().map(|entry| (cat!(path, "/", entry.name), false)));
            } else {
                self.p.fs().unlink(&path).await?;
            }
        }
        self.forget_listings();
        Ok(())
    }

    /// Removes tracked files, and the directories that this leaves empty. A directory with anything in it stays.
    pub async fn remove_files(&mut self, paths: &[&[u8]]) -> Result<()> {
        let mut dirs = BTreeSet::new();
        'paths: for &path in paths {
            self.p.tick().await;
            check_safe(path, 0)?;
            for dir in ancestors(path) {
                if !self.p.lstat(dir).await.is_ok_and(|found| found.is_dir()) {
                    continue 'paths;
                }
            }
            self.forget_listings();
            match self.p.fs().unlink(path).await {
                Ok(()) | Err(Errno::ENOENT) => {}
                Err(Errno::EISDIR) => {
                    if let Err(errno) = self.p.fs().rmdir(path).await {
                        tell!(self, "warning: unable to rmdir '", path, "': ", errno);
                    }
                }
                Err(errno) => die!("unable to unlink '", path, "': ", errno),
            }
            dirs.extend(ancestors(path));
        }
        for dir in dirs.into_iter().rev() {
            if !self.prefix.starts_with(&cat!(dir, "/"))
                && self.p.fs().read_dir(dir).await.is_ok_and(|left| left.is_empty())
            {
                // As in git, an empty directory that cannot be removed is no failure.
                let _ = self.p.fs().rmdir(dir).await;
            }
        }
        Ok(())
    }

    async fn place(&mut self, path: &[u8], mode: u32, bytes: &[u8]) -> Result<Stat, Errno> {
        for dir in ancestors(path).chain((mode == SUBMODULE).then_some(path)) {
            match self.p.lstat(dir).await {
                Ok(found) if found.is_dir() => continue,
                Ok(_) => self.p.fs().unlink(dir).await?,
                Err(_) => {}
            }
            self.p.fs().mkdir(dir, 0o777).await?;
        }
        let is_link = mode == LINK && self.config.flag("core.symlinks") != Some(false);
        if mode != SUBMODULE && self.p.lstat(path).await.is_ok_and(|old| old.is_dir() || is_link) {
            self.remove_all(path).await?;
        }
        self.p.work(bytes.len() / 64).await;
        let fs = self.p.fs();
        match mode {
            SUBMODULE => {}
            _ if is_link => fs.symlink(bytes, path).await?,
            _ => fs.replace(path, bytes, if mode == PROGRAM { 0o777 } else { 0o666 } & !fs.umask()).await?,
        }
        Ok(Stat::of(&self.p.lstat(path).await?))
    }

    /// Puts bytes at a path, in place of whatever is in the way. No link is followed.
    pub async fn write_file(&mut self, path: &[u8], mode: u32, bytes: &[u8]) -> Result<Stat> {
        check_safe(path, mode)?;
        self.forget_listings();
        Box::pin(self.place(path, mode, bytes))
            .await
            .map_err(|errno| fatal!("unable to create file ", path, ": ", errno))
    }

    /// Writes a blob to the work tree.
    pub(super) async fn check_out(&mut self, path: &[u8], item: Item) -> Result<Stat> {
        let mut bytes = if item.mode == SUBMODULE { Default::default() } else { self.blob(item.id).await? };
        let is_withheld = item.is_file() && self.withholds(path, item.id, &bytes).await;
        if item.is_file() {
            bytes = Box::pin(self.smudge(path, bytes)).await?;
        }
        let stat = self.write_file(path, item.mode, &bytes).await?;
        if is_withheld {
            let marked = Box::pin(self.p.fs().mark_as_from_history(path)).await;
            marked.map_err(|errno| fatal!("unable to create file ", path, ": ", errno))?;
        }
        Ok(stat)
    }
}
