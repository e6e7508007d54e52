//! Writing a document through toml_edit, with the spelling of each node that still fits it.

use toml_edit::{Array, ArrayOfTables, Decor, DocumentMut, InlineTable, Item, Key, Table, Value};

use super::read::Reader;
use super::{Part, comment, space};
use crate::document::scalar::{self, Number};
use crate::document::{
    BOOL, Buffer, Data, FLOAT, Heap, Kind, NULL, Node, NodeCharge, Style, TIMESTAMP, add_lines,
};
use crate::failure::{Attempt, Failure, rejected};

/// What toml_edit holds for a value.
const NODE_BYTES: usize = 400;
/// toml_edit recurses unchecked when it writes, and itself reads no deeper than this.
const MAX_DEPTH: usize = 64;

pub fn write(node: &Node, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
    let data = node.read();
    if data.kind != Kind::Map {
        return Err(rejected!("TOML encoder expects a mapping at the root level"));
    }
    let mut writer = Writer { heap, bytes: 0, charge: heap.charge(0), last_table: 0, is_in_order: true };
    let mut table = writer.table(node, None, 0)?;
    if !writer.is_in_order {
        table = writer.table(node, None, 0)?;
    }
    let (notes, mut document) = (data.notes(), DocumentMut::from(table));
    let trailing = if let Some(Part::Root(trailing)) = part(&data) { space(Some(trailing)) } else { "" };
    document.set_trailing(lines_above(trailing, &notes.foot));
    let leading = notes.leading.lines().filter(|line| line.trim_start().starts_with('#'));
    leading.chain(notes.head.lines()).for_each(|line| out.push(&format!("{line}\n")));
    let text = document.to_string();
    out.push(if matches!(part(&data), Some(Part::Root(_))) { &text } else { text.trim_start_matches('\n') });
    Ok(())
}

fn part(data: &Data) -> Option<&Part> {
    data.notes().toml.as_ref().map(|spelling| &spelling.part)
}

/// The space before something: as it was if that has the right comment, and otherwise made anew.
fn lines_above(old: &str, wanted: &str) -> String {
    if comment(old) == comment(wanted) {
        return old.into();
    }
    let blank = if old.starts_with(['\n', '\r']) { "\n" } else { "" };
    wanted.lines().fold(blank.into(), |lines: String, line| lines + line + "\n")
}

/// The space after something on its line.
fn beside(old: &str, wanted: &str) -> String {
    match wanted {
        _ if comment(old) == wanted => old.into(),
        "" => String::new(),
        _ => format!("  {}", wanted.replace('\n', " ")),
    }
}

