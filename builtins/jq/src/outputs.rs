//! jq's results, formatted and gathered into batches.
//!
//! C buffers jq's standard output and not its standard error, so under `2>&1` a message comes before
//! the results that preceded it. Holding results back here gives the same order.

use hermitsh_kernel::{Process, Result};

use super::json::{self, Style};
use super::options::Writing;
use super::value::{Fallible, Fault, List, Value};

/// How much is gathered before it is written.
const BATCH: usize = 32 * 1024;

pub struct Outputs {
    writing: Writing,
    results: List<u8>,
}

impl Outputs {
    pub fn new(writing: Writing) -> Self {
        Self { writing, results: List::new() }
    }

    /// Whether the results should be written before the filter goes on.
    pub fn is_due(&self) -> bool {
        self.results.len() >= BATCH || self.writing.unbuffered
    }

    pub fn push(&mut self, value: &Value) -> Fallible<()> {
        let start = self.results.len();
        self.render(value).inspect_err(|_| self.results.truncate(start))
    }

    fn render(&mut self, value: &Value) -> Fallible<()> {
        let (out, writing) = (&mut self.results, &self.writing);
        match value.as_text().filter(|_| writing.raw) {
            Some(_) if writing.style.ascii => {
                json::write(out, value, &Style { ascii: true, ..Style::default() })?
            }
            Some(text) if writing.nul && text.contains(&0) => {
                return Err(Fault::new("Cannot dump a string containing NUL with --raw-output0 option"));
            }
            Some(text) => out.extend(text)?,
            None => {
                out.pad(writing.records.into(), json::RECORD_SEPARATOR)?;
                json::write(out, value, &writing.style)?;
            }
        }
        out.pad((!writing.join).into(), b'\n')?;
        Ok(out.pad(writing.nul.into(), 0)?)
    }

    /// Writes the results.
    pub async fn write(&mut self, p: &mut Process) -> Result<()> {
        // They are taken out so that, if the process is killed part way, none is written twice.
        let mut results = std::mem::take(&mut self.results);
        p.write(&results).await?;
        results.truncate(0);
        self.results = results;
        p.flush().await
    }

    /// Writes as many of the results as need no waiting. This keeps the output of a filter that was stopped.
    pub fn salvage(&self, p: &mut Process) {
        for batch in self.results.chunks(BATCH) {
            p.out().extend_from_slice(batch);
            if p.try_flush() != Ok(true) {
                break;
            }
        }
    }
}
