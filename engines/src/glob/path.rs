//! Patterns for whole paths, in which `**` stands for any number of names.
//!
//! Git's ignore files and pathspecs, ripgrep's globs and the sandbox's permissions all use this matcher.
//! [`PathOptions`] has the ways in which they differ.

use bstr::ByteSlice;

use super::{Glob, Options};
use crate::{FastPath, Metering, Stop};

/// The bytes that make a pattern more than a literal.
pub const WILDCARDS: &[u8] = b"*?[\\";

/// A [`Glob`] for whole texts only, with fast paths for the two shapes that most ignore rules have.
pub struct Wildcard(Shape);

enum Shape {
    Literal(Vec<u8>),
    /// A star and then these bytes.
    Ending(Vec<u8>),
    Glob(Glob),
}

impl Wildcard {
    /// Compiles a pattern in which `*` matches slashes too. `nocase` and `bytes` are as in [`Options`].
    pub fn new(pattern: &[u8], nocase: bool, bytes: bool, meter: &dyn Metering) -> Result<Self, Stop> {
        let is_exact = !nocase && FastPath::LiteralRule.is_on();
        Ok(Self(match pattern.rfind_byteset(WILDCARDS) {
            None if is_exact => Shape::Literal(pattern.to_vec()),
            Some(0) if is_exact && pattern[0] == b'*' => Shape::Ending(pattern[1..].to_vec()),
            _ => Shape::Glob(Glob::new(pattern, Options { nocase, bytes, ..Options::default() }, meter)?),
        }))
    }

    /// Whether the pattern matches all of `text`.
    pub fn matches(&self, text: &[u8], meter: &impl Metering) -> Result<bool, Stop> {
        meter.spend(1)?;
        match &self.0 {
            Shape::Literal(bytes) => Ok(text == bytes),
            Shape::Ending(bytes) => Ok(text.ends_with(bytes)),
            Shape::Glob(glob) => glob.matches(text, meter),
        }
    }
}

/// How to read a [`PathGlob`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PathOptions {
    /// Letters match in either case.
    pub nocase: bool,
    /// `?` and brackets match one byte, as in git and ripgrep, and not one UTF-8 character.
    pub bytes: bool,
    /// A name of three or more stars means `**`, as in git, and not `*`.
    pub longer_runs: bool,
    /// `dir/**` matches `dir` itself, as well as what is inside it.
    pub includes_directory: bool,
    /// Leading, trailing and repeated slashes do not count, in the pattern or in the path.
    pub ignores_extra_slashes: bool,
}

/// A compiled pattern for paths. Only a slash matches a slash, and `**` is special only as a whole name.
///
/// ```
/// use hermitsh_engines::Unmetered;
/// use hermitsh_engines::glob::{PathGlob, PathOptions};
///
/// let glob = PathGlob::new(b"src/**/*.rs", PathOptions::default(), &Unmetered).unwrap();
/// assert_eq!(glob.matches(b"src/a/b/lib.rs", &Unmetered), Ok(true));
/// ```
pub struct PathGlob {
    parts: Vec<Part>,
    ignores_extra_slashes: bool,
}

enum Part {
    Name(Wildcard),
    AnyNames,
}

fn names(path: &[u8], skips_empty: bool) -> impl Iterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'/').filter(move |name| !(skips_empty && name.is_empty()))
}

impl PathGlob {
    /// Compiles a pattern. Any string is valid: malformed syntax is taken literally.
    pub fn new(pattern: &[u8], options: PathOptions, meter: &dyn Metering) -> Result<Self, Stop> {
        let mut parts = Vec::new();
        for name in names(pattern, options.ignores_extra_slashes) {
            let is_run = name.len() == 2 || name.len() > 2 && options.longer_runs;
            parts.push(match is_run && name.iter().all(|&byte| byte == b'*') {
                true => Part::AnyNames,
                false => Part::Name(Wildcard::new(name, options.nocase, options.bytes, meter)?),
            });
        }
        if matches!(parts.last(), Some(Part::AnyNames)) && !options.includes_directory {
            parts.push(Part::Name(Wildcard(Shape::Ending(Vec::new()))));
        }
        Ok(Self { parts, ignores_extra_slashes: options.ignores_extra_slashes })
    }

