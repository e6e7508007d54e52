//! The backslash escapes of prompt strings, for PS4 and `${x@P}`.

use hermitsh_engines::time;
use hermitsh_kernel::{Metering, Stop, path};

use crate::shell::Shell;
use crate::state::{Attributes, Flag, Run};
use crate::syntax;

impl Shell {
    /// Formats a time, given in seconds since the epoch, as `strftime` does. The zone is that of TZ, if TZ is
    /// exported.
    pub fn format_time(&self, format: &[u8], seconds: i64) -> Result<Vec<u8>, Stop> {
        let exported = self.state.vars.get(b"TZ").filter(|var| var.is(Attributes::EXPORT));
        let zone = time::zone(exported.and_then(|var| var.text()));
        let mut out = Vec::new();
        if let Some(time) = time::at(seconds, 0, &zone) {
            time::strftime(&mut out, if format.is_empty() { b"%X" } else { format }, &time, self.meter())?;
        }
        Ok(out)
    }

    /// The path with `~` in place of a leading home directory.
    pub fn abbreviate(&self, dir: &[u8]) -> Vec<u8> {
        match self.setting("HOME").filter(|home| home.len() > 1).and_then(|home| dir.strip_prefix(home)) {
            Some(rest @ ([] | [b'/', ..])) => [b"~", rest].concat(),
            _ => dir.to_vec(),
        }
    }

    /// Decodes the escape at the start of `rest`, which follows a backslash, and moves `rest` past it.
    /// Returns `None` if there is no such escape.
    fn prompt_escape(&self, rest: &mut &[u8]) -> Result<Option<Vec<u8>>, Stop> {
        let now = |format: &[u8]| self.format_time(format, self.p.now().seconds);
        let pwd = || self.abbreviate(self.setting("PWD").unwrap_or(&self.state.cwd));
        let mut length = 1;
        let text = match **rest {
            [a @ b'0'..=b'7', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                length = 3;
                let byte = [a, b, c].iter().fold(0_u8, |sum, digit| sum.wrapping_mul(8) + (digit - b'0'));
                Some(byte).filter(|&byte| byte != 0).into_iter().collect()
            }
            [b'D', b'{', ..] => {
                let end = rest.iter().position(|&byte| byte == b'}').unwrap_or(rest.len());
                length = rest.len().min(end + 1);
                now(&rest[2..end])?
            }
            [letter, ..] => match letter {
                b'a' => vec![7],
                b'e' => vec![27],
                b'n' => vec![b'\n'],
                b'r' => vec![b'\r'],
                b'\\' | b'$' => vec![letter],
                b'[' | b']' => Vec::new(),
                b'd' => now(b"%a %b %d")?,
                b't' => now(b"%H:%M:%S")?,
                b'T' => now(b"%I:%M:%S")?,
                b'@' => now(b"%I:%M %p")?,
                b'A' => now(b"%H:%M")?,
                b'h' | b'H' => b"sandbox".to_vec(),
                b'u' => b"user".to_vec(),
                b'l' => b"tty".to_vec(),
                b'j' => self.jobs.running().to_string().into_bytes(),
                b's' => path::basename(&self.state.zero).to_vec(),
                b'v' => b"5.2".to_vec(),
                b'V' => b"5.2.15".to_vec(),
                b'w' => pwd(),
                b'W' => path::basename(&pwd()).to_vec(),
                b'!' => b"1".to_vec(),
                b'#' => b"0".to_vec(),
                _ => return Ok(None),
            },
            [] => return Ok(None),
        };
        *rest = &rest[length..];
        Ok(Some(text))
    }

    /// Decodes a prompt's escapes. Then, unless `promptvars` is off, expands the result as if it were in
    /// double quotes.
    pub async fn expand_prompt(&mut self, prompt: &[u8]) -> Run<Vec<u8>> {
        let expands = self.has(Flag::PromptVars);
        let (mut decoded, mut rest) = (Vec::new(), prompt);
        while let [byte, tail @ ..] = rest {
            rest = tail;
            let is_backslash = rest.first() == Some(&b'\\');
            match if *byte == b'\\' { self.prompt_escape(&mut rest)? } else { None } {
                None => decoded.push(*byte),
                // The text of an escape is protected from expansion, so that a directory named `$(…)` runs
                // nothing.
                Some(text) => {
                    self.meter().admit(decoded.len() + 2 * text.len())?;
                    for byte in text {
                        let is_special = expands && !is_backslash && b"$`\\".contains(&byte);
                        decoded.extend(is_special.then_some(b'\\').into_iter().chain([byte]));
                    }
                }
            }
        }
        if !expands {
            return Ok(decoded);
        }
        let word = syntax::parse_text(&decoded, self.syntax_options(), self.meter());
        let word = self.parsed(word)?;
        self.expand_text(&word).await
    }
}
