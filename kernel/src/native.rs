//! Files that only the host can run, such as what a compiler made. The layer above supplies the way to run them.

use std::sync::Arc;

use bstr::ByteSlice;

use crate::{Command, Kind, Metadata, Notice, NoticeKind, Obstacle, Process, path};

/// Runs files as the host would, in a jail.
pub trait NativePrograms: Send + Sync {
    /// The command that runs the file at `path`, if that is granted. Its name is the path.
    ///
    /// `leads_to` has the names of the links and the program that the file or its interpreter leads to.
    fn command(&self, path: &[u8], leads_to: &[Vec<u8>]) -> Option<Arc<dyn Command>>;

    /// Whether a jailed program would find a file at this absolute path, where the sandbox has none.
    fn has(&self, path: &[u8]) -> bool;

    /// Whether the sandbox's command with this name is one of these programs.
    fn is_jailed(&self, name: &str) -> bool;

    /// What is granted, in a sentence for a model.
    fn summary(&self) -> String;
}

impl Process {
    /// If `link` was made outside the sandbox and leads to one of the system's programs, the names on the way there,
    /// and the path at which it ends.
    ///
    /// A virtual environment's `python` is such a link, and works only when the real program is run by that path.
    async fn way_to_host(&self, link: &[u8]) -> Option<(Vec<Vec<u8>>, Vec<u8>)> {
        let mut target = self.fs().read_link(link).await.ok()?;
        let is_own = matches!(self.fs().look_up(link, true).await, Ok(Ok(found)) if found.owner != 0);
        if is_own || !self.fs().is_foreign_link(link).await {
            return None;
        }
        let (mut at, mut names, mut is_absolute) =
            (link.to_vec(), vec![path::basename(link).to_vec()], false);
        loop {
            names.push(path::basename(&target).into());
            is_absolute |= target.starts_with(b"/");
            at = if target.starts_with(b"/") { target } else { path::join(path::dirname(&at), &target) };
            match self.fs().read_link(&at).await {
                Ok(next) if names.len() <= path::MAX_LINKS => target = next,
                _ => return is_absolute.then_some((names, at)),
            }
        }
    }

    /// Describes a link to a program that only the jail has as an executable file, so that `test -x` and a search of
    /// the PATH find it.
    pub(crate) async fn describe_link_to_host(&self, link: &[u8]) -> Option<Metadata> {
        let (native, (names, program)) = (self.system().native.as_ref()?, self.way_to_host(link).await?);
        native.command(link, &names).filter(|_| native.has(&program))?;
        let mut metadata = self.fs().look_up(link, false).await.ok()?.ok()?;
        (metadata.kind, metadata.mode, metadata.owner) = (Kind::File, 0o755, 0);
        Some(metadata)
    }

    /// The command that runs `asked` in the jail because `path`, which is that file or its interpreter, is a program of
    /// the host or a link to one.
    pub(crate) async fn native_for(&self, asked: &[u8], path: &[u8]) -> Option<Arc<dyn Command>> {
        let native = self.system().native.as_ref()?;
        match self.lstat(path).await {
            Ok(found) if found.is_symlink() => native.command(asked, &self.way_to_host(path).await?.0),
            Err(_) if path.starts_with(b"/") && native.has(path) => native.command(asked, &[]),
            _ => None,
        }
    }

    /// Leaves the notice that a file is a native program.
    pub(crate) fn notice_native(&self, path: &[u8]) {
        let message = format!("{}: native programs cannot run in the sandbox", path.as_bstr());
        let notice = Notice::new(NoticeKind::Unsupported, message);
        self.notice(self.system().advised(notice, Obstacle::NativeProgram));
    }

    /// Leaves that notice for a link that leads nowhere because the program that it names is the host's.
    pub(crate) async fn notice_link_to_host(&self, link: &[u8]) -> bool {
        let is_one = self.way_to_host(link).await.is_some();
        if is_one {
            self.notice_native(link);
        }
        is_one
    }
}
