//! What needs the git crate: reading indexes, and the commits behind references.
//!
//! Without that feature no script can make a commit, and an index is compared as bytes.

#[cfg(feature = "git")]
pub use hermitsh_git::handback::{merge_index, tracked_paths};

use super::Repositories;
use crate::Snapshot;

#[cfg(not(feature = "git"))]
pub struct MergedIndex {
    pub bytes: Option<Vec<u8>>,
    pub changed: Vec<Vec<u8>>,
    pub conflicts: Vec<Vec<u8>>,
    pub blobs: Vec<Vec<u8>>,
}

#[cfg(not(feature = "git"))]
pub fn merge_index(
    _: [&[u8]; 3],
    _: Option<crate::Timestamp>,
    _: Option<crate::Side>,
) -> Option<MergedIndex> {
    None
}

#[cfg(not(feature = "git"))]
pub fn tracked_paths(_: &[u8]) -> Option<Vec<Vec<u8>>> {
    None
}

impl Repositories {
    #[cfg(not(feature = "git"))]
    pub async fn survey(&mut self, _: &Snapshot, _: &[u8]) {
        // Only the survey reads these.
        let _ = self.all.values().map(|repository| {
            (&repository.tips, &repository.later_tips, &repository.blobs, &repository.common)
        });
    }

    /// Finds the commits that each reference gains and loses. A reference that would lead to an object that neither
    /// side still has is a conflict. Objects are read through the sandbox, which sees those of both sides.
    #[cfg(feature = "git")]
    pub async fn survey(&mut self, snapshot: &Snapshot, dir: &[u8]) {
        if self.all.values().all(|repository| repository.refs.is_empty() && repository.blobs.is_empty()) {
            return;
        }
        // While the host's `git gc` moves objects, some seem to be missing.
        for attempts_left in (0..4).rev() {
            let lacking = super::survey::survey(self, snapshot, dir).await;
            if lacking.is_empty() || attempts_left == 0 {
                return self.conflicts.extend(lacking);
            }
            snapshot.sandbox.system.host.sleep(super::super::PAUSE).await;
        }
    }
}
