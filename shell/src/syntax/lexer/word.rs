//! Reads whole words, including those that are assignments or array literals.

use bstr::BString;

use super::token::Kind;
use super::{Lexer, Parts, Position, Quoting, Result, Until, continues_name, starts_name, within};
use crate::syntax::ast::{Arithmetic, AssignedValue, Assignment, Element, KeyedElement, Part, Word};
use crate::syntax::{Error, ErrorKind};

/// What comes before the `=` of an assignment.
struct Target {
    name: BString,
    subscript: Option<Word>,
    append: bool,
}

impl Lexer<'_> {
    /// Makes a word of the parts that have been read since `start`.
    pub(super) fn finish_word(&mut self, parts: Parts, start: usize) -> Result<Word> {
        self.charge(3 * size_of::<Word>() + (self.at - start))?;
        Ok(parts.into_word(self.source_from(start)))
    }

    pub(super) fn unquoted_word(&mut self, mut parts: Parts, until: Until) -> Result<Word> {
        let start = self.at;
        self.tilde_prefix(&mut parts, until);
        self.unquoted(&mut parts, until)?;
        self.finish_word(parts, start)
    }

    /// Reads all of the text as one word. Bash parses such text only as it expands it, so a syntax error
    /// becomes a [`Part::Unparsable`].
    pub(in crate::syntax) fn deferred_word(&mut self, until: Until) -> Result<Word> {
        let mut parts = Parts::default();
        let outcome = if until == Until::EndOfText {
            self.quoted(&mut parts, until, Quoting::Heredoc)
        } else {
            if until != Until::EndOfSubscript {
                self.tilde_prefix(&mut parts, until);
            }
            self.unquoted(&mut parts, until)
        };
        match outcome {
            Err(Error::Syntax(error)) => parts.push(Part::Unparsable(Box::new(error))),
            other => other?,
        }
        self.at = self.text.len();
        self.finish_word(parts, 0)
    }

    /// Reads a word. Where the position allows an assignment and the word is one, its `assignment` is set
    /// too.
    pub(in crate::syntax) fn word(&mut self, position: Position) -> Result<Word> {
        let (start, until) = (self.at, Until::EndOfWord(position));
        let mut whole = Parts::default();
        let Some(target) = self.target(&mut whole, position)? else {
            if self.at == start {
                self.tilde_prefix(&mut whole, until);
            }
            self.unquoted(&mut whole, until)?;
            return self.finish_word(whole, start);
        };
        let prefix = self.source_from(start);
        let may_be_array = matches!(position, Position::Command | Position::Declaration);
        let (value, elements) = if may_be_array && self.peek() == Some(b'(') {
            self.parenthesized_value(until)?
        } else {
            let assigned = position != Position::Argument || !self.options.posix;
            let parts = Parts { assigned, ..Parts::default() };
            (if assigned { self.unquoted_word(parts, until)? } else { self.subscript(until)? }, None)
        };
        self.charge(2 * value.raw.len() + size_of::<Assignment>() + value.parts.len() * 256)?;
        whole.copy_from(&value);
        let mut word = whole.into_word([&prefix[..], &value.raw].concat().into());
        if may_be_array || position == Position::Element {
            word.braces &= elements.is_none();
            word.assignment = Some(Box::new(Assignment {
                raw: word.raw.clone(),
                name: target.name,
                subscript: target.subscript.map(Arithmetic::new),
                append: target.append,
                value: elements.map_or(AssignedValue::Scalar(value), AssignedValue::Array),
            }));
        }
        Ok(word)
    }

    /// Reads as much of `name[subscript]+=` as is there, and adds it to `whole`. Returns its pieces if it
    /// reaches the `=`. In an array literal there is no name.
    fn target(&mut self, whole: &mut Parts, position: Position) -> Result<Option<Target>> {
        let first = self.peek();
        let name = match position {
            Position::Element if first == Some(b'[') => BString::default(),
            Position::Command | Position::Declaration | Position::Argument
                if first.is_some_and(starts_name) =>
            {
                self.take_while(continues_name)
            }
            _ => return Ok(None),
        };
        whole.literal(&name);
        let (opened, mut subscript) = (self.at, None);
        if self.eat(b'[') {
            let spans_blanks = matches!(position, Position::Command | Position::Element);
            let word =
                self.subscript(if spans_blanks { Until::Bracket } else { Until::BracketOrEndOfWord })?;
            whole.literal(b"[");
            whole.copy_from(&word);
            if spans_blanks {
                self.close(b']', opened)?;
            } else if !self.eat(b']') {
                return Ok(None);
            }
            whole.literal(b"]");
            subscript = Some(word);
        }
        let append = self.eat_all(b"+=");
        if !append && !self.eat(b'=') {
            return Ok(None);
        }
        whole.literal(if append { b"+=" } else { b"=" });
        Ok(Some(Target { name, subscript, append }))
    }

    /// Reads the `(…)` of an assignment, and returns it both as a word and as elements. If more text follows
    /// the `)`, as in `let x=(1+2)*3`, it is no array and there are no elements.
    fn parenthesized_value(&mut self, until: Until) -> Result<(Word, Option<Vec<Element>>)> {
        let opened = self.at;
        self.at += 1;
        let elements = self
            .nested(|lexer| lexer.elements(Some(opened)))
            .map_err(|error| within(ErrorKind::Array, error))?;
        let (mut parts, mut raw) = (Parts::default(), BString::from("("));
        parts.literal(b"(");
        for (index, element) in elements.iter().enumerate() {
            let word = match element {
                Element::Plain(word) => word,
                Element::Keyed(keyed) => &keyed.whole,
            };
            self.charge(2 * word.raw.len() + word.parts.len() * 128)?;
            if index > 0 {
                parts.literal(b" ");
                raw.push(b' ');
            }
            parts.copy_from(word);
            raw.extend_from_slice(&word.raw);
        }
        let tail = self.subscript(until)?;
        parts.literal(b")");
        parts.copy_from(&tail);
        raw.push(b')');
        raw.extend_from_slice(&tail.raw);
        Ok((parts.into_word(raw), tail.raw.is_empty().then_some(elements)))
    }

    /// Reads the elements of an array literal. `opened` is the offset of its `(`. With `None`, the elements
    /// run to the end of the text.
    pub(in crate::syntax) fn elements(&mut self, opened: Option<usize>) -> Result<Vec<Element>> {
        let mut elements = Vec::new();
        loop {
            let token = self.token_after_newlines(Position::Element)?;
            match (token.kind, opened) {
                (Kind::Word(word), _) => elements.push(element(word)),
                (Kind::Operator(")"), Some(_)) | (Kind::End, None) => return Ok(elements),
                (Kind::End, Some(opened)) => return Err(self.unclosed(')', opened)),
                _ => return Err(self.unexpected(token.span)),
            }
        }
    }
}

fn element(mut word: Word) -> Element {
    match word.assignment.take().map(|assignment| *assignment) {
        Some(Assignment { subscript: Some(key), append, value: AssignedValue::Scalar(value), .. }) => {
            Element::Keyed(Box::new(KeyedElement { key, append, value, whole: word }))
        }
        _ => Element::Plain(word),
    }
}
