//! `xxd`: make a hex dump, or turn one back into bytes.

mod reverse;

use std::io::{SeekFrom, Write};

use bstr::ByteSlice;
use hermitsh_engines::printf;
use hermitsh_kernel::{Args, Errno, Error, Input, OpenOptions, Opt, Parsing, Process, Result, Spec, Status};

use super::inputs::{at_most, clamp};

pub const SPEC: Spec = Spec::new("xxd", "make a hex dump, or reverse one")
    .operands("[INPUT [OUTPUT]]")
    .options(&[
        Opt::flag("a", "", "put * for a run of lines of zeros"),
        Opt::flag("b", "", "dump bits"),
        Opt::flag("C", "", "with -i, capitalise the names"),
        Opt::value("c", "", "COLS", "bytes on each line: 16, or 12 with -i, 30 with -p, 6 with -b"),
        Opt::flag("d", "", "show offsets in decimal"),
        Opt::flag("e", "", "dump groups as little-endian numbers"),
        Opt::value("g", "", "BYTES", "bytes in each group: 2, or 4 with -e, 1 with -b"),
        Opt::flag("i", "", "write a C array"),
        Opt::value("l", "", "LEN", "stop after LEN bytes"),
        Opt::value("n", "", "NAME", "with -i, the array's name"),
        Opt::value("o", "", "OFFSET", "add OFFSET to the offsets shown"),
        Opt::flag("p", "", "write only the digits"),
        Opt::flag("r", "", "turn a dump into bytes"),
        Opt::value("s", "", "SEEK", "start at this offset, from the end if it is negative"),
        Opt::flag("u", "", "use capital digits"),
        Opt::refused("E", "", "there is no EBCDIC"),
    ])
    .parsing(Parsing::OptionsFirst)
    .version("xxd 2022-01-14")
    .rewrite(|words| shorten(words));

