//! `--audit`: a line of JSON for each effect.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Once;

use hermitsh::Effect;
use serde_json::json;

use crate::Failure;

/// An auditor that appends to the file at `path`. Each write is a whole line, so invocations can share the file.
///
/// A new file is readable only by its owner, since commands and requests can contain anything that a script knew.
pub fn auditor(path: &Path) -> Result<impl Fn(&Effect, bool) + use<>, Failure> {
    let option = format!("--audit {}", path.display());
    let file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .map_err(|error| format!("{option}: {error}"))?;
    let complaint = Once::new();
    Ok(move |effect: &Effect, allowed: bool| {
        let (kind, reach) = (effect.kind(), effect.reach().to_string());
        let line = json!({"kind": kind, "reach": reach, "text": effect.to_string(), "allowed": allowed});
        if let Err(error) = (&file).write_all(format!("{line}\n").as_bytes()) {
            complaint.call_once(|| drop(writeln!(std::io::stderr(), "hermitsh: {option}: {error}")));
        }
    })
}
