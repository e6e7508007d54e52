//! Reads a client's request. Its body is kept whole, so that the last `send` is the one that learns the outcome.

use hermitsh_kernel::Charge;
use hermitsh_kernel::net::{Fetch, FetchError, Header, Upload, Url, remove, values};
use httparse::Status;

use super::{Connection, Failure};

/// The most that a head, or a line around a chunk, may hold.
const LONGEST_HEAD: usize = 256 << 10;
const MOST_HEADERS: usize = 1024;

const NOT_HTTP: Failure = Failure::Unsupported("a protocol other than HTTP/1");

pub struct Request {
    method: String,
    url: Url,
    headers: Vec<Header>,
    is_chunking_known: bool,
    body: Vec<u8>,
    charge: Charge,
}

/// What a request decides about its response.
pub struct Terms {
    pub wants_body: bool,
    pub is_chunking_known: bool,
    pub keeps_alive: bool,
}

/// Whether a header that is a list has `word` in it.
pub fn lists(headers: &[Header], name: &str, word: &str) -> bool {
    let mut words = values(headers, name).flat_map(|value| value.split(|&byte| byte == b','));
    words.any(|found| found.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

fn invalid(reason: &str) -> Failure {
    Failure::Fetch(FetchError::Invalid(reason.into()))
}

impl Request {
    pub fn to_fetch(&self) -> Fetch<'_> {
        Fetch {
            method: &self.method,
            url: &self.url,
            headers: self.headers.clone(),
            upload: (!self.body.is_empty()).then_some(Upload::Bytes(&self.body)),
            decode: false,
            connect_timeout: None,
            deadline: None,
        }
    }

    pub fn into_terms(self) -> Terms {
        Terms {
            wants_body: self.method != "HEAD",
            is_chunking_known: self.is_chunking_known,
            keeps_alive: self.is_chunking_known && !lists(&self.headers, "Connection", "close"),
        }
    }
}

impl Connection {
    pub(super) async fn read_request(&mut self) -> Result<Request, Failure> {
        let mut request = loop {
            self.p.work(self.input.buffered().len() / 64).await;
            match self.parse_head()? {
                Some(request) => break request,
                None if self.input.buffered().len() > LONGEST_HEAD => {
                    return Err(invalid("its head is too long"));
                }
                None => self.fill().await?,
            }
        };
        if lists(&request.headers, "Expect", "100-continue") {
            remove(&mut request.headers, "Expect");
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n").await?;
        }
        let length = values(&request.headers, "Content-Length").next();
        let length = length.map(|text| str::from_utf8(text).ok()?.parse().ok());
        if lists(&request.headers, "Transfer-Encoding", "chunked") {
            self.read_chunks(&mut request).await?;
        } else if let Some(length) = length {
            let length = length.ok_or_else(|| invalid("Content-Length is not a number"))?;
            self.read_body(&mut request, length).await?;
        }
        Ok(request)
    }

    /// Takes a head from the input, if all of one has come.
    fn parse_head(&mut self) -> Result<Option<Request>, Failure> {
        let mut fields = vec![httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut head = httparse::Request::new(&mut fields);
        let size = match head.parse(self.input.buffered()) {
            Ok(Status::Complete(size)) => size,
            Ok(Status::Partial) => return Ok(None),
            Err(error) if head.version.is_some() => return Err(invalid(&error.to_string())),
            Err(_) => return Err(NOT_HTTP),
        };
        let headers: Vec<Header> =
            head.headers.iter().map(|field| (field.name.into(), field.value.into())).collect();
        let (method, target) = (head.method.unwrap_or_default(), head.path.unwrap_or_default());
        if !target.starts_with('/') {
            return Err(Failure::Unsupported("a proxy that the script chooses"));
        } else if values(&headers, "Upgrade").next().is_some() {
            return Err(Failure::Unsupported("a WebSocket or another upgraded connection"));
        }
        let url = self.url(target, &headers).ok_or_else(|| invalid("its URL is not valid"))?;
        let mut charge = self.p.meter().charge();
        // The headers are copied for `fetch`.
        charge.set(2 * (size + size_of_val(&headers[..])))?;
        let is_chunking_known = head.version == Some(1);
        let request =
            Request { method: method.into(), url, headers, is_chunking_known, body: Vec::new(), charge };
        self.input.consume(size);
        Ok(Some(request))
    }

    /// The URL of `target` on the host that was connected to. `Host` only chooses among that host's own names.
    fn url(&self, target: &str, headers: &[Header]) -> Option<Url> {
        let written = values(headers, "Host").next().and_then(|host| host.split(|&byte| byte == b':').next());
        let mut names = self.to.names.iter();
        let named = names
            .find(|name| written.is_some_and(|host| host.eq_ignore_ascii_case(name.to_string().as_bytes())));
        let scheme = if self.is_secure { "https" } else { "http" };
        Url::parse(&format!("{scheme}://{}:{}{target}", named.or(self.to.names.first())?, self.to.port)).ok()
    }

    pub(super) async fn read_line(&mut self) -> Result<Vec<u8>, Failure> {
        loop {
            self.p.work(1 + self.input.buffered().len().min(LONGEST_HEAD) / 1024).await;
            match self.input.buffered().iter().position(|&byte| byte == b'\n') {
                Some(end) => return Ok(self.input.consume(end + 1).to_vec()),
                None if self.input.buffered().len() > LONGEST_HEAD => return Err(NOT_HTTP),
                None => self.fill().await?,
            }
        }
    }

    /// Adds the next `length` bytes to the body.
    async fn read_body(&mut self, request: &mut Request, mut length: u64) -> Result<(), Failure> {
        while length > 0 {
            if self.input.buffered().is_empty() {
                self.fill().await?;
            }
            let piece = self.input.consume(length.try_into().unwrap_or(usize::MAX));
            request.charge.make_room(&mut request.body, piece.len())?;
            request.body.extend_from_slice(piece);
            length -= piece.len() as u64;
        }
        Ok(())
    }

    async fn read_chunks(&mut self, request: &mut Request) -> Result<(), Failure> {
        loop {
            let Ok(Status::Complete((_, length))) = httparse::parse_chunk_size(&self.read_line().await?)
            else {
                return Err(invalid("the size of a chunk is not valid"));
            };
            self.read_body(request, length).await?;
            match (self.read_line().await? == b"\r\n", length) {
                (true, 0) => return Ok(()),
                (true, _) => {}
                (false, 0) => return Err(Failure::Unsupported("a trailer after a request's body")),
                (false, _) => return Err(invalid("a chunk is longer than its size")),
            }
        }
    }
}
