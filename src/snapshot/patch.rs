//! The difference of two snapshots, as git would write it.

use std::io::{self, Write};
use std::sync::Arc;

use hermitsh_kernel::zlib::{Deflater, Framing};
use hermitsh_kernel::{Metadata, path};
use sha1::{Digest, Sha1};

use super::Snapshot;
use crate::{Files, Kind, Sandbox};

const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A file or link as git stores it.
#[derive(PartialEq)]
pub(crate) struct Blob {
    mode: &'static str,
    pub bytes: Vec<u8>,
}

impl Blob {
    /// A file with these permission bits, or a link.
    pub fn new(kind: Kind, mode: u32, bytes: Vec<u8>) -> Self {
        let file = if mode & 0o100 != 0 { "100755" } else { "100644" };
        Self { mode: if kind == Kind::Symlink { "120000" } else { file }, bytes }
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

fn object_id(blob: Option<&Blob>) -> String {
    let hash = |blob: &Blob| {
        Sha1::new().chain_update(format!("blob {}\0", blob.bytes.len())).chain_update(&blob.bytes).finalize()
    };
    format!("{:x}", blob.map(hash).unwrap_or_default())
}

/// A name after `side`, which is `a/`, `b/` or nothing, in C quotes if it needs them.
fn label(side: &str, name: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let text: String = name.iter().map(escape).collect();
    if text.len() == name.len() { format!("{side}{text}") } else { format!("\"{side}{text}\"") }
}

fn write_literal(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, "literal {}", bytes.len())?;
    let (mut deflater, mut packed) = (Deflater::new(Framing::Zlib, 6), Vec::new());
    deflater
        .push(bytes, &mut packed)
        .and_then(|()| deflater.finish(&mut packed))
        .map_err(io::Error::other)?;
    for line in packed.chunks(52) {
        // The line's length is a letter: A to Z for 1 to 26, then a to z.
        out.push(BASE85[9 + line.len()]);
        for group in line.chunks(4) {
            let value = (0..4).fold(0, |value, at| value << 8 | u32::from(*group.get(at).unwrap_or(&0)));
            out.extend((0..5).rev().map(|place| BASE85[(value / 85_u32.pow(place) % 85) as usize]));
        }
        out.push(b'\n');
    }
    writeln!(out)
}

/// The hunks come from our own `diff`, so they are within the sandbox's limits.
async fn hunks(bench: &Sandbox, old: &[u8], new: &[u8]) -> io::Result<Vec<u8>> {
    bench.files().write("/tmp/old", old).await?;
    bench.files().write("/tmp/new", new).await?;
    let output = bench.exec("diff -au /tmp/old /tmp/new | tail -n +3 > /tmp/hunks").await;
    match output.notices.first() {
        Some(notice) => Err(io::Error::other(notice.to_string())),
        None => bench.files().read("/tmp/hunks").await,
    }
}

async fn write_file(
    out: &mut Vec<u8>,
    bench: &Sandbox,
    [old_name, new_name]: [&[u8]; 2],
    old: Option<&Blob>,
    new: Option<&Blob>,
) -> io::Result<()> {
    let (from, to) = (label("a/", old_name), label("b/", new_name));
    writeln!(out, "diff --git {from} {to}")?;
    let mut same_mode = String::new();
    match (old.map(|old| old.mode), new.map(|new| new.mode)) {
        (Some(old), Some(new)) if old == new => same_mode = format!(" {old}"),
        (Some(old), Some(new)) => writeln!(out, "old mode {old}\nnew mode {new}")?,
        (Some(old), None) => writeln!(out, "deleted file mode {old}")?,
        (None, new) => writeln!(out, "new file mode {}", new.unwrap_or_default())?,
    }
    if old_name != new_name {
        writeln!(out, "rename from {}\nrename to {}", label("", old_name), label("", new_name))?;
    }
    let [before, after] = [old, new].map(|blob| blob.map(|blob| &blob.bytes[..]));
    if before != after {
        writeln!(out, "index {}..{}{same_mode}", object_id(old), object_id(new))?;
    }
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    if before == after {
        return Ok(());
    } else if before.contains(&0)
        || after.contains(&0)
        || str::from_utf8(before).and(str::from_utf8(after)).is_err()
    {
        // What is not UTF-8 is written as binary too, so that a patch is always text.
        writeln!(out, "GIT binary patch")?;
        return write_literal(out, after).and_then(|()| write_literal(out, before));
    }
    for (marker, label, blob) in [("---", from, old), ("+++", to, new)] {
        let label = if blob.is_some() { &label } else { "/dev/null" };
        writeln!(out, "{marker} {label}{}", if label.contains(' ') { "\t" } else { "" })?;
    }
    out.extend(hunks(bench, before, after).await?);
    Ok(())
}

/// A patch that is being written.
pub(crate) struct Patch {
    pub out: Vec<u8>,
    bench: Sandbox,
    /// The way from the top of the repository to the patch's directory. `git apply` takes every path from there.
    prefix: Vec<u8>,
    /// Lines about the files that are left out because scripts may not read them.
    withheld: Vec<u8>,
}

impl Patch {
    pub fn new(snapshot: &Snapshot, prefix: Vec<u8>) -> Self {
        Self {
            out: Vec::new(),
            bench: Sandbox(Arc::new(snapshot.sandbox.standard())),
            prefix,
            withheld: Vec::new(),
        }
    }

