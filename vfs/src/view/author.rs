//! Remembering which changes a jailed program made, so that a review can tell build output from a script's own work.
//!
//! A file carries the mark itself, and a removal has it on its base. A script's change always clears the mark. A jailed
//! program's change sets it, except on a file that a script has changed: that stays the script's until it is applied.

use std::sync::Arc;

use super::View;
use crate::fs::State;
use crate::overlay::Base;

impl View {
    /// Marks this view as the one through which a jailed program's changes enter the sandbox.
    pub fn for_jail(self) -> Self {
        Self { is_for_jail: true, ..self }
    }
}

impl State {
    /// Whether the file at a path holds a script's change. `is_listed` says whether it was among the changed paths.
    pub(super) fn holds_scripts_change(&self, at: &[u8], is_listed: bool) -> bool {
        let Some(inode) = self.tree.at(at).filter(|inode| !inode.marks.is_from_jail) else { return false };
        if self.tree.is_tracked(at) {
            return is_listed && !self.tree.is_pristine(at);
        }
        let built = self.lineage.initial.get().and_then(|initial| initial.at(at));
        built.is_none_or(|built| !built.looks_like(inode))
    }

    /// Whether the file at a path holds a jailed program's change. A file that is the host's again keeps a stale mark.
    pub(super) fn holds_jails_change(&self, at: &[u8], is_listed: bool) -> bool {
        (is_listed || !self.tree.is_tracked(at)) && self.tree.at(at).is_some_and(|it| it.marks.is_from_jail)
    }

    /// Says who makes the change that is about to happen at a path.
    pub(super) fn set_author(&mut self, at: &[u8], is_from_jail: bool) {
        if self.tree.at(at).is_some_and(|inode| inode.marks.is_from_jail != is_from_jail)
            && let Some(Ok(inode)) = self.tree.ino_at(at).map(|ino| self.tree.inode_mut(ino))
        {
            inode.marks.is_from_jail = is_from_jail;
        }
        if let Some(Some(base)) = self.tree.changed.get(at)
            && base.is_from_jail != is_from_jail
        {
            let base = Base { is_from_jail, ..Base::clone(base) };
            self.tree.set_base(at, Some(Arc::new(base)));
        }
    }
}
