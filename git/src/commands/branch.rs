//! `git branch`.

use super::prelude::*;
use crate::bytes::{padded, width};
use crate::column::Columns;
use crate::options::{QUIET, optional, value};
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
            optional("", "column", "list in columns, in this style"),
            flag("d", "delete", "delete branches that are merged"),
            flag("D", "", "delete them regardless"),
            flag("m", "move", "rename a branch"),
            flag("M", "", "the same, over another"),
            flag("c", "copy", "copy a branch"),
            flag("C", "", "the same, over another"),
            flag("f", "force", "move a branch that exists"),
            optional("t", "track", "have it follow its starting point, or with inherit what that follows"),
            ref_list::IGNORE_CASE,
            flag("", "create-reflog", "keep a log of it, whatever the settings say"),
            flag("", "edit-description", "edit what a branch is for"),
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
    if let Some(place) = g.other_checkout(name).await?.filter(|_| line.count("v") > 1) {
        put!(out, "(", place, ") ");
    }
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
            refs.extend(ref_list::is_listed(g, line, plain(&name))?.then_some((name, id)));
        }
    }
    let mut refs = g.arrange_refs(refs, line, "branch.sort").await?;
    refs.sort_by_key(|(name, _)| name != b"HEAD");
    let users = Box::pin(g.branches_in_use()).await?;
    let busy = users.iter().filter(|(_, user)| user.dir == g.dir).find_map(|(name, user)| {
        let doing = if user.operation? == "rebased" { "rebasing " } else { "bisect started on " };
        Some(cat!("no branch, ", doing, plain(name)))
    });
    let detached = cat!("(", busy.or(g.detachment(head.id).await?).unwrap_or(cat!("no branch")), ")");
    if line.has("v") && line.has("column") {
        die!("options '--column' and '--verbose' cannot be used together");
    }
    let (layout, mut lines) = (Columns::new(g, "branch", Some(line))?, Vec::new());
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
            ["  ", "+ "][usize::from(users.iter().any(|user| user.0 == name))]
        };
        let rest = match g.resolve_ref(&name).await?.name {
            target if target != name => cat!(" -> ", g.shorten_ref(&target).await?),
            _ if line.has("v") => cat!(" ", details(g, line, &name, id).await?),
            _ => Vec::new(),
        };
        g.charge(columns + rest.len())?;
        lines.push(cat!(mark, padded(&label(&name), columns), rest));
    }
    for text in if line.has("v") { lines } else { layout.lines(g, lines, 0, 1)? } {
        say!(g, text, "\n");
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
    let found = g.resolve_ref(&full).await?;
    let text = g.read(&g.path(&full)).await?.filter(|_| crate::refs::is_valid(&full)).unwrap_or_default();
    if let Some(target) = text.strip_prefix(b"ref:") {
        g.delete_ref(&full).await?;
        say!(
            g,
            if line.has("q") {
                Vec::new()
            } else {
                cat!("Deleted ", kind, name, " (was ", target.trim_ascii(), ").\n")
            }
        );
        return Ok(None);
    }
    let Some(id) = found.id else {
        let is_remote = g.ref_id(&cat!("refs/remotes/", name)).await?.is_some();
        return Ok(Some(cat!(
            kind,
            "'",
            name,
            "' not found",
            if is_remote { ".\nDid you forget --remote?" } else { "" }
        )));
    };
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
    let (found, users) = (g.resolve_ref(&from).await?, g.branch_users(&from).await?);
    let id = found.id;
    if id.is_none() && copies && !users.is_empty() {
        die!("no commit on branch '", old, "' yet");
    } else if id.is_none() && users.is_empty() && head.name != from {
        die!("no branch named '", old, "'");
    } else if found.name != from {
        let verb = if copies {
            "copying it is not supported\nfatal: branch copy"
        } else {
            "renaming it is not supported\nfatal: branch rename"
        };
        return Err(exit!(128, "error: refname ", from, " is a symbolic ref, ", verb, " failed"));
    } else if from != to {
        check_target(g, &to, force).await?;
    }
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
        if g.exists(&cat!(user.dir, "/HEAD.lock")).await {
            die!("branch renamed to ", new, ", but HEAD is not updated");
        } else if user.dir != g.dir {
            g.write(&cat!(user.dir, "/HEAD"), &cat!("ref: ", to, "\n"), 0o666).await?;
        }
    }
    let section = cat!("branch.", old, ".");
    for setting in
        g.config.0.clone().iter().filter(|setting| copies && old != new && setting.scope == "local")
    {
        if let Some(key) = setting.key.strip_prefix(&section[..]).filter(|key| !key.contains(&b'.')) {
            g.add_config(&cat!("branch.", new, ".", key), setting.value.as_deref().unwrap_or(b"true"))
                .await?;
        }
    }
    if !copies {
        g.edit_section(&g.path("config"), &cat!("branch.", old), Some(&cat!("branch.", new))).await?;
    }
    Ok(0)
}

