//! The `test` program of coreutils. Its grammar differs from the builtin's in how it reads parentheses, its
//! integers have any size, and it knows nothing of the shell's variables and options.

use std::cmp::Ordering;

use hermitsh_engines::quote::curly;
use hermitsh_kernel::{BoxFuture, Error, Metering, Process, Result, Status};

use crate::exec::{compare_numbers, test_binary, test_file};

const FILE_TESTS: &[u8] = b"bcdefghkprsuwxGLNOS";

fn is_numeric(word: &[u8]) -> bool {
    matches!(word, b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge")
}

fn is_binary(word: &[u8]) -> bool {
    is_numeric(word) || matches!(word, b"=" | b"==" | b"!=" | b"-nt" | b"-ot" | b"-ef")
}

/// A decimal integer, as its sign and its digits without leading zeros.
struct Integer {
    negative: bool,
    digits: Vec<u8>,
}

impl Integer {
    fn parse(text: &[u8]) -> Result<Self> {
        let trimmed = bstr::ByteSlice::trim_with(text, |c| c == ' ' || c == '\t');
        let unsigned = trimmed.strip_prefix(b"-").or(trimmed.strip_prefix(b"+")).unwrap_or(trimmed);
        if unsigned.is_empty() || !unsigned.iter().all(u8::is_ascii_digit) {
            return Err(Error::new(format!("invalid integer {}", curly(text))));
        }
        let digits: Vec<_> = unsigned.iter().copied().skip_while(|&digit| digit == b'0').collect();
        Ok(Self { negative: trimmed.starts_with(b"-") && !digits.is_empty(), digits })
    }

    fn compare(&self, other: &Self) -> Ordering {
        let magnitude = (self.digits.len(), &self.digits).cmp(&(other.digits.len(), &other.digits));
        other.negative.cmp(&self.negative).then(if self.negative { magnitude.reverse() } else { magnitude })
    }
}

/// A parser that evaluates the words as it goes. `at` is the index of the next word.
struct Test<'a> {
    p: &'a Process,
    words: &'a [Vec<u8>],
    at: usize,
}

pub async fn evaluate(p: &Process, words: &[Vec<u8>]) -> Result<Status> {
    let mut test = Test { p, words, at: 0 };
    let holds = !words.is_empty() && test.counted(words.len()).await?;
    match words.get(test.at) {
        Some(extra) => Err(Error::new(format!("extra argument {}", curly(extra)))),
        None => Ok(Status::from_success(holds)),
    }
}

impl<'a> Test<'a> {
    fn is(&self, offset: usize, word: &[u8]) -> bool {
        self.words.get(self.at + offset).is_some_and(|found| found == word)
    }

    /// Whether the word `offset` places ahead is a binary operator that has a word after it.
    fn is_binary_at(&self, offset: usize) -> bool {
        self.words.get(self.at + offset).is_some_and(|word| is_binary(word))
            && self.at + offset + 1 < self.words.len()
    }

    fn accept(&mut self, word: &[u8]) -> bool {
        let found = self.is(0, word);
        self.at += usize::from(found);
        found
    }

    fn take(&mut self) -> Result<&'a [u8]> {
        let word = self.words.get(self.at).ok_or_else(|| self.missing())?;
        self.at += 1;
        Ok(word)
    }

    fn missing(&self) -> Error {
        Error::new(format!("missing argument after {}", curly(self.words.last().map_or(b"", Vec::as_slice))))
    }

    /// Evaluates the next `count` words. For up to four words, POSIX fixes the meaning by their number.
    fn counted(&mut self, count: usize) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            self.p.meter().descend()?;
            match count {
                1 => Ok(!self.take()?.is_empty()),
                3 if self.is_binary_at(1) => self.binary().await,
                2..=4 if self.accept(b"!") => Ok(!self.counted(count - 1).await?),
                2 if matches!(self.words[self.at][..], [b'-', _]) => self.unary().await,
                2 => Err(self.missing()),
                3 | 4 if self.is(0, b"(") && self.is(count - 1, b")") => self.group().await,
                3 if !self.is(1, b"-a") && !self.is(1, b"-o") => {
                    Err(Error::new(format!("{}: binary operator expected", curly(&self.words[self.at + 1]))))
                }
                _ => self.alternatives().await,
            }
        })
    }

    /// Evaluates terms joined by `-a` and `-o`. `-a` binds more tightly.
    async fn alternatives(&mut self) -> Result<bool> {
        let (mut any, mut all) = (false, true);
        loop {
            all &= self.term().await?;
            if self.accept(b"-o") {
                (any, all) = (any || all, true);
            } else if !self.accept(b"-a") {
                return Ok(any || all);
            }
        }
    }

    async fn term(&mut self) -> Result<bool> {
        self.p.meter().spend(1)?;
        let mut negated = false;
        while self.accept(b"!") {
            negated = !negated;
        }
        let value = match self.words.get(self.at).map(Vec::as_slice) {
            Some(b"(") => self.group().await?,
            _ if self.is_binary_at(1) || self.is(0, b"-l") && self.is_binary_at(2) => self.binary().await?,
            Some([b'-', _]) => self.unary().await?,
            _ => !self.take()?.is_empty(),
        };
        Ok(value != negated)
    }

    /// Evaluates an expression in parentheses. If they hold at most four words, the rules of
    /// [`Self::counted`] apply, so `( ! = ! )` is a comparison.
    async fn group(&mut self) -> Result<bool> {
        self.at += 1;
        let left = self.words.len() - self.at;
        if left == 0 {
            return Err(self.missing());
        }
        let value = self.counted((1..=4).find(|&offset| self.is(offset, b")")).unwrap_or(left)).await?;
        match self.take() {
            Ok(b")") => Ok(value),
            Ok(other) => Err(Error::new(format!("‘)’ expected, found {}", curly(other)))),
            Err(_) => Err(Error::new("‘)’ expected")),
        }
    }

    async fn unary(&mut self) -> Result<bool> {
        Ok(match self.take()? {
            b"-n" => !self.take()?.is_empty(),
            b"-z" => self.take()?.is_empty(),
            // Nothing in the sandbox is a terminal.
            b"-t" => Integer::parse(self.take()?).map(|_| false)?,
            [_, letter] if FILE_TESTS.contains(letter) => test_file(self.p, *letter, self.take()?).await,
            other => return Err(Error::new(format!("{}: unary operator expected", curly(other)))),
        })
    }

    async fn binary(&mut self) -> Result<bool> {
        let is_length = !self.is_binary_at(1) && self.accept(b"-l");
        let (left, operator) = (self.take()?, self.take()?);
        if !is_numeric(operator) {
            return Ok(test_binary(self.p, left, operator, self.take()?).await);
        }
        // `-l STRING` stands for the string's length.
        let number = |word: &[u8], is_length| match is_length {
            true => Integer::parse(word.len().to_string().as_bytes()),
            false => Integer::parse(word),
        };
        let left = number(left, is_length)?;
        let is_length = self.at + 1 < self.words.len() && self.accept(b"-l");
        let right = number(self.take()?, is_length)?;
        Ok(compare_numbers(left.compare(&right) as i64, operator, 0))
    }
}
