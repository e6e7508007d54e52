//! Naming, walking and showing commits.

pub mod ancestry;
pub mod decorate;
pub mod format;
pub mod graph;
mod patch_id;
pub mod pretty;
pub mod revision;
pub mod select;
pub mod show;
pub mod walk;

use std::collections::HashMap;
use std::sync::Arc;

use crate::store::Id;
use crate::store::object::Commit;

#[derive(Default)]
pub struct Cache {
    pub commits: HashMap<Id, Arc<Commit>>,
    pub mailmap: gix_mailmap::Snapshot,
    /// The references at each commit, once they have been asked for.
    decorations: Option<decorate::Decorations>,
}
