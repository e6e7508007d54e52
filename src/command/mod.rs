//! Commands that the embedder writes.

mod nested;
mod table;

use std::io;

use hermitsh_kernel::{Descriptor, Input, Process, Status, Stop};
pub use nested::Nested;
pub use table::OptionTable;

use crate::{Args, BoxFuture, Files, Notice, Spec};

/// A command with an option table, which gives it GNU-style parsing, `--help` and usage errors.
///
/// ```
/// use hermitsh::{Args, Command, Context, Opt, Sandbox, Spec};
///
/// struct Greet;
///
/// impl Command for Greet {
///     const SPEC: &Spec = &Spec::new("greet", "say hello")
///         .operands("NAME...")
///         .options(&[Opt::value("w", "word", "WORD", "say WORD in place of hello")]);
///
///     async fn run(&self, mut cx: Context, args: Args) -> std::io::Result<u8> {
///         for name in &args.operands {
///             cx.write([args.value("word").unwrap_or(b"hello"), b" ", name, b"\n"].concat()).await?;
///         }
///         Ok(0)
///     }
/// }
///
/// let sandbox = Sandbox::builder().typed_command(Greet).build()?;
/// assert_eq!(sandbox.exec("greet Ada --word=hi").blocking().stdout_text(), "hi Ada\n");
/// assert_eq!(sandbox.exec("greet --version").blocking().stdout_text(), "greet\n");
/// # Ok::<(), hermitsh::Error>(())
/// ```
pub trait Command: Send + Sync + 'static {
    /// The command's name and options.
    const SPEC: &'static Spec;

    /// Runs the command and returns its exit status. An error is printed after the command's name, with status 1.
    fn run(&self, cx: Context, args: Args) -> impl Future<Output = io::Result<u8>> + Send;
}

/// What a running command can see and do: it is a process like any other.
///
/// When a limit, a signal or a closed pipe ends the command, its future is dropped at an await. Work that does
/// not await cannot be stopped, so a long loop should await [`Context::tick`].
pub struct Context {
    p: Process,
    args: Vec<Vec<u8>>,
    stdin: Option<Input>,
}

impl Context {
    fn new(p: &Process, args: Vec<Vec<u8>>) -> Self {
        Self { p: p.duplicate(), args, stdin: p.stdin().ok() }
    }

    /// The words after the command's name.
    pub fn args(&self) -> &[Vec<u8>] {
        &self.args
    }

    /// The value of an exported variable.
    pub fn env(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.p.env().get(name)
    }

    /// Every exported variable.
    pub fn vars(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.p.env().iter()
    }