async fn set_upstream(g: &mut Git, line: &Line, head: Option<&[u8]>, words: &[Vec<u8>]) -> Result {
    let (upstream, detached) = (line.value("u"), " when it does not point to any branch");
    let branch = match (words, upstream) {
        ([_, _, ..], Some(_)) => die!("too many arguments to set new upstream"),
        ([_, _, ..], None) => die!("too many arguments to unset upstream"),
        ([name], _) if name != b"HEAD" => &g.expand_shorthand(name).await?[..],
        (_, Some(name)) => {
            head.ok_or_else(|| fatal!("could not set upstream of HEAD to ", name, detached))?
        }
        (_, None) => head.ok_or_else(|| fatal!("could not unset upstream of HEAD", detached))?,
    };
    match upstream {
        None if g.config.get(cat!("branch.", branch, ".merge")).is_none() => {
            die!("branch '", branch, "' has no upstream information")
        }
        None => {
            g.set_config(&cat!("branch.", branch, ".remote"), None).await?;
            g.set_config(&cat!("branch.", branch, ".merge"), None).await?;
        }
        Some(_) if g.ref_id(&cat!("refs/heads/", branch)).await?.is_none() => match head == Some(branch) {
            true => die!("no commit on branch '", branch, "' yet"),
            false => die!("branch '", branch, "' does not exist"),
        },
        Some(name) if g.resolve(name).await?.is_none() => {
            die!("the requested upstream branch '", name, "' does not exist")
        }
        Some(name) => {
            let followed = Box::pin(g.upstream_for(branch, name, true)).await?;
            g.follow(branch, followed, line.has("q")).await?;
        }
    }
    Ok(0)
}

async fn edit_description(g: &mut Git, branch: &[u8]) -> Result {
    if g.ref_id(&cat!("refs/heads/", branch)).await?.is_none() {
        return Err(exit!(1, "error: no branch named '", branch, "'"));
    }
    let (key, sign) = (cat!("branch.", branch, ".description"), g.comment_sign());
    let note = cat!(
        "Please edit the description for the branch\n  ",
        branch,
        "\nLines starting with '",
        sign,
        "' will be stripped."
    );
    let text = cat!(g.config.get(&key).unwrap_or_default().trim_ascii_end(), "\n", g.commented(note));
    let text = g.edit_message("EDIT_DESCRIPTION", &text).await?;
    let text = g.clean_message(&text, None, true)?;
    g.set_config(&key, Some(&text[..]).filter(|text| !text.is_empty())).await.map(|()| 0)
}

async fn create(g: &mut Git, line: &Line, name: &[u8], start: &[u8], id: Option<Id>) -> Result {
    let name = &g.expand_shorthand(name).await?;
    check_target(g, &g.new_branch_name(name)?, line.has("f")).await?;
    let id = id.ok_or_else(|| fatal!("not a valid object name: '", start, "'"))?;
    let track = if g.asks_to_inherit(line)? { None } else { line.switch("track") };
    g.make_branch(name, id, start, track, line.has("q")).await.map(|()| 0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, head) = (line.words(), g.head().await?);
    let actions = [
        "show-current",
        "delete",
        "D",
        "move",
        "M",
        "copy",
        "C",
        "set-upstream-to",
        "unset-upstream",
        "edit-description",
    ];
    let (action, is_list) = (line.last_of(&actions), line.has("l") || ref_list::has_tests(&line));
    let kind = |key: &str| if key.len() == 1 { key.to_lowercase() } else { key[..1].into() };
    let is_mixed = actions.iter().any(|key| line.has(key) && action.map(kind) != Some(kind(key)));
    if is_mixed
        || is_list && action.is_some()
        || [line.switch("all"), line.switch("remotes")].contains(&Some(false))
    {
        return Err(line.usage());
    } else if line.has("create-reflog") {
        g.log_all_refs();
    }
    match (action, &words[..]) {
        (Some("show-current"), _) => say!(g, head.branch().map_or(Vec::new(), |name| cat!(name, "\n"))),
        (Some("set-upstream-to" | "unset-upstream"), _) => {
            return Box::pin(set_upstream(g, &line, head.branch(), &words)).await;
        }
        (Some("edit-description"), [] | [_]) => {
            let name = if let [name] = &words[..] { Some(&name[..]) } else { head.branch() };
            let name = name.ok_or_else(|| fatal!("cannot give description to detached HEAD"))?;
            let name = g.expand_shorthand(name).await?;
            return Box::pin(edit_description(g, &name)).await;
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
            let verb = if kind(key) == "c" { "copy" } else { "rename" };
            let old = if words.len() == 2 { Some(&words[0][..]) } else { head.branch() };
            let old = old.ok_or_else(|| fatal!("cannot ", verb, " the current branch while not on any"))?;
            let (old, new) = (&g.expand_shorthand(old).await?, &g.expand_shorthand(new).await?);
            return Box::pin(rename(
                g,
                old,
                new,
                matches!(key, "copy" | "C"),
                key.len() == 1 || line.has("f"),
            ))
            .await;
        }
        (None, _) if words.is_empty() || is_list => {
            return Box::pin(list(g, &line)).await;
        }
        (None, _) if line.has("a") || line.has("r") => {
            die!(
                "the -a, and -r, options to 'git branch' do not take a branch name.\nDid you mean to use: -a|-r --list <pattern>?"
            )
        }
        (None, [name] | [name, _]) => {
            let start = words.get(1).map_or(plain(&head.name), |start| start);
            let id = if words.len() == 1 {
                head.id
            } else {
                super::checkout::resolve_place(g, start, Kind::Commit).await?
            };
            return Box::pin(create(g, &line, name, start, id)).await;
        }
        _ => return Err(line.usage()),
    }
    Ok(0)
}
