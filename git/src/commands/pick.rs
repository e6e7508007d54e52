//! `git cherry-pick` and `git revert`. A series that has stopped is kept in the directory `sequencer`.

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::bytes::number;
use crate::config::{truth, written};
use crate::history::select::Named;
use crate::merge::followed_by;
use crate::options::{QUIET, value};
use crate::sequence::pick::{Pick, Strategy, first_line};
use crate::sequence::todo::{Step, Verb};
use crate::store::object::{Commit, skip_blank_lines};
use crate::store::{Id, Kind, NULL};

const SHARED: &[Opt] = &[
    flag("", "continue", "go on, once the conflicts are resolved and staged"),
    flag("", "skip", "leave out the commit that stopped"),
    flag("", "abort", "go back to how things were"),
    flag("", "quit", "forget the series, and keep what is done"),
    flag("n", "no-commit", "only change the index and the files"),
    flag("e", "edit", "edit the message"),
    flag("s", "signoff", "add a Signed-off-by line"),
    value("m", "mainline", "which parent of a merge to compare with, from 1"),
    value("", "strategy", "ort, resolve or ours"),
    value("X", "strategy-option", "as for git merge"),
    value("", "cleanup", "strip, whitespace, scissors or verbatim"),
    value("", "max-count", "take this many commits of the history; also -N"),
    flag("", "no-merges", "leave out the merges of a range"),
    flag("", "stdin", "read more commits from standard input"),
    flag("", "no-rerere-autoupdate", "reuse no resolution (none ever is)"),
    flag("", "no-gpg-sign", "do not sign"),
    Opt::refused("S", "gpg-sign", "no program is run to sign"),
    QUIET,
];

pub const PICK: Spec = spec(
    "git cherry-pick",
    "make the changes of some commits again",
    "<commit>...",
    tables!(
        &[
            flag("x", "", "note in the message which commit was picked"),
            flag("", "ff", "move to the commit if HEAD is its parent"),
            flag("", "allow-empty", "keep commits that were empty"),
            flag("", "allow-empty-message", "keep commits without a message (the default)"),
            value("", "empty", "what to do with a commit that becomes empty: stop, drop or keep"),
            flag("", "keep-redundant-commits", "the same as --empty=keep"),
        ],
        SHARED
    ),
);

pub const REVERT: Spec = spec(
    "git revert",
    "undo some commits with new ones",
    "<commit>...",
    tables!(&[flag("", "reference", "name the commit by its subject and date")], SHARED),
);

/// The options, and their names in the file that keeps them for a series.
const SAVED: [(&str, &str); 12] = [
    ("no-commit", "no-commit"),
    ("edit", "edit"),
    ("allow-empty", "allow-empty"),
    ("allow-empty-message", "allow-empty-message"),
    ("keep-redundant-commits", "keep-redundant-commits"),
    ("signoff", "signoff"),
    ("x", "record-origin"),
    ("ff", "allow-ff"),
    ("mainline", "mainline"),
    ("strategy", "strategy"),
    ("strategy-option", "strategy-option"),
    ("cleanup", "default-msg-cleanup"),
];

struct Series {
    /// `cherry-pick` or `revert`.
    name: &'static str,
    verb: Verb,
    /// The options by the names that they are saved under.
    options: Vec<(Vec<u8>, Vec<u8>)>,
    by_reference: bool,
}

