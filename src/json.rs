//! A call's result as JSON. The command line's `--json` and the npm package both get theirs from here.
//!
//! JSON strings hold only Unicode. So a field of bytes is written as text, with U+FFFD for what is not UTF-8, and when
//! that loses something, a second field ending in `Base64` has the exact bytes.

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Change, Output};

/// Writes the field `name` with `bytes` in base64, unless they are UTF-8.
fn exact_bytes<M: SerializeMap>(map: &mut M, name: &str, bytes: &[u8]) -> Result<(), M::Error> {
    if str::from_utf8(bytes).is_ok() {
        return Ok(());
    }
    map.serialize_entry(name, &format_args!("{}", Base64Display::new(bytes, &STANDARD)))
}

/// The document that `hermitsh --json` prints: `stdout`, `stderr`, `exitCode`, `limit`, `changes` and `notices`, with
/// `stdoutBase64` and `stderrBase64` for a stream that is not UTF-8. [`Output::variables`] is left out.
///
/// ```
/// let output = hermitsh::Sandbox::new().exec("echo hi | tee /tmp/a").blocking();
/// let document = serde_json::to_value(&output)?;
/// assert_eq!(document["stdout"], "hi\n");
/// assert_eq!(document["changes"], serde_json::json!([{"path": "/tmp/a", "kind": "created"}]));
/// # Ok::<(), serde_json::Error>(())
/// ```
impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("stdout", &self.stdout_text())?;
        map.serialize_entry("stderr", &self.stderr_text())?;
        exact_bytes(&mut map, "stdoutBase64", &self.stdout)?;
        exact_bytes(&mut map, "stderrBase64", &self.stderr)?;
        map.serialize_entry("exitCode", &self.exit_code)?;
        map.serialize_entry("limit", &self.limit.map(|limit| limit.to_string()))?;
        map.serialize_entry("changes", &self.changes)?;
        map.serialize_entry("notices", &self.notices)?;
        map.end()
    }
}

/// An object with `path` and `kind`, and `pathBase64` for a path that is not UTF-8.
impl Serialize for Change {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("path", &self.path)?;
        exact_bytes(&mut map, "pathBase64", self.path_bytes())?;
        map.serialize_entry("kind", &format_args!("{}", self.kind))?;
        map.end()
    }
}
