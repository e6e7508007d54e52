//! Perl's syntax, as PCRE2 and Oniguruma read it.

mod escape;

use bstr::ByteSlice;

use super::node::{Groups, Look, MAX_NESTING, Node, UNBOUNDED, eat, take_char, take_number};
use super::{Error, Options, Syntax};
use crate::Metering;
use crate::class;

/// A message in PCRE2's words and in Oniguruma's.
type Message = (&'static str, &'static str);

const NO_OPERAND: Message =
    ("quantifier does not follow a repeatable item", "target of repeat operator is not specified");
const UNCLOSED_GROUP: Message = ("missing closing parenthesis", "end pattern with unmatched parenthesis");
const BAD_REFERENCE: Message = ("reference to non-existent subpattern", "invalid backref number/name");
const BAD_OPTION: Message = ("unrecognized character after (? or (?-", "undefined group option");

pub fn parse(
    pattern: &[u8],
    options: &Options,
    groups: &mut Groups,
    meter: &dyn Metering,
) -> Result<Node, Error> {
    let oniguruma = options.syntax == Syntax::Oniguruma;
    let mut parser = Parser {
        rest: pattern,
        options: *options,
        oniguruma,
        unicode: options.unicode_classes,
        ungreedy: false,
        first_group: groups.count,
        highest_reference: 0,
        groups,
        meter,
    };
    loop {
        if eat(&mut parser.rest, b"(*UCP)") {
            parser.unicode = true;
        } else if eat(&mut parser.rest, b"(*UTF8)") || eat(&mut parser.rest, b"(*UTF)") {
            parser.options.utf8 = true;
        } else {
            break;
        }
    }
    let tree = Node::alternate(parser.branches(0, false)?);
    if !parser.rest.is_empty() {
        return Err(parser.error(("unmatched closing parenthesis", "unmatched close parenthesis")));
    }
    if parser.highest_reference > parser.groups.count {
        return Err(parser.error(BAD_REFERENCE));
    }
    Ok(tree)
}

struct Parser<'a> {
    rest: &'a [u8],
    /// The flags in force, which `(?i)` and its like change until the end of the group.
    options: Options,
    oniguruma: bool,
    unicode: bool,
    ungreedy: bool,
    first_group: usize,
    highest_reference: usize,
    groups: &'a mut Groups,
    meter: &'a dyn Metering,
}

impl<'a> Parser<'a> {
    fn error(&self, message: Message) -> Error {
        Error::invalid(if self.oniguruma { message.1 } else { message.0 })
    }

    fn eat(&mut self, prefix: &str) -> bool {
        eat(&mut self.rest, prefix.as_bytes())
    }

