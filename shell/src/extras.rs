//! What just-bash's `exec` offers and bash's command line does not, for the npm package.

use std::sync::{Arc, Mutex};

use hermitsh_kernel::{Stop, lock};

use crate::shell::Shell;
use crate::state::Attributes;

/// Longer values are not reported: JavaScript has a longest string.
const LONGEST_VALUE: usize = 64 << 20;

/// Further inputs and results of one script.
#[derive(Default)]
pub struct Extras {
    /// Words for the end of the first command that runs, in whichever subshell.
    pub appended: Mutex<Vec<Vec<u8>>>,
    /// Builtins to disable, so that programs of their names run.
    pub disabled: Vec<String>,
    /// The scalar variables when the script ended, but for bash's own. A limit leaves this empty.
    pub variables: Mutex<Vec<(Vec<u8>, Vec<u8>)>>,
}

impl Extras {
    pub(crate) fn prepare(self: &Arc<Self>, shell: &mut Shell) -> Result<(), Stop> {
        shell.cx.extras = Some(self.clone());
        for name in self.disabled.iter().filter(|&name| crate::builtin_names().any(|own| own == name)) {
            shell.state.disabled.insert_mut(name.clone().into_bytes(), shell.charged((), 0)?);
        }
        Ok(())
    }

    pub(crate) fn conclude(&self, shell: &Shell) {
        let vars = &shell.state.vars;
        let is_bashs = |name: &[u8]| {
            name.starts_with(b"BASH") || matches!(name, b"_" | b"EUID" | b"PPID" | b"SHELLOPTS" | b"UID")
        };
        let scalar = |name: &[u8]| {
            let var = vars.get(name).filter(|var| !var.value.is_array() && !var.is(Attributes::NAMEREF))?;
            Some((
                name.to_vec(),
                var.text().filter(|text| text.len() <= LONGEST_VALUE && !is_bashs(name))?.to_vec(),
            ))
        };
        *lock(&self.variables) = vars.names().iter().filter_map(|name| scalar(name)).collect();
    }
}
