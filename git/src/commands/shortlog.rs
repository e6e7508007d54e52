//! `git shortlog`.

use std::collections::{BTreeMap, BTreeSet};

use super::prelude::*;
use crate::bytes::trim_end;
use crate::history::layout::Wrapping;
use crate::history::pretty::{Format, Pretty, Subject};
use crate::history::select::{self, Named, Selection};
use crate::history::walk::Rules;
use crate::options::{COLOR, NO_COLOR, optional, value};
use crate::store::object::{Person, split_subject};

pub const SPEC: Spec = spec(
    "git shortlog",
    "list commits by author",
    "[<revision-range>] [[--] <path>...]",
    tables!(
        &[
            flag("s", "summary", "only count them"),
            flag("n", "numbered", "put those with the most first"),
            flag("e", "email", "show addresses"),
            flag("c", "", "go by committer"),
            value("", "group", "go by author, committer, trailer:KEY or format:TEXT"),
            optional("w", "", "wrap lines: WIDTH[,FIRST-INDENT[,INDENT]]"),
            value("", "format", "show this for each commit, as for git log").aliases(&["pretty"]),
            value("", "date", "the style of dates in that"),
            optional("", "abbrev", "the digits of ids in that"),
            value("", "output", "write to this file"),
            value("", "max-count", "stop after this many commits"),
            COLOR,
            NO_COLOR,
        ],
        select::OPTIONS
    ),
)
.rewrite(bare_committer);

/// `--committer` without `=` is `-c` here, and not the option that takes a pattern.
#[allow(clippy::ptr_arg)]
fn bare_committer(words: &mut Vec<Vec<u8>>) {
    words.iter_mut().filter(|word| *word == b"--committer").for_each(|word| *word = cat!("-c"));
}

