//! A program's processor time, which is the time that its turns have taken.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use hermitsh_kernel::{Process, lock};

#[derive(Default)]
pub struct Usage(Mutex<Turns>);

#[derive(Default)]
struct Turns {
    earlier: Duration,
    /// The monotonic time at which the present turn began.
    began: Duration,
}

impl Usage {
    /// The time used so far. It is only right during a turn.
    pub fn total(&self, p: &Process) -> Duration {
        let turns = lock(&self.0);
        turns.earlier + p.monotonic().saturating_sub(turns.began)
    }

    /// Runs `program`, and counts each poll of it as a turn.
    pub async fn count<T>(&self, p: &Process, program: impl Future<Output = T>) -> T {
        let mut program = pin!(program);
        poll_fn(|cx| {
            lock(&self.0).began = p.monotonic();
            let poll = program.as_mut().poll(cx);
            let total = self.total(p);
            lock(&self.0).earlier = total;
            poll
        })
        .await
    }
}
