//! The `y` command.

use std::collections::BTreeMap;

use hermitsh_engines::{Metering, Stop};

use super::escape::unescape;
use super::substitute::{char_len, extend};

pub enum Transliteration {
    Bytes(Box<[u8; 256]>),
    Characters(BTreeMap<Vec<u8>, Vec<u8>>),
}

impl Transliteration {
    /// Returns `None` if the strings have different lengths.
    pub fn new(from: &[u8], to: &[u8], utf8: bool) -> Option<Self> {
        let (from, to) = (characters(from, utf8), characters(to, utf8));
        if from.len() != to.len() {
            return None;
        }
        let bytewise = from.iter().chain(&to).all(|character| !utf8 || character.is_ascii());
        let mut pairs: Vec<_> = from.into_iter().zip(to).collect();
        // Of two mappings for one character, the first counts in UTF-8 and the last otherwise.
        if utf8 {
            pairs.reverse();
        }
        if !bytewise {
            return Some(Self::Characters(pairs.into_iter().collect()));
        }
        let mut table = std::array::from_fn(|byte| byte as u8);
        pairs.iter().for_each(|(from, to)| table[usize::from(from[0])] = to[0]);
        Some(Self::Bytes(Box::new(table)))
    }

    pub fn apply(&self, text: &mut Vec<u8>, spare: &mut Vec<u8>, meter: &dyn Metering) -> Result<(), Stop> {
        match self {
            Self::Bytes(table) => text.chunks_mut(1 << 16).try_for_each(|chunk| {
                chunk.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
                meter.spend(chunk.len() / 32)
            }),
            Self::Characters(table) => {
                spare.clear();
                let mut rest = &text[..];
                while let Some(character) = rest.split_off(..char_len(rest, true)) {
                    meter.spend(1)?;
                    extend(spare, table.get(character).map_or(character, Vec::as_slice), meter)?;
                }
                std::mem::swap(text, spare);
                Ok(())
            }
        }
    }
}

fn characters(source: &[u8], utf8: bool) -> Vec<Vec<u8>> {
    let text = unescape(source);
    let mut rest = &text[..];
    std::iter::from_fn(|| rest.split_off(..char_len(rest, utf8)).map(<[u8]>::to_vec)).collect()
}
