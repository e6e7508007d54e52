//! Copying objects from one repository of the sandbox to another.
//!
//! An object that a repository has is taken to come with all that it leads to, as far as the edge of a shallow clone.

use std::collections::{BTreeSet, BinaryHeap, HashSet};

use hermitsh_kernel::{Draft, Errno, Metering, OpenOptions};

use super::peer::{Depth, Link, Peer};
use crate::fail::Result;
use crate::repo::Git;
use crate::store::packing::each_link;
use crate::store::{Id, Kind};

/// Finds the commits that `to` lacks, and moves its edge to where it will be.
async fn find_commits(
    from: &mut Git,
    to: &mut Git,
    tips: Vec<Id>,
    depth: &Depth,
    edge: &mut BTreeSet<Id>,
) -> Result<Vec<Id>> {
    let (their_edge, mut hidden, mut commits) = (from.shallow_edge().await?, Vec::new(), Vec::new());
    for name in &depth.excluded {
        let id = from.resolve_as(name, Kind::Commit).await?;
        hidden.push(id.ok_or_else(|| fatal!("git upload-pack: ambiguous deepen-not: deepen-not ", name))?);
    }
    let hidden = HashSet::<Id>::from_iter(from.between(&[], &hidden).await?);
    let start = depth.commits.filter(|_| !depth.is_relative).unwrap_or(u32::MAX);
    // Each commit is first reached by the path that leaves it the most history.
    let (mut queue, mut seen) =
        (BinaryHeap::from_iter(tips.into_iter().map(|id| (start, id))), HashSet::new());
    while let Some((mut left, id)) = queue.pop() {
        if !seen.insert(id) {
            continue;
        }
        let is_there = to.has_object(id).await?;
        if is_there && !depth.is_given() {
            continue;
        } else if let Some(more) = depth.commits.filter(|_| left == u32::MAX && edge.contains(&id)) {
            left = more + 1;
        }
        let commit = from.commit(id).await?;
        let mut is_cut = left == 1 || their_edge.contains(&id);
        for &parent in commit.parents.iter().filter(|_| depth.is_given()) {
            is_cut |= hidden.contains(&parent) || Some(from.commit(parent).await?.time) < depth.since;
        }
        commits.extend((!is_there).then_some(id));
        if !is_cut {
            edge.remove(&id);
            queue.extend(commit.parents.iter().map(|&parent| (left - u32::from(left < u32::MAX), parent)));
        } else if left == 1 || !their_edge.contains(&id) || !is_there && !to.has_parents(from, id).await? {
            edge.insert(id);
        }
    }
    Ok(commits)
}

/// Gives `to` these objects, and all that they lead to. It does nothing, and says so, if `to` would become shallower
/// unasked.
pub async fn send(from: &mut Git, to: &mut Git, wants: &BTreeSet<Id>, depth: &Depth) -> Result<bool> {
    let (mut tips, mut pending) = (Vec::new(), Vec::new());
    for &id in wants {
        let peeled = from.peel(id, None).await?.ok_or_else(|| fatal!("git upload-pack: not our ref ", id))?;
        tips.extend(from.peel(peeled, Some(Kind::Commit)).await?);
        pending.push((id, from.object(id).await?.0));
    }
    let old_edge = to.shallow_edge().await?;
    let mut edge = old_edge.clone();
    let mut ids = find_commits(from, to, tips, depth, &mut edge).await?;
    if !edge.is_subset(&old_edge) && !depth.is_given() && !depth.takes_edge {
        return Ok(false);
    }
    for &id in ids.iter().rev() {
        pending.push((from.commit(id).await?.tree, Kind::Tree));
    }
    let (mut seen, mut is_own) = (HashSet::new(), true);
    while let Some((id, kind)) = pending.pop() {
        if kind == Kind::Commit || !seen.insert(id) || to.stores(id).await? {
            continue;
        }
        from.keep(0)?;
        ids.push(id);
        if kind == Kind::Blob {
            from.check_blob(id).await?;
            is_own = is_own && !from.is_from_host(id).await;
            continue;
        }
        let data = from.object_of(id, kind).await?;
        from.meter.spend(data.len() / 32)?;
        if !each_link(kind, &data, &mut |id, kind| {
            pending.extend((!seen.contains(&id)).then_some((id, kind)))
        }) {
            die!("object ", id, " is corrupt");
        }
    }
    // At no moment may a commit that lacks its parents be missing from the edge.
    to.set_shallow_edge(&(&edge | &old_edge)).await?;
    if !ids.is_empty() {
        Box::pin(to.copy_objects(from, ids, is_own)).await?;
    }
    to.set_shallow_edge(&edge).await.map(|()| true)
}

