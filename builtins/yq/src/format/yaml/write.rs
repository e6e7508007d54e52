//! Writing nodes as YAML, laid out as yq lays it out.

use std::collections::HashSet;

use super::quoting::{self, Context};
use crate::document::{Buffer, Data, Heap, Kind, MAP, NULL, Node, SEQ, STR, Style, add_lines, scalar};
use crate::failure::{Attempt, Failure};
use crate::format::Settings;

/// A longer key must have a `?` before it.
const LONGEST_SIMPLE_KEY: usize = 128;

pub fn write_leading(leading: &str, settings: &Settings, out: &mut Buffer) {
    let needs_marker = settings.has_separators || leading.lines().any(|line| line.starts_with('%'));
    leading
        .split_inclusive('\n')
        .filter(|line| needs_marker || line.trim_end() != "---")
        .for_each(|line| out.push(line));
}

pub fn write(node: &Node, settings: &Settings, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    let data = node.read();
    let notes = data.notes();
    write_leading(&notes.leading, settings, out);
    let step = match settings.indent {
        0 => 4,
        step @ 2..=9 => step,
        _ => 2,
    };
    let mut writer =
        Writer { out, settings, heap, step, anchors: HashSet::new(), is_indented: false, foot_column: None };
    if data.tag == NULL && data.text.is_empty() && (notes.has_comment() || !notes.leading.is_empty()) {
        writer.comment_lines(&notes.head, 0);
    } else if data.kind == Kind::Scalar && settings.unwraps && !settings.is_edit {
        writer.out.push(&data.text);
        writer.out.push("\n");
        return Ok(());
    } else {
        writer.comment_lines(&notes.head, 0);
        writer.block(node, 0, After::Nothing, "")?;
    }
    writer.foot_column = None;
    writer.comment_lines(&notes.foot, 0);
    Ok(())
}

/// The words in a template's `{{ words }}`. To YAML that is a map whose only key is a map, both without values.
fn placeholder(data: &Data) -> Option<String> {
    let only_key = |map: &Data| match &map.children[..] {
        [key, value] if map.kind == Kind::Map && value.is_null() && value.read().text.is_empty() => {
            Some(key.clone()).filter(|key| !key.read().shows_tag && key.read().notes().anchor.is_empty())
        }
        _ => None,
    };
    let key = only_key(&only_key(data)?.read())?;
    let key = key.read();
    let is_plain = key.kind == Kind::Scalar && quoting::choose(&key, false, Context::Flow) == Style::Plain;
    is_plain.then(|| key.text.clone())
}

/// What comes before a node on its line.
#[derive(Clone, Copy, PartialEq)]
enum After {
    Nothing,
    Key,
    /// `-`, or the `?` or `:` of a long entry.
    Dash,
}

struct Writer<'w> {
    out: &'w mut Buffer,
    settings: &'w Settings,
    heap: &'w Heap,
    step: usize,
    /// The anchors that have been written.
    anchors: HashSet<String>,
    /// Whether the line is already indented for the next entry, as it is just after a dash.
    is_indented: bool,
    /// The column of a foot comment that was just written. A blank line parts it from the next entry there.
    foot_column: Option<usize>,
}

