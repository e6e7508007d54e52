//! `git commit`.

use std::sync::Arc;

use hermitsh_kernel::Opt;

use super::prelude::*;
use super::status;
use crate::date::Style;
use crate::diff::options::{Options, SHORTSTAT, SUMMARY};
use crate::fail::refuse_with;
use crate::message::add_trailer;
use crate::options::{QUIET, value};
use crate::store::object::{Commit, Person};
use crate::store::tree::Item;
use crate::store::{Id, Kind, parse_id};
use crate::work::index::{ASSUMED_UNCHANGED, Entry, Index, SKIPPED};

pub const SPEC: Spec = spec(
    "git commit",
    "record the staged changes",
    "[--] [<pathspec>...]",
    &[
        value("m", "message", "a paragraph of the message"),
        value("F", "file", "a file that holds the message, or - for standard input"),
        value("C", "reuse-message", "take the message and author of this commit"),
        value("", "fixup", "write a message that marks this as a fix of that commit"),
        flag("a", "all", "stage all changes to tracked files first"),
        flag("i", "include", "stage the paths first, and commit everything that is staged"),
        flag("o", "only", "commit only the paths (the default)"),
        flag("", "amend", "replace the last commit"),
        flag("", "no-edit", "keep the message that there is"),
        value("", "author", "the author, as Name <email>"),
        value("", "date", "the author's date"),
        flag("", "reset-author", "become the author of an amended commit"),
        flag("s", "signoff", "add a Signed-off-by line"),
        value("", "trailer", "add a Key: value line"),
        value("", "cleanup", "strip, whitespace or verbatim"),
        flag("", "allow-empty", "commit even if nothing changes"),
        flag("", "allow-empty-message", "commit even without a message"),
        flag("", "dry-run", "only show what would be committed"),
        flag("n", "no-verify", "run no hook (none ever is)"),
        flag("", "no-gpg-sign", "do not sign"),
        Opt::refused("S", "gpg-sign", "no program is run to sign"),
        super::add::INTERACTIVE,
        QUIET,
    ],
);

pub const UNMERGED: &str = "error: Committing is not possible because you have unmerged files.\n\
    hint: Fix them up in the work tree, and then use 'git add/rm <file>'\n\
    hint: as appropriate to mark resolution and make a commit.\n\
    fatal: Exiting because of an unresolved conflict.";

const WOULD_BE_EMPTY: &str = "You asked to amend the most recent commit, but doing so would make\n\
    it empty. You can repeat your command with --allow-empty, or you can\n\
    remove the commit entirely with \"git reset HEAD^\".";

