//! Running a filter on each input in turn.
//!
//! jaq's evaluator is synchronous, so the whole loop runs on a [fiber](hermitsh_kernel::fiber). It pauses to read,
//! to write and to give others their turn, and so both input and output stream.

use std::cell::RefCell;

use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::{Error, Process, Result, Status, Stop};

use super::budget::{self, BatchedCharge};
use super::engine::{CompiledFilter, Host, Outcome, Question};
use super::inputs::Inputs;
use super::json::{self, Read};
use super::modules::Finder;
use super::options::Options;
use super::outputs::Outputs;
use super::value::{Fallible, Fault, List, Text, Value};

const FILTER_FAILED: u8 = 5;

/// Runs `program` on the inputs that `options` names.
pub(crate) async fn run(
    p: &mut Process,
    charge: &mut BatchedCharge,
    options: Options,
    finder: Finder,
    mut program: CompiledFilter,
) -> Result<Status> {
    let Options { files, reading, writing, null_input, exit_status, .. } = options;
    let mut session = RefCell::new(Session {
        module_charge: BatchedCharge::new(p.meter()),
        p,
        records: writing.records,
        inputs: Inputs::new(files, reading),
        outputs: Outputs::new(writing),
        finder,
        modules: Vec::new(),
        environment: None,
        status: None,
        last_was_truthy: None,
        write_error: None,
    });
    // Neither is `Sync`, so they can go to the fiber only as unique borrows.
    let (shared, program) = (&mut session, &mut program);
    let evaluated = charge.run_on_fiber(move || evaluate_all(shared, program, null_input)).await;
    let session = session.get_mut();
    session.write_error.take().map_or(Ok(()), Err)?;
    evaluated??;
    session.outputs.write(session.p).await?;
    Ok(session.final_status(exit_status))
}

/// Evaluates the filter on each input, or with `null_input` once on null.
fn evaluate_all(session: &RefCell<Session>, program: &CompiledFilter, null_input: bool) -> Result<(), Stop> {
    loop {
        let input = if null_input { Some(Value::Null) } else { session.borrow_mut().next_input()? };
        let Some(input) = input else { return Ok(()) };
        let outcome = program.run(input, session)?;
        budget::spend(1)?;
        let session = &mut *session.borrow_mut();
        session.status = match outcome {
            Outcome::Finished => None,
            Outcome::Failed(error) => session.complain(&error).map(|()| Some(FILTER_FAILED))?,
            Outcome::Halted(status) => {
                session.status = Some(status as u8);
                return Ok(());
            }
        };
        // Once a file has failed to open, jq finishes the value in hand and no more.
        if null_input || session.inputs.has_failed {
            return Ok(());
        }
    }
}

/// The state of one run of jq, which is also what its filter sees of the world.
struct Session<'p> {
    p: &'p mut Process,
    inputs: Inputs,
    outputs: Outputs,
    finder: Finder,
    /// What `modulemeta` has read, and the charge for it.
    modules: Vec<(Text, Result<Value, Value>)>,
    module_charge: BatchedCharge,
    environment: Option<Value>,
    /// Whether `--seq` was given, under which jq reads on after a parse error.
    records: bool,
    /// The status that the latest evaluation ended with, if it failed or halted.
    status: Option<u8>,
    last_was_truthy: Option<bool>,
    /// Why standard output failed. That stops the evaluation, since a filter must not catch it.
    write_error: Option<Error>,
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.outputs.salvage(self.p);
    }
}

impl Session<'_> {
    /// The next value to run the filter on, after reporting any parse error.
    fn next_input(&mut self) -> Result<Option<Value>, Stop> {
        loop {
            let message = match self.inputs.next(self.p)? {
                Read::Value(input) => return Ok(Some(input)),
                Read::Invalid(message) => message,
                Read::End | Read::Starved => return Ok(None),
            };
            let ignoring = if self.records { "ignoring " } else { "" };
            budget::wait(self.p.write_stderr(format!("jq: {ignoring}parse error: {message}\n").as_bytes()))?;
            if !self.records {
                self.status = Some(FILTER_FAILED);
                return Ok(None);
            }
        }
    }

    fn complain(&mut self, error: &Value) -> Result<(), Stop> {
        let place =
            self.inputs.location().map_or("<unknown>".into(), |(file, line)| format!("{file}:{line}"));
        let (kind, text) = match error {
            Value::String(text) => ("", text.clone()),
            _ => (" (not a string)", json::to_text(error)?),
        };
        let mut message = List::copy(format!("jq: error (at {place}){kind}: ").as_bytes())?;
        message.extend(&text)?;
        message.push(b'\n')?;
        budget::wait(self.p.write_stderr(&message))
    }

    fn module_metadata(&mut self, name: Text) -> Fallible {
        if let Some((_, metadata)) = self.modules.iter().find(|(known, _)| *known == name) {
            return metadata.clone().map_err(Fault);
        }
        let metadata = budget::wait(self.finder.metadata(self.p, &mut self.module_charge, &name))?;
        let metadata = metadata.map_err(|_| budget::stop())?;
        self.modules.push((name, metadata.clone()));
        metadata.map_err(Fault)
    }

    fn final_status(&self, exit_status: bool) -> Status {
        Status(match (self.status, self.last_was_truthy) {
            _ if self.inputs.has_failed => 2,
            (Some(status), _) => status,
            (None, Some(false)) if exit_status => 1,
            (None, None) if exit_status => 4,
            _ => 0,
        })
    }
}

impl Host for Session<'_> {
    fn output(&mut self, value: Value) -> Fallible<()> {
        self.last_was_truthy = Some(value.is_truthy());
        self.outputs.push(&value)?;
        if self.outputs.is_due()
            && let Err(error) = budget::wait(self.outputs.write(self.p))?
        {
            self.write_error = Some(error);
            return Err(budget::stop().into());
        }
        Ok(())
    }

    fn report(&mut self, text: &[u8]) -> Fallible<()> {
        Ok(budget::wait(self.p.write_stderr(text))?)
    }

    fn input(&mut self) -> Fallible<Option<Value>> {
        match self.inputs.next(self.p)? {
            Read::Value(value) => Ok(Some(value)),
            Read::Invalid(message) => Err(Fault::new(message)),
            Read::End | Read::Starved => Ok(None),
        }
    }

    fn ask(&mut self, question: Question) -> Fallible {
        Ok(match question {
            Question::Environment => self.environment.get_or_insert_with(|| environment(self.p)).clone(),
            Question::Now => seconds_now(self.p).into(),
            Question::Filename => self.inputs.location().map(|(name, _)| name.clone()).into(),
            Question::LineNumber => self.inputs.location().map_or(0, |(_, line)| line).into(),
            Question::SearchList => self.finder.search_list(),
            Question::Origin => self.finder.origin(),
            Question::File(name) => self.module_metadata(name)?,
            Question::Extension(value) => value,
        })
    }

    fn time_zone(&self) -> TimeZone {
        self.p.time_zone()
    }
}

pub fn seconds_now(p: &Process) -> f64 {
    let now = p.now();
    now.seconds as f64 + f64::from(now.nanos / 1000) / 1e6
}

/// The value of `$ENV`. After a stop it is null, and never seen.
pub fn environment(p: &Process) -> Value {
    let entries = p.env().iter().map(|(name, value)| Ok((Text::lossy(name)?, Text::lossy(value)?.into())));
    List::gather(entries).and_then(super::value::Object::from_entries).ok().into()
}
