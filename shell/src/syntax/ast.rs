//! The syntax tree that the interpreter walks.
//!
//! Sequences are flat vectors and nesting is at most [`MAX_DEPTH`](super::MAX_DEPTH), so a tree can be
//! dropped recursively. Whatever a spawned process or a function table must own is behind an [`Arc`].

use std::sync::{Arc, OnceLock};

use bstr::BString;
use hermitsh_engines::{Metering, Stop};

use super::{SyntaxError, arith};

/// Commands joined by `;`, `&` or newlines.
#[derive(Clone, Debug, Default)]
pub struct List {
    pub items: Vec<Item>,
}

impl List {
    /// The list's only command, unless the list also has an operator, `!`, `time` or `&`.
    pub fn sole_command(&self) -> Option<&Arc<Command>> {
        let [item] = &self.items[..] else { return None };
        let AndOr { first: Pipeline { negated: false, timed: None, stages }, rest } = &*item.chain else {
            return None;
        };
        stages.first().filter(|_| stages.len() == 1 && rest.is_empty() && !item.background)
    }
}

/// One entry of a list, with how it ends.
#[derive(Clone, Debug)]
pub struct Item {
    pub chain: Arc<AndOr>,
    /// Whether `&` follows it.
    pub background: bool,
    /// Whether a newline follows it rather than `;`. Only the printer uses this.
    pub ends_line: bool,
}

/// Pipelines joined by `&&` and `||`, which bind equally and from the left.
#[derive(Clone, Debug)]
pub struct AndOr {
    pub first: Pipeline,
    pub rest: Vec<(Connector, Pipeline)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    And,
    Or,
}

#[derive(Clone, Debug)]
pub struct Pipeline {
    pub negated: bool,
    pub timed: Option<TimeFormat>,
    /// The commands, of which there is at least one: a lone `!` or `time` has an empty simple command.
    /// `a |& b` is stored as `a 2>&1 | b`.
    pub stages: Vec<Arc<Command>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    /// `time`, which obeys `TIMEFORMAT`.
    Default,
    /// `time -p`.
    Posix,
}

#[derive(Clone, Debug)]
pub struct Command {
    pub kind: CommandKind,
    pub redirects: Vec<Redirect>,
    /// The line that `$LINENO` and error messages give while this command is expanded.
    pub line: u32,
}

#[derive(Clone, Debug)]
pub enum CommandKind {
    Simple(Simple),
    /// `{ …; }`
    Group(List),
    /// `( … )`
    Subshell(Arc<List>),
    If(If),
    /// `while` and `until`.
    While(While),
    For(For),
    Select(For),
    ArithmeticFor(Box<ArithmeticFor>),
    Case(Case),
    /// `(( … ))`
    Arithmetic(Box<Arithmetic>),
    /// `[[ … ]]`
    Conditional(Box<Condition>),
    Function(Arc<Function>),
    Coproc(Coproc),
}

/// A simple command: the assignments before its name, and then the name and arguments. Either may be empty.
#[derive(Clone, Debug, Default)]
pub struct Simple {
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
}

#[derive(Clone, Debug)]
pub struct If {
    /// The condition and body of the `if`, then of each `elif`.
    pub branches: Vec<(List, List)>,
    pub otherwise: Option<List>,
}

#[derive(Clone, Debug)]
pub struct While {
    pub until: bool,
    pub condition: List,
    pub body: List,
}

#[derive(Clone, Debug)]
pub struct For {
    /// The variable's name as it is written. Bash rejects an invalid one only when the loop runs.
    pub name: BString,
    /// The words after `in`. A loop without `in` has the one word `"$@"`.
    pub words: Vec<Word>,
    pub body: List,
}

/// `for ((init; test; step))`. An omitted expression is `1`, as in bash.
#[derive(Clone, Debug)]
pub struct ArithmeticFor {
    pub init: Arithmetic,
    pub test: Arithmetic,
    pub step: Arithmetic,
    pub body: List,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub subject: Word,
    pub arms: Vec<CaseArm>,
}

#[derive(Clone, Debug)]
pub struct CaseArm {
    pub patterns: Vec<Word>,
    pub body: List,
    pub then: AfterArm,
}

/// What `case` does after it has run an arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterArm {
    /// `;;`
    Break,
    /// `;&`
    FallThrough,
    /// `;;&`
    KeepMatching,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// The name as it is written. One with quotes or `$` is rejected only when the definition runs.
    pub name: BString,
    /// The line on which the body starts. It is LINENO in the DEBUG and RETURN traps of a call.
    pub body_line: u32,
    /// A compound command, with the redirections that apply to each call.
    pub body: Arc<Command>,
}

#[derive(Clone, Debug)]
pub struct Coproc {
    /// The name of the array for the descriptors. `None` means `COPROC`.
    pub name: Option<Word>,
    pub body: Arc<Command>,
}

