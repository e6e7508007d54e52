//! `git log`.

use hermitsh_kernel::Opt;

use super::prelude::*;
pub use super::reflog::show_reflog;
use crate::color;
use crate::config::truth;
use crate::diff::options::{self, Options, PATCH, SILENT};
use crate::fail::refuse;
use crate::history::decorate::notes_ref;
use crate::history::graph::Graph;
use crate::history::line_log::Tracker;
use crate::history::pretty::{self, Format, Pretty, Subject};
use crate::history::select::{self, Named, Selection};
use crate::history::show::{Log, Merges};
use crate::history::walk::{Order, Rules};
use crate::options::{optional, value};
use crate::store::object::Commit;
use crate::store::{Id, Kind};

pub const COUNT: &[Opt] = &[value("n", "max-count", "stop after this many commits; also -NUMBER")];

const OWN: &[Opt] = &[
    optional("", "decorate", "show the names of commits: short, full or no"),
    flag("", "no-decorate", "do not"),
    value("", "decorate-refs", "show only names that match"),
    value("", "decorate-refs-exclude", "show no names that match"),
    flag("", "clear-decorations", "show all names"),
    flag("", "source", "show the name from which each commit was reached"),
    flag("", "bisect", "only the commits that a bisection still suspects"),
    flag("", "root", "show the changes of a first commit (the default)"),
    flag("", "full-diff", "show all changes of the commits that paths choose"),
    flag("", "follow", "follow one file back through renames"),
    flag("g", "walk-reflogs", "go through a reference's log"),
    flag("m", "", "show a merge's changes against each parent"),
    flag("c", "", "show them against all parents at once"),
    flag("", "cc", "the same, without hunks that take one side"),
    value("", "diff-merges", "off, first-parent, separate, combined or dense-combined"),
    flag("", "dd", "show them against the first parent"),
    flag("", "no-diff-merges", "show none"),
    optional("", "notes", "show notes, or those of this reference").aliases(&["show-notes"]),
    flag("", "no-notes", "do not"),
    flag("", "mailmap", "map names by .mailmap (the default)").aliases(&["use-mailmap"]),
    flag("", "no-mailmap", "do not"),
    flag("", "show-signature", "fail at a signed commit, since no signature can be checked"),
    value("L", "", "follow these lines: START,END:FILE or :FUNCTION:FILE"),
];

pub const OPTIONS: &[Opt] = tables!(COUNT, OWN, pretty::OPTIONS, select::OPTIONS, options::OPTIONS);

pub const SPEC: Spec = spec("git log", "show commits", "[<revision-range>] [[--] <path>...]", OPTIONS);

/// The colours that the lines of a graph take in turn.
const PALETTE: &[u8] =
    b"red,green,yellow,blue,magenta,cyan,bold red,bold green,bold yellow,bold blue,bold magenta,bold cyan";

fn decorates(g: &Git, line: &Line) -> Result<Option<bool>> {
    let setting = g.config.all("log.decorate").next_back().map(|it| it.value.as_deref().unwrap_or(b"short"));
    let given = line
        .switch("decorate")
        .map(|is_on| if is_on { line.value("decorate").unwrap_or(b"short") } else { b"no" });
    let is_raw = line.value("pretty").or(line.value("format")) == Some(b"raw");
    Ok(match given.or(setting.filter(|_| !is_raw)) {
        Some(b"full") => Some(true),
        Some(b"short") => Some(false),
        Some(other) if let Some(is_on) = truth(Some(other)) => is_on.then_some(false),
        Some(other) if given.is_some() && other != b"auto" => die!("invalid --decorate option: ", other),
        _ => None,
    })
}

