//! `test` and `[`, whose primaries `[[ ]]` shares.

use hermitsh_kernel::{BoxFuture, Kind, Metering, Process, Status, USER_ID};

use super::{MISUSE, Words, parse_number};
use crate::flow::{Flow, Run};
use crate::options::{Family, Flag};
use crate::shell::Shell;
use crate::vars::{Attributes, Subscript, split_reference};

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

pub fn compare_numbers(left: i64, operator: &[u8], right: i64) -> bool {
    match operator {
        b"-eq" => left == right,
        b"-ne" => left != right,
        b"-lt" => left < right,
        b"-le" => left <= right,
        b"-gt" => left > right,
        _ => left >= right,
    }
}

impl Shell {
    #[inline]
    pub async fn test_unary(&mut self, operator: u8, operand: &[u8]) -> Run<bool> {
        Ok(match operator {
            b'n' => !operand.is_empty(),
            b'z' => operand.is_empty(),
            // Nothing in the sandbox is a terminal.
            b't' => false,
            b'o' => Family::Set.find(operand).is_some_and(|flag| self.has(flag)),
            b'R' => self.var(operand).is_some_and(|var| var.is(Attributes::NAMEREF) && var.is_set),
            b'v' if self.has(Flag::AssocExpandOnce) => {
                Box::pin(self.is_set(operand, Subscript::Verbatim)).await?
            }
            b'v' => Box::pin(self.is_set(operand, Subscript::Text)).await?,
            _ => Box::pin(test_file(&self.p, operator, operand)).await,
        })
    }

    /// The test `-v`. `reading` says how a subscript is to be read.
    pub async fn is_set<'a>(
        &mut self,
        reference: &'a [u8],
        reading: fn(&'a [u8]) -> Subscript<'a>,
    ) -> Run<bool> {
        let Some((name, subscript)) = split_reference(reference) else {
            return Ok(parse_number(reference)
                .is_some_and(|at| (0..=self.state.parameters.len() as i64).contains(&at)));
        };
        let Some(mut target) = self.target(name, subscript.map(reading)).await? else { return Ok(false) };
        if target.is_bad() {
            self.complain(&[&target.name, b": bad array subscript"]);
        }
        let Some(var) = self.var_of(&target) else { return Ok(false) };
        target.narrow_in(&var);
        Ok(match target.all() {
            Some(_) => var.value().is_some_and(|value| value.len() > 0),
            None => target.read(&var).is_some(),
        })
    }
}

/// The tests of one file, by their letter.
pub async fn test_file(p: &Process, operator: u8, path: &[u8]) -> bool {
    let found = if let b'h' | b'L' = operator { p.lstat(path).await } else { p.stat(path).await };
    let Ok(file) = found else { return false };
    match operator {
        b'b' => false,
        b'c' => file.kind == Kind::Device,
        b'd' => file.is_dir(),
        b'f' => file.is_file(),
        b'h' | b'L' => file.is_symlink(),
        b'p' => file.kind == Kind::Fifo,
        b'S' => file.kind == Kind::Socket,
        b's' => p.fs().exact_size(&file).await.is_ok_and(|size| size > 0),
        b'r' => file.permits(4) && !Box::pin(p.fs().withholds(path)).await,
        b'w' => file.permits(2) && !p.fs().is_read_only(path).await,
        b'x' => file.permits(1),
        b'u' => file.mode & 0o4000 != 0,
        b'g' => file.mode & 0o2000 != 0,
        b'k' => file.mode & 0o1000 != 0,
        b'O' | b'G' => file.owner == USER_ID,
        b'N' => file.modified > file.accessed,
        _ => true,
    }
}

/// The comparisons of strings and of files.
pub async fn test_binary(p: &Process, left: &[u8], operator: &[u8], right: &[u8]) -> bool {
    let files = || Box::pin(async { (p.stat(left).await.ok(), p.stat(right).await.ok()) });
    match operator {
        b"=" | b"==" => left == right,
        b"!=" => left != right,
        b"<" => left < right,
        b">" => left > right,
        b"-ef" => matches!(files().await, (Some(left), Some(right)) if left.is_same_file(&right)),
        _ => {
            let [left, right] = <[_; 2]>::from(files().await).map(|file| file.map(|file| file.modified));
            if operator == b"-nt" { left > right } else { left < right }
        }
    }
}

/// Evaluates the words. A mistake in them is complained of and unwinds as an abort, which `test` catches.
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

    /// POSIX decides up to four words by how many they are.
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

    fn take(&mut self, word: &[u8]) -> bool {
        self.rest.first().is_some_and(|first| first == word) && self.rest.split_off_first().is_some()
    }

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
    Ok(crate::flow::recover(Test { sh, rest: words }.whole().await)?.map_or(MISUSE, Status::from_success))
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
