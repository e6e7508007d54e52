//! `wget`: download URLs to files, with the exit codes of GNU Wget.

use std::time::Duration;

use bstr::ByteSlice;
use futures_lite::future::or;
use hermitsh_kernel::net::{Download, Fetch, FetchError, Header, Upload, Url, remove, values};
use hermitsh_kernel::{Args, Contents, Errno, Error, Opt, Process, Result, Spec, Status, path};
use percent_encoding::percent_decode_str;

use super::sink::Sink;
use super::web;
use crate::common::time;

const ONE_AT_A_TIME: &str = "fetch each URL by name";

pub const SPEC: Spec = Spec::new("wget", "download URLs, over HTTP or HTTPS")
    .operands("URL...")
    .version("GNU Wget 1.21.3\nThis is hermitsh's implementation of part of it.")
    .statuses(2, 1)
    .notes("The network is off unless the host has granted it. What is not granted fails with status 4.")
    .options(&[
        Opt::value("O", "output-document", "FILE", "write everything to FILE; - is standard output"),
        Opt::value("P", "directory-prefix", "DIR", "save files in DIR"),
        Opt::value("i", "input-file", "FILE", "fetch the URLs in FILE too"),
        Opt::flag("q", "quiet", "print nothing"),
        Opt::flag("", "no-verbose", "print a line for each URL (the default); also -nv"),
        Opt::flag("", "no-clobber", "skip files that exist; also -nc"),
        Opt::value("n", "", "v|c", "-nv or -nc"),
        Opt::flag("S", "server-response", "print the headers of responses"),
        Opt::flag("", "spider", "only check that the URLs are there"),
        Opt::flag("", "content-on-error", "save the body of an HTTP error"),
        Opt::value("", "header", "LINE", "send a header"),
        Opt::value("U", "user-agent", "NAME", "set User-Agent"),
        Opt::value("", "user", "USER", "answer a challenge with Basic credentials").aliases(&["http-user"]),
        Opt::value("", "password", "PASSWORD", "with this password").aliases(&["http-password"]),
        Opt::flag("", "auth-no-challenge", "send them before the server asks"),
        Opt::value("", "method", "METHOD", "use this method"),
        Opt::value("", "post-data", "DATA", "send this body, by POST unless --method")
            .aliases(&["body-data"]),
        Opt::value("", "post-file", "FILE", "send this file, likewise").aliases(&["body-file"]),
        Opt::value("", "max-redirect", "NUM", "follow at most NUM redirects (default 20)"),
        Opt::value("T", "timeout", "SECONDS", "wait this long for each thing that the server does"),
        Opt::value(
            "t",
            "tries",
            "NUM",
            "try NUM times after a timeout or no reply (default 20; 0 is always)",
        ),
        Opt::flag("", "no-check-certificate", "refused if a certificate turns out not to be trusted"),
        Opt::refused("", "show-progress", "leave it out").aliases(&["progress"]),
        Opt::refused("r", "recursive", ONE_AT_A_TIME),
        Opt::refused("m", "mirror", ONE_AT_A_TIME),
        Opt::refused("p", "page-requisites", ONE_AT_A_TIME),
        Opt::refused("c", "continue", "use curl -C - -O"),
        Opt::refused("N", "timestamping", ""),
        Opt::refused("", "content-disposition", "use curl -OJ"),
    ]);

const FILE_ERROR: u8 = 3;
const NETWORK_ERROR: u8 = 4;
const UNTRUSTED: u8 = 5;
const SERVER_ERROR: u8 = 8;

/// A status and its reason.
type Failure = (u8, String);

struct Wget<'a> {
    args: &'a Args,
    body: Option<&'a [u8]>,
    timeout: Option<Duration>,
    tries: u64,
    most_redirects: u64,
    keeps_files: bool,
    /// The file of `-O`.
    document: Option<Sink>,
    /// The origins that have asked for credentials. No other is sent any.
    challengers: Vec<String>,
}

fn network_failure(error: FetchError, url: &Url) -> Failure {
    let host = url.host_str().unwrap_or_default();
    match error {
        FetchError::Denied(notice) => (NETWORK_ERROR, format!("wget: {notice}")),
        FetchError::Unapproved => {
            (hermitsh_kernel::UNAPPROVED.0, "wget: the request was not approved, and was not sent".into())
        }
        FetchError::Resolve => (NETWORK_ERROR, format!("wget: unable to resolve host address ‘{host}’")),
        FetchError::Connect => (NETWORK_ERROR, "failed: Connection refused.".into()),
        FetchError::ProxyConnect => (NETWORK_ERROR, "failed: the host's proxy cannot be reached.".into()),
        FetchError::TimedOut => (NETWORK_ERROR, "failed: Connection timed out.".into()),
        FetchError::Closed => (NETWORK_ERROR, "Connection closed before all the data was received.".into()),
        FetchError::Certificate(reason) => {
            (UNTRUSTED, format!("ERROR: cannot verify {host}'s certificate: {reason}"))
        }
        FetchError::Invalid(reason) => (2, format!("wget: {reason}")),
        FetchError::Upload(errno) => (FILE_ERROR, format!("wget: {errno}")),
        FetchError::Tls(reason)
        | FetchError::Malformed(reason)
        | FetchError::Encoding(reason)
        | FetchError::Other(reason) => (NETWORK_ERROR, format!("Read error ({reason}).")),
    }
}

