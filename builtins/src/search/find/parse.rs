//! The grammar of `find`: operators, options and actions. The tests are in `predicate`.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_engines::regex::Syntax;
use hermitsh_kernel::{Error, Metering, Process, Result, Timestamp};

use super::expression::{Action, Command, Destination, Expression, Follow, Operation, Test};
use super::format::Format;
use crate::common::time;

pub struct Parser<'a> {
    pub p: &'a Process,
    rest: &'a [Vec<u8>],
    pub expression: Expression,
    /// What ages are counted from.
    pub now: Timestamp,
    pub syntax: Syntax,
    pub warn: bool,
    /// The name of the last primary or operator.
    previous: &'a [u8],
    first_test: Option<&'a [u8]>,
    has_action: bool,
    explicit_depth: bool,
}

/// A word where the expression should go on, which is likely to be a misplaced path.
pub struct Misplaced {
    pub word: Vec<u8>,
    pub after: Vec<u8>,
}

pub enum Failure {
    Error(Error),
    Misplaced(Misplaced),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

type Parsed<T = ()> = Result<T, Failure>;

fn fail<T>(message: String) -> Parsed<T> {
    Err(Error::new(message).into())
}

pub fn parse(p: &Process, words: &[Vec<u8>], follow: Follow) -> Parsed<Expression> {
    p.meter().admit(words.len().saturating_mul(256))?;
    let mut parser = Parser {
        p,
        rest: words,
        expression: Expression::default(),
        now: p.now(),
        syntax: Syntax::Emacs,
        warn: false,
        previous: b"",
        first_test: None,
        has_action: false,
        explicit_depth: false,
    };
    parser.expression.settings.follow = follow;
    if !words.is_empty() {
        parser.list()?;
    }
    if !parser.rest.is_empty() {
        return fail("you have too many ')'".into());
    }
    let Parser { mut expression, has_action, explicit_depth, .. } = parser;
    let operations = &mut expression.operations;
    let prunes = operations.iter().any(|operation| matches!(operation, Operation::Action(Action::Prune)));
    if prunes && expression.settings.contents_first && !explicit_depth {
        return fail(
            "The -delete action automatically turns on -depth, but -prune does nothing when -depth is in effect.  \
             If you want to carry on anyway, just explicitly use the -depth option."
                .into(),
        );
    }
    if !has_action {
        operations.extend([
            Operation::JumpIf(false, operations.len() + 2),
            Operation::Action(Action::Print(None, b'\n')),
        ]);
    }
    Ok(expression)
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a [u8]> {
        self.rest.first().map(Vec::as_slice)
    }

    fn operator(&mut self, spellings: &[&str]) -> bool {
        let Some(word) =
            self.peek().filter(|word| spellings.iter().any(|spelling| spelling.as_bytes() == *word))
        else {
            return false;
        };
        (self.previous, self.rest) = (word, &self.rest[1..]);
        true
    }

    pub fn argument(&mut self) -> Result<&'a [u8]> {
        let missing = || Error::new(format!("missing argument to `{}'", self.previous.as_bstr()));
        self.rest.split_off_first().map(Vec::as_slice).ok_or_else(missing)
    }

