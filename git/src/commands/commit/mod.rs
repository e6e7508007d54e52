//! `git commit`.

mod message;

use std::sync::Arc;

use hermitsh_engines::regex::Syntax;
use hermitsh_kernel::Opt;

use self::message::{Draft, fixup};
use super::prelude::*;
use super::status::{self, Purpose, Report, Scope};
use crate::bytes::number;
use crate::date::Style;
use crate::diff::options::{Options, SHORTSTAT, SUMMARY};
use crate::history::walk::{Rules, Walk};
use crate::options::{QUIET, value};
use crate::pathspec::{FROM_FILE, Pathspec};
use crate::pattern::{by_line, compile};
use crate::store::object::{Commit, Person};
use crate::store::tree::Item;
use crate::store::{Id, Kind, parse_id};
use crate::work::index::{ASSUMED_UNCHANGED, Entry, Index, SKIPPED};

pub const SPEC: Spec = spec(
    "git commit",
    "record the staged changes",
    "[--] [<pathspec>...]",
    tables!(
        &[
            value("m", "message", "a paragraph of the message"),
            value("F", "file", "a file that holds the message, or - for standard input"),
            value("C", "reuse-message", "take the message and author of this commit"),
            value("c", "reedit-message", "the same, and edit the message"),
            value("t", "template", "start the message from this file"),
            value(
                "",
                "fixup",
                "mark this as a fix of that commit; after amend: or reword:, of its message too"
            ),
            value("", "squash", "mark this as a part of that commit"),
            flag("a", "all", "stage all changes to tracked files first"),
            flag("i", "include", "stage the paths first, and commit everything that is staged"),
            flag("o", "only", "commit only the paths (the default)"),
            flag("", "amend", "replace the last commit"),
            flag("e", "edit", "edit the message with GIT_EDITOR; --no-edit keeps it as it is"),
            flag("", "status", "show the editor what is being committed (the default)"),
            value("", "author", "the author, as Name <email> or as a pattern for an earlier one"),
            value("", "date", "the author's date"),
            flag("", "reset-author", "become the author of an amended commit"),
            flag("s", "signoff", "add a Signed-off-by line"),
            value("", "trailer", "add a Key: value line"),
            value("", "cleanup", "strip, whitespace, scissors or verbatim"),
            flag("", "allow-empty", "commit even if nothing changes"),
            flag("", "allow-empty-message", "commit even without a message"),
            flag("", "dry-run", "only report what would be committed"),
            flag("", "short", "the same, with one line for each path"),
            flag("", "porcelain", "the same, in a format for scripts"),
            flag("", "branch", "add the branch and its upstream to that"),
            flag("n", "no-verify", "run no hook (none ever is)"),
            flag("", "no-post-rewrite", "run no hook after amending (none ever is)"),
            flag("", "no-gpg-sign", "do not sign"),
            Opt::refused("S", "gpg-sign", "no program is run to sign"),
            super::add::INTERACTIVE.aliases(&["interactive"]),
            QUIET,
        ],
        status::SHARED,
        FROM_FILE
    ),
);

/// Options of which only one may be given: their keys, and git's names for them.
const EXCLUSIVE: [&[(&str, &str)]; 6] = [
    &[("reset-author", "--reset-author"), ("author", "--author")],
    &[("squash", "--squash"), ("fixup", "--fixup")],
    &[("C", "-C"), ("c", "-c"), ("F", "-F"), ("fixup", "--fixup")],
    &[("m", "-m"), ("C", "-C"), ("c", "-c"), ("F", "-F")],
    &[("i", "-i/--include"), ("o", "-o/--only"), ("a", "-a/--all")],
    &[("pathspec-from-file", "--pathspec-from-file"), ("a", "-a")],
];

/// The operation that a commit brings to an end, or takes a step further.
#[derive(Clone, Copy, PartialEq)]
enum Concludes {
    Nothing,
    Merge,
    Pick,
    /// One of a series of picks.
    Picks,
    Rebase,
}