#[derive(PartialEq)]
enum Group<'a> {
    Role(&'static str),
    Trailer(&'a [u8]),
    Format(&'a [u8]),
}

fn groups(line: &Line) -> Result<Vec<Group<'_>>> {
    let mut groups = Vec::from_iter(line.has("c").then_some(Group::Role("committer")));
    for text in line.values("group") {
        groups.push(match text.split_once_str(":") {
            Some((b"trailer", key)) => Group::Trailer(key),
            Some((b"format", format)) => Group::Format(format),
            _ if text.eq_ignore_ascii_case(b"author") => Group::Role("author"),
            _ if text.eq_ignore_ascii_case(b"committer") => Group::Role("committer"),
            _ if text.contains(&b'%') => Group::Format(text),
            _ => return Err(exit!(129, "error: unknown group type: ", text)),
        });
    }
    groups.extend(groups.is_empty().then_some(Group::Role("author")));
    Ok(groups)
}

/// The lines under each heading, newest first.
type Entries = BTreeMap<Vec<u8>, Vec<Vec<u8>>>;

/// The heading for `Name <email>`. Other text is its own.
fn heading(g: &Git, line: &Line, text: &[u8]) -> Result<Vec<u8>> {
    if !text.split_once_str("<").is_some_and(|(_, rest)| rest.contains(&b'>')) {
        return Ok(text.to_vec());
    }
    let person = g.mapped(Person::parse(text))?;
    Ok(if line.has("e") { person.label() } else { person.name })
}

fn add(g: &mut Git, entries: &mut Entries, heading: Vec<u8>, text: &[u8]) -> Result<()> {
    g.charge(heading.len() + text.len())?;
    let text = text.trim_ascii_start();
    let tag = text.strip_prefix(b"[PATCH").and_then(|rest| rest.split_once_str("]"));
    let subject = split_subject(tag.map_or(text, |parts| parts.1.trim_ascii_start())).0;
    entries.entry(heading).or_default().push(subject);
    Ok(())
}

async fn from_history(g: &mut Git, line: &Line, named: &Named) -> Result<Entries> {
    let (groups, mut pretty, mut entries) = (groups(line)?, Pretty::new(Format::Oneline), Entries::new());
    pretty.date = line.value("date").map(crate::date::Style::parse).transpose()?;
    pretty.digits = line.integer("abbrev")?;
    line.value("format").map(|text| pretty.choose(g, text)).transpose()?;
    if !matches!(pretty.format, Format::Text(_)) {
        pretty.format = Format::Oneline;
    }
    let mut selection =
        Selection::new(g, line, named, Some(g.pathspec(&named.paths)?), Rules::default()).await?;
    while let Some(stored) = selection.next(g).await? {
        let (recoded, mark, mut headings) = (g.in_utf8(&stored)?, g.charged(), BTreeSet::new());
        let commit = recoded.as_ref().unwrap_or(&stored);
        let subject =
            Subject { commit, parents: &commit.parents, side: selection.side(&commit.id), logged: None };
        for group in &groups {
            match group {
                Group::Role(role) => _ = headings.insert(heading(g, line, &commit.person(role).label())?),
                Group::Format(text) => {
                    _ = headings.insert(Box::pin(g.format_commit(text, &subject, &pretty)).await?)
                }
                Group::Trailer(key) => {
                    let values = g.format_trailers(commit.message(), &cat!("unfold,valueonly,key=", key))?;
                    for value in values.unwrap_or_default().lines() {
                        headings.insert(heading(g, line, value)?);
                    }
                }
            }
        }
        let text = match line.has("s") {
            true => Vec::new(),
            false => Box::pin(g.pretty_body(&Subject { commit: &stored, ..subject }, &pretty)).await?,
        };
        g.release(mark);
        for heading in headings {
            let heading = g.recode(heading, g.log_encoding(), false)?;
            add(g, &mut entries, heading, if text.is_empty() { b"<none>" } else { &text })?;
        }
    }
    Ok(entries)
}

/// Without a terminal, git reads a log from standard input.
async fn from_input(g: &mut Git, line: &Line) -> Result<Entries> {
    let starts = match groups(line)?[..] {
        [Group::Role("author")] => ["Author: ", "author "],
        [Group::Role(_)] => ["Commit: ", "committer "],
        [Group::Trailer(_)] => die!("using --group=trailer with stdin is not supported"),
        [Group::Format(_)] => die!("using --group=format with stdin is not supported"),
        _ => die!("using multiple --group options with stdin is not supported"),
    };
    let (text, mut entries) = (g.read_stdin().await?, Entries::new());
    let mut lines = text.lines();
    while let Some(who) =
        lines.find_map(|text| starts.iter().find_map(|start| text.strip_prefix(start.as_bytes())))
    {
        let subject = lines.by_ref().skip_while(|line| !line.is_empty()).find(|line| !line.is_empty());
        add(g, &mut entries, heading(g, line, who)?, trim_end(subject.unwrap_or_default()))?;
    }
    Ok(entries)
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    if g.dir.is_empty() && !line.words().is_empty() {
        return Err(exit!(129, "error: too many arguments given outside repository"));
    }
    let wrapping = Wrapping([76, 6, 9]).parse(line.value("w").unwrap_or_default());
    let wrapping =
        wrapping.filter(|Wrapping([width, first, others])| *width == 0 || width > first.max(others));
    let wrapping = wrapping.ok_or_else(|| exit!(129, "error: -w[<width>[,<indent1>[,<indent2>]]]"))?;
    let named = g.name_revisions(&line, &line.operands).await?;
    g.load_mailmap().await?;
    let entries = match named.is_given {
        true => Box::pin(from_history(g, &line, &named)).await?,
        false => from_input(g, &line).await?,
    };
    let (mut entries, mut out) = (Vec::from_iter(entries), Vec::new());
    if line.has("n") {
        entries.sort_by_key(|group| std::cmp::Reverse(group.1.len()));
    }
    for (name, subjects) in entries {
        if line.has("s") {
            put!(out, format!("{:6}\t", subjects.len()), name, "\n");
            continue;
        }
        put!(out, name, " (", subjects.len(), "):\n");
        for subject in subjects.iter().rev() {
            let text =
                if line.has("w") { wrapping.apply(subject, &g.meter)? } else { cat!("      ", subject) };
            g.charge(text.len())?;
            put!(out, text, "\n");
        }
        put!(out, "\n");
    }
    match line.value("output") {
        Some(file) => g.write(&g.typed_path(file), &out, 0o666).await?,
        None => g.p.write(&out).await?,
    }
    Ok(0)
}
