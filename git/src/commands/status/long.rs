//! The usual format of `git status`.

use super::{Report, conflict_kind, show_staged};
use crate::bytes::padded;
use crate::diff::Change;
use crate::fail::Result;
use crate::repo::Git;

/// A title, hints and lines, if there are any lines.
async fn section(g: &mut Git, title: &str, hints: &[&str], lines: Vec<Vec<u8>>) -> Result<()> {
    if !lines.is_empty() {
        say!(g, title, ":\n");
        show_hints(g, hints).await?;
        for line in lines {
            say!(g, "\t", line, "\n");
        }
        say!(g, "\n");
    }
    Ok(())
}

async fn show_hints(g: &mut Git, hints: &[&str]) -> Result<()> {
    for hint in hints {
        if !hint.is_empty() && g.advises("statushints") {
            say!(g, "  (", hint, ")\n");
        }
    }
    Ok(())
}

fn lines(g: &Git, changes: &[Change]) -> Vec<Vec<u8>> {
    let line = |change: &Change| {
        let label = match change.status {
            'A' => "new file:",
            'D' => "deleted:",
            'R' => "renamed:",
            'T' => "typechange:",
            _ => "modified:",
        };
        let from =
            if change.is_move() { cat!(g.quote_relative(&change.old.path), " -> ") } else { Vec::new() };
        let dirt = change.dirt().unwrap_or_default();
        let notes = [
            (dirt.has_moved, "new commits"),
            (dirt.has_edits, "modified content"),
            (dirt.has_untracked, "untracked content"),
        ];
        let notes = Vec::from_iter(notes.iter().filter(|note| note.0).map(|note| note.1)).join(", ");
        let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
        cat!(padded(label.as_bytes(), 12), from, g.quote_relative(&change.new.path), notes)
    };
    changes.iter().map(line).collect()
}

/// Describes a merge or the like that is under way. Says whether the next commit would conclude it.
async fn show_operation(g: &mut Git, report: &Report) -> Result<bool> {
    let has_conflicts = !report.unmerged.is_empty();
    for (file, what) in [
        ("rebase-merge", "rebase"),
        ("rebase-apply", "rebase"),
        ("BISECT_LOG", "bisection"),
        ("sequencer", "series of picks"),
    ] {
        if g.exists(&g.path(file)).await {
            g.inexact(format_args!("a {what} is under way, which status does not describe"));
        }
    }
    if g.exists(&g.path("MERGE_HEAD")).await {
        let (text, hints) = match has_conflicts {
            true => (
                "You have unmerged paths.\n",
                ["fix conflicts and run \"git commit\"", "use \"git merge --abort\" to abort the merge"],
            ),
            false => (
                "All conflicts fixed but you are still merging.\n",
                ["use \"git commit\" to conclude merge", ""],
            ),
        };
        say!(g, text);
        show_hints(g, &hints).await?;
        say!(g, "\n");
        return Ok(true);
    }
    for (file, verb) in [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")] {
        if let Some(id) = g.ref_id(file.as_bytes()).await? {
            say!(g, "You are currently ", verb, "ing commit ", g.short(id).await?, ".\n");
            let next = format!(
                "{} run \"git {verb} --continue\"",
                if has_conflicts { "fix conflicts and" } else { "all conflicts fixed:" }
            );
            let abort = format!("use \"git {verb} --abort\" to cancel the {verb} operation");
            show_hints(g, &[&next, &format!("use \"git {verb} --skip\" to skip this patch"), &abort]).await?;
            say!(g, "\n");
            return Ok(verb != "revert");
        }
    }
    Ok(false)
}

fn verdict(report: &Report) -> (&'static str, &'static str) {
    match &report.untracked {
        _ if report.is_amending => ("No changes", ""),
        _ if !report.unstaged.is_empty() || !report.unmerged.is_empty() => {
            ("no changes added to commit", " (use \"git add\" and/or \"git commit -a\")")
        }
        Some(paths) if !paths.is_empty() => {
            ("nothing added to commit but untracked files present", " (use \"git add\" to track)")
        }
        _ if report.head.id.is_none() => {
            ("nothing to commit", " (create/copy files and use \"git add\" to track)")
        }
        None => ("nothing to commit", " (use -u to show untracked files)"),
        Some(_) => ("nothing to commit, working tree clean", ""),
    }
}

