//! `git worktree add`.

use hermitsh_kernel::path;

use crate::commands::prelude::*;
use crate::options::{QUIET, value};
use crate::remote::hint;
use crate::store::{Id, Kind};

pub const SPEC: Spec = spec(
    "git worktree add",
    "check out a branch or commit in a new directory",
    "<path> [<commit>]",
    &[
        value("b", "", "make this branch"),
        value("B", "", "make it, or move it here"),
        flag("d", "detach", "be on no branch"),
        flag("", "orphan", "start a branch that has no history"),
        flag("", "checkout", "write the files (the default)"),
        flag("", "lock", "keep it from being pruned"),
        value("", "reason", "why"),
        flag("", "track", "have the new branch follow its starting point"),
        flag("", "guess-remote", "start from a remote's branch that has the directory's name"),
        flag("f", "force", "do so even if the branch is in use"),
        QUIET,
    ],
);

/// What the new work tree is to have.
struct Start {
    /// The branch or commit, as the user would call it.
    name: Vec<u8>,
    new_branch: Option<Vec<u8>>,
    is_orphan: bool,
}

/// A name that can be part of a reference's, as that of a work tree must.
fn sanitized(name: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for &byte in name {
        match (out.last(), byte) {
            (Some(b'.'), b'.') => {}
            (_, ..=b' ' | 127 | b'~' | b'^' | b':' | b'?' | b'[' | b'\\' | b'*') | (Some(b'@'), b'{') => {
                out.push(b'-')
            }
            _ => out.push(byte),
        }
    }
    out.first_mut()
        .filter(|first| **first == b'.' || name == b"@")
        .into_iter()
        .for_each(|first| *first = b'-');
    while out.ends_with(b".lock") {
        out.truncate(out.len() - ".lock".len());
    }
    out
}

fn check_orphan(line: &Line) -> Result<()> {
    let others = [
        ("detach", line.has("d")),
        ("track", line.switch("track").is_some()),
        ("no-checkout", line.switch("checkout") == Some(false)),
    ];
    match others.iter().find(|other| other.1) {
        Some((other, _)) => die!("options '--orphan' and '--", other, "' cannot be used together"),
        None => Ok(()),
    }
}

/// Whether there is any branch or commit to start from. It warns if `HEAD` is not one.
async fn has_history(g: &mut Git, line: &Line) -> Result<bool> {
    if g.head().await?.id.is_some() {
        return Ok(true);
    }
    let has_branches = !g.list_refs(b"refs/heads/").await?.is_empty();
    if has_branches && !line.has("q") {
        let text = g.read_state("HEAD").await?.unwrap_or_default();
        let warning = "warning: HEAD points to an invalid (or orphaned) reference.\nHEAD path: '";
        tell!(g, warning, g.path("HEAD"), "'\nHEAD contents: '", text, "'");
    }
    Ok(has_branches)
}

/// Our copy of a remote's branch of this name, if there is only one, or one of `checkout.defaultRemote`.
async fn remote_branch(g: &mut Git, name: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut copies = Vec::new();
    for copy in g.remote_copies(name) {
        copies.extend(g.ref_id(&copy).await?.map(|_| copy));
    }
    let preferred =
        g.config.get("checkout.defaultremote").map(|remote| cat!("refs/remotes/", remote, "/", name));
    Ok(if copies.len() == 1 { copies.pop() } else { preferred.filter(|copy| copies.contains(copy)) })
}

