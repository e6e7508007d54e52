//! Parsers for pieces of syntax that a script supplies as data, and that are therefore parsed while it runs.

use hermitsh_engines::Metering;

use super::ast::{Assignment, Element, Parameter, Subscript, Word};
use super::lexer::{Lexer, Position, Until};
use super::{Error, Options};

/// Parses text as the body of a heredoc is parsed, for PS4 and `${x@P}`.
pub fn parse_text(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Word, Error> {
    Lexer::new(text, 1, options, meter).deferred_word(Until::EndOfText)
}

/// Parses all of the text as one unquoted word, in which blanks and operators are ordinary characters.
pub fn parse_word(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Word, Error> {
    Lexer::new(text, 1, options, meter).deferred_word(Until::EndOfUnquotedText)
}

/// Parses the text between the brackets of `name[subscript]`, in a builtin's operand or in arithmetic.
pub fn parse_subscript(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Word, Error> {
    Lexer::new(text, 1, options, meter).deferred_word(Until::EndOfSubscript)
}

/// Parses the parameter that `${!ref}` refers to, such as `name`, `name[subscript]`, `1` or `@`. Returns
/// `None` if the text is not one.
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

/// Parses the text between the parentheses of an array literal.
pub fn parse_array(text: &[u8], options: Options, meter: &dyn Metering) -> Result<Vec<Element>, Error> {
    Lexer::new(text, 1, options, meter).elements(None)
}

/// Parses a word as an assignment, for `set -k`. Returns `None` if it is not one.
pub fn parse_assignment(
    text: &[u8],
    options: Options,
    meter: &dyn Metering,
) -> Result<Option<Assignment>, Error> {
    let word = Lexer::new(text, 1, options, meter).word(Position::Declaration)?;
    Ok(word.assignment.map(|assignment| *assignment))
}