/// The expression of `[[ … ]]`. A lone word is a `-n` test.
#[derive(Clone, Debug)]
pub enum Condition {
    Or(Vec<Condition>),
    And(Vec<Condition>),
    Not(Box<Condition>),
    /// Parentheses.
    Group(Box<Condition>),
    /// A test of one word, with the operator's letter: `b'f'` for `-f`.
    Unary(u8, Word),
    Binary(Word, Comparison, Word),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `==`
    Matches,
    /// `=`, which means the same as `==` and is kept apart for printing.
    MatchesPosix,
    /// `!=`
    Differs,
    /// `=~`
    Regex,
    /// `<`
    SortsBefore,
    /// `>`
    SortsAfter,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `-nt`
    Newer,
    /// `-ot`
    Older,
    /// `-ef`
    SameFile,
}

/// `name=value`, `name[subscript]+=value` or `name=(…)`.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The whole assignment as written.
    pub raw: BString,
    pub name: BString,
    pub subscript: Option<Arithmetic>,
    pub append: bool,
    pub value: AssignedValue,
}

#[derive(Clone, Debug)]
pub enum AssignedValue {
    Scalar(Word),
    Array(Vec<Element>),
}

/// One word of an array literal.
#[derive(Clone, Debug)]
pub enum Element {
    /// Expands like an argument, to any number of values.
    Plain(Word),
    /// `[key]=value` or `[key]+=value`.
    Keyed(Box<KeyedElement>),
}

#[derive(Clone, Debug)]
pub struct KeyedElement {
    pub key: Arithmetic,
    pub append: bool,
    pub value: Word,
    /// The element as one word. An indexed array expands this instead if it has braces, as in `([0]={a,b})`.
    pub whole: Word,
}

#[derive(Clone, Debug)]
pub struct Redirect {
    /// The descriptor before the operator. The default is 0 for an operator that starts with `<`, and
    /// otherwise 1.
    pub descriptor: Option<Descriptor>,
    pub operator: RedirectOperator,
}

#[derive(Clone, Debug)]
pub enum Descriptor {
    Number(i32),
    /// `{name}>file`. The name may have a subscript: `{fds[1]}>&-`.
    Variable(BString),
}

#[derive(Clone, Debug)]
pub enum RedirectOperator {
    /// `<`
    Read(Word),
    /// `>`
    Write(Word),
    /// `>>`
    Append(Word),
    /// `>|`
    Clobber(Word),
    /// `<>`
    ReadWrite(Word),
    /// `&>`
    WriteBoth(Word),
    /// `&>>`
    AppendBoth(Word),
    /// `<&`. The word expands to `N`, `N-` or `-`.
    DuplicateInput(Word),
    /// `>&`. The word expands to `N`, `N-`, `-` or, as with `&>`, a file name.
    DuplicateOutput(Word),
    /// `<<<`
    HereString(Word),
    /// `<<` and `<<-`.
    Heredoc(Arc<Heredoc>),
}

#[derive(Debug)]
pub struct Heredoc {
    /// The delimiter, with its quotes removed.
    pub delimiter: BString,
    /// Whether any of the delimiter was quoted, so that the body is not expanded.
    pub quoted: bool,
    pub strip_tabs: bool,
    /// The body, which is filled in when the lexer reaches the end of the operator's line.
    pub(super) body: OnceLock<Word>,
}

impl Heredoc {
    /// The body, with any leading tabs of `<<-` removed. Its parts are those that double quotes can hold.
    pub fn body(&self) -> &Word {
        self.body.get_or_init(Word::default)
    }
}

/// A word of the script, both as text and as the parts that expansion works on.
#[derive(Clone, Debug, Default)]
pub struct Word {
    /// The word as it is written, without line continuations.
    pub raw: BString,
    pub parts: Vec<Part>,
    /// Whether the word expands to exactly `raw`, because it has no quotes, expansions, patterns, braces or
    /// tilde.
    pub plain: bool,
    /// Whether the word may hold a brace expansion; see [`expand_braces`](super::expand_braces).
    pub braces: bool,
    /// The word parsed as an assignment. It is set on such an argument of `declare`, `typeset`, `local`,
    /// `export`, `readonly` or `alias`, and on an array literal after `eval` or `let`. `parts` still cover
    /// the whole word.
    pub assignment: Option<Box<Assignment>>,
}

