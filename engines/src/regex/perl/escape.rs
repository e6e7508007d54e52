//! Backslash escapes and bracket expressions in Perl's syntax.

use bstr::ByteSlice;

use super::{Message, Parser, unsupported};
use crate::class::{self, Class, Predicate};
use crate::regex::node::{Look, Node, eat, take_char, take_number};
use crate::regex::{Error, Options, rust};

const UNCLOSED_CLASS: Message = ("missing terminating ] for character class", "premature end of char-class");
const BAD_CODE: Message =
    ("character code point value in \\x{} or \\o{} is too large", "invalid code point value");

impl Parser<'_> {
    pub(super) fn escape(&mut self) -> Result<Node, Error> {
        let Options { ignore_case, utf8, .. } = self.options;
        let mut class = Class::default();
        if self.class_escape(&mut class)? {
            return Ok(Node::class(class.finish(false, false, utf8)));
        }
        if let Some(node) = self.reference_escape()? {
            return Ok(node);
        }
        let unicode = self.unicode && utf8;
        let node = match self.rest.first() {
            Some(b'A') => Node::Look(Look::TextStart),
            Some(b'z') => Node::Look(Look::TextEnd),
            Some(b'Z') => Node::Look(Look::TextEndOrFinalNewline),
            Some(b'G') => Node::Look(Look::SearchStart),
            Some(b'b') => Node::Look(Look::Boundary { unicode }),
            Some(b'B') => Node::Look(Look::NoBoundary { unicode }),
            Some(b'K') => Node::Keep,
            Some(b'N') if self.rest.starts_with(b"N{U+") => return Err(unsupported("\\N{U+…}")),
            Some(b'N') => Node::class(Class::all_but(b"\n", utf8)),
            Some(b'R') => Node::Atomic(Box::new(Node::Alternate(vec![
                Node::Literal(b"\r\n".to_vec()),
                Node::predicate(is_vertical_space, true, true, utf8),
            ]))),
            Some(b'X') => return Err(unsupported("\\X")),
            Some(b'C') if !self.oniguruma => return Err(unsupported("\\C")),
            _ => {
                let c = self.char_escape()?;
                return Ok(Node::unit(if utf8 || c.is_ascii() { Ok(c) } else { Err(c as u8) }, ignore_case));
            }
        };
        self.rest = &self.rest[1..];
        Ok(node)
    }

    fn reference_escape(&mut self) -> Result<Option<Node>, Error> {
        let ignore_case = self.options.ignore_case;
        let forms = [("k<", ">"), ("k{", "}"), ("k'", "'"), ("g{", "}")];
        if let Some((_, close)) = forms.iter().find(|(open, _)| self.eat(open)) {
            return Ok(Some(Node::Backreference { group: self.reference(close)?, ignore_case }));
        }
        if self.eat("g<") {
            return Ok(Some(Node::Call(if self.eat("0>") { 0 } else { self.reference(">")? })));
        }
        let explicit = self.eat("g");
        let mut after = self.rest;
        let relative = explicit && eat(&mut after, b"-");
        let number = take_number(&mut after, 10, usize::MAX).filter(|_| !self.rest.starts_with(b"0"));
        if !(explicit
            || relative
            || number.is_some_and(|number| number < 10 || number as usize <= self.groups.count))
        {
            return Ok(None);
        }
        let name = &self.rest[..self.rest.len() - after.len()];
        self.rest = after;
        Ok(Some(Node::Backreference { group: self.resolve(name)?, ignore_case }))
    }

    /// Adds to `class` if what follows the backslash names a set of characters.
    fn class_escape(&mut self, class: &mut Class) -> Result<bool, Error> {
        let Some((&letter, after)) = self.rest.split_first() else { return Ok(false) };
        let wanted = letter.is_ascii_lowercase();
        let (predicate, unicode): (Predicate, bool) = match letter.to_ascii_lowercase() {
            b'd' => (|c| c.is_ascii_digit() || c > '\u{ff}' && is_decimal(c), self.unicode),
            b'w' => (class::is_word, self.unicode),
            b's' => (char::is_whitespace, self.unicode),
            b'h' if !self.oniguruma => (|c| c.is_whitespace() && !is_vertical_space(c), true),
            b'v' if !self.oniguruma => (is_vertical_space, true),
            b'p' => {
                self.rest = after;
                self.property(wanted, class)?;
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.rest = after;
        class.add_predicate(predicate, wanted, unicode);
        Ok(true)
    }

    fn property(&mut self, wanted: bool, class: &mut Class) -> Result<(), Error> {
        let malformed = ("malformed \\P or \\p sequence", "invalid character property name");
        let mut name = if self.eat("{") {
            self.until("}", malformed)?
        } else {
            self.rest.split_off(..1).ok_or_else(|| self.error(malformed))?
        };
        let wanted = wanted != eat(&mut name, b"^");
        self.meter.spend(1000)?;
        if let Some(predicate) = class::named_or_word(&name.to_ascii_lowercase()) {
            class.add_predicate(predicate, wanted, true);
        } else if !self.oniguruma && matches!(name, b"Xan" | b"Xps" | b"Xsp" | b"Xuc" | b"Xwd") {
            return Err(unsupported(format_args!("\\p{{{}}}", name.as_bstr())));
        } else if !rust::add_property(name, wanted, class) {
            let message = format!("{} {{{}}}", malformed.1, name.as_bstr());
            return Err(Error::invalid(if self.oniguruma {
                &message
            } else {
                "unknown property after \\P or \\p"
            }));
        }
        Ok(())
    }

    /// The one character that follows a backslash.
    fn char_escape(&mut self) -> Result<char, Error> {
        let before = self.rest;
        let at_end = self.error(("\\ at end of pattern", "end pattern at escape"));
        let code = match take_char(&mut self.rest, self.options.utf8)
            .ok_or(at_end)?
            .unwrap_or_else(char::from)
        {
            'a' => 7,
            'b' => 8,
            'e' => 27,
            'f' => 12,
            'n' => 10,
            'r' => 13,
            't' => 9,
            'v' => 11,
            'c' => {
                self.rest.split_off_first().map_or(0, |letter| u32::from(letter.to_ascii_uppercase() ^ 0x40))
            }
            letter @ ('x' | 'o') if self.eat("{") => {
                let code = take_number(&mut self.rest, if letter == 'x' { 16 } else { 8 }, usize::MAX);
                code.filter(|_| self.eat("}")).ok_or_else(|| self.error(BAD_CODE))?
            }
            'x' => take_number(&mut self.rest, 16, 2).unwrap_or(0),
            '0'..='7' => {
                self.rest = before;
                take_number(&mut self.rest, 8, 3).unwrap_or(0)
            }
            'F' | 'L' | 'l' | 'U' | 'u' if !self.oniguruma => {
                return Err(Error::invalid("PCRE2 does not support \\F, \\L, \\l, \\N{name}, \\U, or \\u"));
            }
            c if c.is_ascii_alphabetic() && !self.oniguruma => {
                return Err(Error::invalid("unrecognized character follows \\"));
            }
            c => u32::from(c),
        };
        char::from_u32(code).filter(|_| self.options.utf8 || code < 256).ok_or_else(|| self.error(BAD_CODE))
    }

    pub(super) fn bracket(&mut self) -> Result<Node, Error> {
        if !self.oniguruma && posix_name(self.rest).is_some() {
            return Err(Error::invalid("POSIX named classes are supported only within a class"));
        }
        if !self.oniguruma && matches!(self.rest, [b'[', b':', b'<' | b'>', b':', b']', b']', ..]) {
            return Err(unsupported("a word boundary written as [[:<:]] or [[:>:]]"));
        }
        let negated = self.eat("^");
        let start = self.rest.len();
        let mut class = Class::default();
        while self.rest.len() == start || !self.eat("]") {
            self.meter.spend(1)?;
            let low = self.bracket_item(&mut class)?;
            let range =
                matches!(self.rest, [b'-', next, ..] if *next != b']') && (low.is_some() || !self.oniguruma);
            let high = if range && self.eat("-") { self.bracket_item(&mut class)? } else { low };
            match (low, high) {
                (Some(low), Some(high)) if low <= high => class.add_range(low, high),
                (Some(_), Some(_)) => {
                    return Err(
                        self.error(("range out of order in character class", "empty range in char class"))
                    );
                }
                _ if range => {
                    return Err(
                        self.error(("invalid range in character class", "char-class value at end of range"))
                    );
                }
                _ => {}
            }
        }
        Ok(Node::class(class.finish(negated, self.options.ignore_case, self.options.utf8)))
    }

    /// Returns a single character, or adds a set of them to `class`.
    fn bracket_item(&mut self, class: &mut Class) -> Result<Option<char>, Error> {
        match take_char(&mut self.rest, self.options.utf8).ok_or_else(|| self.error(UNCLOSED_CLASS))? {
            Ok('[') if let Some(mut name) = posix_name(self.rest) => {
                self.rest = &self.rest[name.len() + 3..];
                let wanted = !eat(&mut name, b"^");
                let unknown = ("unknown POSIX class name", "invalid POSIX bracket type");
                let predicate = class::named_or_word(name).ok_or_else(|| self.error(unknown))?;
                class.add_predicate(predicate, wanted, self.unicode);
                Ok(None)
            }
            Ok('\\') if !self.oniguruma && self.rest.starts_with(b"Q") => Err(unsupported("\\Q in a class")),
            Ok('\\') if self.class_escape(class)? => Ok(None),
            Ok('\\') => self.char_escape().map(Some),
            unit => Ok(Some(unit.unwrap_or_else(char::from))),
        }
    }
}

/// The name in `:name:]`.
fn posix_name(text: &[u8]) -> Option<&[u8]> {
    let text = text.strip_prefix(b":")?;
    let len = text.iter().take_while(|&&byte| byte.is_ascii_alphabetic() || byte == b'^').count();
    text[len..].starts_with(b":]").then(|| &text[..len])
}

fn is_vertical_space(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_decimal(c: char) -> bool {
    static DIGITS: std::sync::LazyLock<Class> = std::sync::LazyLock::new(|| {
        let mut class = Class::default();
        rust::add_property(b"Nd", true, &mut class);
        class
    });
    DIGITS.contains(c)
}
