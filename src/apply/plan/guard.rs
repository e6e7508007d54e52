//! Which changes would alter git's settings, and so are left out unless granted.

use std::collections::HashSet;

use hermitsh_engines::git_files::program_lines;
use hermitsh_kernel::path;
use hermitsh_vfs::Contents;

use crate::Kind;
use crate::apply::host::Host;
use crate::apply::select::{Items, within};
use crate::guards::git_settings::{is_git_setting, operation_of};

/// A stopped rebase has about thirty files. One with more, or with a longer one, is not looked into.
const MOST_FILES: usize = 64;
const LONGEST_FILE: u64 = 16 << 20;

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

    /// Whether all that the sandbox did to a stopped rebase or series of picks brings in no program for git to run.
    fn is_harmless(&self, operation: &[u8]) -> bool {
        let is_new = |at: &[u8], text: &[u8]| {
            let old = self.host.read(at).ok().flatten().unwrap_or_default();
            let known = HashSet::<_>::from_iter(program_lines(path::basename(at), &old));
            program_lines(path::basename(at), text).any(|line| !known.contains(line))
        };
        within(self.items, operation).take(MOST_FILES + 1).enumerate().all(|(number, (at, item))| match item
            .node
            .as_ref()
            .map(|node| (node, node.kind, &node.contents))
        {
            _ if number == MOST_FILES => false,
            None => true,
            Some((node, Kind::Directory, _)) => {
                at == operation && node.origin.as_ref().is_none_or(|origin| origin == at)
            }
            Some((node, Kind::File, Contents::Bytes(data))) => {
                node.link.is_none()
                    && data.size() < LONGEST_FILE
                    && data.to_vec().is_ok_and(|text| !is_new(at, &text))
            }
            _ => false,
        })
    }

    fn is_setting(&self, at: &[u8], is_dir: bool) -> bool {
        !self.is_granted && is_git_setting(at, is_dir, |dir| self.has_head(dir))
    }

    /// Whether a path may not be changed. `is_dir` says that it is a directory before and after.
    pub fn forbids(&self, at: &[u8], is_dir: bool) -> bool {
        self.is_setting(at, is_dir)
            && !operation_of(at, is_dir, |dir| self.has_head(dir)).is_some_and(|dir| self.is_harmless(dir))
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
        [from, to]
            .into_iter()
            .all(|at| !self.is_setting(at, false) && (kind != Kind::Directory || !is_gits(at)))
    }
}