impl Concludes {
    async fn find(g: &mut Git) -> Result<Self> {
        let picked = g.ref_id(b"CHERRY_PICK_HEAD").await?;
        Ok(match picked {
            _ if g.exists(&g.path("MERGE_HEAD")).await => Self::Merge,
            None => Self::Nothing,
            _ if g.exists(&g.path("sequencer")).await => Self::Picks,
            _ if g.exists(&g.path("rebase-merge")).await && g.ref_id(b"REBASE_HEAD").await? == picked => {
                Self::Rebase
            }
            _ => Self::Pick,
        })
    }

    fn name(self) -> &'static str {
        ["", "merge", "cherry-pick", "cherry-pick", "rebase"][self as usize]
    }

    /// What to do about a pick that changes nothing.
    fn advice(self) -> Vec<u8> {
        let rest = match self {
            Self::Nothing | Self::Merge => return Vec::new(),
            Self::Picks => cat!(
                "and then use:\n\n    git cherry-pick --continue\n\nto resume cherry-picking the remaining commits.\n",
                "If you wish to skip this commit, use:\n\n    git cherry-pick --skip\n\n"
            ),
            _ => cat!("Otherwise, please use 'git ", self.name(), " --skip'\n"),
        };
        cat!(
            "The previous cherry-pick is now empty, possibly due to conflict resolution.\n",
            "If you wish to commit it anyway, use:\n\n    git commit --allow-empty\n\n",
            rest
        )
    }
}

pub const UNMERGED: &str = "error: Committing is not possible because you have unmerged files.\n\
    hint: Fix them up in the work tree, and then use 'git add/rm <file>'\n\
    hint: as appropriate to mark resolution and make a commit.\n\
    fatal: Exiting because of an unresolved conflict.";

const WOULD_BE_EMPTY: &str = "You asked to amend the most recent commit, but doing so would make\n\
    it empty. You can repeat your command with --allow-empty, or you can\n\
    remove the commit entirely with \"git reset HEAD^\".";

/// Fails for options that make no sense together, or in the middle of an operation.
fn check_options(line: &Line, paths: &Pathspec, concludes: Concludes) -> Result<()> {
    let (kind, first) = (fixup(line)?.map_or(&b""[..], |(kind, _)| kind), paths.parts.first());
    for options in EXCLUSIVE {
        if let [one, other, ..] = Vec::from_iter(options.iter().filter(|option| line.has(option.0)))[..] {
            die!("options '", one.1, "' and '", other.1, "' cannot be used together");
        }
    }
    let has_model = line.has("C") || line.has("c") || line.has("amend");
    let is_partial = line.has("o") || kind == b"reword" || first.is_some() && !line.has("i");
    match first {
        _ if !kind.is_empty() && line.has("m") => {
            die!("options '-m' and '--fixup:", kind, "' cannot be used together")
        }
        Some(part) if kind == b"reword" => {
            die!("reword option of '--fixup' and path '", part.typed, "' cannot be used together")
        }
        _ if kind == b"reword" && line.last_of(&["all", "include", "only"]).is_some() => {
            die!(
                "reword option of '--fixup' and '--patch/--interactive/--all/--include/--only' cannot be used together"
            )
        }
        Some(part) if line.has("a") => die!("paths '", part.typed, " ...' with -a does not make sense"),
        None if line.has("i")
            || line.has("o") && !line.has("amend") && !line.has("allow-empty") && kind.is_empty() =>
        {
            die!("No paths with --include/--only does not make sense.")
        }
        _ if line.has("reset-author")
            && !has_model
            && matches!(concludes, Concludes::Nothing | Concludes::Merge) =>
        {
            die!("--reset-author can be used only with -C, -c or --amend.")
        }
        _ if concludes == Concludes::Nothing => Ok(()),
        _ if line.has("amend") => die!("You are in the middle of a ", concludes.name(), " -- cannot amend."),
        _ if is_partial => die!("cannot do a partial commit during a ", concludes.name(), "."),
        _ => Ok(()),
    }
}

