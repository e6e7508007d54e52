//! Running a filter on each input in turn.
//!
//! Evaluation is synchronous. When a filter needs input that has not arrived, or has made more output
//! than can be written, it is suspended: the evaluation is dropped, the process waits, and the evaluation
//! is repeated with the effects that it already had left out. Each repeat gets four times as far, so the
//! total stays in proportion to one run, and `jq -n 'range(1e12)' | head -1` ends at once.
//!
//! An evaluation that runs long or deep is given up in the same way, and repeated on a worker thread.
//! Without threads, a long one is given up only if the call can be cancelled, so that the host gets to do that.

use std::cell::RefCell;
use std::time::Duration;

use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::{Process, Result, Status, Stop};

use super::budget::{self, BatchedCharge, Excess};
use super::engine::{CompiledFilter, Host, Outcome, Question, Suspend};
use super::inputs::{Inputs, Position};
use super::json::{self, Read};
use super::modules::Finder;
use super::options::Options;
use super::outputs::{BATCH, Outputs};
use super::value::{Fallible, Fault, List, Text, Value};

/// The unwritten output at which an evaluation is first suspended.
const FIRST_ALLOWANCE: usize = 2 * BATCH;
/// How much `input` reads ahead when it need not wait to.
const READ_AHEAD: usize = 4 << 20;
/// How often an evaluation is repeated for whatever input has arrived, before waiting for a good deal.
const EAGER_REPEATS: u32 = 8;

/// The stack of the first worker, and how much larger each further one's is.
const FIRST_STACK: usize = 1 << 20;
const STACK_GROWTH: usize = 8;

/// How long past its turn an evaluation may run before it moves to a worker, or where there is none, is first repeated.
const PATIENCE: Duration = Duration::from_millis(10);
const PATIENCE_WITHOUT_THREADS: Duration = Duration::from_millis(250);

const FILTER_FAILED: u8 = 5;

/// What the synchronous part stopped for.
enum Need {
    Nothing,
    Write,
    Input,
    Module(Text),
}

/// The evaluation of the filter on one input, across its repeats.
#[derive(Default)]
struct Evaluation {
    input: Value,
    repeats: u32,
    /// How many of those were for taking too long, without threads.
    overruns: u32,
    /// Where reading stood before the first `input`.
    rewind: Option<Position>,
    /// How many results and messages this attempt has made, and how many the earlier ones did.
    effects: (u64, u64),
    /// What `now` has said, and how much of that this attempt has heard.
    clock: (List<f64>, usize),
    /// Whether `inputs` has ended early, for want of bytes, on the way to a checkpoint.
    ran_dry: bool,
    need: Option<Need>,
}

pub struct Session {
    inputs: Inputs,
    outputs: Outputs,
    finder: Finder,
    modules: Vec<(Text, Result<Value, Value>)>,
    environment: Option<Value>,
    current: Option<Evaluation>,
    null_input: bool,
    /// Whether the filter has been rewritten to save its progress.
    checkpoints: bool,
    records: bool,
    exit_status: bool,
    is_over: bool,
    /// The status that the latest evaluation ended with, if it failed or halted.
    status: Option<u8>,
    last_was_truthy: Option<bool>,
    /// The size of the worker's stack, once evaluations have moved to one.
    worker_stack: Option<usize>,
}

impl Session {
    /// `state` is the first input of a filter that has checkpoints.
    pub fn new(options: Options, finder: Finder, state: Option<Value>) -> Self {
        Self {
            records: options.writing.records,
            inputs: Inputs::new(options.files, options.reading),
            outputs: Outputs::new(options.writing),
            finder,
            modules: Vec::new(),
            environment: None,
            checkpoints: state.is_some(),
            current: options.null_input.then(|| Evaluation { input: state.into(), ..Evaluation::default() }),
            null_input: options.null_input,
            exit_status: options.exit_status,
            is_over: false,
            status: None,
            last_was_truthy: None,
            worker_stack: None,
        }
    }

    pub async fn run(
        mut self,
        p: &mut Process,
        charge: &mut BatchedCharge,
        mut program: CompiledFilter,
    ) -> Result<Status> {
        loop {
            let need = match self.worker_stack {
                None => charge.run(|| self.advance(p, &mut program)),
                Some(stack) => {
                    let mut process = std::mem::replace(p, p.placeholder());
                    let mut moved = std::mem::replace(charge, BatchedCharge::new(p.meter()));
                    let work = move || {
                        let need = moved.run(|| self.advance(&mut process, &mut program));
                        (need, self, program, process, moved)
                    };
                    let need;
                    (need, self, program, *p, *charge) = p.meter().offload(stack, work).await?;
                    need
                }
            };
            let need = need.and_then(|need| need);
            let need = need.inspect_err(|Stop| _ = self.outputs.try_write(p, true))?;
            self.outputs.write(p, charge, matches!(need, Need::Nothing)).await?;
            p.tick().await;
            match need {
                Need::Nothing => return Ok(self.final_status()),
                Need::Write => {}
                Need::Input => {
                    let (wanted, may_wait) = self.appetite();
                    self.inputs.refill(p, charge, wanted, may_wait).await?;
                }
                Need::Module(name) => {
                    let metadata = self.finder.metadata(p, charge, &name).await?;
                    self.modules.push((name, metadata));
                }
            }
        }
    }

