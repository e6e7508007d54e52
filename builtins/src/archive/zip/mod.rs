//! `zip` and `unzip`, as Info-ZIP has them. An archive that is read is held in memory; its members are streamed.

mod entry;
mod gather;
pub mod info;
mod list;
pub mod options;
mod origin;
pub mod pack;
mod record;
pub mod unpack;
mod write;

use hermitsh_engines::glob::{self, Glob};
use hermitsh_kernel::{Args, Process, Stop};

/// Name patterns, in which `*` matches a slash too, and whether each has matched.
struct Patterns(Vec<(Vec<u8>, Glob, bool)>);

impl Patterns {
    fn new<'a>(p: &Process, texts: impl IntoIterator<Item = &'a [u8]>, nocase: bool) -> Result<Self, Stop> {
        let options = glob::Options { nocase, ..Default::default() };
        let compile = |text: &[u8]| Ok((text.to_vec(), Glob::new(text, options, p.meter())?, false));
        texts.into_iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    fn matches(&mut self, p: &Process, name: &[u8]) -> Result<bool, Stop> {
        for (_, glob, has_matched) in &mut self.0 {
            if glob.matches(name, p.meter())? {
                *has_matched = true;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a pattern is `name` letter for letter, as `[id].js` is without matching it.
    fn spells(&mut self, name: &[u8]) -> bool {
        self.0
            .iter_mut()
            .find(|(text, ..)| text == name)
            .map(|(.., has_matched)| *has_matched = true)
            .is_some()
    }

    fn unmatched(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(|(.., has_matched)| !has_matched).map(|(text, ..)| &text[..])
    }
}

/// The patterns that a name must match, if there are any, and those that it must not.
struct Filter {
    included: Patterns,
    excluded: Patterns,
}

impl Filter {
    /// The patterns after the archive, and after `-x`, of `unzip` or `zipinfo`.
    fn for_reading(p: &Process, args: &Args) -> Result<Self, Stop> {
        Ok(Self {
            included: Patterns::new(p, args.operands.iter().skip(1).map(Vec::as_slice), args.has("C"))?,
            excluded: Patterns::new(p, args.values("x"), args.has("C"))?,
        })
    }

    fn admits(&mut self, p: &Process, name: &[u8]) -> Result<bool, Stop> {
        Ok((self.included.0.is_empty() || self.included.matches(p, name)?)
            && !self.excluded.matches(p, name)?)
    }
}

/// After `-x` or `-i`, each word up to the next option or a lone `@` is a pattern: gives each its own copy of the option.
fn repeat_list_options(words: &mut Vec<Vec<u8>>) {
    let (mut list, mut is_first) = (None, false);
    for word in std::mem::take(words) {
        if word.len() > 1 && word[0] == b'-' {
            list = match &word[..] {
                b"--exclude" | b"--include" => Some(word.clone()),
                [b'-', flags @ .., last @ (b'x' | b'i')]
                    if flags.iter().all(|flag| flag.is_ascii_alphanumeric() && !b"xid".contains(flag)) =>
                {
                    Some(vec![b'-', *last])
                }
                _ => None,
            };
            is_first = true;
        } else if word == b"@" && list.take().is_some() {
            continue;
        } else if !std::mem::take(&mut is_first) {
            words.extend(list.clone());
        }
        words.push(word);
    }
}

/// A name as unzip prints it, with `^J` for a newline and so on.
fn visible(name: &[u8]) -> Vec<u8> {
    name.iter().flat_map(|&byte| if byte < b' ' { vec![b'^', byte + b'@'] } else { vec![byte] }).collect()
}
