//! Parameter expansions: `$name` and `${…}`.

use bstr::ByteSlice;

use super::{Lexer, Parts, Quoting, Result, Until, continues_name, starts_name};
use crate::syntax::ast::{
    Arithmetic, CaseChange, DefaultAction, Expansion, Operator, Parameter, Part, ReplaceScope, Subscript,
    Transform, Word,
};

fn special(byte: u8) -> Option<Parameter> {
    Some(match byte {
        b'@' => Parameter::At,
        b'*' => Parameter::Star,
        b'#' => Parameter::Count,
        b'?' => Parameter::Status,
        b'-' => Parameter::Flags,
        b'$' => Parameter::ShellPid,
        b'!' => Parameter::LastJob,
        _ => return None,
    })
}

fn default_action(byte: u8) -> Option<DefaultAction> {
    Some(match byte {
        b'-' => DefaultAction::Use,
        b'=' => DefaultAction::Assign,
        b'?' => DefaultAction::Fail,
        b'+' => DefaultAction::Alternative,
        _ => return None,
    })
}

fn transform(letter: &[u8]) -> Option<Transform> {
    Some(match letter {
        b"U" => Transform::Upper,
        b"u" => Transform::UpperFirst,
        b"L" => Transform::Lower,
        b"Q" => Transform::Quote,
        b"E" => Transform::Escapes,
        b"P" => Transform::Prompt,
        b"A" => Transform::Declaration,
        b"K" => Transform::QuotedPairs,
        b"k" => Transform::Pairs,
        b"a" => Transform::Attributes,
        _ => return None,
    })
}

/// The context of a `${`, which decides how the word after its operator is read.
#[derive(Clone, Copy)]
struct Surroundings {
    /// The offset of the `$`.
    start: usize,
    quoting: Quoting,
    /// Whether the expansion is in the value of an assignment, where a tilde prefix may follow a colon.
    assigned: bool,
}

