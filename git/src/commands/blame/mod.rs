//! `git blame` and `git annotate`.

mod guess;
mod moves;
mod output;
mod trace;

use std::collections::HashSet;

use hermitsh_engines::diff::{Algorithm, Method, Spacing};
use hermitsh_kernel::Opt;

use self::trace::{Origin, Trace};
use super::prelude::*;
use crate::history::ranges::{Span, merge_ranges, split_lines};
use crate::history::select::Named;
use crate::options::{optional, value};
use crate::repo::Data;
use crate::store::{Id, Kind, NULL, parse_id};

pub const SPEC: Spec = spec(
    "git blame",
    "show which commit last changed each line",
    "[<revision>] [--] <file>",
    &[
        value("L", "", "only these lines: START,END or START,+COUNT or /REGEX/ or :FUNCTION"),
        flag("w", "", "ignore white space"),
        optional("M", "", "find lines that moved within the file, of over this many letters"),
        optional("C", "", "and from changed files; twice, from any into a new file; three times, from any"),
        value("", "ignore-rev", "look past this commit"),
        value("", "ignore-revs-file", "look past the commits that this file lists"),
        value("", "contents", "take the final text from this file"),
        flag("", "minimal", "find the shortest diffs"),
        flag("", "no-progress", "show no progress (none ever is)"),
        flag("c", "", "use the format of git annotate"),
        flag("b", "", "leave out the ids of boundaries"),
        flag("s", "", "leave out author and date"),
        flag("e", "show-email", "show addresses in place of names"),
        flag("n", "show-number", "show each line's first number"),
        flag("f", "show-name", "show each line's first file"),
        flag("l", "", "show whole ids"),
        flag("t", "", "show raw times"),
        flag("", "root", "do not mark first commits as boundaries"),
        flag("", "first-parent", "follow only first parents"),
        value("", "since", "look no further back than this date"),
        value("", "date", "the style of dates, as for git log"),
        optional("", "abbrev", "show this many digits of ids"),
        flag("p", "porcelain", "a format for scripts"),
        flag("", "line-porcelain", "the same, with all details for every line"),
        Opt::refused("", "reverse", "use git log -S or git log -L"),
    ],
);

pub const ANNOTATE: Spec = SPEC.named("git annotate", "the same as git blame -c");

/// The scores that moved and copied lines must exceed by default.
const LEAST_MOVE: usize = 20;
const LEAST_COPY: usize = 40;

async fn ignored_commits(g: &mut Git, line: &Line) -> Result<HashSet<Id>> {
    let (mut files, mut ids) = (Vec::new(), HashSet::new());
    let configured = g.config.all("blame.ignorerevsfile").filter_map(|setting| setting.value.as_deref());
    for file in configured
        .filter(|_| line.switch("ignore-revs-file") != Some(false))
        .chain(line.values("ignore-revs-file"))
    {
        if file.is_empty() { files.clear() } else { files.push(g.expand_home(file)) }
    }
    for file in files {
        let text = g.read(&file).await?.ok_or_else(|| fatal!("could not open object name list: ", file))?;
        for row in text.lines() {
            let name = row.split_str("#").next().unwrap_or_default().trim_ascii();
            if !name.is_empty() {
                let id = parse_id(name).ok_or_else(|| fatal!("invalid object name: ", name))?;
                g.charge(0)?;
                ids.extend(g.peel(id, Some(Kind::Commit)).await?);
            }
        }
    }
    for name in Vec::from_iter(line.values("ignore-rev")) {
        let unknown = || fatal!("cannot find revision ", name, " to ignore");
        ids.insert(g.resolve_as(name, Kind::Commit).await?.ok_or_else(unknown)?);
    }
    Ok(ids)
}

