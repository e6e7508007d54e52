//! `awk`, as gawk 5.2.
//!
//! `syntax` parses, `compile` turns the tree into the bytecode of `code`, and `vm` runs that without
//! doing any I/O. `driver` is the async loop around it that reads, writes and starts commands.

mod array;
mod charset;
mod code;
mod compile;
mod driver;
mod merge;
mod names;
mod number;
mod order;
mod pattern;
mod reader;
mod record;
mod sources;
mod split;
mod string;
mod syntax;
mod value;
mod vm;

use hermitsh_kernel::{Args, Notice, NoticeKind, Opt, Parsing, Process, Result, Spec, Status, Tool, tool};

use self::charset::Charset;
use self::driver::Driver;
use self::number::Notation;
use self::pattern::Patterns;
use self::sources::Sources;
use self::vm::{Machine, Usage};

const SPEC: Spec = Spec::new("awk", "scan and process text with an AWK program")
    .operands("['PROGRAM'] [FILE | VAR=VALUE]...")
    .options(&[
        Opt::value("F", "field-separator", "FS", "split fields by FS"),
        Opt::value("v", "assign", "VAR=VALUE", "set a variable before the program starts"),
        Opt::value("f", "file", "FILE", "read the program from FILE"),
        Opt::value("e", "source", "TEXT", "add TEXT to the program"),
        Opt::value(
            "i",
            "include",
            "FILE",
            "load a library; `-i inplace` writes the output over each input file",
        ),
        Opt::flag("b", "characters-as-bytes", "treat each byte as a character"),
        Opt::flag("r", "re-interval", "allow {n,m} in regexes (the default)"),
        Opt::flag("O", "optimize", "optimize the program (the default)"),
        Opt::flag("N", "use-lc-numeric", "use the locale's decimal point, which is always '.'"),
        Opt::flag("n", "non-decimal-data", "read 0x1f and 017 in the input as hexadecimal and octal"),
        Opt::flag("s", "no-optimize", "changes nothing"),
        Opt::refused("E", "exec", "use -f FILE --"),
        Opt::refused("c", "traditional", "leave it out; a portable program needs no option"),
        Opt::refused("P", "posix", "leave it out; {n,m} works without it"),
        Opt::refused("M", "bignum", "use bc"),
        Opt::refused("l", "load", ""),
        Opt::refused("L", "lint", ""),
        Opt::refused("t", "lint-old", ""),
        Opt::refused("g", "gen-pot", ""),
        Opt::refused("I", "trace", ""),
        Opt::refused("S", "sandbox", ""),
        Opt::refused("d", "dump-variables", ""),
        Opt::refused("D", "debug", ""),
        Opt::refused("o", "pretty-print", ""),
        Opt::refused("p", "profile", ""),
    ])
    .parsing(Parsing::OptionsFirst)
    .rewrite(spell_out_long_options)
    .version("GNU Awk 5.2.1 (hermitsh's implementation of it)")
    .statuses(1, 2);

const GAWK: Spec = SPEC.named("gawk", "the same as awk");

/// `awk` and `gawk`.
pub const TOOLS: &[Tool] = &[tool!(SPEC, run), tool!(GAWK, run)];

/// `-W version` is `--version`.
fn spell_out_long_options(words: &mut Vec<Vec<u8>>) {
    match &words[..] {
        [flag, name, ..] if flag == b"-W" => drop(words.splice(..2, [[b"--", &name[..]].concat()])),
        [flag, ..] if flag.starts_with(b"-W") => words[0][1] = b'-',
        [flag, ..] if flag == b"-V" => words[0] = b"--version".into(),
        _ => {}
    }
}

async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    if p.env().get("POSIXLY_CORRECT").is_some() {
        let message = "awk: POSIXLY_CORRECT is not supported, and gawk's extensions stay on";
        p.notice(Notice::new(NoticeKind::Unsupported, message));
    }
    let mut sources = Sources::gather(p, &mut args).await?;
    let is_bytes = args.has("b") || !p.is_utf8();
    let mut patterns = Patterns::new(if is_bytes { Charset::Bytes } else { Charset::Utf8 });
    let mut program = match sources.compile(p, &mut patterns).await? {
        Ok(program) => program,
        Err(status) => return Ok(status),
    };
    driver::declare_assigned(&mut program.globals, &args);
    let notation = if args.has("non-decimal-data") { Notation::Prefixed } else { Notation::Decimal };
    let usage = p.meter().clone();
    let machine = Machine::new(&program, patterns, notation, Usage::new(&usage));
    Driver::new(p, machine, &sources).run(&args).await
}
