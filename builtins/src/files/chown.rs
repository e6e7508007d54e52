//! `chown` and `chgrp`. The user is not root and has one group, so no change but the empty one is allowed.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, USER_ID};

use super::report::{Tally, failed, operands, preserve_root, say};
use crate::common::account;
use crate::common::walk::{Follow, Step, Walk};

pub const SPEC: Spec = Spec::new("chown", "change the owners of files, as far as an ordinary user may")
    .operands("[OWNER][:[GROUP]] FILE...")
    .options(&[
        Opt::flag("R", "recursive", "change directories and their contents"),
        Opt::flag("h", "no-dereference", "change a symbolic link itself"),
        Opt::flag("", "dereference", "change what it points at (the default)"),
        Opt::flag("H", "", "with -R, follow links that are operands"),
        Opt::flag("L", "", "with -R, follow all links"),
        Opt::flag("P", "", "with -R, follow none (the default)"),
        Opt::flag("c", "changes", "name each file that changes"),
        Opt::flag("v", "verbose", "name each file"),
        Opt::flag("f", "silent", "print few errors").aliases(&["quiet"]),
        Opt::value("", "reference", "FILE", "use the owner of FILE"),
        Opt::value("", "from", "OWNER[:GROUP]", "change only files that have this owner and group"),
        Opt::flag("", "preserve-root", "with -R, refuse to change /"),
        Opt::flag("", "no-preserve-root", "do not treat / specially (the default)"),
    ]);

pub const CHGRP: Spec = SPEC
    .named("chgrp", "change the groups of files, as far as an ordinary user may")
    .operands("GROUP FILE...");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let only_group = args.spec().name == "chgrp";
    let ((owner, group), names) = match (args.value("reference"), operands(&args, "operand")?) {
        (Some(name), names) => {
            let id = p.stat(name).await.map_err(failed("failed to get attributes of", name))?.owner;
            (((!only_group).then_some(id), Some(id)), names)
        }
        (None, [only]) => return Err(Error::usage(format!("missing operand after {}", quote::curly(only)))),
        (None, words) => (parse(p, &words[0], only_group).await?, &words[1..]),
    };
    let follow = match args.last_of(&["H", "L", "P"]).filter(|_| args.has("R")) {
        Some("L") => Follow::Always,
        Some("H") => Follow::Operands,
        _ if args.has("R") || args.last_of(&["no-dereference", "dereference"]) == Some("no-dereference") => {
            Follow::Never
        }
        _ => Follow::Operands,
    };
    let required = match args.value("from") {
        Some(text) => parse(p, text, false).await?,
        None => (None, None),
    };
    let is_chosen = |id| [required.0, required.1].iter().flatten().all(|&required| required == id);
    let guards_root =
        args.has("R") && args.last_of(&["preserve-root", "no-preserve-root"]) == Some("preserve-root");
    let subject = if owner.is_none() && group.is_some() { "group" } else { "ownership" };
    let mut tally = Tally::default();
    for name in names {
        let mut walk = Walk::tidy(name, follow);
        while let Some(step) = walk.next(p).await? {
            let outcome = match step {
                Step::Enter(node) if guards_root && let Err(refusal) = preserve_root(p, &node).await => {
                    walk.skip();
                    tally.fail(p, refusal).await?;
                    continue;
                }
                Step::Enter(node)
                    if is_chosen(node.metadata.owner)
                        && [owner, group]
                            .iter()
                            .flatten()
                            .any(|&id| id != USER_ID || id != node.metadata.owner) =>
                {
                    Err(failed(&format!("changing {subject} of"), &node.path)(Errno::EPERM))
                }
                Step::Enter(node) if args.has("v") => {
                    let kept = [owner, group]
                        .iter()
                        .flatten()
                        .map(|_| account::name(node.metadata.owner))
                        .collect::<Vec<_>>()
                        .join(":");
                    let kept = if kept.is_empty() { kept } else { format!(" as {kept}") };
                    say(p, format!("{subject} of {} retained{kept}", quote::always(&node.path))).await
                }
                Step::Leave(node, read) => read.map_err(failed("cannot read directory", &node.path)),
                Step::Missing(path, errno) if p.lstat(&path).await.is_ok() => {
                    Err(failed("cannot dereference", &path)(errno))
                }
                Step::Missing(path, errno) => Err(failed("cannot access", &path)(errno)),
                Step::Enter(_) | Step::Cycle(_) => Ok(()),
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

/// Reads `OWNER[:GROUP]`. `OWNER:` means the owner's own group, and an old spelling has a dot for the colon.
async fn parse(p: &mut Process, text: &[u8], only_group: bool) -> Result<(Option<u32>, Option<u32>)> {
    let separator = if text.contains(&b':') { ":" } else { "." };
    let (owner, group) = match text.split_once_str(separator) {
        _ if only_group => (&b""[..], text),
        Some(([b'0'..=b'9', ..], b"")) => {
            return Err(Error::new(format!("invalid spec: {}", quote::curly(text))));
        }
        Some((owner, b"")) => (owner, owner),
        both => both.unwrap_or((text, b"")),
    };
    let id = |name: &[u8], kind| match name {
        b"" => Ok(None),
        _ => account::id(name)
            .map(Some)
            .ok_or_else(|| Error::new(format!("invalid {kind}: {}", quote::curly(text)))),
    };
    let is_dotted = !only_group && separator == "." && text.contains(&b'.');
    let ids = (id(owner, "user")?, id(group, if is_dotted { "user" } else { "group" })?);
    if is_dotted {
        p.warn(format!("warning: '.' should be ':': {}", quote::curly(text))).await;
    }
    Ok(ids)
}
