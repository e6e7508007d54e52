//! Sending and taking signals, and the process table.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use super::Process;
use crate::{Disposition, Errno, Meter, Pid, ProcessInfo, Signal, lock};

impl Meter {
    #[inline]
    fn pending_signal(&self) -> Option<Signal> {
        Signal::new(self.0.pending.load(Relaxed).trailing_zeros() as u8 + 1)
    }

    /// Takes the process's lowest caught signal, if it is `wanted`. This is for a wait during which the [`Process`] is
    /// borrowed.
    pub fn take_signal_if(&self, wanted: impl FnOnce(Signal) -> bool) -> Option<Signal> {
        let signal = self.pending_signal().filter(|&signal| wanted(signal))?;
        self.0.pending.fetch_and(!signal.bit(), Relaxed);
        Some(signal)
    }
}

impl Process {
    /// What a signal does to this process.
    pub fn disposition(&self, signal: Signal) -> Disposition {
        self.meter.0.disposition(signal)
    }

    /// Sets what a signal does to this process.
    pub fn set_disposition(&self, signal: Signal, disposition: Disposition) {
        let control = &self.meter.0;
        for (mask, member) in [(&control.ignored, Disposition::Ignore), (&control.caught, Disposition::Catch)]
        {
            let others = mask.load(Relaxed) & !signal.bit();
            mask.store(if disposition == member { others | signal.bit() } else { others }, Relaxed);
        }
    }

    /// Sets whether this process catches STOP. One that stands for a real program must go on holding that to the
    /// limits.
    pub fn catch_stop(&self, on: bool) {
        self.meter.0.catches_stop.store(on, Relaxed);
    }

    /// The lowest caught signal that has arrived and not been taken.
    #[inline]
    pub fn pending_signal(&self) -> Option<Signal> {
        self.meter.pending_signal()
    }

    /// Takes the signal that [`Process::pending_signal`] gives.
    pub fn take_signal(&self) -> Option<Signal> {
        self.meter.take_signal_if(|_| true)
    }

    /// Whether a signal that was just taken was sent to the whole process group. Asking clears the answer.
    pub fn was_for_group(&self, signal: Signal) -> bool {
        self.meter.0.pending_for_group.fetch_and(!signal.bit(), Relaxed) & signal.bit() != 0
    }

    /// Waits until a caught signal is pending, and leaves it pending.
    pub async fn signalled(&self) -> Signal {
        // Delivery wakes the process, so no waker is registered here.
        std::future::poll_fn(|_| self.pending_signal().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// Signals a process of this call; without a signal, only checks that it exists.
    pub async fn kill(&self, pid: Pid, signal: Option<Signal>) -> Result<(), Errno> {
        let target = lock(&self.call().processes).get(&pid).cloned().ok_or(Errno::ESRCH)?;
        if let Some(signal) = signal {
            target.deliver(signal);
        }
        self.meter.halt_if_stopped().await;
        Ok(())
    }

    /// Signals every process of a group in this call; without a signal, only checks that the group exists.
    pub async fn kill_group(&self, group: Pid, signal: Option<Signal>) -> Result<(), Errno> {
        let table = lock(&self.call().processes).clone();
        let members: Vec<_> = table.values().filter(|member| member.info().group == group).collect();
        if let Some(signal) = signal {
            for member in &members {
                member.pending_for_group.fetch_or(signal.bit(), Relaxed);
                member.deliver(signal);
            }
        }
        self.meter.halt_if_stopped().await;
        if members.is_empty() { Err(Errno::ESRCH) } else { Ok(()) }
    }

    /// The id of the process's group.
    pub fn group(&self) -> Pid {
        lock(&self.meter.0.details).group
    }

    /// Makes the process the leader of a new process group.
    pub fn lead_group(&self) {
        self.join_group(self.pid());
    }

    /// Moves this process to the group that `leader` leads.
    pub fn join_group(&self, leader: Pid) {
        lock(&self.meter.0.details).group = leader;
    }

    /// Arranges for `signal` to end this process and its later descendants at a monotonic time, if it is fatal to them.
    ///
    /// The caller must also send the signal itself. The alarm only covers synchronous work, during which the sender
    /// cannot run.
    pub fn set_alarm(&self, due: Duration, signal: Signal) {
        let alarm = &mut lock(&self.meter.0.details).alarm;
        *alarm = Some(alarm.map_or((due, signal), |earlier| earlier.min((due, signal))));
    }

    /// The processes of this call, oldest first.
    pub fn processes(&self) -> Vec<ProcessInfo> {
        lock(&self.call().processes).values().map(|control| control.info()).collect()
    }
}
