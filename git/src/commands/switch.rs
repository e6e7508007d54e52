//! `git switch`, and how it and `git checkout` read where to go.

use hermitsh_kernel::Opt;

use super::checkout::{Move, move_head, resolve_place};
use super::prelude::*;
use super::restore::{COMMON, merge_style};
use crate::options::{optional, value};
use crate::store::{Id, Kind};

/// The options that `checkout` has too.
pub const SHARED: &[Opt] = tables!(
    &[
        flag("d", "detach", "go to the commit, and to no branch"),
        value("", "orphan", "start a branch that has no history"),
        flag("f", "force", "throw away local changes").aliases(&["discard-changes"]),
        optional(
            "t",
            "track",
            "have the new branch follow its starting point, or with inherit what that follows"
        ),
        flag("", "guess", "make a branch from a remote's of the same name (the default)"),
        flag("", "overwrite-ignore", "replace ignored files that are in the way (the default)"),
        flag("", "ignore-other-worktrees", "go to a branch even if another work tree is on it"),
    ],
    COMMON
);

pub const SPEC: Spec = spec(
    "git switch",
    "switch branches",
    "[<branch>]",
    tables!(
        &[value("c", "create", "make this branch"), value("C", "force-create", "make it, or move it here")],
        SHARED
    ),
);

const AMBIGUOUS: &str = "\
hint: If you meant to check out a remote tracking branch on, e.g. 'origin',
hint: you can do so by fully qualifying the name with the --track option:
hint:
hint:     git checkout --track origin/<name>
hint:
hint: If you'd like to always have checkouts of an ambiguous <name> prefer
hint: one remote, e.g. the 'origin' remote, consider setting
hint: checkout.defaultRemote=origin in your config.
";

/// The operations that `switch` will not leave: the file that shows each, git's words for it, and its command.
const UNFINISHED: [(&str, &str, &str); 6] = [
    ("MERGE_HEAD", "while merging", "merge"),
    ("rebase-apply/applying", "in the middle of an am session", "am"),
    ("rebase-apply", "while rebasing", "rebase"),
    ("rebase-merge", "while rebasing", "rebase"),
    ("CHERRY_PICK_HEAD", "while cherry-picking", "cherry-pick"),
    ("REVERT_HEAD", "while reverting", "revert"),
];

/// The one remote's branch of this name, if there is one.
async fn guess(g: &mut Git, line: &Line, name: &[u8]) -> Result<Option<(Vec<u8>, Id)>> {
    let mut copies = Vec::new();
    for copy in g.remote_copies(name) {
        copies.extend(g.ref_id(&copy).await?.map(|id| (copy, id)));
    }
    let preferred =
        g.config.get("checkout.defaultremote").map(|remote| cat!("refs/remotes/", remote, "/", name));
    let could_be_path =
        line.spec().name != SPEC.name && line.paths.is_none() && g.exists(&g.typed_path(name)).await;
    match (copies.iter().position(|copy| Some(&copy.0) == preferred.as_ref()), copies.len()) {
        (_, 0) => Ok(None),
        (None, 2..) => {
            let hint = AMBIGUOUS.replace("git checkout", line.spec().name);
            let hint = if g.advises("checkoutambiguousremotebranchname") { &hint } else { "" };
            Err(exit!(
                128,
                hint,
                "fatal: '",
                name,
                "' matched multiple (",
                copies.len(),
                ") remote tracking branches"
            ))
        }
        _ if could_be_path => die!(
            "'",
            name,
            "' could be both a local file and a tracking branch.\n",
            "Please use -- (and optionally --no-guess) to disambiguate"
        ),
        (at, _) => Ok(Some(copies.swap_remove(at.unwrap_or(0)))),
    }
}

/// Fails for options that make no sense together. `keys` are the letters that make a branch.
fn check_options(line: &Line, keys: [&str; 2], to: &Move) -> Result<()> {
    let makers = [keys[0], keys[1], "orphan"].into_iter().filter(|key| line.has(key)).count();
    let (one, other) = match (makers, line.has("d")) {
        (2.., _) => {
            die!("options '-", keys[0], "', '-", keys[1], "', and '--orphan' cannot be used together")
        }
        (1, true) => ("--detach", "-b/-B/--orphan"),
        (_, true) if to.track.is_some() => ("--detach", "-t"),
        _ if to.is_orphan && to.track.is_some() => ("--orphan", "-t"),
        _ if to.force && to.merge.is_some() => ("-f", "-m"),
        _ => return Ok(()),
    };
    die!("'", one, "' cannot be used with '", other, "'")
}

