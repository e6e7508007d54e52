//! Compiles expressions, by precedence climbing.

use super::{Compiler, Parsed};
use crate::bc::code::{Binary, Name, Op, Place};
use crate::bc::lexer::{Lexer, Token};

/// How tightly operators bind. Assignment binds tighter than comparison: `a = 3 < 5` stores 3.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Power,
    Operand,
}

/// An operator, its level, and the level of its right operand.
fn binary(symbol: &str) -> Option<(Binary, Level, Level)> {
    Some(match symbol {
        "+" => (Binary::Add, Level::Sum, Level::Product),
        "-" => (Binary::Subtract, Level::Sum, Level::Product),
        "*" => (Binary::Multiply, Level::Product, Level::Power),
        "/" => (Binary::Divide, Level::Product, Level::Power),
        "%" => (Binary::Remainder, Level::Product, Level::Power),
        "^" => (Binary::Power, Level::Power, Level::Power),
        "!=" => (Binary::Compare([true, false, true]), Level::Comparison, Level::Sum),
        "==" | "<" | "<=" | ">" | ">=" => (
            Binary::Compare(['<', '=', '>'].map(|sign| symbol.contains(sign))),
            Level::Comparison,
            Level::Sum,
        ),
        _ => return None,
    })
}

impl Compiler<'_> {
    /// Says whether it was a bare assignment, which is not printed.
    pub(super) fn expression(&mut self, least: Level) -> Parsed<bool> {
        self.meter.descend()?;
        self.meter.spend(4)?;
        let mut is_assignment = self.operand()?;
        while let Token::Symbol(symbol) = self.token {
            match (symbol, binary(symbol)) {
                ("||", _) if least <= Level::Or => self.logical(true, Level::And)?,
                ("&&", _) if least <= Level::And => self.logical(false, Level::Comparison)?,
                (_, Some((operator, level, right))) if least <= level => {
                    self.advance();
                    self.expression(right)?;
                    self.emit(Op::Binary(operator));
                }
                _ => break,
            }
            is_assignment = false;
        }
        Ok(is_assignment)
    }

    /// The right operand is not evaluated if the left one is `decisive`.
    fn logical(&mut self, decisive: bool, right: Level) -> Parsed {
        self.advance();
        self.emit(Op::Duplicate);
        let skip = self.emit(Op::JumpIf(decisive, 0));
        self.emit(Op::Pop);
        self.expression(right)?;
        self.land(skip);
        self.routine.code.extend([Op::Not, Op::Not]);
        Ok(())
    }

    fn step(&mut self) -> Option<i64> {
        if self.eat("++") { Some(1) } else { self.eat("--").then_some(-1) }
    }

    fn operand(&mut self) -> Parsed<bool> {
        let op = if let Token::Number(digits) = &mut self.token {
            let digits = std::mem::take(digits);
            self.advance();
            Op::Constant(digits)
        } else if self.is("(") {
            return self.parenthesized().map(|()| false);
        } else if self.eat("-") {
            self.expression(Level::Operand).map(|_| Op::Negate)?
        } else if self.eat("!") {
            self.expression(Level::Comparison).map(|_| Op::Not)?
        } else if self.eat("sqrt") {
            self.parenthesized().map(|()| Op::SquareRoot)?
        } else if self.eat("length") {
            self.parenthesized().map(|()| Op::Length)?
        } else if self.eat("read") {
            self.expect("(").and_then(|()| self.expect(")")).map(|()| Op::Read)?
        } else if let Some(by) = self.step() {
            let name = self.name()?;
            Op::Step { place: self.place(name)?, by, gives_new: true }
        } else {
            let (is_scale, name) = (self.is("scale"), self.name()?);
            match self.is("(") {
                true if is_scale => self.parenthesized().map(|()| Op::Scale)?,
                true => Op::Call(name, self.arguments()?),
                false => self.use_of(name)?,
            }
        };
        let is_assignment = matches!(op, Op::Store(_));
        self.emit(op);
        Ok(is_assignment)
    }

    fn place(&mut self, name: Name) -> Parsed<Place> {
        if !self.eat("[") {
            return Ok(Place::Variable(name));
        }
        self.expression(Level::Or)?;
        self.expect("]").map(|()| Place::Element(name))
    }

    fn use_of(&mut self, name: Name) -> Parsed<Op> {
        let place = self.place(name)?;
        if let Some(by) = self.step() {
            return Ok(Op::Step { place, by, gives_new: false });
        }
        let Token::Symbol(symbol @ ("=" | "+=" | "-=" | "*=" | "/=" | "%=" | "^=")) = self.token else {
            return Ok(Op::Load(place));
        };
        self.advance();
        let operator = binary(&symbol[..1]).map(|(operator, ..)| Op::Binary(operator));
        if operator.is_some() {
            self.routine.code.extend(matches!(place, Place::Element(_)).then_some(Op::Duplicate));
            self.emit(Op::Load(place));
        }
        self.expression(Level::Sum)?;
        self.routine.code.extend(operator);
        Ok(Op::Store(place))
    }

    fn arguments(&mut self) -> Parsed<Vec<Option<Name>>> {
        let mut arguments = Vec::new();
        self.advance();
        while !self.eat(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            let mut ahead = Lexer { illegal: Vec::new(), ..self.lexer };
            if ahead.next() == Token::Symbol("[") && ahead.next() == Token::Symbol("]") {
                arguments.push(Some(self.name()?));
                self.expect("[").and_then(|()| self.expect("]"))?;
            } else {
                arguments.push(self.expression(Level::Or).map(|_| None)?);
            }
        }
        Ok(arguments)
    }
}
