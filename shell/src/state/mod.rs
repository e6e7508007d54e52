//! The shell's data: variables, options, traps, jobs and tables, each with the methods that need nothing
//! else.
//!
//! Nothing here knows a `Shell`, awaits or prints a message. Cloning a [`State`] is cheap, because the clones
//! share each table until one of them changes it.

mod display;
mod flow;
mod hook;
mod jobs;
mod number;
mod options;
mod tables;
mod target;
mod traps;
mod value;
mod variables;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use flow::{Flow, Run, recover};
use hermitsh_kernel::{Pid, Status};
pub use hook::CommandHook;
pub use jobs::{Coprocess, Job, Jobs, pipeline_status};
pub use number::{parse_number, plain_number, stack_position};
pub use options::{Family, Flag, Options};
use rpds::ListSync;
pub use tables::{Charged, Function, Hashed, Name, Parameters, Table};
pub use target::{
    MAX_REFERENCES, Selection, Subscript, Target, is_identifier, split_closed_by, split_reference,
};
pub use traps::{Action, Event, Traps};
pub use value::{ALIAS_BUCKETS, ArrayItem, BUCKETS, COMMAND_BUCKETS, Key, Value, bash_hash};
pub use variables::{Attributes, Lifetime, Scope, Var, Variables};

use crate::syntax;

/// Everything that a subshell inherits, and that a session keeps from one call to the next.
#[derive(Clone, Default)]
pub struct State {
    pub vars: Variables,
    pub options: Options,
    pub parameters: Parameters,
    pub functions: Table<Function>,
    pub aliases: Table<Vec<u8>>,
    /// The paths of the programs that have been found on PATH, as `hash` lists them.
    pub hashed: Table<Hashed>,
    /// The builtins that `enable -n` has turned off.
    pub disabled: Table<()>,
    /// What `complete` was given for each command, as it lists that.
    pub completions: Table<Vec<u8>>,
    pub traps: Traps,
    /// The logical working directory, whatever is assigned to PWD.
    pub cwd: Name,
    /// The directories that `pushd` has saved, the newest first.
    pub dirs: ListSync<Arc<Charged<Vec<u8>>>>,
    /// The soft and hard limits that `ulimit` has set, by option letter. They are shown and not enforced.
    pub ulimits: Arc<BTreeMap<u8, (u64, u64)>>,
    /// `$?`.
    pub status: Status,
    /// `$0`.
    pub zero: Name,
    /// `$$`, which does not change in a subshell.
    pub shell_pid: Pid,
    /// `$!`.
    pub last_job: Option<Pid>,
    pub generators: Generators,
    pub getopts: GetoptsCursor,
    /// Whether the shell is restricted, as after `set -r`. That cannot be undone.
    pub restricted: bool,
}

impl syntax::Aliases for State {
    fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.aliases.get(name).map(|text| &text[..])
    }
}

/// The state behind RANDOM, SECONDS and the other variables that are computed when they are read.
#[derive(Clone, Copy, Default)]
pub struct Generators {
    /// RANDOM's seed. It is `None` until RANDOM is first read or assigned, and again in a new subshell, so
    /// that a subshell does not repeat its parent's numbers.
    pub seed: Option<u32>,
    /// RANDOM's latest value. Bash never gives the same value twice in a row.
    pub last_random: u32,
    /// When the shell started, in seconds since the epoch.
    pub started: i64,
    /// When SECONDS was 0, in seconds since the epoch.
    pub seconds_base: i64,
    /// Whether SECONDS has been read. Until then, bash does not evaluate a value assigned to it as
    /// arithmetic.
    pub seconds_read: bool,
    /// A bit for each dynamic variable that has been unset, which makes its name an ordinary one.
    pub unset: u32,
    /// A bit for each dynamic variable that has been exported.
    pub exported: u32,
}

/// How many letters `getopts` has read of a word such as `-abc`. Assigning to OPTIND resets it.
#[derive(Clone, Copy, Default)]
pub struct GetoptsCursor(pub usize);

impl GetoptsCursor {
    pub fn is_within_word(self) -> bool {
        self.0 > 0
    }
}
