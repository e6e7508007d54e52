//! `git merge`.

pub mod file;
mod message;
mod strategies;
pub mod tree;

use hermitsh_kernel::Opt;

use self::message::Head;
use super::prelude::*;
use crate::fail::refuse;
use crate::merge::{Merged, unresolved};
use crate::options::{QUIET, optional, value};
use crate::sequence::AUTOSTASH;
use crate::sequence::pick::Strategy;
use crate::store::Id;

pub const SPEC: Spec = spec(
    "git merge",
    "join other histories into this branch",
    "[<commit>...]",
    &[
        value("m", "message", "a paragraph of the message"),
        value("F", "file", "a file that holds the message"),
        flag("", "ff", "only move the branch, if that is enough (the default)"),
        flag("", "no-ff", "always make a commit"),
        flag("", "ff-only", "fail unless moving the branch is enough"),
        flag("", "squash", "stage the result, for an ordinary commit"),
        flag("", "commit", "commit the result (the default)"),
        flag("e", "edit", "edit the message"),
        value("", "cleanup", "strip, whitespace, scissors or verbatim"),
        optional("", "log", "list this many of the merged commits in the message"),
        value("", "into-name", "call the branch this in the message"),
        flag("", "signoff", "add a Signed-off-by line"),
        value("s", "strategy", "ort, resolve, octopus or ours"),
        value("X", "strategy-option", "ours, theirs, ignore-all-space, renormalize, no-renames and the like"),
        flag("", "allow-unrelated-histories", "merge even with no common ancestor"),
        flag("", "autostash", "put local changes aside meanwhile"),
        flag("", "stat", "show what changed (the default)").aliases(&["summary"]),
        flag("n", "", "do not"),
        flag("", "continue", "commit, once the conflicts are resolved and staged"),
        flag("", "abort", "go back to how things were"),
        flag("", "quit", "forget the merge, and leave the files"),
        flag("", "no-verify", "run no hook (none ever is)"),
        flag("", "no-gpg-sign", "do not sign"),
        flag("", "no-verify-signatures", "check no signature"),
        flag("", "no-rerere-autoupdate", "reuse no resolution (none ever is)"),
        flag("", "overwrite-ignore", "overwrite ignored files (the default)"),
        flag("", "progress", "show progress (there is no terminal for it)"),
        flag("v", "verbose", "say more"),
        Opt::refused("S", "gpg-sign", "no program is run to sign"),
        Opt::refused("", "verify-signatures", "no program is run to check them"),
        Opt::refused("", "no-overwrite-ignore", ""),
        QUIET,
    ],
);

/// A merge whose commits are known.
struct Merge<'a> {
    line: &'a Line,
    head: Id,
    /// The commits to merge, without those that the others or HEAD descend from.
    others: Vec<Head>,
    /// What starts the line in the reflog.
    action: Vec<u8>,
    may_forward: bool,
    cleanup: Option<Vec<u8>>,
}

