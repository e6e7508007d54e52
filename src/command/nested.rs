//! A script that an embedder's command runs within its own call, to capture the output.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use futures_lite::future::{or, zip};
use hermitsh_kernel::{Contents, Descriptor, Env, Errno, Input, Process, Signal, lock};
use hermitsh_shell::{CommandHook, Script, ScriptText};

use super::{Context, interrupted};
use crate::Output;

/// A script that a command is about to run in a new shell: see [`Context::nested`].
///
/// It is part of the command's call, so the call's limits and permissions hold, and its changes and notices are listed
/// in the call's result and not in its own.
#[must_use = "a script does nothing until `output` is awaited"]
pub struct Nested<'a> {
    cx: &'a mut Context,
    script: Script,
    clears_env: bool,
    stdin: Vec<u8>,
}

impl Context {
    /// Prepares a script whose output this command will capture. It starts with the command's variables and directory.
    ///
    /// ```
    /// let sandbox = hermitsh::Sandbox::builder()
    ///     .command("bytes", |mut cx| async move {
    ///         let output = cx.nested("sort -u").stdin("b\na\nb\n").output().await?;
    ///         cx.write(format!("{}\n", output.stdout.len())).await?;
    ///         Ok(output.exit_code)
    ///     })
    ///     .build()?;
    /// assert_eq!(sandbox.exec("bytes").blocking().stdout_text(), "4\n");
    /// # Ok::<(), hermitsh::Error>(())
    /// ```
    pub fn nested(&mut self, script: impl Into<Vec<u8>>) -> Nested<'_> {
        let script = Script::new(ScriptText::Inline(script.into()), b".".to_vec());
        Nested { cx: self, script, clears_env: false, stdin: Vec::new() }
    }
}

impl Nested<'_> {
    /// Sets an environment variable, on top of the command's.
    pub fn env(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.script.env.set(name.as_ref(), value.as_ref());
        self
    }

    /// Leaves out the command's variables, so that the script has only those given to [`Nested::env`].
    pub fn env_clear(self, on: bool) -> Self {
        Self { clears_env: on, ..self }
    }

    /// Starts in another directory. If it cannot be entered, nothing runs and the status is 1.
    pub fn cwd(mut self, path: impl AsRef<[u8]>) -> Self {
        self.script.home = path.as_ref().to_vec();
        self
    }

    /// Adds positional parameters, from `$1`. They are data, and are never parsed as script.
    pub fn args<A: Into<Vec<u8>>>(mut self, args: impl IntoIterator<Item = A>) -> Self {
        self.script.arguments.extend(args.into_iter().map(Into::into));
        self
    }

    /// Gives standard input, which is otherwise empty.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    /// Fills [`Output::variables`] with the shell's variables as they are when the script ends.
    pub fn collect_variables(mut self, on: bool) -> Self {
        self.script.final_variables = on.then(Arc::default);
        self
    }

    /// Turns off shell builtins, as [`Exec::disable_builtins`](crate::Exec::disable_builtins) does.
    pub fn disable_builtins<N: Into<String>>(mut self, names: impl IntoIterator<Item = N>) -> Self {
        self.script.disabled_builtins.extend(names.into_iter().map(Into::into));
        self
    }

    /// Shows each simple command to a callback, as [`Exec::before_command`](crate::Exec::before_command) does.
    pub fn before_command(
        mut self,
        callback: impl FnMut(&mut Vec<Vec<u8>>) -> ControlFlow<()> + Send + 'static,
    ) -> Self {
        self.script.hook = Some(Arc::new(CommandHook::new(callback)));
        self
    }

    /// Runs the script. What it writes must fit in the memory limit.
    pub async fn output(self) -> io::Result<Output> {
        self.output_until(std::future::pending()).await
    }

    /// Runs the script, and kills it with all its processes if `stop` completes first. The output so far is kept.
    pub async fn output_until(self, stop: impl Future<Output = ()>) -> io::Result<Output> {
        let Self { cx: Context { p, .. }, script, clears_env, stdin } = self;
        let mut child = p.fork().map_err(interrupted)?;
        if clears_env {
            *child.env_mut() = Env::default();
        }
        child.set_fd(0, Some(Descriptor::from_bytes(stdin, p.meter()).map_err(interrupted)?));
        child.lead_group();
        let [stdout, stderr] = [1, 2].map(|fd| {
            let (reader, writer) = Descriptor::pipe(p.meter());
            child.set_fd(fd, Some(writer));
            read_all(p.duplicate(), reader)
        });
        let variables = script.final_variables.clone();
        let child = child.start(|p| Box::pin(script.run(p)));
        let kill = async {
            stop.await;
            // It may have ended already.
            let _ = p.kill_group(child.pid(), Some(Signal::KILL)).await;
            std::future::pending().await
        };
        let (stdout, stderr) = or(zip(stdout, stderr), kill).await;
        Ok(Output {
            exit_code: p.wait(&child).await.status().0,
            stdout: stdout?.bytes,
            stderr: stderr?.bytes,
            limit: None,
            changes: Vec::new(),
            notices: Vec::new(),
            variables: variables.map(|variables| std::mem::take(&mut *lock(&variables))).unwrap_or_default(),
        })
    }
}

async fn read_all(mut p: Process, reader: Descriptor) -> Result<Contents, Errno> {
    Input::new(&p, reader).read_to_end(&mut p).await
}