/// Stages what the line asks for. If only some paths are to be committed, gives the index of that commit.
async fn prepare(g: &mut Git, line: &Line, paths: &Pathspec, index: &mut Index) -> Result<Option<Index>> {
    if line.has("a") || line.has("i") {
        if let Some(part) = paths.unmatched(index.paths().into_iter())?.first() {
            return Err(exit!(
                128,
                "error: pathspec '",
                part.typed,
                "' did not match any file(s) known to git"
            ));
        }
        let (sparse, mut changed) = (g.sparse().await?, Vec::new());
        for change in g.diff_work(None, index, paths, false).await? {
            if sparse.includes(&change.new.path)? {
                g.check_stageable(index, &change.new.path).await?;
                changed.push(change.new.path);
            }
        }
        for path in changed {
            g.stage(index, &path).await?;
        }
        return Ok(None);
    } else if paths.is_empty() && !line.has("o") && !matches!(fixup(line)?, Some((b"reword", _))) {
        return Ok(None);
    }
    let tree = g.head_tree().await?;
    let mut partial = Index::default();
    partial.entries = g
        .files(tree, &g.everything())
        .await?
        .into_iter()
        .map(|(path, item)| {
            let flags =
                index.entries.get(&path).map_or(0, |entry| entry.flags & (SKIPPED | ASSUMED_UNCHANGED));
            let same = index.entries.get(&path).filter(|entry| entry.item == item);
            (path, Entry { flags, ..same.copied().unwrap_or(Entry::new(item)) })
        })
        .collect();
    let known = index.paths().into_iter().chain(partial.entries.keys()).cloned().collect();
    super::restore::check_known(paths, &known, "")?;
    let mut picked = Vec::new();
    for path in &known {
        let is_skipped = index.entries.get(path).is_some_and(|entry| entry.is(SKIPPED));
        if !is_skipped && !paths.is_empty() && paths.matches(path)? {
            g.check_stageable(index, path).await?;
            picked.push(path);
        }
    }
    for path in picked {
        g.stage(index, path).await?;
        partial.set(path, if index.has(path) { index.item(path) } else { Item::ABSENT })?;
    }
    Ok(Some(partial))
}

/// The commit that a name gives, in the encoding of new commits.
async fn named_commit(g: &mut Git, name: Option<&[u8]>) -> Result<Option<Arc<Commit>>> {
    let Some(name) = name else { return Ok(None) };
    let id = g
        .resolve_as(name, Kind::Commit)
        .await?
        .ok_or_else(|| fatal!("could not lookup commit '", name, "'"))?;
    g.commit_to_reuse(id).await.map(Some)
}

/// The author of the newest commit whose author matches a pattern.
async fn find_author(g: &mut Git, pattern: &[u8]) -> Result<Person> {
    let regex = compile(pattern, &by_line(Syntax::Basic, true), "header", &g.meter)?;
    let mut tips = Vec::new();
    for id in g.list_refs(b"refs/").await?.into_values().chain(g.head().await?.id) {
        tips.extend(g.peel(id, Some(Kind::Commit)).await?.map(|id| (id, false)));
    }
    g.load_mailmap().await?;
    let mut walk = Walk::new(g, &tips, Rules::default()).await?;
    while let Some(commit) = walk.next(g).await? {
        let author = g.mapped(commit.person("author"))?;
        if regex.is_match(&author.label(), &g.meter)? {
            return Ok(author);
        }
    }
    die!("--author '", pattern, "' is not 'Name <email>' and matches no existing author")
}

async fn author(g: &mut Git, line: &Line, model: Option<&Commit>) -> Result<Person> {
    let mut author = match model {
        Some(commit) => commit.person("author"),
        None => g.identity("author", !line.has("author"))?,
    };
    if let Some(text) = line.value("author") {
        let named =
            if text.contains(&b'>') { Person::parse(text) } else { Box::pin(find_author(g, text)).await? };
        (author.name, author.email) =
            (crate::identity::cleaned(&named.name), crate::identity::cleaned(&named.email));
    }
    if author.name.is_empty() {
        die!("empty ident name (for <", author.email, ">) not allowed");
    } else if let Some(text) = line.value("date") {
        author.date = g
            .parse_date(text)
            .filter(|date| date.seconds >= 0)
            .ok_or_else(|| fatal!("invalid date format: ", text))?;
    }
    Ok(author)
}