impl Merge<'_> {
    /// Ends a merge that went well, by which the files have moved to `new`.
    async fn finish(&self, g: &mut Git, new: Option<Id>, how: &[u8]) -> Result<()> {
        let (line, squashes) = (self.line, self.line.has("squash"));
        if !how.is_empty() && !line.has("q") {
            say!(g, how, "\n");
        }
        if squashes {
            say!(g, "Squash commit -- not updating HEAD\n");
            let text = Box::pin(message::of_squash(g, self.head, &self.others)).await?;
            g.put_state("SQUASH_MSG", &text).await?;
        } else if let Some(id) = new {
            let name = g.head().await?.name;
            g.set_ref(&name, id, &cat!(self.action, ": ", how)).await?;
        }
        let Some(id) = new else { return Ok(()) };
        let configured = g.config.flag("merge.stat").or(g.config.flag("merge.diffstat"));
        let asked = line.last_of(&["stat", "n"]).map(|key| key == "stat").or(line.switch("stat"));
        g.skip_hooks(&["post-merge"]).await;
        g.drop_state(&["MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE"]).await?;
        if asked.or(configured) != Some(false) && !line.has("q") {
            let (old, new) = (g.tree_of(Some(self.head)).await?, g.tree_of(Some(id)).await?);
            Box::pin(g.show_stat(old, new)).await?;
        }
        Ok(())
    }

    async fn forward(&self, g: &mut Git, to: Id) -> Result {
        if !self.line.has("q") {
            say!(g, "Updating ", g.short(self.head).await?, "..", g.short(to).await?, "\n");
        }
        g.move_files(Some(self.head), to, "merge").await?;
        let ignored = if self.line.has("m") || self.line.has("F") {
            " (no commit created; -m option ignored)"
        } else {
            ""
        };
        self.finish(g, Some(to), &cat!("Fast-forward", ignored)).await.map(|()| 0)
    }

    /// Writes what `git commit` needs to conclude the merge.
    async fn leave_open(&self, g: &mut Git, message: &[u8]) -> Result<()> {
        let heads = Vec::from_iter(self.others.iter().flat_map(|other| cat!(other.named, "\n")));
        g.put_state("MERGE_HEAD", &heads).await?;
        g.put_state("MERGE_MODE", if self.may_forward { b"" } else { b"no-ff" }).await?;
        g.put_state("MERGE_MSG", message).await
    }

    async fn commit(&self, g: &mut Git, tree: Id, mut message: Vec<u8>, how: &[u8]) -> Result {
        let (line, cleanup) = (self.line, self.cleanup.as_deref());
        let edits = line.switch("edit").unwrap_or(
            g.env("GIT_MERGE_AUTOEDIT").is_some_and(|word| crate::config::truth(Some(word)) == Some(true)),
        );
        if line.has("signoff") {
            g.sign_off(&mut message)?;
        }
        if edits {
            put!(message, message::instructions(g, cleanup));
        }
        self.leave_open(g, &message).await?;
        let hooks = ["pre-merge-commit", "commit-msg", "prepare-commit-msg"];
        g.skip_hooks(&hooks[if line.has("no-verify") { 2 } else { 0 }..]).await;
        let unfinished = "Not committing merge; use 'git commit' to complete the merge.";
        if edits {
            if !g.edit(g.editor().map(<[u8]>::to_vec), &g.path("MERGE_MSG")).await? {
                return Err(exit!(1, unfinished));
            }
            message = g.read_state("MERGE_MSG").await?.unwrap_or_default();
        }
        let message = g.clean_message(&message, cleanup, edits)?;
        if message.is_empty() {
            return Err(exit!(1, "error: Empty commit message.\n", unfinished));
        }
        let mut parents = Vec::from_iter(self.others.iter().map(|other| other.id));
        if !self.may_forward
            || g.independent(&[&[self.head], &parents[..]].concat()).await?.contains(&self.head)
        {
            parents.insert(0, self.head);
        }
        let people = [g.identity("author", true)?, g.identity("committer", true)?];
        let id = g.put_commit(tree, &parents, &people, &message).await?;
        self.finish(g, Some(id), how).await.map(|()| 0)
    }

    /// Concludes a merge whose result is in the index, as far as it can be and the options ask.
    async fn conclude(&self, g: &mut Git, merged: Merged, mut message: Vec<u8>, how: &[u8]) -> Result {
        let squashes = self.line.has("squash");
        if merged.is_clean && !squashes && self.line.switch("commit") != Some(false) {
            return Box::pin(self.commit(g, merged.tree, message, how)).await;
        } else if squashes {
            message.clear();
            self.finish(g, None, b"").await?;
        } else if self.line.has("signoff") {
            g.sign_off(&mut message)?;
        }
        if !merged.is_clean {
            put!(message, g.conflicts_note(merged.conflicts.keys(), self.cleanup.as_deref()));
        }
        if !squashes {
            self.leave_open(g, &message).await?;
        } else if !merged.is_clean {
            g.put_state("MERGE_MSG", &message).await?;
        }
        if merged.is_clean {
            tell!(g, "Automatic merge went well; stopped before committing as requested");
        } else {
            say!(g, "Automatic merge failed; fix conflicts and then commit the result.\n");
        }
        if g.has_state(AUTOSTASH).await {
            say!(g, "When finished, apply stashed changes with `git stash pop`\n");
        }
        Ok(u8::from(!merged.is_clean))
    }

    async fn join(&self, g: &mut Git, strategies: &[Strategy]) -> Result {
        let message = Box::pin(message::of_merge(g, self.line, self.head, &self.others)).await?;
        let (merged, how) = Box::pin(strategies::merge(g, strategies, self.head, &self.others)).await?;
        Box::pin(self.conclude(g, merged, message, &how)).await
    }
}