    /// How many unread bytes to go for, and whether to wait for them.
    fn appetite(&self) -> (usize, bool) {
        let unread = self.inputs.unread();
        let ample = unread.saturating_mul(4);
        match &self.current {
            // Each checkpoint copies the state, so one that may be large waits for a large batch.
            Some(current) if self.checkpoints && current.input.is_container() => {
                (ample.max(READ_AHEAD), true)
            }
            Some(current) if !self.checkpoints && current.repeats > EAGER_REPEATS => (ample, true),
            Some(_) if !self.checkpoints => (ample.max(READ_AHEAD), false),
            // An unfinished token is scanned again, so a long one must not grow by small steps.
            _ => (ample, unread > FIRST_ALLOWANCE),
        }
    }

    fn final_status(&self) -> Status {
        Status(match (self.status, self.last_was_truthy) {
            _ if self.inputs.has_failed => 2,
            (Some(status), _) => status,
            (None, Some(false)) if self.exit_status => 1,
            (None, None) if self.exit_status => 4,
            _ => 0,
        })
    }

    /// Evaluates until something must be awaited.
    fn advance(&mut self, p: &mut Process, program: &mut CompiledFilter) -> Result<Need, Stop> {
        while !self.is_over {
            let evaluation = match self.current.take() {
                Some(suspended) => suspended,
                None => match self.inputs.next()? {
                    Read::Value(input) => Evaluation { input, ..Evaluation::default() },
                    Read::Starved => return Ok(Need::Input),
                    Read::End => break,
                    Read::Invalid(message) => {
                        let ignoring = if self.records { "ignoring " } else { "" };
                        self.outputs
                            .messages
                            .extend(format!("jq: {ignoring}parse error: {message}\n").as_bytes())?;
                        if self.records {
                            continue;
                        }
                        self.status = Some(FILTER_FAILED);
                        break;
                    }
                },
            };
            if let Some(need) = self.evaluate(p, program, evaluation)? {
                return Ok(need);
            }
            // Once a file has failed to open, jq finishes the value in hand and no more.
            self.is_over |= self.null_input || self.inputs.has_failed;
            if self.outputs.is_due() || p.meter().is_due(1) {
                return Ok(Need::Write);
            }
        }
        Ok(Need::Nothing)
    }

    fn evaluate(
        &mut self,
        p: &mut Process,
        program: &CompiledFilter,
        mut evaluation: Evaluation,
    ) -> Result<Option<Need>, Stop> {
        let input = evaluation.input.clone();
        let larger_stack = self.worker_stack.unwrap_or(FIRST_STACK) * STACK_GROWTH;
        let most = if larger_stack <= p.limits().memory / 4 { Excess::Stack } else { Excess::Time };
        let has_threads = p.meter().can_offload();
        let (movable, patience) = if has_threads {
            (Some(most), PATIENCE)
        } else {
            let patience = PATIENCE_WITHOUT_THREADS.saturating_mul(4_u32.saturating_pow(evaluation.overruns));
            (p.meter().can_be_cancelled().then_some(Excess::Time), patience)
        };
        let attempt = RefCell::new(Attempt { p, session: self, evaluation: &mut evaluation });
        let outcome =
            budget::attempt(movable, patience, || program.run(input, &attempt)).unwrap_or_else(|excess| {
                let Attempt { session, evaluation, .. } = &mut *attempt.borrow_mut();
                if has_threads {
                    session.worker_stack =
                        Some(if excess == Excess::Stack { larger_stack } else { FIRST_STACK });
                } else {
                    evaluation.overruns += 1;
                }
                session.environment = None;
                Ok(Outcome::Suspended)
            })?;
        budget::check()?;
        self.status = match outcome {
            Outcome::Finished => None,
            Outcome::Failed(error) => self.complain(&error).map(|()| Some(FILTER_FAILED))?,
            Outcome::Halted(status) => {
                self.is_over = true;
                Some(status as u8)
            }
            Outcome::Suspended => {
                if let Some(position) = evaluation.rewind.take() {
                    self.inputs.position = position;
                }
                evaluation.repeats += 1;
                evaluation.effects = (0, evaluation.effects.0.max(evaluation.effects.1));
                evaluation.clock.1 = 0;
                evaluation.ran_dry = false;
                let need = evaluation.need.take().unwrap_or(Need::Write);
                self.current = Some(evaluation);
                return Ok(Some(need));
            }
        };
        Ok(None)
    }

