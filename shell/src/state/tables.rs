//! The shell's tables by name, and the values that subshells share without copying.
//!
//! An entry is charged to the memory budget once, however many subshells share it.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use hermitsh_kernel::{LastingCharge, Meter, Stop};

use crate::syntax::ast;

/// A name or a path that is cheap to clone.
pub type Name = Arc<[u8]>;

/// A value that is charged to the memory budget until the last shell that shares it drops it.
pub struct Charged<T> {
    value: T,
    _charge: LastingCharge,
}

impl<T> Charged<T> {
    /// Charges for `bytes` and a fixed overhead, and wraps the value.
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

/// A sorted map from names, which subshells share until one of them changes it.
pub type Table<T> = rpds::RedBlackTreeMapSync<Vec<u8>, Arc<Charged<T>>>;

/// A shell function, with its attributes and the place where it was defined.
#[derive(Clone)]
pub struct Function {
    pub definition: Arc<ast::Function>,
    /// The file that defined the function, as BASH_SOURCE shows it.
    pub source: Name,
    pub line: u32,
    pub exported: bool,
    pub readonly: bool,
    /// Whether the function inherits the DEBUG and RETURN traps, as after `declare -ft`.
    pub traced: bool,
    /// Keeps the charge for the syntax tree that `definition` is part of.
    pub _tree: Option<Arc<Charged<()>>>,
}

/// Where a program was found on PATH.
pub struct Hashed {
    pub path: Vec<u8>,
    /// How often the entry has been used, which `hash` prints.
    pub hits: AtomicU32,
}

/// The positional parameters, `$1` and on. `shift` moves an offset and copies nothing.
#[derive(Clone, Default)]
pub struct Parameters {
    words: Option<Arc<Charged<Vec<Vec<u8>>>>>,
    start: usize,
}

impl Parameters {
    /// Makes `words[start..]` the parameters, and charges for the words.
    pub fn new(words: Vec<Vec<u8>>, start: usize, meter: &Meter) -> Result<Self, Stop> {
        let bytes = words.iter().map(|word| word.len() + 40).sum();
        Ok(Self { words: Some(Charged::new(words, bytes, meter)?), start })
    }

    pub fn shift(&mut self, count: usize) {
        self.start += count;
    }

    /// Whether these are the same words as `other`, apart from any `shift`. It is false after `set --`.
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
