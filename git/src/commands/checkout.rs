//! `git checkout` and `git switch`.

use hermitsh_kernel::Opt;

use super::prelude::*;
use super::restore::{Restoration, restore, side};
use crate::bytes::counted;
use crate::diff::options::{Options, STATUSES};
use crate::options::{QUIET, value};
use crate::refs::{Resolved, plain};
use crate::store::{Id, Kind};

const SHARED: &[Opt] = &[
    flag("d", "detach", "go to the commit, and to no branch"),
    value("", "orphan", "start a branch that has no history"),
    flag("f", "force", "throw away local changes").aliases(&["discard-changes"]),
    flag("t", "track", "have the new branch follow its starting point"),
    flag("", "no-track", "do not"),
    flag("", "no-guess", "make no branch from a remote's of the same name"),
    Opt::refused("m", "merge", "stash the changes, switch, and pop them"),
    QUIET,
];

pub const SPEC: Spec = spec(
    "git checkout",
    "switch branches, or bring files back",
    "[<branch>] [--] [<pathspec>...]",
    tables!(
        &[
            value("b", "", "make this branch"),
            value("B", "", "make it, or move it here"),
            flag("", "ours", "take our side of a conflict"),
            flag("", "theirs", "take their side"),
            super::add::INTERACTIVE,
        ],
        SHARED
    ),
);

pub const SWITCH: Spec = spec(
    "git switch",
    "switch branches",
    "[<branch>]",
    tables!(
        &[value("c", "create", "make this branch"), value("C", "force-create", "make it, or move it here")],
        SHARED
    ),
);

pub const DETACHED: &str = "'.

You are in 'detached HEAD' state. You can look around, make experimental
changes and commit them, and you can discard any commits you make in this
state without impacting any branches by switching back to a branch.

If you want to create a new branch to retain commits you create, you may
do so (now or later) by using -c with the switch command. Example:

  git switch -c <new-branch-name>

Or undo this operation with:

  git switch -

Turn off this advice by setting config variable advice.detachedHead to false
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

/// A move of HEAD.
#[derive(Default)]
pub struct Move {
    /// What the user called the place, if they named one.
    pub name: Option<Vec<u8>>,
    /// Where HEAD will be. An unborn branch is nowhere.
    pub commit: Option<Id>,
    /// The branch to be on, by its short name.
    pub branch: Option<Vec<u8>>,
    pub creates: bool,
    pub track: Option<bool>,
    pub is_orphan: bool,
    pub force: bool,
    pub quiet: bool,
    /// Whether being detached needs explaining.
    pub explains: bool,
}

/// Says what a detached HEAD leaves behind.
async fn leave_detached(g: &mut Git, old: Id, new: Option<Id>) -> Result<()> {
    let mut kept = Vec::from_iter(new);
    for id in g.list_refs(b"refs/").await?.into_values() {
        kept.extend(g.peel(id, Some(Kind::Commit)).await?);
    }
    let lost = g.between(&kept, &[old]).await?;
    if lost.is_empty() {
        tell!(g, "Previous HEAD position was ", g.oneline(old).await?);
        return Ok(());
    }
    tell!(
        g,
        "Warning: you are leaving ",
        counted(lost.len(), "commit"),
        " behind, not connected to\nany of your branches:\n"
    );
    for &id in &lost[..if lost.len() > 5 { 4 } else { lost.len() }] {
        tell!(g, "  ", g.oneline(id).await?);
    }
    tell!(g, if lost.len() > 5 { format!(" ... and {} more.\n", lost.len() - 4) } else { String::new() });
    if g.advises("detachedhead") {
        let them = if lost.len() == 1 { "it" } else { "them" };
        tell!(
            g,
            "If you want to keep ",
            them,
            " by creating a new branch, this may be a good time\nto do so with:\n"
        );
        tell!(g, " git branch <new-branch-name> ", g.short(old).await?, "\n");
    }
    Ok(())
}

async fn move_files(g: &mut Git, old: &Resolved, to: &Move) -> Result<()> {
    let mut index = g.index_to_edit().await?;
    let (from, tree, all) = (g.tree_of(old.id).await?, g.tree_of(to.commit).await?, g.everything());
    let is_changed = if to.force {
        g.reset_hard(&mut index, tree).await?;
        true
    } else if !index.conflicts.is_empty() {
        for path in index.conflicts.keys() {
            say!(g, path, ": needs merge\n");
        }
        return Err(exit!(1, "error: you need to resolve your current index first"));
    } else {
        g.switch_tree(&mut index, from, tree).await?
    };
    if is_changed {
        g.put_index(&mut index).await?;
    }
    if !to.force && !to.quiet && to.commit.is_some() {
        let files = g.files(tree, &all).await?;
        let changes = g.diff_work(Some(&files), &index, &all, false).await?;
        g.show_changes(&changes, &Options::new(g, STATUSES)).await?;
    }
    Ok(())
}

