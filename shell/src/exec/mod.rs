//! Walks the syntax tree: lists, pipelines and the commands in them.
//!
//! Every command passes through [`Shell::run_command`], unless the fast path in `quick` takes it. That is
//! where `$?` and PIPESTATUS are set, queued output is written, pending traps run and errexit is checked.

mod compound;
mod conditional;
mod coproc;
mod function;
mod pipeline;
mod prefix;
mod primaries;
mod quick;
mod redirect;
mod select;
mod simple;
mod source;
mod subshell;
mod substitution;
mod trace;
mod traps;

use std::sync::Arc;

use hermitsh_kernel::{BoxFuture, Status};
pub use primaries::{compare_numbers, test_binary, test_file};
pub use simple::{Lookup, STANDARD_PATH};
pub use source::Reading;
use subshell::Body;

use crate::shell::Shell;
use crate::state::{Event, Flag, Flow, Run};
use crate::syntax::ast::{AndOr, Command, CommandKind, Connector, List};

/// The units of work that the meter is charged for each command.
const COMMAND_WORK: usize = 4;

/// Whether a command is the last thing that its process does. If so, a program can replace the shell instead
/// of starting as its child.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Inner,
    Last,
}

impl Shell {
    /// Runs each item of a list, or starts it as a job, and returns the status of the last.
    async fn run_list(&mut self, list: &List, position: Position) -> Run {
        let mut status = Status::SUCCESS;
        for (index, item) in list.items.iter().enumerate() {
            status = if item.background {
                Box::pin(self.start_job(&item.chain)).await?
            } else {
                self.run_chain(
                    &item.chain,
                    if index + 1 == list.items.len() { position } else { Position::Inner },
                )
                .await?
            };
        }
        Ok(status)
    }

    /// Runs the condition of `if` or `while`, and returns whether it succeeded. A failure in it does not
    /// trigger errexit.
    async fn run_condition(&mut self, list: &List) -> Run<bool> {
        let outer = std::mem::replace(&mut self.cx.in_condition, true);
        let status = self.run_list(list, Position::Inner).await;
        self.cx.in_condition = outer;
        Ok(status?.is_success())
    }

    /// Runs pipelines joined by `&&` and `||`. Only a failure of the last can trigger errexit.
    async fn run_chain(&mut self, chain: &AndOr, position: Position) -> Run {
        let rest = chain.rest.iter().map(|(connector, pipeline)| (Some(*connector), pipeline));
        let mut status = Status::SUCCESS;
        for (index, (connector, pipeline)) in [(None, &chain.first)].into_iter().chain(rest).enumerate() {
            if connector.is_some_and(|connector| (connector == Connector::And) != status.is_success()) {
                continue;
            }
            let is_last = index == chain.rest.len();
            let outer = self.cx.in_condition;
            // `!` suspends errexit only if that is already on, so `f() { set -e; false; }; ! f` exits. It
            // always suspends the ERR trap.
            self.cx.in_condition |=
                !is_last || pipeline.negated && (self.has(Flag::ErrExit) || self.has_trap(Event::Err));
            let mut result = match (&pipeline.stages[..], pipeline.timed) {
                ([command], None) if let Some(status) = self.run_quickly(command) => Ok(status),
                ([command], None) => {
                    self.run_command(
                        command,
                        if is_last && !pipeline.negated { position } else { Position::Inner },
                    )
                    .await
                }
                _ => Box::pin(self.run_pipeline(pipeline)).await,
            };
            self.cx.in_condition = outer;
            // `break` and `continue` have a status like any other command.
            if let Ok(own) | Err(Flow::Break(_, own) | Flow::Continue(_, own)) = &mut result {
                if pipeline.negated {
                    *own = Status::from_success(!own.is_success());
                }
                self.state.status = *own;
            }
            status = result?;
        }
        Ok(status)
    }

