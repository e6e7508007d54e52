//! The network. Every request goes through [`Process::fetch`](crate::Process::fetch), which makes all the checks.
//!
//! `fetch` follows no redirect. A command that does calls it again, so each hop is checked and gets its secrets as a
//! first request would. Everything that comes back is masked.

mod address;
mod decode;
mod download;
mod error;
mod fetch;
mod mask;
mod prefix;
mod rules;
mod transport;
mod upload;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

pub use address::is_localhost;
pub use download::Download;
pub use error::FetchError;
pub use fetch::{Fetch, expiry};
pub use mask::{Mask, Tail};
pub use rules::Rules;
pub use transport::{Body, Header, Request, Response, Transport};
pub use upload::Upload;
pub use url::{Host, ParseError, Position, Url};

use crate::BoxFuture;

/// Looks up a host's name.
pub type Resolver = Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

/// A sandbox's network.
pub struct Gateway {
    /// What is granted.
    pub rules: Rules,
    /// The HTTP client that sends the requests which pass the rules.
    pub transport: Arc<dyn Transport>,
    /// A resolver to use instead of the transport's own.
    pub resolver: Option<Resolver>,
}

impl Gateway {
    /// A mask for the secret headers and for the credentials of the transport's proxies.
    pub fn all_secrets(&self) -> Mask {
        let mut mask = Mask::clone(&self.rules.mask);
        self.transport.proxy_credentials().iter().for_each(|secret| mask.add(secret));
        mask
    }
}

/// The values of the headers with this name.
pub fn values<'a>(headers: &'a [Header], name: &'a str) -> impl DoubleEndedIterator<Item = &'a [u8]> {
    headers.iter().filter(move |header| header.0.eq_ignore_ascii_case(name)).map(|header| &header.1[..])
}

/// Removes the headers with this name.
pub fn remove(headers: &mut Vec<Header>, name: &str) {
    headers.retain(|header| !header.0.eq_ignore_ascii_case(name));
}

/// Whether `text` can be a method or the name of a header.
fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Whether `value` stays inside one header.
fn is_field_value(value: &[u8]) -> bool {
    value.iter().all(|&byte| byte == b'\t' || !byte.is_ascii_control())
}
