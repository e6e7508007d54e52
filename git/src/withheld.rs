//! Files that a script may not read, in the work tree and in history.
//!
//! Git reads them, so that it knows whether they have changed and by how many lines. It shows none of their
//! contents, and stores none that the repository does not have already.

use bstr::ByteSlice;
use hermitsh_kernel::{Exposure, Restriction, View, path};

use crate::diff::{Side, Source};
use crate::fail::Result;
use crate::history::revision::split_path;
use crate::repo::{Data, Git};
use crate::store::Id;
use crate::store::tree::{Item, SUBMODULE};

/// Whether text is nothing but settings of variables, as a `.env` is.
fn is_environment(text: &[u8]) -> bool {
    let is_setting = |line: &[u8]| {
        let name = line.strip_prefix(b"export ").unwrap_or(line).split_once_str("=").map(|(name, _)| name);
        name.is_some_and(|name| name.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')))
    };
    let mut lines = text.lines().map(<[u8]>::trim_ascii).filter(|line| !matches!(line, [] | [b'#', ..]));
    lines.next().is_some_and(is_setting) && lines.all(is_setting)
}

impl Git {
    /// Lets git read every file, and gives the view that it had.
    pub fn reveal(&mut self) -> View {
        let revealing = self.p.fs().clone().privileged();
        std::mem::replace(self.p.fs_mut(), revealing)
    }

    /// The absolute path that a path of the repository has, or would have in a work tree.
    fn whole_path(&self, inner: &[u8]) -> Vec<u8> {
        let bare = self.dir.strip_suffix(b"/.git").unwrap_or(&self.dir);
        path::normalize(self.top.as_deref().unwrap_or(bare), inner)
    }

    /// Leaves the notice that a path of the repository may not be read.
    pub fn tell_withheld(&self, inner: &[u8]) {
        self.p.fs().report_restriction(&self.whole_path(inner), Restriction::Contents);
    }

    /// Whether a script may not see all of the file at a path.
    pub async fn is_withheld(&self, file: &[u8]) -> bool {
        Box::pin(self.p.fs().is_restricted(file)).await
    }

    /// A file as git would store it, whether or not a script may read it.
    pub async fn true_contents(&mut self, file: &[u8], mode: u32, old: Id) -> Result<Data> {
        let view = if self.is_withheld(file).await { Some(self.reveal()) } else { None };
        let contents = self.contents(file, mode, old, false).await;
        view.into_iter().for_each(|view| *self.p.fs_mut() = view);
        contents
    }

    /// A configuration file that is to be edited, with the credentials that a script sees masked.
    pub async fn config_to_edit(&mut self, file: &[u8]) -> Result<Vec<u8>> {
        let target = self.p.fs().canonicalize(file).await.unwrap_or(file.to_vec());
        let view = (self.p.fs().exposure(&target).await == Ok(Exposure::Masked)).then(|| self.reveal());
        let text = self.read(file).await;
        view.into_iter().for_each(|view| *self.p.fs_mut() = view);
        Ok(text?.unwrap_or_default().to_vec())
    }

    /// Leaves a notice if a setting that is about to be shown has been masked.
    pub async fn tell_of_mask(&self, shown: &[u8]) {
        let file = self.path("config");
        if shown.contains_str("**") && self.is_withheld(&file).await {
            self.p.fs().report_restriction(&file, Restriction::Credentials);
        }
    }

    /// Whether an object is one of the host's, or a copy of one. A packed one is, unless its pack says otherwise.
    pub async fn is_from_host(&self, id: Id) -> bool {
        let (hex, mounts) = (id.to_string(), &self.p.system().host_directories);
        let loose = cat!("objects/", hex[..2], "/", hex[2..]);
        let own = self.path(&loose);
        let places = mounts.iter().map(|mount| cat!(mount.at, "/.git/", loose)).chain([own.clone()]);
        for place in Vec::from_iter(places) {
            if self.p.fs().is_from_host(&place).await {
                return true;
            }
        }
        !mounts.is_empty() && !self.exists(&own).await && !self.is_in_own_pack(id).await
    }

    /// Whether a script may not see all of a blob, where that is at a path of the repository.
    pub async fn withholds(&self, inner: &[u8], id: Id, bytes: &[u8]) -> bool {
        let at = self.whole_path(inner);
        let is_kept = |is_hosts| self.p.fs().exposure_at(&at, bytes, is_hosts) != Exposure::Open;
        is_kept(false)
            || (is_kept(true) || self.is_denied_at_origin(inner)) && Box::pin(self.is_from_host(id)).await
    }

    /// Whether a rule denies a path in a work tree of which this one may be a clone or a linked work tree.
    fn is_denied_at_origin(&self, inner: &[u8]) -> bool {
        let mounts = self.p.system().host_directories.iter().map(|mount| &mount.at[..]);
        let urls = self.config.0.iter().filter(|setting| setting.key.ends_with(b".url"));
        let urls = urls.filter_map(|setting| setting.value.as_deref());
        let places = urls.map(|url| url.strip_prefix(b"file://").unwrap_or(url)).chain([&self.common[..]]);
        places.chain(mounts).any(|place| {
            let place = path::normalize(self.top.as_deref().unwrap_or(&self.dir), place);
            let at = path::normalize(place.strip_suffix(b"/.git").unwrap_or(&place), inner);
            self.p.fs().exposure_at(&at, b"", false) != Exposure::Open
        })
    }

    /// Fails if a file that is denied where it came from would be readable in this work tree.
    pub async fn check_stays_withheld(&self, inner: &[u8], id: Id) -> Result<()> {
        if self.is_denied_at_origin(inner)
            && self.p.fs().exposure_at(&self.whole_path(inner), b"", false) == Exposure::Open
            && self.is_from_host(id).await
        {
            let message =
                format!("git: {} may not be read, so no other work tree may have it", inner.as_bstr());
            let notice = hermitsh_kernel::Notice::new(hermitsh_kernel::NoticeKind::Denied, message);
            self.p.notice(
                notice.with_hint("a rule that denies it by name, wherever it is, lets it be checked out"),
            );
            die!("cannot check out '", inner, "': Permission denied");
        }
        Ok(())
    }

    /// The blob at a path of the repository, or else a failure and a notice.
    pub async fn readable_blob(&mut self, inner: &[u8], id: Id) -> Result<Data> {
        let bytes = self.blob(id).await?;
        if self.withholds(inner, id, &bytes).await {
            self.tell_withheld(inner);
            die!("cannot read '", inner, "': Permission denied");
        }
        Ok(bytes)
    }

    /// Whether the lines of a change must not be shown, given its sides. It leaves a notice if so.
    pub async fn hides(&self, lead: &[u8], sides: &[(&Side, &[u8])]) -> bool {
        for (side, bytes) in sides.iter().filter(|(side, _)| side.item.is_file()) {
            let inner = cat!(lead, side.path);
            let is_hidden = match side.source {
                Source::Store => self.withholds(&inner, side.item.id, bytes).await,
                Source::Disk(_) => self.is_withheld(&inner).await,
                // `--relative` has read it already, and `--no-index` has read what a script could.
                Source::Memory(_) => !lead.is_empty() && self.is_withheld(&inner).await,
                Source::Submodule(_) => false,
            };
            if is_hidden {
                self.tell_withheld(&inner);
                return true;
            }
        }
        false
    }

    /// The paths that a blob has in the index and in `HEAD`.
    async fn paths_of(&mut self, id: Id) -> Result<Vec<Vec<u8>>> {
        if self.work.known_blobs.is_none() {
            let (head, all) = (self.head().await?.id, self.pathspec(&[])?);
            let (tree, index) = (self.tree_of(head).await?, self.index().await?);
            let staged = index.staged().into_iter().map(|(path, _, entry)| (path.clone(), entry.item));
            let mut known = std::collections::BTreeSet::new();
            for (path, item) in self.files(tree, &all).await?.into_iter().chain(staged) {
                self.keep(path.len())?;
                known.insert((item.id, path));
            }
            self.work.known_blobs = Some(known);
        }
        let from = self.work.known_blobs.iter().flat_map(|known| known.range((id, Vec::new())..));
        Ok(from.take_while(|(other, _)| *other == id).map(|(_, path)| path.clone()).collect())
    }

    /// The path at which the blob that was asked for as `name` may not be read, if it has only such paths.
    async fn withheld_as(&mut self, name: &[u8], id: Id, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut paths = match split_path(name) {
            Some((b"", [b'0'..=b'3', b':', typed @ ..]) | (_, typed)) => vec![self.revision_path(typed)?],
            None => self.paths_of(id).await?,
        };
        if paths.is_empty() {
            // Only an older commit has it, so its contents must tell what it is.
            paths.push(if is_environment(bytes) { cat!(".env") } else { cat!(id) });
        }
        for path in &paths {
            if !self.withholds(path, id, bytes).await {
                return Ok(None);
            }
        }
        Ok(paths.pop())
    }

    /// Fails, with a notice, if a blob that may not be read could be once the index has it at `inner`.
    pub async fn check_placeable(&mut self, inner: &[u8], item: Item) -> Result<()> {
        if !item.exists()
            || item.mode == SUBMODULE
            || Box::pin(self.paths_of(item.id)).await?.iter().any(|path| path == inner)
        {
            return Ok(());
        }
        let Some((_, bytes)) = self.try_object(item.id).await? else { return Ok(()) };
        if item.is_file() && self.withholds(inner, item.id, &bytes).await {
            return Ok(());
        }
        self.check_readable(&cat!(item.id), item.id, &bytes).await
    }

    /// Fails, with a notice, if the blob that was asked for as `name` may not be shown.
    pub async fn check_readable(&mut self, name: &[u8], id: Id, bytes: &[u8]) -> Result<()> {
        let Some(inner) = Box::pin(self.withheld_as(name, id, bytes)).await? else { return Ok(()) };
        self.tell_withheld(&inner);
        die!("cannot read '", name, "': Permission denied")
    }
}
