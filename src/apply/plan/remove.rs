//! Planning the removal of entries that the sandbox no longer has.

use hermitsh_kernel::path;

use super::{Exclusion, Planner, Removal};
use crate::apply::transaction::Failure;
use crate::{Kind, Side};

impl Planner<'_> {
    /// Removes each of the host's entries that the sandbox changed and that nothing has taken over.
    pub(super) fn remove_unclaimed(&mut self) -> Result<(), Failure> {
        for (at, _) in self.items.iter().filter(|(_, item)| item.base.is_some()) {
            if !self.adopted.contains(at) {
                self.remove(at, false)?;
            }
        }
        Ok(())
    }

    /// Plans the removal of the host's entry at `at`. Returns `None` if it goes, or the reason why it stays. With
    /// `is_forced`, nothing is a conflict.
    pub(super) fn remove(&mut self, at: &[u8], is_forced: bool) -> Result<Option<Exclusion>, Failure> {
        if let Some(outcome) = self.removed.get(at).copied().or_else(|| self.kept.get(at).copied().map(Some))
        {
            return Ok(outcome);
        }
        let outcome = self.remove_once(at, is_forced)?;
        self.removed.insert(at.to_vec(), outcome);
        Ok(outcome)
    }

    fn remove_once(&mut self, at: &[u8], mut is_forced: bool) -> Result<Option<Exclusion>, Failure> {
        let Some(stat) = self.host.stat(at)?.filter(|_| !self.claims.contains_key(at)) else {
            return Ok(None);
        };
        let is_doomed = self.repositories.is_losing_history(at);
        if !is_doomed && self.guard.forbids(at, stat.kind == Kind::Directory) {
            self.withhold_setting(at);
            return Ok(Some(Exclusion::Withheld));
        }
        let reason = match self.base_at(at) {
            _ if is_forced => None,
            // Git makes and removes the directories of references as it goes.
            None if self.repositories.holds(at) && !is_doomed => return Ok(Some(Exclusion::Dropped)),
            None => Some("the host has added it to a directory that the sandbox has removed"),
            Some(base) if base.is_unseen => Some("the host changed it after the sandbox last read it"),
            Some(base)
                if !self.holds_base(at, &stat, base)?
                    || stat.kind != Kind::Symlink && base.mode != stat.mode =>
            {
                Some("the sandbox has removed or replaced it, and the host has changed it")
            }
            Some(_) => None,
        };
        if let Some(reason) = reason {
            let is_swept = path::ancestors(at).chain([at]).any(|above| self.swept.contains(above));
            // A side that is chosen for a directory is chosen for what the host has in it.
            if is_swept && self.options.side_at(at).is_none() || self.conflict(at, reason) == Side::Theirs {
                return Ok(Some(Exclusion::Dropped));
            }
            is_forced = self.base_at(at).is_none_or(|base| base.kind != stat.kind);
        }
        let (first, mut stays) = (self.removals.len(), None);
        for inner in self.host.children(at)? {
            if let Some(why) = self.remove(&inner, is_forced)? {
                stays = stays.filter(|&known| known == Exclusion::Withheld).or(Some(why));
            }
        }
        if stays.is_none() {
            let inside = path::join(at, b"");
            let inner = self.removals.extract_if(first.., |removal| removal.path.starts_with(&inside));
            let entries =
                inner.flat_map(|inner| [(inner.path, inner.stat)].into_iter().chain(inner.entries)).collect();
            self.removals.push(Removal { path: at.to_vec(), stat, entries });
        }
        Ok(stays)
    }
}
