//! References, which change only if the host still has the value that the sandbox started from.

use std::collections::{BTreeMap, BTreeSet};

use hermitsh_engines::git_files::packed_refs;
use hermitsh_kernel::path;

use super::{Edited, Merger, RefChange, name_in};
use crate::apply::transaction::Failure;
use crate::apply::{is_within, shown};
use crate::{Kind, Side};

/// A `packed-refs` file: each reference's line, with the line of its peeled value if it has one.
#[derive(Default)]
struct Packed<'a> {
    header: &'a [u8],
    lines: BTreeMap<&'a [u8], &'a [u8]>,
}

impl<'a> Packed<'a> {
    fn parse(file: &'a [u8]) -> Self {
        let mut packed = Self::default();
        for record in packed_refs(file) {
            if record.is_header() {
                packed.header = record.text;
            }
            packed.lines.extend(record.reference().map(|(name, _)| (name, record.text)));
        }
        packed
    }

    /// A reference's value, which is empty if it has none.
    fn value(&self, name: &[u8]) -> &'a [u8] {
        self.lines.get(name).and_then(|line| line.split(|&byte| byte == b' ').next()).unwrap_or_default()
    }

    fn to_vec(&self) -> Vec<u8> {
        [self.header].into_iter().chain(self.lines.values().copied()).collect::<Vec<_>>().concat()
    }

    /// The names whose values differ in the two.
    fn differing(&self, other: &Self) -> BTreeSet<&'a [u8]> {
        let names = self.lines.keys().chain(other.lines.keys());
        names.copied().filter(|name| self.value(name) != other.value(name)).collect()
    }
}

/// The host's `packed-refs` with the sandbox's changes, unless both have changed one reference.
pub fn merge_packed(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let [base, ours, mut merged] = [base, ours, theirs].map(Packed::parse);
    for name in base.differing(&ours) {
        if merged.value(name) != base.value(name) && merged.value(name) != ours.value(name) {
            return None;
        }
        merged.lines.remove(name);
        merged.lines.extend(ours.lines.get_key_value(name));
    }
    Some(merged.to_vec())
}

/// A reference's value for a message.
pub fn brief(value: &[u8]) -> String {
    match value.strip_prefix(b"ref:") {
        Some(name) => shown(name.trim_ascii().strip_prefix(b"refs/heads/").unwrap_or(name.trim_ascii())),
        None if value.is_empty() => "nothing".into(),
        None => shown(&value[..value.len().min(7)]),
    }
}

fn is_value(text: &[u8]) -> bool {
    text.starts_with(b"ref: refs/") || matches!(text.len(), 40 | 64) && text.iter().all(u8::is_ascii_hexdigit)
}

fn trimmed(file: Option<Vec<u8>>) -> Option<Vec<u8>> {
    file.map(|file| file.trim_ascii().to_vec())
}

