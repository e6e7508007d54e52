//! Applying one file's patch to its bytes.

use bstr::ByteSlice;
use hermitsh_engines::diff::Spacing;
use hermitsh_kernel::Metering;

use super::parse::{Hunk, Patch};
use crate::bytes::counted;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::pack::apply_delta;
use crate::store::zlib::Inflated;
use crate::store::{Kind, NULL, parse_id};

#[derive(Clone, Copy)]
pub struct Leeway {
    pub spacing: Spacing,
    /// A hunk without context is not tied to an end of the file.
    pub has_no_context: bool,
    pub verbose: bool,
}

/// A line, and whether a hunk has made or passed over it, after which no other may.
type Row<'a> = (&'a [u8], bool);

fn locate(g: &Git, rows: &[Row], hunk: &Hunk, leeway: Leeway) -> Result<Option<usize>> {
    let wanted = Vec::from_iter(
        hunk.lines.iter().filter(|line| line.0 != b'+').map(|line| leeway.spacing.key(line.1)),
    );
    let Some(last) = rows.len().checked_sub(wanted.len()) else { return Ok(None) };
    let at_start = hunk.starts[0] <= usize::from(!leeway.has_no_context);
    let at_end = !leeway.has_no_context && hunk.lines.last().is_some_and(|line| line.0 != b' ');
    let expected = hunk.starts[1].saturating_sub(1).min(rows.len());
    for at in (0..=rows.len()).flat_map(|distance| [expected + distance, expected.wrapping_sub(distance)]) {
        if at <= last && (at == 0 || !at_start) && (at == last || !at_end) {
            let same = wanted
                .iter()
                .zip(&rows[at..])
                .take_while(|(key, row)| !row.1 && **key == leeway.spacing.key(row.0));
            let (count, bytes) = same.fold((0, 0), |(count, bytes), (key, _)| (count + 1, bytes + key.len()));
            g.meter.spend(1 + count + (bytes + rows.get(at + count).map_or(0, |row| row.0.len())) / 64)?;
            if count == wanted.len() {
                return Ok(Some(at));
            }
        }
    }
    Ok(None)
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

/// The new bytes, or why there are none.
pub async fn patched(
    g: &mut Git,
    patch: &Patch<'_>,
    old: &[u8],
    leeway: Leeway,
) -> Result<Result<Vec<u8>, Vec<u8>>> {
    if patch.blocks.is_some() {
        return binary(g, patch, old).await;
    }
    let mut charge = g.meter.charge();
    charge.set(old.len() + old.find_iter("\n").count() * 2 * size_of::<Row>())?;
    let mut rows: Vec<Row> = old.lines_with_terminator().map(|line| (line, false)).collect();
    for (number, hunk) in (1_usize..).zip(&patch.hunks) {
        let kept = Vec::from_iter(hunk.lines.iter().filter(|line| line.0 != b'+').map(|line| line.1));
        let Some(at) = locate(g, &rows, hunk, leeway)? else {
            if leeway.verbose {
                tell!(g, "error: while searching for:\n", kept.concat());
            }
            return Ok(Err(cat!(
                "patch failed: ",
                patch.names[0].as_deref().unwrap_or(patch.name()),
                ":",
                hunk.starts[0]
            )));
        };
        let expected = hunk.starts[1].saturating_sub(1);
        if leeway.verbose && at != expected {
            tell!(
                g,
                "Hunk #",
                number,
                " succeeded at ",
                at + 1,
                " (offset ",
                if at < expected { "-" } else { "" },
                counted(at.abs_diff(expected), "line"),
                ")."
            );
        }
        let (mut new, mut next) = (Vec::new(), at);
        for &(sign, text, _) in &hunk.lines {
            new.extend((sign != b'-').then(|| (if sign == b'+' { text } else { rows[next].0 }, true)));
            next += usize::from(sign != b'+');
        }
        g.p.work(rows.len() / 16).await;
        rows.splice(at..next, new);
    }
    Ok(Ok(rows.iter().flat_map(|row| row.0).copied().collect()))
}
