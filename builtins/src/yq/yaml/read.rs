//! Building documents from the events of a YAML parser.

use std::collections::HashMap;

use granit_parser::{Event, Options, Parser, Placement, ScalarStyle, StructureStyle, Tag};

use super::{Layout, Node, Style, address, merged_maps, resolve};
use crate::jq::budget;
use crate::jq::value::{Fallible, Fault, List, Object, Text, Value};
use crate::yq::format::{Document, Source};

/// What the parser may hold for each byte of a line while it looks ahead for a colon.
const LOOKAHEAD_FACTOR: usize = 8;

/// Reads every document. An alias shares the value of its anchor, so a bomb costs nothing until it is written.
pub fn read(text: &str) -> Fallible<List<Document>> {
    budget::admit(text.len().saturating_mul(LOOKAHEAD_FACTOR))?;
    let mut options = Options::default();
    options.emit_anchor_events = true;
    let (mut documents, mut builder) = (List::<Document>::new(), Builder::default());
    let is_preamble = |line: &&str| line.trim().is_empty() || line.starts_with(['#', '%']);
    if text.lines().take_while(is_preamble).any(|line| line.starts_with('%')) {
        builder.layout.unkept = Some("a directive");
    }
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| Fault::new(format!("yaml: {error}")))?;
        budget::spend(4 + span.len() / 64)?;
        match event {
            Event::DocumentStart { explicit: true, .. } if documents.is_empty() => {
                builder.layout.header = Some(std::mem::take(&mut builder.comments));
            }
            Event::DocumentEnd { .. } => documents.push(std::mem::take(&mut builder).finish())?,
            Event::Scalar { value, style, tag, .. } => {
                let spelling = if span.is_empty() { "" } else { &value };
                builder.scalar(spelling, &value, style, tag.as_deref())?;
            }
            event => builder.structure(event)?,
        }
    }
    match documents.last_mut() {
        Some(Document { source: Source::Yaml(layout), .. }) => layout.footer.append(&mut builder.comments),
        _ => documents.push(builder.finish())?,
    }
    Ok(documents)
}

/// A collection whose end has not been read.
struct Open {
    node: usize,
    is_map: bool,
    /// The node of the key whose value comes next.
    key: Option<usize>,
}

#[derive(Default)]
struct Builder {
    layout: Layout,
    open: Vec<Open>,
    /// The node that each anchor is on.
    anchors: HashMap<usize, usize>,
    /// Comments on lines of their own, which belong to the next key or item.
    comments: Vec<Text>,
    /// The node that a comment at the end of the line belongs to.
    latest: Option<usize>,
}

impl Builder {
    fn finish(mut self) -> Document {
        self.layout.footer = self.comments;
        let value = self.layout.nodes.first().map(|root| root.value.clone()).into();
        Document { value, source: Source::Yaml(self.layout) }
    }

    fn add(&mut self, mut node: Node) -> Fallible<usize> {
        let starts_entry = self.open.last().is_some_and(|parent| parent.key.is_none());
        if starts_entry || self.open.is_empty() && node.style != Style::Plain {
            node.above = std::mem::take(&mut self.comments);
        }
        self.latest = Some(self.layout.nodes.len());
        self.layout.nodes.push(node)?;
        Ok(self.layout.nodes.len() - 1)
    }

