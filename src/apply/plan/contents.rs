//! Planning the contents, mode and time of an entry that both sides have.

use std::collections::BTreeMap;

use hermitsh_engines::merge::three_way;
use hermitsh_kernel::path;
use hermitsh_vfs::{Base, Contents, Node, Version};

use super::{Mode, Planner, Put};
use crate::apply::host::Source;
use crate::apply::transaction::Failure;
use crate::{Kind, Side, Stat};

/// The largest text that is merged.
const LARGEST_MERGED: u64 = 64 << 20;
/// Change times are coarse, so a file up to this size is compared with its base even if its version is the same.
const LARGEST_ALWAYS_COMPARED: u64 = 1 << 20;

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;

/// The bits that a script may not give to something on the host.
fn forbidden_bits(kind: Kind) -> u32 {
    if kind == Kind::Directory { SET_USER_ID } else { SET_USER_ID | SET_GROUP_ID }
}

/// Whether a node has the default mode of a new file, in which case only its executable bit means anything.
fn has_default_mode(node: &Node) -> bool {
    !node.marks.has_chosen_mode && matches!(node.mode, 0o644 | 0o755)
}

/// The mode of something that the host does not have yet.
pub fn new_mode(node: &Node) -> Mode {
    let bits = node.mode & !forbidden_bits(node.kind);
    match bits {
        _ if has_default_mode(node) => Mode::Masked(bits | 0o022),
        // Only `chmod` gives more than the sandbox's umask allows.
        _ if bits & !0o755 != 0 => Mode::Exact(bits),
        _ => Mode::Masked(bits),
    }
}

/// The host's mode, with the bits that the sandbox changed.
fn merged_mode(node: &Node, base: Option<&Base>, host: u32) -> u32 {
    let base = base.map_or(host, |base| base.mode);
    let changed = match node.mode ^ base {
        _ if node.kind == Kind::Symlink => 0,
        // It was written anew, and an edit keeps the mode.
        differing if has_default_mode(node) && differing & 0o100 != 0 && node.kind == Kind::File => {
            return if node.mode & 0o100 != 0 { host | (host & 0o444) >> 2 } else { host & !0o111 };
        }
        _ if has_default_mode(node) => 0,
        differing => differing,
    };
    host & !changed | node.mode & changed & !forbidden_bits(node.kind)
}

