//! Running as jq's a filter that yq rejects, such as one with `if`, `reduce` or `{a: .b}`.
//!
//! The filter is respelled by `translate` and run by jq's engine, with a `library` of yq's commoner operators.
//! `graft` gives its results the comments and styles of the document.

mod evaluation;
mod graft;
mod library;
mod translate;

use bstr::ByteSlice;
use hermitsh_kernel::Args;

use self::evaluation::{Remains, evaluate};
use super::document::{Heap, Place};
use super::eval::{Evaluator, Found};
use super::failure::{Attempt, Failure};
use super::operators::Operator;
use super::options::Options;
use hermitsh_jq::budget::BatchedCharge;
use hermitsh_jq::compile::{self, Errors, Unit};
use hermitsh_jq::engine::CompiledFilter;
use hermitsh_jq::json;
use hermitsh_jq::value::{Fallible, Fault, Object, Text, Value};

pub struct JqFilter {
    program: CompiledFilter,
    charge: BatchedCharge,
    reads_inputs: bool,
}

fn message(error: &Value) -> String {
    error.as_text().map_or_else(|| error.to_string(), Text::to_string)
}

impl From<Fault> for Failure {
    fn from(Fault(error): Fault) -> Self {
        Self::Final(message(&error))
    }
}

/// The failure to report for a filter that is not jq's, given the one that yq had with it.
pub fn explain(from_jq: Failure, from_yq: Option<Failure>) -> Failure {
    let (Failure::Final(as_jq), Some(Failure::Rejected(as_yq))) = (&from_jq, from_yq) else { return from_jq };
    // The position is in the respelled filter, which the user has not seen.
    let as_jq = as_jq.split(" at <expression>").next().unwrap_or_default();
    match as_jq.split_once('/').filter(|(name, _)| Operator::named(name).is_some()) {
        Some((name, _)) => Failure::Unsupported {
            message: format!("this use of {name} is not supported, in a filter that is not yq's: {as_yq}"),
            hint: "keep to yq's syntax, or split the filter between two runs of yq",
        },
        None => Failure::Final(format!("{as_yq} (and as a filter of jq's: {as_jq})")),
    }
}

fn variables(args: &Args) -> Fallible<Object> {
    let mut variables = Object::default();
    for given in args.options.iter().filter(|given| matches!(given.key, "arg" | "argjson")) {
        let (name, text) =
            given.bytes().split_once_str("=").ok_or_else(|| Fault::new("--arg takes a name and a value"))?;
        variables.insert(
            Text::lossy(name)?,
            if given.key == "arg" { Text::lossy(text)?.into() } else { json::parse(text)? },
        )?;
    }
    Ok(variables)
}

impl JqFilter {
    /// See [`translate::translate`] for `is_lenient`.
    pub fn new(source: &str, args: &Args, options: &Options, is_lenient: bool, heap: &Heap) -> Attempt<Self> {
        let source = translate::translate(source, is_lenient);
        let first = |Errors(messages)| Failure::Final(messages.into_iter().next().unwrap_or_default());
        let mut charge = BatchedCharge::new(heap.meter());
        let program = charge.run(|| {
            let mut unit = Unit::parse("<expression>".into(), source.as_str().into()).map_err(first)?;
            if !unit.module.imports.is_empty() {
                return Err(Failure::Final("yq has no modules".into()));
            }
            if let Some(body) =
                unit.module.body.as_mut().filter(|_| options.evaluates_all && !options.files.is_empty())
            {
                library::over_all_documents(body)?;
            }
            compile::compile(&[unit], &variables(args)?, Some(&library::LIBRARY)).map_err(first)
        })??;
        let mut words = source.split(|c: char| !c.is_ascii_alphanumeric() && !"_\"$".contains(c));
        Ok(Self { program, charge, reads_inputs: words.any(|word| word == "input" || word == "inputs") })
    }

    /// Whether it may ask for the next document, and so must be given them all.
    pub fn reads_inputs(&self) -> bool {
        self.reads_inputs
    }

    pub async fn run(&mut self, evaluator: &mut Evaluator<'_>, documents: &[Place]) -> Attempt<Found> {
        let mut remains = Remains { results: Vec::new(), messages: evaluator.heap.buffer() };
        let program = &mut self.program;
        let (lent, left) = (&mut *evaluator, &mut remains);
        let outcome = self.charge.run_on_fiber(move || evaluate(program, lent, documents, left)).await?;
        evaluator.p.write_stderr(remains.messages.as_bytes()).await;
        outcome.map(|()| remains.results)
    }
}
