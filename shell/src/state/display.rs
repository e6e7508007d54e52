//! Variables as `declare -p` and `set` print them, in a form that the shell can read back.

use hermitsh_engines::quote;

use super::{Attributes, Value, Var};

impl Var {
    /// The option letters of `declare` that describe the variable, such as `ar` for a readonly array.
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

    /// The start of the variable's declaration: `declare -x name`, or `declare -- name` if it has no
    /// attributes.
    pub fn heading(&self, name: &[u8]) -> Vec<u8> {
        let letters = self.letters();
        [&b"declare -"[..], if letters.is_empty() { b"-" } else { &letters }, b" ", name].concat()
    }

    /// The `=value` that follows the name, or nothing if the variable is unset. `scalar` quotes a value that
    /// is not an array.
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

    /// The line that `declare -p` prints, without its newline.
    pub fn declaration(&self, name: &[u8]) -> Vec<u8> {
        [self.heading(name), self.assignment(quote::double)].concat()
    }
}
