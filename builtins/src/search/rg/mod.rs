//! `rg`: ripgrep 13, as it behaves when its output is not a terminal. Files are searched in name order.

mod color;
mod config;
mod files;
mod filter;
mod flags;
mod json;
mod pattern;
mod print;
pub mod rules;
mod search;
mod source;
mod types;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Errno, Error, Exit, Kind, Process, Result, Status};

use self::config::{Config, Format, Origin, Report};
use self::files::Files;
pub use self::flags::SPEC;
use self::search::Searcher;
use self::source::Sources;
use self::types::Types;

const STDIN: &[u8] = b"<stdin>";
const NOTHING_SEARCHED: &str = "No files were searched, which means ripgrep probably applied a filter you didn't \
    expect.\nRunning with --debug will show why files are being skipped.";

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    match dispatch(p, args).await {
        // Ripgrep does not put its name before its errors.
        Err(error) if error.is_failure() => {
            p.write_stderr(&[error.message(), b"\n"].concat()).await;
            Ok(Status(2))
        }
        result => result,
    }
}

async fn dispatch(p: &mut Process, mut args: Args) -> Result<Status> {
    if p.env().get("RIPGREP_CONFIG_PATH").is_some_and(|path| !path.is_empty()) && !args.has("no-config") {
        return Err(
            Error::unsupported("RIPGREP_CONFIG_PATH").with_hint("give the flags themselves, and --no-config")
        );
    }
    let text = match args.last_of(&["h", "V", "type-list"]) {
        Some("h") => SPEC.help(),
        Some("V") => SPEC.version_text(),
        Some(_) => Types::new(&args)?.list(),
        None if args.has("files") => return list(p, &args).await,
        None => {
            let config = Config::new(p, &mut args).await?;
            return search(p, &config, &args).await;
        }
    };
    p.write(text.as_bytes()).await.map(|()| Status::SUCCESS)
}

fn os_error(name: &[u8], errno: Errno) -> String {
    format!("{}: {errno} (os error {})", name.as_bstr(), errno as i32)
}

/// The operands, or the empty path that stands for the working directory.
fn roots(args: &Args) -> impl Iterator<Item = &[u8]> {
    args.operands.iter().map(Vec::as_slice).chain(args.operands.is_empty().then_some(&b""[..]))
}

fn status(found: bool, failed: bool, quiet: bool) -> Status {
    if failed && !(found && quiet) { Status(2) } else { Status::from_success(found) }
}

async fn list(p: &mut Process, args: &Args) -> Result<Status> {
    let (format, quiet) = (Format::new(args, p.env())?, args.has("quiet"));
    let mut files = Files::new(p, args).await?;
    let mut found = false;
    for root in roots(args) {
        let mut named = files.start(p, root).await?;
        while let Some(file) = if named.is_some() { named.take() } else { files.next(p).await? } {
            if quiet {
                return Ok(Status::SUCCESS);
            }
            found = true;
            format.path(p.out(), &file, b"\n");
            p.drain().await?;
        }
    }
    Ok(status(found, files.failed, quiet))
}

async fn search(p: &mut Process, config: &Config, args: &Args) -> Result<Status> {
    let started = p.monotonic();
    let format = Format::new(args, p.env())?;
    let forced_names = args.last_of(&["with-filename", "no-filename"]).map(|key| key == "with-filename");
    let forced_names = forced_names.or(args.has("vimgrep").then_some(true));
    let mut searcher = Searcher {
        config,
        format: &format,
        with_names: forced_names == Some(true),
        total: Default::default(),
        found: false,
    };
    let mut files = Files::new(p, args).await?;
    let patterns_from_stdin = args.values("file").any(|name| name == b"-");
    if !args.operands.is_empty() || patterns_from_stdin || !search_stdin(p, &mut searcher).await? {
        let one_file =
            matches!(&args.operands[..], [only] if !p.stat(only).await.is_ok_and(|file| file.is_dir()));
        searcher.with_names = forced_names.unwrap_or(!one_file);
        if !search_paths(p, args, &mut files, &mut searcher).await? && args.operands.is_empty() {
            files.fail(p, NOTHING_SEARCHED.into()).await;
        }
    }
    if config.stats {
        let total = p.monotonic().saturating_sub(started);
        let text = if config.report == Report::Json {
            json::summary(&searcher.total, total)
        } else {
            searcher.total.text(total)
        };
        p.write(text.as_bytes()).await?;
    }
    Ok(status(searcher.found, files.failed, config.quiet))
}