    /// Runs one command with its redirections, and then any traps that are due.
    fn run_command<'a>(&'a mut self, command: &'a Arc<Command>, position: Position) -> BoxFuture<'a, Run> {
        if self.meter().is_stack_deep() {
            return Box::pin(self.run_on_fresh_stack(command.clone(), position));
        }
        Box::pin(async move {
            self.meter().tick(COMMAND_WORK).await;
            if self.has(Flag::NoExec) {
                return Ok(Status::SUCCESS);
            }
            let substitutions = self.substitution_fds.len();
            let had_err_trap = self.has_trap(Event::Err);
            let outcome = match &command.kind {
                CommandKind::Simple(simple) => {
                    self.run_simple(command, simple, position).await.map(Outcome::Own)
                }
                _ => Box::pin(self.run_redirected(command, position)).await,
            };
            while self.substitution_fds.len() > substitutions {
                self.substitution_fds.pop().map(|fd| self.p.set_fd(fd, None));
            }
            self.flush_quietly().await;
            // `while continue; do :; done` never reaches the check for signals below.
            if matches!(outcome, Err(Flow::Continue(..))) && self.p.pending_signal().is_some() {
                Box::pin(self.run_signal_traps()).await?;
            }
            let (Outcome::Own(status) | Outcome::Inner(status)) = outcome?;
            self.state.status = status;
            if let Ok(Outcome::Own(_)) = outcome {
                self.cx.pipe_status.clear();
                self.cx.pipe_status.push(status);
            }
            if self.p.pending_signal().is_some() {
                Box::pin(self.run_signal_traps()).await?;
            }
            if let (Ok(Outcome::Own(_)), false) = (outcome, status.is_success() || self.cx.in_condition) {
                Box::pin(self.after_failure(command.line, had_err_trap)).await?;
            }
            Ok(status)
        })
    }

    /// Runs a command as a new top future of the process, so that deep recursion in a script does not
    /// overflow the native stack. The shell is moved into that future and back.
    async fn run_on_fresh_stack(&mut self, command: Arc<Command>, position: Position) -> Run {
        let mut charge = self.meter().charge();
        // This estimates the heap that the suspended futures hold, from the stack that polling them used.
        charge.set(64 * 1024)?;
        let placeholder = Self::new(self.p.placeholder(), Default::default(), Default::default());
        let mut shell = Box::new(std::mem::replace(self, placeholder));
        let (shell, result) = (self.meter().clone())
            .on_fresh_stack(async move {
                let result = shell.run_command(&command, position).await;
                (shell, result)
            })
            .await;
        *self = *shell;
        result
    }

    /// Runs a compound command with its redirections applied, and then undoes them.
    async fn run_redirected(&mut self, command: &Arc<Command>, position: Position) -> Run<Outcome> {
        self.cx.line = command.line;
        if command.redirects.is_empty() || matches!(command.kind, CommandKind::Subshell(_)) {
            return self.run_compound(command, position).await;
        }
        let was_redirected = self.cx.stdin_redirected;
        let Some(undo) = self.redirect_compound(command).await? else {
            return Ok(Outcome::Own(Status::FAILURE));
        };
        let mut outcome = self.run_compound(command, position).await;
        if let Err(flow) = outcome {
            outcome = Err(Box::pin(self.before_unwinding(flow)).await);
        }
        self.cx.stdin_redirected = was_redirected;
        self.undo(undo);
        outcome
    }

    /// Runs the ERR trap and applies errexit, after a failure that nothing tests. The trap runs only if it
    /// was already set when the command began.
    async fn after_failure(&mut self, line: u32, had_err_trap: bool) -> Run<()> {
        let status = self.state.status;
        if had_err_trap {
            self.cx.line = line;
            self.run_trap(Event::Err).await?;
        }
        self.cx.failed = self.has(Flag::ErrExit);
        if self.cx.failed { Err(Flow::Exit(status)) } else { Ok(()) }
    }
}

/// A command's status, with whether it still has to be acted on.
#[derive(Clone, Copy)]
enum Outcome {
    /// The command's own status, which sets PIPESTATUS and can trigger errexit and the ERR trap.
    Own(Status),
    /// The status of a command within a group, loop or branch, which has already been acted on.
    Inner(Status),
}