/// Says what commit HEAD has moved to, and counts its changes.
pub async fn show_summary(g: &mut Git, id: Id, is_first: bool, shows_date: bool) -> Result<()> {
    let (head, commit) = (g.head().await?, g.commit(id).await?);
    let place =
        cat!(head.branch().unwrap_or(b"detached HEAD"), if is_first { " (root-commit) " } else { " " });
    let (mut text, author) =
        (cat!("[", place, g.short(id).await?, "] ", commit.subject(), "\n"), commit.person("author"));
    if author.label() != commit.person("committer").label() {
        put!(text, " Author: ", author.label(), "\n");
    }
    if shows_date {
        put!(text, " Date: ", g.show_date(author.date, &Style::default())?, "\n");
    }
    say!(g, text);
    if commit.parents.len() < 2 {
        let (base, options) =
            (g.tree_of(commit.parents.first().copied()).await?, Options::new(g, SHORTSTAT | SUMMARY));
        let changes = g.diff_trees(base, commit.tree, &g.everything()).await?;
        for item in changes.iter().flat_map(|change| [change.old.item, change.new.item]) {
            // The commit is made by now, so what a partial clone lacks must not fail the command.
            if item.exists() && item.kind() == Kind::Blob && g.check_blob(item.id).await.is_err() {
                g.inexact(
                    "the commit's changes are not counted, as the repository lacks some of their files",
                );
                return Ok(());
            }
        }
        let changes = g.refine(changes, &options).await?;
        g.show_changes(&changes, &options).await?;
    }
    Ok(())
}

