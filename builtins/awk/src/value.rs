//! What a variable, an element or the stack holds.

use super::array::ArrayId;
use super::number::Notation;
use super::string::Str;

#[derive(Clone, Default)]
pub enum Value {
    /// A variable or an element that may still become an array. It reads as [`Self::Unassigned`].
    #[default]
    Unset,
    /// A scalar that was never given a value: both 0 and "".
    Unassigned,
    Number(f64),
    /// From `mkbool`: 1 or 0 to all but `typeof`.
    Bool(bool),
    String(Str),
    /// Text from outside the program, which compares as a number if it looks like one.
    Input(Str),
    /// A constant regex, by number.
    Regex(u32),
    /// A counted reference: see [`super::array::Arrays`].
    Array(ArrayId),
}

impl Value {
    #[inline]
    pub fn number(&self, notation: Notation) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::String(text) | Self::Input(text) => notation.leading(text),
            Self::Bool(truth) => u8::from(*truth).into(),
            Self::Unset | Self::Unassigned | Self::Regex(_) | Self::Array(_) => 0.0,
        }
    }

    /// The number that the value is compared as, unless it is compared as a string.
    #[inline]
    pub fn numeric(&self, notation: Notation) -> Option<f64> {
        match self {
            Self::Number(value) => Some(*value),
            Self::Input(text) => notation.whole(text),
            Self::Bool(truth) => Some(u8::from(*truth).into()),
            Self::Unset | Self::Unassigned => Some(0.0),
            Self::String(_) | Self::Regex(_) | Self::Array(_) => None,
        }
    }

    #[inline]
    pub fn is_true(&self, notation: Notation) -> bool {
        match self.numeric(notation) {
            Some(value) => value != 0.0,
            None => self.string().is_none_or(|text| !text.is_empty()),
        }
    }

    /// The text of a value that needs no conversion.
    #[inline]
    pub fn string(&self) -> Option<&Str> {
        if let Self::String(text) | Self::Input(text) = self { Some(text) } else { None }
    }

    /// Its size, with its share of its text.
    pub fn footprint(&self) -> usize {
        size_of::<Self>() + self.string().map_or(0, Str::footprint)
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Number(u8::from(truth).into())
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}
