//! `yq`: mikefarah's yq 4, which queries and edits YAML and other formats.
//!
//! A `source` cuts the input into pieces, and a `format` reads each into `document` nodes. A filter is parsed
//! by `syntax` and run on the nodes by `eval`, with the named `operators`. The `printer` writes the results.
//! A filter that yq rejects gets a second chance as jq's, in `jq_style`.

mod document;
mod eval;
mod failure;
mod format;
mod jq_style;
mod operators;
mod options;
mod printer;
mod session;
mod source;
mod syntax;
mod time;

use hermitsh_kernel::{Args, Error, Kind, Notice, NoticeKind, Process, Result, Status, Stop, Tool, tool};

use self::failure::Failure;
use self::options::{Options, SPEC};

pub const TOOLS: &[Tool] = &[tool!(SPEC, run)];

async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.has("show-version") {
        return p.write(SPEC.version_text().as_bytes()).await.map(|()| Status::SUCCESS);
    }
    let (evaluates_all, operands) = match args.operands.split_first() {
        Some((verb, rest)) if matches!(&verb[..], b"e" | b"eval") => (false, rest),
        Some((verb, rest)) if matches!(&verb[..], b"ea" | b"eval-all") => (true, rest),
        _ => (false, &args.operands[..]),
    };
    let (filter, files) = filter_and_files(p, &args, operands).await?;
    let splitter = match args.value("split-exp-file") {
        Some(file) => Some(read_filter(p, file).await?),
        None => args.value("split-exp").map(text).transpose()?,
    };
    let options = Options::new(&args, files, evaluates_all)?;
    let message = match session::run(p, &args, &options, &filter, splitter.as_deref()).await {
        Ok(()) => return Ok(Status::SUCCESS),
        Err(Failure::Stop) => return Err(Stop.into()),
        Err(Failure::Rejected(message) | Failure::Final(message)) => message,
        Err(Failure::Unsupported { message, hint }) => {
            p.notice(Notice::new(NoticeKind::Unsupported, format!("yq: {message}")).with_hint(hint));
            message
        }
    };
    p.write_stderr(format!("Error: {message}\n").as_bytes()).await;
    Ok(Status::FAILURE)
}

fn text(filter: &[u8]) -> Result<String> {
    str::from_utf8(filter).map(String::from).map_err(|_| Error::usage("the filter is not UTF-8"))
}

async fn read_filter(p: &mut Process, file: &[u8]) -> Result<String> {
    let contents = p.read_file(file).await.map_err(|errno| Error::about(file, errno))?;
    text(contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&contents))
}

/// The first operand is the filter, unless one was given by an option or it names a file. A file whose name
/// ends in `.yq` holds the filter.
async fn filter_and_files(
    p: &mut Process,
    args: &Args,
    operands: &[Vec<u8>],
) -> Result<(String, Vec<Vec<u8>>)> {
    let (filter, files) = match (args.value("expression"), args.value("from-file"), operands) {
        (Some(filter), ..) => (text(filter)?, operands),
        (_, Some(file), _) => (read_filter(p, file).await?, operands),
        (_, _, [first, rest @ ..]) if first != b"-" => match p.stat(first).await {
            Ok(file) if file.kind != Kind::Directory && first.ends_with(b".yq") => {
                (read_filter(p, first).await?, rest)
            }
            Ok(file) if file.kind != Kind::Directory => (".".into(), operands),
            _ => (text(first)?, rest),
        },
        _ => (".".into(), operands),
    };
    let reads_stdin = files.is_empty() && !args.has("null-input");
    Ok((filter, if reads_stdin { vec![b"-".to_vec()] } else { files.to_vec() }))
}
