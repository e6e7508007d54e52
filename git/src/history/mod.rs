//! Naming, walking and showing commits.

pub mod ancestry;
pub mod decorate;
pub mod describe;
pub mod encoding;
mod filter;
pub mod format;
pub mod graph;
pub mod layout;
pub mod line_log;
mod named;
mod patch_id;
pub mod pretty;
pub mod ranges;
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
    /// The name from which a walk first came to each commit, if it was asked to note that.
    pub sources: HashMap<Id, Arc<[u8]>>,
    /// Whether names are resolved without warnings.
    pub is_quiet: bool,
    /// The references at each commit, once they have been asked for.
    decorations: Option<decorate::Decorations>,
}
