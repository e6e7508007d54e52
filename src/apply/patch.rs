//! A plan as a patch, from the host's files as they are to what they will be.

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_kernel::{Exposure, path};

use super::about;
use super::host::Source;
use super::plan::{Plan, Put};
use super::transaction::Failure;
use crate::snapshot::patch::{Blob, Patch};
use crate::{Files, Kind};

/// A file or link on one side of the patch.
#[derive(Clone)]
struct Version {
    path: Vec<u8>,
    kind: Kind,
    mode: u32,
    contents: Source,
}

/// One file's part of the patch.
struct Part {
    old: Option<Version>,
    new: Option<Version>,
    /// Whether the file's contents are shown. Those of a file that only moves or changes its mode are not read.
    is_read: bool,
}

impl Part {
    fn of(old: Option<Version>, new: Option<Version>) -> Self {
        Self { old, new, is_read: true }
    }

    fn is_rename(&self) -> bool {
        self.old.as_ref().zip(self.new.as_ref()).is_some_and(|(old, new)| old.path != new.path)
    }

    fn versions(&self) -> impl Iterator<Item = &Version> {
        self.old.iter().chain(&self.new)
    }
}

fn on_host(plan: &Plan, at: &[u8]) -> Result<Option<Version>, Failure> {
    let found = plan.host.stat(at)?.zip(plan.host.contents(at)?);
    Ok(found.map(|(stat, contents)| Version {
        path: at.to_vec(),
        kind: stat.kind,
        mode: stat.mode,
        contents,
    }))
}

/// The part for the host's file at `old` becoming what `put` says, under the name `at`.
fn part_of(
    plan: &Plan,
    put: &Put,
    old: Option<&[u8]>,
    at: &[u8],
    written: Option<Source>,
) -> Result<Part, Failure> {
    let old = old.map(|old| on_host(plan, old)).transpose()?.flatten();
    let is_read = written.is_some();
    let contents = written.or_else(|| Some(old.as_ref()?.contents.clone()));
    let new = contents.map(|contents| Version {
        path: at.to_vec(),
        kind: put.kind,
        mode: put.mode.bits(),
        contents,
    });
    Ok(Part { old, new, is_read })
}

fn parts(plan: &Plan) -> Result<Vec<Part>, Failure> {
    let mut parts = Vec::new();
    for removal in &plan.removals {
        for at in [&removal.path].into_iter().chain(removal.entries.iter().map(|(at, _)| at)) {
            parts.push(Part::of(on_host(plan, at)?, None));
        }
    }
    let written: BTreeMap<_, _> =
        plan.puts.iter().filter_map(|put| Some((&put.path, put.contents.clone()?))).collect();
    for put in plan.puts.iter().filter(|put| put.kind != Kind::Directory) {
        let contents = match &put.link_to {
            Some((first, Some(old))) if !written.contains_key(first) => plan.host.contents(old)?,
            Some((first, _)) => written.get(first).cloned(),
            None => put.contents.clone(),
        };
        for name in &put.other_names {
            parts.push(part_of(plan, put, Some(name), name, contents.clone())?);
        }
        parts.push(part_of(plan, put, put.old.as_ref().map(|(old, _)| &old[..]), &put.path, contents)?);
    }
    // Files not listed yet move with the innermost moved directory that contains them.
    let mut listed: BTreeSet<_> =
        parts.iter().filter_map(|part| Some(part.old.as_ref()?.path.clone())).collect();
    let moved =
        plan.puts.iter().filter(|put| put.is_moved).filter_map(|put| Some((&put.old.as_ref()?.0, &put.path)));
    for (from, to) in moved.collect::<BTreeMap<_, _>>().into_iter().rev() {
        for at in plan.host.walk(from)?.into_iter().filter(|at| listed.insert(at.clone())) {
            let old = on_host(plan, &at)?;
            let path = path::join(to, path::strip(&at, from).unwrap_or_default());
            parts.push(Part { new: old.clone().map(|old| Version { path, ..old }), old, is_read: false });
        }
    }
    // `git apply` does not see that a renamed link has gone, so a link is deleted and made.
    let is_moved_link =
        |part: &mut Part| part.is_rename() && part.versions().any(|it| it.kind == Kind::Symlink);
    let links: Vec<_> = parts.extract_if(.., is_moved_link).collect();
    parts.extend(links.into_iter().flat_map(|link| [Part::of(link.old, None), Part::of(None, link.new)]));
    // `git apply` can reuse a path only if deletions come first, then renames, then the rest.
    parts.sort_by_cached_key(|part| {
        (part.new.is_some(), !part.is_rename(), part.versions().last().map(|it| it.path.clone()))
    });
    Ok(parts)
}

/// Adds the plan's files to a patch, except those whose contents are needed and are larger than `largest`. `files` are
/// the sandbox's files, in which the plan's directory is at `dir`.
pub async fn write(
    plan: &Plan,
    patch: &mut Patch,
    (files, dir): (&Files, &[u8]),
    largest: u64,
) -> Result<(), Failure> {
    for part in parts(plan)? {
        let (Some(first), Some(last)) = (part.versions().next(), part.versions().last()) else { continue };
        if part
            .versions()
            .any(|it| !Patch::can_hold(&it.path) || part.is_read && it.contents.size() > largest)
        {
            continue;
        }
        let blob = |version: &Version| {
            let bytes = if part.is_read { version.contents.to_vec()? } else { Vec::new() };
            Ok::<_, Failure>(Blob::new(version.kind, version.mode, bytes))
        };
        let (old, new) = (part.old.as_ref().map(blob).transpose()?, part.new.as_ref().map(blob).transpose()?);
        let is_secret = |(version, blob): (&Version, &Blob)| {
            let exposure = files.view().exposure_at(&path::join(dir, &version.path), &blob.bytes, true);
            version.kind == Kind::File && exposure != Exposure::Open
        };
        if part.is_read
            && (part.old.as_ref().zip(old.as_ref()).is_some_and(is_secret)
                || new.is_some() && files.view().is_restricted(&path::join(dir, &last.path)).await)
        {
            patch.withhold(&last.path);
            continue;
        }
        patch.add([&first.path, &last.path], old.as_ref(), new.as_ref()).await.map_err(about(&last.path))?;
    }
    Ok(())
}
