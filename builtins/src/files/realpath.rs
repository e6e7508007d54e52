//! `realpath`: print resolved names.

use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, path};

use super::mkdir::is_dir;
use super::report::{Tally, about, operands};
use super::resolve::{Existence, relative, resolve};

pub const SPEC: Spec = Spec::new("realpath", "print absolute names with symbolic links resolved")
    .operands("FILE...")
    .options(&[
        Opt::flag("e", "canonicalize-existing", "every component must exist"),
        Opt::flag("m", "canonicalize-missing", "no component need exist"),
        Opt::flag("L", "logical", "resolve .. before symbolic links"),
        Opt::flag("P", "physical", "resolve symbolic links as they are met (the default)"),
        Opt::flag("s", "strip", "do not resolve symbolic links").aliases(&["no-symlinks"]),
        Opt::value("", "relative-to", "DIR", "print names relative to DIR"),
        Opt::value("", "relative-base", "DIR", "print relative names only for what is under DIR"),
        Opt::flag("q", "quiet", "print few errors"),
        Opt::flag("z", "zero", "end each line with NUL"),
    ]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let names = operands(&args, "operand")?;
    let mut directories = [None, None];
    for (directory, name) in
        directories.iter_mut().zip([args.value("relative-to"), args.value("relative-base")])
    {
        if let Some(name) = name {
            let resolved = resolve_as_asked(p, name, &args).await.map_err(about(name))?;
            let must_exist = args.last_of(&["canonicalize-existing", "canonicalize-missing"])
                == Some("canonicalize-existing");
            if must_exist && !is_dir(p, &resolved).await {
                return Err(about(name)(Errno::ENOTDIR));
            }
            *directory = Some(resolved);
        }
    }
    let [origin, base] = directories;
    let is_under_base = |name: &[u8]| {
        base.as_ref().is_none_or(|base| path::join(name, b"").starts_with(&path::join(base, b"")))
    };
    let origin = origin.as_ref().or(base.as_ref()).filter(|origin| is_under_base(origin));
    let mut tally = Tally::default();
    for name in names {
        let resolved = resolve_as_asked(p, name, &args).await;
        let resolved =
            resolved.map_err(|errno| if args.has("q") { Error::new("") } else { about(name)(errno) });
        let Some(resolved) = tally.note(p, resolved).await? else { continue };
        let shown = origin.filter(|_| is_under_base(&resolved)).map(|origin| relative(&resolved, origin));
        p.out().extend(shown.unwrap_or(resolved));
        p.write(if args.has("z") { b"\0" } else { b"\n" }).await?;
    }
    Ok(tally.status())
}

async fn resolve_as_asked(p: &Process, name: &[u8], args: &Args) -> Result<Vec<u8>, Errno> {
    let existence = match args.last_of(&["canonicalize-existing", "canonicalize-missing"]) {
        Some("canonicalize-existing") => Existence::All,
        Some(_) => Existence::None,
        None => Existence::AllButLast,
    };
    match args.last_of(&["logical", "physical", "strip"]) {
        Some("strip") => resolve(p, name, existence, false).await,
        Some("logical") => resolve(p, &resolve(p, name, existence, false).await?, existence, true).await,
        _ => resolve(p, name, existence, true).await,
    }
}
