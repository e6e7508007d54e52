//! Operators on lists and maps.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::{Call, KeyedChildren};
use crate::document::{Heap, INT, Kind, NULL, Node, Place, STR, Slot, scalar};
use crate::eval::Found;
use crate::eval::compare::{self, Rank, fingerprint};
use crate::failure::{Attempt, rejected};

pub fn length(c: &Call) -> Attempt<Found> {
    let input = c.input();
    let data = input.read();
    c.integer(match data.kind {
        Kind::Seq => data.children.len(),
        Kind::Map => data.pairs().len(),
        _ if data.tag == NULL => 0,
        _ => data.text.len(),
    })
}

/// The keys or indexes of a collection with its values, as they are written. None for a scalar.
fn pairs(node: &Node, heap: &Heap) -> Attempt<Option<Vec<[Node; 2]>>> {
    let node = node.resolved();
    let data = node.read();
    let numbered =
        |(index, item): (usize, &Node)| heap.spend(1).map(|()| [heap.integer(index), item.clone()]);
    Ok(match data.kind {
        Kind::Map => Some(data.pairs().to_vec()),
        Kind::Seq => Some(data.children.iter().enumerate().map(numbered).collect::<Result<_, _>>()?),
        _ => None,
    })
}

pub fn keys(c: &Call) -> Attempt<Found> {
    let pairs = pairs(&c.at.node, c.heap)?;
    let pairs = pairs.ok_or_else(|| {
        rejected!("cannot get keys of {}, keys only works for maps and arrays", c.input().tag())
    })?;
    Ok(vec![Place::detached(c.heap.seq(c.heap.copies(pairs.iter().map(|[key, _]| key))?), c.heap)])
}

pub fn has(c: &Call) -> Attempt<Found> {
    let (input, key) = (c.input(), c.argument(0));
    c.boolean(match input.kind() {
        Kind::Map => input.entry(&key.text(), c.heap)?.is_some(),
        Kind::Seq if key.tag() == INT => {
            scalar::integer(&key.text()).is_some_and(|index| index < input.read().children.len() as i128)
        }
        _ => false,
    })
}

pub fn contains(c: &Call) -> Attempt<Found> {
    fn holds(whole: &Node, part: &Node, heap: &Heap) -> Attempt<bool> {
        heap.descend()?;
        let (whole, part) = (whole.resolved(), part.resolved());
        let (outer, inner) = (whole.read(), part.read());
        if outer.kind != inner.kind {
            return Ok(false);
        } else if outer.kind == Kind::Scalar {
            heap.spend(outer.text.len() / 64)?;
            let is_part = outer.tag == STR && outer.text.contains(&inner.text);
            return Ok(outer.tag == inner.tag && (is_part || outer.tag == NULL || outer.text == inner.text));
        }
        'wanted: for [key, wanted] in pairs(&part, heap)?.unwrap_or_default() {
            let entry = if outer.kind == Kind::Map { whole.entry(&key.text(), heap)? } else { None };
            let items = if outer.kind == Kind::Seq { &outer.children[..] } else { &[] };
            for candidate in entry.iter().map(|[_, value]| value).chain(items) {
                if holds(candidate, &wanted, heap)? {
                    continue 'wanted;
                }
            }
            return Ok(false);
        }
        Ok(true)
    }
    let (whole, part) = (c.input(), c.argument(0));
    if whole.kind() != part.kind() {
        return Err(rejected!("{} cannot check contained in {}", part.tag(), whole.tag()));
    }
    c.boolean(holds(&whole, &part, c.heap)?)
}

/// Null has no entries, not even an empty list of them.
pub fn to_entries(node: &Node, heap: &Heap) -> Attempt<Option<Node>> {
    let Some(pairs) = pairs(node, heap)? else {
        return if node.is_null() { Ok(None) } else { Err(rejected!("{} has no keys", node.tag())) };
    };
    let entry =
        |[key, value]: &[Node; 2]| Ok(heap.record([("key", key.copy(heap)?), ("value", value.copy(heap)?)]));
    let entries = heap.seq(pairs.iter().map(entry).collect::<Attempt<_>>()?);
    Ok(Some(with_comments_of(node, entries)))
}

fn with_comments_of(original: &Node, node: Node) -> Node {
    let notes = original.read().notes().clone();
    node.edit(|data| {
        data.take_comments(&notes);
        data.notes_mut().leading = notes.leading;
    });
    node
}

pub fn entries_to_map(c: &Call) -> Attempt<Found> {
    c.result(with_comments_of(&c.input(), from_entries(&c.list("from_entries")?, c.heap)?))
}

