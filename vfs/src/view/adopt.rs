//! Taking in whole files that were written elsewhere, such as by a jailed program.

use std::sync::Arc;

use super::View;
use super::resolve::{Follow, Node};
use crate::inode::Body;
use crate::overlay::Intent;
use crate::{Base, Data, Draft, Errno, PageStore, Timestamp};

/// The attributes of a file that is taken in.
#[derive(Clone, Copy)]
pub struct Attributes {
    /// The permission bits.
    pub mode: u32,
    /// The modification time.
    pub modified: Timestamp,
    /// Whether the program set that time, so that an apply must keep it.
    pub has_chosen_time: bool,
}

impl View {
    /// Where the filesystem keeps contents on disk, if it has a store.
    pub fn page_store(&self) -> Option<Arc<dyn PageStore>> {
        self.fs.store()
    }

    /// Gives the file at a canonical path these contents, and makes it if need be. A symbolic link there is replaced.
    ///
    /// A file with one name is changed in place, so that whoever has it open goes on seeing and writing it.
    pub async fn adopt(&self, at: &[u8], data: Data, attributes: Attributes) -> Result<(), Errno> {
        let Attributes { mode, modified, has_chosen_time } = attributes;
        let found = self.resolve_to_create(at, Follow::Never).await?;
        self.check_budget(data.footprint())?;
        match &found.node {
            Some((Node::Tree(ino), old)) if old.is_file() && old.links == 1 => {
                self.authorize_change(&found, Intent::Write)?;
                self.fs.write(|state| {
                    state.tree.edit(*ino, |inode| {
                        inode.marks.has_chosen_mode |= inode.mode != mode;
                        (inode.body, inode.mode) = (Body::File(data), mode);
                    })
                })?;
            }
            _ => self.replace_with(at, Draft::holding(self, data), mode).await?,
        }
        if found.inside().is_some() {
            return self.set_times(at, None, Some(modified), false).await;
        }
        self.fs.write(|state| {
            let ino = state.tree.ino_at(at).ok_or(Errno::ENOENT)?;
            let inode = state.tree.inode_mut(ino)?;
            (inode.modified, inode.changed) = (modified, self.caller.now());
            inode.marks.has_chosen_time = has_chosen_time;
            Ok(())
        })
    }

    /// Says that the change just made at a path comes from what the host had there at `time`. If the host has changed
    /// the file since, an apply then reports a conflict, and does not overwrite that.
    pub fn date_base(&self, at: &[u8], time: Timestamp) {
        self.fs.write(|state| {
            if let Some(Some(base)) = state.tree.changed.get(at)
                && base.version.changed >= time
            {
                state.tree.set_base(at, Some(Arc::new(Base { is_unseen: true, ..Base::clone(base) })));
            }
        });
    }
}