    fn until(&mut self, close: &str, message: Message) -> Result<&'a [u8], Error> {
        let (text, after) = self.rest.split_once_str(close).ok_or_else(|| self.error(message))?;
        self.rest = after;
        Ok(text)
    }

    /// The branches up to a closing parenthesis. With `reset`, as in `(?|…)`, each numbers its groups afresh.
    fn branches(&mut self, depth: usize, reset: bool) -> Result<Vec<Node>, Error> {
        self.meter.descend()?;
        if depth > MAX_NESTING {
            return Err(self.error(("parentheses are too deeply nested", "parse depth limit over")));
        }
        let first = self.groups.count;
        let mut branches = vec![self.branch(depth)?];
        while self.eat("|") {
            let so_far = self.groups.count;
            if reset {
                self.groups.count = first;
            }
            branches.push(self.branch(depth)?);
            self.groups.count = self.groups.count.max(so_far);
        }
        Ok(branches)
    }

    fn branch(&mut self, depth: usize) -> Result<Node, Error> {
        let mut items: Vec<Node> = Vec::new();
        let mut repeatable = false;
        while !matches!(self.rest, [] | [b'|' | b')', ..]) {
            self.meter.spend(1)?;
            if self.skip_filler()? {
                continue;
            }
            if let Some((min, max)) = self.counts()? {
                let operand = items.pop().filter(|_| repeatable).ok_or_else(|| self.error(NO_OPERAND))?;
                items.push(if self.eat("+") {
                    Node::Atomic(Box::new(operand.repeat(min, max, true)?))
                } else {
                    operand.repeat(min, max, self.eat("?") == self.ungreedy)?
                });
                repeatable = self.oniguruma && matches!(items.last(), Some(Node::Repeat { .. }));
            } else if self.eat("\\Q") {
                let (mut text, after) = self.rest.split_once_str("\\E").unwrap_or((self.rest, b""));
                self.rest = after;
                while let Some(unit) = take_char(&mut text, self.options.utf8) {
                    self.meter.spend(1)?;
                    items.push(Node::unit(unit, self.options.ignore_case));
                    repeatable = true;
                }
            } else {
                let group = self.eat("(");
                let atom = if group { self.group(depth)? } else { self.atom()? };
                repeatable = group || !matches!(atom, Node::Look(_) | Node::Keep);
                items.push(atom);
            }
        }
        Ok(Node::concat(items))
    }

    /// Skips one comment, or other text that means nothing.
    fn skip_filler(&mut self) -> Result<bool, Error> {
        match self.rest {
            [b' ' | b'\t'..=b'\r', after @ ..] if self.options.verbose => self.rest = after,
            [b'#', ..] if self.options.verbose => {
                self.rest = self.rest.split_once_str("\n").unwrap_or_default().1
            }
            [b'(', b'?', b'#', ..] => {
                self.until(")", ("missing ) after (?# comment", "end pattern in group"))?;
            }
            _ => return Ok(self.eat("\\E")),
        }
        Ok(true)
    }

    fn counts(&mut self) -> Result<Option<(u32, u32)>, Error> {
        for (symbol, counts) in [("*", (0, UNBOUNDED)), ("+", (1, UNBOUNDED)), ("?", (0, 1))] {
            if self.eat(symbol) {
                return Ok(Some(counts));
            }
        }
        let Some(mut after) = self.rest.strip_prefix(b"{") else { return Ok(None) };
        let Some(min) = take_number(&mut after, 10, usize::MAX) else { return Ok(None) };
        let max = if eat(&mut after, b",") { take_number(&mut after, 10, usize::MAX) } else { Some(min) };
        if !eat(&mut after, b"}") {
            return Ok(None);
        }
        self.rest = after;
        if min.max(max.unwrap_or(0)) > if self.oniguruma { 100_000 } else { 65535 } {
            return Err(self.error(("number too big in {} quantifier", "too big number for repeat range")));
        }
        match max.unwrap_or(UNBOUNDED) {
            max if min <= max => Ok(Some((min, max))),
            max if self.oniguruma => Ok(Some((max, min))),
            _ => Err(Error::invalid("numbers out of order in {} quantifier")),
        }
    }

    fn atom(&mut self) -> Result<Node, Error> {
        let multiline = self.options.multiline;
        Ok(match take_char(&mut self.rest, self.options.utf8).unwrap_or(Err(0)) {
            Ok('.') => Node::dot(&self.options),
            Ok('[') => self.bracket()?,
            Ok('^') => Node::Look(if multiline { Look::LineStart } else { Look::TextStart }),
            Ok('$') if multiline => Node::Look(Look::LineEnd),
            Ok('$') => Node::Look(if self.oniguruma { Look::TextEndOrFinalNewline } else { Look::TextEnd }),
            Ok('\\') => self.escape()?,
            unit => Node::unit(unit, self.options.ignore_case),
        })
    }

    fn group(&mut self, depth: usize) -> Result<Node, Error> {
        if matches!(self.rest, [b'*', letter, ..] if letter.is_ascii_alphabetic()) {
            return match self.until(")", UNCLOSED_GROUP)? {
                b"*SKIP" => Ok(Node::Skip),
                b"*F" | b"*FAIL" => Ok(Node::Alternate(Vec::new())),
                verb => Err(unsupported(format_args!("({})", verb.as_bstr()))),
            };
        }
        if !self.eat("?") {
            return self.capture(None, depth);
        }
        let looks = [("=", false, false), ("!", false, true), ("<=", true, false), ("<!", true, true)];
        if let Some((_, behind, negated)) = looks.into_iter().find(|(opener, ..)| self.eat(opener)) {
            return self.look_around(behind, negated, depth);
        }
        if let Some((_, close)) =
            [("<", ">"), ("P<", ">"), ("'", "'")].iter().find(|(open, _)| self.eat(open))
        {
            let message = ("syntax error in subpattern name (missing terminator?)", "end pattern in group");
            let name = self.until(close, message)?;
            return self.capture(Some(name), depth);
        }
        if self.eat(">") {
            Ok(Node::Atomic(Box::new(Node::alternate(self.body(depth, false)?))))
        } else if self.eat("|") {
            Ok(Node::alternate(self.body(depth, true)?))
        } else if self.eat("P=") {
            Ok(Node::Backreference { group: self.reference(")")?, ignore_case: self.options.ignore_case })
        } else if self.eat("R)") || self.eat("0)") {
            Ok(Node::Call(0))
        } else if self.eat("&")
            || self.eat("P>")
            || matches!(self.rest, [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..])
        {
            Ok(Node::Call(self.reference(")")?))
        } else if self.eat("(") {
            Err(unsupported("a conditional group, (?(…)…),"))
        } else {
            self.flags(depth)
        }
    }

    fn body(&mut self, depth: usize, reset: bool) -> Result<Vec<Node>, Error> {
        let outer = (self.options, self.ungreedy);
        let branches = self.branches(depth + 1, reset)?;
        (self.options, self.ungreedy) = outer;
        if self.eat(")") { Ok(branches) } else { Err(self.error(UNCLOSED_GROUP)) }
    }

    fn capture(&mut self, name: Option<&[u8]>, depth: usize) -> Result<Node, Error> {
        self.groups.count += 1;
        let index = self.groups.count;
        if let Some(name) = name {
            if name.first().is_none_or(u8::is_ascii_digit) || !name.chars().all(class::is_word) {
                let message = format!("invalid group name <{}>", name.as_bstr());
                return Err(Error::invalid(if self.oniguruma {
                    &message
                } else {
                    "subpattern name expected"
                }));
            }
            self.groups.names.push((name.to_str_lossy().into_owned(), index));
        }
        Ok(Node::Group(index, Box::new(Node::alternate(self.body(depth, false)?))))
    }

    fn look_around(&mut self, behind: bool, negated: bool, depth: usize) -> Result<Node, Error> {
        let branches = self.body(depth, false)?;
        for branch in branches.iter().filter(|_| behind && !self.oniguruma) {
            let (min, max) = branch.width(self.meter)?;
            if min != max {
                return Err(Error::invalid("lookbehind assertion is not fixed length"));
            }
        }
        Ok(Node::Around { node: Box::new(Node::alternate(branches)), behind, negated })
    }

    /// `(?i)`, `(?i-s:…)` and, with no flags at all, `(?:…)`.
    fn flags(&mut self, depth: usize) -> Result<Node, Error> {
        let outer = (self.options, self.ungreedy);
        let mut on = true;
        loop {
            match self.rest.split_off_first() {
                Some(b'-') if on => on = false,
                Some(b'i') => self.options.ignore_case = on,
                Some(b'm') => self.options.multiline = on,
                Some(b's') => self.options.dot_all = on,
                Some(b'x') => self.options.verbose = on,
                Some(b'U') if !self.oniguruma => self.ungreedy = on,
                Some(b')') => return Ok(Node::EMPTY),
                Some(&rare @ (b'J' | b'n' | b'^' | b'C' | b'+' | b'*')) if !self.oniguruma => {
                    return Err(unsupported(format_args!("(?{}…)", char::from(rare))));
                }
                Some(b':') => break,
                Some(_) => return Err(self.error(BAD_OPTION)),
                None => return Err(self.error((UNCLOSED_GROUP.0, "end pattern in group"))),
            }
        }
        let branches = self.body(depth, false)?;
        (self.options, self.ungreedy) = outer;
        Ok(Node::alternate(branches))
    }

    /// The group that the name or number before `close` refers to.
    fn reference(&mut self, close: &str) -> Result<usize, Error> {
        let name = self.until(close, BAD_REFERENCE)?;
        self.resolve(name)
    }

    fn resolve(&mut self, name: &[u8]) -> Result<usize, Error> {
        self.meter.spend(self.groups.names.len())?;
        let group = match name.to_str_lossy().parse::<isize>() {
            Ok(number @ 1..) => self.first_group.checked_add_signed(number),
            Ok(number @ ..=-1) => {
                (self.groups.count + 1).checked_add_signed(number).filter(|&group| group > 0)
            }
            _ => self.groups.index(name),
        };
        let group = group.ok_or_else(|| self.error(BAD_REFERENCE))?;
        self.highest_reference = self.highest_reference.max(group);
        Ok(group)
    }
}

/// The error for valid syntax that is not implemented. `grep` recognises the ending "is not supported", and leaves a
/// notice.
fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("{what} is not supported"))
}
