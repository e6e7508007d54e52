//! curl's exit codes, and its words for them.

use std::time::Duration;

use hermitsh_kernel::net::{Download, FetchError, Url};
use hermitsh_kernel::{Args, Process};

pub const CONNECT: u8 = 7;
pub const HTTP_ERROR: u8 = 22;
pub const TIMEOUT: u8 = 28;
pub const CERTIFICATE: u8 = 60;

/// The width that curl wraps a warning to, after `Warning: `.
const WARNING_WIDTH: usize = 70;

pub struct Failure {
    pub code: u8,
    pub message: String,
    /// Trying again cannot help.
    pub is_denial: bool,
}

impl Failure {
    pub fn new(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), is_denial: false }
    }

    pub fn bad_url() -> Self {
        Self::new(3, "URL using bad/illegal format or missing URL")
    }

    pub fn write() -> Self {
        Self::new(23, "Failure writing output to destination")
    }

    pub fn read() -> Self {
        Self::new(26, "Failed to open/read local data from file/application")
    }

    /// `response` is there if the error came in its body.
    pub fn fetch(error: FetchError, url: &Url, elapsed: Duration, response: Option<&Download>) -> Self {
        let (host, port) =
            (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let (received, length) =
            response.map_or((0, None), |response| (response.received, response.length()));
        let ms = elapsed.as_millis();
        let (code, message) = match error {
            FetchError::Denied(notice) => {
                return Self { is_denial: true, ..Self::new(CONNECT, notice.to_string()) };
            }
            FetchError::Unapproved => {
                (hermitsh_kernel::UNAPPROVED.0, "The request was not approved, and was not sent".into())
            }
            FetchError::Invalid(reason) => (43, format!("The request cannot be sent: {reason}")),
            FetchError::Resolve => (6, format!("Could not resolve host: {host}")),
            FetchError::Connect => (
                CONNECT,
                format!("Failed to connect to {host} port {port} after {ms} ms: Couldn't connect to server"),
            ),
            FetchError::ProxyConnect => {
                (CONNECT, format!("Failed to connect to the host's proxy after {ms} ms"))
            }
            FetchError::TimedOut => {
                let total = length.map(|length| format!(" out of {length}")).unwrap_or_default();
                (
                    TIMEOUT,
                    format!(
                        "Operation timed out after {ms} milliseconds with {received}{total} bytes received"
                    ),
                )
            }
            FetchError::Certificate(reason) => (CERTIFICATE, format!("SSL certificate problem: {reason}")),
            FetchError::Tls(reason) => (35, format!("SSL connect error: {reason}")),
            FetchError::Malformed(reason) => (8, format!("Weird server reply: {reason}")),
            FetchError::Closed if response.is_none() => (52, "Empty reply from server".into()),
            FetchError::Closed => match length.map(|length| length.saturating_sub(received)) {
                Some(left) => (18, format!("transfer closed with {left} bytes remaining to read")),
                None => (18, "transfer closed with outstanding read data remaining".into()),
            },
            FetchError::Encoding(reason) => (61, reason),
            FetchError::Upload(_) => return Self::read(),
            FetchError::Other(reason) => {
                (56, format!("Recv failure: {}", reason.split(" (os error").next().unwrap_or_default()))
            }
        };
        Self::new(code, message)
    }

    pub async fn report(&self, p: &mut Process, args: &Args) {
        if !args.has("silent") || args.has("show-error") {
            p.warn(format!("({}) {}", self.code, self.message)).await;
        }
    }
}

/// Prints a warning, unless `-s` was given.
pub async fn warn(p: &mut Process, args: &Args, message: impl AsRef<[u8]>) {
    let mut rest = if args.has("silent") { b"" } else { message.as_ref() };
    while !rest.is_empty() {
        let blank = rest.get(..WARNING_WIDTH).map(|line| line.iter().rposition(|&byte| byte == b' '));
        let cut = blank.map_or(rest.len(), |blank| blank.map_or(WARNING_WIDTH, |at| at + 1));
        p.write_stderr(&[b"Warning: ", &rest[..cut], b"\n"].concat()).await;
        rest = &rest[cut..];
    }
}
