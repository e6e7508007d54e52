//! CSV and TSV: a header row and records, or rows of scalars.

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::loss::Loss;
use super::yaml;
use crate::jq::budget;
use crate::jq::value::{Fallible, Fault, List, Object, Text, Value};

/// Reads a list of maps, with the first row as their keys and each field typed as YAML would type it.
pub fn read(bytes: &[u8], separator: u8) -> Fallible {
    let (mut header, mut records) = (None::<List<Text>>, List::<Value>::new());
    each_row(bytes, separator, |row| {
        match &header {
            None => header = Some(row),
            Some(keys) if keys.len() != row.len() => {
                return Err(Fault::new(format!("record {}: wrong number of fields", records.len() + 1)));
            }
            Some(keys) => {
                let values = row.iter().map(|text| yaml::resolve(text.as_str()));
                records
                    .push(Object::from_entries(List::collect(keys.iter().cloned().zip(values))?)?.into())?;
            }
        }
        Ok(())
    })?;
    Ok(records.into())
}

/// What `bytes` have that writing their `value` would not give back.
pub fn loss(bytes: &[u8], value: &Value, separator: u8) -> Fallible<Loss> {
    let fields = |bytes: &[u8]| {
        let mut fields = List::new();
        each_row(bytes, separator, |row| Ok(row.iter().try_for_each(|field| fields.push(field.clone()))?))?;
        Fallible::Ok(fields)
    };
    let mut written = List::new();
    write(&mut written, value, separator)?;
    let is_kept = fields(bytes)?[..] == fields(&written)?[..];
    Ok((!is_kept).then_some("a heading, or the spelling of a field such as +5, 1e3, True or null"))
}

fn each_row(
    mut bytes: &[u8],
    separator: u8,
    mut visit: impl FnMut(List<Text>) -> Fallible<()>,
) -> Fallible<()> {
    let mut reader = ReaderBuilder::new().delimiter(separator).build();
    let (mut row, mut field, mut chunk) = (List::new(), List::new(), [0; 1024]);
    loop {
        let (result, read, written) = reader.read_field(bytes, &mut chunk);
        bytes = &bytes[read..];
        budget::spend(1 + read / 64)?;
        field.extend(&chunk[..written])?;
        let record_end = match result {
            ReadFieldResult::End => return Ok(()),
            ReadFieldResult::Field { record_end } => record_end,
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => continue,
        };
        row.push(Text::lossy(&field)?)?;
        field.truncate(0);
        if record_end {
            visit(std::mem::take(&mut row))?;
        }
    }
}

/// Writes a list of maps under a header, a list of lists as rows, or a list of scalars as one row.
pub fn write(out: &mut List<u8>, value: &Value, separator: u8) -> Fallible<()> {
    let items = value.as_array().ok_or_else(|| Fault::new("only a list can be written as CSV"))?;
    match items.first() {
        None => Ok(()),
        Some(Value::Object(first)) => {
            let keys = List::collect(first.iter().map(|(key, _)| Value::from(key.clone())))?;
            write_row(out, &keys, separator)?;
            items.iter().try_for_each(|item| {
                write_row(out, &List::gather(keys.iter().map(|key| item.index(key)))?, separator)
            })
        }
        Some(Value::Array(_)) => items.iter().try_for_each(|item| {
            write_row(out, item.as_array().ok_or_else(|| Fault::about(item, "is not a row"))?, separator)
        }),
        Some(_) => write_row(out, items, separator),
    }
}

fn write_row(out: &mut List<u8>, fields: &[Value], separator: u8) -> Fallible<()> {
    for (position, field) in fields.iter().enumerate() {
        budget::spend(1)?;
        out.pad(position.min(1), separator)?;
        let text = match field {
            Value::Null => continue,
            _ if field.is_container() => return Err(Fault::about(field, "cannot be a field of CSV")),
            _ => field.to_text()?,
        };
        if text.starts_with(b" ") || text.iter().any(|byte| b"\"\r\n".contains(byte) || *byte == separator) {
            budget::admit(text.len().saturating_mul(4))?;
            out.extend(format!("\"{}\"", text.as_str().replace('"', "\"\"")).as_bytes())?;
        } else {
            out.extend(&text)?;
        }
    }
    Ok(out.push(b'\n')?)
}
