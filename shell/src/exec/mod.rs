//! Walks the syntax tree: lists, pipelines and the commands in them.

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
pub use simple::Lookup;
pub use source::Reading;
use subshell::Body;

use crate::shell::Shell;
use crate::state::{Event, Flag, Flow, Run};
use crate::syntax::ast::{AndOr, Command, CommandKind, Connector, List};

/// The work that one command counts as.
const COMMAND_WORK: usize = 4;

/// Whether a command is the last thing that its process does, so that a program can take the process over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Inner,
    Last,
}

impl Shell {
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

    /// Runs the condition of `if` or `while`.
    async fn run_condition(&mut self, list: &List) -> Run<bool> {
        let tested = std::mem::replace(&mut self.cx.tested, true);
        let status = self.run_list(list, Position::Inner).await;
        self.cx.tested = tested;
        Ok(status?.is_success())
    }

    async fn run_chain(&mut self, chain: &AndOr, position: Position) -> Run {
        let rest = chain.rest.iter().map(|(connector, pipeline)| (Some(*connector), pipeline));
        let mut status = Status::SUCCESS;
        for (index, (connector, pipeline)) in [(None, &chain.first)].into_iter().chain(rest).enumerate() {
            if connector.is_some_and(|connector| (connector == Connector::And) != status.is_success()) {
                continue;
            }
            let is_last = index == chain.rest.len();
            let tested = self.cx.tested;
            // `! cmd` shields `cmd` only if errexit is on as it starts; the ERR trap is always held off.
            self.cx.tested |=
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
            self.cx.tested = tested;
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
            self.settle().await;
            // A loop may consist of nothing else.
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
            if let (Ok(Outcome::Own(_)), false) = (outcome, status.is_success() || self.cx.tested) {
                Box::pin(self.after_failure(command.line, had_err_trap)).await?;
            }
            Ok(status)
        })
    }

    async fn run_on_fresh_stack(&mut self, command: Arc<Command>, position: Position) -> Run {
        let mut charge = self.meter().charge();
        // What was on the stack to get this deep is about what its futures take on the heap.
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

    async fn run_redirected(&mut self, command: &Arc<Command>, position: Position) -> Run<Outcome> {
        self.cx.line = command.line;
        if command.redirects.is_empty() {
            return self.run_compound(command, position).await;
        }
        let stdin = self.p.fd(0).ok().cloned();
        let Some(undo) = self.redirect(&command.redirects).await? else {
            return Ok(Outcome::Own(Status::FAILURE));
        };
        let was_redirected = self.cx.stdin_redirected;
        self.cx.stdin_redirected |= stdin.zip(self.p.fd(0).ok()).is_none_or(|(old, new)| !old.is_same(new));
        let mut outcome = self.run_compound(command, position).await;
        if let Err(flow) = outcome {
            outcome = Err(Box::pin(self.leave_frame(flow)).await);
        }
        self.cx.stdin_redirected = was_redirected;
        self.undo(undo);
        outcome
    }

    /// What follows a failure that nothing tests: the ERR trap, and errexit.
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

/// A command's status, and whose it is.
#[derive(Clone, Copy)]
enum Outcome {
    /// Its own, which sets PIPESTATUS and is checked for errexit.
    Own(Status),
    /// That of a command within it, for which that has been done.
    Inner(Status),
}
