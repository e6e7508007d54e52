//! The named operators: one table, and a function for each in the files beside it.

mod collections;
mod dates;
mod encoding;
mod environment;
mod nodes;
mod patterns;
mod strings;

pub use collections::{from_entries, to_entries};
pub use encoding::as_text;
use hermitsh_kernel::Process;
pub use nodes::set_attribute;
pub use patterns::Patterns;

use self::Run::{Control as Steers, Keyed, Matches, Values};
use self::encoding::{decode, encode};
use super::document::{Heap, Kind, Node, Place, STR};
use super::eval::Found;
use super::failure::{Attempt, Failure, rejected};
use super::format::Format;
use super::options::Options;

pub struct Operator {
    /// Its names, with spaces between them.
    names: &'static str,
    /// The fewest and the most arguments that it takes.
    arity: (usize, usize),
    pub run: Run,
}

/// Each child of the input, with what the argument gave for it.
pub type KeyedChildren = Vec<(Place, Found)>;

/// How an operator's arguments are evaluated, and what is then done with each input.
#[derive(Clone, Copy)]
pub enum Run {
    /// It gets the first result of each argument.
    Values(fn(&Call) -> Attempt<Found>),
    /// It gets all the results of its one argument.
    Matches(fn(&Call) -> Attempt<Found>),
    /// Its argument, or `.`, is run on each child.
    Keyed(fn(&Call, KeyedChildren) -> Attempt<Found>),
    /// The evaluator runs it.
    Control(Control),
}

#[derive(Clone, Copy)]
pub enum Control {
    Select,
    Map,
    MapValues,
    WithEntries,
    With,
    WithLayout,
    Eval,
    Load(Option<Format>),
}

const fn op(names: &'static str, fewest: usize, most: usize, run: Run) -> Operator {
    Operator { names, arity: (fewest, most), run }
}

