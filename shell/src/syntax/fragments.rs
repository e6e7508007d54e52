//! Pieces of syntax that a script supplies as data, and that are parsed as it runs.

use hermitsh_engines::Metering;

use super::ast::{Assignment, Element, Parameter, Subscript, Word};
use super::lexer::{Lexer, Position, Until};
use super::{Error, Options};

/// Text as in a heredoc: `PS4`, `${x@P}`, a subscript that is to be evaluated as arithmetic.
pub fn parse_text(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Word, Error> {
    Lexer::new(text, 1, options, meter).deferred_word(Until::EndOfText)
}

/// The whole text as one word under the unquoted rules, in which blanks and operators are literal.
pub fn parse_word(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Word, Error> {
    Lexer::new(text, 1, options, meter).deferred_word(Until::EndOfUnquotedText)
}

/// What is between the brackets of `name[subscript]`, where that is an operand or within arithmetic.
pub fn parse_subscript(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Word, Error> {
    Lexer::new(text, 1, options, meter).deferred_word(Until::EndOfSubscript)
}

/// `name`, `name[subscript]`, `1` or `@`, as `${!ref}`, `unset`, `read` and namerefs take. Else `None`.
pub fn parse_reference(
    text: &[u8],
    options: Options,
    meter: &dyn Metering,
) -> Result<Option<(Parameter, Option<Subscript>)>, Error> {
    let mut lexer = Lexer::new(text, 1, options, meter);
    match lexer.reference(Until::Bracket) {
        Err(Error::Syntax(_)) => Ok(None),
        outcome => Ok(outcome?.filter(|_| lexer.peek().is_none())),
    }
}

/// What is between the parentheses of an array literal.
pub fn parse_array(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Vec<Element>, Error> {
    Lexer::new(text, 1, options, meter).elements(None)
}

/// The assignment that a word would be if it came before the command's name.
pub fn parse_assignment(
    text: &[u8],
    options: Options,
    meter: &dyn Metering,
) -> Result<Option<Assignment>, Error> {
    let word = Lexer::new(text, 1, options, meter).word(Position::Declaration)?;
    Ok(word.assignment.map(|assignment| *assignment))
}
