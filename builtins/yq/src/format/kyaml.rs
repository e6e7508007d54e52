//! Writing KYAML: YAML in the flow style, with an entry on each line and every string in double quotes.

use super::Settings;
use super::json::quoted;
use crate::document::{BOOL, Buffer, FLOAT, Heap, INT, Kind, NULL, Node, STR, scalar};
use crate::failure::Attempt;

pub fn write(node: &Node, settings: &Settings, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    let data = node.read();
    super::yaml::write_leading(&data.notes().leading, settings, out);
    comment_lines(&data.notes().head, 0, out);
    value(node, 0, settings.indent, out, heap)?;
    end_line(&data.notes().line, out);
    comment_lines(&data.notes().foot, 0, out);
    Ok(())
}

fn comment_lines(comment: &str, column: usize, out: &mut Buffer) {
    for line in comment.lines().filter(|line| !line.is_empty()) {
        out.pad(column);
        out.push(&format!("{line}\n"));
    }
}

fn end_line(comment: &str, out: &mut Buffer) {
    comment.lines().for_each(|line| out.push(&format!(" {line}")));
    out.push("\n");
}

fn value(node: &Node, column: usize, step: usize, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    heap.descend()?;
    let data = node.read();
    let (open, close, len) = match (data.kind, data.standard_tag()) {
        (Kind::Map, _) => ("{", "}", 2),
        (Kind::Seq, _) => ("[", "]", 1),
        (_, tag) => {
            out.push(&match tag {
                NULL => "null".into(),
                BOOL => node.is_truthy().to_string(),
                INT | FLOAT => data.text.clone(),
                _ => quoted(&data.text, heap)?,
            });
            return Ok(());
        }
    };
    out.push(open);
    out.push(if data.children.is_empty() { "" } else { "\n" });
    let inner = column + step;
    for entry in data.children.chunks_exact(len) {
        let notes: Vec<_> = entry.iter().map(|node| node.read().notes().clone()).collect();
        notes.iter().for_each(|notes| comment_lines(&notes.head, inner, out));
        out.pad(inner);
        if let [key, _] = entry {
            let name = key.text();
            let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
                && scalar::resolve(&name) == STR;
            out.push(&if is_bare { name } else { quoted(&name, heap)? });
            out.push(": ");
        }
        value(&entry[len - 1], inner, step, out, heap)?;
        out.push(",");
        end_line(
            &notes
                .iter()
                .map(|notes| &*notes.line)
                .filter(|line| !line.is_empty())
                .collect::<Vec<_>>()
                .join(" "),
            out,
        );
        notes.iter().for_each(|notes| comment_lines(&notes.foot, inner, out));
    }
    out.pad(if data.children.is_empty() { 0 } else { column });
    out.push(close);
    Ok(())
}
