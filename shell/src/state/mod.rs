//! The shell's data: variables, options, traps, jobs and tables, each with the methods that need nothing else.
//!
//! Nothing here knows a `Shell` or a process, awaits, or prints a message.

mod display;
mod flow;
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

/// What a session keeps from one call to the next.
#[derive(Clone, Default)]
pub struct State {
    pub vars: Variables,
    pub options: Options,
    pub parameters: Parameters,
    pub functions: Table<Function>,
    pub aliases: Table<Vec<u8>>,
    pub hashed: Table<Hashed>,
    pub disabled: Table<()>,
    pub traps: Traps,
    /// The logical working directory, whatever is assigned to PWD.
    pub cwd: Name,
    /// What `pushd` has saved, the newest first.
    pub dirs: ListSync<Arc<Charged<Vec<u8>>>>,
    pub ulimits: Arc<BTreeMap<u8, (u64, u64)>>,
    pub status: Status,
    pub zero: Name,
    pub shell_pid: Pid,
    pub last_job: Option<Pid>,
    pub generators: Generators,
    pub getopts: GetoptsCursor,
    /// After `set -r`, which cannot be undone.
    pub restricted: bool,
}

impl syntax::Aliases for State {
    fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.aliases.get(name).map(|text| &text[..])
    }
}

/// The state behind the dynamic variables.
#[derive(Clone, Copy, Default)]
pub struct Generators {
    /// `None` until RANDOM is first read or assigned, so that a subshell does not repeat its parent.
    pub seed: Option<u32>,
    pub last_random: u32,
    /// When the shell started, and when SECONDS was 0, in seconds since the epoch.
    pub started: i64,
    pub seconds_base: i64,
    /// Whether SECONDS has been read, which is when bash makes it an integer variable.
    pub seconds_read: bool,
    /// A bit for each of the dynamic variables that has been unset, and one for each that has been exported.
    pub unset: u32,
    pub exported: u32,
}

/// How many letters of the current word have been read. Assigning to OPTIND clears it.
#[derive(Clone, Copy, Default)]
pub struct GetoptsCursor(pub usize);

impl GetoptsCursor {
    pub fn is_within_word(self) -> bool {
        self.0 > 0
    }
}
