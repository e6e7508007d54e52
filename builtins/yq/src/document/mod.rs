//! Documents as trees of nodes, each with its tag, style, anchor and comments.
//!
//! Filters change nodes in place, so a [`Node`] is a shared handle. A node does not know its parent, which
//! keeps the tree free of cycles. A [`Place`] is a node together with the way that led to it.

mod aliases;
mod heap;
mod place;
pub mod scalar;

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, Weak};

pub use aliases::Merging;
pub use heap::{Buffer, Heap, NodeCharge};
use hermitsh_kernel::Stop;
pub use place::{Origin, Place, Slot};

use super::format::toml::Spelling;

pub const NULL: &str = "!!null";
pub const BOOL: &str = "!!bool";
pub const INT: &str = "!!int";
pub const FLOAT: &str = "!!float";
pub const STR: &str = "!!str";
pub const TIMESTAMP: &str = "!!timestamp";
pub const MERGE: &str = "!!merge";
pub const MAP: &str = "!!map";
pub const SEQ: &str = "!!seq";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Scalar,
    Seq,
    Map,
    Alias,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Style {
    /// A plain scalar or a block collection.
    #[default]
    Plain,
    Single,
    Double,
    Literal,
    Folded,
    Flow,
}

/// What a node holds.
#[derive(Default)]
pub struct Data {
    pub kind: Kind,
    pub tag: Cow<'static, str>,
    /// A scalar as it was spelled, or the name of an alias.
    pub text: String,
    pub style: Style,
    /// Whether the tag is written even where a reader would infer it.
    pub shows_tag: bool,
    /// The items of a list, or the keys and values of a map in turn.
    pub children: Vec<Node>,
    /// The line and column in the file, counted from 1. Both are 0 for a node that a filter made.
    pub position: (u32, u32),
    /// What an alias stands for. The [`Heap`] keeps it alive.
    target: Weak<Cell>,
    notes: Option<Box<Notes>>,
    charge: Option<NodeCharge>,
}

/// What only a few nodes have. Each line of a comment starts with its `#`.
#[derive(Clone, Default)]
pub struct Notes {
    pub anchor: String,
    pub head: String,
    pub line: String,
    pub foot: String,
    /// The comments, blank lines, directives and `---` that open a file, exactly as they were.
    pub leading: String,
    /// Whether the node was decoded from a string with no final newline, which encoding then leaves out too.
    pub lacked_newline: bool,
    pub toml: Option<Arc<Spelling>>,
}

impl Notes {
    pub fn has_comment(&self) -> bool {
        !(self.head.is_empty() && self.line.is_empty() && self.foot.is_empty())
    }
}

/// Adds lines to a comment.
pub fn add_lines(comment: &mut String, lines: &str) {
    if !comment.is_empty() && !lines.is_empty() {
        comment.push('\n');
    }
    comment.push_str(lines);
}

