//! `git log` and `git reflog`.

use hermitsh_kernel::Opt;

use super::prelude::*;
use crate::diff::options::{self, Options, PATCH};
use crate::fail::refuse;
use crate::history::graph::Graph;
use crate::history::pretty::{self, Logged, Pretty, Subject};
use crate::history::revision::split_selector;
use crate::history::select::{self, Filter, Named, Selection};
use crate::history::show::{Log, Merges};
use crate::history::walk::{Order, Rules};
use crate::options::{optional, value};
use crate::store::Kind;

pub const COUNT: &[Opt] = &[value("n", "max-count", "stop after this many commits; also -NUMBER")];

const OWN: &[Opt] = &[
    optional("", "decorate", "show the names of commits: short, full or no"),
    flag("", "no-decorate", "do not"),
    flag("", "follow", "follow one file back through renames"),
    flag("g", "walk-reflogs", "go through a reference's log"),
    flag("m", "", "show a merge's changes against each parent"),
    flag("c", "", "show them against all parents at once"),
    flag("", "cc", "the same, without hunks that take one side"),
    value("", "diff-merges", "off, first-parent, separate, combined or dense-combined"),
    flag("", "notes", "show notes"),
    flag("", "no-notes", "do not"),
    flag("", "mailmap", "map names by .mailmap (the default)").aliases(&["use-mailmap"]),
    flag("", "no-mailmap", "do not"),
    flag("", "no-show-signature", "check no signature (none ever is)"),
    Opt::refused("L", "", "use git blame -L, or git log -p -S"),
];

pub const OPTIONS: &[Opt] = tables!(COUNT, OWN, pretty::OPTIONS, select::OPTIONS, options::OPTIONS);

pub const SPEC: Spec = spec("git log", "show commits", "[<revision-range>] [[--] <path>...]", OPTIONS);
pub const REFLOG: Spec = spec("git reflog", "show where a reference has been", "[show] [<ref>]", OPTIONS);

/// How commits are to be shown. `usual` are the formats of changes, and of commits, when none is asked for.
pub async fn configure(
    g: &mut Git,
    line: &Line,
    paths: &[Vec<u8>],
    usual: (u16, Option<&[u8]>),
) -> Result<Log> {
    let mut pretty = Pretty::parse(g, line, usual.1.or(g.config.get("format.pretty")))?;
    let decorate = if line.has("decorate") {
        line.value("decorate").or(Some(b"short"))
    } else {
        g.config.get("log.decorate")
    };
    pretty.decorates = match decorate.filter(|_| line.switch("decorate") != Some(false)) {
        None | Some(b"no" | b"auto" | b"false") => None,
        Some(b"short" | b"true") => Some(false),
        Some(b"full") => Some(true),
        Some(other) => die!("invalid --decorate option: ", other),
    };
    pretty.abbreviates |= !line.has("no-abbrev-commit") && g.config.flag("log.abbrevcommit") == Some(true);
    if line.switch("notes").unwrap_or(!pretty.is_given) {
        pretty.notes = g.notes_tree().await?;
    }
    pretty.uses_mailmap = line.switch("mailmap").or(g.config.flag("log.mailmap")) != Some(false);
    g.load_mailmap().await?;
    let merges =
        match (line.last_of(&["m", "c", "cc", "diff-merges"]), line.value("diff-merges").unwrap_or_default())
        {
            (None | Some("m"), _) if line.has("first-parent") => Merges::FirstParent,
            (None, _) if usual.0 != 0 => Merges::Dense,
            (None, _) | (Some("diff-merges"), b"off" | b"none") => Merges::Nothing,
            (Some("m"), _) | (Some("diff-merges"), b"on" | b"m" | b"separate") => Merges::Separate,
            (Some("c"), _) | (Some("diff-merges"), b"c" | b"combined") => Merges::Combined,
            (Some("cc"), _) | (_, b"cc" | b"dense-combined") => Merges::Dense,
            (_, b"1" | b"first-parent") => Merges::FirstParent,
            (_, other) => return Err(refuse(format_args!("--diff-merges={}", other.as_bstr()))),
        };
    let implied = if merges != Merges::Nothing && line.last_of(&["c", "cc", "diff-merges"]).is_some() {
        PATCH
    } else {
        usual.0
    };
    let mut log = Log::new(pretty, Options::parse(g, line, implied)?, g.pathspec(paths)?);
    (log.merges, log.follows) = (merges, line.has("follow"));
    if log.follows && paths.len() != 1 {
        die!("--follow requires exactly one pathspec");
    }
    Ok(log)
}

