//! `git pack-refs`.

use std::collections::BTreeMap;

use super::prelude::*;
use crate::bytes::ancestors;
use crate::options::value;
use crate::pattern::any_matches;

pub const SPEC: Spec = spec(
    "git pack-refs",
    "move references into one file",
    "",
    &[
        flag("", "all", "branches too, and not only tags"),
        flag("", "prune", "remove their own files (the default)"),
        value("", "include", "only those that match"),
        value("", "exclude", "none that match"),
    ],
);

pub async fn run(g: &mut Git, line: Line) -> Result {
    let [mut included, excluded] =
        ["include", "exclude"].map(|key| Vec::from_iter(line.values(key).map(<[u8]>::to_vec)));
    included.extend(
        (line.has("all") || included.is_empty())
            .then(|| cat!(if line.has("all") { "*" } else { "refs/tags/*" })),
    );
    if g.exists(&g.path("packed-refs.lock")).await {
        die!("Unable to create '", g.path("packed-refs.lock"), "': File exists.");
    }
    let text = g.read(&g.path("packed-refs")).await?.unwrap_or_default();
    let records = hermitsh_engines::git_files::packed_refs(&text).filter_map(|record| record.reference());
    let mut packed = BTreeMap::from_iter(
        records.filter_map(|(name, id)| Some((name.to_vec(), crate::store::parse_id(id)?))),
    );
    let mut moved = Vec::new();
    for (name, id) in g.list_refs(b"refs/").await? {
        let is_own =
            ["bisect", "worktree", "rewritten"].iter().any(|dir| name.starts_with(&cat!("refs/", dir, "/")));
        if !is_own
            && any_matches(&included, &name, &g.meter)?
            && (excluded.is_empty() || !any_matches(&excluded, &name, &g.meter)?)
            && g.resolve_ref(&name).await?.name == name
            && g.has_object(id).await?
        {
            packed.insert(name.clone(), id);
            moved.push((name, id));
        }
    }
    g.put_packed_refs(packed).await?;
    // An apply would take the loss of the host's files for harm to its references. They mean the same if they stay.
    let prunes = line.switch("prune") != Some(false) && !g.p.fs().is_from_host(&g.path("config")).await;
    for (name, id) in moved.iter().filter(|_| prunes) {
        // Another git may have moved it meanwhile, or be about to.
        if g.ref_id(name).await? == Some(*id) && !g.exists(&g.path(cat!(name, ".lock"))).await {
            g.remove(&g.path(name)).await?;
            for dir in ancestors(name).skip(2).collect::<Vec<_>>().into_iter().rev() {
                // This fails, as it should, for a directory that still has references.
                let _ = g.p.fs().rmdir(&g.path(dir)).await;
            }
        }
    }
    Ok(0)
}
