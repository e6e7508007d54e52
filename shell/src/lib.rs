//! The bash interpreter of hermitsh.
//!
//! The modules are layers. Each uses only those that come before it in this list:
//!
//! 1. `syntax` turns text into a tree, one command at a time, and prints a tree as text.
//! 2. `state` is plain data: variables, options, traps, jobs, functions and aliases.
//! 3. `shell` joins that data to a process as a `Shell`, and queues the shell's messages.
//! 4. `expand` turns words into fields. Arithmetic and assignment are here too, because a subscript is arithmetic,
//!    and arithmetic both assigns and expands.
//! 5. `exec` walks the tree and runs its commands.
//! 6. `builtins` are the commands that need the shell's state.
//! 7. `script` is how the library starts a shell, and `programs` are `bash`, `test` and the other files in `/usr/bin`.
//!
//! Each layer adds its own methods to `Shell`. The language is recursive, so four of them are called from the layer
//! below: `expand` runs a substitution through `command_output` and `process_substitution`, and `exec` reaches the
//! builtins through `find_builtin` and `run_builtin`. `tests/layers.rs` fails on any other upward import or call.
//!
//! A subshell is a copy of the `Shell` that runs as a process of its own. It shares each table with its parent until
//! one of them writes to it.

mod builtins;
mod exec;
mod expand;
mod programs;
mod script;
mod shell;
mod state;
mod syntax;

pub use builtins::names as builtin_names;
pub use programs::tools;
pub use script::{FinalVariables, SavedShell, Script, ScriptText, is_complete};
pub use state::CommandHook;
