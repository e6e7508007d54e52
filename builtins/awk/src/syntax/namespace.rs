//! What a word names, given the namespace and the parameters around it.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::ast::Var;
use super::lexer::{Token, is_reserved};
use super::parser::Parser;
use super::{Result, is_identifier};
use crate::names::Builtin;

/// The namespace of every source until it names another.
pub const DEFAULT: &str = "awk";

impl<'a> Parser<'a> {
    /// `@namespace "name"`
    pub(super) fn enter_namespace(&mut self, name: &[u8]) -> Result<()> {
        let text = name.to_str_lossy();
        if !is_identifier(name) || text.contains("::") {
            return Err(
                self.error(format!("error: namespace name `{text}' must meet identifier naming rules"))
            );
        } else if is_reserved(&text) {
            return Err(self
                .error(format!("error: using reserved identifier `{text}' as a namespace is not allowed")));
        }
        self.namespace = text.into();
        Ok(())
    }

    /// Decides whether the word that was just read is one of gawk's own functions here, or a name.
    pub(super) fn classify(&self, token: Token<'a>) -> Result<Token<'a>> {
        Ok(match token {
            Token::Builtin(builtin)
                if !builtin.is_standard()
                    && (self.namespace != DEFAULT || self.parameter(builtin.name()).is_some()) =>
            {
                self.lexer.name(builtin.name())
            }
            Token::Name(word) | Token::Call(word) if let Some((space, name)) = word.split_once("::") => {
                let (reserved, role) = match Builtin::named(name).filter(|builtin| !builtin.is_standard()) {
                    _ if is_reserved(space) => (space, "a namespace"),
                    Some(builtin) if space == DEFAULT => return Ok(Token::Builtin(builtin)),
                    None if is_reserved(name) => (name, "second component of a qualified name"),
                    _ => return Ok(token),
                };
                let message =
                    format!("error: using reserved identifier `{reserved}' as {role} is not allowed");
                return Err(self.error(message));
            }
            _ => token,
        })
    }

    fn parameter(&self, name: &str) -> Option<u32> {
        self.parameters.as_ref()?.find(name)
    }

    /// The full name of a global variable or a function. One in capital letters alone belongs to no namespace.
    pub(super) fn qualify<'n>(&self, name: &'n str) -> Cow<'n, str> {
        match name.split_once("::") {
            Some((DEFAULT, name)) => name.into(),
            None if self.namespace != DEFAULT && !name.bytes().all(|byte| byte.is_ascii_uppercase()) => {
                format!("{}::{name}", self.namespace).into()
            }
            _ => name.into(),
        }
    }

    pub(super) fn variable(&mut self, name: &str) -> Var {
        match self.parameter(name) {
            Some(index) => Var::Local(index),
            None => Var::Global(self.tree.globals.intern(&self.qualify(name))),
        }
    }

    /// The number of the function that a call names.
    pub(super) fn callee(&mut self, name: &str) -> Result<u32> {
        if self.parameter(name).is_some() {
            return Err(self.error(format!("error: attempt to use non-function `{name}' in function call")));
        }
        Ok(self.tree.function_names.intern(&self.qualify(name)))
    }
}
