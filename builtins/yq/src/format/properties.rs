//! Java's properties, whose dotted keys are paths.

use super::{Documents, Loss, Settings};
use crate::document::{Buffer, Heap, Kind, Merging, NULL, Node, Place, Slot, add_lines};
use crate::eval::traverse::Walker;
use crate::failure::Attempt;
use hermitsh_jq::json;

struct Property {
    key: String,
    text: String,
    /// The comment above it.
    comment: String,
}

pub fn read(text: &str, settings: &Settings, heap: &Heap) -> Attempt<Documents> {
    /// What the properties of a file of very short lines take for each byte.
    const BYTES_PER_BYTE: usize = size_of::<Property>();
    let _charge = heap.charge(text.len().saturating_mul(BYTES_PER_BYTE));
    let (properties, foot) = properties(text, heap)?;
    let root = Place::detached(heap.map(Vec::new()), heap);
    root.node.edit(|data| data.notes_mut().foot = foot);
    let walker =
        Walker { heap, merging: Merging::Specified, creates: true, is_optional: true, has_wildcards: false };
    for property in &properties {
        let mut found = Some(root.clone());
        for step in steps(&property.key, settings) {
            heap.spend(1)?;
            let is_index = step.parse::<u16>().is_ok_and(|index| index.to_string() == step);
            let key = if is_index { heap.plain(step) } else { heap.string(step) };
            found = found.map(|at| walker.child(&at, &key)).transpose()?.and_then(|mut found| found.pop());
        }
        let Some(at) = found else { continue };
        at.node.edit(|data| *data = heap.string(&property.text).read().shell());
        if !property.comment.is_empty() {
            let holder = if let Slot::Value(key) = &at.slot { key } else { &at.node };
            holder.edit(|data| data.notes_mut().head.clone_from(&property.comment));
        }
    }
    let loss = if settings.is_edit { loss(text, properties, &root.node, settings, heap)? } else { None };
    Ok(Documents { roots: vec![root.node.clone()], loss })
}

fn steps<'k>(key: &'k str, settings: &Settings) -> Vec<&'k str> {
    let separators: &[char] = if settings.has_index_brackets { &['.', '['] } else { &['.'] };
    let trimmed =
        |step: &'k str| step.strip_suffix(']').filter(|_| settings.has_index_brackets).unwrap_or(step);
    key.split(separators).map(trimmed).collect()
}

/// What `text` has that writing its document would not give back.
fn loss(text: &str, before: Vec<Property>, root: &Node, settings: &Settings, heap: &Heap) -> Attempt<Loss> {
    let mut written = heap.buffer();
    write(root, settings, &mut written, heap)?;
    let sorted = |properties: Vec<Property>| {
        let mut entries: Vec<_> = properties.into_iter().map(|it| (it.key, it.text)).collect();
        entries.sort_unstable();
        entries
    };
    Ok(if sorted(before) != sorted(properties(&written, heap)?.0) {
        Some("keys that repeat, overlap or are numbered with gaps")
    } else {
        // Java reads such a file as Latin-1.
        (text.is_ascii() && !written.is_ascii()).then_some("the \\u escapes")
    })
}

/// The properties, and the comment after the last.
fn properties(text: &str, heap: &Heap) -> Attempt<(Vec<Property>, String)> {
    let (mut properties, mut comment) = (Vec::new(), String::new());
    let mut lines = text.lines().map(str::trim_start);
    while let Some(line) = lines.next() {
        heap.spend(4)?;
        if let Some(words) = line.strip_prefix(['#', '!']) {
            add_lines(&mut comment, &format!("#{words}"));
        } else if !line.is_empty() {
            let mut entry = line.to_owned();
            let mut last = line;
            while (last.len() - last.trim_end_matches('\\').len()) % 2 == 1 {
                entry.pop();
                last = lines.next().unwrap_or_default();
                entry.push_str(last);
            }
            let (key, text) = split_entry(&entry);
            properties.push(Property {
                key: unescape(key),
                text: unescape(text),
                comment: std::mem::take(&mut comment),
            });
        }
    }
    Ok((properties, comment))
}

