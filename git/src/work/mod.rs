//! The work tree and the index.

pub mod attributes;
pub mod checkout;
pub mod files;
pub mod ignore;
pub mod index;
pub mod merge;
pub mod untracked;

use std::collections::HashMap;
use std::sync::Arc;

/// What has been read of the work tree, by directory: empty for the top, else with a final slash.
#[derive(Default)]
pub struct Cache {
    listings: HashMap<Vec<u8>, files::Listing>,
    /// The directory that was last asked for. Paths come in order, so the next is usually in it too.
    recent: Option<(Vec<u8>, files::Listing)>,
    /// Under `/` are the rules that come from outside the work tree.
    ignores: HashMap<Vec<u8>, Arc<[ignore::Rule]>>,
    attributes: HashMap<Vec<u8>, Arc<[attributes::Rule]>>,
}
