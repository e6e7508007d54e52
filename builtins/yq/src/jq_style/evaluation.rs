//! One evaluation of a filter of jq's: its inputs, its results and what it asks of yq.

use std::cell::RefCell;
use std::collections::HashMap;

use bstr::ByteSlice;
use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::{Contents, Stop, fiber};

use super::graft::Graft;
use crate::document::{Buffer, Origin, Place};
use crate::eval::compare::is_text_match;
use crate::eval::{Evaluator, Found};
use crate::failure::{Attempt, Failure};
use crate::operators::{Call, Operator, Run};
use crate::time::RFC3339;
use hermitsh_jq::budget;
use hermitsh_jq::engine::{CompiledFilter, Host, Outcome, Question};
use hermitsh_jq::session::{environment, seconds_now};
use hermitsh_jq::value::{Fallible, Fault, Text, Value};

/// What a run leaves behind.
pub struct Remains {
    pub results: Found,
    pub messages: Buffer,
}

struct Evaluation<'r, 'e> {
    evaluator: &'r mut Evaluator<'e>,
    documents: &'r [Place],
    /// The files that `load` has read.
    loaded: HashMap<String, Contents>,
    /// The first file that could not be read. That fails the run even if the filter catches the error.
    unreadable: Option<Failure>,
    remains: &'r mut Remains,
    graft: Graft<'r>,
    /// The position of the document that results come from.
    current: usize,
    /// Whether each result starts a document of its own.
    splits: bool,
}

/// Evaluates the filter on the documents. Call it inside [`budget::BatchedCharge::run_on_fiber`].
pub fn evaluate(
    program: &CompiledFilter,
    evaluator: &mut Evaluator,
    documents: &[Place],
    remains: &mut Remains,
) -> Attempt<()> {
    let (options, graft) = (evaluator.options, Graft::new(evaluator.heap));
    let run = RefCell::new(Evaluation {
        evaluator,
        documents,
        loaded: HashMap::with_hasher(fiber::random_state()),
        unreadable: None,
        remains,
        graft,
        current: 0,
        splits: false,
    });
    loop {
        let position = run.borrow().current;
        let input = if options.evaluates_all { None } else { run.borrow_mut().document(position)? };
        let outcome = program.run(input.into(), &run)?;
        run.borrow_mut().unreadable.take().map_or(Ok(()), Err)?;
        match outcome {
            Outcome::Finished if !options.evaluates_all && run.borrow().current + 1 < documents.len() => {
                run.borrow_mut().current += 1
            }
            Outcome::Failed(error) => return Err(Fault(error).into()),
            Outcome::Halted(1..) => return Err(Failure::Final("halted".into())),
            _ => break,
        }
    }
    for document in documents.iter().filter(|it| options.settings.is_edit && it.origin.file == 0) {
        if let Some(what) = run.borrow_mut().graft.loss(&document.node)? {
            return Err(options.refusal_to_lose(what));
        }
    }
    Ok(())
}

impl Evaluation<'_, '_> {
    /// The document at a position, which later results are then taken to come from.
    fn document(&mut self, position: usize) -> Result<Option<Value>, Stop> {
        let document = self.documents.get(position).inspect(|_| self.current = position);
        document.map(|document| self.graft.value(&document.node)).transpose()
    }

    /// A value as a node, from the document that it is or else from the current one.
    fn place(&mut self, value: &Value, may_be_edit: bool) -> Result<Place, Stop> {
        let (heap, current) = (self.evaluator.heap, self.documents.get(self.current));
        let mut node = None;
        if let Some(current) = current.filter(|_| may_be_edit) {
            let is_edit =
                self.evaluator.options.settings.is_edit || self.graft.is_edit_of(value, &current.node)?;
            let is_part = self.graft.is_part(value, &current.node);
            node = (is_edit && !is_part).then(|| self.graft.node(value, Some(&current.node))).transpose()?;
        }
        let node = node.map_or_else(|| self.graft.node(value, None), Ok)?;
        heap.spend(self.documents.len() / 8)?;
        let from = self.documents.iter().find(|document| document.node.is(&node)).or(current);
        Ok(Place::new(node, from.map_or_else(Origin::default, |from| from.origin), heap))
    }

