//! `curl`: transfer URLs, with the words and exit codes of curl 7.88.
//!
//! This file pairs each URL with its output. A [`Transfer`] is one try at one of them.

mod config;
mod cookies;
mod failure;
mod form;
mod glob;
mod options;
mod payload;
mod request;
mod retry;
mod transfer;
mod write_out;

use bstr::ByteSlice;
use hermitsh_kernel::net::Url;
use hermitsh_kernel::{
    Args, Disposition, Error, Given, Metering, OpenOptions, Process, Result, Signal, Status, path,
};

use super::sink::Sink;
use super::web;
use config::Config;
use cookies::Jar;
use failure::{Failure, warn};
use glob::{Expansion, Glob};
pub use options::SPEC;
use request::Request;
use transfer::{Session, Transfer};
use write_out::Summary;

/// The first `-o` or `-O` goes with the first URL, and so on; likewise `-T`.
struct Job<'a> {
    index: usize,
    output: Option<&'a Given>,
    upload: Option<&'a [u8]>,
}

/// The operands and each `--url`, in the order given.
fn urls(args: &Args) -> Vec<&[u8]> {
    let named =
        args.options.iter().filter(|given| given.key == "url").map(|given| (given.position, given.bytes()));
    let mut urls: Vec<_> = named.chain(args.operands.iter().map(Vec::as_slice).enumerate()).collect();
    urls.sort_by_key(|(position, _)| *position);
    urls.into_iter().map(|(_, url)| url).collect()
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(key) = args.last_of(&["help", "version"]) {
        p.write(if key == "help" { SPEC.help() } else { SPEC.version_text() }.as_bytes()).await?;
        return Ok(Status::SUCCESS);
    }
    p.set_disposition(Signal::PIPE, Disposition::Ignore);
    if let Some(path) = args.value("stderr") {
        let opened = if path == b"-" { p.fd(1).cloned() } else { p.open(path, OpenOptions::WRITE).await };
        p.set_fd(2, Some(opened.map_err(|errno| Error::about(path, errno))?));
    }
    let config = Config::new(p, args).await?;
    let args = &config.args;
    if urls(args).is_empty() {
        return Err(Error::usage(if args.options.is_empty() { "" } else { "no URL specified!" }));
    }
    let jar = Jar::new(p, args).await?;
    let mut session = Session { config: &config, jar, header_dump: args.value("dump-header").map(Sink::new) };
    if let Some(dump) = &mut session.header_dump
        && dump.open(p).await.is_err()
    {
        warn(p, args, [b"Failed to open ", args.value("dump-header").unwrap_or_default()].concat()).await;
        Failure::new(23, "Failed writing received data to disk/application").report(p, args).await;
        return Ok(Status(23));
    }
    let status = fetch_all(p, &mut session).await?;
    if let Some(path) = args.value("cookie-jar")
        && let Err(errno) = Sink::new(path).write(p, &session.jar.file()).await
    {
        warn(p, args, format!("failed to save cookies in {}: {errno}", path.as_bstr())).await;
    }
    Ok(status)
}

/// The status is that of the last transfer.
async fn fetch_all(p: &mut Process, session: &mut Session<'_>) -> Result<Status> {
    let args = &session.config.args;
    let mut outputs = args.options.iter().filter(|given| matches!(given.key, "output" | "remote-name"));
    let mut uploads = args.values("upload-file");
    let mut status = Status::SUCCESS;
    for (index, url) in urls(args).into_iter().enumerate() {
        let job = Job { index, output: outputs.next(), upload: uploads.next() };
        p.meter().admit(url.len().saturating_mul(64))?;
        let glob = match if args.has("globoff") { Ok(Glob::literal(url)) } else { Glob::parse(url) } {
            Ok(glob) => glob,
            Err(failure) => {
                failure.report(p, args).await;
                return Ok(Status(failure.code));
            }
        };
        for expansion in glob {
            p.work(64 + expansion.url.len()).await;
            status = job.run(p, session, &expansion).await?;
            if !status.is_success() && args.has("fail-early") {
                return Ok(status);
            }
        }
    }
    Ok(status)
}

