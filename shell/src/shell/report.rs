//! What the shell itself writes: messages, traces and the output of builtins.
//!
//! Writing can block, and most of the interpreter cannot await. So text is queued with the descriptor that it
//! is meant for. The queue must be flushed before any other effect can be observed: before a child starts, a
//! file is opened or input is read, and at the end of each command.

use hermitsh_kernel::{Charge, Descriptor, Errno, Notice, NoticeKind, Status};

use super::{Origin, Shell};
use crate::state::{Flag, Flow, Run, recover};

/// A queue of fewer bytes than this is not charged for, and a buffer of this size is kept for reuse.
const SMALL: usize = 4096;

/// The text that the shell has queued and not yet written.
#[derive(Default)]
pub struct Outbox {
    /// Text with its descriptor, and whether it is standard output, for which a failed write is an error. All
    /// of it is written before `stdout`.
    pieces: Vec<(Descriptor, Vec<u8>, bool)>,
    /// The standard output that was queued after the last of `pieces`.
    stdout: Vec<u8>,
    /// The size to charge for the queue. It is 0 only if nothing is queued.
    bytes: usize,
    charge: Option<Charge>,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }
}

impl Shell {
    /// Charges for `bytes` more in the queue. Returns false if the memory limit has ended the call, and the
    /// text should be dropped.
    fn make_room(&mut self, bytes: usize) -> bool {
        self.outbox.bytes += bytes + 1;
        self.meter().is_due(bytes / 64);
        let Outbox { bytes, charge, .. } = &mut self.outbox;
        *bytes < SMALL || charge.get_or_insert_with(|| self.p.meter().charge()).set(*bytes).is_ok()
    }

    /// Queues the parts for standard output.
    pub fn print(&mut self, parts: &[&[u8]]) {
        if self.make_room(parts.iter().map(|part| part.len()).sum()) {
            parts.iter().for_each(|part| self.outbox.stdout.extend_from_slice(part));
        }
    }

    pub fn println(&mut self, line: impl AsRef<[u8]>) {
        self.print(&[line.as_ref(), b"\n"]);
    }

    /// Queues text for the file that `fd` refers to now. If `fd` is closed, the text is dropped.
    pub fn print_to(&mut self, fd: u32, text: Vec<u8>) {
        let Ok(descriptor) = self.p.fd(fd).cloned() else { return };
        if let (false, Ok(stdout)) = (self.outbox.stdout.is_empty(), self.p.fd(1)) {
            let earlier = std::mem::take(&mut self.outbox.stdout);
            self.outbox.pieces.push((stdout.clone(), earlier, true));
        }
        if self.make_room(text.len() + 64) {
            self.outbox.pieces.push((descriptor, text, false));
        }
    }

    /// The name that starts a message: the file being run, or else `$0`.
    pub fn error_source(&self) -> &[u8] {
        self.cx.frames.first().map_or(&self.state.zero, |frame| &frame.source)
    }

    /// Queues a line for standard error: `bash: line N: ` and the parts.
    pub fn complain(&mut self, parts: &[&[u8]]) {
        let mut text = match (self.cx.origin, self.has(Flag::GnuErrFmt)) {
            (Origin::Program, _) => Vec::new(),
            (_, true) => [self.error_source(), format!(":{}: ", self.cx.line).as_bytes()].concat(),
            _ if self.cx.line == 0 => [self.error_source(), b": "].concat(),
            _ => [self.error_source(), format!(": line {}: ", self.cx.line).as_bytes()].concat(),
        };
        parts.iter().for_each(|part| text.extend_from_slice(part));
        text.push(b'\n');
        self.print_to(2, text);
    }

    /// Queues an error message that starts with the running builtin's name, and returns status 1.
    pub fn fail(&mut self, parts: &[&[u8]]) -> Status {
        let name: &[&[u8]] = if self.builtin.is_empty() { &[] } else { &[self.builtin.as_bytes(), b": "] };
        self.complain(&[name, parts].concat());
        Status::FAILURE
    }

    /// Queues `subject: ` and the errno's text as the running builtin's error, and returns status 1.
    pub fn fail_with(&mut self, subject: &[u8], errno: Errno) -> Status {
        self.fail(&[subject, b": ", errno.message().as_bytes()])
    }

    /// Reports an invalid variable name, and returns status 1.
    pub fn not_an_identifier(&mut self, name: &[u8]) -> Status {
        self.fail(&[b"`", name, b"': not a valid identifier"])
    }

    /// Reports an error in an expansion or assignment, and returns the jump that abandons the command.
    pub fn abort<T>(&mut self, parts: &[&[u8]]) -> Run<T> {
        self.complain(parts);
        Err(self.expansion_failure())
    }

    /// The jump that follows a bad expansion or assignment. It abandons the command, or under errexit ends
    /// the shell. Bad arithmetic differs: after `set -e; echo $((1/0))`, the next line still runs.
    pub fn expansion_failure(&self) -> Flow {
        if self.has(Flag::ErrExit) && !self.cx.in_tested_eval {
            Flow::Exit(Status::FAILURE)
        } else {
            Flow::Abort
        }
    }

    /// Reports an error that a command survives, such as a bad subscript. Under errexit it ends the shell, even in a
    /// condition: `set -e; a=(); echo "${a[-1]}" || :` exits.
    pub fn complain_or_exit(&mut self, parts: &[&[u8]]) -> Run<()> {
        recover(self.abort::<()>(parts)).map(drop)
    }

    /// Turns an abort into an exit if the script is that of `bash -c`. After some errors bash discards all
    /// the input that it has read, and with `-c` that is the whole script. `shift 1 2` is such an error.
    pub fn escalate_abort(&self, flow: Flow) -> Flow {
        let is_all = flow == Flow::Abort && self.cx.origin == Origin::String && !self.cx.is_session;
        if is_all { Flow::Exit(Status::FAILURE) } else { flow }
    }

    /// Refuses a feature of bash that is not implemented, with a message and a notice that name it. Returns
    /// status 2.
    pub fn unsupported(&mut self, what: &str) -> Status {
        let name = if self.builtin.is_empty() { "bash" } else { self.builtin };
        self.p.notice(Notice::new(NoticeKind::Unsupported, format!("{name}: {what} is not supported")));
        self.fail(&[what.as_bytes(), b" is not supported"]);
        Status(2)
    }

    /// Writes the queued text. Only a failure to write standard output is an error.
    #[inline]
    pub async fn flush(&mut self) -> Result<(), Errno> {
        if self.outbox.bytes == 0 { Ok(()) } else { Box::pin(self.write_queue()).await }
    }

    /// Writes the queued text and ignores any failure. It is for the places where no builtin could report
    /// one.
    #[inline]
    pub async fn flush_quietly(&mut self) {
        let _ = self.flush().await;
    }

    async fn write_queue(&mut self) -> Result<(), Errno> {
        let mut result = Ok(());
        for (descriptor, text, is_output) in std::mem::take(&mut self.outbox.pieces) {
            let written = descriptor.write(&self.p, &text).await;
            result = if is_output { result.and(written) } else { result };
        }
        if !self.outbox.stdout.is_empty() {
            result = result.and(match self.p.fd(1) {
                Ok(stdout) => stdout.write(&self.p, &self.outbox.stdout).await,
                Err(errno) => Err(errno),
            });
        }
        self.outbox.stdout.clear();
        self.outbox.stdout.shrink_to(SMALL);
        (self.outbox.bytes, self.outbox.charge) = (0, None);
        result
    }
}
