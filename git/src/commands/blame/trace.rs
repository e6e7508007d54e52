//! Tracing lines back to the commits that brought them in.

use std::collections::{BTreeMap, HashMap, HashSet};

use hermitsh_engines::diff::Method;

use crate::diff::rename::Renames;
use crate::fail::Result;
use crate::history::ancestry::Queue;
use crate::repo::{Data, Git};
use crate::store::{Id, NULL};

/// A file in a commit. The null commit is the work tree.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub commit: Id,
    pub path: Vec<u8>,
}

/// A line's number in the final file, and in the version at hand, both from 0.
pub type Place = (usize, usize);

pub struct Verdict {
    pub origin: Origin,
    pub previous: Option<Origin>,
    /// History, or the range that was asked for, ends here.
    pub is_boundary: bool,
    pub lines: Vec<Place>,
}

pub struct Trace {
    pub method: Method,
    pub first_parent: bool,
    /// The only commits to look behind, if there is a range.
    pub within: Option<HashSet<Id>>,
    pub since: Option<i64>,
    /// The work tree's version, and the commits that it comes after.
    pub work: (Data, Vec<Id>),
}

/// Where a parent has the file, and its blob there. It is looked for under other names if `by_rename`.
async fn in_parent(
    g: &mut Git,
    origin: &Origin,
    parent: Id,
    by_rename: bool,
) -> Result<Option<(Origin, Id)>> {
    let base = g.commit(parent).await?.tree;
    if !by_rename {
        let item =
            g.item_at(base, &origin.path).await?.filter(|item| item.kind() == crate::store::Kind::Blob);
        return Ok(item.map(|item| (Origin { commit: parent, path: origin.path.clone() }, item.id)));
    }
    let mut changes = if origin.commit == NULL {
        let index = g.index().await?;
        g.diff_index(base, &index, &g.everything()).await?
    } else {
        let tree = g.commit(origin.commit).await?.tree;
        g.diff_trees(base, tree, &g.everything()).await?
    };
    changes.retain(|change| change.status == 'D' || change.new.path == origin.path);
    let moved = g.find_renames(changes, Renames::USUAL).await?.into_iter().find(|change| change.is_move());
    Ok(moved.map(|change| (Origin { commit: parent, path: change.old.path }, change.old.item.id)))
}

impl Trace {
    /// Takes from the verdict the lines that each parent has, and gives them with their numbers there.
    async fn pass_on(
        &self,
        g: &mut Git,
        verdict: &mut Verdict,
        blob: Id,
        parents: &[Id],
    ) -> Result<Vec<(Origin, Id, Vec<Place>)>> {
        let mut sources = vec![None; parents.len()];
        for by_rename in [false, true] {
            for (source, &parent) in sources.iter_mut().zip(parents) {
                if source.is_none() {
                    *source = Box::pin(in_parent(g, &verdict.origin, parent, by_rename)).await?;
                }
                if let Some((origin, _)) = source.take_if(|source| source.1 == blob) {
                    return Ok(vec![(origin, blob, std::mem::take(&mut verdict.lines))]);
                }
            }
        }
        let text = if verdict.origin.commit == NULL { self.work.0.clone() } else { g.blob(blob).await? };
        let mut passed = Vec::new();
        for (origin, id) in sources.into_iter().flatten() {
            verdict.previous.get_or_insert(origin.clone());
            let old = g.blob(id).await?;
            let (edits, mut lines) = (g.compare(&old, &text, self.method, false).await?.edits, Vec::new());
            verdict.lines.retain(|&(last, line)| {
                let before = edits[..edits.partition_point(|edit| edit.new.start <= line)].last();
                let is_new = before.is_some_and(|edit| line < edit.new.end);
                lines.extend(
                    (!is_new).then(|| (last, before.map_or(line, |edit| line - edit.new.end + edit.old.end))),
                );
                is_new
            });
            passed.push((origin, id, lines));
        }
        Ok(passed)
    }

    pub async fn run(&self, g: &mut Git, start: Origin, blob: Id, lines: Vec<Place>) -> Result<Vec<Verdict>> {
        let mut suspects = HashMap::from([(start.commit, BTreeMap::from([(start.path, (blob, lines))]))]);
        let (mut queue, mut verdicts) = (Queue::default(), Vec::new());
        queue.push(start.commit, 0);
        while let Some(commit) = queue.pop() {
            let (mut parents, mut is_boundary) = (self.work.1.clone(), false);
            if commit != NULL {
                let found = g.commit(commit).await?;
                is_boundary = self.within.as_ref().is_some_and(|within| !within.contains(&commit))
                    || Some(found.time) < self.since;
                parents.clone_from(&found.parents);
            }
            parents.truncate(if is_boundary {
                0
            } else if self.first_parent {
                1
            } else {
                usize::MAX
            });
            for (path, (blob, lines)) in suspects.remove(&commit).unwrap_or_default() {
                let (mut verdict, mark) = (
                    Verdict { origin: Origin { commit, path }, previous: None, is_boundary, lines },
                    g.charged(),
                );
                g.p.work(verdict.lines.len() / 16).await;
                for (origin, blob, lines) in self.pass_on(g, &mut verdict, blob, &parents).await? {
                    if !lines.is_empty() {
                        queue.push(origin.commit, g.commit(origin.commit).await?.time);
                        suspects
                            .entry(origin.commit)
                            .or_default()
                            .entry(origin.path)
                            .or_insert((blob, Vec::new()))
                            .1
                            .extend(lines);
                    }
                }
                g.release(mark);
                verdict.lines.shrink_to_fit();
                verdicts.extend((!verdict.lines.is_empty()).then_some(verdict));
            }
        }
        Ok(verdicts)
    }
}
