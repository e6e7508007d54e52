//! `git blame`.

mod trace;

use std::collections::{BTreeSet, HashSet};

use hermitsh_engines::diff::{Method, Spacing, starts_function};
use hermitsh_engines::regex::Syntax;

use self::trace::{Origin, Trace, Verdict};
use super::prelude::*;
use crate::bytes::{number, padded, width};
use crate::date::Style;
use crate::history::select::Named;
use crate::options::{optional, value};
use crate::pattern::{by_line, compile};
use crate::store::object::Person;
use crate::store::{Kind, NULL, parse_id};

pub const SPEC: Spec = spec(
    "git blame",
    "show which commit last changed each line",
    "[<revision>] [--] <file>",
    &[
        value("L", "", "only these lines: START,END or START,+COUNT or /REGEX/ or :FUNCTION"),
        flag("w", "", "ignore white space"),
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
    ],
);

/// The first line from `from` on that matches, and that starts a function if one is wanted.
fn search(g: &Git, lines: &[&[u8]], pattern: &[u8], from: usize, wants_function: bool) -> Result<usize> {
    let regex = compile(pattern, &by_line(Syntax::Basic, false), "-L parameter", &g.meter)?;
    for (at, line) in lines.iter().enumerate().skip(from) {
        if (!wants_function || starts_function(line)) && regex.is_match(line, &g.meter)? {
            return Ok(at + 1);
        }
    }
    die!(
        "-L parameter '",
        pattern,
        "' starting at line ",
        from + 1,
        if wants_function { ": no match" } else { ": No match" }
    )
}

/// The first and last line, from 1, of a value of `-L`.
fn range(g: &Git, line: &Line, text: &[u8], lines: &[&[u8]]) -> Result<(usize, usize)> {
    if let Some(name) = text.strip_prefix(b":") {
        let first = search(g, lines, name, 0, true)?;
        return Ok((first, first + lines[first..].iter().take_while(|line| !starts_function(line)).count()));
    }
    let comma = if text.starts_with(b"/") { text.find("/,").map(|at| at + 1) } else { text.find_byte(b',') };
    let (start, end) = comma.map_or((text, &b""[..]), |at| (&text[..at], &text[at + 1..]));
    let count = |digits: &[u8]| match number::<u32>(digits) {
        Some(0) => die!("-L invalid line number: 0"),
        count => count.map(|count| count as usize).ok_or_else(|| line.usage()),
    };
    let first = match start {
        [] => 1,
        [b'/', pattern @ .., b'/'] => search(g, lines, pattern, 0, false)?,
        digits => count(digits)?,
    };
    let last = match end {
        [] => usize::MAX,
        [b'/', pattern @ .., b'/'] => search(g, lines, pattern, first, false)?,
        [b'+', digits @ ..] => first.saturating_add(count(digits)? - 1),
        [b'-', digits @ ..] => first.saturating_sub(count(digits)? - 1).max(1),
        digits => count(digits)?,
    };
    Ok((first.min(last), first.max(last)))
}

/// A verdict, with what is shown of its commit.
struct Credit {
    verdict: Verdict,
    people: [Person; 2],
    summary: Vec<u8>,
}

async fn credit(g: &mut Git, line: &Line, mut verdict: Verdict) -> Result<Credit> {
    let Origin { commit, path } = &verdict.origin;
    if *commit == NULL {
        let nobody =
            Person { name: cat!("Not Committed Yet"), email: cat!("not.committed.yet"), date: g.now() };
        return Ok(Credit {
            people: [nobody.clone(), nobody],
            summary: cat!("Version of ", path, " from ", path),
            verdict,
        });
    }
    let commit = g.commit(*commit).await?;
    verdict.is_boundary |= commit.parents.is_empty() && !line.has("root");
    let summary = crate::store::object::skip_blank_lines(commit.message())
        .lines()
        .next()
        .map_or(cat!("(", commit.id, ")"), <[u8]>::to_vec);
    g.charge(commit.data.len())?;
    Ok(Credit {
        people: [g.mapped(commit.person("author"))?, g.mapped(commit.person("committer"))?],
        summary,
        verdict,
    })
}

/// A line's final number, its first one, and its commit.
type Row<'a> = (usize, usize, &'a Credit);

fn is_same_run(a: &Row, b: &Row) -> bool {
    (a.0 + 1, a.1 + 1) == (b.0, b.1) && a.2.verdict.origin == b.2.verdict.origin
}

