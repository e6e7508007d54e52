//! The JSON documents that the command prints.

use std::fmt;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use hermitsh::{Notice, Output, Review};
use serde_json::{Value, json};

/// A call's result, with the patch of `--diff`. It is written piece by piece, since a tree of values for many changes is large.
pub struct Document<'a>(pub &'a Output, pub Option<&'a str>);

impl fmt::Display for Document<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let output = self.0;
        write!(f, r#"{{"stdout":{},"stderr":{}"#, json!(output.stdout_text()), json!(output.stderr_text()))?;
        for (field, bytes) in [("stdoutBase64", &output.stdout), ("stderrBase64", &output.stderr)] {
            if str::from_utf8(bytes).is_err() {
                write!(f, r#","{field}":"{}""#, Base64Display::new(bytes, &STANDARD))?;
            }
        }
        if let Some(patch) = self.1 {
            write!(f, r#","diff":{}"#, json!(patch))?;
        }
        let limit = json!(output.limit.map(|limit| limit.to_string()));
        write!(f, r#","exitCode":{},"limit":{limit},"changes":["#, output.exit_code)?;
        for (index, change) in output.changes.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, r#"{comma}{{"path":{},"kind":"{}"}}"#, json!(change.path), change.kind)?;
        }
        write!(f, r#"],"notices":{}}}"#, notices(&output.notices))
    }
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
    let mut document = json!({
        "changes": changes.collect::<Value>(),
        "history": review.history,
        "conflicts": conflicts.collect::<Value>(),
        "refusals": review.refusals,
        "notices": notices(&review.notices),
    });
    patch.into_iter().for_each(|patch| document["diff"] = patch.into());
    document
}

pub fn notices(notices: &[Notice]) -> Value {
    let notice = |notice: &Notice| json!({"kind": notice.kind.to_string(), "message": notice.message, "hint": notice.hint});
    notices.iter().map(notice).collect()
}