/// Searches standard input if it is a pipe or a file. The call's own counts only if there is something in it.
async fn search_stdin(p: &mut Process, searcher: &mut Searcher<'_>) -> Result<bool> {
    let Ok(stdin) = p.fd(0).cloned() else { return Ok(false) };
    if !stdin.metadata(p).await.is_ok_and(|input| matches!(input.kind, Kind::File | Kind::Fifo)) {
        return Ok(false);
    }
    let scanner = searcher.scanner(p, stdin.clone(), Origin::Streamed).await?;
    if stdin.is_standard() && scanner.bytes_read() == 0 {
        return Ok(false);
    }
    searcher
        .search(p, scanner, STDIN)
        .await?
        .map_or(Ok(true), |errno| Err(Error::new(os_error(STDIN, errno))))
}

/// Unless it is told, ripgrep maps the files that are named if they are few, and all that it has to search.
async fn maps_files(p: &Process, args: &Args) -> bool {
    if let Some(key) = args.last_of(&["mmap", "no-mmap"]) {
        return key == "mmap";
    }
    let mut maps = args.operands.len() <= 10;
    for name in &args.operands {
        maps = maps && p.stat(name).await.is_ok_and(|file| file.is_file());
    }
    maps
}

/// Returns whether there was any file to search.
async fn search_paths(
    p: &mut Process,
    args: &Args,
    files: &mut Files,
    searcher: &mut Searcher<'_>,
) -> Result<bool> {
    let sources = Sources::new(args, p.meter())?;
    let output = match p.fd(1) {
        Ok(stdout) => stdout.metadata(p).await.ok().filter(|output| output.is_file()),
        Err(_) => None,
    };
    let origin_of_named = if maps_files(p, args).await { Origin::Mapped } else { Origin::Streamed };
    let mut searched = false;
    for root in roots(args) {
        let mut named = files.start(p, root).await?;
        let is_named = named.is_some();
        while let Some(file) = if is_named { named.take() } else { files.next(p).await? } {
            if searcher.found && searcher.config.quiet && !searcher.config.stats {
                return Ok(true);
            }
            if let Some(output) = &output
                && p.stat(&file).await.is_ok_and(|input| input.is_same_file(output))
            {
                continue;
            }
            searched = true;
            let origin = if is_named { origin_of_named } else { Origin::Found };
            if let Some(problem) = search_file(p, &sources, searcher, &file, origin).await? {
                files.fail(p, problem).await;
            }
        }
    }
    Ok(searched)
}

/// Returns what went wrong, if anything did.
async fn search_file(
    p: &mut Process,
    sources: &Sources,
    searcher: &mut Searcher<'_>,
    file: &[u8],
    origin: Origin,
) -> Result<Option<String>> {
    let (descriptor, child) = match sources.open(p, file).await? {
        Ok(opened) => opened,
        Err(errno) => return Ok(Some(os_error(file, errno))),
    };
    let origin = match origin {
        Origin::Mapped if child.is_some() || file == b"-" => Origin::Streamed,
        _ => origin,
    };
    let scanner = searcher.scanner(p, descriptor, origin).await?;
    let error = searcher.search(p, scanner, if file == b"-" { STDIN } else { file }).await?;
    if let Some(child) = child
        && matches!(p.wait(&child).await, Exit::Status(Status(1..)))
    {
        return Ok(Some(format!("{}: preprocessor command failed", file.as_bstr())));
    }
    Ok(error.map(|errno| os_error(file, errno)))
}
