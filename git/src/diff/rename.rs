//! Pairing deleted files with added ones that are much the same.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::{Change, Side};
use crate::bytes::{is_binary, split_name};
use crate::fail::Result;
use crate::repo::Git;
use crate::store::Id;

/// The score of identical files.
pub const SAME: u64 = 60_000;
const CANDIDATES: usize = 4;

#[derive(Clone, Copy)]
pub struct Renames {
    /// The least score that makes a pair.
    pub least: u64,
    /// A changed file may be a source too, and any source may be used again.
    pub copies: bool,
    /// Files that differ are compared only if sources times targets is at most the square of this. Zero is no limit,
    /// and `None` is what `diff.renameLimit` says.
    pub limit: Option<usize>,
}

impl Renames {
    pub const USUAL: Self = Self { least: SAME / 2, copies: false, limit: None };
}

/// A file's size, and how many of its bytes are in lines of each hash. The hash is git's, whose collisions count.
struct Profile(u64, Vec<(u32, u64)>);

impl Profile {
    fn of(bytes: &[u8]) -> Self {
        let (is_text, mut counts, mut state, mut len) = (!is_binary(bytes), BTreeMap::new(), 0_u64, 0);
        for (at, &byte) in bytes.iter().enumerate() {
            if is_text && byte == b'\r' && bytes.get(at + 1) == Some(&b'\n') {
                continue;
            }
            state = state.rotate_left(7);
            let (low, high) = ((state as u32).wrapping_add(byte.into()), (state >> 32) as u32);
            (state, len) = (u64::from(high) << 32 | u64::from(low), len + 1);
            if len == 64 || byte == b'\n' || at + 1 == bytes.len() {
                *counts.entry(low.wrapping_add(high.wrapping_mul(0x61)) % 107_927).or_default() += len;
                (state, len) = (0, 0);
            }
        }
        Self(bytes.len() as u64, counts.into_iter().collect())
    }

    fn score(&self, other: &Self, least: u64) -> u64 {
        let size = self.0.max(other.0);
        if size == 0 || size * (SAME - least) < self.0.abs_diff(other.0) * SAME {
            return 0;
        }
        let mut theirs = other.1.iter().peekable();
        let shared = self.1.iter().filter_map(|&(hash, count)| {
            while theirs.next_if(|span| span.0 < hash).is_some() {}
            theirs.next_if(|span| span.0 == hash).map(|span| span.1.min(count))
        });
        shared.sum::<u64>() * SAME / size
    }
}

fn name(side: &Side) -> &[u8] {
    split_name(&side.path).1
}

/// The changes, by number, and the source and score that each added file has been given.
struct Pairing<'a> {
    changes: &'a [Change],
    sources: Vec<usize>,
    targets: Vec<usize>,
    pairs: BTreeMap<usize, (usize, u64)>,
    uses: Vec<usize>,
    renames: Renames,
    profiles: HashMap<Id, Profile>,
}

