//! The work tree and the index.

pub mod attributes;
pub mod checkout;
mod convert;
pub mod encoding;
pub mod files;
pub mod filter;
pub mod ignore;
pub mod index;
pub mod losses;
pub mod nested;
pub mod sparse;
pub mod submodules;
pub mod untracked;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

/// What has been read of the work tree, by directory: empty for the top, else with a final slash.
#[derive(Default)]
pub struct Cache {
    listings: HashMap<Vec<u8>, files::Listing>,
    /// The blobs of the index and of `HEAD`, each with a path.
    pub known_blobs: Option<std::collections::BTreeSet<(crate::store::Id, Vec<u8>)>>,
    /// What the listings are charged.
    listed_bytes: usize,
    /// The directory that was last asked for. Paths come in order, so the next is usually in it too.
    recent: Option<(Vec<u8>, files::Listing)>,
    /// Under `/` are the rules that come from outside the work tree.
    ignores: HashMap<Vec<u8>, Arc<[ignore::Rule]>>,
    /// What each directory's ignore file is called, where that is not `.gitignore`.
    ignore_name: Option<Vec<u8>>,
    /// The ignore files that are only in the index.
    skipped_ignores: crate::store::tree::Files,
    attributes: attributes::Cache,
    /// Whether the work tree's files of attributes do not count.
    pub takes_staged_attributes: bool,
}
