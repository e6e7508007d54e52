//! Compiles arithmetic tokens to operations, by precedence climbing.

use bstr::BString;
use hermitsh_engines::{Metering, Stop};

use super::scan::{self, OPERAND_EXPECTED, Token};
use super::{Binary, Formula, Op, Place, Subscript, Unary, describe};
use crate::syntax::MAX_DEPTH;

/// Compiles text that has already been expanded. Blank text evaluates to 0. A syntax error becomes an
/// [`Op::Fail`].
pub fn compile(text: &[u8], meter: &dyn Metering) -> Result<Formula, Stop> {
    compile_nested(text, 0, meter)
}

fn compile_nested(text: &[u8], nesting: usize, meter: &dyn Metering) -> Result<Formula, Stop> {
    meter.spend(1 + text.len() / 64)?;
    let ops = Vec::with_capacity(8);
    let mut compiler = Compiler { text, meter, nesting, ops, token: Token::End, start: 0, end: 0 };
    let outcome = compiler.whole();
    let mut ops = compiler.ops;
    match outcome {
        Ok(()) => {}
        Err(Abort::Stop) => return Err(Stop),
        Err(Abort::Syntax(message)) => fail_with(&mut ops, message),
    }
    Ok(Formula { text: text.into(), ops })
}

/// Ends the operations with a syntax error. Bash reports one even in a branch that is skipped, as in
/// `$((0 && 1 +))`, so every unfinished jump is pointed at it.
fn fail_with(ops: &mut Vec<Op>, message: BString) {
    let end = ops.len();
    for op in ops.iter_mut() {
        if let Op::Jump(target) | Op::JumpIfZero(target) | Op::JumpUnlessZero(target) = op {
            *target = end.min(*target);
        }
    }
    ops.push(Op::Fail(message));
}

enum Abort {
    Stop,
    Syntax(BString),
}

impl From<Stop> for Abort {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

/// The target of a jump until [`Compiler::land`] sets it.
const UNKNOWN_TARGET: usize = usize::MAX;
/// How many operations are emitted between two checks of the meter.
const BATCH: usize = 1024;

const ASSIGNMENT: u8 = 1;
const CONDITIONAL: u8 = 2;
const OR: u8 = 3;
const AND: u8 = 4;
const UNARY: u8 = 14;

fn precedence(operator: Binary) -> u8 {
    use Binary::*;
    match operator {
        BitOr => 5,
        BitXor => 6,
        BitAnd => 7,
        Equal | NotEqual => 8,
        Less | LessOrEqual | Greater | GreaterOrEqual => 9,
        ShiftLeft | ShiftRight => 10,
        Add | Subtract => 11,
        Multiply | Divide | Remainder => 12,
        Power => 13,
    }
}

struct Compiler<'a> {
    text: &'a [u8],
    meter: &'a dyn Metering,
    /// How many subscripts enclose this text.
    nesting: usize,
    ops: Vec<Op>,
    token: Token,
    /// Where the latest token other than `End` starts. Bash's messages quote the text from here as the "error
    /// token".
    start: usize,
    /// Where the current token ends.
    end: usize,
}

