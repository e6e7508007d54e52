//! Three-way merges of texts, trees and commits, with the results of git's `ort` strategy.
//!
//! gix-merge is not used. It reads objects synchronously and cannot be metered or paused, it starts drivers on the
//! host, and by its own account it pairs some renames otherwise than git does.

mod directories;
mod renames;
pub mod text;
mod tree;

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hermitsh_engines::diff::Spacing;

use self::text::{Favour, TextOptions};
use crate::bytes::number;
use crate::diff::options::{algorithm, similarity};
use crate::diff::rename::Renames;
use crate::fail::{Fail, Result, refuse};
use crate::repo::Git;
use crate::store::tree::{Files, Item};
use crate::store::{EMPTY_TREE, Id};
use crate::work::checkout::Moves;
use crate::work::index::{Index, SKIPPED};

/// The square root of how many pairs of files are compared at most, unless a setting says.
const RENAME_LIMIT: usize = 7000;

/// What becomes of a file that one side adds to a directory which the other renames.
#[derive(Clone, Copy, PartialEq)]
pub enum DirectoryRenames {
    Ignore,
    /// It moves too, and is a conflict.
    Suggest,
    Follow,
}

#[derive(Clone)]
pub struct MergeOptions {
    pub text: TextOptions,
    pub renames: Option<Renames>,
    pub directories: DirectoryRenames,
}

impl MergeOptions {
    /// As the configuration has them. The labels name the base, our side and theirs.
    pub fn new(g: &Git, labels: [&[u8]; 3]) -> Result<Self> {
        let (config, mut text) = (&g.config, TextOptions::new(g, labels)?);
        text.renormalizes = config.flag("merge.renormalize") == Some(true);
        if let Some(name) = config.get("diff.algorithm") {
            text.method.algorithm = algorithm(name)?;
        }
        let key = if config.get("merge.renames").is_some() { "merge.renames" } else { "diff.renames" };
        let limit = config.get("merge.renamelimit").or(config.get("diff.renamelimit")).and_then(number);
        let renames =
            Renames { limit: limit.filter(|&limit| limit > 0).or(Some(RENAME_LIMIT)), ..Renames::USUAL };
        let directories =
            match config.get("merge.directoryrenames").map(|word| crate::config::truth(Some(word))) {
                Some(Some(true)) => DirectoryRenames::Follow,
                Some(Some(false)) => DirectoryRenames::Ignore,
                _ => DirectoryRenames::Suggest,
            };
        let is_off = config.get(key).is_some_and(|word| crate::config::truth(Some(word)) == Some(false));
        Ok(Self { text, renames: (!is_off).then_some(renames), directories })
    }

    /// Takes what followed `-X`.
    pub fn take(&mut self, word: &[u8]) -> Result<()> {
        let (name, value) = word.split_once_str("=").unwrap_or((word, b""));
        let (text, renames) =
            (&mut self.text, self.renames.unwrap_or(Renames { limit: Some(RENAME_LIMIT), ..Renames::USUAL }));
        let mut loosen = |to: Spacing| {
            if to > text.method.spacing {
                text.method.spacing = to;
            }
        };
        match name {
            b"ours" => text.favour = Some(Favour::Ours),
            b"theirs" => text.favour = Some(Favour::Theirs),
            b"ignore-all-space" => loosen(Spacing::All),
            b"ignore-space-change" => loosen(Spacing::Amount),
            b"ignore-space-at-eol" => loosen(Spacing::Trailing),
            b"ignore-cr-at-eol" => loosen(Spacing::FinalReturn),
            b"renormalize" | b"no-renormalize" => text.renormalizes = name == b"renormalize",
            b"patience" | b"histogram" => text.method.algorithm = algorithm(name)?,
            b"diff-algorithm" => text.method.algorithm = algorithm(value)?,
            b"no-renames" => self.renames = None,
            b"find-renames" | b"rename-threshold" => {
                self.renames = Some(Renames { least: similarity(value)?, ..renames });
            }
            b"subtree" => return Err(refuse("the strategy option 'subtree'")),
            _ => die!("unknown strategy option: -X", word),
        }
        Ok(())
    }
}

/// Something that a merge has to say.
pub struct Remark {
    /// The paths that it is about. It is listed under the first.
    pub paths: Vec<Vec<u8>>,
    /// Git's short name for its kind.
    pub kind: &'static str,
    pub text: Vec<u8>,
}

pub struct Merged {
    /// The tree of our side.
    pub ours: Id,
    /// The result, with markers in the files that conflict.
    pub tree: Id,
    pub conflicts: BTreeMap<Vec<u8>, [Item; 3]>,
    /// A few conflicts are about directories, and leave no path unmerged.
    pub is_clean: bool,
    /// In the order of their paths.
    pub remarks: Vec<Remark>,
}