    /// Whether the pattern matches all of `path`.
    ///
    /// After a mismatch only the latest `**` ever needs to take one more name, so each name of the pattern is tried
    /// at most once against each name of the path.
    pub fn matches(&self, path: &[u8], meter: &impl Metering) -> Result<bool, Stop> {
        let (mut parts, mut names) = (&self.parts[..], names(path, self.ignores_extra_slashes));
        let mut retry = None;
        loop {
            if let [Part::AnyNames, rest @ ..] = parts {
                meter.spend(1)?;
                (parts, retry) = (rest, Some((rest, names.clone())));
                continue;
            }
            match (parts.split_off_first(), names.next()) {
                (None, None) => return Ok(true),
                (Some(Part::Name(wildcard)), Some(name)) if wildcard.matches(name, meter)? => {}
                _ => {
                    let Some((rest, untaken)) = &mut retry else { return Ok(false) };
                    if untaken.next().is_none() {
                        return Ok(false);
                    }
                    (parts, names) = (*rest, untaken.clone());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unmetered;
    use crate::metering::FixedWork;

    fn matches(pattern: &str, options: PathOptions, path: &str) -> bool {
        let glob = PathGlob::new(pattern.as_bytes(), options, &Unmetered).unwrap();
        glob.matches(path.as_bytes(), &Unmetered).unwrap()
    }

    #[test]
    fn each_option_makes_its_difference() {
        let plain = PathOptions::default();
        for (pattern, options, path) in [
            ("A/*.c", PathOptions { nocase: true, ..plain }, "a/b.C"),
            ("a/??", PathOptions { bytes: true, ..plain }, "a/é"),
            ("a/***/d", PathOptions { longer_runs: true, ..plain }, "a/b/c/d"),
            ("a/**", PathOptions { includes_directory: true, ..plain }, "a"),
            ("/a//b/", PathOptions { ignores_extra_slashes: true, ..plain }, "a/b"),
        ] {
            assert!(matches(pattern, options, path) && !matches(pattern, plain, path), "{pattern}");
        }
    }

    /// What a match means, found by trying every way.
    fn by_definition(pattern: &[&str], path: &[&str], includes_directory: bool) -> bool {
        match (pattern, path) {
            ([], _) => path.is_empty(),
            (["**"], _) => includes_directory || !path.is_empty(),
            (["**", rest @ ..], _) => {
                (0..=path.len()).any(|taken| by_definition(rest, &path[taken..], includes_directory))
            }
            ([first, rest @ ..], [name, others @ ..]) => {
                let glob = Glob::new(first.as_bytes(), Options::default(), &Unmetered).unwrap();
                glob.matches(name.as_bytes(), &Unmetered).unwrap()
                    && by_definition(rest, others, includes_directory)
            }
            (_, []) => false,
        }
    }

    #[test]
    fn random_patterns_match_as_defined() {
        let (mut rng, mut matched) = (fastrand::Rng::with_seed(1), 0);
        let mut pick = |from: &[&'static str]| {
            Vec::from_iter((0..rng.usize(1..=5)).map(|_| from[rng.usize(..from.len())]))
        };
        for round in 0..10_000 {
            let pattern = pick(&["**", "**", "**", "*", "a", "b", "*b", "a**", "?", "[!a]*", "***"]);
            let path = pick(&["a", "b", "ab", "é", ".b"]);
            let options = PathOptions { includes_directory: round % 2 == 0, ..PathOptions::default() };
            let expected = by_definition(&pattern, &path, options.includes_directory);
            assert_eq!(
                matches(&pattern.join("/"), options, &path.join("/")),
                expected,
                "{pattern:?} {path:?}"
            );
            matched += usize::from(expected);
        }
        assert!(matched > 1000, "{matched}");
    }

    #[test]
    fn many_double_stars_take_linear_work() {
        let glob =
            PathGlob::new(("**/a/".repeat(50) + "b").as_bytes(), PathOptions::default(), &Unmetered).unwrap();
        assert_eq!(glob.matches("a/".repeat(5000).as_bytes(), &FixedWork::new(20_000)), Ok(false));
    }
}
