//! The format language of `hexdump -e`, in which its built-in displays are written too.

use bstr::ByteSlice;
use hermitsh_engines::printf::Spec;
use hermitsh_engines::{Metering, Stop};

use crate::textutils::od::format::{CONTROL_NAMES, escaped_character};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// `%_a`
    Address,
    /// `%_A`, which is shown once, after all input.
    FinalAddress,
    Signed,
    Unsigned,
    Float,
    Byte,
    String,
    /// `%_c`
    Escaped,
    /// `%_p`
    Printable,
    /// `%_u`
    Named,
}

enum Piece {
    Text(Vec<u8>),
    Conversion { spec: Spec, kind: Kind, size: usize },
}

/// `count/size "format"`
struct Unit {
    count: Option<usize>,
    pieces: Vec<Piece>,
}

impl Unit {
    fn size(&self) -> usize {
        let sizes = self
            .pieces
            .iter()
            .map(|piece| if let Piece::Conversion { size, .. } = piece { *size } else { 0 });
        sizes.fold(0, usize::saturating_add)
    }

    fn is_final(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Conversion { kind: Kind::FinalAddress, .. }))
    }
}

/// Format strings, each of which is applied to every block of input.
#[derive(Default)]
pub struct Formats(Vec<Vec<Unit>>);

fn size_of_units(units: &[Unit]) -> usize {
    units
        .iter()
        .map(|unit| unit.size().saturating_mul(unit.count.unwrap_or(1)))
        .fold(0, usize::saturating_add)
}

