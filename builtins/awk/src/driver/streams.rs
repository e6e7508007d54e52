//! Redirections: the files and commands that `print` and `getline` name, and `system`.

use std::task::Poll;

use bstr::ByteSlice;
use foldhash::fast::FixedState;
use hermitsh_kernel::{Child, Descriptor, Errno, Exit, Input, OpenOptions, Output};
use indexmap::IndexMap;

use super::Driver;
use super::failures::{Failure, next_chunk};
use crate::names::Special;
use crate::reader::Reader;
use crate::string::Str;
use crate::syntax::ast::Redirect;
use crate::value::Value;
use crate::vm::{Result, fatal};

/// One name may be open in several ways at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    WriteFile,
    ReadFile,
    WritePipe,
    ReadPipe,
    Coprocess,
}

impl Use {
    const ALL: [Self; 5] =
        [Self::WriteFile, Self::ReadFile, Self::WritePipe, Self::ReadPipe, Self::Coprocess];
}

#[derive(Default)]
struct Stream {
    output: Option<Output>,
    input: Option<(Input, Reader)>,
    child: Option<Child>,
    /// The standard output that the child inherited.
    inherited: Option<Descriptor>,
}

#[derive(Default)]
pub struct Streams {
    /// Oldest first.
    open: IndexMap<(Str, Use), Stream, FixedState>,
    /// The names by which standard output has been printed to, and not closed since.
    stdout_names: Vec<Str>,
    line: Vec<u8>,
}

impl Streams {
    /// Whether a command that is still open has `descriptor` as its standard output.
    pub fn feeds(&self, descriptor: &Descriptor) -> bool {
        self.open.values().filter_map(|stream| stream.inherited.as_ref()).any(|its| its.is_same(descriptor))
    }

    pub fn footprint(&self) -> usize {
        let readers = self.open.values().filter_map(|stream| Some(stream.input.as_ref()?.1.footprint()));
        self.open.len() * 512 + readers.sum::<usize>()
    }
}

fn is_stdout(name: &[u8]) -> bool {
    matches!(name, b"/dev/stdout" | b"/dev/fd/1" | b"-")
}

/// The descriptor that gawk takes a name for, rather than open it afresh.
fn inherited(name: &[u8]) -> Option<u32> {
    if name == b"/dev/stderr" { Some(2) } else { name.strip_prefix(b"/dev/fd/")?.to_str().ok()?.parse().ok() }
}

fn operator(redirect: Redirect) -> &'static str {
    match redirect {
        Redirect::File => ">",
        Redirect::Append => ">>",
        Redirect::Pipe => "|",
        Redirect::Coprocess => "|&",
    }
}

