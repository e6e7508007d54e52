//! What commits have in common, and how a branch stands to its upstream.
//!
//! `gix-commitgraph` is not used: it can only hold a file as a `memmap2::Mmap`, which a file of the sandbox cannot be.
//! The walks of `gix-traverse` and `gix-revision` read objects through a trait that cannot wait for the filesystem.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use bstr::ByteSlice;

use super::walk::{Rules, Walk};
use crate::bytes::counted;
use crate::fail::Result;
use crate::remote::refspec::translate;
use crate::repo::Git;
use crate::store::Id;

/// Commits, newest first, and in the order that they came when their times are equal.
#[derive(Default)]
pub struct Queue {
    heap: BinaryHeap<(i64, Reverse<u64>, Id)>,
    serial: u64,
}

impl Queue {
    pub fn push(&mut self, id: Id, time: i64) {
        self.serial += 1;
        self.heap.push((time, Reverse(self.serial), id));
    }

    pub fn pop(&mut self) -> Option<Id> {
        self.heap.pop().map(|entry| entry.2)
    }

    pub fn newest(&self) -> Option<i64> {
        self.heap.peek().map(|entry| entry.0)
    }

    pub fn all(&self, test: impl Fn(&Id) -> bool) -> bool {
        self.heap.iter().all(|entry| test(&entry.2))
    }

    pub fn len(&self) -> usize {
        self.heap.len()
    }
}

pub struct Tracking {
    /// The upstream's short name.
    pub name: Vec<u8>,
    /// The commits that only the branch has, and that only the upstream has. There are none if it is gone.
    pub gap: Option<(usize, usize)>,
}

impl Tracking {
    /// `ahead 1, behind 2`, `gone`, or nothing when they are level.
    pub fn brief(&self) -> String {
        match self.gap {
            None => "gone".into(),
            Some((0, 0)) => String::new(),
            Some((ahead, 0)) => format!("ahead {ahead}"),
            Some((0, behind)) => format!("behind {behind}"),
            Some((ahead, behind)) => format!("ahead {ahead}, behind {behind}"),
        }
    }

    pub fn sentences(&self, hints: bool, hints_on_divergence: bool) -> Vec<u8> {
        let name = cat!("'", self.name, "'");
        let (text, hint) = match self.gap {
            None => (
                cat!("is based on ", name, ", but the upstream is gone."),
                "\"git branch --unset-upstream\" to fixup",
            ),
            Some((0, 0)) => (cat!("is up to date with ", name, "."), ""),
            Some((ahead, 0)) => (
                cat!("is ahead of ", name, " by ", counted(ahead, "commit"), "."),
                "\"git push\" to publish your local commits",
            ),
            Some((0, behind)) => (
                cat!("is behind ", name, " by ", counted(behind, "commit"), ", and can be fast-forwarded."),
                "\"git pull\" to update your local branch",
            ),
            Some((ahead, behind)) => (
                cat!(
                    "and ",
                    name,
                    " have diverged,\nand have ",
                    ahead,
                    " and ",
                    behind,
                    " different commits each, respectively."
                ),
                if hints_on_divergence {
                    "\"git pull\" if you want to integrate the remote branch with yours"
                } else {
                    ""
                },
            ),
        };
        cat!(
            "Your branch ",
            text,
            "\n",
            if hints && !hint.is_empty() { format!("  (use {hint})\n") } else { String::new() }
        )
    }
}

impl Git {
    /// The common ancestors at which a search from both sides stops, newest first. Some may be ancestors of others.
    async fn meeting_points(&mut self, one: Id, others: &[Id]) -> Result<Vec<Id>> {
        const BOTH: u8 = 3;
        const PASSED: u8 = 4;
        let (mut marks, mut queue, mut found) = (HashMap::<Id, u8>::new(), Queue::default(), Vec::new());
        for (number, id) in [&[one], others].concat().into_iter().enumerate() {
            *marks.entry(id).or_default() |= if number == 0 { 1 } else { 2 };
            queue.push(id, self.commit(id).await?.time);
        }
        while !queue.all(|id| marks[id] & PASSED != 0)
            && let Some(id) = queue.pop()
        {
            self.p.work(queue.len() / 16).await;
            let mut mark = marks[&id];
            if mark == BOTH {
                found.extend((!found.contains(&id)).then_some(id));
                mark |= PASSED;
            }
            for &parent in &self.commit(id).await?.parents {
                let known = marks.entry(parent).or_default();
                if *known & mark != mark {
                    *known |= mark;
                    queue.push(parent, self.commit(parent).await?.time);
                }
            }
        }
        found.retain(|id| marks[id] & PASSED == 0);
        Ok(found)
    }

