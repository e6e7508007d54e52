//! The restricted shell of `set -r` and `bash -r`. Each check answers true, having complained, if it forbids.

use super::Shell;
use crate::state::{Attributes, Run, Scope};

impl Shell {
    pub fn restrict(&mut self) -> Run<()> {
        self.state.restricted = true;
        for name in ["PATH", "SHELL", "ENV", "BASH_ENV", "HISTFILE"] {
            self.edit(name.as_bytes(), Scope::GLOBAL, |var| {
                var.attributes = var.attributes.with(Attributes::READONLY)
            })?;
        }
        Ok(())
    }

    /// Checks something that a restricted shell never does. `complaint` follows the running builtin's name.
    pub fn forbids(&mut self, complaint: &[&[u8]]) -> bool {
        self.state.restricted && !self.fail(complaint).is_success()
    }

    /// Checks the name of something to run, which in a restricted shell must be found through PATH.
    pub fn forbids_path(&mut self, path: &[u8], problem: &str) -> bool {
        self.state.restricted && path.contains(&b'/') && self.forbids(&[path, problem.as_bytes()])
    }
}
