//! What the shell itself writes: messages, traces and the output of builtins.
//!
//! Writing can block, and most of the interpreter cannot await. So text is queued with the descriptor that it
//! is meant for, and the queue is emptied before anything else could be seen to happen.

use hermitsh_kernel::{Charge, Descriptor, Errno, Notice, NoticeKind, Status};

use super::{Origin, Shell};
use crate::state::{Flag, Flow, Run};

/// Less than this is not worth charging for.
const SMALL: usize = 4096;

#[derive(Default)]
pub struct Outbox {
    /// Text for any descriptor, with whether it is a builtin's output. It comes before `stdout`.
    pieces: Vec<(Descriptor, Vec<u8>, bool)>,
    stdout: Vec<u8>,
    bytes: usize,
    charge: Option<Charge>,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }
}

impl Shell {
    /// Accounts for `bytes` more in the queue. If they do not fit, the call has ended and they are dropped.
    fn make_room(&mut self, bytes: usize) -> bool {
        self.outbox.bytes += bytes + 1;
        self.meter().is_due(bytes / 64);
        let Outbox { bytes, charge, .. } = &mut self.outbox;
        *bytes < SMALL || charge.get_or_insert_with(|| self.p.meter().charge()).set(*bytes).is_ok()
    }

    /// Queues standard output.
    pub fn print(&mut self, parts: &[&[u8]]) {
        if self.make_room(parts.iter().map(|part| part.len()).sum()) {
            parts.iter().for_each(|part| self.outbox.stdout.extend_from_slice(part));
        }
    }

    pub fn println(&mut self, line: impl AsRef<[u8]>) {
        self.print(&[line.as_ref(), b"\n"]);
    }

    /// Queues text for another descriptor, if that is open.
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

    /// What messages start with: the file being run, or else `$0`.
    pub fn error_source(&self) -> &[u8] {
        self.cx.frames.first().map_or(&self.state.zero, |frame| &frame.source)
    }

    /// Queues `bash: line N: ` and a message.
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

    /// Complains in the name of the running builtin, and gives status 1.
    pub fn fail(&mut self, parts: &[&[u8]]) -> Status {
        let name: &[&[u8]] = if self.builtin.is_empty() { &[] } else { &[self.builtin.as_bytes(), b": "] };
        self.complain(&[name, parts].concat());
        Status::FAILURE
    }

    pub fn fail_with(&mut self, subject: &[u8], errno: Errno) -> Status {
        self.fail(&[subject, b": ", errno.message().as_bytes()])
    }

    pub fn not_an_identifier(&mut self, name: &[u8]) -> Status {
        self.fail(&[b"`", name, b"': not a valid identifier"])
    }

    /// Complains, and gives up the current command.
    pub fn abort<T>(&mut self, parts: &[&[u8]]) -> Run<T> {
        self.complain(parts);
        Err(self.aborted())
    }

    /// What follows a bad expansion or assignment. Unlike bad arithmetic, under errexit it ends the shell.
    pub fn aborted(&self) -> Flow {
        if self.has(Flag::ErrExit) { Flow::Exit(Status::FAILURE) } else { Flow::Abort }
    }

    /// After some errors bash drops all the input that it has read, which for `-c` is the whole script.
    pub fn discarding(&self, flow: Flow) -> Flow {
        let is_all = flow == Flow::Abort && self.cx.origin == Origin::String && !self.cx.is_session;
        if is_all { Flow::Exit(Status::FAILURE) } else { flow }
    }

    /// Refuses something that bash has, by name and with a notice.
    pub fn unsupported(&mut self, what: &str) -> Status {
        let name = if self.builtin.is_empty() { "bash" } else { self.builtin };
        self.p.notice(Notice::new(NoticeKind::Unsupported, format!("{name}: {what} is not supported")));
        self.fail(&[what.as_bytes(), b" is not supported"]);
        Status(2)
    }

    /// Writes what is queued. Only a failure of standard output is an error.
    #[inline]
    pub async fn flush(&mut self) -> Result<(), Errno> {
        if self.outbox.bytes == 0 { Ok(()) } else { Box::pin(self.write_queue()).await }
    }

    /// Writes what is queued, where there is no command to blame for a failure.
    #[inline]
    pub async fn settle(&mut self) {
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
