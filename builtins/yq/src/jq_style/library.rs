//! What a filter of jq's has of yq's, in the form that jq's compiler takes.

use crate::document::{BOOL, FLOAT, INT, MAP, NULL, SEQ, STR};
use hermitsh_jq::budget;
use hermitsh_jq::engine::Question;
use hermitsh_jq::library::Parameters::Values;
use hermitsh_jq::library::world::ask;
use hermitsh_jq::library::{Builtin, Library, function, generator, single};
use hermitsh_jq::syntax::{Expr, Operator};
use hermitsh_jq::value::{Fallible, Fault, Value};

pub static LIBRARY: Library = Library { natives: &[NATIVES], source: include_str!("library.jq") };

const NATIVES: &[Builtin] = &[
    function!("tag", |input| Ok(tag(&input).into())),
    generator!("load_str", Values(1), |mut call| match call.0.pop_var() {
        Value::String(name) => ask(&call, Question::File(name)),
        other => single(Err(Fault::about(&other, "is not the name of a file"))),
    }),
    generator!("_yq", Values(2), |mut call| {
        let question = vec![call.0.pop_var(), call.0.pop_var(), call.1.clone()];
        ask(&call, Question::Extension(question.into()))
    }),
];

fn tag(value: &Value) -> &'static str {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOL,
        Value::Number(number) if number.to_string().contains(['.', 'e', 'E']) => FLOAT,
        Value::Number(_) => INT,
        Value::String(_) => STR,
        Value::Array(_) => SEQ,
        Value::Object(_) => MAP,
    }
}

/// Rewrites a filter for `eval-all`, where its input is all the documents at once. A collection, a
/// reduction and each operand see them all; anything else runs on each in turn.
pub fn over_all_documents(expr: &mut Expr) -> Fallible<()> {
    budget::descend()?;
    match expr {
        Expr::Constant(_) => Ok(()),
        Expr::Array(inner) | Expr::Define(_, inner) => over_all_documents(inner),
        Expr::Fold(fold) => over_all_documents(&mut fold.binder.source),
        Expr::Bind(binder, body) => {
            over_all_documents(&mut binder.source).and_then(|()| over_all_documents(body))
        }
        Expr::Pipe(stages) => stages.first_mut().map_or(Ok(()), over_all_documents),
        Expr::Comma(items) => items.iter_mut().try_for_each(over_all_documents),
        Expr::Chain(first, rest)
            if rest.iter().all(|(operator, _)| matches!(operator, Operator::Math(_))) =>
        {
            rest.iter_mut().map(|(_, operand)| operand).chain([&mut **first]).try_for_each(over_all_documents)
        }
        _ => {
            let each = Expr::Call("_documents".into(), Vec::new(), 0..0);
            *expr = Expr::Pipe(vec![each, std::mem::replace(expr, Expr::Identity)]);
            Ok(())
        }
    }
}
