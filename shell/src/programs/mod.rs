//! The programs that this crate puts in `/usr/bin`: the shell itself, and those such as `echo` that are also
//! builtins.
//!
//! `xargs`, `find` and `env` run these rather than the builtins. They follow coreutils where that differs
//! from bash.

mod invocation;
mod test;

use hermitsh_engines::escape::Dialect;
use hermitsh_engines::printf;
use hermitsh_kernel::{Args, Error, Opt, Parsing, Process, Result, Spec, Status, Tool, tool};

use crate::builtins::{echo_text, echo_words, is_echo_option};
use crate::exec::{Lookup, Position};
use crate::shell::{Context, Origin, Shell};
use crate::state::State;

/// The spec of a program that parses its own arguments.
const fn raw(name: &'static str, operands: &'static str, about: &'static str) -> Spec {
    Spec::new(name, about).operands(operands).parsing(Parsing::Raw)
}

const ECHO: Spec = raw("echo", "[-neE] [STRING]...", "print the arguments").rewrite(keep_words);
const PRINTF: Spec = raw("printf", "FORMAT [ARGUMENT]...", "print the arguments by a format");
const TRUE: Spec = raw("true", "", "succeed");
const FALSE: Spec = raw("false", "", "fail").rewrite(keep_words);
const TEST: Spec =
    raw("test", "EXPRESSION", "check files and compare values").rewrite(keep_words).statuses(2, 2);
const BRACKET: Spec = raw("[", "EXPRESSION ]", "check files and compare values").statuses(2, 2);
const PWD: Spec = Spec::new("pwd", "print the working directory").options(&[
    Opt::flag("L", "logical", "print PWD if it names this directory, even through symbolic links"),
    Opt::flag("P", "physical", "resolve symbolic links, which is the default"),
]);
const KILL: Spec =
    raw("kill", "[-s SIGNAL | -SIGNAL] PID... | -l [SIGNAL]", "send a signal to processes of this call");

/// The commands that this crate provides.
pub fn tools() -> impl Iterator<Item = Tool> {
    const TOOLS: &[Tool] = &[
        tool!(invocation),
        tool!(invocation::SH, invocation::run),
        tool!(ECHO, echo),
        tool!(PRINTF, printf),
        tool!(TRUE, builtin),
        tool!(FALSE, fail),
        tool!(TEST, test),
        tool!(BRACKET, bracket),
        tool!(PWD, pwd),
        tool!(KILL, builtin),
    ];
    TOOLS.iter().copied()
}

/// Inserts an empty first argument, which the program then skips. That keeps the kernel from answering a lone
/// `--help` or `--version` itself.
fn keep_words(words: &mut Vec<Vec<u8>>) {
    words.insert(0, Vec::new());
}

/// The text for a lone `--help` or `--version`, in the arguments of a program that uses [`keep_words`].
fn information(args: &Args) -> Option<Vec<u8>> {
    match &args.operands[1..] {
        [only] if only == b"--help" => Some(args.spec().help().into()),
        [only] if only == b"--version" => Some(args.spec().version_text().into()),
        _ => None,
    }
}

async fn echo(p: &mut Process, args: Args) -> Result<Status> {
    let text = match (p.env().get("POSIXLY_CORRECT"), &args.operands[1..]) {
        (None, words) => information(&args).unwrap_or_else(|| echo_text(words, false, Dialect::GnuEcho)),
        // With POSIXLY_CORRECT, escapes are always decoded, and options are read only if the first argument
        // is `-n`.
        (Some(_), words) => {
            let is_option = |word: &&Vec<u8>| is_echo_option(word) && words[0] == b"-n";
            let options = words.iter().take_while(is_option).count();
            echo_words(&words[options..], Some(Dialect::GnuEcho), options == 0)
        }
    };
    p.write(&text).await?;
    Ok(Status::SUCCESS)
}

async fn fail(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(text) = information(&args) {
        p.write(&text).await?;
    }
    Ok(Status::FAILURE)
}

async fn test(p: &mut Process, args: Args) -> Result<Status> {
    test::evaluate(p, &args.operands[1..]).await
}

async fn bracket(p: &mut Process, args: Args) -> Result<Status> {
    match &args.operands[..] {
        [words @ .., last] if last == b"]" => test::evaluate(p, words).await,
        _ => Err(Error::new("missing ‘]’")),
    }
}

async fn pwd(p: &mut Process, args: Args) -> Result<Status> {
    if !args.operands.is_empty() {
        p.warn("ignoring non-option arguments").await;
    }
    let is_logical = args
        .last_of(&["logical", "physical"])
        .map_or(p.env().get("POSIXLY_CORRECT").is_some(), |last| last == "logical");
    let physical = p.fs().cwd()?;
    let is_plain = |dir: &&[u8]| {
        dir.starts_with(b"/") && dir.split(|&byte| byte == b'/').all(|part| part != b"." && part != b"..")
    };
    let dir = match p.env().get("PWD").filter(|dir| is_logical && is_plain(dir)) {
        Some(claimed) if p.fs().canonicalize(claimed).await.is_ok_and(|real| real == physical) => {
            claimed.to_vec()
        }
        _ => physical,
    };
    p.write(&[&dir[..], b"\n"].concat()).await?;
    Ok(Status::SUCCESS)
}

async fn printf(p: &mut Process, args: Args) -> Result<Status> {
    let skipped = usize::from(args.operands.first().is_some_and(|first| first == b"--"));
    let [format, arguments @ ..] = &args.operands[skipped..] else {
        return Err(Error::usage("missing operand"));
    };
    let outcome = printf::run(format, arguments, printf::Dialect::Coreutils, &|| p.is_utf8(), p.meter())?;
    let mut written = 0;
    for diagnostic in &outcome.diagnostics {
        p.write(&outcome.output[std::mem::replace(&mut written, diagnostic.after)..diagnostic.after]).await?;
        p.warn(&diagnostic.message).await;
    }
    p.write(&outcome.output[written..]).await?;
    Ok(Status::from_success(!outcome.failed))
}

/// Runs the builtin that has the program's name, in a shell without variables.
async fn builtin(p: &mut Process, args: Args) -> Result<Status> {
    let placeholder = p.placeholder();
    let context = Context { origin: Origin::Program, ..Context::default() };
    let mut shell = Box::new(Shell::new(std::mem::replace(p, placeholder), State::default(), context));
    let argv = [args.spec().name.into()].into_iter().chain(args.operands).collect();
    let result = shell.dispatch(argv, Lookup::Builtins, Position::Inner).await;
    let status = shell.finish(result).await.status();
    *p = shell.p;
    Ok(status)
}
