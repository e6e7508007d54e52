//! Telling which commits make the same change.

use std::collections::{HashMap, HashSet};

use hermitsh_engines::diff::{Method, Spacing};

use crate::bytes::is_binary;
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::{Id, digest};

/// The lines of context that belong to a change.
const CONTEXT: usize = 3;

impl Git {
    /// A digest of a commit's paths and modes, and if `has_lines` of its patch without white space and line numbers.
    async fn change_digest(&mut self, id: Id, within: &Pathspec, has_lines: bool) -> Result<Option<Id>> {
        let (commit, mark, mut sum) = (self.commit(id).await?, self.charged(), [0_u8; 20]);
        if commit.parents.len() > 1 {
            return Ok(None);
        }
        let base = self.tree_of(commit.parents.first().copied()).await?;
        for change in self.diff_trees(base, commit.tree, within).await? {
            let (old, new) = (change.old.item, change.new.item);
            let path = Spacing::All.key(&change.new.path);
            let modes = match (old.mode, new.mode) {
                (0, new) => format!("newfilemode{new:06o}"),
                (old, 0) => format!("deletedfilemode{old:06o}"),
                (old, new) if old != new => format!("oldmode{old:06o}newmode{new:06o}"),
                _ => String::new(),
            };
            let mut text = cat!("diff--gita/", path, "b/", path, modes);
            if has_lines {
                let sides = [self.side_bytes(&change.old).await?, self.side_bytes(&change.new).await?];
                if sides.iter().any(|side| is_binary(side)) {
                    put!(text, old.id, new.id);
                } else {
                    for (item, sign, prefix) in [(old, "---", "a/"), (new, "+++", "b/")] {
                        put!(text, sign, if item.exists() { cat!(prefix, path) } else { cat!("/dev/null") });
                    }
                    let method = Method { by_indent: false, ..Method::USUAL };
                    let comparison = self.compare(&sides[0], &sides[1], method, true).await?;
                    let (old, edits, mut done) = (&comparison.old, &comparison.edits, 0);
                    let mut add = |sign: &str, lines: &[&[u8]]| {
                        lines.iter().for_each(|line| put!(text, sign, Spacing::All.key(line)));
                    };
                    for (at, edit) in edits.iter().enumerate() {
                        add("", &old[edit.old.start.saturating_sub(CONTEXT).max(done)..edit.old.start]);
                        add("-", &old[edit.old.clone()]);
                        add("+", &comparison.new[edit.new.clone()]);
                        done = edits
                            .get(at + 1)
                            .map_or(old.len(), |next| next.old.start)
                            .min(edit.old.end + CONTEXT);
                        add("", &old[edit.old.end..done]);
                    }
                }
            }
            // The files' digests are added up, so that their order does not matter.
            let mut carry = 0;
            for (total, &byte) in sum.iter_mut().zip(digest(&[&text], &self.meter)?.as_bytes()) {
                carry += u16::from(*total) + u16::from(byte);
                (*total, carry) = (carry as u8, carry >> 8);
            }
        }
        self.release(mark);
        Ok(Some(sum.into()))
    }

    /// What two commits share if they make the same change, as `git patch-id --stable` has it. A merge has none.
    pub async fn patch_id(&mut self, id: Id, within: &Pathspec) -> Result<Option<Id>> {
        Box::pin(self.change_digest(id, within, true)).await
    }

    /// Those of `commits` whose change one of `others` makes too. Contents are read only where the paths agree.
    pub async fn repeated(&mut self, commits: &[Id], others: &[Id]) -> Result<HashSet<Id>> {
        self.repeated_within(commits, others, &self.everything()).await
    }

    /// Finds repeated changes as [`Git::repeated`] does, looking only at some paths.
    pub async fn repeated_within(
        &mut self,
        commits: &[Id],
        others: &[Id],
        within: &Pathspec,
    ) -> Result<HashSet<Id>> {
        let (mut by_paths, mut known, mut found) =
            (HashMap::<_, Vec<Id>>::new(), HashSet::new(), HashSet::new());
        for &other in if commits.is_empty() { &[] } else { others } {
            by_paths
                .entry(Box::pin(self.change_digest(other, within, false)).await?)
                .or_default()
                .push(other);
        }
        for &id in if others.is_empty() { &[] } else { commits } {
            let paths = Box::pin(self.change_digest(id, within, false)).await?;
            let Some(alike) = by_paths.get_mut(&paths).filter(|_| paths.is_some()) else { continue };
            for other in std::mem::take(alike) {
                known.insert(self.patch_id(other, within).await?);
            }
            found.extend(known.contains(&self.patch_id(id, within).await?).then_some(id));
        }
        Ok(found)
    }
}
