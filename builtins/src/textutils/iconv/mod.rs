//! `iconv`: convert text from one character set to another.

mod charset;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Input, Notice, NoticeKind, Opt, Process, Result, Spec, Status};

use self::charset::{Charset, Decoded, approximation};
use crate::common::rewrite::Rewrite;

pub const SPEC: Spec = Spec::new("iconv", "convert text between character sets")
    .operands("[FILE]...")
    .options(&[
        Opt::value("f", "from-code", "NAME", "the input's character set"),
        Opt::value("t", "to-code", "NAME", "the output's; //TRANSLIT or //IGNORE may follow"),
        Opt::flag("c", "", "leave out what cannot be converted"),
        Opt::flag("l", "list", "list the character sets"),
        Opt::value("o", "output", "FILE", "write to FILE"),
        Opt::flag("s", "silent", "print no warnings; errors are still reported"),
        Opt::refused("", "verbose", ""),
    ])
    .version("iconv (GNU libc) 2.36")
    .advice("Try `iconv --help' or `iconv --usage' for more information.")
    .statuses(64, 1);

struct Converter {
    from: Charset,
    to: Charset,
    approximates: bool,
    skips: bool,
    has_skipped: bool,
    owes_mark: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.has("list") {
        p.write((charset::NAMES.replace(' ', "//\n") + "//\n").as_bytes()).await?;
        return Ok(Status::SUCCESS);
    }
    let mut converter = Converter::from_args(p, &args)?;
    let (mut status, mut rewrite) = (Status::SUCCESS, None);
    let mut output = args.value("output").filter(|name| *name != b"-");
    let names = args.operands_or_stdin();
    let written = async {
        for &name in &names {
            let mut input = match p.open_input(name).await {
                Ok(input) => input,
                Err(errno) => {
                    status = p.complain([b"cannot open input file `", name, b"'"].concat(), errno).await;
                    continue;
                }
            };
            if let Some(path) = output.take() {
                // Reading first lets `iconv file -o file` work even where the file cannot be replaced.
                while input.fill(p).await.map_err(unreadable)? {}
                let opened = Rewrite::redirect(p, path, &names).await;
                rewrite = opened.map_err(|errno| Error::about("cannot open output file", errno))?;
            }
            let length = converter.convert(p, &mut input).await?;
            if converter.has_skipped && !args.has("c") {
                return Err(illegal(length));
            }
        }
        if status.is_success() { Ok(()) } else { Err(Error::new("")) }
    }
    .await;
    Rewrite::end(rewrite, p, written).await.map(|()| Status::SUCCESS)
}

fn unreadable(errno: hermitsh_kernel::Errno) -> Error {
    Error::about("error while reading the input", errno)
}

fn illegal(position: u64) -> Error {
    Error::new(format!("illegal input sequence at position {position}"))
}

impl Converter {
    fn from_args(p: &Process, args: &Args) -> Result<Self> {
        let native = if p.is_utf8() { "UTF-8" } else { "ASCII" };
        let [from, to] =
            ["from-code", "to-code"].map(|option| args.value(option).unwrap_or_default().to_str_lossy());
        let lookup = |name: &str| {
            Charset::named(name.split('/').next().filter(|name| !name.is_empty()).unwrap_or(native))
        };
        let message = match (lookup(&from), lookup(&to)) {
            (Some(source), Some(target)) => {
                let suffixes = to.to_ascii_uppercase();
                return Ok(Self {
                    from: source,
                    to: target,
                    approximates: suffixes.contains("TRANSLIT"),
                    skips: args.has("c") || suffixes.contains("IGNORE"),
                    has_skipped: false,
                    owes_mark: matches!(target, Charset::Wide { marked: true, .. }),
                });
            }
            (None, None) => format!("conversions from `{from}' and to `{to}' are not supported"),
            (None, _) => format!("conversion from `{from}' is not supported"),
            (_, None) => format!("conversion to `{to}' is not supported"),
        };
        p.notice(
            Notice::new(NoticeKind::Unsupported, format!("iconv: {message}"))
                .with_hint("`iconv -l` lists the sets"),
        );
        Err(Error::usage(message).with_status(1))
    }

    /// Converts one file, and says how long it was.
    async fn convert(&mut self, p: &mut Process, input: &mut Input) -> Result<u64> {
        let (mut from, mut position) = (self.from, 0_u64);
        if let Charset::Wide { size, marked: true, .. } = from {
            while input.buffered().len() < size && input.fill(p).await.map_err(unreadable)? {}
            for order in [false, true].map(|big_endian| Charset::Wide { size, big_endian, marked: false }) {
                if let Decoded::Character('\u{feff}', _) = order.decode(input.buffered()) {
                    (from, position) = (order, input.consume(size).len() as u64);
                    break;
                }
            }
        }
        loop {
            let decoded =
                if input.buffered().is_empty() { Decoded::Incomplete } else { from.decode(input.buffered()) };
            let (length, converted) = match decoded {
                Decoded::Character(character, length) => (length, self.put(character, p.out())),
                Decoded::Invalid => (from.unit(), false),
                Decoded::Incomplete if input.fill(p).await.map_err(unreadable)? => continue,
                Decoded::Incomplete if input.buffered().is_empty() => return Ok(position),
                Decoded::Incomplete => {
                    return Err(Error::new("incomplete character or shift sequence at end of buffer"));
                }
            };
            if !converted && !self.skips {
                return Err(illegal(position));
            }
            self.has_skipped |= !converted;
            position += input.consume(length).len() as u64;
            p.drain().await?;
        }
    }

    fn put(&mut self, character: char, out: &mut Vec<u8>) -> bool {
        if std::mem::take(&mut self.owes_mark) {
            self.to.encode('\u{feff}', out);
        }
        self.to.encode(character, out)
            || (self.approximates && approximation(character).chars().all(|part| self.to.encode(part, out)))
    }
}
