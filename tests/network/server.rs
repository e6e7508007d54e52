//! A server on loopback that writes its responses byte by byte, so that they can also be wrong.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use rcgen::{CertificateParams, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct Server {
    pub origin: String,
    pub port: u16,
    /// In PEM form, if it speaks TLS.
    pub certificate: String,
    /// Gets each request's target when its connection has ended.
    pub finished: mpsc::Receiver<String>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// Each request, as `/echo` gives it.
    seen: Mutex<Vec<String>>,
    flaky: AtomicUsize,
}

impl Server {
    pub fn http() -> Self {
        Self::start(None, String::new())
    }

    pub fn https() -> Self {
        Self::self_signed(&CertificateParams::new(["127.0.0.1".into(), "api.test".into()]).unwrap())
    }

    #[allow(deprecated, reason = "the client has ring too")]
    pub fn self_signed(fields: &CertificateParams) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = fields.self_signed(&key).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)
            .unwrap();
        Self::start(Some(Arc::new(config)), certificate.pem())
    }

    fn start(tls: Option<Arc<ServerConfig>>, certificate: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let origin = format!("{}://127.0.0.1:{port}", if tls.is_some() { "https" } else { "http" });
        let (state, (finish, finished)) = (Arc::new(State::default()), mpsc::channel());
        let shared = state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let (tls, state, finish) = (tls.clone(), shared.clone(), finish.clone());
                std::thread::spawn(move || {
                    let target = match tls {
                        Some(tls) => {
                            serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), socket), &state)
                        }
                        None => serve(socket, &state),
                    };
                    finish.send(target.unwrap_or_default())
                });
            }
        });
        Self { origin, port, certificate, finished, state }
    }

    pub fn seen(&self) -> Vec<String> {
        self.state.seen.lock().unwrap().clone()
    }
}

struct Request {
    method: String,
    target: String,
    /// In lower case and in order of name, since clients differ in both.
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

pub fn line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    reader.read_until(b'\n', &mut line)?;
    Ok(String::from_utf8_lossy(&line).trim_end().into())
}

