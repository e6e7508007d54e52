//! One request and its response, passed to and from their thread through bounded channels.

use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_channel::Sender;
use hermitsh_kernel::net::values;
use ureq::config::AutoHeaderValue;
use ureq::unversioned::transport::{Connector, RustlsConnector, TcpConnector};
use ureq::{Agent, SendBody, http};

use super::HttpClient;
use super::wire::{Pinned, Seen, Watch};
use crate::block_on;
use crate::net::{Body, Request, Response};

const CHUNK: usize = 64 * 1024;
const CHUNKS_AHEAD: usize = 2;
/// curl's own.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(300);

/// Closes the connection when dropped, which wakes a thread that is blocked on it.
struct HangUp(Agent);

impl Drop for HangUp {
    fn drop(&mut self) {
        self.0.clone().shutdown();
    }
}

struct BodyReader {
    body: Body,
    chunk: Cursor<Vec<u8>>,
}

impl Read for BodyReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let Some(chunk) = block_on(self.body.chunk())? else { break };
            self.chunk = Cursor::new(chunk);
        }
        self.chunk.read(buffer)
    }
}

pub async fn send(client: &HttpClient, request: Request) -> io::Result<Response> {
    let seen = Arc::new(Seen::default());
    let agent = agent(client, &request, &seen).await?;
    let hang_up = HangUp(agent.clone());
    let (answer, answered) = async_channel::bounded(1);
    let (chunks, received) = async_channel::bounded(CHUNKS_AHEAD);
    let watched = seen.clone();
    let work = move || match run(&agent, request) {
        Ok(response) => {
            let _ = answer.send_blocking(Ok(()));
            relay(response.into_body().into_reader(), &chunks);
        }
        Err(error) => drop(answer.send_blocking(Err(classify(error, watched.connected.load(Relaxed))))),
    };
    client.spawn(work).await?;
    answered.recv().await.map_err(io::Error::other)??;

    let head = seen.head.get().cloned().ok_or(ErrorKind::InvalidData)?;
    let body = Body::from_fn(move || {
        let (received, _open) = (received.clone(), &hang_up);
        async move { received.recv().await.map_err(io::Error::other)? }
    });
    let mut response = Response::new(head.status, head.headers, body);
    (response.version, response.reason) = (head.version, head.reason);
    Ok(response)
}

/// An agent serves one request, so no pooled connection can stand in for the address that was checked.
async fn agent(client: &HttpClient, request: &Request, seen: &Arc<Seen>) -> io::Result<Agent> {
    let mut config = Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .max_idle_connections(0)
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .user_agent(AutoHeaderValue::None)
        .accept(AutoHeaderValue::None)
        .accept_encoding(AutoHeaderValue::None)
        .timeout_connect(Some(request.connect_timeout.unwrap_or(CONNECT_TIMEOUT).min(CONNECT_TIMEOUT)));
    if request.url.starts_with("https:") {
        let loader = client.clone();
        config = config.tls_config(client.unblock(move || loader.tls()).await?);
    }
    let plain = ().chain(TcpConnector::default()).chain(Watch::Connection(seen.clone()));
    let connector = plain.chain(RustlsConnector::default()).chain(Watch::Head(seen.clone()));
    Ok(Agent::with_parts(config.build(), connector, Pinned(request.addresses.clone())))
}

fn run(agent: &Agent, request: Request) -> Result<http::Response<ureq::Body>, ureq::Error> {
    let mut start = http::Request::builder().method(request.method.as_str()).uri(request.url);
    // Left alone, ureq would send these an empty body in chunks, which many servers refuse.
    let expects_body = matches!(request.method.as_str(), "POST" | "PUT" | "PATCH");
    if expects_body && request.body.is_none() && values(&request.headers, "Content-Length").next().is_none() {
        start = start.header("Content-Length", 0);
    }
    let head = request.headers.into_iter().fold(start, |head, (name, value)| head.header(name, value));
    match request.body {
        Some(body) => {
            agent.run(head.body(SendBody::from_owned_reader(BodyReader { body, chunk: Cursor::default() }))?)
        }
        None => agent.run(head.body(SendBody::none())?),
    }
}

fn relay(mut body: impl Read, chunks: &Sender<io::Result<Option<Vec<u8>>>>) {
    let mut buffer = vec![0; CHUNK];
    loop {
        let chunk = body.read(&mut buffer).map(|count| (count > 0).then(|| buffer[..count].to_vec()));
        let is_last = !matches!(chunk, Ok(Some(_)));
        if chunks.send_blocking(chunk).is_err() || is_last {
            return;
        }
    }
}

/// Gives an error the kind that [`Transport`](crate::net::Transport) asks for.
fn classify(error: ureq::Error, connected: bool) -> io::Error {
    let kind = match &error {
        ureq::Error::Timeout(_) => ErrorKind::TimedOut,
        ureq::Error::Http(_) | ureq::Error::BadUri(_) => ErrorKind::InvalidInput,
        _ if !connected => ErrorKind::ConnectionRefused,
        ureq::Error::Tls(_) | ureq::Error::Rustls(_) => ErrorKind::Unsupported,
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => ErrorKind::PermissionDenied,
            Some(_) => ErrorKind::Unsupported,
            None => error.kind(),
        },
        _ => ErrorKind::InvalidData,
    };
    io::Error::new(kind, error.into_io())
}
