//! Keeping files from being read: the host's credentials, and whatever the caller denies.
//!
//! A file of a copy-on-write mount is judged by the name that it had on the host, wherever it is now. A new name may be
//! applied to the host, so a protected file also cannot be renamed or linked to a name that is not protected.

use std::io;
use std::io::ErrorKind::{FileTooLarge, NotFound, PermissionDenied};

use super::View;
use super::resolve::{Follow, Found, Inside, Node};
use crate::backend::Remote;
use crate::inode::Body;
use crate::{Draft, Errno, Exposure, File, Kind, OpenOptions, Suspicion, path};

const CHUNK: usize = 64 << 10;

/// What the guards withheld from a script, so that the caller can report it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restriction {
    /// The file's contents.
    Contents,
    /// The credentials in it.
    Credentials,
    /// A rename or link that would have made the file readable.
    Name,
    /// A change that would expose the file's credentials, or overwrite them with the mask.
    Change,
}

/// The protection that applies to a file, going by its names alone.
#[derive(Clone, Copy, PartialEq)]
enum Guard {
    None,
    Denied,
    Suspected(Suspicion),
}

impl View {
    /// Marks this view as used by a command that never writes masked contents back and reports masking itself. Such a
    /// view may overwrite a masked file, and reads one without telling the caller.
    pub fn aware_of_masks(self) -> Self {
        Self { is_aware_of_masks: true, ..self }
    }

    /// Marks this view as used only to write what its command has found to name no program for the host to run.
    pub fn vouching(self) -> Self {
        Self { is_vouching: true, ..self }
    }

    /// Where an absolute path of the tree is on the host, if it lies in a copy-on-write view of a directory there.
    fn place_in_overlay(&self, at: &[u8]) -> Option<Vec<u8>> {
        let lower = self.fs.read().tree.lower_of(at).cloned()?;
        lower.backend.place_on_host(lower.inner(at))
    }

    /// For a file whose contents came from the host: its original path in the sandbox, and its path on the host.
    fn source(&self, node: &Node, at: impl FnOnce() -> Vec<u8>) -> (Option<Vec<u8>>, Option<Vec<u8>>) {
        let ino = match node {
            Node::Tree(ino) => *ino,
            Node::Mounted(file) => return (None, file.mount.backend.place_on_host(&file.path)),
            Node::Descriptor(_) => return (None, None),
        };
        let state = self.fs.read();
        let Ok(inode) = state.tree.inode(ino) else { return (None, None) };
        let (origin, is_from_history) = (inode.origin.as_deref().map(Vec::from), inode.marks.is_from_history);
        let lower = origin.as_ref().and_then(|origin| state.tree.lower_of(origin)).cloned();
        drop(state);
        let place = match (&origin, lower) {
            _ if is_from_history => Some(at()),
            (Some(origin), Some(lower)) => lower.backend.place_on_host(lower.inner(origin)),
            // A state can outlast the mount that a file came from.
            (origin, _) => origin.clone(),
        };
        (origin, place)
    }

    /// The guard of a file with these names. The caller's read rules come first, and a denial of any name wins. With no
    /// rule, the path `on_host` decides.
    fn guard_of(&self, names: &[&[u8]], on_host: Option<&[u8]>) -> Guard {
        let rules = || names.iter().filter_map(|name| self.caller.may_read(name));
        match rules().min() {
            Some(true) => Guard::None,
            Some(false) => Guard::Denied,
            None => {
                on_host.and_then(|at| self.caller.guards().suspect(at)).map_or(Guard::None, Guard::Suspected)
            }
        }
    }

    fn guard(&self, node: &Node, at: impl Fn() -> Vec<u8>) -> Guard {
        let (origin, on_host) = self.source(node, &at);
        let at = self.caller.has_read_rules().then(at);
        let names: Vec<_> =
            at.iter().flat_map(|at| [at].into_iter().chain(&origin)).map(|it| &it[..]).collect();
        self.guard_of(&names, on_host.as_deref())
    }

    /// The guard of a regular file that was requested as `typed`. A symbolic link with a name such as `.env` protects
    /// the host file that it leads to.
    fn guard_found(&self, found: &Found, typed: &[u8]) -> Guard {
        let Some((node, _)) = found.node.as_ref().filter(|(_, metadata)| metadata.is_file()) else {
            return Guard::None;
        };
        let at = || self.path_of(found).unwrap_or_default();
        let (own, name) = (self.guard(node, at), path::basename(typed));
        let is_alias = name != found.name
            && own != Guard::Denied
            && self.caller.guards().suspect(name) == Some(Suspicion::Certain)
            && !self.caller.guards().is_public(&found.name)
            && self.source(node, at).1.is_some();
        let link = || path::normalize(&self.cwd().unwrap_or_default(), typed);
        let as_link = is_alias.then(|| self.guard_of(&[&at(), &link()], Some(name)));
        as_link.filter(|guard| *guard != Guard::None).unwrap_or(own)
    }

