//! Lists such as `1,3-5,7-`, which select bytes or fields for `cut` and `numfmt`.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::quote;

/// What a list counts, which words its errors.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Bytes,
    Fields,
}

/// Sorted and disjoint, counting from 0. Ranges that only touch stay apart, for `--output-delimiter`.
pub struct Ranges(pub Vec<Range<usize>>);

impl Ranges {
    pub fn parse(list: &[u8], unit: Unit) -> Result<Self, String> {
        let items = list.split(|byte| matches!(byte, b',' | b' ' | b'\t'));
        let mut ranges = items.map(|item| range(item, unit)).collect::<Result<Vec<_>, _>>()?;
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        Ok(Self(ranges))
    }

    pub fn complement(&self) -> Self {
        let starts = [0].into_iter().chain(self.0.iter().map(|range| range.end));
        let ends = self.0.iter().map(|range| range.start).chain([usize::MAX]);
        Self(starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty()).collect())
    }

    pub fn contains(&self, index: usize) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end <= index))
            .is_some_and(|range| range.start <= index)
    }
}

fn range(item: &[u8], unit: Unit) -> Result<Range<usize>, String> {
    let by_unit =
        |bytes: &'static str, fields: &'static str| if unit == Unit::Bytes { bytes } else { fields };
    if let Some(stray) = item.find_not_byteset(b"0123456789-") {
        let what = by_unit("byte/character position", "field value");
        return Err(format!("invalid {what} {}", quote::curly(&item[stray..])));
    }
    let number = |digits: &[u8], omitted: usize| match digits.to_str_lossy().parse::<u64>() {
        _ if digits.is_empty() => Ok(omitted),
        Ok(number) if number < u64::MAX => Ok(usize::try_from(number).unwrap_or(usize::MAX)),
        _ => Err(format!(
            "{} {} is too large",
            by_unit("byte/character offset", "field number"),
            quote::curly(digits)
        )),
    };
    let (first, last) = match item.split_once_str("-") {
        Some((b"", b"")) => return Err("invalid range with no endpoint: -".into()),
        Some((_, last)) if last.contains(&b'-') => {
            return Err(format!("invalid {} range", by_unit("byte or character", "field")));
        }
        Some((first, last)) => (number(first, 1)?, number(last, usize::MAX)?),
        None => (number(item, 0)?, number(item, 0)?),
    };
    match first {
        0 => Err(format!("{} are numbered from 1", by_unit("byte/character positions", "fields"))),
        _ if last < first => Err("invalid decreasing range".into()),
        _ => Ok(first - 1..last),
    }
}