    /// The text of a file, for `load`.
    fn load(&mut self, name: &Text) -> Fallible {
        if !self.loaded.contains_key(name.as_str()) {
            let contents = budget::wait(self.evaluator.p.read_file(name))?.map_err(|errno| {
                self.unreadable.get_or_insert(Failure::of_file("open", name, errno));
                Fault::new(errno.message())
            })?;
            self.loaded.insert(name.to_string(), contents);
        }
        Ok(Text::lossy(&self.loaded[name.as_str()])?.into())
    }

    /// Answers `_yq`.
    fn operate(&mut self, name: &str, arguments: &[Value], input: &Value) -> Attempt<Value> {
        let heap = self.evaluator.heap;
        let run = match (name, arguments, Operator::named(name).map(|operator| operator.run)) {
            ("count", ..) => return Ok(self.documents.len().into()),
            ("document", [position], _) => {
                return Ok(self.document(position.as_float().unwrap_or_default() as usize)?.into());
            }
            ("==", [pattern], _) => {
                return Ok(
                    is_text_match(input.to_text()?.as_str(), pattern.to_text()?.as_str(), heap)?.into()
                );
            }
            ("split_doc", ..) => {
                self.splits = true;
                return Ok(input.clone());
            }
            (_, _, Some(Run::Values(run)))
                if !name.contains("path")
                    && Operator::named(name).is_some_and(|it| it.takes(arguments.len())) =>
            {
                run
            }
            _ => return Err(Failure::Final(format!("{name} is not defined"))),
        };
        let at = &self.place(input, false)?;
        let arguments =
            &arguments.iter().map(|value| self.place(value, false)).collect::<Result<Vec<_>, _>>()?;
        let Evaluator { p, options, patterns, .. } = &*self.evaluator;
        let found = run(&Call { p, heap, options, patterns, layout: RFC3339, at, arguments })?;
        Ok(found.first().map(|first| self.graft.value(&first.node)).transpose()?.into())
    }
}

impl Host for Evaluation<'_, '_> {
    fn output(&mut self, value: Value) -> Fallible<()> {
        let mut place = self.place(&value, true)?;
        if self.splits {
            place.origin.document = self.remains.results.len();
        }
        self.remains.results.push(place);
        Ok(())
    }

    fn report(&mut self, text: &[u8]) -> Fallible<()> {
        self.remains.messages.push(&text.to_str_lossy());
        Ok(self.evaluator.heap.spend(1)?)
    }

    fn input(&mut self) -> Fallible<Option<Value>> {
        Ok(self.document(self.current + 1)?)
    }

    fn ask(&mut self, question: Question) -> Fallible {
        let p = &*self.evaluator.p;
        let question = match question {
            Question::Filename => {
                Question::Extension(vec!["filename".into(), Value::Null, Value::Null].into())
            }
            other => other,
        };
        match question {
            Question::Environment => Ok(environment(p)),
            Question::Now => Ok(seconds_now(p).into()),
            Question::File(name) => self.load(&name),
            Question::Extension(question) => match question.as_array() {
                Some([Value::String(name), arguments, input]) => {
                    let arguments = arguments.as_array().unwrap_or_default();
                    match budget::without_pauses(|| self.operate(name.as_str(), arguments, input)) {
                        Ok(value) => Ok(value),
                        Err(Failure::Stop) => Err(Stop.into()),
                        Err(
                            Failure::Rejected(message)
                            | Failure::Final(message)
                            | Failure::Unsupported { message, .. },
                        ) => Err(Fault::new(message)),
                    }
                }
                _ => Err(Fault::new("an operator's name must be a string")),
            },
            _ => Err(Fault::new("yq has no line numbers or modules")),
        }
    }

    fn time_zone(&self) -> TimeZone {
        self.evaluator.p.time_zone()
    }
}