impl Merger<'_> {
    /// Whether the edits damage references in a way that git's own commands never do: by writing an invalid value, or
    /// by deleting the branch that `HEAD` names.
    pub(super) fn spoils_refs(&self) -> Result<bool, Failure> {
        for name in self.names(b"refs").into_iter().chain([b"HEAD".to_vec()]) {
            if let Some(Edited { base: Some(_), ours: Some(ours), .. }) = self.edited(&name)?
                && !is_value(ours.trim_ascii())
            {
                return Ok(true);
            }
        }
        let head = match self.edited(b"HEAD")? {
            Some(edited) => edited.ours,
            None => self.host.read(&path::join(&self.repository.old_dir, b"HEAD"))?,
        };
        let Some(branch) = head.as_deref().and_then(|head| Some(head.strip_prefix(b"ref:")?.trim_ascii()))
        else {
            return Ok(false);
        };
        let is_unpacked = |Edited { base, ours, .. }| {
            let has =
                |file: Option<Vec<u8>>| !Packed::parse(&file.unwrap_or_default()).value(branch).is_empty();
            has(base) && !has(ours)
        };
        let is_deleted = match self.edited(branch)? {
            Some(loose) => loose.ours.is_none(),
            None => !self.is_loose(branch) && self.edited(b"packed-refs")?.is_some_and(is_unpacked),
        };
        // `git branch -D` removes the log too. If the host has switched to that branch since, it is a conflict.
        Ok(is_deleted && self.edited(&[b"logs/", branch].concat())?.is_none_or(|log| log.ours.is_some()))
    }

    /// Whether the sandbox wrote a file for a reference. One that was deleted and made again with its old value has
    /// left `packed-refs`, though its file does not count as edited.
    fn is_loose(&self, name: &[u8]) -> bool {
        let node = self.items.get(&self.paths(name)[0]).and_then(|item| item.node.as_ref());
        node.is_some_and(|node| node.kind == Kind::File)
    }

    /// The names of the host's loose references.
    fn loose_names(&self) -> Result<Vec<Vec<u8>>, Failure> {
        let mut names = Vec::new();
        for at in self.host.walk(&path::join(&self.repository.old_dir, b"refs"))? {
            if !at.ends_with(b".lock") && !self.host.is_dir(&at)? {
                names.extend(name_in(&at, &self.repository.old_dir).map(<[u8]>::to_vec));
            }
        }
        Ok(names)
    }

    /// Merges every reference. Returns the names of those for which the host's value won a conflict.
    pub(super) fn merge_refs(&mut self) -> Result<BTreeSet<Vec<u8>>, Failure> {
        let edited = self.edited(b"packed-refs")?.map_or([None, None], |edited| [edited.base, edited.ours]);
        let [base_packed, our_packed] =
            edited.each_ref().map(|file| Packed::parse(file.as_deref().unwrap_or_default()));
        let mut names = self.names(b"refs");
        names.extend(base_packed.differing(&our_packed).into_iter().map(<[u8]>::to_vec));
        names.insert(b"HEAD".to_vec());
        names.retain(|name| {
            name == b"HEAD" || name.starts_with(b"refs/") && path::normalize(b"/", name)[1..] == name[..]
        });
        if edited.iter().any(Option::is_some) {
            self.keep_theirs(b"packed-refs");
        }

        let mut wanted = Vec::new();
        for name in names {
            let Edited { base, ours, is_blind } = match self.edited(&name)? {
                Some(loose) => loose,
                None if base_packed.value(&name) != our_packed.value(&name) && !self.is_loose(&name) => {
                    Edited { base: None, ours: None, is_blind: false }
                }
                None => continue,
            };
            let base = trimmed(base).unwrap_or_else(|| base_packed.value(&name).to_vec());
            let base = if is_blind { b"unknown".to_vec() } else { base };
            let ours = trimmed(ours).unwrap_or_else(|| our_packed.value(&name).to_vec());
            self.keep_theirs(&name);
            wanted.extend((base != ours).then_some((name, base, ours)));
        }
        let mut lost = BTreeSet::new();
        if wanted.is_empty() {
            return Ok(lost);
        }

        // Loose references are read first, since git packs one before it removes its file.
        let mut loose = BTreeMap::new();
        for name in self.loose_names()?.into_iter().chain([b"HEAD".to_vec()]) {
            loose.extend(
                trimmed(self.host.read(&path::join(&self.repository.old_dir, &name))?)
                    .map(|value| (name, value)),
            );
        }
        let file = self.theirs(b"packed-refs")?.unwrap_or_default();
        let mut packed = Packed::parse(&file);
        let mut theirs: BTreeMap<_, _> =
            packed.lines.keys().map(|name| (name.to_vec(), packed.value(name).to_vec())).collect();
        theirs.extend(loose);
        self.repository.tips = theirs.values().cloned().collect();

        let deleted: BTreeSet<_> =
            wanted.iter().filter(|(.., ours)| ours.is_empty()).map(|(name, ..)| name.clone()).collect();
        let head = match wanted.iter().find(|(name, ..)| name == b"HEAD") {
            Some((.., ours)) => Some(ours.clone()),
            None => theirs.get(&b"HEAD"[..]).cloned(),
        };
        let mut is_repacked = false;
        for (name, base, ours) in wanted {
            let old = theirs.get(&name).cloned().unwrap_or_default();
            let is_in_the_way =
                |other: &&Vec<u8>| **other != name && (is_within(other, &name) || is_within(&name, other));
            let obstacle = theirs
                .keys()
                .filter(|_| !ours.is_empty())
                .filter(is_in_the_way)
                .find(|other| !deleted.contains(*other));
            let is_checked_out = head.as_ref().is_some_and(|head| head.strip_prefix(b"ref: ") == Some(&name));
            let side = if old == ours {
                continue;
            } else if let Some(other) = obstacle {
                // Git cannot hold both, and the host's is not the sandbox's to delete.
                let reason =
                    format!("the host has made {}, so rename this one or take the host's", shown(other));
                if self.conflict(&name, reason.clone()) == Side::Ours {
                    self.conflicts.insert(self.paths(&name)[0].clone(), reason);
                }
                Side::Theirs
            } else if old != base {
                let [base, old, ours] = [&base, &old, &ours].map(|value| brief(value));
                self.conflict(
                    &name,
                    format!("it was {base}; the host has made it {old}, and the sandbox {ours}"),
                )
            } else if ours.is_empty() && is_checked_out {
                self.conflict(&name, "the sandbox has deleted it, and the host has it checked out".into())
            } else {
                Side::Ours
            };
            if side == Side::Theirs {
                lost.insert(name);
                continue;
            }
            self.theirs(&name)?;
            self.set(&name, (!ours.is_empty()).then(|| [&ours[..], b"\n"].concat()).as_deref())?;
            if ours.is_empty() {
                is_repacked |= packed.lines.remove(&name[..]).is_some();
                self.repository.locked.insert(b"packed-refs".to_vec());
            }
            self.repository.locked.insert(name.clone());
            self.repository.refs.push(RefChange {
                name,
                old,
                new: ours,
                gained: Vec::new(),
                lost: Vec::new(),
            });
        }
        theirs.extend(self.repository.refs.iter().map(|change| (change.name.clone(), change.new.clone())));
        self.repository.later_tips = theirs.into_values().collect();
        if is_repacked {
            self.set(b"packed-refs", Some(&packed.to_vec()))?;
        }
        Ok(lost)
    }
}
