//! Telling from a `stat` that a file or directory is as it was.

use std::hash::BuildHasher;
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::quality::FixedState;
use rustix::fs::Stat;

const MILLISECOND: i128 = 1_000_000;
const SECOND: i128 = 1000 * MILLISECOND;

/// A digest of an entry's identity and times. Every change sets the ctime, which no program can set back.
pub type Stamp = [u8; 8];

/// The time at which a survey began, in nanoseconds.
#[derive(Clone, Copy)]
pub struct Start(i128);

impl Start {
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i128))
    }

    /// The stamp of an entry, or `None` if it changed so lately that another change could get the same ctime.
    #[allow(clippy::unnecessary_cast, reason = "the types of the fields differ between systems")]
    pub fn stamp(self, stat: &Stat) -> Option<Stamp> {
        // The kernel's clock for files ticks every 10 ms at the slowest, but some filesystems keep only every other
        // second.
        let margin = if stat.st_ctime_nsec == 0 { 3 * SECOND } else { 50 * MILLISECOND };
        let changed = stat.st_ctime as i128 * SECOND + stat.st_ctime_nsec as i128;
        let modified = stat.st_mtime as i128 * SECOND + stat.st_mtime_nsec as i128;
        let fields =
            [stat.st_dev as u64, stat.st_ino as u64, stat.st_size as u64, changed as u64, modified as u64];
        (changed + margin < self.0).then(|| FixedState::default().hash_one(fields).to_le_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recent_or_future_change_has_no_stamp() {
        let mut stat = rustix::fs::stat("/").unwrap();
        (stat.st_ctime, stat.st_ctime_nsec) = (100, 1);
        let has_stamp = |stat: &Stat, millis| Start(millis * MILLISECOND).stamp(stat).is_some();
        assert_eq!([99_000, 100_010, 100_100].map(|now| has_stamp(&stat, now)), [false, false, true]);
        stat.st_ctime_nsec = 0;
        assert_eq!([100_100, 102_000, 104_000].map(|now| has_stamp(&stat, now)), [false, false, true]);
    }
}
