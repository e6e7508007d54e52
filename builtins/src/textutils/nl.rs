//! `nl`: number lines.

use hermitsh_engines::regex::{self, Regex, Syntax};
use hermitsh_engines::{printf, quote};
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use super::emit::repeat;
use super::inputs::{Inputs, bounded, lines};

pub const SPEC: Spec = Spec::new("nl", "number the lines of files")
    .operands("[FILE]...")
    .options(&[
        Opt::value("b", "body-numbering", "STYLE", "which lines of the body get numbers (default t)"),
        Opt::value("d", "section-delimiter", "CC", "what marks the sections of a page (default \\:)"),
        Opt::value("f", "footer-numbering", "STYLE", "which lines of the footer do (default n)"),
        Opt::value("h", "header-numbering", "STYLE", "which lines of the header do (default n)"),
        Opt::value("i", "line-increment", "NUMBER", "count by NUMBER"),
        Opt::value("l", "join-blank-lines", "NUMBER", "count this many empty lines as one"),
        Opt::value("n", "number-format", "FORMAT", "ln for left, rn for right, rz for right with zeros"),
        Opt::flag("p", "no-renumber", "keep counting from one section to the next"),
        Opt::value("s", "number-separator", "STRING", "put STRING after the number, not a tab"),
        Opt::value("v", "starting-line-number", "NUMBER", "start at NUMBER"),
        Opt::value("w", "number-width", "NUMBER", "columns for the number (default 6)"),
    ])
    .notes("STYLE is a for all lines, t for those not empty, n for none, or pBRE for those that match.");

enum Style {
    All,
    NonEmpty,
    None,
    Matching(Box<Regex>),
}

fn style(p: &Process, args: &Args, section: &str, default: &[u8]) -> Result<Style> {
    Ok(match args.value(&format!("{section}-numbering")).unwrap_or(default) {
        [b'a', ..] => Style::All,
        [b't', ..] => Style::NonEmpty,
        [b'n', ..] => Style::None,
        [b'p', pattern @ ..] => {
            Style::Matching(Box::new(super::compile(pattern, &regex::Options::new(Syntax::LenientBasic), p)?))
        }
        other => {
            return Err(Error::usage(format!("invalid {section} numbering style: {}", quote::curly(other))));
        }
    })
}

fn number_format(args: &Args) -> Result<printf::Spec> {
    let width =
        bounded(args, "number-width", "line number field width", 1..=i32::MAX.into())?.unwrap_or(6) as usize;
    let (left, zero) = match args.value("number-format").unwrap_or(b"rn") {
        b"ln" => (true, false),
        b"rn" => (false, false),
        b"rz" => (false, true),
        other => return Err(Error::usage(format!("invalid line numbering format: {}", quote::curly(other)))),
    };
    Ok(printf::Spec { conversion: b'd', left, zero, width, ..Default::default() })
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    // The delimiter comes once before a footer, twice before a body and three times before a header.
    let styles =
        [style(p, &args, "footer", b"n")?, style(p, &args, "body", b"t")?, style(p, &args, "header", b"n")?];
    let delimiter = match args.value("section-delimiter").unwrap_or(b"\\:") {
        [only] => vec![*only, b':'],
        other => other.to_vec(),
    };
    let marks = [1, 2, 3].map(|count| delimiter.repeat(count));
    let format = number_format(&args)?;
    let start = bounded(&args, "v", "starting line number", i64::MIN..=i64::MAX)?.unwrap_or(1);
    let step = bounded(&args, "i", "line number increment", i64::MIN..=i64::MAX)?.unwrap_or(1);
    let joined = bounded(&args, "l", "line number of blank lines", 1..=i64::MAX)?.unwrap_or(1);
    let (separator, renumbers) = (args.value("number-separator").unwrap_or(b"\t"), !args.has("no-renumber"));

    let (mut section, mut next, mut empty_run) = (1, Some(start), 0);
    let (mut inputs, meter) = (Inputs::new(&args), p.meter().clone());
    while let Some(block) = inputs.any_records(p, b'\n').await {
        for line in lines(block, b'\n') {
            if let Some(index) = marks.iter().position(|mark| !line.is_empty() && mark == line) {
                (section, next) = (index, if renumbers { Some(start) } else { next });
                p.write(b"\n").await?;
                continue;
            }
            let is_numbered = match &styles[section] {
                Style::All => {
                    empty_run = if line.is_empty() { (empty_run + 1) % joined } else { 0 };
                    empty_run == 0
                }
                Style::NonEmpty => !line.is_empty(),
                Style::None => false,
                Style::Matching(regex) => regex.is_match(line, &meter)?,
            };
            if is_numbered {
                let number = next.ok_or_else(|| Error::new("line number overflow"))?;
                format.signed(number, p.out(), &meter)?;
                p.out().extend_from_slice(separator);
                next = number.checked_add(step);
            } else {
                repeat(p, b' ', format.width.saturating_add(separator.len())).await?;
            }
            p.out().extend_from_slice(line);
            p.write(b"\n").await?;
        }
    }
    Ok(inputs.status)
}
