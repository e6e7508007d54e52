//! The output of `-printf` and `-ls`.

use bstr::ByteSlice;
use hermitsh_engines::escape::{self, Dialect};
use hermitsh_engines::mode;
use hermitsh_engines::printf::Spec;
use hermitsh_kernel::{Errno, Error, Kind, Metadata, Metering, Process, Result, Timestamp, path};

use super::expression::{Clock, type_letter};
use super::visit::File;
use crate::common::{account, time};

pub struct Format(Vec<Piece>);

enum Piece {
    Text(Vec<u8>),
    /// The conversion of the spec is the directive's letter.
    Field(Spec),
    /// A time, with a conversion as for `strftime`, or with none for the form of `ctime`.
    Time(Spec, Clock, Option<u8>),
}

impl Format {
    pub fn parse(mut source: &[u8], warnings: &mut Vec<String>) -> Result<Self> {
        let mut pieces = Vec::new();
        while !source.is_empty() {
            let len = source.find_byteset(b"%\\").unwrap_or(source.len());
            let piece;
            (piece, source) = match source {
                [b'\\', b'c', ..] => break,
                [b'\\', rest @ ..] => escape(rest, warnings),
                [b'%', ..] => directive(source, warnings)?,
                _ => (Piece::Text(source[..len].to_vec()), &source[len..]),
            };
            pieces.push(piece);
        }
        Ok(Self(pieces))
    }

    pub async fn write(&self, p: &Process, file: &File<'_>, out: &mut Vec<u8>) -> Result<()> {
        let meter = p.meter();
        for piece in &self.0 {
            meter.spend(1)?;
            match piece {
                Piece::Text(text) => out.extend_from_slice(text),
                Piece::Time(spec, clock, form) => {
                    spec.bytes(&stamp(p, clock.of(file.metadata), *form)?, out, meter)?
                }
                Piece::Field(spec) => match spec.conversion {
                    b'd' => spec.signed(file.depth as i64, out, meter)?,
                    b'm' => {
                        Spec { conversion: b'o', ..*spec }.unsigned(file.metadata.mode.into(), out, meter)?
                    }
                    b'S' => {
                        let Metadata { size, blocks, .. } = file.measured(p).await?;
                        let stored = blocks * 512;
                        let sparseness =
                            if size == 0 && stored == 0 { 1.0 } else { stored as f64 / size as f64 };
                        Spec { conversion: b'g', ..*spec }.float(sparseness, out, meter)?;
                    }
                    letter => spec.bytes(&field(p, file, letter).await?, out, meter)?,
                },
            }
        }
        Ok(())
    }
}

fn escape<'a>(mut rest: &'a [u8], warnings: &mut Vec<String>) -> (Piece, &'a [u8]) {
    let mut text = Vec::new();
    match rest.first() {
        Some(b'0'..=b'7' | b'a' | b'b' | b'f' | b'n' | b'r' | b't' | b'v' | b'\\') => {
            escape::decode_one(&mut rest, Dialect::Format, &mut text);
        }
        _ => {
            text.extend([b'\\'].iter().chain(rest.split_off_first()));
            warnings.push(match text.len() {
                1 => "escape `\\' followed by nothing at all".into(),
                _ => format!("unrecognized escape `{}'", text.as_bstr()),
            });
        }
    }
    (Piece::Text(text), rest)
}

fn directive<'a>(source: &'a [u8], warnings: &mut Vec<String>) -> Result<(Piece, &'a [u8])> {
    let letter_at = 1 + source[1..].find_not_byteset(b"-+ #.0123456789").unwrap_or(source.len() - 1);
    let (&letter, rest) =
        source[letter_at..].split_first().ok_or_else(|| Error::new("error: % at end of format string"))?;
    let spec = Spec { conversion: letter, ..Spec::parse(&source[1..letter_at]).0 };
    let clock = Clock::named(letter.to_ascii_lowercase()).unwrap_or(Clock::Modified);
    let shown = [letter].as_bstr().to_string();
    Ok(match (letter, rest) {
        (b'%', _) => (Piece::Text(vec![letter]), rest),
        (b'a' | b'c' | b't', _) => (Piece::Time(spec, clock, None), rest),
        (b'A' | b'C' | b'T', [form, rest @ ..]) => (Piece::Time(spec, clock, Some(*form)), rest),
        (b'B' | b'F' | b'Z', _) => {
            return Err(Error::unsupported(format_args!("the -printf directive %{shown}")));
        }
        (b'{' | b'[' | b'(', _) => {
            return Err(Error::new(format!(
                "error: the format directive `%{shown}' is reserved for future use"
            )));
        }
        _ if b"bdDfgGhHiklmMnpPsSuUyY".contains(&letter) => (Piece::Field(spec), rest),
        _ => {
            warnings.push(match letter {
                b'A' | b'C' | b'T' => {
                    format!("format directive `%{shown}' should be followed by another character")
                }
                _ => format!("unrecognized format directive `%{shown}'"),
            });
            (Piece::Text(source[..=letter_at].to_vec()), rest)
        }
    })
}

