//! What `git status` says of a merge, rebase or other operation that is under way, from git's state files.

use bstr::ByteSlice;

use super::long::Page;
use crate::bytes::counted;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::{Id, parse_id};

/// What the rest of the report has found.
#[derive(Clone, Copy)]
pub struct Facts {
    pub head: Option<Id>,
    pub is_detached: bool,
    pub has_conflicts: bool,
    /// Whether files have changed, or a commit is being made.
    pub is_busy: bool,
}

/// What the rest of the report needs to know.
#[derive(Default)]
pub struct Operation {
    /// What stands in place of the branch during a rebase.
    pub heading: Option<Vec<u8>>,
    /// Whether the next commit concludes a merge or a pick.
    pub is_concluding: bool,
}

/// The branch or commit that a state file names.
async fn place(g: &mut Git, file: &str) -> Result<Option<Vec<u8>>> {
    let text = g.read_state(file).await?.filter(|text| !text.is_empty() && text != b"detached HEAD");
    let Some(text) = text else { return Ok(None) };
    Ok(Some(match parse_id(&text) {
        Some(id) => g.short(id).await?.into(),
        None => text.strip_prefix(b"refs/heads/").unwrap_or(&text).to_vec(),
    }))
}

/// The number of a rebase's commands in a file, and the two that are nearest to the present.
async fn commands(g: &mut Git, file: &str, is_past: bool) -> Result<(usize, Vec<u8>)> {
    let (text, sign) = (g.read(&g.path(file)).await?.unwrap_or_default(), g.comment_sign().to_vec());
    let lines =
        || text.lines().map(<[u8]>::trim_ascii).filter(|line| !line.is_empty() && !line.starts_with(&sign));
    let (count, mut shown) = (lines().count(), Vec::new());
    for line in Vec::from_iter(lines().skip(if is_past { count.saturating_sub(2) } else { 0 }).take(2)) {
        let mut words = Vec::from_iter(line.splitn_str(3, " ").map(<[u8]>::to_vec));
        if let [command, name, ..] = &mut words[..]
            && !matches!(&command[..], b"exec" | b"x" | b"label" | b"l")
            && let Ok(Some(id)) = g.resolve(name).await
        {
            *name = g.short(id).await?.into();
        }
        put!(shown, "   ", words.join(&b' '), "\n");
    }
    Ok((count, shown))
}

async fn describe_commands(g: &mut Git, page: &mut Page) -> Result<()> {
    let (done, last) = commands(g, "rebase-merge/done", true).await?;
    let (left, next) = commands(g, "rebase-merge/git-rebase-todo", false).await?;
    let noun = |count| if count == 1 { "command" } else { "commands" };
    if !g.exists(&g.path("rebase-merge/git-rebase-todo")).await {
        put!(page.text, "git-rebase-todo is missing.\n");
    }
    match done {
        0 => put!(page.text, "No commands done.\n"),
        _ => put!(page.text, "Last ", noun(done), " done (", counted(done, "command"), " done):\n", last),
    }
    if done > 2 {
        page.hint(cat!("see more in file ", g.shown_path(&g.path("rebase-merge/done"))));
    }
    if left == 0 {
        put!(page.text, "No commands remaining.\n");
    } else {
        put!(page.text, "Next ", noun(left), " to do (", counted(left, "remaining command"), "):\n", next);
        page.hint("use \"git rebase --edit-todo\" to view and edit");
    }
    Ok(())
}

/// Whether the commit that a rebase stopped at has been taken back, to be made again in parts.
async fn is_splitting(g: &mut Git, facts: Facts) -> Result<bool> {
    let mut ids = Vec::new();
    for file in ["rebase-merge/amend", "rebase-merge/orig-head", "ORIG_HEAD"] {
        ids.extend(g.read_state(file).await?.and_then(|text| parse_id(&text)));
    }
    let [stopped, original, before] = ids[..] else { return Ok(false) };
    let has_moved = if stopped == original { facts.head != Some(stopped) } else { before != original };
    Ok(facts.is_busy && facts.is_detached && has_moved)
}

async fn describe_rebase(
    g: &mut Git,
    page: &mut Page,
    place: Option<Vec<u8>>,
    facts: Facts,
    is_plain: bool,
) -> Result<()> {
    let (doing, hints): (_, &[&str]) = if facts.has_conflicts {
        let hints = &[
            "fix conflicts and then run \"git rebase --continue\"",
            "use \"git rebase --skip\" to skip this patch",
            "use \"git rebase --abort\" to check out the original branch",
        ];
        ("", hints)
    } else if is_plain || g.exists(&g.path("MERGE_MSG")).await {
        ("", &["all conflicts fixed: run \"git rebase --continue\""])
    } else if is_splitting(g, facts).await? {
        ("splitting a commit ", &["Once your working directory is clean, run \"git rebase --continue\""])
    } else {
        let hints = &[
            "use \"git commit --amend\" to amend the current commit",
            "use \"git rebase --continue\" once you are satisfied with your changes",
        ];
        ("editing a commit ", hints)
    };
    let during = match (place, doing) {
        (Some(place), "") => cat!("rebasing ", place),
        (Some(place), _) => cat!("while rebasing ", place),
        (None, "") => cat!("rebasing"),
        (None, _) => cat!("during a rebase"),
    };
    page.paragraph(&cat!("You are currently ", doing, during, "."), hints);
    Ok(())
}

