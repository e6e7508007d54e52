//! Code for statements. Each leaves the stack as it found it.

use super::{Compiler, Context, Loop};
use crate::code::{Address, Io, Keep, Listing, Op, Place};
use crate::syntax::Result;
use crate::syntax::ast::{Comparison, Expr, Kind, Path, Redirect, Statement, Var};

impl Compiler<'_> {
    pub(super) fn statements(&mut self, statements: &[Statement]) -> Result<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        self.meter.descend()?;
        self.line = statement.line;
        let last = match &statement.kind {
            Kind::Expr(expr) => return self.effect(expr),
            Kind::Print { formatted, arguments, redirect } => {
                return self.print(*formatted, arguments, redirect.as_ref());
            }
            Kind::Block(statements) => return self.statements(statements),
            Kind::If { branches, otherwise } => return self.branches(branches, otherwise.as_deref()),
            Kind::Loop { test_first, condition, step, body } => {
                return self.repeat(*test_first, condition.as_ref(), step.as_deref(), body);
            }
            Kind::ForIn { variable, array, body } => return self.for_in(*variable, array, body),
            Kind::Switch { subject, cases } => return self.switch(subject, cases),
            Kind::Break => return self.leave(true),
            Kind::Continue => return self.leave(false),
            Kind::Delete(path) => self.delete(path)?,
            Kind::Next => self.forbid_outside_rules("next").map(|()| Op::Next)?,
            Kind::NextFile if self.context == Context::BeginFile => Op::NextFile,
            Kind::NextFile => self.forbid_outside_rules("nextfile").map(|()| Op::NextFile)?,
            Kind::Exit(status) => {
                status.iter().try_for_each(|status| self.expression(status))?;
                Op::Exit(status.is_some())
            }
            Kind::Return(Some(value)) => self.expression(value).map(|()| Op::Return)?,
            Kind::Return(None) => {
                self.emit(Op::Unassigned);
                Op::Return
            }
        };
        self.emit(last);
        Ok(())
    }

    fn forbid_outside_rules(&self, keyword: &str) -> Result<()> {
        let action = match self.context {
            Context::Rule | Context::Function => return Ok(()),
            Context::Begin => "BEGIN",
            Context::BeginFile => "BEGINFILE",
            Context::EndFile => "ENDFILE",
            Context::End => "END",
        };
        Err(self.error(format!("`{keyword}' used in {action} action")))
    }

    pub(super) fn print(
        &mut self,
        formatted: bool,
        values: &[Expr],
        redirect: Option<&(Redirect, Expr)>,
    ) -> Result<()> {
        if formatted {
            self.format_arguments(values)?;
        } else {
            self.operands_then_settle(values)?;
        }
        let mut arguments = values.len() as u32;
        if values.is_empty() && !formatted {
            self.emit(Op::FieldAt(0));
            arguments = 1;
        }
        let op = match redirect {
            Some((redirect, name)) => {
                self.expression(name)?;
                Op::Io(Io::Print { formatted, arguments, redirect: *redirect })
            }
            None => Op::Print { formatted, arguments },
        };
        self.emit(op);
        Ok(())
    }

    fn branches(&mut self, branches: &[(Expr, Statement)], otherwise: Option<&Statement>) -> Result<()> {
        let mut ends = Vec::new();
        for (index, (condition, body)) in branches.iter().enumerate() {
            let skips = self.jumps_if(condition, false)?;
            self.statement(body)?;
            if index + 1 < branches.len() || otherwise.is_some() {
                ends.push(self.emit(Op::Jump(0)));
            }
            self.land(skips);
        }
        otherwise.into_iter().try_for_each(|body| self.statement(body))?;
        self.land(ends);
        Ok(())
    }

    /// Compiles a loop's body, lands its `continue`s after it, and returns its `break`s.
    fn body(&mut self, body: &Statement) -> Result<Vec<Address>> {
        self.loops.push(Loop { breaks: Vec::new(), continues: Some(Vec::new()) });
        self.statement(body)?;
        let jumps = self.loops.pop().unwrap_or_default();
        self.land(jumps.continues.unwrap_or_default());
        Ok(jumps.breaks)
    }

    /// The test goes at the bottom, so that a turn of the loop takes one jump.
    fn repeat(
        &mut self,
        test_first: bool,
        condition: Option<&Expr>,
        step: Option<&Statement>,
        body: &Statement,
    ) -> Result<()> {
        let line = self.line;
        let entry = test_first.then(|| self.emit(Op::Jump(0)));
        let top = self.here();
        let breaks = self.body(body)?;
        step.into_iter().try_for_each(|step| self.statement(step))?;
        self.land(entry);
        self.line = line;
        let again = match condition {
            Some(condition) => self.jumps_if(condition, true)?,
            None => vec![self.emit(Op::Jump(0))],
        };
        self.patch(again, top);
        self.land(breaks);
        Ok(())
    }

    fn for_in(&mut self, variable: Var, array: &Path, body: &Statement) -> Result<()> {
        let array = self.cell(array)?;
        self.emit(Op::Array(array));
        self.emit(Op::List(Listing::Loop));
        self.emit(Op::Sort);
        let top = self.emit(Op::NextKey(0));
        self.emit(Op::Assign(Place::of(variable), Keep::Nothing));
        self.loop_keys.push(variable);
        let breaks = self.body(body)?;
        self.loop_keys.retain(|key| *key != variable);
        self.emit(Op::Jump(top));
        self.land(breaks.into_iter().chain([top]));
        self.emit(Op::EndList);
        Ok(())
    }

    fn switch(&mut self, subject: &Expr, cases: &[(Option<Expr>, Vec<Statement>)]) -> Result<()> {
        // Labels are constants, so nothing can reenter between storing the subject and the last test.
        let variable = self.hidden_variable();
        self.expression(subject)?;
        self.emit(Op::Assign(Place::of(variable), Keep::Nothing));
        let mut entries = Vec::new();
        for label in cases.iter().filter_map(|(label, _)| label.as_ref()) {
            self.emit(Op::Variable(variable));
            self.regex_operand(label)?;
            entries.push(if matches!(label, Expr::Regex(_) | Expr::TypedRegex(_)) {
                self.emit(Op::Match);
                self.emit(Op::JumpIf(true, 0))
            } else {
                self.emit(Op::JumpIfCompare(Comparison::Equal, true, 0))
            });
        }
        let mut default = Some(self.emit(Op::Jump(0)));
        let mut entries = entries.into_iter();
        self.loops.push(Loop::default());
        for (label, statements) in cases {
            let entry = if label.is_some() { entries.next() } else { default.take() };
            self.land([
                entry.ok_or_else(|| self.error("duplicate `default' detected in switch body".into()))?
            ]);
            self.statements(statements)?;
        }
        let breaks = self.loops.pop().unwrap_or_default().breaks;
        self.land(breaks.into_iter().chain(default));
        Ok(())
    }

    fn leave(&mut self, is_break: bool) -> Result<()> {
        let jump = self.emit(Op::Jump(0));
        let mut loops = self.loops.iter_mut().rev();
        let (jumps, problem) = if is_break {
            (loops.next().map(|inner| &mut inner.breaks), "`break' is not allowed outside a loop or switch")
        } else {
            (loops.find_map(|inner| inner.continues.as_mut()), "`continue' is not allowed outside a loop")
        };
        jumps.map(|jumps| jumps.push(jump)).ok_or_else(|| self.error(problem.into()))
    }
}