async fn choose(g: &mut Git, line: &Line, place: &[u8], typed: Option<&Vec<u8>>) -> Result<Start> {
    let (given, own) = (line.value("b").or(line.value("B")), path::basename(place));
    let name = match typed.map(|name| &name[..]) {
        Some(b"-") => cat!("@{-1}"),
        name => cat!(name.unwrap_or(b"HEAD")),
    };
    let mut start = Start { name, new_branch: given.map(<[u8]>::to_vec), is_orphan: line.has("orphan") };
    if start.is_orphan {
        start.new_branch.get_or_insert(own.to_vec());
        return Ok(start);
    } else if typed.is_some() || line.has("d") {
        if given.is_none()
            && !line.has("d")
            && g.resolve_as(&start.name, Kind::Commit).await?.is_none()
            && let Some(copy) = remote_branch(g, &start.name).await?
        {
            start.new_branch = Some(std::mem::replace(&mut start.name, copy));
        } else if start.name == b"HEAD" {
            has_history(g, line).await?;
        }
        return Ok(start);
    }
    let guesses = line.switch("guess-remote").or(g.config.flag("worktree.guessremote")) == Some(true)
        && given.is_none();
    if given.is_none() && g.ref_id(&cat!("refs/heads/", own)).await?.is_some() {
        return Ok(Start { name: own.to_vec(), ..start });
    }
    start.new_branch.get_or_insert(own.to_vec());
    if guesses && let Some(name) = remote_branch(g, own).await? {
        return Ok(Start { name, ..start });
    } else if has_history(g, line).await? || guesses && !g.list_refs(b"refs/remotes/").await?.is_empty() {
        return Ok(start);
    } else if guesses && !line.has("f") && g.chosen_remote(None, false).await?.is_some() {
        die!(
            "No local or remote refs exist despite at least one remote\npresent, stopping; use 'add -f' to override ",
            "or fetch a remote first"
        );
    } else if !line.has("q") {
        tell!(g, "No possible source branch, inferring '--orphan'");
    }
    check_orphan(line).map(|()| Start { is_orphan: true, ..start })
}

/// Fills the git directory of a new work tree, and writes its files.
async fn fill(
    g: &mut Git,
    line: &Line,
    [dir, place]: [&[u8]; 2],
    branch: Option<Vec<u8>>,
    id: Option<Id>,
) -> Result {
    let head = branch.map_or(cat!(id.unwrap_or(crate::store::NULL)), |branch| cat!("ref: ", branch));
    let lock = line.has("lock").then(|| cat!(line.value("reason").unwrap_or(b"added with --lock"), "\n"));
    let mut files = vec![("commondir", cat!("../..\n")), ("HEAD", cat!(head, "\n"))];
    files.extend(lock.map(|text| ("locked", text)));
    let has_settings = g.config.flag("extensions.worktreeconfig") == Some(true);
    for (name, is_wanted) in [("info/sparse-checkout", g.is_sparse()), ("config.worktree", has_settings)] {
        if is_wanted
            && let Some(text) =
                Some(g.config_to_edit(&cat!(g.dir, "/", name)).await?).filter(|it| !it.is_empty())
        {
            files.push((name, text));
        }
    }
    for (name, text) in files {
        g.write(&cat!(dir, "/", name), &text, 0o666).await?;
    }
    for key in [&b"core.bare"[..], b"core.worktree"] {
        Box::pin(g.edit_config(&cat!(dir, "/config.worktree"), key, None, &|_| true)).await?;
    }
    super::link(g, dir, place).await?;
    let Some(id) = id else { return Ok(0) };
    let mut inner = g.open_other(place, true).await?;
    inner.log_ref(b"HEAD", None, id, b"").await?;
    if line.switch("checkout") == Some(false) {
        return Ok(0);
    }
    g.skip_hooks(&["post-checkout"]).await;
    let mut command = words!["-C", place, "reset", "--hard"];
    command.extend(line.has("q").then(|| cat!("--quiet")));
    g.run_git(
        command,
        &[("GIT_DIR", dir), ("GIT_WORK_TREE", place), ("GIT_INDEX_FILE", &cat!(dir, "/index"))],
    )
    .await
}

async fn check_unused(g: &mut Git, line: &Line, branch: &[u8]) -> Result<()> {
    match g.any_checkout(branch).await?.filter(|_| !line.has("f")) {
        Some(other) => {
            die!("'", crate::refs::plain(branch), "' is already used by worktree at '", other, "'")
        }
        None => Ok(()),
    }
}

