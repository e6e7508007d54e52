//! `git reflog`, and `git log -g`.

use std::collections::HashSet;

use hermitsh_kernel::Parsing;

use super::log;
use super::prelude::*;
use crate::bytes::number;
use crate::history::pretty::{Logged, Subject};
use crate::history::revision::split_selector;
use crate::history::select::{Filter, Named, Revision, moment};
use crate::history::show::Log;
use crate::options::value;
use crate::pattern::wildcard;
use crate::refs::{LogEntry, is_valid};
use crate::store::{Kind, NULL};

const SHOW: Spec = spec(
    "git reflog",
    "show where a reference has been",
    "[show | list | exists | delete | expire] [<ref>...]",
    log::OPTIONS,
);

pub const SPEC: Spec = SHOW.parsing(Parsing::Raw);

const PRUNE: Spec = spec(
    "git reflog",
    "remove entries of a reference's log",
    "(delete <ref>@{<entry>}... | expire [<ref>...])",
    &[
        value("", "expire", "remove the entries before this date"),
        value("", "expire-unreachable", "the same for those that the reference no longer has"),
        flag("", "all", "in the logs of all references"),
        flag("", "rewrite", "have each entry start where the one before it ended"),
        flag("", "updateref", "move the reference to the last entry that is left"),
        flag("n", "dry-run", "remove nothing"),
        flag("", "verbose", "say what becomes of each entry"),
    ],
);

/// The entries of one log that are still to be shown, oldest first.
struct Cursor {
    name: Vec<u8>,
    short_name: Vec<u8>,
    entries: Vec<LogEntry>,
    count: usize,
    is_by_date: bool,
}

/// How many of the oldest entries there are up to the one that a selector names.
fn count_to(g: &Git, entries: &[LogEntry], selector: &[u8]) -> Result<usize> {
    if let Some(back) = number::<usize>(selector) {
        return Ok(entries.len().saturating_sub(back));
    }
    let moment = g.parse_moment(selector)?;
    Ok(entries.iter().rposition(|entry| entry.who.date.seconds <= moment).map_or(0, |at| at + 1))
}

async fn open(g: &mut Git, typed: &[u8], has_date_style: bool) -> Result<Cursor> {
    let typed = g.expand_shorthand(typed).await?;
    let (name, selector) = split_selector(&typed).map_or((&typed[..], None), |it| (it.0, Some(it.1)));
    let full = if name.is_empty() { Some(g.head().await?.name) } else { g.full_ref_name(name).await? };
    let (mut entries, short_name) = match &full {
        Some(full) => (g.reflog(full).await?, g.shorten_ref(full).await?),
        None => Default::default(),
    };
    let count = entries.len();
    entries.truncate(count_to(g, &entries, selector.unwrap_or(b"0"))?);
    let is_by_date = selector.map_or(has_date_style, |text| number::<usize>(text).is_none());
    let name = full.filter(|_| name.is_empty()).unwrap_or(name.to_vec());
    Ok(Cursor { name, short_name, entries, count, is_by_date })
}