impl Driver<'_> {
    fn pop_name(&mut self, operator: &str) -> Result<Str> {
        let name = self.machine.pop_text()?;
        if name.is_empty() {
            return fatal(format!("expression for `{operator}' redirection has null string value"));
        }
        Ok(name)
    }

    pub(super) async fn print(&mut self, formatted: bool, arguments: u32, redirect: Redirect) -> Result<()> {
        let name = self.pop_name(operator(redirect))?;
        self.streams.line.clear();
        self.machine.print(&mut self.streams.line, formatted, arguments)?;
        let how = match redirect {
            Redirect::File | Redirect::Append if is_stdout(&name) => {
                self.machine.output.extend_from_slice(&self.streams.line);
                if !self.streams.stdout_names.contains(&name) {
                    self.streams.stdout_names.push(name);
                }
                return Ok(());
            }
            Redirect::File | Redirect::Append => Use::WriteFile,
            Redirect::Pipe => Use::WritePipe,
            Redirect::Coprocess => Use::Coprocess,
        };
        let key = (name, how);
        let index = match self.streams.open.get_index_of(&key) {
            Some(index) => index,
            None => {
                let stream = match how {
                    Use::WriteFile => match self.create(&key.0, redirect == Redirect::Append).await? {
                        Some(stream) => stream,
                        None => return Ok(()),
                    },
                    _ => self.start(&key.0, how).await?,
                };
                self.streams.open.insert_full(key.clone(), stream).0
            }
        };
        let Some(output) = &mut self.streams.open[index].output else {
            let message = "print: attempt to write to closed write end of two-way pipe";
            return self.fail_unless_allowed(&key.0, Errno::EBADF, message.into());
        };
        let written = match inherited(&key.0) {
            Some(2) => output.descriptor().write(self.p, &self.streams.line).await,
            _ => output.write(self.p, &self.streams.line).await,
        };
        written.or_else(|errno| self.fail_to_write(&key.0, errno))
    }

    /// Gives `None` after a failure that the program goes on from.
    async fn create(&mut self, name: &[u8], append: bool) -> Result<Option<Stream>> {
        let descriptor = match inherited(name) {
            Some(fd) => self.p.fd(fd).cloned(),
            None => self.p.open(name, if append { OpenOptions::APPEND } else { OpenOptions::WRITE }).await,
        };
        self.machine.usage.allocate(size_of::<Stream>())?;
        match descriptor {
            Ok(descriptor) => {
                Ok(Some(Stream { output: Some(Output::new(self.p, descriptor)), ..Stream::default() }))
            }
            Err(errno) => {
                let message = format!("cannot redirect to `{}': {errno}", name.as_bstr());
                self.fail_unless_allowed(name, errno, message).map(|()| None)
            }
        }
    }

    async fn start(&mut self, command: &[u8], how: Use) -> Result<Stream> {
        if how == Use::WritePipe {
            self.flush_all().await?;
        }
        self.export()?;
        let (mut child, mut stream) = (self.p.fork()?, Stream::default());
        if how != Use::ReadPipe {
            let (reading, writing) = Descriptor::pipe(self.p.meter());
            child.set_fd(0, Some(reading));
            stream.output = Some(Output::new(self.p, writing));
        }
        if how != Use::WritePipe {
            let (reading, writing) = Descriptor::pipe(self.p.meter());
            child.set_fd(1, Some(writing));
            stream.input = Some((Input::new(self.p, reading), Reader::open()));
        } else {
            stream.inherited = self.p.fd(1).ok().cloned();
        }
        stream.child = Some(self.p.spawn_shell(child, command).await?);
        Ok(stream)
    }

    pub(super) async fn getline(&mut self, redirect: Redirect) -> Result<()> {
        let (how, operator) = match redirect {
            Redirect::Pipe => (Use::ReadPipe, "|"),
            Redirect::Coprocess => (Use::Coprocess, "|&"),
            Redirect::File | Redirect::Append => (Use::ReadFile, "<"),
        };
        let key = (self.pop_name(operator)?, how);
        let (status, record) = match self.next_record(&key).await? {
            Ok(Some(record)) => (1.0, record),
            Ok(None) => (0.0, Value::Unassigned),
            Err(failure) => {
                self.set_errno(failure)?;
                let may_retry =
                    failure == Failure::TimedOut && self.setting(Some(&key.0), "RETRY")?.is_some();
                (if may_retry { -2.0 } else { -1.0 }, Value::Unassigned)
            }
        };
        self.machine.push(Value::Number(status));
        self.machine.push(record);
        Ok(())
    }

    async fn next_record(&mut self, key: &(Str, Use)) -> Result<std::result::Result<Option<Value>, Failure>> {
        let index = match self.streams.open.get_index_of(key) {
            Some(index) => index,
            None => {
                let stream = match key.1 {
                    Use::ReadFile => match self.open_input(&key.0).await {
                        Ok(input) => Stream { input: Some((input, Reader::open())), ..Stream::default() },
                        Err(errno) => return Ok(Err(errno.into())),
                    },
                    how => self.start(&key.0, how).await?,
                };
                self.streams.open.insert_full(key.clone(), stream).0
            }
        };
        if let Some(output) = &mut self.streams.open[index].output
            && let Err(errno) = output.flush(self.p).await
        {
            return Ok(Err(errno.into()));
        }
        while let Some((_, reader)) = &mut self.streams.open[index].input {
            if let Poll::Ready(record) = self.machine.read_from(reader)? {
                return Ok(Ok(record));
            }
            let patience = self.patience(&key.0)?;
            let Some((input, reader)) = &mut self.streams.open[index].input else { break };
            let chunk = match next_chunk(self.p, input, patience).await {
                Ok(chunk) => chunk,
                Err(failure) => return Ok(Err(failure)),
            };
            self.machine.usage.allocate(chunk.len())?;
            self.machine.usage.meter.admit(reader.footprint() + chunk.len())?;
            reader.feed(chunk);
        }
        let message = "getline: attempt to read from closed read end of two-way pipe";
        self.fail_unless_allowed(&key.0, Errno::EBADF, message.into()).map(|()| Err(Errno::EBADF.into()))
    }

    pub(super) async fn flush_stdout(&mut self) -> Result<()> {
        self.pass_output().await?;
        Ok(self.p.flush().await?)
    }

    /// Flushes the outputs that `wanted` picks, and says whether there were any.
    async fn flush_some(&mut self, wanted: impl Fn(&[u8]) -> bool) -> Result<bool> {
        let mut found = false;
        let mut failures = Vec::new();
        for ((name, _), stream) in &mut self.streams.open {
            if let Some(output) = stream.output.as_mut().filter(|_| wanted(name)) {
                failures.extend(output.flush(self.p).await.err().map(|errno| (name.clone(), errno)));
                found = true;
            }
        }
        failures.into_iter().try_for_each(|(name, errno)| self.fail_to_write(&name, errno))?;
        Ok(found)
    }

    async fn flush_all(&mut self) -> Result<()> {
        self.flush_stdout().await?;
        self.flush_some(|_| true).await.map(drop)
    }

    pub(super) async fn fflush(&mut self, name: Option<&Value>) -> Result<f64> {
        let name = self.machine.text(name.unwrap_or(&Value::Unset))?;
        if name.is_empty() {
            self.flush_all().await?;
        } else if is_stdout(&name) {
            self.flush_stdout().await?;
        } else if !self.flush_some(|open| *open == *name).await? && inherited(&name) != Some(2) {
            self.machine
                .warn(format!("fflush: `{}' is not an open file, pipe or co-process", name.as_bstr()));
            return self.show_warnings().await.map(|()| -1.0);
        }
        Ok(0.0)
    }

    pub(super) async fn close(&mut self, arguments: &[Value]) -> Result<f64> {
        let name = self.machine.text(&arguments[0])?;
        let end = self.machine.text(arguments.get(1).unwrap_or(&Value::Unset))?;
        let newest =
            Use::ALL.iter().filter_map(|&how| self.streams.open.get_index_of(&(name.clone(), how))).max();
        let Some(index) = newest else {
            if let Some(at) = self.streams.stdout_names.iter().position(|used| *used == name) {
                self.streams.stdout_names.remove(at);
                return self.flush_stdout().await.map(|()| 0.0);
            }
            self.machine.set_special(Special::Errno, "close of redirection that was never opened".into());
            return self.show_warnings().await.map(|()| -1.0);
        };
        self.flush_stdout().await?;
        let stream = &mut self.streams.open[index];
        match &*end {
            b"to" if stream.input.is_some() => {
                let output = stream.output.take();
                self.shut(&name, Stream { output, ..Stream::default() }).await
            }
            b"from" if stream.output.is_some() => {
                stream.input = None;
                Ok(0.0)
            }
            b"" | b"to" | b"from" => {
                let stream = self.streams.open.shift_remove_index(index).map(|(_, stream)| stream);
                let status = self.shut(&name, stream.unwrap_or_default()).await?;
                self.save_edits().await.map(|()| status)
            }
            _ => fatal("close: second argument must be `to' or `from'"),
        }
    }

    async fn shut(&mut self, name: &[u8], Stream { output, input, child, .. }: Stream) -> Result<f64> {
        drop(input);
        let flushed = match output {
            Some(mut output) => output.flush(self.p).await,
            None => Ok(()),
        };
        match (child, flushed) {
            // A command need not read what it is sent.
            (Some(child), _) => Ok(self.wait(&child).await),
            (None, Ok(())) => Ok(0.0),
            (None, Err(errno)) => self.fail_to_write(name, errno).map(|()| 0.0),
        }
    }

    pub(super) async fn close_all(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while let Some(((name, _), stream)) = self.streams.open.pop() {
            let closed = self.shut(&name, stream).await;
            outcome = outcome.and(closed.map(drop));
        }
        outcome.and(self.save_edits().await)
    }

    async fn wait(&mut self, child: &Child) -> f64 {
        match self.p.wait(child).await {
            Exit::Status(status) => status.0.into(),
            Exit::Signal(signal) => 256.0 + f64::from(signal.number()),
        }
    }

    pub(super) async fn system(&mut self, command: &Value) -> Result<f64> {
        let command = self.machine.text(command)?;
        self.flush_all().await?;
        self.export()?;
        let child = self.p.fork()?;
        let child = self.p.spawn_shell(child, &command).await?;
        Ok(self.wait(&child).await)
    }
}