impl Planner<'_> {
    pub(super) fn source_of(&self, node: &Node) -> Result<Source, Failure> {
        Ok(match &node.contents {
            Contents::Bytes(data) => Source::Data(data.clone()),
            Contents::Reference(at, version) => {
                let missing = || std::io::Error::other(format!("{} is no longer mounted", super::shown(at)));
                let (mount, backend) = self.snapshot.tree.overlay_at(at).ok_or_else(missing)?;
                let path = path::strip(at, mount).unwrap_or_default().to_vec();
                Source::Reference { backend: backend.clone(), path, version: *version }
            }
            Contents::None => Source::bytes(b""),
        })
    }

    /// Whether the host's entry at `at` still holds what `base` did.
    pub(super) fn holds_base(&self, at: &[u8], stat: &Stat, base: &Base) -> Result<bool, Failure> {
        let is_same_version = base.version.is_still(&Version::of(stat));
        let Some(theirs) = self.host.contents(at)?.filter(|_| stat.kind == base.kind) else {
            return Ok(stat.kind == base.kind);
        };
        let compared = match (&base.contents, base.digest) {
            _ if base.version == Version::of(stat) && stat.size > LARGEST_ALWAYS_COMPARED => return Ok(true),
            (Some(contents), _) => theirs.equals(&Source::Data(contents.clone())),
            (None, Some(digest)) if stat.size == base.version.size => {
                theirs.digest().map(|now| now == digest)
            }
            (None, _) => Ok(is_same_version),
        };
        match compared {
            Err(Failure::Io(error)) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                Ok(is_same_version)
            }
            other => other,
        }
    }

    /// Merges the sandbox's edit with the host's file at `old`. Returns the contents to write, or `None` if the host's
    /// file stays as it is.
    fn reconcile(
        &mut self,
        put: &mut Put,
        node: &Node,
        base: Option<&Base>,
        old: &[u8],
    ) -> Result<Option<Source>, Failure> {
        let raced = || Failure::Raced(old.to_vec());
        let (stat, theirs) = self.host.stat(old)?.zip(self.host.contents(old)?).ok_or_else(raced)?;
        let ours = self.source_of(node)?;
        if self.repositories.is_object(&put.path) && base.is_none() || ours.equals(&theirs)? {
            return Ok(None);
        }
        // Adding to the end of a file overwrites nothing, whatever the sandbox has read of it.
        let is_blind = base.is_some_and(|base| base.is_unseen)
            && !match (base.and_then(|base| base.contents.clone()), &ours) {
                (Some(old), Source::Data(new)) => Source::Data(old).is_start_of(new)?,
                _ => false,
            };
        let reason = match base {
            None => "both sides have put something here",
            Some(_) if is_blind => "the host changed it after the sandbox last read it",
            Some(base) if self.holds_base(old, &stat, base)? => return Ok(Some(ours)),
            Some(Base { contents: Some(base), kind: Kind::File, .. })
                if base.size().max(ours.size()).max(theirs.size()) <= LARGEST_MERGED
                    && !self.repositories.holds(&put.path) =>
            {
                let (base, ours, theirs) = (base.to_vec()?, ours.to_vec()?, theirs.to_vec()?);
                let merged = three_way(&base, &ours, &theirs, None).or_else(|| {
                    three_way(&base, &ours, &theirs, Some(Side::Ours))?;
                    three_way(
                        &base,
                        &ours,
                        &theirs,
                        Some(self.conflict(&put.path, "both sides have changed the same lines")),
                    )
                });
                if let Some(merged) = merged {
                    put.is_merged = merged != ours && merged != theirs;
                    return Ok((merged != theirs).then(|| Source::bytes(&merged)));
                }
                "both sides have changed it, and it is not text"
            }
            Some(_) => "both sides have changed it",
        };
        Ok((self.conflict(&put.path, reason) == Side::Ours).then_some(ours))
    }

    /// Plans a new file that takes the place of the host's at `old`, which moves elsewhere.
    pub(super) fn plan_replacement(
        &mut self,
        put: &mut Put,
        node: &Node,
        base: &Base,
        old: &[u8],
    ) -> Result<(), Failure> {
        let theirs = self.host.contents(old)?;
        put.contents =
            if node.holds(base) { theirs } else { self.reconcile(put, node, Some(base), old)?.or(theirs) };
        put.successor_of = Some(old.to_vec());
        let mode = self.host.stat(old)?.map_or(base.mode, |stat| stat.mode);
        put.mode = Mode::Exact(merged_mode(node, Some(base), mode) & !forbidden_bits(node.kind));
        Ok(())
    }

    /// Plans what changes in the host's entry at `old`, which is of the node's kind.
    pub(super) fn update(
        &mut self,
        put: &mut Put,
        node: &Node,
        base: Option<&Base>,
        old: &[u8],
        stat: &Stat,
    ) -> Result<(), Failure> {
        let is_edited =
            matches!(node.kind, Kind::File | Kind::Symlink) && !base.is_some_and(|base| node.holds(base));
        if is_edited {
            put.contents = self.reconcile(put, node, base, old)?;
            self.check_link(put)?;
        }
        let mode = merged_mode(node, base, stat.mode);
        put.mode = Mode::Exact(if put.contents.is_some() { mode & !SET_USER_ID } else { mode });
        // What is written has the time of the apply, so that `make` finds it newer than what was built meanwhile.
        let is_touched = !is_edited
            && base.is_some_and(|base| base.version.modified == stat.modified)
            && (node.kind != Kind::Directory
                || old == put.path && node.origin.is_some() && !put.is_moved && mode == stat.mode)
            && !self.repositories.holds(&put.path);
        let is_set = is_touched
            || node.marks.has_chosen_time && !put.is_merged && (put.contents.is_some() || !is_edited);
        put.time =
            Some(node.modified()).filter(|&time| is_set && (time != stat.modified || put.contents.is_some()));

        let is_changed = put.contents.is_some() || put.time.is_some() || mode != stat.mode;
        if node.kind == Kind::File && stat.links > 1 && is_changed {
            let is_same_file = node.origin.as_deref() == Some(old) && !node.marks.is_replacement;
            put.other_names = if is_same_file { self.other_names(old, stat)? } else { Vec::new() };
            if put.other_names.is_empty() && put.contents.is_none() {
                put.contents = self.host.contents(old)?;
                put.time = put.time.or(Some(stat.modified));
            }
        }
        Ok(())
    }

    /// The other hard links of a host file, if it may be written in place. Empty if it must be replaced by a copy
    /// instead, as when a link lies outside the directory, in a package manager's store for example.
    fn other_names(&mut self, old: &[u8], stat: &Stat) -> Result<Vec<Vec<u8>>, Failure> {
        if self.names.is_none() {
            let (mut names, mut pending) = (BTreeMap::<_, Vec<_>>::new(), vec![Vec::new()]);
            while let Some(dir) = pending.pop() {
                for (name, found) in self.host.root.entries(&dir).unwrap_or_default() {
                    match found {
                        Stat { kind: Kind::Directory, .. } => pending.push(path::join(&dir, &name)),
                        Stat { links: 2.., id: Some(id), .. } => {
                            names.entry(id).or_default().push(path::join(&dir, &name))
                        }
                        _ => {}
                    }
                }
            }
            self.names = Some(names);
        }
        let names = self.names.as_ref().and_then(|names| names.get(&stat.id?)).map_or(&[][..], |names| names);
        let others: Vec<_> = names.iter().filter(|name| *name != old).cloned().collect();
        let is_free = |name: &Vec<u8>| {
            !self.items.contains_key(name)
                && !self.guard.forbids(name, false)
                && !self.repositories.holds(name)
        };
        Ok(if names.len() == stat.links as usize && others.iter().all(is_free) { others } else { Vec::new() })
    }
}
