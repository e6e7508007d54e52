//! Between nodes and jq's values.
//!
//! A value has no comments or styles. So a result is made from the document's own nodes wherever it is still
//! recognisable: a collection that jq did not copy by its address, and anything else by its place.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hermitsh_kernel::Stop;
use hermitsh_kernel::fiber::random_state;

use crate::document::{BOOL, Data, FLOAT, Heap, INT, Kind, Merging, NULL, Node, STR, Style, scalar};
use crate::format::{Loss, json};
use hermitsh_jq::budget;
use hermitsh_jq::value::{List, Number, Object, Text, Value};

/// What the tables here take for each node.
const BYTES_PER_NODE: usize = 160;

/// Use it only inside one [`budget::BatchedCharge::run_on_fiber`].
pub struct Graft<'g> {
    heap: &'g Heap,
    /// The value of each collection, by the identity of its node.
    values: HashMap<usize, Value>,
    /// The node of each collection, by the address of its value.
    nodes: HashMap<usize, Node>,
    /// The scalars that jq sees as strings, and that would mean something else if they were written anew.
    spelled: HashMap<String, Node>,
    /// The identities of the nodes that are in a result, as they are or changed.
    kept: HashSet<usize>,
    /// The scalars that were put where there was none, or in the place of another.
    strays: HashSet<String>,
}

fn address(value: &Value) -> Option<usize> {
    match value {
        Value::Array(array) => Some(Arc::as_ptr(array).addr()),
        Value::Object(object) => Some(Arc::as_ptr(object).addr()),
        _ => None,
    }
}

/// The same for an item that was not changed.
fn identity(item: &Value) -> Option<String> {
    Some(address(item).map_or_else(|| item.to_string(), |address| format!("@{address}")))
}

/// The same for a changed map that kept its first value, which is usually its name.
fn name(item: &Value) -> Option<String> {
    identity(item.as_object().and(item.child(0))?)
}

impl<'g> Graft<'g> {
    pub fn new(heap: &'g Heap) -> Self {
        Self {
            heap,
            values: HashMap::with_hasher(random_state()),
            nodes: HashMap::with_hasher(random_state()),
            spelled: HashMap::with_hasher(random_state()),
            kept: HashSet::with_hasher(random_state()),
            strays: HashSet::with_hasher(random_state()),
        }
    }

    /// A node's value. An alias shares that of its anchor.
    pub fn value(&mut self, node: &Node) -> Result<Value, Stop> {
        budget::descend()?;
        let node = node.resolved();
        if let Some(value) = self.values.get(&node.identity()) {
            return Ok(value.clone());
        }
        let value = match node.kind() {
            Kind::Seq => List::gather(node.children().iter().map(|item| self.value(item)))?.into(),
            Kind::Map => {
                let entries = node.entries(Merging::Specified, self.heap)?;
                let entries = entries.iter().map(|it| {
                    Ok::<_, Stop>((Text::from(&*it.key.resolved().text()), self.value(&it.value)?))
                });
                Object::from_entries(List::gather(entries)?)?.into()
            }
            _ => self.scalar(&node),
        };
        budget::charge(BYTES_PER_NODE);
        self.nodes.extend(address(&value).map(|address| (address, node.clone())));
        if value.is_container() {
            self.values.insert(node.identity(), value.clone());
        }
        Ok(value)
    }

