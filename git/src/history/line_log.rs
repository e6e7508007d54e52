//! `git log -L`: following ranges of lines back through history.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::diff::{Edit, Method};

use super::ranges::{Span, merge_ranges, split_lines};
use crate::color::RESET;
use crate::diff::Change;
use crate::diff::rename::Renames;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::object::Commit;
use crate::store::tree::Item;
use crate::store::{Id, Kind};

/// Git compares without any option here.
const METHOD: Method = Method { by_indent: false, ..Method::USUAL };

/// The ranges that are followed in each file.
type Followed = BTreeMap<Vec<u8>, Vec<Range<usize>>>;

/// A change to followed lines, with their ranges after it.
type Touched = (Change, Vec<Range<usize>>);

pub struct Tracker {
    /// What the commits that are still to come have been handed by their children.
    pending: HashMap<Id, Followed>,
    touched: HashMap<Id, Vec<Touched>>,
    renames: Option<Renames>,
}

/// The edits that touch a range, and the range that it was before all edits.
fn trace<'a>(edits: &'a [Edit], range: &Range<usize>) -> (&'a [Edit], Range<usize>) {
    let (before, rest) = edits.split_at(edits.partition_point(|edit| edit.new.end <= range.start));
    let inside = &rest[..rest.partition_point(|edit| edit.new.start < range.end)];
    let after = |edit: Option<&Edit>, line: usize| {
        edit.map_or(line, |edit| edit.old.end + line.saturating_sub(edit.new.end))
    };
    let covering = inside.first().filter(|first| first.new.start <= range.start);
    let start = covering.map_or(after(before.last(), range.start), |first| first.old.start);
    (inside, start..after(inside.last().or(before.last()), range.end))
}

impl Git {
    /// The change that renamed another file of the tree `base` to `path` of `tree`, if there is one.
    async fn rename_to(
        &mut self,
        base: Id,
        tree: Id,
        path: &[u8],
        renames: Renames,
    ) -> Result<Option<Change>> {
        let mut changes = self.diff_trees(base, tree, &self.everything()).await?;
        changes.retain(|change| change.status == 'D' || change.new.path == path);
        Ok(self.find_renames(changes, renames).await?.into_iter().find(Change::is_move))
    }
}

impl Tracker {
    /// Starts at a commit, with the values of `-L`.
    pub async fn new(g: &mut Git, tip: Id, values: &[&[u8]], renames: Option<Renames>) -> Result<Self> {
        let (tree, mut followed) = (g.commit(tip).await?.tree, Followed::new());
        for &value in values {
            let Some((span, [b':', typed @ ..])) = Span::parse(value).filter(|parsed| parsed.1.len() > 1)
            else {
                die!("-L argument not 'start,end:file' or ':funcname:file': ", value);
            };
            let path = g.tree_path(typed)?;
            let item = g.item_at(tree, &path).await?.filter(|item| item.kind() == Kind::Blob);
            let item = item.ok_or_else(|| fatal!("There is no path ", path, " in the commit"))?;
            let text = g.readable_blob(&path, item.id).await?;
            g.charge(text.find_iter("\n").count().saturating_mul(32))?;
            let ranges = followed.entry(path.clone()).or_default();
            let anchor = ranges.last().map_or(0, |last| last.end);
            ranges.push(span.locate(g, &path, &split_lines(&text), anchor).await?);
        }
        followed.values_mut().for_each(merge_ranges);
        Ok(Self { pending: HashMap::from([(tip, followed)]), touched: HashMap::new(), renames })
    }

    /// Whether any commit to come can have lines.
    pub fn is_done(&self) -> bool {
        self.pending.is_empty()
    }

    /// Where a parent has the lines, and the changes to them since.
    async fn compare(
        &self,
        g: &mut Git,
        parent: Option<Id>,
        tree: Id,
        followed: &Followed,
    ) -> Result<(Followed, Vec<Touched>)> {
        let (base, mut earlier, mut touched) = (g.tree_of(parent).await?, Followed::new(), Vec::new());
        for (path, ranges) in followed {
            let old = g.item_at(base, path).await?.filter(|item| item.kind() == Kind::Blob);
            let new = g.item_at(tree, path).await?.unwrap_or(Item::ABSENT);
            let mut change = Change::new(path, old.unwrap_or(Item::ABSENT), new);
            if let Some(renames) = self.renames.filter(|_| old.is_none()) {
                change = Box::pin(g.rename_to(base, tree, path, renames)).await?.unwrap_or(change);
            }
            let mut edits = Vec::new();
            if change.old.item.id != new.id {
                let (old, new) = (g.side_bytes(&change.old).await?, g.side_bytes(&change.new).await?);
                edits = g.compare(&old, &new, METHOD, false).await?.edits;
            }
            let traces = ranges.iter().map(|range| trace(&edits, range));
            earlier.entry(change.old.path.clone()).or_default().extend(traces.clone().map(|trace| trace.1));
            if traces.clone().any(|trace| !trace.0.is_empty()) {
                touched.push((change, ranges.clone()));
            }
        }
        Ok((earlier, touched))
    }

