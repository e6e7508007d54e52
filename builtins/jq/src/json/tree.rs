//! Putting tokens together into whole values.

use super::read::Assembler;
use super::scan::Flaw;
use crate::value::{Entry, List, MAX_DEPTH, Object, Text, Value};

/// An open container. Its children so far lie on a shared list from `start` on, so that it is
/// allocated once, at its final size.
enum Open {
    Array { start: usize },
    Object { start: usize, key: Option<Text> },
}

#[derive(Default)]
pub struct Tree {
    open: Vec<Open>,
    items: List<Value>,
    entries: List<Entry>,
    /// The value that has been read and that the next `,`, `:` or bracket will place.
    pending: Option<Value>,
}

impl Tree {
    fn begin(&mut self, container: Open) -> Result<(), Flaw> {
        if self.open.len() >= MAX_DEPTH {
            return Err("Exceeds depth limit for parsing".into());
        }
        if self.pending.is_some() {
            return Err("Expected separator between values".into());
        }
        self.open.push(container);
        Ok(())
    }

    #[inline]
    fn place(&mut self, value: Value) -> Result<(), Flaw> {
        match self.open.last_mut() {
            Some(Open::Array { .. }) => self.items.push(value)?,
            Some(Open::Object { key, .. }) => {
                let key = key.take().ok_or("Objects must consist of key:value pairs")?;
                self.entries.push((key, value))?;
            }
            None => return Err("',' not as part of an object or array".into()),
        }
        Ok(())
    }

    fn end_array(&mut self) -> Result<(), Flaw> {
        let Some(&Open::Array { start }) = self.open.last() else { return Err("Unmatched ']'".into()) };
        match self.pending.take() {
            Some(value) => self.items.push(value)?,
            None if self.items.len() > start => return Err("Expected another array element".into()),
            None => {}
        }
        self.open.pop();
        self.pending = Some(self.items.split_off(start)?.into());
        Ok(())
    }

    fn end_object(&mut self) -> Result<(), Flaw> {
        let start = match (self.open.last(), self.pending.take()) {
            (Some(&Open::Object { start, .. }), Some(value)) => self.place(value).map(|()| start)?,
            (Some(&Open::Object { start, key: None }), None) if self.entries.len() == start => start,
            (Some(Open::Object { key: None, .. }), None) => {
                return Err("Expected another key-value pair".into());
            }
            (Some(_), Some(_)) => return Err("Objects must consist of key:value pairs".into()),
            _ => return Err("Unmatched '}'".into()),
        };
        self.open.pop();
        self.pending = Some(Object::from_entries(self.entries.split_off(start)?)?.into());
        Ok(())
    }
}

impl Assembler for Tree {
    #[inline]
    fn scalar(&mut self, value: Value) -> Result<(), Flaw> {
        if self.pending.is_some() {
            return Err("Expected separator between values".into());
        }
        self.pending = Some(value);
        Ok(())
    }

    #[inline]
    fn punctuation(&mut self, byte: u8) -> Result<(), Flaw> {
        match byte {
            b',' => {
                let value = self.pending.take().ok_or("Expected value before ','")?;
                self.place(value)
            }
            b':' => match (self.pending.take(), self.open.last_mut()) {
                (Some(Value::String(text)), Some(Open::Object { key: key @ None, .. })) => {
                    *key = Some(text);
                    Ok(())
                }
                (None, _) => Err("Expected string key before ':'".into()),
                (_, Some(Open::Object { key: None, .. })) => Err("Object keys must be strings".into()),
                _ => Err("':' not as part of an object".into()),
            },
            b'[' => self.begin(Open::Array { start: self.items.len() }),
            b'{' => self.begin(Open::Object { start: self.entries.len(), key: None }),
            b']' => self.end_array(),
            _ => self.end_object(),
        }
    }

    #[inline]
    fn ready(&mut self) -> Option<Value> {
        if self.open.is_empty() { self.pending.take() } else { None }
    }

    fn is_inside(&self) -> bool {
        !self.open.is_empty()
    }
}
