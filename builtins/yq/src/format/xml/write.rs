//! Writing a document as XML. As in yq, a comment follows what came before it on the same line.

use crate::document::{Buffer, Heap, Kind, Node, Notes};
use crate::failure::{Attempt, rejected};
use crate::format::Settings;

pub fn write(node: &Node, settings: &Settings, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    let mut writer = Writer { out, settings, heap };
    let data = node.read();
    match data.kind {
        Kind::Map => {}
        Kind::Scalar => return writer.escaped(&data.text, false),
        _ => return Err(rejected!("cannot encode {} to XML - only maps can be encoded", data.tag)),
    }
    // The declaration must come before any comment.
    let is_declaration = |[key, _]: &&[Node; 2]| key.text() == format!("{}xml", settings.xml.instruction);
    if let Some([key, value]) = data.pairs().iter().find(is_declaration) {
        writer.markup(&key.text(), value)?;
        writer.out.push("\n");
        writer.comment_line(&above(key.read().notes()));
        writer.comment_line(&key.read().notes().foot);
    }
    writer.comment_line(&data.notes().leading);
    writer.comment_line(&above(data.notes()));
    let mut has_element = false;
    for [key, value] in data.pairs().iter().filter(|pair| !is_declaration(pair)) {
        let key = key.read();
        writer.comment_line(&above(key.notes()));
        if writer.markup(&key.text, value)? {
            writer.out.push("\n");
            writer.comment_line(&key.notes().foot);
        } else {
            writer.elements(&key.text, value, 0, &mut has_element)?;
            writer.comment(&key.notes().foot);
        }
    }
    writer.comment(&data.notes().foot);
    if !writer.out.ends_with('\n') {
        writer.out.push("\n");
    }
    Ok(())
}

/// The comments that go before something, as one.
fn above(notes: &Notes) -> String {
    let line = notes.line.strip_prefix('#').filter(|_| !notes.head.is_empty()).unwrap_or(&notes.line);
    format!("{}{line}", notes.head)
}

fn checked(name: &str) -> Attempt<&str> {
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c));
    if is_name { Ok(name) } else { Err(rejected!("\"{name}\" cannot be a name in XML")) }
}

struct Writer<'w> {
    out: &'w mut Buffer,
    settings: &'w Settings,
    heap: &'w Heap,
}

impl Writer<'_> {
    fn escaped(&mut self, text: &str, is_attribute: bool) -> Attempt<()> {
        self.heap.admit(text.len().saturating_mul(5))?;
        for c in text.chars() {
            self.out.push(&match c {
                '<' => "&lt;".into(),
                '>' => "&gt;".into(),
                '&' => "&amp;".into(),
                '"' | '\'' => format!("&#{};", u32::from(c)),
                '\n' if !is_attribute => c.into(),
                '\n' | '\r' | '\t' => format!("&#x{:X};", u32::from(c)),
                '\0'..' ' => return Err(rejected!("XML cannot hold the character {c:?}")),
                _ => c.into(),
            });
        }
        Ok(())
    }

    fn comment(&mut self, comment: &str) {
        let lines = comment.lines().filter_map(|line| line.trim_start().strip_prefix('#'));
        let lines: Vec<_> = lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
        // Two hyphens would end the comment.
        let text = lines.join("\n").replace("--", "- -").replace("--", "- -");
        if !text.is_empty() {
            let space = |is_needed: bool| if is_needed { " " } else { "" };
            let (before, after) = (space(!text.starts_with('\n')), space(!text.ends_with('\n')));
            self.out.push(&format!("<!--{before}{text}{after}-->"));
        }
    }

    fn comment_line(&mut self, comment: &str) {
        let len = self.out.len();
        self.comment(comment);
        self.out.push(if self.out.len() > len { "\n" } else { "" });
    }

    fn new_line(&mut self, depth: usize) {
        if self.settings.indent > 0 {
            self.out.push(if self.out.ends_with('\n') { "" } else { "\n" });
            self.out.pad(depth * self.settings.indent);
        }
    }

    /// Writes an instruction or a directive, if the key names one.
    fn markup(&mut self, key: &str, value: &Node) -> Attempt<bool> {
        let names = &self.settings.xml;
        let target = key.strip_prefix(&names.instruction);
        if target.is_none() && key != names.directive {
            return Ok(false);
        }
        for text in if value.kind() == Kind::Seq { value.children() } else { vec![value.clone()] }
            .iter()
            .map(Node::text)
        {
            self.out.push(&match target {
                Some(_) if text.contains("?>") => {
                    return Err(rejected!("an instruction of XML cannot hold ?>"));
                }
                Some(target) => format!("<?{} {text}?>", checked(target)?),
                None => format!("<!{text}>"),
            });
        }
        Ok(true)
    }

    /// Writes an element, or one for each item of a list. `is_wrapped` says whether one has come before.
    fn elements(&mut self, name: &str, node: &Node, depth: usize, is_wrapped: &mut bool) -> Attempt<()> {
        self.heap.descend()?;
        let data = node.read();
        if data.kind == Kind::Seq {
            self.comment(&above(data.notes()));
            data.children.iter().try_for_each(|item| self.elements(name, item, depth, is_wrapped))?;
            self.comment(&data.notes().foot);
            return Ok(());
        }
        if std::mem::replace(is_wrapped, true) || depth > 0 {
            self.new_line(depth);
        }
        self.out.push(&format!("<{}", checked(name)?));
        let names = &self.settings.xml;
        let attribute = |key: &Node| {
            let key = key.text();
            let is_special =
                key == names.content || key == names.directive || key.starts_with(&names.instruction);
            key.strip_prefix(&names.attribute).filter(|_| !is_special).map(String::from)
        };
        for [key, value] in data.pairs() {
            let Some(name) = attribute(key) else { continue };
            if value.kind() != Kind::Scalar {
                return Err(rejected!("cannot use {} as attribute, only scalars are supported", value.tag()));
            }
            self.out.push(&format!(" {}=\"", checked(&name)?));
            self.escaped(&value.text(), true)?;
            self.out.push("\"");
        }
        self.out.push(">");
        if data.kind == Kind::Scalar {
            self.text(node)?;
        } else {
            self.comment(&above(data.notes()));
        }
        let mut has_element = false;
        for [key, value] in data.pairs().iter().filter(|[key, _]| attribute(key).is_none()) {
            let key = key.read();
            self.comment(&above(key.notes()));
            if key.text == names.content {
                self.text(value)?;
            } else if !self.markup(&key.text, value)? {
                self.elements(&key.text, value, depth + 1, &mut has_element)?;
            }
            self.comment(&key.notes().foot);
        }
        if has_element {
            self.new_line(depth);
        }
        self.out.push(&format!("</{name}>"));
        self.comment(&data.notes().foot);
        Ok(())
    }

    /// Writes a scalar, or the runs of text in a list.
    fn text(&mut self, node: &Node) -> Attempt<()> {
        let data = node.read();
        self.comment(&data.notes().head);
        let runs: Vec<_> = data.children.iter().map(Node::text).collect();
        self.escaped(&if runs.is_empty() { data.text.clone() } else { runs.join(" ") }, false)?;
        self.comment(&data.notes().line);
        Ok(())
    }
}
