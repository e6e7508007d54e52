//! The sets of `tr`: ranges, escapes, classes and repeats.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Error, Metering};

#[derive(Clone, Copy)]
pub enum Class {
    Upper,
    Lower,
    Other(fn(&u8) -> bool),
}

#[derive(Clone, Copy)]
pub enum Element {
    Range(u8, u8),
    Class(Class),
    /// `[=c=]`
    Equivalent(u8),
    /// `[c*n]`
    Repeat(u8, u64),
    /// `[c*]`
    Fill(u8),
}

impl Element {
    fn contains(self, byte: u8) -> bool {
        match self {
            Self::Range(first, last) => (first..=last).contains(&byte),
            Self::Class(Class::Upper) => byte.is_ascii_uppercase(),
            Self::Class(Class::Lower) => byte.is_ascii_lowercase(),
            Self::Class(Class::Other(test)) => test(&byte),
            Self::Equivalent(only) | Self::Repeat(only, _) | Self::Fill(only) => byte == only,
        }
    }

    /// The bytes in order, each with how often it repeats. A fill has no length of its own.
    pub fn runs(self) -> impl Iterator<Item = (u8, u64)> {
        let (candidates, count) = match self {
            Self::Range(first, last) => (first..=last, 1),
            Self::Class(_) => (0..=127, 1),
            Self::Equivalent(only) => (only..=only, 1),
            Self::Repeat(only, count) => (only..=only, count),
            Self::Fill(only) => (only..=only, 0),
        };
        candidates.filter(move |byte| count > 0 && self.contains(*byte)).map(move |byte| (byte, count))
    }

    pub fn length(self) -> u64 {
        match self {
            Self::Range(first, last) => u64::from(last - first) + 1,
            _ => self.runs().map(|(_, count)| count).sum(),
        }
    }
}

pub struct Set(pub Vec<Element>);

/// A byte of the operand, and whether a backslash took away its meaning.
type Symbol = (u8, bool);

impl Set {
    pub fn parse(operand: &[u8], warnings: &mut Vec<String>, meter: &dyn Metering) -> Result<Self, Error> {
        meter.admit(operand.len().saturating_mul(2 * size_of::<Element>()))?;
        let symbols = unescape(operand, warnings);
        let mut rest = &symbols[..];
        let mut elements = Vec::new();
        while let Some(&(first, _)) = rest.first() {
            meter.spend(if first == b'[' { 1 + rest.len() / 16 } else { 1 })?;
            let (element, length) = match (bracketed(rest).map_err(Error::new)?, rest) {
                (Some(found), _) => found,
                (None, &[_, (b'-', false), (last, _), ..]) if last < first => {
                    let range = quote::c_escaped(&[first, b'-', last], &[]);
                    return Err(Error::new(format!(
                        "range-endpoints of '{range}' are in reverse collating sequence order"
                    )));
                }
                (None, &[_, (b'-', false), (last, _), ..]) => (Element::Range(first, last), 3),
                (None, _) => (Element::Range(first, first), 1),
            };
            elements.push(element);
            rest = &rest[length..];
        }
        Ok(Self(elements))
    }

    pub fn runs(&self) -> impl Iterator<Item = (u8, u64)> {
        self.0.iter().flat_map(|element| element.runs())
    }

    pub fn length(&self) -> u64 {
        self.0.iter().fold(0, |sum, element| sum.saturating_add(element.length()))
    }

    pub fn members(&self) -> [bool; 256] {
        let mut members = [false; 256];
        self.runs().for_each(|(byte, _)| members[usize::from(byte)] = true);
        members
    }

    pub fn complement(&self) -> Self {
        let members = self.members();
        Self(
            (0..=255)
                .filter(|byte| !members[usize::from(*byte)])
                .map(|byte| Element::Range(byte, byte))
                .collect(),
        )
    }

    pub fn count(&self, test: impl Fn(&Element) -> bool) -> usize {
        self.0.iter().filter(|element| test(element)).count()
    }

    /// The positions at which `[:upper:]` and `[:lower:]` begin.
    pub fn case_positions(&self) -> Vec<u64> {
        let (mut positions, mut position) = (Vec::new(), 0_u64);
        for element in &self.0 {
            if matches!(element, Element::Class(Class::Upper | Class::Lower)) {
                positions.push(position);
            }
            position = position.saturating_add(element.length());
        }
        positions
    }
}

