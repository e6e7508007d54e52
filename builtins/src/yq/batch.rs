//! Running a filter over all the documents, and gathering what it writes.

use std::cell::RefCell;

use hermitsh_kernel::Process;
use hermitsh_text::time::{self, TimeZone};

use super::Request;
use super::format::{Document, Format, Settings, Source};
use super::loss::Trace;
use crate::jq::engine::{Host, Outcome, Program, Question, Suspend};
use crate::jq::session::{environment, seconds_now};
use crate::jq::value::{Fallible, Fault, List, Object, Text, Value};

pub struct Located {
    pub document: Document,
    pub file: Text,
    pub file_index: usize,
    /// Its position in its file.
    pub index: usize,
}

/// What a run of the filter came to.
#[derive(Default)]
pub struct Results {
    pub output: List<u8>,
    pub messages: List<u8>,
    /// Only for `-i`.
    pub trace: Option<Trace>,
    pub any_truthy: bool,
    pub error: Option<Value>,
    /// A file that the filter must have before it can be run to its end.
    pub wanted: Option<Text>,
}

pub struct Batch<'b> {
    pub p: &'b Process,
    pub documents: &'b [Located],
    /// The text of the files that `load` has asked for.
    pub loaded: &'b Object,
    pub settings: &'b Settings,
    /// Whether the filter runs once, for all the documents or for none.
    pub runs_once: bool,
    pub is_traced: bool,
}

struct Run<'r> {
    batch: &'r Batch<'r>,
    results: Results,
    /// The document that results come from, and the one that the last result came from.
    current: usize,
    previous: Option<usize>,
    /// Whether the next result starts a document of its own.
    splits: bool,
}

impl Batch<'_> {
    pub fn run(&self, program: &Program) -> Results {
        let run = RefCell::new(Run {
            batch: self,
            results: Results { trace: self.is_traced.then(Trace::default), ..Results::default() },
            current: 0,
            previous: None,
            splits: false,
        });
        let mut error = None;
        loop {
            let position = run.borrow().current;
            let input = self.documents.get(position).filter(|_| !self.runs_once);
            match program.run(input.map(|located| located.document.value.clone()).into(), &run) {
                Ok(Outcome::Finished)
                    if !self.runs_once && run.borrow().current + 1 < self.documents.len() =>
                {
                    run.borrow_mut().current += 1;
                    continue;
                }
                Ok(Outcome::Failed(value)) => error = Some(value),
                Ok(Outcome::Halted(1..)) => error = Some("halted".into()),
                _ => {}
            }
            return Results { error, ..run.into_inner().results };
        }
    }
}

impl Run<'_> {
    fn write(&mut self, value: &Value) -> Fallible<()> {
        let (settings, out) = (self.batch.settings, &mut self.results.output);
        let splits = std::mem::take(&mut self.splits);
        let is_new =
            self.previous.replace(self.current).is_some_and(|previous| previous != self.current || splits);
        let mut start = out.len();
        if is_new && settings.separators && settings.format == Format::Yaml {
            out.extend(b"---\n")?;
            start = out.len();
        }
        let source =
            self.batch.documents.get(self.current).map_or(&Source::Plain, |located| &located.document.source);
        settings
            .write(out, value, source, self.results.trace.as_mut())
            .inspect_err(|_| out.truncate(start))?;
        if is_new && out[start..].starts_with(b"---\n") {
            out.drain(start..start + 4);
        }
        if settings.nul {
            out.truncate(out.len().saturating_sub(1).max(start));
            out.push(0)?;
        }
        self.results.any_truthy |= value.is_truthy();
        Ok(())
    }

    fn answer(&mut self, request: Request) -> Value {
        let documents = self.batch.documents;
        match request {
            Request::Count => documents.len().into(),
            Request::Document(position) => {
                self.current = position;
                documents.get(position).map(|located| located.document.value.clone()).into()
            }
            Request::Place(value) => {
                let is_it = |located: &&Located| {
                    self.batch.runs_once
                        && value.is_container()
                        && located.document.value.is_identical(&value)
                };
                let current = documents.get(self.current);
                let located = current.filter(|current| !self.batch.runs_once || is_it(current));
                let located = located.or_else(|| documents.iter().find(is_it)).or(current);
                located
                    .map(|at| vec![at.index.into(), at.file_index.into(), Value::from(at.file.clone())])
                    .into()
            }
            Request::Split(value) => {
                self.splits = true;
                value
            }
        }
    }
}

impl Host for Run<'_> {
    fn output(&mut self, value: Value) -> Result<Fallible<()>, Suspend> {
        Ok(self.write(&value))
    }

    fn report(&mut self, text: &[u8]) -> Result<Fallible<()>, Suspend> {
        Ok(self.results.messages.extend(text).map_err(Fault::from))
    }

    fn input(&mut self) -> Result<Fallible<Option<Value>>, Suspend> {
        let has_next = self.current + 1 < self.batch.documents.len();
        Ok(Ok(has_next.then(|| self.answer(Request::Document(self.current + 1)))))
    }

    fn ask(&mut self, question: Question) -> Result<Fallible, Suspend> {
        Ok(Ok(match question {
            Question::Environment => environment(self.batch.p),
            Question::Now => seconds_now(self.batch.p).into(),
            Question::Filename => {
                self.batch.documents.get(self.current).map(|located| located.file.clone()).into()
            }
            Question::File(name) => match self.batch.loaded.get(&name) {
                Some(text) => text.clone(),
                None => {
                    self.results.wanted = Some(name);
                    return Err(Suspend);
                }
            },
            Question::Checkpoint(value) => value,
            Question::Yq(request) => self.answer(request),
            Question::LineNumber | Question::SearchList | Question::Origin => {
                return Ok(Err(Fault::new("yq has no line numbers or modules")));
            }
        }))
    }

    fn time_zone(&self) -> TimeZone {
        time::zone(self.batch.p.env().get("TZ"))
    }
}
