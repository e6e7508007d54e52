//! A jailed program as a command of the sandbox: its streams, its signals, and what it is told afterwards.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bstr::ByteSlice;
use futures_lite::future::or;
use hermitsh_engines::quote;
use hermitsh_kernel::{Disposition, Error, Process, Result, Signal, Status, lock};
use hermitsh_vfs::os_path;

use super::hints::{self, Clues};
use super::replica::Refusal;
use super::session::{Program, Session};
use super::{Grant, Job, input};
use crate::program::Streams;
use crate::{BoxFuture, Notice, NoticeKind, Spec};

/// How long a call whose script has ended waits for a job that it signalled, as with a final `kill $!`.
const TIME_TO_DIE: Duration = Duration::from_secs(2);
/// How many refused changes are named.
const MOST_NAMED: usize = 5;

pub struct Jailed {
    pub name: String,
    pub program: PathBuf,
    pub grant: Arc<Grant>,
}

impl hermitsh_kernel::Command for Jailed {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn about(&self) -> String {
        "a real program, run in a jail on the sandbox's files".into()
    }

    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async {
            p.catch_stop(true);
            let status = self.run_jailed(p, words).await;
            p.catch_stop(false);
            status
        })
    }
}

/// The signals that a process catches in order to pass them on, each with what it does otherwise. An ignored one is
/// among them, since the program may set a handler of its own.
fn passable(p: &Process) -> Vec<(Signal, Disposition)> {
    let signals = Signal::all().filter(|signal| ![Signal::KILL, Signal::STOP, Signal::CHLD].contains(signal));
    signals
        .map(|signal| (signal, p.disposition(signal)))
        .filter(|(_, it)| *it != Disposition::Catch)
        .collect()
}

impl Jailed {
    fn failure(&self, p: &Process, what: &str, error: &io::Error) -> Error {
        let kind = if error.kind() == io::ErrorKind::Unsupported {
            NoticeKind::Unsupported
        } else {
            NoticeKind::Host
        };
        p.notice(Notice::new(kind, format!("{} {what}: {error}", self.name)));
        Error::new(format!("{what}: {error}")).with_status(126)
    }

    async fn run_jailed(&self, p: &Process, words: Vec<Vec<u8>>) -> Result<Status> {
        hints::about_arguments(p, &words);
        let others: Vec<_> = p.fds().iter().map(|(fd, _)| *fd).filter(|&fd| fd > 2).collect();
        let had_company = !p.runs_alone();
        let stdin = input::copy(p).await;
        let starting = async {
            let cwd = os_path(&p.fs().cwd()?).into();
            let session = self.grant.sessions.join(p).await?;
            let (mut streams, mut descriptors) = Streams::open(p, &others)?;
            if let Some(file) = &stdin {
                streams.leave_out_stdin();
                descriptors[0].1 = file.try_clone()?.into();
            }
            let os = |bytes: &[u8]| OsString::from_vec(bytes.into());
            let job = |workspace| Job {
                program: self.program.clone().into(),
                args: words.into_iter().map(OsString::from_vec).collect(),
                cwd,
                env: p.env().iter().map(|(name, value)| (os(name), os(value))).collect(),
                umask: p.fs().umask(),
                ignored_signals: (passable(p).into_iter())
                    .filter_map(|(signal, it)| (it == Disposition::Ignore).then_some(signal.number()))
                    .collect(),
                descriptors,
                workspace,
                limits: p.limits().clone(),
            };
            let program = session.start(p, job).await?;
            io::Result::Ok((session, streams, program))
        };
        let started = starting.await;
        // A limit that was reached meanwhile is the real cause of a failure.
        p.meter().halt_if_stopped().await;
        let (session, streams, program) =
            started.map_err(|error| self.failure(p, "could not start in a jail", &error))?;

        let clues = Mutex::new(Clues::default());
        let watcher = |fd, bytes: &[u8]| -> BoxFuture<'_, ()> {
            if fd > 0 {
                lock(&clues).note_output(bytes);
            }
            // Whoever is at the other end of a pipe may be telling of a file, or about to look for one.
            let (is_pipe, session) = (p.fd(fd).is_ok_and(|stream| stream.is_pipe()), &session);
            Box::pin(async move {
                if is_pipe {
                    session.sync(p, true).await;
                }
            })
        };
        let running = async {
            let (status, signal) = supervise(p, &session, program, had_company).await;
            let refusals = session.finish(p, |replica| lock(&clues).note_files(replica)).await;
            p.meter().halt_if_stopped().await;
            Ok((status, signal, refusals))
        };
        let (status, signal, refusals) = streams.copy_until(p, &watcher, running).await?;
        if let Some(file) = stdin {
            input::catch_up(p, file).await;
        }

