//! Turning tokens into the `[path, leaf]` events of `--stream`.

use std::collections::VecDeque;

use super::read::Assembler;
use super::scan::Flaw;
use crate::value::{List, Object, Value};

#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    #[default]
    Value,
    Bracket,
    Colon,
    Comma,
}

#[derive(Default)]
pub struct Events {
    /// For each open container, the index or key being read. Null stands for a key yet to come.
    path: List<Value>,
    leaf: Option<Value>,
    last: Last,
    queue: VecDeque<Value>,
}

impl Events {
    pub fn path(&self) -> Value {
        self.path.clone().into()
    }

    fn emit_leaf(&mut self) {
        if let Some(leaf) = self.leaf.take() {
            self.queue.push_back(vec![self.path(), leaf].into());
        }
    }

    fn begin(&mut self, bracket: u8) -> Result<(), Flaw> {
        let problem = match (self.path.last(), self.last, bracket) {
            (Some(_), Last::Value, _) => "Expected a separator between values",
            (Some(Value::Null), Last::Bracket, b'[') => "Expected string key after '{', not '['",
            (Some(Value::Null), Last::Bracket, _) => "Expected string key after '{', not '{'",
            (Some(Value::Null), _, b'[') => "Expected string key after ',' in object, not '['",
            (Some(Value::Null), ..) => "Expected string key after ',' in object, not '{'",
            _ => {
                self.last = Last::Bracket;
                return Ok(self.path.push(if bracket == b'[' { 0.0.into() } else { Value::Null })?);
            }
        };
        Err(problem.into())
    }

    fn end(&mut self, bracket: u8) -> Result<(), Flaw> {
        let in_array = self.path.last().map(|key| key.as_float().is_some());
        let problem = match (bracket, in_array, self.last) {
            (b']', None, _) => "Unmatched ']' at the top-level",
            (_, None, _) => "Unmatched '}' at the top-level",
            (b']', _, Last::Comma) => "Expected another array element",
            (_, _, Last::Comma) => "Expected another key:value pair",
            (b']', Some(false), _) => "Unmatched ']' in the middle of an object",
            (b'}', Some(true), _) => "Unmatched '}' in the middle of an array",
            (_, _, Last::Colon) => "Missing value in key:value pair",
            (_, _, Last::Bracket) => {
                self.path.pop();
                return self.scalar(if bracket == b']' {
                    List::<Value>::new().into()
                } else {
                    Object::default().into()
                });
            }
            _ if self.path.last().is_some_and(Value::is_null) => "Objects must consist of key:value pairs",
            _ => {
                self.emit_leaf();
                self.queue.push_back(vec![self.path()].into());
                self.path.pop();
                return Ok(());
            }
        };
        Err(problem.into())
    }

    fn colon(&mut self) -> Result<(), Flaw> {
        let problem = match (self.path.last_mut(), self.leaf.take()) {
            (None | Some(Value::Number(_)), _) => "':' not as part of an object",
            (_, None) => "Expected string key before ':'",
            (Some(slot @ Value::Null), Some(key @ Value::String(_))) => {
                (*slot, self.last) = (key, Last::Colon);
                return Ok(());
            }
            (_, Some(Value::String(_))) => "':' should follow a key",
            _ => "Object keys must be strings",
        };
        Err(problem.into())
    }

    fn comma(&mut self) -> Result<(), Flaw> {
        let next = match self.path.last() {
            Some(_) if self.last != Last::Value => return Err("Expected value before ','".into()),
            None => return Err("Expected value before ','".into()),
            Some(Value::Null) => return Err("Objects must consist of key:value pairs".into()),
            Some(key) => key.as_float().map(|index| index + 1.0),
        };
        self.emit_leaf();
        self.path.pop();
        self.last = Last::Comma;
        Ok(self.path.push(next.into())?)
    }
}

impl Assembler for Events {
    fn scalar(&mut self, value: Value) -> Result<(), Flaw> {
        if self.is_inside() && self.last == Last::Value {
            return Err("Expected separator between values".into());
        }
        (self.leaf, self.last) = (Some(value), Last::Value);
        if !self.is_inside() {
            self.emit_leaf();
        }
        Ok(())
    }

    fn punctuation(&mut self, byte: u8) -> Result<(), Flaw> {
        match byte {
            b',' => self.comma(),
            b':' => self.colon(),
            b'[' | b'{' => self.begin(byte),
            _ => self.end(byte),
        }
    }

    fn ready(&mut self) -> Option<Value> {
        self.queue.pop_front()
    }

    fn is_inside(&self) -> bool {
        !self.path.is_empty()
    }
}