pub fn from_entries(entries: &[Node], heap: &Heap) -> Attempt<Node> {
    let (mut children, mut positions) = (Vec::new(), HashMap::new());
    for (position, entry) in entries.iter().map(Node::resolved).enumerate() {
        let field = |name| match entry.entry(name, heap)? {
            Some([_, value]) if entry.kind() == Kind::Map => Ok(value.copy(heap)?),
            _ => Err(rejected!("expected to find one '{name}' entry but found 0 in position {position}")),
        };
        let (key, value) = (field("key")?, field("value")?);
        match *positions.entry(fingerprint(&key, heap)?).or_insert(children.len()) {
            at if at < children.len() => children[at + 1] = value,
            _ => children.extend([key, value]),
        }
    }
    Ok(heap.map(children))
}

pub fn array_to_map(c: &Call) -> Attempt<Found> {
    let pairs = pairs(&c.at.node, c.heap)?.unwrap_or_default();
    c.result(c.heap.map(c.heap.copies(pairs.iter().filter(|[_, value]| !value.is_null()).flatten())?))
}

/// The input's entries, and the positions among them of the keys that `pick` or `omit` was given.
fn chosen(c: &Call, operator: &str) -> Attempt<(Vec<[Node; 2]>, Vec<usize>)> {
    let (input, keys) = (c.input(), c.argument(0));
    let misuse = || rejected!("{operator} takes a list of the keys or indexes of its input");
    let pairs = pairs(&input, c.heap)?.filter(|_| keys.kind() == Kind::Seq).ok_or_else(misuse)?;
    let name = |key: &Node| c.heap.spend(1).map(|()| key.resolved().text());
    let positions = pairs.iter().enumerate().map(|(position, [key, _])| Ok((name(key)?, position)));
    let (positions, mut chosen) = (positions.collect::<Attempt<HashMap<_, _>>>()?, Vec::new());
    for key in keys.children() {
        let name = name(&key)?;
        if key.resolved().kind() != Kind::Scalar
            || operator == "pick" && input.kind() == Kind::Seq && scalar::integer(&name).is_none()
        {
            return Err(misuse());
        }
        chosen.extend(positions.get(&name));
    }
    Ok((pairs, chosen))
}

/// Gives the input with only these entries.
fn with_pairs<'n>(c: &Call, pairs: impl Iterator<Item = &'n [Node; 2]>) -> Attempt<Found> {
    let skipped = usize::from(c.input().kind() == Kind::Seq);
    c.rearranged(pairs.flat_map(|pair| &pair[skipped..]))
}

pub fn pick(c: &Call) -> Attempt<Found> {
    let (pairs, positions) = chosen(c, "pick")?;
    with_pairs(c, positions.iter().map(|position| &pairs[*position]))
}

pub fn omit(c: &Call) -> Attempt<Found> {
    if c.input().kind() == Kind::Scalar || c.argument(0).is_null() {
        return Ok(vec![c.at.clone()]);
    }
    let (pairs, positions) = chosen(c, "omit")?;
    let omitted: HashSet<_> = positions.into_iter().collect();
    with_pairs(
        c,
        (0..pairs.len()).filter(|position| !omitted.contains(position)).map(|position| &pairs[position]),
    )
}

pub fn flatten(c: &Call) -> Attempt<Found> {
    fn add(items: Vec<Node>, levels: usize, flat: &mut Vec<Node>, heap: &Heap) -> Attempt<()> {
        for item in items {
            heap.descend()?;
            match item.resolved() {
                list if levels > 0 && list.kind() == Kind::Seq => {
                    add(list.children(), levels - 1, flat, heap)?
                }
                _ => flat.push(item.copy(heap)?),
            }
        }
        Ok(())
    }
    let mut flat = Vec::new();
    add(c.list("flatten")?, c.count(usize::MAX)?, &mut flat, c.heap)?;
    Ok(vec![c.at.with(c.input().with_children(flat, c.heap))])
}

pub fn reverse(c: &Call) -> Attempt<Found> {
    c.rearranged(c.list("reverse")?.iter().rev())
}

pub fn shuffle(c: &Call) -> Attempt<Found> {
    let mut items = c.list("shuffle")?;
    items.sort_by_cached_key(|_| {
        let mut rank = [0; 8];
        c.p.random(&mut rank);
        rank
    });
    c.rearranged(&items)
}

/// Turns the rows of a table into its columns. The rows are all lists or all maps.
pub fn pivot(c: &Call) -> Attempt<Found> {
    let (heap, rows) = (c.heap, c.list("pivot")?);
    let kind = rows.first().map_or(Kind::Seq, |row| row.resolved().kind());
    let (mut columns, mut positions) = (Vec::<(Node, Vec<Node>)>::new(), HashMap::new());
    let fill = |cells: &mut Vec<Node>, len| {
        (cells.len()..len).try_for_each(|_| heap.spend(1).map(|()| cells.push(heap.scalar(NULL, ""))))
    };
    for (number, row) in rows.iter().enumerate() {
        let pairs = pairs(row, heap)?.filter(|_| row.resolved().kind() == kind);
        for [key, value] in
            pairs.ok_or_else(|| rejected!("can only pivot elements that are all !!seq or all !!map"))?
        {
            let position = *positions.entry(key.text()).or_insert(columns.len());
            if position == columns.len() {
                columns.push((heap.scalar(key.tag(), key.text()), Vec::new()));
            }
            fill(&mut columns[position].1, number)?;
            columns[position].1.push(value.copy(heap)?);
        }
    }
    let mut children = Vec::new();
    for (key, mut cells) in columns {
        fill(&mut cells, rows.len())?;
        children.extend((kind == Kind::Map).then_some(key).into_iter().chain([heap.seq(cells)]));
    }
    c.result(if kind == Kind::Map { heap.map(children) } else { heap.seq(children) })
}