fn unescape(mut text: &[u8], warnings: &mut Vec<String>) -> Vec<Symbol> {
    let mut symbols = Vec::with_capacity(text.len());
    loop {
        let (symbol, length) = match *text {
            [] => return symbols,
            [b'\\'] => {
                warnings.push("warning: an unescaped backslash at end of string is not portable".into());
                ((b'\\', false), 1)
            }
            [b'\\', a @ b'4'..=b'7', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                let [x, y, z] = [a, b, c].map(char::from);
                warnings.push(format!(
                    "warning: the ambiguous octal escape \\{x}{y}{z} is being\n\
                     \tinterpreted as the 2-byte sequence \\0{x}{y}, {z}"
                ));
                (((a - b'0') * 8 + (b - b'0'), true), 3)
            }
            [b'\\', b'0'..=b'7', ..] => {
                let digits = text[1..].iter().take(3).take_while(|digit| matches!(digit, b'0'..=b'7'));
                let (value, count) =
                    digits.fold((0, 0), |(sum, count), digit| (sum * 8 + (digit - b'0'), count + 1));
                ((value, true), 1 + count)
            }
            [b'\\', letter, ..] => {
                ((b"abtnvfr".find_byte(letter).map_or(letter, |index| 7 + index as u8), true), 2)
            }
            [byte, ..] => ((byte, false), 1),
        };
        symbols.push(symbol);
        text = &text[length..];
    }
}

/// Reads `[:class:]`, `[=c=]` or `[c*n]`, and says how many symbols it takes.
fn bracketed(symbols: &[Symbol]) -> Result<Option<(Element, usize)>, String> {
    let [(b'[', false), second, rest @ ..] = symbols else { return Ok(None) };
    let bytes = |symbols: &[Symbol]| symbols.iter().map(|(byte, _)| *byte).collect::<Vec<u8>>();
    let repeat = rest.strip_prefix(&[(b'*', false)]).and_then(|tail| {
        let end = tail.iter().position(|(byte, escaped)| *escaped || *byte == b']')?;
        (!tail[end].1).then(|| bytes(&tail[..end]))
    });
    let is_repeat = repeat.as_ref().is_some_and(|count| count.iter().all(u8::is_ascii_digit));
    if let (delimiter @ (b':' | b'='), false) = *second
        && let Some(length) = rest.windows(2).position(|pair| pair == [(delimiter, false), (b']', false)])
    {
        let element = match (delimiter, &bytes(&rest[..length])[..]) {
            (b':', []) => Err("missing character class name '[::]'".into()),
            (b':', name) => {
                class(name).ok_or_else(|| format!("invalid character class {}", quote::curly(name)))
            }
            (_, []) => Err("missing equivalence class character '[==]'".into()),
            (_, [only]) => Ok(Element::Equivalent(*only)),
            (_, text) => {
                Err(format!("{}: equivalence class operand must be a single character", text.as_bstr()))
            }
        };
        if element.is_ok() || !is_repeat {
            return element.map(|element| Some((element, length + 4)));
        }
    }
    let Some(digits) = repeat else { return Ok(None) };
    let radix = if digits.starts_with(b"0") { 8 } else { 10 };
    let element = match u64::from_str_radix(&digits.to_str_lossy(), radix) {
        _ if digits.is_empty() => Element::Fill(second.0),
        Ok(0) => Element::Fill(second.0),
        Ok(count) => Element::Repeat(second.0, count),
        Err(_) => return Err(format!("invalid repeat count {} in [c*n] construct", quote::curly(&digits))),
    };
    Ok(Some((element, digits.len() + 4)))
}

fn class(name: &[u8]) -> Option<Element> {
    Some(Element::Class(match name {
        b"upper" => Class::Upper,
        b"lower" => Class::Lower,
        b"alnum" => Class::Other(u8::is_ascii_alphanumeric),
        b"alpha" => Class::Other(u8::is_ascii_alphabetic),
        b"blank" => Class::Other(|byte| matches!(byte, b' ' | b'\t')),
        b"cntrl" => Class::Other(u8::is_ascii_control),
        b"digit" => Class::Other(u8::is_ascii_digit),
        b"graph" => Class::Other(u8::is_ascii_graphic),
        b"print" => Class::Other(|byte| matches!(byte, b' '..=b'~')),
        b"punct" => Class::Other(u8::is_ascii_punctuation),
        b"space" => Class::Other(|byte| matches!(byte, b' ' | b'\t'..=b'\r')),
        b"xdigit" => Class::Other(u8::is_ascii_hexdigit),
        _ => return None,
    }))
}
