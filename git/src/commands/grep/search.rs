//! Searching one file, and showing its matches with their context.

use hermitsh_kernel::Meter;

use super::expression::Expression;
use crate::bytes::{is_binary, relative, trim_end};
use crate::color::painted;
use crate::commands::prelude::*;
use crate::diff::drivers::Driver;

/// The slots of `color.grep`, with their usual colours.
const COLORS: [(&str, &str); 9] = [
    ("filename", "magenta"),
    ("linenumber", "green"),
    ("column", "green"),
    ("separator", "cyan"),
    ("selected", ""),
    ("context", ""),
    ("function", ""),
    ("matchselected", "bold red"),
    ("matchcontext", "bold red"),
];

pub struct Grep<'a> {
    line: &'a Line,
    expression: Expression,
    /// The lines to show before and after a match.
    context: [usize; 2],
    most: usize,
    /// One for each of [`COLORS`], which is empty if colour is off.
    colors: [String; 9],
    has_number: bool,
    has_column: bool,
    is_full_name: bool,
    has_printed: bool,
}

impl<'a> Grep<'a> {
    pub fn new(g: &Git, line: &'a Line, expression: Expression) -> Result<Self> {
        let mut context = [0; 2];
        for given in
            line.options.iter().filter(|given| given.key.ends_with("context") && given.value.is_some())
        {
            let bad = || exit!(129, "error: option `", given.key, "' expects a numerical value");
            let count = crate::bytes::number(given.bytes()).ok_or_else(bad)?;
            match given.key {
                "before-context" => context[0] = count,
                "after-context" => context[1] = count,
                _ => context = [count; 2],
            }
        }
        let mut colors = <[String; 9]>::default();
        if g.wants_color(line, "grep")? {
            for (color, (slot, usual)) in colors.iter_mut().zip(COLORS) {
                let is_shared =
                    slot.starts_with("match") && g.config.get(cat!("color.grep.", slot)).is_none();
                *color = g.color("grep", if is_shared { "match" } else { slot }, usual)?;
            }
        }
        let is_on = |key, setting| line.switch(key).or(g.config.flag(setting)) == Some(true);
        Ok(Self {
            line,
            expression,
            context,
            most: line.integer::<i64>("m")?.and_then(|most| most.try_into().ok()).unwrap_or(usize::MAX),
            colors,
            has_number: is_on("line-number", "grep.linenumber"),
            has_column: is_on("column", "grep.column"),
            is_full_name: is_on("full-name", "grep.fullname"),
            has_printed: false,
        })
    }

    /// The numbers of the lines that are selected.
    fn hits(&self, lines: &[&[u8]], meter: &Meter) -> Result<Vec<usize>> {
        let (mut hits, mut values, inverts) = (Vec::new(), Vec::new(), self.line.has("v"));
        let mut unmet = if self.line.has("all-match") { self.expression.alternatives() } else { Vec::new() };
        for (at, text) in lines.iter().enumerate() {
            self.expression.evaluate(text, &mut values, meter)?;
            unmet.retain(|&node| !values[node]);
            hits.extend((values.last() == Some(&!inverts)).then_some(at));
        }
        hits.truncate(if unmet.is_empty() { self.most } else { 0 });
        Ok(hits)
    }

    /// The lines to show, each with its sign: `:` for a match, `=` for a function, and `-` or `+` for context before or after.
    fn rows(
        &self,
        lines: &[&[u8]],
        hits: &[usize],
        driver: &Driver,
        meter: &Meter,
    ) -> Result<Vec<(usize, char)>> {
        let (has_names, has_bodies) = (self.line.has("p"), self.line.has("W"));
        let mut starts = Vec::new();
        for text in lines {
            starts.push((has_names || has_bodies) && driver.starts_function(text, meter)?);
        }
        let is_blank = |at: usize| trim_end(lines[at]).is_empty();
        let (mut next, mut rows) = (0, Vec::new());
        for (number, &hit) in hits.iter().enumerate() {
            let mut start = hit.saturating_sub(self.context[0]).max(next);
            let function = (next..hit).rfind(|&at| starts[at]).filter(|_| has_names || !starts[hit]);
            if has_bodies {
                // The comment above a function goes with it.
                let top = if starts[hit] { hit } else { function.unwrap_or(next) };
                start =
                    start.min((next..top).rfind(|&at| starts[at] || is_blank(at)).map_or(next, |at| at + 1));
            }
            rows.extend(function.filter(|&at| at < start && !has_bodies).map(|at| (at, '=')));
            let limit = hits.get(number + 1).copied().unwrap_or(lines.len());
            next = hit.saturating_add(self.context[1]).saturating_add(1).min(limit);
            if has_bodies {
                next = next.max(match (hit + 1..lines.len().min(limit + 1)).find(|&at| starts[at]) {
                    None if limit < lines.len() => limit,
                    end => (hit + 1..end.unwrap_or(limit)).rfind(|&at| !is_blank(at)).unwrap_or(hit) + 1,
                });
            }
            let sign = |at| {
                if at == hit {
                    ':'
                } else if at > hit {
                    '+'
                } else if function == Some(at) {
                    '='
                } else {
                    '-'
                }
            };
            rows.extend((start..next).map(|at| (at, sign(at))));
        }
        Ok(rows)
    }

