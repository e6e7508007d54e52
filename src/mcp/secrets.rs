//! What scripts must not learn from a server, and the masking of what it sends.

use std::sync::Arc;

use hermitsh_kernel::net::Mask;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::{Map, Value};

use crate::ToolError;
use crate::tool::exact;

/// A parameter of the URL is a credential if its name ends in one of these.
const CREDENTIALS: [&str; 8] =
    ["auth", "authorization", "jwt", "key", "password", "secret", "signature", "token"];
/// A shorter value, such as that of `auth=none`, is a setting.
const SHORTEST_PARAMETER: usize = 6;
/// Some servers have their key in the path, where no ordinary word is this long.
const SHORTEST_KEY: usize = 24;

/// A mask for the values of `headers` and the credentials in `url`.
pub fn of_server(url: &Url, headers: &[String]) -> Arc<Mask> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
    // A name with no password is a token.
    let login = decoded(url.password().unwrap_or(url.username()));
    let is_credential = |name: &str| CREDENTIALS.iter().any(|end| name.to_lowercase().ends_with(end));
    let parameters = url.query_pairs().filter(|(name, _)| is_credential(name)).map(|(_, value)| value);
    let parameters = parameters.filter(|value| value.len() >= SHORTEST_PARAMETER);
    // Only the whole path is masked, since the word may as well be an id that results have and calls need.
    let has_key = url.path().split(['/', '-', '_', '.']).any(|word| word.len() >= SHORTEST_KEY);
    let path = has_key.then(|| url.path().into());
    let mut mask = Mask::default();
    for secret in headers.iter().map(Into::into).chain([login]).chain(parameters).chain(path) {
        mask.add(&secret);
    }
    Arc::new(mask)
}

/// Masks strings and keys. A number that holds a secret becomes a string.
pub fn masked(mask: &Mask, value: Value) -> Value {
    if mask.is_empty() {
        return value;
    }
    if let Some(digits) = exact::digits(&value) {
        let hidden = mask.text(&digits);
        return if hidden == digits { value } else { hidden.into() };
    }
    match value {
        Value::String(text) => mask.text(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| masked(mask, item)).collect(),
        Value::Object(entries) => {
            let mut object = Map::new();
            for (key, value) in entries {
                let mut key = mask.text(&key);
                // Two secrets of one length must not become one key.
                while object.contains_key(&key) {
                    key.push('*');
                }
                object.insert(key, masked(mask, value));
            }
            object.into()
        }
        other => other,
    }
}

pub fn masked_error(mask: &Mask, mut error: ToolError) -> ToolError {
    let (ToolError::Fix(text) | ToolError::Retry(text) | ToolError::Ask(text) | ToolError::Failed(text)) =
        &mut error;
    *text = mask.text(text);
    error
}