/// A key ends at the first blank, `=` or `:` that is not escaped.
fn split_entry(entry: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = entry.find(|c: char| {
        let ends = !is_escaped && (c.is_ascii_whitespace() || c == '=' || c == ':');
        is_escaped = !is_escaped && c == '\\';
        ends
    });
    let (key, rest) = entry.split_at(end.unwrap_or(entry.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(at) = text.find('\\') {
        plain.push_str(&text[..at]);
        let (character, len) =
            json::unescape(&text.as_bytes()[at..]).map_or((None, 1), |(c, len)| (Some(c), len));
        plain.extend(character);
        text = &text[at + len..];
    }
    plain + text
}

fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
}

pub fn write(node: &Node, settings: &Settings, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    let notes = node.read().notes().clone();
    let mut writer = Writer { settings, start: out.len(), out, heap };
    writer.comments([&notes.leading, &notes.head].into_iter());
    writer.start = writer.out.len();
    writer.node(node, None, "")?;
    writer.comments([&notes.foot].into_iter());
    Ok(())
}

struct Writer<'w> {
    settings: &'w Settings,
    out: &'w mut Buffer,
    /// Where the first property is written.
    start: usize,
    heap: &'w Heap,
}

impl Writer<'_> {
    /// Writes comments, with a blank line between them and any property before.
    fn comments<'c>(&mut self, comments: impl Iterator<Item = &'c String>) {
        let lines = comments
            .flat_map(|comment| comment.lines())
            .map(str::trim_start)
            .filter(|line| line.starts_with('#'));
        for (index, line) in lines.enumerate() {
            self.out.push(if index == 0 && self.out.len() > self.start { "\n" } else { "" });
            self.out.push(&format!("{line}\n"));
        }
    }

    fn node(&mut self, node: &Node, key: Option<&Node>, path: &str) -> Attempt<()> {
        self.heap.descend()?;
        let _charge = self.heap.charge(path.len());
        let data = node.read();
        let dot = if path.is_empty() { "" } else { "." };
        match data.kind {
            Kind::Map => {
                let mut pairs = data.pairs().iter();
                pairs.try_for_each(|[key, value]| {
                    self.node(value, Some(key), &format!("{path}{dot}{}", key.text()))
                })
            }
            Kind::Seq => data.children.iter().enumerate().try_for_each(|(index, item)| {
                let has_brackets = self.settings.has_index_brackets && !path.is_empty();
                self.node(
                    item,
                    None,
                    &if has_brackets { format!("{path}[{index}]") } else { format!("{path}{dot}{index}") },
                )
            }),
            _ => {
                self.heap.admit((path.len() + data.text.len()).saturating_mul(8))?;
                let notes: Vec<_> =
                    key.into_iter().chain([node]).map(|node| node.read().notes().clone()).collect();
                self.comments(notes.iter().flat_map(|notes| [&notes.head, &notes.line]));
                let key = escape(path).replace(' ', "\\ ").replace(':', "\\:").replace('=', "\\=");
                let text = match escape(&data.text) {
                    // A list with gaps is filled with nulls, which the file did not have.
                    _ if data.tag == NULL && self.settings.is_edit && notes.len() == 1 => return Ok(()),
                    text if !self.settings.unwraps && text.contains(' ') => {
                        format!("\"{}\"", text.replace('"', "\\\""))
                    }
                    text if text.starts_with(' ') => format!("\\{text}"),
                    text => text,
                };
                let guard = if key.starts_with(['#', '!']) { "\\" } else { "" };
                self.out.push(&format!("{guard}{key}{}{text}\n", self.settings.properties_separator));
                Ok(())
            }
        }
    }
}
