//! The trace of `set -x`.

use std::sync::Arc;

use hermitsh_engines::quote;

use crate::shell::Shell;
use crate::state::{ArrayItem, Flag, Flow, Run, parse_number};
use crate::syntax::ast::Command;
use crate::syntax::print;

impl Shell {
    /// Queues one line of trace, after the expanded PS4. Call it only while `set -x` is on.
    pub async fn trace(&mut self, parts: &[&[u8]]) -> Run<()> {
        let ps4 = self.setting("PS4").unwrap_or_default().to_vec();
        let statuses = (self.state.status, self.substitution_status);
        self.state.options.set(Flag::XTrace, false);
        let expanded = Box::pin(self.expand_prompt(&ps4)).await;
        self.state.options.set(Flag::XTrace, true);
        (self.state.status, self.substitution_status) = statuses;
        let prompt = match expanded {
            Err(Flow::Abort | Flow::Fatal) => ps4,
            other => other?,
        };
        let mut line = prompt[..bstr::decode_utf8(&prompt).1].repeat(self.cx.trace_depth.min(99) as usize);
        line.extend(prompt);
        parts.iter().for_each(|part| line.extend_from_slice(part));
        line.push(b'\n');
        let chosen =
            self.setting("BASH_XTRACEFD").and_then(parse_number).and_then(|fd| u32::try_from(fd).ok());
        self.print_to(chosen.filter(|&fd| self.p.fd(fd).is_ok()).unwrap_or(2), line);
        Ok(())
    }

    /// Traces an expanded command. Each array literal among a declaration's words is traced first, on a line
    /// of its own.
    pub(super) async fn trace_words(
        &mut self,
        words: &[Vec<u8>],
        literals: &[(usize, Vec<ArrayItem>)],
    ) -> Run<()> {
        let mut quoted: Vec<_> = words.iter().map(|word| quote::traced(word)).collect();
        for (at, items) in literals {
            let show = |item: &ArrayItem| {
                ArrayItem {
                    key: item.key.as_deref().map(quote::single),
                    append: item.append,
                    value: quote::single(&item.value),
                }
                .into_text()
            };
            let items: Vec<_> = items.iter().map(show).collect();
            let Some(word) = quoted.get_mut(*at) else { continue };
            self.trace(&[word, b"(", &items.join(&b' '), b")"]).await?;
            word.retain(|byte| !b"+=".contains(byte));
        }
        self.trace(&[&quoted.join(&b' ')]).await
    }

    /// Under `set -x`, traces the first line of `for`, `select` or `case`, without expanding it.
    #[inline]
    pub(super) async fn trace_heading(&mut self, command: &Arc<Command>) -> Run<()> {
        if !self.has(Flag::XTrace) {
            return Ok(());
        }
        let heading = print::heading(command, self.meter())?;
        Box::pin(self.trace(&[heading.trim_ascii_end()])).await
    }
}
