//! The shell's tables by name, and the values that subshells share without copying.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use hermitsh_kernel::{LastingCharge, Meter, Stop};

use crate::syntax::ast;

pub type Name = Arc<[u8]>;

/// A value that is charged to the memory budget for as long as any shell shares it.
pub struct Charged<T> {
    value: T,
    _charge: LastingCharge,
}

impl<T> Charged<T> {
    pub fn new(value: T, bytes: usize, meter: &Meter) -> Result<Arc<Self>, Stop> {
        let mut charge = meter.lasting_charge();
        charge.set(bytes.saturating_add(128), meter)?;
        Ok(Arc::new(Self { value, _charge: charge }))
    }
}

impl<T> Deref for Charged<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A table by name that subshells share until one of them changes it.
pub type Table<T> = rpds::RedBlackTreeMapSync<Vec<u8>, Arc<Charged<T>>>;

#[derive(Clone)]
pub struct Function {
    pub definition: Arc<ast::Function>,
    pub source: Name,
    pub line: u32,
    pub exported: bool,
    pub readonly: bool,
    pub traced: bool,
    /// Pays for the syntax tree.
    pub _tree: Option<Arc<Charged<()>>>,
}

pub struct Hashed {
    pub path: Vec<u8>,
    pub hits: AtomicU32,
}

/// `$1` and the rest. Shifting moves an offset.
#[derive(Clone, Default)]
pub struct Parameters {
    words: Option<Arc<Charged<Vec<Vec<u8>>>>>,
    start: usize,
}

impl Parameters {
    /// The words from `start` on.
    pub fn new(words: Vec<Vec<u8>>, start: usize, meter: &Meter) -> Result<Self, Stop> {
        let bytes = words.iter().map(|word| word.len() + 40).sum();
        Ok(Self { words: Some(Charged::new(words, bytes, meter)?), start })
    }

    pub fn shift(&mut self, count: usize) {
        self.start += count;
    }

    pub fn is_shifted_from(&self, other: &Self) -> bool {
        self.words.as_ref().map(Arc::as_ptr) == other.words.as_ref().map(Arc::as_ptr)
    }
}

impl Deref for Parameters {
    type Target = [Vec<u8>];

    fn deref(&self) -> &[Vec<u8>] {
        self.words.as_ref().and_then(|words| words.get(self.start..)).unwrap_or_default()
    }
}
