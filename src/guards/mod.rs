//! What scripts must not do to the host's files unless it is granted. The filesystem enforces it.
//!
//! - [`credentials`] says which files may not be read, or only with their secrets masked.
//! - [`git_settings`] says which paths tell the host's git to run programs.
//! - [`reserved`] has the names of hermitsh's own files on the host.
//!
//! None of this depends on a cargo feature. The host has a git of its own whether or not the sandbox does, and
//! another build of hermitsh may load the code that this one must not let a script write.

mod credentials;
pub(crate) mod git_settings;
#[cfg(unix)]
pub(crate) mod reserved;

use hermitsh_vfs::{Guards, Suspicion};

/// The guards of every sandbox.
pub(crate) struct HostGuards;

impl Guards for HostGuards {
    fn suspect(&self, path: &[u8]) -> Option<Suspicion> {
        credentials::suspect(path)
    }

    fn is_public(&self, name: &[u8]) -> bool {
        credentials::is_public(name)
    }

    fn mask(&self, contents: &mut [u8]) {
        credentials::mask(contents);
    }

    fn is_setting(&self, path: &[u8], is_dir: bool, has_file: &dyn Fn(&[u8]) -> bool) -> bool {
        let has_head = |dir: &[u8]| has_file(&hermitsh_vfs::path::join(dir, b"HEAD"));
        git_settings::is_git_setting(path, is_dir, has_head)
    }

    fn depends_on_contents(&self, path: &[u8], is_dir: bool, has_file: &dyn Fn(&[u8]) -> bool) -> bool {
        let has_head = |dir: &[u8]| has_file(&hermitsh_vfs::path::join(dir, b"HEAD"));
        git_settings::operation_of(path, is_dir, has_head).is_some()
    }
}