pub async fn move_head(g: &mut Git, to: Move) -> Result {
    let (old, full) = (g.head().await?, to.branch.as_ref().map(|branch| cat!("refs/heads/", branch)));
    let existed = if let Some(full) = &full { g.ref_id(full).await?.is_some() } else { false };
    if let Some(full) = &full {
        g.check_ref_is_free(full).await?;
        if let Some(place) = g.other_checkout(full).await?.filter(|_| to.creates || old.name != *full) {
            die!("'", plain(full), "' is already used by worktree at '", place, "'");
        }
    }
    if to.name.is_some() || to.force || to.commit != old.id || to.is_orphan && old.id.is_some() {
        Box::pin(move_files(g, &old, &to)).await?;
    }
    if let Some(id) = old.id.filter(|_| old.branch().is_none() && old.id != to.commit && !to.quiet) {
        Box::pin(leave_detached(g, id, to.commit)).await?;
    }
    let name = to.name.as_deref().unwrap_or(b"HEAD");
    let from = old.branch().map_or(cat!(old.id.unwrap_or(crate::store::NULL)), <[u8]>::to_vec);
    let why = cat!("checkout: moving from ", from, " to ", to.branch.as_deref().unwrap_or(name));
    let why = g.env("GIT_REFLOG_ACTION").map_or(why, <[u8]>::to_vec);
    g.skip_hooks(&["post-checkout"]).await;
    g.forget_merge().await?;
    let (Some(full), Some(branch)) = (full, &to.branch) else {
        let id = to.commit.ok_or_else(|| fatal!("You are on a branch yet to be born"))?;
        g.set_ref(b"HEAD", id, &why).await?;
        if !to.quiet {
            if to.explains && old.branch().is_some() && g.advises("detachedhead") {
                tell!(g, "Note: switching to '", name, DETACHED);
            }
            tell!(g, "HEAD is now at ", g.oneline(id).await?);
        }
        return Ok(0);
    };
    // HEAD moves even if the branch's upstream cannot be recorded, since the files already have.
    let made = match to.commit.filter(|_| to.creates && !to.is_orphan) {
        Some(id) => Box::pin(g.make_branch(branch, id, name, to.track, to.quiet)).await,
        None => Ok(()),
    };
    if made.is_ok() || g.ref_id(&full).await?.is_some() {
        g.link_ref(b"HEAD", &full, Some(&why)).await?;
    }
    made?;
    if !to.quiet {
        let words = match (old.name == full && old.id.is_some(), to.creates, existed) {
            (true, true, _) => "Reset branch",
            (true, false, _) => "Already on",
            (_, true, true) => "Switched to and reset branch",
            (_, true, false) => "Switched to a new branch",
            _ => "Switched to branch",
        };
        tell!(g, words, " '", branch, "'");
        if let Some(tracking) = g.tracking(branch).await?.filter(|_| existed) {
            say!(g, tracking.sentences(g.advises("statushints"), true));
        }
    }
    Ok(0)
}

/// The move that a line asks for, to the place `typed`. There is none if that names nothing.
async fn plan(g: &mut Git, line: &Line, typed: Option<&[u8]>, keys: [&str; 2]) -> Result<Option<Move>> {
    let mut to = Move {
        track: line.switch("track"),
        force: line.has("f"),
        quiet: line.has("q"),
        explains: !line.has("d"),
        ..Move::default()
    };
    to.is_orphan = line.has("orphan");
    to.branch = line.value(keys[0]).or(line.value(keys[1])).or(line.value("orphan")).map(<[u8]>::to_vec);
    if let (None, Some(true), Some(typed)) = (&to.branch, to.track, typed) {
        let name = plain(typed).strip_prefix(b"remotes/").unwrap_or(plain(typed)).split_once_str("/");
        to.branch = Some(name.ok_or_else(|| fatal!("missing branch name; try -", keys[0]))?.1.to_vec());
    }
    to.creates = to.branch.is_some();
    let head = g.head().await?;
    match typed {
        None => to.commit = head.id,
        Some(typed) => {
            let mut name = g.expand_shorthand(if typed == b"-" { b"@{-1}" } else { typed }).await?;
            let own = g.ref_id(&cat!("refs/heads/", name)).await?;
            to.commit = if own.is_some() { own } else { g.resolve_as(&name, Kind::Commit).await? };
            let mut copies = Vec::new();
            for copy in g.remote_copies(&name) {
                copies.extend(g.ref_id(&copy).await?.map(|id| (copy, id)));
            }
            let guesses = !to.creates
                && !line.has("no-guess")
                && !line.has("d")
                && g.config.flag("checkout.guess") != Some(false);
            if let Some(remote) = g.config.get("checkout.defaultremote").filter(|_| copies.len() > 1) {
                let preferred = cat!("refs/remotes/", remote, "/", name);
                copies.sort_by_key(|copy| copy.0 != preferred);
                copies.truncate(if copies[0].0 == preferred { 1 } else { copies.len() });
            }
            match (to.commit, &copies[..]) {
                (Some(_), _) if to.creates || line.has("d") => {}
                (Some(_), _) if name == b"HEAD" => to.branch = head.branch().map(<[u8]>::to_vec),
                (Some(_), _) => to.branch = own.map(|_| name.clone()),
                (None, [_, _, ..]) if guesses => {
                    die!("'", name, "' matched multiple (", copies.len(), ") remote tracking branches")
                }
                (None, [(copy, id)]) if guesses => {
                    if keys[0] == "b" && line.paths.is_none() && g.exists(&g.typed_path(typed)).await {
                        die!(
                            "'",
                            name,
                            "' could be both a local file and a tracking branch.\n",
                            "Please use -- (and optionally --no-guess) to disambiguate"
                        );
                    }
                    (to.branch, to.creates, to.commit) =
                        (Some(std::mem::replace(&mut name, copy.clone())), true, Some(*id));
                }
                _ => return Ok(None),
            }
            to.name = Some(name);
        }
    }
    if let Some(branch) = to.branch.as_ref().filter(|_| to.creates)
        && g.ref_id(&g.new_branch_name(branch)?).await?.is_some()
        && !line.has(keys[1])
    {
        die!("a branch named '", branch, "' already exists");
    }
    Ok(Some(to))
}