impl Formats {
    pub fn add(&mut self, format: &[u8]) -> Result<(), String> {
        let malformed = || format!("bad format {{{}}}", format.as_bstr());
        let (mut units, mut rest) = (Vec::new(), format.trim_ascii_start());
        while !rest.is_empty() {
            let count = number(&mut rest);
            rest = rest.strip_prefix(b"/").unwrap_or(rest).trim_ascii_start();
            let size = number(&mut rest);
            let (text, tail) =
                rest.strip_prefix(b"\"").and_then(|rest| rest.split_once_str("\"")).ok_or_else(malformed)?;
            units.push(Unit { count, pieces: pieces(&unescape(text), size.filter(|size| *size > 0))? });
            rest = tail.trim_ascii_start();
        }
        self.0.push(units);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the size of a block. A last unit without a count repeats to fill it.
    pub fn settle(&mut self) -> usize {
        let block = self.0.iter().map(|units| size_of_units(units)).max().unwrap_or(0);
        for units in &mut self.0 {
            let spare = block - size_of_units(units);
            if let Some(last) = units.last_mut().filter(|last| last.count.is_none() && last.size() > 0) {
                last.count = Some(1 + spare / last.size());
            }
        }
        block
    }

    pub fn show(
        &self,
        block: &[u8],
        address: u64,
        out: &mut Vec<u8>,
        meter: &dyn Metering,
    ) -> Result<(), Stop> {
        for units in &self.0 {
            let mut offset = 0;
            for unit in units.iter().take_while(|unit| !unit.is_final()) {
                let count = unit.count.unwrap_or(1);
                for round in 1..=count {
                    meter.spend(1 + unit.pieces.len())?;
                    let data = block.get(offset..).unwrap_or_default();
                    show_unit(unit, Some(data), address.saturating_add(offset as u64), out, meter)?;
                    offset = offset.saturating_add(unit.size());
                    let ends_in_text = matches!(unit.pieces.last(), Some(Piece::Text(_)));
                    if round == count && count > 1 && ends_in_text {
                        out.pop_if(|last| last.is_ascii_whitespace());
                    }
                }
            }
        }
        Ok(())
    }

    pub fn show_end(&self, address: u64, out: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        let last = self.0.iter().flatten().rfind(|unit| unit.is_final());
        last.map_or(Ok(()), |unit| show_unit(unit, None, address, out, meter))
    }
}

/// Conversions past the end of `data` leave blanks. There is no data for the final address.
fn show_unit(
    unit: &Unit,
    mut data: Option<&[u8]>,
    mut address: u64,
    out: &mut Vec<u8>,
    meter: &dyn Metering,
) -> Result<(), Stop> {
    for piece in &unit.pieces {
        match (piece, data) {
            (Piece::Text(text), _) => {
                meter.admit(out.len() + text.len())?;
                out.extend_from_slice(text);
            }
            (Piece::Conversion { spec, .. }, Some([])) => spec.bytes(b"", out, meter)?,
            (Piece::Conversion { spec, kind: Kind::Address | Kind::FinalAddress, .. }, _) => {
                spec.unsigned(address, out, meter)?;
            }
            (Piece::Conversion { spec, kind, size }, Some(bytes)) => {
                let (datum, rest) = bytes.split_at(bytes.len().min(*size));
                convert(spec, *kind, *size, datum, out, meter)?;
                (data, address) = (Some(rest), address.saturating_add(*size as u64));
            }
            (Piece::Conversion { .. }, None) => {}
        }
    }
    Ok(())
}

fn convert(
    spec: &Spec,
    kind: Kind,
    size: usize,
    datum: &[u8],
    out: &mut Vec<u8>,
    meter: &dyn Metering,
) -> Result<(), Stop> {
    let value = datum.iter().rev().fold(0_u64, |sum, byte| sum << 8 | u64::from(*byte));
    let byte = value as u8;
    let mut text = Vec::new();
    match (kind, byte) {
        (Kind::Signed, _) => {
            return spec.signed((value << (64 - 8 * size)) as i64 >> (64 - 8 * size), out, meter);
        }
        (Kind::Unsigned, _) => return spec.unsigned(value, out, meter),
        (Kind::Float, _) if size == 4 => return spec.float(f32::from_bits(value as u32).into(), out, meter),
        (Kind::Float, _) => return spec.float(f64::from_bits(value), out, meter),
        (Kind::String, _) => return spec.bytes(datum.split_str("\0").next().unwrap_or_default(), out, meter),
        (Kind::Escaped, _) => escaped_character(byte, &mut text),
        (Kind::Named, b'\n') => text.extend(b"lf"),
        (Kind::Named, ..b' ') => text.extend(CONTROL_NAMES[usize::from(byte)].bytes()),
        (Kind::Named, 0x7f) => text.extend(b"del"),
        (Kind::Named, 0x80..) => text.extend(format!("{byte:x}").bytes()),
        (Kind::Printable, ..b' ' | 0x7f..) => text.push(b'.'),
        _ => text.push(byte),
    }
    spec.bytes(&text, out, meter)
}

fn number(rest: &mut &[u8]) -> Option<usize> {
    let (digits, tail) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    *rest = tail.trim_ascii_start();
    digits.to_str_lossy().parse().ok()
}

fn unescape(text: &[u8]) -> Vec<u8> {
    let mut bytes = text.iter().copied();
    let decode = |letter: u8| b"abtnvfr".find_byte(letter).map_or(letter, |index| 7 + index as u8);
    std::iter::from_fn(|| {
        bytes.next().map(|byte| if byte == b'\\' { bytes.next().map_or(byte, decode) } else { byte })
    })
    .collect()
}

fn pieces(mut text: &[u8], given_size: Option<usize>) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    while let Some((before, directive)) = text.split_once_str("%") {
        pieces.extend((!before.is_empty()).then(|| Piece::Text(before.to_vec())));
        let (mut spec, length) = Spec::parse(directive);
        let (kind, extra) = match (spec.conversion, &directive[length..]) {
            (b'_', [b'a', b'd' | b'o' | b'x', ..]) => (Kind::Address, 2),
            (b'_', [b'A', b'd' | b'o' | b'x', ..]) => (Kind::FinalAddress, 2),
            (b'_', [b'c', ..]) => (Kind::Escaped, 1),
            (b'_', [b'p', ..]) => (Kind::Printable, 1),
            (b'_', [b'u', ..]) => (Kind::Named, 1),
            (b'd' | b'i', _) => (Kind::Signed, 0),
            (b'o' | b'u' | b'x' | b'X', _) => (Kind::Unsigned, 0),
            (b'e' | b'E' | b'f' | b'g' | b'G', _) => (Kind::Float, 0),
            (b'c', _) => (Kind::Byte, 0),
            (b's', _) => (Kind::String, 0),
            (other, _) => return Err(format!("bad conversion character %{}", char::from(other))),
        };
        let size = match (kind, given_size) {
            (Kind::Address | Kind::FinalAddress, _) => 0,
            (Kind::String, size) => {
                size.or(spec.precision).ok_or("%s requires a precision or a byte count")?
            }
            (Kind::Signed | Kind::Unsigned, None | Some(1 | 2 | 4 | 8)) => given_size.unwrap_or(4),
            (Kind::Float, None | Some(4 | 8)) => given_size.unwrap_or(8),
            (Kind::Byte | Kind::Escaped | Kind::Printable | Kind::Named, None | Some(1)) => 1,
            _ => {
                return Err(format!(
                    "bad byte count for conversion character {}",
                    directive[length - 1..length + extra].as_bstr()
                ));
            }
        };
        spec.conversion = directive[length + extra - 1];
        pieces.push(Piece::Conversion { spec, kind, size });
        text = &directive[length + extra..];
    }
    pieces.extend((!text.is_empty()).then(|| Piece::Text(text.to_vec())));
    let readers = pieces.iter().filter(|piece| matches!(piece, Piece::Conversion { size: 1.., .. })).count();
    if given_size.is_some() && readers > 1 {
        return Err("byte count with multiple conversion characters".into());
    }
    Ok(pieces)
}
