//! `yq`: jq's engine over YAML and other formats, with the command line of mikefarah's yq.

mod batch;
mod format;
mod library;
mod loss;
mod options;
mod properties;
mod table;
mod toml;
mod xml;
mod yaml;

use bstr::ByteSlice;
use hermitsh_kernel::{
    Args, Contents, Error, Kind, Notice, NoticeKind, Process, Result, Status, Stop, Tool, tool,
};

use self::batch::{Batch, Located, Results};
use self::format::Source;
use self::loss::Loss;
use self::options::{FrontMatter, Options, SPEC};
use crate::jq::budget::Account;
use crate::jq::compile::{self, Errors, Unit};
use crate::jq::engine::Program;
use crate::jq::json;
use crate::jq::syntax::Dialect;
use crate::jq::value::{Fault, List, Object, Text, Value};

pub const TOOLS: &[Tool] = &[tool!(SPEC, run)];

/// What yq's natives ask of the command.
pub enum Request {
    /// How many documents there are.
    Count,
    /// The document at a position, which later results are then taken to come from.
    Document(usize),
    /// The index, file index and file name of the document that a value is, or is from.
    Place(Value),
    /// That the next result start a new document. The answer is the value.
    Split(Value),
}

/// A failure in yq's words.
struct Failure(Option<String>);

impl From<Stop> for Failure {
    fn from(_: Stop) -> Self {
        Self(None)
    }
}

impl From<Fault> for Failure {
    fn from(Fault(error): Fault) -> Self {
        Self(Some(error.as_text().map_or_else(|| error.to_string(), Text::to_string)))
    }
}

type Attempt<T> = std::result::Result<T, Failure>;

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
    let options = Options::new(&args, files)?;
    let account = &mut Account::new(p.meter());
    let outcome = async {
        let program = account.run(|| compile(&args, &filter, evaluates_all))??;
        process(p, account, program, &options, evaluates_all).await
    };
    match outcome.await {
        Ok(()) => Ok(Status::SUCCESS),
        Err(Failure(None)) => Err(Stop.into()),
        Err(Failure(Some(message))) => {
            p.write_stderr(format!("Error: {message}\n").as_bytes()).await;
            Ok(Status::FAILURE)
        }
    }
}

/// The first operand is the filter, unless one was given by an option or it names a file.
async fn filter_and_files(
    p: &mut Process,
    args: &Args,
    operands: &[Vec<u8>],
) -> Result<(Vec<u8>, Vec<Vec<u8>>)> {
    let (filter, files) = match (args.value("expression"), args.value("from-file"), operands) {
        (Some(filter), ..) => (filter.to_vec(), operands),
        (_, Some(file), _) => {
            (p.read_file(file).await.map_err(|errno| Error::about(file, errno))?.bytes, operands)
        }
        (_, _, [first, rest @ ..])
            if first != b"-" && !p.stat(first).await.is_ok_and(|file| file.kind != Kind::Directory) =>
        {
            (first.clone(), rest)
        }
        _ => (b".".to_vec(), operands),
    };
    match (args.has("null-input"), files) {
        (false, []) => Ok((filter, vec![b"-".to_vec()])),
        (true, [_, ..]) => Err(Error::usage("cannot pass files in when using null-input flag")),
        _ => Ok((filter, files.to_vec())),
    }
}

fn compile(args: &Args, filter: &[u8], evaluates_all: bool) -> Attempt<Program> {
    let mut variables = Object::default();
    for given in args.options.iter().filter(|given| matches!(given.key, "arg" | "argjson")) {
        let (name, text) =
            given.bytes().split_once_str("=").ok_or_else(|| Fault::new("--arg takes a name and a value"))?;
        let value = if given.key == "arg" { Text::lossy(text)?.into() } else { json::parse(text)? };
        variables.insert(Text::lossy(name)?, value)?;
    }
    let explain = |Errors(messages)| Failure(messages.into_iter().next());
    let mut unit = Unit::parse("<expression>".into(), Text::lossy(filter)?, Dialect::Yq).map_err(explain)?;
    if !unit.module.imports.is_empty() {
        return Err(Fault::new("yq has no modules").into());
    }
    if let Some(body) = unit.module.body.as_mut().filter(|_| evaluates_all && !args.has("null-input")) {
        library::over_all_documents(body)?;
    }
    compile::compile(&[unit], &variables, Some(&library::LIBRARY)).map_err(explain)
}