/// Whether two nodes would be written alike, leaving aside the comments above and beside the outermost.
fn is_unchanged(node: &Node, old: &Node, heap: &Heap) -> Attempt<bool> {
    heap.descend()?;
    let (new, old) = (node.read(), old.read());
    if (new.kind, &new.tag, &new.text, new.children.len(), &new.notes().foot)
        != (old.kind, &old.tag, &old.text, old.children.len(), &old.notes().foot)
    {
        return Ok(false);
    }
    for (child, old) in new.children.iter().zip(&old.children) {
        let comments = |node: &Node| (node.read().notes().head.clone(), node.read().notes().line.clone());
        if comments(child) != comments(old) || !is_unchanged(child, old, heap)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether a node is written under a header rather than after `=`.
fn has_header(data: &Data) -> bool {
    let was_inline = matches!(part(data), Some(Part::Value(Value::InlineTable(_) | Value::Array(_))));
    let is_table = |item: &Node| item.kind() == Kind::Map && has_header(&item.read());
    let holds_tables =
        data.kind == Kind::Seq && !data.children.is_empty() && data.children.iter().all(is_table);
    (data.kind == Kind::Map || holds_tables) && data.style != Style::Flow && !was_inline
}

struct Writer<'w> {
    heap: &'w Heap,
    /// What toml_edit holds.
    bytes: usize,
    charge: NodeCharge,
    /// The number that the latest table had in its file.
    last_table: usize,
    /// Whether no table has moved. Only then can they all keep their places, which need not follow their keys.
    is_in_order: bool,
}

impl Writer<'_> {
    fn enter(&mut self, data: &Data, depth: usize) -> Attempt<()> {
        // A table's header repeats the keys above it, and a string may be escaped.
        self.bytes += NODE_BYTES * (1 + depth / 8) + 8 * data.text.len();
        self.charge.set(self.bytes);
        self.heap.descend()?;
        if depth > MAX_DEPTH {
            Err(Failure::Final("the value is nested too deeply for TOML".into()))
        } else {
            Ok(())
        }
    }

    /// `around` has the comments of the header, and the number of the table above if that is from the file.
    fn table(&mut self, node: &Node, around: Option<(&Data, Option<usize>)>, depth: usize) -> Attempt<Table> {
        let data = node.read();
        self.enter(&data, depth)?;
        let (mut table, number) = match (part(&data), around) {
            (Some(Part::Table { table, number, parent }), Some((_, above))) => {
                self.is_in_order &= above == Some(*parent) && *number > self.last_table;
                self.last_table = *number;
                (table.clone(), Some(*number))
            }
            (Some(Part::Table { number, .. }), None) => (Table::new(), Some(*number)),
            _ => {
                let mut table = Table::new();
                table.set_implicit(true);
                (table, around.is_none().then_some(0))
            }
        };
        if let Some((holder, _)) = around {
            let (notes, old) = (holder.notes(), table.decor());
            let prefix = old.prefix().map_or("\n", |prefix| space(Some(prefix)));
            let line = if notes.line.is_empty() { &data.notes().line } else { &notes.line };
            if old.prefix().is_some() || notes.has_comment() || !line.is_empty() {
                *table.decor_mut() =
                    Decor::new(lines_above(prefix, &notes.head), beside(space(old.suffix()), line));
            }
            // Without a header of its own, it would not be there or would have nowhere for its comments.
            if data.children.is_empty() || notes.has_comment() {
                table.set_implicit(false);
                table.set_dotted(false);
            }
        }
        table.set_position(table.position().filter(|_| self.is_in_order));
        // TOML has no null, so a key that has it is left out.
        for [key, value] in data.pairs().iter().filter(|[_, value]| !value.is_null()) {
            let (key, held) = (key.read(), value.read());
            self.bytes += 8 * key.text.len() * (held.children.len() + 1).min(MAX_DEPTH);
            let is_table = has_header(&held);
            let mut spelled = match part(&key) {
                Some(Part::Header(old)) if is_table && old.get() == key.text => old.clone(),
                Some(Part::Key(old)) if !is_table && old.get() == key.text => old.clone(),
                Some(Part::Key(old)) if !is_table => {
                    Key::new(&key.text).with_leaf_decor(old.leaf_decor().clone())
                }
                _ => Key::new(&key.text),
            };
            let item = if !is_table {
                let prefix = lines_above(space(spelled.leaf_decor().prefix()), &key.notes().head);
                spelled.leaf_decor_mut().set_prefix(prefix);
                let mut value = self.value(value, depth + 1)?;
                let old = if let Some(Part::Value(old)) = part(&held) {
                    old.decor().clone()
                } else {
                    Decor::default()
                };
                let prefix = Some(space(old.prefix())).filter(|prefix| {
                    old.prefix().is_some() && !prefix.contains('\n') && key.notes().toml.is_some()
                });
                let line = if held.notes().line.is_empty() { &key.notes().line } else { &held.notes().line };
                let suffix = Some(space(old.suffix()))
                    .filter(|suffix| key.notes().toml.is_some() && !suffix.contains('\n'));
                *value.decor_mut() =
                    Decor::new(prefix.unwrap_or(" "), beside(suffix.unwrap_or_default(), line));
                Item::Value(value)
            } else if held.kind == Kind::Map {
                Item::Table(self.table(value, Some((&key, number)), depth + 1)?)
            } else {
                let mut tables = ArrayOfTables::new();
                for item in &held.children {
                    let mut around = item.read().shell();
                    if tables.is_empty() && !key.notes().head.is_empty() {
                        let mut head = key.notes().head.clone();
                        add_lines(&mut head, &around.notes().head);
                        around.notes_mut().head = head;
                    }
                    let mut table = self.table(item, Some((&around, number)), depth + 1)?;
                    table.set_dotted(false);
                    tables.push(table);
                }
                Item::ArrayOfTables(tables)
            };
            table.insert_formatted(&spelled, item);
        }
        Ok(table)
    }

    /// The value with no space around it.
    fn value(&mut self, node: &Node, depth: usize) -> Attempt<Value> {
        let data = node.read();
        self.enter(&data, depth)?;
        let old = if let Some(Part::Value(old)) = part(&data) { Some(old) } else { None };
        if let Some(old) = old
            && is_unchanged(node, &Reader { heap: self.heap, tables: 0, loss: None }.value(old)?, self.heap)?
        {
            let mut value = old.clone();
            value.decor_mut().clear();
            return Ok(value);
        }
        Ok(match (data.kind, data.standard_tag(), Number::of(&data)) {
            (Kind::Seq, ..) => self.array(&data, old.and_then(Value::as_array), depth)?.into(),
            (Kind::Map, ..) => {
                let mut table = InlineTable::new();
                for [key, value] in data.pairs().iter().filter(|[_, value]| !value.is_null()) {
                    table.insert(key.text(), self.value(value, depth + 1)?);
                }
                table.into()
            }
            (_, NULL, _) => return Err(Failure::Final("TOML cannot hold null in an array".into())),
            (_, BOOL, _) => node.is_truthy().into(),
            (_, tag, Some(number)) => match (number, scalar::integer(&data.text)) {
                (_, Some(integer)) if tag != FLOAT || i64::try_from(integer).is_err() => {
                    let too_large =
                        || Failure::Final(format!("{integer} is too large for an integer of TOML"));
                    i64::try_from(integer).map_err(|_| too_large())?.into()
                }
                _ => number.float().into(),
            },
            (_, TIMESTAMP, _) => {
                data.text.parse::<toml_edit::Datetime>().map_or_else(|_| (&data.text).into(), Value::from)
            }
            _ => (&data.text).into(),
        })
    }

    /// An array has an item on each line if it had before, or if it needs room for comments.
    fn array(&mut self, data: &Data, old: Option<&Array>, depth: usize) -> Attempt<Array> {
        let prefix = space(old.and_then(|old| old.iter().last()?.decor().prefix()));
        let has_comment = !data.notes().foot.is_empty()
            || data.children.iter().any(|item| item.read().notes().has_comment());
        let indent = prefix.rsplit_once('\n').map(|(_, indent)| indent).or(has_comment.then_some("  "));
        let (mut array, mut pending) = (Array::new(), String::new());
        let add_comment = |pending: &mut String, comment: &str, indent: &str| {
            comment.lines().for_each(|line| pending.extend(["\n", indent, line]));
        };
        for item in &data.children {
            let (value, held) = (self.value(item, depth + 1)?, item.read());
            let Some(indent) = indent else {
                array.push(value);
                continue;
            };
            add_comment(&mut pending, &held.notes().head, indent);
            array.push_formatted(value.decorated(format!("{pending}\n{indent}"), ""));
            pending = held.notes().line.lines().flat_map(|line| [" ", line]).collect();
        }
        if let Some(indent) = indent {
            add_comment(&mut pending, &data.notes().foot, indent);
            array.set_trailing(pending + "\n");
            array.set_trailing_comma(!array.is_empty());
        }
        Ok(array)
    }
}