async fn check_out_paths(g: &mut Git, line: &Line) -> Result {
    let mut words = line.words();
    let first = line.operands.first().map(|word| &word[..]);
    let source = if let Some(name) = first { g.resolve_as(name, Kind::Tree).await? } else { None };
    match first {
        Some(name) if source.is_none() && line.paths.is_some() => die!("invalid reference: ", name),
        _ if line.paths.is_some() && line.operands.len() > 1 => {
            die!("only one reference expected, ", line.operands.len(), " given.")
        }
        Some(name) if source.is_some() && line.paths.is_none() && words.len() > 1 => {
            g.check_is_not_path(name).await?;
        }
        _ => {}
    }
    words.drain(..usize::from(source.is_some()));
    match (line.value("b").or(line.value("B")), &words[..]) {
        (_, []) => die!("Cannot switch branch to a non-commit '", first.unwrap_or_default(), "'"),
        (Some(branch), [only]) if source.is_none() => {
            die!("'", only, "' is not a commit and a branch '", branch, "' cannot be created from it")
        }
        (Some(branch), _) => {
            die!("Cannot update paths and switch to branch '", branch, "' at the same time.")
        }
        (_, [first, ..]) if line.has("d") => {
            die!("git checkout: --detach does not take a path argument '", first, "'")
        }
        _ => {}
    }
    let how =
        Restoration { source, to_index: source.is_some(), to_files: true, removes: false, side: side(line) };
    let count = restore(g, &g.pathspec(&words)?, how).await?;
    if line.paths.is_none() && !line.has("q") {
        tell!(
            g,
            "Updated ",
            counted(count, "path"),
            " from ",
            if let Some(tree) = source { g.short(tree).await? } else { "the index".into() }
        );
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let typed = line.operands.first().map(|word| &word[..]);
    let plan = if line.words().len() > usize::from(typed.is_some()) {
        None
    } else {
        Box::pin(plan(g, &line, typed, ["b", "B"])).await?
    };
    match plan {
        None => Box::pin(check_out_paths(g, &line)).await,
        Some(_) if side(&line).is_some() && typed.is_none() => {
            die!("'--ours/--theirs' needs the paths to check out")
        }
        Some(_) if side(&line).is_some() => die!("'--ours/--theirs' cannot be used with switching branches"),
        Some(to) if !to.creates && !line.has("d") && to.name.as_ref().is_none_or(|name| name == b"HEAD") => {
            let head = g.head().await?;
            head.id.ok_or_else(|| fatal!("You are on a branch yet to be born"))?;
            move_files(g, &head, &to).await?;
            if let Some(tracking) = g.tracking(head.branch().unwrap_or_default()).await?.filter(|_| !to.quiet)
            {
                say!(g, tracking.sentences(g.advises("statushints"), true));
            }
            Ok(0)
        }
        Some(to) => move_head(g, to).await,
    }
}

pub async fn switch(g: &mut Git, line: Line) -> Result {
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
        die!(
            "a branch is expected, got ",
            kind,
            "'",
            name,
            "'\nhint: If you want to detach HEAD at the commit, try again with the --detach option."
        );
    }
    move_head(g, to).await
}
