//! Recognising the expressions that can be evaluated in one step.

use jaq_core::ops::Math;

use super::Lowering;
use super::terms::Term;
use crate::budget;
use crate::library::direct::{self, Direct, Stage};
use crate::syntax::{Access, Expr, Operator};

/// Evaluating one recurses without checking the stack, so it may nest no deeper than this.
const MAX_NESTING: usize = 6;

impl<'s> Lowering<'s> {
    /// Lowers an expression to one native call, if it is of the right kind and that is a gain.
    pub(super) fn direct(&mut self, expr: &Expr) -> Option<Term<'s>> {
        let mut stages = Vec::new();
        self.stages(expr, 0, &mut stages)?;
        if matches!(stages[..], [] | [Stage::Constant(_)]) || !hermitsh_engines::FastPath::JqDirect.is_on() {
            return None;
        }
        let position = self.constant(&self.directs.len().into());
        self.directs.push(Direct(stages));
        Some(self.native(&direct::RUN, vec![position]))
    }

    fn operand(&self, expr: &Expr, nesting: usize) -> Option<Direct> {
        let mut stages = Vec::new();
        self.stages(expr, nesting + 1, &mut stages)?;
        stages.iter().all(|stage| !matches!(stage, Stage::Select(_))).then_some(Direct(stages))
    }

    fn stages(&self, expr: &Expr, nesting: usize, stages: &mut Vec<Stage>) -> Option<()> {
        budget::spend(1).ok().filter(|()| nesting <= MAX_NESTING)?;
        let operand = |expr| self.operand(expr, nesting);
        match expr {
            Expr::Identity => {}
            Expr::Constant(value) => stages.push(Stage::Constant(value.clone())),
            Expr::Pipe(parts) => parts.iter().try_for_each(|part| self.stages(part, nesting + 1, stages))?,
            Expr::Path(target, steps) => {
                self.stages(target, nesting + 1, stages)?;
                for step in steps {
                    let (Access::Index(Expr::Constant(key)), false) = (&step.access, step.optional) else {
                        return None;
                    };
                    stages.push(Stage::Index(key.clone()));
                }
            }
            Expr::Call(name, arguments, _)
                if *name == *"select" && self.find(name, |_| Some(())).is_none() =>
            {
                let [condition] = &arguments[..] else { return None };
                stages.push(Stage::Select(operand(condition)?));
            }
            Expr::Array(inner) => {
                let items =
                    if let Expr::Comma(items) = &**inner { items } else { std::slice::from_ref(&**inner) };
                stages.push(Stage::Array(items.iter().map(operand).collect::<Option<_>>()?));
            }
            Expr::Object(entries) => {
                let fields = entries
                    .iter()
                    .map(|(key, value)| Some((key.as_constant()?.as_text()?.clone(), operand(value)?)));
                stages.push(Stage::Object(fields.collect::<Option<_>>()?));
            }
            Expr::Chain(first, rest) => {
                stages.append(&mut self.chain_stages(first, rest, nesting + rest.len())?.0)
            }
            _ => return None,
        }
        Some(())
    }

    fn chain_stages(&self, first: &Expr, rest: &[(Operator, Expr)], nesting: usize) -> Option<Direct> {
        rest.iter().try_fold(self.operand(first, nesting - 1)?, |left, (operator, right)| {
            let adds_a_number = right.as_constant().is_some_and(|value| value.as_float().is_some());
            let right = self.operand(right, nesting - 1)?;
            Some(Direct(vec![match *operator {
                // This would copy the input, where `. + [1]` should append to it in place.
                Operator::Math(Math::Add) if left.0.is_empty() && !adds_a_number => return None,
                Operator::Math(math) => Stage::Math(left, math, right),
                Operator::Compare(compare) => Stage::Compare(left, compare, right),
                Operator::Or | Operator::And => Stage::Logic(left, *operator == Operator::Or, right),
                _ => return None,
            }]))
        })
    }
}
