//! `stat`: print the attributes of files.

use bstr::ByteSlice;
use hermitsh_engines::{escape, printf, quote};
use hermitsh_kernel::{
    Args, Errno, Error, Kind, Metadata, Metering, Opt, Process, Result, Spec, Status, Timestamp,
};

use super::describe::{device_numbers, kind_name, mode_letters};
use super::df::Space;
use super::quoting::Quoting;
use super::report::{Tally, failed, operands};
use crate::common::{account, time};

pub const SPEC: Spec = Spec::new("stat", "print the attributes of files")
    .operands("FILE...")
    .options(&[
        Opt::flag("L", "dereference", "follow symbolic links"),
        Opt::flag("f", "file-system", "describe the filesystem that holds each file"),
        Opt::value("c", "format", "FORMAT", "print FORMAT and a newline"),
        Opt::value("", "printf", "FORMAT", "print FORMAT, with backslash escapes and no newline"),
        Opt::flag("t", "terse", "print one line of numbers"),
    ])
    .notes(
        "FORMAT: %n name, %N quoted name, %s size, %F type, %a octal mode, %A mode letters, %f raw mode, %h links,\n\
         %i inode, %b blocks, %u %U %g %G owner, %x %y %z %w times, %X %Y %Z %W the same in seconds.",
    );

const TERSE: &str = "%n %s %b %f %u %g %D %i %h %t %T %X %Y %Z %W %o\n";
const FILE_SYSTEM_TERSE: &str = "%n %i %l %t %s %S %b %f %a %c %d\n";
const FILE_SYSTEM: &str = "  File: \"%n\"\n    ID: %-8i Namelen: %-7l Type: %T\nBlock size: %-10s Fundamental block size: %S\n\
                           Blocks: Total: %-10b Free: %-10f Available: %a\nInodes: Total: %-10c Free: %d\n";

fn default_format(kind: Kind) -> String {
    let links = if kind == Kind::Device { "%-5h Device type: %Hr,%Lr" } else { "%h" };
    format!(
        "  File: %N\n  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: %Hd,%Ld\tInode: %-11i Links: {links}\n\
         Access: (%04a/%10.10A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n"
    )
}

/// What a directive stands for.
enum Field {
    Text(Vec<u8>),
    /// With the conversion of `printf` that shows it.
    Number(u64, u8),
    Seconds(Timestamp),
}

impl From<&str> for Field {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

struct Subject<'a> {
    name: &'a [u8],
    metadata: Metadata,
    /// Set when the filesystem is asked about.
    space: Option<Space>,
    quoting: Quoting,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let custom = args.options.iter().rfind(|given| matches!(given.key, "format" | "printf"));
    let quoting = match custom {
        Some(given) if given.bytes().contains_str("%N") => {
            Quoting::from_env(p).await.unwrap_or(Quoting::ShellEscapeAlways)
        }
        _ => Quoting::Literal,
    };
    let mut tally = Tally::default();
    for name in operands(&args, "operand")? {
        if name == b"-" && args.has("f") {
            tally
                .fail(p, Error::new("using '-' to denote standard input does not work in file system mode"))
                .await?;
            continue;
        }
        let found = match p.fd(0) {
            Ok(stdin) if name == b"-" => stdin.metadata(p).await,
            _ if args.has("L") || args.has("f") => p.stat(name).await,
            _ => p.lstat(name).await,
        };
        let what = if args.has("f") { "cannot read file system information for" } else { "cannot statx" };
        let Some(metadata) = tally.note(p, found.map_err(failed(what, name))).await? else { continue };
        let format = match (custom, args.has("f"), args.has("t")) {
            (Some(given), ..) => [given.bytes(), if given.key == "format" { b"\n" } else { b"" }].concat(),
            (None, true, terse) => if terse { FILE_SYSTEM_TERSE } else { FILE_SYSTEM }.into(),
            (None, false, true) => TERSE.into(),
            (None, false, false) => default_format(metadata.kind).into(),
        };
        let subject = Subject { name, metadata, space: args.has("f").then(|| Space::of(p)), quoting };
        subject.print(p, &format, custom.is_some_and(|given| given.key == "printf")).await?;
    }
    Ok(tally.status())
}