    /// Reads about `most` bytes from the start of a file, for inspection. This is not recorded as the script's read.
    async fn peek(&self, node: &Node, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let remote = match node {
            Node::Mounted(file) => Remote::open(&file.mount.backend, &file.path, false, false)?,
            Node::Tree(ino) => {
                let inode = self.fs.read().tree.inode(*ino)?.clone();
                if let Body::File(data) = &inode.body {
                    self.check_budget(data.size().min(most as u64) as usize)?;
                    while bytes.len() < most && data.read(bytes.len() as u64, CHUNK, &mut bytes)? > 0 {}
                }
                let Some((at, ..)) = inode.hosted() else { return Ok(bytes) };
                crate::file::open_hosted(self, at)?
            }
            Node::Descriptor(_) => return Ok(bytes),
        };
        while bytes.len() < most && remote.read(bytes.len() as u64, CHUNK.min(most), &mut bytes).await? > 0 {
            self.caller.proceed()?;
            self.check_budget(bytes.len())?;
        }
        Ok(bytes)
    }

    async fn exposure_under(&self, guard: Guard, node: &Node) -> Result<Exposure, Errno> {
        match guard {
            Guard::None => Ok(Exposure::Open),
            Guard::Denied | Guard::Suspected(Suspicion::Certain) => Ok(Exposure::Withheld),
            Guard::Suspected(suspicion @ Suspicion::Possible(inspection)) => {
                match Box::pin(self.peek(node, inspection.needs)).await {
                    Ok(bytes) => Ok(suspicion.exposure(&bytes)),
                    // If the host has removed the file or refuses it, the script's own read will fail too.
                    Err(error) if matches!(error.kind(), NotFound | PermissionDenied | FileTooLarge) => {
                        Ok(Exposure::Open)
                    }
                    Err(error) => Err(error.into()),
                }
            }
        }
    }

    /// How much a script may see of the file at a path, which is not followed if it is a link.
    pub async fn exposure(&self, path: &[u8]) -> Result<Exposure, Errno> {
        let found = self.resolve(path, Follow::IfSlash).await?;
        self.exposure_under(self.guard_found(&found, path), &found.existing()?.0).await
    }

    /// Whether the file at `path` is masked or withheld. A missing file is neither.
    pub async fn is_restricted(&self, path: &[u8]) -> bool {
        self.exposure(path).await.is_ok_and(|exposure| exposure != Exposure::Open)
    }

    /// How much a script could see of `contents` if they were at the absolute path `at`. `is_hosts` says that they came
    /// from the host. If they are the script's own, only the caller's read rules apply.
    pub fn exposure_at(&self, at: &[u8], contents: &[u8], is_hosts: bool) -> Exposure {
        match self.guard_of(&[at], is_hosts.then_some(at)) {
            Guard::None => Exposure::Open,
            Guard::Denied => Exposure::Withheld,
            Guard::Suspected(suspicion) => suspicion.exposure(contents),
        }
    }

    /// Whether the guards would refuse to open `path` for reading. A refusal is reported to the caller.
    pub async fn withholds(&self, path: &[u8]) -> bool {
        let Ok(found) = self.resolve(path, Follow::Always).await else { return false };
        self.screen(&found, path, OpenOptions::READ).await.is_err()
    }

    /// Whether the contents of a file came from a directory of the host.
    pub async fn is_from_host(&self, path: &[u8]) -> bool {
        let Ok(found) = self.resolve(path, Follow::Always).await else { return false };
        found.existing().is_ok_and(|(node, _)| self.source(node, Vec::new).1.is_some())
    }

    /// Whether the symbolic link at `path` was made by the host or by a jailed program, whose files it then refers to.
    pub async fn is_foreign_link(&self, path: &[u8]) -> bool {
        let Ok(Some((node, _))) = self.resolve(path, Follow::Never).await.map(|found| found.node) else {
            return false;
        };
        let is_jails = |ino| self.fs.read().tree.inode(ino).is_ok_and(|inode| inode.marks.is_from_jail);
        self.source(&node, Vec::new).1.is_some() || matches!(node, Node::Tree(ino) if is_jails(ino))
    }