async fn field(p: &Process, file: &File<'_>, letter: u8) -> Result<Vec<u8>> {
    let File { path, root, metadata, .. } = *file;
    let number = |value: u64| value.to_string().into_bytes();
    let trimmed = path::trim_slashes(path);
    let last_slash = trimmed.rfind_byte(b'/');
    Ok(match letter {
        b'b' => number(file.measured(p).await?.blocks),
        b'D' => number(metadata.device),
        b'f' if trimmed == b"/" => trimmed.to_vec(),
        b'f' => path[last_slash.map_or(0, |slash| slash + 1)..path.len().min(trimmed.len() + 1)].to_vec(),
        b'g' | b'u' => account::name(metadata.owner).into(),
        b'G' | b'U' => number(metadata.owner.into()),
        // GNU find leaves the final slash on a name of one letter: `d/` gives `d`, and `dir/` gives `.`.
        b'h' => last_slash
            .or(path.rfind_byte(b'/').filter(|_| trimmed.len() <= 1))
            .map_or(&b"."[..], |slash| &path[..slash])
            .to_vec(),
        b'H' => root.to_vec(),
        b'i' => number(metadata.inode),
        b'k' => number(file.measured(p).await?.blocks.div_ceil(2)),
        b'l' if metadata.is_symlink() => p.fs().read_link(path).await.unwrap_or_default(),
        b'l' => Vec::new(),
        b'M' => mode_letters(metadata).into_bytes(),
        b'n' => number(metadata.links.into()),
        b'P' => path[root.len()..].strip_prefix(b"/").unwrap_or(&path[root.len()..]).to_vec(),
        b's' => number(file.measured(p).await?.size),
        b'Y' if metadata.is_symlink() => vec![match p.stat(path).await {
            Ok(target) => type_letter(target.kind),
            Err(Errno::ENOENT | Errno::ENOTDIR) => b'N',
            Err(Errno::ELOOP) => b'L',
            Err(_) => b'?',
        }],
        b'y' | b'Y' => vec![type_letter(metadata.kind)],
        _ => path.to_vec(),
    })
}

fn mode_letters(metadata: &Metadata) -> String {
    mode::render(if metadata.is_file() { '-' } else { type_letter(metadata.kind).into() }, metadata.mode)
}

/// Seconds are shown with ten decimals.
fn stamp(p: &Process, time: Timestamp, form: Option<u8>) -> Result<Vec<u8>> {
    let format: &[u8] = match form {
        None => b"%a %b %e %H:%M:%S.%N0 %Y",
        Some(b'@') => b"%s.%N0",
        Some(b'+') => b"%Y-%m-%d+%H:%M:%S.%N0",
        Some(b'S') => b"%S.%N0",
        Some(b'T' | b'X') => b"%H:%M:%S.%N0",
        Some(letter) => &[b'%', letter],
    };
    Ok(time::format(p, time, &p.time_zone(), format)?)
}

/// The line of `-ls`.
pub async fn list(p: &Process, file: &File<'_>, out: &mut Vec<u8>) -> Result<()> {
    const HALF_YEAR: i64 = 6 * 30 * 24 * 3600;
    let metadata @ Metadata { inode, links, modified, size, .. } = &file.measured(p).await?;
    let (blocks, owner) = (metadata.blocks.div_ceil(2), account::name(metadata.owner));
    let recent = (-3600..=HALF_YEAR).contains(&p.now().seconds.saturating_sub(modified.seconds));
    let date =
        time::format(p, *modified, &p.time_zone(), if recent { &b"%b %e %H:%M"[..] } else { b"%b %e  %Y" })?;
    let (mode, date) = (mode_letters(metadata), date.as_bstr());
    out.extend(format!("{inode:9} {blocks:6} {mode} {links:3} {owner:8} {owner:8} {size:8} {date} ").bytes());
    push_escaped(file.path, out);
    if metadata.kind == Kind::Symlink {
        out.extend_from_slice(b" -> ");
        push_escaped(&p.fs().read_link(file.path).await.unwrap_or_default(), out);
    }
    out.push(b'\n');
    Ok(())
}

fn push_escaped(name: &[u8], out: &mut Vec<u8>) {
    for &byte in name {
        match byte {
            b'\\' | b' ' | b'"' => out.extend([b'\\', byte]),
            8..=10 | 12 | 13 => out.extend([b'\\', b"btn fr"[usize::from(byte - 8)]]),
            b'!'..=b'~' => out.push(byte),
            _ => out.extend(format!("\\{byte:03o}").bytes()),
        }
    }
}
