//! The restricted shell of `set -r` and `bash -r`. It imitates bash, and is no part of the sandbox's own
//! protection.

use super::Shell;
use crate::state::{Attributes, Run, Scope};

impl Shell {
    /// Makes the shell restricted, and makes PATH and the other variables that choose what runs readonly.
    pub fn restrict(&mut self) -> Run<()> {
        self.state.restricted = true;
        for name in ["PATH", "SHELL", "ENV", "BASH_ENV", "HISTFILE"] {
            self.edit(name.as_bytes(), Scope::GLOBAL, |var| {
                var.attributes = var.attributes.with(Attributes::READONLY)
            })?;
        }
        Ok(())
    }

    /// Returns whether the shell is restricted, and if so reports `complaint` as the running builtin's error.
    pub fn forbids(&mut self, complaint: &[&[u8]]) -> bool {
        self.state.restricted && !self.fail(complaint).is_success()
    }

    /// Returns whether the shell is restricted and `path` has a slash, and if so reports the path and
    /// `problem`.
    pub fn forbids_path(&mut self, path: &[u8], problem: &str) -> bool {
        self.state.restricted && path.contains(&b'/') && self.forbids(&[path, problem.as_bytes()])
    }
}