    /// The working directory.
    pub fn cwd(&self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.p.fs().cwd()?).into())
    }

    /// The files, with the script's own rights and working directory. Changes are listed in the call's result.
    pub fn files(&self) -> Files {
        Files::of_process(self.p.fs().clone())
    }

    /// The next bytes of standard input, or `None` at its end.
    pub async fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(stdin) = &mut self.stdin else { return Ok(None) };
        Ok(stdin.next_chunk(&mut self.p).await?.map(<[u8]>::to_vec))
    }

    /// The next line of standard input, with its newline if it has one.
    pub async fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(stdin) = &mut self.stdin else { return Ok(None) };
        Ok(stdin.next_line(&mut self.p).await?.map(<[u8]>::to_vec))
    }

    /// The rest of standard input, which must fit in the memory limit.
    pub async fn read_to_end(&mut self) -> io::Result<Vec<u8>> {
        let Some(stdin) = self.stdin.take() else { return Ok(Vec::new()) };
        Ok(stdin.read_to_end(&mut self.p).await?.bytes)
    }

    /// Puts back the bytes that were last read from standard input, for this command or the next to read again.
    pub async fn unread(&mut self, mut bytes: Vec<u8>) -> io::Result<()> {
        let Ok(descriptor) = self.p.fd(0) else { return Ok(()) };
        bytes.extend(self.stdin.iter().flat_map(Input::buffered));
        descriptor.unread(&self.p, bytes).await.map_err(interrupted)?;
        self.stdin = self.p.stdin().ok();
        Ok(())
    }

    /// Writes to standard output, waiting while a pipe is full.
    pub async fn write(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.p.fd(1)?.write(&self.p, bytes.as_ref()).await?)
    }

    /// Writes to standard error.
    pub async fn write_stderr(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        Ok(self.p.fd(2)?.write(&self.p, bytes.as_ref()).await?)
    }

    /// Runs a script in a new shell within the same call and limits, and gives its status.
    ///
    /// `args` are `$1` and on. It has `stdin` for input, and writes where this command writes. To capture
    /// its output, use [`Context::nested`].
    pub async fn exec<A: Into<Vec<u8>>>(
        &mut self,
        script: impl Into<Vec<u8>>,
        args: impl IntoIterator<Item = A>,
        stdin: impl Into<Vec<u8>>,
    ) -> io::Result<u8> {
        let start = [b"/bin/bash".to_vec(), b"-c".to_vec(), b"--".to_vec(), script.into(), b"bash".to_vec()];
        let argv = start.into_iter().chain(args.into_iter().map(Into::into)).collect();
        let mut child = self.p.fork().map_err(interrupted)?;
        child.set_fd(0, Some(Descriptor::from_bytes(stdin.into(), self.p.meter()).map_err(interrupted)?));
        let child = self.p.spawn(child, argv).await?;
        Ok(self.p.wait(&child).await.status().0)
    }

    /// Whether the call has permissions, an approver or an audit, or is a dry run.
    ///
    /// If so, the command should reach files only through [`Context::files`], where those are applied.
    pub fn has_policy(&self) -> bool {
        self.p.policy().is_some()
    }

    /// Leaves a notice in the call's result.
    pub fn notice(&self, notice: Notice) {
        self.p.notice(notice);
    }

    /// Counts some work, so that limits are checked and other processes and the host get a turn. Await it in long
    /// loops.
    pub async fn tick(&mut self) {
        self.p.work(64).await;
    }
}

/// The error for a command that a limit or a signal is ending. Its future is dropped at the next await.
fn interrupted(_: Stop) -> io::Error {
    io::ErrorKind::Interrupted.into()
}

fn conclude(result: io::Result<u8>) -> hermitsh_kernel::Result<Status> {
    result.map(Status).map_err(|error| hermitsh_kernel::Error::new(error.to_string()))
}

/// A command that is a closure, and reads its own words.
pub(crate) struct Closure<F> {
    pub name: String,
    pub run: F,
}

impl<F, Fut> hermitsh_kernel::Command for Closure<F>
where
    F: Fn(Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = io::Result<u8>> + Send + 'static,
{
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn run<'a>(
        &'a self,
        p: &'a mut Process,
        words: Vec<Vec<u8>>,
    ) -> BoxFuture<'a, hermitsh_kernel::Result<Status>> {
        Box::pin(async move { conclude((self.run)(Context::new(p, words)).await) })
    }
}

/// A command that is a closure, with a table that was built at run time.
pub(crate) struct WithOptions<F> {
    pub spec: &'static Spec,
    pub run: F,
}

impl<F, Fut> hermitsh_kernel::Command for WithOptions<F>
where
    F: Fn(Context, Args) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = io::Result<u8>> + Send + 'static,
{
    fn name(&self) -> &str {
        self.spec.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        Some(self.spec)
    }

    fn run<'a>(
        &'a self,
        p: &'a mut Process,
        words: Vec<Vec<u8>>,
    ) -> BoxFuture<'a, hermitsh_kernel::Result<Status>> {
        self.spec.dispatch(p, words.clone(), |p, args| {
            Box::pin(async move { conclude((self.run)(Context::new(p, words), args).await) })
        })
    }
}

/// A command that is a type, with a constant table.
pub(crate) struct Typed<C>(pub C);

impl<C: Command> Typed<C> {
    const SPEC: &'static Spec = &C::SPEC.foreign();
}

impl<C: Command> hermitsh_kernel::Command for Typed<C> {
    fn name(&self) -> &str {
        C::SPEC.name
    }

    fn spec(&self) -> Option<&'static Spec> {
        Some(Self::SPEC)
    }

    fn run<'a>(
        &'a self,
        p: &'a mut Process,
        words: Vec<Vec<u8>>,
    ) -> BoxFuture<'a, hermitsh_kernel::Result<Status>> {
        Self::SPEC.dispatch(p, words.clone(), |p, args| {
            Box::pin(async move { conclude(self.0.run(Context::new(p, words), args).await) })
        })
    }
}
