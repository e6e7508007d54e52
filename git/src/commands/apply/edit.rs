//! Applying one file's patch to its bytes.

use std::borrow::Cow;

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use super::parse::{Hunk, Patch};
use super::{Action, Settings};
use crate::bytes::counted;
use crate::diff::whitespace::{BLANK_AT_EOF, Rule, is_blank};
use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::pack::apply_delta;
use crate::store::zlib::Inflated;
use crate::store::{Kind, NULL, parse_id};

/// A line, and whether a hunk has made or passed over it, after which no other may.
type Row<'a> = (Cow<'a, [u8]>, bool);

/// A file's lines while hunks are applied to them.
struct Text<'a, 'b> {
    rows: Vec<Row<'a>>,
    settings: &'b Settings,
    rule: Rule,
}

/// Where a hunk fits, and how many lines of its context at each end were given up for that.
struct Place {
    at: usize,
    dropped: [usize; 2],
}

impl<'a> Text<'a, '_> {
    fn is_same(&self, wanted: &[u8], found: &[u8]) -> bool {
        let spacing = self.settings.spacing;
        wanted == found
            || spacing.key(wanted) == spacing.key(found)
            || self.settings.action == Action::Fix && self.rule.fixed(wanted) == self.rule.fixed(found)
    }

    /// The place nearest to the `expected` one that has these lines. They may be `tied` to either end of the file.
    fn search(&self, g: &Git, wanted: &[&[u8]], expected: usize, tied: [bool; 2]) -> Result<Option<usize>> {
        // Blank lines at the end of the file may have been mended away already.
        let may_lack = self.settings.action == Action::Fix && self.rule.has(BLANK_AT_EOF);
        let needed = wanted
            .iter()
            .rposition(|line| !may_lack || !is_blank(line))
            .map_or(wanted.len(), |last| last + 1);
        let (len, expected) = (self.rows.len(), expected.min(self.rows.len()));
        for at in (0..=len).flat_map(|distance| [expected + distance, expected.wrapping_sub(distance)]) {
            if at <= len
                && at + needed <= len
                && (at == 0 || !tied[0])
                && (at + wanted.len() >= len || !tied[1])
            {
                let same = wanted
                    .iter()
                    .zip(&self.rows[at..])
                    .take_while(|(line, row)| !row.1 && self.is_same(line, &row.0));
                let (count, bytes) =
                    same.fold((0, 0), |(count, bytes), (line, _)| (count + 1, bytes + line.len()));
                let next = wanted
                    .get(count)
                    .zip(self.rows.get(at + count))
                    .map_or(0, |(line, row)| line.len() + row.0.len());
                g.meter.spend(1 + count + (bytes + next) / 64)?;
                if count == wanted.len().min(len - at) {
                    return Ok(Some(at));
                }
            }
        }
        Ok(None)
    }

    fn locate(&self, g: &Git, hunk: &Hunk, wanted: &[&[u8]]) -> Result<Option<Place>> {
        let (context, has_context, mut dropped) = (hunk.context(), !self.settings.has_no_context, [0; 2]);
        let mut tied = [hunk.starts[0] <= usize::from(has_context), has_context && context[1] == 0];
        loop {
            let expected = hunk.starts[1].saturating_sub(1 + dropped[0]);
            if let Some(at) =
                self.search(g, &wanted[dropped[0]..wanted.len() - dropped[1]], expected, tied)?
            {
                return Ok(Some(Place { at, dropped }));
            }
            let [before, after] = [context[0] - dropped[0], context[1] - dropped[1]];
            if before.max(after) <= self.settings.least_context
                || dropped[0] + dropped[1] + 2 > hunk.lines.len()
            {
                return Ok(None);
            } else if std::mem::take(&mut tied) == [false; 2] {
                dropped =
                    [dropped[0] + usize::from(before >= after), dropped[1] + usize::from(after >= before)];
            }
        }
    }

    /// Applies a hunk. If it adds blank lines at the end of the file, this gives where the first is in the patch.
    fn splice(&mut self, hunk: &Hunk<'a>, Place { at, dropped }: Place) -> Option<usize> {
        let (lines, fixes) =
            (&hunk.lines[dropped[0]..hunk.lines.len() - dropped[1]], self.settings.action == Action::Fix);
        // Context that only fits once it is mended is left mended.
        let mut old = (at..).zip(lines.iter().filter(|line| line.0 != b'+'));
        let is_exact = old.all(|(at, line)| self.rows.get(at).is_some_and(|row| *row.0 == *line.1));
        let mends_context = fixes && self.settings.spacing == Default::default() && !is_exact;
        let (mut new, mut next) = (Vec::new(), at);
        for &(sign, text, _) in lines {
            let row = match (sign, self.rows.get(next)) {
                (b'+', _) if self.settings.adds => {
                    Some(if fixes { self.rule.fixed(text).into() } else { text.into() })
                }
                (b' ', Some(row)) if !mends_context => Some(row.0.clone()),
                (b' ', _) => Some(if mends_context { self.rule.fixed(text).into() } else { text.into() }),
                _ => None,
            };
            new.extend(row.map(|row| (row, !self.settings.may_overlap)));
            next += usize::from(sign != b'+');
        }
        let checks_end =
            next >= self.rows.len() && self.rule.has(BLANK_AT_EOF) && self.settings.action != Action::Ignore;
        let last = lines.iter().rev().take_while(|line| checks_end && line.0 != b'-' && is_blank(line.1));
        let blanks = last.filter(|line| line.0 == b'+' && self.settings.adds);
        new.truncate(new.len() - if fixes { blanks.clone().count() } else { 0 });
        self.rows.splice(at..next.min(self.rows.len()), new);
        blanks.last().map(|line| line.2)
    }
}

