//! The builtins: the commands that need the shell's state, and a few that are built in for speed.
//!
//! `table` lists them. Most only change state and queue output, and so are synchronous functions. Builtins
//! that share a function tell themselves apart by `Shell::builtin`.

mod aliases;
mod complete;
mod completion;
mod control;
mod declare;
mod directories;
mod flags;
mod getopts;
mod jobs;
mod lookup;
mod output;
mod read;
mod resources;
mod settings;
mod table;
mod test;
mod trap;
mod unset;

use hermitsh_kernel::{BoxFuture, Status};
pub use output::{echo_text, echo_words, is_echo_option};
use table::BUILTINS;

use crate::exec::Lookup;
use crate::shell::Shell;
use crate::state::{Flag, Flow, Run};

/// A builtin's arguments, without its name.
type Words = [Vec<u8>];

/// The status of a builtin that was called wrongly.
const MISUSE: Status = Status(2);

/// How a builtin is run.
enum Body {
    /// A synchronous function.
    Plain(fn(&mut Shell, &Words) -> Run),
    Async(for<'a> fn(&'a mut Shell, &'a Words) -> BoxFuture<'a, Run>),
    /// The builtin is useful only at a terminal, so it is refused as unsupported.
    Interactive,
}

pub struct Builtin {
    pub name: &'static str,
    /// Whether it is one of POSIX's special builtins, whose errors end the shell in POSIX mode.
    pub special: bool,
    /// The synopsis that follows the name, with its leading space.
    usage: &'static str,
    about: &'static str,
    body: Body,
}

/// The names of the builtins, sorted.
pub fn names() -> impl Iterator<Item = &'static str> {
    BUILTINS.iter().map(|builtin| builtin.name)
}

/// The builtin of this name, even if it is disabled.
fn builtin_named(name: &[u8]) -> Option<&'static Builtin> {
    // Comparing first letters spares most of the calls to memcmp.
    let first = *name.first()?;
    let start = BUILTINS.partition_point(|builtin| builtin.name.as_bytes()[0] < first);
    let mut candidates = BUILTINS[start..].iter().take_while(|builtin| builtin.name.as_bytes()[0] == first);
    candidates.find(|builtin| builtin.name.as_bytes() == name)
}

impl Shell {
    /// The builtin of this name, unless `enable -n` has disabled it.
    pub fn find_builtin(&self, name: &[u8]) -> Option<&'static Builtin> {
        builtin_named(name).filter(|_| !self.state.disabled.contains_key(name))
    }

    /// Runs a builtin and writes the output that it queued. `argv[0]` is its name.
    pub async fn run_builtin(
        &mut self,
        builtin: &'static Builtin,
        argv: Vec<Vec<u8>>,
        lookup: Lookup,
    ) -> Run {
        let outer = std::mem::replace(&mut self.builtin, builtin.name);
        let words = &argv[1..];
        let takes_options = !matches!(builtin.name, ":" | "true" | "false" | "echo" | "test" | "[");
        let mut result = match builtin.body {
            _ if takes_options && words.first().is_some_and(|first| first == b"--help") => {
                self.describe_builtin(builtin);
                Ok(MISUSE)
            }
            Body::Plain(run) => run(self, words),
            Body::Async(run) => run(self, words).await,
            Body::Interactive => Ok(self.unsupported("this interactive builtin")),
        };
        self.builtin = builtin.name;
        if let Err(errno) = self.flush().await {
            result = result.and(Ok(self.fail_with(b"write error", errno)));
        }
        self.builtin = outer;
        let runs_others = matches!(builtin.name, "." | "source" | "eval" | "shift" | "trap");
        match result {
            // In POSIX mode a special builtin that fails ends the shell, unless `command` ran it.
            Ok(status)
                if builtin.special
                    && !runs_others
                    && !status.is_success()
                    && self.has(Flag::Posix)
                    && lookup == Lookup::Anything =>
            {
                Err(Flow::Exit(status))
            }
            other => other,
        }
    }

    fn describe_builtin(&mut self, builtin: &Builtin) {
        self.println(format!("{0}: {0}{1}\n    {2}", builtin.name, builtin.usage, builtin.about));
    }

    /// Prints the running builtin's synopsis on standard error, and returns status 2.
    fn usage(&mut self) -> Status {
        let usage = builtin_named(self.builtin.as_bytes()).map_or("", |builtin| builtin.usage);
        self.print_to(2, format!("{0}: usage: {0}{usage}\n", self.builtin).into_bytes());
        MISUSE
    }

    /// Reports a wrong use of the running builtin, followed by its synopsis, and returns status 2.
    fn misuse(&mut self, parts: &[&[u8]]) -> Status {
        self.fail(parts);
        self.usage()
    }
}
