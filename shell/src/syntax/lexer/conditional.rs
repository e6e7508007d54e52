//! Parses the expression inside `[[ … ]]`, by recursive descent.

use super::token::{Kind, Token};
use super::{Lexer, Position, Result, syntax_error, within};
use crate::syntax::ast::{Comparison, Condition, Word};
use crate::syntax::{Error, ErrorKind};

const UNARY_LETTERS: &[u8] = b"abcdefghknoprstuvwxzGLNORS";

impl Comparison {
    const ALL: [Self; 15] = {
        use Comparison::*;
        [
            Matches,
            MatchesPosix,
            Differs,
            Regex,
            SortsBefore,
            SortsAfter,
            Eq,
            Ne,
            Lt,
            Le,
            Gt,
            Ge,
            Newer,
            Older,
            SameFile,
        ]
    };

    /// The operator as it is written, such as `=~` or `-eq`.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Matches => "==",
            Self::MatchesPosix => "=",
            Self::Differs => "!=",
            Self::Regex => "=~",
            Self::SortsBefore => "<",
            Self::SortsAfter => ">",
            Self::Eq => "-eq",
            Self::Ne => "-ne",
            Self::Lt => "-lt",
            Self::Le => "-le",
            Self::Gt => "-gt",
            Self::Ge => "-ge",
            Self::Newer => "-nt",
            Self::Older => "-ot",
            Self::SameFile => "-ef",
        }
    }
}

impl Lexer<'_> {
    /// Reads what follows `[[`, including the `]]`.
    pub(super) fn conditional(&mut self) -> Result<Condition> {
        let line = self.line_at(self.at);
        let condition = self.disjunction()?;
        let token = self.token(Position::Argument)?;
        match token.kind {
            _ if token.is("]]") => Ok(condition),
            Kind::End => Err(syntax_error(line, "unexpected EOF while looking for `]]'")),
            Kind::Word(_) => Err(self.mistake(&token, "syntax error in conditional expression")),
            _ => Err(self.mistake(&token, "syntax error in conditional expression: unexpected token `%'")),
        }
    }

    fn disjunction(&mut self) -> Result<Condition> {
        self.joined("||", Condition::Or, |lexer| lexer.joined("&&", Condition::And, Self::term))
    }

    /// Reads operands separated by `operator`, and combines them with `join` if there are several.
    fn joined(
        &mut self,
        operator: &str,
        join: fn(Vec<Condition>) -> Condition,
        operand: fn(&mut Self) -> Result<Condition>,
    ) -> Result<Condition> {
        let mut operands = vec![operand(self)?];
        while self.accept(operator, Position::Argument)? {
            operands.push(operand(self)?);
        }
        Ok(if operands.len() == 1 { operands.swap_remove(0) } else { join(operands) })
    }

    fn term(&mut self) -> Result<Condition> {
        let mut negated = false;
        let mut token = self.token_after_newlines(Position::Argument)?;
        while token.is("!") {
            negated = !negated;
            token = self.token_after_newlines(Position::Argument)?;
        }
        let term = match token.kind {
            _ if token.is("]]") => return Err(self.mistake(&token, "syntax error near `%'")),
            Kind::Operator("(") => self.nested(Self::group)?,
            Kind::Word(word) => match word.raw[..] {
                [b'-', letter] if UNARY_LETTERS.contains(&letter) => {
                    Condition::Unary(letter, self.operand(Position::Argument, "unary")?)
                }
                _ => self.comparison(word)?,
            },
            _ => return Err(self.mistake(&token, "unexpected token `%' in conditional command")),
        };
        self.unread = Some(self.token_after_newlines(Position::Argument)?);
        Ok(if negated { Condition::Not(Box::new(term)) } else { term })
    }

    fn group(&mut self) -> Result<Condition> {
        let inner = self.disjunction()?;
        let token = self.token(Position::Argument)?;
        match token.kind {
            Kind::Operator(")") => Ok(Condition::Group(Box::new(inner))),
            Kind::Word(_) if !token.is("]]") => Err(self.mistake(&token, "expected `)'")),
            _ => Err(self.mistake(&token, "unexpected token `%', expected `)'")),
        }
    }

    /// Reads the operator and right operand that follow `left`. If no operator follows, the test is
    /// `-n left`.
    fn comparison(&mut self, left: Word) -> Result<Condition> {
        let token = self.token(Position::Argument)?;
        let is_spelled = |comparison: &Comparison| match token.kind {
            Kind::Redirect(None, operator) => operator == comparison.symbol(),
            _ => token.is(comparison.symbol()),
        };
        let Some(comparison) = Comparison::ALL.into_iter().find(is_spelled) else {
            return match token.kind {
                _ if matches!(token.symbol(), Some("]]" | "&&" | "||" | ")")) => {
                    self.unread = Some(token);
                    Ok(Condition::Unary(b'n', left))
                }
                Kind::Word(_) => Err(self.mistake(&token, "conditional binary operator expected")),
                _ => Err(self.mistake(&token, "unexpected token `%', conditional binary operator expected")),
            };
        };
        let position = match comparison {
            Comparison::Matches | Comparison::MatchesPosix | Comparison::Differs => Position::Pattern,
            Comparison::Regex => Position::Regex,
            _ => Position::Argument,
        };
        Ok(Condition::Binary(left, comparison, self.operand(position, "binary")?))
    }

    fn operand(&mut self, position: Position, arity: &str) -> Result<Word> {
        let token = self.token(position)?;
        match token.kind {
            Kind::Word(word) if word.raw != "]]" => Ok(word),
            _ => {
                Err(self.mistake(&token, &format!("unexpected argument `%' to conditional {arity} operator")))
            }
        }
    }

    /// A syntax error in `[[ … ]]`, whose message is `template` with the token in place of `%`.
    fn mistake(&self, token: &Token, template: &str) -> Error {
        let message = bstr::join(self.spelling(token.span), template.split('%'));
        let error = syntax_error(token.span.line, message);
        if self.saw_end && self.rest().is_empty() && self.ended_last_line {
            return error;
        }
        within(ErrorKind::Conditional, error)
    }
}
