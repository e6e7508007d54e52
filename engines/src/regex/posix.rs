//! The POSIX family of syntaxes, with the extensions, leniencies and messages of the GNU tools.

use bstr::ByteSlice;

use super::node::{Groups, Look, MAX_NESTING, Node, UNBOUNDED, eat, take_char, take_number};
use super::{Error, Options, Syntax};
use crate::Metering;
use crate::class::{self, Class};

const MAX_COUNT: u32 = 32767;
const BAD_REPEAT: &str = "Invalid preceding regular expression";
const BAD_INTERVAL: &str = "Invalid content of \\{\\}";
const UNMATCHED_BRACKET: &str = "Unmatched [, [^, [:, [., or [=";

pub fn parse(
    pattern: &[u8],
    options: &Options,
    groups: &mut Groups,
    meter: &dyn Metering,
) -> Result<Node, Error> {
    let syntax = options.syntax;
    let mut parser = Parser {
        rest: pattern,
        options,
        extended: matches!(
            syntax,
            Syntax::Extended | Syntax::GrepExtended | Syntax::SedExtended | Syntax::Awk
        ),
        grep: matches!(syntax, Syntax::GrepBasic | Syntax::GrepExtended),
        sed: matches!(syntax, Syntax::SedBasic | Syntax::SedExtended),
        first_group: groups.count,
        closed: 0,
        groups,
        meter,
    };
    parser.alternation(0)
}

struct Parser<'a> {
    rest: &'a [u8],
    options: &'a Options,
    extended: bool,
    grep: bool,
    sed: bool,
    /// How many groups earlier patterns had.
    first_group: usize,
    /// A bit for each of the first nine groups that a backreference may name here.
    closed: u16,
    groups: &'a mut Groups,
    meter: &'a dyn Metering,
}

