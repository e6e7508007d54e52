//! Reaching a server: on a program's standard streams, or over HTTP.

use std::io;
use std::sync::Arc;

use hermitsh_kernel::lock;
use hermitsh_kernel::net::Mask;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender, pipe};

use super::connection::{Client, Service, Watch};
use super::http::{Headers, Http};
use super::{outcome, secrets, wire};
use crate::program::Running;
use crate::{Program, ToolError};

const LAST_WORDS: usize = 1000;
const LONG_PART: usize = 12;

#[derive(Clone)]
pub enum Endpoint {
    Stdio(Program),
    Http { url: Url, headers: Headers, secrets: Arc<Mask> },
}

/// The handshake for both new and old servers: `server/discover`, then `initialize` if the server does not know that.
fn either_era() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
}

pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    name.parse().ok().zip(value.parse().ok()).ok_or_else(|| format!("a malformed header {name:?}"))
}

impl Endpoint {
    /// An HTTP endpoint. An error quotes neither the URL nor a header's value, since both may be secret.
    pub fn http(
        url: &str,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("a malformed URL")?;
        let (mut parsed, mut values) = (Headers::new(), Vec::new());
        for (name, value) in headers {
            parsed.extend([header(name.as_ref(), value.as_ref())?]);
            values.push(value.as_ref().to_owned());
        }
        Ok(Self::Http { secrets: secrets::of_server(&url, &values), url, headers: parsed })
    }

    /// Completes the error message `what`: adds the end of a program's standard error, or masks an HTTP server's URL.
    pub fn explain(&self, what: String, watch: &Watch) -> String {
        match self {
            Self::Stdio(_) => match String::from_utf8_lossy(&lock(&watch.last_words)).trim() {
                "" => what,
                words => format!("{what}; its last words: {words}"),
            },
            Self::Http { url, secrets, .. } => {
                let mut mask = Mask::clone(secrets);
                // A page of errors often repeats the path, and any long part of that may be a key.
                let parts = url.path().split('/').chain(url.query().unwrap_or_default().split(['&', '=']));
                parts.filter(|part| part.len() >= LONG_PART).for_each(|part| mask.add(part));
                mask.text(&what.replace(url.as_str(), "***"))
            }
        }
    }

    /// Connects to the server. Any program that this starts is put in `process`, so the caller can always end it.
    pub async fn connect(
        &self,
        watch: &Arc<Watch>,
        process: &mut Option<Running>,
    ) -> Result<Service, ToolError> {
        let started = match self {
            Self::Stdio(program) => match over_stdio(program, either_era(), watch, process).await? {
                // Some older servers exit on any first request but `initialize`.
                Err(_) => over_stdio(program, ClientLifecycleMode::Initialize, watch, process).await?,
                started => started,
            },
            Self::Http { url, headers, secrets } => {
                let client =
                    Http::new(url, secrets.clone()).map_err(|error| ToolError::Failed(error.to_string()))?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.clone());
                let transport = StreamableHttpClientTransport::with_client(client, config);
                Client(watch.clone()).serve_with_lifecycle(transport, either_era()).await
            }
        };
        started.map_err(|error| outcome::start_failure(&error, |what| self.explain(what, watch)))
    }
}

async fn over_stdio(
    program: &Program,
    lifecycle: ClientLifecycleMode,
    watch: &Arc<Watch>,
    process: &mut Option<Running>,
) -> Result<Result<Service, ClientInitializeError>, ToolError> {
    let (running, (stdout, stdin), stderr) =
        start(program).map_err(|error| ToolError::Failed(format!("the server could not start: {error}")))?;
    *process = Some(running);
    lock(&watch.last_words).clear();
    let listener = tokio::spawn(keep_last_words(stderr, watch.clone()));
    let started = Client(watch.clone()).serve_with_lifecycle(wire::interpose(stdout, stdin), lifecycle).await;
    if let Some(failed) = process.take_if(|_| started.is_err()) {
        failed.stop().await;
        let _ = tokio::time::timeout(std::time::Duration::from_millis(200), listener).await;
    }
    Ok(started)
}

/// Starts the server on tokio's own pipes. They yield now and then, so a server that floods one cannot hog the thread.
fn start(program: &Program) -> io::Result<(Running, (Receiver, Sender), Receiver)> {
    let ((stdin, input), (out, stdout), (err, stderr)) = (pipe()?, pipe()?, pipe()?);
    let (input, out, err) = (input.into_blocking_fd()?, out.into_blocking_fd()?, err.into_blocking_fd()?);
    Ok((program.start(input.into(), out.into(), err.into())?, (stdout, stdin), stderr))
}

async fn keep_last_words(mut stderr: Receiver, watch: Arc<Watch>) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        let mut words = lock(&watch.last_words);
        words.extend_from_slice(&buffer[..count]);
        // Drop whole words, since the remainder of a cut secret could not be masked.
        if let Some(excess) = words.len().checked_sub(LAST_WORDS) {
            let rest_of_word = words[excess..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
            words.drain(..excess + rest_of_word);
        }
    }
}
