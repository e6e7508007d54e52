//! Reads one command: a simple command with its redirections, a function definition or a coprocess.

use std::sync::Arc;

use super::token::{Kind, Token};
use super::{Lexer, Position, Result};
use crate::syntax::ast::{
    AssignedValue, Command, CommandKind, Coproc, Descriptor, Function, Redirect, RedirectOperator, Simple,
    Word,
};

pub(super) fn opens_compound(token: &Token) -> bool {
    matches!(token.symbol(), Some("(" | "{" | "[[" | "if" | "while" | "until" | "for" | "select" | "case"))
}

pub(super) fn opens_command(token: &Token) -> bool {
    match token.kind {
        Kind::Redirect(..) => true,
        // `time` is an ordinary word except at the start of a pipeline.
        Kind::Word(_) if matches!(token.symbol(), None | Some("function" | "coproc" | "time")) => true,
        _ => opens_compound(token),
    }
}

/// Which of a command's arguments are parsed as assignments, if they have that form.
#[derive(Clone, Copy, PartialEq)]
enum Assigns {
    Nothing,
    Arrays,
    Anything,
}

impl Assigns {
    fn of(name: &Word) -> Self {
        match name.raw.as_slice() {
            b"declare" | b"typeset" | b"local" | b"export" | b"readonly" | b"alias" => Self::Anything,
            b"eval" | b"let" => Self::Arrays,
            _ => Self::Nothing,
        }
    }

    fn takes(self, value: &AssignedValue) -> bool {
        self == Self::Anything || (self == Self::Arrays && matches!(value, AssignedValue::Array(_)))
    }
}

