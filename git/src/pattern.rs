//! Wildcards and regular expressions, on the metered engines.

use hermitsh_engines::glob::{PathGlob, PathOptions, Wildcard};
use hermitsh_engines::regex::{self, Regex, Syntax};
use hermitsh_kernel::{Meter, Stop};

use crate::fail::Result;
use crate::options::Line;
use crate::repo::Git;

/// A pattern in which `*` matches slashes too. To git, each byte is a character.
pub fn wildcard(pattern: &[u8], nocase: bool, meter: &Meter) -> Result<Wildcard, Stop> {
    Wildcard::new(pattern, nocase, true, meter)
}

/// Whether any of these patterns matches a name. With no patterns, all names do.
pub fn any_matches(patterns: &[Vec<u8>], name: &[u8], meter: &Meter) -> Result<bool> {
    for pattern in patterns {
        if wildcard(pattern, false, meter)?.matches(name, meter)? {
            return Ok(true);
        }
    }
    Ok(patterns.is_empty())
}

/// A pattern in which only `**` matches slashes, as in `.gitignore`.
pub fn path_glob(pattern: &[u8], nocase: bool, meter: &Meter) -> Result<PathGlob, Stop> {
    PathGlob::new(
        pattern,
        PathOptions { nocase, bytes: true, longer_runs: true, ..PathOptions::default() },
        meter,
    )
}

impl Git {
    /// The syntax of the patterns of `grep` and `log`: by an option, or else by the settings of `grep`.
    pub fn pattern_syntax(&self, line: &Line) -> Result<Syntax> {
        let option = line.last_of(&["basic-regexp", "extended-regexp", "fixed-strings", "perl-regexp"]);
        let name = option.and_then(|key| key.split('-').next()).map(str::as_bytes);
        Ok(match name.or(self.config.get("grep.patterntype")).unwrap_or(b"default") {
            b"default" if self.config.flag("grep.extendedregexp") == Some(true) => Syntax::Extended,
            b"default" | b"basic" => Syntax::Basic,
            b"extended" => Syntax::Extended,
            b"fixed" => Syntax::Fixed,
            b"perl" => Syntax::Perl,
            other => die!("bad grep.patterntype argument: ", other),
        })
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
