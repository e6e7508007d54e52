//! Trees: listing, searching and writing them, all without recursion.

use std::collections::BTreeMap;

use hermitsh_kernel::path;

use super::{EMPTY_TREE, HASH, Id, Kind, NULL};
use crate::bytes::split_name;
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;

pub const FILE: u32 = 0o100644;
pub const PROGRAM: u32 = 0o100755;
pub const LINK: u32 = 0o120000;
pub const SUBMODULE: u32 = 0o160000;
pub const TREE: u32 = 0o40000;

/// No longer path can be checked out, and a tree that holds itself has no end.
pub const LONGEST_PATH: usize = 4096;

/// What a tree or the index has at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Item {
    pub mode: u32,
    pub id: Id,
}

/// Every file of a tree, by path.
pub type Files = BTreeMap<Vec<u8>, Item>;

impl Item {
    pub const ABSENT: Self = Self { mode: 0, id: NULL };

    pub fn exists(self) -> bool {
        self.mode != 0
    }

    pub fn is_file(self) -> bool {
        matches!(self.mode, FILE | PROGRAM)
    }

    /// Whether both are files, or both links, and so on.
    pub fn is_like(self, other: Self) -> bool {
        self.mode >> 12 == other.mode >> 12
    }

    pub fn kind(self) -> Kind {
        match self.mode {
            TREE => Kind::Tree,
            SUBMODULE => Kind::Commit,
            _ => Kind::Blob,
        }
    }
}

pub fn canonical_mode(mode: u32) -> u32 {
    match mode & 0o170000 {
        0o100000 if mode & 0o100 != 0 => PROGRAM,
        0o100000 => FILE,
        kind @ (LINK | TREE) => kind,
        _ => SUBMODULE,
    }
}

impl Git {
    /// The entries of a tree in its order, each after `dir`. The path of a tree ends in a slash.
    pub async fn entries(&mut self, id: Id, dir: &[u8]) -> Result<Vec<(Vec<u8>, Item)>> {
        if id == EMPTY_TREE {
            return Ok(Vec::new());
        } else if dir.len() > LONGEST_PATH {
            die!("exceeded maximum allowed tree depth");
        }
        let data = self.object_of(id, Kind::Tree).await?;
        let mut entries = Vec::new();
        for entry in gix_object::TreeRefIter::from_bytes(&data, HASH) {
            let entry =
                entry.ok().filter(|entry| !entry.filename.is_empty() && !entry.filename.contains(&b'/'));
            let entry = entry.ok_or_else(|| fatal!("corrupt tree ", id))?;
            let item = Item { mode: canonical_mode(entry.mode.value().into()), id: entry.oid.into() };
            self.charge(dir.len() + entry.filename.len())?;
            entries.push(([dir, entry.filename, if item.mode == TREE { b"/" } else { b"" }].concat(), item));
        }
        Ok(entries)
    }

    /// What is at a path in a tree.
    pub async fn item_at(&mut self, tree: Id, path: &[u8]) -> Result<Option<Item>> {
        let mut item = Item { mode: TREE, id: tree };
        for name in path::components(path) {
            if item.mode != TREE {
                return Ok(None);
            }
            let data = self.object_of(item.id, Kind::Tree).await?;
            self.p.work(data.len() / 64).await;
            let mut entries = gix_object::TreeRefIter::from_bytes(&data, HASH).map_while(|entry| entry.ok());
            let Some(entry) = entries.find(|entry| entry.filename == name) else { return Ok(None) };
            item = Item { mode: canonical_mode(entry.mode.value().into()), id: entry.oid.into() };
        }
        Ok(Some(item))
    }

    /// The files of a tree that a pathspec picks.
    pub async fn files(&mut self, tree: Id, paths: &Pathspec) -> Result<Files> {
        let (mut files, mut pending) = (Vec::new(), vec![(Vec::new(), Item { mode: TREE, id: tree })]);
        while let Some((path, item)) = pending.pop() {
            if item.mode != TREE {
                files.extend(paths.matches(&path)?.then_some((path, item)));
            } else if paths.reaches(&path) {
                pending.extend(self.entries(item.id, &path).await?.into_iter().rev());
            }
        }
        Ok(files.into_iter().collect())
    }

    /// Stores the trees that hold these files, and gives the top one.
    pub async fn put_tree(&mut self, files: &Files) -> Result<Id> {
        fn add(tree: &mut Vec<u8>, name: &[u8], item: Item) {
            put!(*tree, format!("{:o} ", item.mode), name, "\0", item.id.as_bytes());
        }
        let (mut dir, mut tree, mut outer): (&[u8], _, Vec<Vec<u8>>) = (b"", Vec::new(), Vec::new());
        for file in files.iter().map(Some).chain([None]) {
            self.p.tick().await;
            let (home, name) = split_name(file.map_or(&[], |file| file.0));
            while !home.starts_with(dir) {
                let id = self.put_object(Kind::Tree, &tree).await?;
                let (parent, name) = split_name(&dir[..dir.len() - 1]);
                (dir, tree) = (parent, outer.pop().unwrap_or_default());
                add(&mut tree, name, Item { mode: TREE, id });
            }
            for _ in home[dir.len()..].iter().filter(|&&byte| byte == b'/') {
                outer.push(std::mem::take(&mut tree));
            }
            dir = home;
            file.into_iter().for_each(|(_, &item)| add(&mut tree, name, item));
        }
        self.put_object(Kind::Tree, &tree).await
    }
}
