//! Signals. A program says which it catches, and takes each when it is ready to run the handler.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use futures_lite::future::or;
use hermitsh_kernel::{Disposition, Errno, Signal};

use crate::abi::Answer;
use crate::guest::Guest;
use crate::memory::Memory;
use crate::program::{Program, Thread};

impl Guest {
    pub async fn signal_ignored(&self, m: &mut Memory<'_>, out: u32) -> Answer {
        let ignored = Signal::all().filter(|&signal| self.p.disposition(signal) == Disposition::Ignore);
        m.put_words(out, [ignored.map(Signal::bit).sum()])
    }

    pub async fn signal_take(&self, m: &mut Memory<'_>, out: u32) -> Answer {
        m.put_u32(out, self.p.take_signal().map_or(0, |signal| signal.number().into()))
    }
}

impl Thread {
    pub async fn signal_set(&mut self, _: &mut Memory<'_>, caught: u64, ignored: u64, stack: u32) -> Answer {
        let guest = self.guest.lock().await;
        for signal in Signal::all() {
            let disposition = match signal.bit() {
                bit if caught & bit != 0 => Disposition::Catch,
                bit if ignored & bit != 0 => Disposition::Ignore,
                _ => Disposition::Default,
            };
            guest.p.set_disposition(signal, disposition);
        }
        if !self.is_making_child() {
            self.program.state().handler_stack = stack;
        }
        Ok(())
    }

    /// Ends the main thread's present or next wait.
    pub async fn signal_interrupt(&mut self, _: &mut Memory<'_>) -> Answer {
        self.program.state().is_interrupted = true;
        futures_lite::future::yield_now().await;
        Ok(())
    }

    /// `target` is as for `kill`: a process, or with a minus sign a group. Signal 0 only checks that it exists.
    pub async fn signal_send(&mut self, _: &mut Memory<'_>, target: i32, number: u32) -> Answer {
        let signal = match number {
            0 => None,
            _ => Some(u8::try_from(number).ok().and_then(Signal::new).ok_or(Errno::EINVAL)?),
        };
        let (p, id) = (self.p(), target.unsigned_abs());
        let sent = match target {
            1.. => p.kill(id, signal).await,
            0 => p.kill_group(p.group(), signal).await,
            -1 => Err(Errno::EPERM),
            _ => p.kill_group(id, signal).await,
        };
        // A child exists until it is waited for.
        let state = self.program.state();
        let is_child =
            state.children.iter().any(|one| id == if target > 0 { one.child.pid() } else { one.group });
        Ok(if is_child { Ok(()) } else { sent }?)
    }

    /// Reads the alarm, and sets it unless `wanted` is null. Each record is an interval and a delay, in nanoseconds.
    pub async fn signal_alarm(&mut self, m: &mut Memory<'_>, wanted: u32, out: u32) -> Answer {
        let (now, mut state) = (self.p().monotonic(), self.program.state());
        let found =
            state.alarm.map(|(due, interval)| [interval, due.saturating_sub(now)]).unwrap_or_default();
        if wanted != 0 {
            let [interval, delay] = m.get_words(wanted)?.map(Duration::from_nanos);
            state.alarm = (!delay.is_zero()).then(|| (now.saturating_add(delay), interval));
        }
        m.put_words(out, found.map(|time| time.as_nanos() as u64))
    }
}

impl Program {
    /// Sends the program SIGALRM and SIGCHLD as they fall due. It must be polled after each turn of the threads.
    pub async fn send_signals<T>(&self) -> T {
        loop {
            let alarm = self.state().alarm;
            let rings = async {
                let Some((due, interval)) = alarm else { return std::future::pending().await };
                self.p.sleep_until(due).await;
                let next =
                    (!interval.is_zero()).then(|| (self.p.monotonic().saturating_add(interval), interval));
                self.state().alarm = next;
                Some(Signal::ALRM)
            };
            let changes = poll_fn(|cx| {
                let mut state = self.state();
                if state.alarm != alarm {
                    return Poll::Ready(None);
                }
                let mut unannounced = state.children.iter_mut().filter(|one| !one.is_announced);
                let Some(ended) = unannounced.find(|one| one.child.poll_exit(cx).is_ready()) else {
                    return Poll::Pending;
                };
                ended.is_announced = true;
                state.parents.drain(..).for_each(Waker::wake);
                Poll::Ready(Some(Signal::CHLD))
            });
            let signal = or(changes, rings).await;
            // The process is its own target, so it exists.
            let _ = self.p.kill(self.p.pid(), signal).await;
        }
    }
}
