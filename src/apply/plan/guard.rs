//! Which changes would alter git's settings, and so are left out unless granted.

use hermitsh_kernel::path;

use crate::Kind;
use crate::apply::host::Host;
use crate::apply::select::Items;
use crate::guards::git_settings::is_git_setting;

#[derive(Clone, Copy)]
pub struct Guard<'a> {
    host: &'a Host,
    items: &'a Items,
    is_granted: bool,
}

impl<'a> Guard<'a> {
    pub fn new(host: &'a Host, items: &'a Items, is_granted: bool) -> Self {
        Self { host, items, is_granted }
    }

    /// Whether a directory has a `HEAD` on the host, or is to be given one of the host's by a move.
    fn has_head(&self, dir: &[u8]) -> bool {
        let head = path::join(dir, b"HEAD");
        self.items.get(&head).is_some_and(|item| item.origin().is_some())
            || self.host.kind(&head).is_ok_and(|kind| kind.is_some_and(|kind| kind != Kind::Directory))
    }

    /// Whether a path may not be changed. `is_dir` says that it is a directory before and after.
    pub fn forbids(&self, at: &[u8], is_dir: bool) -> bool {
        !self.is_granted && is_git_setting(at, is_dir, |dir| self.has_head(dir))
    }

    /// Whether an entry may be renamed. If not, it is copied and removed, and each path is checked separately.
    ///
    /// A directory takes along whatever it holds, so it is never renamed into or out of a git directory.
    pub fn allows_move(&self, from: &[u8], to: &[u8], kind: Kind) -> bool {
        let is_gits = |at: &[u8]| {
            let holds_settings =
                |dir| is_git_setting(&path::join(dir, b"config"), false, |dir| self.has_head(dir));
            is_git_setting(at, false, |_| false) || path::ancestors(at).chain([&b""[..]]).any(holds_settings)
        };
        [from, to].into_iter().all(|at| !self.forbids(at, false) && (kind != Kind::Directory || !is_gits(at)))
    }
}
