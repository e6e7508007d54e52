//! Finding the files that the index does not have.

use std::collections::BTreeSet;

use hermitsh_kernel::Kind;

use super::ignore::{Rule, ignores, last_match};
use super::index::Index;
use crate::bytes::ancestors;
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::tree::SUBMODULE;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ignored {
    #[default]
    Skip,
    /// An ignored directory is listed, and not entered.
    Matching,
    /// The same, unless it holds no file.
    Occupied,
    Files,
}

#[derive(Default)]
pub struct Search<'a> {
    /// Whether ignore files count.
    pub standard: bool,
    /// Rules from the command line, which come before those.
    pub rules: &'a [Rule],
    pub ignored: Ignored,
    /// An empty directory is listed too, as is one that has only files which are skipped.
    pub empty_dirs: bool,
    /// The caller will collapse directories, so one file in each is enough.
    pub sample: bool,
}

/// Paths in order. One that ends in a slash is a directory that was not entered, or is empty.
#[derive(Default)]
pub struct Found {
    pub untracked: BTreeSet<Vec<u8>>,
    pub ignored: BTreeSet<Vec<u8>>,
    /// Those of both that are repositories.
    pub repositories: BTreeSet<Vec<u8>>,
    /// What the pathspec leaves out of directories that it otherwise picks whole.
    pub left_out: BTreeSet<Vec<u8>>,
}

/// Puts in place of each path its outermost directory that holds nothing tracked and none of `others`.
pub fn collapse(
    found: &BTreeSet<Vec<u8>>,
    others: &BTreeSet<Vec<u8>>,
    index: &Index,
    paths: &Pathspec,
) -> Result<BTreeSet<Vec<u8>>> {
    let mut out = BTreeSet::new();
    for path in found {
        let mut shown = &path[..];
        for dir in ancestors(path).map(|dir| &path[..=dir.len()]) {
            let is_shared = others.range(dir.to_vec()..).next().is_some_and(|other| other.starts_with(dir));
            if !is_shared && !index.tracks(dir) && paths.matches(dir)? {
                shown = dir;
                break;
            }
        }
        out.insert(shown.to_vec());
    }
    Ok(out)
}

impl Git {
    /// Whether a search takes a path for ignored, apart from its directories.
    pub async fn is_excluded(&mut self, search: &Search<'_>, path: &[u8], is_dir: bool) -> Result<bool> {
        match last_match(search.rules, path, is_dir, &self.meter)? {
            Some(at) => Ok(search.rules[at].ignores()),
            None => Ok(search.standard && ignores(&self.own_ignore_rule(path, is_dir).await?)),
        }
    }

    async fn holds_a_file(&mut self, dir: &[u8]) -> Result<bool> {
        let mut pending = vec![dir.to_vec()];
        while let Some(dir) = pending.pop() {
            let listing = self.listing(&dir).await?;
            if listing.iter().any(|entry| !entry.metadata.is_dir()) {
                return Ok(true);
            }
            pending.extend(listing.iter().map(|entry| cat!(dir, entry.name, "/")));
        }
        Ok(false)
    }

    pub async fn untracked(&mut self, index: &Index, paths: &Pathspec, search: &Search<'_>) -> Result<Found> {
        let mut found = Found::default();
        // Each directory, whether it is ignored, and how much of its path is a wholly untracked directory.
        let mut pending: Vec<(Vec<u8>, bool, Option<usize>)> = vec![(Vec::new(), false, None)];
        while let Some((dir, within_ignored, outermost)) = pending.pop() {
            let is_sampled = |found: &Found| {
                let top = outermost
                    .map(|len| &dir[..len])
                    .filter(|_| search.sample && search.ignored == Ignored::Skip);
                top.is_some_and(|top| {
                    found.untracked.range(top.to_vec()..).next().is_some_and(|path| path.starts_with(top))
                })
            };
            if is_sampled(&found) {
                continue;
            }
            let listing = self.listing(&dir).await?;
            if (listing.iter().all(|entry| entry.name == b".git") || search.ignored == Ignored::Skip)
                && search.empty_dirs
                && outermost.is_some()
            {
                if within_ignored { &mut found.ignored } else { &mut found.untracked }.insert(dir.clone());
            }
            let mut path = dir.clone();
            let mut tracked = index.entries.range(dir.clone()..).peekable();
            for entry in listing.iter().filter(|entry| entry.name != b".git") {
                self.meter.tick(1).await;
                path.truncate(dir.len());
                path.extend_from_slice(&entry.name);
                let is_dir = entry.metadata.is_dir();
                // Names come in the index's order, so most are found without a search.
                let is_next = tracked.next_if(|next| *next.0 == path).is_some();
                let is_wanted = match entry.metadata.kind {
                    Kind::Directory => {
                        index.item(index.spelling(&path).unwrap_or(&path)).mode != SUBMODULE
                            && paths.reaches(&cat!(path, "/"))
                    }
                    Kind::File | Kind::Symlink => !is_next && !index.tracks(&path) && paths.matches(&path)?,
                    _ => false,
                };
                if !is_wanted {
                    if outermost.is_some() {
                        self.charge(path.len())?;
                        found.left_out.insert(path.clone());
                    }
                    continue;
                }
                let is_ignored = within_ignored || self.is_excluded(search, &path, is_dir).await?;
                if is_ignored && search.ignored == Ignored::Skip {
                    continue;
                }
                self.charge(path.len())?;
                if is_dir {
                    path.push(b'/');
                    let is_new = !index.tracks(&path);
                    let is_whole = is_new && paths.matches(&path)?;
                    if is_whole && is_ignored && search.ignored != Ignored::Files {
                        if search.ignored == Ignored::Occupied && !self.holds_a_file(&path).await? {
                            continue;
                        }
                    } else if !is_new || Box::pin(self.nested(&path)).await?.is_none() {
                        pending.push((
                            path.clone(),
                            is_ignored,
                            outermost.or(is_whole.then_some(path.len())),
                        ));
                        continue;
                    } else if is_whole {
                        found.repositories.insert(path.clone());
                    } else {
                        found.left_out.insert(path.clone());
                        continue;
                    }
                }
                if is_ignored { &mut found.ignored } else { &mut found.untracked }.insert(path.clone());
            }
        }
        Ok(found)
    }
}
