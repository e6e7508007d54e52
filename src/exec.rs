//! One call, and what it is given.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hermitsh_kernel::{Call, CallOptions, Env, Stdin};
use hermitsh_shell::{Script, ScriptText};

use crate::permissions::CallPolicy;
use crate::{BoxFuture, Cancel, Output, Permissions, Sandbox, Session, Sink};

/// A call that has not started. Await it, or use [`Exec::blocking`].
///
/// The future is `Send` and `'static`. Dropping it ends the script, and the sandbox stays usable.
#[must_use = "a call does nothing until it is awaited or run with `blocking`"]
pub struct Exec {
    sandbox: Sandbox,
    pub(crate) script: Script,
    options: CallOptions,
    pub(crate) policy: CallPolicy,
    session: Option<Session>,
}

struct Callback<F>(F);

impl<F: Fn(&[u8]) + Send + Sync> Sink for Callback<F> {
    fn write<'a>(&'a self, bytes: &'a [u8]) -> BoxFuture<'a, io::Result<()>> {
        self.0(bytes);
        Box::pin(std::future::ready(Ok(())))
    }
}

impl Exec {
    pub(crate) fn new(sandbox: &Sandbox, text: ScriptText, session: Option<Session>) -> Self {
        let script = Script {
            text,
            name: b"bash".to_vec(),
            arguments: Vec::new(),
            home: sandbox.0.cwd.clone(),
            cwd: None,
            env: Env::default(),
            errexit: false,
            extras: None,
            session: session.as_ref().map(|session| session.shell.clone()),
        };
        let options = CallOptions { limits: sandbox.0.limits.clone(), ..CallOptions::default() };
        Self { sandbox: sandbox.clone(), script, options, policy: sandbox.0.policy.clone(), session }
    }

    /// Sets an environment variable, on top of the sandbox's.
    pub fn env(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.script.env.set(name.as_ref(), value.as_ref());
        self
    }

    /// Starts in another directory. If it cannot be entered, nothing runs and the status is 1.
    pub fn cwd(mut self, path: impl AsRef<[u8]>) -> Self {
        self.script.cwd = Some(path.as_ref().to_vec());
        self
    }

    /// Adds positional parameters, from `$1`. They are data, and are never parsed as script.
    pub fn args<A: Into<Vec<u8>>>(mut self, args: impl IntoIterator<Item = A>) -> Self {
        self.script.arguments.extend(args.into_iter().map(Into::into));
        self
    }

    /// Runs the script as if it were the file `name`, which `$0`, `BASH_SOURCE` and messages then show.
    pub fn name(mut self, name: impl Into<Vec<u8>>) -> Self {
        self.script.name = name.into();
        if let ScriptText::Inline(text) = self.script.text {
            self.script.text = ScriptText::File(text);
        }
        self
    }

    /// Starts with `set -e`.
    pub fn errexit(mut self, on: bool) -> Self {
        self.script.errexit = on;
        self
    }

    /// Gives standard input, which is otherwise empty.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.options.stdin = Stdin::bytes(bytes.into());
        self
    }

    /// Streams standard input: `next` is called whenever the script wants more, and an empty piece ends it.
    pub fn stdin_from<Fut>(mut self, mut next: impl FnMut() -> Fut + Send + 'static) -> Self
    where
        Fut: Future<Output = io::Result<Vec<u8>>> + Send + 'static,
    {
        self.options.stdin = Stdin::stream(Box::new(move || Box::pin(next())));
        self
    }

    /// Streams standard output to a callback in place of capturing it.
    pub fn on_stdout(self, callback: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        self.stdout_to(Callback(callback))
    }

    /// Streams standard error to a callback in place of capturing it.
    pub fn on_stderr(self, callback: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        self.stderr_to(Callback(callback))
    }

    /// Streams standard output to a sink, which can make the script wait or close the pipe.
    pub fn stdout_to(mut self, sink: impl Sink + 'static) -> Self {
        self.options.stdout = Some(Arc::new(sink));
        self
    }

    /// Streams standard error to a sink.
    pub fn stderr_to(mut self, sink: impl Sink + 'static) -> Self {
        self.options.stderr = Some(Arc::new(sink));
        self
    }

    /// Lets a token end the call, which then has status 130 and keeps its output so far.
    pub fn cancel(mut self, token: &Cancel) -> Self {
        self.options.cancel = Some(token.clone());
        self
    }

    /// Sets the time limit of this call, in place of the sandbox's.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.options.limits.time = time;
        self
    }

    /// Narrows what this call may do, beyond what the sandbox allows.
    pub fn permissions(mut self, permissions: Permissions) -> Self {
        self.policy.permissions.push(permissions);
        self
    }

    /// Shows each external effect in a notice and carries none out, so those commands end with status 77.
    pub fn dry_run(mut self, on: bool) -> Self {
        self.policy.dry_run = on;
        self
    }

    /// Undoes the call's changes unless it ends with status 0, also if it is cancelled or dropped.
    ///
    /// What other calls did meanwhile stays, and so does every change to a read-write mount.
    pub fn rollback(mut self, on: bool) -> Self {
        self.options.rollback = on;
        self
    }

    /// Runs the call on this thread. Inside an async runtime, await it instead.
    pub fn blocking(self) -> Output {
        crate::block_on(self.into_future())
    }
}

impl IntoFuture for Exec {
    type Output = Output;
    type IntoFuture = BoxFuture<'static, Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { sandbox, script, mut options, policy, session } = self;
        options.policy = policy.into_policy(&sandbox.0.cwd);
        Box::pin(async move {
            let _turn = if let Some(session) = &session { Some(session.turn.lock().await) } else { None };
            let call = Call::new(sandbox.0.system.clone(), options);
            Output::from_report(call.run(sandbox.0.env.clone(), |p| Box::pin(script.run(p))).await)
        })
    }
}
