//! The difference of two snapshots, as git would write it.

use std::io::{self, Write};
use std::sync::Arc;

use hermitsh_kernel::Metadata;
use sha1::{Digest, Sha1};

use super::Snapshot;
use crate::{Files, Kind, Sandbox};

const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/// A file or link as git stores it.
#[derive(PartialEq)]
struct Blob {
    mode: &'static str,
    bytes: Vec<u8>,
}

async fn blob(files: &Files, path: &[u8], metadata: Option<&Metadata>) -> io::Result<Option<Blob>> {
    Ok(Some(match metadata.map(|metadata| (metadata.kind, metadata.mode & 0o100 != 0)) {
        Some((Kind::Symlink, _)) => Blob { mode: "120000", bytes: files.view().read_link(path).await? },
        Some((Kind::File, runs)) => {
            Blob { mode: if runs { "100755" } else { "100644" }, bytes: files.read(path).await? }
        }
        _ => return Ok(None),
    }))
}

fn object_id(blob: Option<&Blob>) -> String {
    let hash = |blob: &Blob| {
        Sha1::new().chain_update(format!("blob {}\0", blob.bytes.len())).chain_update(&blob.bytes).finalize()
    };
    format!("{:x}", blob.map(hash).unwrap_or_default())
}

/// `a/name` or `b/name`, in C quotes if it needs them.
fn label(side: char, name: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    let text: String = name.iter().map(escape).collect();
    if text.len() == name.len() { format!("{side}/{text}") } else { format!("\"{side}/{text}\"") }
}

fn write_literal(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    writeln!(out, "literal {}", bytes.len())?;
    let mut packed = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    packed.write_all(bytes)?;
    for line in packed.finish()?.chunks(52) {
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
    name: &[u8],
    old: Option<&Blob>,
    new: Option<&Blob>,
) -> io::Result<()> {
    let (from, to) = (label('a', name), label('b', name));
    writeln!(out, "diff --git {from} {to}")?;
    let mut same_mode = String::new();
    match (old.map(|old| old.mode), new.map(|new| new.mode)) {
        (Some(old), Some(new)) if old == new => same_mode = format!(" {old}"),
        (Some(old), Some(new)) => writeln!(out, "old mode {old}\nnew mode {new}")?,
        (Some(old), None) => writeln!(out, "deleted file mode {old}")?,
        (None, new) => writeln!(out, "new file mode {}", new.unwrap_or_default())?,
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

impl Snapshot {
    /// What has changed beneath `dir` since `base`, as a patch that `git apply` takes in that directory.
    ///
    /// As in git, `.git`, empty directories, FIFOs and permissions but for the owner's execute bit are left out.
    pub async fn patch(&self, base: &Self, dir: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        let bench = Sandbox(Arc::new(self.sandbox.standard()));
        let (earlier, later) = (base.files(), self.files());
        let mut out = Vec::new();
        for (name, difference) in self.differences(base, dir.as_ref()).await? {
            if hermitsh_kernel::path::components(&name).any(|part| part == b".git") {
                continue;
            }
            let old = blob(&earlier, &difference.path, difference.before.as_ref()).await?;
            let new = blob(&later, &difference.path, difference.after.as_ref()).await?;
            match (old.as_ref(), new.as_ref()) {
                (old, new) if old == new => {}
                // A file that becomes a link, or the reverse, is deleted and made.
                (Some(old), Some(new)) if old.mode[..2] != new.mode[..2] => {
                    write_file(&mut out, &bench, &name, Some(old), None).await?;
                    write_file(&mut out, &bench, &name, None, Some(new)).await?;
                }
                (old, new) => write_file(&mut out, &bench, &name, old, new).await?,
            }
        }
        Ok(out)
    }
}
