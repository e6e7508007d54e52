//! One request and its response.
#![allow(clippy::disallowed_types, reason = "a socket's timeouts run on the host's clock")]

use std::convert::Infallible;
use std::error::Error;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use async_channel::Receiver;
use async_io::Timer;
use async_lock::Mutex;
use futures_lite::future::or;
use futures_lite::stream::unfold;
use hermitsh_kernel::net::{Position, Url, remove, values};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Empty, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::client::conn::http1;

use super::HttpClient;
use super::connect::{self, Stream};
use super::proxy::Proxy;
use super::wire::{Cues, Wire};
use crate::net::{Body, Header, Request, Response};

/// How long curl waits for `100 Continue` before it sends the body anyway.
const CONTINUE_TIMEOUT: Duration = Duration::from_secs(1);
/// The most that hyper buffers in either direction.
const BUFFER: usize = 128 * 1024;

type Outgoing = UnsyncBoxBody<Bytes, io::Error>;

/// hyper's side of a connection, until it ends. Dropping it hangs up.
struct Connection(Option<http1::Connection<Wire, Outgoing>>);

impl Connection {
    /// Reads and writes until `work` is done. A failure reaches `work` through the response or its body.
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let run = async {
            if let Some(connection) = &mut self.0 {
                let _ = connection.await;
            }
            self.0 = None;
            pending().await
        };
        or(work, run).await
    }
}

pub async fn send(client: &HttpClient, mut request: Request) -> io::Result<Response> {
    let url = Url::parse(&request.url).map_err(invalid)?;
    let (stream, proxy) = connect::open(client, &url, &request).await?;
    let (wire, cues, head) = Wire::new(stream);
    let writing = request.body.is_some().then(|| cues.writing.clone());
    let target = if proxy.is_some() { url.as_str() } else { &url[Position::BeforePath..] };
    complete_headers(&mut request, &url, proxy);
    let expects = values(&request.headers, "Expect").any(|value| value.eq_ignore_ascii_case(b"100-continue"));
    // Dropping the cues tells the wire that the request has ended. With no body, keep them until its head is sent.
    let (body, _idle_cues) = match request.body {
        Some(body) => (upload(body, expects, cues), None),
        None => (nothing(), Some(cues)),
    };
    let message = message(&request.method, target, request.headers, body)?;
    let (mut sender, connection) = builder().handshake(wire).await.map_err(classify)?;
    let mut connection = Connection(Some(connection));
    let incoming = connection.drive(sender.send_request(message)).await.map_err(classify)?.into_body();
    let head = head.try_recv().map_err(io::Error::other)?;
    let mut response = Response::new(head.status, head.headers, download(connection, incoming, writing));
    (response.version, response.reason) = (head.version, head.reason);
    Ok(response)
}

/// Asks the proxy at the other end of `stream` to connect it to `target`, which is a host and port.
pub async fn tunnel(stream: Stream, target: &str, proxy: &Proxy) -> io::Result<Stream> {
    let (wire, _cues, _head) = Wire::new(stream);
    let headers = [("Host".into(), target.into())].into_iter().chain(authorization(proxy)).collect();
    let message = message("CONNECT", target, headers, nothing())?;
    let (mut sender, connection) = builder().handshake(wire).await.map_err(classify)?;
    let response = sender.send_request(message);
    let accepted = async {
        match response.await.map_err(classify)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(io::Error::other(format!("CONNECT tunnel failed, response {}", status.as_u16()))),
        }
    };
    let handed_back = async { connection.without_shutdown().await.map_err(classify) };
    let ((), parts) = futures_lite::future::try_zip(accepted, handed_back).await?;
    Ok(parts.io.into_stream())
}

fn builder() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.max_buf_size(BUFFER);
    builder
}

fn authorization(proxy: &Proxy) -> Option<Header> {
    proxy.authorization().map(|value| ("Proxy-Authorization".into(), value.into()))
}

