//! Reaching a server: on a program's standard streams, or over HTTP.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::sync::Arc;

use hermitsh_kernel::lock;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::{Attempt, Policy};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{Receiver, Sender, pipe};

use super::connection::{Client, Service, Watch};
use super::outcome;
use crate::program::Running;
use crate::{Program, ToolError};

const LAST_WORDS: usize = 1000;
const MOST_REDIRECTS: usize = 5;

#[derive(Clone)]
pub enum Endpoint {
    Stdio(Program),
    Http { url: Url, headers: HashMap<HeaderName, HeaderValue> },
}

/// `server/discover`, and then `initialize` if the server does not know that.
fn either_era() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None }
}

impl Endpoint {
    /// An error repeats neither the URL nor a value, since both may be secret.
    pub fn http(
        url: &str,
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let headers = headers.into_iter().map(|(name, value)| {
            let header = name.as_ref().parse().ok().zip(value.as_ref().parse().ok());
            header.ok_or_else(|| format!("a malformed header {:?}", name.as_ref()))
        });
        Ok(Self::Http { url: url.ok_or("a malformed URL")?, headers: headers.collect::<Result<_, _>>()? })
    }

    /// What went wrong, with what the server last said, and without secrets.
    pub fn explain(&self, what: String, watch: &Watch) -> String {
        match self {
            Self::Stdio(_) => match String::from_utf8_lossy(&lock(&watch.last_words)).trim() {
                "" => what,
                words => format!("{what}; its last words: {words}"),
            },
            Self::Http { url, headers } => {
                let values = headers.values().filter_map(|value| value.to_str().ok());
                // A server may repeat `Bearer TOKEN`, or only the token.
                let secrets = values.filter_map(|value| value.split_whitespace().last());
                [url.as_str()]
                    .into_iter()
                    .chain(secrets)
                    .fold(what, |what, secret| what.replace(secret, "***"))
            }
        }
    }

    /// A program that it starts is put in `process`, so that the caller can end it whatever happens here.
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
            Self::Http { url, headers } => {
                let client = http_client(url).map_err(|error| ToolError::Failed(error.to_string()))?;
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
    let (running, transport, stderr) =
        start(program).map_err(|error| ToolError::Failed(format!("the server could not start: {error}")))?;
    *process = Some(running);
    lock(&watch.last_words).clear();
    let listener = tokio::spawn(keep_last_words(stderr, watch.clone()));
    let started = Client(watch.clone()).serve_with_lifecycle(transport, lifecycle).await;
    if let Some(failed) = process.take_if(|_| started.is_err()) {
        failed.stop().await;
        let _ = tokio::time::timeout(std::time::Duration::from_millis(200), listener).await;
    }
    Ok(started)
}

/// The pipes are tokio's own, which yield now and then, so a server that floods one cannot keep the thread.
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
        let excess = words.len().saturating_sub(LAST_WORDS);
        words.drain(..excess);
    }
}

/// It trusts the system's certificates and uses no proxy, as `HttpClient` does.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
fn http_client(url: &Url) -> Result<reqwest::Client, Box<dyn Error>> {
    let mut roots = rustls::RootCertStore::empty();
    if url.scheme() == "https" {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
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
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy();
    Ok(client
        .user_agent(concat!("hermitsh/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::custom(redirect))
        .build()?)
}