/// Shows the logs of the references that are named, newest first.
pub async fn show_named(g: &mut Git, line: &Line, log: &mut Log, named: &Named) -> Result {
    let limiting = ["graph", "reverse", "children", "topo-order", "date-order", "author-date-order", "L"];
    if let Some(key) = line.last_of(&limiting) {
        die!("options '--", key, "' and '--walk-reflogs' cannot be used together");
    }
    let (mut cursors, mut filter, paths) = (Vec::new(), Filter::parse(g, line)?, g.pathspec(&named.paths)?);
    for Revision { name, is_hidden, .. } in &named.revisions {
        if *is_hidden {
            die!("cannot walk reflogs for ", name);
        }
        cursors.push(open(g, name, log.pretty.date.is_some()).await?);
    }
    let since = moment(g, line, &["since", "max-age"])?;
    log.shows_parents = line.has("parents");
    while filter.left > 0
        && let Some(cursor) =
            cursors.iter_mut().rev().max_by_key(|it| it.entries.last().map(|last| last.who.date.seconds))
        && let Some(entry) = cursor.entries.pop()
    {
        g.p.work(named.revisions.len()).await;
        let Some(id) = g.peel(entry.new, Some(Kind::Commit)).await? else { continue };
        let commit = g.commit(id).await?;
        let mut is_wanted =
            Some(entry.who.date.seconds) >= since && filter.passes(g, &commit, Some(&entry))?;
        for at in 0..if paths.is_empty() { 0 } else { commit.parents.len().max(1) } {
            let base = g.tree_of(commit.parents.get(at).copied()).await?;
            is_wanted &= !Box::pin(g.diff_trees(base, commit.tree, &paths)).await?.is_empty();
        }
        if !is_wanted || filter.skip > 0 {
            filter.skip -= usize::from(is_wanted);
            continue;
        }
        let back = (!cursor.is_by_date).then_some(cursor.count - cursor.entries.len() - 1);
        let logged = Some(Logged { name: &cursor.name, short_name: &cursor.short_name, back, entry: &entry });
        let subject = Subject { commit: &commit, parents: &commit.parents, side: '>', logged };
        filter.left -= usize::from(log.show(g, &subject).await?);
    }
    Ok(0)
}

/// Shows the log of one reference.
pub async fn show_reflog(g: &mut Git, line: &Line, log: &mut Log, name: &[u8]) -> Result {
    let revisions = vec![Revision { name: name.to_vec(), id: NULL, is_hidden: false }];
    Box::pin(show_named(g, line, log, &Named { revisions, ..Named::default() })).await
}

/// Removes the entries of a log that are `doomed`.
async fn prune(g: &mut Git, line: &Line, name: &[u8], entries: Vec<LogEntry>, doomed: &[bool]) -> Result<()> {
    let (mut text, mut last, is_dry) = (Vec::new(), NULL, line.has("n"));
    for (mut entry, &is_doomed) in entries.into_iter().zip(doomed) {
        if line.has("verbose") {
            let fate = if !is_doomed {
                "keep "
            } else if is_dry {
                "would prune "
            } else {
                "prune "
            };
            say!(g, fate, entry.message, "\n");
        }
        if !is_doomed {
            entry.old = if line.has("rewrite") { last } else { entry.old };
            last = entry.new;
            put!(text, entry.line());
        }
    }
    if is_dry {
        return Ok(());
    }
    g.check_unlocked(name).await?;
    if line.has("updateref") && last != NULL && g.resolve_ref(name).await?.name == name {
        g.write(&g.ref_file("", name), &cat!(last, "\n"), 0o666).await?;
    }
    g.write(&g.ref_file("logs/", name), &text, 0o666).await
}

/// The moment before which a log's entries expire, by `option` or else by the setting `key`.
fn expiry(g: &Git, line: &Line, name: &[u8], [option, key, usual]: [&str; 3]) -> Result<i64> {
    let mut text = line.value(option);
    for setting in &g.config.0 {
        let pattern =
            setting.key.strip_prefix(b"gc.").and_then(|rest| rest.strip_suffix(&cat!(".", key)[..]));
        if let Some(pattern) = pattern
            && wildcard(pattern, false, &g.meter)?.matches(name, &g.meter)?
        {
            text = text.or(setting.value.as_deref());
        }
    }
    let text = text.or((name == b"refs/stash").then_some(b"never")).or(g.config.get(cat!("gc.", key)));
    let text = text.unwrap_or(usual.as_bytes());
    g.parse_expiry(text).ok_or_else(|| fatal!("invalid timestamp '", text, "' given to '--", option, "'"))
}

