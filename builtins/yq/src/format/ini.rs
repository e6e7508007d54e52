//! INI: keys before any section, and then a map of keys for each section. Every value is a string.

use ini::{Ini, ParseOption};

use super::Documents;
use crate::document::{Buffer, Heap, Kind, Node};
use crate::failure::{Attempt, Failure};

/// What the library holds at most for a byte of text.
const BYTES_PER_BYTE: usize = 150;

pub fn read(text: &str, heap: &Heap) -> Attempt<Documents> {
    let _charge = heap.charge(text.len().saturating_mul(BYTES_PER_BYTE));
    heap.spend(text.len() / 8)?;
    let malformed = |problem: String| Failure::Final(format!("failed to parse INI content: {problem}"));
    let options = ParseOption { enabled_escape: false, ..ParseOption::default() };
    let ini = Ini::load_from_str_opt(text, options).map_err(|error| malformed(error.to_string()))?;
    let root = heap.map(Vec::new());
    let mut loss =
        text.contains(['#', ';']).then_some("a comment").or(text.contains(['"', '\'']).then_some("quotes"));
    for (name, properties) in &ini {
        let section = match name.filter(|name| *name != "DEFAULT") {
            None => root.clone(),
            Some(name) => match root.entry(name, heap)? {
                Some([_, section]) if section.kind() == Kind::Map => section,
                _ => {
                    let section = heap.map(Vec::new());
                    root.push_entry(heap.string(name), section.clone());
                    section
                }
            },
        };
        loss = loss.or((name == Some("DEFAULT")).then_some("the heading [DEFAULT]"));
        for (key, value) in properties {
            // The library takes a line that has no `=` for the start of the next key.
            if let Some((line, _)) = key.split_once('\n') {
                return Err(malformed(format!("key-value delimiter not found: {line}")));
            }
            let value = value.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or(value);
            match section.entry(key, heap)? {
                Some([_, earlier]) if earlier.kind() == Kind::Scalar => {
                    loss = Some("a repeated key");
                    earlier.edit(|data| data.text = value.into());
                }
                _ => section.push_entry(heap.string(key), heap.string(value)),
            }
        }
    }
    Ok(Documents { roots: vec![root], loss })
}

pub fn write(node: &Node, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    let data = node.read();
    if data.kind != Kind::Map {
        return Err(Failure::Final(format!("INI can only hold a map, not {}", data.tag)));
    }
    let (sections, own): (Vec<_>, Vec<_>) =
        data.pairs().iter().cloned().partition(|[_, value]| value.kind() == Kind::Map);
    let start = out.len();
    write_keys(&own, out, heap)?;
    for [name, section] in sections {
        out.push(&format!(
            "{}[{}]\n",
            if out.len() > start { "\n" } else { "" },
            checked(name.text(), &[']'])?
        ));
        write_keys(section.read().pairs(), out, heap)?;
    }
    Ok(())
}

fn checked(name: String, ends: &[char]) -> Attempt<String> {
    let is_name = !name.contains(['\n', '\r']) && !name.contains(ends) && !name.starts_with(['#', ';', '[']);
    if is_name { Ok(name) } else { Err(Failure::Final(format!("{name:?} cannot be a name in INI"))) }
}

/// Writes keys with their `=` in one column.
fn write_keys(pairs: &[[Node; 2]], out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    heap.spend(pairs.len())?;
    let width = pairs.iter().map(|[key, _]| key.read().text.len()).max().unwrap_or(0);
    for [key, value] in pairs {
        let (key, text) = (checked(key.text(), &['=', ':'])?, value.text());
        heap.admit(width + 2 * text.len())?;
        let quote = match &*text {
            _ if value.kind() != Kind::Scalar => {
                return Err(Failure::Final(format!("INI cannot hold {key}, which is a {}", value.tag())));
            }
            text if text.contains(['\n', '`']) => "\"\"\"",
            text if text.contains(['#', ';']) => "`",
            text if text.trim() != text => "\"",
            _ => "",
        };
        out.push(&key);
        out.pad(width - key.len());
        out.push(&format!(" = {quote}{text}{quote}\n"));
    }
    Ok(())
}
