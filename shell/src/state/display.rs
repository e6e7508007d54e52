//! Variables as `declare -p` and `set` print them, in a form that reads back.

use hermitsh_engines::quote;

use super::{Attributes, Value, Var};

impl Var {
    /// The letters of its attributes.
    pub fn letters(&self) -> Vec<u8> {
        let kind = match self.value {
            Value::Scalar(_) => None,
            Value::Indexed(_) => Some(b'a'),
            Value::Assoc(_) => Some(b'A'),
        };
        let others =
            Attributes::LETTERS.iter().copied().filter(|&letter| self.is(Attributes::from_letter(letter)));
        kind.into_iter().chain(others).collect()
    }

    /// `declare -x name`, or `declare -- name` if it has no attributes.
    pub fn heading(&self, name: &[u8]) -> Vec<u8> {
        let letters = self.letters();
        [&b"declare -"[..], if letters.is_empty() { b"-" } else { &letters }, b" ", name].concat()
    }

    /// `=value`, with `scalar` to quote a value that is not an array; nothing if it is unset.
    pub fn assignment(&self, scalar: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
        let mut text = b"=".to_vec();
        match self.value() {
            None => text.clear(),
            Some(Value::Scalar(value)) => text.extend(scalar(value)),
            Some(array) => {
                text.push(b'(');
                for (key, value) in array.pairs() {
                    text.extend([b"[", &quote::key(&key)[..], b"]=", &quote::double(value), b" "].concat());
                }
                text.pop_if(|last| *last == b' ' && !array.is_assoc());
                text.push(b')');
            }
        }
        text
    }

    pub fn declaration(&self, name: &[u8]) -> Vec<u8> {
        [self.heading(name), self.assignment(quote::double)].concat()
    }
}
