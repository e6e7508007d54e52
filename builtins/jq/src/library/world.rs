//! Builtins that reach outside the filter: inputs, standard error, the environment and halting.

use jaq_core::Exn;
use jaq_core::box_iter::box_once;

use super::Parameters::Values;
use super::{Builtin, Call, Results, Thrown, function, generator, throw};
use crate::engine::{Context, Host, Question};
use crate::value::{Fallible, Fault, Text, Value};
use crate::{budget, json};

pub(super) const BUILTINS: &[Builtin] = &[
    generator!("input", Values(0), |(context, _)| {
        let next = with_host(context.data(), |host| host.input());
        box_once(next.and_then(|next| next.ok_or_else(|| throw(Fault::new("break")))))
    }),
    generator!("inputs", Values(0), |(context, _)| {
        let context = *context.data();
        Box::new(std::iter::from_fn(|| with_host(context, |host| host.input()).transpose()))
    }),
    generator!("env", Values(0), |call| ask(&call, Question::Environment)),
    generator!("now", Values(0), |call| ask(&call, Question::Now)),
    generator!("input_filename", Values(0), |call| ask(&call, Question::Filename)),
    generator!("input_line_number", Values(0), |call| ask(&call, Question::LineNumber)),
    generator!("get_search_list", Values(0), |call| ask(&call, Question::SearchList)),
    generator!("get_prog_origin", Values(0), |call| ask(&call, Question::Origin)),
    function!("get_jq_origin", |_| Ok("/usr/bin".into())),
    generator!("modulemeta", Values(0), |call| match &call.1 {
        Value::String(name) => ask(&call, Question::File(name.clone())),
        _ => super::single(Err(Fault::new("modulemeta input module name must be a string"))),
    }),
    generator!("stderr", Values(0), |call| box_once(report(call, |input| Ok(input.to_text()?)))),
    generator!("debug", Values(0), |call| {
        box_once(report(call, |input| line(&vec!["DEBUG:".into(), input.clone()].into())))
    }),
    generator!("halt", Values(0), |_| box_once(Err(Exn::halt(0)))),
    generator!("halt_error", Values(1), |mut call| {
        let Some(status) = call.0.pop_var().as_float() else {
            return super::single(Err(Fault::about(&call.1, "halt_error/1: number required")));
        };
        let reported = report(call, |input| match input {
            Value::Null => Ok("".into()),
            Value::String(text) => Ok(text.clone()),
            _ => line(input),
        });
        box_once(reported.and(Err(Exn::halt((status as i32).max(0)))))
    }),
];

fn with_host<'a, T>(
    context: &Context,
    use_host: impl FnOnce(&mut dyn Host) -> Fallible<T>,
) -> Result<T, Thrown<'a>> {
    budget::spend(1).map_err(throw)?;
    use_host(&mut *context.host.borrow_mut()).map_err(throw)
}

pub fn ask<'a>(call: &Call<'a>, question: Question) -> Results<'a> {
    box_once(with_host(call.0.data(), |host| host.ask(question)))
}

/// Writes what `render` makes of the input to standard error, and gives the input back.
fn report((context, input): Call, render: fn(&Value) -> Fallible<Text>) -> Result<Value, Thrown> {
    let text = render(&input).map_err(throw)?;
    with_host(context.data(), |host| host.report(&text)).map(|()| input)
}

fn line(value: &Value) -> Fallible<Text> {
    let mut text = json::to_text(value)?;
    text.append(&"\n".into())?;
    Ok(text)
}
