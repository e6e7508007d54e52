//! The ways in which a command can end other than by returning a status.

use hermitsh_kernel::{Signal, Status, Stop};

/// A jump out of the running command. It is passed up as an error until a loop, a function or the shell
/// itself handles it. Any message that explains it has already been queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// `break`, with the number of loops left to leave and the status of the `break` command.
    Break(u32, Status),
    /// `continue`, with the number of the loop to resume, counting outwards from 1, and the status of the
    /// `continue` command.
    Continue(u32, Status),
    Return(Status),
    Exit(Status),
    /// Abandons the whole command that was last read. The shell goes on with the next line: in
    /// `echo $((1/0)); echo a`, neither `echo` runs.
    Abort,
    /// An error that ends a non-interactive shell, such as `${x?}`. `bash -c` then exits with 127, and other
    /// shells with 1.
    Fatal,
    /// A fatal signal that was caught only so that the EXIT trap can run.
    Killed(Signal),
    /// The process has been replaced by a program, as with `exec`, and the program ended with this status.
    Replaced(Status),
    /// A limit or a cancellation has stopped the process. Nothing may handle this.
    Stop,
}

/// The result of running a piece of a script: a value, by default a status, or a jump out of it.
pub type Run<T = Status> = Result<T, Flow>;

impl From<Stop> for Flow {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

/// Turns [`Flow::Abort`] into `Ok(None)`. It is for commands such as `let`, where an error only fails the
/// command.
pub fn recover<T>(result: Run<T>) -> Run<Option<T>> {
    match result {
        Err(Flow::Abort) => Ok(None),
        other => other.map(Some),
    }
}
