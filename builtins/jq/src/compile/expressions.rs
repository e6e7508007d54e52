//! Lowering constructors, paths and operators.

use hermitsh_engines::Stop;
use jaq_core::load::parse::BinaryOp;
use jaq_core::path::{Opt, Part, Path};

use super::Lowering;
use super::terms::{Term, array, balance, binary, bind, comma, pipe};
use crate::library::intrinsics;
use crate::syntax::{Access, Expr, Operator, Step};

/// How many arguments of a call take as much stack as one level of nesting.
pub const ARGUMENTS_PER_LEVEL: usize = 4;

impl<'s> Lowering<'s> {
    pub(super) fn expression(&mut self, expr: &Expr, tracked: bool) -> Result<Term<'s>, Stop> {
        match expr {
            Expr::Identity => Ok(Term::Id),
            Expr::Path(target, steps) => self.path(target, steps, tracked),
            Expr::Pipe(stages) => Ok(balance(self.lower_all(stages, tracked)?, pipe)),
            Expr::Comma(items) => {
                self.lower_all(items, tracked).map(|items| self.tick(balance(items, comma)))
            }
            Expr::Chain(first, rest) => self.chain(first, rest, tracked),
            Expr::If(branches, otherwise) => self.conditional(branches, otherwise, tracked),
            Expr::Try(body, handler) => self.try_catch(body, handler.as_deref(), tracked),
            Expr::Bind(binder, body) => self.bind(binder, |this| this.lower(body, tracked)),
            Expr::Label(name, body) => self.label(name, body, tracked),
            Expr::Break(name, span) => self.break_to(name, span),
            Expr::Call(name, arguments, span) => self.call(name, arguments, span, tracked),
            Expr::Define(definitions, body) => self.local_definitions(definitions, body, tracked),
            _ => self.construction(expr).map(|term| self.untracked(term, tracked)),
        }
    }

    /// Lowers an expression that makes a value rather than finding one.
    fn construction(&mut self, expr: &Expr) -> Result<Term<'s>, Stop> {
        Ok(match expr {
            Expr::Constant(value) => self.constant(value),
            Expr::Variable(name, span) => self.variable(name, span)?,
            Expr::Negate(operand) => Term::Neg(Box::new(self.lower(operand, false)?)),
            Expr::Fold(fold) => self.fold(fold)?,
            Expr::Array(inner) => array(match &**inner {
                Expr::Comma(items) => balance(self.lower_all(items, false)?, comma),
                inner => self.lower(inner, false)?,
            }),
            Expr::Object(entries) => {
                let parts =
                    self.operands(entries.iter().rev().flat_map(|(key, value)| [value, key]).collect())?;
                self.native(&intrinsics::OBJECT, parts)
            }
            Expr::Interpolation(pieces) => {
                let parts = self.operands(pieces.iter().collect())?;
                self.native(&intrinsics::CONCATENATE, parts)
            }
            _ => self.expression(expr, false)?,
        })
    }

    /// Where paths are wanted, jaq fails on meeting a value that has none, and jq only if it is used.
    fn untracked(&mut self, term: Term<'s>, tracked: bool) -> Term<'s> {
        self.may_stray |= tracked;
        if tracked { self.native(&intrinsics::UNTRACKED, vec![term]) } else { term }
    }

    fn lower_all(&mut self, exprs: &[Expr], tracked: bool) -> Result<Vec<Term<'s>>, Stop> {
        self.deepen(exprs.len().max(1).ilog2() as usize)?;
        let mut terms = Vec::new();
        for expr in exprs {
            terms.push(self.lower(expr, tracked)?);
        }
        Ok(terms)
    }

    fn operands(&mut self, exprs: Vec<&Expr>) -> Result<Vec<Term<'s>>, Stop> {
        self.deepen(exprs.len() / ARGUMENTS_PER_LEVEL)?;
        exprs.into_iter().map(|expr| self.lower(expr, false)).collect()
    }

    fn conditional(
        &mut self,
        branches: &[(Expr, Expr)],
        otherwise: &Expr,
        tracked: bool,
    ) -> Result<Term<'s>, Stop> {
        self.deepen(branches.len() - 1)?;
        let mut lowered = Vec::new();
        for (condition, branch) in branches {
            lowered.push((self.lower(condition, false)?, self.lower(branch, tracked)?));
        }
        Ok(Term::IfThenElse(lowered, Some(Box::new(self.lower(otherwise, tracked)?))))
    }

    fn try_catch(&mut self, body: &Expr, handler: Option<&Expr>, tracked: bool) -> Result<Term<'s>, Stop> {
        let body = self.lower(body, tracked)?;
        let handler = handler.map(|handler| self.lower(handler, false)).transpose()?;
        Ok(self.attempt(body, handler))
    }

    /// Whether the expression always yields one value and does nothing else, so that it can run at any time.
    fn is_inert(expr: &Expr) -> bool {
        matches!(expr, Expr::Constant(_) | Expr::Variable(..))
    }

    fn path(&mut self, target: &Expr, steps: &[Step], tracked: bool) -> Result<Term<'s>, Stop> {
        self.deepen(steps.len() - 1)?;
        let mut term = self.lower(target, tracked)?;
        for step in steps {
            // Keys run first, and on the input of the whole path: `t[k]` is `k as $k | t[$k]`.
            let mut keys = Vec::new();
            let mut key = |this: &mut Self, expr: &Expr| {
                let lowered = this.lower(expr, false)?;
                if Self::is_inert(expr) {
                    return Ok(lowered);
                }
                let name = this.fresh("$");
                keys.push((lowered, name));
                Ok(Term::Var(name))
            };
            let part = match &step.access {
                Access::Index(index) => {
                    let index = key(self, index)?;
                    if tracked && self.may_stray {
                        term = pipe(term, self.native(&intrinsics::INDEXABLE, vec![index.clone()]));
                    }
                    Part::Index(index)
                }
                Access::Slice(from, to) => Part::Range(Some(key(self, from)?), Some(key(self, to)?)),
                Access::Iterate => {
                    if tracked && self.may_stray {
                        term = pipe(term, self.operator("_iterable", Vec::new()));
                    }
                    Part::Range(None, None)
                }
                Access::Try => {
                    term = self.attempt(term, None);
                    continue;
                }
            };
            let part = (part, if step.optional { Opt::Optional } else { Opt::Essential });
            match &mut term {
                Term::Path(_, Path(parts)) => parts.push(part),
                _ => term = Term::Path(Box::new(term), Path(vec![part])),
            }
            term = keys.into_iter().rev().fold(term, |term, (key, name)| bind(key, name, term));
        }
        Ok(term)
    }

    fn chain(&mut self, first: &Expr, rest: &[(Operator, Expr)], tracked: bool) -> Result<Term<'s>, Stop> {
        self.deepen(rest.len() - 1)?;
        // Whether the paths of an operator's left side are wanted.
        let wants_paths = |position: usize| match rest.get(position) {
            Some((Operator::Alternative, _)) | None => tracked,
            Some((Operator::Or | Operator::And | Operator::Compare(_) | Operator::Math(_), _)) => false,
            Some(_) => true,
        };
        let is_scalar = |expr: &Expr| expr.as_constant().is_some_and(|value| !value.is_container());
        let mut left = self.lower(first, wants_paths(0))?;
        for (position, (operator, operand)) in rest.iter().enumerate() {
            let right = self.lower(operand, tracked && *operator == Operator::Alternative)?;
            let has_scalar = is_scalar(operand) || position == 0 && is_scalar(first);
            left = self.operation(
                left,
                *operator,
                right,
                has_scalar && hermitsh_engines::FastPath::JqOperators.is_on(),
            );
            if *operator != Operator::Alternative {
                left = self.untracked(left, wants_paths(position + 1));
            }
        }
        Ok(left)
    }

    /// jaq's own arithmetic and comparisons run their operands in the other order and cannot fail on
    /// deep values. They are faster, and `direct` says that neither difference can show.
    fn operation(&mut self, left: Term<'s>, operator: Operator, right: Term<'s>, direct: bool) -> Term<'s> {
        match operator {
            Operator::Or => binary(left, BinaryOp::Or, right),
            Operator::And => binary(left, BinaryOp::And, right),
            Operator::Math(math) if direct => binary(left, BinaryOp::Math(math), right),
            Operator::Compare(compare) if direct => binary(left, BinaryOp::Cmp(compare), right),
            Operator::Math(math) => self.operator(math.as_str(), vec![left, right]),
            Operator::Compare(compare) => self.operator(compare.as_str(), vec![left, right]),
            Operator::Alternative => {
                // Without the `select`, jaq would give the paths of false values too.
                let truthy = pipe(left, self.select(Term::Id));
                binary(truthy, BinaryOp::Alt, right)
            }
            Operator::Assign => self.native(&intrinsics::ASSIGN, vec![left, right]),
            Operator::Update => self.native(&intrinsics::UPDATE, vec![left, right]),
            Operator::UpdateMath(_) | Operator::UpdateAlternative => {
                let name = self.fresh("$");
                let change = match operator {
                    Operator::UpdateMath(math) => {
                        self.operator(math.as_str(), vec![Term::Id, Term::Var(name)])
                    }
                    _ => binary(Term::Id, BinaryOp::Alt, Term::Var(name)),
                };
                bind(right, name, self.native(&intrinsics::UPDATE, vec![left, change]))
            }
        }
    }
}
