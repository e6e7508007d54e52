//! The parser's state, and the top level of the grammar: rules, functions and directives.

use hermitsh_text::Fuel;

use super::ast::{Function, Rule, Statement, Tree, Var};
use super::lexer::{Lexer, Token};
use super::{Error, Result, Source};
use crate::awk::names::Names;

/// Variables that gawk gives a meaning and we do not.
const UNSUPPORTED_VARIABLES: [&str; 2] = ["SYMTAB", "FUNCTAB"];

/// Parses the sources as one program.
pub fn parse(sources: &[Source], fuel: &dyn Fuel) -> Result<Tree> {
    let mut tree = Tree { globals: Names::predefined(), ..Tree::default() };
    for (index, source) in sources.iter().enumerate() {
        let lexer = Lexer::new(&source.text, index as u32);
        let mut parser = Parser {
            lexer,
            token: Token::Newline,
            tree: &mut tree,
            parameters: None,
            in_print: false,
            tokens: 0,
            fuel,
        };
        parser.items()?;
        let mut warnings = parser.lexer.warnings;
        tree.warnings.append(&mut warnings);
    }
    match UNSUPPORTED_VARIABLES.iter().find(|name| tree.globals.find(name).is_some()) {
        Some(name) => Err(Error::Unsupported(format!("the array {name}"))),
        None => Ok(tree),
    }
}

pub struct Parser<'a> {
    pub lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub tree: &'a mut Tree,
    /// Those of the function being read.
    pub parameters: Option<Names>,
    /// Set among the bare arguments of `print`, where `>` and `|` redirect.
    pub in_print: bool,
    tokens: usize,
    pub fuel: &'a dyn Fuel,
}

impl<'a> Parser<'a> {
    /// Moves to the next token and returns the one that was current.
    pub fn advance(&mut self) -> Result<Token<'a>> {
        /// A generous estimate of the tree and code that a token becomes.
        const BYTES_PER_TOKEN: usize = 128;
        self.tokens += 1;
        if self.tokens.is_multiple_of(1024) {
            self.fuel.spend(4096)?;
            self.fuel.admit(self.tokens.saturating_mul(BYTES_PER_TOKEN))?;
        }
        let next = self.lexer.next()?;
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

    pub fn variable(&mut self, name: &str) -> Var {
        match self.parameters.as_ref().and_then(|parameters| parameters.find(name)) {
            Some(index) => Var::Local(index),
            None => Var::Global(self.tree.globals.intern(name)),
        }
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
        match (self.advance()?, self.advance()?) {
            (Token::Name("include"), Token::String(file)) => self.tree.includes.push(file),
            (Token::Name(name), Token::String(_)) => return Err(Error::Unsupported(format!("@{name}"))),
            _ => return Err(self.unexpected()),
        }
        Ok(())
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
        let id = self.tree.function_names.intern(name);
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
            let Token::Name(name) = self.token else { return Err(self.unexpected()) };
            let position = parameters.len() + 1;
            let first = parameters.intern(name) as usize + 1;
            let problem = if name == function {
                "cannot use function name as parameter name".to_owned()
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