fn merges(g: &Git, line: &Line, is_show: bool) -> Result<Merges> {
    let usual = g.config.get("log.diffmerges").unwrap_or(b"separate");
    let name = match line.last_of(&["m", "c", "cc", "dd", "diff-merges", "no-diff-merges"]) {
        None | Some("m") if line.has("first-parent") => &b"1"[..],
        None if is_show => b"cc",
        None | Some("no-diff-merges") => b"off",
        Some("diff-merges") => line.value("diff-merges").unwrap_or_default(),
        Some(key) => key.as_bytes(),
    };
    Ok(match if matches!(name, b"m" | b"on") { usual } else { name } {
        b"off" | b"none" => Merges::Nothing,
        b"on" | b"m" | b"separate" => Merges::Separate,
        b"c" | b"combined" => Merges::Combined,
        b"cc" | b"dense-combined" => Merges::Dense,
        b"1" | b"dd" | b"first-parent" => Merges::FirstParent,
        b"r" | b"remerge" => return Err(refuse("--diff-merges=remerge")),
        other => die!("invalid value for '--diff-merges': '", other, "'"),
    })
}

async fn choose_notes(g: &mut Git, line: &Line, pretty: &mut Pretty) -> Result<()> {
    let (mut usual, mut named) =
        (line.switch("notes").is_none() && (!pretty.is_given || pretty.uses("N")), Vec::new());
    for given in &line.options {
        match (given.key, &given.value) {
            ("notes", Some(name)) => named.push(notes_ref(name)),
            ("notes", None) => usual = true,
            ("no-notes", _) => (usual, named) = (false, Vec::new()),
            _ => {}
        }
    }
    if usual || !named.is_empty() {
        pretty.notes = Some(g.notes_trees(usual, named).await?);
    }
    Ok(())
}

/// How commits are to be shown. `usual` are the formats of changes, and of commits, when none is asked for.
pub async fn configure(
    g: &mut Git,
    line: &Line,
    paths: &[Vec<u8>],
    usual: (u16, Option<&[u8]>),
) -> Result<Log> {
    let mut pretty = Pretty::parse(g, line, usual.1.or(g.config.get("format.pretty")))?;
    pretty.decorates = decorates(g, line)?;
    if line.last_of(&["decorate-refs", "decorate-refs-exclude", "clear-decorations"]).is_some() {
        Box::pin(g.load_decorations(Some(line))).await?;
    }
    let is_raw = pretty.format == Format::Raw;
    pretty.abbreviates |=
        !line.has("no-abbrev-commit") && !is_raw && g.config.flag("log.abbrevcommit") == Some(true);
    Box::pin(choose_notes(g, line, &mut pretty)).await?;
    pretty.uses_mailmap = line.switch("mailmap").or(g.config.flag("log.mailmap")) != Some(false);
    Box::pin(g.load_mailmap()).await?;
    let merges = merges(g, line, usual.0 != 0)?;
    let wants_patch = merges != Merges::Nothing && line.last_of(&["c", "cc", "dd", "diff-merges"]).is_some();
    let implied = if wants_patch || line.has("L") { PATCH } else { usual.0 };
    let shown = if line.has("full-diff") { g.everything() } else { g.pathspec(paths)? };
    let mut log = Log::new(pretty, Options::parse(g, line, implied)?, shown);
    let follows = usual.0 == 0 && paths.len() == 1 && g.config.flag("log.follow") == Some(true);
    log.pretty.is_colored |= log.diff.is_colored;
    (log.merges, log.follows) = (merges, line.switch("follow").unwrap_or(follows));
    log.shows_root = line.has("root") || g.config.flag("log.showroot") != Some(false);
    log.checks_signatures =
        line.switch("show-signature").or(g.config.flag("log.showsignature")) == Some(true);
    log.shows_source = line.has("source");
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
    let clashes = [("reverse", "graph"), ("no-walk", "graph"), ("parents", "children")];
    if let Some((one, other)) = clashes.into_iter().find(|pair| line.has(pair.0) && line.has(pair.1)) {
        die!("options '--", one, "' and '--", other, "' cannot be used together");
    }
    (log.shows_parents, log.shows_sides) = (line.has("parents"), line.has("left-right"));
    log.marks_unique = line.has("cherry-mark") || line.has("cherry");
    if line.has("graph") {
        let colors = g.config.get("log.graphcolors").unwrap_or(PALETTE).split_str(",");
        log.graph =
            Some(Graph::new(colors.filter(|_| log.pretty.is_colored).filter_map(color::parse).collect()));
        rules.order = Some(Order::Topological);
    }
    rules.notes_children = line.has("children");
    rules.rewrites_parents = line.has("graph") || rules.notes_children || log.shows_parents;
    for revision in if log.shows_source || log.pretty.uses("S") { &named.revisions[..] } else { &[] } {
        if let Some(id) = g.peel(revision.id, Some(Kind::Commit)).await? {
            g.history.sources.entry(id).or_insert(revision.name[..].into());
        }
    }
    let paths = (!log.follows).then(|| g.pathspec(&named.paths)).transpose()?;
    Box::pin(Selection::new(g, line, named, paths, rules)).await
}

