//! Where ureq is steered and watched: the addresses that it connects to, and the head as it was sent.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ureq::Error;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

use crate::net::Header;

/// As many of each as ureq takes.
const MOST_ADDRESSES: usize = 16;
const MOST_HEADERS: usize = 128;

/// A resolver that knows only the addresses that were checked.
#[derive(Debug)]
pub struct Pinned(pub Vec<IpAddr>);

impl Resolver for Pinned {
    fn resolve(&self, uri: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let mut addresses = self.empty();
        self.0.iter().take(MOST_ADDRESSES).for_each(|&ip| addresses.push(SocketAddr::new(ip, port)));
        if addresses.is_empty() { Err(Error::HostNotFound) } else { Ok(addresses) }
    }
}

/// `curl -i` shows the reason and the headers' case and order, which ureq's own response has lost.
#[derive(Clone, Debug)]
pub struct Head {
    pub version: String,
    pub status: u16,
    pub reason: String,
    pub headers: Vec<Header>,
}

impl Head {
    /// The final head in `input`, once all of it is there.
    fn parse(mut input: &[u8]) -> Option<Self> {
        loop {
            let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
            let mut head = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(length) = head.parse(input).ok()? else { return None };
            if !matches!(head.code?, 100 | 102..200) {
                return Some(Self {
                    version: format!("HTTP/1.{}", head.version?),
                    status: head.code?,
                    reason: head.reason?.into(),
                    headers: head
                        .headers
                        .iter()
                        .map(|field| (field.name.into(), field.value.into()))
                        .collect(),
                });
            }
            input = &input[length..];
        }
    }
}

/// What has happened on a connection.
#[derive(Debug, Default)]
pub struct Seen {
    pub connected: AtomicBool,
    pub head: OnceLock<Head>,
}

/// A link in the chain of connectors: one beneath TLS, and one above it.
#[derive(Debug)]
pub enum Watch {
    Connection(Arc<Seen>),
    Head(Arc<Seen>),
}

impl<In: Transport> Connector<In> for Watch {
    type Out = Box<dyn Transport>;

    fn connect(&self, _: &ConnectionDetails, chained: Option<In>) -> Result<Option<Self::Out>, Error> {
        Ok(chained.map(|inner| -> Self::Out {
            match self {
                Self::Connection(seen) => {
                    seen.connected.store(true, Relaxed);
                    Box::new(inner)
                }
                Self::Head(seen) => Box::new(Tap { inner, seen: seen.clone() }),
            }
        }))
    }
}

#[derive(Debug)]
struct Tap<T> {
    inner: T,
    seen: Arc<Seen>,
}

impl<T: Transport> Transport for Tap<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let progressed = self.inner.await_input(timeout)?;
        if self.seen.head.get().is_none()
            && let Some(head) = Head::parse(self.inner.buffers().input())
        {
            self.seen.head.get_or_init(|| head);
        }
        Ok(progressed)
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}