impl Parser<'_> {
    /// The length of the operator `symbol`, if it comes next in this syntax's spelling.
    fn peek(&self, symbol: u8) -> Option<usize> {
        let emacs = self.options.syntax == Syntax::Emacs;
        let bare = self.extended || symbol == b'*' || emacs && matches!(symbol, b'+' | b'?');
        match *self.rest {
            _ if emacs && symbol == b'{' => None,
            [first, ..] if bare => (first == symbol).then_some(1),
            _ if !self.options.gnu_operators && b"+?|".contains(&symbol) => None,
            [b'\\', second, ..] => (second == symbol).then_some(2),
            _ => None,
        }
    }

    fn operator(&mut self, symbol: u8) -> bool {
        self.peek(symbol).map(|len| self.rest = &self.rest[len..]).is_some()
    }

    fn alternation(&mut self, depth: usize) -> Result<Node, Error> {
        self.meter.descend()?;
        if depth > MAX_NESTING {
            return Err(Error::too_big());
        }
        let before = self.closed;
        let mut branches = vec![self.branch(depth)?];
        while self.operator(b'|') {
            let so_far = std::mem::replace(&mut self.closed, before);
            branches.push(self.branch(depth)?);
            self.closed |= so_far;
        }
        Ok(Node::alternate(branches))
    }

    fn branch(&mut self, depth: usize) -> Result<Node, Error> {
        let mut items: Vec<Node> = Vec::new();
        while !self.rest.is_empty() && self.peek(b'|').is_none() && (depth == 0 || self.peek(b')').is_none())
        {
            self.meter.spend(1)?;
            let operand = !matches!(items.last(), None | Some(Node::Look(_)));
            if !(operand && self.repetition(&mut items)? || !operand && self.stray_repetition(&mut items)?) {
                let atom = self.atom(items.is_empty(), depth)?;
                items.push(atom);
            }
        }
        Ok(Node::concat(items))
    }

    /// Applies a repetition operator, if one comes next, to the last item.
    fn repetition(&mut self, items: &mut Vec<Node>) -> Result<bool, Error> {
        let strict = matches!(self.options.syntax, Syntax::Basic | Syntax::SedBasic);
        if strict
            && matches!(items.last(), Some(Node::Repeat { .. }))
            && self.peek(b'*').or(self.peek(b'{')).is_some()
        {
            return Err(Error::invalid(BAD_REPEAT));
        }
        let Some((min, max)) = self.counts()? else { return Ok(false) };
        if let Some(operand) = items.pop() {
            items.push(operand.repeat(min, max, true)?);
        }
        Ok(true)
    }

    /// Deals with an operator that has nothing to repeat. Returns false if it is an ordinary character.
    fn stray_repetition(&mut self, items: &mut Vec<Node>) -> Result<bool, Error> {
        let Some(symbol) = b"*+?{".iter().copied().find(|&symbol| self.peek(symbol).is_some()) else {
            return Ok(false);
        };
        match self.options.syntax {
            Syntax::Extended | Syntax::SedExtended => Err(Error::invalid(BAD_REPEAT)),
            Syntax::Basic | Syntax::SedBasic if symbol == b'{' => Err(Error::invalid(BAD_REPEAT)),
            Syntax::GrepExtended => {
                let at_start = items.iter().all(|item| matches!(item, Node::Look(_)));
                let before = self.rest;
                let Ok(Some((min, _))) = self.counts() else {
                    self.rest = before;
                    return Ok(false);
                };
                if min == 0 {
                    items.pop();
                }
                self.groups.warnings.extend(at_start.then_some(match symbol {
                    b'*' => "* at start of expression",
                    b'+' => "+ at start of expression",
                    b'?' => "? at start of expression",
                    _ => "{...} at start of expression",
                }));
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    fn counts(&mut self) -> Result<Option<(u32, u32)>, Error> {
        for (symbol, counts) in [(b'*', (0, UNBOUNDED)), (b'+', (1, UNBOUNDED)), (b'?', (0, 1))] {
            if self.operator(symbol) {
                return Ok(Some(counts));
            }
        }
        let before = self.rest;
        if !self.operator(b'{') {
            return Ok(None);
        }
        let min = take_number(&mut self.rest, 10, usize::MAX);
        let comma = eat(&mut self.rest, b",");
        let max = if comma { take_number(&mut self.rest, 10, usize::MAX) } else { min };
        if !self.operator(b'}') {
            if matches!(self.options.syntax, Syntax::GrepExtended | Syntax::Awk) {
                self.rest = before;
                return Ok(None);
            }
            let closes = self.rest.contains_str(if self.extended { "}" } else { "\\}" });
            return Err(Error::invalid(if closes { BAD_INTERVAL } else { "Unmatched \\{" }));
        }
        if min.is_none() && !comma || max.is_some_and(|max| Some(max) < min) {
            return Err(Error::invalid(BAD_INTERVAL));
        }
        if min.max(max) > Some(MAX_COUNT) {
            return Err(Error::too_big());
        }
        Ok(Some((min.unwrap_or(0), max.unwrap_or(UNBOUNDED))))
    }

    fn atom(&mut self, at_start: bool, depth: usize) -> Result<Node, Error> {
        if self.operator(b'(') {
            return self.group(depth);
        }
        if (self.sed || !self.extended) && self.peek(b')').is_some() {
            return Err(Error::invalid("Unmatched ) or \\)"));
        }
        let multiline = self.options.multiline;
        let unit = take_char(&mut self.rest, self.options.utf8).unwrap_or(Err(0));
        let at_end = self.rest.is_empty() || self.peek(b')').or(self.peek(b'|')).is_some();
        Ok(match unit {
            Ok('.') => Node::dot(self.options),
            Ok('[') => self.bracket()?,
            Ok('^') if self.extended || at_start => {
                Node::Look(if multiline { Look::LineStart } else { Look::TextStart })
            }
            Ok('$') if self.extended || at_end => {
                Node::Look(if multiline { Look::LineEnd } else { Look::TextEnd })
            }
            Ok('\\') => self.escape()?,
            _ => Node::unit(unit, self.options.ignore_case),
        })
    }

    fn group(&mut self, depth: usize) -> Result<Node, Error> {
        self.groups.count += 1;
        let index = self.groups.count;
        let body = self.alternation(depth + 1)?;
        if !self.operator(b')') {
            return Err(Error::invalid("Unmatched ( or \\("));
        }
        if index - self.first_group <= 9 {
            self.closed |= 1 << (index - self.first_group);
        }
        Ok(Node::Group(index, Box::new(body)))
    }

    fn escape(&mut self) -> Result<Node, Error> {
        let Options { ignore_case, utf8: unicode, .. } = *self.options;
        if let Some(byte) = self.byte_escape() {
            return Ok(Node::unit(
                if byte.is_ascii() { Ok(char::from(byte)) } else { Err(byte) },
                ignore_case,
            ));
        }
        let unit = take_char(&mut self.rest, unicode).ok_or_else(|| Error::invalid("Trailing backslash"))?;
        let awk = self.options.syntax == Syntax::Awk;
        Ok(match unit {
            Ok(c) if !self.options.gnu_operators && !c.is_ascii_digit() => Node::unit(unit, ignore_case),
            Ok(c @ ('w' | 'W')) => Node::predicate(class::is_word, c == 'w', unicode, unicode),
            Ok(c @ ('s' | 'S')) => Node::predicate(class::is_space, c == 's', unicode, unicode),
            Ok('b') => Node::Look(Look::Boundary { unicode }),
            Ok('y') if awk => Node::Look(Look::Boundary { unicode }),
            Ok('B') => Node::Look(Look::NoBoundary { unicode }),
            Ok('<') => Node::Look(Look::WordStart { unicode }),
            Ok('>') => Node::Look(Look::WordEnd { unicode }),
            Ok('`') => Node::Look(Look::TextStart),
            Ok('\'') => Node::Look(Look::TextEnd),
            Ok(digit @ '1'..='9') if !awk => {
                let number = digit as usize - '0' as usize;
                if self.closed >> number & 1 == 0 {
                    return Err(Error::invalid("Invalid back reference"));
                }
                Node::Backreference { group: self.first_group + number, ignore_case }
            }
            _ => Node::unit(unit, ignore_case),
        })
    }

    /// Takes what follows a backslash if, in awk, it stands for a byte.
    fn byte_escape(&mut self) -> Option<u8> {
        let (&letter, mut after) = self.rest.split_first().filter(|_| self.options.syntax == Syntax::Awk)?;
        let byte = match letter {
            b'a' => 7,
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 11,
            b'x' => take_number(&mut after, 16, 2)? as u8,
            b'0'..=b'7' => {
                after = self.rest;
                take_number(&mut after, 8, 3)? as u8
            }
            _ => return None,
        };
        self.rest = after;
        Some(byte)
    }

    fn bracket(&mut self) -> Result<Node, Error> {
        let negated = eat(&mut self.rest, b"^");
        if self.rest.is_empty() {
            return Err(Error::invalid("Invalid regular expression"));
        }
        let body = self.rest;
        let mut class = Class::default();
        while self.rest.len() == body.len() || !eat(&mut self.rest, b"]") {
            self.meter.spend(1)?;
            self.bracket_item(&mut class)?;
        }
        if let [b':', name @ .., b':', b']'] = &body[..body.len() - self.rest.len()]
            && (self.grep || self.sed)
            && name.iter().any(|&byte| byte != b':')
            && name.find_byteset(b"-[").is_none()
        {
            return Err(Error::invalid("character class syntax is [[:space:]], not [:space:]"));
        }
        if negated && !self.options.dot_all {
            class.add_range('\n', '\n');
        }
        Ok(Node::class(class.finish(negated, self.options.ignore_case, self.options.utf8)))
    }

    fn bracket_item(&mut self, class: &mut Class) -> Result<(), Error> {
        // gawk reads `---` as one hyphen, wherever it stands.
        let awk = self.options.syntax == Syntax::Awk;
        let starts_range = |rest: &[u8]| {
            matches!(rest, [b'-', next, ..] if *next != b']') && !(awk && rest.starts_with(b"---"))
        };
        if awk && eat(&mut self.rest, b"---") {
            class.add_range('-', '-');
            return Ok(());
        }
        if self.options.syntax != Syntax::Emacs && eat(&mut self.rest, b"[:") {
            let name = match self.until(b":]")? {
                b"upper" | b"lower" if self.options.ignore_case => b"alpha",
                name => name,
            };
            let predicate =
                class::named(name).ok_or_else(|| Error::invalid("Invalid character class name"))?;
            class.add_predicate(predicate, true, !matches!(name, b"digit" | b"xdigit"));
        } else {
            let low = self.bracket_char()?;
            if !starts_range(self.rest) {
                low.into_iter().for_each(|c| class.add_range(c, c));
                return Ok(());
            }
            self.rest = &self.rest[1..];
            // Glibc takes a stray byte for the code point of that number, so `sed 's/[\x80-\xff]//'` drops an `é`.
            let end = |unit: Result<char, u8>| unit.map_or_else(|byte| (!awk).then_some(byte.into()), Some);
            match (end(low), end(self.bracket_char()?)) {
                (Some(low), Some(high)) if low <= high => class.add_range(low, high),
                (Some(_), Some(_)) if matches!(self.options.syntax, Syntax::Emacs | Syntax::LenientBasic) => {
                }
                (Some(_), Some(_)) => return Err(Error::invalid("Invalid range end")),
                _ => return Err(Error::invalid("Invalid collation character")),
            }
        }
        if starts_range(self.rest) { Err(Error::invalid("Invalid range end")) } else { Ok(()) }
    }

    /// One character in brackets, or a byte that is not one.
    fn bracket_char(&mut self) -> Result<Result<char, u8>, Error> {
        let utf8 = self.options.utf8;
        let of_byte = |byte: u8| if !utf8 || byte.is_ascii() { Ok(char::from(byte)) } else { Err(byte) };
        for (open, close) in [(b"[.", b".]"), (b"[=", b"=]")] {
            if eat(&mut self.rest, open) {
                return match self.until(close)? {
                    &[byte] => Ok(of_byte(byte)),
                    _ => Err(Error::invalid("Invalid collation character")),
                };
            }
        }
        if eat(&mut self.rest, b"\\") {
            if let Some(byte) = self.byte_escape() {
                return Ok(of_byte(byte));
            }
            if self.options.syntax != Syntax::Awk {
                return Ok(Ok('\\'));
            }
        }
        let unit = take_char(&mut self.rest, utf8).ok_or_else(|| Error::invalid(UNMATCHED_BRACKET))?;
        Ok(unit.or_else(of_byte))
    }
}

impl<'a> Parser<'a> {
    fn until(&mut self, close: &[u8]) -> Result<&'a [u8], Error> {
        let (name, after) =
            self.rest.split_once_str(close).ok_or_else(|| Error::invalid(UNMATCHED_BRACKET))?;
        self.rest = after;
        Ok(name)
    }
}
