//! CSV and TSV: a header row and records, or rows of scalars.

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::{Documents, Format, Settings};
use crate::document::{Buffer, Heap, Kind, Node};
use crate::failure::{Attempt, Failure, rejected};

/// Reads a list of maps, with the first row as their keys and each field typed as YAML would type it.
pub fn read(bytes: &[u8], separator: u8, settings: &Settings, heap: &Heap) -> Attempt<Documents> {
    let (mut header, mut records) = (None::<Vec<Node>>, Vec::new());
    each_row(bytes, separator, heap, |row| {
        match &header {
            None => header = Some(row.iter().map(|name| heap.string(name.text())).collect()),
            Some(keys) if keys.len() != row.len() => {
                return Err(Failure::Final(format!("record {}: wrong number of fields", records.len() + 1)));
            }
            Some(keys) => {
                let entry =
                    |(key, value): (&Node, Node)| Ok([key.copy(heap)?, parsed(value, settings, heap)?]);
                records.push(
                    heap.map(keys.iter().zip(row).map(entry).collect::<Attempt<Vec<_>>>()?.into_flattened()),
                );
            }
        }
        Ok(())
    })?;
    let loss = if str::from_utf8(bytes).is_err() {
        Some("bytes that are not UTF-8")
    } else {
        (header.is_some() && records.is_empty()).then_some("the heading")
    };
    Ok(Documents { roots: vec![heap.seq(records)], loss })
}

/// The collection that a field spells in YAML, or else the field. A collection could not be written back.
fn parsed(field: Node, settings: &Settings, heap: &Heap) -> Attempt<Node> {
    let text = field.text();
    let may_be_collection = text.starts_with(['[', '{']) || text.starts_with("- ") || text.contains(": ");
    if !may_be_collection || !settings.parses_fields || settings.is_edit {
        return Ok(field);
    }
    match Format::Yaml.read_one(&text, settings, heap) {
        Ok(node) if node.kind() != Kind::Scalar => Ok(node),
        Err(Failure::Stop) => Err(Failure::Stop),
        _ => Ok(field),
    }
}

fn each_row(
    bytes: &[u8],
    separator: u8,
    heap: &Heap,
    mut visit: impl FnMut(Vec<Node>) -> Attempt<()>,
) -> Attempt<()> {
    let mut bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    heap.admit(bytes.len())?;
    let mut reader = ReaderBuilder::new().delimiter(separator).build();
    let (mut row, mut field, mut chunk) = (Vec::new(), Vec::new(), [0; 1024]);
    loop {
        let (result, read, written) = reader.read_field(bytes, &mut chunk);
        bytes = &bytes[read..];
        heap.spend(read / 64)?;
        field.extend(&chunk[..written]);
        let record_end = match result {
            ReadFieldResult::End => return Ok(()),
            ReadFieldResult::Field { record_end } => record_end,
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => continue,
        };
        row.push(heap.plain(&String::from_utf8_lossy(&field)));
        field.clear();
        if record_end {
            visit(std::mem::take(&mut row))?;
        }
    }
}

/// Writes a list of maps under a header, a list of lists as rows, or a list of scalars as one row.
pub fn write(node: &Node, separator: u8, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    if node.kind() != Kind::Seq {
        return Err(rejected!("csv encoding only works for arrays, got: {}", node.tag()));
    }
    let items = node.children();
    let Some(first) = items.first() else { return Ok(()) };
    if first.kind() == Kind::Scalar {
        return write_row(&items, separator, out, heap);
    } else if let Some(odd) = items.iter().find(|item| item.kind() != first.kind()) {
        return Err(rejected!("csv encoding needs rows of one kind, got {} and {}", first.tag(), odd.tag()));
    } else if first.kind() == Kind::Seq {
        return items.iter().try_for_each(|row| write_row(&row.children(), separator, out, heap));
    }
    let keys: Vec<_> = first.read().pairs().iter().map(|[key, _]| key.clone()).collect();
    write_row(&keys, separator, out, heap)?;
    for item in &items {
        // Going by position first keeps apart two columns that have one name.
        let field = |(index, key): (usize, &Node)| {
            let same = item.read().pairs().get(index).filter(|[own, _]| own.text() == key.text()).cloned();
            let entry = if same.is_some() { same } else { item.entry(&key.text(), heap)? };
            Ok(entry.map_or_else(|| heap.string(""), |[_, value]| value))
        };
        write_row(&keys.iter().enumerate().map(field).collect::<Attempt<Vec<_>>>()?, separator, out, heap)?;
    }
    Ok(())
}

fn write_row(fields: &[Node], separator: u8, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    let separator = char::from(separator);
    for (position, field) in fields.iter().enumerate() {
        let data = field.read();
        heap.admit(data.text.len().saturating_mul(4))?;
        if data.kind != Kind::Scalar {
            return Err(rejected!(
                "csv encoding only works for scalars, but field {position} is a {}",
                data.tag
            ));
        } else if position > 0 {
            out.push(separator.encode_utf8(&mut [0; 4]));
        }
        if data.text.starts_with(char::is_whitespace) || data.text.contains(['"', '\r', '\n', separator]) {
            out.push(&format!("\"{}\"", data.text.replace('"', "\"\"")));
        } else {
            out.push(&data.text);
        }
    }
    out.push("\n");
    Ok(())
}
