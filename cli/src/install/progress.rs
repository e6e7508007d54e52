//! What the installer says as it works. It all goes to standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};

pub fn say(text: impl Display) {
    // Progress that cannot be shown is no reason to stop.
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// A percentage: one line that changes on a terminal, and a line for each quarter elsewhere.
pub struct Progress {
    label: &'static str,
    total: u64,
    done: AtomicU64,
}

impl Progress {
    pub fn new(label: &'static str, total: u64) -> Self {
        Self { label, total: total.max(1), done: AtomicU64::new(0) }
    }

    pub fn add(&self, amount: u64) {
        let mut stderr = std::io::stderr().lock();
        let before = self.done.fetch_add(amount, Ordering::Relaxed);
        let [before, now] = [before, before + amount].map(|done| done.min(self.total) * 100 / self.total);
        let step = if stderr.is_terminal() { 1 } else { 25 };
        if now / step > before / step {
            let end = if stderr.is_terminal() && now < 100 { '\r' } else { '\n' };
            let _ = write!(stderr, "  {}: {now}%{end}", self.label);
        }
    }
}