impl Series {
    fn values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.options.iter().filter(move |option| option.0 == name.as_bytes()).map(|option| &option.1[..])
    }

    fn value(&self, name: &str) -> Option<&[u8]> {
        self.values(name).last()
    }

    fn has(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| truth(Some(value)) == Some(true))
    }

    fn new(g: &Git, line: &Line, verb: Verb) -> Result<Self> {
        let mut options = Vec::new();
        let mut add =
            |name: &str, value: Option<&[u8]>| options.push((cat!(name), cat!(value.unwrap_or(b"true"))));
        for given in &line.options {
            let saved = SAVED.iter().find(|names| names.0 == given.key);
            saved.into_iter().for_each(|names| add(names.1, given.value.as_deref()));
            match (given.key, given.bytes()) {
                ("empty", b"keep") => add("keep-redundant-commits", None),
                ("empty", b"drop") => add("drop-redundant-commits", None),
                ("empty", other) if other != b"stop" => {
                    return Err(exit!(129, "error: invalid value for '--empty': '", other, "'"));
                }
                ("mainline", text) if number::<usize>(text).is_none_or(|parent| parent == 0) => {
                    return Err(exit!(129, "error: option `mainline' expects a number greater than zero"));
                }
                _ => {}
            }
        }
        if line.switch("edit") == Some(false) {
            add("edit", Some(b"false"));
        }
        let by_reference = line.switch("reference").or(g.config.flag("revert.reference")) == Some(true);
        let name = if verb == Verb::Pick { "cherry-pick" } else { "revert" };
        Ok(Self { name, verb, options, by_reference })
    }

    /// The file that says which commit has stopped.
    fn marker(&self) -> &'static str {
        if self.verb == Verb::Pick { "CHERRY_PICK_HEAD" } else { "REVERT_HEAD" }
    }

    fn parent(&self, commit: &Commit) -> Result<Option<Id>> {
        match self.value("mainline").and_then(number::<usize>) {
            _ if commit.parents.is_empty() => Ok(None),
            None if commit.parents.len() > 1 => {
                Err(exit!(128, "error: commit ", commit.id, " is a merge but no -m option was given."))
            }
            which => match commit.parents.get(which.unwrap_or(1).saturating_sub(1)) {
                None => {
                    Err(exit!(128, "error: commit ", commit.id, " does not have parent ", which.unwrap_or(1)))
                }
                parent => Ok(parent.copied()),
            },
        }
    }

    async fn mention(&self, g: &mut Git, id: Id) -> Result<Vec<u8>> {
        let commit = g.commit(id).await?;
        let date = g.show_date(commit.person("author").date, &crate::date::Style::named("short"))?;
        Ok(if self.by_reference {
            cat!(g.short(id).await?, " (", commit.subject(), ", ", date, ")")
        } else {
            cat!(id)
        })
    }

    async fn message(&self, g: &mut Git, commit: &Commit, parent: Option<Id>) -> Result<Vec<u8>> {
        let mut text = skip_blank_lines(commit.message()).to_vec();
        if self.verb == Verb::Revert {
            let subject = first_line(commit);
            text = match subject.strip_prefix(b"Revert \"") {
                _ if self.by_reference => {
                    cat!(g.comment_sign(), " *** SAY WHY WE ARE REVERTING ON THE TITLE LINE ***")
                }
                Some(inner) if !inner.starts_with(b"Revert \"") => cat!("Reapply \"", inner),
                _ => cat!("Revert \"", subject, "\""),
            };
            put!(text, "\n\nThis reverts commit ", self.mention(g, commit.id).await?);
            if let Some(parent) = parent.filter(|_| commit.parents.len() > 1) {
                put!(text, ", reversing\nchanges made to ", self.mention(g, parent).await?);
            }
            put!(text, ".\n");
        } else if self.has("record-origin") {
            g.add_origin(&mut text, commit.id);
        }
        if self.has("signoff") {
            g.sign_off(&mut text)?;
        }
        Ok(text)
    }

    fn advice(&self, g: &Git) -> Vec<u8> {
        let name = self.name;
        let usual = format!(
            "After resolving the conflicts, mark them with\n\"git add/rm <pathspec>\", then run\n\
             \"git {name} --continue\".\nYou can instead skip this commit with \"git {name} --skip\".\n\
             To abort and get back to the state before \"git {name}\",\nrun \"git {name} --abort\"."
        );
        let staging = "after resolving the conflicts, mark the corrected paths\nwith 'git add <paths>' or 'git rm <paths>'";
        let given = g.env("GIT_CHERRY_PICK_HELP").map(|text| text.to_str_lossy());
        g.hint(
            "mergeConflict",
            given.as_deref().unwrap_or(if self.has("no-commit") { staging } else { &usual }),
        )
    }

    /// Picks or reverts one commit, and gives 1 if it has to stop.
    async fn pick(&self, g: &mut Git, id: Id) -> Result {
        let (commit, head, no_commit) = (g.commit(id).await?, g.head().await?, self.has("no-commit"));
        let (parent, is_revert) = (self.parent(&commit)?, self.verb == Verb::Revert);
        let action = g.env("GIT_REFLOG_ACTION").unwrap_or(self.name.as_bytes()).to_vec();
        if self.has("allow-ff") && parent == head.id {
            return Box::pin(g.fast_forward(id, &cat!(self.name, ": fast-forward"))).await.map(|()| 0);
        }
        let mut message = Box::pin(self.message(g, &commit, parent)).await?;
        let author = if is_revert { g.identity("author", !no_commit)? } else { commit.person("author") };
        let people = [author, g.identity("committer", !no_commit)?];
        let options = self.values("strategy-option").map(<[u8]>::to_vec).collect();
        let strategy = &Strategy { name: self.value("strategy").map(<[u8]>::to_vec), options };
        let cleanup =
            self.value("default-msg-cleanup").or(g.config.get("commit.cleanup")).map(<[u8]>::to_vec);
        let usual = if self.has("signoff") || self.has("record-origin") { "whitespace" } else { "verbatim" };
        let cleaned = g.clean_message(&message, cleanup.as_deref().or(Some(usual.as_bytes())), false)?;
        let pick = Pick { verb: self.name, commit: &commit, parent, strategy, is_on_index: no_commit };
        let merged = Box::pin(g.apply_pick(pick)).await?;
        g.report_merge(&merged).await?;
        if !merged.is_clean {
            put!(message, g.conflicts_note(merged.conflicts.keys(), cleanup.as_deref()));
        }
        g.put_state("MERGE_MSG", &message).await?;
        let is_marked = match is_revert {
            true => no_commit || !merged.is_clean,
            false => !no_commit && (merged.is_clean || g.env("GIT_CHERRY_PICK_HELP").is_none()),
        };
        if is_marked {
            g.put_state(self.marker(), &cat!(id, "\n")).await?;
        }
        if !merged.is_clean {
            tell!(
                g,
                "error: could not ",
                if is_revert { "revert " } else { "apply " },
                g.pick_name(&commit).await?,
                self.advice(g)
            );
            return Ok(1);
        } else if no_commit {
            return Ok(0);
        }
        let is_empty = merged.tree == merged.ours;
        let was_empty = g.tree_of(commit.parents.first().copied()).await? == commit.tree;
        let keeps = self.has("keep-redundant-commits") || was_empty && self.has("allow-empty");
        if is_empty && !was_empty && !keeps && self.has("drop-redundant-commits") {
            tell!(g, "dropping ", id, " ", first_line(&commit), " -- patch contents already upstream");
            return g.drop_state(&["CHERRY_PICK_HEAD", "MERGE_MSG"]).await.map(|()| 0);
        } else if self.has("edit") || is_empty && !keeps {
            let mut words =
                words!["commit", "-n", "--no-gpg-sign", if self.has("edit") { "-e" } else { "--no-edit" }];
            words.extend(cleanup.map(|mode| cat!("--cleanup=", mode)));
            words.extend(keeps.then(|| cat!("--allow-empty")));
            return g.run_git(words, &[("GIT_REFLOG_ACTION", &action)]).await.map(|status| status.min(1));
        }
        g.skip_hooks(&["prepare-commit-msg", "post-commit"]).await;
        let new = g.put_commit(merged.tree, head.id.as_slice(), &people, &cleaned).await?;
        g.set_ref(&head.name, new, &cat!(action, ": ", cleaned.lines().next().unwrap_or_default())).await?;
        g.drop_state(&["CHERRY_PICK_HEAD", "MERGE_MSG"]).await?;
        Box::pin(super::commit::show_summary(g, new, head.id.is_none(), true)).await.map(|()| 0)
    }

    /// Takes the steps until one stops. The list that is kept starts with the step that is being taken.
    async fn follow(&self, g: &mut Git, steps: &[Step]) -> Result {
        let text = g.shown_steps(steps, false).await?;
        let mut rest = &text[..];
        for id in steps.iter().filter_map(|step| step.commit) {
            g.put_state("sequencer/todo", rest).await?;
            rest = rest.split_once_str("\n").unwrap_or_default().1;
            let mark = g.charged();
            let status = Box::pin(self.pick(g, id)).await?;
            g.release(mark);
            note_head(g, "sequencer/abort-safety").await?;
            if status != 0 {
                return Ok(status);
            }
        }
        g.drop_state(&["sequencer"]).await.map(|()| 0)
    }

    async fn begin(&self, g: &mut Git, line: &Line) -> Result {
        let (ids, is_single) = Box::pin(chosen(g, line, self.verb)).await?;
        if let (&[id], true) = (&ids[..], is_single) {
            return Box::pin(self.pick(g, id)).await;
        } else if ids.is_empty() {
            return Err(exit!(128, "error: empty commit set passed"));
        } else if let Some(name) = last_verb(g).await? {
            let skip = if is_stopped(g).await { "--skip | " } else { "" };
            let hint = cat!("\nhint: try \"git ", name, " (--continue | ", skip, "--abort | --quit)\"");
            return Err(exit!(
                128,
                "error: ",
                name,
                " is already in progress",
                if g.advises("sequencerinuse") { &hint[..] } else { b"" }
            ));
        }
        let (mut steps, mut options) = (Vec::new(), cat!("[options]\n"));
        for id in ids {
            steps.push(g.step_for(self.verb, id).await?);
        }
        self.options.iter().for_each(|(name, value)| put!(options, "\t", name, " = ", written(value), "\n"));
        if !self.options.is_empty() {
            g.put_state("sequencer/opts", &options).await?;
        }
        note_head(g, "sequencer/head").await?;
        note_head(g, "sequencer/abort-safety").await?;
        self.follow(g, &steps).await
    }

    async fn resume(&mut self, g: &mut Git, edits: bool) -> Result {
        let list = g.read_state("sequencer/todo").await?;
        let text = g.read_state("sequencer/opts").await?.unwrap_or_default();
        let saved = g.parse_config(&text, b"sequencer/opts", "local")?.settings.into_iter();
        self.options = saved
            .filter_map(|it| {
                Some((it.key.strip_prefix(b"options.")?.to_vec(), it.value.unwrap_or(cat!("true"))))
            })
            .collect();
        if self.value("gpg-sign").is_some() {
            return Err(crate::fail::refuse("signing, which this series was begun with,"));
        }
        let steps = g.parse_steps(list.as_deref().unwrap_or_default(), None).await?;
        let mut steps =
            steps.ok_or_else(|| exit!(128, "error: unusable instruction sheet: '.git/sequencer/todo'"))?;
        steps.retain(|step| step.verb != Verb::Remark);
        if list.is_some() && steps.is_empty() {
            return Err(exit!(128, "error: no commits parsed."));
        } else if steps.iter().any(|step| step.verb != self.verb) {
            let clash = if self.verb == Verb::Pick {
                "cherry-pick during a revert."
            } else {
                "revert during a cherry-pick."
            };
            return Err(exit!(128, "error: cannot ", clash));
        } else if is_stopped(g).await {
            let mut words = words!["commit"];
            if !edits && !self.has("edit") {
                words.extend(words!["--no-edit", "--cleanup=strip"]);
            }
            let status = g.run_git(words, &[]).await?;
            if status != 0 || list.is_none() {
                return Ok(status);
            }
        } else if list.is_none() {
            return Err(exit!(128, "error: no cherry-pick or revert in progress"));
        }
        let (tree, index) = (g.head_tree().await?, g.index().await?);
        if !g.diff_index(tree, &index, &g.everything()).await?.is_empty() {
            return Err(g.staged_in_the_way(self.name));
        }
        self.follow(g, steps.get(1..).unwrap_or_default()).await
    }

    async fn skip(&mut self, g: &mut Git) -> Result {
        if !g.has_state(self.marker()).await {
            if last_verb(g).await? != Some(self.name) {
                return Err(exit!(128, "error: no ", self.name, " in progress"));
            } else if has_moved(g).await? {
                let hint =
                    cat!("\nhint: have you committed already?\nhint: try \"git ", self.name, " --continue\"");
                return Err(exit!(
                    128,
                    "error: there is nothing to skip",
                    if g.advises("resolveconflict") { &hint[..] } else { b"" }
                ));
            }
        }
        let head = g.head().await?.id.map_or(cat!("HEAD"), |id| cat!(id));
        if g.run_git(words!["reset", "--merge", head], &[]).await? != 0 {
            return Err(exit!(128, "error: failed to skip the commit"));
        }
        if g.has_state("sequencer").await { Box::pin(self.resume(g, false)).await } else { Ok(0) }
    }
}