/// The final text, and its commit, which is null if it is not committed. `tip` is the name that `start` was given by.
async fn final_text(
    g: &mut Git,
    line: &Line,
    path: &[u8],
    start: Id,
    tip: Option<&[u8]>,
) -> Result<(Id, Data)> {
    let tree = g.commit(start).await?.tree;
    let item = g.item_at(tree, path).await?.filter(|item| item.kind() == Kind::Blob);
    let old = item.map_or(NULL, |item| item.id);
    match (item, tip, line.value("contents")) {
        (Some(_), _, None) if tip.is_some() || g.top.is_none() => {
            Ok((start, g.readable_blob(path, old).await?))
        }
        (None, Some(name), None) => die!("no such path ", path, " in ", name),
        (None, ..) if !g.index().await?.has(path) => die!("no such path '", path, "' in HEAD"),
        (_, _, Some(file)) => {
            // Whether a line is new would tell what the stored file holds.
            if item.is_some() {
                g.readable_blob(path, old).await?;
            }
            let text = g.try_read(file).await.map_err(|errno| fatal!("Cannot stat '", file, "': ", errno))?;
            Ok((NULL, g.clean(path, text, old, false).await?))
        }
        _ => {
            let found =
                g.p.lstat(path).await.map_err(|errno| fatal!("Cannot lstat '", path, "': ", errno))?;
            Ok((NULL, g.contents(path, g.mode_of(&found, 0).unwrap_or(0), old, false).await?))
        }
    }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut words, mut named) = (line.words(), Named::default());
    let is_path_first = line.operands.is_empty() || line.paths.is_none();
    if words.len() == 2 && is_path_first && g.resolve(&words[1]).await?.is_some() {
        words.reverse();
    }
    let path = g.tree_path(&words.pop().ok_or_else(|| line.usage())?)?;
    for word in &words {
        if !g.add_revision(&mut named, word, false).await? {
            die!("bad revision '", word, "'");
        }
    }
    let (mut hidden, mut tip) = (Vec::new(), None);
    for revision in &named.revisions {
        let id = g.peel(revision.id, Some(Kind::Commit)).await?;
        let id = id.ok_or_else(|| fatal!("Non commit ", revision.name, "?"))?;
        if revision.is_hidden {
            hidden.push(id);
        } else if let Some((_, other)) = tip.replace((id, &revision.name[..])) {
            die!("More than one commit to dig from ", revision.name, " and ", other, "?");
        }
    }
    let start = tip.map(|tip| tip.0).or(g.head().await?.id).ok_or_else(|| fatal!("no such ref: HEAD"))?;
    let (commit, text) = Box::pin(final_text(g, &line, &path, start, tip.map(|tip| tip.1))).await?;
    g.charge(text.find_iter("\n").count().saturating_mul(200))?;
    let (lines, mut ranges) = (split_lines(&text), Vec::<std::ops::Range<usize>>::new());
    for value in Vec::from_iter(line.values("L")) {
        let Some((span, [])) = Span::parse(value) else { return Err(line.usage()) };
        ranges.push(span.locate(g, &path, &lines, ranges.last().map_or(0, |last| last.end)).await?);
    }
    ranges.extend(ranges.is_empty().then_some(0..lines.len()));
    merge_ranges(&mut ranges);
    if g.diff_driver(&path).await?.setting(g, "textconv").is_some() {
        g.inexact("blame shows the stored lines, and not what the textconv command makes of them");
    }
    if g.config.get("blame.coloring").is_some_and(|mode| mode != b"none") {
        g.inexact("blame.coloring is not followed");
    }
    let merged = g.read_state("MERGE_HEAD").await?.unwrap_or_default();
    let least = |key, usual| {
        line.values(key).filter_map(crate::bytes::number).filter(|&it| it > 0).last().unwrap_or(usual)
    };
    let mut trace = Trace {
        lines: &Vec::from_iter(text.lines_with_terminator()),
        guesses: vec![[false; 2]; lines.len()],
        ignored: Box::pin(ignored_commits(g, &line)).await?,
        least_move: (line.has("M") || line.has("C")).then(|| least("M", LEAST_MOVE)),
        least_copy: least("C", LEAST_COPY),
        copy_effort: line.count("C"),
        method: Method {
            spacing: if line.has("w") { Spacing::All } else { Spacing::Exact },
            algorithm: if line.has("minimal") { Algorithm::MyersMinimal } else { Algorithm::Myers },
            by_indent: g.config.flag("diff.indentheuristic") != Some(false),
            ..Method::USUAL
        },
        first_parent: line.has("first-parent"),
        within: if hidden.is_empty() {
            None
        } else {
            Some(g.between(&hidden, &[start]).await?.into_iter().collect())
        },
        since: line.value("since").map(|text| g.parse_moment(text)).transpose()?,
        work: (text.clone(), [start].into_iter().chain(merged.lines().filter_map(parse_id)).collect()),
    };
    let (origin, blob, mut credits) =
        (Origin { commit, path: path.clone() }, g.hash(Kind::Blob, &text)?, Vec::new());
    Box::pin(g.load_mailmap()).await?;
    let wanted = ranges.into_iter().flatten().map(|at| (at, at)).collect();
    for verdict in Box::pin(trace.run(g, origin, blob, wanted)).await? {
        credits.push(output::credit(g, &line, verdict).await?);
    }
    let mut rows = Vec::new();
    for credit in &credits {
        rows.extend(
            credit.verdict.lines.iter().map(|&(last, first)| (last, first, credit, trace.guesses[last])),
        );
    }
    rows.sort_by_key(|row| row.0);
    match line.last_of(&["porcelain", "line-porcelain"]) {
        Some(key) => output::show_porcelain(g, &rows, &lines, key == "line-porcelain").await?,
        None => output::show(g, &line, &credits, &rows, &lines, &path).await?,
    }
    Ok(0)
}
