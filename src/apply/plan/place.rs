//! Planning the entries that the sandbox has: which host entry each one continues, and what must make way for it.

use std::collections::BTreeMap;

use hermitsh_kernel::path;
use hermitsh_vfs::path::stays_inside;
use hermitsh_vfs::{Base, Node};

use super::contents::new_mode;
use super::{Exclusion, Mode, Planner, Put, is_carried};
use crate::apply::transaction::Failure;
use crate::apply::{about, parent};
use crate::guards::reserved::is_reserved;
use crate::{Kind, Side, Stat};

/// What the host has at the path where something is to be.
struct Slot {
    /// The slot's current path on the host, or `None` if its directory is new.
    path: Option<Vec<u8>>,
    /// The host's entry in the slot, unless that is moving elsewhere.
    occupant: Option<Stat>,
}

impl<'a> Planner<'a> {
    pub(super) fn place_all(&mut self) -> Result<(), Failure> {
        let items = self.items;
        let nodes = || items.iter().filter_map(|(at, item)| Some((at, item.node.as_ref()?)));
        // Of a file's hard links, the primary one is the name that claims the host's file, or else the first.
        let mut firsts = BTreeMap::new();
        for (at, node) in nodes() {
            let Some(link) = node.link else { continue };
            let first = firsts.entry(link).or_insert(at);
            if self.claim_of(at, node).is_some() {
                *first = at;
            }
        }
        let first_name = |at, node: &Node| node.link.map(|link| firsts[&link]).filter(|&first| first != at);
        for (at, node) in nodes().filter(|(at, node)| first_name(*at, node).is_none()) {
            self.place(at, node).map_err(|failure| failure.at(at))?;
        }
        let planned: BTreeMap<_, _> = match firsts.is_empty() {
            true => BTreeMap::new(),
            false => self.puts.iter().enumerate().map(|(index, put)| (put.path.clone(), index)).collect(),
        };
        for (at, node, first) in nodes().filter_map(|(at, node)| Some((at, node, first_name(at, node)?))) {
            self.place_link(at, node, first, planned.get(first).copied())?;
        }
        Ok(())
    }

    fn claim_of(&self, at: &[u8], node: &'a Node) -> Option<&'a Vec<u8>> {
        node.origin.as_ref().filter(|origin| self.claims.get(*origin).is_some_and(|claimant| claimant == at))
    }

    pub(super) fn base_at(&self, at: &[u8]) -> Option<&'a Base> {
        self.items.get(at)?.base.as_deref()
    }

    /// The slot of a path. There is none if its directory has been excluded.
    fn slot(&mut self, at: &[u8]) -> Result<Option<Slot>, Failure> {
        for dir in path::ancestors(at) {
            if !self.places.contains_key(dir)
                && (self.items.contains_key(dir) || !self.place_passage(dir, at)?)
            {
                return Ok(None);
            }
        }
        let path = self.places[parent(at)].as_ref().map(|dir| path::join(dir, path::basename(at)));
        let is_staying = |path: &&Vec<u8>| self.claims.get(*path).is_none_or(|claimant| claimant == at);
        let occupant =
            path.as_ref().filter(is_staying).map(|path| self.host.stat(path)).transpose()?.flatten();
        Ok(Some(Slot { path, occupant }))
    }

    /// Finds a directory that the sandbox did not change, on the way to `inner`. The host may have removed it.
    fn place_passage(&mut self, dir: &[u8], inner: &[u8]) -> Result<bool, Failure> {
        let Some(Slot { path, occupant }) = self.slot(dir)? else { return Ok(false) };
        let place = match path.zip(occupant) {
            Some((path, Stat { kind: Kind::Directory, .. })) => Some(path),
            Some((path, _)) => {
                if self.conflict(inner, "the host has put a file in place of a directory above it")
                    == Side::Theirs
                {
                    self.exclude(inner, Exclusion::Dropped);
                    return Ok(false);
                } else if let Some(why) = self.remove(&path, true)? {
                    self.exclude(inner, why);
                    return Ok(false);
                }
                None
            }
            None => None,
        };
        if place.is_none() {
            self.optional.insert(dir.to_vec());
        }
        self.places.insert(dir.to_vec(), place);
        Ok(true)
    }

