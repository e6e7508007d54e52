//! Finding the files in a directory of the host that a jailed program may not simply be shown.
//!
//! - [`judge`] gives one file or link the verdict that a script would get.
//! - [`listing`] finds what matters in one directory, and brings that up to date.
//! - [`walk`] does so for every directory, on a few threads that share a [`queue`].
//! - [`cache`] keeps the listings between surveys, and [`stamp`] tells whether they still hold.
//!
//! A survey of an unchanged tree costs one `stat` for each directory, and one for each file that is judged by its
//! contents. Other files are looked at only when their directory changes, so a `chown` of one is noticed only then.

mod cache;
mod judge;
mod listing;
mod queue;
mod stamp;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod walk;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Says whether a rule allows (`Some(true)`) or denies (`Some(false)`) reading the file at a path of the sandbox.
pub type ReadRule = Arc<dyn Fn(&[u8]) -> Option<bool> + Send + Sync>;

/// A directory to survey.
pub struct Request {
    /// The directory's canonical path on the host.
    pub dir: PathBuf,
    /// Where the sandbox has it.
    pub at: Vec<u8>,
    /// The call's rules on reading, if it has any, with a text that is the same only for the same rules.
    pub rules: Option<(String, ReadRule)>,
    /// A private directory, in which what was found is kept for later surveys.
    pub cache: PathBuf,
    /// Set when the result is no longer wanted.
    pub is_abandoned: Arc<AtomicBool>,
}

/// What was found. Paths are relative to the directory, and in order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Survey {
    /// The files, links and directories that a script may not read.
    pub withheld: Vec<Vec<u8>>,
    /// The files that a script reads with their credentials masked.
    pub masked: Vec<Vec<u8>>,
    /// The entries whose owner or group is not this process's, which an overlay cannot change. None of them is
    /// withheld or masked, and what lies beneath `node_modules`, `site-packages` or `.git/objects` is left out.
    pub foreign: Vec<Vec<u8>>,
    /// Whether there were too many foreign files to list, so that `foreign` has only directories.
    pub has_unlisted_foreign: bool,
}

/// Surveys a directory as it is now. This blocks.
pub fn survey(request: &Request) -> io::Result<Survey> {
    let cache = cache::Cache::open(request);
    let known = cache.listings();
    let (survey, listings) = walk::walk(request, &known)?;
    if let Some(listings) = listings {
        // Without a cache the next survey is slower, and as right.
        cache.save(&listings).ok();
    }
    Ok(survey)
}
