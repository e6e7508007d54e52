//! Tracing lines back to the commits that brought them in.

use std::collections::{BTreeMap, HashMap, HashSet};

use hermitsh_engines::diff::Method;

use super::guess;
use super::moves::Finder;
use crate::diff::rename::Renames;
use crate::fail::Result;
use crate::history::ancestry::Queue;
use crate::repo::{Data, Git};
use crate::store::{Id, Kind, NULL};

/// A file in a commit. The null commit is the work tree.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub commit: Id,
    pub path: Vec<u8>,
}

/// A line's number in the final file, and in the version at hand, both from 0.
pub type Place = (usize, usize);

/// The lines that go on to each file of a parent, with its blob.
pub type Passed = Vec<(Origin, Id, Vec<Place>)>;

pub struct Verdict {
    pub origin: Origin,
    pub previous: Option<Origin>,
    /// History, or the range that was asked for, ends here.
    pub is_boundary: bool,
    pub lines: Vec<Place>,
}

pub struct Trace<'a> {
    /// The lines of the final file, with their newlines.
    pub lines: &'a [&'a [u8]],
    /// For each of them, whether a guess took it past an ignored commit, and whether none could.
    pub guesses: Vec<[bool; 2]>,
    pub ignored: HashSet<Id>,
    /// The scores that moved and copied lines must exceed, where those are looked for.
    pub least_move: Option<usize>,
    pub least_copy: usize,
    /// With 1, copies from changed files are found; with 2, from any file into a new one; with 3, all.
    pub copy_effort: usize,
    pub method: Method,
    pub first_parent: bool,
    /// The only commits to look behind, if there is a range.
    pub within: Option<HashSet<Id>>,
    pub since: Option<i64>,
    /// The work tree's version, and the commits that it comes after.
    pub work: (Data, Vec<Id>),
}

/// What a commit changed of the tree `base`.
async fn changes_from(g: &mut Git, base: Id, commit: Id) -> Result<Vec<crate::diff::Change>> {
    if commit == NULL {
        let index = g.index().await?;
        return g.diff_index(base, &index, &g.everything()).await;
    }
    let tree = g.commit(commit).await?.tree;
    g.diff_trees(base, tree, &g.everything()).await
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
        let item = g.item_at(base, &origin.path).await?.filter(|item| item.kind() == Kind::Blob);
        return Ok(item.map(|item| (Origin { commit: parent, path: origin.path.clone() }, item.id)));
    }
    let mut changes = changes_from(g, base, origin.commit).await?;
    changes.retain(|change| change.status == 'D' || change.new.path == origin.path);
    let moved = g.find_renames(changes, Renames::USUAL).await?.into_iter().find(|change| change.is_move());
    Ok(moved.map(|change| (Origin { commit: parent, path: change.old.path }, change.old.item.id)))
}

impl Trace<'_> {
    /// Passes the lines that an ignored commit changed to those of `old` that are most like them.
    async fn guess(
        &mut self,
        g: &mut Git,
        lines: &mut Vec<Place>,
        old: &[u8],
        text: &[u8],
    ) -> Result<Vec<Place>> {
        g.charge((old.len() + text.len()).saturating_mul(40))?;
        let comparison = g.compare(old, text, self.method, false).await?;
        let (mut known, mut origins) =
            (Vec::from_iter(comparison.old.iter().map(|it| guess::pairs(it))), HashMap::new());
        for edit in &comparison.edits {
            g.p.tick().await;
            origins.extend(edit.new.clone().zip(guess::origins(
                &mut known,
                &comparison.new,
                edit,
                &g.meter,
            )?));
        }
        let mut passed = Vec::new();
        lines.retain(|&(last, line)| {
            let origin = origins.get(&line).copied().flatten();
            self.guesses[last][usize::from(origin.is_none())] = true;
            passed.extend(origin.map(|there| (last, there)));
            origin.is_none()
        });
        Ok(passed)
    }

    /// The files of a parent that lines may have been copied from. `own` is where it has the file itself.
    async fn copy_sources(
        &self,
        g: &mut Git,
        origin: &Origin,
        parent: Id,
        own: Option<&[u8]>,
    ) -> Result<Vec<(Origin, Id)>> {
        let base = g.commit(parent).await?.tree;
        let files = if self.copy_effort > 2 || self.copy_effort == 2 && own != Some(&origin.path) {
            g.files(base, &g.everything()).await?
        } else {
            changes_from(g, base, origin.commit)
                .await?
                .into_iter()
                .map(|it| (it.old.path, it.old.item))
                .collect()
        };
        let others = files
            .into_iter()
            .filter(|(path, item)| item.exists() && item.kind() == Kind::Blob && own != Some(path));
        Ok(others.map(|(path, item)| (Origin { commit: parent, path }, item.id)).collect())
    }

    /// Takes from the verdict the lines that were moved within the file, and then those copied from others.
    async fn find_elsewhere(
        &self,
        g: &mut Git,
        verdict: &mut Verdict,
        parents: &[Id],
        sources: &[Option<(Origin, Id)>],
        passed: &mut Passed,
    ) -> Result<()> {
        let Some(least) = self.least_move else { return Ok(()) };
        let mut finder = Finder { lines: self.lines, method: self.method, least };
        for source in sources {
            finder.take(g, &mut verdict.lines, source.as_slice(), passed).await?;
        }
        finder.least = self.least_copy;
        for (&parent, source) in parents.iter().zip(sources) {
            if self.copy_effort > 0 && !verdict.lines.is_empty() {
                let own = source.as_ref().map(|source| &source.0.path[..]);
                let files = self.copy_sources(g, &verdict.origin, parent, own).await?;
                finder.take(g, &mut verdict.lines, &files, passed).await?;
            }
        }
        Ok(())
    }

    /// Takes from the verdict the lines that each parent has, and gives them with their numbers there.
    async fn pass_on(
        &mut self,
        g: &mut Git,
        verdict: &mut Verdict,
        blob: Id,
        parents: &[Id],
    ) -> Result<Passed> {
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
        for source in &sources {
            let Some((origin, id)) = source.clone() else { continue };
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
        for source in if self.ignored.contains(&verdict.origin.commit) { &sources[..] } else { &[] } {
            if let Some((origin, id)) = source.clone().filter(|_| !verdict.lines.is_empty()) {
                let old = g.blob(id).await?;
                passed.push((origin, id, Box::pin(self.guess(g, &mut verdict.lines, &old, &text)).await?));
            }
        }
        Box::pin(self.find_elsewhere(g, verdict, parents, &sources, &mut passed)).await?;
        Ok(passed)
    }

    pub async fn run(
        &mut self,
        g: &mut Git,
        start: Origin,
        blob: Id,
        lines: Vec<Place>,
    ) -> Result<Vec<Verdict>> {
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