impl Compiler<'_> {
    fn whole(&mut self) -> Result<(), Abort> {
        self.advance()?;
        if self.token == Token::End {
            return self.emit(Op::Push(0));
        }
        self.sequence()?;
        if self.token == Token::End { Ok(()) } else { Err(self.error("syntax error in expression")) }
    }

    fn advance(&mut self) -> Result<(), Abort> {
        let start = scan::skip_blanks(self.text, self.end);
        if start < self.text.len() {
            self.start = start;
        }
        (self.token, self.end) = scan::scan(self.text, start, &self.token)
            .map_err(|bad| Abort::Syntax(describe(&self.text[..bad.end], bad.problem, start)))?;
        Ok(())
    }

    fn error(&self, problem: &str) -> Abort {
        Abort::Syntax(describe(self.text, problem, self.start))
    }

    fn emit(&mut self, op: Op) -> Result<(), Abort> {
        self.ops.push(op);
        if self.ops.len().is_multiple_of(BATCH) {
            self.meter.spend(BATCH)?;
            self.meter.admit(self.ops.len().saturating_mul(2 * size_of::<Op>()))?;
        }
        Ok(())
    }

    /// Emits a jump whose target is not known yet, and returns its index for [`Self::land`].
    fn jump(&mut self, kind: fn(usize) -> Op) -> Result<usize, Abort> {
        self.emit(kind(UNKNOWN_TARGET))?;
        Ok(self.ops.len() - 1)
    }

    /// Points an earlier jump at the next operation to be emitted.
    fn land(&mut self, jump: usize) {
        let here = self.ops.len();
        if let Op::Jump(target) | Op::JumpIfZero(target) | Op::JumpUnlessZero(target) = &mut self.ops[jump] {
            *target = here;
        }
    }

    /// Compiles expressions joined by commas.
    fn sequence(&mut self) -> Result<(), Abort> {
        self.expression(ASSIGNMENT)?;
        while self.token == Token::Mark(b',') {
            self.emit(Op::Pop)?;
            self.advance()?;
            self.expression(ASSIGNMENT)?;
        }
        Ok(())
    }

    /// Compiles an operand, and every following operator whose precedence is at least `lowest`.
    fn expression(&mut self, lowest: u8) -> Result<(), Abort> {
        self.meter.descend()?;
        self.operand(lowest)?;
        loop {
            match self.token {
                Token::Binary(operator) if precedence(operator) >= lowest => self.binary(operator)?,
                Token::And if AND >= lowest => self.short_circuit(AND, Op::JumpIfZero, 0)?,
                Token::Or if OR >= lowest => self.short_circuit(OR, Op::JumpUnlessZero, 1)?,
                Token::Mark(b'?') if CONDITIONAL >= lowest => self.conditional()?,
                Token::Assign(_) if ASSIGNMENT >= lowest => {
                    return Err(self.error("attempted assignment to non-variable"));
                }
                _ => return Ok(()),
            }
        }
    }

    fn binary(&mut self, operator: Binary) -> Result<(), Abort> {
        self.advance()?;
        let divisor = self.start;
        self.expression(precedence(operator) + u8::from(operator != Binary::Power))?;
        self.emit(Op::Binary {
            operator,
            token: if operator == Binary::Power { self.start } else { divisor },
        })
    }

    /// Compiles the right side of `&&` or `||`. `skip` is the jump that bypasses it, and `skipped` is the
    /// result then.
    fn short_circuit(&mut self, level: u8, skip: fn(usize) -> Op, skipped: i64) -> Result<(), Abort> {
        let decided = self.jump(skip)?;
        self.advance()?;
        self.expression(level + 1)?;
        self.emit(Op::Unary(Unary::Truth))?;
        let done = self.jump(Op::Jump)?;
        self.land(decided);
        self.emit(Op::Push(skipped))?;
        self.land(done);
        Ok(())
    }

    fn conditional(&mut self) -> Result<(), Abort> {
        let otherwise = self.jump(Op::JumpIfZero)?;
        self.advance()?;
        if matches!(self.token, Token::End | Token::Mark(b':')) {
            return Err(self.error("expression expected"));
        }
        self.sequence()?;
        if self.token != Token::Mark(b':') {
            return Err(self.error("`:' expected for conditional expression"));
        }
        let done = self.jump(Op::Jump)?;
        self.land(otherwise);
        self.advance()?;
        if self.token == Token::End {
            return Err(self.error("expression expected"));
        }
        self.expression(CONDITIONAL)?;
        self.land(done);
        Ok(())
    }

    fn operand(&mut self, lowest: u8) -> Result<(), Abort> {
        match self.token {
            Token::Number(value) => {
                self.emit(Op::Push(value))?;
                self.advance()
            }
            Token::Name { .. } => self.variable(lowest),
            Token::Prefix(delta) => {
                self.advance()?;
                let place = self.place()?;
                self.emit(Op::Step { place, delta, postfix: false })?;
                self.finish_step()
            }
            Token::Binary(Binary::Add) => self.unary(None),
            Token::Binary(Binary::Subtract) => self.unary(Some(Unary::Negate)),
            Token::Mark(b'!') => self.unary(Some(Unary::Not)),
            Token::Mark(b'~') => self.unary(Some(Unary::Complement)),
            Token::Mark(b'(') => {
                self.advance()?;
                self.sequence()?;
                if self.token == Token::Mark(b')') { self.advance() } else { Err(self.error("missing `)'")) }
            }
            _ => Err(self.error(OPERAND_EXPECTED)),
        }
    }

    fn unary(&mut self, operator: Option<Unary>) -> Result<(), Abort> {
        self.advance()?;
        self.expression(UNARY)?;
        operator.map_or(Ok(()), |operator| self.emit(Op::Unary(operator)))
    }

    /// Moves past the last token of `++x` or `x++`. The result is a number, which cannot be incremented
    /// again.
    fn finish_step(&mut self) -> Result<(), Abort> {
        if matches!(self.token, Token::Name { .. }) {
            self.advance()?;
            return match self.token {
                Token::Postfix(1) => Err(self.error("++: assignment requires lvalue")),
                Token::Postfix(_) => Err(self.error("--: assignment requires lvalue")),
                _ => Ok(()),
            };
        }
        self.token = Token::Number(0);
        self.advance()
    }

    fn variable(&mut self, lowest: u8) -> Result<(), Abort> {
        let place = self.place()?;
        self.advance()?;
        match self.token {
            Token::Postfix(delta) => {
                self.emit(Op::Step { place, delta, postfix: true })?;
                self.finish_step()
            }
            Token::Assign(None) if ASSIGNMENT >= lowest => {
                self.advance()?;
                self.expression(ASSIGNMENT)?;
                self.emit(Op::Store(place))
            }
            Token::Assign(Some(operator)) if ASSIGNMENT >= lowest => {
                let (begin, finish) = match place.subscript {
                    None => (Op::Load(place.clone()), Op::Store(place)),
                    Some(_) => (Op::BeginUpdate(place), Op::FinishUpdate),
                };
                self.emit(begin)?;
                self.advance()?;
                self.expression(ASSIGNMENT)?;
                self.emit(Op::Binary { operator, token: self.start })?;
                self.emit(finish)
            }
            _ => self.emit(Op::Load(place)),
        }
    }

    /// The variable that the current token names, with its subscript compiled.
    fn place(&self) -> Result<Place, Abort> {
        let Token::Name { name, subscript } = self.token.clone() else {
            return Err(self.error(OPERAND_EXPECTED));
        };
        let Some(range) = subscript else { return Ok(Place { name, subscript: None }) };
        if self.nesting >= MAX_DEPTH {
            return Err(self.error("expression recursion level exceeded"));
        }
        let text = &self.text[range];
        // Each level of `a[a[a[…]]]` keeps two copies of what it encloses.
        self.meter.admit(text.len().saturating_mul(2 * (self.nesting + 1)))?;
        let needs_expanding = text.iter().any(|byte| b"$`\\'\"".contains(byte));
        let formula =
            if needs_expanding { None } else { Some(compile_nested(text, self.nesting + 1, self.meter)?) };
        Ok(Place { name, subscript: Some(Box::new(Subscript { text: text.into(), formula })) })
    }
}
