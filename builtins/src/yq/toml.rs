//! TOML. A result is written by editing the document that it came from, which keeps comments and order.

use std::collections::HashMap;

use toml_edit::visit::Visit;
use toml_edit::{ArrayOfTables, Datetime, DocumentMut, Formatted, InlineTable, Item, Table, TableLike};

use super::format::{Document, Source};
use super::loss::{Scalars, Trace};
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
fn comment_count(text: &str) -> usize {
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

/// Appends `value` as an edit of `original`.
pub fn write(out: &mut List<u8>, value: &Value, original: &str, trace: Option<&mut Trace>) -> Fallible<()> {
    let mut editor = Editor::default();
    let text = match value.as_object() {
        Some(object) => {
            let mut document = parse(original)?;
            editor.visit_document(&document);
            if !object.iter().any(|(key, _)| document.contains_key(key.as_str())) {
                editor.removed.add(&from_table(document.as_table())?)?;
                document = DocumentMut::new();
            }
            editor.table(document.as_table_mut(), object, false, 0)?;
            document.to_string()
        }
        None => format!("{}\n", editor.inline(value, 0)?),
    };
    out.extend(if original.starts_with('\n') { &text } else { text.trim_start_matches('\n') }.as_bytes())?;
    let has_lost = comment_count(&text) < comment_count(original) && editor.removed.meets(&editor.added);
    if let Some(trace) = trace.filter(|_| has_lost || editor.has_shifted) {
        trace.loss = Some("a comment, or its place");
    }
    Ok(())
}

#[derive(Default)]
struct Editor {
    /// What the document has grown by.
    bytes: usize,
    /// A scalar that is in both has moved, and left its comments behind.
    removed: Scalars,
    added: Scalars,
    /// Whether a table has taken the place, and so the comments, of another in its array.
    has_shifted: bool,
    /// The document's dates. A filter sees them as strings, and they must still be dates when it has moved them.
    dates: HashMap<String, Datetime>,
}

impl Visit<'_> for Editor {
    fn visit_datetime(&mut self, date: &Formatted<Datetime>) {
        self.dates.insert(date.value().to_string(), *date.value());
    }
}

fn find(values: &[Value], wanted: &Value) -> Fallible<Option<usize>> {
    for (position, value) in values.iter().enumerate() {
        if value.equals(wanted)? {
            return Ok(Some(position));
        }
    }
    Ok(None)
}

/// Whether there is a comment above a table, beside its header or among its values.
fn has_comment(table: &Table) -> bool {
    let around = [table.decor().prefix(), table.decor().suffix()].into_iter().flatten();
    around.filter_map(|text| text.as_str()).any(|text| text.contains('#')) || table.to_string().contains('#')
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
            self.removed.add(&from_item(&table.remove(&key).unwrap_or_default())?)?;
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
                let old = std::mem::take(item).into_array_of_tables().unwrap_or_default();
                let tables = self.tables(old, objects, depth)?;
                *item = Item::ArrayOfTables(tables);
            }
            (item, ..) => *item = Item::Value(self.inline(value, depth)?),
        }
        Ok(())
    }

    /// Edits each table in turn, passing over those that were deleted.
    fn tables(&mut self, old: ArrayOfTables, objects: &[Value], depth: usize) -> Fallible<ArrayOfTables> {
        let before = List::gather(old.iter().map(|table| from_table(table)))?;
        let is_commented = old.iter().any(has_comment);
        let (mut old, mut next, mut tables) = (old.into_iter(), 0, ArrayOfTables::new());
        for (position, value) in objects.iter().enumerate() {
            let surplus = (before.len() + position).saturating_sub(objects.len() + next);
            let ahead = before.get(next..).unwrap_or_default();
            let found = find(&ahead[..ahead.len().min(surplus + 1)], value)?;
            self.has_shifted |= is_commented && found.is_none() && find(&before, value)?.is_some();
            let skipped = found.unwrap_or(0);
            ahead[..skipped].iter().try_for_each(|gone| self.removed.add(gone))?;
            let mut table = old.nth(skipped).unwrap_or_default();
            next += skipped + 1;
            self.enter(&Value::Null, depth)?;
            self.table(&mut table, value.as_object().unwrap_or(&Object::default()), false, depth)?;
            tables.push(table);
        }
        before.iter().skip(next).try_for_each(|gone| self.removed.add(gone))?;
        Ok(tables)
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
        self.removed.add(&before)?;
        let decor = old.decor().clone();
        *old = self.inline(value, depth)?;
        *old.decor_mut() = decor;
        Ok(())
    }

    fn inline(&mut self, value: &Value, depth: usize) -> Fallible<toml_edit::Value> {
        self.enter(value, depth)?;
        if !value.is_container() {
            self.added.add(value)?;
        }
        Ok(match value {
            Value::Null => return Err(Fault::new("TOML cannot hold null in an array")),
            Value::Bool(truth) => (*truth).into(),
            Value::Number(number) => {
                let text = number.to_string();
                let is_long_literal = matches!(number, Number::Decimal(_)) && !text.contains(['.', 'E']);
                match text.parse::<i64>() {
                    Ok(integer) => integer.into(),
                    Err(_) if is_long_literal => {
                        return Err(Fault::about(value, "is too large for an integer of TOML"));
                    }
                    Err(_) => number.float().into(),
                }
            }
            Value::String(text) => {
                self.dates.get(text.as_str()).map_or_else(|| text.as_str().into(), |&date| date.into())
            }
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
