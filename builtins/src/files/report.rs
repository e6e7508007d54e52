//! How the file tools word their failures and ask their questions.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Process, Result, Status};

use crate::common::walk::Node;

/// `what 'path': reason`, as in `cannot remove 'x': Is a directory`.
pub fn failed<'a>(what: &'a str, path: &'a [u8]) -> impl Fn(Errno) -> Error + Copy + Send + 'a {
    move |errno| Error::about(format!("{what} {}", quote::always(path)), errno)
}

/// `path: reason`
pub fn about(path: &[u8]) -> impl Fn(Errno) -> Error + Copy + Send + '_ {
    move |errno| Error::about(quote::if_needed(path), errno)
}

/// The status of a command that goes on after a failure.
#[derive(Default)]
pub struct Tally {
    failed: bool,
}

impl Tally {
    /// Prints a failure and remembers it. Only a stop is passed on.
    pub async fn note<T>(&mut self, p: &mut Process, result: Result<T>) -> Result<Option<T>> {
        p.work(8).await;
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) => self.fail(p, error).await.map(|()| None),
        }
    }

    pub async fn fail(&mut self, p: &mut Process, error: Error) -> Result<()> {
        if error.is_stop() {
            return Err(error);
        }
        self.failed = true;
        p.report(error, None).await;
        Ok(())
    }

    pub fn status(&self) -> Status {
        Status::from_success(!self.failed)
    }
}

/// The operands, of which there must be one. `what` is "operand" or "file operand".
pub fn operands<'a>(args: &'a Args, what: &str) -> Result<&'a [Vec<u8>]> {
    if args.operands.is_empty() { Err(Error::usage(format!("missing {what}"))) } else { Ok(&args.operands) }
}

pub fn extra_operand(operand: &[u8]) -> Error {
    Error::usage(format!("extra operand {}", quote::curly(operand)))
}

/// Refuses to let a recursive command into the root directory.
pub async fn preserve_root(p: &mut Process, node: &Node) -> Result<()> {
    if !node.metadata.is_dir() || !p.stat(b"/").await?.is_same_file(&node.metadata) {
        return Ok(());
    }
    let alias = if node.path == b"/" { "" } else { " (same as '/')" };
    p.warn(format!("it is dangerous to operate recursively on {}{alias}", quote::always(&node.path))).await;
    Err(Error::new("use --no-preserve-root to override this failsafe"))
}

/// Prints a line on standard output.
pub async fn say(p: &mut Process, line: String) -> Result<()> {
    p.write((line + "\n").as_bytes()).await
}

/// Writes `NAME: text` to standard error, ahead of any standard output that is still buffered.
pub async fn interject(p: &Process, text: &str) {
    if let Ok(stderr) = p.fd(2) {
        let text = if p.is_utf8() { text.into() } else { quote::straightened(text.as_bytes()) };
        _ = stderr.write(p, &[p.name(), b": ", &text].concat()).await;
    }
}

/// Asks on standard error, and reads the answer from standard input.
pub async fn confirm(p: &mut Process, question: &str) -> bool {
    interject(p, &format!("{question}? ")).await;
    let (mut answer, mut first) = (Vec::new(), None);
    while let Ok(stdin) = p.fd(0)
        && let Ok(1..) = stdin.read(p, &mut answer, 4096, Some(b'\n')).await
    {
        first = first.or(answer.first().copied());
        if answer.ends_with(b"\n") {
            break;
        }
        answer.clear();
    }
    matches!(first, Some(b'y' | b'Y'))
}