/// Chooses the commits that `log` will show, and sets it up for how they are related.
pub async fn choose(
    g: &mut Git,
    line: &Line,
    named: &Named,
    log: &mut Log,
    mut rules: Rules,
) -> Result<Selection> {
    if line.has("graph") && line.has("reverse") {
        die!("options '--reverse' and '--graph' cannot be used together");
    }
    (log.shows_parents, log.shows_sides) = (line.has("parents"), line.has("left-right"));
    log.graph = line.has("graph").then(Graph::default);
    (rules.order, rules.rewrites_parents) =
        (line.has("graph").then_some(Order::Topological), line.has("graph") || log.shows_parents);
    let paths = (!log.follows).then(|| g.pathspec(&named.paths)).transpose()?;
    Box::pin(Selection::new(g, line, named, paths, rules)).await
}

pub async fn show_all(g: &mut Git, line: &Line, log: &mut Log, mut selection: Selection) -> Result {
    while let Some(commit) = selection.next(g).await? {
        let parents = selection.walk.parents(g, &commit).await?;
        let side = if selection.left_side.contains(&commit.id) { '<' } else { '>' };
        if let Some(graph) = &mut log.graph {
            let mut drawn = Vec::new();
            for &parent in parents.iter().take(if line.has("first-parent") { 1 } else { usize::MAX }) {
                let parent = g.commit(parent).await?;
                drawn.extend(selection.wants(g, &parent)?.then_some(parent.id));
            }
            g.p.work(graph.cost(drawn.len())).await;
            graph.advance(commit.id, drawn, if log.shows_sides { side as u8 } else { b'*' });
        }
        // A commit that is passed over for its changes does not count.
        if !log.show(g, &Subject { commit: &commit, parents: &parents, side, logged: None }).await? {
            selection.filter.left = selection.filter.left.saturating_add(1);
        }
    }
    Ok(log.status)
}

/// Shows the log of the reference `typed`, newest first.
pub async fn show_reflog(g: &mut Git, line: &Line, log: &mut Log, typed: &[u8]) -> Result {
    if let Some(key) = line.last_of(&["graph", "reverse", "branches", "tags", "remotes"]) {
        return Err(refuse(format_args!("--{key} with a reflog")));
    }
    let (name, start) = split_selector(typed)
        .and_then(|(name, at)| Some((name, crate::bytes::number(at)?)))
        .unwrap_or((typed, 0));
    let full = g.full_ref_name(name).await?.unwrap_or(g.head().await?.name);
    let (entries, short_name, mut filter) =
        (g.reflog(&full).await?, g.shorten_ref(&full).await?, Filter::parse(g, line)?);
    let since = line.value("since").map(|text| g.parse_moment(text)).transpose()?;
    for (back, entry) in entries.iter().rev().enumerate().skip(start) {
        let Some(id) = g.peel(entry.new, Some(Kind::Commit)).await? else { continue };
        let commit = g.commit(id).await?;
        if filter.left == 0 || Some(entry.who.date.seconds) < since || !filter.passes(g, &commit)? {
            continue;
        } else if filter.skip > 0 {
            filter.skip -= 1;
            continue;
        }
        let logged = Some(Logged {
            name: if name.is_empty() { &full } else { name },
            short_name: &short_name,
            back,
            entry,
        });
        filter.left -= usize::from(
            log.show(g, &Subject { commit: &commit, parents: &commit.parents, side: '>', logged }).await?,
        );
    }
    Ok(0)
}

async fn show_named(g: &mut Git, line: &Line, operands: &[Vec<u8>], is_reflog: bool) -> Result {
    let mut named = g.name_revisions(line, operands).await?;
    g.default_to_head(&mut named).await?;
    let mut log = configure(g, line, &named.paths, (0, is_reflog.then_some(b"oneline"))).await?;
    log.pretty.abbreviates |= is_reflog && !line.has("no-abbrev-commit");
    if !is_reflog && !line.has("g") {
        let selection = choose(g, line, &named, &mut log, Rules::default()).await?;
        return show_all(g, line, &mut log, selection).await;
    }
    match &named.revisions[..] {
        [only] if named.paths.is_empty() => show_reflog(g, line, &mut log, &only.name).await,
        _ => Err(refuse("a reflog of several references, or limited to paths,")),
    }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    show_named(g, &line, &line.operands, false).await
}

pub async fn reflog(g: &mut Git, line: Line) -> Result {
    match line.operands.first().map(|word| &word[..]) {
        Some(verb @ (b"expire" | b"delete" | b"exists" | b"list")) => {
            Err(refuse(format_args!("'reflog {}'", verb.as_bstr())))
        }
        verb => show_named(g, &line, &line.operands[usize::from(verb == Some(b"show"))..], true).await,
    }
}
