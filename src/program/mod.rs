//! Real programs of the host: starting one, and making sure that it ends.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod command;
mod streams;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use async_process::Child;
pub use command::HostCommand;
use rustix::process::{Pid, Signal, kill_process_group};
pub(crate) use streams::Streams;

/// A real program, for a [`HostCommand`] or an MCP server.
///
/// It runs with this process's rights, environment and directory, unless it is given others here. A script's
/// variables and directory never reach it, and it sees the host's files, not the sandbox's.
#[derive(Clone)]
#[must_use]
pub struct Program {
    path: PathBuf,
    args: Vec<OsString>,
    environment: Option<Vec<(OsString, OsString)>>,
    dir: Option<PathBuf>,
}

impl Program {
    /// The program at a path. A bare name is looked for on the `PATH` of its environment.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), args: Vec::new(), environment: None, dir: None }
    }

    /// Adds arguments, which come before any from a script.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Replaces the program's whole environment with these variables.
    pub fn environment(
        self,
        vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let environment = vars.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { environment: Some(environment), ..self }
    }

    /// Sets the directory of the host that the program runs in.
    pub fn cwd(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    pub(crate) fn start(&self, stdin: Stdio, stdout: Stdio, stderr: Stdio) -> io::Result<Running> {
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        keeper.process_group(0);
        let keeper = spawn(keeper, Stdio::piped(), Stdio::null(), Stdio::null())
            .map_err(|error| io::Error::other(format!("/bin/sh, which is to watch it: {error}")))?;

        let mut command = Command::new(&self.path);
        command.args(&self.args).process_group(keeper.id().cast_signed());
        if let Some(environment) = &self.environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        Ok(Running { child: spawn(command, stdin, stdout, stderr)?, keeper })
    }
}

fn spawn(command: Command, stdin: Stdio, stdout: Stdio, stderr: Stdio) -> io::Result<Child> {
    async_process::Command::from(command).stdin(stdin).stdout(stdout).stderr(stderr).spawn()
}

/// The script of a watchdog shell, which leads the program's process group and kills the group when its own input
/// closes.
///
/// Only this process holds the other end of that pipe, so the group ends even if this process is killed, which no
/// destructor or signal handler could ensure. The keeper sees none of the program's arguments or streams.
const KEEPER: &str = "trap '' HUP INT TERM TSTP TTIN TTOU; read -r line; kill -TERM 0; sleep 1; kill -KILL 0";

/// A program that has started. When this is dropped, it and its children get SIGTERM, and SIGKILL a second later.
pub(crate) struct Running {
    child: Child,
    keeper: Child,
}

impl Running {
    /// Waits for the program to end, and kills what it left behind.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.status().await;
        // The keeper has not been waited for, so the number is still this group's.
        if let Some(group) = Pid::from_raw(self.keeper.id().cast_signed()) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        status
    }

    /// Ends the program as dropping this does, and waits for it to exit.
    #[cfg(feature = "mcp")]
    pub async fn stop(mut self) {
        self.keeper.stdin = None;
        let _ = self.wait().await;
    }
}
