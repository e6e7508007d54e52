//! TOML. A result is written by editing the document that it came from, which keeps comments and order.

use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike};

use super::format::{Document, Source};
use crate::jq::budget;
use crate::jq::value::{Fallible, Fault, List, Number, Object, Text, Value};

/// What toml_edit holds for a value, and at most for a byte of text.
const NODE_BYTES: usize = 400;
const BYTES_PER_BYTE: usize = 100;
/// toml_edit recurses unchecked when it writes, and itself reads no deeper than this.
const MAX_DEPTH: usize = 64;

fn parse(text: &str) -> Fallible<DocumentMut> {
    budget::admit(text.len().saturating_mul(BYTES_PER_BYTE))?;
    text.parse().map_err(|error: toml_edit::TomlError| Fault::new(error.to_string().trim_end()))
}

pub fn read(text: &str) -> Fallible<Document> {
    Ok(Document { value: from_table(parse(text)?.as_table())?, source: Source::Toml(text.into()) })
}

/// The lines that may have a comment. A `#` in a string counts too, the same before and after an edit.
pub fn comment_count(text: &str) -> usize {
    text.lines().filter(|line| line.contains('#')).count()
}

fn from_table(table: &dyn TableLike) -> Fallible {
    budget::descend()?;
    let entries =
        List::gather(table.iter().map(|(key, item)| from_item(item).map(|value| (Text::from(key), value))))?;
    Ok(Object::from_entries(entries)?.into())
}

fn from_item(item: &Item) -> Fallible {
    match item {
        Item::None => Ok(Value::Null),
        Item::Value(value) => from_value(value),
        Item::Table(table) => from_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| from_table(table)).collect(),
    }
}

fn from_value(value: &toml_edit::Value) -> Fallible {
    let number = |text: String| Number::parse(text.as_bytes()).map(Value::Number).into();
    budget::descend()?;
    Ok(match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Integer(integer) => number(integer.value().to_string()),
        toml_edit::Value::Float(float) => number(format!("{:?}", float.value())),
        toml_edit::Value::Boolean(truth) => (*truth.value()).into(),
        toml_edit::Value::Datetime(time) => time.value().to_string().into(),
        toml_edit::Value::Array(items) => return items.iter().map(from_value).collect(),
        toml_edit::Value::InlineTable(table) => return from_table(table),
    })
}

/// Appends `value` as an edit of `original`, and says how many comments it has.
pub fn write(out: &mut List<u8>, value: &Value, original: &str) -> Fallible<usize> {
    let mut editor = Editor { bytes: 0 };
    let text = match value.as_object() {
        Some(object) => {
            let mut document = parse(original)?;
            if !object.iter().any(|(key, _)| document.contains_key(key.as_str())) {
                document = DocumentMut::new();
            }
            editor.table(document.as_table_mut(), object, false, 0)?;
            document.to_string()
        }
        None => format!("{}\n", editor.inline(value, 0)?),
    };
    out.extend(if original.starts_with('\n') { &text } else { text.trim_start_matches('\n') }.as_bytes())?;
    Ok(comment_count(&text))
}

struct Editor {
    /// What the document has grown by.
    bytes: usize,
}

impl Editor {
    fn enter(&mut self, value: &Value, depth: usize) -> Fallible<()> {
        // A table's header repeats the keys above it, and a string may be escaped.
        self.bytes += NODE_BYTES * (1 + depth / 8) + value.as_text().map_or(0, |text| 8 * text.len());
        budget::consult(|fuel| fuel.admit(self.bytes))?;
        budget::descend()?;
        if depth > MAX_DEPTH { Err(Fault::new("the value is nested too deeply for TOML")) } else { Ok(()) }
    }

