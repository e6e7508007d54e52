//! Changing the tables of aliases, functions and remembered commands, and the directory stack. Each entry is
//! charged to the memory budget.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hermitsh_kernel::Status;

use super::Shell;
use crate::state::{Flag, Function, Hashed, Name, Run};
use crate::syntax::ast;

impl Shell {
    pub fn define_alias(&mut self, name: &[u8], text: &[u8]) -> Run<()> {
        let text = self.charged(text.to_vec(), name.len() + text.len() + 128)?;
        self.state.aliases.insert_mut(name.to_vec(), text);
        Ok(())
    }

    /// Defines a function from the command that was last read. `source` is its file, for BASH_SOURCE.
    pub fn define_function(
        &mut self,
        definition: &Arc<ast::Function>,
        source: Name,
        exported: bool,
    ) -> Run<()> {
        let (line, _tree) = (self.cx.line, self.cx.tree.clone());
        let definition = definition.clone();
        self.store_function(Function {
            definition,
            source,
            line,
            exported,
            readonly: false,
            traced: false,
            _tree,
        })
    }

    /// Adds a function to the table, in place of any of the same name.
    pub fn store_function(&mut self, function: Function) -> Run<()> {
        let name = function.definition.name.to_vec();
        let function = self.charged(function, name.len() + 128)?;
        self.state.functions.insert_mut(name, function);
        self.state.vars.forget_environment();
        Ok(())
    }

    /// Records where a program is, so that PATH is not searched for it again.
    pub fn remember_command(&mut self, name: &[u8], hashed: Hashed) -> Run<()> {
        let bytes = name.len() + hashed.path.len() + 128;
        let hashed = self.charged(hashed, bytes)?;
        self.state.hashed.insert_mut(name.to_vec(), hashed);
        Ok(())
    }

    /// Finds a program on PATH. If PATH is unset or empty, the working directory is searched.
    pub async fn search_path(&self, name: &[u8]) -> Option<Vec<u8>> {
        self.p.search_path(name, self.setting("PATH").unwrap_or_default()).await
    }

    /// Finds a program in the table of remembered commands, or else on PATH, and remembers it.
    pub async fn locate_command(&mut self, name: &[u8]) -> Run<Option<Vec<u8>>> {
        if let Some(hashed) = self.state.hashed.get(name).filter(|_| self.has(Flag::HashAll))
            && (!self.has(Flag::CheckHash) && !self.has(Flag::Posix)
                || self.p.stat(&hashed.path).await.is_ok())
        {
            hashed.hits.fetch_add(1, Relaxed);
            return Ok(Some(hashed.path.clone()));
        }
        let Some(path) = self.search_path(name).await else { return Ok(None) };
        if self.has(Flag::HashAll) && !name.contains(&b'/') {
            self.remember_command(name, Hashed { path: path.clone(), hits: 1.into() })?;
        }
        Ok(Some(path))
    }

    /// Makes `name` run `path`, as `hash -p` does. A restricted shell accepts only a name that is on PATH.
    pub async fn pin_command(&mut self, name: &[u8], path: &[u8]) -> Run {
        if self.forbids_path(path, ": restricted") {
            return Ok(Status::FAILURE);
        } else if self.state.restricted && self.search_path(path).await.is_none() {
            return Ok(self.fail(&[path, b": not found"]));
        }
        self.remember_command(name, Hashed { path: path.to_vec(), hits: 0.into() })?;
        Ok(Status::SUCCESS)
    }

    /// The working directory, followed by those that `pushd` has saved.
    pub fn directory_stack(&self) -> Vec<Vec<u8>> {
        self.meter().is_due(self.state.dirs.len());
        [self.state.cwd.to_vec()].into_iter().chain(self.state.dirs.iter().map(|dir| dir.to_vec())).collect()
    }

    /// Replaces the directories that `pushd` has saved.
    pub fn save_directories(&mut self, saved: &[Vec<u8>]) -> Run<()> {
        let held = saved.iter().map(|dir| self.charged(dir.clone(), dir.len()));
        self.state.dirs = held.collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Carries out `DIRSTACK[position]=dir`. Position 0, the working directory, cannot be changed in this
    /// way.
    pub(super) fn replace_saved_directory(&mut self, position: i64, dir: &[u8]) -> Run<()> {
        let mut stack = self.directory_stack();
        if let Some(slot) = usize::try_from(position).ok().and_then(|position| stack.get_mut(position)) {
            *slot = dir.to_vec();
        }
        self.save_directories(&stack[1..])
    }
}