    fn separator(&self, sign: char) -> Vec<u8> {
        if self.line.has("z") {
            vec![0]
        } else {
            painted(&self.colors[3], &[if sign == '+' { b'-' } else { sign as u8 }])
        }
    }

    /// One line of a file. `head` has its name and number.
    async fn show_line(&self, g: &mut Git, head: &[u8], text: &[u8], sign: char) -> Result<()> {
        let [.., selected, context, function, match_selected, match_context] = &self.colors;
        let (rest, found) = match sign {
            ':' => (selected, match_selected),
            '=' => (function, match_context),
            _ => (context, match_context),
        };
        let paint = |color, text: &[u8]| if text.is_empty() { Vec::new() } else { painted(color, text) };
        let mut first = None;
        if self.has_column && matches!(sign, ':' | '+') {
            let span = self.expression.find(text, 0, Some(sign == ':' && self.line.has("v")), &g.meter)?;
            first = span.map(|span| span.start + 1).or((sign == ':').then_some(1));
        }
        let lead = |skipped: usize| {
            let column = |first| cat!(painted(&self.colors[2], &cat!(first + skipped)), self.separator(sign));
            cat!(head, first.map_or(Vec::new(), column))
        };
        let (only_matches, mut at) = (self.line.has("o"), 0);
        let mut out = if only_matches { Vec::new() } else { lead(0) };
        while (only_matches || !found.is_empty())
            && let Some(span) =
                self.expression.find(text, at, None, &g.meter)?.filter(|span| !span.is_empty())
        {
            let before = if only_matches { lead(at) } else { paint(rest, &text[at..span.start]) };
            at = span.end;
            say!(
                g,
                std::mem::take(&mut out),
                before,
                paint(found, &text[span]),
                if only_matches { "\n" } else { "" }
            );
        }
        if !only_matches {
            say!(g, out, paint(rest, &text[at..]), "\n");
        }
        Ok(())
    }

    async fn show_rows(
        &mut self,
        g: &mut Git,
        name: &[u8],
        lines: &[&[u8]],
        rows: Vec<(usize, char)>,
    ) -> Result<()> {
        let (has_heading, has_name) = (self.line.has("heading"), self.line.last_of(&["h", "H"]) != Some("h"));
        let (has_gaps, mut last) = (self.context != [0, 0] || self.line.has("W"), None);
        for (at, sign) in rows {
            let mut above = Vec::new();
            if last.is_none() && self.has_printed && self.line.has("break") {
                put!(above, "\n");
            } else if has_gaps && last.map_or(self.has_printed, |last| at > last + 1) {
                put!(above, painted(&self.colors[3], b"--"), "\n");
            }
            if has_heading && last.is_none() {
                put!(above, name, "\n");
            }
            (last, self.has_printed) = (Some(at), true);
            let mut head =
                if has_name && !has_heading { cat!(name, self.separator(sign)) } else { Vec::new() };
            if self.has_number {
                put!(head, painted(&self.colors[1], &cat!(at + 1)), self.separator(sign));
            }
            say!(g, above);
            self.show_line(g, &head, lines[at], sign).await?;
        }
        Ok(())
    }

    /// Searches the file `path` of the tree that `label` names, and says whether it counts as a success.
    pub async fn search(&mut self, g: &mut Git, label: &[u8], path: &[u8], text: &[u8]) -> Result<bool> {
        let (line, mut charge) = (self.line, g.meter.charge());
        if self.most == 0 || !line.has("v") && !line.has("L") && !self.expression.may_match(text, &g.meter)? {
            return Ok(false);
        }
        let driver = g.diff_driver(path).await?;
        let is_binary = !line.has("a") && driver.is_binary.unwrap_or_else(|| is_binary(text));
        if is_binary && line.has("I") {
            return Ok(false);
        }
        charge.set(text.find_iter("\n").count().saturating_mul(64))?;
        let lines =
            Vec::from_iter(text.lines_with_terminator().map(|it| it.strip_suffix(b"\n").unwrap_or(it)));
        let (hits, nul) = (self.hits(&lines, &g.meter)?, line.has("z"));
        if hits.is_empty() != line.has("L") || line.has("q") {
            return Ok(hits.is_empty() == line.has("L"));
        }
        let name = if path.is_empty() {
            Vec::new()
        } else {
            relative(path, if self.is_full_name { b"" } else { &g.prefix })
        };
        let name = painted(&self.colors[0], &cat!(label, if nul { name[..].into() } else { g.quote(&name) }));
        let out = if line.has("l") || line.has("L") {
            cat!(name, if nul { "\0" } else { "\n" })
        } else if line.has("c") {
            let has_name = line.last_of(&["h", "H"]) != Some("h");
            cat!(if has_name { cat!(name, self.separator(':')) } else { Vec::new() }, hits.len(), "\n")
        } else if is_binary {
            cat!("Binary file ", name, " matches\n")
        } else {
            let rows = self.rows(&lines, &hits, &driver, &g.meter)?;
            return self.show_rows(g, &name, &lines, rows).await.map(|()| true);
        };
        say!(g, out);
        Ok(true)
    }
}
