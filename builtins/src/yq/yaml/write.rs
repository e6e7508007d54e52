//! Writing values as YAML, in the layout of the document that they came from.

use std::collections::HashSet;

use super::scalar::{can_be_plain, looks_typed, needs_escape};
use super::{Layout, Node, Style, address, merged_maps};
use crate::jq::value::{Fallible, List, Number, Object, Text, Value};
use crate::jq::{budget, json};
use crate::yq::format::Settings;
use crate::yq::loss::Trace;

/// Appends a result.
pub fn write(
    out: &mut List<u8>,
    value: &Value,
    layout: Option<&Layout>,
    settings: &Settings,
    trace: Option<&mut Trace>,
) -> Fallible<()> {
    let empty = Layout::default();
    let layout = layout.unwrap_or(&empty);
    let mut writer = Writer { out, layout, settings, anchored: HashSet::new(), trace, is_fresh: true };
    let known = writer.by_address(value);
    let is_whole = known.map_or_else(|| is_edit_of(value, layout), |id| id == 0);
    if is_whole && let Some(header) = &layout.header {
        writer.comment_lines(header, 0)?;
        writer.text(if settings.separators { "---\n" } else { "" })?;
    }
    // The comments of a file that had nothing else stay at its top.
    let (before, after) =
        layout.footer.split_at(if layout.nodes.is_empty() { layout.footer.len() } else { 0 });
    if is_whole {
        writer.comment_lines(before, 0)?;
    }
    match value {
        Value::Null if is_whole && layout.nodes.is_empty() => {}
        Value::String(text) if settings.unwrap => {
            writer.out.extend(text).and_then(|()| writer.out.push(b'\n'))?
        }
        _ => {
            let id = if is_whole && !layout.nodes.is_empty() { Some(0) } else { known };
            if is_whole {
                writer.above(id, 0)?;
            }
            writer.block(value, id, 0, Place::Top)?;
        }
    }
    if is_whole {
        writer.comment_lines(after, 0)?;
    }
    Ok(())
}

/// Whether a value that a filter made is the document with changes, rather than something else.
fn is_edit_of(value: &Value, layout: &Layout) -> bool {
    match (value, layout.nodes.first().map(|root| &root.value)) {
        (Value::Object(new), Some(Value::Object(old))) => {
            2 * new.iter().filter(|(key, _)| old.get(key).is_some()).count() >= new.len().min(old.len())
        }
        (Value::Array(new), Some(Value::Array(old))) => {
            new.first().map(Value::kind) == old.first().map(Value::kind)
        }
        (_, None) => value.is_null() || value.is_container(),
        _ => false,
    }
}

/// What comes before a value on its line.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    AfterKey,
    AfterDash,
}

/// An entry of a map: its key, or none for `<<`, its value and its node.
type Entry<'v> = (Option<&'v Text>, &'v Value, Option<usize>);

struct Writer<'w> {
    out: &'w mut List<u8>,
    layout: &'w Layout,
    settings: &'w Settings,
    /// The nodes whose anchors have been written.
    anchored: HashSet<usize>,
    trace: Option<&'w mut Trace>,
    /// Whether the line is already indented for the next entry, as it is just after a dash.
    is_fresh: bool,
}

impl<'w> Writer<'w> {
    fn text(&mut self, text: &str) -> Fallible<()> {
        Ok(self.out.extend(text.as_bytes())?)
    }

