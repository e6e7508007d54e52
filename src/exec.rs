//! One call, and what it is given.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use hermitsh_kernel::{Call, CallOptions, Env, Stdin, lock};
use hermitsh_shell::{CommandHook, Script, ScriptText};

use crate::permissions::CallPolicy;
use crate::{BoxFuture, Cancel, Effect, Output, Permissions, Sandbox, Session, Sink};

/// A call that has not started. Await it, or use [`Exec::blocking`].
///
/// The future is `Send` and `'static`. Dropping it ends the script, and the sandbox stays usable.
#[must_use = "a call does nothing until it is awaited or run with `blocking`"]
pub struct Exec {
    sandbox: Sandbox,
    script: Script,
    options: CallOptions,
    policy: CallPolicy,
    clears_env: bool,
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
        let mut script = Script::new(text, sandbox.0.cwd.clone());
        script.session = session.as_ref().map(|session| session.shell.clone());
        let options = CallOptions { limits: sandbox.0.limits.clone(), ..CallOptions::default() };
        Self {
            sandbox: sandbox.clone(),
            script,
            options,
            policy: sandbox.0.policy.clone(),
            clears_env: false,
            session,
        }
    }

    /// Sets an environment variable, on top of the sandbox's.
    pub fn env(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.script.env.set(name.as_ref(), value.as_ref());
        self
    }

    /// Leaves out the sandbox's environment, so that the script has only the variables given to [`Exec::env`].
    ///
    /// A session that has already started keeps its variables.
    pub fn env_clear(self, on: bool) -> Self {
        Self { clears_env: on, ..self }
    }

    /// Fills [`Output::variables`] with the shell's variables as they are when the script ends.
    ///
    /// ```
    /// let output = hermitsh::Sandbox::new().exec("n=$((6 * 7))").collect_variables(true).blocking();
    /// assert_eq!(output.variable("n"), Some(&b"42"[..]));
    /// ```
    pub fn collect_variables(mut self, on: bool) -> Self {
        self.script.final_variables = on.then(Arc::default);
        self
    }

    /// Turns off shell builtins, as `enable -n` does, so that commands of those names run in their place.
    ///
    /// A name that is no builtin's is ignored. This is no restriction, since a script can turn a builtin on again.
    pub fn disable_builtins<N: Into<String>>(mut self, names: impl IntoIterator<Item = N>) -> Self {
        self.script.disabled_builtins.extend(names.into_iter().map(Into::into));
        self
    }

    /// Gives `callback` the expanded words of each simple command, which it may change, until it returns `Break`.
    ///
    /// It sees builtins, functions and programs, in the shell and its subshells. It does not see what a program such as
    /// `xargs` or `bash` starts, so use [`Exec::permissions`] to restrict a script and [`Exec::audit`] to record one.
    ///
    /// ```
    /// let dry = |words: &mut Vec<Vec<u8>>| {
    ///     if words[0] == b"rm" {
    ///         words.insert(0, "echo".into());
    ///     }
    ///     std::ops::ControlFlow::Continue(())
    /// };
    /// let output = hermitsh::Sandbox::new().exec("rm -r ~/{a,b}").before_command(dry).blocking();
    /// assert_eq!(output.stdout_text(), "rm -r /home/user/a /home/user/b\n");
    /// ```
    pub fn before_command(
        mut self,
        callback: impl FnMut(&mut Vec<Vec<u8>>) -> ControlFlow<()> + Send + 'static,
    ) -> Self {
        self.script.hook = Some(Arc::new(CommandHook::new(callback)));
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

    /// Restricts what this call may do, on top of the sandbox's own restrictions.
    pub fn permissions(mut self, permissions: Permissions) -> Self {
        self.policy.permissions.push(permissions);
        self
    }

    /// Makes each external effect of this call wait for `approve`, and fail with status 77 if that returns `false`.
    ///
    /// If the sandbox has an [approver](crate::Builder::approver) too, it is asked first, and both must agree.
    pub fn approver<Fut>(mut self, approve: impl Fn(Effect) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = bool> + Send + 'static,
    {
        self.policy.approvers.push(Arc::new(move |effect| Box::pin(approve(effect))));
        self
    }

    /// Reports each effect of this call as it is about to happen, with whether it was allowed.
    pub fn audit(mut self, report: impl Fn(&Effect, bool) + Send + Sync + 'static) -> Self {
        self.policy.auditors.push(Arc::new(report));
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
        let Self { sandbox, script, mut options, policy, clears_env, session } = self;
        options.policy = policy.into_policy(&sandbox.0.cwd);
        Box::pin(async move {
            let _turn = if let Some(session) = &session { Some(session.turn.lock().await) } else { None };
            let call = Call::new(sandbox.0.system.clone(), options);
            let env = if clears_env { Env::default() } else { sandbox.0.env.clone() };
            let variables = script.final_variables.clone();
            let mut output = Output::from_report(call.run(env, |p| Box::pin(script.run(p))).await);
            if let Some(variables) = variables {
                output.variables = std::mem::take(&mut lock(&variables));
            }
            output
        })
    }
}
