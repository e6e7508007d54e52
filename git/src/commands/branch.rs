//! `git branch`.

use super::prelude::*;
use crate::bytes::{padded, width};
use crate::options::{QUIET, optional, value};
use crate::pattern::any_matches;
use crate::ref_list;
use crate::refs::plain;
use crate::store::{Id, Kind};

pub const SPEC: Spec = spec(
    "git branch",
    "list, make, rename and delete branches",
    "[<branch> [<start>]]",
    tables!(
        &[
            flag("l", "list", "list those that match"),
            flag("a", "all", "list remote branches too"),
            flag("r", "remotes", "mean remote branches"),
            flag("v", "verbose", "show each one's commit; twice, its upstream too"),
            flag("", "show-current", "show the current branch"),
            optional("", "abbrev", "show this many digits of ids"),
            flag("", "no-abbrev", "show whole ids"),
            flag("", "no-column", "one to a line, as always"),
            flag("d", "delete", "delete branches that are merged"),
            flag("D", "", "delete them regardless"),
            flag("m", "move", "rename a branch"),
            flag("M", "", "the same, over another"),
            flag("c", "copy", "copy a branch"),
            flag("C", "", "the same, over another"),
            flag("f", "force", "move a branch that exists"),
            flag("t", "track", "have it follow its starting point"),
            flag("", "no-track", "do not"),
            value("u", "set-upstream-to", "have a branch follow this one"),
            flag("", "unset-upstream", "have it follow none"),
            QUIET,
        ],
        ref_list::OPTIONS
    ),
)
.rewrite(ref_list::attach_commits);

async fn details(g: &mut Git, line: &Line, name: &[u8], id: Id) -> Result<Vec<u8>> {
    let mut out = cat!(
        g.abbreviate(id, if line.has("no-abbrev") { Some(40) } else { line.integer("abbrev")? }).await?,
        " "
    );
    if let Some(tracking) = g.tracking(name.strip_prefix(b"refs/heads/").unwrap_or_default()).await? {
        let parts =
            [if line.count("v") > 1 { tracking.name.clone() } else { Vec::new() }, tracking.brief().into()];
        let text = bstr::join(": ", parts.iter().filter(|part| !part.is_empty()));
        put!(out, if text.is_empty() { text } else { cat!("[", text, "] ") });
    }
    Ok(cat!(out, g.commit(id).await?.subject()))
}

async fn list(g: &mut Git, line: &Line) -> Result {
    let (head, patterns, mut refs) = (g.head().await?, line.words(), Vec::new());
    let has_local = line.last_of(&["all", "remotes"]) != Some("remotes");
    refs.extend(
        head.id
            .filter(|_| has_local && head.branch().is_none() && patterns.is_empty())
            .map(|id| (cat!("HEAD"), id)),
    );
    for (dir, is_wanted) in [("refs/heads/", has_local), ("refs/remotes/", line.has("a") || line.has("r"))] {
        for (name, id) in if is_wanted { g.list_refs(dir.as_bytes()).await? } else { Default::default() } {
            refs.extend(any_matches(&patterns, plain(&name), &g.meter)?.then_some((name, id)));
        }
    }
    let mut refs = g.arrange_refs(refs, line, "branch.sort").await?;
    refs.sort_by_key(|(name, _)| name != b"HEAD");
    let detached = cat!("(", g.detachment(head.id).await?.unwrap_or(cat!("no branch")), ")");
    let label = |name: &[u8]| match name.strip_prefix(b"refs/") {
        None => detached.clone(),
        Some(remote) if has_local && remote.starts_with(b"remotes/") => remote.to_vec(),
        _ => plain(name).to_vec(),
    };
    let columns =
        if line.has("v") { refs.iter().map(|(name, _)| width(&label(name))).max().unwrap_or(0) } else { 0 };
    for (name, id) in refs {
        if let Some(format) = line.value("format") {
            g.show_ref(format, if name == b"HEAD" { &detached } else { &name }, id).await?;
            continue;
        }
        let mark = if name == head.name {
            "* "
        } else {
            ["  ", "+ "][usize::from(g.other_checkout(&name).await?.is_some())]
        };
        let rest = match g.resolve_ref(&name).await?.name {
            target if target != name => cat!(" -> ", g.shorten_ref(&target).await?),
            _ if line.has("v") => cat!(" ", details(g, line, &name, id).await?),
            _ => Vec::new(),
        };
        say!(g, mark, padded(&label(&name), columns), rest, "\n");
    }
    Ok(0)
}

