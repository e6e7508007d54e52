//! Pairing deleted files with added ones that are much the same.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::{Change, Side};
use crate::bytes::{is_binary, split_name};
use crate::fail::Result;
use crate::repo::Git;
use crate::store::{EMPTY_BLOB, Id};

/// The score of identical files.
pub const SAME: u64 = 60_000;
const CANDIDATES: usize = 4;
/// A smaller file is never taken for rewritten.
const LEAST_REWRITE: u64 = 400;

#[derive(Clone, Copy)]
pub struct Renames {
    /// The least score that makes a pair.
    pub least: u64,
    /// A changed file may be a source too, and any source may be used again.
    pub copies: bool,
    /// Files that differ are compared only if sources times targets is at most the square of this. Zero is no limit,
    /// and `None` is what `diff.renameLimit` says.
    pub limit: Option<usize>,
    pub pairs_empty: bool,
}

impl Renames {
    pub const USUAL: Self = Self { least: SAME / 2, copies: false, limit: None, pairs_empty: true };
}

/// A file's size, and how many of its bytes are in lines of each hash. The hash is git's, whose collisions count.
pub struct Profile(u64, Vec<(u32, u64)>);

impl Profile {
    pub fn of(bytes: &[u8]) -> Self {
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
        self.shared(other) * SAME / size
    }

    /// How many bytes are in lines that both have.
    fn shared(&self, other: &Self) -> u64 {
        let mut theirs = other.1.iter().peekable();
        let shared = self.1.iter().filter_map(|&(hash, count)| {
            while theirs.next_if(|span| span.0 < hash).is_some() {}
            theirs.next_if(|span| span.0 == hash).map(|span| span.1.min(count))
        });
        shared.sum()
    }

    /// How many bytes are removed on the way to `new`, and how many are added.
    pub fn changes(&self, new: &Self) -> [u64; 2] {
        let shared = self.shared(new);
        [self.0 - shared, new.1.iter().map(|span| span.1).sum::<u64>() - shared]
    }

    /// The share of this file that is gone, if `new` differs so much that it is another file.
    fn rewritten(&self, new: &Self, least: u64) -> Option<u64> {
        let ([removed, added], size) = (self.changes(new), self.0.max(new.0));
        let gone = (removed * SAME).checked_div(self.0).filter(|_| size >= LEAST_REWRITE)?;
        (gone > least || (removed + added) * SAME / size >= least).then_some(gone)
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
    /// Gives the status `B` to files that are mostly new. Those that are to be shown so get a score too.
    pub async fn break_rewrites(&mut self, changes: &mut [Change], [least, shown]: [u64; 2]) -> Result<()> {
        let is_blob = |side: &Side| side.item.exists() && side.item.kind() == crate::store::Kind::Blob;
        for change in changes.iter_mut().filter(|change| is_blob(&change.old) && is_blob(&change.new)) {
            let mut gone = (change.status == 'T').then_some(SAME);
            if gone.is_none() && change.old.item.id != change.new.item.id {
                let (old, new) = (self.side_bytes(&change.old).await?, self.side_bytes(&change.new).await?);
                self.p.work((old.len() + new.len()) / 16).await;
                gone = Profile::of(&old).rewritten(&Profile::of(&new), least);
            }
            if let Some(gone) = gone {
                (change.status, change.score) = ('B', if gone < shown { 0 } else { gone * 100 / SAME });
            }
        }
        Ok(())
    }

    pub async fn find_renames(&mut self, changes: Vec<Change>, renames: Renames) -> Result<Vec<Change>> {
        // A file that stays has used itself once, so what comes from it is a copy.
        let stays = |change: &Change| change.status != 'D' && (change.status != 'B' || change.score == 0);
        let is_wanted = |side: &Side| renames.pairs_empty || side.item.id != EMPTY_BLOB;
        let (mut sources, mut targets) = (Vec::new(), Vec::new());
        for (at, change) in changes.iter().enumerate() {
            let is_source = !stays(change) || renames.copies && "BMT".contains(change.status);
            sources.extend((is_source && is_wanted(&change.old)).then_some(at));
            targets.extend(("AB".contains(change.status) && is_wanted(&change.new)).then_some(at));
        }
        if sources.is_empty() || targets.is_empty() {
            return Ok(changes);
        }
        let uses = changes.iter().map(|change| usize::from(stays(change))).collect();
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
        if renames.least < SAME && !renames.copies && changes.iter().all(|change| change.status != 'B') {
            Box::pin(pairing.pair_namesakes(self)).await?;
            pairing.drop_paired();
        }
        let limit = renames
            .limit
            .or(self.config.get("diff.renamelimit").and_then(crate::bytes::number))
            .unwrap_or(1000);
        let needed = pairing.sources.len().max(pairing.targets.len());
        let fits = |pairing: &Pairing| {
            limit == 0
                || pairing.sources.len().saturating_mul(pairing.targets.len()) <= limit.saturating_mul(limit)
        };
        if renames.least < SAME && !fits(&pairing) {
            pairing.sources.retain(|&source| !changes[source].is_unchanged());
            let done = if fits(&pairing) {
                "only found copies from modified paths"
            } else {
                "exhaustive rename detection was skipped"
            };
            let advice = "you may want to set your diff.renameLimit variable to at least ";
            tell!(
                self,
                "warning: ",
                done,
                " due to too many files.\nwarning: ",
                advice,
                needed,
                " and retry the command."
            );
        }
        if renames.least < SAME && fits(&pairing) {
            Box::pin(pairing.pair_similar(self)).await?;
        }
        // A rewritten file that has found no other source is its own after all.
        pairing.pairs.retain(|&target, &mut (source, _)| source != target);
        for at in
            (0..changes.len()).filter(|&at| changes[at].status == 'B' && !pairing.pairs.contains_key(&at))
        {
            pairing.uses[at] += 1;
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
