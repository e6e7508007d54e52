//! The list of fast paths, and the switch that turns them off for tests.
//!
//! A fast path is a second implementation of something that a general path also does, so the two can drift apart.
//! Each one asks [`FastPath::is_on`] first, and `tests/cases.rs` replays every case both with and without them.
//! The switch exists only with the `fast-path-switch` feature. Without it, `is_on` is the constant `true`.

macro_rules! fast_paths {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A shortcut that must give the same result as the general path that it bypasses.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum FastPath { $($(#[$doc])* $name,)* }

        #[cfg(feature = "fast-path-switch")]
        const ALL: &[FastPath] = &[$(FastPath::$name,)*];
    };
}

fast_paths! {
    /// A line with one command is parsed without the grammar.
    LoneCommand,
    /// Simple assignments, tests and `local` run without a future.
    ShellCommands,
    /// Literal words, plain variables and pure arithmetic bypass the expander.
    ShellWords,
    /// A short scalar is overwritten in place, and an array without keys is built in one step.
    ShellAssignment,
    /// Arithmetic is compiled once, and reads a variable that holds a decimal number directly.
    ShellArithmetic,
    /// `read` takes a line that has no backslash or NUL in one piece.
    ShellRead,
    /// A glob without extglob groups is matched segment by segment.
    PlainGlob,
    /// An ignore rule that is a literal, or a star and a literal, is compared without a glob.
    LiteralRule,
    /// A regular expression that is a literal is a substring search.
    RegexLiteral,
    /// Many literal patterns are joined into a trie.
    RegexTrie,
    /// A search skips ahead to the literals that every match contains.
    RegexPrefilter,
    /// A lazy DFA decides whether there is a match before the backtracker runs.
    RegexAutomaton,
    /// A jq expression with at most one output is evaluated in one native call.
    JqDirect,
    /// A jq operator with a constant operand uses jaq's own arithmetic and comparisons.
    JqOperators,
    /// awk's `length` and `substr` count the bytes of ASCII text.
    AwkAscii,
    /// `seq` counts by incrementing the digits of its output.
    SeqDigits,
}

impl FastPath {
    /// Whether to take this fast path. It is false only while a test has turned the fast paths off.
    #[inline(always)]
    pub fn is_on(self) -> bool {
        #[cfg(feature = "fast-path-switch")]
        return switch::allows(self);
        #[cfg(not(feature = "fast-path-switch"))]
        true
    }
}

/// Turns the fast paths off in the whole process, on every thread.
#[cfg(feature = "fast-path-switch")]
pub mod switch {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::atomic::{AtomicBool, AtomicU32};

    use super::{ALL, FastPath};

    static IS_OFF: AtomicBool = AtomicBool::new(false);
    /// A bit for each fast path that has been refused.
    static REFUSED: AtomicU32 = AtomicU32::new(0);

    /// Turns every fast path off, or on again.
    pub fn set_off(is_off: bool) {
        IS_OFF.store(is_off, Relaxed);
    }

    /// The fast paths that nothing has tried to take while they were off. Their general paths are untested.
    pub fn unreached() -> Vec<FastPath> {
        ALL.iter().copied().filter(|&path| REFUSED.load(Relaxed) >> path as u32 & 1 == 0).collect()
    }

    pub(super) fn allows(path: FastPath) -> bool {
        let is_off = IS_OFF.load(Relaxed);
        if is_off {
            REFUSED.fetch_or(1 << path as u32, Relaxed);
        }
        !is_off
    }
}
