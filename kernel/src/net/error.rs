//! How a request fails.

use std::io::{self, ErrorKind};

use super::mask::Mask;
use crate::{Errno, Notice};

/// Why a request failed, or its response broke off. Secrets in any message have been masked.
#[derive(Debug, PartialEq)]
pub enum FetchError {
    /// The request is not granted. The notice has already been added to the call.
    Denied(Notice),
    /// The request is not a read, and was not approved. The notice has already been added to the call.
    Unapproved,
    /// The request cannot be written as a single valid HTTP request.
    Invalid(String),
    /// The name has no address.
    Resolve,
    /// No address took the connection.
    Connect,
    /// The host's proxy did not take the connection.
    ProxyConnect,
    /// The time ran out.
    TimedOut,
    /// The server's certificate is not trusted.
    Certificate(String),
    /// TLS failed in another way.
    Tls(String),
    /// The response is not HTTP.
    Malformed(String),
    /// The connection closed too early.
    Closed,
    /// The body cannot be decompressed.
    Encoding(String),
    /// The body to be sent cannot be read.
    Upload(Errno),
    /// Anything else that the transport reports.
    Other(String),
}

impl FetchError {
    pub(super) fn from_transport(error: &io::Error, mask: &Mask) -> Self {
        let words = mask.text(&error.to_string());
        match error.kind() {
            ErrorKind::ConnectionRefused | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
                Self::Connect
            }
            ErrorKind::TimedOut => Self::TimedOut,
            ErrorKind::PermissionDenied => Self::Certificate(words),
            ErrorKind::Unsupported => Self::Tls(words),
            ErrorKind::InvalidInput => Self::Invalid(words),
            ErrorKind::InvalidData => Self::Malformed(words),
            ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Other(words),
        }
    }
}