    fn node(&self, id: Option<usize>) -> Option<&'w Node> {
        self.layout.nodes.get(id?)
    }

    fn by_address(&self, value: &Value) -> Option<usize> {
        self.layout.by_address.get(&address(value)?).copied()
    }

    fn note<T>(&mut self, part: &T) {
        self.trace.iter_mut().for_each(|trace| trace.note(part));
    }

    /// Records that `value` is written in the place of `node`.
    fn visit(&mut self, value: &Value, node: Option<&Node>) -> Fallible<()> {
        let Some(trace) = &mut self.trace else { return Ok(()) };
        node.into_iter().for_each(|node| trace.note(node));
        match node {
            _ if value.is_container() => {}
            Some(node) if node.value.is_identical(value) => trace.note(&node.value),
            Some(_) => trace.substitutes.add(value)?,
            None => trace.strays.add(value)?,
        }
        Ok(())
    }

    fn indent(&mut self, column: usize) -> Fallible<()> {
        let width = if std::mem::take(&mut self.is_fresh) { 0 } else { column };
        Ok(self.out.pad(width, b' ')?)
    }

    fn comment_lines(&mut self, comments: &[Text], column: usize) -> Fallible<()> {
        for comment in comments {
            self.indent(column)?;
            self.note(comment);
            self.text(&format!("#{comment}\n"))?;
        }
        Ok(())
    }

    fn above(&mut self, id: Option<usize>, column: usize) -> Fallible<()> {
        self.node(id).map_or(Ok(()), |node| self.comment_lines(&node.above, column))
    }

    fn end_line(&mut self, node: Option<&Node>) -> Fallible<()> {
        if let Some(comment) = node.and_then(|node| node.beside.as_ref()) {
            self.note(comment);
            self.text(&format!(" #{comment}"))?;
        }
        self.is_fresh = false;
        self.text("\n")
    }

    /// The name to write in place of a value that is still what its alias stood for.
    fn alias(&self, value: &Value, node: Option<&'w Node>) -> Option<&'w Text> {
        let target = node.filter(|node| node.value.is_identical(value))?.alias?;
        self.layout.nodes[target].anchor.as_ref().filter(|_| self.anchored.contains(&target))
    }

    /// The anchor and tag of a value, each with a space before it.
    fn properties(&mut self, value: &Value, id: Option<usize>) -> String {
        let Some((id, node)) = id.zip(self.node(id)) else { return String::new() };
        node.tag.iter().for_each(|tag| self.note(tag));
        let anchor =
            node.anchor.iter().filter(|_| self.anchored.insert(id)).map(|anchor| format!(" &{anchor}"));
        let fits = |tag: &&Text| !tag.starts_with(b"!!") || node.value.kind() == value.kind();
        let tag = node.tag.iter().filter(fits).map(|tag| format!(" {tag}"));
        anchor.chain(tag).collect()
    }

    /// Writes a value to the end of its last line. `column` is that of the key or dash before it.
    fn block(&mut self, value: &Value, id: Option<usize>, column: usize, place: Place) -> Fallible<()> {
        budget::descend()?;
        let node = self.node(id);
        self.visit(value, node)?;
        let style = node.filter(|_| !self.settings.pretty).map_or(Style::Plain, |node| node.style);
        let is_flow = style == Style::Flow && node.is_some_and(|node| node.value.child(0).is_some());
        let is_inline = value.child(0).is_none() || is_flow || self.alias(value, node).is_some();
        let lines = value.as_text().map(Text::as_str).filter(|text| suits_block(text, style));
        if is_inline && lines.is_none() {
            let start = self.out.len();
            self.text(if place == Place::Top { "" } else { " " })?;
            self.flow(value, id, false)?;
            if self.out.len() == start + 1 && place != Place::Top {
                self.out.pop();
            }
            return self.end_line(node);
        }
        let properties = self.properties(value, id);
        self.text(if place == Place::Top { properties.trim_start() } else { &properties })?;
        let step = self.settings.indent.max(2);
        if let Some(lines) = lines {
            self.text(if place == Place::Top && properties.is_empty() { "" } else { " " })?;
            return self.block_scalar(lines, node, column, if place == Place::AfterDash { 2 } else { step });
        }
        let has_comment = node.is_some_and(|node| node.beside.is_some());
        match place {
            Place::Top if properties.is_empty() => {}
            Place::AfterDash if properties.is_empty() && !has_comment => {
                self.text(" ")?;
                self.is_fresh = true;
            }
            _ => self.end_line(node)?,
        }
        let inner = match place {
            Place::Top => 0,
            Place::AfterDash => column + 2,
            Place::AfterKey if self.settings.compact_lists && value.as_array().is_some() => column + step - 2,
            Place::AfterKey => (column + step) / step * step,
        };
        self.children(value, id, inner)
    }

    fn children(&mut self, value: &Value, id: Option<usize>, column: usize) -> Fallible<()> {
        for (key, child, child_id) in self.entries(value, id)?.iter().copied() {
            self.above(child_id, column)?;
            self.indent(column)?;
            if value.as_array().is_some() {
                self.text("-")?;
                self.block(child, child_id, column, Place::AfterDash)?;
            } else {
                self.key(key, child_id, false)?;
                self.block(child, child_id, column, Place::AfterKey)?;
            }
        }
        Ok(())
    }

    /// Pairs the children of a container with their nodes.
    fn entries<'v>(&mut self, value: &'v Value, id: Option<usize>) -> Fallible<List<Entry<'v>>>
    where
        'w: 'v,
    {
        let node = self
            .node(id.map(|id| self.layout.nodes[id].alias.unwrap_or(id)).or_else(|| self.by_address(value)));
        let Some(object) = value.as_object() else {
            let items = value.as_array().unwrap_or_default();
            let nodes = node.map_or(&[][..], |node| &node.items);
            let paired = self.layout.pair(items, nodes)?;
            // No item went, so each node is still there, even if there is no telling where.
            for &id in nodes.iter().filter(|_| items.len() >= nodes.len()) {
                self.note(&self.layout.nodes[id]);
            }
            return Ok(List::collect(items.iter().zip(paired).map(|(item, id)| (None, item, id)))?);
        };
        let merge = node.and_then(|node| node.merge).filter(|merge| self.can_merge(*merge, object));
        let merged = self.node(merge).map_or(&Value::Null, |merge| &merge.value);
        let mut entries = List::collect(merge.map(|merge| (None, merged, Some(merge))))?;
        for (key, child) in object.iter() {
            let own = node.and_then(|node| node.fields.get(key)?.as_float()).map(|id| id as usize);
            let inherited = merged_maps(merged).find_map(|map| map.get(key));
            if own.is_some() || inherited.is_none_or(|inherited| !inherited.is_identical(child)) {
                entries.push((Some(key), child, own))?;
            }
        }
        Ok(entries)
    }

    /// Whether `<<` can stay: its anchors have been written, and it brings back no key that was deleted.
    fn can_merge(&self, merge: usize, object: &Object) -> bool {
        let node = &self.layout.nodes[merge];
        let mut sources = node.items.iter().map(|item| &self.layout.nodes[*item]).chain([node]);
        sources.all(|source| source.alias.is_none_or(|target| self.anchored.contains(&target)))
            && merged_maps(&node.value).flat_map(|map| map.iter()).all(|(key, _)| object.get(key).is_some())
    }

    fn key(&mut self, key: Option<&Text>, id: Option<usize>, in_flow: bool) -> Fallible<()> {
        match (key, self.node(id).and_then(|node| node.key_style)) {
            (None, _) => self.text("<<")?,
            (Some(key), Some(Style::Plain))
                if !key.is_empty() && (!in_flow || can_be_plain(key.as_str(), true)) =>
            {
                self.out.extend(key)?
            }
            (Some(key), style) => self.string(key, style.unwrap_or_default(), in_flow)?,
        }
        self.text(":")
    }

    /// Writes a value on one line.
    fn flow(&mut self, value: &Value, id: Option<usize>, in_flow: bool) -> Fallible<()> {
        budget::descend()?;
        let node = self.node(id);
        self.visit(value, node)?;
        if let Some(name) = self.alias(value, node) {
            return self.text(&format!("*{name}"));
        }
        let properties = self.properties(value, id);
        if let Some(properties) = properties.strip_prefix(' ') {
            self.text(&format!("{properties} "))?;
        }
        let spelling =
            node.filter(|node| node.value.is_identical(value)).and_then(|node| node.spelling.as_ref());
        let is_usable =
            |text: &&Text| !text.contains(&b'\n') && (!in_flow || can_be_plain(text.as_str(), true));
        match (value, spelling.filter(is_usable)) {
            (_, Some(spelling)) => Ok(self.out.extend(spelling)?),
            (Value::String(text), _) => {
                self.string(text, node.map_or(Style::Plain, |node| node.style), in_flow)
            }
            (Value::Array(_), _) => self.flow_children(value, id, ["[", "]"]),
            (Value::Object(_), _) => self.flow_children(value, id, ["{", "}"]),
            (Value::Number(Number::Decimal(_)), _) => Ok(self.out.extend(&value.to_text()?)?),
            _ => match value.as_float() {
                Some(float) if float.is_nan() => self.text(".nan"),
                Some(float) if float.is_infinite() => self.text(if float > 0.0 { ".inf" } else { "-.inf" }),
                _ => Ok(self.out.extend(&value.to_text()?)?),
            },
        }
    }

    fn flow_children(&mut self, value: &Value, id: Option<usize>, [open, close]: [&str; 2]) -> Fallible<()> {
        self.text(open)?;
        for (position, (key, child, child_id)) in self.entries(value, id)?.iter().copied().enumerate() {
            self.text(if position > 0 { ", " } else { "" })?;
            if value.as_object().is_some() {
                self.key(key, child_id, true)?;
                self.text(" ")?;
            }
            self.flow(child, child_id, true)?;
        }
        self.text(close)
    }

    fn string(&mut self, string: &Text, style: Style, in_flow: bool) -> Fallible<()> {
        let text = string.as_str();
        let style = if self.settings.pretty { Style::Plain } else { style };
        let is_escaped = text.contains(|c| c == '\n' || needs_escape(c));
        budget::admit(text.len().saturating_mul(2))?;
        if is_escaped || style == Style::DoubleQuoted || style != Style::SingleQuoted && looks_typed(text) {
            // JSON's escapes are YAML's too.
            let ascii = text.contains(|c: char| !c.is_ascii() && needs_escape(c));
            Ok(json::write(self.out, &string.clone().into(), &json::Style { ascii, ..Default::default() })?)
        } else if style == Style::SingleQuoted || !can_be_plain(text, in_flow) {
            self.text(&format!("'{}'", text.replace('\'', "''")))
        } else {
            self.text(text)
        }
    }

    fn block_scalar(&mut self, text: &str, node: Option<&Node>, column: usize, step: usize) -> Fallible<()> {
        let body = text.strip_suffix('\n').unwrap_or(text);
        let is_folded = node.is_some_and(|node| node.style == Style::Folded) && !body.contains('\n');
        self.text(if is_folded { ">" } else { "|" })?;
        let step = step.min(9);
        if text.starts_with([' ', '\t', '\n']) {
            self.text(&step.to_string())?;
        }
        self.text(if body.len() == text.len() {
            "-"
        } else if body.ends_with('\n') {
            "+"
        } else {
            ""
        })?;
        self.end_line(node)?;
        for line in body.split('\n') {
            budget::spend(1)?;
            self.out.pad(if line.is_empty() { 0 } else { column + step }, b' ')?;
            self.text(line)?;
            self.text("\n")?;
        }
        Ok(())
    }
}

/// Whether a string is written on lines of its own.
fn suits_block(text: &str, style: Style) -> bool {
    let is_wanted = matches!(style, Style::Literal | Style::Folded)
        || text.contains('\n') && style != Style::DoubleQuoted;
    is_wanted && !text.trim().is_empty() && !text.contains(|c| c != '\t' && needs_escape(c))
}