impl Request {
    fn read(reader: &mut BufReader<impl Read + Write>) -> io::Result<Self> {
        let start = line(reader)?;
        let [method, target, _] = start.split(' ').collect::<Vec<_>>()[..] else {
            return Err(io::Error::other(start));
        };
        let mut request =
            Self { method: method.into(), target: target.into(), headers: Vec::new(), body: Vec::new() };
        while let Some((name, value)) = line(reader)?.split_once(':') {
            request.headers.push((name.to_lowercase(), value.trim().into()));
        }
        if let Some(status) = request.early_answer() {
            let head = format!("HTTP/1.1 {status} Early\r\nContent-Length: 6\r\n\r\nearly\n");
            reader.get_mut().write_all(head.as_bytes())?;
            if status != "200" {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
        } else if request.header("expect").is_some() && request.target != "/deaf" {
            reader.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        request.headers.retain(|(name, _)| !matches!(name.as_str(), "expect" | "connection"));
        request.headers.sort_by(|one, other| one.0.cmp(&other.0));
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        if request.target == "/mirror" {
            write!(reader.get_mut(), "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n")?;
            // It sends each piece back before it reads the next, until the client hangs up.
            while let piece @ [_, ..] = &reader.fill_buf()?.to_vec()[..] {
                reader.consume(piece.len());
                reader.get_mut().write_all(piece)?;
            }
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        reader.take(length).read_to_end(&mut request.body)?;
        while request.header("transfer-encoding").is_some() {
            let size = u64::from_str_radix(&line(reader)?, 16).map_err(io::Error::other)?;
            reader.take(size).read_to_end(&mut request.body)?;
            line(reader)?;
            if size == 0 {
                break;
            }
        }
        Ok(request)
    }

    /// The status that `/early/STATUS` answers before it reads a body. Only a request that expects gets a 417.
    fn early_answer(&self) -> Option<&str> {
        self.target
            .strip_prefix("/early/")
            .filter(|&status| status != "417" || self.header("expect").is_some())
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|header| header.1.as_str())
    }

    fn echo(&self) -> Vec<u8> {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        [format!("{} {}\n{headers}\n", self.method, self.target).as_bytes(), &self.body].concat()
    }
}

fn serve(stream: impl Read + Write, state: &State) -> io::Result<String> {
    let mut reader = BufReader::new(stream);
    let request = Request::read(&mut reader)?;
    state.seen.lock().unwrap().push(String::from_utf8_lossy(&request.echo()).into());
    // A client may hang up at any time.
    let _ = answer(reader.get_mut(), &request, state).and_then(|()| reader.get_mut().flush());
    Ok(request.target)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn answer(stream: &mut (impl Read + Write), request: &Request, state: &State) -> io::Result<()> {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let (route, rest) = path[1..].split_once('/').unwrap_or((&path[1..], ""));
    let head = |status: &str, headers: &str, length: usize| {
        format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {length}\r\nConnection: close\r\n\r\n")
    };
    let mut reply = |status: &str, headers: &str, body: &[u8]| {
        let shown = if request.method == "HEAD" { b"" } else { body };
        stream.write_all(&[head(status, headers, body.len()).as_bytes(), shown].concat())
    };
    let authorization = request.header("authorization").unwrap_or_default();
    match route {
        "hello" | "" => {
            reply("200 OK", "Content-Type: text/plain\r\nX-Two: a\r\nETag: \"1\"\r\nX-Two: b\r\n", b"hello\n")
        }
        "json" => reply("200 OK", "Content-Type: application/json\r\n", br#"{"items":[{"id":1},{"id":2}]}"#),
        "bytes" => reply("200 OK", "", &(0..=255).collect::<Vec<u8>>()),
        "empty" => reply("200 OK", "", b""),
        "echo" => reply("200 OK", "", &request.echo()),
        "untidy" => stream.write_all(&crate::untidy::response(rest)),
        "early" if rest == "200" => Ok(()),
        "body" | "deaf" | "early" => reply("200 OK", "", &request.body),
        "reflect" => reply(&format!("200 {authorization}"), &format!("X-Seen: {authorization}\r\n"), b""),
        "gzip" => reply("200 OK", "Content-Encoding: gzip\r\n", &gzip(&request.echo())),
        "deflate" => reply("200 OK", "Content-Encoding: deflate\r\n", &deflate(b"deflated\n")),
        "encoded" => reply("200 OK", &format!("Content-Encoding: {rest}\r\n"), b"this is not compressed"),
        "status" => reply(&format!("{rest} Reason"), "", format!("status {rest}\n").as_bytes()),
        "redirect" => reply(&format!("{rest} Moved"), &format!("Location: {query}\r\n"), b"moved\n"),
        "loop" => reply("302 Found", "Location: /loop\r\n", b""),
        "named" => {
            reply("200 OK", &format!("Content-Disposition: attachment; filename=\"{query}\"\r\n"), b"named\n")
        }
        "cookie" => {
            let set: String = query
                .split('&')
                .map(|cookie| format!("Set-Cookie: {}\r\n", cookie.replace('+', " ")))
                .collect();
            reply("302 Found", &(set + "Location: /echo\r\n"), b"")
        }
        "flaky" if state.flaky.fetch_add(1, Relaxed).is_multiple_of(2) => reply("503 Busy", "", b"busy\n"),
        "flaky" => reply("200 OK", "", b"done\n"),
        "range" => {
            let from =
                request.header("range").and_then(|range| range[6..].split('-').next()?.parse::<usize>().ok());
            match from {
                Some(10..) => reply("416 Too Far", "", b""),
                Some(from) => reply(
                    "206 Part",
                    &format!("Content-Range: bytes {from}-9/10\r\n"),
                    &b"0123456789"[from..],
                ),
                None => reply("200 OK", "", b"0123456789"),
            }
        }
        "dated" if request.header("if-modified-since") == Some("Mon, 04 Mar 2024 05:06:07 GMT") => {
            reply("304 Not Modified", "", b"")
        }
        "dated" => reply("200 OK", "Last-Modified: Mon, 04 Mar 2024 05:06:07 GMT\r\n", b"dated\n"),
        "misranged" => reply("206 Part", "Content-Range: bytes 0-9/10\r\n", b"0123456789"),
        "locked" if authorization.is_empty() => {
            reply("401 Who", &format!("WWW-Authenticate: {rest} realm=x\r\n"), b"")
        }
        "locked" => reply("200 OK", "", &request.echo()),
        "chunked" | "broken" => {
            stream
                .write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")?;
            request
                .echo()
                .into_iter()
                .try_for_each(|byte| stream.write_all(&[b'1', b'\r', b'\n', byte, b'\r', b'\n']))?;
            stream.write_all(if route == "chunked" { b"0\r\n\r\n" } else { b"" })
        }
        "old" => stream.write_all(b"HTTP/1.0 200 OK\r\n\r\nuntil the end\n"),
        "short" => stream.write_all((head("200 OK", "", 10) + "four").as_bytes()),
        "silent" => Ok(()),
        "stall" => {
            stream.write_all(
                if rest == "body" { head("200 OK", "", 10) + "one\n" } else { String::new() }.as_bytes(),
            )?;
            stream.read(&mut [0]).map(drop)
        }
        "megabytes" => {
            let (count, block) = (rest.parse().unwrap(), vec![b'\n'; 1_000_000]);
            stream.write_all(head("200 OK", "", count * block.len()).as_bytes())?;
            (0..count).try_for_each(|_| stream.write_all(&block))
        }
        _ => reply("404 Not Found", "", b"not found\n"),
    }
}
