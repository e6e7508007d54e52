//! Building a document from the events of an XML parser.

use std::collections::HashMap;

use quick_xml::errors::{Error, SyntaxError};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::document::{Heap, NULL, Node, NodeCharge, add_lines};
use crate::failure::{Attempt, Failure};
use crate::format::{Documents, Loss, XmlSettings};

fn malformed(error: impl std::fmt::Display) -> Failure {
    Failure::Final(format!("xml: {error}"))
}

/// An element whose end has not been read.
#[derive(Default)]
struct Element {
    name: String,
    /// Each key with the values that it has had.
    fields: Vec<(Node, Vec<Node>)>,
    positions: HashMap<String, usize>,
    /// The name of its latest child that is not an attribute.
    latest: Option<String>,
    /// The text since the latest child or comment, and the runs of text before that.
    text: String,
    texts: Vec<Node>,
    /// The comments before anything else in it, and those that follow its text.
    head: String,
    line: String,
    _charge: Option<NodeCharge>,
}

struct Builder<'b> {
    names: &'b XmlSettings,
    heap: &'b Heap,
    parents: Vec<Element>,
    element: Element,
    loss: Loss,
}

impl Builder<'_> {
    fn local<'n>(&self, name: &'n str) -> &'n str {
        name.split_once(':').filter(|_| !self.names.keeps_namespaces).map_or(name, |(_, local)| local)
    }

    fn open(&mut self, tag: &BytesStart) -> Attempt<()> {
        let (name, charge) =
            (self.local(tag.name().as_ref()).into(), self.heap.charge(4 * size_of::<Element>()));
        self.parents.push(std::mem::replace(
            &mut self.element,
            Element { name, _charge: Some(charge), ..Element::default() },
        ));
        // The library's check for repeated attributes takes quadratic time.
        for attribute in tag.attributes().with_checks(false) {
            self.heap.spend(4)?;
            let attribute = attribute.map_err(malformed)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
            self.add(
                format!("{}{}", self.names.attribute, self.local(attribute.key.as_ref())),
                self.heap.string(value),
            );
        }
        self.element.latest = None;
        Ok(())
    }

    /// Adds a child to the open element, and gives the node that takes the comments around it.
    fn add(&mut self, name: String, value: Node) -> Node {
        let Element { fields, positions, latest, .. } = &mut self.element;
        let position = *positions.entry(name.clone()).or_insert(fields.len());
        if position == fields.len() {
            fields.push((self.heap.string(&name), Vec::new()));
        } else if latest.as_ref() != Some(&name) {
            self.loss = Some("the order of elements");
        }
        *latest = Some(name);
        fields[position].1.push(value);
        self.holder().unwrap_or_else(|| self.heap.null())
    }

    /// The node that takes the comments around the latest child: its key, or itself if its name is repeated.
    fn holder(&self) -> Option<Node> {
        let position = self.element.positions.get(self.element.latest.as_ref()?)?;
        let (key, values) = &self.element.fields[*position];
        Some(values.last().filter(|_| values.len() > 1).unwrap_or(key).clone())
    }

    fn end_text(&mut self) {
        let text = std::mem::take(&mut self.element.text);
        if !text.trim().is_empty() {
            self.element.texts.push(self.heap.string(text.trim()));
            if text.trim() != text && !text.contains('\n') {
                self.loss = Some("the spaces around a text");
            }
        }
    }

    fn comment(&mut self, text: &str) {
        let lines = text.trim_end_matches(' ').split('\n').map(|line| {
            match line.trim_start_matches(' ').trim_end_matches('\r') {
                "" => "#".into(),
                words => format!("# {words}"),
            }
        });
        let comment = lines.collect::<Vec<_>>().join("\n");
        match self.holder() {
            _ if !self.element.texts.is_empty() => add_lines(&mut self.element.line, &comment),
            Some(holder) => holder.edit(|data| add_lines(&mut data.notes_mut().foot, &comment)),
            None => add_lines(&mut self.element.head, &comment),
        }
    }

    /// The open element as a node, with the comment that belongs above its key.
    fn finish(&mut self, parent: Element) -> (String, Node, String) {
        let Element { name, fields, latest, mut texts, mut head, mut line, .. } =
            std::mem::replace(&mut self.element, parent);
        let heap = self.heap;
        if texts.len() + usize::from(latest.is_some()) > 1 {
            self.loss = Some("the order of text and elements");
        }
        let has_text = !texts.is_empty();
        if fields.is_empty() && !has_text && !name.is_empty() {
            line = std::mem::take(&mut head);
        }
        let content = if texts.len() > 1 {
            heap.seq(texts)
        } else {
            texts.pop().unwrap_or_else(|| heap.scalar(NULL, ""))
        };
        if !line.is_empty() {
            content.edit(|data| data.notes_mut().line = line);
        }
        if fields.is_empty() {
            return (name, content, head);
        }
        let mut children =
            if has_text { vec![heap.string(&self.names.content), content] } else { Vec::new() };
        for (key, mut values) in fields {
            if !head.is_empty() && !key.text().starts_with(&self.names.attribute) {
                key.edit(|data| {
                    add_lines(&mut head, &data.notes().head);
                    data.notes_mut().head = std::mem::take(&mut head);
                });
            }
            if values.len() > 1 && !key.read().notes().foot.is_empty() {
                let foot = key.edit(|data| std::mem::take(&mut data.notes_mut().foot));
                values[0].edit(|data| data.notes_mut().foot = foot);
            }
            children.extend([key, if values.len() > 1 { heap.seq(values) } else { values.remove(0) }]);
        }
        (name, heap.map(children), head)
    }
}

