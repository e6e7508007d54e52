//! Finding the edits between two texts under the meter, with a turn for other processes after each window.

use bstr::ByteSlice;
use hermitsh_engines::diff::{Comparison, Edit, Method, Search, Spacing};
use hermitsh_kernel::Metering;

use crate::fail::Result;
use crate::repo::Git;

/// The bytes that comparing takes for each line.
const LINE_COST: usize = 120;

/// How many bytes at the end git leaves out when it needs no context. This moves edits that could slide.
fn common_tail(old: &[u8], new: &[u8]) -> usize {
    let len = 1024 * old.rchunks_exact(1024).zip(new.rchunks_exact(1024)).take_while(|(a, b)| a == b).count();
    old[old.len() - len..].find_byte(b'\n').map_or(0, |newline| len - newline - 1)
}

impl Git {
    /// Compares two texts. `has_context` says whether unchanged lines will be shown, which can move git's edits.
    pub async fn compare<'a>(
        &self,
        old: &'a [u8],
        new: &'a [u8],
        method: Method,
        has_context: bool,
    ) -> Result<Comparison<'a>> {
        self.meter.tick((old.len() + new.len()) / 64).await;
        let copies = if method.spacing >= Spacing::Amount { old.len() + new.len() } else { 0 };
        let lines = old.find_iter("\n").count() + new.find_iter("\n").count();
        let charge = self.meter.boxed_charge(lines.saturating_mul(LINE_COST).saturating_add(copies))?;
        let tail = if has_context { 0 } else { old[old.len() - common_tail(old, new)..].lines().count() };
        let mut comparison = Comparison::of_lines(old, new, charge);
        let [old, new] = [&comparison.old, &comparison.new].map(|lines| &lines[..lines.len() - tail]);
        comparison.edits = self.edits(old, new, method).await?;
        Ok(comparison)
    }

    /// The edits between two lists of lines, or of words.
    pub async fn edits(&self, old: &[&[u8]], new: &[&[u8]], method: Method) -> Result<Vec<Edit>> {
        let mut search = Search::new(old, new, method);
        if search.is_in_parts() {
            let window = method.window();
            self.inexact(format_args!(
                "a file of over {window} lines was compared in parts, so its hunks may be longer than git's"
            ));
        }
        while let Some(lines) = search.step(&self.meter)? {
            self.meter.tick(lines).await;
        }
        Ok(search.finish(&self.meter)?)
    }
}