async fn control(g: &mut Git, line: &Line, action: &str) -> Result {
    if line.options.len() + line.words().len() > 1 {
        return Err(exit!(129, "fatal: --", action, " expects no arguments\n\nusage: git merge --", action));
    }
    match action {
        "quit" => g.quit_merge().await.map(|()| 0),
        "abort" if !g.has_state("MERGE_HEAD").await => {
            die!("There is no merge to abort (MERGE_HEAD missing).")
        }
        "abort" => {
            // The reset would list the changes that were put aside as a stash, where they are to be brought back.
            let stash = g.read_state(AUTOSTASH).await?;
            g.drop_state(&[AUTOSTASH]).await?;
            let status = g.run_git(words!["reset", "--merge"], &[]).await;
            if let Some(stash) = stash {
                g.put_state(AUTOSTASH, &cat!(stash, "\n")).await?;
            }
            if matches!(status, Ok(0)) {
                g.end_autostash(AUTOSTASH, true).await?;
            }
            status
        }
        _ if !g.has_state("MERGE_HEAD").await => die!("There is no merge in progress (MERGE_HEAD missing)."),
        _ => g.run_git(words!["commit"], &[]).await,
    }
}

async fn check_nothing_open(g: &mut Git) -> Result<()> {
    if !g.index().await?.conflicts.is_empty() {
        return Err(exit!(
            128,
            unresolved(g, "Merging"),
            "\nfatal: Exiting because of an unresolved conflict."
        ));
    }
    for (file, what) in [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick")] {
        if g.has_state(file).await {
            let hint = if g.advises("resolveconflict") {
                "\nPlease, commit your changes before you merge."
            } else {
                ""
            };
            die!("You have not concluded your ", what, " (", file, " exists).", hint);
        }
    }
    Ok(())
}

