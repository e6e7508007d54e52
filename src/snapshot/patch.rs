//! The difference of two snapshots, as git would write it.

use std::io;
use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_engines::Unmetered;
use hermitsh_engines::diff::{Comparison, FileHeader, Grouping, Method, Move, Search, after_line, binary};
use hermitsh_engines::git_files::quoted;
use hermitsh_kernel::zlib::{Deflater, Framing};
use hermitsh_kernel::{Metadata, path};
use sha1::{Digest, Sha1};

use super::Snapshot;
use crate::{Files, Host, Kind, Limit, Limits};

/// Git's mode for a symbolic link.
const LINK: u32 = 0o120_000;
const GROUPING: Grouping = Grouping { context: 3, between: 0, ignorable: &[], functions: None };
/// The bytes that comparing and writing take for each line, beside its text.
const LINE_COST: usize = 40;

/// A file or link as git stores it.
#[derive(PartialEq)]
pub(crate) struct Blob {
    mode: u32,
    pub bytes: Vec<u8>,
}

impl Blob {
    /// A file with these permission bits, or a link.
    pub fn new(kind: Kind, mode: u32, bytes: Vec<u8>) -> Self {
        let file = if mode & 0o100 != 0 { 0o100_755 } else { 0o100_644 };
        Self { mode: if kind == Kind::Symlink { LINK } else { file }, bytes }
    }
}

async fn blob(files: &Files, path: &[u8], metadata: Option<&Metadata>) -> io::Result<Option<Blob>> {
    let Some(Metadata { kind, mode, .. }) = metadata else { return Ok(None) };
    let bytes = match kind {
        Kind::Symlink => files.view().read_link(path).await?,
        Kind::File => files.read(path).await?,
        _ => return Ok(None),
    };
    Ok(Some(Blob::new(*kind, *mode, bytes)))
}

fn object_id(blob: Option<&Blob>) -> Vec<u8> {
    let hash = |blob: &Blob| {
        Sha1::new().chain_update(format!("blob {}\0", blob.bytes.len())).chain_update(&blob.bytes).finalize()
    };
    format!("{:x}", blob.map(hash).unwrap_or_default()).into_bytes()
}

fn deflate(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let (mut deflater, mut packed) = (Deflater::new(Framing::Zlib, 6), Vec::new());
    deflater
        .push(bytes, &mut packed)
        .and_then(|()| deflater.finish(&mut packed))
        .map_err(io::Error::other)?;
    Ok(packed)
}

/// A patch that is being written.
pub(crate) struct Patch {
    pub out: Vec<u8>,
    host: Arc<dyn Host>,
    /// The bounds on comparing each file.
    limits: Limits,
    /// The patch's directory, relative to the top of the repository. `git apply` takes every path from the top.
    prefix: Vec<u8>,
    /// Lines about the files that are left out because scripts may not read them.
    withheld: Vec<u8>,
}

impl Patch {
    pub fn new(snapshot: &Snapshot, prefix: Vec<u8>) -> Self {
        Self {
            out: Vec::new(),
            host: snapshot.sandbox.system.host.clone(),
            limits: snapshot.sandbox.limits.clone(),
            prefix,
            withheld: Vec::new(),
        }
    }

    /// Leaves a file out, and says so. A patch is often shown to the model that may not read the file.
    pub fn withhold(&mut self, name: &[u8]) {
        let why = b" is left out, since scripts may not read all of it\n";
        self.withheld.extend([b"# ", &*quoted(name, true), why].concat());
    }

    /// The text of the patch, after the lines about withheld files.
    pub fn finish(self) -> Vec<u8> {
        [self.withheld, self.out].concat()
    }

    /// Whether a path can be in a patch. `git apply` refuses any path inside `.git`.
    pub fn can_hold(name: &[u8]) -> bool {
        path::components(name).all(|part| part != b".git")
    }

    /// Adds one file, given its old and new names and what it was and is.
    pub async fn add(&mut self, names: [&[u8]; 2], old: Option<&Blob>, new: Option<&Blob>) -> io::Result<()> {
        let [from, to] = names.map(|name| path::join(&self.prefix, name));
        match (old, new) {
            _ if old == new && from == to => Ok(()),
            // A file that becomes a link, or the reverse, is deleted and made.
            (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
                self.write_file([&from, &from], [Some(old), None]).await?;
                self.write_file([&to, &to], [None, Some(new)]).await
            }
            _ => self.write_file([&from, &to], [old, new]).await,
        }
    }