async fn read(p: &mut Process, path: Option<&[u8]>) -> Result<Option<Contents>> {
    let Some(path) = path else { return Ok(None) };
    p.read_file(path).await.map(Some).map_err(|errno| Error::about(path, errno).with_status(FILE_ERROR))
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(other) = args.values("n").find(|letter| !matches!(*letter, b"v" | b"c")) {
        return Err(Error::unsupported(format_args!("option '-n{}'", other.as_bstr())));
    }
    if args.operands.is_empty() && !args.has("input-file") {
        return Err(Error::usage("missing URL").with_status(1));
    }
    let (list, posted) = (read(p, args.value("input-file")).await?, read(p, args.value("post-file")).await?);
    let invalid = |text: &[u8]| Error::usage(format!("--timeout: Invalid time period ‘{}’", text.as_bstr()));
    let timeout =
        args.value("timeout").map(|text| web::seconds(text).ok_or_else(|| invalid(text))).transpose()?;
    let mut wget = Wget {
        args: &args,
        body: posted.as_ref().map(|contents| &contents[..]).or(args.value("post-data")),
        timeout: timeout.filter(|time| !time.is_zero()),
        tries: args.number("tries", "number")?.unwrap_or(20),
        most_redirects: args.number("max-redirect", "number")?.unwrap_or(20),
        keeps_files: args.has("no-clobber") || args.values("n").any(|letter| letter == b"c"),
        document: args.value("output-document").map(Sink::new),
        challengers: Vec::new(),
    };
    if let (Some(document), Some(name)) = (&mut wget.document, args.value("output-document")) {
        if wget.keeps_files && p.stat(name).await.is_ok() {
            return Ok(Status::FAILURE);
        }
        document.open(p).await.map_err(|errno| Error::about(name, errno))?;
    }
    let mut listed = list.as_ref().map_or(&b""[..], |list| list).split_str("\n").map(<[u8]>::trim_ascii);
    let mut operands = args.operands.iter().map(Vec::as_slice);
    let mut worst = None;
    while let Some(url) = operands.next().or_else(|| listed.find(|line| !line.is_empty())) {
        p.work(url.len()).await;
        if let Err((status, reason)) = wget.download(p, url).await {
            wget.log(p, &reason).await;
            if status == UNTRUSTED && args.has("no-check-certificate") {
                web::refuse_insecure(p, "--no-check-certificate");
            }
            // The lower of two statuses is the graver.
            worst = Some(status.min(worst.unwrap_or(status)));
        }
    }
    Ok(Status(worst.unwrap_or(0)))
}

fn stamp(p: &Process) -> String {
    time::format(p, p.now(), &p.time_zone(), b"%F %T").unwrap_or_default().as_bstr().to_string()
}