/// The parents of the new commit, and the word for it in the reflog.
async fn parents(
    g: &mut Git,
    head: Option<Id>,
    amends: bool,
    concludes: Concludes,
) -> Result<(Vec<Id>, &'static str)> {
    let Some(head) = head else {
        return if amends { Err(fatal!("You have nothing to amend.")) } else { Ok((Vec::new(), "initial")) };
    };
    let mut parents = vec![head];
    if amends {
        if g.grafted_parents(head).await?.is_some_and(<[Id]>::is_empty) {
            g.inexact("the amended commit was the edge of a shallow clone, so the new one has no parent");
        }
        if g.config.flag("notes.rewrite.amend") != Some(false) && g.config.get("notes.rewriteref").is_some() {
            g.inexact("the amended commit's notes are not copied, which notes.rewriteRef asks for");
        }
        return Ok((g.commit(head).await?.parents.clone(), "amend"));
    } else if concludes == Concludes::Merge {
        for line in g.read_state("MERGE_HEAD").await?.unwrap_or_default().lines() {
            let id = if let Some(id) = parse_id(line) { g.peel(id, Some(Kind::Commit)).await? } else { None };
            parents.push(id.ok_or_else(|| fatal!("Corrupt MERGE_HEAD file (", line, ")"))?);
        }
        if g.read_state("MERGE_MODE").await?.is_none_or(|mode| mode != b"no-ff") {
            parents = Box::pin(g.independent(&parents)).await?;
        }
    }
    Ok((parents, concludes.name()))
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (head, amends, concludes) = (g.head().await?, line.has("amend"), Concludes::find(g).await?);
    let words = g.given_paths(&line, line.words()).await?;
    let (mut paths, mut scope) = (g.pathspec(&words)?, Scope::parse(g, &line)?);
    check_options(&line, &paths, concludes)?;
    let (parents, kind) = Box::pin(parents(g, head.id, amends, concludes)).await?;
    let base = g.tree_of(if amends { parents.first().copied() } else { head.id }).await?;
    scope.base = amends.then_some(base);
    let usual =
        g.config.get("commit.verbose").and_then(number).or(g.config.flag("commit.verbose").map(usize::from));
    let verbose = if line.switch("verbose").is_some() { line.count("v") } else { usual.unwrap_or(0) };

    let mut index = g.index_to_edit().await?;
    paths.name_submodules(&index);
    let partial = Box::pin(prepare(g, &line, &paths, &mut index)).await?;
    let committed = partial.as_ref().unwrap_or(&index);
    if line.has("dry-run") || status::format(&line).is_some() {
        let report = Box::pin(Report::gather(g, committed, &scope)).await?;
        let status = u8::from(!report.can_commit);
        return Box::pin(report.show(g, &line, committed, Purpose::Commit, verbose)).await.map(|()| status);
    } else if !committed.conflicts.is_empty() {
        committed.conflicts.keys().for_each(|path| put!(*g.p.out(), "U\t", path, "\n"));
        return Err(exit!(128, UNMERGED));
    }
    g.check_unsigned(&line)?;
    let reused = line.value("C").or(line.value("c")).or((amends && !line.has("fixup")).then_some(b"HEAD"));
    let model = named_commit(g, reused).await?;
    let is_pick = !matches!(concludes, Concludes::Nothing | Concludes::Merge);
    let credited = named_commit(g, if is_pick { Some(b"CHERRY_PICK_HEAD") } else { reused }).await?;
    let credited = credited.as_deref().filter(|_| !line.has("reset-author"));
    let people = [Box::pin(author(g, &line, credited)).await?, g.identity("committer", true)?];
    let shows_date = credited.is_some() || line.has("date");
    let mut draft = Box::pin(Draft::new(g, &line, model.as_deref(), &people[1])).await?;

    let may_be_empty = line.has("allow-empty") || matches!(fixup(&line)?, Some(([_, ..], _)));
    let is_empty = !(may_be_empty || concludes == Concludes::Merge || parents.len() > 1)
        && g.diff_index(base, committed, &g.everything()).await?.is_empty();
    let explains = draft.is_edited && line.switch("status").or(g.config.flag("commit.status")) != Some(false);
    let mut report =
        if is_empty || explains { Some(Box::pin(Report::gather(g, committed, &scope)).await?) } else { None };
    if let Some(report) = report.as_ref().filter(|_| is_empty) {
        Box::pin(report.show_long(g, Purpose::Commit, verbose)).await?;
        return Err(crate::fail::Fail::Said(
            if amends { cat!(WOULD_BE_EMPTY, "\n") } else { concludes.advice() },
            1,
        ));
    } else if let Some(report) = &mut report {
        report.remove_colors();
        draft.explain(g, &line, concludes, &people, shows_date)?;
    }
    let text = Box::pin(draft.finish(g, &line, report.as_ref(), verbose)).await?;
    let hooks = ["pre-commit", "commit-msg", "prepare-commit-msg", "post-commit", "post-rewrite"];
    let rewrites = amends && !line.has("no-post-rewrite");
    g.skip_hooks(&hooks[if line.has("n") { 2 } else { 0 }..4 + usize::from(rewrites)]).await;
    let tree = g.put_tree(&committed.files()).await?;
    let id = g.put_commit(tree, &parents, &people, &text).await?;
    if line.has("a") || !words.is_empty() {
        g.put_index(&mut index).await?;
    }
    if g.head().await?.id != head.id {
        die!("cannot lock ref 'HEAD': it has moved since the commit began");
    }
    let usual = if kind.is_empty() { cat!("commit") } else { cat!("commit (", kind, ")") };
    let action = g.env("GIT_REFLOG_ACTION").unwrap_or(&usual);
    g.set_ref(&head.name, id, &cat!(action, ": ", text.lines().next().unwrap_or_default())).await?;
    g.forget_operation().await?;
    if !line.has("q") {
        Box::pin(show_summary(g, id, head.id.is_none(), shows_date)).await?;
    }
    g.end_autostash(crate::sequence::AUTOSTASH, true).await.map(|()| 0)
}
