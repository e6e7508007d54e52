//! Compound commands: groups, `if`, loops, `case` and `(( … ))`.

use std::sync::Arc;

use hermitsh_engines::FastPath;
use hermitsh_kernel::Status;

use super::{Body, Outcome, Position};
use crate::shell::Shell;
use crate::state::{
    Attributes, Event, Flag, Flow, Run, Scope, Value, is_identifier, recover, split_reference,
};
use crate::syntax::ast::{AfterArm, Arithmetic, ArithmeticFor, Case, Command, CommandKind, For, If, While};

/// How one run of a loop's body or condition ended.
pub(super) enum Pass<T> {
    Done(T),
    Continue(Status),
    Break(Status),
}

/// Catches a `break` or `continue` that is meant for this loop. One for an outer loop is passed on, with its
/// count reduced.
pub(super) fn catch_loop<T>(result: Run<T>) -> Run<Pass<T>> {
    match result {
        Ok(value) => Ok(Pass::Done(value)),
        Err(Flow::Break(1, status)) => Ok(Pass::Break(status)),
        Err(Flow::Continue(1, status)) => Ok(Pass::Continue(status)),
        Err(Flow::Break(levels, status)) => Err(Flow::Break(levels - 1, status)),
        Err(Flow::Continue(levels, status)) => Err(Flow::Continue(levels - 1, status)),
        Err(other) => Err(other),
    }
}

impl Pass<Status> {
    /// Stores the body's status in `status`, and returns whether the loop goes on.
    pub(super) fn should_continue(self, status: &mut Status) -> bool {
        let (Self::Done(last) | Self::Continue(last) | Self::Break(last)) = self;
        *status = last;
        !matches!(self, Self::Break(_))
    }
}

impl Shell {
    /// Runs a command whose redirections have already been applied, unless it is a subshell, which applies its own.
    pub(super) async fn run_compound(&mut self, command: &Arc<Command>, position: Position) -> Run<Outcome> {
        let inner = match &command.kind {
            CommandKind::Simple(simple) => {
                return Box::pin(self.run_simple(command, simple, position)).await.map(Outcome::Own);
            }
            CommandKind::Subshell(_) => {
                if !self.state.traps.is_running() {
                    self.cx.command = Some(command.clone());
                }
                return Box::pin(self.run_subshell(Body::Command(command.clone()))).await.map(Outcome::Own);
            }
            CommandKind::Arithmetic(expression) => {
                let value = self.arithmetic_command(command, expression).await?;
                return Ok(Outcome::Own(Status::from_success(value.is_some_and(|value| value != 0))));
            }
            CommandKind::Conditional(condition) => {
                self.begin_command(command).await?;
                return self.run_conditional(condition).await.map(Outcome::Own);
            }
            CommandKind::Group(list) => self.run_list(list, Position::Inner).await,
            CommandKind::If(branches) => self.run_if(branches).await,
            CommandKind::Case(case) => Box::pin(self.run_case(command, case)).await,
            CommandKind::Function(function) => self.run_definition(function, command.line),
            CommandKind::Coproc(coproc) => Box::pin(self.start_coproc(coproc)).await,
            _ => {
                self.cx.loops += 1;
                let status = Box::pin(self.run_loop(command)).await;
                self.cx.loops = self.cx.loops.saturating_sub(1);
                status
            }
        };
        inner.map(Outcome::Inner)
    }

    /// Sets LINENO and BASH_COMMAND for a command. Within a trap, BASH_COMMAND stays the command that was
    /// interrupted.
    #[inline]
    pub(super) fn make_current(&mut self, command: &Arc<Command>) {
        self.cx.line = command.line;
        let is_current = self.cx.command.as_ref().is_some_and(|current| Arc::ptr_eq(current, command));
        if !is_current && !self.state.traps.is_running() {
            self.cx.command = Some(command.clone());
        }
    }

    /// Makes a command the current one, and runs the DEBUG trap. Returns false if the command is to be
    /// skipped, which a failing trap asks for under `extdebug`.
    #[inline]
    pub(super) async fn begin_command(&mut self, command: &Arc<Command>) -> Run<bool> {
        self.make_current(command);
        if !self.has_trap(Event::Debug) {
            return Ok(true);
        }
        Ok(Box::pin(self.run_trap(Event::Debug)).await?.is_success() || !self.has(Flag::ExtDebug))
    }