/// Adds the headers that hyper leaves to its caller.
fn complete_headers(request: &mut Request, url: &Url, proxy: Option<&Proxy>) {
    let headers = &mut request.headers;
    if values(headers, "Host").next().is_none() {
        headers.insert(0, ("Host".into(), url[Position::BeforeHost..Position::AfterPort].into()));
    }
    if let Some(header) = proxy.and_then(authorization) {
        remove(headers, &header.0);
        headers.push(header);
    }
    let lacks_length = values(headers, "Content-Length").next().is_none();
    if lacks_length && request.body.is_some() {
        headers.push(("Transfer-Encoding".into(), "chunked".into()));
    } else if lacks_length && matches!(request.method.as_str(), "POST" | "PUT" | "PATCH") {
        // Many servers refuse these without a length.
        headers.push(("Content-Length".into(), "0".into()));
    }
}

fn message(
    method: &str,
    target: &str,
    headers: Vec<Header>,
    body: Outgoing,
) -> io::Result<hyper::Request<Outgoing>> {
    let start = hyper::Request::builder().method(method).uri(target);
    headers
        .into_iter()
        .fold(start, |head, (name, value)| head.header(name, value))
        .body(body)
        .map_err(invalid)
}

fn nothing() -> Outgoing {
    Empty::new().map_err(|never| match never {}).boxed_unsync()
}

/// The body of a request. With `expects`, it first waits for `100 Continue`.
fn upload(body: Body, expects: bool, cues: Cues) -> Outgoing {
    let frames = unfold((body, expects, cues), |(mut body, waits, cues)| async move {
        if waits {
            or(async { _ = cues.go.recv().await }, async { _ = Timer::after(CONTINUE_TIMEOUT).await }).await;
        }
        // Ending the body early, or failing it, would make hyper give up on the response too.
        let stopped = async {
            let _ = cues.writing.recv().await;
            None
        };
        let Some(chunk) = or(stopped, async { Some(body.chunk().await) }).await else {
            return pending().await;
        };
        Some((chunk.transpose()?.map(|chunk| Frame::data(chunk.into())), (body, false, cues)))
    });
    StreamBody::new(frames).boxed_unsync()
}

/// The body of a response. It ends no sooner than the upload, since a server may accept a request before it has all of it.
fn download(connection: Connection, incoming: Incoming, writing: Option<Receiver<Infallible>>) -> Body {
    let shared = Arc::new(Mutex::new((connection, incoming, writing)));
    Body::from_fn(move || {
        let shared = shared.clone();
        async move {
            let (connection, incoming, writing) = &mut *shared.lock().await;
            let frame = connection.drive(incoming.frame()).await.transpose().map_err(classify_in_body)?;
            // The only other kind of frame is the trailers, which come last.
            let chunk = frame.and_then(|frame| frame.into_data().ok()).map(Vec::from);
            if let (None, Some(writing)) = (&chunk, writing) {
                let _ = connection.drive(writing.recv()).await;
            }
            Ok(chunk)
        }
    })
}

fn invalid(error: impl Into<Box<dyn Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, error)
}

/// Gives an error the kind that [`Transport`](crate::net::Transport) asks for.
fn classify(error: hyper::Error) -> io::Error {
    match error.source().and_then(|source| source.downcast_ref::<io::Error>()) {
        Some(cause) if cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => {
            io::Error::new(ErrorKind::Unsupported, cause.to_string())
        }
        Some(cause) => io::Error::new(cause.kind(), cause.to_string()),
        None if error.is_parse() => io::Error::new(ErrorKind::InvalidData, error),
        None if error.is_user() => invalid(error),
        None => io::Error::new(ErrorKind::UnexpectedEof, error),
    }
}

/// To curl, a malformed chunk is a failure to receive.
fn classify_in_body(error: hyper::Error) -> io::Error {
    match classify(error) {
        error if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidData) => {
            io::Error::other(error)
        }
        error => error,
    }
}
