//! Compiles one line of statements, or one function, straight from its tokens.

mod expression;

use hermitsh_kernel::{Metering, Stop};

use self::expression::Level;
use super::code::{LAST, Local, Name, Names, Op, Routine};
use super::lexer::{Lexer, Token};

pub enum Problem {
    /// The text ended too soon.
    Incomplete,
    Invalid(&'static str),
    /// A word of GNU bc's language that has no meaning here.
    Unsupported(&'static str),
    /// `quit` acts when it is read, even where it would not run.
    Quit,
    Stop,
}

impl From<Stop> for Problem {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

type Parsed<T = ()> = Result<T, Problem>;

const KEYWORDS: [&str; 16] = [
    "auto", "break", "continue", "define", "else", "for", "halt", "if", "length", "print", "quit", "read",
    "return", "sqrt", "void", "while",
];

/// GNU bc's words for its own build and its terminal, and its `random()`. They must not be taken for variables.
const UNSUPPORTED: [&str; 4] = ["history", "limits", "random", "warranty"];

/// The escapes of `print`. An unknown one stands for nothing.
fn unescape(text: &[u8]) -> Vec<u8> {
    let (mut bytes, mut plain) = (text.iter(), Vec::new());
    while let Some(&byte) = bytes.next() {
        if byte != b'\\' {
            plain.push(byte);
        } else if let Some(index) =
            bytes.next().and_then(|letter| b"abfnqrt\\".iter().position(|known| known == letter))
        {
            plain.push(b"\x07\x08\x0c\n\"\r\t\\"[index]);
        }
    }
    plain
}

struct Loop {
    again: usize,
    breaks: Vec<usize>,
}

pub struct Compiler<'a> {
    pub lexer: Lexer<'a>,
    token: Token<'a>,
    names: &'a mut Names,
    meter: &'a dyn Metering,
    routine: Routine,
    loops: Vec<Loop>,
}

impl<'a> Compiler<'a> {
    pub fn new(mut lexer: Lexer<'a>, names: &'a mut Names, meter: &'a dyn Metering) -> Self {
        Self { token: lexer.next(), lexer, names, meter, routine: Routine::default(), loops: Vec::new() }
    }

    /// Compiles up to the end of a line or of a definition, and reads no further.
    pub fn item(&mut self) -> Parsed<Routine> {
        if self.eat("define") {
            self.definition()?;
        } else {
            while !self.is("\n") {
                if !self.eat(";") {
                    self.statement()?;
                    self.require(self.is(";") || self.is("\n"))?;
                }
            }
        }
        Ok(std::mem::take(&mut self.routine))
    }

    /// Passes over the rest of a line that has an error.
    pub fn recover(&mut self) {
        while !self.is("\n") && self.token != Token::End && self.meter.spend(1).is_ok() {
            self.advance();
        }
    }

    fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    fn is(&self, text: &str) -> bool {
        match self.token {
            Token::Symbol(symbol) => symbol == text,
            Token::Word(word) => word == text.as_bytes(),
            _ => false,
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        self.is(text).then(|| self.advance()).is_some()
    }

    fn unexpected(&self) -> Problem {
        if self.token == Token::End { Problem::Incomplete } else { Problem::Invalid("syntax error") }
    }

    fn require(&self, holds: bool) -> Parsed {
        self.meter.spend(4)?;
        if holds { Ok(()) } else { Err(self.unexpected()) }
    }

    fn expect(&mut self, text: &str) -> Parsed {
        let found = self.eat(text);
        self.require(found)
    }

    fn name(&mut self) -> Parsed<Name> {
        if let Some(word) = UNSUPPORTED.into_iter().find(|word| self.is(word)) {
            return Err(Problem::Unsupported(word));
        }
        match self.token {
            Token::Word(word) if !KEYWORDS.iter().any(|keyword| keyword.as_bytes() == word) => {
                self.advance();
                Ok(self.names.intern(word))
            }
            _ => Err(self.unexpected()),
        }
    }

    fn here(&self) -> usize {
        self.routine.code.len()
    }

    fn emit(&mut self, op: Op) -> usize {
        self.routine.code.push(op);
        self.here() - 1
    }

    /// Makes an earlier jump come here.
    fn land(&mut self, jump: usize) {
        let here = self.here();
        if let Op::Jump(target) | Op::JumpIf(_, target) = &mut self.routine.code[jump] {
            *target = here;
        }
    }

    fn locals(&mut self) -> Parsed {
        loop {
            let is_reference = self.eat("*") || self.eat("&");
            let name = self.name()?;
            let kind = if self.eat("[") {
                self.expect("]")?;
                if is_reference { Local::Reference } else { Local::Array }
            } else {
                Local::Variable
            };
            self.require(name > LAST && !(is_reference && kind == Local::Variable))?;
            self.routine.locals.push((name, kind));
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn definition(&mut self) -> Parsed {
        self.routine.is_void = self.eat("void");
        self.routine.name = Some(self.name()?);
        self.expect("(")?;
        if !self.is(")") {
            self.locals()?;
        }
        self.routine.parameters = self.routine.locals.len();
        self.expect(")")?;
        self.eat("\n");
        self.expect("{")?;
        while self.eat("\n") {}
        if self.eat("auto") {
            self.locals()?;
        }
        self.block()?;
        self.routine.code.extend([Op::Constant(b"0".into()), Op::Return]);
        Ok(())
    }

    /// Stops at the closing brace.
    fn block(&mut self) -> Parsed {
        while !self.is("}") {
            if !self.eat(";") && !self.eat("\n") {
                self.statement()?;
                self.require(self.is(";") || self.is("\n") || self.is("}"))?;
            }
        }
        Ok(())
    }

    fn statement(&mut self) -> Parsed {
        self.meter.descend()?;
        if let Token::Text(text) = self.token {
            self.advance();
            self.emit(Op::Text(text.into()));
        } else if self.eat("{") {
            self.block()?;
            self.advance();
        } else if self.eat("if") {
            self.conditional()?;
        } else if self.eat("while") {
            let again = self.here();
            let exit = self.condition()?;
            self.loop_body(again, Some(exit))?;
        } else if self.eat("for") {
            self.for_loop()?;
        } else if self.eat("break") {
            let jump = self.emit(Op::Jump(0));
            self.loops.last_mut().ok_or(Problem::Invalid("Break outside a for/while"))?.breaks.push(jump);
        } else if self.eat("continue") {
            self.emit(Op::Jump(self.loops.last().ok_or(Problem::Invalid("Continue outside a for"))?.again));
        } else if self.eat("return") {
            self.return_value()?;
        } else if self.eat("print") {
            self.print_list()?;
        } else if self.eat("halt") {
            self.emit(Op::Halt);
        } else if self.is("quit") {
            return Err(Problem::Quit);
        } else {
            let is_assignment = self.expression(Level::Or)?;
            self.emit(if is_assignment { Op::Pop } else { Op::Print { newline: true } });
        }
        Ok(())
    }

    fn return_value(&mut self) -> Parsed {
        self.routine.name.ok_or(Problem::Invalid("Return outside of a function."))?;
        if [";", "\n", "}", "else"].iter().any(|end| self.is(end)) {
            self.emit(Op::Constant(b"0".into()));
        } else {
            self.expression(Level::Or)?;
        }
        self.emit(Op::Return);
        Ok(())
    }

    fn print_list(&mut self) -> Parsed {
        loop {
            if let Token::Text(text) = self.token {
                self.advance();
                self.emit(Op::Text(unescape(text)));
            } else {
                self.expression(Level::Or)?;
                self.emit(Op::Print { newline: false });
            }
            if !self.eat(",") {
                return Ok(());
            }
        }
    }

    fn parenthesized(&mut self) -> Parsed {
        self.expect("(")?;
        self.expression(Level::Or)?;
        self.expect(")")
    }

    /// Gives the jump that is taken if it is false.
    fn condition(&mut self) -> Parsed<usize> {
        self.parenthesized()?;
        Ok(self.emit(Op::JumpIf(false, 0)))
    }

    fn body(&mut self) -> Parsed {
        self.eat("\n");
        self.statement()
    }

    fn conditional(&mut self) -> Parsed {
        let mut skip = self.condition()?;
        self.body()?;
        if self.eat("else") {
            let otherwise = std::mem::replace(&mut skip, self.emit(Op::Jump(0)));
            self.land(otherwise);
            self.body()?;
        }
        self.land(skip);
        Ok(())
    }

    /// An optional expression and then `end`. `then` is what to do with its value.
    fn clause(&mut self, then: Op, end: &str) -> Parsed<Option<usize>> {
        let op = if self.is(end) { None } else { Some(self.expression(Level::Or).map(|_| self.emit(then))?) };
        self.expect(end).map(|()| op)
    }

    fn for_loop(&mut self) -> Parsed {
        self.expect("(")?;
        self.clause(Op::Pop, ";")?;
        let test = self.here();
        let exit = self.clause(Op::JumpIf(false, 0), ";")?;
        let enter = self.emit(Op::Jump(0));
        self.clause(Op::Pop, ")")?;
        self.emit(Op::Jump(test));
        self.land(enter);
        self.loop_body(enter + 1, exit)
    }

    fn loop_body(&mut self, again: usize, exit: Option<usize>) -> Parsed {
        self.loops.push(Loop { again, breaks: Vec::from_iter(exit) });
        self.body()?;
        self.emit(Op::Jump(again));
        for jump in self.loops.pop().into_iter().flat_map(|finished| finished.breaks) {
            self.land(jump);
        }
        Ok(())
    }
}
