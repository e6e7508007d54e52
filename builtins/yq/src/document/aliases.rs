//! Following aliases and merge keys (`<<`).

use std::collections::{HashMap, HashSet};

use hermitsh_kernel::Stop;

use super::{Data, Heap, Kind, MERGE, Node};

/// An alias of an alias exists only after an assignment, and may lead in a circle.
const LONGEST_CHAIN: usize = 16;

/// Which of two entries with one key wins in a map that has `<<`.
#[derive(Clone, Copy, PartialEq)]
pub enum Merging {
    /// YAML's rule: the map's own, and then that of the first map that is merged.
    Specified,
    /// YAML's rule, with the merged keys first, as yq has them in a path.
    SpecifiedInPath,
    /// yq's rule in a path: the one that comes last.
    Looking,
    /// yq's rule in `explode` and in other formats: the same, but the maps of one `<<` count from last to first.
    Exploding,
}

pub struct Entry {
    /// The map in which the entry is written.
    pub owner: Node,
    pub key: Node,
    pub value: Node,
}

impl Node {
    /// The node that this stands for if it is an alias, and otherwise itself.
    pub fn resolved(&self) -> Self {
        let mut node = self.clone();
        for _ in 0..LONGEST_CHAIN {
            let Some(target) = node.read().target.upgrade() else { break };
            node = Self(target);
        }
        node
    }

    /// The maps that an entry merges, or none if it is an ordinary entry.
    pub fn merged_maps([key, value]: &[Self; 2]) -> Option<Vec<Self>> {
        if key.read().tag != MERGE {
            return None;
        }
        let value = value.resolved();
        let maps = match value.kind() {
            Kind::Seq => value.children().iter().map(Self::resolved).collect(),
            _ => vec![value],
        };
        maps.iter().all(|map| map.kind() == Kind::Map).then_some(maps)
    }

    pub fn has_merge_key(&self) -> bool {
        self.read().pairs().iter().any(|[key, _]| key.read().tag == MERGE)
    }

    /// The entries of a map, with those of the maps that it merges in place of `<<`.
    pub fn entries(&self, merging: Merging, heap: &Heap) -> Result<Vec<Entry>, Stop> {
        heap.descend()?;
        let data = self.read();
        heap.spend(data.children.len() / 8)?;
        let own =
            |[key, value]: &[Self; 2]| Entry { owner: self.clone(), key: key.clone(), value: value.clone() };
        if !self.has_merge_key() {
            return Ok(data.pairs().iter().map(own).collect());
        }
        let name = |key: &Self| key.resolved().text();
        let own_names = data.pairs().iter().map(|[key, _]| heap.spend(1).map(|()| name(key)));
        let own_names = own_names.collect::<Result<HashSet<_>, _>>()?;
        let (mut entries, mut positions) = (Vec::new(), HashMap::new());
        let mut add = |entry: Entry, is_merged: bool, gives_way: bool| {
            let name = name(&entry.key);
            match positions.get(&name) {
                Some(_) if is_merged && merging == Merging::Specified => {}
                Some(&position) => entries[position] = entry,
                None if gives_way && own_names.contains(&name) => {}
                None => {
                    positions.insert(name, entries.len());
                    entries.push(entry);
                }
            }
        };
        let mut pairs: Vec<_> = data.pairs().iter().collect();
        if merging == Merging::SpecifiedInPath {
            pairs.sort_by_key(|[key, _]| key.read().tag != MERGE);
        }
        for pair in pairs {
            heap.spend(1)?;
            let Some(maps) = Self::merged_maps(pair) else {
                add(own(pair), false, false);
                continue;
            };
            let mut maps: Vec<_> = maps.iter().enumerate().collect();
            if matches!(merging, Merging::Exploding | Merging::SpecifiedInPath) {
                maps.reverse();
            }
            for (index, map) in maps {
                // This decides only where a key comes that the map has itself further down.
                let gives_way = merging == Merging::Specified || merging == Merging::Exploding && index == 0;
                for entry in map.entries(merging, heap)? {
                    heap.spend(1)?;
                    add(entry, true, gives_way);
                }
            }
        }
        Ok(entries)
    }

    /// The contents of a copy with no anchors, aliases or merge keys.
    pub fn exploded(&self, merging: Merging, heap: &Heap) -> Result<Data, Stop> {
        heap.descend()?;
        let node = self.resolved();
        let mut data = node.read().shell();
        data.take_comments(self.read().notes());
        data.notes.iter_mut().for_each(|notes| notes.anchor.clear());
        let children = match data.kind {
            Kind::Map => node.entries(merging, heap)?.into_iter().flat_map(|it| [it.key, it.value]).collect(),
            _ => node.children(),
        };
        for child in children {
            data.children.push(heap.node(child.exploded(merging, heap)?));
        }
        Ok(data)
    }

    /// This node, or an exploded copy if it has aliases or merge keys.
    pub fn without_aliases(&self, merging: Merging, heap: &Heap) -> Result<Self, Stop> {
        let has_any = self.holds(|data| data.kind == Kind::Alias || data.tag == MERGE, heap)?;
        Ok(if has_any { heap.node(self.exploded(merging, heap)?) } else { self.clone() })
    }
}