/// A piece of a word, which is expanded as a unit.
#[derive(Clone, Debug)]
pub enum Part {
    /// Unquoted text, in which pattern characters are active.
    Literal(BString),
    /// Text that stands for itself: `'…'`, `\x`, decoded `$'…'`, or text within double quotes.
    /// It is empty for `''`.
    Quoted(BString),
    /// `"…"` or `$"…"`. It holds no `Literal`, `Tilde` or `Process`, and nothing at all for `""`.
    DoubleQuoted(Vec<Part>),
    /// A tilde prefix, without its `~`: empty, `+`, `-`, `+2` or a user's name.
    Tilde(BString),
    Parameter(Box<Expansion>),
    /// `$(…)`
    Command(Arc<List>),
    /// `` `…` ``, with its escapes removed. Bash parses this text only when it runs.
    Backquoted(BString),
    /// `$((…))` or `$[…]`.
    Arithmetic(Box<Arithmetic>),
    /// `<(…)` or `>(…)`.
    Process(Direction, Arc<List>),
    /// A malformed `${…}`, as written. It fails with "bad substitution" if it is expanded.
    BadSubstitution(BString),
    /// A syntax error in text that bash parses only as it expands it, such as a heredoc with an unclosed
    /// `$(`. It is reported if expansion reaches this part.
    Unparsable(Box<SyntaxError>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// `<(…)`: the command's output is read.
    Read,
    /// `>(…)`
    Write,
}

/// `$name` or `${…}`.
#[derive(Clone, Debug)]
pub struct Expansion {
    pub parameter: Parameter,
    pub subscript: Option<Subscript>,
    /// `${!ref}`: the value names the parameter that the operator applies to.
    pub indirect: bool,
    /// Whether it is written with braces. Only messages differ: bash says `$1: unbound variable` for `$1`,
    /// and `1: unbound variable` for `${1}`.
    pub braced: bool,
    pub operator: Operator,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    Named(BString),
    /// `$0`, `$1` or `${10}`. A number that is too large becomes `usize::MAX`.
    Positional(usize),
    /// `$@`
    At,
    /// `$*`
    Star,
    /// `$#`
    Count,
    /// `$?`
    Status,
    /// `$-`
    Flags,
    /// `$$`
    ShellPid,
    /// `$!`
    LastJob,
}

#[derive(Clone, Debug)]
pub enum Subscript {
    At,
    Star,
    /// An index or a key. Its word is parsed as an unquoted one, so expanding it to one string gives the key.
    Index(Box<Arithmetic>),
}

/// What an expansion does with its parameter.
///
/// Patterns and replacements are parsed as unquoted words even within double quotes, so the pattern
/// characters in their `Literal` parts are active. The word of `Default` is quoted as its surroundings are:
/// within double quotes, its text is `Quoted`.
#[derive(Clone, Debug)]
pub enum Operator {
    Value,
    /// `${#x}`
    Length,
    /// `${!prefix@}`, or `${!prefix*}` if `star`. The prefix is the parameter's name.
    Names {
        star: bool,
    },
    /// `${!a[@]}` or `${!a[*]}`.
    Keys,
    /// `${x-word}`, `${x=word}`, `${x?word}` or `${x+word}`. With `colon`, an empty value counts as unset.
    Default {
        action: DefaultAction,
        colon: bool,
        word: Word,
    },
    /// `${x#pattern}`, `${x##pattern}`, `${x%pattern}`, `${x%%pattern}`.
    Strip {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    /// `${x/pattern/replacement}`. An omitted replacement is an empty word.
    Replace {
        scope: ReplaceScope,
        pattern: Word,
        replacement: Word,
    },
    /// `${x^pattern}`, or `${x^^pattern}` if `all`. An omitted pattern is a word without parts.
    Case {
        change: CaseChange,
        all: bool,
        pattern: Word,
    },
    /// `${x:offset:length}`
    Substring {
        offset: Box<Arithmetic>,
        length: Option<Box<Arithmetic>>,
    },
    /// `${x@Q}`
    Transform(Transform),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultAction {
    /// `-`
    Use,
    /// `=`
    Assign,
    /// `?`
    Fail,
    /// `+`
    Alternative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplaceScope {
    /// `/`
    First,
    /// `//`
    All,
    /// `/#`
    Prefix,
    /// `/%`
    Suffix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseChange {
    /// `^`
    Upper,
    /// `,`
    Lower,
    /// `~`
    Toggle,
}

/// The letter of `${x@…}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transform {
    /// `U`
    Upper,
    /// `u`
    UpperFirst,
    /// `L`
    Lower,
    /// `Q`
    Quote,
    /// `E`
    Escapes,
    /// `P`
    Prompt,
    /// `A`
    Declaration,
    /// `K`
    QuotedPairs,
    /// `k`
    Pairs,
    /// `a`
    Attributes,
    /// An unknown letter, with the whole `${…}` as it is written. It is a bad substitution only if the
    /// parameter is set.
    Unknown(BString),
}

/// Text that is expanded to one string and then evaluated as arithmetic, or used as an associative key.
#[derive(Clone, Debug, Default)]
pub struct Arithmetic {
    pub word: Word,
    compiled: OnceLock<Option<arith::Formula>>,
}

impl Arithmetic {
    pub fn new(word: Word) -> Self {
        Self { word, compiled: OnceLock::new() }
    }

    /// The compiled expression, which is cached on first use. Returns `None` if the word has expansions or
    /// quotes, and so must be expanded and compiled each time.
    pub fn formula(&self, meter: &dyn Metering) -> Result<Option<&arith::Formula>, Stop> {
        if let Some(formula) = self.compiled.get() {
            return Ok(formula.as_ref());
        }
        let formula = match self.word.parts.as_slice() {
            [] => Some(arith::compile(b"", meter)?),
            [Part::Literal(text) | Part::Quoted(text)] if *text == self.word.raw => {
                Some(arith::compile(text, meter)?)
            }
            _ => None,
        };
        Ok(self.compiled.get_or_init(|| formula).as_ref())
    }
}
