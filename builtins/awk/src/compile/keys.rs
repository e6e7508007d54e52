//! The variable of `for (k in a)`.
//!
//! In gawk an integer key is a number until it has been compared or used as text, and a string from then
//! on. So `k > 20` compares numbers, and `if (k > max) max = k` ends up comparing strings.

use super::Compiler;
use crate::code::{Keep, Op, Place};
use crate::syntax::Result;
use crate::syntax::ast::{Expr, Target, Var};

impl Compiler<'_> {
    fn loop_key(&self, expr: &Expr) -> Option<Var> {
        let Expr::Target(Target::Path(path)) = expr else { return None };
        Some(path.variable).filter(|variable| path.subscripts.is_empty() && self.loop_keys.contains(variable))
    }

    /// If `expr` is a key, makes it a string from here on.
    pub(super) fn settle_key(&mut self, expr: &Expr) {
        if let Some(variable) = self.loop_key(expr) {
            self.emit(Op::Variable(variable));
            self.emit(Op::Stringify);
            self.emit(Op::Assign(Place::of(variable), Keep::Nothing));
        }
    }

    /// Compiles `expr` for a use that leaves a key a number.
    pub(super) fn operand(&mut self, expr: &Expr) -> Result<()> {
        let Some(variable) = self.loop_key(expr) else { return self.expression(expr) };
        self.emit(Op::Variable(variable));
        Ok(())
    }

    /// Pushes a format and its arguments. A key that is known to be printed as a number stays one.
    pub(super) fn format_arguments(&mut self, exprs: &[Expr]) -> Result<()> {
        let format = match exprs.first() {
            Some(Expr::String(format)) if !format.contains(&b'*') && !format.contains(&b'$') => &format[..],
            _ => b"",
        };
        let mut bytes = format.iter();
        let directives = std::iter::from_fn(|| {
            bytes.find(|&&byte| byte == b'%')?;
            bytes.find(|byte| !b"-+ #'.0123456789hlL".contains(byte))
        });
        let mut conversions = [&b's'].into_iter().chain(directives.filter(|&&letter| letter != b'%'));
        exprs.iter().try_for_each(|expr| match conversions.next() {
            None | Some(b's' | b'c') => self.expression(expr),
            Some(_) => self.operand(expr),
        })
    }

    /// Pushes each expression as it is, and only then settles the keys among them.
    pub(super) fn operands_then_settle(&mut self, exprs: &[Expr]) -> Result<()> {
        exprs.iter().try_for_each(|expr| self.operand(expr))?;
        exprs.iter().for_each(|expr| self.settle_key(expr));
        Ok(())
    }
}
