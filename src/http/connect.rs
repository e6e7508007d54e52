//! Connecting to a server: TCP, a proxy's tunnel and TLS.
#![allow(clippy::disallowed_types, reason = "this is the adapter to the host's sockets")]

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use async_io::{Async, Timer};
use futures_lite::future::or;
use futures_lite::{AsyncRead, AsyncWrite};
use futures_rustls::TlsConnector;
use hermitsh_kernel::net::{Host, Url};
use rustls::pki_types::ServerName;

use super::proxy::{Proxy, address};
use super::{HttpClient, exchange};
use crate::BoxFuture;
use crate::net::Request;

/// curl's default timeout for connecting.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(300);
/// How long an address has to answer before the next is tried as well, as in curl.
const HEAD_START: Duration = Duration::from_millis(200);
const MOST_ADDRESSES: usize = 16;

pub trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub type Stream = Pin<Box<dyn Duplex>>;

/// Connects for a request. Returns the stream, and the proxy if the request must be addressed to a proxy on that
/// stream.
pub async fn open<'a>(
    client: &'a HttpClient,
    url: &Url,
    request: &Request,
) -> io::Result<(Stream, Option<&'a Proxy>)> {
    let timer = Timer::after(request.connect_timeout.unwrap_or(CONNECT_TIMEOUT).min(CONNECT_TIMEOUT));
    let expiry = async {
        timer.await;
        Err(ErrorKind::TimedOut.into())
    };
    or(open_in_time(client, url, &request.addresses), expiry).await
}

async fn open_in_time<'a>(
    client: &'a HttpClient,
    url: &Url,
    addresses: &[IpAddr],
) -> io::Result<(Stream, Option<&'a Proxy>)> {
    let host = url.host().ok_or(ErrorKind::InvalidInput)?.to_owned();
    let (port, is_tls) = (url.port_or_known_default().unwrap_or_default(), url.scheme() == "https");
    let stream = match client.proxies.choose(url) {
        None => tcp(addresses, port).await?,
        Some(proxy) => {
            let stream = reach(client, proxy).await?;
            // Of the addresses that were checked, a proxy is likeliest to reach an IPv4 one.
            let target = match addresses.iter().min_by_key(|address| address.is_ipv6()) {
                Some(&checked) => SocketAddr::new(checked, port).to_string(),
                None if is_tls => format!("{host}:{port}"),
                None => return Ok((stream, Some(proxy))),
            };
            exchange::tunnel(stream, &target, proxy).await?
        }
    };
    Ok((if is_tls { secure(client, stream, &host).await? } else { stream }, None))
}

async fn reach(client: &HttpClient, proxy: &Proxy) -> io::Result<Stream> {
    let addresses = match address(&proxy.host) {
        Some(address) => vec![address],
        None => client.look_up(&proxy.host.to_string()).await.unwrap_or_default(),
    };
    let stream = tcp(&addresses, proxy.port).await?;
    if proxy.is_tls { secure(client, stream, &proxy.host).await } else { Ok(stream) }
}

/// Connects to whichever address answers first. They are tried in order, each after the last has failed or is slow.
async fn tcp(addresses: &[IpAddr], port: u16) -> io::Result<Stream> {
    let mut waiting = addresses.iter().take(MOST_ADDRESSES).map(|&ip| SocketAddr::new(ip, port));
    let (mut attempts, mut timer) = (Vec::<BoxFuture<io::Result<_>>>::new(), Timer::never());
    std::future::poll_fn(|cx| {
        loop {
            let (before, mut connected) = (attempts.len(), None);
            attempts.retain_mut(|attempt| match attempt.as_mut().poll(cx) {
                Poll::Ready(result) => {
                    connected = connected.take().or(result.ok());
                    false
                }
                Poll::Pending => true,
            });
            if let Some(socket) = connected {
                return Poll::Ready(without_delay(socket));
            }
            let is_due = attempts.len() < before.max(1) || Pin::new(&mut timer).poll(cx).is_ready();
            match is_due.then(|| waiting.next()).flatten() {
                Some(next) => attempts.push(Box::pin(Async::<std::net::TcpStream>::connect(next))),
                None if attempts.is_empty() => return Poll::Ready(Err(ErrorKind::ConnectionRefused.into())),
                None => return Poll::Pending,
            }
            timer.set_after(HEAD_START);
        }
    })
    .await
}

/// Sets `TCP_NODELAY`. The head and the body are separate writes, and the second should not wait for an
/// acknowledgement.
fn without_delay(socket: Async<std::net::TcpStream>) -> io::Result<Stream> {
    socket.get_ref().set_nodelay(true)?;
    Ok(Box::pin(socket))
}

async fn secure(client: &HttpClient, stream: Stream, host: &Host) -> io::Result<Stream> {
    let name = match address(host) {
        Some(address) => ServerName::from(address),
        None => ServerName::try_from(host.to_string())
            .map_err(|error| io::Error::new(ErrorKind::Unsupported, error))?,
    };
    match TlsConnector::from(client.tls().await?).connect(name, stream).await {
        Ok(stream) => Ok(Box::pin(stream)),
        Err(error) => Err(match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => io::Error::new(ErrorKind::PermissionDenied, error),
            _ => io::Error::new(ErrorKind::Unsupported, error),
        }),
    }
}
