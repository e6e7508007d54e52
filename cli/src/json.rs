//! The JSON documents that the command prints.

use hermitsh::{Output, Review};
use serde::Serialize;
use serde_json::{Value, json};

/// A call's result, with the patch of `--diff`.
#[derive(Serialize)]
pub struct Document<'a> {
    #[serde(flatten)]
    pub output: &'a Output,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<&'a str>,
}

pub fn error(failure: &crate::Failure) -> Value {
    json!({"error": {"kind": failure.kind, "message": failure.message}, "exitCode": failure.status})
}

/// What `status` prints, and with a patch, what `diff` does.
pub fn review(review: &Review, patch: Option<&str>) -> Value {
    let text = |path: &[u8]| String::from_utf8_lossy(path).into_owned();
    let changes = review.changes.iter().map(|change| {
        let (action, from) = (change.action.to_string(), change.from.as_deref().map(text));
        json!({"path": text(&change.path), "action": action, "from": from, "details": change.details})
    });
    let conflicts = review.conflicts.iter().map(|it| json!({"path": text(&it.path), "reason": it.reason}));
    let output = review.build_output.iter().map(
        |it| json!({"path": text(&it.path), "files": it.files, "bytes": it.bytes, "removed": it.removed}),
    );
    let mut document = json!({
        "changes": changes.collect::<Value>(),
        "history": review.history,
        "buildOutput": output.collect::<Value>(),
        "conflicts": conflicts.collect::<Value>(),
        "refusals": review.refusals,
        "notices": review.notices,
    });
    patch.into_iter().for_each(|patch| document["diff"] = patch.into());
    document
}
