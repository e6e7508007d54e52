//! `basename`: strip the directory, and perhaps a suffix, from names.

use hermitsh_kernel::{Args, Opt, Parsing, Process, Result, Spec, Status, path};

use super::report::{extra_operand, operands};

pub const SPEC: Spec = Spec::new("basename", "print a name without its directory")
    .operands("NAME [SUFFIX]")
    .options(&[
        Opt::flag("a", "multiple", "take every operand as a NAME"),
        Opt::value("s", "suffix", "SUFFIX", "remove a final SUFFIX; implies -a"),
        Opt::flag("z", "zero", "end each line with NUL"),
    ])
    .parsing(Parsing::OptionsFirst);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (names, suffix) = match operands(&args, "operand")? {
        names if args.has("a") || args.has("s") => (names, args.value("s")),
        [_, _, extra, ..] => return Err(extra_operand(extra)),
        words => (&words[..1], words.get(1).map(Vec::as_slice)),
    };
    for name in names {
        let base = path::basename(name);
        let stem = suffix.and_then(|suffix| base.strip_suffix(suffix)).filter(|stem| !stem.is_empty());
        p.out().extend_from_slice(stem.unwrap_or(base));
        p.write(if args.has("z") { b"\0" } else { b"\n" }).await?;
    }
    Ok(Status::SUCCESS)
}
