//! The bash interpreter of hermitsh.
//!
//! `syntax` turns text into a tree one command at a time, `exec` walks it, `expand` turns its words into
//! fields, and `builtins` are the commands that need the shell's state. A subshell is a copy of the `Shell`
//! that shares all tables until it writes to one, running as a process of its own.

mod arithmetic;
mod builtins;
mod exec;
mod expand;
mod extras;
mod flow;
mod invocation;
mod options;
mod programs;
mod report;
mod restricted;
mod script;
mod shell;
pub mod syntax;
mod vars;

pub use builtins::names as builtin_names;
pub use extras::Extras;
pub use programs::tools;
pub use script::{SavedShell, Script, ScriptText, is_complete};
