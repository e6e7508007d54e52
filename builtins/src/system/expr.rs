//! `expr`: evaluate an expression of integers and strings, given as separate words.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_engines::regex::{self, Captures, Regex, Syntax};
use hermitsh_kernel::{Args, Error, Meter, Metering, Parsing, Process, Result, Spec, Status};

use crate::bc::number::Number;

pub const SPEC: Spec = Spec::new("expr", "evaluate an expression")
    .operands("EXPRESSION")
    .parsing(Parsing::Raw)
    .statuses(2, 2)
    .notes(
        "Operators, loosest first: |  &  < <= = != >= >  + -  * / %  STRING : REGEX\n\
         Also: match STRING REGEX, substr STRING POSITION LENGTH, index STRING CHARS, length STRING, + WORD",
    );

/// The binary operators, loosest first.
const LEVELS: [&[&str]; 6] =
    [&["|"], &["&"], &["<", "<=", "=", "==", "!=", ">=", ">"], &["+", "-"], &["*", "/", "%"], &[":"]];

type Value = Vec<u8>;

fn digits(value: &[u8]) -> Option<&[u8]> {
    let digits = value.strip_prefix(b"-").unwrap_or(value);
    (!digits.is_empty() && digits.iter().all(u8::is_ascii_digit)).then_some(digits)
}

fn is_null(value: &[u8]) -> bool {
    value.is_empty() || digits(value).is_some_and(|digits| digits.iter().all(|&digit| digit == b'0'))
}

fn count(number: usize) -> Value {
    number.to_string().into()
}

struct Evaluator<'a> {
    words: &'a [Vec<u8>],
    next: usize,
    utf8: bool,
    meter: &'a Meter,
}