    fn scalar(&mut self, spelling: &str, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Fallible<()> {
        let style = match style {
            ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
            ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
            ScalarStyle::Literal { .. } => Style::Literal,
            ScalarStyle::Folded { .. } => Style::Folded,
            _ => Style::Plain,
        };
        let value = match tag.and_then(Tag::core_suffix) {
            Some("int" | "float" | "bool" | "null") => resolve(text),
            None if style == Style::Plain => resolve(spelling),
            _ => text.into(),
        };
        let (spelling, tag) = ((style == Style::Plain).then(|| spelling.into()), written(tag));
        let id = self.add(Node { value, style, spelling, tag, ..Node::default() })?;
        self.place(id)
    }

    fn structure(&mut self, event: Event) -> Fallible<()> {
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::SequenceStart { style, tag, .. } | Event::MappingStart { style, tag, .. } => {
                let style = if matches!(style, StructureStyle::Flow) { Style::Flow } else { Style::Plain };
                let node = self.add(Node { style, tag: written(tag.as_deref()), ..Node::default() })?;
                self.open.push(Open { node, is_map, key: None });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close()?,
            Event::Anchor { anchor_id, name, .. } => {
                let id = self.layout.nodes.len().saturating_sub(1);
                self.anchors.insert(anchor_id, id);
                self.layout.nodes.last_mut().into_iter().for_each(|node| node.anchor = Some((*name).into()));
            }
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).copied();
                let target = target.filter(|target| self.open.iter().all(|open| open.node != *target));
                let target = target.ok_or_else(|| Fault::new("yaml: an anchor's value contains itself"))?;
                let value = self.layout.nodes[target].value.clone();
                let id = self.add(Node { value, alias: Some(target), ..Node::default() })?;
                self.place(id)?;
            }
            Event::Comment { value, placement, .. } => {
                // A flow collection is written on one line, which has no room for comments.
                for open in self.open.iter().rev() {
                    if std::mem::take(&mut self.layout.nodes[open.node].style) != Style::Flow {
                        break;
                    }
                }
                budget::charge(2 * size_of::<Text>());
                match self.latest.map(|id| &mut self.layout.nodes[id].beside) {
                    Some(beside @ None) if placement == Placement::Right => *beside = Some((*value).into()),
                    _ => self.comments.push((*value).into()),
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self) -> Fallible<()> {
        let Some(Open { node: id, is_map, .. }) = self.open.pop() else { return Ok(()) };
        let nodes = &mut self.layout.nodes;
        nodes[id].value = if is_map {
            let mut object = Object::default();
            for (key, value) in nodes[id]
                .merge
                .iter()
                .flat_map(|merge| merged_maps(&nodes[*merge].value))
                .flat_map(|map| map.iter())
            {
                if object.get(key).is_none() {
                    object.insert(key.clone(), value.clone())?;
                }
                budget::spend(1)?;
            }
            for (key, child) in nodes[id].fields.iter() {
                object.insert(
                    key.clone(),
                    nodes[child.as_float().unwrap_or_default() as usize].value.clone(),
                )?;
            }
            object.into()
        } else {
            nodes[id].items.iter().map(|item| nodes[*item].value.clone()).collect()
        };
        self.layout.by_address.extend(address(&nodes[id].value).map(|address| (address, id)));
        if nodes[id].style == Style::Flow {
            self.latest = Some(id);
        }
        self.place(id)
    }

    /// Puts a finished node into the collection that it is in.
    fn place(&mut self, id: usize) -> Fallible<()> {
        let nodes = &mut self.layout.nodes;
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        if !parent.is_map {
            nodes[parent.node].items.push(id);
            return Ok(());
        }
        let Some(key) = parent.key.take() else {
            parent.key = Some(id);
            return Ok(());
        };
        // An entry's comments are kept on its value.
        nodes[id].above = std::mem::take(&mut nodes[key].above);
        if let Some(comment) = nodes[key].beside.take() {
            let displaced = nodes[id].beside.replace(comment);
            nodes[id].above.extend(displaced);
        }
        nodes[id].key_style = Some(nodes[key].style).filter(|_| !nodes[key].value.is_container());
        if nodes[id].key_style.is_none() || nodes[key].tag.is_some() {
            self.layout.unkept = Some("a key that is a collection or has a tag");
        }
        let is_merge = nodes[key].spelling.as_ref().is_some_and(|spelling| *spelling == *"<<");
        if is_merge && nodes[id].value.is_container() {
            if nodes[parent.node].merge.replace(id).is_some() {
                self.layout.unkept = Some("a repeated key");
            }
            return Ok(());
        }
        let name = nodes[key].spelling.clone().map_or_else(|| nodes[key].value.to_text(), Ok)?;
        if nodes[parent.node].fields.get(&name).is_some() {
            self.layout.unkept = Some("a repeated key");
        }
        Ok(nodes[parent.node].fields.insert(name, Value::from(id))?)
    }
}

fn written(tag: Option<&Tag>) -> Option<Text> {
    tag.map(|tag| tag.original().as_str().into())
}