    /// Plans the removal of a slot's occupant. If that must stay, this excludes the edit at `at` and returns `false`.
    fn clear(&mut self, at: &[u8], slot: &Slot) -> Result<bool, Failure> {
        let Some(path) = slot.path.as_ref().filter(|_| slot.occupant.is_some()) else { return Ok(true) };
        let is_new = self.base_at(path).is_none() && !self.kept.contains_key(path);
        let stays = match is_new && self.conflict(at, "both sides have put something here") == Side::Theirs {
            true => Some(Exclusion::Dropped),
            false => self.remove(path, is_new)?,
        };
        stays.inspect(|&why| self.exclude(at, why));
        Ok(stays.is_none())
    }

    /// Adds to the plan, unless that would change nothing or may not be done.
    fn add(&mut self, put: Put) -> Result<(), Failure> {
        let is_change = put.old.is_none()
            || put.is_moved
            || put.contents.is_some()
            || put.time.is_some()
            || put.changes_mode();
        if !is_change {
            return Ok(());
        } else if is_reserved(&put.path) {
            let refused =
                std::io::Error::new(std::io::ErrorKind::PermissionDenied, "that name is hermitsh's own");
            return Err(about(&put.path)(refused).into());
        } else if self.guard.forbids(&put.path, put.kind == Kind::Directory) {
            self.withhold_setting(&put.path);
            return Ok(());
        }
        for dir in path::ancestors(&put.path) {
            if self.optional.remove(dir) {
                self.puts.push(Put::new(dir, Kind::Directory, Mode::Masked(0o777)));
            }
        }
        self.puts.push(put);
        Ok(())
    }

    fn place(&mut self, at: &'a [u8], node: &'a Node) -> Result<(), Failure> {
        let Some(slot) = self.slot(at)? else { return Ok(()) };
        let claim = self.claim_of(at, node);
        let adopted =
            slot.path.as_ref().filter(|_| slot.occupant.as_ref().is_some_and(|it| it.kind == node.kind));
        let Some(old) = claim.or(adopted).cloned() else { return self.create(at, node, &slot) };
        let is_moved = slot.path.as_ref() != Some(&old);
        if is_moved && !self.clear(at, &slot)? {
            return Ok(());
        }
        let stat = self.host.stat(&old)?.ok_or_else(|| Failure::Raced(old.clone()))?;
        if node.kind == Kind::Directory {
            self.places.insert(at.to_vec(), Some(old.clone()));
        } else if node.kind == Kind::Symlink && old != at {
            let target = self.host.read(&old)?.unwrap_or_default();
            if stays_inside(&target, &old) && !stays_inside(&target, at) {
                self.unwritable.insert(at.to_vec());
            }
        }
        self.adopted.insert(old.clone());
        // If the host has made the same move, what both sides started from is at the origin.
        let base = self.base_at(&old).or_else(|| self.base_at(self.lost_origin(node)?));
        let mut put = Put { is_moved, ..Put::new(at, node.kind, Mode::Exact(stat.mode)) };
        self.update(&mut put, node, base.filter(|base| base.kind == node.kind), &old, &stat)?;
        self.add(Put { old: Some((old, stat)), ..put })
    }