pub async fn show(g: &mut Git, report: &Report, is_commit: bool, verbose: bool) -> Result<()> {
    let (hints, is_initial) = (g.advises("statushints"), report.head.id.is_none());
    match report.head.branch() {
        Some(branch) => say!(g, "On branch ", branch, "\n"),
        None => {
            say!(g, g.detachment(report.head.id).await?.unwrap_or(cat!("Not currently on any branch.")), "\n")
        }
    }
    if let Some(tracking) = report.tracking.as_ref().filter(|_| !is_initial) {
        say!(g, tracking.sentences(hints, !is_commit), "\n");
    }
    let is_concluding = show_operation(g, report).await?;
    if let Some(percent) = report.present {
        say!(g, "You are in a sparse checkout with ", percent, "% of tracked files present.\n\n");
    }
    if is_initial {
        say!(g, if is_commit { "\nInitial commit\n\n" } else { "\nNo commits yet\n\n" });
    }
    let unstage = match (is_concluding, is_initial) {
        (true, _) => "",
        (_, true) => "use \"git rm --cached <file>...\" to unstage",
        _ => "use \"git restore --staged <file>...\" to unstage",
    };
    section(g, "Changes to be committed", &[unstage], lines(g, &report.staged)).await?;

    let kinds = Vec::from_iter(report.unmerged.iter().map(|(_, stages)| conflict_kind(stages).0));
    let resolve = match kinds.iter().any(|kind| kind.contains('D')) {
        false => "use \"git add <file>...\" to mark resolution",
        true if kinds.iter().all(|&kind| kind == "DD") => "use \"git rm <file>...\" to mark resolution",
        true => "use \"git add/rm <file>...\" as appropriate to mark resolution",
    };
    let conflicts =
        Vec::from_iter(report.unmerged.iter().map(|(path, stages)| {
            cat!(padded(conflict_kind(stages).1.as_bytes(), 17), g.quote_relative(path))
        }));
    section(g, "Unmerged paths", &[unstage, resolve], conflicts).await?;

    let verb = if report.unstaged.iter().any(|change| change.status == 'D') { "add/rm" } else { "add" };
    let update = format!("use \"git {verb} <file>...\" to update what will be committed");
    let discard = "use \"git restore <file>...\" to discard changes in working directory";
    let has_dirt = report.unstaged.iter().filter_map(Change::dirt).any(|dirt| dirt.is_dirty());
    let inside =
        if has_dirt { "commit or discard the untracked or modified content in submodules" } else { "" };
    section(g, "Changes not staged for commit", &[&update, discard, inside], lines(g, &report.unstaged))
        .await?;

    for (title, verb, paths) in [
        ("Untracked files", "add", report.untracked.as_ref()),
        ("Ignored files", "add -f", Some(&report.ignored)),
    ] {
        let paths = Vec::from_iter(paths.into_iter().flatten().map(|path| g.quote_relative(path)));
        section(
            g,
            title,
            &[&format!("use \"git {verb} <file>...\" to include in what will be committed")],
            paths,
        )
        .await?;
    }
    let can_commit =
        !report.staged.is_empty() || report.unmerged.is_empty() && g.exists(&g.path("MERGE_HEAD")).await;
    if can_commit && report.untracked.is_none() {
        say!(
            g,
            "Untracked files not listed",
            if hints { " (use -u option to show untracked files)\n" } else { "\n" }
        );
    }
    if verbose {
        show_staged(g, report).await?;
    }
    if !can_commit {
        say!(g, verdict(report).0, if hints { verdict(report).1 } else { "" }, "\n");
    }
    Ok(())
}
