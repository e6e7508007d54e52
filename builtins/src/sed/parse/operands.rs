//! The operands of sed's commands: file names, text, and the parts and flags of `s`.

use hermitsh_engines::regex;
use hermitsh_kernel::Result;

use super::{Conformance, Parser, intern, modify};
use crate::sed::escape::unescape;
use crate::sed::script::{Action, Command, Substitution};
use crate::sed::substitute::Replacement;

impl<'a> Parser<'a> {
    /// The rest of the line, for a command that reaches outside sed.
    pub(super) fn external_operand(&mut self) -> Result<&'a [u8]> {
        if self.dialect.sandbox {
            return self.fail("e/r/w commands disabled in sandbox mode");
        }
        Ok(self.skip_blanks().take_while(|byte| byte != b'\n'))
    }

    pub(super) fn file_name(&mut self) -> Result<&'a [u8]> {
        match self.external_operand()? {
            b"" => self.fail("missing filename in r/R/w/W commands"),
            name => Ok(name),
        }
    }

    pub(super) fn written_file(&mut self) -> Result<usize> {
        self.meter.spend(self.script.written.len())?;
        Ok(intern(self.file_name()?, &mut self.script.written))
    }

    /// The text of `a`, `i` or `c`: on the same line, or after a backslash and a newline.
    pub(super) fn text_operand(&mut self) -> Result<()> {
        let next = self.skip_blanks().peek();
        if next.is_none() || (next != Some(b'\\') && !self.has_extensions()) {
            self.next();
            return self.fail("expected \\ after `a', `c' or `i'");
        }
        let mut start = Vec::new();
        if self.eat(b'\\') {
            match self.next() {
                None => {
                    self.unfinished_text = Some(start);
                    return Ok(());
                }
                Some(b'\n') => {}
                Some(byte) => start.push(byte),
            }
        }
        self.text(start);
        Ok(())
    }

    pub(super) fn text(&mut self, mut text: Vec<u8>) {
        while let Some(byte) = self.next().filter(|&byte| byte != b'\n') {
            match (byte, (byte == b'\\').then(|| self.next())) {
                (_, None) => text.push(byte),
                (_, Some(Some(quoted))) => text.extend([byte, quoted]),
                (_, Some(None)) => {
                    text.push(b'\n');
                    self.unfinished_text = Some(text);
                    return;
                }
            }
        }
        text.push(b'\n');
        self.set_text(&text);
    }

    pub(super) fn set_text(&mut self, source: &[u8]) {
        if let Some(Command {
            action: Action::Append(text) | Action::Insert(text) | Action::Change(text),
            ..
        }) = self.script.commands.last_mut()
        {
            *text = unescape(source);
        }
    }

    pub(super) fn two_parts(&mut self, is_regex: bool) -> Option<(Vec<u8>, Vec<u8>)> {
        let delimiter = self.next()?;
        Some((self.delimited(delimiter, is_regex)?, self.delimited(delimiter, false)?))
    }

    pub(super) fn substitution(&mut self) -> Result<Substitution> {
        if self.peek().is_some_and(|delimiter| delimiter >= 0xc2) && self.dialect.regex.utf8 {
            self.next();
            return self.fail("delimiter character is not a single-byte character");
        }
        let Some((pattern, replacement)) = self.two_parts(true) else {
            return self.fail("unterminated `s' command");
        };
        self.meter.admit(replacement.len().saturating_mul(32))?;
        self.check_escapes(&replacement)?;
        let replacement = Replacement::parse_with(&replacement, self.has_extensions());
        let mut command = Substitution { replacement, ..Substitution::default() };
        let options = self.substitution_flags(&mut command)?;
        command.regex = self.regex(&pattern, options)?;
        let wanted = command.replacement.highest_group;
        if self.dialect.conformance == Conformance::Gnu
            && command.regex.is_some_and(|id| self.script.regexes[id].regex.group_count() < wanted)
        {
            return self.fail(&format!("invalid reference \\{wanted} on `s' command's RHS"));
        }
        Ok(command)
    }

    fn substitution_flags(&mut self, command: &mut Substitution) -> Result<regex::Options> {
        let mut options = self.dialect.regex;
        let mut numbered = false;
        while !matches!(self.skip_blanks().peek(), None | Some(b'}' | b'#')) {
            if numbered && self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
                self.next();
                return self.fail("multiple number options to `s' command");
            }
            if let Some(number) = self.number() {
                let Some(skip) = number.checked_sub(1) else {
                    return self.fail("number option to `s' command may not be zero");
                };
                (command.skip, numbered) = (skip, true);
                continue;
            }
            match self.next().unwrap_or(b'\n') {
                b'\n' | b';' => break,
                b'\r' if self.eat(b'\n') => break,
                b'g' if command.global => return self.fail("multiple `g' options to `s' command"),
                b'g' => command.global = true,
                b'p' if command.print => return self.fail("multiple `p' options to `s' command"),
                b'p' => command.print = true,
                b'e' | b'i' | b'I' | b'm' | b'M' if !self.has_extensions() => {
                    return self.fail("unknown option to `s'");
                }
                b'e' if self.dialect.sandbox => return self.fail("e/r/w commands disabled in sandbox mode"),
                b'e' => (command.execute, command.print_command) = (true, std::mem::take(&mut command.print)),
                flag @ (b'i' | b'I' | b'm' | b'M') => modify(&mut options, flag.to_ascii_uppercase()),
                b'w' => command.write = Some(self.written_file()?),
                _ => return self.fail("unknown option to `s'"),
            }
        }
        Ok(options)
    }
}