impl Lexer<'_> {
    /// Reads the command that `first` opens, and leaves the token after it unread.
    pub(super) fn command(&mut self, first: Token) -> Result<Command> {
        self.charge(4 * size_of::<Command>())?;
        match first.symbol() {
            Some("function") => self.keyword_function(),
            Some("coproc") => self.coproc(),
            _ if opens_compound(&first) => self.redirected_compound(first),
            _ => self.simple(first),
        }
    }

    fn redirected_compound(&mut self, first: Token) -> Result<Command> {
        let mut command = self.nested(|lexer| lexer.compound(first))?;
        loop {
            let token = self.token(Position::Command)?;
            match token.kind {
                Kind::Redirect(descriptor, operator) => {
                    command.redirects.push(self.redirect(descriptor, operator)?)
                }
                // A reserved word may follow `}` directly, but not `} >file`.
                Kind::Word(_) if !command.redirects.is_empty() => return Err(self.unexpected(token.span)),
                _ => {
                    self.unread = Some(token);
                    return Ok(command);
                }
            }
        }
    }

    fn simple(&mut self, mut token: Token) -> Result<Command> {
        let (mut simple, mut redirects) = (Simple::default(), Vec::new());
        let (mut position, mut assigns) = (Position::Command, Assigns::Nothing);
        let mut line = token.span.line;
        loop {
            let after_lone_name =
                simple.words.len() == 1 && simple.assignments.is_empty() && redirects.is_empty();
            if after_lone_name {
                // Bash notes the line once it knows that this is no function definition.
                line = token.span.line;
            }
            match token.kind {
                Kind::Redirect(descriptor, operator) => redirects.push(self.redirect(descriptor, operator)?),
                Kind::Word(mut word) if position == Position::Command => match word.assignment.take() {
                    Some(assignment) => simple.assignments.push(*assignment),
                    None => {
                        assigns = Assigns::of(&word);
                        position = if assigns == Assigns::Nothing {
                            Position::Argument
                        } else {
                            Position::Declaration
                        };
                        simple.words.push(word);
                    }
                },
                // POSIX has `command export a=$b` assign as `export a=$b` does.
                Kind::Word(word)
                    if self.options.posix
                        && Assigns::of(&word) == Assigns::Anything
                        && simple.words.iter().all(|before| before.raw == "command") =>
                {
                    (assigns, position) = (Assigns::Anything, Position::Declaration);
                    simple.words.push(word);
                }
                Kind::Word(mut word) => {
                    word.assignment.take_if(|assignment| !assigns.takes(&assignment.value));
                    simple.words.push(word);
                }
                Kind::Operator("(") if after_lone_name => {
                    let closer = self.token(Position::Argument)?;
                    if !closer.is(")") {
                        return Err(self.unexpected(closer.span));
                    }
                    return self.function_body(simple.words.swap_remove(0), line);
                }
                _ => {
                    self.unread = Some(token);
                    return Ok(Command { kind: CommandKind::Simple(simple), redirects, line });
                }
            }
            token = self.token(position)?;
        }
    }

    fn redirect(&mut self, descriptor: Option<Descriptor>, operator: &str) -> Result<Redirect> {
        let word = if operator.ends_with('&') { self.duplication_target()? } else { self.expect_word()?.0 };
        let operator = match operator {
            "<" => RedirectOperator::Read(word),
            ">" => RedirectOperator::Write(word),
            ">>" => RedirectOperator::Append(word),
            ">|" => RedirectOperator::Clobber(word),
            "<>" => RedirectOperator::ReadWrite(word),
            "&>" => RedirectOperator::WriteBoth(word),
            "&>>" => RedirectOperator::AppendBoth(word),
            "<&" => RedirectOperator::DuplicateInput(word),
            ">&" => RedirectOperator::DuplicateOutput(word),
            "<<<" => RedirectOperator::HereString(word),
            _ => RedirectOperator::Heredoc(self.open_heredoc(&word, operator == "<<-")),
        };
        Ok(Redirect { descriptor, operator })
    }

    /// Reads the word after `>&` or `<&`. There `-` is a token by itself, and a number may touch the next
    /// operator, as in `2>&1>file`.
    fn duplication_target(&mut self) -> Result<Word> {
        self.skip_blanks_and_comment()?;
        let start = self.at;
        match self.peek() {
            Some(b'-') => {
                self.at += 1;
                let mut parts = super::Parts::default();
                parts.literal(b"-");
                self.finish_word(parts, start)
            }
            Some(b'0'..=b'9') => self.word(Position::Argument),
            _ => Ok(self.expect_word()?.0),
        }
    }

    /// Reads a definition that starts with the keyword `function`.
    fn keyword_function(&mut self) -> Result<Command> {
        let (name, span) = self.expect_word()?;
        // The parentheses are optional, and `function f ( : )` has a subshell for a body instead.
        self.skip_blanks_and_comment()?;
        let start = self.at;
        if self.eat(b'(') {
            self.skip_blanks_and_comment()?;
            if !self.eat(b')') {
                self.at = start;
            }
        }
        self.function_body(name, span.line)
    }

    fn function_body(&mut self, name: Word, line: u32) -> Result<Command> {
        let first = self.token_after_newlines(Position::Command)?;
        if !opens_compound(&first) {
            return Err(self.unexpected(first.span));
        }
        let function = Function {
            name: name.raw,
            body_line: first.span.line,
            body: Arc::new(self.redirected_compound(first)?),
        };
        Ok(Command { kind: CommandKind::Function(Arc::new(function)), redirects: Vec::new(), line })
    }

    fn coproc(&mut self) -> Result<Command> {
        let first = self.token(Position::Command)?;
        let line = first.span.line;
        if !opens_command(&first) || first.is("function") || first.is("coproc") {
            return Err(self.unexpected(first.span));
        }
        let (name, body) = match &first.kind {
            _ if opens_compound(&first) => (None, self.redirected_compound(first)?),
            Kind::Word(word) if word.assignment.is_none() => {
                let second = self.token(Position::Declaration)?;
                if opens_compound(&second) {
                    (Some(word.clone()), self.redirected_compound(second)?)
                } else {
                    self.unread = Some(second);
                    (None, self.simple(first)?)
                }
            }
            _ => (None, self.simple(first)?),
        };
        let coproc = Coproc { name, body: Arc::new(body) };
        Ok(Command { kind: CommandKind::Coproc(coproc), redirects: Vec::new(), line })
    }
}
