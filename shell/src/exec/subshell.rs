//! Starting a copy of the shell as a process, waiting for a child, and ending a shell.

use futures_lite::future;
use hermitsh_kernel::{Child, Exit, Process, Status};
use std::sync::Arc;

use super::source::Reading;
use super::{Lookup, Outcome, Position};
use crate::shell::{Context, Origin, Shell};
use crate::state::{Event, Flag, Flow, Run};
use crate::syntax::Parser;
use crate::syntax::ast::{AndOr, Command, CommandKind, List};

/// What a subshell runs.
pub enum Body {
    List(Arc<List>),
    Chain(Arc<AndOr>),
    /// One command. If that is `( … )`, this is the subshell that the parentheses ask for.
    Command(Arc<Command>),
    /// Text that is parsed in the subshell.
    Text(Vec<u8>),
    /// A command whose words have already been expanded.
    Words(Vec<Vec<u8>>),
}

/// Whether a command is `( … )` or a compound command with redirections, which [`Shell::run_own_compound`] runs.
fn takes_over_process(command: &Command) -> bool {
    match command.kind {
        CommandKind::Simple(_) => false,
        CommandKind::Subshell(_) => true,
        _ => !command.redirects.is_empty(),
    }
}

impl Shell {
    /// Copies the shell into a new process. The caller can change its descriptors before it calls
    /// [`Self::start`].
    pub(super) fn subshell(&mut self) -> Run<Box<Self>> {
        // A subshell never closes the scopes that it starts in, so it needs no copy of their lists of names.
        let scopes = std::mem::take(&mut self.state.vars.scopes);
        let mut state = self.state.clone();
        self.state.vars.scopes = scopes;
        state.generators.seed = None;
        let _copied = self.meter().charge_if_large(self.cx.last_argument.len())?.map(Arc::new);
        let cx = Context {
            _copied,
            loops: 0,
            in_subshell: true,
            inherited_monitor: self.has(Flag::Monitor),
            stage_depth: None,
            failed: false,
            redirected_calls: 0,
            redirects_for_child: false,
            subshells: self.cx.subshells.saturating_add(1),
            ..self.cx.clone()
        };
        let mut child = Box::new(Self::new(self.p.fork()?, state, cx));
        child.disinherit_traps();
        Ok(child)
    }

    /// Under `set -m`, puts a new process in the group of its job, which is that of the pipeline's `first` stage or
    /// else a new one.
    pub(super) fn enter_job_group(&self, process: &Process, first: Option<&Child>) {
        if self.controls_jobs() {
            process.join_group(first.map_or(process.pid(), Child::pid));
        }
    }

    /// Starts a subshell's process, which runs `body` and then any EXIT trap.
    pub fn start(mut self: Box<Self>, body: Body) -> Child {
        self.meter().clone().start(async move {
            let result = self.run_body(body).await;
            self.finish(result).await
        })
    }

    async fn run_body(&mut self, body: Body) -> Run {
        match body {
            Body::List(list) => Box::pin(self.run_list(&list, Position::Last)).await,
            // The shell of `cd dir && server &` stays, so `$!` is not the server.
            Body::Chain(chain) => Box::pin(self.run_chain(&chain, Position::Inner)).await,
            Body::Command(command) if takes_over_process(&command) => {
                Box::pin(self.run_own_compound(&command)).await
            }
            Body::Command(command) => self.run_command(&command, Position::Last).await,
            Body::Words(argv) => self.dispatch(argv, Lookup::Anything, Position::Last).await,
            Body::Text(text) => {
                Box::pin(self.run_source(Parser::of(text, self.cx.line), Reading::Substitution)).await
            }
        }
    }

    /// Runs the compound command that this process was started for, whose redirections are never undone. Parentheses
    /// start no further process, so that after `( … ) &` a signal to `$!` reaches the commands.
    async fn run_own_compound(&mut self, mut command: &Arc<Command>) -> Run {
        while !self.has(Flag::NoExec) {
            let Some(undo) = self.redirect_compound(command).await? else { return Ok(Status::FAILURE) };
            self.commit(&undo);
            let CommandKind::Subshell(list) = &command.kind else {
                let (Outcome::Own(status) | Outcome::Inner(status)) =
                    self.run_compound(command, Position::Inner).await?;
                return Ok(status);
            };
            match list.sole_command().filter(|inner| matches!(inner.kind, CommandKind::Subshell(_))) {
                Some(inner) => (command, self.cx.subshells) = (inner, self.cx.subshells.saturating_add(1)),
                None => return self.run_list(list, Position::Last).await,
            }
        }
        Ok(Status::SUCCESS)
    }

    /// Runs `body` in a subshell, and waits for it.
    pub(super) async fn run_subshell(&mut self, body: Body) -> Run {
        self.flush_quietly().await;
        let child = self.subshell()?;
        self.enter_job_group(&child.p, None);
        let child = child.start(body);
        let exit = self.wait_for(&child).await?;
        Ok(self.foreground_status(child.pid(), exit))
    }

    /// Waits for a foreground child. A trapped signal is handled only after the child has ended, but a fatal
    /// signal interrupts the wait.
    pub async fn wait_for(&mut self, child: &Child) -> Run<Exit> {
        let exit = future::or(self.killed(), future::poll_fn(|cx| child.poll_exit(cx).map(Ok))).await?;
        self.children_ended(1).await;
        Ok(exit)
    }

    /// The shell's exit status when its script ends with `result`.
    pub(super) fn final_status(&self, result: Run) -> Status {
        let is_top_string = self.cx.origin == Origin::String && !self.cx.in_subshell;
        match result {
            Ok(status)
            | Err(
                Flow::Exit(status)
                | Flow::Return(status)
                | Flow::Replaced(status)
                | Flow::Break(_, status)
                | Flow::Continue(_, status),
            ) => status,
            Err(Flow::Fatal) if is_top_string && !self.has(Flag::ErrExit) => Status(127),
            Err(Flow::Killed(signal)) => Exit::Signal(signal).status(),
            Err(Flow::Abort | Flow::Fatal | Flow::Stop) => Status::FAILURE,
        }
    }

    /// Ends the shell: runs its EXIT trap, writes its queued output, and returns how the process exits.
    pub async fn finish(&mut self, result: Run) -> Exit {
        if let Err(Flow::Stop | Flow::Replaced(_)) = result {
            return self.final_status(result).into();
        }
        let result = match self.has_trap(Event::Exit) {
            true => Err(Box::pin(self.run_exit_trap(result)).await),
            false => result,
        };
        self.flush_quietly().await;
        match result {
            Err(Flow::Killed(signal)) => Exit::Signal(signal),
            other => self.final_status(other).into(),
        }
    }
}
