//! The native HTTP client: hyper, on a new connection for each request.
//!
//! `connect` connects to a server, `exchange` makes the request, and `wire` sits between hyper and the connection so
//! that an early or malformed answer is read as curl reads it. All of it runs in the caller's future.

mod chunks;
mod connect;
mod exchange;
mod head;
mod proxy;
mod tls;
mod wire;

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};

use async_lock::Semaphore;
use hermitsh_kernel::net::Url;
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use self::proxy::Proxies;
use crate::BoxFuture;
use crate::net::{Request, Response, Transport};

/// The most threads for blocking work. A name lookup cannot be interrupted, so each abandoned one leaves a thread
/// behind.
const MOST_THREADS: usize = 256;

/// A [`Transport`] that speaks HTTP/1.1, and TLS with rustls. It needs no async runtime.
///
/// It trusts the operating system's certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names. It
/// uses no proxy unless it is [given one](Self::proxy_from_env).
#[derive(Clone, Debug)]
pub struct HttpClient {
    extra_roots: Vec<CertificateDer<'static>>,
    tls: Arc<OnceLock<Arc<ClientConfig>>>,
    proxies: Arc<Proxies>,
    threads: Arc<Semaphore>,
}

impl Default for HttpClient {
    fn default() -> Self {
        Self::new()
    }
}

impl HttpClient {
    /// A client that has read no certificate yet.
    pub fn new() -> Self {
        let threads = Arc::new(Semaphore::new(MOST_THREADS));
        Self { extra_roots: Vec::new(), tls: Arc::default(), proxies: Arc::default(), threads }
    }

    /// Also trusts the certificates of a PEM file: those of authorities, or servers' own.
    pub fn trust(mut self, pem: impl AsRef<[u8]>) -> io::Result<Self> {
        let roots: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_ref()).collect();
        let invalid = || io::Error::new(io::ErrorKind::InvalidData, "expected certificates in PEM form");
        self.extra_roots.extend(roots.ok().filter(|roots| !roots.is_empty()).ok_or_else(invalid)?);
        Ok(Self { tls: Arc::default(), ..self })
    }

    /// Goes through the proxies that this process's environment names, as curl would.
    ///
    /// It reads `https_proxy`, `all_proxy` and `no_proxy` in either case, and `http_proxy` in lower case only.
    /// The grants still hold, and scripts never see a proxy's credentials. It fails if a proxy is not an `http` or
    /// `https` URL.
    #[allow(clippy::disallowed_methods, reason = "the embedder asks for the host's environment")]
    pub fn proxy_from_env(self) -> io::Result<Self> {
        self.proxy_from(|name| std::env::var(name).ok())
    }

    /// Like [`Self::proxy_from_env`], but takes the value of each variable from `variable`.
    pub fn proxy_from(self, variable: impl Fn(&str) -> Option<String>) -> io::Result<Self> {
        Ok(Self { proxies: Arc::new(Proxies::new(variable)?), ..self })
    }

    async fn tls(&self) -> io::Result<Arc<ClientConfig>> {
        if let Some(config) = self.tls.get() {
            return Ok(config.clone());
        }
        let extra_roots = self.extra_roots.clone();
        let config = self.unblock(move || tls::config(extra_roots)).await?.map_err(io::Error::other)?;
        Ok(self.tls.get_or_init(|| config.into()).clone())
    }

    #[allow(clippy::disallowed_methods, reason = "this is the adapter to the host's resolver")]
    async fn look_up(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        let query = (name.to_owned(), 0);
        let found = self.unblock(move || query.to_socket_addrs()).await??;
        Ok(found.map(|address| address.ip()).collect())
    }

    /// Does blocking work on a thread of its own.
    #[allow(clippy::disallowed_types, reason = "the resolver and the certificate store block")]
    async fn unblock<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let (permit, (sender, receiver)) = (self.threads.acquire_arc().await, async_channel::bounded(1));
        let thread = std::thread::Builder::new().name("hermitsh-http".into());
        thread.spawn(move || drop((sender.send_blocking(work()), permit)))?;
        receiver.recv().await.map_err(io::Error::other)
    }
}

impl Transport for HttpClient {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Option<Vec<IpAddr>>>> {
        Box::pin(async move { self.look_up(name).await.map(Some) })
    }

    fn send(&self, request: Request) -> BoxFuture<'_, io::Result<Response>> {
        Box::pin(exchange::send(self, request))
    }

    fn is_proxied(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| self.proxies.choose(&url).is_some())
    }

    fn proxy_credentials(&self) -> Vec<String> {
        self.proxies.credentials()
    }
}
