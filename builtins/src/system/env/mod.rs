//! `env`: print the environment, or run a command in another.

mod split;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{
    Args, BoxFuture, Disposition, Env, Errno, Error, Metering, Opt, Parsing, Process, Result, Signal, Spec,
    Status,
};

pub const SPEC: Spec = Spec::new("env", "run a command in a changed environment, or print the environment")
    .operands("[-] [NAME=VALUE]... [COMMAND [ARG]...]")
    .options(&[
        Opt::flag("i", "ignore-environment", "start with an empty environment"),
        Opt::flag("0", "null", "end each line of output with NUL"),
        Opt::value("u", "unset", "NAME", "remove a variable"),
        Opt::value("C", "chdir", "DIR", "run the command in DIR"),
        Opt::value("S", "split-string", "TEXT", "split TEXT into arguments, for a #! line"),
        Opt::optional("", "ignore-signal", "SIGNALS", "have the command ignore these signals, or all"),
        Opt::optional("", "default-signal", "SIGNALS", "restore what these signals, or all, do by default"),
        Opt::refused("", "block-signal", "use --ignore-signal"),
        Opt::refused("", "list-signal-handling", "use trap -p in the command"),
        Opt::refused("v", "debug", ""),
    ])
    .parsing(Parsing::OptionsFirst)
    .statuses(125, 125);

pub async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    if args.has("S") {
        return run_split(p, args)?.await;
    }
    set_signals(p, &args)?;
    let mut words = std::mem::take(&mut args.operands).into_iter().peekable();
    if words.next_if(|word| word == b"-").is_some() || args.has("ignore-environment") {
        *p.env_mut() = Env::default();
    }
    for name in args.values("unset") {
        if name.is_empty() || name.contains(&b'=') {
            return Err(Error::about(format!("cannot unset {}", quote::curly(name)), Errno::EINVAL));
        }
        p.env_mut().remove(name);
    }
    while let Some(word) = words.next_if(|word| word.contains(&b'=')) {
        let (name, value) = word.split_once_str("=").unwrap_or_default();
        p.env_mut().set(name, value);
        p.tick().await;
    }
    let argv: Vec<_> = words.collect();
    let Some(name) = argv.first().cloned() else {
        if args.has("chdir") {
            return Err(Error::usage("must specify command with --chdir (-C)"));
        }
        return super::printenv::print_all(p, args.has("null")).await;
    };
    if args.has("null") {
        return Err(Error::usage("cannot specify --null (-0) with command"));
    }
    if let Some(dir) = args.value("chdir") {
        let failed =
            |errno| Error::about(format!("cannot change directory to {}", quote::always(dir)), errno);
        p.fs_mut().chdir(dir).await.map_err(failed)?;
    }
    let program = p.find_program(argv).await.map_err(|errno| super::cannot_run("", &name, errno))?;
    Ok(p.exec(program).await)
}

/// Starts over, with each `-S` replaced by its words.
fn run_split(p: &mut Process, args: Args) -> Result<BoxFuture<'_, Result<Status>>> {
    p.meter().descend()?;
    let mut words = Vec::new();
    for given in args.options {
        match given.value {
            Some(text) if given.key == "split-string" => words.extend(split::split(p, &text)?),
            Some(value) => words.push([b"--", given.key.as_bytes(), b"=", &value].concat()),
            None => words.push([b"--", given.key.as_bytes()].concat()),
        }
        p.meter().spend(words.len())?;
        p.meter().admit(words.iter().map(|word| word.len() + size_of::<Vec<u8>>()).sum())?;
    }
    words.extend(args.operands);
    Ok(SPEC.dispatch(p, words, |p, args| Box::pin(run(p, args))))
}

fn set_signals(p: &Process, args: &Args) -> Result<()> {
    for given in args.options.iter().filter(|given| given.key.ends_with("-signal")) {
        let parse = |name| {
            Signal::parse(name).ok_or_else(|| Error::usage(format!("{}: invalid signal", quote::curly(name))))
        };
        let signals: Vec<_> = match &given.value {
            Some(list) => list.split_str(",").map(parse).collect::<Result<_>>()?,
            None => Signal::all().collect(),
        };
        let disposition =
            if given.key == "ignore-signal" { Disposition::Ignore } else { Disposition::Default };
        signals.into_iter().for_each(|signal| p.set_disposition(signal, disposition));
    }
    Ok(())
}