    pub async fn is_ancestor(&mut self, older: Id, newer: Id) -> Result<bool> {
        Ok(Box::pin(self.meeting_points(older, &[newer])).await?.contains(&older))
    }

    /// Those of these commits that no other of them descends from.
    pub async fn independent(&mut self, ids: &[Id]) -> Result<Vec<Id>> {
        let mut kept = Vec::new();
        for &id in ids {
            let others = Vec::from_iter(ids.iter().copied().filter(|&other| other != id));
            if !kept.contains(&id)
                && (others.is_empty() || !self.meeting_points(id, &others).await?.contains(&id))
            {
                kept.push(id);
            }
        }
        Ok(kept)
    }

    pub async fn merge_bases(&mut self, one: Id, others: &[Id]) -> Result<Vec<Id>> {
        let points = Box::pin(self.meeting_points(one, others)).await?;
        Box::pin(self.independent(&points)).await
    }

    /// Where a commit left a reference's history, going by all that the reference's log says it has held.
    pub async fn fork_point(&mut self, name: &[u8], commit: Id) -> Result<Option<Id>> {
        let (log, mut held) = (self.reflog(name).await?, Vec::new());
        let now = self.ref_id(name).await?.filter(|_| log.is_empty());
        for id in
            log.iter().take(1).map(|first| first.old).chain(log.iter().map(|entry| entry.new)).chain(now)
        {
            if self.has_object(id).await? {
                held.extend(self.peel(id, Some(crate::store::Kind::Commit)).await?);
            }
        }
        let bases = self.merge_bases(commit, &held).await?;
        Ok(bases.first().copied().filter(|base| bases.len() == 1 && held.contains(base)))
    }

    /// The commits that `tips` have and `hidden` lack, newest first.
    pub async fn between(&mut self, hidden: &[Id], tips: &[Id]) -> Result<Vec<Id>> {
        let starts =
            Vec::from_iter(hidden.iter().map(|&id| (id, true)).chain(tips.iter().map(|&id| (id, false))));
        let (mut walk, mut ids) = (Box::pin(Walk::new(self, &starts, Rules::default())).await?, Vec::new());
        while let Some(commit) = walk.next(self).await? {
            ids.push(commit.id);
        }
        Ok(ids)
    }

    /// Each remote's name, and the two sides of each of its refspecs.
    fn refspecs(&self) -> impl Iterator<Item = (&[u8], &[u8], &[u8])> {
        self.config.0.iter().filter_map(|setting| {
            let spec = setting.value.as_deref()?;
            let (theirs, ours) = spec.strip_prefix(b"+").unwrap_or(spec).split_once_str(":")?;
            Some((setting.key.strip_prefix(b"remote.")?.strip_suffix(b".fetch")?, theirs, ours))
        })
    }

    /// The full name of the reference that a branch follows.
    pub fn upstream(&self, branch: &[u8]) -> Option<Vec<u8>> {
        let (remote, name) = (
            self.config.get(cat!("branch.", branch, ".remote"))?,
            self.config.get(cat!("branch.", branch, ".merge"))?,
        );
        let mut specs = self.refspecs().filter(|spec| spec.0 == remote);
        if remote == b"." {
            Some(name.to_vec())
        } else {
            specs.find_map(|(_, theirs, ours)| translate(name, theirs, ours))
        }
    }

    /// Our copies of each remote's branch of this name.
    pub fn remote_copies(&self, branch: &[u8]) -> Vec<Vec<u8>> {
        self.refspecs()
            .filter_map(|(_, theirs, ours)| translate(&cat!("refs/heads/", branch), theirs, ours))
            .collect()
    }

    /// How many commits only `ours` has, and how many only `theirs`.
    pub async fn gap(&mut self, ours: Id, theirs: Id) -> Result<(usize, usize)> {
        if ours == theirs {
            return Ok((0, 0));
        }
        Ok((self.between(&[theirs], &[ours]).await?.len(), self.between(&[ours], &[theirs]).await?.len()))
    }

    pub async fn tracking(&mut self, branch: &[u8]) -> Result<Option<Tracking>> {
        let Some(upstream) = self.upstream(branch) else { return Ok(None) };
        let gap = match self.ref_id(&cat!("refs/heads/", branch)).await?.zip(self.ref_id(&upstream).await?) {
            None => None,
            Some((ours, theirs)) => Some(self.gap(ours, theirs).await?),
        };
        Ok(Some(Tracking { name: self.shorten_ref(&upstream).await?, gap }))
    }
}