/// The line with the options that the branch's configuration gives before its own.
async fn with_defaults(g: &mut Git, line: Line) -> Result<Line> {
    let key = cat!("branch.", g.head().await?.branch().unwrap_or_default(), ".mergeoptions");
    let Some(text) = g.config.get(key) else { return Ok(line) };
    let words = [
        crate::start::split_words(text).map_err(|why| fatal!("Bad branch mergeoptions string: ", why))?,
        line.typed.clone(),
    ]
    .concat();
    Ok(Line::parse(&mut g.p, &SPEC, words).await?.unwrap_or(line))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    if let Some(action) = line.last_of(&["continue", "abort", "quit"]) {
        return Box::pin(control(g, &line, action)).await;
    }
    let line = &Box::pin(with_defaults(g, line)).await?;
    let configured = g.config.get("merge.ff").map(|word| match crate::config::truth(Some(word)) {
        Some(false) => "no-ff",
        None if word == b"only" => "ff-only",
        _ => "ff",
    });
    let (asked, squashes) = (line.last_of(&["ff", "no-ff", "ff-only"]), line.has("squash"));
    let mut mode = asked.or(configured).unwrap_or("ff");
    let cleanup = line.value("cleanup").or(g.config.get("commit.cleanup")).map(<[u8]>::to_vec);
    g.clean_message(b"", cleanup.as_deref(), false)?;
    if g.config.flag("merge.verifysignatures") == Some(true) && !line.has("no-verify-signatures") {
        return Err(refuse("checking signatures, which merge.verifySignatures asks for,"));
    } else if squashes && (mode == "no-ff" || line.has("commit")) {
        die!(
            "options '--squash' and '--",
            if mode == "no-ff" { "no-ff" } else { "commit" },
            ".' cannot be used together"
        );
    }
    Box::pin(check_nothing_open(g)).await?;
    let mut others = Box::pin(message::heads(g, line.words())).await?;
    let Some(head) = g.head().await?.id else {
        return match &others[..] {
            _ if squashes => die!("Squash commit into empty head not supported yet"),
            _ if mode == "no-ff" => die!("Non-fast-forward commit does not make sense into an empty head"),
            [only] => Box::pin(g.fast_forward(only.id, b"initial pull")).await.map(|()| 0),
            _ => die!("Can merge only exactly one commit into empty head"),
        };
    };
    let all = Vec::from_iter([head].into_iter().chain(others.iter().map(|other| other.id)));
    let mut tips = g.independent(&all).await?;
    let is_behind = !tips.contains(&head);
    others.retain(|other| other.id != head && tips.extract_if(.., |tip| *tip == other.id).count() > 0);
    let strategies = strategies::chosen(g, line, others.len())?;
    if strategies.iter().any(Strategy::is_ours)
        || mode == "ff" && others.iter().any(|other| other.is_foreign_tag)
    {
        mode = if mode == "ff-only" && !is_behind { mode } else { "no-ff" };
    }
    g.set_ref(b"ORIG_HEAD", head, b"updating ORIG_HEAD").await?;
    let [first, ..] = &others[..] else {
        if !line.has("q") {
            say!(
                g,
                if squashes { "Already up to date. (nothing to squash)\n" } else { "Already up to date.\n" }
            );
        }
        return g.quit_merge().await.map(|()| 0);
    };
    let forwards = (is_behind && others.len() == 1 && mode != "no-ff").then_some(first.id);
    if forwards.is_none() {
        for other in others.iter().filter(|_| !line.has("allow-unrelated-histories")) {
            if g.merge_bases(head, &[other.id]).await?.is_empty() {
                die!("refusing to merge unrelated histories");
            }
        }
        if mode == "ff-only" {
            let advice = "Diverging branches can't be fast-forwarded, you need to either:\n\n\tgit merge --no-ff\n\nor:\n\n\tgit rebase\n";
            return Err(exit!(
                128,
                cat!(g.hint("diverging", advice), "\nfatal: Not possible to fast-forward, aborting.")[1..]
            ));
        } else if !squashes && line.switch("commit") != Some(false) {
            g.check_unsigned(line)?;
        }
        g.identity("committer", true)?;
    }
    let names = bstr::join(" ", others.iter().map(|other| &other.name));
    let action = g.env("GIT_REFLOG_ACTION").map_or(cat!("merge ", names), <[u8]>::to_vec);
    let merge = Merge { line, head, others, action, may_forward: mode != "no-ff", cleanup };
    if line.switch("autostash").or(g.config.flag("merge.autostash")) == Some(true) {
        g.begin_autostash(AUTOSTASH).await?;
    }
    let outcome = match forwards {
        Some(to) => Box::pin(merge.forward(g, to)).await,
        None => Box::pin(merge.join(g, &strategies)).await,
    };
    let is_open = g.has_state("MERGE_HEAD").await || squashes && forwards.is_none() && outcome.is_ok();
    if !is_open {
        let outcome = g.report(outcome).await;
        g.end_autostash(AUTOSTASH, true).await?;
        return outcome;
    }
    outcome
}