    /// Notes that a file has just been restored from the host's version history, so that it is judged as the host's.
    pub async fn mark_as_from_history(&self, path: &[u8]) -> Result<(), Errno> {
        let found = self.resolve(path, Follow::Never).await?;
        let (Node::Tree(ino), _) = found.existing()? else { return Ok(()) };
        self.fs.write(|state| state.tree.inode_mut(*ino).map(|inode| inode.marks.is_from_history = true))
    }

    /// Reports to the caller that something was withheld from the script at an absolute path.
    pub fn report_restriction(&self, at: &[u8], what: Restriction) {
        self.caller.restricted(at, what);
    }

    fn refuse<T>(&self, at: &[u8], what: Restriction) -> Result<T, Errno> {
        self.report_restriction(at, what);
        Err(Errno::EACCES)
    }

    /// Checks that the guards allow the file to be opened with the options `how`, and returns how much may be read.
    pub(super) async fn screen(
        &self,
        found: &Found,
        typed: &[u8],
        how: OpenOptions,
    ) -> Result<Exposure, Errno> {
        let guard = if self.privileged { Guard::None } else { self.guard_found(found, typed) };
        // A file that is withheld for what it holds, such as a key, may be emptied but not altered.
        let as_key = match guard {
            Guard::Suspected(Suspicion::Possible(it)) if it.if_found == Exposure::Withheld => Some(it),
            _ => None,
        };
        let is_key = as_key.is_some();
        if guard == Guard::None || is_key && how.truncate {
            return Ok(Exposure::Open);
        }
        let exposure = self.exposure_under(guard, &found.existing()?.0).await?;
        let refuse = |what| self.refuse(&self.path_of(found)?, what);
        let is_overwritten = how.write && !how.append;
        match exposure {
            Exposure::Withheld if how.read => refuse(Restriction::Contents),
            Exposure::Withheld if how.append && as_key.is_some_and(|it| it.allows_appending) => Ok(exposure),
            // One byte more or less could make a key look like any other file.
            Exposure::Withheld if is_key => refuse(Restriction::Change),
            Exposure::Masked if how.write && how.read => refuse(Restriction::Change),
            Exposure::Masked if is_overwritten && !self.is_aware_of_masks => refuse(Restriction::Change),
            _ => Ok(exposure),
        }
    }

    /// Checks that another file may take the place of what was found.
    pub(super) async fn screen_replacing(&self, found: &Found) -> Result<(), Errno> {
        self.screen(found, &found.name, OpenOptions::WRITE).await.map(drop)
    }

    /// Returns an in-memory copy of `file` with its credentials masked.
    pub(super) async fn masked(&self, found: &Found, file: File) -> Result<File, Errno> {
        let mut bytes = Vec::new();
        while file.read(self, bytes.len() as u64, CHUNK, &mut bytes).await? > 0 {
            self.caller.proceed()?;
            self.check_budget(bytes.len())?;
        }
        self.caller.guards().mask(&mut bytes);
        if !self.is_aware_of_masks {
            self.report_restriction(&self.path_of(found)?, Restriction::Credentials);
        }
        let mut copy = Draft::in_memory(self);
        copy.append(self, &bytes)?;
        Ok(File::copy_of(copy, file.metadata().await?))
    }

    /// Checks that renaming or linking `old` to `new` does not weaken the file's protection. `inside` is the location
    /// of `new`, if that is in a pass-through mount.
    pub(super) async fn screen_naming(
        &self,
        (node, kind): (&Node, Kind),
        [old, new]: [&[u8]; 2],
        inside: Option<&Inside>,
    ) -> Result<(), Errno> {
        let on_host = || match inside {
            Some(file) => file.mount.backend.place_on_host(&file.path),
            None => self.place_in_overlay(new),
        };
        if let (Kind::Symlink, Node::Mounted(from), Some(to)) = (kind, node, inside) {
            // The host's own programs would follow a link that has come to lead out of the directory.
            let target = from.mount.backend.read_link(&from.path).await?;
            let breaks_out =
                path::stays_inside(&target, &from.path) && !path::stays_inside(&target, &to.path);
            return if breaks_out && on_host().is_some() { Err(Errno::EPERM) } else { Ok(()) };
        }
        let guard =
            if self.privileged || kind != Kind::File { Guard::None } else { self.guard(node, || old.into()) };
        let is_as_safe = guard == Guard::None || {
            let later = self.guard_of(&[new], on_host().as_deref());
            later == guard
                || later == Guard::Denied
                || later == Guard::Suspected(Suspicion::Certain) && guard != Guard::Denied
        };
        if is_as_safe || self.exposure_under(guard, node).await? == Exposure::Open {
            return Ok(());
        }
        self.refuse(old, Restriction::Name)
    }
}
