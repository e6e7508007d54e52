//! Reads what starts with `$`, and command, process and arithmetic substitutions.

use std::sync::Arc;

use bstr::BString;

use super::{Lexer, Parts, Quoting, Respelling, Result, Until};
use crate::syntax::Diagnostic;
use crate::syntax::ast::{Arithmetic, Direction, List, Part};

impl Lexer<'_> {
    /// Reads what starts with `$`, other than `$'…'` and `$"…"`.
    pub(super) fn dollar(&mut self, parts: &mut Parts, quoting: Quoting) -> Result<()> {
        let start = self.at;
        self.at += 1;
        let assigned = parts.assigned;
        let part = if self.eat(b'{') {
            self.nested(|lexer| lexer.braced_parameter(start, quoting, assigned))?
        } else if self.eat(b'(') {
            match self.arithmetic_in_parentheses()? {
                Some(arithmetic) => Part::Arithmetic(arithmetic),
                None => Part::Command(self.substituted_commands()?),
            }
        } else if self.eat(b'[') {
            let arithmetic = self.arithmetic(Until::Bracket)?;
            self.close(b']', start)?;
            Part::Arithmetic(Box::new(arithmetic))
        } else if let Some(part) = self.bare_parameter() {
            part
        } else {
            if quoting == Quoting::None {
                parts.literal(b"$")
            } else {
                parts.quoted(b"$")
            }
            return Ok(());
        };
        parts.push(part);
        self.charge(size_of::<crate::syntax::ast::Expansion>())
    }

    pub(super) fn arithmetic(&mut self, until: Until) -> Result<Arithmetic> {
        let start = self.at;
        let mut parts = Parts::default();
        self.nested(|lexer| lexer.quoted(&mut parts, until, Quoting::Double))?;
        Ok(Arithmetic::new(self.finish_word(parts, start)?))
    }

    /// After a `(`, reads `(…))` as arithmetic. If the parentheses do not close in that way, as in
    /// `((a); b)`, rewinds and returns `None`.
    pub(super) fn arithmetic_in_parentheses(&mut self) -> Result<Option<Box<Arithmetic>>> {
        let (start, heredocs, warnings) = (self.at, self.heredocs.len(), self.warnings.len());
        if self.not_arithmetic.contains(&start) || !self.eat(b'(') {
            return Ok(None);
        }
        let arithmetic = self.arithmetic(Until::Parenthesis)?;
        self.close(b')', start)?;
        if self.eat(b')') {
            return Ok(Some(Box::new(arithmetic)));
        }
        self.not_arithmetic.insert(start);
        self.heredocs.truncate(heredocs);
        self.warnings.truncate(warnings);
        self.continuations.truncate(self.continuations.partition_point(|offset| *offset < start));
        self.at = start;
        Ok(None)
    }

    pub(super) fn at_process_substitution(&mut self) -> bool {
        self.looking_at(b"<(") || self.looking_at(b">(")
    }

    pub(super) fn process_substitution(&mut self) -> Result<Part> {
        let direction = if self.peek() == Some(b'<') { Direction::Read } else { Direction::Write };
        self.at += 1;
        self.eat(b'(');
        Ok(Part::Process(direction, self.substituted_commands()?))
    }

    /// Reads the commands of a substitution, up to and including its `)`. A newline within it does not start
    /// the body of a heredoc that was opened outside it.
    fn substituted_commands(&mut self) -> Result<Arc<List>> {
        let start = self.at;
        let outer_heredocs = std::mem::take(&mut self.heredocs);
        let was_in_substitution = std::mem::replace(&mut self.in_substitution, true);
        let list = self.nested(Self::substitution_body);
        self.in_substitution = was_in_substitution;
        let unread = std::mem::replace(&mut self.heredocs, outer_heredocs);
        let list = list?;
        if !unread.is_empty() {
            let (count, plural) = (unread.len(), if unread.len() == 1 { "" } else { "s" });
            let message =
                format!("warning: command substitution: {count} unterminated here-document{plural}");
            let line = self.line_at(self.at);
            self.warnings.push(Diagnostic { line, message: message.into() });
            self.heredocs.extend(unread);
        }
        self.respell(start..self.at - 1, || Respelling::Commands(Arc::clone(&list)));
        Ok(list)
    }

    pub(super) fn backquoted(&mut self, quoting: Quoting) -> Result<Part> {
        let start = self.at;
        self.at += 1;
        let mut text = BString::default();
        loop {
            self.charge(1)?;
            self.peek();
            self.note_event(quoting == Quoting::Double);
            let (kept, length) = match self.rest() {
                [] => return Err(self.unclosed('`', start)),
                [b'`', ..] => break,
                [b'\\', byte @ (b'$' | b'`' | b'\\'), ..] => (*byte, 2),
                [b'\\', b'"', ..] if quoting == Quoting::Double => (b'"', 2),
                [byte, ..] => (*byte, 1),
            };
            text.push(kept);
            self.at += length;
        }
        self.at += 1;
        Ok(Part::Backquoted(text))
    }
}
