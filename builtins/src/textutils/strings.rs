//! `strings`: print the runs of printable characters in files.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Errno, Error, Input, Opt, Process, Result, Spec, Status};

use super::emit::append;
use super::old_forms::spell_out_number;

pub const SPEC: Spec = Spec::new("strings", "print the printable text in files")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("a", "all", "look at the whole file, which is the default"),
        Opt::flag("f", "print-file-name", "put the file's name before each string"),
        Opt::value("n", "bytes", "NUMBER", "the least length of a string (default 4)"),
        Opt::value("t", "radix", "RADIX", "put the offset before each string, in o, d or x"),
        Opt::flag("o", "", "the same as -t o"),
        Opt::flag("w", "include-all-whitespace", "let strings hold newlines too"),
        Opt::value("e", "encoding", "CODE", "s or S for 7 or 8 bits, b or l for 16, B or L for 32"),
        Opt::value("s", "output-separator", "STRING", "end each string with STRING"),
        Opt::refused("d", "data", "object files are not parsed; use -a"),
        Opt::refused("T", "target", "object files are not parsed; use -a"),
        Opt::refused("U", "unicode", "-e S keeps UTF-8 text"),
    ])
    .version("GNU strings (GNU Binutils) 2.40")
    .rewrite(|words| spell_out_number(&SPEC, words, "-n"));

struct Scanner<'a> {
    least: usize,
    radix: Option<u8>,
    all_whitespace: bool,
    encoding: u8,
    separator: &'a [u8],
    names_files: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let letter = |option: &str, letters: &[u8], what: &str| match args.value(option) {
        None => Ok(None),
        Some([letter]) if letters.contains(letter) => Ok(Some(*letter)),
        Some(other) => Err(Error::usage(format!("invalid {what} {}", other.as_bstr()))),
    };
    let least = args.value("bytes").unwrap_or(b"4").to_str_lossy();
    let scanner = Scanner {
        least: match least.parse() {
            Ok(0) => return Err(Error::new("invalid minimum string length 0")),
            parsed => parsed.map_err(|_| Error::new(format!("invalid integer argument {least}")))?,
        },
        radix: letter("radix", b"odx", "radix")?.or(args.has("o").then_some(b'o')),
        all_whitespace: args.has("include-all-whitespace"),
        encoding: letter("encoding", b"sSblBL", "encoding")?.unwrap_or(b's'),
        separator: args.value("output-separator").unwrap_or(b"\n"),
        names_files: args.has("print-file-name"),
    };
    let mut status = Status::SUCCESS;
    for name in args.operands_or_stdin() {
        let outcome = match p.open_input(name).await {
            Ok(input) => {
                scanner.scan(p, input, if name == b"-" { b"{standard input}" } else { name }).await?
            }
            Err(errno) => Err(errno),
        };
        status = match outcome {
            Ok(()) => status,
            Err(Errno::ENOENT) => p.warn([b"'", name, b"': No such file"].concat()).await,
            Err(Errno::EISDIR) => p.warn([b"Warning: '", name, b"' is a directory"].concat()).await,
            Err(errno) => p.complain(name, errno).await,
        };
    }
    Ok(status)
}

impl Scanner<'_> {
    fn printable(&self, unit: &[u8]) -> Option<u8> {
        let (&byte, high) =
            if matches!(self.encoding, b'b' | b'B') { unit.split_last()? } else { unit.split_first()? };
        let counts = match byte {
            b' '..=b'~' | b'\t' => true,
            b'\n'..=b'\r' => self.all_whitespace,
            _ => byte >= 0x80 && self.encoding == b'S',
        };
        (counts && high.iter().all(|byte| *byte == 0)).then_some(byte)
    }

    /// The inner error is a failure to read.
    async fn scan(&self, p: &mut Process, mut input: Input, name: &[u8]) -> Result<Result<(), Errno>> {
        let size = match self.encoding {
            b'b' | b'l' => 2,
            b'B' | b'L' => 4,
            _ => 1,
        };
        let (mut text, mut offset, mut charge) = (Vec::new(), 0_u64, p.meter().charge());
        loop {
            let more = input.fill(p).await;
            charge.set(text.len() + input.buffered().len())?;
            while let Some(unit) = input.buffered().get(..size) {
                let character = self.printable(unit);
                match character {
                    Some(byte) => text.push(byte),
                    None => self.finish(p, &mut text, offset, size, name)?,
                }
                // After a unit that is not text, the next may start at any byte.
                offset += input.consume(if character.is_some() { size } else { 1 }).len() as u64;
            }
            if more != Ok(true) {
                self.finish(p, &mut text, offset, size, name)?;
                return Ok(more.map(drop));
            }
            p.drain().await?;
        }
    }

    fn finish(&self, p: &mut Process, text: &mut Vec<u8>, end: u64, size: usize, name: &[u8]) -> Result<()> {
        if text.len() >= self.least {
            if self.names_files {
                append(p, &[name, b": "].concat())?;
            }
            let start = end - text.len() as u64 * size as u64;
            let margin = match self.radix {
                Some(b'o') => format!("{start:7o} "),
                Some(b'x') => format!("{start:7x} "),
                Some(_) => format!("{start:7} "),
                None => String::new(),
            };
            [margin.as_bytes(), text, self.separator].into_iter().try_for_each(|part| append(p, part))?;
        }
        text.clear();
        Ok(())
    }
}