impl<'a> Job<'a> {
    async fn run(&self, p: &mut Process, session: &mut Session<'a>, expansion: &Expansion) -> Result<Status> {
        let config = session.config;
        let (transfer, result) = match self.prepare(p, config, expansion).await? {
            Ok(transfer) => {
                let (transfer, result) = retry::persist(p, session, transfer).await;
                if result.is_ok() && config.args.has("remote-time") {
                    let modified =
                        transfer.response.as_ref().and_then(|response| web::last_modified(p, response));
                    transfer.output.set_time(p, modified).await;
                } else if result.is_err()
                    && config.args.has("remove-on-error")
                    && let Some(path) = transfer.output.written_file(p).await
                {
                    let _ = p.fs().unlink(path).await;
                }
                (Some(transfer), result)
            }
            Err(failure) => {
                failure.report(p, &config.args).await;
                (None, Err(failure))
            }
        };
        let failure = result.as_ref().err();
        if let Some(format) = &config.write_out {
            let summary =
                Summary { url: &expansion.url, index: self.index, transfer: transfer.as_ref(), failure };
            summary.print(p, format).await?;
        }
        Ok(Status(failure.map_or(0, |failure| failure.code)))
    }

    fn url(&self, config: &Config, text: &[u8]) -> Option<Url> {
        let is_blank = |text: &[u8]| text.iter().any(|&byte| byte <= b' ');
        let query = &config.payload.query;
        let mut url = web::parse_url(text).ok().filter(|_| !is_blank(text) && !is_blank(query))?;
        if let Some(file) =
            self.upload.filter(|file| !matches!(*file, b"-" | b".") && url.path().ends_with('/'))
        {
            url.path_segments_mut().ok()?.pop().push(&path::basename(file).to_str_lossy());
        }
        if !query.is_empty() {
            let earlier =
                url.query().filter(|earlier| !earlier.is_empty()).map(|earlier| format!("{earlier}&"));
            url.set_query(Some(&(earlier.unwrap_or_default() + &web::escape_invalid(query))));
        }
        Some(url)
    }

    /// An error ends the command, and a failure only this transfer.
    async fn prepare(
        &self,
        p: &mut Process,
        config: &'a Config,
        expansion: &Expansion,
    ) -> Result<Result<Transfer<'a>, Failure>> {
        let args = &config.args;
        p.meter().admit(config.payload.query.len().saturating_mul(32))?;
        let Some(url) = self.url(config, &expansion.url) else { return Ok(Err(Failure::bad_url())) };
        if let Some(file) = self.upload.filter(|file| !matches!(*file, b"-" | b"."))
            && p.stat(file).await.is_err()
        {
            p.report(Error::usage(format!("Can't open '{}'!", file.as_bstr())), Some(&SPEC)).await;
            return Ok(Err(Failure::read()));
        }
        let is_remote = self.output.map_or(args.has("remote-name-all"), |given| given.key == "remote-name");
        let asks_server = is_remote && args.has("remote-header-name");
        let directory =
            args.value("output-dir").map(|directory| [directory, b"/"].concat()).unwrap_or_default();
        let name = match web::file_name(&url) {
            _ if !is_remote => {
                self.output.map(Given::bytes).filter(|name| *name != b"-").map(|name| expansion.fill(name))
            }
            None if !asks_server => {
                if !args.has("silent") {
                    p.warn("Remote file name has no length!").await;
                }
                return Ok(Err(Failure::new(23, "Failed writing received data to disk/application")));
            }
            name => Some(name.unwrap_or_default().into()),
        };
        let mut output = Sink::new(b"-");
        output.path = name.map(|name| [&directory[..], &name].concat());
        if let Some(parent) = output.path.as_deref().filter(|_| args.has("create-dirs")).map(path::dirname) {
            let refused = |errno| {
                Error::new(format!("Error creating directory {}: {errno}", parent.as_bstr())).with_status(23)
            };
            p.fs().mkdir_all(parent).await.map_err(refused)?;
        }
        let mut request = Request::new(config, url, self.upload);
        request.offset = match args.value("continue-at") {
            Some(_) if self.upload.is_some() => return Err(Error::unsupported("resuming an upload")),
            Some(b"-") => output.length(p).await,
            _ => config::number(args, "C")?.unwrap_or(0),
        };
        output.appends = request.offset > 0;
        Ok(Ok(Transfer::new(p, request, output, asks_server.then_some(directory))))
    }
}
