//! `nohup`, `nice` and `stdbuf`: run a command with one thing changed.

use hermitsh_kernel::{Args, Disposition, Errno, Error, Opt, Parsing, Process, Result, Signal, Spec, Status};
use hermitsh_text::quote;

use crate::common::size;

pub const NOHUP: Spec = Spec::new("nohup", "run a command with SIGHUP ignored")
    .operands("COMMAND [ARG]...")
    .parsing(Parsing::OptionsFirst)
    .statuses(125, 125);

pub const NICE: Spec = NOHUP
    .named("nice", "run a command; the sandbox's processes all have the same priority")
    .options(&[Opt::value("n", "adjustment", "N", "the niceness to ask for")])
    .rewrite(|words| {
        if let Some(word) = words.first_mut().filter(|word| {
            matches!(&word[..], [b'-', b'0'..=b'9', ..] | [b'-', b'-' | b'+', b'0'..=b'9', ..])
        }) {
            word.insert(1, b'n');
        }
    });

pub const STDBUF: Spec =
    NOHUP.named("stdbuf", "run a command; output here is always flushed before a process waits").options(&[
        Opt::value("i", "input", "MODE", "the buffering to ask for on standard input: 0 or a size"),
        Opt::value("o", "output", "MODE", "the same for standard output, or L for lines"),
        Opt::value("e", "error", "MODE", "the same for standard error"),
    ]);

pub async fn nohup(p: &mut Process, args: Args) -> Result<Status> {
    p.set_disposition(Signal::HUP, Disposition::Ignore);
    become_command(p, args, |name| format!("failed to run command {}", quote::always(name))).await
}

pub async fn nice(p: &mut Process, args: Args) -> Result<Status> {
    let invalid =
        |_| Error::new(format!("invalid adjustment {}", quote::curly(args.value("n").unwrap_or_default())));
    match args.number::<i64>("n", "adjustment").map_err(invalid)? {
        None if args.operands.is_empty() => return p.write(b"0\n").await.map(|()| Status::SUCCESS),
        Some(_) if args.operands.is_empty() => {
            return Err(Error::usage("a command must be given with an adjustment"));
        }
        Some(..0) => _ = p.complain("cannot set niceness", Errno::EACCES).await,
        _ => {}
    }
    become_command(p, args, quote::curly).await
}

pub async fn stdbuf(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(given) =
        args.options.iter().find(|given| given.bytes() != b"L" && size::parse(given.bytes()).is_err())
    {
        return Err(Error::new(format!("invalid mode {}", quote::curly(given.bytes()))));
    }
    if args.options.is_empty() && !args.operands.is_empty() {
        return Err(Error::usage("you must specify a buffering mode option"));
    }
    become_command(p, args, |name| format!("failed to run command {}", quote::curly(name))).await
}

async fn become_command(p: &mut Process, args: Args, subject: fn(&[u8]) -> String) -> Result<Status> {
    let name = args.operands.first().ok_or_else(|| Error::usage("missing operand"))?.clone();
    match p.find_program(args.operands).await {
        Ok(program) => Ok(p.exec(program).await),
        Err(errno) => Err(Error::about(subject(&name), errno).with_status(if errno == Errno::ENOENT {
            127
        } else {
            126
        })),
    }
}