/// Options do not cluster: `-ps`, `-plain` and `--len` are each one option, known by its first letter.
fn shorten(words: &mut [Vec<u8>]) {
    let mut is_value = false;
    for word in words.iter_mut() {
        let (letter, rest) = match &word[..] {
            _ if std::mem::take(&mut is_value) => continue,
            b"--" | b"--help" | b"--version" => return,
            [b'-', b'-', letter, rest @ ..] | [b'-', letter, rest @ ..] => (*letter, rest),
            _ => return,
        };
        let is_spelled_out = ["ols", "roup", "roupsize", "en", "ame", "ffset", "eek", "kip"]
            .iter()
            .any(|tail| tail.as_bytes() == rest);
        let takes_value = b"cglnos".contains(&letter) && rest != b"apitalize";
        is_value = takes_value && (rest.is_empty() || is_spelled_out);
        *word = match letter {
            b'h' => b"--help".to_vec(),
            b'v' => b"--version".to_vec(),
            b'c' if !takes_value => b"-C".to_vec(),
            _ => [&[b'-', letter][..], if takes_value && !is_value { rest } else { b"" }].concat(),
        };
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Normal,
    Bits,
    LittleEndian,
    Plain,
    Include,
}

struct Layout {
    style: Style,
    columns: usize,
    group: usize,
    digits: &'static [u8; 16],
    decimal: bool,
}

/// As `strtol` reads it: what is no number is 0.
fn number(args: &Args, option: &str) -> Option<i64> {
    args.value(option)
        .map(|text| printf::parse_integer(text).value.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

fn unreadable(errno: Errno) -> Error {
    Error::from(errno).with_status(2)
}

impl Layout {
    fn from_args(args: &Args) -> Result<Self> {
        let (style, columns, group) = match args.last_of(&["b", "e", "i", "p"]) {
            Some("b") => (Style::Bits, 6, 1),
            Some("e") => (Style::LittleEndian, 16, 4),
            Some("i") => (Style::Include, 12, 0),
            Some(_) => (Style::Plain, 30, 0),
            None => (Style::Normal, 16, 2),
        };
        let columns = match number(args, "c") {
            Some(0) if style == Style::Plain => usize::MAX,
            None | Some(0) => columns,
            Some(count) if count > 0 && (count <= 256 || group == 0) => clamp(count as u64),
            Some(_) => return Err(Error::new("invalid number of columns (max. 256).")),
        };
        let group = number(args, "g").and_then(|group| usize::try_from(group).ok()).unwrap_or(group);
        if style == Style::LittleEndian && (1..=columns).contains(&group) && !group.is_power_of_two() {
            return Err(Error::new("number of octets per group must be a power of 2 with -e."));
        }
        let digits = if args.has("u") { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
        let group = if (1..=columns).contains(&group) { group } else { columns };
        Ok(Self { style, columns, group, digits, decimal: args.has("d") })
    }

    fn hex(&self, byte: u8) -> [u8; 2] {
        [self.digits[usize::from(byte >> 4)], self.digits[usize::from(byte & 15)]]
    }

    fn line(&self, address: u64, bytes: &[u8], out: &mut Vec<u8>) {
        // Writing to a vector cannot fail.
        let _ = if self.decimal { write!(out, "{address:08}: ") } else { write!(out, "{address:08x}: ") };
        let width = if self.style == Style::Bits { 8 } else { 2 };
        let place = |index: usize| (width * self.group + 1) * index / self.group;
        let start = out.len();
        out.resize(start + ((width * self.group + 1) * self.columns - 1) / self.group + 2, b' ');
        for (index, &byte) in bytes.iter().enumerate() {
            let at = start
                + place(if self.style == Style::LittleEndian { index ^ (self.group - 1) } else { index });
            out.resize(out.len().max(at + width), b' ');
            if self.style == Style::Bits {
                (0..8).for_each(|bit| out[at + bit] = b'0' + (byte >> (7 - bit) & 1));
            } else {
                out[at..at + 2].copy_from_slice(&self.hex(byte));
            }
        }
        out.extend(bytes.iter().map(|byte| if matches!(byte, b' '..=b'~') { *byte } else { b'.' }));
        out.push(b'\n');
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    at_most(&args, 2)?;
    let layout = Layout::from_args(&args)?;
    let name = args.operands_or_stdin()[0];
    let mut input = p.open_input(name).await.map_err(|errno| Error::about(name, errno).with_status(2))?;
    if let Some(path) = args.operands.get(1).filter(|path| *path != b"-") {
        let opened = p.open(path, OpenOptions { truncate: !args.has("r"), ..OpenOptions::WRITE }).await;
        p.set_fd(1, Some(opened.map_err(|errno| Error::about(path, errno).with_status(3))?));
    }
    let seek = number(&args, "s").unwrap_or(0);
    if args.has("r") {
        if !matches!(layout.style, Style::Normal | Style::Plain) {
            return Err(Error::new("Sorry, cannot revert this type of hexdump").with_status(255));
        }
        reverse::run(p, &mut input, (layout.style == Style::Normal).then_some(layout.columns), seek).await?;
        return Ok(Status::SUCCESS);
    }
    let address = skip(p, &mut input, seek).await?.wrapping_add_signed(number(&args, "o").unwrap_or(0));
    let limit = number(&args, "l").and_then(|length| u64::try_from(length).ok()).unwrap_or(u64::MAX);
    match layout.style {
        Style::Plain => plain(p, &mut input, &layout, limit).await?,
        Style::Include => {
            let variable = args.value("n").or(Some(name).filter(|name| *name != b"-"));
            include(p, &mut input, &layout, limit, variable, args.has("C")).await?;
        }
        _ => dump(p, &mut input, &layout, address, limit, args.has("a")).await?,
    }
    Ok(Status::SUCCESS)
}

/// Gives the offset that the dump starts at.
async fn skip(p: &mut Process, input: &mut Input, seek: i64) -> Result<u64> {
    let to = u64::try_from(seek).map_or(SeekFrom::End(seek), SeekFrom::Start);
    let cannot = || Error::new("Sorry, cannot seek.").with_status(4);
    if seek == 0 {
        return Ok(0);
    } else if let Ok(position) = input.seek(p, to).await {
        return Ok(position);
    }
    let mut left = u64::try_from(seek).map_err(|_| cannot())?;
    while left > 0 {
        if take(p, input, 1 << 16, &mut left).await?.is_empty() {
            return Err(cannot());
        }
    }
    Ok(seek.unsigned_abs())
}

async fn take<'a>(p: &mut Process, input: &'a mut Input, most: usize, left: &mut u64) -> Result<&'a [u8]> {
    let bytes = input.next_bytes(p, most.min(clamp(*left))).await.map_err(unreadable)?;
    *left -= bytes.len() as u64;
    Ok(bytes)
}

async fn dump(
    p: &mut Process,
    input: &mut Input,
    layout: &Layout,
    mut address: u64,
    mut left: u64,
    skips: bool,
) -> Result<()> {
    let zeros = vec![0; layout.columns];
    let mut zero_lines = 0_u64;
    loop {
        let bytes = take(p, input, layout.columns, &mut left).await?;
        if skips && bytes == zeros {
            zero_lines += 1;
            if zero_lines == 1 {
                layout.line(address, bytes, p.out());
            }
        } else {
            // Of a run, the first line is shown, and the last if it ends the input; a `*` needs two to stand for.
            let shows_last = bytes.is_empty() && zero_lines > 1;
            let hidden = std::mem::take(&mut zero_lines).saturating_sub(1 + u64::from(shows_last));
            let back = |lines: u64| address.wrapping_sub(lines * layout.columns as u64);
            match hidden {
                0 => {}
                1 => layout.line(back(1 + u64::from(shows_last)), &zeros, p.out()),
                _ => p.out().extend(b"*\n"),
            }
            if shows_last {
                layout.line(back(1), &zeros, p.out());
            }
            if bytes.is_empty() {
                return Ok(());
            }
            layout.line(address, bytes, p.out());
        }
        address = address.wrapping_add(bytes.len() as u64);
        p.drain().await?;
    }
}

async fn plain(p: &mut Process, input: &mut Input, layout: &Layout, mut left: u64) -> Result<()> {
    let mut column = 0;
    loop {
        let bytes = take(p, input, (layout.columns - column).min(4096), &mut left).await?;
        p.out().extend(bytes.iter().flat_map(|byte| layout.hex(*byte)));
        column += bytes.len();
        if column == layout.columns || (bytes.is_empty() && column > 0) {
            p.out().push(b'\n');
            column = 0;
        }
        if bytes.is_empty() {
            return Ok(());
        }
        p.drain().await?;
    }
}

async fn include(
    p: &mut Process,
    input: &mut Input,
    layout: &Layout,
    mut left: u64,
    name: Option<&[u8]>,
    capitals: bool,
) -> Result<()> {
    let cased = |text: String| if capitals { text.to_ascii_uppercase() } else { text };
    let variable = name.map(|name| {
        let letters: Vec<u8> =
            name.iter().map(|byte| if byte.is_ascii_alphanumeric() { *byte } else { b'_' }).collect();
        let guard = if name.first().is_some_and(u8::is_ascii_digit) { "__" } else { "" };
        cased(format!("{guard}{}", letters.as_bstr()))
    });
    if let Some(variable) = &variable {
        p.write(format!("unsigned char {variable}[] = {{\n").as_bytes()).await?;
    }
    let mut count = 0_u64;
    while let &[byte] = take(p, input, 1, &mut left).await? {
        let before: &[u8] = match count {
            0 => b"  ",
            _ if count.is_multiple_of(layout.columns as u64) => b",\n  ",
            _ => b", ",
        };
        p.write(&[before, if layout.digits[10] == b'A' { b"0X" } else { b"0x" }, &layout.hex(byte)].concat())
            .await?;
        count += 1;
    }
    p.out().extend((count > 0).then_some(b'\n'));
    match variable {
        Some(variable) => {
            p.write(format!("}};\nunsigned int {variable}_{} = {count};\n", cased("len".into())).as_bytes())
                .await
        }
        None => Ok(()),
    }
}
