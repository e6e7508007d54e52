//! Converts a server's answer into the JSON document, or the kind of failure, that a script gets.

use hermitsh_kernel::net::Mask;
use rmcp::ServiceError;
use rmcp::model::{CallToolResult, ErrorCode};
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use serde_json::Value;

use super::secrets::masked;
use super::wire::BLOCKS;
use crate::ToolError;
use crate::tool::exact;

/// The document for a tool's result: the structured content if there is any; else a single text block, parsed if it is
/// a JSON object or array; else the array of all blocks.
pub fn document(result: CallToolResult, mask: &Mask) -> Result<Value, ToolError> {
    let blocks = match result.meta.and_then(|mut meta| meta.0.remove(BLOCKS)) {
        Some(Value::Array(blocks)) => blocks,
        _ => Vec::new(),
    };
    let texts = blocks.iter().filter(|block| block["type"] == "text");
    let texts: Vec<_> = texts.filter_map(|block| block["text"].as_str()).collect();
    if result.is_error == Some(true) {
        let data = result.structured_content.map(|data| exact::print(&masked(mask, data)));
        let text = (!texts.is_empty()).then(|| texts.join("\n"));
        return Err(ToolError::Failed(text.or(data).unwrap_or("the tool failed".into())));
    }
    let document = match (result.structured_content, &texts[..]) {
        (Some(data), _) => data,
        (_, &[text]) if blocks.len() == 1 => {
            let data = exact::parse(text.as_bytes()).ok().filter(|data| data.is_object() || data.is_array());
            data.unwrap_or_else(|| text.into())
        }
        _ => blocks.into(),
    };
    Ok(masked(mask, document))
}

/// Whether an error is from TLS. This looks inside an `io::Error`, which does not give what it wraps as its source.
fn is_tls(error: &(dyn std::error::Error + 'static)) -> bool {
    let inner = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    error.is::<rustls::Error>() || inner.is_some_and(|inner| is_tls(inner))
}

/// Describes a transport error. rmcp's own message names a Rust type, and reqwest's leaves out the cause.
fn transport_failure(error: &DynamicTransportError, explain: impl Fn(String) -> String) -> ToolError {
    use rmcp::transport::streamable_http_client::StreamableHttpError as Http;
    let reason = match error.error.downcast_ref::<Http<reqwest::Error>>() {
        Some(Http::AuthRequired(_) | Http::InsufficientScope(_)) => {
            return ToolError::Ask("the server wants credentials that it was not given".into());
        }
        Some(Http::UnexpectedServerResponse(what))
            if what.starts_with("HTTP 401") || what.starts_with("HTTP 403") =>
        {
            return ToolError::Ask(explain(format!("the server refused: {what}")));
        }
        Some(Http::Client(error)) => {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            match causes.last() {
                Some(cause) if is_tls(cause) => return ToolError::Failed(format!("TLS failed: {cause}")),
                cause => cause.map(ToString::to_string).unwrap_or_default(),
            }
        }
        _ => error.error.to_string(),
    };
    ToolError::Retry(explain(format!("the connection to the server failed: {reason}")))
}

pub fn failure(error: &ServiceError, explain: impl Fn(String) -> String) -> ToolError {
    match error {
        ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS => {
            ToolError::Fix(error.message.to_string())
        }
        ServiceError::McpError(error) => ToolError::Failed(error.message.to_string()),
        ServiceError::TransportSend(error) => transport_failure(error, explain),
        ServiceError::TransportClosed => {
            ToolError::Retry(explain("the server ended before it answered, and may have acted".into()))
        }
        other => ToolError::Failed(explain(format!("the server's answer cannot be used: {other}"))),
    }
}

pub fn start_failure(error: &ClientInitializeError, explain: impl Fn(String) -> String) -> ToolError {
    let ended = || ToolError::Failed(explain("the server ended as it started".into()));
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => start_failure(fallback, explain),
        ClientInitializeError::ConnectionClosed(_) => ended(),
        ClientInitializeError::TransportError { error, .. } if error.error.is::<std::io::Error>() => ended(),
        ClientInitializeError::TransportError { error, .. } => transport_failure(error, explain),
        other => ToolError::Failed(explain(format!("the server could not start: {other}"))),
    }
}
