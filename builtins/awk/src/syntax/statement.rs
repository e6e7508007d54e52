//! The grammar of statements.

use super::Result;
use super::ast::{Comparison, Expr, Kind, Link, Path, Redirect, Statement, Target};
use super::expression::Level;
use super::lexer::Token;
use super::parser::Parser;

impl Parser<'_> {
    pub fn block(&mut self) -> Result<Vec<Statement>> {
        self.expect("{")?;
        let statements = self.statements()?;
        self.expect("}")?;
        Ok(statements)
    }

    fn statements(&mut self) -> Result<Vec<Statement>> {
        let mut statements = Vec::new();
        while !(self.at("}") || self.at("case") || self.at("default")) {
            statements.push(self.statement()?);
        }
        Ok(statements)
    }

    /// Reads a statement, its terminator and the newlines after it.
    fn statement(&mut self) -> Result<Statement> {
        self.meter.descend()?;
        let line = self.lexer.line();
        let kind = match self.token {
            Token::Symbol("{") => Kind::Block(self.block()?),
            Token::Symbol(";") => self.advance().map(|_| Kind::Block(Vec::new()))?,
            Token::Keyword("if") => self.if_statement()?,
            Token::Keyword("while") => self.while_statement()?,
            Token::Keyword("do") => self.do_statement()?,
            Token::Keyword("for") => self.for_statement()?,
            Token::Keyword("switch") => self.switch_statement()?,
            _ => {
                let kind = self.jump_or_simple()?;
                if !(self.token == Token::Newline || self.at("}") || self.accept(";")?) {
                    return Err(self.unexpected());
                }
                kind
            }
        };
        self.skip_newlines()?;
        Ok(Statement { line, kind })
    }

    /// Reads a keyword and the parenthesized expression after it.
    fn head(&mut self) -> Result<Expr> {
        self.advance()?;
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")")?;
        self.skip_newlines()?;
        Ok(condition)
    }

    fn if_statement(&mut self) -> Result<Kind> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.head()?, self.statement()?));
            if !self.accept("else")? {
                return Ok(Kind::If { branches, otherwise: None });
            }
            if !self.at("if") {
                return Ok(Kind::If { branches, otherwise: Some(Box::new(self.statement()?)) });
            }
        }
    }

    fn while_statement(&mut self) -> Result<Kind> {
        let condition = Some(self.head()?);
        Ok(Kind::Loop { test_first: true, condition, step: None, body: Box::new(self.statement()?) })
    }

    fn do_statement(&mut self) -> Result<Kind> {
        self.expect("do")?;
        let body = Box::new(self.statement()?);
        if !self.at("while") {
            return Err(self.unexpected());
        }
        let condition = Some(self.head()?);
        self.accept(";")?;
        Ok(Kind::Loop { test_first: false, condition, step: None, body })
    }

    fn for_statement(&mut self) -> Result<Kind> {
        let line = self.lexer.line();
        self.advance()?;
        self.expect("(")?;
        let start = self.clause(";")?;
        if self.at(")") {
            return self.for_in(start);
        }
        self.expect(";")?;
        let condition = if self.at(";") { None } else { Some(self.expression()?) };
        self.expect(";")?;
        let step = self.clause(")")?.map(Box::new);
        let kind = Kind::Loop { test_first: true, condition, step, body: self.for_body()? };
        Ok(Kind::Block(start.into_iter().chain([Statement { line, kind }]).collect()))
    }

    fn clause(&mut self, end: &str) -> Result<Option<Statement>> {
        Ok(if self.at(end) {
            None
        } else {
            Some(Statement { line: self.lexer.line(), kind: self.simple()? })
        })
    }

    fn for_body(&mut self) -> Result<Box<Statement>> {
        self.expect(")")?;
        self.skip_newlines()?;
        Ok(Box::new(self.statement()?))
    }

    /// Finishes `for (k in a)`, whose head has been read as an expression.
    fn for_in(&mut self, head: Option<Statement>) -> Result<Kind> {
        if let Some(Statement { kind: Kind::Expr(Expr::Chain(first, mut links)), .. }) = head
            && let Expr::Target(Target::Path(Path { variable, subscripts })) = *first
            && let Some(Link::In(array)) = links.pop()
            && subscripts.is_empty()
            && links.is_empty()
        {
            return Ok(Kind::ForIn { variable, array, body: self.for_body()? });
        }
        Err(self.unexpected())
    }

    fn switch_statement(&mut self) -> Result<Kind> {
        let subject = self.head()?;
        let mut cases = Vec::new();
        self.expect("{")?;
        while !self.accept("}")? {
            let label = if self.accept("default")? {
                None
            } else {
                self.expect("case")?;
                Some(self.operand(Level::Conditional)?)
            };
            if !matches!(
                label,
                None | Some(Expr::Number(_) | Expr::String(_) | Expr::Regex(_) | Expr::TypedRegex(_))
            ) {
                return Err(self.unexpected());
            }
            self.expect(":")?;
            cases.push((label, self.statements()?));
        }
        Ok(Kind::Switch { subject, cases })
    }

    fn jump_or_simple(&mut self) -> Result<Kind> {
        let Token::Keyword(word @ ("break" | "continue" | "next" | "nextfile" | "exit" | "return")) =
            self.token
        else {
            return self.simple();
        };
        if word == "return" && self.parameters.is_none() {
            return Err(self.lexer.error("`return' used outside function context"));
        }
        self.advance()?;
        Ok(match word {
            "break" => Kind::Break,
            "continue" => Kind::Continue,
            "next" => Kind::Next,
            "nextfile" => Kind::NextFile,
            _ => {
                let value = if self.at_statement_end() { None } else { Some(self.expression()?) };
                if word == "exit" { Kind::Exit(value) } else { Kind::Return(value) }
            }
        })
    }

    fn at_statement_end(&self) -> bool {
        matches!(self.token, Token::End | Token::Newline | Token::Symbol(";" | "}" | ")"))
    }

    fn simple(&mut self) -> Result<Kind> {
        if self.at("print") || self.at("printf") {
            return self.print();
        }
        if !self.accept("delete")? {
            return Ok(Kind::Expr(self.expression()?));
        }
        let parenthesized = self.accept("(")?;
        let path = self.path()?;
        if parenthesized {
            self.expect(")")?;
        }
        Ok(Kind::Delete(path))
    }

    fn print(&mut self) -> Result<Kind> {
        let formatted = self.advance()? == Token::Keyword("printf");
        self.in_print = true;
        let bare = self.at_statement_end() || self.redirect().is_some();
        let mut arguments = if bare { Vec::new() } else { self.expressions()? };
        if let [Expr::List(list)] = &mut arguments[..] {
            arguments = std::mem::take(list);
        }
        let redirect = match self.redirect() {
            Some(redirect) => {
                self.advance()?;
                Some((redirect, self.binary(Level::Concat)?))
            }
            None => None,
        };
        self.in_print = false;
        Ok(Kind::Print { formatted, arguments, redirect })
    }

    /// What the current token would mean after the arguments of `print`.
    pub fn redirect(&self) -> Option<Redirect> {
        match self.token {
            Token::Compare(Comparison::Greater) => Some(Redirect::File),
            Token::Symbol(">>") => Some(Redirect::Append),
            Token::Symbol("|") => Some(Redirect::Pipe),
            Token::Symbol("|&") => Some(Redirect::Coprocess),
            _ => None,
        }
    }
}