impl Subject<'_> {
    async fn print(&self, p: &mut Process, mut format: &[u8], escapes: bool) -> Result<()> {
        while let Some(&byte) = format.split_off_first() {
            match byte {
                b'\\' if escapes => print_escape(p, &mut format).await,
                b'%' if format.is_empty() || format == b"\n" => p.out().push(b'%'),
                b'%' => {
                    let length = format.iter().take_while(|byte| b"-+ #0123456789.'I".contains(byte)).count();
                    let (modifiers, rest) = format.split_at(length);
                    if !modifiers.is_empty() && matches!(rest, [] | b"\n" | [b'%', ..]) {
                        let directive =
                            [b"%", modifiers, &rest[..usize::from(rest.starts_with(b"%"))]].concat();
                        return Err(Error::about(quote::curly(&directive), "invalid directive"));
                    }
                    let letters =
                        if matches!(rest, [b'H' | b'L', b'd' | b'r', ..]) { 2 } else { rest.len().min(1) };
                    format = &rest[letters..];
                    let field =
                        self.field(p, &rest[..letters]).await.map_err(failed("cannot statx", self.name))?;
                    // `I` asks for the locale's digits, which are the usual ones.
                    write_field(p, &modifiers.replace("I", ""), field)?;
                }
                _ => p.out().push(byte),
            }
            p.drain().await?;
        }
        Ok(())
    }

    async fn field(&self, p: &Process, directive: &[u8]) -> Result<Field, Errno> {
        let (metadata, decimal) = (&self.metadata, |value: u64| Field::Number(value, b'u'));
        let (major, minor) = if metadata.kind == Kind::Device { device_numbers(self.name) } else { (0, 0) };
        let date =
            |stamp| Field::Text(time::format(p, stamp, &p.time_zone(), b"%F %T.%N %z").unwrap_or_default());
        Ok(match directive {
            b"%" => "%".into(),
            b"n" => Field::Text(self.name.into()),
            _ if let Some(space) = &self.space => space_field(space, directive),
            b"N" => {
                let show = |name: &[u8]| self.quoting.apply(name, &[], p.is_utf8());
                let target =
                    if metadata.is_symlink() { Some(p.fs().read_link(self.name).await?) } else { None };
                Field::Text(
                    [show(self.name)]
                        .into_iter()
                        .chain(target.as_deref().map(show))
                        .collect::<Vec<_>>()
                        .join(&b" -> "[..]),
                )
            }
            b"s" => decimal(p.fs().exact_size(metadata).await?),
            b"b" => decimal(p.fs().measured(metadata).await?.blocks),
            b"B" => decimal(512),
            b"o" => decimal(4096),
            b"a" => Field::Number(metadata.mode.into(), b'o'),
            b"A" => mode_letters(metadata).as_str().into(),
            b"f" => Field::Number((metadata.kind.type_bits() | metadata.mode).into(), b'x'),
            b"F" => kind_name(&p.fs().measured(metadata).await?).into(),
            b"h" => decimal(metadata.links.into()),
            b"i" => decimal(metadata.inode),
            b"u" | b"g" => decimal(metadata.owner.into()),
            b"U" | b"G" => account::name(metadata.owner).into(),
            b"d" | b"Ld" => decimal(metadata.device),
            b"D" => Field::Number(metadata.device, b'x'),
            b"Hd" | b"W" => decimal(0),
            b"Hr" => decimal(major.into()),
            b"Lr" => decimal(minor.into()),
            b"r" => decimal((major << 8 | minor).into()),
            b"R" => Field::Number((major << 8 | minor).into(), b'x'),
            b"t" => Field::Number(major.into(), b'x'),
            b"T" => Field::Number(minor.into(), b'x'),
            b"m" => "/".into(),
            b"w" => "-".into(),
            b"x" => date(metadata.accessed),
            b"y" => date(metadata.modified),
            b"z" => date(metadata.changed),
            b"X" => Field::Seconds(metadata.accessed),
            b"Y" => Field::Seconds(metadata.modified),
            b"Z" => Field::Seconds(metadata.changed),
            _ => "?".into(),
        })
    }
}

/// Prints the escape whose backslash has just been taken from `format`.
async fn print_escape(p: &mut Process, format: &mut &[u8]) {
    match **format {
        [] => {
            p.warn("warning: backslash at end of format").await;
            p.out().push(b'\\');
        }
        [b'x', b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F', ..]
        | [b'0'..=b'7' | b'a' | b'b' | b'e' | b'f' | b'n' | b'r' | b't' | b'v' | b'"' | b'\\', ..] => {
            escape::decode_one(format, escape::Dialect::GnuFormat, p.out());
        }
        [letter, ..] => {
            p.warn([b"warning: unrecognized escape '\\", &[letter][..], b"'"].concat()).await;
            p.out().push(letter);
            *format = &format[1..];
        }
    }
}

fn space_field(space: &Space, directive: &[u8]) -> Field {
    let count = match directive {
        b"T" => return Space::TYPE.into(),
        b"t" => return Field::Number(0x0102_1994, b'x'),
        b"i" => 0,
        b"l" => 255,
        b"s" | b"S" => 4096,
        b"b" | b"c" => space.size / 4096,
        b"a" | b"f" | b"d" => space.available() / 4096,
        _ => return "?".into(),
    };
    Field::Number(count, b'u')
}

/// `modifiers` are the flags, width and precision.
fn write_field(p: &mut Process, modifiers: &[u8], field: Field) -> Result<(), Error> {
    let (spec, meter) = (printf::Spec::parse(modifiers).0, p.meter().clone());
    Ok(match field {
        Field::Text(text) => spec.bytes(&text, p.out(), &meter),
        Field::Number(value, conversion) => {
            printf::Spec { conversion, ..spec }.unsigned(value, p.out(), &meter)
        }
        Field::Seconds(stamp) => {
            let digits = if modifiers.ends_with_str(".") { 9 } else { spec.precision.unwrap_or(0) };
            meter.admit(digits)?;
            let mut text = stamp.seconds.to_string();
            if digits > 0 {
                // Before 1970 the nanoseconds count forwards from a second that is further back.
                let total = i128::from(stamp.seconds) * 1_000_000_000 + i128::from(stamp.nanos);
                let (sign, size) = (if total < 0 { "-" } else { "" }, total.unsigned_abs());
                text = format!("{sign}{}.{:09}", size / 1_000_000_000, size % 1_000_000_000);
                text.truncate(text.len() - 9_usize.saturating_sub(digits));
                text += &"0".repeat(digits.saturating_sub(9));
            }
            if spec.zero && !spec.left {
                meter.admit(spec.width)?;
                text.insert_str(
                    usize::from(stamp.seconds < 0),
                    &"0".repeat(spec.width.saturating_sub(text.len())),
                );
            }
            printf::Spec { precision: None, ..spec }.bytes(text.as_bytes(), p.out(), &meter)
        }
    }?)
}
