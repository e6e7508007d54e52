//! Build output: what jailed programs changed at paths that git would ignore and does not track.
//!
//! A review sums it up and an apply leaves it out, unless it is asked for. It stays in the sandbox for the next build.

mod ignores;
mod split;
#[cfg(all(test, feature = "git", feature = "host-commands", feature = "state"))]
mod tests;

use std::collections::BTreeMap;
use std::{fmt, io};

use hermitsh_kernel::path;
use hermitsh_vfs::Difference;
pub(crate) use ignores::Ignores;
pub use split::Split;

use super::review::count;
use super::select::{self, Items};
use super::shown;
use crate::{Kind, Notice, NoticeKind, Snapshot};

/// The build output at one ignored path. It displays as one line, with its path quoted for a shell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildOutput {
    /// The topmost ignored path, relative to the directory.
    pub path: Vec<u8>,
    /// Whether that is, or was, a directory.
    pub is_dir: bool,
    /// How many files were made or changed there.
    pub files: usize,
    /// The size of those files.
    pub bytes: u64,
    /// How many files were removed there.
    pub removed: usize,
}

impl BuildOutput {
    fn name(&self) -> String {
        shown(&if self.is_dir { path::join(&self.path, b"") } else { self.path.clone() })
    }
}

impl fmt::Display for BuildOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
        let size = match units.into_iter().find(|(_, bits)| self.bytes >> bits > 0) {
            Some((unit, bits)) => format!("{:.1} {unit}", self.bytes as f64 / f64::from(1 << bits)),
            None => count(self.bytes as usize, "byte"),
        };
        write!(f, "build output: {} (", self.name())?;
        match (self.files, self.removed) {
            (files, 0) => write!(f, "{}, {size})", count(files, "file")),
            (0, removed) => write!(f, "{} removed)", count(removed, "file")),
            (files, removed) => write!(f, "{}, {size}, {removed} removed)", count(files, "file")),
        }
    }
}

/// Changes that are being summed up, by their topmost ignored paths.
#[derive(Default)]
struct Tally<'a>(BTreeMap<&'a [u8], BuildOutput>);

impl<'a> Tally<'a> {
    /// Counts the change at a path, whose first `top` bytes are its topmost ignored path. `after` has a size too.
    fn add(&mut self, at: &'a [u8], top: usize, before: Option<Kind>, after: Option<(Kind, u64)>) {
        let kind = after.map(|(kind, _)| kind);
        if before == kind && kind == Some(Kind::Directory) {
            return;
        }
        let sum = self.0.entry(&at[..top]).or_default();
        sum.is_dir |= top < at.len() || kind.or(before) == Some(Kind::Directory);
        match after {
            Some((Kind::Directory, _)) => {}
            Some((_, size)) => (sum.files, sum.bytes) = (sum.files + 1, sum.bytes.saturating_add(size)),
            None => sum.removed += usize::from(before != Some(Kind::Directory)),
        }
    }

    fn finish(self) -> Vec<BuildOutput> {
        self.0.into_iter().map(|(at, sum)| BuildOutput { path: at.into(), ..sum }).collect()
    }
}

/// The notice that an apply left this out, if there is any.
pub fn left_out(output: &[BuildOutput]) -> Option<Notice> {
    let names = super::some_of(output.iter().map(BuildOutput::name), 3)?;
    let notice = Notice::new(NoticeKind::Denied, format!("build output was not applied: {names}"));
    Some(notice.with_hint(crate::advice::BUILD_OUTPUT))
}

impl Snapshot {
    async fn split(&self, dir: &[u8]) -> io::Result<(Items, Split)> {
        let system = &self.sandbox.system;
        let items = select::edits(&self.tree, dir, system.fs.budget()).await?;
        let split = Split::find(system, &self.tree, (dir, &items), &[]).await;
        Ok((items, split))
    }

    /// The changed paths beneath `dir` that are [build output](BuildOutput), absolute and in order.
    pub async fn build_output(&self, dir: impl AsRef<[u8]>) -> io::Result<Vec<Vec<u8>>> {
        let dir = self.locate(dir);
        let (_, split) = self.split(&dir).await?;
        Ok(split.paths.keys().filter(|at| split.holds(at)).map(|at| path::join(&dir, at)).collect())
    }

    /// Takes the build output out of the `differences` from `base`, which are named from `dir`, and sums it up.
    pub(crate) async fn take_build_output(
        &self,
        base: &Self,
        dir: &[u8],
        differences: &mut Vec<(Vec<u8>, Difference)>,
    ) -> io::Result<Vec<BuildOutput>> {
        if !differences.iter().any(|(_, difference)| difference.is_from_jail) {
            return Ok(Vec::new());
        }
        let ((items, now), (_, earlier)) = (self.split(dir).await?, base.split(dir).await?);
        // Output that has been removed again is no edit any more.
        let top_of = |at: &[u8]| {
            let split = if items.contains_key(at) { &now } else { &earlier };
            split.paths.get(at).copied().filter(|_| split.holds(at))
        };
        let mut tally = Tally::default();
        for (at, Difference { before, after, .. }) in differences.iter() {
            if let Some(top) = top_of(at) {
                let after = after.as_ref().map(|it| (it.kind, it.size));
                tally.add(at, top, before.as_ref().map(|it| it.kind), after);
            }
        }
        let output = tally.finish();
        differences.retain(|(at, _)| top_of(at).is_none());
        Ok(output)
    }
}
