//! Commands: the trait, the table of them, and how a failure becomes a message and a status.

pub mod args;
pub mod spec;

use std::collections::BTreeMap;
use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_vfs::Entry;

use crate::error::{Cause, Failure};
use crate::net::Mask;
use crate::{Args, BoxFuture, Error, Notice, NoticeKind, Process, Result, Spec, Status};

/// Each command has a stub file with this prefix and its name, so PATH, `cp` and `ln` work as on any program.
pub(crate) const STUB_PREFIX: &str = "#!hermitsh ";

/// A program that scripts can run.
pub trait Command: Send + Sync + 'static {
    /// The command's name under `/usr/bin`.
    fn name(&self) -> &str;

    /// The command's option table, if it has one.
    fn spec(&self) -> Option<&'static Spec>;

    /// What the command does, in a line.
    fn about(&self) -> String {
        self.spec().map_or("a command of the host", |spec| spec.about).into()
    }

    /// The JSON description of a self-describing command, or of its subcommand `member`. `None` for other commands.
    ///
    /// A command that must fetch its description and cannot returns a document with `error` and `exitCode`. It must
    /// mask `secrets` in what it fetches.
    fn catalogue<'a>(
        &'a self,
        _member: Option<&'a str>,
        _secrets: &'a Arc<Mask>,
    ) -> BoxFuture<'a, Option<String>> {
        Box::pin(std::future::ready(None))
    }

    /// Runs the command. `words` are its arguments, without its name.
    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>>;
}

/// A command made of an option table and a function: see [`tool!`](crate::tool).
#[derive(Clone, Copy)]
pub struct Tool {
    /// The table.
    pub spec: &'static Spec,
    /// The function, which is given parsed arguments.
    pub run: for<'a> fn(&'a mut Process, Args) -> BoxFuture<'a, Result<Status>>,
}

/// Joins a [`Spec`] and an `async fn(&mut Process, Args) -> Result<Status>` into a [`Tool`].
///
/// Given only a module, it takes that module's `SPEC` and `run`.
#[macro_export]
macro_rules! tool {
    ($spec:expr, $run:expr) => {
        $crate::Tool { spec: &$spec, run: |p, args| Box::pin($run(p, args)) }
    };
    ($($module:ident)::+) => {
        $crate::tool!($($module)::+::SPEC, $($module)::+::run)
    };
}

impl Command for Tool {
    fn name(&self) -> &str {
        self.spec.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        Some(self.spec)
    }

    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        self.spec.dispatch(p, words, self.run)
    }
}

/// Commands by name.
#[derive(Clone, Default)]
pub struct Commands(BTreeMap<String, Arc<dyn Command>>);

impl Commands {
    /// Adds a command, in place of any other of its name.
    pub fn add(&mut self, command: Arc<dyn Command>) {
        self.0.insert(command.name().to_owned(), command);
    }

    /// The command with this name.
    pub fn get(&self, name: &str) -> Option<&Arc<dyn Command>> {
        self.0.get(name)
    }

    /// Each command, in name order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Command>> {
        self.0.values()
    }

    /// Each command's name and its stub file.
    pub fn stubs(&self) -> impl Iterator<Item = (&str, Entry)> {
        self.0.keys().map(|name| {
            (
                &name[..],
                Entry::file([STUB_PREFIX, name, "\n"].concat().as_bytes()).mode(0o755).owned_by_root(),
            )
        })
    }

    /// Each command's stub file, with its path under `/usr/bin`.
    pub fn files(&self) -> impl Iterator<Item = (String, Entry)> {
        self.stubs().map(|(name, stub)| (format!("/usr/bin/{name}"), stub))
    }
}

impl Process {
    /// Flushes what a command has written, and reports how it failed if it did.
    pub(crate) async fn conclude(&mut self, result: Result<Status>, spec: Option<&Spec>) -> Status {
        if result.as_ref().is_err_and(Error::is_stop) {
            // Keep as much of the output so far as can be written without waiting.
            let _ = self.try_flush();
            self.meter().halt_if_stopped().await;
        }
        let flushed = self.flush().await;
        match result.and_then(|status| flushed.map(|()| status)) {
            Ok(status) => status,
            Err(error) => Box::pin(self.report(error, spec)).await,
        }
    }

    /// Prints an error as the kernel does when a command ends with it, and gives its status.
    pub async fn report(&mut self, error: Error, spec: Option<&Spec>) -> Status {
        let Failure { cause, message, status } = *error.0;
        if let Cause::Unsupported { hint } | Cause::UnknownOption { hint } = &cause {
            let message = format!("{}: {}", self.name().as_bstr(), message.as_bstr());
            self.notice(Notice { kind: NoticeKind::Unsupported, message, hint: hint.clone() });
        }
        if !message.is_empty() {
            self.warn(&message).await;
        }
        let (usage, failure) = spec.map_or((2, 1), |spec| (spec.usage_status, spec.failure_status));
        if let (Cause::Usage | Cause::UnknownOption { .. }, Some(spec)) = (&cause, spec) {
            let advice = format!("Try '{} --help' for more information.\n", self.name().as_bstr());
            self.write_stderr(spec.advice.unwrap_or(&advice).as_bytes()).await;
        }
        status.unwrap_or(Status(if cause == Cause::Failed { failure } else { usage }))
    }
}
