//! Parses a page under the meter and keeps only its size.
//!
//! The size does not follow from the text's: each `<p>` reopens every `<b>` that was left open before it.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use hermitsh_kernel::{Limit, Meter, Metering, Stop};
use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::tree_builder::TreeBuilderOpts;
use html5ever::{Attribute, ParseOpts, QualName, local_name, ns};

use super::DEEPEST;

/// How much text is parsed between two looks at the meter.
const PIECE: usize = 512;
const NODE_BYTES: usize = 192;

struct Element {
    name: QualName,
    depth: Cell<usize>,
}

type Handle = Rc<Element>;

struct Tally {
    document: Handle,
    bytes: Cell<usize>,
    deepest: Cell<usize>,
    /// How many attributes repeated `<html>` and `<body>` tags have added.
    merged: Cell<usize>,
}

fn nameless() -> Handle {
    Rc::new(Element { name: QualName::new(None, ns!(), local_name!("")), depth: Cell::new(0) })
}

/// How many bytes the tree of a page will take.
pub fn size_of_tree(meter: &Meter, mut page: &str) -> Result<usize, Stop> {
    let tally =
        Tally { document: nameless(), bytes: Cell::new(0), deepest: Cell::new(0), merged: Cell::new(0) };
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let mut parser = html5ever::parse_document(&tally, ParseOpts { tree_builder, ..ParseOpts::default() });
    while !page.is_empty() {
        let piece;
        (piece, page) = page.split_at(page.floor_char_boundary(PIECE));
        parser.process(piece.into());
        meter.spend(PIECE)?;
        meter.admit(tally.bytes.get())?;
        if tally.deepest.get() > DEEPEST {
            return Err(meter.exceed(Limit::Depth));
        }
    }
    Ok(tally.bytes.get())
}

impl Tally {
    fn count(&self, bytes: usize) {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
    }

    /// Each attribute is compared with those before it, in time that cannot be interrupted. Counting the
    /// comparisons as memory is what bounds that time.
    fn count_attributes(&self, new: usize, all: usize) {
        self.count(new.saturating_mul(size_of::<Attribute>() + all.saturating_mul(8)));
    }

    fn place(&self, child: NodeOrText<Handle>, depth: usize) {
        self.count(NODE_BYTES);
        if let NodeOrText::AppendNode(element) = child {
            element.depth.set(depth);
            self.deepest.set(self.deepest.get().max(depth));
        }
    }
}

impl TreeSink for &Tally {
    type Handle = Handle;
    type Output = ();
    type ElemName<'a>
        = &'a QualName
    where
        Self: 'a;

    fn get_document(&self) -> Handle {
        self.document.clone()
    }

    fn elem_name<'a>(&'a self, element: &'a Handle) -> &'a QualName {
        &element.name
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> Handle {
        self.count_attributes(attributes.len(), attributes.len());
        Rc::new(Element { name, depth: Cell::new(0) })
    }

    fn create_comment(&self, _: StrTendril) -> Handle {
        nameless()
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Handle {
        nameless()
    }

    fn append(&self, parent: &Handle, child: NodeOrText<Handle>) {
        self.place(child, parent.depth.get() + 1);
    }

    fn append_before_sibling(&self, sibling: &Handle, child: NodeOrText<Handle>) {
        self.place(child, sibling.depth.get());
    }

    fn append_based_on_parent_node(&self, sibling: &Handle, _: &Handle, child: NodeOrText<Handle>) {
        self.append_before_sibling(sibling, child);
    }

    fn add_attrs_if_missing(&self, _: &Handle, attributes: Vec<Attribute>) {
        self.merged.set(self.merged.get() + attributes.len());
        self.count_attributes(attributes.len().max(1), self.merged.get());
    }

    fn get_template_contents(&self, template: &Handle) -> Handle {
        template.clone()
    }

    fn same_node(&self, one: &Handle, other: &Handle) -> bool {
        Rc::ptr_eq(one, other)
    }

    // None of the rest makes a tree larger than its text.
    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn remove_from_parent(&self, _: &Handle) {}
    fn reparent_children(&self, _: &Handle, _: &Handle) {}
}
