//! The only way onto the network: checks a request, adds its secret headers and hands it to the transport.

use std::future::pending;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use url::{Host, Url};

use super::address::{is_localhost, is_public};
use super::{Download, FetchError, Gateway, Header, Request, Upload, decode};
use super::{is_field_value, is_token, remove, values};
use crate::{Effect, Notice, NoticeKind, Obstacle, Process, Socket, System};

/// The limit on a request's URL and headers. No server accepts more, and the checks make copies that are not charged.
const LONGEST_HEAD: usize = 1 << 20;

/// A request that a command would like to make.
pub struct Fetch<'a> {
    /// The request's method.
    pub method: &'a str,
    /// The request's URL. Credentials and a fragment are left off.
    pub url: &'a Url,
    /// The request's headers.
    pub headers: Vec<Header>,
    /// The request's body.
    pub upload: Option<Upload<'a>>,
    /// Whether to undo the response's `Content-Encoding`.
    pub decode: bool,
    /// How long looking up and connecting may take.
    pub connect_timeout: Option<Duration>,
    /// The monotonic time by which the whole response must have come.
    pub deadline: Option<Duration>,
}

/// A future that fails with `TimedOut` at a monotonic `deadline`, for racing with other work. With `None` it never
/// ends.
pub fn expiry<T>(
    p: &Process,
    deadline: Option<Duration>,
) -> impl Future<Output = Result<T, FetchError>> + use<T> {
    let timer = deadline.map(|due| p.sleep_until(due));
    async {
        match timer {
            Some(timer) => timer.await,
            None => pending().await,
        }
        Err(FetchError::TimedOut)
    }
}

impl Fetch<'_> {
    /// Checks that this is exactly one request, whose body ends where its head says, and sets its `Content-Length`.
    fn frame(&mut self) -> Result<(), FetchError> {
        let invalid = |what: &str| Err(FetchError::Invalid(what.into()));
        let size: usize = self.headers.iter().map(|(name, value)| name.len() + value.len() + 4).sum();
        if size + self.url.as_str().len() + self.method.len() > LONGEST_HEAD {
            return invalid("the URL and headers are too long");
        }
        if !is_token(self.method) {
            return invalid("the method is not one word");
        }
        if self.headers.iter().any(|(name, value)| !is_token(name) || !is_field_value(value)) {
            return invalid("a header holds a line break or another character that it may not");
        }
        if values(&self.headers, "Transfer-Encoding").any(|value| !value.eq_ignore_ascii_case(b"chunked")) {
            return invalid("Transfer-Encoding can only be chunked");
        }
        let length = self.upload.as_ref().map_or(Some(0), Upload::length).map(|length| length.to_string());
        if values(&self.headers, "Content-Length")
            .any(|value| Some(value) != length.as_deref().map(str::as_bytes))
        {
            return invalid("Content-Length is not the length of the body");
        }
        let is_chunked = values(&self.headers, "Transfer-Encoding").next().is_some();
        if self.upload.is_some() || is_chunked {
            remove(&mut self.headers, "Content-Length");
            remove(&mut self.headers, "Transfer-Encoding");
            let length = length.filter(|_| !is_chunked);
            self.headers.extend(length.map(|length| ("Content-Length".into(), length.into())));
        }
        Ok(())
    }
}

impl Gateway {
    /// A request as the approver and the audit see it.
    fn describe(&self, method: &str, url: &Url, headers: &[Header], upload: Option<&Upload>) -> Effect {
        let mut headers = headers.to_vec();
        self.rules.attach_secrets(url, &mut headers);
        let masked = |(name, value): Header| (name, self.rules.mask.text(&String::from_utf8_lossy(&value)));
        let body = if let Some(Upload::Bytes(bytes)) = upload { bytes.to_vec() } else { Vec::new() };
        Effect::Request {
            method: method.into(),
            url: url.to_string(),
            headers: headers.into_iter().map(masked).collect(),
            body,
        }
    }

