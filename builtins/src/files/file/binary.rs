//! Formats that announce themselves in their first bytes.

use bstr::ByteSlice;
use hermitsh_engines::{Unmetered, time};

/// A description and a MIME type.
pub type Finding = (String, &'static str);

/// `tail` holds the last bytes of the file.
pub fn identify(head: &[u8], tail: &[u8]) -> Option<Finding> {
    let bytes = Bytes(head);
    let starts = |magic: &[u8]| head.starts_with(magic);
    Some(match head {
        [0x1f, 0x8b, ..] => (gzip(bytes, tail)?, "application/gzip"),
        [b'B', b'Z', b'h', level @ b'1'..=b'9', ..] => {
            (format!("bzip2 compressed data, block size = {}00k", char::from(*level)), "application/x-bzip2")
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, _, check, ..] => {
            let check = name(*check, &[(0, "NONE"), (1, "CRC32"), (4, "CRC64"), (10, "SHA-256")]);
            (format!("XZ compressed data, checksum {check}"), "application/x-xz")
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            ("Zstandard compressed data (v0.8+), Dictionary ID: None".into(), "application/zstd")
        }
        [b'P', b'K', 3, 4, version, _, _, _, method, ..] => {
            if let Some((description, mime)) = zipped_format(bytes) {
                return Some((description.into(), mime));
            }
            let method = name(*method, &[(0, "store"), (8, "deflate"), (12, "bzip2"), (14, "lzma")]);
            let version = format!("v{}.{}", version / 10, version % 10);
            (
                format!("Zip archive data, at least {version} to extract, compression method={method}"),
                "application/zip",
            )
        }
        [b'P', b'K', 5, 6, ..] => ("Zip archive data (empty)".into(), "application/zip"),
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, major, minor, ..] => {
            (format!("7-zip archive data, version {major}.{minor}"), "application/x-7z-compressed")
        }
        [0xff, 0xd8, 0xff, ..] => (jpeg(bytes), "image/jpeg"),
        [0x7f, b'E', b'L', b'F', class, order, ..] => elf(bytes, *class, *order)?,
        [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
            ("WebAssembly (wasm) binary module version 0x1 (MVP)".into(), "application/wasm")
        }
        // A universal binary of Apple's starts alike, with a small count where the version would be.
        [0xca, 0xfe, 0xba, 0xbe, _, _, 0, major @ 45..=255, ..] => {
            let release = match major {
                46..=52 => format!(" (Java 1.{})", major - 44),
                53..=64 => format!(" (Java SE {})", major - 44),
                _ => String::new(),
            };
            let minor = bytes.big(4, 2)?;
            (
                format!("compiled Java class data, version {major}.{minor}{release}"),
                "application/x-java-applet",
            )
        }
        _ if starts(b"!<arch>\ndebian-binary") => {
            ("Debian binary package".into(), "application/vnd.debian.binary-package")
        }
        _ if starts(b"!<arch>\n") => ("current ar archive".into(), "application/x-archive"),
        _ if starts(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") => (png(bytes)?, "image/png"),
        _ if starts(b"GIF87a") || starts(b"GIF89a") => {
            let (width, height) = (bytes.little(6, 2)?, bytes.little(8, 2)?);
            (format!("GIF image data, version {}, {width} x {height}", head[3..6].as_bstr()), "image/gif")
        }
        _ if starts(b"RIFF") && bytes.has(8, b"WEBP") => {
            ("RIFF (little-endian) data, Web/P image".into(), "image/webp")
        }
        _ if starts(b"RIFF") && bytes.has(8, b"WAVE") => {
            ("RIFF (little-endian) data, WAVE audio".into(), "audio/x-wav")
        }
        _ if starts(b"%PDF-") => {
            (format!("PDF document, version {}", head.get(5..8)?.as_bstr()), "application/pdf")
        }
        _ if starts(b"SQLite format 3\0") => ("SQLite 3.x database".into(), "application/vnd.sqlite3"),
        _ if starts(b"-----BEGIN CERTIFICATE-----") => ("PEM certificate".into(), "text/plain"),
        _ if starts(b"-----BEGIN RSA PRIVATE") => ("PEM RSA private key".into(), "text/plain"),
        _ if starts(b"-----BEGIN OPENSSH PRIVATE KEY-----") => ("OpenSSH private key".into(), "text/plain"),
        _ if bytes.has(257, b"ustar  \0") => ("POSIX tar archive (GNU)".into(), "application/x-tar"),
        _ if bytes.has(257, b"ustar\0") => ("POSIX tar archive".into(), "application/x-tar"),
        [b'M', b'Z', ..] => (windows_program(bytes)?, "application/vnd.microsoft.portable-executable"),
        _ => {
            let &(.., description, mime) =
                SIGNATURES.iter().find(|(offset, magic, ..)| bytes.has(*offset, magic))?;
            (description.into(), mime)
        }
    })
}

/// Formats of which only the name is given: where their signature is, the signature, the name and the MIME type.
const SIGNATURES: &[(usize, &[u8], &str, &str)] = &[
    (0, b"-----BEGIN PGP SIGNATURE-", "PGP signature", "application/pgp-signature"),
    (0, b"-----BEGIN PGP PUBLIC KEY BLOCK-", "PGP public key block", "application/pgp-keys"),
    (0, b"\xcf\xfa\xed\xfe\x07\0\0\x01", "Mach-O 64-bit x86_64", "application/x-mach-binary"),
    (0, b"\xcf\xfa\xed\xfe\x0c\0\0\x01", "Mach-O 64-bit arm64", "application/x-mach-binary"),
    (0, b"\xca\xfe\xba\xbe\0\0\0", "Mach-O universal binary", "application/x-mach-binary"),
    (0, b"\xed\xab\xee\xdb\x03\0", "RPM v3.0", "application/x-rpm"),
    (0, b"Rar!\x1a\x07", "RAR archive data", "application/x-rar"),
    (0, b"PAR1\x15", "Apache Parquet", "application/octet-stream"),
    (0, b"wOFF\0\x01\0\0", "Web Open Font Format, TrueType", "font/woff"),
    (0, b"wOF2\0\x01\0\0", "Web Open Font Format (Version 2), TrueType", "font/woff2"),
    (0, b"OTTO\0", "OpenType font data", "application/vnd.ms-opentype"),
    (0, b"II*\0", "TIFF image data, little-endian", "image/tiff"),
    (0, b"MM\0*", "TIFF image data, big-endian", "image/tiff"),
    (0, b"ID3\x03\0", "Audio file with ID3 version 2.3.0", "audio/mpeg"),
    (0, b"ID3\x04\0", "Audio file with ID3 version 2.4.0", "audio/mpeg"),
    (0, b"fLaC\0", "FLAC audio bitstream data", "audio/flac"),
    (4, b"ftypisom", "ISO Media, MP4 Base Media v1 [ISO 14496-12:2003]", "video/mp4"),
    (4, b"ftypmp42", "ISO Media, MP4 v2 [ISO 14496-14]", "video/mp4"),
    (4, b"ftypavif", "ISO Media, AVIF Image", "image/avif"),
];

/// The formats that are zip files, known by their first members.
fn zipped_format(head: Bytes<'_>) -> Option<(&'static str, &'static str)> {
    /// Where a member's name starts in its header.
    const NAME: usize = 30;
    const BY_FOLDER: [(&str, &str, &str); 3] = [
        (
            "word/",
            "Microsoft Word 2007+",
            "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        ),
        ("xl/", "Microsoft Excel 2007+", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
        (
            "ppt/",
            "Microsoft PowerPoint 2007+",
            "application/vnd.openxmlformats-officedocument.presentationml.presentation",
        ),
    ];
    const BY_TYPE: [(&str, &str); 4] = [
        ("EPUB document", "application/epub+zip"),
        ("OpenDocument Text", "application/vnd.oasis.opendocument.text"),
        ("OpenDocument Spreadsheet", "application/vnd.oasis.opendocument.spreadsheet"),
        ("OpenDocument Presentation", "application/vnd.oasis.opendocument.presentation"),
    ];
    let after_name = NAME + head.little(26, 2)? as usize;
    if ["[Content_Types].xml", "_rels/.rels", "docProps"].iter().any(|first| head.has(NAME, first.as_bytes()))
    {
        let found = head.0.find_iter(b"PK\x03\x04").find_map(|start| {
            BY_FOLDER.into_iter().find(|(folder, ..)| head.has(start + NAME, folder.as_bytes()))
        });
        found.map(|(_, description, mime)| (description, mime))
    } else if head.has(NAME, b"mimetype") {
        BY_TYPE.into_iter().find(|(_, mime)| head.has(after_name, mime.as_bytes()))
    } else {
        head.has(after_name, b"\xfe\xca").then_some(("Java archive data (JAR)", "application/java-archive"))
    }
}

fn windows_program(head: Bytes<'_>) -> Option<String> {
    const IS_LIBRARY: u32 = 0x2000;
    let header =
        Bytes(head.0.get(head.little(0x3c, 4)? as usize..).filter(|rest| rest.starts_with(b"PE\0\0"))?);
    let machine = match header.little(4, 2)? {
        0x14c => "Intel 80386",
        0x8664 => "x86-64",
        0xaa64 => "Aarch64",
        _ => "unknown processor",
    };
    let plus = if header.little(24, 2)? == 0x20b { "+" } else { "" };
    let library = if header.little(22, 2)? & IS_LIBRARY != 0 { " (DLL)" } else { "" };
    let subsystem = name(header.little(92, 1)? as u8, &[(1, "native"), (2, "GUI"), (3, "console")]);
    Some(format!(
        "PE32{plus} executable{library} ({subsystem}) {machine}, for MS Windows, {} sections",
        header.little(6, 2)?
    ))
}

#[derive(Clone, Copy)]
struct Bytes<'a>(&'a [u8]);

impl Bytes<'_> {
    fn has(self, offset: usize, magic: &[u8]) -> bool {
        self.0.get(offset..).is_some_and(|rest| rest.starts_with(magic))
    }

    fn big(self, offset: usize, length: usize) -> Option<u32> {
        Some(self.0.get(offset..offset + length)?.iter().fold(0, |value, &byte| value << 8 | u32::from(byte)))
    }

    fn little(self, offset: usize, length: usize) -> Option<u32> {
        Some(self.big(offset, length)?.swap_bytes() >> (32 - 8 * length))
    }
}

fn name(code: u8, names: &[(u8, &'static str)]) -> &'static str {
    names.iter().find(|(known, _)| *known == code).map_or("unknown", |(_, name)| name)
}

fn gzip(head: Bytes<'_>, tail: &[u8]) -> Option<String> {
    const HAS_EXTRA: u8 = 4;
    const HAS_NAME: u8 = 8;
    let &[_, _, _, flags, _, _, _, _, effort, system] = head.0.first_chunk()?;
    let mut parts = vec!["gzip compressed data".to_owned()];
    if flags & (HAS_EXTRA | HAS_NAME) == HAS_NAME {
        parts.push(format!("was \"{}\"", head.0[10..].split(|&byte| byte == 0).next()?.as_bstr()));
    }
    if let seconds @ 1.. = head.little(4, 4)? {
        let mut text = b"last modified: ".to_vec();
        time::strftime(&mut text, b"%c", &time::at(seconds.into(), 0, &time::TimeZone::UTC)?, &Unmetered)
            .ok()?;
        parts.push(text.as_bstr().to_string());
    }
    parts.extend(
        matches!(effort, 2 | 4).then(|| name(effort, &[(2, "max compression"), (4, "max speed")]).into()),
    );
    let systems =
        [(0, "from FAT filesystem (MS-DOS, OS/2, NT)"), (3, "from Unix"), (11, "from NTFS filesystem (NT)")];
    parts.extend(matches!(system, 0 | 3 | 11).then(|| name(system, &systems).into()));
    parts.push(format!("original size modulo 2^32 {}", u32::from_le_bytes(*tail.last_chunk()?)));
    Some(parts.join(", "))
}

fn png(head: Bytes<'_>) -> Option<String> {
    let &[depth, color, _, _, interlace] = head.0.get(24..)?.first_chunk()?;
    let color = name(
        color,
        &[(0, " grayscale"), (2, "/color RGB"), (3, " colormap"), (4, " gray+alpha"), (6, "/color RGBA")],
    );
    let interlace = if interlace == 0 { "non-interlaced" } else { "interlaced" };
    Some(format!(
        "PNG image data, {} x {}, {depth}-bit{color}, {interlace}",
        head.big(16, 4)?,
        head.big(20, 4)?
    ))
}

fn jpeg(head: Bytes<'_>) -> String {
    let mut text = String::from("JPEG image data");
    let mut offset = 2;
    while let (Some(marker), Some(length)) = (head.big(offset, 2), head.big(offset + 2, 2)) {
        text.extend(jpeg_segment(marker, length, Bytes(&head.0[offset + 4..])));
        offset += 2 + length as usize;
        if marker == 0xffda || marker < 0xff00 {
            break;
        }
    }
    text
}

fn jpeg_segment(marker: u32, length: u32, body: Bytes<'_>) -> Option<String> {
    if marker == 0xffe0 && body.has(0, b"JFIF") {
        let &[major, minor, unit] = body.0.get(5..)?.first_chunk()?;
        let unit = name(unit, &[(0, "aspect ratio"), (1, "resolution (DPI)"), (2, "resolution (DPCM)")]);
        let (x, y) = (body.big(8, 2)?, body.big(10, 2)?);
        return Some(format!(
            ", JFIF standard {major}.{minor:02}, {unit}, density {x}x{y}, segment length {length}"
        ));
    }
    let kind = ["baseline", "extended sequential", "progressive"].get(marker.checked_sub(0xffc0)? as usize)?;
    let (precision, height, width, components) =
        (body.big(0, 1)?, body.big(1, 2)?, body.big(3, 2)?, body.big(5, 1)?);
    Some(format!(", {kind}, precision {precision}, {width}x{height}, components {components}"))
}

fn elf(head: Bytes<'_>, class: u8, order: u8) -> Option<Finding> {
    let half = |offset| if order == 2 { head.big(offset, 2) } else { head.little(offset, 2) };
    let (kind, mime) = match half(16)? {
        1 => ("relocatable", "application/x-object"),
        2 => ("executable", "application/x-executable"),
        3 if head.0[..head.0.len().min(4096)].contains_str("/ld-") => {
            ("pie executable", "application/x-pie-executable")
        }
        3 => ("shared object", "application/x-sharedlib"),
        _ => ("core file", "application/x-coredump"),
    };
    let machines =
        [(3, "Intel 80386"), (40, "ARM"), (62, "x86-64"), (183, "ARM aarch64"), (243, "UCB RISC-V")];
    let (bits, order) = (u32::from(class) * 32, if order == 2 { "MSB" } else { "LSB" });
    Some((
        format!("ELF {bits}-bit {order} {kind}, {}, version 1 (SYSV)", name(half(18)? as u8, &machines)),
        mime,
    ))
}
