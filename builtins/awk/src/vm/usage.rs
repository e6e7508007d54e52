//! How the virtual machine reports its use of time and memory to the meter.
//!
//! Strings are shared and short-lived, so they are not charged one by one. The machine counts what it
//! allocates; when that is enough to matter, the driver measures what is alive and charges that.

use hermitsh_engines::Metering;

use super::Result;

/// Work or an allocation beyond this many bytes goes to the process's meter at once.
pub const LARGE: usize = 32 << 10;
/// Jumps and calls between pauses.
const SLICE: isize = 4096;

pub struct Usage<'a> {
    pub meter: &'a dyn Metering,
    steps: isize,
    /// Bytes allocated since the last measurement.
    pub allocated: usize,
}

impl<'a> Usage<'a> {
    pub fn new(meter: &'a dyn Metering) -> Self {
        Self { meter, steps: SLICE, allocated: 0 }
    }

    /// Counts a step and answers whether it is time to pause.
    #[inline]
    pub fn step(&mut self) -> bool {
        self.steps -= 1;
        self.steps < 0
    }

    pub fn pause_soon(&mut self) {
        self.steps = 0;
    }

    /// Starts a new slice if the last is used up, and returns the work done in that one.
    pub fn renew(&mut self) -> Option<usize> {
        (self.steps <= 0).then(|| (SLICE - std::mem::replace(&mut self.steps, SLICE)).unsigned_abs())
    }

    /// Accounts for reading `bytes`.
    #[inline]
    pub fn scan(&mut self, bytes: usize) -> Result<()> {
        if bytes > LARGE {
            self.steps = 0;
            return Ok(self.meter.spend(bytes / 64)?);
        }
        self.steps -= (bytes / 32) as isize;
        Ok(())
    }

    /// Accounts for `bytes` that are about to be allocated.
    #[inline]
    pub fn allocate(&mut self, bytes: usize) -> Result<()> {
        self.allocated = self.allocated.saturating_add(bytes);
        if bytes > LARGE {
            self.meter.admit(self.allocated)?;
        }
        self.scan(bytes)
    }

    /// Checks that a temporary buffer may grow by `more`.
    #[inline]
    pub fn grow(&self, buffer: &[u8], more: usize) -> Result<()> {
        let length = buffer.len().saturating_add(more);
        if length / LARGE != buffer.len() / LARGE {
            // The buffer doubles, and is then copied into a string.
            self.meter.admit(length.saturating_mul(2))?;
            self.meter.spend(more.max(LARGE) / 64)?;
        }
        Ok(())
    }

    #[inline]
    pub fn extend(&self, buffer: &mut Vec<u8>, more: &[u8]) -> Result<()> {
        self.grow(buffer, more.len())?;
        buffer.extend_from_slice(more);
        Ok(())
    }
}
