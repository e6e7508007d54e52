//! JSON, which jq's reader parses.

use hermitsh_kernel::Stop;

use super::{Documents, Settings};
use crate::document::{BOOL, Buffer, FLOAT, Heap, INT, Kind, NULL, Node, scalar};
use crate::failure::{Attempt, Failure};
use hermitsh_jq::budget::BatchedCharge;
use hermitsh_jq::json::parse_all;
use hermitsh_jq::value::{Text, Value};

pub fn read(bytes: &[u8], settings: &Settings, heap: &Heap) -> Attempt<Documents> {
    let roots = BatchedCharge::new(heap.meter()).run(|| -> Attempt<_> {
        let values = parse_all(bytes)?;
        Ok(values.iter().map(|value| to_node(value, settings.is_edit, heap)).collect::<Result<_, _>>()?)
    })??;
    Ok(Documents { roots, loss: str::from_utf8(bytes).is_err().then_some("bytes that are not UTF-8") })
}

/// A value of jq's as a node. Call it inside [`BatchedCharge::run`].
pub fn to_node(value: &Value, keeps_digits: bool, heap: &Heap) -> Result<Node, Stop> {
    heap.descend()?;
    Ok(match value {
        Value::Null => heap.null(),
        Value::Bool(truth) => heap.boolean(*truth),
        Value::String(text) => heap.string(text.as_str()),
        Value::Number(number) if number.float().is_nan() => heap.scalar(FLOAT, ".nan"),
        Value::Number(number) => {
            let node = heap.scalar(FLOAT, number.to_string());
            node.edit(|data| {
                data.text = scalar::in_json(data, keeps_digits).unwrap_or_else(|| data.text.clone());
                data.tag = if scalar::resolve(&data.text) == INT { INT } else { FLOAT }.into();
            });
            node
        }
        Value::Array(items) => {
            heap.seq(items.iter().map(|item| to_node(item, keeps_digits, heap)).collect::<Result<_, _>>()?)
        }
        Value::Object(object) => {
            let entry = |(key, value): &(Text, Value)| {
                Ok([heap.string(key.as_str()), to_node(value, keeps_digits, heap)?])
            };
            heap.map(object.iter().map(entry).collect::<Result<Vec<_>, Stop>>()?.into_flattened())
        }
    })
}

/// A string in double quotes.
pub fn quoted(text: &str, heap: &Heap) -> Result<String, Stop> {
    heap.admit(text.len().saturating_mul(6))?;
    Ok(serde_json::to_string(text).unwrap_or_default())
}

pub fn write(node: &Node, settings: &Settings, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    value(node, 0, settings, out, heap)?;
    out.push("\n");
    Ok(())
}

fn value(node: &Node, depth: usize, settings: &Settings, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    heap.descend()?;
    let data = node.read();
    let (open, close, step) = match (data.kind, data.standard_tag()) {
        (Kind::Map, _) => ("{", "}", 2),
        (Kind::Seq, _) => ("[", "]", 1),
        (_, tag) => {
            out.push(&match tag {
                NULL => "null".into(),
                BOOL => node.is_truthy().to_string(),
                INT | FLOAT => scalar::in_json(&data, settings.is_edit)
                    .ok_or_else(|| Failure::Final(format!("json: unsupported value: {}", data.text)))?,
                _ => quoted(&data.text, heap)?,
            });
            return Ok(());
        }
    };
    let new_line = |out: &mut Buffer, depth: usize| {
        if settings.indent > 0 && !data.children.is_empty() {
            out.push("\n");
            out.pad(depth * settings.indent);
        }
    };
    out.push(open);
    for (index, entry) in data.children.chunks_exact(step).enumerate() {
        out.push(if index > 0 { "," } else { "" });
        new_line(out, depth + 1);
        if let [key, _] = entry {
            out.push(&quoted(&key.read().text, heap)?);
            out.push(if settings.indent > 0 { ": " } else { ":" });
        }
        value(&entry[step - 1], depth + 1, settings, out, heap)?;
    }
    new_line(out, depth);
    out.push(close);
    Ok(())
}
