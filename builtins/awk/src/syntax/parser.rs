//! The parser's state, and the top level of the grammar: rules, functions and directives.

use bstr::ByteSlice;
use hermitsh_engines::Metering;

use super::ast::{Function, Rule, Statement, Tree};
use super::lexer::{Lexer, Token, invalid_character};
use super::{Error, Line, Result, Source, namespace};
use crate::names::{Names, Special};

/// Parses the sources as one program.
pub fn parse(sources: &[Source], meter: &dyn Metering) -> Result<Tree> {
    let mut tree = Tree { globals: Names::predefined(), ..Tree::default() };
    for (index, source) in sources.iter().enumerate() {
        if let Some(at) = source.text.find_byte(0) {
            let number = 1 + source.text[..at].find_iter("\n").count() as u32;
            return Err(invalid_character(Line { source: index as u32, number }, 0));
        }
        let lexer = Lexer::new(&source.text, index as u32);
        let mut parser = Parser {
            lexer,
            token: Token::Newline,
            tree: &mut tree,
            parameters: None,
            namespace: namespace::DEFAULT.into(),
            in_print: false,
            tokens: 0,
            meter,
        };
        parser.items()?;
        let mut warnings = parser.lexer.warnings;
        tree.warnings.append(&mut warnings);
    }
    Ok(tree)
}

pub struct Parser<'a> {
    pub lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub tree: &'a mut Tree,
    /// Those of the function being read.
    pub parameters: Option<Names>,
    pub namespace: String,
    /// Set among the bare arguments of `print`, where `>` and `|` redirect.
    pub in_print: bool,
    tokens: usize,
    pub meter: &'a dyn Metering,
}

impl<'a> Parser<'a> {
    /// Moves to the next token and returns the one that was current.
    pub fn advance(&mut self) -> Result<Token<'a>> {
        /// A generous estimate of the tree and code that a token becomes.
        const BYTES_PER_TOKEN: usize = 128;
        self.tokens += 1;
        if self.tokens.is_multiple_of(1024) {
            self.meter.spend(4096)?;
            self.meter.admit(self.tokens.saturating_mul(BYTES_PER_TOKEN))?;
        }
        let next = self.lexer.next()?;
        let next = self.classify(next)?;
        Ok(std::mem::replace(&mut self.token, next))
    }

    pub fn at(&self, text: &str) -> bool {
        matches!(self.token, Token::Symbol(current) | Token::Keyword(current) if current == text)
    }

    /// Consumes the symbol or keyword `text` if it is next, and any newlines that may follow it.
    pub fn accept(&mut self, text: &str) -> Result<bool> {
        if !self.at(text) {
            return Ok(false);
        }
        self.advance()?;
        if matches!(text, "," | "{" | "&&" | "||" | "?" | ":" | ";" | "do" | "else") {
            self.skip_newlines()?;
        }
        Ok(true)
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.accept(text)? { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn skip_newlines(&mut self) -> Result<()> {
        while self.token == Token::Newline {
            self.advance()?;
        }
        Ok(())
    }

    pub fn unexpected(&self) -> Error {
        self.lexer.error(match self.token {
            Token::End | Token::Newline => "unexpected newline or end of string",
            _ => "syntax error",
        })
    }

    pub fn error(&self, message: String) -> Error {
        Error::Plain { line: self.lexer.line(), message }
    }

    fn items(&mut self) -> Result<()> {
        loop {
            self.skip_newlines()?;
            match self.token {
                Token::End => return Ok(()),
                Token::Symbol(";") => {
                    return Err(self.error("each rule must have a pattern or an action part".into()));
                }
                Token::Keyword("function" | "func") => self.function()?,
                Token::Keyword(name @ ("BEGIN" | "END" | "BEGINFILE" | "ENDFILE")) => {
                    self.special_rule(name)?
                }
                Token::Symbol("@") if self.lexer.is_before_directive() => self.directive()?,
                _ => self.rule()?,
            }
            self.skip_newlines()?;
            self.accept(";")?;
        }
    }

    fn directive(&mut self) -> Result<()> {
        self.advance()?;
        match (self.advance()?, self.token.clone()) {
            (Token::Name("include"), Token::String(file)) => {
                self.tree.includes.push((self.lexer.line(), file))
            }
            (Token::Name("namespace"), Token::String(name)) => self.enter_namespace(&name)?,
            (Token::Name(name), Token::String(_)) => return Err(Error::Unsupported(format!("@{name}"))),
            _ => return Err(self.unexpected()),
        }
        self.advance().map(drop)
    }

    fn special_rule(&mut self, name: &str) -> Result<()> {
        self.advance()?;
        if matches!(self.token, Token::End | Token::Newline | Token::Symbol(";")) {
            return Err(self.error(format!("{name} blocks must have an action part")));
        }
        let action = self.block()?;
        self.tree.reads_input |= name != "BEGIN";
        let actions: &mut Vec<Statement> = match name {
            "BEGIN" => &mut self.tree.begin,
            "END" => &mut self.tree.end,
            "BEGINFILE" => &mut self.tree.begin_file,
            _ => &mut self.tree.end_file,
        };
        actions.extend(action);
        Ok(())
    }

    fn rule(&mut self) -> Result<()> {
        let line = self.lexer.line();
        let pattern = if self.at("{") { None } else { Some(self.expression()?) };
        let until = if self.accept(",")? { Some(self.expression()?) } else { None };
        let action = match self.token {
            Token::End | Token::Newline | Token::Symbol(";") => None,
            _ => Some(self.block()?),
        };
        self.tree.reads_input = true;
        self.tree.rules.push(Rule { line, pattern, until, action });
        Ok(())
    }

    fn function(&mut self) -> Result<()> {
        let line = self.lexer.line();
        self.advance()?;
        let name = match self.token {
            Token::Name(name) | Token::Call(name) => name,
            Token::Builtin(builtin) => {
                let message = format!("`{}' is a built-in function, it cannot be redefined", builtin.name());
                return Err(self.lexer.error(message));
            }
            _ => return Err(self.unexpected()),
        };
        self.advance()?;
        let id = self.tree.function_names.intern(&self.qualify(name));
        self.parameters = Some(self.parameter_list(name)?);
        self.skip_newlines()?;
        let body = self.block()?;
        let parameters = self.parameters.take().unwrap_or_default();
        self.tree.functions.push(Function { id, line, parameters, body });
        Ok(())
    }

    fn parameter_list(&mut self, function: &str) -> Result<Names> {
        let mut parameters = Names::default();
        self.expect("(")?;
        while !self.accept(")")? {
            if parameters.len() > 0 {
                self.expect(",")?;
            }
            let name = match self.token {
                Token::Name(name) if !name.contains("::") => name,
                Token::Builtin(builtin) if !builtin.is_standard() => builtin.name(),
                _ => return Err(self.unexpected()),
            };
            let position = parameters.len() + 1;
            let first = parameters.intern(name) as usize + 1;
            let problem = if name == function {
                "cannot use function name as parameter name".to_owned()
            } else if Special::named(name).is_some() {
                format!("cannot use special variable `{name}' as a function parameter")
            } else if first != position {
                format!("parameter #{position}, `{name}', duplicates parameter #{first}")
            } else {
                self.advance()?;
                continue;
            };
            return Err(self.error(format!("error: function `{function}': {problem}")));
        }
        Ok(parameters)
    }
}
