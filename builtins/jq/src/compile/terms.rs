//! Building blocks of jaq's tree.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{self, BinaryOp, Pattern};
use jaq_core::{Bind, Native};

use super::Lowering;
use crate::engine::Jq;
use crate::library::{Builtin, Parameters, intrinsics};
use crate::value::{Number, Value};

pub type Term<'s> = parse::Term<&'s str>;

pub fn binary<'s>(left: Term<'s>, operator: BinaryOp<&'s str>, right: Term<'s>) -> Term<'s> {
    Term::BinOp(Box::new(left), operator, Box::new(right))
}

pub fn pipe<'s>(left: Term<'s>, right: Term<'s>) -> Term<'s> {
    match (left, right) {
        (Term::Id, term) | (term, Term::Id) => term,
        (left, right) => binary(left, BinaryOp::Pipe(None), right),
    }
}

pub fn comma<'s>(left: Term<'s>, right: Term<'s>) -> Term<'s> {
    binary(left, BinaryOp::Comma, right)
}

/// `source as $name | body`
pub fn bind<'s>(source: Term<'s>, name: &'s str, body: Term<'s>) -> Term<'s> {
    binary(source, BinaryOp::Pipe(Some(Pattern::Var(name))), body)
}

pub fn array(items: Term<'_>) -> Term<'_> {
    Term::Arr(Some(Box::new(items)))
}

/// Joins terms with an associative operator into a tree of the least depth.
pub fn balance<'s>(mut terms: Vec<Term<'s>>, join: fn(Term<'s>, Term<'s>) -> Term<'s>) -> Term<'s> {
    if terms.len() < 2 {
        return terms.pop().unwrap_or_default();
    }
    let right = terms.split_off(terms.len() / 2);
    join(balance(terms, join), balance(right, join))
}

impl<'s> Lowering<'s> {
    pub(super) fn native(&mut self, builtin: &Builtin, mut arguments: Vec<Term<'s>>) -> Term<'s> {
        let binds: Box<[Bind]> = match builtin.parameters {
            Parameters::Values(count) => {
                // jq runs through the last argument's values slowest, and jaq through the first's.
                arguments.reverse();
                vec![Bind::Var(()); count].into()
            }
            Parameters::Mixed(binds) => binds.into(),
            Parameters::Counted => {
                let binds =
                    std::iter::repeat_n(Bind::Fun(()), arguments.len()).chain([Bind::Var(())]).collect();
                arguments.push(self.number(arguments.len()));
                binds
            }
        };
        if !self.natives.iter().any(|(name, known, _)| *name == builtin.name && known.len() == binds.len()) {
            self.natives.push((
                builtin.name,
                binds,
                Native::<Jq>::new(builtin.run).with_paths(builtin.paths),
            ));
        }
        Term::Call(builtin.name, arguments)
    }

    fn number(&self, number: impl ToString) -> Term<'s> {
        Term::Num(self.arena.alloc(number.to_string()))
    }

    /// jaq makes a constant anew each time, which suits only those that need no allocation.
    pub(super) fn constant(&mut self, value: &Value) -> Term<'s> {
        match value {
            Value::Null | Value::Bool(_) => self.number(value),
            Value::Number(Number::Float(float))
                if float.to_bits() == 0 || (1e-4..1e15).contains(&float.abs()) =>
            {
                self.number(float)
            }
            Value::String(text) if text.len() <= 22 => {
                Term::Str(None, vec![StrPart::Str(self.arena.alloc(text.to_string()))])
            }
            _ => {
                let position = self.number(self.constants.len());
                self.constants.push(value.clone());
                self.native(&intrinsics::CONSTANT, vec![position])
            }
        }
    }

    /// `term`, once the budget has been checked.
    pub(super) fn tick(&mut self, term: Term<'s>) -> Term<'s> {
        pipe(self.native(&intrinsics::TICK, Vec::new()), term)
    }

    /// `term`, once the stack is known to have room for `levels` more.
    pub(super) fn check_stack(&mut self, levels: usize, term: Term<'s>) -> Term<'s> {
        if levels <= super::CHECK_INTERVAL {
            return self.tick(term);
        }
        let levels = self.number(levels);
        pipe(self.native(&intrinsics::RESERVE, vec![levels]), term)
    }

    pub(super) fn empty(&mut self) -> Term<'s> {
        self.native(&intrinsics::EMPTY, Vec::new())
    }

    pub(super) fn select(&mut self, condition: Term<'s>) -> Term<'s> {
        Term::IfThenElse(vec![(condition, Term::Id)], Some(Box::new(self.empty())))
    }

    pub(super) fn attempt(&mut self, body: Term<'s>, handler: Option<Term<'s>>) -> Term<'s> {
        Term::TryCatch(Box::new(body), Some(Box::new(handler.unwrap_or_else(|| self.empty()))))
    }
}
