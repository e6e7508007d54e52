//! Waiting for a time, or for input.

use std::future::{pending, poll_fn};
use std::task::Poll;
use std::time::Duration;

use hermitsh_kernel::{BoxFuture, Descriptor, Errno, Process};

use crate::abi::Answer;
use crate::guest::{Guest, Handle};
use crate::memory::Memory;
use crate::program::Thread;

const MOST_SUBSCRIPTIONS: u32 = 4096;
const SUBSCRIPTION: usize = 48;
const EVENT: usize = 32;

const CLOCK: u8 = 0;
const READ: u8 = 1;
const WRITE: u8 = 2;
const ABSOLUTE: u64 = 1;

/// The events of `poll`.
const POLL_IN: u16 = 1;
const POLL_OUT: u16 = 4;
const POLL_ERROR: u16 = 8;
const POLL_HANG_UP: u16 = 16;
const POLL_INVALID: u16 = 32;

/// Waits until one of the events that are `wanted` of a stream has happened, and gives those that have.
async fn events(p: &Process, descriptor: &Descriptor, wanted: u16) -> u16 {
    let mut reading = Box::pin(descriptor.readable(p));
    let mut writing = Box::pin(descriptor.writable());
    let mut breaking = Box::pin(descriptor.broken());
    poll_fn(|cx| {
        let mut found = 0;
        if wanted & POLL_IN != 0 && descriptor.can_read() && reading.as_mut().poll(cx).is_ready() {
            found |= match descriptor.socket() {
                Some(_) if descriptor.is_broken() => POLL_IN | POLL_HANG_UP,
                None if descriptor.is_exhausted() => POLL_HANG_UP,
                _ => POLL_IN,
            };
        }
        if wanted & POLL_OUT != 0 && descriptor.can_write() && writing.as_mut().poll(cx).is_ready() {
            found |= if descriptor.is_broken() { POLL_OUT | POLL_ERROR } else { POLL_OUT };
        }
        // This is reported whatever is wanted. It is how asyncio learns that a child has closed its input.
        if descriptor.socket().is_none() && descriptor.can_write() && breaking.as_mut().poll(cx).is_ready() {
            found |= POLL_ERROR;
        }
        if found == 0 { Poll::Pending } else { Poll::Ready(found) }
    })
    .await
}

impl Thread {
    /// `poll`, until a monotonic time in nanoseconds.
    pub async fn fd_poll(
        &mut self,
        m: &mut Memory<'_>,
        at: u32,
        count: u32,
        deadline: u64,
        out: u32,
    ) -> Answer {
        if count > MOST_SUBSCRIPTIONS {
            return Err(Errno::EINVAL.into());
        }
        let mut records = m.get(at, count as usize * 8)?;
        let (p, guest) = (self.p(), self.guest.lock().await);
        let waits = records.as_chunks().0.iter().map(|&[a, b, c, d, e, f, _, _]| {
            let (fd, wanted) = (i32::from_le_bytes([a, b, c, d]), u16::from_le_bytes([e, f]));
            let handle = guest.handle(fd.cast_unsigned()).cloned();
            Box::pin(async move {
                match handle {
                    _ if fd < 0 => pending().await,
                    Err(_) => POLL_INVALID,
                    Ok(Handle::Directory(_)) => POLL_IN | POLL_OUT,
                    Ok(Handle::Stream(stream)) => events(p, &stream.descriptor, wanted).await,
                }
            })
        });
        let mut waits: Vec<_> = waits.collect();
        drop(guest);
        // A program that polls in a loop must let others run.
        futures_lite::future::yield_now().await;
        let any = poll_fn(|cx| {
            let polls = waits.iter_mut().map(|wait| wait.as_mut().poll(cx));
            let found: Vec<_> =
                polls.map(|poll| if let Poll::Ready(found) = poll { found } else { 0 }).collect();
            if found.iter().all(|&found| found == 0) { Poll::Pending } else { Poll::Ready(found) }
        });
        let found = self.wait_until(deadline, any).await?.unwrap_or_else(|| vec![0; count as usize]);
        for (record, found) in records.chunks_mut(8).zip(&found) {
            record[6..].copy_from_slice(&found.to_le_bytes());
        }
        m.put(at, &records)?;
        m.put_u32(out, found.iter().filter(|&&found| found != 0).count())
    }
}

impl Guest {
    /// Completes when the subscription's event has happened.
    async fn event(&self, [_, tag, subject, timeout, _, flags]: [u64; 6]) -> Answer {
        match tag as u8 {
            CLOCK => {
                let now = self.clock(subject as u32)?;
                let wait = if flags & ABSOLUTE != 0 { timeout.saturating_sub(now) } else { timeout };
                self.p.sleep_until(self.p.monotonic().saturating_add(Duration::from_nanos(wait))).await;
            }
            READ => self.stream(subject as u32)?.descriptor.readable(&self.p).await?,
            WRITE => self.stream(subject as u32)?.descriptor.writable().await,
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
        m.check(events, count as usize * EVENT)?;
        let bytes = m.get(at, count as usize * SUBSCRIPTION)?;
        let subscriptions =
            bytes.as_chunks().0.as_chunks::<6>().0.iter().map(|fields| fields.map(u64::from_le_bytes));
        let mut waits: Vec<(_, BoxFuture<Answer>)> =
            subscriptions.map(|fields| (fields, Box::pin(self.event(fields)) as _)).collect();
        let happened = poll_fn(|cx| {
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