impl Peer {
    /// The other repository, if it is in the sandbox.
    pub fn local(&mut self) -> Option<&mut Git> {
        if let Link::Local(other) = &mut self.link { Some(other) } else { None }
    }
}

impl Git {
    /// Whether this repository has the parents that are written in a commit of `from`.
    pub(super) async fn has_parents(&mut self, from: &mut Self, id: Id) -> Result<bool> {
        let mut parents = Vec::new();
        let mut note = |id, kind| parents.extend((kind == Kind::Commit).then_some(id));
        each_link(Kind::Commit, &from.commit(id).await?.data, &mut note);
        for parent in parents {
            if !self.has_object(parent).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives another repository these objects of this one's. Says whether it could.
    pub async fn give(&mut self, to: &mut Self, wants: &BTreeSet<Id>) -> Result<bool> {
        let takes_edge = to.config.flag("receive.shallowupdate") == Some(true);
        let substitutes =
            std::mem::replace(&mut self.store.substitutes, crate::store::replace::Substitutes::none());
        let history = std::mem::take(&mut self.history);
        let outcome = Box::pin(send(self, to, wants, &Depth { takes_edge, ..Depth::default() })).await;
        (self.store.substitutes, self.history) = (substitutes, history);
        outcome
    }

    /// Copies a file a piece at a time. A copy of the host's is judged as the host's.
    async fn copy_file(&self, from: &[u8], to: &[u8], mode: u32) -> Result<(), Errno> {
        let (p, fs) = (&self.p, self.p.fs());
        let (file, mut draft, mut chunk) =
            (p.open(from, OpenOptions::READ).await?, Draft::new(fs), Vec::new());
        while file.read(p, &mut chunk, 1 << 20, None).await? > 0 {
            p.meter().tick(chunk.len() / 256).await;
            draft.append(fs, &chunk)?;
            chunk.clear();
        }
        fs.replace_with(to, draft, mode).await?;
        if fs.is_from_host(from).await { fs.mark_as_from_history(to).await } else { Ok(()) }
    }

    /// Copies the files under a directory that `to` lacks. No symbolic link is followed or copied.
    pub async fn copy_directory(&mut self, from: &[u8], to: &[u8]) -> Result<()> {
        let mut pending = vec![Vec::new()];
        while let Some(dir) = pending.pop() {
            let (source, copy) = (cat!(from, dir), cat!(to, dir));
            let entries = self.p.fs().read_dir(&source).await;
            let entries = entries.map_err(|errno| fatal!("failed to read '", source, "': ", errno))?;
            self.p.fs().mkdir_all(&copy).await.map_err(|errno| fatal!("cannot mkdir ", copy, ": ", errno))?;
            for entry in entries {
                let (source, copy) = (cat!(source, "/", entry.name), cat!(copy, "/", entry.name));
                self.p.tick().await;
                if entry.metadata.is_dir() {
                    self.charge(source.len())?;
                    pending.push(cat!(dir, "/", entry.name));
                } else if !entry.metadata.is_file() {
                    die!("'", source, "' is not a regular file, refusing to copy it");
                } else if !self.exists(&copy).await {
                    let copied = Box::pin(self.copy_file(&source, &copy, entry.metadata.mode & 0o777)).await;
                    copied.map_err(|errno| fatal!("failed to copy file to '", copy, "': ", errno))?;
                }
            }
        }
        Ok(())
    }
}