/// Whether a branch's upstream has it, or else HEAD. Warns if the two disagree.
async fn is_merged(g: &mut Git, name: &[u8], id: Id) -> Result<bool> {
    let in_head = if let Some(head) = g.head().await?.id { g.is_ancestor(id, head).await? } else { false };
    let upstream = g.upstream(name).unwrap_or_default();
    let Some(tip) = g.ref_id(&upstream).await? else { return Ok(in_head) };
    let in_upstream = g.is_ancestor(id, tip).await?;
    match (in_upstream, in_head) {
        (true, false) => tell!(
            g,
            "warning: deleting branch '",
            name,
            "' that has been merged to\n         '",
            upstream,
            "', but not yet merged to HEAD"
        ),
        (false, true) => tell!(
            g,
            "warning: not deleting branch '",
            name,
            "' that is not yet merged to\n         '",
            upstream,
            "', even though it is merged to HEAD"
        ),
        _ => {}
    }
    Ok(in_upstream)
}

/// Deletes a branch, or says why not.
async fn delete(g: &mut Git, line: &Line, typed: &[u8]) -> Result<Option<Vec<u8>>> {
    let name = g.expand_shorthand(typed).await?;
    let (dir, kind) =
        if line.has("r") { ("refs/remotes/", "remote-tracking branch ") } else { ("refs/heads/", "branch ") };
    let full = cat!(dir, name);
    if let Some(place) = g.any_checkout(&full).await? {
        return Ok(Some(cat!("cannot delete branch '", name, "' used by worktree at '", place, "'")));
    }
    let Some(id) = g.ref_id(&full).await? else { return Ok(Some(cat!(kind, "'", name, "' not found"))) };
    if !line.has("D") && !line.has("f") && !line.has("r") && !is_merged(g, &name, id).await? {
        let hint = cat!("\nhint: If you are sure you want to delete it, run 'git branch -D ", name, "'");
        let hint =
            cat!(hint, "\nhint: Disable this message with \"git config advice.forceDeleteBranch false\"");
        return Ok(Some(cat!(
            "the branch '",
            name,
            "' is not fully merged",
            if g.advises("forcedeletebranch") { hint } else { Vec::new() }
        )));
    }
    g.delete_ref(&full).await?;
    if !line.has("q") {
        say!(g, "Deleted ", kind, name, " (was ", g.short(id).await?, ").\n");
    }
    if !line.has("r") && g.edit_section(&g.path("config"), &cat!("branch.", name), None).await.is_err() {
        tell!(g, "warning: update of config-file failed");
    }
    Ok(None)
}

/// Fails if a branch of this full name may not be made or moved.
async fn check_target(g: &mut Git, full: &[u8], force: bool) -> Result<()> {
    match (g.ref_id(full).await?, g.any_checkout(full).await?) {
        (Some(_), _) if !force => die!("a branch named '", plain(full), "' already exists"),
        (Some(_), Some(place)) => {
            die!("cannot force update the branch '", plain(full), "' used by worktree at '", place, "'")
        }
        _ => Ok(()),
    }
}

