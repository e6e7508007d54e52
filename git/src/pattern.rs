//! Wildcards and regular expressions, on the metered engines.

use bstr::ByteSlice;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_engines::regex::{self, Regex, Syntax};
use hermitsh_kernel::{Meter, Metering, Stop};

use crate::fail::Result;

pub const WILDCARDS: &[u8] = b"*?[\\";

/// A pattern in which `*` matches slashes too.
pub enum Wildcard {
    Literal(Vec<u8>),
    /// A star and then these bytes, as most ignore rules are.
    Ending(Vec<u8>),
    Glob(Glob),
}

impl Wildcard {
    pub fn new(pattern: &[u8], nocase: bool, meter: &Meter) -> Result<Self, Stop> {
        Ok(match pattern.rfind_byteset(WILDCARDS) {
            None if !nocase => Self::Literal(pattern.to_vec()),
            Some(0) if !nocase && pattern[0] == b'*' => Self::Ending(pattern[1..].to_vec()),
            _ => Self::Glob(Glob::new(
                pattern,
                glob::Options { nocase, bytes: true, ..Default::default() },
                meter,
            )?),
        })
    }

    pub fn matches(&self, text: &[u8], meter: &Meter) -> Result<bool, Stop> {
        meter.spend(1)?;
        match self {
            Self::Literal(bytes) => Ok(text == bytes),
            Self::Ending(bytes) => Ok(text.ends_with(bytes)),
            Self::Glob(glob) => glob.matches(text, meter),
        }
    }
}

/// Whether any of these patterns matches a name. With no patterns, all names do.
pub fn any_matches(patterns: &[Vec<u8>], name: &[u8], meter: &Meter) -> Result<bool> {
    for pattern in patterns {
        if Wildcard::new(pattern, false, meter)?.matches(name, meter)? {
            return Ok(true);
        }
    }
    Ok(patterns.is_empty())
}

/// A pattern for each component of a path. `None` stands for `**`, which is any number of them.
pub struct PathGlob(Vec<Option<Wildcard>>);

impl PathGlob {
    pub fn new(pattern: &[u8], nocase: bool, meter: &Meter) -> Result<Self, Stop> {
        let mut parts = Vec::new();
        for part in pattern.split_str("/") {
            let is_any = part.len() > 1 && part.iter().all(|&byte| byte == b'*');
            parts.push(if is_any { None } else { Some(Wildcard::new(part, nocase, meter)?) });
        }
        // `dir/**` is what is inside the directory, and not the directory.
        if let Some(None) = parts.last() {
            parts.push(Some(Wildcard::Ending(Vec::new())));
        }
        Ok(Self(parts))
    }

    pub fn matches(&self, path: &[u8], meter: &Meter) -> Result<bool, Stop> {
        let (mut part, mut names) = (0, path.split(|&byte| byte == b'/'));
        // Only the last `**` ever needs to take more, so the time is the product of the two lengths.
        let mut retry = None;
        loop {
            if let Some(None) = self.0.get(part) {
                meter.spend(1)?;
                part += 1;
                retry = Some((part, names.clone()));
                continue;
            }
            match (self.0.get(part), names.next()) {
                (None, None) => return Ok(true),
                (Some(Some(wildcard)), Some(name)) if wildcard.matches(name, meter)? => part += 1,
                _ => {
                    let Some((after, rest)) = &mut retry else { return Ok(false) };
                    if rest.next().is_none() {
                        return Ok(false);
                    }
                    (part, names) = (*after, rest.clone());
                }
            }
        }
    }
}

/// The keys of the options that choose a syntax, for [`syntax`].
pub const SYNTAXES: [&str; 4] = ["basic-regexp", "extended-regexp", "fixed-strings", "perl-regexp"];

pub fn syntax(key: Option<&str>) -> Syntax {
    match key {
        Some("extended-regexp") => Syntax::Extended,
        Some("fixed-strings") => Syntax::Fixed,
        Some("perl-regexp") => Syntax::Perl,
        _ => Syntax::Basic,
    }
}

/// Options under which a pattern never spans lines.
pub fn by_line(syntax: Syntax, ignore_case: bool) -> regex::Options {
    regex::Options { ignore_case, multiline: true, dot_all: false, ..regex::Options::new(syntax) }
}

/// `origin` says where the pattern was given, for the error.
pub fn compile(pattern: &[u8], options: &regex::Options, origin: &str, meter: &Meter) -> Result<Regex> {
    Regex::new(pattern, options, meter).map_err(|error| match error {
        regex::Error::Invalid(why) => fatal!(origin, ", '", pattern, "': ", why),
        regex::Error::Stop(stop) => stop.into(),
    })
}