/// The move that a line asks for, to the place `typed`. There is none if that names nothing.
pub async fn plan(g: &mut Git, line: &Line, typed: Option<&[u8]>, keys: [&str; 2]) -> Result<Option<Move>> {
    let mut to = Move {
        track: line.switch("track"),
        is_orphan: line.has("orphan"),
        force: line.has("f"),
        merge: merge_style(g, line)?,
        shares: line.has("ignore-other-worktrees"),
        quiet: line.has("q"),
        explains: !line.has("d"),
        ..Move::default()
    };
    check_options(line, keys, &to)?;
    to.inherits = g.asks_to_inherit(line)?;
    if line.switch("overwrite-ignore") == Some(false) {
        g.choose_ignores(Vec::new(), b"");
    }
    if let Some(name) = line.value(keys[0]).or(line.value(keys[1])).or(line.value("orphan")) {
        to.branch = Some(g.expand_shorthand(name).await?);
    } else if to.track.is_some() {
        let typed = typed.ok_or_else(|| fatal!("--track needs a branch name"))?;
        let name = typed.strip_prefix(b"refs/").unwrap_or(typed);
        let name = name
            .strip_prefix(b"remotes/")
            .unwrap_or(name)
            .split_once_str("/")
            .filter(|name| !name.1.is_empty());
        to.branch = Some(name.ok_or_else(|| fatal!("missing branch name; try -", keys[0]))?.1.to_vec());
    }
    to.creates = to.branch.is_some();
    let head = g.head().await?;
    to.commit = head.id;
    if let Some(typed) = typed {
        let typed = if typed == b"-" { b"@{-1}" } else { typed };
        let mut name = if typed == b"@" { cat!("HEAD") } else { g.expand_shorthand(typed).await? };
        let own = g.ref_id(&cat!("refs/heads/", name)).await?;
        if own.is_some()
            && g.expand_ref(&name).await?.len() > 1
            && g.config.flag("core.warnambiguousrefs") != Some(false)
        {
            tell!(g, "warning: refname '", name, "' is ambiguous.");
        }
        to.commit = if own.is_some() { own } else { resolve_place(g, &name, Kind::Commit).await? };
        let guesses = line.switch("guess").or(g.config.flag("checkout.guess")) != Some(false);
        match to.commit {
            Some(_) if to.creates || line.has("d") => {}
            Some(_) if name == b"HEAD" && keys[0] == "b" => to.branch = head.branch().map(<[u8]>::to_vec),
            Some(_) => to.branch = own.map(|_| name.clone()),
            None if to.creates || line.has("d") || !guesses => return Ok(None),
            None => {
                let Some((copy, id)) = Box::pin(guess(g, line, &name)).await? else { return Ok(None) };
                (to.branch, to.creates, to.commit) =
                    (Some(std::mem::replace(&mut name, copy)), true, Some(id));
            }
        }
        to.name = Some(name);
    }
    if let Some(branch) = to.branch.as_ref().filter(|_| to.creates)
        && g.ref_id(&g.new_branch_name(branch)?).await?.is_some()
        && !line.has(keys[1])
    {
        die!("a branch named '", branch, "' already exists");
    }
    Ok(Some(to))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let words = line.words();
    let typed = words.first().map(|word| &word[..]);
    if words.len() > 1 {
        die!("only one reference expected");
    } else if typed.is_some() && line.has("orphan") {
        die!("'--orphan' cannot take <start-point>");
    }
    for (file, doing, command) in UNFINISHED {
        if g.exists(&g.path(file)).await {
            die!(
                "cannot switch branch ",
                doing,
                "\nConsider \"git ",
                command,
                " --quit\" or \"git worktree add\"."
            );
        }
    }
    if g.exists(&g.path("BISECT_LOG")).await {
        tell!(g, "warning: you are switching branch while bisecting");
    }
    let mut to = Box::pin(plan(g, &line, typed, ["c", "C"]))
        .await?
        .ok_or_else(|| fatal!("invalid reference: ", typed.unwrap_or_default().replace("@{-1}", "-")))?;
    to.commit.take_if(|_| to.is_orphan);
    if to.branch.is_none() && !line.has("d") {
        let name = to.name.ok_or_else(|| fatal!("missing branch or commit argument"))?;
        let kind = match g.full_ref_name(&name).await? {
            Some(full) if full.starts_with(b"refs/tags/") => "tag ",
            Some(full) if full.starts_with(b"refs/remotes/") => "remote branch ",
            Some(_) => "",
            None => "commit ",
        };
        let hint = "\nhint: If you want to detach HEAD at the commit, try again with the --detach option.";
        die!(
            "a branch is expected, got ",
            kind,
            "'",
            name,
            "'",
            if g.advises("suggestdetachinghead") { hint } else { "" }
        );
    }
    move_head(g, to).await
}
