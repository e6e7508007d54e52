//! `git grep`.

use hermitsh_engines::diff::starts_function;
use hermitsh_engines::regex::{Extent, Regex};

use super::prelude::*;
use crate::bytes::{is_binary, relative};
use crate::options::{COLOR, NO_COLOR, QUIET, value};
use crate::pattern::{SYNTAXES, by_line, compile, syntax};
use crate::store::Kind;
use crate::store::tree::{FILE, Files, Item};
use crate::work::attributes::Attribute;
use crate::work::untracked::Search;

pub const SPEC: Spec = spec(
    "git grep",
    "search tracked files",
    "<pattern> [<revision>...] [[--] <pathspec>...]",
    &[
        value("e", "", "a pattern"),
        value("f", "", "a file of patterns"),
        flag("", "and", "a line must match the patterns on both sides of this"),
        flag("", "or", "it may match either (the default)"),
        flag("", "not", "it must not match the next"),
        flag("", "all-match", "a file must have a match for every pattern"),
        flag("G", "basic-regexp", "patterns are basic expressions (the default)"),
        flag("E", "extended-regexp", "they are extended expressions"),
        flag("F", "fixed-strings", "they are plain text"),
        flag("P", "perl-regexp", "they are Perl expressions"),
        flag("i", "ignore-case", "ignore case"),
        flag("w", "word-regexp", "match whole words"),
        flag("v", "invert-match", "show the lines that do not match"),
        flag("n", "line-number", "show line numbers"),
        flag("", "column", "show the column of the first match"),
        flag("o", "only-matching", "show only what matches"),
        flag("c", "count", "count lines"),
        flag("l", "files-with-matches", "list the files that match").aliases(&["name-only"]),
        flag("L", "files-without-match", "list those that do not"),
        flag("h", "", "leave out file names"),
        flag("H", "", "show them (the default)"),
        flag("", "full-name", "show them from the top"),
        flag("", "heading", "show each once, above its lines"),
        flag("", "break", "put a blank line between files"),
        flag("z", "null", "put NUL after them"),
        value("A", "after-context", "show this many lines after"),
        value("B", "before-context", "show this many lines before"),
        value("C", "context", "both; also -NUMBER"),
        flag("p", "show-function", "show the line that starts each match's function"),
        value("m", "max-count", "stop after this many lines of a file"),
        flag("a", "text", "search binary files as text"),
        flag("I", "", "pass over binary files"),
        flag("r", "recursive", "search subdirectories, as always"),
        flag("", "cached", "search the index"),
        flag("", "untracked", "search untracked files too"),
        QUIET,
        COLOR,
        NO_COLOR,
    ],
);

struct Grep<'a> {
    line: &'a Line,
    /// A line matches if, for any of these, each pattern says what it is paired with.
    choices: Vec<Vec<(Regex, bool)>>,
    context: [usize; 2],
    has_printed: bool,
}

impl<'a> Grep<'a> {
    async fn new(g: &mut Git, line: &'a Line, first: Option<&[u8]>) -> Result<Self> {
        let mut options = by_line(syntax(line.last_of(&SYNTAXES)), line.has("i"));
        options.extent = if line.has("w") { Extent::Word } else { Extent::Any };
        let (mut choices, mut joins, mut wanted) = (Vec::<Vec<_>>::new(), false, true);
        let mut patterns = Vec::from_iter(first.map(|pattern| ("command line", pattern.to_vec())));
        for given in &line.options {
            match given.key {
                "e" => patterns.push(("-e option", given.bytes().to_vec())),
                "f" => {
                    let text = g
                        .try_read(&g.typed_path(given.bytes()))
                        .await
                        .map_err(|errno| fatal!("cannot open '", given.bytes(), "': ", errno))?;
                    g.charge(text.len().saturating_mul(64))?;
                    patterns.extend(
                        text.lines().filter(|line| !line.is_empty()).map(|line| ("-f option", line.to_vec())),
                    );
                }
                "and" | "not" => patterns.push((given.key, Vec::new())),
                _ => {}
            }
        }
        for (origin, text) in patterns {
            (joins, wanted) = (joins || origin == "and", wanted != (origin == "not"));
            for pattern in text.split_str("\n").filter(|_| !matches!(origin, "and" | "not")) {
                let test =
                    (compile(pattern, &options, origin, &g.meter)?, std::mem::replace(&mut wanted, true));
                match choices.last_mut().filter(|_| std::mem::take(&mut joins)) {
                    Some(last) => last.push(test),
                    None => choices.push(vec![test]),
                }
            }
        }
        let context = [
            line.integer("B")?.or(line.integer("C")?).unwrap_or(0),
            line.integer("A")?.or(line.integer("C")?).unwrap_or(0),
        ];
        Ok(Self { line, choices, context, has_printed: false })
    }

