//! Telling which node each item of an edited list came from, and what an edit left without its layout.

use std::collections::HashMap;

use super::scalar::looks_typed;
use super::{Layout, Node, address};
use crate::jq::budget;
use crate::jq::value::{Fallible, Value};
use crate::yq::loss::{Loss, Trace, fingerprint};

/// What pairing holds for each item and node.
const BYTES_PER_ITEM: usize = 96;

/// The same for an item that was not changed.
fn identity(item: &Value) -> Fallible<Option<u64>> {
    address(item).map_or_else(|| fingerprint(item), |address| Ok(address as u64)).map(Some)
}

/// The same for a changed map that kept its first value, which is usually its name.
fn name(item: &Value) -> Fallible<Option<u64>> {
    item.as_object().and(item.child(0)).map_or(Ok(None), identity)
}

impl Layout {
    /// The node of each item: that of the same item, else of a map with its name, else the one that it replaced.
    pub(super) fn pair(&self, items: &[Value], nodes: &[usize]) -> Fallible<Vec<Option<usize>>> {
        budget::admit((items.len() + nodes.len()).saturating_mul(BYTES_PER_ITEM))?;
        budget::spend(nodes.len())?;
        let (mut paired, mut free) =
            (vec![None; items.len()], nodes.iter().copied().map(Some).collect::<Vec<_>>());
        for key in [identity, name].into_iter().filter(|_| !nodes.is_empty()) {
            let mut elsewhere = HashMap::<u64, Vec<usize>>::new();
            for position in (0..nodes.len()).rev() {
                let Some(id) = free[position] else { continue };
                let Some(wanted) = key(&self.nodes[id].value)? else { continue };
                if paired.get(position) == Some(&None) && key(&items[position])? == Some(wanted) {
                    paired[position] = free[position].take();
                } else {
                    elsewhere.entry(wanted).or_default().push(position);
                }
            }
            for (node, item) in paired.iter_mut().zip(items).filter(|(node, _)| node.is_none()) {
                let position = key(item)?.and_then(|key| elsewhere.get_mut(&key)?.pop());
                *node = position.and_then(|position| free[position].take());
            }
        }
        if items.len() >= nodes.len() {
            paired.iter_mut().zip(free).for_each(|(node, replaced)| *node = node.or(replaced));
        }
        Ok(paired)
    }

    /// What the written results lack of the parts of this document that are still in them.
    pub fn loss(&self, trace: &Trace) -> Fallible<Loss> {
        let mut survives = vec![false; self.nodes.len()];
        // Children come after their parents.
        for (id, node) in self.nodes.iter().enumerate().rev() {
            budget::spend(1)?;
            let fields = node.fields.iter().filter_map(|(_, child)| child.as_float()).map(|id| id as usize);
            let mut children = node.items.iter().copied().chain(fields);
            let has_strayed = trace.strays.has(&node.value)?;
            survives[id] = trace.has(node) || has_strayed || children.any(|child| survives[child]);
            let has_moved = !trace.has(&node.value) && (has_strayed || trace.substitutes.has(&node.value)?);
            if node.tag.as_ref().is_some_and(|tag| has_moved || survives[id] && !trace.has(tag)) {
                return Ok(Some("a tag"));
            } else if has_moved && node.would_be_quoted() {
                return Ok(Some("the type of a date or of a number such as 0755"));
            } else if survives[id] && !node.above.iter().chain(&node.beside).all(|comment| trace.has(comment))
            {
                return Ok(Some("a comment"));
            }
        }
        let is_framed = self.header.iter().flatten().chain(&self.footer).all(|comment| trace.has(comment));
        let loss = self.unkept.or((!is_framed).then_some("a comment"));
        Ok(loss.filter(|_| survives.first() == Some(&true)))
    }
}

impl Node {
    /// Whether it is a string only to us, and would become one to everyone if it were written anew.
    fn would_be_quoted(&self) -> bool {
        self.spelling.is_some() && self.value.as_text().is_some_and(|text| looks_typed(text.as_str()))
    }
}
