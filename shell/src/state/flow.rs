//! The ways that a command can end other than with a status.

use hermitsh_kernel::{Signal, Status, Stop};

/// Unwinds until something catches it. Any message has been queued already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Leave this many loops, the last with this status.
    Break(u32, Status),
    Continue(u32, Status),
    Return(Status),
    Exit(Status),
    /// Give up the command that was last read and go on with the next line, as after `$((1/0))`.
    Abort,
    /// An error that ends a non-interactive shell, such as `${x?}`. `bash -c` exits with 127, others with 1.
    Fatal,
    /// A fatal signal that was caught only so that the EXIT trap can run.
    Killed(Signal),
    /// The process has become another program, which ended with this status.
    Replaced(Status),
    /// The meter has stopped the process.
    Stop,
}

pub type Run<T = Status> = Result<T, Flow>;

impl From<Stop> for Flow {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

/// Turns an abort into `None`, for the commands that only fail where an expansion would abort.
pub fn recover<T>(result: Run<T>) -> Run<Option<T>> {
    match result {
        Err(Flow::Abort) => Ok(None),
        other => other.map(Some),
    }
}