impl Wget<'_> {
    async fn log(&self, p: &mut Process, line: &str) {
        if !self.args.has("quiet") {
            p.write_stderr(format!("{line}\n").as_bytes()).await;
        }
    }

    async fn download(&mut self, p: &mut Process, text: &[u8]) -> Result<(), Failure> {
        let url = web::parse_url(text)
            .map_err(|error| (1, format!("{}: Invalid URL: {error}.", text.as_bstr())))?;
        if !web::is_http(&url) {
            return Err((1, format!("{url}: Unsupported scheme ‘{}’.", url.scheme())));
        }
        let Some(mut own) = self.file_for(p, &url).await else { return Ok(()) };
        let (url, mut response) = self.follow(p, url).await?;
        let outcome = format!("{} {}", response.status, response.reason);
        let result = match response.status {
            ..300 => Ok(()),
            401 => Err((6, "Username/Password Authentication Failed.".into())),
            status => {
                Err((SERVER_ERROR, format!("{url}:\n{} ERROR {status}: {}.", stamp(p), response.reason)))
            }
        };
        if self.args.has("spider") || (result.is_err() && !self.args.has("content-on-error")) {
            result?;
            self.log(p, &format!("{} URL: {url} {outcome}", stamp(p))).await;
            return Ok(());
        }
        let sink = self.document.as_mut().unwrap_or(&mut own);
        let name = sink.path.as_deref().unwrap_or(b"-").as_bstr().to_string();
        let unwritable = |errno: Errno| (FILE_ERROR, format!("{name}: {errno}"));
        if let Some(directory) = self.args.value("directory-prefix") {
            p.fs().mkdir_all(directory).await.map_err(unwritable)?;
        }
        sink.open(p).await.map_err(unwritable)?;
        loop {
            response.deadline = self.timeout.map(|time| p.monotonic().saturating_add(time));
            let piece = response.next(p).await;
            let Some(piece) = piece.map_err(|error| network_failure(error, &url))? else { break };
            sink.write(p, &piece).await.map_err(unwritable)?;
        }
        result?;
        let length = response.length().map(|length| format!("/{length}")).unwrap_or_default();
        self.log(p, &format!("{} URL:{url} [{}{length}] -> \"{name}\" [1]", stamp(p), response.received))
            .await;
        Ok(())
    }

    /// The URL's own name, with `.1` and so on if that is taken. `None` if `-nc` finds it taken.
    async fn file_for(&self, p: &Process, url: &Url) -> Option<Sink> {
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let name = format!("{}{query}", web::file_name(url).unwrap_or("index.html"));
        let name = percent_decode_str(&name).collect::<Vec<u8>>().replace("/", "%2F").replace("\0", "%00");
        let wanted = self
            .args
            .value("directory-prefix")
            .map_or(name.clone(), |directory| path::join(directory, &name));
        let (mut free, mut count) = (wanted.clone(), 0_u64);
        while self.document.is_none() && p.lstat(&free).await.is_ok() {
            if self.keeps_files {
                return None;
            }
            count += 1;
            free = [&wanted[..], format!(".{count}").as_bytes()].concat();
        }
        let mut sink = Sink::new(b"-");
        sink.path = Some(free);
        Some(sink)
    }

    fn headers(&self, first: &Url, url: &Url, has_body: bool) -> Vec<Header> {
        let args = self.args;
        let user =
            args.value("user").map(|user| [user, b":", args.value("password").unwrap_or_default()].concat());
        let may_tell =
            args.has("auth-no-challenge") || self.challengers.contains(&url.origin().ascii_serialization());
        let user = web::credentials(first).or(user).filter(|_| may_tell);
        let own = [
            ("User-Agent", Some(args.value("user-agent").unwrap_or(b"Wget/1.21.3").into())),
            ("Accept", Some("*/*".into())),
            ("Accept-Encoding", Some("identity".into())),
            ("Authorization", user.map(|user| web::basic(&user))),
            ("Content-Type", has_body.then(|| "application/x-www-form-urlencoded".into())),
        ];
        let mut headers: Vec<Header> =
            own.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
        for header in args.values("header").filter_map(web::parse_header) {
            remove(&mut headers, &header.0);
            headers.push(header);
        }
        if first.origin() != url.origin() {
            ["Authorization", "Cookie", "Host"].iter().for_each(|name| remove(&mut headers, name));
        }
        headers
    }

    async fn follow(&mut self, p: &mut Process, first: Url) -> Result<(Url, Download), Failure> {
        let plain = if self.args.has("spider") { "HEAD" } else { "GET" };
        let implied = if self.body.is_some() { "POST" } else { plain };
        let mut method =
            self.args.value("method").map_or(implied.into(), |method| method.to_str_lossy().to_uppercase());
        let (mut url, mut body, mut redirects, mut tries) = (first.clone(), self.body, 0, 1);
        loop {
            let (headers, upload) = (self.headers(&first, &url, body.is_some()), body.map(Upload::Bytes));
            let connect_timeout = self.timeout;
            let fetch = Fetch {
                method: &method,
                url: &url,
                headers,
                upload,
                decode: false,
                connect_timeout,
                deadline: None,
            };
            let response = match or(patience(p, self.timeout), p.fetch(fetch)).await {
                Err(FetchError::TimedOut | FetchError::Closed) if tries != self.tries => {
                    p.sleep(Duration::from_secs(tries.min(10))).await;
                    tries += 1;
                    continue;
                }
                result => result.map_err(|error| network_failure(error, &url))?,
            };
            if self.args.has("server-response") {
                let head: Vec<u8> =
                    web::head_lines(&response).flat_map(|line| [b"  ", &line[..], b"\n"].concat()).collect();
                p.write_stderr(&head).await;
            }
            let origin = url.origin().ascii_serialization();
            let has_credentials = self.args.has("user") || web::credentials(&first).is_some();
            if has_credentials
                && url.origin() == first.origin()
                && wants_basic(&response)
                && !self.challengers.contains(&origin)
            {
                self.challengers.push(origin);
                continue;
            }
            let Some(target) = web::redirect(&response, &url) else { return Ok((url, response)) };
            if redirects == self.most_redirects {
                return Err((SERVER_ERROR, format!("{redirects} redirections exceeded.")));
            }
            if response.status == 303 || (response.status < 303 && method == "POST") {
                (method, body) = (plain.into(), None);
            }
            url = target.map_err(|error| (1, format!("Invalid redirect: {error}.")))?;
            redirects += 1;
        }
    }
}

fn wants_basic(response: &Download) -> bool {
    let mut challenges = values(&response.headers, "WWW-Authenticate").flat_map(|list| list.split_str(","));
    response.status == 401
        && challenges.any(|challenge| {
            challenge
                .fields_with(|c| c == ' ')
                .next()
                .is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"Basic"))
        })
}

/// Fails once `timeout` has passed.
fn patience<T>(
    p: &Process,
    timeout: Option<Duration>,
) -> impl Future<Output = Result<T, FetchError>> + use<T> {
    hermitsh_kernel::net::expiry(p, timeout.map(|time| p.monotonic().saturating_add(time)))
}
