//! Writing a document as assignments for a shell, one for each scalar.

use unicode_normalization::UnicodeNormalization;

use crate::document::{Buffer, Heap, Kind, Node};
use crate::failure::Attempt;

pub fn write(node: &Node, separator: &str, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    assignments(node, "", separator, out, heap)
}

fn assignments(node: &Node, name: &str, separator: &str, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    heap.descend()?;
    let _charge = heap.charge(name.len());
    let data = node.read();
    let mut child = |key: &str, node: &Node| {
        // An accented letter loses its accent, and anything else beyond ASCII is left out.
        let letters = key.nfkd().filter(|c| (' '..='~').contains(c));
        let key: String = letters.map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let joint = match name {
            "" if key.starts_with(|c: char| !c.is_ascii_digit()) => "",
            "" => "_",
            _ => separator,
        };
        assignments(node, &format!("{name}{joint}{key}"), separator, out, heap)
    };
    match data.kind {
        Kind::Map => data.pairs().iter().try_for_each(|[key, value]| child(&key.text(), value)),
        Kind::Seq => {
            data.children.iter().enumerate().try_for_each(|(index, item)| child(&index.to_string(), item))
        }
        _ => {
            heap.admit(data.text.len().saturating_mul(10))?;
            let is_bare = data.text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let word =
                if is_bare { data.text.clone() } else { format!("'{}'", data.text.replace('\'', "'\"'\"'")) };
            out.push(&format!("{}={word}\n", if name.is_empty() { "value" } else { name }));
            Ok(())
        }
    }
}