async fn process(
    p: &mut Process,
    account: &mut Account,
    mut program: Program,
    options: &Options,
    evaluates_all: bool,
) -> Attempt<()> {
    let (documents, after_front_matter) = read_documents(p, account, options).await?;
    let mut loaded = Object::default();
    let mut results = loop {
        let (runs_once, settings) = (evaluates_all || options.files.is_empty(), &options.settings);
        let batch = Batch {
            p,
            documents: &documents,
            loaded: &loaded,
            settings,
            runs_once,
            is_traced: options.is_edit(),
        };
        let program = &mut program;
        let results = account.run(|| batch.run(program))?;
        let Some(name) = results.wanted.clone() else { break results };
        let contents = read(p, &name).await?;
        account.run(|| loaded.insert(name, Text::lossy(&contents)?.into()).map(|()| drop(results)))??;
    };
    account.run(|| results.output.extend(&after_front_matter))??;
    p.write_stderr(&results.messages).await;
    let lacks_match = options.exit_status && !results.any_truthy;
    let error = results.error.take().or(lacks_match.then(|| "no matches found".into()));
    if !options.in_place {
        p.write(&results.output)
            .await
            .map_err(|error| Failure(Some(error.message().to_str_lossy().into())))?;
    } else if error.is_none() {
        if let Some(trace) = &results.trace {
            let mut loss = trace.loss;
            for located in documents.iter().filter(|located| located.file_index == 0) {
                if let (None, Source::Yaml(layout)) = (loss, &located.document.source) {
                    loss = account.run(|| layout.loss(trace))??;
                }
            }
            refuse_loss(p, &options.files[0], loss)?;
        }
        save(p, &options.files[0], &results).await?;
    }
    error.map_or(Ok(()), |error| Err(Fault(error).into()))
}

async fn read(p: &mut Process, name: &[u8]) -> Attempt<Contents> {
    let failure = |errno: hermitsh_kernel::Errno| {
        format!("open {}: {}", name.as_bstr(), errno.message().to_lowercase())
    };
    p.read_file(name).await.map_err(|errno| Failure(Some(failure(errno))))
}

/// Reads every document, and gives also what must follow the front matter in the output.
async fn read_documents(
    p: &mut Process,
    account: &mut Account,
    options: &Options,
) -> Attempt<(List<Located>, List<u8>)> {
    let (mut documents, mut after) = (List::new(), List::new());
    for (file_index, name) in options.files.iter().enumerate() {
        let contents = read(p, name).await?;
        let loss = account.run(|| -> Attempt<Loss> {
            let mut bytes = &contents[..];
            if options.front_matter.is_some() && file_index == 0 {
                let rest;
                (bytes, rest) = bytes.split_at(bytes.find("\n---").map_or(bytes.len(), |at| at + 1));
                after.extend(if options.front_matter == Some(FrontMatter::Process) { rest } else { b"" })?;
            }
            let file = Text::lossy(name)?;
            let bad_file = |fault| {
                Failure(Failure::from(fault).0.map(|problem| format!("bad file '{file}': {problem}")))
            };
            let mut read =
                options.input_format.read(bytes, options.settings.csv_separator).map_err(bad_file)?;
            let mut loss = None;
            if options.is_edit() && file_index == 0 {
                loss = options.input_format.loss(bytes, &read, options.settings.csv_separator)?;
            }
            for (index, document) in read.drain(..).enumerate() {
                documents.push(Located { document, file: file.clone(), file_index, index })?;
            }
            Ok(loss)
        })??;
        refuse_loss(p, name, loss)?;
    }
    Ok((documents, after))
}

fn refuse_loss(p: &Process, name: &[u8], loss: Loss) -> Attempt<()> {
    let Some(what) = loss else { return Ok(()) };
    let message = format!("{} was not changed, since -i would lose {what}", name.as_bstr());
    let hint = "edit it with sed or patch, or leave out -i to see the result";
    p.notice(Notice::new(NoticeKind::Unsupported, format!("yq: {message}")).with_hint(hint));
    Err(Failure(Some(message)))
}

/// Replaces the file whole, so that a failure leaves the old one.
async fn save(p: &mut Process, name: &[u8], results: &Results) -> Attempt<()> {
    let saved = async {
        let path = p.fs().canonicalize(name).await?;
        p.fs().replace(&path, &results.output, p.stat(&path).await?.mode).await
    };
    saved.await.map_err(|errno| Failure(Some(format!("write {}: {errno}", name.as_bstr()))))
}
