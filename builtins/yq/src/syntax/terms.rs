//! Parsing paths, literals and calls.

use super::Expr;
use super::parser::Parser;
use crate::document::{BOOL, FLOAT, INT, NULL, STR};
use crate::failure::{Attempt, rejected};
use crate::operators::Operator;

/// Nearly anything can be part of a key, so `.a+1` is the key `a+1`.
fn is_in_key(c: char) -> bool {
    !c.is_ascii_whitespace() && !";{}:[],|.()=!".contains(c)
}

/// Whether the parenthesis that has just opened closes before the string ends. An escaped one does not count.
fn is_closed(rest: &str) -> bool {
    let (mut chars, mut depth) = (rest.chars(), 1);
    while depth > 0 {
        match chars.next() {
            None | Some('"') => return false,
            Some('\\') => drop(chars.next()),
            Some('(') => depth += 1,
            Some(')') => depth -= 1,
            Some(_) => {}
        }
    }
    true
}

impl Parser<'_> {
    /// An operand with the keys and indexes that follow it.
    pub fn term(&mut self) -> Attempt<Expr> {
        let mut steps = vec![self.operand()?];
        let joined =
            |mut steps: Vec<Expr>| if steps.len() == 1 { steps.remove(0) } else { Expr::Pipe(steps) };
        loop {
            if self.eat("[") || self.eat(".[") {
                self.deepen()?;
                steps = vec![self.brackets(joined(steps))?];
            } else if self.rest.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_in_key)) {
                self.expect(".")?;
                steps.push(self.key()?);
            } else {
                return Ok(joined(steps));
            }
        }
    }

    /// What follows a dot.
    fn key(&mut self) -> Attempt<Expr> {
        let (name, is_optional) = if self.eat("\"") {
            match self.string()? {
                Expr::Literal(_, name) => (name, self.eat("?")),
                name => {
                    let (target, indexes) = (Box::new(Expr::Identity), Some(Box::new(name)));
                    return Ok(Expr::Index { target, indexes, is_optional: self.eat("?") });
                }
            }
        } else {
            let name = self.take_while(is_in_key);
            (name.strip_suffix('?').unwrap_or(name).into(), name.ends_with('?'))
        };
        Ok(Expr::Key { name, is_optional })
    }

    /// What follows the `[` of an index or a slice.
    fn brackets(&mut self, target: Expr) -> Attempt<Expr> {
        let target = Box::new(target);
        let from = self.unless_at([']', ':'])?;
        let to = if self.eat(":") { Some(self.unless_at([']', ']'])?) } else { None };
        self.expect("]")?;
        let is_optional = self.eat("?");
        Ok(match to {
            Some(to) => Expr::Slice { target, bounds: Box::new([from, to]) },
            None => Expr::Index { target, indexes: from.map(Box::new), is_optional },
        })
    }

    fn unless_at(&mut self, ends: [char; 2]) -> Attempt<Option<Expr>> {
        self.skip_blanks();
        if self.rest.starts_with(ends) { Ok(None) } else { self.union().map(Some) }
    }

    fn operand(&mut self) -> Attempt<Expr> {
        if self.eat("..") {
            let with_keys = self.rest.starts_with('.') && self.eat(".");
            Ok(Expr::Recurse { with_keys })
        } else if self.eat(".") {
            if self.rest.starts_with(is_in_key) { self.key() } else { Ok(Expr::Identity) }
        } else if self.eat("(") {
            let inner = self.union()?;
            self.expect(")").map(|()| inner)
        } else if self.eat("[") {
            let items = self.unless_at([']', ']'])?;
            self.expect("]").map(|()| Expr::Array(items.map(Box::new)))
        } else if self.eat("{") {
            self.object()
        } else if self.eat("\"") {
            self.string()
        } else if self.eat("$") {
            Ok(Expr::Variable(self.variable_name()))
        } else if self.eat("~") {
            Ok(Expr::Literal(NULL, "~".into()))
        } else if self.rest.strip_prefix('-').unwrap_or(self.rest).starts_with(|c: char| c.is_ascii_digit()) {
            Ok(self.number())
        } else {
            self.call()
        }
    }

    fn object(&mut self) -> Attempt<Expr> {
        let mut entries = Vec::new();
        while !self.eat("}") {
            if !entries.is_empty() {
                self.expect(",")?;
            }
            let key = self.logic()?;
            self.expect(":")?;
            entries.push([key, self.logic()?]);
        }
        Ok(Expr::Object(entries))
    }

    fn number(&mut self) -> Expr {
        let start = self.rest;
        let mut tag = INT;
        if self.eat("0x") || self.eat("0X") {
            self.take_while(|c| c.is_ascii_hexdigit());
        } else {
            self.eat("-");
            self.take_while(|c| c.is_ascii_digit());
            for marks in [&["."][..], &["e", "E", "e-", "E-", "e+", "E+"]] {
                let mut after = marks.iter().filter_map(|mark| self.rest.strip_prefix(mark));
                if let Some(digits) = after.find(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
                    (self.rest, tag) = (digits.trim_start_matches(|c: char| c.is_ascii_digit()), FLOAT);
                }
            }
        }
        Expr::Literal(tag, start[..start.len() - self.rest.len()].into())
    }

    /// What follows the quote that opens a string. An unknown escape stays as it is, for a regular expression.
    fn string(&mut self) -> Attempt<Expr> {
        let (mut parts, mut text, mut interpolates) = (Vec::new(), String::new(), true);
        loop {
            text.push_str(self.take_while(|c| c != '"' && c != '\\'));
            let mut chars = self.rest.chars();
            let escape = match chars.next() {
                Some('\\') => chars.next(),
                Some(_) => None,
                None => return Err(self.unexpected()),
            };
            self.rest = chars.as_str();
            interpolates = interpolates && (escape != Some('(') || self.nests_quotes || is_closed(self.rest));
            match escape {
                None => break,
                Some('(') if interpolates => {
                    parts.extend([Expr::Literal(STR, std::mem::take(&mut text)), self.union()?]);
                    self.expect(")")?;
                }
                Some(letter) => match "\"\\nrtfvba".find(letter) {
                    Some(index) => text.push(b"\"\\\n\r\t\x0c\x0b\x08\x07"[index].into()),
                    None => text.extend(['\\', letter]),
                },
            }
        }
        parts.push(Expr::Literal(STR, text));
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expr::Template(parts) })
    }

    fn call(&mut self) -> Attempt<Expr> {
        let start = self.rest;
        let word = self.word();
        match &*word.to_ascii_lowercase() {
            "true" | "false" => return Ok(Expr::Literal(BOOL, word.into())),
            "null" => return Ok(Expr::Literal(NULL, word.into())),
            _ => {}
        }
        let Some(operator) = Operator::named(word) else {
            self.rest = start;
            return Err(self.unexpected());
        };
        let mut arguments = Vec::new();
        if self.eat("(") {
            if matches!(word, "env" | "strenv" | "envsubst") {
                arguments.push(Expr::Literal(STR, self.take_while(|c| c != ')').into()));
            }
            while arguments.is_empty() || self.eat(";") {
                match self.union()? {
                    // A comma does as well as a semicolon between two arguments.
                    Expr::Union(items)
                        if arguments.is_empty() && operator.takes(2) && self.rest.starts_with(')') =>
                    {
                        arguments = items;
                    }
                    argument => arguments.push(argument),
                }
            }
            self.expect(")")?;
        } else if !operator.takes(0) && operator.takes(1) {
            // With no parentheses the argument is the next operand, as in `join "."`. `del` takes a whole path.
            arguments.push(self.nested(if word == "del" { Self::term } else { Self::operand })?);
        }
        if !operator.takes(arguments.len()) {
            return Err(rejected!("bad expression: {word} does not take {} arguments", arguments.len()));
        }
        Ok(Expr::Call(operator, arguments))
    }
}