/// Entities other than the five predefined ones are not expanded, so there are no entity bombs.
pub fn read(text: &str, names: &XmlSettings, heap: &Heap) -> Attempt<Documents> {
    let _charge = heap.charge(text.len().saturating_mul(4));
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut builder = Builder { names, heap, parents: Vec::new(), element: Element::default(), loss: None };
    loop {
        heap.spend(4)?;
        let event = reader.read_event().map_err(|error| match error {
            Error::Syntax(SyntaxError::InvalidBangMarkup) => Failure::Unsupported {
                message: "a directive of XML other than DOCTYPE is not supported".into(),
                hint: "remove it with sed first",
            },
            error => malformed(error),
        })?;
        if !matches!(event, Event::Text(_) | Event::CData(_) | Event::GeneralRef(_)) {
            builder.end_text();
            if builder.parents.is_empty()
                && builder.element.fields.is_empty()
                && let Some(text) = builder.element.texts.first()
            {
                return Err(malformed(format!("the text [{}] is outside any element", text.text())));
            }
        }
        match event {
            Event::Start(tag) | Event::Empty(tag) => builder.open(&tag)?,
            Event::End(_) => {
                let parent = builder.parents.pop().ok_or_else(|| malformed("unexpected end tag"))?;
                let (name, node, head) = builder.finish(parent);
                let holder = builder.add(name, node);
                if !head.is_empty() {
                    holder.edit(|data| data.notes_mut().head = head);
                }
            }
            Event::Text(text) => builder.element.text.push_str(&text.xml10_content()),
            Event::CData(text) => builder.element.text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => {
                let written = format!("&{};", &*name);
                let plain = unescape(&written).inspect_err(|_| builder.loss = Some("an entity"));
                if plain.is_err() && names.is_strict {
                    return Err(malformed(format!("invalid character entity {written}")));
                }
                builder.element.text.push_str(plain.as_deref().unwrap_or(&written));
            }
            Event::Decl(_) | Event::PI(_) if names.skips_instructions => {}
            Event::DocType(_) if names.skips_directives => {}
            Event::Decl(declaration) => {
                builder.add(
                    format!("{}xml", names.instruction),
                    heap.string(declaration.trim_start_matches("xml").trim()),
                );
            }
            Event::PI(pi) => drop(
                builder
                    .add(format!("{}{}", names.instruction, pi.target()), heap.string(pi.content().trim())),
            ),
            Event::DocType(text) => {
                drop(builder.add(names.directive.clone(), heap.string(format!("DOCTYPE {}", &*text))))
            }
            Event::Comment(text) => builder.comment(&text),
            Event::Eof if builder.parents.is_empty() => {
                let (_, root, head) = builder.finish(Element::default());
                root.edit(|data| data.notes_mut().head = head);
                return Ok(Documents { roots: vec![root], loss: builder.loss });
            }
            Event::Eof => return Err(malformed(format!("<{}> is not closed", builder.element.name))),
        }
    }
}
