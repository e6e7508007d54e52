//! The state of one shell, and how a subshell copies it.

mod dynamic;
mod environment;
mod report;
mod restricted;
mod tables;
mod variables;

use std::sync::Arc;

use hermitsh_kernel::{Limit, Meter, Process, Status, Stop};
use report::Outbox;
use rpds::ListSync;

use crate::state::{ArrayItem, Charged, Flag, Flow, Jobs, Name, Parameters, Run, State};
use crate::syntax::{self, ast};

/// A running function or sourced file.
pub struct Frame {
    pub name: Name,
    pub source: Name,
    pub call_line: u32,
    pub arguments: Parameters,
}

/// Where the shell's own script comes from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    String,
    File,
    Stdin,
    /// There is no script: a builtin is standing in for the program of its name.
    Program,
}

/// Where in the script the shell is. A subshell starts from a copy.
#[derive(Clone, Default)]
pub struct Context {
    pub origin: Origin,
    pub line: u32,
    pub frames: ListSync<Frame>,
    /// How many functions, evals and sourced files are running.
    pub depth: usize,
    pub loops: u32,
    pub is_session: bool,
    pub in_subshell: bool,
    /// BASH_SUBSHELL.
    pub subshells: u32,
    /// The shell is a simple command of a pipeline, or a background one.
    pub is_stage: bool,
    /// How many times `set -x` repeats the first character of PS4, less one.
    pub indirection: u32,
    /// In a condition, where failure neither exits nor runs the ERR trap.
    pub tested: bool,
    /// Within `command`, where the errors that would end a POSIX shell do not.
    pub shielded: bool,
    /// The shell is ending because a command failed under `set -e`.
    pub failed: bool,
    /// The shell is ending because of an error in a function, after which FUNCNAME stays set for the EXIT trap.
    pub died_in_function: bool,
    /// How many of the functions and builtins that are running were called with redirections.
    pub redirected_calls: u32,
    /// Loops and the like have had their standard input redirected, so jobs keep it.
    pub stdin_redirected: bool,
    pub command: Option<Arc<ast::Command>>,
    pub pipe_status: Vec<Status>,
    pub last_argument: Vec<u8>,
    /// Set while there may be words to add to the first command that runs.
    pub extras: Option<Arc<crate::Extras>>,
    /// Pays for a subshell's copy of that.
    pub _copied: Option<Arc<hermitsh_kernel::LastingCharge>>,
    /// Pays for the syntax tree of the command that was last read.
    pub tree: Option<Arc<Charged<()>>>,
}

pub struct Shell {
    pub p: Process,
    pub state: State,
    pub cx: Context,
    pub jobs: Jobs,
    pub outbox: Outbox,
    /// The builtin that is running, whose name starts its messages.
    pub builtin: &'static str,
    /// The array literals among a declaration's arguments, by their distance from the last argument.
    pub literals: Vec<(usize, Vec<ArrayItem>)>,
    /// The running command's arguments that the script wrote as `name[subscript]` or `name[subscript]=value`
    /// with unquoted brackets, as they are after expansion.
    pub written_elements: Vec<Vec<u8>>,
    /// The descriptors of process substitutions, which close when their command ends.
    pub substitution_fds: Vec<u32>,
    /// The status of the last command substitution of the command that is being expanded.
    pub substitution_status: Option<Status>,
    /// `exec` has asked that its redirections last.
    pub keep_redirections: bool,
    /// A buffer that short assignments reuse.
    pub scratch: Vec<u8>,
    pub operands: Vec<i64>,
    pub arithmetic_depth: u32,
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

    #[inline]
    pub fn has(&self, flag: Flag) -> bool {
        self.state.options.has(flag)
    }

    /// Whether an error in a special builtin or an assignment ends the shell, as POSIX has it.
    pub fn is_strict(&self) -> bool {
        self.has(Flag::Posix) && !self.cx.shielded
    }

    pub fn charged<T>(&self, value: T, bytes: usize) -> Result<Arc<Charged<T>>, Stop> {
        Charged::new(value, bytes, self.meter())
    }

    pub fn syntax_options(&self) -> syntax::Options<'_> {
        let aliasing = self.has(Flag::ExpandAliases) && !self.state.aliases.is_empty();
        let aliases = aliasing.then_some(&self.state as &dyn syntax::Aliases);
        syntax::Options { aliases, extglob: self.has(Flag::ExtGlob), posix: self.has(Flag::Posix) }
    }

    /// Takes the result of parsing something that a script supplied as data.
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

    /// Counts one more level of function, `eval` or `source`. The caller takes it off again.
    pub fn deepen(&mut self) -> Run<()> {
        if self.cx.depth >= self.p.limits().depth {
            return Err(self.meter().exceed(Limit::Depth).into());
        }
        self.cx.depth += 1;
        Ok(())
    }
}
