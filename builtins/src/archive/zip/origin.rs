//! What a member's name, mode and time mean, which depends on the system that stored it.

use rawzip::ZipFileHeaderRecord;
use rawzip::extra_fields::ExtraFieldId;

use super::entry::{DIRECTORY, FILE};

/// The numbers that the format gives to systems.
const DOS: u16 = 0;
const OS2: u16 = 6;
/// VMS, Unix, Atari, QDOS, Acorn, BeOS, Tandem and AtheOS store a Unix mode.
const LIKE_UNIX: [u16; 8] = [2, 3, 5, 12, 13, 16, 17, 30];

/// The Latin-1 characters that unzip writes for the upper half of DOS's code page 850.
const CODE_PAGE: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×\u{83}áíóúñÑªº¿®¬½¼¡«»\
    ¦¦¦¦¦ÁÂÀ©¦¦++¢¥++--+-+ãÃ++--¦-+¤ðÐÊËÈiÍÎÏ++¦_¦Ì¯ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±=¾¶§÷¸°¨·¹³²¦\u{a0}";

fn system(record: &ZipFileHeaderRecord) -> u16 {
    record.version_made_by().as_u16() >> 8
}

/// The name, from the field that has it in UTF-8 if there is one.
///
/// unzip takes every other name from DOS to be in its code page, and so garbles those of most jars. Here a name that
/// is valid UTF-8 stays as it is.
pub fn name(record: &ZipFileHeaderRecord) -> Vec<u8> {
    let stored = record.file_path().as_bytes();
    // A version and the checksum of the stored name come first, which shows whether that has been changed since.
    let lead = [&[1][..], &rawzip::crc32(stored).to_le_bytes()].concat();
    let mut fields = record.extra_fields().filter(|(id, _)| *id == ExtraFieldId::INFO_ZIP_UNICODE_PATH);
    let unicode = fields.find_map(|(_, data)| data.strip_prefix(&lead[..])).filter(|name| !name.is_empty());
    let name = unicode.unwrap_or(stored).split(|&byte| byte == 0).next().unwrap_or_default();
    if !matches!(system(record), DOS | OS2) || str::from_utf8(name).is_ok() {
        return name.to_vec();
    }
    let convert = |&byte: &u8| byte.checked_sub(0x80).and_then(|at| CODE_PAGE.chars().nth(at.into()));
    name.iter().map(|byte| convert(byte).map_or(*byte, |latin| latin as u8)).collect()
}

/// Whether backslashes separate the parts of the name, as in the archives of older .NET and PowerShell.
pub fn uses_backslashes(record: &ZipFileHeaderRecord, name: &[u8]) -> bool {
    system(record) == DOS && name.contains(&b'\\') && !name.contains(&b'/')
}

/// The mode, with the bits for its kind. Windows and Java store none, so it comes from `umask`.
pub fn mode(record: &ZipFileHeaderRecord, is_dir: bool, umask: u32) -> u32 {
    const READ_ONLY: u32 = 0x01;
    const SUBDIRECTORY: u32 = 0x10;
    let attributes = record.external_attributes();
    let (stored, kind) = (attributes >> 16, if is_dir { DIRECTORY } else { FILE });
    let write = if attributes & READ_ONLY == 0 { 0o222 } else { 0 };
    let implied = 0o444 | write | if is_dir || attributes & SUBDIRECTORY != 0 { 0o111 } else { 0 };
    match system(record) {
        system if LIKE_UNIX.contains(&system) && stored & 0o170000 != 0 && !is_dir => stored,
        system if LIKE_UNIX.contains(&system) => kind | stored & 0o7777,
        // Some programs on Unix claim DOS, and store a mode that agrees with its attributes.
        DOS if stored & 0o700 == implied & 0o700 => kind | stored & 0o7777,
        _ => kind | implied & !umask,
    }
}

/// Whether it has a Unix time. unzip takes no notice of Windows's own field, and goes by the DOS time.
pub fn has_unix_time(record: &ZipFileHeaderRecord) -> bool {
    let fields = [ExtraFieldId::EXTENDED_TIMESTAMP, ExtraFieldId::INFO_ZIP_UNIX_ORIGINAL];
    record.extra_fields().any(|(id, _)| fields.contains(&id))
}
