//! Selecting the edits beneath a directory, and those that must be applied together with the requested paths.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use hermitsh_kernel::path;
use hermitsh_vfs::{Base, Budget, Contents, Data, Edit, Node};

use super::is_within;
use crate::{Kind, Snapshot};

/// One edit. The node's origin is relative to the directory, and there is none if it lay outside.
#[derive(Clone, Default)]
pub struct Item {
    pub base: Option<Arc<Base>>,
    pub node: Option<Node>,
}

impl Item {
    pub fn origin(&self) -> Option<&Vec<u8>> {
        self.node.as_ref()?.origin.as_ref()
    }
}

pub type Items = BTreeMap<Vec<u8>, Item>;

/// The items beneath a directory, in order.
pub fn beneath<'a>(items: &'a Items, dir: &[u8]) -> impl Iterator<Item = (&'a Vec<u8>, &'a Item)> + use<'a> {
    let inside = path::join(dir, b"");
    items.range(inside.clone()..).take_while(move |(at, _)| at.starts_with(&inside))
}

/// The item of a path, and those beneath it.
pub fn within<'a>(items: &'a Items, top: &[u8]) -> impl Iterator<Item = (&'a Vec<u8>, &'a Item)> + use<'a> {
    items.get_key_value(top).into_iter().chain(beneath(items, top))
}

/// The edits beneath `dir`.
pub async fn edits(tree: &hermitsh_vfs::Snapshot, dir: &[u8], budget: &Arc<Budget>) -> io::Result<Items> {
    let relative = |at: &[u8]| path::strip(at, dir).filter(|rest| !rest.is_empty()).map(<[u8]>::to_vec);
    let item = |Edit { path, base, mut node }| {
        node.iter_mut().for_each(|node| node.origin = node.origin.as_deref().and_then(relative));
        Some((relative(&path)?, Item { base, node }))
    };
    Ok(tree.edits(dir, budget).await?.into_iter().filter_map(item).collect())
}

/// The edits beneath `dir`, with contents that a transaction can read.
pub async fn items(snapshot: &Snapshot, dir: &[u8]) -> io::Result<Items> {
    let mut items = edits(&snapshot.tree, dir, snapshot.sandbox.system.fs.budget()).await?;
    for (at, item) in &mut items {
        // Only a directory of the host can be read without waiting, as the transaction must.
        if let Some(node) = &mut item.node
            && let Contents::Reference(from, _) = &node.contents
            && snapshot.tree.overlay_at(from).is_some_and(|(_, backend)| backend.host_path().is_none())
        {
            node.contents = Contents::Bytes(Data::from_bytes(&snapshot.read(path::join(dir, at)).await?));
        }
    }
    Ok(items)
}

/// Keeps the items at or beneath `paths`, and those that cannot be applied apart from them.
///
/// `git_dir_of` gives the outermost git directory that a path is in.
pub fn narrow(
    items: &mut Items,
    paths: &[Vec<u8>],
    mut git_dir_of: impl FnMut(&Items, &[u8]) -> io::Result<Option<Vec<u8>>>,
) -> io::Result<()> {
    let (mut moved_to, mut links) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for (at, item) in items.iter() {
        if let Some(origin) = item.origin().filter(|origin| *origin != at) {
            moved_to.entry(origin).or_default().push(at.clone());
        }
        if let Some(link) = item.node.as_ref().and_then(|node| node.link) {
            links.entry(link).or_default().push(at.clone());
        }
    }
    let (mut pending, mut taken, mut chosen) = (paths.to_vec(), BTreeSet::new(), BTreeSet::new());
    while let Some(top) = pending.pop() {
        if path::ancestors(&top).chain([&top[..]]).any(|above| taken.contains(above)) {
            continue;
        }
        pending.extend(git_dir_of(items, &top)?);
        for (at, item) in within(items, &top) {
            chosen.insert(at.clone());
            pending.extend(item.origin().cloned());
            pending.extend(moved_to.get(at).into_iter().flatten().cloned());
            pending.extend(item.node.iter().filter_map(|node| links.get(&node.link?)).flatten().cloned());
        }
        let is_needed = within(items, &top).any(|(_, item)| item.node.is_some());
        for (above, item) in path::ancestors(&top).filter_map(|above| items.get_key_value(above)) {
            let was_other_kind = item.base.as_ref().is_some_and(|base| base.kind != Kind::Directory);
            // A directory that moved goes whole. Of one that is new, only the directory itself is needed.
            if moved_to.contains_key(above) || item.origin().is_some_and(|origin| origin != above) {
                pending.push(above.clone());
            } else if is_needed && (item.base.is_none() || was_other_kind) {
                chosen.insert(above.clone());
            }
        }
        taken.insert(top);
    }
    items.retain(|at, _| chosen.contains(at));
    Ok(())
}

/// The paths to revert in order to discard the absolute `paths`: those paths, the places in `dir` that their files
/// moved from, and the other files of their databases.
#[cfg(feature = "state")]
pub async fn discarded(snapshot: &Snapshot, dir: &[u8], paths: Vec<Vec<u8>>) -> io::Result<Vec<Vec<u8>>> {
    let items = items(snapshot, dir).await?;
    let is_vacant = |origin: &&Vec<u8>| items.get(*origin).is_some_and(|item| item.node.is_none());
    let moved = paths.iter().filter_map(|at| path::strip(at, dir)).flat_map(|at| within(&items, at));
    let mut all: BTreeSet<_> =
        moved.filter_map(|(_, item)| item.origin().filter(is_vacant)).map(|at| path::join(dir, at)).collect();
    let inside = paths.iter().filter_map(|at| path::strip(at, dir));
    all.extend(inside.flat_map(|at| super::databases::companions(&items, at)).map(|at| path::join(dir, &at)));
    all.extend(paths);
    Ok(all.iter().filter(|at| !path::ancestors(at).any(|above| all.contains(above))).cloned().collect())
}

/// Fails for a path that exists on neither side, since it is probably a typo.
pub fn require_known(
    items: &Items,
    paths: &[Vec<u8>],
    exists: impl Fn(&[u8]) -> io::Result<bool>,
) -> io::Result<()> {
    for given in paths {
        if !items.keys().any(|at| is_within(at, given)) && !exists(given)? {
            let message = format!("{}: no such path, in the sandbox or on the host", super::shown(given));
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
    }
    Ok(())
}