    fn hand_to(&mut self, g: &mut Git, parent: Id, followed: Followed) -> Result<()> {
        for (path, ranges) in followed.into_iter().filter(|file| file.1.iter().any(|range| !range.is_empty()))
        {
            g.keep(path.len() + 16 * ranges.len())?;
            let all = self.pending.entry(parent).or_default().entry(path).or_default();
            all.extend(ranges);
            merge_ranges(all);
        }
        Ok(())
    }

    /// Hands a commit's lines on to `parents`. If it did not change them, this gives the parents that have them.
    pub async fn step(&mut self, g: &mut Git, commit: &Commit, parents: &[Id]) -> Result<Option<Vec<Id>>> {
        let Some(followed) = self.pending.remove(&commit.id) else { return Ok(Some(Vec::new())) };
        let (mark, mut handed) = (g.charged(), Vec::new());
        for at in 0..parents.len().max(1) {
            let parent = parents.get(at).copied();
            let (earlier, touched) = self.compare(g, parent, commit.tree, &followed).await?;
            g.release(mark);
            if touched.is_empty() {
                parent.map(|parent| self.hand_to(g, parent, earlier)).transpose()?;
                return Ok(Some(Vec::from_iter(parent)));
            }
            handed.extend(parent.map(|parent| (parent, earlier)));
            if parents.len() <= 1 {
                g.keep(touched.iter().map(|it| 400 + 2 * it.0.new.path.len() + 16 * it.1.len()).sum())?;
                self.touched.insert(commit.id, touched);
            }
        }
        handed.into_iter().try_for_each(|(parent, earlier)| self.hand_to(g, parent, earlier))?;
        Ok(None)
    }

    /// Shows how a commit changed the lines. Each line of that starts with `margin`.
    pub async fn show(&mut self, g: &mut Git, id: Id, margin: &[u8], colored: bool) -> Result<()> {
        let mut colors = <[String; 5]>::default();
        let slots = [("meta", "bold"), ("frag", "cyan"), ("context", ""), ("old", "red"), ("new", "green")];
        for (color, (slot, usual)) in colors.iter_mut().zip(slots).filter(|_| colored) {
            *color = g.color("diff", slot, usual)?;
        }
        let ([meta, frag, context, removed, added], reset) = (&colors, if colored { RESET } else { "" });
        say!(g, margin, "\n");
        for (Change { old, new, .. }, ranges) in self.touched.remove(&id).unwrap_or_default() {
            let texts = [g.side_bytes(&old).await?, g.side_bytes(&new).await?];
            if g.hides(b"", &[(&old, &texts[0]), (&new, &texts[1])]).await {
                continue;
            }
            let source = if old.item.exists() { cat!("a/", old.path) } else { cat!("/dev/null") };
            let header = [
                cat!("diff --git a/", old.path, " b/", new.path),
                cat!("--- ", source),
                cat!("+++ b/", new.path),
            ];
            let mut rows = Vec::from(header.map(|line| (meta, cat!(line, "\n"))));
            let comparison = g.compare(&texts[0], &texts[1], METHOD, false).await?;
            g.charge(
                2 * (texts[0].len() + texts[1].len()) + 64 * (comparison.old.len() + comparison.new.len()),
            )?;
            for range in ranges {
                let (edits, before) = trace(&comparison.edits, &range);
                if edits.is_empty() {
                    continue;
                }
                let first = if before.end == 0 { 0 } else { before.start + 1 };
                let title = format!("@@ -{first},{} +{},{} @@\n", before.len(), range.start + 1, range.len());
                rows.push((frag, title.into()));
                let (mut at, lines) = (range.start, &comparison.new);
                let mut add = |color, sign: &str, lines: Option<&[&[u8]]>| {
                    lines.unwrap_or_default().iter().for_each(|line| rows.push((color, cat!(sign, line))));
                };
                for edit in edits {
                    add(context, " ", lines.get(at..edit.new.start));
                    add(removed, "-", comparison.old.get(edit.old.clone()));
                    add(added, "+", lines.get(edit.new.start.max(at)..edit.new.end.min(range.end)));
                    at = edit.new.end;
                }
                add(context, " ", lines.get(at..range.end));
            }
            for (color, text) in rows {
                let line = text.strip_suffix(b"\n");
                let note = if line.is_none() { "\\ No newline at end of file\n" } else { "" };
                say!(g, margin, color, line.unwrap_or(&text), reset, "\n", note);
            }
        }
        Ok(())
    }
}
