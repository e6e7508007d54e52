//! `chmod`: change the modes of files.

use hermitsh_engines::mode::{self, ModeSpec};
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status};

use super::report::{Tally, failed, operands, preserve_root, say};
use crate::common::walk::{Follow, Node, Step, Walk};

pub const SPEC: Spec = Spec::new("chmod", "change the modes of files")
    .operands("MODE[,MODE]... FILE...")
    .options(&[
        Opt::flag("R", "recursive", "change directories and their contents"),
        Opt::flag("c", "changes", "name each file whose mode changes"),
        Opt::flag("v", "verbose", "name each file"),
        Opt::flag("f", "silent", "print few errors").aliases(&["quiet"]),
        Opt::value("", "reference", "FILE", "use the mode of FILE"),
        Opt::value("", "mode", "MODE", "use MODE; this is how a mode such as -x is read"),
        Opt::flag("", "no-preserve-root", "do not treat / specially (the default)"),
        Opt::flag("", "preserve-root", "with -R, refuse to change /"),
    ])
    .notes("MODE is octal, or [ugoa]*([-+=]([rwxXst]*|[ugo]))+")
    .rewrite(|words| mark_modes(words));

/// `-x` is a mode, not an option.
fn mark_modes(words: &mut [Vec<u8>]) {
    for word in words.iter_mut().take_while(|word| *word != b"--") {
        if matches!(&word[..], [b'-', letter, ..] if b"rwxXstugoa,+=01234567".contains(letter)) {
            word.splice(..0, *b"--mode=");
        }
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let dashed = args.values("mode").collect::<Vec<_>>().join(&b',');
    let (text, names) = match (args.value("reference"), operands(&args, "operand")?) {
        (Some(name), names) => {
            let metadata = p.stat(name).await.map_err(failed("failed to get attributes of", name))?;
            (format!("{:05o}", metadata.mode).into_bytes(), names)
        }
        (None, names) if !dashed.is_empty() => (dashed, names),
        (None, [only]) => return Err(Error::usage(format!("missing operand after {}", quote::curly(only)))),
        (None, words) => (words[0].clone(), &words[1..]),
    };
    let spec = ModeSpec::parse(&text)
        .ok_or_else(|| Error::usage(format!("invalid mode: {}", quote::curly(&text))))?;
    let guards_root =
        args.has("R") && args.last_of(&["preserve-root", "no-preserve-root"]) == Some("preserve-root");
    let mut tally = Tally::default();
    for name in names {
        let mut walk = Walk::tidy(name, Follow::Operands);
        while let Some(step) = walk.next(p).await? {
            let outcome = match step {
                Step::Enter(node) if guards_root && let Err(refusal) = preserve_root(p, &node).await => {
                    walk.skip();
                    tally.fail(p, refusal).await?;
                    continue;
                }
                Step::Enter(node) => {
                    let changed = change(p, &node, &spec, &args).await;
                    // The change to its directory may have put it out of reach, as in `chmod -R 644 dir`.
                    if changed.is_err() && p.lstat(&node.path).await.is_err() {
                        walk.skip();
                    }
                    changed
                }
                Step::Leave(node, read) => read.map_err(failed("cannot read directory", &node.path)),
                Step::Missing(path, errno) => {
                    let error = missing(p, &path, errno).await;
                    if !args.has("f") {
                        p.warn(error.message()).await;
                    }
                    if is_verbose(&args) {
                        say(p, format!("{} could not be accessed", quote::always(&path))).await?;
                    }
                    Err(Error::new(""))
                }
                Step::Cycle(_) => Ok(()),
            };
            if !args.has("R") {
                walk.skip();
            }
            tally
                .note(
                    p,
                    outcome.map_err(
                        |error| if args.has("f") && !error.is_stop() { Error::new("") } else { error },
                    ),
                )
                .await?;
        }
    }
    Ok(tally.status())
}

async fn missing(p: &Process, path: &[u8], errno: Errno) -> Error {
    match p.lstat(path).await {
        Ok(_) if errno == Errno::ENOENT => {
            Error::new(format!("cannot operate on dangling symlink {}", quote::always(path)))
        }
        _ => failed("cannot access", path)(errno),
    }
}

async fn change(
    p: &mut Process,
    Node { path, metadata, .. }: &Node,
    spec: &ModeSpec,
    args: &Args,
) -> Result<()> {
    let name = || quote::always(path);
    if metadata.is_symlink() {
        if is_verbose(args) {
            say(p, format!("neither symbolic link {} nor referent has been changed", name())).await?;
        }
        return Ok(());
    }
    let (old, new) = (metadata.mode, spec.apply(metadata.mode, metadata.is_dir(), p.fs().umask()));
    p.fs().chmod(path, new).await.map_err(|errno| {
        failed(if errno == Errno::EACCES { "cannot access" } else { "changing permissions of" }, path)(errno)
    })?;
    let letters = |mode| mode::render('-', mode).split_off(1);
    let show = |mode| format!("{mode:04o} ({})", letters(mode));
    if old != new && args.last_of(&["verbose", "changes"]).is_some() {
        say(p, format!("mode of {} changed from {} to {}", name(), show(old), show(new))).await?;
    } else if is_verbose(args) {
        say(p, format!("mode of {} retained as {}", name(), show(new))).await?;
    }
    let without_umask = spec.apply(old, metadata.is_dir(), 0);
    if args.has("mode") && new & !without_umask != 0 {
        let surprise = format!("new permissions are {}, not {}", letters(new), letters(without_umask));
        return Err(Error::about(quote::if_needed(path), surprise));
    }
    Ok(())
}

fn is_verbose(args: &Args) -> bool {
    args.last_of(&["verbose", "changes"]) == Some("verbose")
}
