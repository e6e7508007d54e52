//! One try at one URL: its requests, redirects and body.

use std::time::Duration;

use bstr::ByteSlice;
use hermitsh_kernel::net::{Download, Fetch, FetchError, Header, Position, Upload, values};
use hermitsh_kernel::{Kind, Notice, NoticeKind, Process};

use super::config::{Config, OnHttpError};
use super::cookies::Jar;
use super::failure::{CERTIFICATE, Failure, HTTP_ERROR, warn};
use super::request::{Request, Sends};
use crate::net::sink::Sink;
use crate::net::web;

/// What lasts from one URL to the next.
pub struct Session<'a> {
    pub config: &'a Config,
    pub jar: Jar,
    /// The file of `-D`.
    pub header_dump: Option<Sink>,
}

/// What happened, as `-w` and `--retry` need to know it.
pub struct Transfer<'a> {
    pub request: Request<'a>,
    pub response: Option<Download>,
    pub output: Sink,
    /// With `-J`, the directory for a file that the server names.
    pub named_in: Option<Vec<u8>>,
    pub redirects: u64,
    pub header_bytes: usize,
    pub request_bytes: usize,
    /// These three are monotonic times.
    pub started: Duration,
    pub redirected: Duration,
    pub answered: Duration,
}

fn block(lines: impl Iterator<Item = Vec<u8>>, mark: &str) -> Vec<u8> {
    lines.chain([Vec::new()]).flat_map(|line| [mark.as_bytes(), &line, b"\r\n"].concat()).collect()
}

impl<'a> Transfer<'a> {
    pub fn new(p: &Process, request: Request<'a>, output: Sink, named_in: Option<Vec<u8>>) -> Self {
        let now = p.monotonic();
        let (redirects, header_bytes, request_bytes) = (0, 0, 0);
        let (started, redirected, answered) = (now, now, now);
        Self {
            request,
            response: None,
            output,
            named_in,
            redirects,
            header_bytes,
            request_bytes,
            started,
            redirected,
            answered,
        }
    }

    pub fn status(&self) -> u16 {
        self.response.as_ref().map_or(0, |response| response.status)
    }

    pub async fn run(&mut self, p: &mut Process, session: &mut Session<'_>) -> Result<(), Failure> {
        let config = session.config;
        loop {
            let (response, expected) = self.ask(p, session).await?;
            let can_repeat = !matches!(self.request.sends, Sends::File(b"-" | b"."));
            let repeats = response.status == 417 && expected && self.request.may_expect && can_repeat;
            self.answered = p.monotonic();
            let target = web::redirect(&response, &self.request.url).zip(config.most_redirects);
            let head = block(web::head_lines(&response), "");
            if config.args.has("verbose") {
                p.write_stderr(&block(web::head_lines(&response), "< ")).await;
            }
            let stored = session.jar.store(p, &self.request.url, &response.headers);
            stored.map_err(|_| Failure::new(27, "Out of memory"))?;
            self.response = Some(response);
            if target.is_none() {
                self.take_offered_name(p, config).await?;
            }
            self.show_head(p, session, &head).await?;
            if repeats {
                self.request.may_expect = false;
                continue;
            }
            let Some((target, most)) = target else { return self.receive(p, config).await };
            if self.redirects == most {
                return Err(Failure::new(47, format!("Maximum ({most}) redirects followed")));
            }
            self.request.redirect(self.status(), target.map_err(|_| Failure::bad_url())?);
            (self.redirects, self.redirected) = (self.redirects + 1, p.monotonic());
        }
    }

