//! Regular expressions in the syntaxes of grep, sed, awk, Perl, jq and ripgrep.
//!
//! Each syntax is parsed into one tree (`node`), which is compiled in microseconds (`program`) for a
//! backtracker that is metered at every step and, backreferences aside, takes linear time (`backtrack`).
//! A pattern that turns out to be used heavily also gets a literal prefilter and a lazy DFA from
//! `regex-automata` (`accelerate`). That crate's ready-made searches, and fancy-regex's, cannot be cancelled
//! once started, which is why they are not used.
//!
//! ```
//! use hermitsh_engines::Unmetered;
//! use hermitsh_engines::regex::{Captures, Options, Regex, Syntax};
//!
//! let regex = Regex::new(b"(a|ab)c?", &Options::new(Syntax::Extended), &Unmetered).unwrap();
//! let mut captures = Captures::default();
//! assert_eq!(regex.captures_at(b"xab", 0, &mut captures, &Unmetered), Ok(Some(1..3)));
//! assert_eq!(captures.get(1), Some(1..3));
//! ```

mod accelerate;
mod backtrack;
mod node;
mod perl;
mod posix;
mod program;
mod rust;
mod search;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::sync::Mutex;

use memchr::memmem::Finder;

use self::node::{Groups, Look, Node};
use self::program::CompiledRegex;
use crate::{FastPath, Metering, Stop};

/// The language a pattern is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// POSIX basic, with the GNU extensions, as `regcomp` reads it.
    Basic,
    /// POSIX extended, with the GNU extensions, as `regcomp` reads it for bash's `=~`.
    Extended,
    /// `expr` and `nl`: [`Basic`](Self::Basic), but repetitions may be stacked, and a backward range is empty.
    LenientBasic,
    /// `grep`: [`Basic`](Self::Basic), but tolerant of misplaced operators.
    GrepBasic,
    /// `grep -E`.
    GrepExtended,
    /// `sed`: [`Basic`](Self::Basic), but `[:space:]` outside brackets is refused. Sed decodes `\n` itself.
    SedBasic,
    /// `sed -E`.
    SedExtended,
    /// Gawk: extended, with string escapes (in brackets too) and `\y`, and without backreferences.
    Awk,
    /// The default of `find -regex`.
    Emacs,
    /// A literal string.
    Fixed,
    /// PCRE2. `\w`, `\d`, `\s` and `\b` are ASCII unless the pattern starts with `(*UCP)`.
    Perl,
    /// Jq's: Perl, with Unicode classes and Oniguruma's error messages.
    Oniguruma,
    /// The `regex` crate's, for ripgrep.
    Rust,
}

/// How much of the text a match must cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Any,
    /// No word character comes just before or after it (`grep -w`).
    Word,
    /// All of it or, with [`Options::multiline`], whole lines (`grep -x`).
    Whole,
}

/// How to read a pattern. Start from [`Options::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub syntax: Syntax,
    pub extent: Extent,
    pub ignore_case: bool,
    /// `^` and `$` also match at newlines.
    pub multiline: bool,
    /// `.` matches a newline, and in the POSIX syntaxes so does `[^a]`.
    pub dot_all: bool,
    /// Perl's `x`: white space and comments in the pattern are ignored.
    pub verbose: bool,
    /// Of the leftmost matches the longest wins, rather than the one the pattern prefers.
    pub longest: bool,
    /// Empty matches do not count.
    pub skip_empty: bool,
    /// Characters are UTF-8. Otherwise each byte is one, as under `LC_ALL=C`.
    pub utf8: bool,
    /// In Perl's syntax, `\w`, `\d`, `\s` and `\b` go beyond ASCII.
    pub unicode_classes: bool,
    /// In the POSIX syntaxes, `\w`, `\b`, `\<` and their like are operators, as are `\+`, `\?` and `\|` in a basic one.
    pub gnu_operators: bool,
}

impl Options {
    /// The defaults of `syntax`: `dot_all` and `longest` are on for the POSIX family.
    pub const fn new(syntax: Syntax) -> Self {
        let posix = !matches!(syntax, Syntax::Perl | Syntax::Oniguruma | Syntax::Rust);
        Self {
            syntax,
            extent: Extent::Any,
            ignore_case: false,
            multiline: false,
            dot_all: posix,
            verbose: false,
            longest: posix,
            skip_empty: false,
            utf8: true,
            unicode_classes: !matches!(syntax, Syntax::Perl),
            gnu_operators: true,
        }
    }
}

/// Why a pattern was not compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// It is malformed or too big. The message is in the words of the library that the real tool uses.
    Invalid(String),
    Stop(Stop),
}

impl Error {
    fn invalid(message: &str) -> Self {
        Self::Invalid(message.to_owned())
    }

    fn too_big() -> Self {
        Self::invalid("Regular expression too big")
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

/// Whether a match can hold a newline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Newlines {
    Never,
    /// Through a class such as `\s`.
    Possible,
    /// The pattern spells one out.
    Literal,
}

const UNSET: usize = usize::MAX;

/// Where the groups of a match are. Reuse one across searches.
#[derive(Clone, Debug, Default)]
pub struct Captures {
    slots: Vec<usize>,
}

impl Captures {
    /// The span of a group that took part in the match. Group 0 is the match itself.
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        let &[start, end] = self.slots.chunks(2).nth(group)? else { return None };
        (start <= end && end != UNSET).then_some(start..end)
    }
}

