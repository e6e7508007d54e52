//! `wc`: count lines, words, characters and bytes.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Input, Metadata, Opt, Process, Result, Spec, Status};
use unicode_width::UnicodeWidthChar;

use super::inputs::{STDIN_LISTS_ITSELF, leap, listed_names};

pub const SPEC: Spec = Spec::new("wc", "count lines, words and bytes").operands("[FILE]...").options(&[
    Opt::flag("c", "bytes", "count bytes"),
    Opt::flag("m", "chars", "count characters"),
    Opt::flag("l", "lines", "count newlines"),
    Opt::flag("L", "max-line-length", "give the width of the widest line"),
    Opt::flag("w", "words", "count words"),
    Opt::value("", "files0-from", "FILE", "read NUL-terminated file names from FILE"),
]);

#[derive(Default)]
struct Counts {
    lines: u64,
    words: u64,
    chars: u64,
    bytes: u64,
    widest: u64,
    column: u64,
    in_word: bool,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut shown = ["l", "w", "m", "c", "L"].map(|name| args.has(name));
    if shown == [false; 5] {
        shown = [true, true, false, true, false];
    }
    let unreadable =
        |list: &[u8], errno| Error::about(quote::if_needed(list), format!("read error: {errno}"));
    let (names, _charge) = listed_names(p, &args, unreadable).await?;
    let listed_by_pipe = match args.value("files0-from") {
        Some(list) => !describe(p, list).await.is_ok_and(|list| list.is_file()),
        None => false,
    };
    let is_lone_number = names.len() == 1 && shown.iter().filter(|on| **on).count() == 1;
    let width = if is_lone_number || listed_by_pipe { 1 } else { column_width(p, &names).await };
    let is_named = !args.operands.is_empty() || args.has("files0-from");
    let reads_text = shown[1] || shown[2] || shown[4];
    let utf8 = p.is_utf8();
    let (mut total, mut status) = (Counts::default(), Status::SUCCESS);
    for name in &names {
        if name == b"-" && args.value("files0-from") == Some(b"-") {
            status = p.warn(STDIN_LISTS_ITSELF).await;
            continue;
        }
        let mut input = match p.open_input(name).await {
            Ok(input) => input,
            Err(_) if name.is_empty() => {
                status = p.warn("invalid zero-length file name").await;
                continue;
            }
            Err(errno) => {
                status = p.complain(quote::if_needed(name), errno).await;
                continue;
            }
        };
        let mut counts = Counts::default();
        if shown == [false, false, false, true, false] {
            counts.bytes = leap(p, &mut input, u64::MAX).await;
        }
        if let Err(errno) = counts.read(p, &mut input, reads_text.then_some(utf8)).await {
            status =
                p.complain(quote::if_needed(if is_named { name } else { b"standard input" }), errno).await;
        }
        p.write(&counts.row(shown, width, is_named.then_some(name))).await?;
        total.add(&counts);
    }
    if names.len() > 1 {
        p.write(&total.row(shown, width, Some(b"total"))).await?;
    }
    Ok(status)
}

async fn describe(p: &mut Process, name: &[u8]) -> Result<Metadata, Errno> {
    let metadata = if name == b"-" { p.fd(0)?.metadata(p).await? } else { p.stat(name).await? };
    p.fs().measured(&metadata).await
}

/// Wide enough for the total size of the files, and at least 7 if one has no size.
async fn column_width(p: &mut Process, names: &[Vec<u8>]) -> usize {
    let (mut sizes, mut least) = (0_u64, 1);
    for name in names {
        match describe(p, name).await {
            Ok(metadata) if metadata.is_file() => sizes = sizes.saturating_add(metadata.size),
            Ok(_) => least = 7,
            Err(_) => {}
        }
    }
    least.max(sizes.max(1).ilog10() as usize + 1)
}

impl Counts {
    /// Looks at each character only if `utf8` says how to read them.
    async fn read(&mut self, p: &mut Process, input: &mut Input, utf8: Option<bool>) -> Result<(), Errno> {
        while input.fill(p).await? {
            let text = input.buffered();
            // A character that the end of the buffer may have cut waits for the next round.
            let unfinished =
                text.iter().rev().take(3).position(|byte| *byte >= 0xc0).map_or(0, |back| back + 1);
            self.count(input.consume(text.len() - unfinished), utf8);
        }
        self.count(input.consume(usize::MAX), utf8);
        self.widest = self.widest.max(self.column);
        Ok(())
    }

    fn count(&mut self, text: &[u8], utf8: Option<bool>) {
        self.bytes += text.len() as u64;
        self.lines += memchr::memchr_iter(b'\n', text).count() as u64;
        match utf8 {
            None => {}
            Some(true) if !text.is_ascii() => {
                for character in <[u8]>::utf8_chunks(text).flat_map(|chunk| chunk.valid().chars()) {
                    self.chars += 1;
                    if character.is_ascii() { self.ascii(character as u8) } else { self.wide(character) }
                }
            }
            Some(_) => {
                self.chars += text.len() as u64;
                text.iter().for_each(|byte| self.ascii(*byte));
            }
        }
    }

    /// What is not printable neither starts a word nor ends one.
    #[inline]
    fn ascii(&mut self, byte: u8) {
        match byte {
            b' '..=b'~' => self.printable(byte != b' ', 1),
            b'\t' => self.printable(false, 8 - self.column % 8),
            b'\n' | b'\r' | 0x0c => {
                self.widest = self.widest.max(std::mem::take(&mut self.column));
                self.in_word = false;
            }
            0x0b => self.in_word = false,
            _ => {}
        }
    }

    fn wide(&mut self, character: char) {
        if quote::is_printable(character) {
            let separates = character.is_whitespace() || character == '\u{2060}';
            self.printable(!separates, character.width().unwrap_or(0) as u64);
        }
    }

    #[inline]
    fn printable(&mut self, in_word: bool, width: u64) {
        self.words += u64::from(in_word & !self.in_word);
        self.in_word = in_word;
        self.column += width;
    }

    fn add(&mut self, other: &Self) {
        self.lines += other.lines;
        self.words += other.words;
        self.chars += other.chars;
        self.bytes += other.bytes;
        self.widest = self.widest.max(other.widest);
    }

    fn row(&self, shown: [bool; 5], width: usize, name: Option<&[u8]>) -> Vec<u8> {
        let values = [self.lines, self.words, self.chars, self.bytes, self.widest].into_iter().zip(shown);
        let numbers = values.filter(|(_, on)| *on).map(|(value, _)| format!("{value:width$}").into_bytes());
        let name = name.map(|name| {
            if name.contains_str("\n") { quote::if_needed(name).into_bytes() } else { name.to_vec() }
        });
        let mut row = bstr::join(" ", numbers.chain(name));
        row.push(b'\n');
        row
    }
}