    fn complain(&mut self, error: &Value) -> Result<(), Stop> {
        let place =
            self.inputs.location().map_or("<unknown>".into(), |(file, line)| format!("{file}:{line}"));
        let (kind, text) = match error {
            Value::String(text) => ("", text.clone()),
            _ => (" (not a string)", json::to_text(error)?),
        };
        let opening = format!("jq: error (at {place}){kind}: ");
        [opening.as_bytes(), &text, b"\n"].into_iter().try_for_each(|part| self.outputs.messages.extend(part))
    }
}

/// One try at an evaluation.
struct Attempt<'a> {
    p: &'a mut Process,
    session: &'a mut Session,
    evaluation: &'a mut Evaluation,
}

impl Attempt<'_> {
    fn suspend(&mut self, need: Need) -> Suspend {
        self.evaluation.need = Some(need);
        Suspend
    }

    /// Has an effect, unless an earlier attempt had it.
    fn effect(&mut self, apply: impl FnOnce(&mut Outputs) -> Fallible<()>) -> Result<Fallible<()>, Suspend> {
        let (made, made_before) = &mut self.evaluation.effects;
        *made += 1;
        if made <= made_before {
            return Ok(Ok(()));
        }
        let outputs = &mut self.session.outputs;
        let earlier = outputs.waiting();
        let result = budget::check().map_err(Fault::from).and_then(|()| apply(outputs));
        // What a stop cut short has not happened.
        *made -= u64::from(result.is_err() && budget::check().is_err());
        let result = result.and_then(|()| Ok(outputs.try_write(self.p, false)?));
        // One large result does not suspend: it is often the last.
        if earlier > FIRST_ALLOWANCE && result.is_ok() && earlier > self.allowance() {
            return Err(self.suspend(Need::Write));
        }
        Ok(result)
    }

    fn allowance(&self) -> usize {
        FIRST_ALLOWANCE
            .saturating_mul(4_usize.saturating_pow(self.evaluation.repeats))
            .min(self.p.limits().memory / 8)
    }

    fn now(&mut self) -> Fallible {
        let (readings, heard) = &mut self.evaluation.clock;
        if *heard == readings.len() {
            readings.push(seconds_now(self.p))?;
        }
        *heard += 1;
        Ok(readings[*heard - 1].into())
    }
}

impl Host for Attempt<'_> {
    fn output(&mut self, value: Value) -> Result<Fallible<()>, Suspend> {
        self.session.last_was_truthy = Some(value.is_truthy());
        self.effect(|outputs| outputs.push(&value))
    }

    fn report(&mut self, text: &[u8]) -> Result<Fallible<()>, Suspend> {
        self.effect(|outputs| Ok(outputs.messages.extend(text)?))
    }

    fn input(&mut self) -> Result<Fallible<Option<Value>>, Suspend> {
        let inputs = &mut self.session.inputs;
        self.evaluation.rewind.get_or_insert_with(|| inputs.position.clone());
        Ok(match inputs.next() {
            Ok(Read::Value(value)) => Ok(Some(value)),
            Ok(Read::End) => Ok(None),
            Ok(Read::Invalid(message)) => Err(Fault::new(message)),
            Ok(Read::Starved) if self.session.checkpoints => {
                self.evaluation.ran_dry = true;
                Ok(None)
            }
            Ok(Read::Starved) => return Err(self.suspend(Need::Input)),
            Err(stop) => Err(stop.into()),
        })
    }

    fn ask(&mut self, question: Question) -> Result<Fallible, Suspend> {
        budget::check().map_err(|Stop| Suspend)?;
        let session = &mut *self.session;
        Ok(Ok(match question {
            Question::Environment => session.environment.get_or_insert_with(|| environment(self.p)).clone(),
            Question::Now => return Ok(self.now()),
            Question::Filename => session.inputs.location().map(|(name, _)| name.clone()).into(),
            Question::LineNumber => session.inputs.location().map_or(0, |(_, line)| line).into(),
            Question::SearchList => session.finder.search_list(),
            Question::Checkpoint(state) if self.evaluation.ran_dry => {
                *self.evaluation = Evaluation { input: state, ..Evaluation::default() };
                return Err(self.suspend(Need::Input));
            }
            Question::Checkpoint(state) | Question::Extension(state) => state,
            Question::Origin => session.finder.origin(),
            Question::File(name) => match session.modules.iter().find(|(known, _)| *known == name) {
                Some((_, metadata)) => return Ok(metadata.clone().map_err(Fault)),
                None => return Err(self.suspend(Need::Module(name))),
            },
        }))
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
