//! Changing a few paths of a tree, without reading the rest of it.

use std::collections::BTreeMap;

use super::tree::{Files, Item, TREE};
use super::{EMPTY_TREE, Id, Kind};
use crate::bytes::split_name;
use crate::fail::Result;
use crate::repo::Git;

impl Git {
    /// Stores a tree like `top` with these items, of which an absent one removes its path.
    pub async fn edit_tree(&mut self, top: Id, updates: &Files) -> Result<Id> {
        // The entries of each directory that changes, by their whole paths. A directory's ends in a slash.
        let mut dirs = BTreeMap::from([(Vec::new(), Files::from_iter(self.entries(top, b"").await?))]);
        for (path, &item) in updates {
            let mut parent: &[u8] = b"";
            for dir in crate::bytes::ancestors(path).map(|dir| &path[..=dir.len()]) {
                if !dirs.contains_key(dir) {
                    let id = dirs[parent].get(dir).map_or(EMPTY_TREE, |tree| tree.id);
                    dirs.insert(dir.to_vec(), Files::from_iter(self.entries(id, dir).await?));
                }
                parent = dir;
            }
            self.charge(path.len())?;
            dirs.entry(parent.to_vec()).or_default().insert(path.clone(), item);
        }
        let mut id = top;
        while let Some((dir, entries)) = dirs.pop_last() {
            let mut bytes = Vec::new();
            for (path, item) in entries.iter().filter(|(_, item)| item.exists()) {
                let name = path[dir.len()..].strip_suffix(b"/").unwrap_or(&path[dir.len()..]);
                put!(bytes, format!("{:o} ", item.mode), name, "\0", item.id.as_bytes());
            }
            let is_gone = bytes.is_empty() && !dir.is_empty();
            if !is_gone {
                id = self.put_object(Kind::Tree, &bytes).await?;
            }
            if let Some(inner) = dir.strip_suffix(b"/") {
                let item = if is_gone { Item::ABSENT } else { Item { mode: TREE, id } };
                dirs.entry(split_name(inner).0.to_vec()).or_default().insert(dir, item);
            }
        }
        Ok(id)
    }
}
