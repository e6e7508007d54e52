//! `xxd -r`: turn a dump back into bytes.

use std::io::SeekFrom;

use hermitsh_kernel::{Error, Input, Process, Result};

use super::unreadable;
use crate::textutils::emit::repeat;
use crate::textutils::inputs::clamp;

fn digit(byte: u8) -> Option<u8> {
    char::from(byte).to_digit(16).map(|value| value as u8)
}

/// `columns` is `None` for a plain dump, which has no offsets. `base` is added to each offset.
pub async fn run(p: &mut Process, input: &mut Input, columns: Option<usize>, base: i64) -> Result<()> {
    let (mut position, mut plain) = (0, Plain::default());
    if columns.is_none() {
        move_to(p, &mut position, base).await?;
    }
    while let Some(line) = input.next_line(p).await.map_err(unreadable)? {
        let Some(columns) = columns else {
            plain.line(line, p.out());
            p.drain().await?;
            continue;
        };
        let line = &line[line.iter().take_while(|byte| digit(**byte).is_none()).count()..];
        let (offset, rest) = line.split_at(line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
        // Without -p, a plain dump is all offset, and must not become gigabytes of zeros.
        if offset.is_empty() || rest.iter().all(|byte| b"\r\n".contains(byte)) {
            continue;
        }
        let offset = offset
            .iter()
            .filter_map(|byte| digit(*byte))
            .fold(0_i64, |sum, value| sum << 4 | i64::from(value));
        move_to(p, &mut position, base.saturating_add(offset)).await?;
        let bytes = dump_line(rest, columns);
        position += bytes.len() as u64;
        p.write(&bytes).await?;
    }
    Ok(())
}

/// What carries over from one line of a plain dump to the next.
#[derive(Default)]
struct Plain {
    high: Option<u8>,
    /// How many characters in a row were no digits, where a whole byte counts as one. `None` until a digit starts it.
    strays: Option<u8>,
}

impl Plain {
    /// White space may come anywhere, even within a byte. Anything else that is no digit breaks a pair, and a few of
    /// those end the line: `0x41,0x42` is two bytes, but `\x41\x42` is one.
    fn line(&mut self, line: &[u8], out: &mut Vec<u8>) {
        for &byte in line.iter().filter(|byte| !b" \t\r\n".contains(byte)) {
            (self.high, self.strays) = match (self.high, digit(byte)) {
                (Some(high), Some(low)) => {
                    out.push(high << 4 | low);
                    (None, Some(1))
                }
                (None, Some(high)) => (Some(high), Some(0)),
                (_, None) => (None, self.strays.map(|count| count + 1)),
            };
            if self.strays.take_if(|count| *count == 3).is_some() {
                return;
            }
        }
    }
}

/// The bytes end at the last column, or where two characters in a row are not digits.
fn dump_line(text: &[u8], columns: usize) -> Vec<u8> {
    let (mut bytes, mut high, mut strays) = (Vec::new(), None, 0);
    for byte in text {
        strays = if byte.is_ascii_hexdigit() { 0 } else { strays + 1 };
        match (high.take(), digit(*byte)) {
            (Some(high), Some(low)) => {
                bytes.push(high << 4 | low);
                strays = 1;
            }
            (_, value) => high = value,
        }
        if strays >= 3 || bytes.len() == columns {
            break;
        }
    }
    bytes
}

/// Seeks in a file; in a pipe, fills the gap with zeros.
async fn move_to(p: &mut Process, position: &mut u64, target: i64) -> Result<()> {
    let backwards = || Error::new("Sorry, cannot seek backwards.").with_status(5);
    let target = u64::try_from(target).map_err(|_| backwards())?;
    if target != *position {
        p.flush().await?;
        if p.fd(1)?.seek(p, SeekFrom::Current(target.wrapping_sub(*position) as i64)).await.is_err() {
            repeat(p, 0, clamp(target.checked_sub(*position).ok_or_else(backwards)?)).await?;
        }
        *position = target;
    }
    Ok(())
}