async fn rename(g: &mut Git, old: &[u8], new: &[u8], copies: bool, force: bool) -> Result {
    let (from, to, head) = (cat!("refs/heads/", old), g.new_branch_name(new)?, g.head().await?);
    let id = g.ref_id(&from).await?;
    if id.is_none() && (copies || head.name != from) {
        die!("no branch named '", old, "'");
    } else if from != to {
        check_target(g, &to, force).await?;
    }
    let users = g.branch_users(&from).await?;
    if let Some((operation, user)) = users.iter().find_map(|user| Some((user.operation?, user))) {
        die!("branch ", from, " is being ", operation, " at ", user.place);
    }
    let why = cat!("Branch: ", if copies { "copied " } else { "renamed " }, from, " to ", to);
    if let Some(id) = id {
        g.move_ref(&from, &to, id, copies, &why).await?;
        if !copies && head.name == from {
            g.log_ref(b"HEAD", Some(id), crate::store::NULL, &why).await?;
        }
    }
    if !copies && head.name == from {
        g.link_ref(b"HEAD", &to, Some(&why)).await?;
    }
    for user in users.iter().filter(|_| !copies) {
        if user.dir != g.dir {
            g.write(&cat!(user.dir, "/HEAD"), &cat!("ref: ", to, "\n"), 0o666).await?;
        }
    }
    let section = cat!("branch.", old, ".");
    for setting in g.config.0.clone().iter().filter(|setting| copies && setting.scope == "local") {
        if let Some(key) = setting.key.strip_prefix(&section[..]).filter(|key| !key.contains(&b'.')) {
            g.set_config(&cat!("branch.", new, ".", key), setting.value.as_deref()).await?;
        }
    }
    if !copies {
        g.edit_section(&g.path("config"), &cat!("branch.", old), Some(&cat!("branch.", new))).await?;
    }
    Ok(0)
}

async fn set_upstream(g: &mut Git, line: &Line, branch: &[u8]) -> Result {
    match line.value("u") {
        _ if g.ref_id(&cat!("refs/heads/", branch)).await?.is_none() => {
            die!("branch '", branch, "' does not exist")
        }
        Some(name) if g.resolve(name).await?.is_none() => {
            die!("the requested upstream branch '", name, "' does not exist")
        }
        Some(name) if g.track(branch, name, true, line.has("q")).await? => {}
        Some(name) => die!("cannot set up tracking information; starting point '", name, "' is not a branch"),
        None if g.config.get(cat!("branch.", branch, ".merge")).is_none() => {
            die!("branch '", branch, "' has no upstream information")
        }
        None => {
            g.set_config(&cat!("branch.", branch, ".remote"), None).await?;
            g.set_config(&cat!("branch.", branch, ".merge"), None).await?;
        }
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, head) = (line.words(), g.head().await?);
    let current = || head.branch().ok_or_else(|| fatal!("HEAD does not point to any branch"));
    let action = line.last_of(&[
        "show-current",
        "delete",
        "D",
        "move",
        "M",
        "copy",
        "C",
        "set-upstream-to",
        "unset-upstream",
    ]);
    match (action, &words[..]) {
        (Some("show-current"), _) => say!(g, head.branch().map_or(Vec::new(), |name| cat!(name, "\n"))),
        (Some("set-upstream-to" | "unset-upstream"), []) => return set_upstream(g, &line, current()?).await,
        (Some("set-upstream-to" | "unset-upstream"), [branch]) => {
            return set_upstream(g, &line, branch).await;
        }
        (Some(_), []) => die!("branch name required"),
        (Some("delete" | "D"), _) => {
            let mut status = 0;
            for word in &words {
                if let Some(complaint) = Box::pin(delete(g, &line, word)).await? {
                    tell!(g, "error: ", complaint);
                    status = 1;
                }
            }
            return Ok(status);
        }
        (Some(key @ ("move" | "M" | "copy" | "C")), [new] | [_, new]) => {
            let old = if words.len() == 2 { &words[0] } else { current()? };
            return Box::pin(rename(
                g,
                old,
                new,
                matches!(key, "copy" | "C"),
                key.len() == 1 || line.has("f"),
            ))
            .await;
        }
        (None, _) if words.is_empty() || line.has("l") || ref_list::has_tests(&line) => {
            return Box::pin(list(g, &line)).await;
        }
        (None, _) if line.has("a") || line.has("r") => {
            die!(
                "the -a, and -r, options to 'git branch' do not take a branch name.\nDid you mean to use: -a|-r --list <pattern>?"
            )
        }
        (None, [name] | [name, _]) => {
            check_target(g, &g.new_branch_name(name)?, line.has("f")).await?;
            let start = words.get(1).map_or(plain(&head.name), |start| start);
            let id = if words.len() == 1 { head.id } else { g.resolve_as(start, Kind::Commit).await? };
            let id = id.ok_or_else(|| fatal!("not a valid object name: '", start, "'"))?;
            g.make_branch(name, id, start, line.switch("track"), line.has("q")).await?;
        }
        _ => return Err(line.usage()),
    }
    Ok(0)
}
