//! Building documents from the events of a YAML parser.

use std::borrow::Cow;
use std::collections::HashMap;

use granit_parser::{Event, Marker, Options, Parser, ScalarStyle, Span, StrInput, StructureStyle, Tag};

use super::comments::{Comment, Pending, add_foot, joined};
use super::leniency::Respelling;
use crate::document::{
    Data, Heap, Kind, MAP, MERGE, NULL, Node, NodeCharge, SEQ, STR, Style, add_lines, scalar,
};
use crate::failure::{Attempt, Failure};
use crate::format::{Documents, Settings};

/// What the parser may hold for each byte while it looks ahead for a colon.
const LOOKAHEAD_FACTOR: usize = 8;

/// The nodes that have anchors, by name. As in yq, an alias may stand for one in an earlier document of its file.
pub type Anchors = HashMap<String, Node>;

/// Reads the documents in a string.
pub fn read(text: &str, settings: &Settings, heap: &Heap) -> Attempt<Documents> {
    let (mut text, mut anchors) = (Cow::Borrowed(text), Anchors::new());
    loop {
        let mut reader = Reader::new(&text, 0, &mut anchors, settings, heap)?;
        while reader.step()? {}
        match reader.finish() {
            Ok(documents) => return Ok(documents),
            Err(respelling) => text = respelling.applied(&text).into(),
        }
    }
}

/// Reads documents that come after so many lines of their file, and lets other jobs have their turns meanwhile.
pub async fn read_in_turns(
    mut text: Cow<'_, str>,
    lines_before: usize,
    anchors: &mut Anchors,
    settings: &Settings,
    heap: &Heap,
) -> Attempt<Documents> {
    let _charge = heap.charge(text.len());
    loop {
        let mut reader = Reader::new(&text, lines_before, anchors, settings, heap)?;
        while reader.step()? {
            heap.meter().tick(1).await;
        }
        match reader.finish() {
            Ok(documents) => return Ok(documents),
            Err(respelling) => text = respelling.applied(&text).into(),
        }
    }
}

/// A collection whose end has not been read.
struct Open {
    node: Node,
    /// The column of its keys or dashes. None in the flow style.
    column: Option<usize>,
    /// Its latest key or item.
    last: Option<Node>,
    awaits_value: bool,
}

struct Reader<'t> {
    text: &'t str,
    parser: Parser<'t, StrInput<'t>>,
    heap: &'t Heap,
    lines_before: usize,
    /// What opens the text, until the first document takes it, and how many lines that is.
    leading: String,
    leading_lines: usize,
    roots: Vec<Node>,
    root: Option<Node>,
    open: Vec<Open>,
    /// By the parser's numbers, and by name.
    anchors: HashMap<usize, Node>,
    named: &'t mut Anchors,
    /// What stopped the reading, if the text can be spelled so that it goes on.
    respelling: Option<Respelling>,
    /// The node that was read or ended last, and its last line.
    latest: Option<(Node, usize)>,
    /// The node that an anchor would be on.
    newest: Option<Node>,
    pending: Pending<'t>,
    charge: NodeCharge,
}

impl<'t> Reader<'t> {
    fn new(
        text: &'t str,
        lines_before: usize,
        named: &'t mut Anchors,
        settings: &Settings,
        heap: &'t Heap,
    ) -> Attempt<Self> {
        heap.admit(text.len().saturating_mul(LOOKAHEAD_FACTOR))?;
        let mut options = Options::default();
        options.emit_anchor_events = true;
        options.emit_unresolved_aliases = true;
        options.block_scalar_eof_without_line_feed = true;
        let mut leading: String =
            text.split_inclusive('\n').take_while(|line| super::is_leading(line.as_bytes())).collect();
        let mut leading_lines = leading.lines().count();
        if super::has_marker(&text.as_bytes()[leading.len()..], b"---") {
            // The document starts on the marker's line, as in `--- !tag`.
            leading.push_str("---\n");
        } else if !leading.is_empty() && !leading.ends_with('\n') {
            leading.push('\n');
        }
        let has_directive = leading.lines().any(|line| line.starts_with('%'));
        if has_directive && lines_before > 0 {
            leading.insert_str(0, "...\n");
        } else if !has_directive && (lines_before > 0 || !settings.takes_leading) {
            // The comments belong to the nodes.
            (leading, leading_lines) = (String::new(), 0);
        }
        Ok(Self {
            text,
            parser: Parser::new_from_str_with_options(text, options),
            heap,
            lines_before,
            leading_lines,
            leading,
            roots: Vec::new(),
            root: None,
            open: Vec::new(),
            anchors: HashMap::new(),
            named,
            respelling: None,
            latest: None,
            newest: None,
            pending: Pending::default(),
            charge: heap.charge(0),
        })
    }