    /// The first match in a line from `start` on.
    fn find(&self, g: &Git, text: &[u8], start: usize) -> Result<Option<std::ops::Range<usize>>> {
        let mut found = Vec::new();
        for (regex, _) in self.choices.iter().flatten() {
            found.extend(regex.find_at(text, start, &g.meter)?);
        }
        Ok(found.into_iter().min_by_key(|span| (span.start, std::cmp::Reverse(span.end))))
    }

    /// The numbers of the lines that are selected.
    fn hits(&self, g: &Git, lines: &[&[u8]]) -> Result<Vec<usize>> {
        let (mut hits, mut used, inverts) = (Vec::new(), vec![false; self.choices.len()], self.line.has("v"));
        for (at, text) in lines.iter().enumerate() {
            let mut is_hit = false;
            for (tests, used) in self.choices.iter().zip(&mut used) {
                let passes = tests.iter().try_fold(true, |passes, (regex, wanted)| {
                    Ok::<_, hermitsh_kernel::Stop>(passes && regex.is_match(text, &g.meter)? == *wanted)
                })?;
                (is_hit, *used) = (is_hit || passes, *used || passes);
            }
            hits.extend((is_hit != inverts).then_some(at));
        }
        hits.truncate(if self.line.has("all-match") && used.contains(&false) {
            0
        } else {
            self.line.integer("m")?.unwrap_or(usize::MAX)
        });
        Ok(hits)
    }

    async fn show_lines(&mut self, g: &mut Git, name: &[u8], lines: &[&[u8]], hits: &[usize]) -> Result<()> {
        let [nul, has_heading, has_column, only_matches, has_functions] =
            ["z", "heading", "column", "o", "p"].map(|key| self.line.has(key));
        let has_name = self.line.last_of(&["h", "H"]) != Some("h");
        let has_number = self.line.has("n") || g.config.flag("grep.linenumber") == Some(true);
        let (mut next, mut rows) = (0, Vec::new());
        for &hit in hits {
            let start = hit.saturating_sub(self.context[0]).max(next);
            let function =
                (next..=hit).rev().find(|&at| has_functions && at < hit && starts_function(lines[at]));
            rows.extend(function.filter(|&at| at < start).map(|at| (at, '=')));
            next = hit.saturating_add(self.context[1]).saturating_add(1).min(lines.len()).max(next);
            rows.extend((start..next).map(|at| {
                (
                    at,
                    if hits.binary_search(&at).is_ok() {
                        ':'
                    } else if function == Some(at) {
                        '='
                    } else {
                        '-'
                    },
                )
            }));
        }
        let mut last = None;
        for (at, sign) in rows {
            let is_gap = self.context != [0, 0] && last.map_or(self.has_printed, |last| at > last + 1);
            say!(
                g,
                if last.is_none() && self.has_printed && self.line.has("break") {
                    "\n"
                } else if is_gap {
                    "--\n"
                } else {
                    ""
                }
            );
            if has_heading && last.is_none() {
                say!(g, name, "\n");
            }
            (last, self.has_printed) = (Some(at), true);
            let mut head = Vec::new();
            let gap = if nul { '\0' } else { sign };
            [(has_name && !has_heading, name), (has_number, &cat!(at + 1))]
                .into_iter()
                .filter(|field| field.0)
                .for_each(|field| put!(head, field.1, gap));
            let mut found =
                if sign == ':' && (has_column || only_matches) { self.find(g, lines[at], 0)? } else { None };
            let column = |span: Option<&std::ops::Range<usize>>| {
                span.filter(|_| has_column).map_or(Vec::new(), |span| cat!(span.start + 1, gap))
            };
            if !only_matches {
                say!(g, head, column(found.as_ref()), lines[at], "\n");
            }
            while let Some(span) = found.filter(|span| only_matches && !span.is_empty()) {
                say!(g, head, column(Some(&span)), lines[at][span.clone()], "\n");
                found = self.find(g, lines[at], span.end)?;
            }
        }
        Ok(())
    }

