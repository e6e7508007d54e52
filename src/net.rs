//! Granting network access, and the [`Transport`] interface that sends requests.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

pub use hermitsh_kernel::net::{Body, Header, Request, Response, Transport};
use hermitsh_kernel::net::{Gateway, Resolver, Rules};

#[cfg(all(feature = "http", not(target_family = "wasm")))]
pub use crate::http::HttpClient;

/// What `curl` and `wget` may reach. Each request is checked against it, and so is each redirect.
///
/// ```
/// # #[cfg(feature = "http")] {
/// let network = hermitsh::Network::new()
///     .allow("https://api.example.com/v1")
///     .secret_header("https://api.example.com", "Authorization", "Bearer s3cret");
/// let sandbox = hermitsh::Sandbox::builder().network(network).build()?;
/// let output = sandbox.exec("curl -s -X DELETE https://api.example.com/v1/users/1").blocking();
/// assert_eq!(output.notices[0].kind, hermitsh::NoticeKind::Denied);
/// # }
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Network {
    rules: Rules,
    transport: Option<Arc<dyn Transport>>,
    resolver: Option<Resolver>,
    /// The first thing that went wrong, which `build` reports.
    error: Option<String>,
}

impl Network {
    /// A network that allows nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn with(mut self, change: impl FnOnce(&mut Rules) -> Result<(), String>) -> Self {
        self.error = self.error.or(change(&mut self.rules).err());
        self
    }

    /// Allows an origin, such as `https://example.com`, or whole segments of a path beneath it.
    ///
    /// A prefix that names an IP address or `localhost` allows it even if it is private. `*` allows every
    /// URL at a public address.
    pub fn allow(self, prefix: impl AsRef<str>) -> Self {
        self.with(|rules| rules.allow(prefix.as_ref()))
    }

    /// Sets the methods that are allowed, which are otherwise GET and HEAD.
    pub fn methods(self, methods: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|rules| rules.set_methods(methods.into_iter().map(Into::into).collect()))
    }

    /// Adds a header to each allowed request beneath `prefix`, and masks its value in every response.
    pub fn secret_header(
        self,
        prefix: impl AsRef<str>,
        name: impl AsRef<str>,
        value: impl AsRef<str>,
    ) -> Self {
        self.with(|rules| rules.add_secret(prefix.as_ref(), name.as_ref(), value.as_ref()))
    }

    /// Sets whether an allowed name may resolve to a private, loopback or link-local address.
    pub fn allow_private_addresses(mut self, allowed: bool) -> Self {
        self.rules.private_addresses = allowed;
        self
    }

    /// Sets the HTTP client that sends requests. With the feature `http`, the default is an `HttpClient`.
    pub fn transport(self, transport: impl Transport) -> Self {
        Self { transport: Some(Arc::new(transport)), ..self }
    }

    /// Looks names up with `resolve` in place of [`Transport::resolve`].
    pub fn resolver<F, Fut>(self, resolve: F) -> Self
    where
        F: Fn(String) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = io::Result<Vec<IpAddr>>> + Send + 'static,
    {
        Self { resolver: Some(Arc::new(move |name| Box::pin(resolve(name)))), ..self }
    }

    pub(crate) fn into_gateway(self) -> Result<Gateway, String> {
        let Self { rules, transport, resolver, error } = self;
        #[cfg(all(feature = "http", not(target_family = "wasm")))]
        let transport = transport.or_else(|| Some(Arc::new(HttpClient::new())));
        let missing = || "the network needs a transport, or hermitsh's feature `http`".into();
        let transport = error.map_or(transport.ok_or_else(missing), Err)?;
        Ok(Gateway { rules, transport, resolver })
    }
}
