//! The built-in functions on numbers.

use super::{Machine, Result, fatal};
use crate::names::Builtin;
use crate::number;

impl Machine<'_> {
    /// Calls a function whose arguments begin at `first` on the stack.
    pub(super) fn math(&mut self, builtin: Builtin, first: usize) -> Result<f64> {
        let Some(argument) = self.stack.get(first) else { return Ok(self.random.next()) };
        let (x, name) = (argument.number(self.notation), builtin.name());
        Ok(match builtin {
            Builtin::Int => x.trunc(),
            Builtin::Sin => x.sin(),
            Builtin::Cos => x.cos(),
            Builtin::Atan2 => x.atan2(self.peek(0).number(self.notation)),
            Builtin::Log | Builtin::Sqrt if x < 0.0 => {
                self.warn(format!("{name}: received negative argument {x}"));
                -f64::NAN
            }
            Builtin::Log => x.ln(),
            Builtin::Sqrt => x.sqrt(),
            Builtin::Exp => {
                if x.is_finite() && matches!(x.exp(), 0.0 | f64::INFINITY) {
                    self.warn(format!("exp: argument {x} is out of range"));
                }
                x.exp()
            }
            Builtin::Strtonum => match argument.string() {
                Some(text) if text.starts_with(b"0") => number::literal(text).0,
                _ => x,
            },
            _ => self.bitwise(builtin, first)?,
        })
    }

    fn bitwise(&self, builtin: Builtin, first: usize) -> Result<f64> {
        let mut result: Option<u64> = None;
        for (index, argument) in self.stack[first..].iter().enumerate() {
            let value = argument.number(self.notation);
            if value < 0.0 {
                return fatal(format!(
                    "{}: argument {} negative value {value} is not allowed",
                    builtin.name(),
                    index + 1
                ));
            }
            let bits = value as u64;
            result = Some(result.map_or(bits, |so_far| match builtin {
                Builtin::And => so_far & bits,
                Builtin::Or => so_far | bits,
                Builtin::Lshift => so_far.wrapping_shl(bits as u32),
                Builtin::Rshift => so_far.wrapping_shr(bits as u32),
                _ => so_far ^ bits,
            }));
        }
        let bits = result.map_or(0, |bits| if builtin == Builtin::Compl { !bits } else { bits });
        // gawk drops the leading bits that a double has no room for, rather than round the last.
        let room = (f64::MANTISSA_DIGITS + bits.trailing_zeros()).min(64);
        Ok((bits & (u64::MAX >> (64 - room))) as f64)
    }
}