static OPERATORS: &[Operator] = &[
    op("select", 1, 1, Steers(Control::Select)),
    op("map", 1, 1, Steers(Control::Map)),
    op("map_values", 1, 1, Steers(Control::MapValues)),
    op("with_entries", 1, 1, Steers(Control::WithEntries)),
    op("with", 2, 2, Steers(Control::With)),
    op("with_dtf", 2, 2, Steers(Control::WithLayout)),
    op("eval", 1, 1, Steers(Control::Eval)),
    op("load", 1, 1, Steers(Control::Load(Some(Format::Yaml)))),
    op("load_xml xml_load", 1, 1, Steers(Control::Load(Some(Format::Xml)))),
    op("load_props", 1, 1, Steers(Control::Load(Some(Format::Properties)))),
    op("load_base64", 1, 1, Steers(Control::Load(Some(Format::Base64)))),
    op("load_str str_load", 1, 1, Steers(Control::Load(None))),
    op("not", 0, 0, Values(|c| c.boolean(!c.at.node.is_truthy()))),
    op(
        "error",
        0,
        1,
        Values(|c| Err(Failure::Final(c.arguments.first().map_or("aborted".into(), |_| c.text_of(0))))),
    ),
    op(
        "system",
        1,
        2,
        Values(|_| {
            Err(Failure::Unsupported {
                message: "the system operator is not supported".into(),
                hint: "run the command in the shell, and read its output with strenv(NAME)",
            })
        }),
    ),
    // Collections
    op("length", 0, 0, Values(collections::length)),
    op("keys", 0, 0, Values(collections::keys)),
    op("has", 1, 1, Values(collections::has)),
    op("contains", 1, 1, Values(collections::contains)),
    op(
        "to_entries",
        0,
        0,
        Values(|c| Ok(to_entries(&c.at.node, c.heap)?.map(|it| c.at.result(it)).into_iter().collect())),
    ),
    op("from_entries", 0, 0, Values(collections::entries_to_map)),
    op("array_to_map", 0, 0, Values(collections::array_to_map)),
    op("pick", 1, 1, Values(collections::pick)),
    op("omit", 1, 1, Values(collections::omit)),
    op("flatten", 0, 1, Values(collections::flatten)),
    op("reverse", 0, 0, Values(collections::reverse)),
    op("shuffle", 0, 0, Values(collections::shuffle)),
    op("pivot", 0, 0, Values(collections::pivot)),
    op("min", 0, 0, Keyed(|c, children| collections::extreme(c, children, std::cmp::Ordering::Less))),
    op("max", 0, 0, Keyed(|c, children| collections::extreme(c, children, std::cmp::Ordering::Greater))),
    op("first", 0, 1, Keyed(collections::first)),
    op("filter", 1, 1, Keyed(collections::filter)),
    op("any", 0, 0, Keyed(collections::any)),
    op("any_c", 1, 1, Keyed(collections::any)),
    op("all", 0, 0, Keyed(collections::all)),
    op("all_c", 1, 1, Keyed(collections::all)),
    op("sort", 0, 0, Keyed(collections::sort)),
    op("sort_by", 1, 1, Keyed(collections::sort)),
    op("unique", 0, 0, Keyed(collections::unique)),
    op("unique_by", 1, 1, Keyed(collections::unique)),
    op("group_by", 1, 1, Keyed(collections::group)),
    // Nodes and their places
    op("del", 1, 1, Matches(|c| nodes::delete(c, c.arguments))),
    op("explode", 1, 1, Matches(nodes::explode)),
    op("sort_keys", 1, 1, Matches(nodes::sort_keys)),
    op("set_path", 2, 2, Values(nodes::set_path)),
    op("del_paths", 1, 1, Values(nodes::delete_paths)),
    op("path", 0, 0, Values(|c| c.result(c.heap.seq(c.at.path(c.heap)?)))),
    op("key", 0, 0, Values(|c| Ok(c.at.key(c.heap).into_iter().collect()))),
    op("is_key", 0, 0, Values(nodes::is_key)),
    op("parent", 0, 1, Values(nodes::parent)),
    op("parents", 0, 0, Values(nodes::parents)),
    op("root", 0, 0, Values(|c| Ok(c.at.ancestry().last().cloned().into_iter().collect()))),
    op("kind", 0, 0, Values(nodes::kind)),
    op("tag type", 0, 0, Values(|c| c.string(c.at.node.tag()))),
    op("style", 0, 0, Values(nodes::style)),
    op("anchor", 0, 0, Values(|c| c.string(&c.at.node.read().notes().anchor))),
    op("alias", 0, 0, Values(|c| c.string(c.at.node.text()))),
    op("head_comment", 0, 0, Values(nodes::head_comment)),
    op("line_comment", 0, 0, Values(|c| nodes::comment(c, |notes| &notes.line))),
    op("foot_comment", 0, 0, Values(|c| nodes::comment(c, |notes| &notes.foot))),
    op("line", 0, 0, Values(|c| c.integer(c.at.node.read().position.0))),
    op("column", 0, 0, Values(|c| c.integer(c.at.node.read().position.1))),
    op("document_index di", 0, 0, Values(|c| c.integer(c.at.origin.document))),
    op("file_index fi", 0, 0, Values(|c| c.integer(c.at.origin.file))),
    op("file_name", 0, 0, Values(nodes::file_name)),
    op("split_doc", 0, 0, Values(|c| Ok(vec![c.at.clone()]))),
    // Strings
    op("join", 1, 1, Values(strings::join)),
    op("split", 1, 1, Values(strings::split)),
    op("trim", 0, 0, Values(|c| strings::change(c, "trim", |text| text.trim().into()))),
    op("upcase ascii_upcase", 0, 0, Values(|c| strings::change(c, "change case with", str::to_uppercase))),
    op(
        "downcase ascii_downcase",
        0,
        0,
        Values(|c| strings::change(c, "change case with", str::to_lowercase)),
    ),
    op("to_string", 0, 0, Values(strings::to_string)),
    op("to_number", 0, 0, Values(strings::to_number)),
    op("test", 1, 2, Values(patterns::test)),
    op("match", 1, 2, Values(patterns::matches)),
    op("capture", 1, 2, Values(patterns::capture)),
    op("sub", 2, 2, Values(patterns::substitute)),
    op("env", 1, 1, Values(environment::env)),
    op("strenv", 1, 1, Values(environment::strenv)),
    op("envsubst", 0, 1, Values(environment::envsubst)),
    // Dates
    op("now", 0, 0, Values(dates::now)),
    op("from_unix", 0, 0, Values(dates::from_unix)),
    op("to_unix", 0, 0, Values(|c| c.integer(dates::moment(c)?.epoch().0))),
    op("tz", 1, 1, Values(dates::in_zone)),
    op("format_datetime", 1, 1, Values(|c| c.result(c.heap.plain(&dates::moment(c)?.format(&c.text_of(0)))))),
    // Formats
    op("to_yaml @yaml", 0, 1, Values(|c| encode(c, Format::Yaml, c.options.settings.indent))),
    op("to_json", 0, 1, Values(|c| encode(c, Format::Json, c.options.settings.indent))),
    op("@json", 0, 0, Values(|c| encode(c, Format::Json, 0))),
    op("to_xml", 0, 1, Values(|c| encode(c, Format::Xml, c.options.settings.indent))),
    op("@xml", 0, 0, Values(|c| encode(c, Format::Xml, 0))),
    op("to_props @props", 0, 0, Values(|c| encode(c, Format::Properties, 0))),
    op("to_csv @csv", 0, 0, Values(|c| encode(c, Format::Csv, 0))),
    op("to_tsv @tsv", 0, 0, Values(|c| encode(c, Format::Tsv, 0))),
    op("@base64", 0, 0, Values(|c| encode(c, Format::Base64, 0))),
    op("@uri", 0, 0, Values(|c| encode(c, Format::Uri, 0))),
    op("@sh", 0, 0, Values(strings::shell_word)),
    op("from_yaml @yamld from_json @jsond", 0, 0, Values(|c| decode(c, Format::Yaml))),
    op("from_xml @xmld", 0, 0, Values(|c| decode(c, Format::Xml))),
    op("from_props @propsd", 0, 0, Values(|c| decode(c, Format::Properties))),
    op("from_csv @csvd", 0, 0, Values(|c| decode(c, Format::Csv))),
    op("from_tsv @tsvd", 0, 0, Values(|c| decode(c, Format::Tsv))),
    op("@base64d", 0, 0, Values(|c| decode(c, Format::Base64))),
    op("@urid", 0, 0, Values(|c| decode(c, Format::Uri))),
];

