//! A real program as a command, with its streams joined to those of a process in the sandbox.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use hermitsh_kernel::{Error, Process, Result, Status, UNAPPROVED};

use super::{Program, Running, Streams};
use crate::{BoxFuture, Builder, Effect, Notice, NoticeKind, Spec};

/// A real program that scripts run as a command, with no shell in between.
///
/// Its standard streams are the command's, and it ends when the command is killed, times out or is cancelled.
///
/// ```
/// use hermitsh::{HostCommand, Program, Sandbox};
///
/// let kernel = HostCommand::new("kernel", Program::new("uname").args(["-s"])).read_only(true);
/// let sandbox = Sandbox::builder().host_command(kernel).build()?;
/// assert_eq!(sandbox.exec("kernel | wc -l").blocking().stdout_text(), "1\n");
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct HostCommand {
    name: String,
    program: Program,
    read_only: bool,
}

impl HostCommand {
    /// A command `name` that runs `program`. It replaces any standard command of that name, except the shell.
    pub fn new(name: impl Into<String>, program: Program) -> Self {
        Self { name: name.into(), program, read_only: false }
    }

    /// Declares that the program changes nothing, whatever its arguments, so that it needs no approval and runs in a
    /// read-only call. Nothing checks that.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }
}

impl Builder {
    /// Grants one real program. It needs the feature `host-commands`.
    pub fn host_command(self, command: HostCommand) -> Self {
        self.register_outside(std::sync::Arc::new(Granted(command)))
    }
}

struct Granted(HostCommand);

impl hermitsh_kernel::Command for Granted {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn about(&self) -> String {
        "a real program; it sees none of the sandbox's changes".into()
    }

    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async move {
            let program = self.0.program.clone().args(words.into_iter().map(OsString::from_vec));
            let argv = [program.path.clone().into()].into_iter().chain(program.args.clone());
            if !p.approve(Effect::program(argv.map(OsString::into_vec).collect(), self.0.read_only)).await {
                return Err(Error::new("not approved, and not run").with_status(UNAPPROVED.0));
            }
            let cwd = program.dir.as_deref().unwrap_or(".".as_ref());
            let unseen = crate::apply::unseen_by(p.system(), &self.0.name, cwd).await;
            let (mut running, streams) = start(p, &program).map_err(|error| {
                p.notice(Notice::new(NoticeKind::Host, format!("{} could not start: {error}", self.0.name)));
                let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
                Error::about("could not start", error).with_status(status)
            })?;
            unseen.into_iter().for_each(|notice| p.notice(notice));
            let wait = async { running.wait().await.map_err(|error| Error::new(error.to_string())) };
            let status = streams.copy_until(p, &|_, _| Box::pin(async {}), wait).await?;
            Ok(Status(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
        })
    }
}

fn start(p: &Process, program: &Program) -> io::Result<(Running, Streams)> {
    let (streams, ends) = Streams::open(p, &[])?;
    let mut ends = ends.into_iter().map(|(_, end)| Stdio::from(end));
    let mut next = || ends.next().unwrap_or_else(Stdio::null);
    Ok((program.start(next(), next(), next())?, streams))
}
