//! The HTTP client beneath rmcp's streamable transport.
//!
//! rmcp's own client does not fit: it parses a body before [`wire`] can see it, and it truncates the bodies that it
//! quotes anywhere, even inside a secret.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use futures_lite::StreamExt;
use hermitsh_kernel::net::Mask;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Response, StatusCode, Url};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorData, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID, JSON_MIME_TYPE};
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse as Answer,
};
use sse_stream::{Sse, SseStream};

use super::wire::{self, LONGEST};
use crate::tool::exact;

const MOST_REDIRECTS: usize = 5;
/// How many characters of a body an error quotes.
const QUOTED: usize = 2000;

pub type Headers = HashMap<HeaderName, HeaderValue>;
pub type Failure = StreamableHttpError<reqwest::Error>;

#[derive(Clone)]
pub struct Http {
    client: reqwest::Client,
    mask: Arc<Mask>,
}

impl Http {
    /// A client that trusts the system's certificates and uses no proxy, like the default `HttpClient`.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
    pub fn new(url: &Url, mask: Arc<Mask>) -> Result<Self, Box<dyn Error>> {
        let mut roots = rustls::RootCertStore::empty();
        if url.scheme() == "https" {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let origin = url.origin();
        // Other redirects would lose the message, or carry the headers elsewhere.
        let redirect = move |attempt: Attempt| {
            let keeps_request =
                matches!(attempt.status().as_u16(), 307 | 308) && attempt.url().origin() == origin;
            if keeps_request && attempt.previous().len() <= MOST_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        };
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .user_agent(concat!("hermitsh/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::custom(redirect));
        Ok(Self { client: client.build()?, mask })
    }

    async fn send(
        &self,
        uri: &str,
        message: &ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Response, Failure> {
        let mut request = self.client.post(uri).header(CONTENT_TYPE, JSON_MIME_TYPE);
        request = request.header(ACCEPT, format!("{EVENT_STREAM_MIME_TYPE}, {JSON_MIME_TYPE}"));
        for (name, value) in headers {
            // A schema can have an argument repeated in an `Mcp-Param-` header.
            request = match value.to_str().ok().and_then(exact::marked) {
                Some(digits) => request.header(name, digits),
                None => request.header(name, value),
            };
        }
        if let Some(session) = session {
            request = request.header(HEADER_SESSION_ID, session);
        }
        Ok(request.body(exact::unmark(&serde_json::to_string(message)?)).send().await?)
    }

    /// Interprets a plain (not event stream) response to the message `sent`.
    fn read(
        &self,
        sent: &ClientJsonRpcMessage,
        status: StatusCode,
        body: &[u8],
    ) -> Result<ServerJsonRpcMessage, Failure> {
        let message = wire::incoming(body).and_then(|text| serde_json::from_str(&text).ok());
        let quoted = || format!("HTTP {status}: {:.QUOTED$}", self.mask.text(&String::from_utf8_lossy(body)));
        match (status.as_u16(), message, sent) {
            (200..300, Some(message), _) => Ok(message),
            (401 | 403, ..) => Err(Failure::UnexpectedServerResponse(quoted().into())),
            (429, ..) => Err(HttpStatusError::new(429, None).into()),
            // An older server may refuse discovery in any words, and rmcp tries `initialize` only after an error
            // that has the request's id.
            (400..500, message, JsonRpcMessage::Request(sent))
                if matches!(sent.request, ClientRequest::DiscoverRequest(_)) =>
            {
                let error = match message {
                    Some(JsonRpcMessage::Error(refusal)) => refusal.error,
                    _ => ErrorData::invalid_request(quoted(), None),
                };
                Ok(ServerJsonRpcMessage::error(error, Some(sent.id.clone())))
            }
            (_, Some(message @ JsonRpcMessage::Error(_)), _) => Ok(message),
            (code @ 500.., ..) => Err(HttpStatusError::new(code, None).into()),
            _ => Err(Failure::UnexpectedServerResponse(quoted().into())),
        }
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.into())
}

async fn body(mut response: Response) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > LONGEST {
            return Err(Failure::ResponseBodyTooLarge { max_size: LONGEST });
        }
        body.extend(chunk);
    }
    Ok(body)
}

fn events(response: Response) -> BoxedSseResponse {
    let unfinished = Arc::new(AtomicUsize::new(0));
    let count = unfinished.clone();
    let chunks = response.bytes_stream().map(move |chunk| match chunk.map_err(io::Error::other)? {
        chunk if count.fetch_add(chunk.len(), Relaxed) <= LONGEST => Ok(chunk),
        _ => Err(io::Error::other(format!("an event has more than {LONGEST} bytes"))),
    });
    converted(Box::pin(SseStream::from_bytes_stream(chunks).inspect(move |_| unfinished.store(0, Relaxed))))
}

fn converted(events: BoxedSseResponse) -> BoxedSseResponse {
    let convert = |event: Sse| {
        let data = event.data.map(|data| wire::incoming(data.as_bytes()).unwrap_or(data));
        Sse { data, ..event }
    };
    Box::pin(events.map(move |event| event.map(convert)))
}

impl StreamableHttpClient for Http {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<Answer, Failure> {
        let response = self.send(&uri, &message, session.as_deref(), headers).await?;
        let (status, new_session) = (response.status(), header(&response, HEADER_SESSION_ID));
        let kind = header(&response, CONTENT_TYPE.as_str()).unwrap_or_default().to_ascii_lowercase();
        match (status.as_u16(), header(&response, WWW_AUTHENTICATE.as_str())) {
            (401 | 403, Some(challenge)) => Err(Failure::AuthRequired(AuthRequiredError::new(challenge))),
            (404, _) if session.is_some() => Err(Failure::SessionExpired),
            (202 | 204, _) => Ok(Answer::Accepted),
            (200..300, _) if !matches!(message, JsonRpcMessage::Request(_)) => Ok(Answer::Accepted),
            (200..300, _) if kind.starts_with(EVENT_STREAM_MIME_TYPE) => {
                Ok(Answer::Sse(events(response), new_session))
            }
            _ => Ok(Answer::Json(self.read(&message, status, &body(response).await?)?, new_session)),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.client.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        self.client.get_stream(uri, session, last_event, token, headers).await.map(converted)
    }
}
