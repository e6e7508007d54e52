//! `git fsck`: every object is read, hashed and parsed, and all that references lead to must be there.

use std::collections::{BTreeMap, HashSet};

use gix_object::{ObjectRef, TreeRef};

use super::prelude::*;
use crate::fail::Fail;
use crate::store::packing::each_link;
use crate::store::tree::{SUBMODULE, canonical_mode};
use crate::store::{HASH, Id, Kind, NULL};

pub const SPEC: Spec = spec(
    "git fsck",
    "check the objects, and that none is missing",
    "",
    &[
        flag("", "dangling", "list those that nothing names (the default)"),
        flag("", "unreachable", "list all that no reference leads to"),
        flag("", "no-reflogs", "take no account of reflogs"),
        flag("", "strict", "make errors of warnings"),
        flag("", "full", "check packs too, as ever"),
        flag("", "progress", "changes nothing"),
    ],
);

/// What is wrong with a tree, and whether that is only worth a warning.
fn flaw_of(tree: &TreeRef) -> Option<(&'static str, bool)> {
    let mut names = HashSet::new();
    let is_safe = |it: &gix_object::tree::EntryRef| {
        !it.filename.contains(&b'/')
            && crate::work::index::is_safe(it.filename, canonical_mode(it.mode.value().into()))
    };
    match &tree.entries {
        all if !all.iter().all(|it| names.insert(it.filename)) => {
            Some(("duplicateEntries: contains duplicate file entries", false))
        }
        all if !all.is_sorted() => Some(("treeNotSorted: not properly sorted", false)),
        all if all.iter().any(|it| it.oid.is_null()) => {
            Some(("nullSha1: contains entries pointing to null sha1", true))
        }
        all if !all.iter().all(is_safe) => {
            Some(("badName: contains a name that cannot be checked out", true))
        }
        _ => None,
    }
}

/// Reads an object. Gives its kind and what it names, unless it is damaged, and reports any flaw.
async fn examine(
    g: &mut Git,
    id: Id,
    is_strict: bool,
    status: &mut u8,
) -> Result<Option<(Kind, Vec<(Id, Kind)>)>> {
    let (kind, data) = match g.object(id).await {
        Ok((kind, data)) if g.hash(kind, &data)? == id => (kind, data),
        Ok(_) | Err(Fail::Said(..)) => {
            *status |= 1;
            tell!(g, "error: ", id, ": object corrupt or missing");
            return Ok(None);
        }
        Err(other) => return Err(other),
    };
    let flaw = match ObjectRef::from_bytes(&data, kind, HASH) {
        Ok(ObjectRef::Tree(tree)) => flaw_of(&tree),
        Ok(_) => None,
        Err(_) => Some(("badObject: cannot be parsed", false)),
    };
    if let Some((text, is_mild)) = flaw {
        *status |= u8::from(!is_mild || is_strict);
        tell!(g, if is_mild && !is_strict { "warning" } else { "error" }, " in ", kind, " ", id, ": ", text);
    }
    let mut links = Vec::new();
    each_link(kind, &data, &mut |id, kind| links.push((id, kind)));
    if kind == Kind::Commit
        && let Some(parents) = g.grafted_parents(id).await?
    {
        links.splice(links.len().min(1).., parents.iter().map(|&parent| (parent, Kind::Commit)));
    }
    Ok(Some((kind, links)))
}

/// The objects that references, their logs and the indexes name, each with what names it.
async fn roots(g: &mut Git, line: &Line) -> Result<Vec<(Id, Vec<u8>)>> {
    let mut roots = Vec::new();
    for tree in g.work_trees().await? {
        let mut inner = Box::new(Git::new(g.p.duplicate()));
        (inner.dir, inner.common) = (tree.dir, g.common.clone());
        let head = inner.head().await?.id.map(|id| (cat!("HEAD"), id));
        let dir: &[u8] = if tree.is_main { b"refs/" } else { b"refs/bisect/" };
        for (name, id) in inner.list_refs(dir).await?.into_iter().chain(head) {
            let log = if line.has("no-reflogs") { Vec::new() } else { inner.reflog(&name).await? };
            g.charge((log.len() + 1) * (name.len() + 80) * 2)?;
            let ids = log.iter().flat_map(|entry| [entry.old, entry.new]).chain([id]);
            roots.extend(ids.filter(|&id| id != NULL).map(|id| (id, name.clone())));
        }
        let index = inner.index().await?;
        let items =
            index.staged().into_iter().map(|(_, _, entry)| entry.item).filter(|item| item.mode != SUBMODULE);
        roots.extend(
            items.filter(|item| item.id != crate::store::EMPTY_BLOB).map(|item| (item.id, Vec::new())),
        );
    }
    Ok(roots)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    if !line.words().is_empty() || g.config.0.iter().any(|setting| setting.key.starts_with(b"fsck.")) {
        return Err(crate::fail::refuse("fsck with objects named, or with fsck.* settings,"));
    }
    g.store.substitutes = crate::store::replace::Substitutes::none();
    let (all, mut status, mut pending) = (g.all_objects().await?, 0, Vec::new());
    for (id, name) in Box::pin(roots(g, &line)).await? {
        if all.contains(&id) || name.is_empty() {
            pending.push((id, Kind::Blob, None));
        } else {
            status |= 2;
            tell!(g, "error: ", name, ": invalid sha1 pointer ", id);
        }
    }
    let (mut reached, mut missing) = (HashSet::new(), BTreeMap::new());
    while let Some((id, kind, from)) = pending.pop() {
        if !reached.insert(id) {
            continue;
        }
        let found = if all.contains(&id) {
            Box::pin(examine(g, id, line.has("strict"), &mut status)).await?
        } else {
            None
        };
        match found {
            Some((own, links)) => {
                let new = links.into_iter().filter(|link| !reached.contains(&link.0));
                let known = pending.len();
                pending.extend(new.map(|(link, kind)| (link, kind, Some((own, id)))));
                g.charge((pending.len() - known) * 16)?;
            }
            None if g.store.has_promises && !all.contains(&id) || id == crate::store::EMPTY_TREE => {}
            None => _ = missing.insert(id, (kind, from)),
        }
    }
    for (id, (kind, from)) in missing {
        status |= 2;
        let link = from.map(|(own, from)| {
            format!("broken link from {own:>7} {from}\n              to {kind:>7} {id}\n")
        });
        say!(g, link.filter(|_| kind != Kind::Blob).unwrap_or_default(), "missing ", kind, " ", id, "\n");
    }
    let (mut strays, mut named) = (Vec::new(), HashSet::new());
    for &id in all.iter().filter(|&id| !reached.contains(id)) {
        if let Some((kind, links)) = Box::pin(examine(g, id, line.has("strict"), &mut status)).await? {
            let known = named.len();
            named.extend(links.into_iter().map(|link| link.0));
            g.charge((named.len() - known) * 48)?;
            strays.push((id, kind));
        }
    }
    for (id, kind) in strays {
        if line.has("unreachable") || line.switch("dangling") != Some(false) && !named.contains(&id) {
            say!(g, if line.has("unreachable") { "unreachable " } else { "dangling " }, kind, " ", id, "\n");
        }
    }
    Ok(status)
}