    fn table(
        &mut self,
        table: &mut dyn TableLike,
        object: &Object,
        is_inline: bool,
        depth: usize,
    ) -> Fallible<()> {
        let gone = |key: &&str| object.field(key).is_none_or(Value::is_null);
        let gone: Vec<String> = table.iter().map(|(key, _)| key).filter(gone).map(String::from).collect();
        for key in gone {
            budget::spend(1 + table.len() / 8)?;
            table.remove(&key);
        }
        // TOML has no null, so a key that has it is left out.
        for (key, value) in object.iter().filter(|(_, value)| !value.is_null()) {
            self.bytes +=
                8 * key.len() * (MAX_DEPTH - depth.min(MAX_DEPTH)).min(value.child_count().unwrap_or(0) + 1);
            match table.get_mut(key.as_str()) {
                Some(item) => self.item(item, value, is_inline, depth + 1)?,
                None => {
                    let mut item = Item::None;
                    self.item(&mut item, value, is_inline, depth + 1)?;
                    table.insert(key.as_str(), item);
                }
            }
        }
        Ok(())
    }

    /// Makes an item hold `value`, changing as little as it can.
    fn item(&mut self, item: &mut Item, value: &Value, is_inline: bool, depth: usize) -> Fallible<()> {
        self.enter(value, depth)?;
        let tables = value
            .as_array()
            .filter(|items| !items.is_empty() && items.iter().all(|item| item.as_object().is_some()));
        match (item, value.as_object(), tables) {
            (Item::Table(table), Some(object), _) => self.table(table, object, false, depth)?,
            (Item::Value(toml_edit::Value::InlineTable(table)), Some(object), _) => {
                self.table(table, object, true, depth)?
            }
            (Item::Value(old), None, _) => self.value(old, value, depth)?,
            (item, Some(object), _) if !is_inline => {
                let mut table = Table::new();
                table.set_implicit(!object.is_empty());
                self.table(&mut table, object, false, depth)?;
                *item = Item::Table(table);
            }
            (item, _, Some(objects)) if !is_inline => {
                let mut old = std::mem::take(item).into_array_of_tables().unwrap_or_default().into_iter();
                let mut tables = ArrayOfTables::new();
                for object in objects.iter().filter_map(Value::as_object) {
                    let mut table = old.next().unwrap_or_default();
                    self.enter(&Value::Null, depth)?;
                    self.table(&mut table, object, false, depth)?;
                    tables.push(table);
                }
                *item = Item::ArrayOfTables(tables);
            }
            (item, ..) => *item = Item::Value(self.inline(value, depth)?),
        }
        Ok(())
    }

    fn value(&mut self, old: &mut toml_edit::Value, value: &Value, depth: usize) -> Fallible<()> {
        let before = from_value(old)?;
        if before.equals(value)? {
            return Ok(());
        }
        if let (Some(array), Some(before), Some(items)) =
            (old.as_array_mut(), before.as_array(), value.as_array())
            && Value::from(List::copy(&items[..before.len().min(items.len())])?)
                .equals(&List::copy(before)?.into())?
        {
            // Items added to a list that has one on each line get lines of their own.
            let prefix = array.iter().last().and_then(|last| last.decor().prefix()?.as_str());
            let indent =
                prefix.and_then(|prefix| prefix.rsplit_once('\n')).map(|(_, indent)| format!("\n{indent}"));
            for item in &items[before.len()..] {
                let item = self.inline(item, depth + 1)?;
                match &indent {
                    Some(indent) => array.push_formatted(item.decorated(indent, "")),
                    None => array.push(item),
                }
            }
            return Ok(());
        }
        let decor = old.decor().clone();
        *old = self.inline(value, depth)?;
        *old.decor_mut() = decor;
        Ok(())
    }

    fn inline(&mut self, value: &Value, depth: usize) -> Fallible<toml_edit::Value> {
        self.enter(value, depth)?;
        Ok(match value {
            Value::Null => return Err(Fault::new("TOML cannot hold null in an array")),
            Value::Bool(truth) => (*truth).into(),
            Value::Number(number) => {
                number.to_string().parse::<i64>().map_or(number.float().into(), Into::into)
            }
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => {
                items.iter().map(|item| self.inline(item, depth + 1)).collect::<Fallible<_>>()?
            }
            Value::Object(object) => {
                let mut table = InlineTable::new();
                self.table(&mut table, object, true, depth)?;
                table.into()
            }
        })
    }
}
