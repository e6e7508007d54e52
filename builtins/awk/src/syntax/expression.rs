//! The grammar of expressions, by precedence climbing.

use super::Result;
use super::ast::{Arithmetic, Comparison, Expr, Link, Path, Redirect, Target};
use super::lexer::Token;
use super::parser::Parser;
use crate::names::Builtin;

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Conditional,
    Or,
    And,
    In,
    Match,
    Compare,
    Getline,
    Concat,
    Sum,
    Product,
    Power,
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expr> {
        self.binary(Level::Conditional)
    }

    pub fn expressions(&mut self) -> Result<Vec<Expr>> {
        let mut list = vec![self.expression()?];
        while self.accept(",")? {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    /// Reads expressions up to and including `close`.
    fn enclosed(&mut self, close: &str) -> Result<Vec<Expr>> {
        let in_print = std::mem::take(&mut self.in_print);
        let list = self.expressions()?;
        self.in_print = in_print;
        self.expect(close)?;
        Ok(list)
    }

    /// The level of the current token as an infix operator.
    fn level(&self) -> Option<Level> {
        Some(match self.token {
            _ if self.in_print && self.redirect().is_some() => return None,
            Token::Symbol("?") => Level::Conditional,
            Token::Symbol("||") => Level::Or,
            Token::Symbol("&&") => Level::And,
            Token::Keyword("in") => Level::In,
            Token::Symbol("~" | "!~") => Level::Match,
            Token::Compare(_) => Level::Compare,
            Token::Symbol("|" | "|&") => Level::Getline,
            Token::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => Level::Sum,
            Token::Arithmetic(Arithmetic::Power) => Level::Power,
            Token::Arithmetic(_) => Level::Product,
            Token::Assign(Some(Arithmetic::Divide)) => Level::Concat,
            Token::Number(_) | Token::String(_) | Token::Name(_) | Token::Call(_) | Token::Builtin(_) => {
                Level::Concat
            }
            Token::Symbol("$" | "!" | "(" | "++" | "--" | "@") | Token::Keyword("getline") => Level::Concat,
            _ => return None,
        })
    }

    /// Reads an expression whose operators all bind at least as tightly as `loosest`.
    pub fn binary(&mut self, loosest: Level) -> Result<Expr> {
        let mut left = self.operand(loosest)?;
        let mut depth = 0;
        while let Some(level) = self.level().filter(|&level| level >= loosest) {
            // `k in a "x" in a "x" …` nests without recursing, and no honest program goes far that way.
            depth += usize::from(!matches!(left, Expr::Chain(..)));
            if depth > 64 {
                return Err(self.unexpected());
            }
            left = self.infix(left, level)?;
        }
        Ok(left)
    }

    fn infix(&mut self, left: Expr, level: Level) -> Result<Expr> {
        match (level, &self.token) {
            (Level::Conditional, _) => {
                self.expect("?")?;
                let then = self.expression()?;
                self.expect(":")?;
                Ok(Expr::Conditional(Box::new([left, then, self.expression()?])))
            }
            (Level::Or, _) => self.joined(left, "||", Level::And).map(Expr::Or),
            (Level::And, _) => self.joined(left, "&&", Level::In).map(Expr::And),
            (Level::Concat, _) => {
                let mut parts = vec![left];
                while self.level() == Some(Level::Concat) {
                    parts.push(self.binary(Level::Sum)?);
                }
                Ok(Expr::Concat(parts))
            }
            (_, &Token::Compare(comparison)) => {
                self.advance()?;
                let right = self.binary(Level::Getline)?;
                if self.level() == Some(Level::Compare) {
                    return Err(self.unexpected());
                }
                Ok(Expr::Compare(comparison, Box::new([left, right])))
            }
            _ => Ok(chain(left, self.link(level)?)),
        }
    }

    fn joined(&mut self, first: Expr, operator: &str, tighter: Level) -> Result<Vec<Expr>> {
        let mut parts = vec![first];
        while self.accept(operator)? {
            parts.push(self.binary(tighter)?);
        }
        Ok(parts)
    }

    fn link(&mut self, level: Level) -> Result<Link> {
        Ok(match self.advance()? {
            Token::Arithmetic(operator) => Link::Arithmetic(
                operator,
                self.binary(if level == Level::Sum { Level::Product } else { Level::Power })?,
            ),
            Token::Keyword(_) => Link::In(self.path()?),
            Token::Symbol(symbol @ ("|" | "|&")) => {
                self.expect("getline")?;
                Link::Getline(
                    if symbol == "|" { Redirect::Pipe } else { Redirect::Coprocess },
                    self.target()?,
                )
            }
            token => {
                Link::Match { negated: token == Token::Symbol("!~"), regex: self.binary(Level::Compare)? }
            }
        })
    }

    /// Reads a term with its prefix and postfix operators.
    ///
    /// An assignment counts as one, since it binds to the nearest variable: `a && b = 1`.
    /// But among operators as tight as `loosest`, `/=` may start a regex instead: `a b /=c/` joins three terms.
    pub fn operand(&mut self, loosest: Level) -> Result<Expr> {
        self.meter.descend()?;
        if self.at_sign() {
            let sign = self.advance()?;
            return Ok(signed(&sign, self.binary(Level::Power)?));
        }
        let Some(target) = self.target()? else { return self.primary() };
        Ok(match self.token {
            Token::Assign(Some(Arithmetic::Divide)) if loosest >= Level::Sum => Expr::Target(target),
            Token::Assign(operator) => {
                self.advance()?;
                Expr::Assign { target, operator, value: Box::new(self.expression()?) }
            }
            Token::Symbol("++" | "--") => Expr::Increment { target, by: self.step()?, postfix: true },
            _ => Expr::Target(target),
        })
    }

    fn at_sign(&self) -> bool {
        matches!(self.token, Token::Symbol("!") | Token::Arithmetic(Arithmetic::Add | Arithmetic::Subtract))
    }

    fn step(&mut self) -> Result<i8> {
        Ok(if self.advance()? == Token::Symbol("++") { 1 } else { -1 })
    }

    /// Reads a variable, an element or a field, if one is next.
    fn target(&mut self) -> Result<Option<Target>> {
        self.meter.descend()?;
        if matches!(self.token, Token::Name(_)) {
            return Ok(Some(Target::Path(self.path()?)));
        }
        if !self.accept("$")? {
            return Ok(None);
        }
        Ok(Some(Target::Field(Box::new(self.field_number(false)?))))
    }

    /// Reads what follows `$`. An operator after it applies to the field, as in `$i++`, but not in `$-i++` or `$$i++`.
    fn field_number(&mut self, is_signed: bool) -> Result<Expr> {
        self.meter.descend()?;
        if self.at_sign() {
            let sign = self.advance()?;
            return Ok(signed(&sign, self.field_number(true)?));
        }
        let number = match self.target()? {
            Some(target)
                if (is_signed || matches!(target, Target::Field(_))) && (self.at("++") || self.at("--")) =>
            {
                Expr::Increment { target, by: self.step()?, postfix: true }
            }
            Some(target) => Expr::Target(target),
            None => self.primary()?,
        };
        if is_signed && self.level() == Some(Level::Power) {
            self.infix(number, Level::Power)
        } else {
            Ok(number)
        }
    }

    pub fn path(&mut self) -> Result<Path> {
        let Token::Name(name) = self.token else { return Err(self.unexpected()) };
        let mut path = Path { variable: self.variable(name), subscripts: Vec::new() };
        self.advance()?;
        while self.accept("[")? {
            path.subscripts.push(self.enclosed("]")?);
        }
        Ok(path)
    }

    fn primary(&mut self) -> Result<Expr> {
        match &mut self.token {
            &mut Token::Number(value) => self.advance().map(|_| Expr::Number(value)),
            Token::String(text) => {
                let text = std::mem::take(text);
                self.advance().map(|_| Expr::String(text))
            }
            Token::Arithmetic(Arithmetic::Divide) | Token::Assign(Some(Arithmetic::Divide)) => {
                self.regex().map(Expr::Regex)
            }
            Token::Symbol("(") => self.group(),
            Token::Symbol("++" | "--") => {
                let by = self.step()?;
                let target = self.target()?.ok_or_else(|| self.unexpected())?;
                Ok(Expr::Increment { target, by, postfix: false })
            }
            Token::Symbol("@") => self.after_at(),
            &mut Token::Call(name) => {
                let function = self.callee(name)?;
                self.advance()?;
                Ok(Expr::Call(function, self.arguments()?))
            }
            &mut Token::Builtin(builtin) => self.builtin(builtin),
            Token::Keyword("getline") => self.getline(),
            _ => Err(self.unexpected()),
        }
    }

    fn regex(&mut self) -> Result<Vec<u8>> {
        let pattern = self.lexer.regex()?;
        self.advance()?;
        Ok(pattern)
    }

    fn group(&mut self) -> Result<Expr> {
        self.advance()?;
        let mut list = self.enclosed(")")?;
        Ok(match list.len() {
            1 => list.remove(0),
            // With subscripts in parentheses, `in` binds tighter than any operator: `!(i, j) in seen`.
            _ if self.at("in") => chain(Expr::List(list), self.link(Level::In)?),
            _ => Expr::List(list),
        })
    }

    fn after_at(&mut self) -> Result<Expr> {
        self.advance()?;
        match self.token {
            Token::Arithmetic(Arithmetic::Divide) | Token::Assign(Some(Arithmetic::Divide)) => {
                self.regex().map(Expr::TypedRegex)
            }
            Token::Call(name) => {
                self.advance()?;
                Ok(Expr::CallIndirect(self.variable(name), self.arguments()?))
            }
            _ => Err(self.unexpected()),
        }
    }

    fn arguments(&mut self) -> Result<Vec<Expr>> {
        self.expect("(")?;
        if self.accept(")")? { Ok(Vec::new()) } else { self.enclosed(")") }
    }

    fn builtin(&mut self, builtin: Builtin) -> Result<Expr> {
        self.advance()?;
        if builtin == Builtin::Length && !self.at("(") {
            return Ok(Expr::Builtin(builtin, Vec::new()));
        }
        self.expect("(")?;
        let in_print = std::mem::take(&mut self.in_print);
        let arguments = if self.at(")") { Vec::new() } else { self.expressions()? };
        self.in_print = in_print;
        if self.at(")") && !builtin.arity().contains(&arguments.len()) {
            let (count, name) = (arguments.len(), builtin.name());
            return Err(self.lexer.error(format!("{count} is invalid as number of arguments for {name}")));
        }
        self.expect(")")?;
        Ok(Expr::Builtin(builtin, arguments))
    }

    fn getline(&mut self) -> Result<Expr> {
        self.advance()?;
        let target = self.target()?;
        if self.token != Token::Compare(Comparison::Less) {
            return Ok(Expr::GetlineMain(target));
        }
        self.advance()?;
        Ok(Expr::GetlineFile(Box::new(self.binary(Level::Sum)?), target))
    }
}

fn chain(left: Expr, link: Link) -> Expr {
    match left {
        Expr::Chain(first, mut links) => {
            links.push(link);
            Expr::Chain(first, links)
        }
        _ => Expr::Chain(Box::new(left), vec![link]),
    }
}

fn signed(sign: &Token<'_>, operand: Expr) -> Expr {
    match (sign, operand) {
        (Token::Arithmetic(Arithmetic::Subtract), Expr::Number(value)) => Expr::Number(-value),
        (Token::Arithmetic(Arithmetic::Add), Expr::Number(value)) => Expr::Number(value),
        (Token::Arithmetic(Arithmetic::Subtract), operand) => Expr::Negate(Box::new(operand)),
        (Token::Arithmetic(_), operand) => Expr::Plus(Box::new(operand)),
        (_, operand) => Expr::Not(Box::new(operand)),
    }
}
