//! Building a document from what toml_edit has parsed.

use std::sync::Arc;

use toml_edit::{Array, Decor, DocumentMut, Item, Key, Table, Value};

use super::{Part, Spelling, comment, space};
use crate::document::{FLOAT, Heap, INT, Node, STR, TIMESTAMP, scalar};
use crate::failure::{Attempt, Failure};
use crate::format::{Documents, Loss};

/// What toml_edit holds at most for a byte of text.
const BYTES_PER_BYTE: usize = 100;

pub fn read(text: &str, heap: &Heap) -> Attempt<Documents> {
    let _charge = heap.charge(text.len().saturating_mul(BYTES_PER_BYTE));
    heap.spend(text.len() / 8)?;
    let document: DocumentMut = text
        .parse()
        .map_err(|error: toml_edit::TomlError| Failure::Final(error.to_string().trim_end().into()))?;
    let mut reader = Reader { heap, tables: 0, loss: None };
    let root = reader.table(document.as_table(), 0)?;
    reader.spell(&root, Part::Root(document.trailing().clone()), 0);
    root.edit(|data| data.notes_mut().foot = comment(space(Some(document.trailing()))));
    Ok(Documents { roots: vec![root], loss: reader.loss })
}

pub(super) struct Reader<'r> {
    pub heap: &'r Heap,
    /// How many tables have been read.
    pub tables: usize,
    pub loss: Loss,
}

fn set_comments(node: &Node, head: &str, line: &str) {
    node.edit(|data| (data.notes_mut().head, data.notes_mut().line) = (comment(head), comment(line)));
}

fn has_comment(decor: &Decor) -> bool {
    space(decor.prefix()).contains('#') || space(decor.suffix()).contains('#')
}

impl Reader<'_> {
    fn spell(&self, node: &Node, part: Part, text_len: usize) {
        let _charge = self.heap.charge(size_of::<Spelling>() + text_len);
        node.edit(|data| data.notes_mut().toml = Some(Arc::new(Spelling { part, _charge })));
    }

    fn table(&mut self, table: &Table, parent: usize) -> Attempt<Node> {
        let (heap, number, mut children) = (self.heap, self.tables, Vec::new());
        self.tables += 1;
        for (name, item) in table {
            heap.descend()?;
            let (key, spelled) =
                (heap.string(name), table.key(name).cloned().unwrap_or_else(|| Key::new(name)));
            let value = match item {
                Item::None => continue,
                Item::Value(value) => {
                    let node = self.value(value)?;
                    set_comments(&key, space(spelled.leaf_decor().prefix()), "");
                    set_comments(&node, "", space(value.decor().suffix()));
                    node
                }
                Item::Table(inner) => {
                    set_comments(&key, space(inner.decor().prefix()), space(inner.decor().suffix()));
                    self.table(inner, number)?
                }
                Item::ArrayOfTables(tables) => {
                    let mut items = Vec::new();
                    for inner in tables {
                        items.push(self.table(inner, number)?);
                        set_comments(
                            &items[items.len() - 1],
                            space(inner.decor().prefix()),
                            space(inner.decor().suffix()),
                        );
                    }
                    heap.seq(items)
                }
            };
            self.spell(
                &key,
                if item.is_value() { Part::Key(spelled) } else { Part::Header(spelled) },
                name.len(),
            );
            children.extend([key, value]);
        }
        let (node, mut bare) = (heap.map(children), Table::new());
        *bare.decor_mut() = table.decor().clone();
        bare.set_implicit(table.is_implicit());
        bare.set_dotted(table.is_dotted());
        bare.set_position(table.position());
        self.spell(&node, Part::Table { table: bare, number, parent }, 0);
        Ok(node)
    }

    pub fn value(&mut self, value: &Value) -> Attempt<Node> {
        let heap = self.heap;
        heap.descend()?;
        let mut bare = value.clone();
        bare.decor_mut().clear();
        let spelled = bare.to_string();
        let node = match value {
            Value::String(text) => heap.string(text.value()),
            Value::Integer(_) => heap.scalar(INT, &spelled),
            Value::Float(_) => heap.scalar(FLOAT, spelled.replace("inf", ".inf").replace("nan", ".nan")),
            Value::Boolean(truth) => heap.boolean(*truth.value()),
            Value::Datetime(_) => {
                heap.scalar(if scalar::resolve(&spelled) == TIMESTAMP { TIMESTAMP } else { STR }, &spelled)
            }
            Value::Array(array) => self.array(array)?,
            Value::InlineTable(table) => {
                let mut children = Vec::new();
                let mut is_commented = space(Some(table.trailing())).contains('#');
                for (name, value) in table {
                    is_commented |= has_comment(value.decor())
                        || table.key(name).is_some_and(|key| has_comment(key.leaf_decor()));
                    children.extend([heap.string(name), self.value(value)?]);
                }
                self.loss = self.loss.or(is_commented.then_some("a comment in an inline table"));
                heap.map(children)
            }
        };
        let parts = if node.read().children.is_empty() { 1 } else { BYTES_PER_BYTE / 4 };
        self.spell(&node, Part::Value(value.clone()), 2 * spelled.len() * parts);
        Ok(node)
    }

    /// A comment after the comma is in the space before the next item, and belongs to the one before.
    fn array(&mut self, array: &Array) -> Attempt<Node> {
        let items = array.iter().map(|item| self.value(item)).collect::<Attempt<Vec<_>>>()?;
        let spaces_before =
            array.iter().map(|item| space(item.decor().prefix())).chain([space(Some(array.trailing()))]);
        let spaces_after = [""].into_iter().chain(array.iter().map(|item| space(item.decor().suffix())));
        let list = self.heap.seq(items.clone());
        for (index, (after, before)) in spaces_after.zip(spaces_before).enumerate() {
            let between = format!("{}{after}{before}", if index == 0 { "\n" } else { "" });
            let (line, rest) = between.split_once('\n').unwrap_or((&between, ""));
            if index > 0 {
                items[index - 1].edit(|data| data.notes_mut().line = comment(line));
            }
            match items.get(index) {
                Some(item) => set_comments(item, rest, ""),
                None => list.edit(|data| data.notes_mut().foot = comment(rest)),
            }
        }
        Ok(list)
    }
}
