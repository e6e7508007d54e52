//! The clock and randomness of an operating system.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::{BoxFuture, Host, Timestamp};

/// The [`Host`] that a sandbox has unless it is given another. It needs no async runtime.
#[derive(Clone, Copy, Debug)]
pub struct NativeHost {
    started: Instant,
}

impl Default for NativeHost {
    fn default() -> Self {
        Self { started: Instant::now() }
    }
}

impl Host for NativeHost {
    fn now(&self) -> Timestamp {
        let age = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Timestamp { seconds: age.as_secs() as i64, nanos: age.subsec_nanos() }
    }

    fn monotonic(&self) -> Duration {
        self.started.elapsed()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        Box::pin(futures_timer::Delay::new(duration))
    }

    fn random(&self, bytes: &mut [u8]) {
        getrandom::fill(bytes).expect("the operating system gives random bytes");
    }
}
