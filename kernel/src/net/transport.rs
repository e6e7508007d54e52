//! The interface to the HTTP client that sends a request once it has been allowed.

use std::collections::VecDeque;
use std::io;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use crate::{BoxFuture, Charge, lock};

/// A header's name and value.
pub type Header = (String, Vec<u8>);

/// An HTTP client. Dropping one of its futures, or a response's body, should stop the work behind it.
///
/// The kind of an error chooses curl's status: `ConnectionRefused` is a failure to connect (7), `TimedOut`
/// is 28, `PermissionDenied` an untrusted certificate (60), `Unsupported` another failure of TLS (35),
/// `InvalidData` a malformed response (8), and `UnexpectedEof` a missing (52) or short one (18).
pub trait Transport: Send + Sync + 'static {
    /// The addresses of a host's name.
    ///
    /// A transport that cannot choose where it connects, such as a browser's `fetch`, gives `None`. Then only
    /// `localhost` and addresses that are written in URLs can be known to be private.
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Option<Vec<IpAddr>>>>;

    /// Sends one request to one of its `addresses`, and gives the response once its head has come.
    ///
    /// It must not follow redirects. If it decompresses a body, it must remove `Content-Encoding`. If it cannot
    /// wait for `100 Continue`, it may leave out the header `Expect`.
    fn send(&self, request: Request) -> BoxFuture<'_, io::Result<Response>>;

    /// Whether a request for `url` would go through a proxy.
    ///
    /// Such a request has no `addresses` if the proxy may look the name up. If it has some, the proxy must be
    /// asked for a tunnel to one of them.
    fn is_proxied(&self, _url: &str) -> bool {
        false
    }

    /// The credentials of its proxies, which are masked wherever a proxy or a real program could echo them.
    fn proxy_credentials(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A request that has passed every check.
#[non_exhaustive]
pub struct Request {
    /// The request's method.
    pub method: String,
    /// The request's URL, normalised, with no credentials or fragment.
    pub url: String,
    /// The request's headers, secret ones included, with `Content-Length` if the body's length is known.
    pub headers: Vec<Header>,
    /// The request's body.
    pub body: Option<Body>,
    /// The addresses that were checked, and the only ones to connect to. Empty if `resolve` gave `None`,
    /// or if a proxy may look the name up.
    pub addresses: Vec<IpAddr>,
    /// How long connecting may take.
    pub connect_timeout: Option<Duration>,
}

/// A response whose body is still to be read.
#[non_exhaustive]
pub struct Response {
    /// The protocol as `curl -i` shows it. The default is `HTTP/1.1`.
    pub version: String,
    /// The response's status.
    pub status: u16,
    /// The reason phrase after the status, such as `OK`. It may be empty.
    pub reason: String,
    /// The response's headers, in the order that they came.
    pub headers: Vec<Header>,
    /// The response's body.
    pub body: Body,
}

impl Response {
    /// A response without a reason.
    pub fn new(status: u16, headers: Vec<Header>, body: impl Into<Body>) -> Self {
        Self { version: "HTTP/1.1".into(), status, reason: String::new(), headers, body: body.into() }
    }
}

type Next = Box<dyn FnMut() -> BoxFuture<'static, io::Result<Option<Vec<u8>>>> + Send>;

/// A stream of bytes.
pub struct Body(
    // The mutex only makes it `Sync`.
    Option<Mutex<Next>>,
);

impl Body {
    /// A body that calls `next` for each chunk, until it gives `None`.
    pub fn from_fn<Fut>(mut next: impl FnMut() -> Fut + Send + 'static) -> Self
    where
        Fut: Future<Output = io::Result<Option<Vec<u8>>>> + Send + 'static,
    {
        Self(Some(Mutex::new(Box::new(move || Box::pin(next())))))
    }

    /// This body with `chunks`, which were read from it, put back in front. `charge` covers their memory.
    pub(super) fn after(mut self, mut chunks: VecDeque<io::Result<Option<Vec<u8>>>>, charge: Charge) -> Self {
        let rest = self.0.take();
        Self::from_fn(move || -> BoxFuture<'static, _> {
            let _paid = &charge;
            match (chunks.pop_front(), &rest) {
                (None, Some(next)) => lock(next)(),
                (chunk, _) => Box::pin(std::future::ready(chunk.unwrap_or(Ok(None)))),
            }
        })
    }

    /// The next chunk, or `None` at the end.
    pub async fn chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(next) = &mut self.0 else { return Ok(None) };
        let chunk = lock(next)();
        let chunk = chunk.await?;
        if chunk.is_none() {
            self.0 = None;
        }
        Ok(chunk)
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        let mut bytes = Some(bytes);
        Self::from_fn(move || std::future::ready(Ok(bytes.take())))
    }
}