/// A compiled pattern.
pub struct Regex {
    engine: Engine,
    groups: Groups,
    _charge: crate::BoxedCharge,
}

enum Engine {
    Literal(Box<Finder<'static>>),
    General(Box<General>),
}

struct General {
    tree: Node,
    program: CompiledRegex,
    scratch: Mutex<search::Scratch>,
}

impl Regex {
    pub fn new(pattern: &[u8], options: &Options, meter: &dyn Metering) -> Result<Self, Error> {
        Self::any_of(&[pattern], options, meter)
    }

    /// Matches where any of `patterns` does. Groups are numbered on from one pattern to the next.
    pub fn any_of(
        patterns: &[impl AsRef<[u8]>],
        options: &Options,
        meter: &dyn Metering,
    ) -> Result<Self, Error> {
        let mut groups = Groups::default();
        let is_fixed = |pattern: &[u8]| {
            options.syntax == Syntax::Fixed || !options.verbose && !pattern.iter().any(is_special)
        };
        let is_word = |pattern: &[u8]| is_fixed(pattern) && (!options.ignore_case || pattern.is_ascii());
        // Moving the words ahead of the other patterns would change which match is preferred.
        let use_trie = patterns.len() >= 32
            && FastPath::RegexTrie.is_on()
            && (options.longest || patterns.iter().all(|pattern| is_word(pattern.as_ref())));
        let (mut words, mut branches) = (Vec::new(), Vec::new());
        let (mut source_len, mut memory) = (0usize, 0usize);
        for pattern in patterns.iter().map(AsRef::as_ref) {
            let bytes_per_byte = if is_fixed(pattern) && !options.ignore_case { 4 } else { 200 };
            source_len += pattern.len() + 1;
            memory = memory.saturating_add(pattern.len().saturating_mul(bytes_per_byte));
            meter.admit(memory)?;
            meter.spend(1 + pattern.len() / 64)?;
            match options.syntax {
                _ if use_trie && is_word(pattern) => words.push(pattern),
                _ if is_fixed(pattern) => branches.push(Node::text(pattern, options, meter)?),
                Syntax::Perl | Syntax::Oniguruma => {
                    branches.push(perl::parse(pattern, options, &mut groups, meter)?)
                }
                Syntax::Rust => branches.push(rust::parse(pattern, options, &mut groups, meter)?),
                _ => branches.push(posix::parse(pattern, options, &mut groups, meter)?),
            }
        }
        if !words.is_empty() {
            branches.push(Node::trie(&mut words, 0, options, meter)?);
        }
        let tree = Node::alternate(branches);
        let engine = match bounded(tree, options) {
            Node::Literal(text) if !text.is_empty() && FastPath::RegexLiteral.is_on() => {
                Engine::Literal(Box::new(Finder::new(&text).into_owned()))
            }
            tree => {
                let program = CompiledRegex::compile(&tree, groups.count, source_len, options, meter)?;
                memory = memory.saturating_add(2 * size_of_val(&program.insts[..]));
                Engine::General(Box::new(General { tree, program, scratch: Mutex::default() }))
            }
        };
        Ok(Self { engine, groups, _charge: meter.boxed_charge(memory)? })
    }

    /// How many groups there are, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.groups.count
    }

    /// The name of a group, counting from 1.
    pub fn group_name(&self, group: usize) -> Option<&str> {
        self.groups.names.iter().find(|(_, index)| *index == group).map(|(name, _)| name.as_str())
    }

    /// The number of the first group called `name`.
    pub fn group_index(&self, name: &[u8]) -> Option<usize> {
        self.groups.index(name)
    }

    /// What grep would warn of, such as `* at start of expression`.
    pub fn warnings(&self) -> &[&'static str] {
        &self.groups.warnings
    }

    pub fn newlines(&self) -> Newlines {
        match &self.engine {
            Engine::Literal(finder) if finder.needle().contains(&b'\n') => Newlines::Literal,
            Engine::Literal(_) => Newlines::Never,
            Engine::General(general) => general.program.newlines(),
        }
    }

    /// The text that the pattern matches, if it is nothing but a nonempty literal.
    pub fn as_literal(&self) -> Option<&[u8]> {
        match &self.engine {
            Engine::Literal(finder) => Some(finder.needle()),
            Engine::General(_) => None,
        }
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Regex").field("groups", &self.groups.count).finish_non_exhaustive()
    }
}

fn bounded(tree: Node, options: &Options) -> Node {
    let unicode = options.utf8 && options.unicode_classes;
    let (before, after) = match options.extent {
        Extent::Any => return tree,
        Extent::Word => (Look::NoWordBefore { unicode }, Look::NoWordAfter { unicode }),
        Extent::Whole if options.multiline => (Look::LineStart, Look::LineEnd),
        Extent::Whole => (Look::TextStart, Look::TextEnd),
    };
    Node::Concat(vec![Node::Look(before), tree, Node::Look(after)])
}

fn is_special(byte: &u8) -> bool {
    matches!(byte, b'\\' | b'.' | b'[' | b'(' | b')' | b'*' | b'+' | b'?' | b'{' | b'|' | b'^' | b'$')
}

/// Appends a pattern that matches `text` literally in the extended, Perl and Rust syntaxes.
pub fn escape(text: &[u8], out: &mut Vec<u8>) {
    for byte in text {
        if is_special(byte) {
            out.push(b'\\');
        }
        out.push(*byte);
    }
}
