//! Finding the repository, whose parts may be named by their paths on the host.

use bstr::ByteSlice;
use hermitsh_engines::git_files::linked_git_dir;
use hermitsh_engines::quote::shell_escape;
use hermitsh_kernel::{Notice, NoticeKind, path};

use crate::bytes::trim_end;
use crate::fail::Result;
use crate::repo::Git;

/// The options that make a directory of the host the root, and start in `inner`.
fn rooted(top: &[u8], inner: &[u8]) -> String {
    format!("--root {} --cwd {}", shell_escape(top), shell_escape(inner))
}

impl Git {
    /// The shared directory of `dir`, if that is a git directory.
    pub async fn common_of(&mut self, dir: &[u8]) -> Result<Option<Vec<u8>>> {
        if !self.exists(&path::join(dir, b"HEAD")).await {
            return Ok(None);
        }
        let named = self.read(&path::join(dir, b"commondir")).await?;
        let common = named.map_or(dir.to_vec(), |named| self.p.named_from(dir, trim_end(&named)));
        let is_whole =
            self.exists(&cat!(common, "/objects")).await && self.exists(&cat!(common, "/refs")).await;
        Ok(is_whole.then_some(common))
    }

    /// The git directory that `dir/.git` is or names, and its shared directory.
    pub async fn repository_in(&mut self, dir: &[u8]) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        let mut found = path::join(dir, b".git");
        match self.p.lstat(&found).await {
            Ok(link) if link.is_symlink() && self.p.stat(&found).await.is_err() => {
                found = self.p.named_from(dir, &self.p.fs().read_link(&found).await.unwrap_or_default());
            }
            Ok(_) if self.p.stat(&found).await.is_ok_and(|metadata| metadata.is_file()) => {
                let text = self.read(&found).await?.unwrap_or_default();
                let Some(named) = linked_git_dir(&text) else { return Ok(None) };
                found = self.p.named_from(dir, named);
            }
            Ok(_) => {}
            Err(_) => return Ok(None),
        }
        Ok(self.common_of(&found).await?.map(|common| (found, common)))
    }

    /// How a file in `dir` names `target`, so that the host's git can follow it too.
    pub fn path_for_link(&self, dir: &[u8], target: &[u8]) -> Vec<u8> {
        self.p.path_on_host(dir).and(self.p.path_on_host(target)).unwrap_or(target.to_vec())
    }

    /// The absolute path of a file that need not exist, with the links in its existing part followed.
    pub async fn real_path(&self, file: &[u8]) -> Vec<u8> {
        let file = if file.starts_with(b"/") { file.to_vec() } else { path::join(&self.cwd, file) };
        for start in [&file[..]].into_iter().chain(path::ancestors(&file).rev()) {
            if let Ok(real) = Box::pin(self.p.fs().canonicalize(start)).await {
                return path::normalize(&real, &cat!(".", file[start.len()..]));
            }
        }
        path::normalize(b"/", &file)
    }

    /// Opens the repository of another work tree or git directory. With `keeps_settings`, those of `-c` hold there.
    pub async fn open_other(&self, place: &[u8], keeps_settings: bool) -> Result<Box<Self>> {
        let mut other = Box::new(Self::new(self.p.duplicate()));
        let names = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY \
            GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_IMPLICIT_WORK_TREE GIT_CONFIG";
        let settings = ["GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"].into_iter().filter(|_| !keeps_settings);
        names.split(' ').chain(settings).for_each(|name| other.p.env_mut().remove(name));
        other
            .p
            .fs_mut()
            .chdir(place)
            .await
            .map_err(|errno| fatal!("cannot chdir to '", place, "': ", errno))?;
        Box::pin(other.set_up(true, Vec::new())).await?;
        other.need_repository()?;
        Ok(other)
    }

    /// Says which option grants a directory that a file in `dir` names, if that is one of the host's.
    pub fn tell_how_to_mount(&self, dir: &[u8], named: &[u8], is_written: bool) {
        let Some(mut needed) = self.p.named_on_host(dir, named) else { return };
        // A linked work tree needs the directory that it shares with the others.
        if path::basename(path::dirname(&needed)) == b"worktrees" {
            needed = path::dirname(path::dirname(&needed)).to_vec();
        }
        if self.p.path_from_host(&needed, dir).is_some() {
            return;
        }
        // Where the sandbox has it does not matter, and its own path may be taken.
        let option = shell_escape(&cat!(needed, ":/mnt/git", needed, if is_written { ":cow" } else { "" }));
        // Only what is under the root is applied.
        let here = self.p.path_on_host(dir).unwrap_or_default();
        let top = cat!(needed, "/").rsplit_once_str("/.git/").map(|(top, _)| top.to_vec());
        let writing = match top.as_ref().and_then(|top| Some((top, path::strip(&here, top)?))) {
            _ if !is_written => String::new(),
            Some((top, inner)) => format!("; to apply commits too, give {} instead", rooted(top, inner)),
            None => "; with :rw in place of :cow, commits reach the host".into(),
        };
        let message = format!("git: this repository needs {}, which is not granted", shell_escape(&needed));
        let hint = format!("--mount {option} grants it{writing}");
        self.p.notice(Notice::new(NoticeKind::Denied, message).with_hint(hint));
    }

    /// Says which options grant the repository, if git was started in a subdirectory of one on the host.
    pub fn tell_of_repository_above(&self) {
        let Some(mount) = self.p.host_directory(&self.cwd) else { return };
        let Some(top) = (mount.look_around)(&mount.path).top.filter(|top| *top != mount.path) else { return };
        let inner = path::strip(&mount.path, &top).unwrap_or_default();
        let message = format!("git: this is a subdirectory of the repository {}", shell_escape(&top));
        let hint = format!("{} grants all of that", rooted(&top, inner));
        self.p.notice(Notice::new(NoticeKind::Denied, message).with_hint(hint));
    }

    /// Takes the repository whose work tree or git directory is `at`, and says whether there is one.
    async fn open_at(&mut self, at: &[u8]) -> Result<bool> {
        if let Some((dir, common)) = self.repository_in(at).await? {
            (self.dir, self.common, self.top) = (dir, common, Some(at.to_vec()));
        } else if let Some(text) = self.read(&path::join(at, b".git")).await? {
            let Some(named) = linked_git_dir(&text) else {
                die!("invalid gitfile format: ", path::join(at, b".git"))
            };
            self.tell_how_to_mount(at, named, true);
            die!("not a git repository: ", path::normalize(at, named));
        } else if let Some(common) = self.common_of(at).await? {
            (self.dir, self.common) = (at.to_vec(), common);
        }
        Ok(!self.dir.is_empty())
    }

    /// Goes on looking where the host's git would, above the mount, as far as other mounts show that.
    async fn discover_above_mount(&mut self) -> Result<()> {
        let Some(mount) = self.p.host_directory(&self.cwd).cloned() else { return Ok(()) };
        for above in path::ancestors(&mount.path).rev() {
            let Some(top) = self.p.path_from_host(above, b"/") else { continue };
            if self.open_at(&top).await? {
                let at = path::normalize(&top, path::strip(&mount.path, above).unwrap_or_default());
                self.cwd = path::normalize(&at, path::strip(&self.cwd, &mount.at).unwrap_or_default());
                self.graft = Some((at, mount.at));
                break;
            }
        }
        Ok(())
    }

    pub async fn discover(&mut self) -> Result<()> {
        let mut at = self.cwd.clone();
        if let Some(named) = self.env("GIT_DIR").map(<[u8]>::to_vec) {
            let mut dir = path::normalize(&at, &named);
            if let Some(named) = linked_git_dir(&self.read(&dir).await?.unwrap_or_default()) {
                dir = self.p.named_from(path::dirname(&dir), named);
            }
            if let Some(common) = self.common_of(&dir).await? {
                (self.dir, self.common, self.top) = (dir, common, Some(at));
                self.top.take_if(|_| self.p.env().get("GIT_IMPLICIT_WORK_TREE") == Some(b"0"));
            }
            return Ok(());
        }
        while !self.open_at(&at).await? {
            let parent = path::dirname(&at).to_vec();
            let mut ceilings = self.env("GIT_CEILING_DIRECTORIES").unwrap_or_default().split_str(":");
            if ceilings.any(|ceiling| ceiling == parent) {
                break;
            } else if parent == at {
                return self.discover_above_mount().await;
            }
            at = parent;
        }
        Ok(())
    }

    /// Makes the top of the work tree the working directory, if there is a work tree.
    pub async fn enter_work_tree(&mut self) -> Result<()> {
        if let Some(named) = self.env("GIT_WORK_TREE") {
            self.top = Some(path::normalize(&self.cwd, named));
        } else if self.dir == self.common && self.config.flag("core.bare") == Some(true) {
            self.top = None;
        } else if let Some(named) = self.config.get("core.worktree").filter(|_| self.dir == self.common) {
            self.top = Some(self.p.named_from(&self.dir, named));
        }
        let Some(top) = self.top.clone() else { return Ok(()) };
        self.prefix = path::join(path::strip(&self.cwd, &top).unwrap_or_default(), b"");
        let failed = |errno| fatal!("cannot chdir to '", top, "': ", errno);
        self.p.fs_mut().chdir(&top).await.map_err(failed)?;
        self.graft.clone().map_or(Ok(()), |(at, mount)| self.p.fs_mut().graft(at, mount)).map_err(failed)
    }
}
