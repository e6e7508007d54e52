//! Finding the edits between two texts under the meter, with a turn for other processes after each window.

use bstr::ByteSlice;
use hermitsh_engines::diff::{Comparison, Edit, Grouping, Hunk, Method, Search, Spacing};
use hermitsh_kernel::Metering;

use super::Change;
use super::drivers::Driver;
use super::options::{Options, algorithm};
use super::whitespace::is_blank;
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
        self.compare_anchored([old, new], method, has_context, &[]).await
    }

    /// Compares the texts of a change as the options and its driver ask.
    pub async fn compare_change<'a>(
        &self,
        change: &Change,
        texts: [&'a [u8]; 2],
        driver: &Driver,
        options: &Options,
    ) -> Result<Comparison<'a>> {
        let mut method = options.method;
        if let Some(name) = driver.setting(self, "algorithm").filter(|_| !options.has_own_algorithm) {
            method.algorithm = algorithm(name)?;
        }
        let mut comparison = self
            .compare_anchored(texts, method, options.context > 0 || options.whole_functions, &options.anchors)
            .await?;
        if change.is_rewrite() {
            comparison.edits = vec![Edit { old: 0..comparison.old.len(), new: 0..comparison.new.len() }];
        }
        Ok(comparison)
    }

    /// Whether an edit has only lines that the options pass over.
    fn is_ignorable(&self, comparison: &Comparison, edit: &Edit, options: &Options) -> Result<bool> {
        let lines = comparison.old[edit.old.clone()].iter().chain(&comparison.new[edit.new.clone()]);
        let is_empty =
            |line: &&[u8]| line.len() <= 1 || options.method.spacing != Spacing::Exact && is_blank(line);
        if options.ignores_blank_lines && lines.clone().all(is_empty) {
            return Ok(true);
        }
        for line in lines {
            let mut matches = false;
            for regex in &options.ignored_lines {
                matches = matches || regex.is_match(line, &self.meter)?;
            }
            if !matches {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gathers edits into hunks, which are whole functions if there is a driver to tell where those start.
    pub fn hunks<'a>(
        &self,
        comparison: &'a Comparison,
        driver: Option<&Driver>,
        options: &Options,
    ) -> Result<Vec<Hunk<'a>>> {
        let (mut ignorable, mut starts) = (Vec::new(), [Vec::new(), Vec::new()]);
        for edit in &comparison.edits {
            ignorable.push(self.is_ignorable(comparison, edit, options)?);
        }
        for (lines, starts) in [&comparison.old, &comparison.new].into_iter().zip(&mut starts) {
            let Some(driver) = driver else { break };
            for (at, line) in lines.iter().enumerate() {
                starts.extend(driver.starts_function(line, &self.meter)?.then_some(at));
            }
        }
        let functions = driver.map(|_| [&starts[0][..], &starts[1]]);
        Ok(comparison.hunks(Grouping {
            context: options.context,
            between: options.between,
            ignorable: &ignorable,
            functions,
        }))
    }

    async fn compare_anchored<'a>(
        &self,
        [old, new]: [&'a [u8]; 2],
        method: Method,
        has_context: bool,
        anchors: &[Vec<u8>],
    ) -> Result<Comparison<'a>> {
        self.meter.tick((old.len() + new.len()) / 64).await;
        let copies = if method.spacing >= Spacing::Amount { old.len() + new.len() } else { 0 };
        let lines = old.find_iter("\n").count() + new.find_iter("\n").count();
        let charge = self.meter.boxed_charge(lines.saturating_mul(LINE_COST).saturating_add(copies))?;
        let tail = if has_context { 0 } else { old[old.len() - common_tail(old, new)..].lines().count() };
        let mut comparison = Comparison::of_lines(old, new, charge);
        let [old, new] = [&comparison.old, &comparison.new].map(|lines| &lines[..lines.len() - tail]);
        let mut search = Search::new(old, new, method);
        search.anchors = anchors;
        comparison.edits = self.finish_search(search, method).await?;
        Ok(comparison)
    }

    /// The edits between two lists of lines, or of words.
    pub async fn edits(&self, old: &[&[u8]], new: &[&[u8]], method: Method) -> Result<Vec<Edit>> {
        self.finish_search(Search::new(old, new, method), method).await
    }

    async fn finish_search(&self, mut search: Search<'_>, method: Method) -> Result<Vec<Edit>> {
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