    /// The addresses that a request for `url` may go to.
    async fn addresses(&self, system: &System, url: &Url) -> Result<Vec<IpAddr>, FetchError> {
        let found = match (url.host(), &self.resolver) {
            (Some(Host::Ipv4(address)), _) => Ok(Some(vec![address.into()])),
            (Some(Host::Ipv6(address)), _) => Ok(Some(vec![address.into()])),
            (Some(Host::Domain(name)), Some(resolve)) => resolve(name.into()).await.map(Some),
            (Some(Host::Domain(name)), None) => self.transport.resolve(name).await,
            (None, _) => Ok(Some(Vec::new())),
        };
        let found = found.ok().filter(|found| found.as_ref().is_none_or(|list| !list.is_empty()));
        let addresses = found.ok_or(FetchError::Resolve)?.unwrap_or_default();
        let is_private = url.domain().is_some_and(is_localhost) || !addresses.iter().copied().all(is_public);
        if is_private && !self.rules.allows_private(url) {
            let message = format!("{} is at a private or local address", url.host_str().unwrap_or_default());
            return Err(FetchError::Denied(system.refused(message, Obstacle::PrivateAddress)));
        }
        Ok(addresses)
    }

    /// The checked addresses that a proxy must connect to. Empty if the proxy may resolve the name itself.
    async fn addresses_for_proxy(&self, system: &System, url: &Url) -> Result<Vec<IpAddr>, FetchError> {
        match self.addresses(system, url).await {
            // Behind a proxy, outside names often have no address here.
            Ok(_) | Err(FetchError::Resolve) if self.rules.lets_proxy_resolve(url) => Ok(Vec::new()),
            Err(FetchError::Resolve) => {
                let host = url.host_str().unwrap_or_default();
                let message = format!("{host} has no address here, so * cannot tell that it is public");
                let origin = url.origin().ascii_serialization();
                Err(FetchError::Denied(system.refused(message, Obstacle::Url(&origin))))
            }
            other => other,
        }
    }
}

impl Process {
    /// Whether any request to a host could be granted, for a client that connects before it names a URL. `names` are
    /// the host's. If none could be, this leaves a notice about the first. It grants nothing: `fetch` still checks.
    pub fn may_connect(&self, names: &[Host], port: Option<u16>) -> bool {
        let network = self.system().network.as_ref();
        if network.is_some_and(|gateway| names.iter().any(|name| gateway.rules.covers_any_at(name, port))) {
            return true;
        }
        let Some(host) = names.first() else { return false };
        // The scheme is not known yet, so it is the port's usual one.
        let origin = match port {
            None | Some(443) => format!("https://{host}"),
            Some(80) => format!("http://{host}"),
            Some(8443) => format!("https://{host}:8443"),
            Some(port) => format!("http://{host}:{port}"),
        };
        let message = network.map_or("the network is off".into(), |_| format!("{origin} is not granted"));
        self.notice(self.system().refused(message, Obstacle::Url(&origin)));
        false
    }

    /// Makes one request, if it is granted, and gives the response once its head has come.
    pub async fn fetch(&mut self, fetch: Fetch<'_>) -> Result<Download, FetchError> {
        self.work(256).await;
        self.flush_or_defer().await;
        let result = Box::pin(self.try_fetch(fetch)).await;
        if let Err(FetchError::Denied(notice)) = &result {
            self.notice(notice.clone());
        }
        result
    }

