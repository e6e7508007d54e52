//! `sed`: the stream editor, with the GNU extensions.

mod address;
mod escape;
mod execute;
mod input;
mod output;
mod parse;
mod script;
pub mod substitute;
mod transliterate;

use bstr::ByteSlice;
use hermitsh_engines::regex::{self, Syntax};
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status, Tool, tool};

use self::execute::Machine;
use self::parse::{Conformance, Dialect, Origin, Source};

pub const TOOLS: &[Tool] = &[tool!(SPEC, run)];

const SPEC: Spec = Spec::new("sed", "edit a stream of lines with a script")
    .operands("{script-only-if-no-other-script} [input-file]...")
    .options(&[
        Opt::flag("n", "quiet", "do not print each line by default").aliases(&["silent"]),
        Opt::value("e", "expression", "SCRIPT", "add SCRIPT to the commands"),
        Opt::value("f", "file", "FILE", "add the contents of FILE to the commands"),
        Opt::optional(
            "i",
            "in-place",
            "SUFFIX",
            "replace each file with its output, keeping a copy if SUFFIX is given",
        ),
        Opt::flag("", "follow-symlinks", "read, and with -i edit, the file that a link leads to"),
        Opt::value("l", "line-length", "N", "fold the output of the l command at N columns"),
        Opt::flag("Er", "regexp-extended", "use extended regular expressions"),
        Opt::flag("s", "separate", "take each file as a stream of its own"),
        Opt::flag("", "sandbox", "refuse the e, r and w commands"),
        Opt::flag("u", "unbuffered", "read no further than needed, and flush each line"),
        Opt::flag("z", "null-data", "lines end in NUL").aliases(&["zero-terminated"]),
        Opt::flag("b", "binary", "keep carriage returns, as is always done"),
        Opt::flag("", "posix", "turn the GNU extensions off"),
        Opt::refused("", "debug", "the l command shows the pattern space"),
    ])
    .version("sed (GNU sed) 4.9")
    .advice(USAGE)
    .statuses(1, 4);

const USAGE: &str = "Usage: sed [OPTION]... {script-only-if-no-other-script} [input-file]...\n";

struct Config {
    quiet: bool,
    /// The suffix of backups, which is empty for none.
    in_place: Option<Vec<u8>>,
    follow_symlinks: bool,
    separate: bool,
    unbuffered: bool,
    terminator: u8,
    line_length: usize,
    utf8: bool,
    conformance: Conformance,
}

async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    let utf8 = p.is_utf8();
    let conformance = match p.env().get("POSIXLY_CORRECT") {
        _ if args.has("posix") => Conformance::Strict,
        Some(_) => Conformance::Posix,
        None => Conformance::Gnu,
    };
    let syntax = match (args.has("regexp-extended"), conformance) {
        (true, Conformance::Gnu) => Syntax::SedExtended,
        (false, Conformance::Gnu) => Syntax::SedBasic,
        (true, _) => Syntax::Extended,
        (false, _) => Syntax::Basic,
    };
    let gnu_operators = conformance != Conformance::Strict;
    let dialect = Dialect {
        regex: regex::Options { utf8, gnu_operators, ..regex::Options::new(syntax) },
        conformance,
        sandbox: args.has("sandbox"),
        terminator: if args.has("null-data") { 0 } else { b'\n' },
    };
    let script = parse::parse(&sources(p, &mut args).await?, dialect, p.meter())?;
    let in_place = args.has("in-place").then(|| args.value("in-place").unwrap_or_default().to_vec());
    if in_place.is_some() && args.operands.is_empty() {
        return Err(Error::new("no input files"));
    }
    let config = Config {
        quiet: args.has("quiet") || script.quiet,
        separate: args.has("separate") || in_place.is_some(),
        in_place,
        follow_symlinks: args.has("follow-symlinks"),
        unbuffered: args.has("unbuffered"),
        terminator: dialect.terminator,
        line_length: args.number("line-length", "line length")?.unwrap_or_else(|| default_line_length(p)),
        utf8,
        conformance,
    };
    Machine::new(p, &script, &config, args.operands_or_stdin()).await?.run(p).await
}

/// One less than the width of the terminal, if `COLS` gives that.
fn default_line_length(p: &Process) -> usize {
    let columns = p.env().get("COLS").and_then(|text| text.to_str().ok()?.parse::<usize>().ok());
    columns.filter(|columns| *columns > 1).map_or(70, |columns| columns - 1)
}

/// Takes the script out of the operands, if that is where it is.
async fn sources(p: &mut Process, args: &mut Args) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut expressions = 0;
    for given in &args.options {
        let value = given.bytes();
        if given.key == "expression" {
            expressions += 1;
            sources.push(Source { text: value.to_vec(), origin: Origin::Expression(expressions) });
        } else if given.key == "file" {
            let contents = p.read_file(value).await.map_err(|errno| cannot_open(value, errno))?;
            sources.push(Source { text: contents.bytes, origin: Origin::File(value.to_vec()) });
        }
    }
    if sources.is_empty() {
        if args.operands.is_empty() {
            return Err(Error::usage(""));
        }
        sources.push(Source { text: args.operands.remove(0), origin: Origin::Expression(1) });
    }
    Ok(sources)
}

fn cannot_open(name: &[u8], errno: hermitsh_kernel::Errno) -> Error {
    Error::new(format!("couldn't open file {}: {errno}", name.as_bstr()))
}
