//! Option tables that are built at run time, as a binding to another language must build them.
//!
//! The parser borrows a [`Spec`] for the life of the program, since nearly all of them are constants. So a table is
//! interned when its command is added: each distinct one is stored once and never freed, however many sandboxes use it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use hermitsh_kernel::lock;

use crate::{Opt, Spec};

/// A command's name and options, built at run time, for [`Builder::command_with_options`](crate::Builder::command_with_options).
///
/// It gives the command GNU-style parsing, `--help`, usage errors and an entry in `schema`, as a constant [`Spec`] does.
/// Each distinct table stays in memory until the program ends, so do not put text in one that differs with every sandbox.
///
/// An option has a letter and a long name, and either may be `""`. [`Args`](crate::Args) knows it by both.
///
/// ```
/// use hermitsh::{OptionTable, Sandbox};
///
/// let table = OptionTable::new("greet", "say hello").operands("NAME").value("w", "word", "WORD", "say WORD");
/// let sandbox = Sandbox::builder()
///     .command_with_options(table, |mut cx, args| async move {
///         cx.write([args.value("word").unwrap_or(b"hello"), b" ", &args.operands.concat(), b"\n"].concat()).await?;
///         Ok(0)
///     })
///     .build()?;
/// assert_eq!(sandbox.exec("greet Ada -whi").blocking().stdout_text(), "hi Ada\n");
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub struct OptionTable {
    name: String,
    about: String,
    operands: String,
    notes: String,
    version: Option<String>,
    options: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    short: String,
    long: String,
    value: Value,
    help: String,
}

/// Whether an option has a value, and what `--help` calls that value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    None,
    Required(String),
    Optional(String),
}

impl OptionTable {
    /// A table with no options yet. `about` says what the command does, in a line.
    pub fn new(name: &str, about: &str) -> Self {
        let (operands, notes, version, options) = Default::default();
        Self { name: name.into(), about: about.into(), operands, notes, version, options }
    }

    fn with(mut self, short: &str, long: &str, value: Value, help: &str) -> Self {
        self.options.push(Row { short: short.into(), long: long.into(), value, help: help.into() });
        self
    }

    /// Adds an option without a value.
    pub fn flag(self, short: &str, long: &str, help: &str) -> Self {
        self.with(short, long, Value::None, help)
    }

    /// Adds an option that needs a value, which `--help` calls `value`.
    pub fn value(self, short: &str, long: &str, value: &str, help: &str) -> Self {
        self.with(short, long, Value::Required(value.into()), help)
    }

    /// Adds an option that may have a value attached to it, as in `--color=never` and `-i.bak`.
    pub fn optional(self, short: &str, long: &str, value: &str, help: &str) -> Self {
        self.with(short, long, Value::Optional(value.into()), help)
    }

    /// Sets the operands that the usage line shows.
    pub fn operands(self, operands: &str) -> Self {
        Self { operands: operands.into(), ..self }
    }

    /// Sets the text at the end of `--help`.
    pub fn notes(self, notes: &str) -> Self {
        Self { notes: notes.into(), ..self }
    }

    /// Sets what `--version` prints, which is otherwise the command's name.
    pub fn version(self, version: &str) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// The table in the parser's form. Equal tables give the same one.
    pub(crate) fn intern(self) -> &'static Spec {
        static TABLES: Mutex<BTreeMap<&'static OptionTable, &'static Spec>> = Mutex::new(BTreeMap::new());
        let mut tables = lock(&TABLES);
        if let Some(spec) = tables.get(&self) {
            return spec;
        }
        let table: &'static Self = Box::leak(Box::new(self));
        let options = table.options.iter().map(|Row { short, long, value, help }| match value {
            Value::None => Opt::flag(short, long, help),
            Value::Required(value) => Opt::value(short, long, value, help),
            Value::Optional(value) => Opt::optional(short, long, value, help),
        });
        let spec = Spec::new(&table.name, &table.about)
            .operands(&table.operands)
            .options(Vec::leak(options.collect()))
            .notes(&table.notes)
            .version(table.version.as_ref().unwrap_or(&table.name));
        tables.entry(table).or_insert(Box::leak(Box::new(spec)))
    }
}

#[test]
fn equal_tables_are_stored_once() {
    let table = |help| OptionTable::new("greet", "say hello").flag("l", "loud", help).intern();
    assert!(std::ptr::eq(table("shout"), table("shout")));
    assert!(!std::ptr::eq(table("shout"), table("yell")));
}
