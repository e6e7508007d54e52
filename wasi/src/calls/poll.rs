//! Waiting for a time, or for input.

use std::task::Poll;
use std::time::Duration;

use hermitsh_kernel::{BoxFuture, Errno};

use crate::abi::{Answer, Memory};
use crate::guest::Guest;

const MOST_SUBSCRIPTIONS: u32 = 4096;
const SUBSCRIPTION: usize = 48;
const EVENT: usize = 32;

const CLOCK: u8 = 0;
const READ: u8 = 1;
const WRITE: u8 = 2;
const ABSOLUTE: u64 = 1;

impl Guest {
    /// Completes when the subscription's event has happened.
    async fn event(&self, [_, tag, subject, timeout, _, flags]: [u64; 6]) -> Answer {
        match tag as u8 {
            CLOCK => {
                let now = self.clock(subject as u32)?;
                let wait = if flags & ABSOLUTE != 0 { timeout.saturating_sub(now) } else { timeout };
                self.p.sleep_until(self.p.monotonic().saturating_add(Duration::from_nanos(wait))).await;
            }
            READ => {
                let descriptor = &self.stream(subject as u32)?.descriptor;
                if !descriptor.is_ready(&self.p) {
                    let mut bytes = Vec::new();
                    descriptor.read(&self.p, &mut bytes, 1, None).await?;
                    descriptor.unread(&self.p, bytes).await?;
                }
            }
            // A write never fails for want of room: it waits.
            WRITE => drop(self.stream(subject as u32)?),
            _ => return Err(Errno::EINVAL.into()),
        }
        Ok(())
    }

    pub async fn poll_oneoff(
        &self,
        m: &mut Memory<'_>,
        at: u32,
        events: u32,
        count: u32,
        out: u32,
    ) -> Answer {
        if !(1..=MOST_SUBSCRIPTIONS).contains(&count) {
            return Err(Errno::EINVAL.into());
        }
        m.get(events, count as usize * EVENT)?;
        let words = m.get(at, count as usize * SUBSCRIPTION)?.as_chunks().0;
        let subscriptions = words.as_chunks::<6>().0.iter().map(|fields| fields.map(u64::from_le_bytes));
        let mut waits: Vec<(_, BoxFuture<Answer>)> =
            subscriptions.map(|fields| (fields, Box::pin(self.event(fields)) as _)).collect();
        let happened = std::future::poll_fn(|cx| {
            let ready = waits.iter_mut().filter_map(|([userdata, tag, ..], wait)| {
                let Poll::Ready(answer) = wait.as_mut().poll(cx) else { return None };
                let error = answer.err().map_or(0, |fault| fault.0);
                Some([*userdata, u64::from(error) | (*tag & 0xff) << 16, 1, 0])
            });
            Some(ready.collect::<Vec<_>>())
                .filter(|ready| !ready.is_empty())
                .map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        for (index, event) in happened.iter().enumerate() {
            m.put_words(events + (index * EVENT) as u32, *event)?;
        }
        m.put_u32(out, happened.len())
    }
}
