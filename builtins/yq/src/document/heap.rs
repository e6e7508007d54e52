//! Making nodes, and charging the memory budget for them.

use std::borrow::Cow;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, RwLock};

use hermitsh_kernel::{Charge, Meter, Metering, Stop, lock};

use super::{BOOL, Cell, Data, INT, Kind, MAP, NULL, Node, SEQ, STR};

/// How far the charge may be from what is in use, so that most allocations need not touch the budget.
const SLACK: usize = 32 * 1024;

/// The memory of one run of yq.
///
/// Allocating never fails. It adds to a count, which the next [`spend`](Self::spend) takes to the budget,
/// so every loop that allocates must spend, and a single large allocation must be [admitted](Self::admit).
pub struct Heap {
    totals: Arc<Totals>,
    held: AtomicUsize,
    charge: Mutex<Charge>,
    meter: Meter,
    /// The nodes that aliases may stand for, even after a filter has deleted them.
    anchored: Mutex<Vec<Node>>,
}

/// What has happened that the meter may not have been told of.
#[derive(Default)]
struct Totals {
    used: AtomicUsize,
    work: AtomicUsize,
}

/// Bytes that count as used until this is dropped.
pub struct NodeCharge {
    totals: Arc<Totals>,
    bytes: usize,
}

impl NodeCharge {
    /// Counts work for the next [`Heap::spend`] to pay.
    pub fn note_work(&self, work: usize) {
        self.totals.work.fetch_add(work, Relaxed);
    }

    pub fn set(&mut self, bytes: usize) {
        self.totals.used.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Clone for NodeCharge {
    fn clone(&self) -> Self {
        self.totals.used.fetch_add(self.bytes, Relaxed);
        Self { totals: self.totals.clone(), bytes: self.bytes }
    }
}

impl Drop for NodeCharge {
    fn drop(&mut self) {
        self.set(0);
    }
}

impl Heap {
    pub fn new(meter: &Meter) -> Self {
        let (totals, held, anchored) = Default::default();
        Self { totals, held, charge: meter.charge().into(), meter: meter.clone(), anchored }
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    pub fn charge(&self, bytes: usize) -> NodeCharge {
        self.totals.used.fetch_add(bytes, Relaxed);
        NodeCharge { totals: self.totals.clone(), bytes }
    }

    /// Accounts for `work`, and for the memory that has been allocated or freed since the last time.
    pub fn spend(&self, work: usize) -> Result<(), Stop> {
        let (used, held) = (self.totals.used.load(Relaxed), self.held.load(Relaxed));
        if used > held || held - used > 2 * SLACK {
            self.meter.spend(used.saturating_sub(held) / 64)?;
            lock(&self.charge).set(used.saturating_add(SLACK))?;
            self.held.store(used + SLACK, Relaxed);
        }
        let noted = if self.totals.work.load(Relaxed) > 0 { self.totals.work.swap(0, Relaxed) } else { 0 };
        self.meter.spend(work.saturating_add(noted + 1))
    }

    /// Checks that `bytes` more would fit, and accounts for the work of filling them.
    pub fn admit(&self, bytes: usize) -> Result<(), Stop> {
        self.spend(bytes / 64)?;
        self.meter.admit(bytes)
    }

    /// Accounts for a step, and checks that the stack has room for another level.
    pub fn descend(&self) -> Result<(), Stop> {
        self.spend(0)?;
        self.meter.descend()
    }

    pub fn node(&self, mut data: Data) -> Node {
        data.charge = Some(self.charge(data.bytes()));
        Node(Arc::new(Cell(RwLock::new(data))))
    }

    pub fn scalar(&self, tag: impl Into<Cow<'static, str>>, text: impl Into<String>) -> Node {
        self.node(Data { tag: tag.into(), text: text.into(), ..Data::default() })
    }

    pub fn string(&self, text: impl Into<String>) -> Node {
        self.scalar(STR, text)
    }

    /// A scalar with the type that YAML gives to `text` when it has no quotes.
    pub fn plain(&self, text: &str) -> Node {
        self.scalar(super::scalar::resolve(text), text)
    }

    pub fn null(&self) -> Node {
        self.scalar(NULL, "null")
    }

    pub fn boolean(&self, truth: bool) -> Node {
        self.scalar(BOOL, truth.to_string())
    }

    pub fn integer(&self, number: impl itoa::Integer) -> Node {
        self.scalar(INT, itoa::Buffer::new().format(number))
    }

    pub fn seq(&self, children: Vec<Node>) -> Node {
        self.node(Data { kind: Kind::Seq, tag: SEQ.into(), children, ..Data::default() })
    }

    pub fn map(&self, children: Vec<Node>) -> Node {
        self.node(Data { kind: Kind::Map, tag: MAP.into(), children, ..Data::default() })
    }

    pub fn record<'k>(&self, fields: impl IntoIterator<Item = (&'k str, Node)>) -> Node {
        self.map(fields.into_iter().flat_map(|(name, value)| [self.string(name), value]).collect())
    }

    /// Deep copies of `nodes`.
    pub fn copies<'n>(&self, nodes: impl IntoIterator<Item = &'n Node>) -> Result<Vec<Node>, Stop> {
        nodes.into_iter().map(|node| node.copy(self)).collect()
    }

    /// The contents of an alias of `target`, which is kept until [`forget_anchors`](Self::forget_anchors).
    pub fn alias(&self, name: &str, target: Option<&Node>) -> Data {
        lock(&self.anchored).extend(target.cloned());
        let target = target.map(|node| Arc::downgrade(&node.0)).unwrap_or_default();
        Data { kind: Kind::Alias, text: name.into(), target, ..Data::default() }
    }

    /// Lets go of what aliases stood for, once their documents are done with.
    pub fn forget_anchors(&self) {
        lock(&self.anchored).clear();
    }

    pub fn buffer(&self) -> Buffer {
        Buffer { text: String::new(), charge: self.charge(0) }
    }
}

/// Text that counts as used memory.
pub struct Buffer {
    text: String,
    charge: NodeCharge,
}

impl Buffer {
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.recharge();
    }

    pub fn pad(&mut self, columns: usize) {
        self.text.extend(std::iter::repeat_n(' ', columns));
        self.recharge();
    }

    /// Counts the next doubling before it happens, since the old and the new allocation then exist together.
    fn recharge(&mut self) {
        self.charge.set(self.text.capacity().max(2 * self.text.len()));
    }

    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
    }

    pub fn into_string(self) -> String {
        self.text
    }
}

impl std::ops::Deref for Buffer {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}