impl Lexer<'_> {
    /// After `$`, reads a name, one digit or a special parameter.
    pub(super) fn bare_parameter(&mut self) -> Option<Part> {
        let parameter = match self.peek()? {
            digit @ b'0'..=b'9' => {
                self.at += 1;
                Parameter::Positional(usize::from(digit - b'0'))
            }
            _ => self.parameter()?,
        };
        let expansion = Expansion {
            parameter,
            subscript: None,
            indirect: false,
            braced: false,
            operator: Operator::Value,
        };
        Some(Part::Parameter(Box::new(expansion)))
    }

    fn parameter(&mut self) -> Option<Parameter> {
        let first = self.peek()?;
        if starts_name(first) {
            return Some(Parameter::Named(self.take_while(continues_name)));
        }
        if first.is_ascii_digit() {
            let digits = self.take_while(|byte| byte.is_ascii_digit());
            return Some(Parameter::Positional(digits.to_str_lossy().parse().unwrap_or(usize::MAX)));
        }
        special(first).inspect(|_| self.at += 1)
    }

    /// Reads a parameter and its subscript. Returns `None` if they are malformed.
    pub(in crate::syntax) fn reference(
        &mut self,
        until: Until,
    ) -> Result<Option<(Parameter, Option<Subscript>)>> {
        let Some(parameter) = self.parameter() else { return Ok(None) };
        if !matches!(parameter, Parameter::Named(_)) || !self.eat(b'[') {
            return Ok(Some((parameter, None)));
        }
        let word = self.subscript(until)?;
        let subscript = match word.raw.as_slice() {
            b"" => return Ok(None),
            b"@" => Subscript::At,
            b"*" => Subscript::Star,
            _ => Subscript::Index(Box::new(Arithmetic::new(word))),
        };
        Ok(self.eat(b']').then_some((parameter, Some(subscript))))
    }

    /// Reads an unquoted word without a leading tilde prefix, such as a subscript.
    pub(super) fn subscript(&mut self, until: Until) -> Result<Word> {
        let start = self.at;
        let mut parts = Parts::default();
        self.unquoted(&mut parts, until)?;
        self.finish_word(parts, start)
    }

    /// Reads the rest of the `${` at `start`. A malformed one becomes [`Part::BadSubstitution`], since it is
    /// an error only if it is expanded.
    pub(super) fn braced_parameter(
        &mut self,
        start: usize,
        quoting: Quoting,
        assigned: bool,
    ) -> Result<Part> {
        let around = Surroundings { start, quoting, assigned };
        if let Some(expansion) = self.expansion(around)?
            && self.eat(b'}')
        {
            return Ok(Part::Parameter(Box::new(expansion)));
        }
        self.default_word(around)?;
        self.close(b'}', start)?;
        Ok(Part::BadSubstitution(self.source_from(start)))
    }

    /// Reads what is between `${` and `}`. Returns `None` if it is malformed.
    fn expansion(&mut self, around: Surroundings) -> Result<Option<Expansion>> {
        if self.looking_at(b"${") || self.looking_at(b"$(") {
            return Ok(None);
        }
        // `#` and `!` are parameters themselves unless another follows: `${#-}` is a length, `${#-1}` a default.
        let length =
            self.eat_prefix(b'#', |lexer, next| special(next).is_some() && lexer.looking_at(&[next, b'}']));
        let indirect = !length
            && self.eat_prefix(b'!', |lexer, next| {
                b"@*".contains(&next) || b"#?".contains(&next) && !lexer.options.posix
            });
        if !length && !indirect && b"%/=+^,~".iter().any(|&operator| self.looking_at(&[b'#', operator, b'}']))
        {
            return Ok(None);
        }
        let Some((parameter, subscript)) = self.reference(Until::BracketOrBrace)? else { return Ok(None) };
        let mut expansion =
            Expansion { parameter, subscript, indirect, braced: true, operator: Operator::Value };
        if length {
            expansion.operator = Operator::Length;
        } else if indirect && let Some(listing) = self.listing(&expansion) {
            (expansion.operator, expansion.indirect) = (listing, false);
        } else {
            let Some(operator) = self.parameter_operator(around)? else { return Ok(None) };
            expansion.operator = operator;
        }
        Ok(Some(expansion))
    }

    /// Consumes the `#` or `!` in `prefix` if a parameter follows it: a name, a number, or a special one that
    /// `accepts` allows. Returns whether it did.
    fn eat_prefix(&mut self, prefix: u8, accepts: impl FnOnce(&mut Self, u8) -> bool) -> bool {
        let start = self.at;
        let found =
            self.eat(prefix) && self.peek().is_some_and(|next| continues_name(next) || accepts(self, next));
        if !found {
            self.at = start;
        }
        found
    }

    /// The operator of `${!a[@]}` or `${!prefix@}`, which list keys or names. Returns `None` for an ordinary
    /// indirection.
    fn listing(&mut self, expansion: &Expansion) -> Option<Operator> {
        match (&expansion.parameter, &expansion.subscript) {
            (_, Some(Subscript::At | Subscript::Star)) if self.peek() == Some(b'}') => Some(Operator::Keys),
            (Parameter::Named(_), None) if self.looking_at(b"@}") || self.looking_at(b"*}") => {
                Some(Operator::Names { star: !self.eat(b'@') && self.eat(b'*') })
            }
            _ => None,
        }
    }

    fn parameter_operator(&mut self, around: Surroundings) -> Result<Option<Operator>> {
        let colon = self.eat(b':');
        let Some(symbol) = self.peek() else { return Ok(None) };
        if let Some(action) = default_action(symbol) {
            self.at += 1;
            return Ok(Some(Operator::Default { action, colon, word: self.default_word(around)? }));
        }
        Ok(Some(match symbol {
            b'}' if colon => return Ok(None),
            b'}' => Operator::Value,
            _ if colon => {
                let offset = Box::new(self.arithmetic(Until::BraceOrColon)?);
                let length =
                    if self.eat(b':') { Some(Box::new(self.arithmetic(Until::Brace)?)) } else { None };
                Operator::Substring { offset, length }
            }
            b'#' | b'%' => {
                let longest = self.is_doubled(symbol);
                Operator::Strip { suffix: symbol == b'%', longest, pattern: self.pattern(Until::Brace)? }
            }
            b'^' | b',' | b'~' => {
                let change = match symbol {
                    b'^' => CaseChange::Upper,
                    b',' => CaseChange::Lower,
                    _ => CaseChange::Toggle,
                };
                Operator::Case { change, all: self.is_doubled(symbol), pattern: self.pattern(Until::Brace)? }
            }
            b'/' => self.replacement()?,
            b'@' => {
                self.at += 1;
                let letter = self.default_word(around)?.raw;
                let unknown =
                    || Transform::Unknown([&self.source_from(around.start)[..], b"}"].concat().into());
                Operator::Transform(transform(&letter).unwrap_or_else(unknown))
            }
            _ => return Ok(None),
        }))
    }

    /// Consumes `symbol` once or twice, and returns whether it was there twice.
    fn is_doubled(&mut self, symbol: u8) -> bool {
        self.eat(symbol) && self.eat(symbol)
    }

    fn replacement(&mut self) -> Result<Operator> {
        self.at += 1;
        let scope = match self.peek() {
            Some(b'/') => ReplaceScope::All,
            Some(b'#') => ReplaceScope::Prefix,
            Some(b'%') => ReplaceScope::Suffix,
            _ => ReplaceScope::First,
        };
        self.at += usize::from(scope != ReplaceScope::First);
        let start = self.at;
        let mut parts = Parts::default();
        // `${x////-}` replaces slashes.
        if scope == ReplaceScope::All && self.eat(b'/') {
            parts.literal(b"/");
        } else if matches!(scope, ReplaceScope::First | ReplaceScope::All) {
            self.tilde_prefix(&mut parts, Until::BraceOrSlash);
        }
        self.unquoted(&mut parts, Until::BraceOrSlash)?;
        let pattern = self.finish_word(parts, start)?;
        let replacement = if self.eat(b'/') { self.pattern(Until::Brace)? } else { Word::default() };
        Ok(Operator::Replace { scope, pattern, replacement })
    }

    fn pattern(&mut self, until: Until) -> Result<Word> {
        self.unquoted_word(Parts::default(), until)
    }

    /// Reads the word of `${x-word}` and the like, which is quoted if the expansion is.
    fn default_word(&mut self, around: Surroundings) -> Result<Word> {
        let mut parts = Parts { assigned: around.assigned, ..Parts::default() };
        if around.quoting == Quoting::None {
            return self.unquoted_word(parts, Until::Brace);
        }
        let start = self.at;
        self.quoted(&mut parts, Until::Brace, around.quoting)?;
        self.finish_word(parts, start)
    }
}
