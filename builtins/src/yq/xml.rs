//! XML, in yq's mapping: `+@name` for attributes, `+content` for text beside them, lists for repeats.

use quick_xml::escape::{escape, unescape};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::format::{Document, Source};
use crate::jq::budget;
use crate::jq::value::{Fallible, Fault, List, Object, Text, Value};

const ATTRIBUTE: &str = "+@";
const CONTENT: &str = "+content";
const INSTRUCTION: &str = "+p_";
const DIRECTIVE: &str = "+directive";

#[derive(Default)]
struct Element {
    name: String,
    fields: Object,
    text: List<u8>,
    /// The name of its latest child.
    latest: String,
}

fn malformed(error: impl std::fmt::Display) -> Fault {
    Fault::new(format!("xml: {error}"))
}

impl Element {
    fn new(tag: &BytesStart) -> Fallible<Self> {
        let mut element = Self { name: tag.name().as_ref().into(), ..Self::default() };
        // The library's check for repeated attributes takes quadratic time.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(malformed)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
            element.add(&format!("{ATTRIBUTE}{}", attribute.key.as_ref()), (*value).into())?;
        }
        Ok(element)
    }

    fn add(&mut self, name: &str, value: Value) -> Fallible<()> {
        let name = Text::from(name);
        let joined = match self.fields.get_mut(&name).map(std::mem::take) {
            None => value,
            Some(list @ Value::Array(_)) => list.plus(vec![value].into())?,
            Some(first) => vec![first, value].into(),
        };
        Ok(self.fields.insert(name, joined)?)
    }

    fn finish(self) -> Fallible {
        let text = Some(self.text.trim_ascii()).filter(|text| !text.is_empty()).map(Text::copy);
        match text {
            _ if self.fields.is_empty() => Ok(text.into()),
            None => Ok(self.fields.into()),
            Some(text) => Value::from(Object::record([(CONTENT, text.into())])).plus(self.fields.into()),
        }
    }
}

/// Entities other than the five predefined ones are not expanded, so there are no entity bombs.
pub fn read(text: &str) -> Fallible<Document> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut parents, mut element, mut loss) = (List::new(), Element::default(), None);
    loop {
        budget::spend(4)?;
        match reader.read_event().map_err(malformed)? {
            Event::Start(tag) | Event::Empty(tag) => {
                parents.push(std::mem::replace(&mut element, Element::new(&tag)?))?
            }
            Event::End(_) => {
                let parent = parents.pop().ok_or_else(|| malformed("unexpected end tag"))?;
                let mut child = std::mem::replace(&mut element, parent);
                let name = std::mem::take(&mut child.name);
                let text = child.text.trim_ascii();
                if !child.latest.is_empty() && !text.is_empty() {
                    loss = Some("the order of text and elements");
                } else if !text.is_empty() && text.len() < child.text.len() && !child.text.contains(&b'\n') {
                    loss = Some("the spaces around a text");
                } else if name != element.latest && element.fields.field(&name).is_some() {
                    loss = Some("the order of elements");
                }
                element.add(&name, child.finish()?)?;
                element.latest = name;
            }
            Event::Text(text) => element.text.extend(text.xml10_content().as_bytes())?,
            Event::CData(text) => element.text.extend(text.xml10_content().as_bytes())?,
            Event::GeneralRef(name) => {
                let written = format!("&{};", &*name);
                let plain = unescape(&written).inspect_err(|_| loss = Some("an entity"));
                element.text.extend(plain.as_deref().unwrap_or(&written).as_bytes())?;
            }
            Event::Decl(declaration) => {
                element.add("+p_xml", declaration.trim_start_matches("xml").trim().into())?
            }
            Event::PI(pi) => {
                element.add(&format!("{INSTRUCTION}{}", pi.target()), pi.content().trim().into())?
            }
            Event::DocType(text) => element.add(DIRECTIVE, format!("DOCTYPE {}", &*text).into())?,
            Event::Comment(_) => loss = Some("a comment"),
            Event::Eof if parents.is_empty() => {
                return Ok(Document {
                    value: element.finish()?,
                    source: loss.map_or(Source::Plain, Source::Lossy),
                });
            }
            Event::Eof => return Err(malformed(format!("<{}> is not closed", element.name))),
        }
    }
}

pub fn write(out: &mut List<u8>, value: &Value, indent: usize) -> Fallible<()> {
    let object = value.as_object().ok_or_else(|| Fault::new("only a map can be written as XML"))?;
    let mut writer = Writer { out, indent };
    for (name, value) in object.iter() {
        writer.field(name.as_str(), value, 0)?;
    }
    if indent == 0 { writer.text("\n") } else { Ok(()) }
}

struct Writer<'w> {
    out: &'w mut List<u8>,
    indent: usize,
}

impl Writer<'_> {
    fn text(&mut self, text: &str) -> Fallible<()> {
        Ok(self.out.extend(text.as_bytes())?)
    }

    fn escaped(&mut self, value: &Value, in_attribute: bool) -> Fallible<()> {
        let text = if value.is_null() { "".into() } else { value.to_text()? };
        budget::admit(text.len().saturating_mul(6))?;
        let text = escape(text.as_str());
        // A reader turns these into spaces in an attribute.
        self.text(&if in_attribute {
            text.replace('\n', "&#xA;").replace('\t', "&#x9;").into()
        } else {
            text
        })
    }

    fn end_line(&mut self) -> Fallible<()> {
        self.text(if self.indent > 0 { "\n" } else { "" })
    }

    fn field(&mut self, name: &str, value: &Value, depth: usize) -> Fallible<()> {
        budget::descend()?;
        if let Some(items) = value.as_array() {
            return items.iter().try_for_each(|item| self.field(name, item, depth));
        }
        self.out.pad(depth * self.indent, b' ')?;
        match name.strip_prefix(INSTRUCTION) {
            Some(target) => self.text(&format!("<?{target} {}?>", value.to_text()?))?,
            None if name == DIRECTIVE => self.text(&format!("<!{}>", value.to_text()?))?,
            None if name == CONTENT => self.escaped(value, false)?,
            None => self.element(checked(name)?, value, depth)?,
        }
        self.end_line()
    }

    fn element(&mut self, name: &str, value: &Value, depth: usize) -> Fallible<()> {
        self.text(&format!("<{name}"))?;
        let mut children = List::new();
        for (key, child) in value.as_object().map_or(&[][..], |object| object) {
            match key.as_str().strip_prefix(ATTRIBUTE) {
                Some(attribute) => {
                    self.text(&format!(" {}=\"", checked(attribute)?))?;
                    self.escaped(child, true)?;
                    self.text("\"")?;
                }
                None => children.push((key.as_str(), child))?,
            }
        }
        self.text(">")?;
        match children[..] {
            [] if value.is_container() => {}
            [] => self.escaped(value, false)?,
            [(CONTENT, text)] => self.escaped(text, false)?,
            _ => {
                self.end_line()?;
                children.iter().try_for_each(|(key, child)| self.field(key, child, depth + 1))?;
                self.out.pad(depth * self.indent, b' ')?;
            }
        }
        self.text(&format!("</{name}>"))
    }
}

fn checked(name: &str) -> Fallible<&str> {
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c));
    if is_name { Ok(name) } else { Err(Fault::new(format!("\"{name}\" cannot be a name in XML"))) }
}
