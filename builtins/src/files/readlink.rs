//! `readlink`: print what symbolic links point at.

use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use super::report::{Tally, about, operands};
use super::resolve::{Existence, resolve};

pub const SPEC: Spec = Spec::new("readlink", "print the target of a symbolic link, or a canonical name")
    .operands("FILE...")
    .options(&[
        Opt::flag("f", "canonicalize", "resolve every link; all but the last component must exist"),
        Opt::flag("e", "canonicalize-existing", "the same, and every component must exist"),
        Opt::flag("m", "canonicalize-missing", "the same, and no component need exist"),
        Opt::flag("n", "no-newline", "do not end the line"),
        Opt::flag("qs", "quiet", "print no errors (the default)").aliases(&["silent"]),
        Opt::flag("v", "verbose", "print errors"),
        Opt::flag("z", "zero", "end each line with NUL"),
    ]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let names = operands(&args, "operand")?;
    if args.has("n") && names.len() > 1 {
        p.warn("ignoring --no-newline with multiple arguments").await;
    }
    let end = (!args.has("n") || names.len() > 1).then_some(if args.has("z") { 0 } else { b'\n' });
    let verbose = args.last_of(&["quiet", "verbose"]) == Some("verbose");
    let mut tally = Tally::default();
    for name in names {
        let found = match args.last_of(&["canonicalize", "canonicalize-existing", "canonicalize-missing"]) {
            Some("canonicalize") => resolve(p, name, Existence::AllButLast, true).await,
            Some("canonicalize-existing") => resolve(p, name, Existence::All, true).await,
            Some(_) => resolve(p, name, Existence::None, true).await,
            None => p.fs().read_link(name).await,
        };
        let found = found.map_err(|errno| if verbose { about(name)(errno) } else { Error::new("") });
        if let Some(mut line) = tally.note(p, found).await? {
            line.extend(end);
            p.write(&line).await?;
        }
    }
    Ok(tally.status())
}
