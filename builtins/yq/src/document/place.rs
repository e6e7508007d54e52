//! A node with the way that led to it, which is what filters take and give.

use std::sync::Arc;

use hermitsh_kernel::Stop;

use super::{Heap, Kind, Merging, Node, NodeCharge};

/// The document that a node came from. What a filter makes from nothing counts as from the first.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Origin {
    pub file: usize,
    pub document: usize,
}

/// Where a node is in its parent.
#[derive(Clone)]
pub enum Slot {
    /// It has no parent.
    Top,
    /// It is one of the documents that `eval-all` was given, which operators take all together.
    Together,
    Item(usize),
    /// It is the value of this key.
    Value(Node),
    Key,
    /// It is a copy of these items.
    Slice(usize, usize),
}

#[derive(Clone)]
pub struct Place {
    pub node: Node,
    pub slot: Slot,
    pub origin: Origin,
    up: Option<Arc<Self>>,
    charge: NodeCharge,
}

impl Drop for Place {
    /// The way to a node can be longer than the stack would allow a recursive drop.
    fn drop(&mut self) {
        let mut next = self.up.take();
        while let Some(mut parent) = next.and_then(Arc::into_inner) {
            next = parent.up.take();
        }
    }
}

impl Place {
    pub fn new(node: Node, origin: Origin, heap: &Heap) -> Self {
        // Lists of places grow by doubling.
        Self { node, slot: Slot::Top, origin, up: None, charge: heap.charge(2 * size_of::<Self>()) }
    }

    /// The place of a node that belongs to no document.
    pub fn detached(node: Node, heap: &Heap) -> Self {
        Self::new(node, Origin::default(), heap)
    }

    pub fn parent(&self) -> Option<&Self> {
        self.up.as_deref()
    }

    /// This place and then those that hold it, up to the root.
    pub fn ancestry(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |place| place.parent())
    }

    /// The same place with another version of its node.
    pub fn with(&self, node: Node) -> Self {
        let mut place = self.clone();
        place.node = node;
        place
    }

    /// The place of a result that was worked out from this node. As in yq, one that was worked out from a
    /// whole document no longer counts as from that document.
    pub fn result(&self, node: Node) -> Self {
        let mut place = self.with(node);
        if place.up.is_none() {
            (place.slot, place.origin) = (Slot::Top, Origin::default());
        }
        place
    }

    /// This place with the node that its alias stands for, if it is one.
    pub fn resolved(&self) -> Self {
        self.with(self.node.resolved())
    }

    pub fn child(self: &Arc<Self>, node: Node, slot: Slot) -> Self {
        Self { node, slot, origin: self.origin, up: Some(self.clone()), charge: self.charge.clone() }
    }

    /// The items of a list or the values of a map, with those that it merges.
    pub fn children(&self, merging: Merging, heap: &Heap) -> Result<Vec<Self>, Stop> {
        let parent = Arc::new(self.resolved());
        heap.admit(parent.node.read().children.len() * size_of::<Self>())?;
        if parent.node.kind() != Kind::Map {
            let items = parent.node.children().into_iter().enumerate();
            return Ok(items.map(|(index, item)| parent.child(item, Slot::Item(index))).collect());
        }
        let entries = parent.node.entries(merging, heap)?.into_iter().map(|entry| {
            let is_own = entry.owner.is(&parent.node);
            let owner = if is_own { parent.clone() } else { Arc::new(parent.with(entry.owner)) };
            owner.child(entry.value, Slot::Value(entry.key))
        });
        Ok(entries.collect())
    }

    /// The key or index under which the parent has this node.
    pub fn key(&self, heap: &Heap) -> Option<Self> {
        let parent = self.up.as_ref()?;
        match &self.slot {
            Slot::Value(key) => Some(parent.child(key.clone(), Slot::Key)),
            Slot::Item(index) => Some(parent.child(heap.integer(*index), Slot::Key)),
            Slot::Key => Some(self.clone()),
            Slot::Slice(..) => parent.key(heap),
            Slot::Top | Slot::Together => None,
        }
    }

    /// The keys that lead here from the root.
    pub fn path(&self, heap: &Heap) -> Result<Vec<Node>, Stop> {
        let mut keys = Vec::new();
        for place in self.ancestry().filter(|place| !matches!(place.slot, Slot::Slice(..))) {
            heap.spend(1)?;
            let key = place.key(heap).map(|key| key.node.resolved());
            keys.extend(key.map(|key| heap.scalar(key.tag(), key.text())));
        }
        keys.reverse();
        Ok(keys)
    }

    /// The path as messages show it: `a.b[0]`.
    pub fn describe(&self, heap: &Heap) -> String {
        let steps = self.path(heap).unwrap_or_default().into_iter().map(|key| match key.text() {
            index if key.tag() == super::INT => format!("[{index}]"),
            name => format!(".{name}"),
        });
        steps.collect::<String>().trim_start_matches('.').into()
    }
}
