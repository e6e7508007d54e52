//! `tee`: copy standard input to files and to standard output.

use hermitsh_engines::quote;
use hermitsh_kernel::{
    Args, Disposition, Errno, Error, OpenOptions, Opt, Process, Result, Signal, Spec, Status,
};

use super::inputs::failure;
use crate::common::choice::choose;

pub const SPEC: Spec =
    Spec::new("tee", "copy standard input to files and standard output").operands("[FILE]...").options(&[
        Opt::flag("a", "append", "add to the files instead of replacing them"),
        Opt::flag("i", "ignore-interrupts", "ignore SIGINT"),
        Opt::flag("p", "", "the same as --output-error=warn-nopipe"),
        Opt::optional("", "output-error", "MODE", "on a write error: warn, warn-nopipe, exit or exit-nopipe"),
    ]);

/// Whether an error ends the command, and whether a closed pipe counts as one.
const MODES: [(&str, (bool, bool)); 4] = [
    ("warn", (false, true)),
    ("warn-nopipe", (false, false)),
    ("exit", (true, true)),
    ("exit-nopipe", (true, false)),
];

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (exits, minds_pipes) =
        choose("output-error", args.value("output-error").unwrap_or(b"warn-nopipe"), &MODES)?;
    if args.has("p") || args.has("output-error") {
        p.set_disposition(Signal::PIPE, Disposition::Ignore);
    }
    if args.has("ignore-interrupts") {
        p.set_disposition(Signal::INT, Disposition::Ignore);
    }
    let mode = if args.has("append") { OpenOptions::APPEND } else { OpenOptions::WRITE };
    let mut status = Status::SUCCESS;
    let mut outputs = vec![(&b"standard output"[..], p.fd(1).cloned())];
    for name in &args.operands {
        match p.open(name, mode).await {
            Err(errno) if exits => return Err(failure(name)(errno)),
            Err(errno) => status = p.complain(quote::if_needed(name), errno).await,
            opened => outputs.push((name, opened)),
        }
    }
    let unreadable = |errno| Error::about("read error", errno);
    let mut input = p.stdin().map_err(unreadable)?;
    while !outputs.is_empty()
        && let Some(chunk) = input.next_chunk(p).await.map_err(unreadable)?
    {
        for (name, output) in &mut outputs {
            let written = match output {
                Ok(descriptor) => descriptor.write(p, chunk).await,
                Err(errno) => Err(*errno),
            };
            let Err(errno) = written else { continue };
            *output = Err(errno);
            if errno != Errno::EPIPE || minds_pipes {
                status = p.complain(quote::if_needed(name), errno).await;
                if exits {
                    return Ok(status);
                }
            }
        }
        outputs.retain(|(_, output)| output.is_ok());
    }
    Ok(status)
}