impl Writer<'_> {
    fn indent(&mut self, column: usize) {
        if self.foot_column.take() == Some(column) {
            self.out.push("\n");
        }
        if !std::mem::take(&mut self.is_indented) {
            self.out.pad(column);
        }
    }

    fn comment_lines(&mut self, comment: &str, column: usize) {
        for line in comment.lines() {
            if !line.is_empty() {
                self.indent(column);
                self.out.push(line);
            }
            self.out.push("\n");
        }
    }

    fn end_line(&mut self, comment: &str, column: usize) {
        let (first, rest) = comment.split_once('\n').unwrap_or((comment, ""));
        self.word(first);
        self.out.push("\n");
        self.is_indented = false;
        self.comment_lines(rest, column);
    }

    /// Writes text, with a space between it and anything before it on the line.
    fn word(&mut self, text: &str) {
        let needs_space =
            !(text.is_empty() || self.out.is_empty() || self.out.ends_with(['\n', ' ', '[', '{']));
        self.out.push(if needs_space || text.starts_with('#') && self.out.ends_with(['[', '{']) {
            " "
        } else {
            ""
        });
        self.out.push(text);
    }

    /// The node to write: itself or, for an alias that would be left without its anchor, what it stands for.
    fn visible(&self, node: &Node) -> Attempt<Node> {
        let data = node.read();
        if data.kind != Kind::Alias || !self.settings.mends_aliases || self.anchors.contains(&data.text) {
            return Ok(node.clone());
        }
        let target = node.resolved();
        if target.kind() == Kind::Alias {
            return Err(Failure::Final(format!("yaml: unknown anchor '{}' referenced", data.text)));
        }
        let mut whole = target.read().shell();
        whole.children = target.children();
        *whole.notes_mut() = data.notes().clone();
        whole.notes_mut().anchor.clone_from(&data.text);
        Ok(self.heap.node(whole))
    }

    /// Writes a node's anchor, and its tag if a reader needs it. Says whether it is a string that needs quotes.
    fn properties(&mut self, data: &Data) -> bool {
        let anchor = &data.notes().anchor;
        if !anchor.is_empty() && data.kind != Kind::Alias {
            self.word(&format!("&{anchor}"));
            self.anchors.insert(anchor.clone());
        }
        let inferred = match data.kind {
            Kind::Map => MAP,
            Kind::Seq => SEQ,
            Kind::Scalar => scalar::resolve(&data.text),
            Kind::Alias => return false,
        };
        let is_string = data.kind == Kind::Scalar && data.tag == STR;
        if !data.tag.is_empty() && (data.shows_tag || data.tag != inferred && !is_string) {
            self.word(&if data.tag.starts_with('!') {
                data.tag.to_string()
            } else {
                format!("!<{}>", data.tag)
            });
            return false;
        }
        is_string && (inferred != STR || data.text == "<<")
    }

    /// Whether a collection goes on one line. That has no room for comments, so one that holds any does not.
    fn is_flow(&self, data: &Data) -> Attempt<bool> {
        for child in data.children.iter().filter(|_| data.style == Style::Flow) {
            if child.holds(|data| data.notes().has_comment(), self.heap)? {
                return Ok(false);
            }
        }
        Ok(data.style == Style::Flow || data.children.is_empty())
    }

    /// Writes a node to the end of its last line. `column` is that of the key or dash before it.
    fn block(&mut self, node: &Node, column: usize, after: After, key_comment: &str) -> Attempt<()> {
        self.heap.descend()?;
        let node = self.visible(node)?;
        let data = node.read();
        let mut comment = key_comment.to_owned();
        add_lines(&mut comment, &data.notes().line);
        let inner = match after {
            After::Nothing => 0,
            After::Dash => column + 2,
            After::Key => (column + self.step) / self.step * self.step,
        };
        // A value's head comment has no line above the value to go on.
        let head = if after == After::Key { &data.notes().head } else { "" };
        if data.kind == Kind::Scalar {
            self.scalar(&data, column, if inner == 0 { self.step } else { inner }, &comment)?;
        } else if self.is_flow(&data)? {
            self.flow(&node, Context::Block)?;
            self.end_line(&comment, column);
        } else {
            let len = self.out.len();
            self.properties(&data);
            if self.out.len() > len || after == After::Key || !comment.is_empty() {
                self.end_line(&comment, inner);
            } else if after == After::Dash {
                self.out.push(" ");
                self.is_indented = true;
            }
            let is_compact = self.settings.compacts_lists && data.kind == Kind::Seq && after == After::Key;
            let inner = if is_compact { (inner - 2).max(column) } else { inner };
            self.comment_lines(head, inner);
            return self.entries(&data, inner);
        }
        self.comment_lines(head, column);
        Ok(())
    }

    fn entries(&mut self, data: &Data, column: usize) -> Attempt<()> {
        for entry in data.children.chunks(if data.kind == Kind::Map { 2 } else { 1 }) {
            let first = self.visible(&entry[0])?;
            let key = first.read();
            self.comment_lines(&key.notes().head, column);
            self.indent(column);
            match entry {
                [_, value]
                    if key.children.is_empty()
                        && key.text.len() <= LONGEST_SIMPLE_KEY
                        && !key.text.contains('\n') =>
                {
                    self.flow(&first, Context::Key)?;
                    self.out.push(if key.kind == Kind::Alias { " :" } else { ":" });
                    self.block(value, column, After::Key, &key.notes().line)?;
                }
                [_, value] => {
                    self.out.push("?");
                    self.block(&first, column, After::Dash, "")?;
                    self.comment_lines(&value.read().notes().head, column);
                    self.indent(column);
                    self.out.push(":");
                    self.block(value, column, After::Dash, "")?;
                }
                _ => {
                    self.out.push("-");
                    self.block(&first, column, After::Dash, "")?;
                }
            }
            for node in entry.iter().rev().filter(|node| !node.read().notes().foot.is_empty()) {
                self.foot_column = None;
                self.comment_lines(&node.read().notes().foot, column);
                self.foot_column = Some(column);
            }
        }
        Ok(())
    }

    /// Writes a node on one line.
    fn flow(&mut self, node: &Node, context: Context) -> Attempt<()> {
        self.heap.descend()?;
        let node = self.visible(node)?;
        let data = node.read();
        let looks_typed = self.properties(&data);
        if let Some(words) = placeholder(&data) {
            self.word(&format!("{{{{ {words} }}}}"));
            return Ok(());
        }
        let (open, close, len) = match data.kind {
            Kind::Map => ("{", "}", 2),
            Kind::Seq => ("[", "]", 1),
            Kind::Alias => {
                self.word(&format!("*{}", data.text));
                return Ok(());
            }
            Kind::Scalar if data.tag == NULL && data.text.is_empty() => {
                self.word("null");
                return Ok(());
            }
            Kind::Scalar => return self.quoted(&data.text, quoting::choose(&data, looks_typed, context), 0),
        };
        self.word(open);
        for (index, entry) in data.children.chunks(len).enumerate() {
            self.out.push(if index > 0 { "," } else { "" });
            self.flow(&entry[0], Context::Flow)?;
            if let [key, value] = entry {
                self.out.push(if key.kind() == Kind::Alias { " :" } else { ":" });
                self.flow(value, Context::Flow)?;
            }
        }
        self.out.push(close);
        Ok(())
    }

    fn quoted(&mut self, text: &str, style: Style, column: usize) -> Attempt<()> {
        self.heap.admit(text.len().saturating_mul(4))?;
        match style {
            Style::Plain => self.word(text),
            Style::Single => {
                // A reader drops the first of a run of line breaks.
                self.word("'");
                let mut is_line_start = false;
                for piece in text.replace('\'', "''").split_inclusive('\n').chain(["'"]) {
                    self.heap.spend(1)?;
                    self.out.pad(if is_line_start && piece != "\n" { column } else { 0 });
                    self.out.push(piece);
                    let is_first_break = piece.ends_with('\n') && (piece != "\n" || !is_line_start);
                    self.out.push(if is_first_break { "\n" } else { "" });
                    is_line_start = piece.ends_with('\n');
                }
            }
            _ => self.word(&quoting::double_quoted(text)),
        }
        Ok(())
    }

    /// Writes a scalar to the end of its last line. Any lines after the first start at `inner`.
    fn scalar(&mut self, data: &Data, column: usize, inner: usize, comment: &str) -> Attempt<()> {
        let looks_typed = self.properties(data);
        let (text, style) = (&*data.text, quoting::choose(data, looks_typed, Context::Block));
        if !matches!(style, Style::Literal | Style::Folded) {
            self.quoted(text, style, inner)?;
            self.end_line(comment, column);
            return Ok(());
        }
        let body = text.strip_suffix('\n').unwrap_or(text);
        let hint =
            if text.starts_with([' ', '\t', '\n']) { (inner - column).to_string() } else { String::new() };
        let chomping = match body {
            _ if body.len() == text.len() => "-",
            _ if body.ends_with('\n') => "+",
            _ => "",
        };
        self.word(&format!("{}{hint}{chomping}", if style == Style::Folded { '>' } else { '|' }));
        self.end_line(&comment.replace('\n', " "), column);
        let is_foldable =
            |line: &str| style == Style::Folded && !line.is_empty() && !line.starts_with([' ', '\t']);
        let mut previous = "";
        for line in body.split('\n') {
            self.heap.spend(1)?;
            // A reader drops the first line break between two lines that are not indented.
            self.out.push(if is_foldable(previous) && is_foldable(line) { "\n" } else { "" });
            if !line.is_empty() {
                self.out.pad(inner);
                previous = line;
            }
            self.out.push(line);
            self.out.push("\n");
        }
        // yq has a blank line here, which changes nothing.
        self.out.push(if is_foldable(previous) && chomping.is_empty() { "\n" } else { "" });
        Ok(())
    }
}