pub async fn run(g: &mut Git, line: &Line, typed_place: &[u8], typed: Option<&Vec<u8>>) -> Result {
    if ["b", "B", "d"].iter().filter(|key| line.has(key)).count() > 1 {
        die!("options '-b', '-B', and '--detach' cannot be used together");
    } else if line.has("orphan") && check_orphan(line).map(|()| typed.is_some())? {
        die!("option '--orphan' and commit-ish cannot be used together");
    } else if line.has("reason") && !line.has("lock") {
        die!("the option '--reason' requires '--lock'");
    } else if typed_place.is_empty() {
        die!("the empty string is not a valid path");
    }
    let place = g.real_path(typed_place).await;
    let Start { name, new_branch, is_orphan } = Box::pin(choose(g, line, &place, typed)).await?;
    let id = if is_orphan { None } else { g.resolve_as(&name, Kind::Commit).await? };
    if id.is_none() && !is_orphan {
        let option =
            line.value("b").or(line.value("B")).map_or(Vec::new(), |branch| cat!("-b ", branch, " "));
        let advice = hint(cat!(
            "If you meant to create a worktree containing a new unborn branch\n(branch with no commits) for this ",
            "repository, you can do so\nusing the --orphan flag:\n\n    git worktree add --orphan ",
            option,
            typed_place,
            "\n\nDisable this message with \"git config advice.worktreeAddOrphan false\""
        ));
        let advises = typed.is_none() && !line.has("q") && g.advises("worktreeaddorphan");
        return Err(exit!(128, if advises { &advice[..] } else { b"" }, "fatal: invalid reference: ", name));
    }
    let short = if let Some(new) = &new_branch { new.clone() } else { g.expand_shorthand(&name).await? };
    let full = cat!("refs/heads/", short);
    let old = g.ref_id(&full).await?;
    let is_on_branch = new_branch.is_some() || old.is_some() && !line.has("d");
    let doing = match (old.filter(|_| line.has("B")), id) {
        (Some(old), _) => cat!("resetting branch '", short, "'; was at ", g.short(old).await?),
        _ if new_branch.is_some() => cat!("new branch '", short, "'"),
        (_, Some(id)) if !is_on_branch => cat!("detached HEAD ", g.short(id).await?),
        _ => cat!("checking out '", short, "'"),
    };
    if !line.has("q") {
        tell!(g, "Preparing worktree (", doing, ")");
    }
    if new_branch.is_none() && line.switch("track").is_some() {
        die!("--[no-]track can only be used if a new branch is created");
    } else if is_orphan && g.new_branch_name(&short).map(|_| old.is_some())? {
        die!("a branch named '", short, "' already exists");
    }
    // Unlike git, this looks before it makes the branch, so that a failure leaves none behind.
    Box::pin(super::check_place(g, line, typed_place, &place, "add")).await?;
    if is_on_branch && old.is_some() && !line.has("b") {
        Box::pin(check_unused(g, line, &full)).await?;
    }
    if new_branch.is_some() && !is_orphan {
        let mut command = words!["branch"];
        command.extend(
            ["B", "q"].iter().zip(["--force", "--quiet"]).filter(|it| line.has(it.0)).map(|it| cat!(it.1)),
        );
        command
            .extend(line.switch("track").map(|tracks| cat!(if tracks { "--track" } else { "--no-track" })));
        if g.run_git([command, words!["--", short, name]].concat(), &[]).await? != 0 {
            return Ok(255);
        }
    }
    let stem = cat!(g.real_path(&g.common).await, "/worktrees/", sanitized(path::basename(&place)));
    let (mut dir, mut serial, existed) = (stem.clone(), 0_usize, g.exists(&place).await);
    while g.exists(&dir).await {
        serial += 1;
        dir = cat!(stem, serial);
    }
    let id = if is_on_branch && !is_orphan { g.ref_id(&full).await? } else { id };
    let outcome = Box::pin(fill(g, line, [&dir, &place], is_on_branch.then_some(full), id)).await;
    if !matches!(outcome, Ok(0)) {
        // The first failure is the one to report.
        let _ = (super::delete(g, &dir).await, super::delete(g, &place).await);
        let _ = if existed { g.p.fs().mkdir(&place, 0o777).await } else { Ok(()) };
    }
    outcome
}
