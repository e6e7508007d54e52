//! The native HTTP client: ureq, which blocks, on a thread for each request.

mod exchange;
mod wire;

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};

use async_lock::Semaphore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::BoxFuture;
use crate::net::{Request, Response, Transport};

/// Looking up and connecting cannot be interrupted, so a script that gives up on them leaves threads behind.
const MOST_THREADS: usize = 256;

/// A [`Transport`] that speaks HTTP/1.1, and TLS with rustls. It needs no async runtime.
///
/// It trusts the operating system's certificates, or those that `SSL_CERT_FILE` or `SSL_CERT_DIR` names. It
/// never uses a proxy, which would choose an address that nobody has checked.
#[derive(Clone, Debug)]
pub struct HttpClient {
    extra_roots: Vec<CertificateDer<'static>>,
    tls: Arc<OnceLock<TlsConfig>>,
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
        Self { extra_roots: Vec::new(), tls: Arc::default(), threads: Arc::new(Semaphore::new(MOST_THREADS)) }
    }

    /// Also trusts the root certificates of a PEM file.
    pub fn trust(mut self, pem: impl AsRef<[u8]>) -> io::Result<Self> {
        let roots: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_ref()).collect();
        let invalid = || io::Error::new(io::ErrorKind::InvalidData, "expected certificates in PEM form");
        self.extra_roots.extend(roots.ok().filter(|roots| !roots.is_empty()).ok_or_else(invalid)?);
        Ok(Self { tls: Arc::default(), ..self })
    }

    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
    fn tls(&self) -> TlsConfig {
        let load = || {
            let system = rustls_native_certs::load_native_certs().certs;
            let roots =
                system.iter().chain(&self.extra_roots).map(|der| Certificate::from_der(der).to_owned());
            TlsConfig::builder()
                .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
                .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
                .build()
        };
        self.tls.get_or_init(load).clone()
    }

    async fn spawn(&self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let permit = self.threads.acquire_arc().await;
        let thread = std::thread::Builder::new().name("hermitsh-http".into());
        thread.spawn(move || (work(), permit).0).map(drop)
    }

    async fn unblock<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let (sender, receiver) = async_channel::bounded(1);
        self.spawn(move || drop(sender.send_blocking(work()))).await?;
        receiver.recv().await.map_err(io::Error::other)
    }
}

impl Transport for HttpClient {
    fn resolve<'a>(&'a self, name: &'a str) -> BoxFuture<'a, io::Result<Option<Vec<IpAddr>>>> {
        let query = (name.to_owned(), 0);
        Box::pin(async move {
            let found = self.unblock(move || query.to_socket_addrs()).await??;
            Ok(Some(found.map(|address| address.ip()).collect()))
        })
    }

    fn send(&self, request: Request) -> BoxFuture<'_, io::Result<Response>> {
        Box::pin(exchange::send(self, request))
    }
}