async fn show_porcelain(g: &mut Git, rows: &[Row<'_>], lines: &[&[u8]], repeats: bool) -> Result<()> {
    let mut seen = HashSet::new();
    for run in Vec::from_iter(rows.chunk_by(is_same_run)) {
        for (at, &(last, first, Credit { verdict, people, summary })) in run.iter().enumerate() {
            say!(
                g,
                verdict.origin.commit,
                " ",
                first + 1,
                " ",
                last + 1,
                if at == 0 { cat!(" ", run.len()) } else { Vec::new() },
                "\n"
            );
            if seen.insert(verdict.origin.commit) || repeats {
                for (role, Person { name, email, date }) in ["author", "committer"].iter().zip(people) {
                    say!(
                        g,
                        role,
                        " ",
                        name,
                        "\n",
                        role,
                        "-mail <",
                        email,
                        ">\n",
                        role,
                        "-time ",
                        date.seconds,
                        "\n",
                        role,
                        format!("-tz {:+05}\n", date.zone)
                    );
                }
                say!(g, "summary ", summary, if verdict.is_boundary { "\nboundary\n" } else { "\n" });
                say!(
                    g,
                    verdict.previous.as_ref().map_or(Vec::new(), |previous| cat!(
                        "previous ",
                        previous.commit,
                        " ",
                        g.record(&previous.path, false)
                    ))
                );
                say!(g, "filename ", g.record(&verdict.origin.path, false));
            }
            say!(g, "\t", lines[last], "\n");
        }
    }
    Ok(())
}

async fn show(
    g: &mut Git,
    line: &Line,
    credits: &[Credit],
    rows: &[Row<'_>],
    lines: &[&[u8]],
    path: &[u8],
) -> Result<()> {
    let style = Style::parse(if line.has("t") {
        b"raw"
    } else {
        line.value("date").or(g.config.get("blame.date")).unwrap_or(b"iso")
    })?;
    let [shows_email, shows_number, is_bare] = ["e", "n", "s"].map(|key| line.has(key));
    let who = |credit: &Credit| {
        if shows_email { cat!("<", credit.people[0].email, ">") } else { credit.people[0].name.clone() }
    };
    let (mut digits, least) = (0, if line.has("l") { Some(40) } else { line.integer("abbrev")? });
    for credit in credits {
        digits = digits.max(g.abbreviate(credit.verdict.origin.commit, least).await?.len() + 1).min(40);
    }
    let shows_path = line.has("f") || credits.iter().any(|credit| credit.verdict.origin.path != path);
    let paths = credits.iter().map(|credit| credit.verdict.origin.path.len()).max().unwrap_or(0);
    let names = credits.iter().map(|credit| width(&who(credit))).max().unwrap_or(0);
    let [lasts, firsts] = [rows.last().map(|row| row.0), rows.iter().map(|row| row.1).max()]
        .map(|most| cat!(most.unwrap_or(0) + 1).len());
    for &(last, first, credit) in rows {
        let Verdict { origin, is_boundary, .. } = &credit.verdict;
        let mut out = cat!(cat!(if *is_boundary { "^" } else { "" }, origin.commit)[..digits]);
        if shows_path {
            put!(out, " ", origin.path, " ".repeat(paths - origin.path.len()));
        }
        if shows_number {
            put!(out, format!(" {:firsts$}", first + 1));
        }
        if !is_bare {
            put!(
                out,
                " (",
                padded(&who(credit), names),
                " ",
                padded(&g.show_date(credit.people[0].date, &style)?, style.width())
            );
        }
        say!(g, out, format!(" {:lasts$}) ", last + 1), lines[last], "\n");
    }
    Ok(())
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut words, mut named) = (line.words(), Named::default());
    if words.len() == 2 && line.paths.is_none() && g.resolve(&words[1]).await?.is_some() {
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
        let id = g
            .peel(revision.id, Some(Kind::Commit))
            .await?
            .ok_or_else(|| fatal!("Non commit ", revision.name, "?"))?;
        if revision.is_hidden { hidden.push(id) } else { tip = Some((id, &revision.name[..])) }
    }
    let (start, name) =
        tip.or(g.head().await?.id.map(|id| (id, &b"HEAD"[..]))).ok_or_else(|| fatal!("no such ref: HEAD"))?;
    let tree = g.commit(start).await?.tree;
    let item = g.item_at(tree, &path).await?.filter(|item| item.kind() == Kind::Blob);
    let (commit, text) = match item {
        Some(item) if tip.is_some() || g.top.is_none() => (start, g.readable_blob(&path, item.id).await?),
        None if tip.is_some() => die!("no such path ", path, " in ", name),
        None if !g.index().await?.has(&path) => die!("no such path '", path, "' in HEAD"),
        _ => {
            let found =
                g.p.lstat(&path).await.map_err(|errno| fatal!("Cannot lstat '", path, "': ", errno))?;
            (
                NULL,
                g.contents(
                    &path,
                    g.mode_of(&found, 0).unwrap_or(0),
                    item.map_or(NULL, |item| item.id),
                    false,
                )
                .await?,
            )
        }
    };
    g.charge(text.find_iter("\n").count().saturating_mul(120))?;
    let lines =
        Vec::from_iter(text.lines_with_terminator().map(|line| line.strip_suffix(b"\n").unwrap_or(line)));
    let mut wanted = BTreeSet::from_iter(0..if line.has("L") { 0 } else { lines.len() });
    for text in line.values("L") {
        let (first, last) = range(g, &line, text, &lines)?;
        if first > lines.len() {
            die!("file ", path, " has only ", crate::bytes::counted(lines.len(), "line"));
        }
        hermitsh_kernel::Metering::spend(&g.meter, lines.len())?;
        wanted.extend(first - 1..last.min(lines.len()));
    }
    if g.config.get("blame.ignorerevsfile").is_some() {
        g.inexact("blame.ignoreRevsFile is not followed");
    }
    let merged = g.read_state("MERGE_HEAD").await?.unwrap_or_default();
    let trace = Trace {
        method: Method {
            spacing: if line.has("w") { Spacing::All } else { Spacing::Exact },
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
    g.load_mailmap().await?;
    for verdict in
        Box::pin(trace.run(g, origin, blob, wanted.into_iter().map(|at| (at, at)).collect())).await?
    {
        credits.push(credit(g, &line, verdict).await?);
    }
    let mut rows = Vec::from_iter(
        credits
            .iter()
            .flat_map(|credit| credit.verdict.lines.iter().map(move |&(last, first)| (last, first, credit))),
    );
    rows.sort_by_key(|row| row.0);
    match line.last_of(&["porcelain", "line-porcelain"]) {
        Some(key) => show_porcelain(g, &rows, &lines, key == "line-porcelain").await?,
        None => show(g, &line, &credits, &rows, &lines, &path).await?,
    }
    Ok(0)
}
