//! Evaluates `[[ … ]]`. Its operands are neither split nor matched against file names.

use std::sync::Arc;

use hermitsh_engines::glob::{self, Glob};
use hermitsh_engines::regex::{self, Captures, Regex, Syntax};
use hermitsh_kernel::{BoxFuture, Metering, Status};

use super::primaries::{compare_numbers, test_binary};
use crate::shell::Shell;
use crate::state::{Flag, Run, Scope, Subscript, Value, recover};
use crate::syntax::ast::{Comparison, Condition, Word};

/// The status of a test whose regular expression is malformed.
const BROKEN: Status = Status(2);

impl Shell {
    pub(super) fn run_conditional<'a>(&'a mut self, condition: &'a Condition) -> BoxFuture<'a, Run> {
        self.test_condition(condition, b"[[ ")
    }

    /// Evaluates a condition. `opening` is how `set -x` starts its line: `[[ `, or `[[ ! ` under a negation.
    fn test_condition<'a>(
        &'a mut self,
        condition: &'a Condition,
        opening: &'static [u8],
    ) -> BoxFuture<'a, Run> {
        Box::pin(async move {
            self.meter().descend()?;
            match condition {
                Condition::Or(terms) | Condition::And(terms) => {
                    let mut status = Status::SUCCESS;
                    for term in terms {
                        status = self.run_conditional(term).await?;
                        if status.is_success() == matches!(condition, Condition::Or(_)) {
                            break;
                        }
                    }
                    Ok(status)
                }
                Condition::Not(inner) => {
                    Ok(Status::from_success(!self.test_condition(inner, b"[[ ! ").await?.is_success()))
                }
                Condition::Group(inner) => self.run_conditional(inner).await,
                Condition::Unary(operator, word) => {
                    let operand = match operator {
                        b'v' => Box::pin(self.expand_operand(word)).await?,
                        _ => self.expand_string(word).await?,
                    };
                    if self.has(Flag::XTrace) {
                        let shown = if operand.is_empty() { b"''" } else { &operand[..] };
                        Box::pin(self.trace(&[opening, b"-", &[*operator], b" ", shown, b" ]]"])).await?;
                    }
                    Ok(Status::from_success(match operator {
                        b'v' => Box::pin(self.is_set(&operand, Subscript::Text)).await?,
                        _ => self.test_unary(*operator, &operand).await?,
                    }))
                }
                Condition::Binary(left, comparison, right) => {
                    self.compare(left, *comparison, right, opening).await
                }
            }
        })
    }

    /// Expands the two operands of a binary test, and compares them.
    async fn compare(&mut self, left: &Word, comparison: Comparison, right: &Word, opening: &[u8]) -> Run {
        use Comparison::*;
        let is_numeric = matches!(comparison, Eq | Ne | Lt | Le | Gt | Ge);
        let (left, right) = if is_numeric {
            Box::pin(async { Run::Ok((self.expand_operand(left).await?, self.expand_operand(right).await?)) })
                .await?
        } else {
            let (left, right) = (self.expand_marked(left).await?, self.expand_marked(right).await?);
            let right = match comparison {
                Matches | MatchesPosix | Differs => right.escaped(glob::escape),
                Regex => escaped_regex(&right.pieces()),
                _ => right.text,
            };
            (left.text, right)
        };
        let _left = self.meter().charge_if_large(left.len())?;
        let left = &left;
        if self.has(Flag::XTrace) {
            let [left, right] = [left, &right].map(|side| if side.is_empty() { b"''" } else { &side[..] });
            Box::pin(self.trace(&[opening, left, b" ", comparison.symbol().as_bytes(), b" ", right, b" ]]"]))
                .await?;
        }
        Ok(Status::from_success(match comparison {
            Matches | MatchesPosix | Differs => {
                let options = glob::Options { extglob: true, ..self.pattern_options(&right, true) };
                Glob::new(&right, options, self.meter())?.matches(left, self.meter())?
                    != (comparison == Differs)
            }
            Regex => return self.match_regex(left, right),
            _ if is_numeric => {
                let outer = std::mem::replace(&mut self.builtin, "[[");
                let numbers = async { Ok((self.evaluate(left).await?, self.evaluate(&right).await?)) }.await;
                self.builtin = outer;
                recover(numbers)?
                    .is_some_and(|(left, right)| compare_numbers(left, comparison.symbol().as_bytes(), right))
            }
            _ => Box::pin(test_binary(&self.p, left, comparison.symbol().as_bytes(), &right)).await,
        }))
    }

    /// Carries out `=~`, and sets BASH_REMATCH.
    fn match_regex(&mut self, text: &[u8], pattern: Vec<u8>) -> Run {
        let ignore_case = self.has(Flag::NoCaseMatch);
        let regex = match &self.regex {
            Some((last, case, regex)) if *last == pattern && *case == ignore_case => regex.clone(),
            _ => match Regex::new(
                &pattern,
                &regex::Options { ignore_case, ..regex::Options::new(Syntax::Extended) },
                self.meter(),
            ) {
                Ok(regex) => self.regex.insert((pattern, ignore_case, Arc::new(regex))).2.clone(),
                Err(regex::Error::Stop(stop)) => return Err(stop.into()),
                Err(_) => return Ok(BROKEN),
            },
        };
        let mut captures = Captures::default();
        let matched = regex.captures_at(text, 0, &mut captures, self.meter())?.is_some();
        let spans =
            (0..=regex.group_count()).filter(|_| matched).map(|group| captures.get(group).unwrap_or(0..0));
        self.meter().admit(spans.clone().fold(0, |sum: usize, span| sum.saturating_add(span.len())))?;
        let groups = Value::list(spans.map(|span| text[span].to_vec()));
        self.edit(b"BASH_REMATCH", Scope::GLOBAL, |var| (var.value, var.is_set) = (groups, true))?;
        Ok(Status::from_success(matched))
    }
}

