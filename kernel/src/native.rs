//! Files that only the host can run, such as what a compiler made. The layer above supplies the way to run them.

use std::sync::Arc;

use crate::{Command, Process};

/// Runs files as the host would, in a jail.
pub trait NativePrograms: Send + Sync {
    /// The command that runs the file at `path`, if that is granted. Its name is the path.
    ///
    /// `leads_to` is the name of the sandbox's command that the file is a link to, if it is one.
    fn command(&self, path: &[u8], leads_to: Option<&str>) -> Option<Arc<dyn Command>>;

    /// Whether a jailed program would find a file at this absolute path, where the sandbox has none.
    fn has(&self, path: &[u8]) -> bool;

    /// Whether the sandbox's command with this name is one of these programs.
    fn is_jailed(&self, name: &str) -> bool;

    /// What is granted, in a sentence for a model.
    fn summary(&self) -> String;
}

impl Process {
    /// The command that runs `asked` natively because `path`, which is that file or its interpreter, leads to a program
    /// of the host. A virtual environment's `python` is such a link, and only works when it is run by its own path.
    pub(crate) async fn native_for(&self, asked: &[u8], path: &[u8]) -> Option<Arc<dyn Command>> {
        let native = self.system().native.as_ref()?;
        match (self.lstat(path).await, self.stat(path).await) {
            (Err(_), _) if path.starts_with(b"/") && native.has(path) => native.command(asked, None),
            (Ok(link), Err(_)) if link.is_symlink() && self.fs().is_foreign_link(path).await => {
                native.command(asked, None)
            }
            (Ok(link), Ok(target))
                if link.is_symlink() && target.owner == 0 && self.fs().is_foreign_link(path).await =>
            {
                let target = self.fs().canonicalize(path).await.ok()?;
                native.command(asked, str::from_utf8(crate::path::basename(&target)).ok())
            }
            _ => None,
        }
    }
}
