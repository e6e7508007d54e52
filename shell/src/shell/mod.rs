//! A `Shell`: a process, the data of `state`, and the place that the script has reached.
//!
//! The methods in this layer keep that data consistent and queue messages. None of them expands a word or
//! runs a command.

mod dynamic;
mod environment;
mod report;
mod restricted;
mod tables;
mod variables;

use std::sync::Arc;

use hermitsh_kernel::{Descriptor, Limit, Meter, Process, Status, Stop};
use report::Outbox;
use rpds::ListSync;

use crate::state::{ArrayItem, Charged, Flag, Flow, Jobs, Name, Parameters, Run, State};
use crate::syntax::{self, ast};

/// An entry of the call stack: a running function or sourced file.
pub struct Frame {
    pub name: Name,
    /// The file that holds the running code, as BASH_SOURCE shows it.
    pub source: Name,
    /// The line that the call was made from.
    pub call_line: u32,
    /// The arguments as they were passed, for BASH_ARGV.
    pub arguments: Parameters,
}

/// Where the shell's script comes from. Bash words and handles some errors differently for each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    /// The operand of `bash -c`.
    #[default]
    String,
    File,
    Stdin,
    /// There is no script. The shell only runs one builtin, as the program of the same name.
    Program,
}

/// The place that the script has reached. A subshell starts from a copy, and each call of a session starts
/// afresh.
#[derive(Clone, Default)]
pub struct Context {
    pub origin: Origin,
    /// LINENO.
    pub line: u32,
    /// The call stack, the innermost first.
    pub frames: ListSync<Frame>,
    /// The positional parameters that the script started with, for BASH_ARGV.
    pub script_arguments: Parameters,
    /// How many functions, evals, traps and sourced files are running, counting the script itself.
    pub depth: usize,
    /// How many loops `break` could leave from here.
    pub loops: u32,
    /// Whether the shell lives on after the script, as an interactive one would.
    pub is_session: bool,
    pub in_subshell: bool,
    /// Whether `set -m` is on only because it was in the parent shell.
    pub inherited_monitor: bool,
    /// BASH_SUBSHELL.
    pub subshells: u32,
    /// If the shell exists only to run one simple command, in a pipeline or in the background, that command's
    /// `depth`.
    pub stage_depth: Option<usize>,
    /// How many extra times `set -x` prints the first character of PS4. Each `eval`, trap or substitution
    /// adds one.
    pub trace_depth: u32,
    /// Whether the command's status is being tested, as after `if` or before `||`. A failure then triggers
    /// neither errexit nor the ERR trap.
    pub in_condition: bool,
    /// Whether an `eval` or `source` is running whose status is being tested. Errexit then does not apply even to a
    /// bad expansion.
    pub in_tested_eval: bool,
    /// Whether the `command` builtin is running, under which the errors that would end a POSIX shell do not.
    pub under_command: bool,
    /// Whether the shell is ending because a command failed under `set -e`.
    pub failed: bool,
    /// Whether the shell is ending because of an error in a function. FUNCNAME then stays set for the EXIT
    /// trap.
    pub died_in_function: bool,
    /// How many of the running functions and builtins were called with redirections.
    pub redirected_calls: u32,
    /// Whether the redirections being applied are a program's, which bash applies in the child process.
    pub redirects_for_child: bool,
    /// Whether a pipe or an enclosing compound command has redirected standard input. A background job then
    /// inherits it instead of reading `/dev/null`.
    pub stdin_redirected: bool,
    /// The current command, for BASH_COMMAND and for the message when a signal kills it.
    pub command: Option<Arc<ast::Command>>,
    /// PIPESTATUS.
    pub pipe_status: Vec<Status>,
    /// `$_`.
    pub last_argument: Vec<u8>,
    /// The embedder's callback, for as long as it wants to see each simple command.
    pub hook: Option<Arc<crate::state::CommandHook>>,
    /// The charge for a subshell's copy of `last_argument`, if that is large.
    pub _copied: Option<Arc<hermitsh_kernel::LastingCharge>>,
    /// The charge for the syntax tree of the command that was last read. Functions and jobs keep a clone of
    /// it.
    pub tree: Option<Arc<Charged<()>>>,
}