    /// Leaves a file out, and says so. A patch is often shown to the model that may not read the file.
    pub fn withhold(&mut self, name: &[u8]) {
        let name = label("", name);
        self.withheld.extend(format!("# {name} is left out, since scripts may not read all of it\n").bytes());
    }

    /// Its text.
    pub fn finish(self) -> Vec<u8> {
        [self.withheld, self.out].concat()
    }

    /// Whether `git apply` takes a path, as it does none in `.git`.
    pub fn can_hold(name: &[u8]) -> bool {
        path::components(name).all(|part| part != b".git")
    }

    /// Adds one file, given its old and new names and what it was and is.
    pub async fn add(&mut self, names: [&[u8]; 2], old: Option<&Blob>, new: Option<&Blob>) -> io::Result<()> {
        let (Self { out, bench, prefix, .. }, [from, to]) = (self, names);
        let (from, to) = (path::join(prefix, from), path::join(prefix, to));
        match (old, new) {
            _ if old == new && from == to => Ok(()),
            // A file that becomes a link, or the reverse, is deleted and made.
            (Some(old), Some(new)) if old.mode[..2] != new.mode[..2] => {
                write_file(out, bench, [&from, &from], Some(old), None).await?;
                write_file(out, bench, [&to, &to], None, Some(new)).await
            }
            _ => write_file(out, bench, [&from, &to], old, new).await,
        }
    }
}

/// The top of the work tree that a directory of the host lies in, or is.
pub(crate) fn top_of(dir: &std::path::Path) -> Option<&std::path::Path> {
    dir.ancestors().find(|top| top.join(".git/HEAD").exists() || top.join(".git").is_file())
}

/// The way to a directory of the host from the top of the work tree that it lies in, if it lies in one.
pub(crate) fn prefix_on_host(dir: &std::path::Path) -> Vec<u8> {
    top_of(dir)
        .and_then(|top| dir.strip_prefix(top).ok())
        .map_or(Vec::new(), |rest| rest.as_os_str().as_encoded_bytes().into())
}

impl Snapshot {
    /// The way to `dir` from the top of the work tree that it lies in, in the sandbox or on the host.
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
    /// and in a subdirectory of a repository the paths start from its top.
    pub async fn patch(&self, base: &Self, dir: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let mut patch = Patch::new(self, self.prefix_of(&self.locate(&dir)).await);
        let earlier = base.with(base.tree.aligned_with(&self.tree).await?).files();
        let later = self.with(self.tree.aligned_with(&base.tree).await?).files();
        for (name, difference) in self.differences(base, dir.as_ref()).await? {
            if !Patch::can_hold(&name) {
                continue;
            } else if earlier.view().keeps_any_of(&difference.path).await
                || later.view().keeps_any_of(&difference.path).await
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
