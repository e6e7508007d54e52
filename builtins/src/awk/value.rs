//! What a variable, an element or the stack holds.

use super::array::ArrayId;
use super::number;
use super::string::Str;

#[derive(Clone, Default)]
pub enum Value {
    /// Never assigned: both 0 and "".
    #[default]
    Unset,
    Number(f64),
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
    pub fn number(&self) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::String(text) | Self::Input(text) => number::leading(text),
            Self::Unset | Self::Regex(_) | Self::Array(_) => 0.0,
        }
    }

    /// The number that the value is compared as, unless it is compared as a string.
    #[inline]
    pub fn numeric(&self) -> Option<f64> {
        match self {
            Self::Number(value) => Some(*value),
            Self::Input(text) => number::whole(text),
            Self::Unset => Some(0.0),
            Self::String(_) | Self::Regex(_) | Self::Array(_) => None,
        }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        match self.numeric() {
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
