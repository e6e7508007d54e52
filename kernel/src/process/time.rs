//! A process's clocks.

use std::task::Poll;
use std::time::Duration;

use hermitsh_engines::time::{self, TimeZone};

use super::Process;
use crate::{Call, Timestamp, lock};

/// Takes a timer out of the table when its sleeper is dropped.
struct Timer<'a> {
    call: &'a Call,
    key: (Duration, u64),
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        lock(&self.call.timers).sleepers.remove(&self.key);
    }
}

impl Process {
    /// The date and time.
    pub fn now(&self) -> Timestamp {
        self.system().host.now()
    }

    /// The time zone that `TZ` names.
    pub fn time_zone(&self) -> TimeZone {
        time::zone(self.env().get("TZ"))
    }

    /// The time since some fixed moment. It never goes back.
    pub fn monotonic(&self) -> Duration {
        self.system().host.monotonic()
    }

    /// Flushes standard output and waits.
    pub async fn sleep(&mut self, duration: Duration) {
        self.flush_or_defer().await;
        self.sleep_until(self.monotonic().saturating_add(duration)).await;
    }

    /// Waits for a monotonic time. The future does not borrow the process, so it can race with a read.
    pub fn sleep_until(&self, due: Duration) -> impl Future<Output = ()> + Send + use<> {
        let meter = self.meter.clone();
        async move {
            let call = &meter.0.call;
            let serial = {
                let mut timers = lock(&call.timers);
                timers.serial += 1;
                timers.serial
            };
            let timer = Timer { call, key: (due, serial) };
            std::future::poll_fn(|cx| {
                if call.system.host.monotonic() >= due {
                    return Poll::Ready(());
                }
                lock(&call.timers).sleepers.insert(timer.key, cx.waker().clone());
                Poll::Pending
            })
            .await;
            meter.tick(1).await;
        }
    }
}