    async fn write_file(&mut self, paths: [&[u8]; 2], blobs: [Option<&Blob>; 2]) -> io::Result<()> {
        let [old, new] = blobs.map(|blob| blob.map(|blob| &blob.bytes[..]));
        let header = FileHeader {
            prefixes: [b"a/", b"b/"],
            paths,
            dissimilarity: None,
            modes: blobs.map(|blob| blob.map_or(0, |blob| blob.mode)),
            moved: (paths[0] != paths[1]).then_some(Move { is_copy: false, similarity: None }),
            ids: (old != new).then(|| blobs.map(object_id)),
            quotes_high_bytes: true,
        };
        header.write(&mut self.out);
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        if old == new {
            return Ok(());
        } else if [old, new].iter().any(|bytes| bytes.contains(&0) || str::from_utf8(bytes).is_err()) {
            // What is not UTF-8 is written as binary too, so that a patch is always text.
            return binary::write(&mut self.out, [old, new], deflate);
        }
        header.write_names(&mut self.out);
        let comparison = self.compare(old, new).await?;
        for hunk in comparison.hunks(GROUPING) {
            self.out.extend(hunk.header().bytes().chain([b'\n']));
            for (sign, line) in comparison.lines_of(&hunk) {
                self.out.push(sign);
                self.out.extend_from_slice(line);
                self.out.extend(after_line(line, b""));
            }
        }
        Ok(())
    }

    /// Compares two texts within the sandbox's limits on memory and time, yielding to the host as it goes.
    async fn compare<'a>(&self, old: &'a [u8], new: &'a [u8]) -> io::Result<Comparison<'a>> {
        let exceeded = |limit| io::Error::other(format!("the {limit} limit ended the comparison of a file"));
        let cost =
            |text: &[u8]| text.find_iter("\n").count().saturating_mul(LINE_COST).saturating_add(text.len());
        if cost(old).saturating_add(cost(new)) > self.limits.memory {
            return Err(exceeded(Limit::Memory));
        }
        let deadline = self.host.monotonic().saturating_add(self.limits.time);
        let mut comparison = Comparison::of_lines(old, new, None);
        let mut search = Search::new(&comparison.old, &comparison.new, Method::USUAL);
        while let Ok(Some(_)) = search.step(&Unmetered) {
            if self.host.monotonic() > deadline {
                return Err(exceeded(Limit::Time));
            }
            self.host.yield_now().await;
        }
        comparison.edits = search.finish(&Unmetered).map_err(|_| exceeded(Limit::Time))?;
        Ok(comparison)
    }
}

/// The top of the work tree that a directory of the host lies in, or is.
#[allow(clippy::disallowed_methods, reason = "it looks at the host above a mounted directory")]
pub(crate) fn top_of(dir: &std::path::Path) -> Option<&std::path::Path> {
    dir.ancestors().find(|top| top.join(".git/HEAD").exists() || top.join(".git").is_file())
}

/// A host directory's path relative to the top of its work tree. Empty if it is in none.
pub(crate) fn prefix_on_host(dir: &std::path::Path) -> Vec<u8> {
    top_of(dir)
        .and_then(|top| dir.strip_prefix(top).ok())
        .map_or(Vec::new(), |rest| rest.as_os_str().as_encoded_bytes().into())
}

impl Snapshot {
    /// The path of `dir` relative to the top of its work tree, in the sandbox or on the host. Empty if it is in none.
    async fn prefix_of(&self, dir: &[u8]) -> Vec<u8> {
        if let Some((at, host)) =
            self.tree.overlay_at(dir).and_then(|(at, backend)| Some((at, backend.host_path()?)))
        {
            let inner = String::from_utf8_lossy(path::strip(dir, at).unwrap_or_default());
            return prefix_on_host(&host.join(&*inner));
        }
        for top in [&b"/"[..]].into_iter().chain(path::ancestors(dir)).chain([dir]).rev() {
            if self.files().lstat(path::join(top, b".git")).await.is_ok() {
                return path::strip(dir, top).unwrap_or_default().to_vec();
            }
        }
        Vec::new()
    }

    /// What has changed beneath `dir` since `base`, as a patch that `git apply` takes in that directory.
    ///
    /// As in git, `.git`, empty directories, FIFOs and permissions but for the owner's execute bit are left out,
    /// and in a subdirectory of a repository the paths start from its top. Build output is summed up, in lines that
    /// start with `#`.
    pub async fn patch(&self, base: &Self, dir: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let mut patch = Patch::new(self, self.prefix_of(&self.locate(&dir)).await);
        let earlier = base.with(base.tree.aligned_with(&self.tree).await?).files();
        let later = self.with(self.tree.aligned_with(&base.tree).await?).files();
        #[cfg_attr(not(unix), allow(unused_mut))]
        let mut differences = self.differences(base, dir.as_ref()).await?;
        #[cfg(unix)]
        for output in self.take_build_output(base, &self.locate(&dir), &mut differences).await? {
            patch.out.extend(format!("# {output}\n").bytes());
        }
        for (name, difference) in differences {
            if !Patch::can_hold(&name) {
                continue;
            } else if earlier.view().is_restricted(&difference.path).await
                || later.view().is_restricted(&difference.path).await
            {
                patch.withhold(&name);
            } else {
                let old = blob(&earlier, &difference.path, difference.before.as_ref()).await?;
                let new = blob(&later, &difference.path, difference.after.as_ref()).await?;
                patch.add([&name, &name], old.as_ref(), new.as_ref()).await?;
            }
        }
        Ok(patch.finish())
    }
}
