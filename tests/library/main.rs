//! The public API, and the kernel and filesystem as they are seen through it.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod archives;
mod calls;
mod changes;
mod commands;
mod embedding;
mod examples;
mod honest;
mod isolation;
#[cfg(all(feature = "jail", target_os = "linux"))]
mod jail;
mod kernel;
mod lazy;
mod mounts;
mod pausing;
mod permissions;
mod refusals;
#[cfg(all(feature = "jail", target_os = "linux"))]
mod remote;
mod rewriting;
mod sessions;
mod snapshots;
mod tools;
mod volumes;
mod yq;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use hermitsh::{BoxFuture, Host, NoticeKind, Sandbox, Timestamp};

/// The standard output of a script that must succeed and leave no notice but for writing to a mount.
#[track_caller]
fn stdout(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.exec(script).blocking();
    let is_quiet = output.notices.iter().all(|notice| notice.kind == NoticeKind::Shared);
    assert!(output.success() && is_quiet, "{script}: {output:?}");
    output.stdout_text().into()
}

/// A clock that moves a microsecond each time it is read and jumps over sleeps, so no test depends on speed.
#[derive(Clone, Default)]
struct FakeClock(Arc<AtomicU64>);

impl Host for FakeClock {
    fn now(&self) -> Timestamp {
        let elapsed = self.monotonic();
        Timestamp { seconds: 1_000_000_000 + elapsed.as_secs() as i64, nanos: elapsed.subsec_nanos() }
    }

    fn monotonic(&self) -> Duration {
        Duration::from_micros(self.0.fetch_add(1, Relaxed))
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        self.0.fetch_add(duration.as_micros() as u64, Relaxed);
        Box::pin(async {})
    }

    fn random(&self, bytes: &mut [u8]) {
        bytes.fill_with(|| self.0.fetch_add(7, Relaxed) as u8);
    }
}
