//! `jq`: filter JSON.
//!
//! jaq-core compiles and evaluates filters. Around it are our own `syntax`, a lowering that gives it
//! jq's semantics (`compile`), the `value` type, the `library` of builtins and the `json` reader and
//! writer, all metered through `budget`. `session` joins them to a process.

pub mod budget;
pub mod compile;
pub mod engine;
mod inputs;
pub mod json;
pub mod library;
mod modules;
mod options;
mod outputs;
pub mod session;
pub mod syntax;
pub mod value;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Process, Result, Status, Tool, path, tool};

use self::budget::BatchedCharge;
use self::compile::{Errors, Unit};
use self::json::Palette;
use self::modules::Finder;
use self::options::{Argument, Options, Origin};
use self::value::{Fault, List, Object, Text, Value};

pub const TOOLS: &[Tool] = &[tool!(options::SPEC, run)];

const DOES_NOT_COMPILE: Status = Status(3);

async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut options = Options::parse(args.operands)?;
    if let Some(answer) = options.answer {
        return p.write(answer.as_bytes()).await.map(|()| Status::SUCCESS);
    }
    let charge = &mut BatchedCharge::new(p.meter());
    let variables = variables(p, charge, &options.arguments).await?;
    let palette =
        p.env().get("JQ_COLORS").map_or(Some(Palette::default()).filter(|_| options.color), Palette::parse);
    if palette.is_none() && p.env().get("JQ_COLORS").is_some() {
        p.write_stderr(b"Failed to set $JQ_COLORS\n").await;
    }
    options.writing.style.palette = options.color.then(|| palette.unwrap_or_default());

    let (source, origin) = source(p, charge, &options).await?;
    let finder = Finder::new(std::mem::take(&mut options.library_path), origin);
    let compiled = async {
        let main = charge.run(|| Unit::parse("<top-level>".into(), source))??;
        let units = finder.load(p, charge, main).await?;
        charge.run(|| compile::compile(&{ units }, &variables, None))?
    };
    match compiled.await {
        Ok(program) => session::run(p, charge, options, finder, program).await,
        Err(Errors(messages)) if messages.is_empty() => Err(hermitsh_kernel::Stop.into()),
        Err(Errors(messages)) => {
            let all: String = messages.iter().map(|message| format!("jq: error: {message}\n")).collect();
            let plural = if messages.len() == 1 { "" } else { "s" };
            p.write_stderr(format!("{all}jq: {} compile error{plural}\n", messages.len()).as_bytes()).await;
            Ok(DOES_NOT_COMPILE)
        }
    }
}

/// The text of the filter, and the directory that its relative imports start from.
async fn source(p: &mut Process, charge: &mut BatchedCharge, options: &Options) -> Result<(Text, Vec<u8>)> {
    let cwd = p.fs().cwd().unwrap_or_default();
    match (&options.filter, options.filter_is_file) {
        (None, true) => Err(Error::usage("-f needs the name of a file")),
        (Some(file), true) => {
            let contents = p.read_file(file).await.map_err(|errno| Error::new(cannot_open(file, errno)))?;
            Ok((charge.run(|| Text::lossy(&contents))??, path::normalize(&cwd, path::dirname(file))))
        }
        (filter, false) => Ok((charge.run(|| Text::lossy(filter.as_deref().unwrap_or(b".")))??, cwd)),
    }
}

fn cannot_open(file: &[u8], errno: hermitsh_kernel::Errno) -> String {
    format!("Could not open {}: {errno}", file.as_bstr())
}

/// The variables that the command line defines, with `$ARGS`.
async fn variables(p: &mut Process, charge: &mut BatchedCharge, arguments: &[Argument]) -> Result<Object> {
    let (mut named, mut positional) = charge.run(|| (Object::default(), List::new()))?;
    for argument in arguments {
        let value = argument_value(p, charge, argument).await?;
        charge.run(|| match argument.name.as_deref().map(Text::lossy).transpose()? {
            Some(name) if named.get(&name).is_some() => Ok(()),
            Some(name) => named.insert(name, value),
            None => positional.push(value),
        })??;
    }
    Ok(charge.run(|| {
        let all = Object::record([("positional", positional.into()), ("named", named.clone().into())]);
        named.insert("ARGS".into(), all.into()).map(|()| named)
    })??)
}

async fn argument_value(p: &mut Process, charge: &mut BatchedCharge, argument: &Argument) -> Result<Value> {
    let Argument { name, origin, word } = argument;
    let bad_file = |problem: String| {
        let option = if *origin == Origin::RawFile { "rawfile" } else { "slurpfile" };
        let name = name.as_deref().unwrap_or_default().as_bstr();
        Error::new(format!("Bad JSON in --{option} {name} {}: {problem}", word.as_bstr()))
    };
    match origin {
        Origin::Text => Ok(charge.run(|| Text::lossy(word))??.into()),
        Origin::Json => charge.run(|| json::parse(word))?.map_err(|_| {
            Error::usage(format!(
                "invalid JSON text passed to --{}",
                if name.is_some() { "argjson" } else { "jsonargs" }
            ))
        }),
        Origin::RawFile | Origin::JsonFile => {
            let contents = p.read_file(word).await.map_err(|errno| bad_file(cannot_open(word, errno)))?;
            let value = charge.run(|| match origin {
                Origin::RawFile => Ok(Text::lossy(&contents)?.into()),
                _ => json::parse_all(&contents).map(Value::from),
            });
            value?.map_err(|Fault(problem)| {
                bad_file(problem.as_text().map(Text::to_string).unwrap_or_default())
            })
        }
    }
}