    /// A number with a leading zero, such as the mode `0755`, means something else to every reader, and is a string.
    fn scalar(&mut self, node: &Node) -> Value {
        let data = node.read();
        let has_zero = matches!(data.text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let number = || match scalar::in_json(&data, true) {
            Some(text) => Number::parse(text.as_bytes()).map(Value::Number),
            None => scalar::Number::of(&data).map(|number| number.float().into()),
        };
        let typed = match data.standard_tag() {
            NULL => Some(Value::Null),
            BOOL => Some(node.is_truthy().into()),
            INT | FLOAT if !has_zero => number(),
            _ => None,
        };
        typed.unwrap_or_else(|| {
            if !data.has_custom_tag() && data.tag != STR
                || data.style != Style::Plain && scalar::is_old_boolean(&data.text)
            {
                self.spelled.entry(data.text.clone()).or_insert_with(|| node.clone());
            }
            data.text.as_str().into()
        })
    }

    /// Whether a value is a collection that jq did not change, other than `root`.
    pub fn is_part(&self, value: &Value, root: &Node) -> bool {
        address(value).and_then(|address| self.nodes.get(&address)).is_some_and(|known| !known.is(root))
    }

    /// Whether a result is the document with changes, rather than something else.
    pub fn is_edit_of(&mut self, value: &Value, root: &Node) -> Result<bool, Stop> {
        Ok(match (value, &self.value(root)?) {
            (Value::Object(new), Value::Object(old)) => {
                2 * new.iter().filter(|(key, _)| old.get(key).is_some()).count() >= new.len().min(old.len())
            }
            (Value::Array(new), Value::Array(old)) => {
                new.first().map(Value::kind) == old.first().map(Value::kind)
            }
            (_, old) => old.is_null() && value.is_container(),
        })
    }

    /// The node for a value that stands where `old` stood.
    pub fn node(&mut self, value: &Value, old: Option<&Node>) -> Result<Node, Stop> {
        self.heap.descend()?;
        if let Some(old) = old
            && self.value(old)?.is_identical(value)
        {
            return self.keep(old);
        }
        let known = address(value).and_then(|address| self.nodes.get(&address)).cloned();
        let model = old.map(Node::resolved);
        let node = match (known, value) {
            (Some(known), _) => self.keep(&known)?,
            (_, Value::Array(items)) => {
                self.list(items, model.as_ref().filter(|it| it.kind() == Kind::Seq))?
            }
            (_, Value::Object(object)) => {
                self.map(object, model.as_ref().filter(|it| it.kind() == Kind::Map))?
            }
            _ => {
                self.strays.insert(value.to_string());
                match value.as_text().and_then(|text| self.spelled.get(text.as_str())) {
                    Some(like) => {
                        let (node, style) = (self.heap.scalar(like.tag(), like.text()), like.read().style);
                        node.edit(|data| data.style = style);
                        node
                    }
                    None => json::to_node(value, true, self.heap)?,
                }
            }
        };
        let Some(old) = old else { return Ok(node) };
        self.kept.insert(old.identity());
        let (mut data, mut new) = (old.read().shell(), node.read().shell());
        (data.children, new.children) = (old.children(), node.children());
        data.become_like(new, false);
        Ok(self.heap.node(data))
    }

    fn keep(&mut self, node: &Node) -> Result<Node, Stop> {
        self.heap.descend()?;
        if self.kept.insert(node.identity()) {
            node.children().iter().try_for_each(|child| self.keep(child).map(drop))?;
        }
        Ok(node.clone())
    }

    /// Each item takes the node of the same item, else of a map with its name, else the one that it replaced.
    fn list(&mut self, items: &[Value], old: Option<&Node>) -> Result<Node, Stop> {
        let nodes = old.map(Node::children).unwrap_or_default();
        let before = List::gather(nodes.iter().map(|node| self.value(node)))?;
        budget::admit((items.len() + nodes.len()).saturating_mul(BYTES_PER_NODE))?;
        let (mut paired, mut free) = (vec![None; items.len()], nodes.iter().map(Some).collect::<Vec<_>>());
        for key in [identity, name].into_iter().filter(|_| !nodes.is_empty()) {
            let mut elsewhere = HashMap::<String, Vec<usize>>::with_hasher(random_state());
            for position in (0..nodes.len()).rev() {
                let Some(wanted) = free[position].and_then(|_| key(&before[position])) else { continue };
                if paired.get(position).is_some_and(Option::is_none)
                    && key(&items[position]).as_ref() == Some(&wanted)
                {
                    paired[position] = free[position].take();
                } else {
                    elsewhere.entry(wanted).or_default().push(position);
                }
            }
            for (node, item) in paired.iter_mut().zip(items).filter(|(node, _)| node.is_none()) {
                *node = key(item).and_then(|key| free[elsewhere.get_mut(&key)?.pop()?].take());
            }
        }
        if items.len() >= nodes.len() {
            paired.iter_mut().zip(free).for_each(|(node, replaced)| *node = node.or(replaced));
        }
        let children =
            items.iter().zip(paired).map(|(item, old)| self.node(item, old)).collect::<Result<_, _>>()?;
        Ok(self.heap.seq(children))
    }

    fn map(&mut self, object: &Object, old: Option<&Node>) -> Result<Node, Stop> {
        let (mut own, mut inherited, mut children) =
            (HashMap::with_hasher(random_state()), Object::default(), Vec::new());
        for pair in old.map(|old| old.read().pairs().to_vec()).unwrap_or_default() {
            self.heap.spend(1)?;
            let Some(maps) = Node::merged_maps(&pair) else {
                own.insert(pair[0].resolved().text(), pair);
                continue;
            };
            let maps = List::gather(maps.iter().map(|map| self.value(map)))?;
            let entries = || maps.iter().rev().filter_map(Value::as_object).flat_map(|map| map.iter());
            // `<<` can stay unless it would bring back a key that was deleted.
            if entries().all(|(key, _)| object.get(key).is_some()) {
                entries().try_for_each(|(key, value)| inherited.insert(key.clone(), value.clone()))?;
                children.extend([self.keep(&pair[0])?, self.keep(&pair[1])?]);
            }
        }
        for (key, value) in object.iter() {
            match own.get(key.as_str()) {
                Some([key, old]) => children.extend([self.keep(key)?, self.node(value, Some(old))?]),
                None if inherited.get(key).is_some_and(|inherited| inherited.is_identical(value)) => {}
                None => children.extend([self.heap.string(key.as_str()), self.node(value, None)?]),
            }
        }
        Ok(self.heap.map(children))
    }

    /// What the results lack of a document. What a filter deletes may take its comments along, but one that
    /// turns up elsewhere is taken to have moved, and to have left them behind.
    pub fn loss(&mut self, node: &Node) -> Result<Loss, Stop> {
        self.heap.descend()?;
        let data = node.read();
        let mut names = HashSet::with_hasher(random_state());
        for entry in data.children.chunks(if data.kind == Kind::Map { 2 } else { 1 }) {
            let value = &entry[entry.len() - 1];
            let is_lost = |part: &Node, has: fn(&Data) -> bool| {
                !self.kept.contains(&part.identity()) && has(&part.read())
            };
            let lost = if entry.iter().any(|part| is_lost(part, |data| data.notes().has_comment())) {
                Some("a comment")
            } else {
                entry.iter().any(|part| is_lost(part, Data::has_custom_tag)).then_some("a tag")
            };
            match entry {
                [key, _] if key.resolved().kind() != Kind::Scalar => {
                    return Ok(Some("a key that is a collection"));
                }
                [key, _] if !names.insert(key.resolved().text()) => return Ok(Some("a repeated key")),
                _ if lost.is_some() && self.survives(value)? => return Ok(lost),
                _ => {}
            }
            if let loss @ Some(_) = self.loss(value)? {
                return Ok(loss);
            }
        }
        Ok(None)
    }

    fn survives(&mut self, node: &Node) -> Result<bool, Stop> {
        self.heap.descend()?;
        let value = self.value(node)?;
        if self.kept.contains(&node.identity())
            || !value.is_container() && self.strays.contains(&value.to_string())
        {
            return Ok(true);
        }
        let step = if node.kind() == Kind::Map { 2 } else { 1 };
        for child in node.children().iter().skip(step - 1).step_by(step) {
            if self.survives(child)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
