//! Writes a response to the client as it comes. `fetch` has undone the server's framing, so it is framed afresh.

use hermitsh_kernel::net::{Download, FetchError, remove};

use super::request::{Terms, lists};
use super::{Connection, Failure};

impl Connection {
    /// Writes the response, and says whether the connection may carry another request.
    pub(super) async fn write_response(
        &mut self,
        terms: Terms,
        mut download: Download,
    ) -> Result<bool, Failure> {
        let has_body = terms.wants_body && !matches!(download.status, 100..200 | 204 | 304);
        let mut left = download.length().filter(|_| download.header("Transfer-Encoding").is_none());
        let is_chunked = has_body && left.is_none() && terms.is_chunking_known;
        let mut headers = std::mem::take(&mut download.headers);
        let keeps_alive = terms.keeps_alive && !lists(&headers, "Connection", "close");
        if has_body {
            remove(&mut headers, "Transfer-Encoding");
            if left.is_none() {
                remove(&mut headers, "Content-Length");
            }
        }
        if is_chunked {
            headers.push(("Transfer-Encoding".into(), "chunked".into()));
        }
        if !keeps_alive && !lists(&headers, "Connection", "close") {
            remove(&mut headers, "Connection");
            headers.push(("Connection".into(), "close".into()));
        }

        let status = format!("HTTP/1.1 {} {}", download.status, download.reason).into_bytes();
        let fields = headers.iter().map(|(name, value)| [name.as_bytes(), b": ", value].concat());
        let mut head = Vec::new();
        for line in [status].into_iter().chain(fields).chain([Vec::new()]) {
            // A transport may leave a folded header as it came.
            head.extend(
                line.iter().map(|byte| if b"\r\n".contains(byte) { &b' ' } else { byte }).chain(b"\r\n"),
            );
        }
        self.write(&head).await?;
        if !has_body {
            return Ok(keeps_alive);
        }

        loop {
            let piece = match download.next(&mut self.p).await {
                Ok(Some(piece)) => piece,
                Ok(None) => break,
                // The framing shows the client that the body is short, as the server's would have.
                Err(FetchError::Closed) if is_chunked || left.is_some() => return Ok(false),
                Err(error) => return Err(Failure::Fetch(error)),
            };
            if let Some(left) = &mut left {
                let too_long = || FetchError::Malformed("the body is longer than its Content-Length".into());
                *left = left.checked_sub(piece.len() as u64).ok_or_else(|| Failure::Fetch(too_long()))?;
            }
            if is_chunked {
                self.write(&[format!("{:x}\r\n", piece.len()).as_bytes(), &piece, b"\r\n"].concat()).await?;
            } else {
                self.write(&piece).await?;
            }
        }
        if is_chunked {
            self.write(b"0\r\n\r\n").await?;
        }
        Ok(keeps_alive && left.is_none_or(|left| left == 0))
    }
}