    /// Evaluates `(( … ))` or a clause of `for (( … ))`. Returns `None` after an error in the arithmetic,
    /// which only fails the command.
    async fn arithmetic_command(
        &mut self,
        command: &Arc<Command>,
        expression: &Arithmetic,
    ) -> Run<Option<i64>> {
        self.begin_command(command).await?;
        let formula = expression
            .formula(self.meter())?
            .filter(|_| !self.has(Flag::XTrace) && FastPath::ShellArithmetic.is_on());
        let text = match formula {
            Some(_) => Vec::new(),
            None => Box::pin(self.expand_arithmetic(&expression.word)).await?,
        };
        if self.has(Flag::XTrace) {
            Box::pin(self.trace(&[b"(( ", &text, b" ))"])).await?;
        }
        let outer = std::mem::replace(&mut self.builtin, "((");
        let value = if let Some(formula) = formula {
            self.run_formula(formula).await
        } else {
            self.evaluate(&text).await
        };
        self.builtin = outer;
        recover(value)
    }

    async fn run_if(&mut self, command: &If) -> Run {
        let mut chosen = command.otherwise.as_ref();
        for (condition, body) in &command.branches {
            if self.run_condition(condition).await? {
                chosen = Some(body);
                break;
            }
        }
        if let Some(body) = chosen { self.run_list(body, Position::Inner).await } else { Ok(Status::SUCCESS) }
    }

    async fn run_loop(&mut self, command: &Arc<Command>) -> Run {
        match &command.kind {
            CommandKind::While(each) => self.run_while(each).await,
            CommandKind::For(each) | CommandKind::Select(each) if !is_identifier(&each.name) => {
                self.not_an_identifier(&each.name);
                if self.has(Flag::Posix) { Err(Flow::Exit(Status(2))) } else { Ok(Status::FAILURE) }
            }
            CommandKind::For(each) => self.run_for(command, each).await,
            CommandKind::Select(each) => self.run_select(command, each).await,
            CommandKind::ArithmeticFor(each) => self.run_arithmetic_for(command, each).await,
            _ => Ok(Status::SUCCESS),
        }
    }

    async fn run_while(&mut self, each: &While) -> Run {
        let mut status = Status::SUCCESS;
        loop {
            match catch_loop(self.run_condition(&each.condition).await)? {
                Pass::Done(holds) if holds != each.until => {}
                Pass::Continue(own) if own.is_success() != each.until => continue,
                _ => return Ok(status),
            }
            if !catch_loop(self.run_list(&each.body, Position::Inner).await)?.should_continue(&mut status) {
                return Ok(status);
            }
        }
    }

    async fn run_for(&mut self, command: &Arc<Command>, each: &For) -> Run {
        let mut words = self.expand_words(&each.words).await?;
        let mut status = Status::SUCCESS;
        for word in std::mem::take(&mut words.done) {
            self.cx.line = command.line;
            self.trace_heading(command).await?;
            self.begin_command(command).await?;
            // A nameref is pointed at each word in turn: `declare -n r; for r in a b; do r=1; done` sets `a`
            // and `b`.
            if self.state.vars.get(&each.name).is_some_and(|var| var.is(Attributes::NAMEREF)) {
                if split_reference(&word).is_none() {
                    return Ok(self.not_an_identifier(&word));
                }
                self.edit(&each.name, Scope::Visible, |var| {
                    (var.value, var.is_set) = (Value::Scalar(word), true)
                })?;
            } else if !self.assign_name(&each.name, word).await? {
                return Ok(Status::FAILURE);
            }
            if !catch_loop(self.run_list(&each.body, Position::Inner).await)?.should_continue(&mut status) {
                break;
            }
        }
        Ok(status)
    }

    async fn run_arithmetic_for(&mut self, command: &Arc<Command>, each: &ArithmeticFor) -> Run {
        let mut status = Status::SUCCESS;
        let mut before_test = &each.init;
        while self.arithmetic_command(command, before_test).await?.is_some() {
            match self.arithmetic_command(command, &each.test).await? {
                None => break,
                Some(0) => return Ok(status),
                Some(_) => before_test = &each.step,
            }
            if !catch_loop(self.run_list(&each.body, Position::Inner).await)?.should_continue(&mut status) {
                return Ok(status);
            }
        }
        Ok(Status::FAILURE)
    }

    async fn run_case(&mut self, command: &Arc<Command>, case: &Case) -> Run {
        self.trace_heading(command).await?;
        self.begin_command(command).await?;
        let subject = self.expand_marked(&case.subject).await?;
        let (mut status, mut falling) = (Status::SUCCESS, false);
        for arm in &case.arms {
            let mut matched = falling;
            for pattern in &arm.patterns {
                if matched {
                    break;
                } else if pattern.plain && !self.has(Flag::NoCaseMatch) && FastPath::ShellWords.is_on() {
                    matched = pattern.raw == subject.text;
                } else {
                    let pattern = self.expand_pattern(pattern).await?;
                    matched = self.glob(&pattern, true)?.matches(&subject.text, self.meter())?;
                }
            }
            if matched {
                status = self.run_list(&arm.body, Position::Inner).await?;
                if arm.then == AfterArm::Break {
                    break;
                }
                falling = arm.then == AfterArm::FallThrough;
            }
        }
        Ok(status)
    }
}