    /// Whether a socket of this call has the loopback port of `url`. A request would miss it, and go to the host's.
    fn is_served_inside(&self, url: &Url) -> bool {
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            _ => url.domain() == Some("localhost"),
        };
        let port = url.port_or_known_default().unwrap_or_default();
        is_loopback
            && [4, 6]
                .iter()
                .any(|version| Socket::find(self, format!("tcp{version} {port}").as_bytes()).is_some())
    }

    async fn try_fetch(&mut self, mut fetch: Fetch<'_>) -> Result<Download, FetchError> {
        let mut url = fetch.url.clone();
        url.set_fragment(None);
        if !matches!(url.scheme(), "http" | "https")
            || url.set_username("").and(url.set_password(None)).is_err()
        {
            return Err(FetchError::Invalid("only http and https can be fetched".into()));
        }
        if self.is_served_inside(&url) {
            let message =
                format!("{} is served inside the sandbox, where only Python can connect", url.authority());
            let notice = Notice::new(NoticeKind::Unsupported, message);
            return Err(FetchError::Denied(notice.with_hint("make the request with Python's urllib")));
        }
        let Some(gateway) = self.system().network.clone() else {
            let origin = url.origin().ascii_serialization();
            return Err(FetchError::Denied(
                self.system().refused("the network is off", Obstacle::Url(&origin)),
            ));
        };
        fetch.frame()?;
        let Fetch { method, mut headers, upload, decode, connect_timeout, deadline, .. } = fetch;
        gateway.rules.check(self.system(), method, &url, &headers).map_err(FetchError::Denied)?;

        // The approver must see the exact body, so a stream is read first.
        let (whole, asked_at) = (self.policy().is_some(), self.monotonic());
        let buffered;
        let upload = match upload {
            Some(Upload::Stream(input, _)) if whole => {
                buffered = input.read_to_end(self).await.map_err(FetchError::Upload)?;
                remove(&mut headers, "Content-Length");
                headers.push(("Content-Length".into(), buffered.len().to_string().into()));
                Some(Upload::Bytes(&buffered))
            }
            other => other,
        };
        if whole && !self.approve(gateway.describe(method, &url, &headers, upload.as_ref())).await {
            return Err(FetchError::Unapproved);
        }
        let deadline = deadline.map(|due| due.saturating_add(self.monotonic().saturating_sub(asked_at)));

        let connect_by = connect_timeout.map(|time| self.monotonic().saturating_add(time));
        let connect_by = connect_by.into_iter().chain(deadline).min();
        let is_proxied = gateway.transport.is_proxied(url.as_str());
        let addresses = match is_proxied {
            true => or(expiry(self, connect_by), gateway.addresses_for_proxy(self.system(), &url)).await?,
            false => or(expiry(self, connect_by), gateway.addresses(self.system(), &url)).await?,
        };
        let resolved_at = self.monotonic();

        // Without TLS a proxy can answer for itself, and its error pages often quote the request.
        let may_echo =
            is_proxied && url.scheme() == "http" && !gateway.transport.proxy_credentials().is_empty();
        let mask = if may_echo { Arc::new(gateway.all_secrets()) } else { gateway.rules.mask.clone() };
        // A compressed secret cannot be masked, so nothing stays compressed that comes from a host that has one.
        let must_decode = may_echo || gateway.rules.has_secret_for_host(&url);
        if must_decode && values(&headers, "Accept-Encoding").any(|value| value != b"identity") {
            remove(&mut headers, "Accept-Encoding");
            headers.push(("Accept-Encoding".into(), decode::ACCEPTED.into()));
        }
        gateway.rules.attach_secrets(&url, &mut headers);
        let request = Request {
            method: method.into(),
            url: url.into(),
            headers,
            body: None,
            addresses: addresses.clone(),
            connect_timeout: connect_by.map(|due| due.saturating_sub(resolved_at)),
        };
        let (response, sent) =
            match or(expiry(self, deadline), self.exchange(&gateway, request, upload)).await {
                Err(FetchError::Connect) if is_proxied => return Err(FetchError::ProxyConnect),
                other => other?,
            };

        let mut download = Download::new(self, response, mask, decode, must_decode);
        (download.addresses, download.resolved_at) = (addresses, resolved_at);
        (download.sent, download.deadline) = (sent, deadline);
        Ok(download)
    }
}
