//! Tools that find the differences between files, and apply them.

mod cmp;
mod diff;
mod patch;

use hermitsh_kernel::{Charge, Error, Meter, Metering, Stop, Tool, tool};

pub const TOOLS: &[Tool] = &[tool!(cmp), tool!(diff), tool!(patch)];

/// The lines of `text` with their newlines. Each is charged `line_cost` bytes, for this table and the caller's.
async fn split_lines<'a>(
    text: &'a [u8],
    line_cost: usize,
    charge: &mut Charge,
    meter: &Meter,
) -> Result<Vec<&'a [u8]>, Stop> {
    let mut count = 1_usize;
    for block in text.chunks(1 << 16) {
        count += memchr::memchr_iter(b'\n', block).count();
        meter.spend(block.len() / 64)?;
    }
    charge.grow(count.saturating_mul(line_cost))?;
    let mut lines = Vec::with_capacity(count);
    for line in bstr::ByteSlice::lines_with_terminator(text) {
        lines.push(line);
        meter.tick(cost(line)).await;
    }
    Ok(lines)
}

/// The work of one pass over a line.
fn cost(line: &[u8]) -> usize {
    1 + line.len() / 64
}

/// Diffutils' complaint about anything but the right number of operands.
fn operand_error(name: &str, operands: &[Vec<u8>], most: usize) -> Error {
    let (problem, word) = match operands.get(most) {
        Some(extra) => ("extra operand", &extra[..]),
        None => ("missing operand after", operands.last().map_or(name.as_bytes(), Vec::as_slice)),
    };
    Error::usage([problem.as_bytes(), b" '", word, b"'"].concat())
}