async fn binary(g: &mut Git, patch: &Patch<'_>, old: &[u8]) -> Result<Result<Vec<u8>, Vec<u8>>> {
    let Some((before, after)) = parse_id(patch.ids[0]).zip(parse_id(patch.ids[1])) else {
        return Ok(Err(cat!("cannot apply binary patch to '", patch.name(), "' without full index line")));
    };
    let found = g.hash(Kind::Blob, old)?;
    if before != NULL && before != found {
        return Ok(Err(cat!(
            "the patch applies to '",
            patch.name(),
            "' (",
            found,
            "), which does not match the current contents."
        )));
    } else if after == NULL {
        return Ok(Ok(Vec::new()));
    } else if g.has_object(after).await?
        && let Some((Kind::Blob, bytes)) = g.try_object(after).await?
    {
        g.check_readable(&cat!(after), after, &bytes).await?;
        return Ok(Ok(bytes.to_vec()));
    }
    let Some([Some(block), _]) = &patch.blocks else {
        return Ok(Err(cat!("missing binary patch data for '", patch.name(), "'")));
    };
    let new = match Inflated::new(&block.deflated).exactly(block.size, &g.meter)? {
        Some(delta) if block.is_delta => apply_delta(old, &delta, &g.meter)?,
        literal => literal,
    };
    Ok(match new {
        Some(new) if g.hash(Kind::Blob, &new)? == after => Ok(new),
        _ => Err(cat!("binary patch does not apply to '", patch.name(), "'")),
    })
}

/// The new bytes, unless the patch does not apply. What there is to say goes to `log`.
pub async fn patched(
    g: &mut Git,
    patch: &mut Patch<'_>,
    old: &[u8],
    settings: &Settings,
    log: &mut Vec<u8>,
) -> Result<Option<Data>> {
    if patch.blocks.is_some() {
        let new = Box::pin(binary(g, patch, old)).await?.inspect_err(|why| put!(*log, "error: ", why, "\n"));
        return new.ok().map(|new| Data::new(new, &g.meter)).transpose();
    }
    let mut charge = g.meter.charge();
    let added = patch
        .hunks
        .iter()
        .map(|hunk| hunk.source.iter().map(|line| line.len()).sum::<usize>())
        .sum::<usize>();
    let mended =
        if settings.action == Action::Fix { added.saturating_mul(2 * patch.rule.tab_width) } else { 0 };
    charge.set((old.len() + old.find_iter("\n").count() * 2 * size_of::<Row>()).saturating_add(mended))?;
    let rows = old.lines_with_terminator().map(|line| (line.into(), false)).collect();
    let (mut text, name) = (
        Text { rows, settings, rule: patch.rule },
        patch.names[0].as_deref().unwrap_or(patch.name()).to_vec(),
    );
    for (number, hunk) in (1_usize..).zip(&mut patch.hunks) {
        let wanted = Vec::from_iter(hunk.lines.iter().filter(|line| line.0 != b'+').map(|line| line.1));
        g.p.work(text.rows.len() / 16).await;
        let Some(place) = text.locate(g, hunk, &wanted)? else {
            if settings.verbose {
                put!(*log, "error: while searching for:\n", wanted.concat(), "\n");
            }
            put!(*log, "error: patch failed: ", name, ":", hunk.starts[0], "\n");
            hunk.is_rejected = settings.rejects;
            if settings.rejects { continue } else { return Ok(None) }
        };
        let (at, expected) =
            (place.at as i64, hunk.starts[1].saturating_sub(1) as i64 - place.dropped[0] as i64);
        if settings.verbose && at != expected {
            let sign = if (at < expected) != settings.reverses { "-" } else { "" };
            put!(
                *log,
                "Hunk #",
                number,
                " succeeded at ",
                at + 1,
                " (offset ",
                sign,
                counted(at.abs_diff(expected) as usize, "line"),
                ").\n"
            );
        }
        if place.dropped != [0; 2] {
            let [before, after] = [0, 1].map(|end| hunk.context()[end] - place.dropped[end]);
            put!(*log, "Context reduced to (", before, "/", after, ") to apply fragment at ", at + 1, "\n");
        }
        patch.blank_at_end = text.splice(hunk, place).or(patch.blank_at_end);
    }
    Data::new(text.rows.iter().flat_map(|row| &*row.0).copied().collect(), &g.meter).map(Some)
}
