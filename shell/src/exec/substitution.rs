//! Command and process substitution. These are the two places where expanding a word runs commands.

use std::sync::Arc;

use futures_lite::future;
use hermitsh_kernel::{Contents, Descriptor, Errno, Input, Status};

use super::Body;
use crate::shell::Shell;
use crate::state::{Flag, Flow, Run};
use crate::syntax::ast::{self, CommandKind, Direction, List, Part, Redirect, RedirectOperator, Word};
use crate::syntax::{Next, Parser};

/// The first descriptor that bash gives a process substitution. Further ones count down.
const FIRST_FD: u32 = 63;

/// If the list is only `<file`, as in `$(<file)`, the word that names the file.
fn lone_input(list: &List) -> Option<&Word> {
    let command = list.sole_command()?;
    match (&command.kind, &command.redirects[..]) {
        (
            CommandKind::Simple(simple),
            [
                Redirect {
                    descriptor: None | Some(ast::Descriptor::Number(0)),
                    operator: RedirectOperator::Read(word),
                },
            ],
        ) => (simple.words.is_empty() && simple.assignments.is_empty()).then_some(word),
        _ => None,
    }
}

impl Shell {
    /// Runs `$(…)` or backquotes, and returns the output without its final newlines and any NUL bytes.
    pub async fn command_output(&mut self, part: &Part) -> Run<Contents> {
        let mut _tree = None;
        let body = match part {
            Part::Command(list) => Body::List(list.clone()),
            Part::Backquoted(text) => {
                let mut parser = Parser::of(text.to_vec(), self.cx.line);
                match parser.next_command(self.syntax_options(), self.meter()) {
                    Ok(Next::Command(list)) if parser.rest().is_empty() => {
                        _tree = self.meter().charge_if_large(parser.tree_size() + text.len())?;
                        Body::List(Arc::new(list))
                    }
                    _ => Body::Text(text.to_vec()),
                }
            }
            _ => Body::Text(Vec::new()),
        };
        let (mut output, status) = match &body {
            Body::List(list) if let Some(file) = lone_input(list) => self.read_named(file).await?,
            _ => self.capture(body).await?,
        };
        (self.state.status, self.substitution_status) = (status, Some(status));
        if output.contains(&0) {
            self.complain(&[b"warning: command substitution: ignored null byte in input"]);
            output.bytes.retain(|&byte| byte != 0);
        }
        let end = output.iter().rposition(|&byte| byte != b'\n').map_or(0, |last| last + 1);
        output.bytes.truncate(end);
        Ok(output)
    }

    fn no_output(&self) -> Contents {
        Contents { bytes: Vec::new(), charge: self.meter().charge() }
    }

    /// Reads the file of `$(<file)`, which needs no subshell. Returns its contents and the substitution's
    /// status.
    async fn read_named(&mut self, file: &Word) -> Run<(Contents, Status)> {
        let Some(path) = self.redirection_word(file).await? else {
            return Ok((self.no_output(), Status::FAILURE));
        };
        let name = if path == b"-" { b"./-" } else { &path[..] };
        match future::or(self.killed(), async { Ok(self.p.read_file(name).await) }).await? {
            Ok(contents) => Ok((contents, Status::SUCCESS)),
            Err(Errno::EISDIR) => Ok((self.no_output(), Status::SUCCESS)),
            Err(errno) => {
                self.complain_or_exit(&[&path, b": ", errno.message().as_bytes()])?;
                Ok((self.no_output(), Status::FAILURE))
            }
        }
    }

    /// Runs `body` in a subshell, and returns its standard output and status.
    async fn capture(&mut self, body: Body) -> Run<(Contents, Status)> {
        self.flush_quietly().await;
        let (reader, writer) = Descriptor::pipe(self.meter());
        let mut child = self.subshell()?;
        child.p.set_fd(1, Some(writer));
        child.cx.trace_depth += 1;
        child.cx.loops = self.cx.loops;
        child.jobs.borrow_from(&self.jobs);
        if !self.has(Flag::InheritErrExit) {
            child.state.options.set(Flag::ErrExit, false);
        }
        let child = child.start(body);
        let output = future::or(self.killed(), async {
            Input::new(&self.p, reader).read_to_end(&mut self.p).await.map_err(|_| Flow::Abort)
        })
        .await?;
        Ok((output, self.wait_for(&child).await?.status()))
    }

    /// Starts `<(…)` or `>(…)`, and returns the `/dev/fd` path of the shell's end of its pipe.
    pub async fn process_substitution(&mut self, direction: Direction, list: &Arc<List>) -> Run<String> {
        self.flush_quietly().await;
        let Some(fd) = self.free_fd_below(FIRST_FD) else {
            return self.abort(&[b"cannot make pipe for process substitution: Too many open files"]);
        };
        let (reader, writer) = Descriptor::pipe(self.meter());
        let mut child = self.subshell()?;
        child.cx.trace_depth += 1;
        for &earlier in &self.substitution_fds {
            child.p.set_fd(earlier, None);
        }
        let ours = if direction == Direction::Read {
            child.p.set_fd(1, Some(writer));
            reader
        } else {
            child.p.set_fd(0, Some(reader));
            child.p.outlive_script(true);
            writer
        };
        let body = match lone_input(list) {
            Some(file) => Body::Text([b"command -p cat <", &file.raw[..]].concat()),
            None => Body::List(list.clone()),
        };
        let child = child.start(body);
        self.state.last_job = Some(child.pid());
        self.jobs.add_substitution(child);
        self.p.set_fd(fd, Some(ours));
        self.substitution_fds.push(fd);
        Ok(format!("/dev/fd/{fd}"))
    }

    /// The highest free descriptor from 10 to `top`, or else the lowest free one above `top`.
    pub(super) fn free_fd_below(&self, top: u32) -> Option<u32> {
        (10..=top).rev().chain(top..=hermitsh_kernel::MAX_FD).find(|&fd| self.p.fd(fd).is_err())
    }
}