/// One shell or subshell. The fields after `outbox` pass values between the steps of one command, or are
/// caches.
pub struct Shell {
    pub p: Process,
    pub state: State,
    pub cx: Context,
    pub jobs: Jobs,
    pub outbox: Outbox,
    /// The name of the running builtin, which starts its messages. It is empty outside a builtin.
    pub builtin: &'static str,
    /// The expanded array literals among the arguments of `declare` or the like. Each comes with its
    /// argument's position, counted from the end, so that a leading `command` or `builtin` does not shift it.
    pub literals: Vec<(usize, Vec<ArrayItem>)>,
    /// The running command's arguments, after expansion, that the script wrote as `name[subscript]` or
    /// `name[subscript]=value` with unquoted brackets. Bash does not always expand the key of such an
    /// argument a second time.
    pub written_elements: Vec<Vec<u8>>,
    /// The descriptors of process substitutions, which close when their command ends.
    pub substitution_fds: Vec<u32>,
    /// The status of the latest command substitution in the current command. `x=$(false)` fails with it.
    pub substitution_status: Option<Status>,
    /// Each descriptor that the running commands have redirected, in order, with what it referred to before.
    pub saved_fds: Vec<(u32, Option<Descriptor>)>,
    /// Set by `exec` without a command, so that its redirections are not undone.
    pub keep_redirections: bool,
    /// A buffer that the fast path for assignments reuses.
    pub scratch: Vec<u8>,
    /// The stack of the arithmetic evaluator. A nested evaluation works above the operands of the outer one.
    pub operands: Vec<i64>,
    /// How many variables are being evaluated as expressions, one within another.
    pub arithmetic_depth: u32,
    /// The latest pattern of `=~`, whether it ignores case, and its compiled form.
    pub regex: Option<(Vec<u8>, bool, Arc<hermitsh_engines::regex::Regex>)>,
}

impl Shell {
    pub fn new(p: Process, state: State, cx: Context) -> Self {
        Self {
            p,
            state,
            cx,
            jobs: Jobs::default(),
            outbox: Outbox::default(),
            builtin: "",
            literals: Vec::new(),
            written_elements: Vec::new(),
            substitution_fds: Vec::new(),
            substitution_status: None,
            saved_fds: Vec::new(),
            keep_redirections: false,
            scratch: Vec::new(),
            operands: Vec::new(),
            arithmetic_depth: 0,
            regex: None,
        }
    }

    #[inline]
    pub fn meter(&self) -> &Meter {
        self.p.meter()
    }

    /// Whether an option of `set` or `shopt` is on.
    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.state.options.has(flag)
    }

    /// Whether an error in a special builtin, an assignment or an expansion ends the shell, as POSIX
    /// requires.
    pub fn is_strict(&self) -> bool {
        self.has(Flag::Posix) && !self.cx.under_command
    }

    /// Whether each job gets a process group, as after `set -m`. A subshell's children stay in its group.
    pub fn controls_jobs(&self) -> bool {
        self.has(Flag::Monitor) && !self.cx.inherited_monitor
    }

    /// Wraps a value for a shared table, and charges `bytes` for it.
    pub fn charged<T>(&self, value: T, bytes: usize) -> Result<Arc<Charged<T>>, Stop> {
        Charged::new(value, bytes, self.meter())
    }

    /// The aliases and options with which text is parsed now.
    pub fn syntax_options(&self) -> syntax::Options<'_> {
        let aliasing = self.has(Flag::ExpandAliases) && !self.state.aliases.is_empty();
        let aliases = aliasing.then_some(&self.state as &dyn syntax::Aliases);
        syntax::Options { aliases, extglob: self.has(Flag::ExtGlob), posix: self.has(Flag::Posix) }
    }

    /// Unwraps the result of parsing text that the script supplied as data. A syntax error is reported, and
    /// aborts the command.
    pub fn parsed<T>(&mut self, result: Result<T, syntax::Error>) -> Run<T> {
        result.map_err(|error| match error {
            syntax::Error::Syntax(error) => {
                error.diagnostics.iter().for_each(|diagnostic| self.complain(&[&diagnostic.message]));
                Flow::Abort
            }
            syntax::Error::TooDeep => self.meter().exceed(Limit::Depth).into(),
            syntax::Error::Stop(stop) => stop.into(),
        })
    }

    /// Counts one more level of function, `eval` or `source`, or stops the call at the depth limit. The
    /// caller must decrement `cx.depth` afterwards.
    pub fn enter_nested(&mut self) -> Run<()> {
        if self.cx.depth >= self.p.limits().depth {
            return Err(self.meter().exceed(Limit::Depth).into());
        }
        self.cx.depth += 1;
        Ok(())
    }
}
