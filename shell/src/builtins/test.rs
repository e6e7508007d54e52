//! The grammar of the builtins `test` and `[`. The individual tests are in `exec::primaries`.

use hermitsh_kernel::{BoxFuture, Metering, Status};

use super::{MISUSE, Words};
use crate::exec::{compare_numbers, test_binary};
use crate::shell::Shell;
use crate::state::{Flow, Run, parse_number, recover};

/// The letter of a unary operator such as `-f`, or `None` for any other word.
fn unary(word: &[u8]) -> Option<u8> {
    if let [b'-', letter] = word {
        b"abcdefghknoprstuvwxzGLNORS".contains(letter).then_some(*letter)
    } else {
        None
    }
}

fn is_numeric(word: &[u8]) -> bool {
    matches!(word, b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge")
}

fn is_binary(word: &[u8]) -> bool {
    is_numeric(word) || matches!(word, b"=" | b"==" | b"!=" | b"<" | b">" | b"-nt" | b"-ot" | b"-ef")
}

/// A parser that evaluates the words as it goes. A syntax error is reported and returned as [`Flow::Abort`],
/// which [`test()`] turns into status 2.
struct Test<'a> {
    sh: &'a mut Shell,
    rest: &'a Words,
}

impl Test<'_> {
    fn mistake<T>(&mut self, parts: &[&[u8]]) -> Run<T> {
        self.sh.fail(parts);
        Err(Flow::Abort)
    }

    async fn binary(&mut self, left: &[u8], operator: &[u8], right: &[u8]) -> Run<bool> {
        if !is_numeric(operator) {
            return Ok(test_binary(&self.sh.p, left, operator, right).await);
        }
        let mut number = |text| {
            parse_number(text).map_or_else(|| self.mistake(&[text, b": integer expression expected"]), Ok)
        };
        Ok(compare_numbers(number(left)?, operator, number(right)?))
    }

    /// Evaluates all the words. For up to four words, POSIX fixes the meaning by their number.
    async fn whole(&mut self) -> Run<bool> {
        let mut negated = false;
        let value = loop {
            let is = |index: usize, word: &[u8]| self.rest[index] == word;
            match self.rest {
                [] => break false,
                [word] => break !word.is_empty(),
                [left, operator, right] if is_binary(operator) => {
                    break self.binary(left, operator, right).await?;
                }
                [left, _, right] if is(1, b"-a") => break !left.is_empty() && !right.is_empty(),
                [left, _, right] if is(1, b"-o") => break !left.is_empty() || !right.is_empty(),
                [_, rest @ ..] if is(0, b"!") && rest.len() < 4 => (negated, self.rest) = (!negated, rest),
                [_, inner @ .., last] if is(0, b"(") && last == b")" && (1..3).contains(&inner.len()) => {
                    self.rest = inner
                }
                [operator, operand] => match unary(operator) {
                    Some(letter) => break self.sh.test_unary(letter, operand).await?,
                    None => return self.mistake(&[operator, b": unary operator expected"]),
                },
                [_, operator, _] => return self.mistake(&[operator, b": binary operator expected"]),
                _ => {
                    let value = self.or().await?;
                    match self.rest.first() {
                        None => break value,
                        Some(word) if word.starts_with(b"-") => {
                            return self.mistake(&[b"syntax error: `", word, b"' unexpected"]);
                        }
                        Some(_) => return self.mistake(&[b"too many arguments"]),
                    }
                }
            }
        };
        Ok(value != negated)
    }

    /// Consumes the next word if it is `word`, and returns whether it was.
    fn take(&mut self, word: &[u8]) -> bool {
        self.rest.first().is_some_and(|first| first == word) && self.rest.split_off_first().is_some()
    }

    /// Evaluates terms joined by `-a` and `-o`. `-a` binds more tightly.
    fn or(&mut self) -> BoxFuture<'_, Run<bool>> {
        Box::pin(async {
            self.sh.meter().descend()?;
            let (mut any, mut all) = (false, true);
            loop {
                all &= self.term().await?;
                if self.take(b"-o") {
                    (any, all) = (any || all, true);
                } else if !self.take(b"-a") {
                    return Ok(any || all);
                }
            }
        })
    }

    async fn term(&mut self) -> Run<bool> {
        self.sh.meter().spend(1)?;
        let mut negated = false;
        while self.take(b"!") {
            negated = !negated;
        }
        let (value, used) = match self.rest {
            [] => return self.mistake(&[b"argument expected"]),
            [open, rest @ ..] if open == b"(" => {
                self.rest = rest;
                match (self.or().await?, self.rest.first()) {
                    (value, Some(close)) if close == b")" => (value, 1),
                    (_, Some(other)) => return self.mistake(&[b"`)' expected, found ", other]),
                    (_, None) => return self.mistake(&[b"`)' expected"]),
                }
            }
            [left, operator, right, ..] if is_binary(operator) => {
                (self.binary(left, operator, right).await?, 3)
            }
            [operator, operand, ..] if let Some(letter) = unary(operator) => {
                (self.sh.test_unary(letter, operand).await?, 2)
            }
            [word, ..] => (!word.is_empty(), 1),
        };
        self.rest = &self.rest[used..];
        Ok(value != negated)
    }
}

pub async fn test(sh: &mut Shell, words: &Words) -> Run {
    Ok(recover(Test { sh, rest: words }.whole().await)?.map_or(MISUSE, Status::from_success))
}

pub async fn bracket(sh: &mut Shell, words: &Words) -> Run {
    match words {
        [inner @ .., last] if last == b"]" => test(sh, inner).await,
        _ => {
            sh.fail(&[b"missing `]'"]);
            Ok(MISUSE)
        }
    }
}