async fn is_stopped(g: &Git) -> bool {
    g.has_state("CHERRY_PICK_HEAD").await || g.has_state("REVERT_HEAD").await
}

/// The command whose series is under way.
async fn last_verb(g: &mut Git) -> Result<Option<&'static str>> {
    let list = g.read_state("sequencer/todo").await?.filter(|list| !list.is_empty());
    Ok(list.map(|list| if list.starts_with(b"revert") { "revert" } else { "cherry-pick" }))
}

async fn note_head(g: &mut Git, name: &str) -> Result<()> {
    let id = g.head().await?.id.unwrap_or(NULL);
    g.put_state(name, &cat!(id, "\n")).await
}

/// Whether something other than the series has moved HEAD.
async fn has_moved(g: &mut Git) -> Result<bool> {
    Ok(g.state_id("sequencer/abort-safety").await?.unwrap_or(NULL) != g.head().await?.id.unwrap_or(NULL))
}

async fn abort(g: &mut Git) -> Result {
    let start = g.state_id("sequencer/head").await?;
    if start.is_none() && !is_stopped(g).await {
        return Err(exit!(128, "error: no cherry-pick or revert in progress"));
    }
    let target = start.or(g.head().await?.id).filter(|&id| id != NULL);
    let target = target.ok_or_else(|| exit!(128, "error: cannot abort from a branch yet to be born"))?;
    if start.is_some() && has_moved(g).await? {
        tell!(g, "warning: You seem to have moved HEAD. Not rewinding, check your HEAD!");
    } else if let status @ 1.. = g.run_git(words!["reset", "--merge", target], &[]).await? {
        return Ok(status);
    }
    g.drop_state(&["sequencer"]).await.map(|()| 0)
}