/// yq has `sort_keys`, `sortkeys` and `sortKeys` for one operator, and so on for most.
pub fn spelled_alike(name: &str, word: &str) -> bool {
    let letters = |text| str::bytes(text).filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters(name).eq(letters(word))
}

impl Operator {
    pub fn named(word: &str) -> Option<&'static Self> {
        OPERATORS.iter().find(|operator| operator.names.split(' ').any(|name| spelled_alike(name, word)))
    }

    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    pub fn takes(&self, count: usize) -> bool {
        (self.arity.0..=self.arity.1).contains(&count)
    }
}

/// One use of an operator, on one input.
pub struct Call<'c> {
    pub p: &'c Process,
    pub heap: &'c Heap,
    pub options: &'c Options,
    pub patterns: &'c Patterns,
    /// How dates are written.
    pub layout: &'c str,
    pub at: &'c Place,
    pub arguments: &'c [Place],
}

impl Call<'_> {
    /// The input, with an alias followed.
    fn input(&self) -> Node {
        self.at.node.resolved()
    }

    /// The items of the input, which `operator` needs to be a list.
    fn list(&self, operator: &str) -> Attempt<Vec<Node>> {
        let input = self.input();
        match input.kind() {
            Kind::Seq => Ok(input.children()),
            _ => Err(rejected!("{operator} only supports arrays, was {}", input.tag())),
        }
    }

    /// The text of the input, which must be a string for the sake of `action`.
    fn string_input(&self, action: &str) -> Attempt<String> {
        let input = self.input();
        let data = input.read();
        self.heap.admit(data.text.len().saturating_mul(4))?;
        match data.standard_tag() {
            STR => Ok(data.text.clone()),
            _ => Err(rejected!("cannot {action} {}, can only operate on strings", data.tag)),
        }
    }

    fn argument(&self, index: usize) -> Node {
        self.arguments.get(index).map_or_else(|| self.heap.null(), |argument| argument.node.resolved())
    }

    fn text_of(&self, argument: usize) -> String {
        self.argument(argument).text()
    }

    fn count<T: std::str::FromStr>(&self, default: T) -> Attempt<T> {
        match self.arguments {
            [] => Ok(default),
            _ => self
                .text_of(0)
                .parse()
                .map_err(|_| rejected!("expected a whole number, not '{}'", self.text_of(0))),
        }
    }

    fn result(&self, node: Node) -> Attempt<Found> {
        Ok(vec![self.at.result(node)])
    }

    /// Gives a copy of the input, comments and all, with other children.
    fn rearranged<'n>(&self, children: impl IntoIterator<Item = &'n Node>) -> Attempt<Found> {
        Ok(vec![self.at.with(self.input().with_children(self.heap.copies(children)?, self.heap))])
    }

    fn string(&self, text: impl Into<String>) -> Attempt<Found> {
        self.result(self.heap.string(text))
    }

    fn boolean(&self, truth: bool) -> Attempt<Found> {
        self.result(self.heap.boolean(truth))
    }

    fn integer(&self, number: impl itoa::Integer) -> Attempt<Found> {
        self.result(self.heap.integer(number))
    }
}