/// The lines of a comment without their `# `.
pub fn comment_text(comment: &str) -> String {
    let lines = comment.split('\n').map(|line| line.strip_prefix("# ").unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}

impl Data {
    pub fn notes(&self) -> &Notes {
        static NONE: Notes = Notes {
            anchor: String::new(),
            head: String::new(),
            line: String::new(),
            foot: String::new(),
            leading: String::new(),
            lacked_newline: false,
            toml: None,
        };
        self.notes.as_deref().unwrap_or(&NONE)
    }

    pub fn notes_mut(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    /// A copy of everything but the children.
    pub fn shell(&self) -> Self {
        Self {
            tag: self.tag.clone(),
            text: self.text.clone(),
            children: Vec::new(),
            target: self.target.clone(),
            notes: self.notes.clone(),
            charge: None,
            ..*self
        }
    }

    /// The entries of a map, as they are written: `<<` is a key like any other.
    pub fn pairs(&self) -> &[[Node; 2]] {
        self.children.as_chunks().0
    }

    pub fn has_custom_tag(&self) -> bool {
        !self.tag.is_empty() && !self.tag.starts_with("!!")
    }

    /// The tag or, in place of one such as `!Ref`, the standard tag that the contents suggest.
    pub fn standard_tag(&self) -> &str {
        match self.kind {
            _ if !self.has_custom_tag() => &self.tag,
            Kind::Map => MAP,
            Kind::Seq => SEQ,
            _ if self.text.is_empty() => STR,
            _ => scalar::resolve(&self.text),
        }
    }

    /// Takes over those comments that `other` has.
    pub fn take_comments(&mut self, other: &Notes) {
        if other.has_comment() {
            let Notes { head, line, foot, .. } = self.notes_mut();
            for (own, other) in [(head, &other.head), (line, &other.line), (foot, &other.foot)] {
                if !other.is_empty() {
                    own.clone_from(other);
                }
            }
        }
    }

    /// Becomes `other`, as in an assignment. The anchor and a custom tag stay, and so do the comments and
    /// the style where they still fit.
    pub fn become_like(&mut self, mut other: Self, replaces_tag: bool) {
        let is_empty = self.kind != Kind::Scalar && self.children.is_empty();
        if is_empty || self.style == Style::Plain || self.standard_tag() != other.standard_tag() {
            self.style = other.style;
        }
        if replaces_tag || !self.has_custom_tag() || other.kind == Kind::Alias {
            self.shows_tag = other.shows_tag || self.shows_tag && self.tag == other.tag;
            self.tag = std::mem::take(&mut other.tag);
        }
        self.take_comments(other.notes());
        if let (None, Some(spelling)) = (&self.notes().toml, &other.notes().toml) {
            self.notes_mut().toml = Some(spelling.clone());
        }
        (self.kind, self.text, self.children, self.target) =
            (other.kind, other.text, other.children, other.target);
    }

    fn bytes(&self) -> usize {
        /// What the allocator and the reference counts take beside the node.
        const OVERHEAD: usize = 64;
        let notes = self.notes.as_ref().map_or(0, |notes| {
            let texts = [&notes.anchor, &notes.head, &notes.line, &notes.foot, &notes.leading];
            size_of::<Notes>() + OVERHEAD + texts.iter().map(|text| text.capacity()).sum::<usize>()
        });
        let children = self.children.capacity() * size_of::<Node>();
        size_of::<Cell>() + OVERHEAD + self.tag.len() + self.text.capacity() + children + notes
    }
}

struct Cell(RwLock<Data>);

impl Drop for Cell {
    /// A filter can nest nodes more deeply than the stack would allow a recursive drop.
    fn drop(&mut self) {
        let children = |cell: &mut Self| {
            std::mem::take(&mut cell.0.get_mut().unwrap_or_else(PoisonError::into_inner).children)
        };
        let mut orphans = children(self);
        while let Some(Node(cell)) = orphans.pop() {
            if let Some(mut cell) = Arc::into_inner(cell) {
                orphans.append(&mut children(&mut cell));
            }
        }
    }
}

#[derive(Clone)]
pub struct Node(Arc<Cell>);

impl Node {
    /// Do not [`edit`](Self::edit) the node while the guard lives.
    pub fn read(&self) -> RwLockReadGuard<'_, Data> {
        self.0.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the node. `change` must not look at any other node, which might be this one.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Data) -> T) -> T {
        let mut data = self.0.0.write().unwrap_or_else(PoisonError::into_inner);
        let mut charge = data.charge.take();
        let result = change(&mut data);
        charge.iter_mut().for_each(|charge| charge.set(data.bytes()));
        data.charge = charge;
        result
    }

    /// A number that no other living node has.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn is(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    pub fn kind(&self) -> Kind {
        self.read().kind
    }

    pub fn tag(&self) -> Cow<'static, str> {
        self.read().tag.clone()
    }

    /// A copy of the text. Aliases let a short file name a long one many times, so copying counts as work.
    pub fn text(&self) -> String {
        let data = self.read();
        data.charge
            .iter()
            .filter(|_| data.text.len() >= 64)
            .for_each(|charge| charge.note_work(data.text.len() / 64));
        data.text.clone()
    }

    pub fn children(&self) -> Vec<Self> {
        self.read().children.clone()
    }

    pub fn is_null(&self) -> bool {
        self.resolved().read().tag == NULL
    }

    pub fn is_truthy(&self) -> bool {
        let node = self.resolved();
        let data = node.read();
        match &*data.tag {
            NULL => false,
            BOOL => ["true", "y", "yes", "on"].iter().any(|word| data.text.eq_ignore_ascii_case(word)),
            _ => true,
        }
    }

    /// Adds a key and its value to a map.
    pub fn push_entry(&self, key: Self, value: Self) {
        self.edit(|data| data.children.extend([key, value]));
    }

    /// The last entry that a map itself has under `name`.
    pub fn entry(&self, name: &str, heap: &Heap) -> Result<Option<[Self; 2]>, Stop> {
        let data = self.read();
        heap.spend((data.children.len() / 8).saturating_mul(1 + name.len() / 256))?;
        Ok(data.pairs().iter().rfind(|[key, _]| key.is_named(name)).cloned())
    }

    fn is_named(&self, name: &str) -> bool {
        let data = self.read();
        match data.kind {
            Kind::Alias => self.resolved().read().text == name,
            kind => kind == Kind::Scalar && data.text == name,
        }
    }

    /// Whether this node or one inside it passes `test`. Aliases are not followed.
    pub fn holds(&self, test: fn(&Data) -> bool, heap: &Heap) -> Result<bool, Stop> {
        heap.descend()?;
        let data = self.read();
        for child in &data.children {
            if child.holds(test, heap)? {
                return Ok(true);
            }
        }
        Ok(test(&data))
    }

    /// The contents of a deep copy. Its aliases stand for the same nodes as the original's.
    pub fn copied(&self, heap: &Heap) -> Result<Data, Stop> {
        heap.descend()?;
        let data = self.read();
        Ok(Data { children: heap.copies(&data.children)?, ..data.shell() })
    }

    pub fn copy(&self, heap: &Heap) -> Result<Self, Stop> {
        Ok(heap.node(self.copied(heap)?))
    }

    /// A node like this one with other children.
    pub fn with_children(&self, children: Vec<Self>, heap: &Heap) -> Self {
        heap.node(Data { children, ..self.read().shell() })
    }
}