fn describe_am(page: &mut Page, is_empty: bool) {
    let (skip, abort) =
        ("use \"git am --skip\" to skip this patch", "use \"git am --abort\" to restore the original branch");
    let (note, hints) = match is_empty {
        true => (
            "\nThe current patch is empty.",
            [skip, "use \"git am --allow-empty\" to record this patch as an empty commit", abort],
        ),
        false => ("", ["fix conflicts and then run \"git am --continue\"", skip, abort]),
    };
    page.paragraph(&cat!("You are in the middle of an am session.", note), &hints);
}

/// Describes a cherry-pick or revert, of one commit or of a series.
async fn describe_pick(g: &mut Git, page: &mut Page, has_conflicts: bool) -> Result<()> {
    let todo = g.read_state("sequencer/todo").await?.unwrap_or_default();
    let next = todo.fields_with(char::is_whitespace).next().unwrap_or_default();
    for (file, verb, title, is_next) in [
        ("CHERRY_PICK_HEAD", "cherry-pick", "Cherry-pick", matches!(next, b"pick" | b"p")),
        ("REVERT_HEAD", "revert", "Revert", next == b"revert"),
    ] {
        let resume = format!("run \"git {verb} --continue\"");
        let (text, ready) = match g.ref_id(file.as_bytes()).await? {
            Some(id) => (
                cat!("You are currently ", verb, "ing commit ", g.short(id).await?, "."),
                format!("all conflicts fixed: {resume}"),
            ),
            None if is_next => (cat!(title, " currently in progress."), format!("{resume} to continue")),
            None => continue,
        };
        let first = if has_conflicts { format!("fix conflicts and {resume}") } else { ready };
        let skip = format!("use \"git {verb} --skip\" to skip this patch");
        page.paragraph(
            &text,
            &[&first, &skip, &format!("use \"git {verb} --abort\" to cancel the {verb} operation")],
        );
        break;
    }
    Ok(())
}

pub async fn describe(g: &mut Git, page: &mut Page, facts: Facts) -> Result<Operation> {
    let mut present = Vec::new();
    for file in "MERGE_HEAD CHERRY_PICK_HEAD BISECT_LOG rebase-apply rebase-apply/applying rebase-merge/interactive rebase-merge"
        .split(' ')
    {
        present.extend(g.exists(&g.path(file)).await.then_some(file));
    }
    let has = |file| present.contains(&file);
    let (is_am, is_interactive) = (has("rebase-apply/applying"), has("rebase-merge/interactive"));
    let mut operation =
        Operation { heading: None, is_concluding: has("MERGE_HEAD") || has("CHERRY_PICK_HEAD") };
    let mut rebased = None;
    if let Some(dir) = ["rebase-apply", "rebase-merge"].into_iter().find(|&dir| has(dir) && !is_am) {
        let onto = place(g, &format!("{dir}/onto")).await?.unwrap_or_default();
        let branch = place(g, &format!("{dir}/head-name")).await?;
        rebased = branch.map(|branch| cat!("branch '", branch, "' on '", onto, "'"));
        operation.heading =
            Some(cat!(if is_interactive { "interactive " } else { "" }, "rebase in progress; onto ", onto));
    }
    if is_interactive {
        Box::pin(describe_commands(g, page)).await?;
        put!(page.text, if has("MERGE_HEAD") { "\n" } else { "" });
    }
    if has("MERGE_HEAD") && facts.has_conflicts {
        let hints = ["fix conflicts and run \"git commit\"", "use \"git merge --abort\" to abort the merge"];
        page.paragraph(b"You have unmerged paths.", &hints);
    } else if has("MERGE_HEAD") {
        page.paragraph(
            b"All conflicts fixed but you are still merging.",
            &["use \"git commit\" to conclude merge"],
        );
    } else if is_am {
        describe_am(page, g.read(&g.path("rebase-apply/patch")).await?.is_some_and(|patch| patch.is_empty()));
    } else if operation.heading.is_some() {
        Box::pin(describe_rebase(g, page, rebased, facts, !is_interactive)).await?;
    } else {
        Box::pin(describe_pick(g, page, facts.has_conflicts)).await?;
    }
    if has("BISECT_LOG") {
        let start =
            place(g, "BISECT_START").await?.map(|branch| cat!(", started from branch '", branch, "'"));
        let hint = "use \"git bisect reset\" to get back to the original branch";
        page.paragraph(&cat!("You are currently bisecting", start.unwrap_or_default(), "."), &[hint]);
    }
    Ok(operation)
}