    /// Ends the reading: with an error, unless there is a way round it.
    fn stop(&mut self, respelling: Option<Respelling>, at: &Marker, problem: &str) -> Attempt<bool> {
        let (line, column) = (self.lines_before + at.line(), at.col() + 1);
        let error = || Failure::Final(format!("yaml: line {line}, column {column}: {problem}"));
        self.respelling = Some(respelling.ok_or_else(error)?);
        Ok(false)
    }

    /// Handles one event, and says whether more may follow.
    fn step(&mut self) -> Attempt<bool> {
        let (event, span) = match self.parser.next() {
            Some(Ok(event)) => event,
            Some(Err(error)) => {
                return self.stop(Respelling::for_error(&error, self.text), error.marker(), &error.info());
            }
            None => return Ok(false),
        };
        self.heap.spend(4 + span.len() / 64)?;
        let is_map = matches!(event, Event::MappingStart { .. });
        match event {
            Event::Scalar { value, style, tag, .. } => self.scalar(&value, &style, tag.as_deref(), &span),
            Event::SequenceStart { style, tag, .. } | Event::MappingStart { style, tag, .. } => {
                let is_flow = matches!(style, StructureStyle::Flow);
                let (kind, usual) = if is_map { (Kind::Map, MAP) } else { (Kind::Seq, SEQ) };
                let mut data = Data::default();
                (data.kind, data.style) = (kind, if is_flow { Style::Flow } else { Style::Plain });
                let column = self.column_of(&span, is_map);
                let node = self.add(tagged(data, tag.as_deref(), usual), &span, is_flow);
                self.open.push(Open {
                    node,
                    column: (!is_flow).then_some(column),
                    last: None,
                    awaits_value: false,
                });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(&span),
            Event::Anchor { anchor_id, name, .. } => {
                if let Some(node) = &self.newest {
                    node.edit(|data| data.notes_mut().anchor = name.to_string());
                    self.named.insert(name.into(), node.clone());
                    self.anchors.insert(anchor_id, node.clone());
                }
            }
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id);
                let name = target.map(|node| node.read().notes().anchor.clone()).unwrap_or_default();
                self.add(self.heap.alias(&name, target), &span, true);
            }
            Event::UnresolvedAlias { name, .. } => {
                let Some(target) = self.named.get(&*name) else {
                    let respelling =
                        span.start.byte_offset().and_then(|at| Respelling::for_alias(at, self.text));
                    return self.stop(
                        respelling,
                        &span.start,
                        &format!("unknown anchor '{name}' referenced"),
                    );
                };
                self.add(self.heap.alias(&name, Some(target)), &span, true);
            }
            Event::Comment { .. } if span.start.line() > self.leading_lines => self.comment(&span),
            // An empty document between two `---` that open a file is part of what leads the file.
            Event::DocumentStart { .. } if span.start.line() > self.leading_lines => self.end_document(),
            _ => {}
        }
        Ok(true)
    }

    /// The column of a block collection's entries. The span of a list that is not indented starts after its dash.
    fn column_of(&self, span: &Span, is_map: bool) -> usize {
        let start = span.start.byte_offset().unwrap_or(0);
        let before = &self.text[self.text.floor_char_boundary(start.saturating_sub(span.start.col()))..start];
        let is_value = self.open.last().is_some_and(|parent| parent.awaits_value);
        before.rfind('-').filter(|_| is_value && !is_map).unwrap_or(span.start.col())
    }

    /// The documents or, if the reading stopped, how to spell the text for another try.
    fn finish(mut self) -> Result<Documents, Respelling> {
        if let Some(respelling) = self.respelling {
            return Err(respelling);
        }
        let has_text = !self.leading.is_empty() || !self.pending.comments.is_empty();
        if self.root.is_none() && self.roots.is_empty() && has_text {
            self.root = Some(self.heap.scalar(NULL, ""));
        }
        self.end_document();
        Ok(Documents { roots: self.roots, loss: None })
    }

    fn end_document(&mut self) {
        let Some(root) = self.root.take() else { return };
        add_foot(&root, &self.pending.take(None, None));
        add_foot(&root, &std::mem::take(&mut self.pending.comments));
        if !self.leading.is_empty() {
            root.edit(|data| data.notes_mut().leading = std::mem::take(&mut self.leading));
        }
        self.roots.push(root);
    }

    fn scalar(&mut self, text: &str, style: &ScalarStyle, tag: Option<&Tag>, span: &Span) {
        let is_written = !matches!(style, ScalarStyle::Plain { implicit: true, .. });
        let mut data = Data::default();
        data.text = if is_written { text.into() } else { String::new() };
        data.style = match style {
            ScalarStyle::SingleQuoted { .. } => Style::Single,
            ScalarStyle::DoubleQuoted { .. } => Style::Double,
            ScalarStyle::Literal { .. } => Style::Literal,
            ScalarStyle::Folded { .. } => Style::Folded,
            _ => Style::Plain,
        };
        let usual = match data.style {
            Style::Plain if data.text == "<<" => MERGE,
            Style::Plain => scalar::resolve(&data.text),
            _ => STR,
        };
        let is_block = matches!(data.style, Style::Literal | Style::Folded);
        // The comment after a `|` is read before the scalar.
        let key =
            self.open.last().filter(|open| is_block && open.awaits_value).and_then(|open| open.last.as_ref());
        let beside = match key {
            Some(key) if key.read().notes().has_comment() => {
                key.edit(|key| std::mem::take(&mut key.notes_mut().line))
            }
            _ => self
                .pending
                .comments
                .pop_if(|last| is_block && last.is_inline)
                .map(|last| last.text.into())
                .unwrap_or_default(),
        };
        if !beside.is_empty() {
            data.notes_mut().line = beside;
        }
        let node = self.add(tagged(data, tag, usual), span, is_written);
        if is_block {
            self.latest = Some((node, span.start.line().saturating_sub(usize::from(span.start.col() == 0))));
        }
    }

    /// Makes a node, puts it into the open collection, and gives it the comments above it.
    /// `is_visible` says that it starts with text of its own, which a block collection and an empty value do not.
    fn add(&mut self, mut data: Data, span: &Span, is_visible: bool) -> Node {
        data.position = ((self.lines_before + span.start.line()) as u32, span.start.col() as u32 + 1);
        let is_scalar = data.kind != Kind::Map && data.kind != Kind::Seq;
        let node = self.heap.node(data);
        let mut above = Vec::new();
        match self.open.last_mut() {
            None => self.root = Some(node.clone()),
            Some(parent) => {
                let is_map = parent.node.edit(|data| {
                    data.children.push(node.clone());
                    data.kind == Kind::Map
                });
                if !parent.awaits_value {
                    if is_map && parent.last.is_none() && is_scalar {
                        parent.column = parent.column.map(|_| span.indent.unwrap_or(span.start.col()));
                    }
                    above = self.pending.take(
                        parent.column.or(Some(usize::MAX)),
                        parent.last.as_ref().filter(|_| parent.column.is_some()),
                    );
                    parent.last = Some(node.clone());
                }
                parent.awaits_value = is_map && !parent.awaits_value;
            }
        }
        if is_visible {
            above.append(&mut self.pending.comments);
            self.latest = Some((node.clone(), span.end.line()));
        }
        if !above.is_empty() {
            let gap = if above.last().is_some_and(|last| last.precedes_blank) { "\n" } else { "" };
            node.edit(|data| data.notes_mut().head = joined(&above) + gap);
        }
        self.pending.follows_text = is_visible && is_scalar;
        self.newest = Some(node.clone());
        node
    }

    fn close(&mut self, span: &Span) {
        let Some(Open { node, column, last, .. }) = self.open.pop() else { return };
        if let Some(column) = column {
            return self.pending.closed.extend(last.map(|last| (column, last)));
        }
        add_foot(last.as_ref().unwrap_or(&node), &std::mem::take(&mut self.pending.comments));
        // yq lets no comment cling to a flow collection on a file's first line.
        self.pending.follows_text = self.lines_before + span.end.line() > self.leading_lines + 1;
        self.latest = Some((node, span.end.line()));
    }

    fn comment(&mut self, span: &Span) {
        let Some(range) = span.byte_range() else { return };
        let (before, text, after) =
            (&self.text[..range.start], &self.text[range.clone()], &self.text[range.end..]);
        let line_breaks = |space: &str| space.matches('\n').count();
        let breaks_before = line_breaks(&before[before.trim_ascii_end().len()..]);
        let is_inline = breaks_before == 0 && !before.trim_ascii_end().is_empty();
        match &self.latest {
            Some((node, line)) if is_inline && span.start.line() <= *line => {
                node.edit(|data| add_lines(&mut data.notes_mut().line, text))
            }
            _ => {
                let precedes_blank = line_breaks(&after[..after.len() - after.trim_ascii_start().len()]) > 1;
                let (column, follows_blank) = (span.start.col(), breaks_before > 1);
                self.pending.comments.push(Comment {
                    text,
                    column,
                    follows_blank,
                    precedes_blank,
                    is_inline,
                });
                self.charge.set(self.pending.comments.capacity() * size_of::<Comment>());
            }
        }
    }
}

/// Gives a node its tag as it was written, or else the `usual` one.
fn tagged(mut data: Data, tag: Option<&Tag>, usual: &'static str) -> Data {
    let written =
        tag.map(|tag| tag.core_suffix().map_or_else(|| tag.original(), |suffix| format!("!!{suffix}")));
    (data.tag, data.shows_tag) = match written {
        Some(tag) if tag == "!" && data.kind == Kind::Scalar => (STR.into(), false),
        Some(tag) if tag != "!" => (tag.into(), true),
        _ => (usual.into(), false),
    };
    data
}
