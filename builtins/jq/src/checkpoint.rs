//! Making the usual forms of `jq -n '… inputs …'` run in constant memory.
//!
//! A suspended evaluation starts again, so all the input that it has read must be kept. That is not so if
//! all it knows is one value. These filters are rewritten to take that value as their input, and to hand
//! it to `_checkpoint` when `inputs` has run through the bytes at hand:
//!
//! | Filter | Becomes | First input |
//! |---|---|---|
//! | `reduce inputs as $x (0; f) \| g` | `reduce inputs as $x (.; f) \| _checkpoint \| g` | `0` |
//! | `[inputs \| f] \| g` | `. + [inputs \| f] \| _checkpoint \| g` | `[]` |
//! | `inputs \| f` | `(inputs \| f), (_checkpoint \| empty)` | `null` |

use std::mem::replace;

use jaq_core::ops::Math;

use super::compile::Unit;
use super::syntax::{Expr, Operator};
use super::value::{List, Value};

/// Rewrites the program if it has one of the forms, and gives its first input.
pub fn rewrite(unit: &mut Unit) -> Option<Value> {
    // Nothing else may read inputs, or redefine what the rewrite relies on.
    let mentions = |word| unit.source.as_str().matches(word).count();
    if mentions("input") != 1 + mentions("input_")
        || mentions("def empty") > 0
        || !unit.module.imports.is_empty()
    {
        return None;
    }
    let body = unit.module.body.as_mut()?;
    if streams_inputs(body) {
        let ending = Expr::Pipe(vec![call("_checkpoint"), call("empty")]);
        *body = Expr::Comma(vec![replace(body, Expr::Identity), ending]);
        return Some(Value::Null);
    }
    let first = match body {
        Expr::Pipe(stages) => stages.first_mut()?,
        only => only,
    };
    let state = match first {
        Expr::Fold(fold) if fold.extract.is_none() && streams_inputs(&fold.binder.source) => {
            let start = fold.start.as_constant()?.clone();
            fold.start = Expr::Identity;
            start
        }
        Expr::Array(items) if streams_inputs(items) => {
            let batch = replace(first, Expr::Identity);
            *first = Expr::Chain(Box::new(Expr::Identity), vec![(Operator::Math(Math::Add), batch)]);
            List::<Value>::new().into()
        }
        _ => return None,
    };
    *first = Expr::Pipe(vec![replace(first, Expr::Identity), call("_checkpoint")]);
    Some(state)
}

/// Whether the expression is `inputs`, perhaps with something done to each.
fn streams_inputs(expr: &Expr) -> bool {
    let first = match expr {
        Expr::Pipe(stages) => stages.first(),
        only => Some(only),
    };
    matches!(first, Some(Expr::Call(name, arguments, _)) if *name == *"inputs" && arguments.is_empty())
}

fn call(name: &str) -> Expr {
    Expr::Call(name.into(), Vec::new(), 0..0)
}