/// Moves the graph on to a commit, and gives the parents that are shown for it.
pub async fn advance(
    g: &mut Git,
    log: &mut Log,
    selection: &mut Selection,
    commit: &Commit,
) -> Result<Vec<Id>> {
    let (side, parents) = (selection.side(&commit.id), selection.walk.parents(g, commit).await?);
    log.children = selection.walk.children.remove(&commit.id).unwrap_or_default().into();
    let mark = if side == '-' { 'o' } else { log.mark(side).unwrap_or('*') };
    if let Some(graph) = &mut log.graph {
        let mut drawn = Vec::new();
        for &parent in parents.iter().take(if selection.walk.rules.first_parent { 1 } else { usize::MAX }) {
            let parent = g.commit(parent).await?;
            let is_drawn = selection.side(&parent.id) == '-' || selection.wants(g, &parent)?;
            drawn.extend(is_drawn.then_some(parent.id));
        }
        g.p.work(graph.cost(drawn.len())).await;
        graph.advance(commit.id, drawn, mark as u8);
    }
    Ok(parents)
}

pub async fn show_all(g: &mut Git, log: &mut Log, mut selection: Selection) -> Result {
    while let Some(commit) = selection.next(g).await? {
        let (parents, mark) = (advance(g, log, &mut selection, &commit).await?, g.charged());
        let subject =
            Subject { commit: &commit, parents: &parents, side: selection.side(&commit.id), logged: None };
        if let Some(tracker) = &mut selection.walk.rules.lines {
            Box::pin(log.show_header(g, &subject, None)).await?;
            if log.diff.shows(PATCH) {
                Box::pin(tracker.show(g, commit.id, &log.diff.margin, log.pretty.is_colored)).await?;
            }
            g.release(mark);
        } else if !log.show(g, &subject).await? {
            // A commit that is passed over for its changes does not count.
            selection.filter.left = selection.filter.left.saturating_add(1);
        }
    }
    Ok(log.status)
}

/// The rules of a walk that follows the lines which `-L` names.
async fn follow_lines(g: &mut Git, line: &Line, named: &Named, log: &Log) -> Result<Rules> {
    if !named.paths.is_empty() {
        die!("-L<range>:<file> cannot be used with pathspec");
    } else if log.diff.shows(!(PATCH | SILENT)) {
        die!("-L does not yet support diff formats besides -p and -s");
    } else if log.diff.words.is_some() || log.diff.pickaxe.is_some() {
        return Err(refuse("-L with --word-diff, -S or -G"));
    }
    let tip = match Vec::from_iter(named.revisions.iter().filter(|revision| !revision.is_hidden))[..] {
        [] => die!("No commit specified?"),
        [only] => {
            g.peel(only.id, Some(Kind::Commit)).await?.ok_or_else(|| fatal!("Non commit ", only.name, "?"))?
        }
        [one, other, ..] => die!("More than one commit to dig from: ", other.name, " and ", one.name, "?"),
    };
    let tracker = Tracker::new(g, tip, &Vec::from_iter(line.values("L")), log.diff.renames).await?;
    Ok(Rules { lines: Some(Box::new(tracker)), order: Some(Order::Topological), ..Rules::default() })
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut named = g.name_revisions(&line, &line.operands).await?;
    g.default_to_head(&mut named).await?;
    let mut log = configure(g, &line, &named.paths, (0, None)).await?;
    if line.has("g") {
        return Box::pin(super::reflog::show_named(g, &line, &mut log, &named)).await;
    }
    let rules =
        if line.has("L") { Box::pin(follow_lines(g, &line, &named, &log)).await? } else { Rules::default() };
    let selection = choose(g, &line, &named, &mut log, rules).await?;
    show_all(g, &mut log, selection).await
}
