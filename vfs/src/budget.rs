//! The memory budget of one sandbox, shared by its files and its running calls.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A count of the bytes in use, with a limit.
#[derive(Debug)]
pub struct Budget {
    used: AtomicUsize,
    limit: AtomicUsize,
}

impl Budget {
    /// An empty budget of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { used: AtomicUsize::new(0), limit: limit.min(isize::MAX as usize).into() }
    }

    /// The limit, in bytes.
    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    /// Changes the limit. Existing charges stay, even if they exceed it.
    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit.min(isize::MAX as usize), Relaxed);
    }

    /// The bytes now charged.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Whether `bytes` more would fit.
    pub fn fits(&self, bytes: usize) -> bool {
        bytes <= self.limit().saturating_sub(self.used())
    }

    /// Charges `bytes` if they fit. Returns `false`, and charges nothing, if they do not.
    #[must_use]
    pub fn charge(&self, bytes: usize) -> bool {
        let grown = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.limit());
        bytes == 0 || self.used.fetch_update(Relaxed, Relaxed, grown).is_ok()
    }

    /// Charges for memory that is already allocated, even past the limit.
    pub fn force(&self, bytes: usize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    /// Gives back an earlier charge.
    pub fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}