impl Evaluator<'_> {
    fn eat(&mut self, word: &str) -> bool {
        let found = self.words.get(self.next).is_some_and(|next| next == word.as_bytes());
        self.next += usize::from(found);
        found
    }

    fn syntax_error(&self, problem: &str, at: usize) -> Error {
        Error::new(format!("syntax error: {problem} {}", quote::curly(&self.words[at])))
    }

    /// Unless it is `live`, it is only parsed, as the right side of `1 | 1 / 0` is.
    fn binary(&mut self, level: usize, live: bool) -> Result<Value> {
        let Some(operators) = LEVELS.get(level) else { return self.operand(live) };
        let mut left = self.binary(level + 1, live)?;
        while let Some(&operator) = operators.iter().find(|operator| self.eat(operator)) {
            let is_decided = operator == if is_null(&left) { "&" } else { "|" };
            let right = self.binary(level + 1, live && !is_decided)?;
            self.meter.spend(1 + (left.len() + right.len()) / 64)?;
            if live {
                left = self.apply(operator, left, right)?;
            }
        }
        Ok(left)
    }

    fn operand(&mut self, live: bool) -> Result<Value> {
        self.meter.descend()?;
        if self.eat("length") {
            let text = self.operand(live)?;
            Ok(count(self.characters(&text).count()))
        } else if self.eat("match") {
            let (text, pattern) = (self.operand(live)?, self.operand(live)?);
            if live { self.search(&text, &pattern) } else { Ok(text) }
        } else if self.eat("index") {
            let (text, wanted) = (self.operand(live)?, self.operand(live)?);
            let wanted: std::collections::BTreeSet<_> = self.characters(&wanted).collect();
            Ok(count(
                self.characters(&text)
                    .position(|character| wanted.contains(character))
                    .map_or(0, |at| at + 1),
            ))
        } else if self.eat("substr") {
            let (text, start, length) = (self.operand(live)?, self.operand(live)?, self.operand(live)?);
            let size = |value: &[u8]| {
                (digits(value)? == value).then(|| value.to_str_lossy().parse().unwrap_or(usize::MAX))
            };
            let (Some(start @ 1..), Some(length)) = (size(&start), size(&length)) else {
                return Ok(Value::new());
            };
            Ok(self.characters(&text).skip(start - 1).take(length).flatten().copied().collect())
        } else if self.eat("(") {
            let value = self.binary(0, live)?;
            match self.eat(")") {
                true => Ok(value),
                false if self.next == self.words.len() => {
                    Err(self.syntax_error("expecting ')' after", self.next - 1))
                }
                false => Err(self.syntax_error("expecting ')' instead of", self.next)),
            }
        } else if self.eat(")") {
            Err(Error::new("syntax error: unexpected ')'"))
        } else {
            self.eat("+");
            let word = self
                .words
                .get(self.next)
                .ok_or_else(|| self.syntax_error("missing argument after", self.next - 1))?;
            self.next += 1;
            Ok(word.clone())
        }
    }

    fn characters<'t>(&self, mut text: &'t [u8]) -> impl Iterator<Item = &'t [u8]> + use<'t> {
        let utf8 = self.utf8;
        std::iter::from_fn(move || {
            let length = match bstr::decode_utf8(text) {
                (Some(_), length) if utf8 => length,
                _ => 1,
            };
            text.split_off(..length)
        })
    }

    fn integer(&self, value: &[u8]) -> Result<Option<Number>> {
        let Some(digits) = digits(value) else { return Ok(None) };
        let number = Number::parse(digits, 10, self.meter)?;
        Ok(Some(if value.starts_with(b"-") { number.negate() } else { number }))
    }

    fn apply(&self, operator: &str, left: Value, right: Value) -> Result<Value> {
        let meter = self.meter;
        match operator {
            "|" => return Ok([left, right].into_iter().find(|value| !is_null(value)).unwrap_or(count(0))),
            "&" => return Ok(if is_null(&left) || is_null(&right) { count(0) } else { left }),
            ":" => return self.search(&left, &right),
            _ => {}
        }
        let numbers = self.integer(&left)?.zip(self.integer(&right)?);
        if LEVELS[2].contains(&operator) {
            let order = numbers.map_or(Ok(left.cmp(&right)), |(left, right)| left.compare(&right, meter))?;
            let holds = operator.contains(['<', '=', '>'][(order as i8 + 1) as usize]) != (operator == "!=");
            return Ok(count(holds.into()));
        }
        let (left, right) = numbers.ok_or_else(|| Error::new("non-integer argument"))?;
        let result = match operator {
            "+" => left.add(&right, meter),
            "-" => left.add(&right.negate(), meter),
            "*" => left.multiply(&right, 0, meter),
            _ if right.is_zero() => return Err(Error::new("division by zero")),
            "/" => left.divide(&right, 0, meter),
            _ => left.remainder(&right, 0, meter),
        };
        Ok(result?.to_text(10, meter)?)
    }

    /// What the first group matches at the start of `text`; without a group, how long the match is.
    fn search(&self, text: &[u8], pattern: &[u8]) -> Result<Value> {
        let options = regex::Options { utf8: self.utf8, ..regex::Options::new(Syntax::LenientBasic) };
        let regex = Regex::new(pattern, &options, self.meter).map_err(|error| match error {
            regex::Error::Invalid(message) => Error::new(message),
            regex::Error::Stop(stop) => stop.into(),
        })?;
        let mut captures = Captures::default();
        let found = regex.captures_at(text, 0, &mut captures, self.meter)?.filter(|found| found.start == 0);
        Ok(match regex.group_count() {
            0 => count(self.characters(&text[found.unwrap_or_default()]).count()),
            _ => text[found.and(captures.get(1)).unwrap_or_default()].to_vec(),
        })
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let words = args.operands.strip_prefix(&[b"--".to_vec()]).unwrap_or(&args.operands);
    if words.is_empty() {
        return Err(Error::usage("missing operand"));
    }
    let mut evaluator = Evaluator { words, next: 0, utf8: p.is_utf8(), meter: p.meter() };
    let value = evaluator.binary(0, true)?;
    if evaluator.next < words.len() {
        return Err(evaluator.syntax_error("unexpected argument", evaluator.next));
    }
    p.write(&[&value[..], b"\n"].concat()).await?;
    Ok(Status(is_null(&value).into()))
}
