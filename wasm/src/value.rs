//! Rust's values as JavaScript's, and back.

use std::io;

use hermitsh::{Errno, Timestamp};
use js_sys::{Array, JSON, Object, Reflect, Uint8Array};
use wasm_bindgen::prelude::*;

pub fn object<const N: usize>(fields: [(&str, JsValue); N]) -> JsValue {
    let object = Object::new();
    for (name, value) in fields {
        // Setting a property of a new plain object cannot fail.
        let _ = Reflect::set(&object, &name.into(), &value);
    }
    object.into()
}

pub fn array<T: Into<JsValue>>(items: impl IntoIterator<Item = T>) -> JsValue {
    items.into_iter().map(Into::into).collect::<Array>().into()
}

pub fn text(bytes: &[u8]) -> JsValue {
    JsValue::from_str(&String::from_utf8_lossy(bytes))
}

pub fn bytes(bytes: &[u8]) -> JsValue {
    Uint8Array::from(bytes).into()
}

pub fn to_bytes(value: JsValue) -> Vec<u8> {
    let bytes = value.unchecked_into::<Uint8Array>().to_vec();
    crate::heap::make_room(bytes.len());
    bytes
}

/// Names and values cross in one flat list.
pub fn flatten<'a>(pairs: impl IntoIterator<Item = (&'a [u8], &'a [u8])>) -> JsValue {
    array(pairs.into_iter().flat_map(|(name, value)| [text(name), text(value)]))
}

pub fn pairs(flat: Vec<String>) -> impl Iterator<Item = (String, String)> {
    let mut flat = flat.into_iter();
    std::iter::from_fn(move || flat.next().zip(flat.next()))
}

/// An array of the objects that the library's JSON for each item describes.
///
/// Each item is parsed by itself, since the text of them all could be longer than JavaScript's longest string.
pub fn json_array(items: &[impl serde::Serialize]) -> JsValue {
    array(items.iter().filter_map(|item| JSON::parse(&serde_json::to_string(item).ok()?).ok()))
}

pub fn timestamp(millis: f64) -> Timestamp {
    let seconds = (millis / 1000.0).floor();
    Timestamp {
        seconds: seconds as i64,
        nanos: (((millis - seconds * 1000.0) * 1e6) as u32).min(999_999_999),
    }
}

pub fn millis(time: Timestamp) -> f64 {
    time.seconds as f64 * 1000.0 + f64::from(time.nanos) / 1e6
}

/// A result as `{value}` or `{code, message}`. Nothing here throws, so anything thrown is known to be a trap.
pub fn outcome(result: io::Result<impl Into<JsValue>>) -> JsValue {
    match result {
        Ok(value) => object([("value", value.into())]),
        Err(error) => {
            let message = error.to_string();
            object([("code", format!("{:?}", Errno::from(error)).into()), ("message", message.into())])
        }
    }
}