impl Merged {
    /// A merge that simply takes `tree`.
    pub fn taking(ours: Id, tree: Id) -> Self {
        Self { ours, tree, conflicts: BTreeMap::new(), is_clean: true, remarks: Vec::new() }
    }

    /// The remarks, a line each.
    pub fn report(&self) -> Vec<u8> {
        self.remarks.iter().flat_map(|remark| cat!(remark.text, "\n")).collect()
    }
}

/// Several merge bases on their way to becoming one tree.
struct Ancestor {
    /// Those that are yet to be merged in, the next one last.
    pending: Vec<Id>,
    merged: Vec<Id>,
    tree: Id,
    label: Vec<u8>,
}

impl Git {
    async fn start_ancestor(&mut self, mut pending: Vec<Id>) -> Result<Ancestor> {
        let label = match pending[..] {
            [] => cat!("empty tree"),
            [only] => self.short(only).await?.into(),
            _ => cat!("merged common ancestors"),
        };
        let first = pending.pop();
        self.charge(pending.len() * 40)?;
        let tree = if first.is_some() { self.tree_of(first).await? } else { EMPTY_TREE };
        Ok(Ancestor { pending, merged: Vec::from_iter(first), tree, label })
    }

    /// Merges the trees of two commits. Several `bases` are first merged with each other, and so on down.
    pub async fn merge_commits(
        &mut self,
        bases: Vec<Id>,
        [ours, theirs]: [Id; 2],
        mut options: MergeOptions,
    ) -> Result<Merged> {
        let (mut outer, mut ancestor) = (Vec::new(), self.start_ancestor(bases).await?);
        loop {
            if let Some(&next) = ancestor.pending.last() {
                let bases = self.merge_bases(next, &ancestor.merged).await?;
                outer.push(std::mem::replace(&mut ancestor, self.start_ancestor(bases).await?));
                continue;
            }
            let Some(mut wider) = outer.pop() else { break };
            wider.merged.extend(wider.pending.pop());
            let mut inner = MergeOptions { directories: DirectoryRenames::Ignore, ..options.clone() };
            let sides = [1, 2].map(|side: usize| cat!("Temporary merge branch ", side));
            inner.text.labels = [ancestor.label, sides[0].clone(), sides[1].clone()];
            (inner.text.is_inner, inner.text.favour) = (true, None);
            inner.text.extra_marker_size = 2 * (outer.len() + 1);
            let trees = [ancestor.tree, wider.tree, self.tree_of(wider.merged.last().copied()).await?];
            wider.tree = self.merge_trees(trees, &inner).await?.tree;
            ancestor = wider;
        }
        options.text.labels[0] = ancestor.label;
        self.merge_trees([ancestor.tree, ours, theirs], &options).await
    }

    /// Brings the index and the work tree from our side to a merge's result, and writes the index.
    ///
    /// If that would lose a change, nothing is done, and the failure has status 1.
    pub async fn check_out_merge(&mut self, index: &mut Index, merged: &Merged) -> Result<()> {
        Box::pin(self.move_tree(index, merged.ours, merged.tree, "merge")).await?;
        // A conflict has to be resolved in its file, even outside a sparse checkout.
        let mut hidden = Files::new();
        for (path, &stages) in &merged.conflicts {
            hidden.extend(
                index.entries.get(path).filter(|entry| entry.is(SKIPPED)).map(|it| (path.clone(), it.item)),
            );
            index.remove(path);
            index.conflicts.insert(path.clone(), stages);
        }
        if !hidden.is_empty() && self.is_sparse() {
            let plan = Box::pin(self.plan(Moves::of_files(hidden))).await?;
            Box::pin(self.carry_out(index, plan)).await?;
        }
        self.put_index(index).await?;
        if !merged.conflicts.is_empty() {
            self.skip_rerere().await;
        }
        self.put_state("AUTO_MERGE", &cat!(merged.tree, "\n")).await
    }

    /// Leaves a notice if git would have recorded a conflict, or settled it as it was settled before.
    pub async fn skip_rerere(&self) {
        if self.config.flag("rerere.enabled").unwrap_or(self.has_state("rr-cache").await) {
            self.inexact("rerere is on, but resolutions are neither recorded nor reused");
        }
    }
}

/// The refusal to start something while paths are unmerged. `doing` is such as `Merging`.
pub fn unresolved(g: &Git, doing: &str) -> Vec<u8> {
    let hint = "\nhint: Fix them up in the work tree, and then use 'git add/rm <file>'\n\
        hint: as appropriate to mark resolution and make a commit.";
    let hint = if g.advises("resolveconflict") { hint } else { "" };
    cat!("error: ", doing, " is not possible because you have unmerged files.", hint)
}

/// A failure with more said after it, and another status. What the kernel reports stays as it is.
pub fn followed_by(fail: Fail, status: u8, more: &[u8]) -> Fail {
    match fail {
        Fail::Said(text, _) => Fail::Said(cat!(text, more), status),
        other => other,
    }
}
