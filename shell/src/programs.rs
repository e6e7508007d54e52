//! The shell, and the builtins that are also files under `/usr/bin`, for `xargs`, `find` and `env` to run.

use hermitsh_kernel::{Args, Error, Parsing, Process, Result, Spec, Status, Tool, tool};
use hermitsh_text::escape::Dialect;
use hermitsh_text::printf;

use crate::builtins::echo_text;
use crate::exec::{Lookup, Position};
use crate::invocation;
use crate::shell::{Context, Origin, Shell, State};

const fn raw(name: &'static str, operands: &'static str, about: &'static str) -> Spec {
    Spec::new(name, about).operands(operands).parsing(Parsing::Raw)
}

const ECHO: Spec = raw("echo", "[-neE] [STRING]...", "print the arguments");
const PRINTF: Spec = raw("printf", "FORMAT [ARGUMENT]...", "print the arguments by a format");
const TRUE: Spec = raw("true", "", "succeed");
const FALSE: Spec = raw("false", "", "fail");
const TEST: Spec = raw("test", "EXPRESSION", "check files and compare values");
const BRACKET: Spec = raw("[", "EXPRESSION ]", "check files and compare values");
const PWD: Spec = raw("pwd", "[-L|-P]", "print the working directory");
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
        tool!(FALSE, builtin),
        tool!(TEST, builtin),
        tool!(BRACKET, builtin),
        tool!(PWD, builtin),
        tool!(KILL, builtin),
    ];
    TOOLS.iter().copied()
}

async fn echo(p: &mut Process, args: Args) -> Result<Status> {
    p.write(&echo_text(&args.operands, false, Dialect::GnuEcho)).await?;
    Ok(Status::SUCCESS)
}

async fn printf(p: &mut Process, args: Args) -> Result<Status> {
    let skipped = usize::from(args.operands.first().is_some_and(|first| first == b"--"));
    let [format, arguments @ ..] = &args.operands[skipped..] else {
        return Err(Error::usage("missing operand"));
    };
    let outcome = printf::run(format, arguments, printf::Dialect::Coreutils, p.meter())?;
    let mut written = 0;
    for diagnostic in &outcome.diagnostics {
        p.write(&outcome.output[std::mem::replace(&mut written, diagnostic.after)..diagnostic.after]).await?;
        p.warn(&diagnostic.message).await;
    }
    p.write(&outcome.output[written..]).await?;
    Ok(Status::from_success(!outcome.failed))
}

/// Runs the builtin of the command's name in a shell that has no state.
async fn builtin(p: &mut Process, args: Args) -> Result<Status> {
    let cwd = p.env().get("PWD").filter(|_| args.operands == [b"-L"]).map(<[u8]>::to_vec);
    let state =
        State { cwd: cwd.or_else(|| p.fs().cwd().ok()).unwrap_or_default().into(), ..State::default() };
    let placeholder = p.placeholder();
    let context = Context { origin: Origin::Program, ..Context::default() };
    let mut shell = Box::new(Shell::new(std::mem::replace(p, placeholder), state, context));
    let argv = [args.spec().name.into()].into_iter().chain(args.operands).collect();
    let result = shell.dispatch(argv, Lookup::Builtins, Position::Inner).await;
    let status = shell.finish(result).await.status();
    *p = shell.p;
    Ok(status)
}
