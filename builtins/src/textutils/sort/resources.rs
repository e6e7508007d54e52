//! The options that bound what `sort` may use: `-S`, `--batch-size` and `--parallel`.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Process, Result};

use crate::common::size::{self, split_number};
use crate::textutils::inputs::clamp;

/// A smaller buffer would make a temporary file of nearly every line.
const LEAST_BUFFER: usize = 1024;

const UNITS: &[u8] = b"kKmMgGtTPEZY";

/// How many bytes the lines in memory may take. Of several sizes the largest counts, as in GNU.
pub fn buffer_size(p: &Process, args: &Args) -> Result<usize> {
    let mut largest = None;
    for text in args.values("buffer-size") {
        let (digits, suffix) = split_number(text);
        let unit = match suffix {
            _ if digits.is_empty() && !matches!(text, [letter] if UNITS.contains(letter)) => {
                return Err(complaint("invalid -S argument", text, ""));
            }
            b"" => Some(1024),
            b"b" => Some(1),
            b"%" => Some(p.limits().memory as u64 / 100),
            [letter] if UNITS.contains(letter) => size::parse(&[letter.to_ascii_uppercase()]).ok(),
            _ => return Err(complaint("invalid suffix in -S argument", text, "")),
        };
        let count = if digits.is_empty() { Some(1) } else { size::parse(digits).ok() };
        let bytes = count.zip(unit).and_then(|(count, unit)| count.checked_mul(unit));
        largest = largest.max(Some(bytes.ok_or_else(|| complaint("-S argument", text, " too large"))?));
    }
    Ok(largest.map_or(usize::MAX, |bytes| clamp(bytes).max(LEAST_BUFFER)))
}

/// `--parallel` gives the most threads to use, and our one thread is within any number that is valid.
pub fn check_threads(args: &Args) -> Result<()> {
    args.values("parallel").try_for_each(|text| match split_number(text) {
        ([], _) => Err(complaint("invalid --parallel argument", text, "")),
        (_, [_, ..]) => Err(complaint("invalid suffix in --parallel argument", text, "")),
        (digits, _) if size::parse(digits) == Ok(0) => Err(Error::new("number in parallel must be nonzero")),
        _ => Ok(()),
    })
}

/// How many runs are merged at a time.
pub fn batch_size(args: &Args) -> Result<usize> {
    let Some(text) = args.value("batch-size") else { return Ok(16) };
    match split_number(text) {
        ([], _) => Err(complaint("invalid --batch-size argument", text, "")),
        (_, [_, ..]) => Err(complaint("invalid suffix in --batch-size argument", text, "")),
        (digits, _) => match size::parse(digits).ok().filter(|size| u32::try_from(*size).is_ok()) {
            None => Err(complaint("--batch-size argument", text, " too large")),
            Some(size @ 2..) => Ok(clamp(size)),
            Some(_) => {
                let (text, least) = (quote::curly(text), quote::curly(b"2"));
                Err(Error::new(format!(
                    "invalid --batch-size argument {text}\nsort: minimum --batch-size argument is {least}"
                )))
            }
        },
    }
}

fn complaint(before: &str, text: &[u8], after: &str) -> Error {
    Error::new(format!("{before} '{}'{after}", String::from_utf8_lossy(text)))
}