/// Stages what the line asks for. If only some paths are to be committed, gives the index of that commit.
async fn prepare(g: &mut Git, line: &Line, index: &mut Index, is_merge: bool) -> Result<Option<Index>> {
    let paths = g.pathspec(&line.words())?;
    if let Some(part) = paths.parts.first().filter(|_| line.has("a")) {
        die!("paths '", part.typed, " ...' with -a does not make sense");
    } else if line.has("a") || line.has("i") {
        let (sparse, mut changed) = (g.sparse().await?, Vec::new());
        for change in g.diff_work(None, index, &paths, false).await? {
            if sparse.includes(&change.new.path)? {
                g.check_stageable(index, &change.new.path).await?;
                changed.push(change.new.path);
            }
        }
        for path in changed {
            g.stage(index, &path).await?;
        }
        return Ok(None);
    } else if paths.is_empty() && !line.has("o") {
        return Ok(None);
    } else if is_merge {
        die!("cannot do a partial commit during a merge.");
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
    super::restore::check_known(&paths, &known, "")?;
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

async fn named_commit(g: &mut Git, name: Option<&[u8]>) -> Result<Option<Arc<Commit>>> {
    let Some(name) = name else { return Ok(None) };
    let id = g
        .resolve_as(name, Kind::Commit)
        .await?
        .ok_or_else(|| fatal!("could not lookup commit '", name, "'"))?;
    g.commit(id).await.map(Some)
}

fn author(g: &Git, line: &Line, model: Option<&Commit>) -> Result<Person> {
    let mut author = match model {
        Some(commit) => commit.person("author"),
        None => g.identity("author", !line.has("author"))?,
    };
    if let Some(text) = line.value("author") {
        let named = Person::parse(text);
        if named.name.is_empty() || !text.contains(&b'>') {
            die!("--author '", text, "' is not 'Name <email>' and matches no existing author");
        }
        (author.name, author.email) =
            (crate::identity::cleaned(&named.name), crate::identity::cleaned(&named.email));
    }
    if let Some(text) = line.value("date") {
        author.date = g
            .parse_date(text)
            .filter(|date| date.seconds >= 0)
            .ok_or_else(|| fatal!("invalid date format: ", text))?;
    }
    Ok(author)
}

async fn message(g: &mut Git, line: &Line, model: Option<&Commit>, committer: &Person) -> Result<Vec<u8>> {
    let mut given = g.given_message(line).await?;
    if let Some(target) = named_commit(g, line.value("fixup")).await? {
        given = Some(cat!("fixup! ", target.subject(), "\n\n", given.unwrap_or_default()));
    }
    let is_edited = given.is_none() && !line.has("C") && !line.has("no-edit");
    if is_edited {
        g.skip_editor()?;
    }
    let pending = g.read_state("MERGE_MSG").await?.or(g.read_state("SQUASH_MSG").await?);
    let text = given.or(model.map(|commit| commit.message().to_vec())).or(pending).unwrap_or_default();
    let mut text =
        g.clean_message(&text, line.value("cleanup").or(g.config.get("commit.cleanup")), is_edited)?;
    if text.trim_ascii().is_empty() && !line.has("allow-empty-message") {
        return Err(exit!(1, "Aborting commit due to empty commit message."));
    } else if line.has("s") {
        add_trailer(&mut text, &cat!("Signed-off-by: ", committer.label()));
    }
    for trailer in line.values("trailer") {
        let (key, value) = trailer.split_at(trailer.find_byteset(b":=").unwrap_or(trailer.len()));
        add_trailer(
            &mut text,
            &cat!(key.trim_ascii(), ": ", value.get(1..).unwrap_or_default().trim_ascii()),
        );
    }
    Ok(text)
}

async fn show_summary(g: &mut Git, id: Id, is_first: bool, shows_date: bool) -> Result<()> {
    let (head, commit) = (g.head().await?, g.commit(id).await?);
    let place =
        cat!(head.branch().unwrap_or(b"detached HEAD"), if is_first { " (root-commit) " } else { " " });
    say!(g, "[", place, g.short(id).await?, "] ", commit.subject(), "\n");
    let author = commit.person("author");
    if author.label() != commit.person("committer").label() {
        say!(g, " Author: ", author.label(), "\n");
    }
    if shows_date {
        say!(g, " Date: ", g.show_date(author.date, &Style::default())?, "\n");
    }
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

pub async fn run(g: &mut Git, line: Line) -> Result {
    if g.config.flag("commit.gpgsign") == Some(true) && !line.has("no-gpg-sign") {
        return Err(refuse_with("signing, which commit.gpgSign asks for,", "add --no-gpg-sign"));
    }
    let (head, amends, mut index) = (g.head().await?, line.has("amend"), g.index_to_edit().await?);
    let merged =
        Vec::from_iter(g.read_state("MERGE_HEAD").await?.unwrap_or_default().lines().filter_map(parse_id));
    let (parents, kind) = match head.id {
        None if amends => die!("You have nothing to amend."),
        None => (Vec::new(), " (initial)"),
        Some(_) if amends && !merged.is_empty() => die!("You are in the middle of a merge -- cannot amend."),
        Some(id) if amends => (g.commit(id).await?.parents.clone(), " (amend)"),
        Some(id) => ([&[id], &merged[..]].concat(), if merged.is_empty() { "" } else { " (merge)" }),
    };
    if let Some(id) = head.id.filter(|_| amends)
        && g.grafted_parents(id).await?.is_some_and(<[Id]>::is_empty)
    {
        g.inexact("the amended commit was the edge of a shallow clone, so the new one has no parent");
    }
    let partial = Box::pin(prepare(g, &line, &mut index, !merged.is_empty())).await?;
    let committed = partial.as_ref().unwrap_or(&index);
    if !committed.conflicts.is_empty() {
        for path in committed.conflicts.keys() {
            say!(g, "U\t", path, "\n");
        }
        return Err(exit!(128, UNMERGED));
    }
    let picked = g.exists(&g.path("CHERRY_PICK_HEAD")).await.then_some(&b"CHERRY_PICK_HEAD"[..]);
    let model = named_commit(g, line.value("C").or(amends.then_some(b"HEAD")).or(picked)).await?;
    let credited = model.as_deref().filter(|_| !line.has("reset-author"));
    let people = [author(g, &line, credited)?, g.identity("committer", true)?];

    let base = g.tree_of(parents.first().copied()).await?;
    let is_empty = parents.len() < 2
        && !line.has("allow-empty")
        && g.diff_index(base, committed, &g.everything()).await?.is_empty();
    if is_empty || line.has("dry-run") {
        status::show(g, committed, true, amends.then_some(base)).await?;
        return if amends && is_empty { Err(exit!(1, WOULD_BE_EMPTY)) } else { Ok(is_empty.into()) };
    }
    let text = Box::pin(message(g, &line, model.as_deref(), &people[1])).await?;
    let hooks = ["pre-commit", "commit-msg", "prepare-commit-msg", "post-commit"];
    g.skip_hooks(&hooks[if line.has("n") { 2 } else { 0 }..]).await;
    let tree = g.put_tree(&committed.files()).await?;
    let id = g.put_commit(tree, &parents, &people, &text).await?;
    if line.has("a") || !line.words().is_empty() {
        g.put_index(&mut index).await?;
    }
    if g.head().await?.id != head.id {
        die!("cannot lock ref 'HEAD': it has moved since the commit began");
    }
    g.set_ref(&head.name, id, &cat!("commit", kind, ": ", text.lines().next().unwrap_or_default())).await?;
    g.forget_merge().await?;
    if !line.has("q") {
        Box::pin(show_summary(g, id, head.id.is_none(), credited.is_some() || line.has("date"))).await?;
    }
    Ok(0)
}