    /// The argument of a primary that takes its own name for a missing one, as the real ones do.
    pub fn argument_or_name(&mut self) -> &'a [u8] {
        self.argument().unwrap_or(self.previous)
    }

    pub fn invalid(&self, argument: &[u8]) -> Error {
        Error::new(format!("invalid argument `{}' to `{}'", argument.as_bstr(), self.previous.as_bstr()))
    }

    fn list(&mut self) -> Parsed {
        self.p.meter().descend()?;
        loop {
            self.chain(true, |parser| parser.chain(false, Self::factor))?;
            if !self.operator(&[","]) {
                return Ok(());
            }
        }
    }

    /// Operands joined by `-o`, which stop at the first that is true, or by `-a`, which stop at the first false.
    fn chain(&mut self, stop_at: bool, operand: fn(&mut Self) -> Parsed) -> Parsed {
        let mut jumps = Vec::new();
        loop {
            operand(self)?;
            let continues = match stop_at {
                true => self.operator(&["-o", "-or"]),
                false => {
                    self.operator(&["-a", "-and"])
                        || !matches!(self.peek(), None | Some(b"-o" | b"-or" | b"," | b")"))
                }
            };
            if !continues {
                break;
            }
            jumps.push(self.expression.operations.len());
            self.expression.operations.push(Operation::Not);
        }
        let operations = &mut self.expression.operations;
        let end = operations.len();
        jumps.into_iter().for_each(|jump| operations[jump] = Operation::JumpIf(stop_at, end));
        Ok(())
    }

    fn factor(&mut self) -> Parsed {
        let mut negated = false;
        while self.operator(&["!", "-not"]) {
            negated = !negated;
        }
        self.p.meter().spend(4)?;
        let previous = self.previous.as_bstr();
        match self.peek() {
            None if previous == "(" => {
                return fail("invalid expression; expected to find a ')' but didn't see one. Perhaps you need an extra predicate after '('".into());
            }
            None => return fail(format!("expected an expression after '{previous}'")),
            Some(b")") if previous == "(" => {
                return fail("invalid expression; empty parentheses are not allowed.".into());
            }
            Some(b")") => return fail(format!("expected an expression between '{previous}' and ')'")),
            Some(word @ (b"-a" | b"-and" | b"-o" | b"-or" | b",")) => {
                let word = word.as_bstr();
                return fail(format!(
                    "invalid expression; you have used a binary operator '{word}' with nothing before it."
                ));
            }
            Some(b"(") => {
                self.operator(&["("]);
                self.list()?;
                if !self.operator(&[")"]) {
                    return fail(
                        "invalid expression; I was expecting to find a ')' somewhere but did not see one."
                            .into(),
                    );
                }
            }
            Some(name @ [b'-', _, ..]) => {
                (self.previous, self.rest) = (name, &self.rest[1..]);
                let operation = self.primary(name)?;
                self.expression.operations.push(operation);
            }
            Some(word) => {
                return Err(Failure::Misplaced(Misplaced { word: word.to_vec(), after: previous.to_vec() }));
            }
        }
        self.expression.operations.extend(negated.then_some(Operation::Not));
        Ok(())
    }

    fn primary(&mut self, name: &'a [u8]) -> Result<Operation> {
        if self.global_option(name)? {
            if let Some(test) = self.first_test.filter(|_| self.warn) {
                let (name, test) = (name.as_bstr(), test.as_bstr());
                self.expression.warnings.push(format!(
                    "you have specified the global option {name} after the argument {test}, but global options are \
                     not positional, i.e., {name} affects tests specified before it as well as those specified after \
                     it.  Please specify global options before other arguments."
                ));
            }
        } else if !self.positional_option(name)? {
            self.first_test.get_or_insert(name);
            let Some(action) = self.action(name)? else { return self.test(name).map(Operation::Test) };
            self.has_action |= !matches!(action, Action::Prune | Action::Quit);
            return Ok(Operation::Action(action));
        }
        Ok(Operation::Test(Test::Constant(true)))
    }

    fn global_option(&mut self, name: &[u8]) -> Result<bool> {
        match name {
            b"-maxdepth" => self.expression.settings.max_depth = Some(self.depth()?),
            b"-mindepth" => self.expression.settings.min_depth = self.depth()?,
            b"-depth" | b"-d" => {
                (self.expression.settings.contents_first, self.explicit_depth) = (true, true)
            }
            b"-xdev" | b"-mount" => self.expression.settings.one_device = true,
            b"-ignore_readdir_race" => self.expression.settings.ignore_missing = true,
            b"-noignore_readdir_race" => self.expression.settings.ignore_missing = false,
            b"-files0-from" => self.expression.settings.starts_from = Some(self.argument()?.to_vec()),
            // It turns off a shortcut that is never taken here.
            b"-noleaf" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn depth(&mut self) -> Result<usize> {
        let text = self.argument()?;
        let depth = text.to_str_lossy().parse().ok().filter(|_| !text.starts_with(b"+"));
        let (name, shown) = (self.previous.as_bstr(), quote::curly(text));
        depth.ok_or_else(|| {
            Error::new(format!("Expected a positive decimal integer argument to {name}, but got {shown}"))
        })
    }

    fn positional_option(&mut self, name: &[u8]) -> Result<bool> {
        match name {
            b"-daystart" => {
                let midnight = time::parse(b"tomorrow 00:00", self.p.now(), &self.p.time_zone());
                self.now = midnight.ok_or_else(|| Error::new("the date is out of range"))?;
            }
            b"-follow" => self.expression.settings.follow = Follow::Always,
            b"-regextype" => self.syntax = regex_syntax(self.argument()?)?,
            b"-warn" | b"-nowarn" => self.warn = name == b"-warn",
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn action(&mut self, name: &[u8]) -> Result<Option<Action>> {
        Ok(Some(match name {
            b"-print" | b"-fprint" => Action::Print(self.destination(name)?, b'\n'),
            b"-print0" | b"-fprint0" => Action::Print(self.destination(name)?, 0),
            b"-printf" | b"-fprintf" => {
                let (destination, source) = (self.destination(name)?, self.argument()?);
                self.p.meter().admit(source.len().saturating_mul(64))?;
                Action::Format(destination, Format::parse(source, &mut self.expression.warnings)?)
            }
            b"-ls" | b"-fls" => Action::List(self.destination(name)?),
            b"-exec" | b"-execdir" | b"-ok" | b"-okdir" => {
                let command = self.command(name)?;
                self.expression.commands.push(command);
                Action::Run(self.expression.commands.len() - 1)
            }
            b"-delete" => {
                self.expression.settings.contents_first = true;
                Action::Delete
            }
            b"-prune" => Action::Prune,
            b"-quit" => Action::Quit,
            _ => return Ok(None),
        }))
    }

    fn destination(&mut self, name: &[u8]) -> Result<Destination> {
        let file = if name.starts_with(b"-f") { self.argument()? } else { b"/dev/stdout" };
        let outputs = &mut self.expression.outputs;
        self.p.meter().spend(outputs.len())?;
        Ok((file != b"/dev/stdout").then(|| {
            outputs.iter().position(|known| known == file).unwrap_or_else(|| {
                outputs.push(file.to_vec());
                outputs.len() - 1
            })
        }))
    }

    fn command(&mut self, name: &[u8]) -> Result<Command> {
        let (ask, in_directory) = (name.starts_with(b"-ok"), name.ends_with(b"dir"));
        let has_marker = |word: &Vec<u8>| word.contains_str("{}");
        let mut words = Vec::new();
        let batched = loop {
            match self.argument()? {
                b";" if words.is_empty() => return Err(self.invalid(b";")),
                b";" => break false,
                b"+" if !ask && words.last().is_some_and(has_marker) => break true,
                word => words.push(word.to_vec()),
            }
        };
        if let Some(last) = words.pop_if(|_| batched) {
            let name = name.as_bstr();
            if words.iter().any(has_marker) {
                return Err(Error::new(format!("Only one instance of {{}} is supported with {name} ... +")));
            }
            if last != b"{}" {
                let last = quote::curly(&last);
                return Err(Error::new(format!(
                    "In ‘{name} ... {{}} +’ the ‘{{}}’ must appear by itself, but you specified {last}"
                )));
            }
        }
        Ok(Command { words, batched, in_directory, ask })
    }
}

fn regex_syntax(name: &[u8]) -> Result<Syntax> {
    const TYPES: [(&str, Syntax); 13] = [
        ("findutils-default", Syntax::Emacs),
        ("ed", Syntax::Basic),
        ("emacs", Syntax::Emacs),
        ("gnu-awk", Syntax::Awk),
        ("grep", Syntax::GrepBasic),
        ("posix-awk", Syntax::Awk),
        ("awk", Syntax::Awk),
        ("posix-basic", Syntax::Basic),
        ("posix-egrep", Syntax::GrepExtended),
        ("egrep", Syntax::GrepExtended),
        ("posix-extended", Syntax::Extended),
        ("posix-minimal-basic", Syntax::Basic),
        ("sed", Syntax::Basic),
    ];
    TYPES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, syntax)| syntax).ok_or_else(|| {
        let valid = TYPES.map(|(known, _)| format!("‘{known}’")).join(", ");
        Error::new(format!(
            "Unknown regular expression type {}; valid types are {valid}.",
            quote::curly(name)
        ))
    })
}