        let refusals = refusals.map_err(|error| self.failure(p, "wrote files that were not kept", &error))?;
        let status = Status(status.map_err(|error| self.failure(p, "could not run in the jail", &error))?);
        let clues = std::mem::take(&mut *lock(&clues));
        clues.explain(p, status).await;
        let is_refused = self.report(p, &refusals).await;
        if let Some(signal) = signal.filter(|signal| 128 + signal.number() == status.0) {
            let _ = p.kill(p.pid(), Some(signal)).await;
        }
        Ok(if is_refused && status.is_success() { Status::FAILURE } else { status })
    }

    /// Reports the changes that were not kept. Returns whether the command has failed because of them.
    async fn report(&self, p: &Process, refusals: &[Refusal]) -> bool {
        let real: Vec<_> = refusals.iter().filter(|refusal| !refusal.is_incidental).collect();
        for Refusal { at, reason, .. } in real.iter().take(MOST_NAMED) {
            let line = format!("{}: {}: {reason}\n", p.name().as_bstr(), quote::if_needed(at));
            let _ = async { p.fd(2)?.write(p, line.as_bytes()).await }.await;
        }
        if let Some(Refusal { at, reason, .. }) = real.first().copied().or(refusals.first()) {
            let (at, more) = (quote::if_needed(at), refusals.len() - 1);
            let more = if more > 0 { format!("; other paths not kept: {more}") } else { String::new() };
            let message = format!("what {} did to {at} was not kept ({reason}){more}", self.name);
            p.notice(Notice::new(NoticeKind::Denied, message));
        }
        !real.is_empty()
    }
}

/// Waits for a program, passing on signals and holding it to the limits. Also returns the last signal that it was sent.
async fn supervise(
    p: &Process,
    session: &Session,
    program: Program,
    mut had_company: bool,
) -> (io::Result<u8>, Option<Signal>) {
    let (signals, mut last, dying_until) = (passable(p), None, Mutex::new(Duration::MAX));
    signals.iter().for_each(|&(signal, _)| p.set_disposition(signal, Disposition::Catch));
    let passing = async {
        loop {
            p.signalled().await;
            // A pipe that lost its reader is closed, and the program then gets a signal of its own.
            if let Some(signal) = p.take_signal().filter(|&signal| signal != Signal::PIPE) {
                program.running.signal(signal.number(), p.was_for_group(signal));
                if signal.is_fatal() && signals.contains(&(signal, Disposition::Default)) {
                    (last, *lock(&dying_until)) = (Some(signal), p.monotonic() + TIME_TO_DIE);
                    p.outlive_script(true);
                }
            }
        }
    };
    let measuring = async {
        let mut pause = Duration::from_millis(20);
        loop {
            p.sleep_until(p.monotonic() + pause).await;
            pause = session.measure(p, &*program.running);
            if p.monotonic() > *lock(&dying_until) {
                p.outlive_script(false);
            }
        }
    };
    let syncing = async {
        loop {
            p.sleep_until(p.monotonic() + Duration::from_millis(40)).await;
            // After `program & echo > file; wait` it runs alone, and has yet to be given the file.
            let is_alone = p.runs_alone();
            had_company |= !is_alone;
            if session.sync(p, had_company).await && is_alone {
                had_company = false;
            }
        }
    };
    let status = or(or(program.wait(), passing), or(measuring, syncing)).await;
    signals.iter().for_each(|&(signal, before)| p.set_disposition(signal, before));
    while p.take_signal().is_some() {}
    (status, last)
}