pub fn extreme(c: &Call, children: KeyedChildren, wanted: Ordering) -> Attempt<Found> {
    let mut best = None::<Place>;
    for (child, _) in children {
        c.heap.spend(1)?;
        let order =
            best.as_ref().map(|best| compare::order(&child.node.resolved(), &best.node.resolved(), c.layout));
        if order.transpose()?.is_none_or(|order| order == Some(wanted)) {
            best = Some(child);
        }
    }
    Ok(best.into_iter().collect())
}

fn passes((_, results): &(Place, Found)) -> bool {
    results.iter().any(|result| result.node.is_truthy())
}

pub fn first(_: &Call, children: KeyedChildren) -> Attempt<Found> {
    // With no condition, each child is its own result, and the first counts even if it is false.
    let is_bare =
        children.iter().all(|(child, results)| matches!(&results[..], [only] if only.node.is(&child.node)));
    Ok(children
        .into_iter()
        .find(|child| is_bare || passes(child))
        .map(|(child, _)| child)
        .into_iter()
        .collect())
}

pub fn filter(c: &Call, children: KeyedChildren) -> Attempt<Found> {
    let kept = children.iter().filter(|child| passes(child)).map(|(child, _)| &child.node);
    let (list, style) = (c.heap.seq(c.heap.copies(kept)?), c.input().read().style);
    list.edit(|data| data.style = style);
    Ok(vec![Place::detached(list, c.heap)])
}

pub fn any(c: &Call, children: KeyedChildren) -> Attempt<Found> {
    c.list("any")?;
    c.boolean(children.iter().any(passes))
}

pub fn all(c: &Call, children: KeyedChildren) -> Attempt<Found> {
    c.list("all")?;
    c.boolean(children.iter().all(|child| child.1.is_empty() || passes(child)))
}

pub fn sort(c: &Call, children: KeyedChildren) -> Attempt<Found> {
    if c.input().kind() == Kind::Scalar {
        return Err(rejected!(
            "node at path [{}] is not an array or map (it's a {})",
            c.at.describe(c.heap),
            c.input().tag()
        ));
    }
    let mut ranked = Vec::new();
    let mut charge = c.heap.charge(0);
    let mut bytes = 0;
    for (child, keys) in &children {
        bytes += keys
            .iter()
            .map(|key| 2 * size_of::<Rank>() + key.node.resolved().read().text.len())
            .sum::<usize>();
        charge.set(bytes);
        c.heap.spend(children.len().ilog2() as usize)?;
        ranked.push((keys.iter().map(|key| Rank::of(&key.node, c.layout)).collect::<Vec<_>>(), child));
    }
    ranked.sort_by(|(one, _), (other, _)| {
        let mut orders = one.iter().zip(other).map(|(one, other)| one.compare(other));
        orders.find(|order| order.is_ne()).unwrap_or(one.len().cmp(&other.len()))
    });
    c.rearranged(ranked.iter().flat_map(|(_, child)| {
        let key = if let Slot::Value(key) = &child.slot { Some(key) } else { None };
        key.into_iter().chain([&child.node])
    }))
}

/// The items in groups with equal keys, in the order in which the keys first appear. Scalars are equal if
/// they are spelled alike.
fn grouped(c: &Call, operator: &str, children: KeyedChildren) -> Attempt<Vec<Vec<Node>>> {
    c.list(operator)?;
    let (mut groups, mut positions) = (Vec::<Vec<Node>>::new(), HashMap::new());
    for (child, keys) in children {
        let key = keys.first().map_or_else(|| c.heap.null(), |key| key.node.resolved());
        let key = if key.kind() == Kind::Scalar { c.heap.string(key.text()) } else { key };
        let position = *positions.entry(fingerprint(&key, c.heap)?).or_insert(groups.len());
        groups.resize(groups.len().max(position + 1), Vec::new());
        groups[position].push(child.node.clone());
    }
    Ok(groups)
}

pub fn unique(c: &Call, children: KeyedChildren) -> Attempt<Found> {
    c.rearranged(grouped(c, "unique", children)?.iter().filter_map(|group| group.first()))
}

pub fn group(c: &Call, children: KeyedChildren) -> Attempt<Found> {
    let groups = grouped(c, "group_by", children)?;
    let lists = groups.iter().map(|group| Ok(c.heap.seq(c.heap.copies(group)?)));
    c.result(c.heap.seq(lists.collect::<Attempt<_>>()?))
}
