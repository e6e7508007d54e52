//! The formats of `git blame`.

use std::collections::{HashMap, HashSet};

use super::trace::{Origin, Verdict};
use crate::bytes::{padded, width};
use crate::commands::prelude::*;
use crate::date::Style;
use crate::store::NULL;
use crate::store::object::Person;

/// Whether an option, or else a setting of `blame`, turns something on.
fn is_on(g: &Git, line: &Line, option: &str, setting: &str) -> bool {
    line.switch(option).or(g.config.flag(&format!("blame.{setting}"))) == Some(true)
}

/// A verdict, with what is shown of its commit.
pub struct Credit {
    pub verdict: Verdict,
    people: [Person; 2],
    summary: Vec<u8>,
}

pub async fn credit(g: &mut Git, line: &Line, mut verdict: Verdict) -> Result<Credit> {
    let Origin { commit, path } = &verdict.origin;
    if *commit == NULL {
        let (name, email, source) = match line.value("contents") {
            Some(file) => (
                "External file (--contents)",
                "external.file",
                if file == b"-" { b"standard input" } else { file },
            ),
            None => ("Not Committed Yet", "not.committed.yet", &path[..]),
        };
        let nobody = Person { name: cat!(name), email: cat!(email), date: g.now() };
        return Ok(Credit {
            people: [nobody.clone(), nobody],
            summary: cat!("Version of ", path, " from ", source),
            verdict,
        });
    }
    let stored = g.commit(*commit).await?;
    let recoded = g.in_utf8(&stored)?;
    let commit = recoded.as_ref().unwrap_or(&stored);
    verdict.is_boundary |= commit.parents.is_empty() && !is_on(g, line, "root", "showroot");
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

/// A line's final number, its first one, its commit, and the guesses that were made for it.
pub type Row<'a> = (usize, usize, &'a Credit, [bool; 2]);

fn is_same_run(a: &Row, b: &Row) -> bool {
    (a.0 + 1, a.1 + 1, a.3) == (b.0, b.1, b.3) && a.2.verdict.origin == b.2.verdict.origin
}

pub async fn show_porcelain(g: &mut Git, rows: &[Row<'_>], lines: &[&[u8]], repeats: bool) -> Result<()> {
    let (mut seen, mut paths) = (HashSet::new(), HashMap::<_, HashSet<_>>::new());
    for Origin { commit, path } in rows.iter().map(|row| &row.2.verdict.origin) {
        paths.entry(*commit).or_default().insert(path);
    }
    for run in Vec::from_iter(rows.chunk_by(is_same_run)) {
        for (at, &(last, first, Credit { verdict, people, summary }, _)) in run.iter().enumerate() {
            let Verdict { origin, previous, is_boundary, .. } = verdict;
            let count = if at == 0 { cat!(" ", run.len()) } else { Vec::new() };
            let mut out = cat!(origin.commit, " ", first + 1, " ", last + 1, count, "\n");
            let has_details = seen.insert(origin.commit) || repeats;
            if has_details {
                for (role, Person { name, email, date }) in ["author", "committer"].iter().zip(people) {
                    put!(out, role, " ", name, "\n", role, "-mail <", email, ">\n");
                    put!(out, role, "-time ", date.seconds, "\n", role, format!("-tz {:+05}\n", date.zone));
                }
                put!(out, "summary ", summary, if *is_boundary { "\nboundary\n" } else { "\n" });
            }
            if has_details || at == 0 && paths[&origin.commit].len() > 1 {
                if let Some(Origin { commit, path }) = previous {
                    put!(out, "previous ", commit, " ", g.record(path, false));
                }
                put!(out, "filename ", g.record(&origin.path, false));
            }
            say!(g, out, "\t", lines[last], "\n");
        }
    }
    Ok(())
}

pub async fn show(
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
    let (shows_number, is_bare) = (line.has("n"), line.has("s"));
    let is_annotate = line.has("c") || line.spec().name == super::ANNOTATE.name;
    let (shows_email, is_blank) =
        (is_on(g, line, "show-email", "showemail"), is_on(g, line, "b", "blankboundary"));
    let marks =
        ["blame.markignoredlines", "blame.markunblamablelines"].map(|key| g.config.flag(key) == Some(true));
    let who = |credit: &Credit| {
        if shows_email { cat!("<", credit.people[0].email, ">") } else { credit.people[0].name.clone() }
    };
    let is_whole =
        line.has("l") || line.switch("abbrev") == Some(false) || line.value("abbrev") == Some(b"0");
    let (mut digits, least) = (0, if is_whole { Some(40) } else { line.integer("abbrev")? });
    for credit in credits {
        digits = digits.max(g.abbreviate(credit.verdict.origin.commit, least).await?.len() + 1).min(40);
    }
    let shows_path = line.has("f") || credits.iter().any(|credit| credit.verdict.origin.path != path);
    let paths = credits.iter().map(|credit| credit.verdict.origin.path.len()).max().unwrap_or(0);
    let names = credits.iter().map(|credit| width(&who(credit))).max().unwrap_or(0);
    let [lasts, firsts] = [rows.last().map(|row| row.0), rows.iter().map(|row| row.1).max()]
        .map(|most| cat!(most.unwrap_or(0) + 1).len());
    for &(last, first, credit, guesses) in rows {
        let Verdict { origin, is_boundary, .. } = &credit.verdict;
        let signs = [
            (*is_boundary && !is_blank && !is_annotate, b'^'),
            (marks[1] && guesses[1], b'*'),
            (marks[0] && guesses[0], b'?'),
        ];
        let mut out = Vec::from_iter(signs.iter().filter(|sign| sign.0).map(|sign| sign.1));
        put!(out, if *is_boundary && is_blank { " ".repeat(40) } else { origin.commit.to_string() });
        out.truncate(digits);
        let date = padded(&g.show_date(credit.people[0].date, &style)?, style.width());
        if is_annotate {
            let name = who(credit);
            put!(
                out,
                "\t(",
                " ".repeat(10_usize.saturating_sub(name.len())),
                name,
                "\t",
                date,
                "\t",
                last + 1,
                ")"
            );
        } else {
            if shows_path {
                put!(out, " ", origin.path, " ".repeat(paths - origin.path.len()));
            }
            if shows_number {
                put!(out, format!(" {:firsts$}", first + 1));
            }
            if !is_bare {
                put!(out, " (", padded(&who(credit), names), " ", date);
            }
            put!(out, format!(" {:lasts$}) ", last + 1));
        }
        say!(g, out, lines[last], "\n");
    }
    Ok(())
}
