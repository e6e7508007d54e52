//! What jq has to write, gathered while a filter runs.
//!
//! C buffers jq's standard output and not its standard error, so under `2>&1` a message comes before
//! the results that preceded it. Holding results back here gives the same order.

use hermitsh_kernel::{Process, Result, Stop};

use super::budget::{self, BatchedCharge};
use super::json::{self, Style};
use super::options::Writing;
use super::value::{Fallible, Fault, List, Value};

/// How much is gathered before it is written.
pub const BATCH: usize = 32 * 1024;

pub struct Outputs {
    writing: Writing,
    results: List<u8>,
    /// How much of `results` the process has taken.
    sent: usize,
    pub messages: List<u8>,
    /// Whether standard output would have made the process wait.
    is_blocked: bool,
}

impl Outputs {
    pub fn new(writing: Writing) -> Self {
        Self { writing, results: List::new(), sent: 0, messages: List::new(), is_blocked: false }
    }

    pub fn waiting(&self) -> usize {
        self.results.len() - self.sent + self.messages.len()
    }

    /// Whether there is something that should be written before more is read.
    pub fn is_due(&self) -> bool {
        self.waiting() >= BATCH || self.writing.unbuffered && self.waiting() > 0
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

    /// Writes as many results as need no waiting, if there are a batch of them or `all` are wanted out.
    pub fn try_write(&mut self, p: &mut Process, all: bool) -> Result<(), Stop> {
        while !self.is_blocked && self.results.len() - self.sent >= if all { 1 } else { BATCH } {
            let end = self.results.len().min(self.sent + 2 * BATCH);
            p.out().extend_from_slice(&self.results[self.sent..end]);
            self.sent = end;
            self.is_blocked = !p.try_flush().map_err(|Stop| budget::stop())?;
        }
        if self.sent == self.results.len() {
            self.results.truncate(0);
            self.sent = 0;
        }
        Ok(())
    }

    /// Writes the messages, and the results if they are due or `all` are wanted out.
    pub async fn write(&mut self, p: &mut Process, charge: &mut BatchedCharge, all: bool) -> Result<()> {
        let is_due = all || self.is_due() || self.is_blocked;
        if self.writing.unbuffered {
            self.write_results(p).await?;
        }
        if !self.messages.is_empty() {
            p.write_stderr(&self.messages).await;
            charge.run(|| self.messages = List::new())?;
        }
        if is_due { self.write_results(p).await } else { Ok(()) }
    }

    async fn write_results(&mut self, p: &mut Process) -> Result<()> {
        p.write(&self.results[self.sent..]).await?;
        self.results.truncate(0);
        (self.sent, self.is_blocked) = (0, false);
        p.flush().await
    }
}
