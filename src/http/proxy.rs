//! Which proxy, if any, the environment chooses for a URL.

use std::net::IpAddr;
use std::{fmt, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermitsh_kernel::net::{Host, Url, is_localhost};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

/// curl's port for an `http` proxy that names none.
const DEFAULT_PORT: u16 = 1080;

pub struct Proxy {
    pub host: Host,
    pub port: u16,
    pub is_tls: bool,
    /// `user:password`, percent-encoded.
    credentials: Option<String>,
}

impl Proxy {
    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let is_tls = scheme.eq_ignore_ascii_case("https");
        if !is_tls && !scheme.eq_ignore_ascii_case("http") {
            return None;
        }
        // Under a scheme of its own, a URL keeps a port of 80, which is not the default here.
        let url = Url::parse(&format!("proxy://{rest}")).ok()?;
        let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        Some(Self {
            host: Host::parse(url.host_str()?).ok()?,
            port: url.port().unwrap_or(if is_tls { 443 } else { DEFAULT_PORT }),
            is_tls,
            credentials: Some(credentials).filter(|credentials| credentials != ":"),
        })
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<String> {
        let credentials: Vec<u8> = percent_decode_str(self.credentials.as_ref()?).collect();
        Some(format!("Basic {}", STANDARD.encode(credentials)))
    }
}

impl fmt::Debug for Proxy {
    /// Leaves out the credentials.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

#[derive(Debug, Default)]
pub struct Proxies {
    http: Option<Proxy>,
    https: Option<Proxy>,
    /// The value of `no_proxy`, in lower case.
    exceptions: String,
}

impl Proxies {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> io::Result<Self> {
        let first = |names: &[&'static str]| {
            names.iter().find_map(|&name| Some((name, variable(name).filter(|value| !value.is_empty())?)))
        };
        let proxy = |names: &[&'static str]| {
            let Some((name, value)) = first(names) else { return Ok(None) };
            // The value may hold a password, so the message names only the variable.
            let message = format!("{name} is not an http:// or https:// proxy, and only those are supported");
            Proxy::parse(value.trim()).map(Some).ok_or(io::Error::new(io::ErrorKind::InvalidInput, message))
        };
        Ok(Self {
            // curl ignores HTTP_PROXY, since a CGI program gets that variable from a request's `Proxy` header.
            http: proxy(&["http_proxy", "all_proxy", "ALL_PROXY"])?,
            https: proxy(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"])?,
            exceptions: first(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1.to_lowercase(),
        })
    }

    pub fn choose(&self, url: &Url) -> Option<&Proxy> {
        let proxy = if url.scheme() == "https" { self.https.as_ref() } else { self.http.as_ref() }?;
        let host = url.host()?.to_owned();
        let mut exceptions = self.exceptions.split([',', ' ', '\t']);
        let is_excepted = self.exceptions == "*" || exceptions.any(|exception| covers(exception, &host));
        // A grant of localhost is for this machine, and a proxy elsewhere would take it for its own.
        let is_astray = is_this_machine(&host) && !is_this_machine(&proxy.host);
        (!is_excepted && !is_astray).then_some(proxy)
    }

    /// Each proxy's credentials, as they are sent and as the environment spells them.
    pub fn credentials(&self) -> Vec<String> {
        let proxies = self.http.iter().chain(&self.https);
        proxies.flat_map(|proxy| [proxy.authorization(), proxy.credentials.clone()]).flatten().collect()
    }
}

pub fn address(host: &Host) -> Option<IpAddr> {
    match *host {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

fn is_this_machine(host: &Host) -> bool {
    let is_local = |address: IpAddr| address.is_loopback() || address.is_unspecified();
    address(host).map_or_else(|| is_localhost(&host.to_string()), |address| is_local(address.to_canonical()))
}

/// Whether an item of `no_proxy` covers `host`: a domain with those beneath it, an address, or a range of them.
fn covers(exception: &str, host: &Host) -> bool {
    if let Some(address) = address(host) {
        return exception.parse() == Ok(address)
            || exception.parse().is_ok_and(|range: IpNet| range.contains(&address));
    }
    let (name, domain) = (host.to_string(), exception.trim_matches('.'));
    let beneath = name.trim_end_matches('.').strip_suffix(domain).filter(|_| !domain.is_empty());
    beneath.is_some_and(|beneath| beneath.is_empty() || beneath.ends_with('.'))
}
