//! How a synchronous engine reports its use of time, memory and stack to the meter.

/// The process must end: a limit was reached, the call was cancelled or a signal arrived.
///
/// The meter remembers the cause, so the only thing to do with this is pass it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop;

/// The meter, as an engine that cannot await sees it.
pub trait Metering: Send + Sync {
    /// Counts `work` units against the time limit. A unit is one step of an interpreter or 64 bytes scanned.
    fn spend(&self, work: usize) -> Result<(), Stop>;

    /// Checks that `bytes` more would fit in the memory budget. Call it before allocating.
    fn admit(&self, bytes: usize) -> Result<(), Stop>;

    /// Checks that the stack has room for another level. Call it in each recursive function.
    fn descend(&self) -> Result<(), Stop>;

    /// Charges `bytes` to the memory budget until the result is dropped. This is for what outlives one operation.
    fn boxed_charge(&self, bytes: usize) -> Result<BoxedCharge, Stop> {
        self.admit(bytes).map(|()| None)
    }
}

/// A charge on the memory budget, or nothing where there is no budget.
pub type BoxedCharge = Option<Box<dyn Send + Sync>>;

/// A meter without limits, for tests and for input that is ours rather than a script's.
#[derive(Clone, Copy, Debug)]
pub struct Unmetered;

impl Metering for Unmetered {
    fn spend(&self, _: usize) -> Result<(), Stop> {
        Ok(())
    }

    fn admit(&self, _: usize) -> Result<(), Stop> {
        Ok(())
    }

    fn descend(&self) -> Result<(), Stop> {
        Ok(())
    }
}

/// A fixed amount of work, so that a test can bound an engine's cost without a clock.
#[cfg(test)]
pub(crate) struct FixedWork(std::sync::atomic::AtomicIsize);

#[cfg(test)]
impl FixedWork {
    pub fn new(work: isize) -> Self {
        Self(work.into())
    }
}

#[cfg(test)]
impl Metering for FixedWork {
    fn spend(&self, work: usize) -> Result<(), Stop> {
        if self.0.fetch_sub(work as isize, std::sync::atomic::Ordering::Relaxed) < 0 {
            Err(Stop)
        } else {
            Ok(())
        }
    }

    fn admit(&self, bytes: usize) -> Result<(), Stop> {
        if bytes > 64 << 20 { Err(Stop) } else { Ok(()) }
    }

    fn descend(&self) -> Result<(), Stop> {
        Ok(())
    }
}
