//! Reading HCL. A block's type and labels are nested keys, and an expression is a string that spells it.

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::{Element, Template};
use hcl_edit::{Decorate, RawString};

use crate::document::{Heap, Kind, Node, Style, add_lines};
use crate::failure::{Attempt, Failure};

/// What hcl-edit holds at most for a byte of text.
const BYTES_PER_BYTE: usize = 200;

pub fn read(text: &str, heap: &Heap) -> Attempt<Node> {
    let _charge = heap.charge(text.len().saturating_mul(BYTES_PER_BYTE));
    heap.spend(text.len())?;
    let body = hcl_edit::parser::parse_body(text).map_err(|error| {
        Failure::Final(format!("hcl: line {}: {}", error.location().line(), error.message()))
    })?;
    from_body(&body, heap)
}

/// The comments in the space around something, whichever of HCL's three marks they have.
fn comment(space: Option<&RawString>) -> String {
    let mut comment = String::new();
    for line in space.map_or("", |space| space).lines() {
        let words = line.trim().trim_start_matches(['#', '/', '*']).trim_end_matches("*/").trim();
        if !words.is_empty() {
            add_lines(&mut comment, &format!("# {words}"));
        }
    }
    comment
}

fn from_body(body: &Body, heap: &Heap) -> Attempt<Node> {
    let map = heap.map(Vec::new());
    // yq gives the attributes first.
    for structure in body.iter().filter(|it| it.is_attribute()).chain(body.iter().filter(|it| it.is_block()))
    {
        heap.descend()?;
        let (mut names, value) = match structure {
            Structure::Attribute(attribute) => {
                (vec![attribute.key.as_str()], from_expression(&attribute.value, heap)?)
            }
            Structure::Block(block) => {
                let labels = block.labels.iter().map(|label| label.as_str());
                ([block.ident.as_str()].into_iter().chain(labels).collect(), from_body(&block.body, heap)?)
            }
        };
        let (key, mut parent) = (heap.string(names.pop().unwrap_or_default()), map.clone());
        key.edit(|data| data.notes_mut().head = comment(structure.decor().prefix()));
        value.edit(|data| data.notes_mut().line = comment(structure.decor().suffix()));
        for name in names {
            let inner = match parent.entry(name, heap)? {
                Some([_, inner]) if inner.kind() == Kind::Map => inner,
                _ => {
                    let inner = heap.map(Vec::new());
                    parent.push_entry(heap.string(name), inner.clone());
                    inner
                }
            };
            parent = inner;
        }
        // As in yq, blocks with the same type and labels are one map.
        match parent
            .entry(&key.text(), heap)?
            .filter(|[_, earlier]| earlier.kind() == Kind::Map && structure.is_block())
        {
            Some([_, earlier]) => {
                let more = value.children();
                earlier.edit(|data| data.children.extend(more));
            }
            None => parent.push_entry(key, value),
        }
    }
    Ok(map)
}

fn from_expression(expression: &Expression, heap: &Heap) -> Attempt<Node> {
    heap.descend()?;
    let styled = |node: Node, style| {
        node.edit(|data| data.style = style);
        node
    };
    let spelling = |expression: &Expression| {
        let mut bare = expression.clone();
        bare.decor_mut().clear();
        bare.to_string()
    };
    Ok(match expression {
        Expression::Null(_) | Expression::Bool(_) | Expression::Number(_) => {
            heap.plain(&spelling(expression))
        }
        Expression::String(text) => styled(heap.string(text.as_str()), Style::Double),
        // yq leaves the quotes around a lone `"${a}"`.
        Expression::StringTemplate(template) if template.len() > 1 => {
            let mut text = String::new();
            for element in template.iter() {
                match element {
                    Element::Literal(literal) => text.push_str(literal),
                    other => text.push_str(&Template::from_iter([other.clone()]).to_string()),
                }
            }
            styled(heap.string(text), Style::Double)
        }
        Expression::HeredocTemplate(heredoc) => {
            styled(heap.string(heredoc.template.to_string()), Style::Double)
        }
        Expression::Array(items) => {
            heap.seq(items.iter().map(|item| from_expression(item, heap)).collect::<Attempt<_>>()?)
        }
        Expression::Object(object) => {
            let map = heap.map(Vec::new());
            for (key, value) in object {
                let key = match key {
                    ObjectKey::Ident(name) => name.as_str().into(),
                    ObjectKey::Expression(key) => from_expression(key, heap)?.text(),
                };
                map.push_entry(heap.string(key), from_expression(value.expr(), heap)?);
            }
            styled(map, Style::Flow)
        }
        _ => heap.string(spelling(expression)),
    })
}
