//! The deep merge, `*`.

use hermitsh_kernel::Stop;

use super::traverse::unflow_if_empty;
use crate::document::{Data, Heap, Kind, Node, Style};
use crate::syntax::MergeFlags;

/// A copy of `base` with `other` merged into it.
pub fn merged(base: &Node, other: &Node, flags: MergeFlags, heap: &Heap) -> Result<Node, Stop> {
    let result = base.copy(heap)?;
    merge(&result, other, flags, heap)?;
    let leading = other.read().notes().leading.clone();
    if !leading.is_empty() && base.read().notes().leading.is_empty() {
        result.edit(|data| data.notes_mut().leading = leading);
    }
    Ok(result)
}

/// Merges `source` into `target`, which must not be part of it.
pub fn merge(target: &Node, source: &Node, flags: MergeFlags, heap: &Heap) -> Result<(), Stop> {
    heap.descend()?;
    let from = source.read();
    let appends = flags.appends_lists && !flags.only_new;
    let goes_inside = from.kind == Kind::Map || from.kind == Kind::Seq && (appends || flags.merges_lists);
    if goes_inside && target.kind() == from.kind {
        target.edit(|data| take_attributes(data, &from, flags));
        unflow_if_empty(target);
    } else if flags.only_new && !target.is_null() {
        return Ok(());
    } else {
        let copy = source.copied(heap)?;
        target.edit(|data| {
            data.become_like(copy, flags.replaces_tags);
            take_attributes(data, &from, flags);
        });
        return unflow(target, flags, heap);
    }
    if from.kind == Kind::Map {
        for pair @ [key, value] in from.pairs() {
            match target.entry(&key.resolved().text(), heap)?.filter(|_| key.kind() != Kind::Map) {
                Some([own_key, own_value]) => {
                    let key = key.read();
                    own_key.edit(|data| take_attributes(data, &key, flags));
                    merge(&own_value, value, flags, heap)?;
                }
                None if flags.only_existing => {}
                None => append(target, pair, flags, heap)?,
            }
        }
        return Ok(());
    }
    let own = if appends { Vec::new() } else { target.children() };
    for (own, item) in own.iter().zip(&from.children) {
        merge(own, item, flags, heap)?;
    }
    append(target, from.children.get(own.len()..).unwrap_or_default(), flags, heap)
}

fn append(target: &Node, children: &[Node], flags: MergeFlags, heap: &Heap) -> Result<(), Stop> {
    let copies = heap.copies(children)?;
    if target.kind() == Kind::Map || flags.merges_lists {
        copies.iter().try_for_each(|copy| unflow(copy, flags, heap))?;
    }
    target.edit(|data| data.children.extend(copies));
    Ok(())
}

/// yq builds a new map entry by entry, so it is a block whatever the style of the map that it came from.
/// A list is copied whole, unless lists are merged too.
fn unflow(node: &Node, flags: MergeFlags, heap: &Heap) -> Result<(), Stop> {
    heap.descend()?;
    if node.kind() == Kind::Map || node.kind() == Kind::Seq && flags.merges_lists {
        node.edit(|data| data.style = Style::Plain);
        node.children().iter().try_for_each(|child| unflow(child, flags, heap))?;
    }
    Ok(())
}

fn take_attributes(data: &mut Data, from: &Data, flags: MergeFlags) {
    if flags.only_new {
        return;
    }
    if data.style == Style::Plain {
        data.style = from.style;
    }
    if flags.replaces_tags || from.has_custom_tag() && !data.has_custom_tag() {
        (data.tag, data.shows_tag) = (from.tag.clone(), from.shows_tag);
    }
    if data.notes().anchor.is_empty() && !from.notes().anchor.is_empty() {
        data.notes_mut().anchor.clone_from(&from.notes().anchor);
    }
    data.take_comments(from.notes());
}
