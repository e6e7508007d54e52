//! `--transform`: sed's `s` command on names.

use hermitsh_engines::regex::{self, Regex, Syntax};
use hermitsh_kernel::{Process, Result, Stop};
use tar::EntryType;

use super::member::Member;
use super::options::misuse;
use crate::sed::substitute::{Occurrences, Replacement, Scratch, substitute};

/// Which names a transform applies to.
#[derive(Clone, Copy)]
struct Scope {
    names: bool,
    symlinks: bool,
    hard_links: bool,
}

impl Scope {
    fn set(&mut self, flag: u8) -> Result<()> {
        let field = match flag.to_ascii_lowercase() {
            b'r' => &mut self.names,
            b's' => &mut self.symlinks,
            b'h' => &mut self.hard_links,
            _ => {
                return Err(misuse(format!("Unknown flag in transform expression: {}", flag.escape_ascii())));
            }
        };
        *field = flag.is_ascii_lowercase();
        Ok(())
    }
}

struct Transform {
    regex: Regex,
    replacement: Replacement,
    occurrences: Occurrences,
    scope: Scope,
}

pub struct Transforms {
    list: Vec<Transform>,
    utf8: bool,
}

/// Takes the text up to an unescaped `delimiter`, and the delimiter.
fn take_part(text: &mut &[u8], delimiter: u8) -> Result<Vec<u8>> {
    let mut part = Vec::new();
    loop {
        match text.split_off_first().copied() {
            None => return Err(misuse("Invalid transform expression")),
            Some(byte) if byte == delimiter => return Ok(part),
            Some(b'\\') => part.extend([b'\\'].into_iter().chain(text.split_off_first().copied())),
            Some(byte) => part.push(byte),
        }
    }
}

/// Takes the text up to a semicolon or the end.
fn take_flags<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let flags;
    (flags, *text) = bstr::ByteSlice::split_once_str(*text, ";").unwrap_or((text, b""));
    flags
}

impl Transforms {
    pub fn parse<'a>(p: &Process, expressions: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let mut transforms = Self { list: Vec::new(), utf8: p.is_utf8() };
        let mut scope = Scope { names: true, symlinks: true, hard_links: true };
        for mut text in expressions {
            while !text.is_empty() {
                if let Some(rest) = text.strip_prefix(b"flags=") {
                    text = rest;
                    scope = Scope { names: false, symlinks: false, hard_links: false };
                    take_flags(&mut text).iter().try_for_each(|&flag| scope.set(flag))?;
                } else {
                    transforms.add(p, &mut text, scope)?;
                }
            }
        }
        Ok(transforms)
    }

    fn add(&mut self, p: &Process, text: &mut &[u8], mut scope: Scope) -> Result<()> {
        let Some(&[b's', delimiter]) = text.split_off(..2) else {
            return Err(misuse("Invalid transform expression"));
        };
        let (pattern, replacement) =
            (take_part(text, delimiter)?, Replacement::parse(&take_part(text, delimiter)?));
        let mut options = regex::Options { utf8: self.utf8, ..regex::Options::new(Syntax::SedBasic) };
        let (mut global, mut number) = (false, 0u64);
        for &flag in take_flags(text) {
            match flag {
                b'g' => global = true,
                b'i' => options.ignore_case = true,
                b'x' => options.syntax = Syntax::SedExtended,
                b'0'..=b'9' => number = number.saturating_mul(10).saturating_add(u64::from(flag - b'0')),
                _ => scope.set(flag)?,
            }
        }
        let regex = Regex::new(&pattern, &options, p.meter()).map_err(|error| match error {
            regex::Error::Invalid(reason) => misuse(format!("Invalid transform expression: {reason}")),
            regex::Error::Stop(stop) => stop.into(),
        })?;
        if replacement.highest_group > regex.group_count() {
            return Err(misuse("Invalid transform replacement: back reference out of range"));
        }
        let occurrences = Occurrences { skip: number.saturating_sub(1), global };
        self.list.push(Transform { regex, replacement, occurrences, scope });
        Ok(())
    }

    /// Renames a member, and what it links to.
    pub fn apply(&self, p: &Process, member: &mut Member) -> Result<(), Stop> {
        let mut scratch = Scratch::default();
        for Transform { regex, replacement, occurrences, scope } in &self.list {
            let renames_link = match member.kind {
                EntryType::Symlink => scope.symlinks,
                EntryType::Link => scope.hard_links,
                _ => false,
            };
            for (name, applies) in [(&mut member.name, scope.names), (&mut member.link, renames_link)] {
                if applies {
                    substitute(replacement, *occurrences, regex, name, &mut scratch, self.utf8, p.meter())?;
                }
            }
        }
        Ok(())
    }
}
