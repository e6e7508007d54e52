//! `wget`: download URLs to files, with the exit codes of GNU Wget.

mod options;

use std::time::Duration;

use bstr::ByteSlice;
use futures_lite::future::or;
use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::net::{Download, Fetch, FetchError, Header, Upload, Url, remove, values};
use hermitsh_kernel::{Args, Contents, Errno, Error, OpenOptions, Process, Result, Status, Timestamp, path};
use percent_encoding::percent_decode;

pub use self::options::SPEC;
use super::sink::Sink;
use super::web;
use crate::common::time;

const FILE_ERROR: u8 = 3;
const NETWORK_ERROR: u8 = 4;
const UNTRUSTED: u8 = 5;
const SERVER_ERROR: u8 = 8;

/// A status and its reason.
type Failure = (u8, String);

struct Wget<'a> {
    args: &'a Args,
    body: Option<&'a [u8]>,
    connect_timeout: Option<Duration>,
    read_timeout: Option<Duration>,
    longest_wait: Duration,
    tries: u64,
    most_redirects: u64,
    keeps_files: bool,
    /// The file of `-O`.
    document: Option<Sink>,
    /// The origins that have asked for credentials. No other is sent any.
    challengers: Vec<String>,
}

/// What is known of the file that a download is to continue or replace.
#[derive(Clone, Copy, Default)]
struct Local {
    /// With `-c`, how much of it is there.
    length: u64,
    /// With `-N`, its time.
    modified: Option<Timestamp>,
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

/// The value of whichever of `options` was given last.
fn period(args: &Args, options: &[&str]) -> Result<Option<Duration>> {
    let Some(given) = args.options.iter().rfind(|given| options.contains(&given.key)) else {
        return Ok(None);
    };
    let invalid =
        || Error::usage(format!("--{}: Invalid time period ‘{}’", given.key, given.bytes().as_bstr()));
    web::seconds(given.bytes()).map(Some).ok_or_else(invalid)
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(other) = args.values("n").find(|letter| !matches!(*letter, b"v" | b"c" | b"d")) {
        return Err(Error::unsupported(format_args!("option '-n{}'", other.as_bstr())));
    }
    if args.operands.is_empty() && !args.has("input-file") {
        return Err(Error::usage("missing URL").with_status(1));
    }
    let (list, posted) = (read(p, args.value("input-file")).await?, read(p, args.value("post-file")).await?);
    if let Some(name) = args.value("output-file") {
        let log = if name == b"-" { p.fd(1).cloned() } else { p.open(name, OpenOptions::WRITE).await };
        p.set_fd(2, Some(log.map_err(|errno| Error::about(name, errno))?));
    }
    let timeout =
        |option| Ok::<_, Error>(period(&args, &["timeout", option])?.filter(|time| !time.is_zero()));
    let mut wget = Wget {
        args: &args,
        body: posted.as_ref().map(|contents| &contents[..]).or(args.value("post-data")),
        connect_timeout: timeout("connect-timeout")?,
        read_timeout: timeout("read-timeout")?,
        longest_wait: period(&args, &["waitretry"])?.unwrap_or(Duration::from_secs(10)),
        tries: args.number("tries", "number")?.unwrap_or(20),
        most_redirects: args.number("max-redirect", "number")?.unwrap_or(20),
        keeps_files: args.has("no-clobber") || args.values("n").any(|letter| letter == b"c"),
        document: args.value("output-document").map(Sink::new),
        challengers: Vec::new(),
    };
    if wget.keeps_files && args.has("timestamping") {
        return Err(
            Error::usage("Can't timestamp and not clobber old files at the same time.").with_status(1)
        );
    } else if args.has("content-disposition") && wget.reuses_files() {
        return Err(
            Error::unsupported("--content-disposition with -c or -N").with_hint("name the file with -O")
        );
    }
    if let (Some(document), Some(name)) = (&mut wget.document, args.value("output-document")) {
        if wget.keeps_files && p.stat(name).await.is_ok() {
            return Ok(Status::FAILURE);
        }
        document.appends = args.has("continue");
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
        let may_be_named = self.args.has("content-disposition");
        let mut own = self.file_for(p, own_name(&url)).await;
        if own.is_none() && !may_be_named {
            return Ok(());
        }
        let local = self.local(p, own.as_ref()).await;
        let (url, mut response) = self.follow(p, url, local).await?;
        if may_be_named {
            own = self.file_for(p, offered_name(&response).unwrap_or_else(|| own_name(&url))).await;
        }
        let Some(mut own) = own else { return Ok(()) };
        let modified = web::last_modified(p, &response);
        let is_no_newer =
            modified.zip(local.modified).is_some_and(|(theirs, ours)| theirs.seconds <= ours.seconds);
        match response.status {
            416 if local.length > 0 => return Ok(()),
            304 if local.modified.is_some() => return Ok(()),
            200 if is_no_newer && response.length() == Some(own.length(p).await) => return Ok(()),
            _ => {}
        }
        // A server that knows no ranges sends the start again.
        let mut repeated = match web::range_start(&response) {
            None => local.length,
            Some(start) if start == local.length => 0,
            Some(_) => {
                return Err((NETWORK_ERROR, "The server sent another range than was asked for.".into()));
            }
        };
        own.appends = local.length > 0;
        let outcome = format!("{} {}", response.status, response.reason);
        let result = match response.status {
            ..300 => Ok(()),
            401 => Err((6, "Username/Password Authentication Failed.".into())),
            status => {
                Err((SERVER_ERROR, format!("{url}:\n{} ERROR {status}: {}.", stamp(p), response.reason)))
            }
        };
        if self.args.has("spider")
            || (result.is_err() && (!self.args.has("content-on-error") || local.length > 0))
        {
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
            response.deadline = self.read_timeout.map(|time| p.monotonic().saturating_add(time));
            let piece = response.next(p).await;
            let Some(piece) = piece.map_err(|error| network_failure(error, &url))? else { break };
            let known = repeated.min(piece.len() as u64);
            repeated -= known;
            sink.write(p, &piece[known as usize..]).await.map_err(unwritable)?;
        }
        result?;
        sink.set_time(p, modified.filter(|_| !self.args.has("no-use-server-timestamps"))).await;
        let length = response.length().map(|length| format!("/{length}")).unwrap_or_default();
        self.log(p, &format!("{} URL:{url} [{}{length}] -> \"{name}\" [1]", stamp(p), response.received))
            .await;
        Ok(())
    }

    /// Whether a download goes to the file of its name even if that exists.
    fn reuses_files(&self) -> bool {
        self.document.is_none() && (self.args.has("continue") || self.args.has("timestamping"))
    }

    async fn local(&self, p: &Process, own: Option<&Sink>) -> Local {
        let mut local = Local::default();
        if let Some(sink) = self.document.as_ref().or(own).filter(|_| self.args.has("continue")) {
            local.length = sink.length(p).await;
        }
        if let Some(path) = own.and_then(|sink| sink.path.as_ref())
            && self.document.is_none()
            && self.args.has("timestamping")
        {
            local.modified = p.stat(path).await.ok().map(|found| found.modified);
        }
        local
    }

    /// The file called `name`, with `.1` and so on if that is taken. `None` if `-nc` finds it taken.
    async fn file_for(&self, p: &Process, name: Vec<u8>) -> Option<Sink> {
        let wanted = self
            .args
            .value("directory-prefix")
            .map_or(name.clone(), |directory| path::join(directory, &name));
        let (mut free, mut count) = (wanted.clone(), 0_u64);
        while self.document.is_none() && p.lstat(&free).await.is_ok() {
            if self.keeps_files {
                return None;
            } else if self.reuses_files() {
                break;
            }
            count += 1;
            free = [&wanted[..], format!(".{count}").as_bytes()].concat();
        }
        let mut sink = Sink::new(b"-");
        sink.path = Some(free);
        Some(sink)
    }

    fn headers(&self, p: &Process, [first, url]: [&Url; 2], has_body: bool, local: Local) -> Vec<Header> {
        let args = self.args;
        let user =
            args.value("user").map(|user| [user, b":", args.value("password").unwrap_or_default()].concat());
        let may_tell =
            args.has("auth-no-challenge") || self.challengers.contains(&url.origin().ascii_serialization());
        let user = web::credentials(first).or(user).filter(|_| may_tell);
        let since =
            local.modified.and_then(|it| time::format(p, it, &TimeZone::UTC, b"%a, %d %b %Y %T GMT").ok());
        let own = [
            ("Referer", args.value("referer").map(Vec::from)),
            ("Cache-Control", args.has("no-cache").then(|| "no-cache".into())),
            ("Pragma", args.has("no-cache").then(|| "no-cache".into())),
            ("If-Modified-Since", since),
            ("Range", (local.length > 0).then(|| format!("bytes={}-", local.length).into())),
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

    /// Whether a failure is one to try again after.
    fn is_passing(&self, error: &FetchError) -> bool {
        match error {
            FetchError::Connect => self.args.has("retry-connrefused"),
            error => matches!(error, FetchError::TimedOut | FetchError::Closed),
        }
    }

    async fn follow(
        &mut self,
        p: &mut Process,
        first: Url,
        local: Local,
    ) -> Result<(Url, Download), Failure> {
        let plain = if self.args.has("spider") { "HEAD" } else { "GET" };
        let implied = if self.body.is_some() { "POST" } else { plain };
        let mut method =
            self.args.value("method").map_or(implied.into(), |method| method.to_str_lossy().to_uppercase());
        let (mut url, mut body, mut redirects, mut tries) = (first.clone(), self.body, 0, 1);
        loop {
            let (headers, upload) =
                (self.headers(p, [&first, &url], body.is_some(), local), body.map(Upload::Bytes));
            let connect_timeout = self.connect_timeout;
            let fetch = Fetch {
                method: &method,
                url: &url,
                headers,
                upload,
                decode: false,
                connect_timeout,
                deadline: None,
            };
            let response = match or(patience(p, self.read_timeout), p.fetch(fetch)).await {
                Err(error) if self.is_passing(&error) && tries != self.tries => {
                    p.sleep(Duration::from_secs(tries).min(self.longest_wait)).await;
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

/// The name of the file for a URL.
fn own_name(url: &Url) -> Vec<u8> {
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    decoded_name(format!("{}{query}", web::file_name(url).unwrap_or("index.html")).as_bytes())
}

fn decoded_name(name: &[u8]) -> Vec<u8> {
    percent_decode(name).collect::<Vec<u8>>().replace("/", "%2F").replace("\0", "%00")
}

/// The name in `Content-Disposition`, where one in the form `filename*=UTF-8''na%C3%AFve` comes first.
fn offered_name(response: &Download) -> Option<Vec<u8>> {
    let extended = response.header("Content-Disposition")?.split_once_str("filename*=");
    let extended = extended.and_then(|(_, rest)| rest.split_str(";").next()?.splitn_str(3, "'").nth(2));
    extended.filter(|name| !name.is_empty()).or(web::offered_name(response)).map(decoded_name)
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
