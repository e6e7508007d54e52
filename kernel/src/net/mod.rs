//! The network: one door, [`Process::fetch`](crate::Process::fetch), and what is checked there.
//!
//! The door follows no redirect. A command that does comes back through it, so each hop is checked, and
//! gets its secrets, as a first request would. Nothing comes back in that has not been masked.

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
    /// What carries the requests that pass.
    pub transport: Arc<dyn Transport>,
    /// Stands in for the transport's own.
    pub resolver: Option<Resolver>,
}

impl Gateway {
    /// The secret headers and the credentials of the transport's proxies.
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