    async fn upload(&self, p: &Process) -> Result<Option<Upload<'a>>, Failure> {
        Ok(match self.request.sends {
            Sends::Nothing => None,
            Sends::Data(bytes) => Some(Upload::Bytes(bytes)),
            Sends::File(b"-" | b".") if self.redirects > 0 => {
                return Err(Failure::new(65, "necessary data rewind wasn't possible"));
            }
            Sends::File(b"-" | b".") => Some(Upload::Stream(p.stdin().map_err(|_| Failure::read())?, None)),
            Sends::File(path) => {
                let input = p.open_input(path).await.map_err(|_| Failure::read())?;
                let length = match p.stat(path).await {
                    Ok(metadata) if metadata.kind == Kind::File => input.descriptor().length(p).await.ok(),
                    _ => None,
                };
                Some(Upload::Stream(input, length))
            }
        })
    }

    /// Gives the response, and whether the request had `Expect`.
    async fn ask(&mut self, p: &mut Process, session: &Session<'_>) -> Result<(Download, bool), Failure> {
        let (config, scheme) = (session.config, self.request.url.scheme());
        if !web::is_http(&self.request.url) {
            let notice =
                Notice::new(NoticeKind::Unsupported, format!("curl: {scheme} URLs are not supported"));
            p.notice(notice.with_hint("only http and https are"));
        }
        if !web::is_http(&self.request.url)
            || !config.allows_scheme("proto", scheme)
            || self.redirects > 0 && !config.allows_scheme("proto-redir", scheme)
        {
            return Err(Failure::new(
                1,
                format!("Protocol \"{scheme}\" not supported or disabled in libcurl"),
            ));
        }
        let upload = self.upload(p).await?;
        let (method, headers) = (self.request.method(), self.request.headers(&session.jar, upload.as_ref()));
        let lines = self.request_lines(&method, &headers, upload.as_ref());
        self.request_bytes += lines.iter().map(|line| line.len() + 2).sum::<usize>() + 2;
        if config.args.has("verbose") {
            p.write_stderr(&block(lines.into_iter(), "> ")).await;
        }
        let expects = values(&headers, "Expect").next().is_some();
        let fetch = Fetch {
            method: &method,
            url: &self.request.url,
            headers,
            upload,
            decode: config.args.has("compressed"),
            connect_timeout: config.connect_timeout,
            deadline: config.max_time.map(|time| self.started.saturating_add(time)),
        };
        let result = p.fetch(fetch).await.map_err(|error| self.failure(p, error, None));
        if config.args.has("insecure") && result.as_ref().is_err_and(|failure| failure.code == CERTIFICATE) {
            web::refuse_insecure(p, "-k");
        }
        result.map(|response| (response, expects))
    }

    /// The request as `-v` shows it. Secret headers are added later, beyond the sandbox.
    fn request_lines(&self, method: &str, headers: &[Header], upload: Option<&Upload>) -> Vec<Vec<u8>> {
        let url = &self.request.url;
        let lacks = |name| values(headers, name).next().is_none();
        let start = format!("{method} {} HTTP/1.1", &url[Position::BeforePath..Position::AfterQuery]);
        let host =
            lacks("Host").then(|| format!("Host: {}", &url[Position::BeforeHost..Position::AfterPort]));
        let framing =
            upload.filter(|_| lacks("Content-Length") && lacks("Transfer-Encoding")).map(|upload| {
                upload
                    .length()
                    .map_or("Transfer-Encoding: chunked".into(), |length| format!("Content-Length: {length}"))
            });
        let first = [start].into_iter().chain(host).map(Vec::from);
        let (last, others): (Vec<_>, Vec<_>) = headers.iter().partition(|header| header.0 == "Expect");
        let lines = first.chain(others.into_iter().map(web::header_line)).chain(framing.map(Vec::from));
        lines.chain(last.into_iter().map(web::header_line)).collect()
    }

    fn failure(&self, p: &Process, error: FetchError, response: Option<&Download>) -> Failure {
        Failure::fetch(error, &self.request.url, p.monotonic().saturating_sub(self.started), response)
    }

    /// A server may choose a name, but not that of a file that exists.
    async fn take_offered_name(&mut self, p: &mut Process, config: &Config) -> Result<(), Failure> {
        let offered = self.response.as_ref().and_then(web::offered_name).filter(|_| !self.output.is_open());
        let Some((directory, name)) = self.named_in.as_ref().zip(offered) else { return Ok(()) };
        let path = [directory, name].concat();
        if p.lstat(&path).await.is_ok() {
            warn(p, &config.args, format!("Failed to open the file {}: File exists", path.as_bstr())).await;
            return Err(Failure::new(23, "Failed writing header"));
        }
        self.output.path = Some(path);
        Ok(())
    }

    async fn show_head(
        &mut self,
        p: &mut Process,
        session: &mut Session<'_>,
        head: &[u8],
    ) -> Result<(), Failure> {
        self.header_bytes += head.len();
        if let Some(dump) = &mut session.header_dump {
            dump.write(p, head).await.map_err(|_| Failure::write())?;
        }
        let config = session.config;
        if config.args.has("include") || config.args.has("head") {
            self.write(p, config, head).await
        } else {
            Ok(())
        }
    }

    async fn write(&mut self, p: &mut Process, config: &Config, bytes: &[u8]) -> Result<(), Failure> {
        if let Err(errno) = self.output.open(p).await {
            let path = self.output.path.as_deref().unwrap_or_default().as_bstr();
            warn(p, &config.args, format!("Failed to open the file {path}: {errno}")).await;
        }
        self.output.write(p, bytes).await.map_err(|_| Failure::write())
    }

    async fn receive(&mut self, p: &mut Process, config: &Config) -> Result<(), Failure> {
        let status = self.status();
        let http_error = || Failure::new(HTTP_ERROR, format!("The requested URL returned error: {status}"));
        match status {
            // The file is complete already.
            416 if self.request.offset > 0 => return Ok(()),
            400.. if config.on_http_error == OnHttpError::Fail => return Err(http_error()),
            _ if self.request.offset > 0
                && self.response.as_ref().and_then(web::range_start) != Some(self.request.offset) =>
            {
                return Err(Failure::new(
                    33,
                    "HTTP server doesn't seem to support byte ranges. Cannot resume.",
                ));
            }
            _ => {}
        }
        let length = self.response.as_ref().and_then(Download::length);
        if length.zip(config.max_size).is_some_and(|(length, most)| length > most) {
            return Err(Failure::new(63, "Maximum file size exceeded"));
        }
        while let Some(response) = self.response.as_mut().filter(|_| !config.args.has("head")) {
            let piece = response.next(p).await;
            let Some(piece) = piece.map_err(|error| self.failure(p, error, self.response.as_ref()))? else {
                break;
            };
            self.write(p, config, &piece).await?;
        }
        // An empty body still makes its file.
        if status != 304 {
            self.write(p, config, b"").await?;
        }
        if status >= 400 && config.on_http_error == OnHttpError::FailWithBody {
            Err(http_error())
        } else {
            Ok(())
        }
    }
}