    /// Says whether the file counts as a success.
    async fn search(&mut self, g: &mut Git, label: &[u8], path: &[u8], text: &[u8]) -> Result<bool> {
        let (line, mut charge) = (self.line, g.meter.charge());
        let is_binary =
            !line.has("a") && (is_binary(text) || g.attribute(path, "diff").await? == Attribute::Unset);
        // Most files have no match, which one search of the whole shows soonest.
        let mut may_match = line.has("v") || line.has("not");
        for (regex, _) in self.choices.iter().flatten() {
            may_match = may_match || regex.find_line(text, 0, b'\n', &g.meter)?.is_some();
        }
        if is_binary && line.has("I") || !may_match && !line.has("L") {
            return Ok(false);
        }
        charge.set(text.find_iter("\n").count().saturating_mul(64))?;
        let lines =
            Vec::from_iter(text.lines_with_terminator().map(|line| line.strip_suffix(b"\n").unwrap_or(line)));
        let (hits, nul) = (self.hits(g, &lines)?, line.has("z"));
        let name = cat!(label, relative(path, if line.has("full-name") { b"" } else { &g.prefix }));
        let shown = if nul { name.clone() } else { g.quote(&name).into() };
        if hits.is_empty() != line.has("L") || line.has("q") {
            return Ok(hits.is_empty() == line.has("L"));
        } else if line.has("l") || line.has("L") {
            say!(g, g.record(&name, nul));
        } else if line.has("c") {
            say!(
                g,
                if line.has("h") { Vec::new() } else { cat!(shown, if nul { "\0" } else { ":" }) },
                hits.len(),
                "\n"
            );
        } else if is_binary {
            say!(g, "Binary file ", shown, " matches\n");
        } else {
            self.show_lines(g, &shown, &lines, &hits).await?;
        }
        Ok(true)
    }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (mut operands, mut after) = (line.operands.clone(), line.paths.clone());
    let mut first = None;
    if !line.has("e") && !line.has("f") {
        if operands.is_empty() {
            operands = after.take().unwrap_or_default();
            after = operands
                .iter()
                .position(|word| word == b"--")
                .map(|at| operands.drain(at..).skip(1).collect());
        }
        first =
            Some(operands.drain(..operands.len().min(1)).next().ok_or_else(|| fatal!("no pattern given"))?);
    }
    let mut grep = Grep::new(g, &line, first.as_deref()).await?;
    let (mut trees, mut words) = (Vec::new(), Vec::new());
    for word in operands {
        match g.resolve_as(&word, Kind::Tree).await? {
            Some(tree) if words.is_empty() => {
                if after.is_none() {
                    g.check_is_not_path(&word).await?;
                }
                trees.push((
                    cat!(word, if word.contains(&b':') { "/" } else { ":" }).replace("//", "/"),
                    Some(tree),
                ));
            }
            _ if after.is_some() => die!("unable to resolve revision: ", word),
            _ => words.push(g.check_is_path(&word, words.is_empty()).await.map(|()| word)?),
        }
    }
    let (paths, mut status) = (g.pathspec_here(&after.unwrap_or(words))?, 1);
    trees.extend(trees.is_empty().then_some((Vec::new(), None)));
    for (label, tree) in trees {
        let mut files = if let Some(tree) = tree { g.files(tree, &paths).await? } else { Files::new() };
        if tree.is_none() {
            let index = g.index().await?;
            files.extend(index.staged().into_iter().map(|(path, _, entry)| (path.clone(), entry.item)));
            if line.has("untracked") {
                let found =
                    g.untracked(&index, &paths, &Search { standard: true, ..Search::default() }).await?;
                files.extend(
                    found.untracked.into_iter().map(|path| (path, Item { mode: FILE, ..Item::ABSENT })),
                );
            }
        }
        for (path, item) in files {
            let text = match tree.is_some() || line.has("cached") {
                _ if !item.is_file() || !paths.matches(&path)? => continue,
                true => {
                    let text = g.blob(item.id).await?;
                    if g.withholds(&path, item.id, &text).await {
                        g.tell_withheld(&path);
                        continue;
                    }
                    text
                }
                false if Box::pin(g.p.fs().withholds(&path)).await => continue,
                false if g.file_at(&path).await?.is_some_and(|found| found.is_file()) => {
                    g.read(&path).await?.unwrap_or_default()
                }
                false => continue,
            };
            status &= u8::from(!grep.search(g, &label, &path, &text).await?);
        }
    }
    Ok(status)
}
