//! `tac`: print the lines of files last first.

use std::ops::Range;

use hermitsh_engines::quote;
use hermitsh_engines::regex::{self, Regex, Syntax};
use hermitsh_kernel::{Args, Error, Metering, Opt, Process, Result, Spec, Status, Stop};
use memchr::memmem::FinderRev;

pub const SPEC: Spec =
    Spec::new("tac", "print the lines of files in reverse").operands("[FILE]...").options(&[
        Opt::flag("b", "before", "the separator starts a record instead of ending it"),
        Opt::flag("r", "regex", "the separator is a regular expression"),
        Opt::value("s", "separator", "STRING", "separate records by STRING, not newlines"),
    ]);

enum Separator<'a> {
    Literal(FinderRev<'a>),
    Pattern(Box<Regex>),
}

impl Separator<'_> {
    /// The match that starts last.
    fn find_last(&self, text: &[u8], meter: &dyn Metering) -> Result<Option<Range<usize>>, Stop> {
        match self {
            Self::Literal(finder) => Ok(finder.rfind(text).map(|start| start..start + finder.needle().len())),
            Self::Pattern(regex) => {
                for start in (0..text.len()).rev() {
                    if let Some(found) =
                        regex.find_at(text, start, meter)?.filter(|found| found.start == start)
                    {
                        return Ok(Some(found));
                    }
                }
                Ok(None)
            }
        }
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let separator = match (args.value("separator").unwrap_or(b"\n"), args.has("regex")) {
        (b"", true) => return Err(Error::new("separator cannot be empty")),
        (b"", false) => Separator::Literal(FinderRev::new(b"\0")),
        (text, false) => Separator::Literal(FinderRev::new(text)),
        (pattern, true) => {
            let options =
                regex::Options { multiline: true, dot_all: false, ..regex::Options::new(Syntax::Emacs) };
            Separator::Pattern(Box::new(super::compile(pattern, &options, p)?))
        }
    };
    let before = args.has("before");
    let mut status = Status::SUCCESS;
    for name in args.operands_or_stdin() {
        let contents = match p.open_input(name).await {
            Ok(input) => {
                input.read_to_end(p).await.map_err(|errno| (quote::if_needed(name) + ": read error", errno))
            }
            Err(errno) => Err((format!("failed to open {} for reading", quote::always(name)), errno)),
        };
        let text = match contents {
            Ok(text) => text,
            Err((subject, errno)) => {
                status = p.complain(subject, errno).await;
                continue;
            }
        };
        let (mut unsearched, mut unwritten) = (text.len(), text.len());
        while let Some(found) = separator.find_last(&text[..unsearched], p.meter())? {
            let start = if before { found.start } else { found.end };
            p.write(&text[start..unwritten]).await?;
            (unsearched, unwritten) = (found.start, start);
        }
        p.write(&text[..unwritten]).await?;
    }
    Ok(status)
}
