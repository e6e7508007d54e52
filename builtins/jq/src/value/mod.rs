//! JSON values with jq's semantics.
//!
//! Values are shared and copied on write. A script can nest them to any depth, so nothing in this
//! module recurses over one: comparing, merging, editing and dropping all keep their own stacks.

mod access;
mod arithmetic;
mod compare;
mod edit;
mod list;
mod number;
mod object;
mod text;

use std::cell::Cell;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use hermitsh_engines::Stop;

pub use arithmetic::split;
pub use compare::sort;
pub use list::List;
pub use number::Number;
pub use object::{Entry, Object};
pub use text::{Text, count_chars};

use super::{budget, json};

/// The nesting beyond which jq declines to read, print, compare or edit a value.
pub const MAX_DEPTH: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Text),
    Array(Arc<Array>),
    Object(Arc<Object>),
}

#[derive(Clone, Debug, Default)]
pub struct Array(List<Value>);

/// An error that a filter can catch, holding what `catch` receives.
#[derive(Debug)]
pub struct Fault(pub Value);

pub type Fallible<T = Value> = Result<T, Fault>;

impl Fault {
    pub fn new(message: impl AsRef<str>) -> Self {
        Self(message.as_ref().into())
    }

    /// An error such as `number (1) has no keys`.
    pub fn about(value: &Value, complaint: &str) -> Self {
        Self::new(format!("{} {complaint}", value.describe()))
    }

    /// An error such as `object ({}) and number (1) cannot be added`.
    pub fn about_both(a: &Value, b: &Value, complaint: &str) -> Self {
        Self::new(format!("{} and {} {complaint}", a.describe(), b.describe()))
    }
}

/// Catching this gains nothing: the budget remembers that it stopped and fails every later step.
impl From<Stop> for Fault {
    fn from(_: Stop) -> Self {
        Self(Value::Null)
    }
}

impl Value {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    /// The kind and the start of the JSON text, as error messages show a value.
    pub fn describe(&self) -> String {
        format!("{} ({self})", self.kind())
    }

    pub fn is_truthy(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number.float()) } else { None }
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// A string as it is, and anything else as JSON.
    pub fn to_text(&self) -> Result<Text, Stop> {
        self.as_text().map_or_else(|| json::to_text(self), |text| Ok(text.clone()))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&budget::without_pauses(|| json::abbreviate(self)))
    }
}

macro_rules! conversions {
    ($($from:ty => $convert:expr,)*) => {
        $(impl From<$from> for Value {
            #[inline]
            fn from(from: $from) -> Self {
                let convert: fn($from) -> Self = $convert;
                convert(from)
            }
        })*
    };
}

conversions! {
    bool => Self::Bool,
    f64 => |float| Self::Number(Number::Float(float)),
    isize => |integer| (integer as f64).into(),
    usize => |count| (count as f64).into(),
    Text => Self::String,
    &str => |text| Self::String(text.into()),
    String => |text| text.as_str().into(),
    List<Value> => |items| Self::Array(Arc::new(Array(items))),
    Vec<Value> => |items| List::from(items).into(),
    Object => |object| Self::Object(Arc::new(object)),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

impl Deref for Array {
    type Target = List<Value>;

    fn deref(&self) -> &List<Value> {
        &self.0
    }
}

impl DerefMut for Array {
    fn deref_mut(&mut self) -> &mut List<Value> {
        &mut self.0
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        release(self.drain(..));
    }
}

thread_local! {
    /// How many containers on this thread's stack are in the middle of being dropped.
    static DROPPING: Cell<u8> = const { Cell::new(0) };
}

/// Drops the children of a container: by recursion near the top, which is faster, and by a loop below.
///
/// It uses a thread-local, so it must not be inlined into code that can pause: see [`hermitsh_kernel::fiber`].
#[cfg_attr(not(target_family = "wasm"), inline(never))]
fn release(children: impl Iterator<Item = Value>) {
    let depth = DROPPING.get();
    if depth < 16 {
        DROPPING.set(depth + 1);
        children.for_each(drop);
        DROPPING.set(depth);
        return;
    }
    let mut pending: Vec<Value> = children.filter(Value::is_container).collect();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(array) => {
                if let Some(mut array) = Arc::into_inner(array) {
                    pending.extend(array.drain(..).filter(Value::is_container));
                }
            }
            Value::Object(object) => {
                if let Some(mut object) = Arc::into_inner(object) {
                    pending.extend(object.drain_values().filter(Value::is_container));
                }
            }
            _ => {}
        }
    }
}