/// Joins the pieces of a regular expression, escaping those that were quoted. A bracket expression is copied
/// unchanged, since a backslash would become one of its characters: `[[ '\' =~ ["."] ]]` is false.
fn escaped_regex(pieces: &[(&[u8], bool)]) -> Vec<u8> {
    let bytes: Vec<_> =
        pieces.iter().flat_map(|&(text, quoted)| text.iter().map(move |&byte| (byte, quoted))).collect();
    let (mut out, mut at) = (Vec::new(), 0);
    let mut may_close = true;
    while let Some(&(byte, quoted)) = bytes.get(at) {
        let length = match (byte, quoted) {
            (b'\\', false) => 2.min(bytes.len() - at),
            (b'[', false) if may_close => bracket_length(&bytes[at..]).unwrap_or_else(|| {
                may_close = false;
                1
            }),
            _ => 1,
        };
        if quoted && b".[\\()*+?{|^$".contains(&byte) {
            out.push(b'\\');
        }
        out.extend(bytes[at..at + length].iter().map(|pair| pair.0));
        at += length;
    }
    out
}

/// The length of the bracket expression at the start of `bytes`, or `None` if it is not closed. Each byte
/// comes with whether it was quoted.
fn bracket_length(bytes: &[(u8, bool)]) -> Option<usize> {
    let mut at = if bytes.get(1)?.0 == b'^' { 2 } else { 1 };
    at += usize::from(bytes.get(at)?.0 == b']');
    loop {
        match (*bytes.get(at)?, bytes.get(at + 1)) {
            ((b']', false), _) => return Some(at + 1),
            ((b'[', false), Some((kind @ (b':' | b'=' | b'.'), _))) => {
                at += 4 + bytes[at + 2..]
                    .windows(2)
                    .position(|pair| pair[0].0 == *kind && pair[1].0 == b']')?;
            }
            _ => at += 1,
        }
    }
}