async fn expire(g: &mut Git, line: &Line, name: &[u8]) -> Result<()> {
    let all = expiry(g, line, name, ["expire", "reflogexpire", "90 days ago"])?;
    let lost = expiry(g, line, name, ["expire-unreachable", "reflogexpireunreachable", "30 days ago"])?;
    let (entries, mut tips, mut logged) = (g.reflog(name).await?, Vec::new(), Vec::new());
    let is_in_doubt = |entry: &LogEntry| (all..lost).contains(&entry.who.date.seconds);
    let mut refs = Vec::from_iter(g.ref_id(name).await?);
    if name == b"HEAD" {
        refs.extend(g.list_refs(b"refs/").await?.into_values());
    }
    for id in refs {
        tips.extend(g.peel(id, Some(Kind::Commit)).await?);
    }
    for id in Vec::from_iter(entries.iter().filter(|it| is_in_doubt(it)).flat_map(|it| [it.old, it.new])) {
        logged.extend(g.peel(id, Some(Kind::Commit)).await?);
    }
    let strays = HashSet::<_>::from_iter(g.between(&tips, &logged).await?);
    let is_lost =
        |entry: &LogEntry| is_in_doubt(entry) && (strays.contains(&entry.old) || strays.contains(&entry.new));
    let doomed = Vec::from_iter(entries.iter().map(|entry| entry.who.date.seconds < all || is_lost(entry)));
    prune(g, line, name, entries, &doomed).await
}

async fn remove_entries(g: &mut Git, line: &Line, expires: bool) -> Result {
    if line.has("all") {
        for name in g.logged_refs().await? {
            Box::pin(expire(g, line, &name)).await?;
        }
    } else if !expires && line.words().is_empty() {
        return Err(exit!(255, "error: no reflog specified to delete"));
    }
    for word in line.words() {
        let parts = if expires { Some((&word[..], &b""[..])) } else { split_selector(&word) };
        let (name, selector) = parts.ok_or_else(|| exit!(255, "error: not a reflog: ", word))?;
        let name = match g.full_ref_name(name).await? {
            Some(full) if g.exists(&g.ref_file("logs/", &full)).await => full,
            _ if expires => return Err(exit!(255, "error: ", word, " points nowhere!")),
            _ => return Err(exit!(255, "error: no reflog for '", word, "'")),
        };
        if expires {
            Box::pin(expire(g, line, &name)).await?;
        } else {
            let entries = g.reflog(&name).await?;
            let count = count_to(g, &entries, selector)?;
            let doomed = Vec::from_iter((1..=entries.len()).map(|at| at == count));
            prune(g, line, &name, entries, &doomed).await?;
        }
    }
    Ok(0)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (verb, rest) = line.operands.split_first().map_or((&b""[..], &[][..]), |(verb, rest)| (verb, rest));
    let (spec, words) = match (verb, rest) {
        (b"list", []) => {
            for name in g.logged_refs().await? {
                say!(g, name, "\n");
            }
            return Ok(0);
        }
        (b"exists", [.., name])
            if rest[..rest.len() - 1].iter().all(|it| it == b"--" || it == b"--end-of-options") =>
        {
            return Ok(u8::from(!is_valid(name) || !g.exists(&g.ref_file("logs/", name)).await));
        }
        (b"list" | b"exists", _) => return Err(line.usage()),
        (b"delete" | b"expire", _) => (&PRUNE, rest),
        (b"show", _) => (&SHOW, rest),
        _ => (&SHOW, &line.operands[..]),
    };
    let Some(line) = Box::pin(Line::parse(&mut g.p, spec, words.to_vec())).await? else { return Ok(0) };
    if matches!(verb, b"delete" | b"expire") {
        return remove_entries(g, &line, verb == b"expire").await;
    }
    let mut named = g.name_revisions(&line, &line.operands).await?;
    g.default_to_head(&mut named).await?;
    let mut log = log::configure(g, &line, &named.paths, (0, Some(b"oneline"))).await?;
    log.pretty.abbreviates |= !line.has("no-abbrev-commit");
    show_named(g, &line, &mut log, &named).await
}