/// The commits in the order to take them, and whether just one was named, so that there is no series.
async fn chosen(g: &mut Git, line: &Line, verb: Verb) -> Result<(Vec<Id>, bool)> {
    let (mut words, mut named) = (line.words(), Named::default());
    if line.has("stdin") {
        words.extend(g.read_stdin().await?.lines().map(<[u8]>::to_vec));
    }
    for word in &words {
        if !g.add_revision(&mut named, if word == b"-" { b"@{-1}" } else { word }, false).await? {
            die!("bad revision '", word, "'");
        }
    }
    let (mut hidden, mut ids) = (Vec::new(), Vec::new());
    for revision in &named.revisions {
        let Some(id) = g.peel(revision.id, Some(Kind::Commit)).await? else {
            return Err(exit!(
                128,
                "error: ",
                revision.id,
                ": can't cherry-pick a ",
                g.object(revision.id).await?.0
            ));
        };
        let list = if revision.is_hidden { &mut hidden } else { &mut ids };
        g.p.work(list.len() / 16).await;
        list.extend((!list.contains(&id)).then_some(id));
    }
    let most = line.integer::<usize>("max-count")?;
    let is_range = !hidden.is_empty() || most.is_some();
    if is_range {
        let starts =
            Vec::from_iter(hidden.iter().map(|&id| (id, true)).chain(ids.drain(..).map(|id| (id, false))));
        let mut walk = Box::pin(crate::history::walk::Walk::new(g, &starts, Default::default())).await?;
        while Some(ids.len()) != most
            && let Some(commit) = walk.next(g).await?
        {
            ids.extend((commit.parents.len() < 2 || !line.has("no-merges")).then_some(commit.id));
        }
        if verb == Verb::Pick {
            ids.reverse();
        }
    }
    Ok((ids, !is_range && words.len() == 1))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut series =
        Series::new(g, &line, if line.spec().name == PICK.name { Verb::Pick } else { Verb::Revert })?;
    let action = line.last_of(&["continue", "skip", "abort", "quit"]);
    let clash = match action {
        Some(action) => line.options.iter().find(|given| ![action, "edit", "quiet"].contains(&given.key)),
        None if series.has("allow-ff") => {
            line.options.iter().find(|given| ["signoff", "no-commit", "x", "edit"].contains(&given.key))
        }
        None => None,
    };
    if let Some(given) = clash {
        die!(
            series.name,
            ": -",
            if given.key.len() > 1 { "-" } else { "" },
            given.key,
            " cannot be used with --",
            action.unwrap_or("ff")
        );
    } else if action.is_some() != (line.words().is_empty() && !line.has("stdin")) {
        return Err(line.usage());
    }
    let outcome = match action {
        Some("quit") => {
            g.drop_state(&["sequencer"]).await?;
            g.forget_merge().await.map(|()| 0)
        }
        Some("abort") => Box::pin(abort(g)).await,
        Some("skip") => Box::pin(series.skip(g)).await,
        Some(_) => Box::pin(series.resume(g, line.has("edit"))).await,
        None => {
            if !series.has("no-commit") {
                g.check_unsigned(&line)?;
            }
            Box::pin(series.begin(g, &line)).await
        }
    };
    outcome.map_err(|fail| match &fail {
        crate::fail::Fail::Said(text, _) if text.starts_with(b"error") => {
            followed_by(fail, 128, &cat!("fatal: ", series.name, " failed\n"))
        }
        _ => fail,
    })
}
