//! What the kernel needs from the program that embeds it.

use std::time::Duration;

use crate::{BoxFuture, Timestamp};

/// The clock, sleep and randomness. The sandbox gets them only from here, so replacing this makes a run repeatable.
pub trait Host: Send + Sync + 'static {
    /// The date and time.
    fn now(&self) -> Timestamp;

    /// The time since some fixed moment. It never goes back.
    fn monotonic(&self) -> Duration;

    /// Completes once `monotonic` has moved on by `duration`.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Fills `bytes` with random ones.
    fn random(&self, bytes: &mut [u8]);

    /// Completes after the host's other work has had a turn.
    fn yield_now(&self) -> BoxFuture<'static, ()> {
        Box::pin(futures_lite::future::yield_now())
    }

    /// How long a busy call runs between two calls of [`Host::yield_now`].
    fn time_slice(&self) -> Duration {
        Duration::from_millis(1)
    }

    /// How many bytes of stack a call may use. Half of a 2 MiB thread leaves room for the host and libraries.
    fn stack_size(&self) -> usize {
        1 << 20
    }

    /// Whether recursion that has used `used` bytes, which is past [`Host::stack_size`], may go a level further.
    ///
    /// This is for WebAssembly, where the stack that runs out first is one that only the host can see.
    #[doc(hidden)]
    fn has_spare_stack(&self, used: usize) -> bool {
        let _ = used;
        false
    }
}