    /// Where a node came from, if the host no longer has anything of its kind there.
    fn lost_origin(&self, node: &'a Node) -> Option<&'a [u8]> {
        let origin = node.origin.as_deref()?;
        (self.base_at(origin).is_some() && self.host.kind(origin).ok()? != Some(node.kind)).then_some(origin)
    }

    /// Plans a node that corresponds to none of the host's entries.
    fn create(&mut self, at: &'a [u8], node: &'a Node, slot: &Slot) -> Result<(), Failure> {
        let slot_base =
            slot.path.as_ref().and_then(|path| self.base_at(path)).filter(|base| base.kind == node.kind);
        let is_slot_empty =
            slot.path.as_ref().is_some_and(|path| self.host.stat(path).is_ok_and(|it| it.is_none()));
        let origin = self.lost_origin(node);
        let lost = origin.and_then(|origin| self.base_at(origin)).or(slot_base.filter(|_| is_slot_empty));
        let is_in_place = origin.is_some_and(|origin| origin == at || is_carried(self.claims, origin, at));
        if let Some(base) = lost.filter(|_| !self.repositories.is_object(at)) {
            let is_unchanged = node.holds(base) && node.mode == base.mode;
            if node.kind == Kind::Directory && is_in_place && slot.occupant.is_none() {
                self.optional.insert(at.to_vec());
                self.places.insert(at.to_vec(), None);
                return Ok(());
            } else if node.kind == Kind::Directory {
                // Its files are judged one by one.
            } else if is_unchanged && (is_in_place || origin.is_none()) {
                return Ok(());
            } else if slot.occupant.is_none() {
                let reason = match is_unchanged {
                    true => "the sandbox has moved it here, and the host has removed it",
                    false => "the sandbox has changed it, and the host has removed it",
                };
                if self.conflict(at, reason) == Side::Theirs {
                    self.exclude(at, Exclusion::Dropped);
                    return Ok(());
                }
            }
        }
        if !self.source_of(node).is_ok_and(|source| source.is_available()) {
            if self.options.side_at(at) != Some(Side::Theirs) {
                let reason = "it was too large to copy, and the host has changed or removed the original, so discard it";
                self.conflicts.insert(at.to_vec(), reason.into());
            } else {
                self.exclude(at, Exclusion::Dropped);
            }
            return Ok(());
        } else if !self.clear(at, slot)? {
            return Ok(());
        }
        let mut put = Put::new(at, node.kind, new_mode(node));
        let was_hosts = |base: &Base| node.holds(base) && node.modified() == base.version.modified;
        let keeps_time = node.origin.as_ref().and_then(|origin| self.base_at(origin)).is_some_and(was_hosts);
        put.time = (node.marks.has_chosen_time || keeps_time).then(|| node.modified());
        match node.kind {
            Kind::Directory => drop(self.places.insert(at.to_vec(), None)),
            Kind::File | Kind::Symlink => {
                // `sed -i.bak` moves the host's file away, and what takes its place is still an edit of it.
                let displaced = slot.path.as_ref().filter(|path| self.claims.contains_key(*path));
                match displaced.zip(slot_base).filter(|_| node.origin.is_none()) {
                    Some((old, base)) => self.plan_replacement(&mut put, node, base, old)?,
                    None => put.contents = Some(self.source_of(node)?),
                }
                self.check_link(&put)?;
            }
            _ => drop(self.unwritable.insert(at.to_vec())),
        }
        self.add(put)
    }

    /// Marks a new symbolic link as unwritable if the host's programs would follow it out of the directory.
    pub(super) fn check_link(&mut self, put: &Put) -> Result<(), Failure> {
        if let (Kind::Symlink, Some(target)) = (put.kind, &put.contents)
            && !stays_inside(&target.to_vec()?, &put.path)
        {
            self.unwritable.insert(put.path.clone());
        }
        Ok(())
    }

    /// Plans a hard link to the file at `first`. `planned` is that file's index in `puts`, if it has one.
    fn place_link(
        &mut self,
        at: &'a [u8],
        node: &'a Node,
        first: &'a [u8],
        planned: Option<usize>,
    ) -> Result<(), Failure> {
        let planned = planned.map(|index| &self.puts[index]);
        let claim = self.items[first].node.as_ref().and_then(|node| self.claim_of(first, node));
        let old = match planned {
            Some(put) => put.old.clone(),
            None => claim
                .map(|old| Ok::<_, Failure>(self.host.stat(old)?.map(|stat| (old.clone(), stat))))
                .transpose()?
                .flatten(),
        };
        if node.kind != Kind::File || planned.is_none() && old.is_none() || self.guard.forbids(first, false) {
            return self.place(at, node);
        }
        let is_replaced = planned.is_some_and(|put| put.contents.is_some() && put.other_names.is_empty());
        let Some(slot) = self.slot(at)? else { return Ok(()) };
        if !is_replaced
            && old.as_ref().zip(slot.occupant.as_ref()).is_some_and(|((_, old), there)| old.id == there.id)
        {
            self.adopted.extend(slot.path);
        } else if self.clear(at, &slot)? {
            self.add(Put {
                link_to: Some((first.to_vec(), old.map(|(old, _)| old))),
                ..Put::new(at, Kind::File, Mode::Exact(node.mode))
            })?;
        }
        Ok(())
    }
}