impl Pairing<'_> {
    fn pair(&mut self, source: usize, target: usize, score: u64) {
        self.pairs.insert(target, (source, score));
        self.uses[source] += 1;
    }

    fn drop_paired(&mut self) {
        self.targets.retain(|target| !self.pairs.contains_key(target));
        self.sources.retain(|&source| self.renames.copies || self.uses[source] == 0);
    }

    fn pair_identical(&mut self) {
        let changes = self.changes;
        let mut by_id: HashMap<Id, Vec<usize>> = HashMap::new();
        self.sources
            .iter()
            .rev()
            .for_each(|&source| by_id.entry(changes[source].old.item.id).or_default().push(source));
        for target in self.targets.clone() {
            let new = &changes[target].new;
            let Some(same) = by_id.get_mut(&new.item.id) else { continue };
            let fits =
                |old: &Side| old.item.mode == new.item.mode || old.item.is_file() && new.item.is_file();
            let merit = |at: usize| {
                usize::from(self.uses[same[at]] == 0) + usize::from(name(&changes[same[at]].old) == name(new))
            };
            let best = (0..same.len())
                .rev()
                .take(100)
                .filter(|&at| fits(&changes[same[at]].old))
                .min_by_key(|&at| Reverse(merit(at)));
            if let Some(at) = best {
                self.pair(if self.renames.copies { same[at] } else { same.remove(at) }, target, SAME);
            }
        }
    }

    async fn score(&mut self, git: &mut Git, source: usize, target: usize, least: u64) -> Result<u64> {
        let sides = [&self.changes[source].old, &self.changes[target].new];
        if !sides[0].item.is_file() || !sides[1].item.is_file() {
            return Ok(0);
        }
        for side in sides {
            if let Entry::Vacant(slot) = self.profiles.entry(side.item.id) {
                let bytes = git.side_bytes(side).await?;
                git.p.work(bytes.len() / 16).await;
                let profile = Profile::of(&bytes);
                git.charge(profile.1.len() * 16)?;
                slot.insert(profile);
            }
        }
        let [old, new] = sides.map(|side| &self.profiles[&side.item.id]);
        git.p.work(1 + (old.1.len() + new.1.len()) / 16).await;
        Ok(old.score(new, least))
    }

    /// Pairs files that alone have their name, if they are alike beyond doubt.
    async fn pair_namesakes(&mut self, git: &mut Git) -> Result<()> {
        let (changes, least) = (self.changes, self.renames.least.midpoint(SAME));
        let mut by_name: BTreeMap<&[u8], [Vec<usize>; 2]> = BTreeMap::new();
        for (side, list) in [&self.sources, &self.targets].into_iter().enumerate() {
            list.iter().for_each(|&at| {
                by_name.entry(name([&changes[at].old, &changes[at].new][side])).or_default()[side].push(at)
            });
        }
        for [sources, targets] in by_name.into_values() {
            if let (&[source], &[target]) = (&sources[..], &targets[..]) {
                let score = self.score(git, source, target, least).await?;
                if score >= least {
                    self.pair(source, target, score);
                }
            }
        }
        Ok(())
    }

    async fn pair_similar(&mut self, git: &mut Git) -> Result<()> {
        let (mut ranked, sources) = (Vec::new(), self.sources.clone());
        for target in self.targets.clone() {
            let mut best: Vec<((u64, bool), usize, usize)> = Vec::new();
            for &source in &sources {
                let score = self.score(git, source, target, self.renames.least).await?;
                let merit = (score, name(&self.changes[source].old) == name(&self.changes[target].new));
                if best.len() < CANDIDATES {
                    best.push((merit, source, target));
                } else if let Some(worst) =
                    best.iter_mut().min_by_key(|other| other.0).filter(|worst| worst.0 < merit)
                {
                    *worst = (merit, source, target);
                }
            }
            ranked.extend(best.into_iter().filter(|candidate| candidate.0.0 >= self.renames.least));
        }
        ranked.sort_by_key(|candidate| Reverse(candidate.0));
        for reuses in [false, self.renames.copies] {
            for &((score, _), source, target) in &ranked {
                if !self.pairs.contains_key(&target) && (reuses || self.uses[source] == 0) {
                    self.pair(source, target, score);
                }
            }
        }
        Ok(())
    }
}

impl Git {
    pub async fn find_renames(&mut self, changes: Vec<Change>, renames: Renames) -> Result<Vec<Change>> {
        let having = |statuses: &str| {
            (0..changes.len()).filter(|&at| statuses.contains(changes[at].status)).collect::<Vec<_>>()
        };
        let (sources, targets) = (having(if renames.copies { "DMT" } else { "D" }), having("A"));
        if sources.is_empty() || targets.is_empty() {
            return Ok(changes);
        }
        // A file that stays has used itself once, so what comes from it is a copy.
        let uses = changes.iter().map(|change| usize::from(change.status != 'D')).collect();
        let mut pairing = Pairing {
            changes: &changes,
            sources,
            targets,
            pairs: BTreeMap::new(),
            uses,
            renames,
            profiles: HashMap::new(),
        };
        pairing.pair_identical();
        pairing.drop_paired();
        if renames.least < SAME && !renames.copies {
            Box::pin(pairing.pair_namesakes(self)).await?;
            pairing.drop_paired();
        }
        let limit = renames
            .limit
            .or(self.config.get("diff.renamelimit").and_then(crate::bytes::number))
            .unwrap_or(1000);
        if limit > 0
            && pairing.sources.len().saturating_mul(pairing.targets.len()) > limit.saturating_mul(limit)
        {
            tell!(self, "warning: exhaustive rename detection was skipped due to too many files.");
        } else if renames.least < SAME {
            Box::pin(pairing.pair_similar(self)).await?;
        }
        let (mut out, mut left) = (Vec::new(), pairing.uses.clone());
        for (at, change) in changes.iter().enumerate() {
            if let Some(&(source, score)) = pairing.pairs.get(&at) {
                left[source] -= 1;
                let status = if left[source] == 0 { 'R' } else { 'C' };
                out.push(Change {
                    old: changes[source].old.clone(),
                    new: change.new.clone(),
                    status,
                    score: score * 100 / SAME,
                });
            } else if change.status != 'D' || pairing.uses[at] == 0 {
                out.push(change.clone());
            }
        }
        Ok(out)
    }
}
