//! What a member's name, mode and time mean, which depends on the system that stored it.

use hermitsh_engines::mode;
use rawzip::ZipFileHeaderRecord;
use rawzip::extra_fields::ExtraFieldId;

use super::entry::{DIRECTORY, FILE, SYMLINK};

/// The numbers that the format gives to systems.
const DOS: u16 = 0;
const UNIX: u16 = 3;
const OS2: u16 = 6;
const NTFS: u16 = 11;
const VFAT: u16 = 14;
/// VMS, Unix, Atari, QDOS, Acorn, BeOS, Tandem and AtheOS store a Unix mode.
const LIKE_UNIX: [u16; 8] = [2, 3, 5, 12, 13, 16, 17, 30];

/// DOS's attributes.
const READ_ONLY: u32 = 0x01;
const SUBDIRECTORY: u32 = 0x10;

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

fn implied_mode(attributes: u32, is_dir: bool) -> u32 {
    let write = if attributes & READ_ONLY == 0 { 0o222 } else { 0 };
    0o444 | write | if is_dir || attributes & SUBDIRECTORY != 0 { 0o111 } else { 0 }
}

/// The mode, with the bits for its kind. Windows and Java store none, so it comes from `umask`.
pub fn mode(record: &ZipFileHeaderRecord, is_dir: bool, umask: u32) -> u32 {
    let attributes = record.external_attributes();
    let (stored, kind) = (attributes >> 16, if is_dir { DIRECTORY } else { FILE });
    let implied = implied_mode(attributes, is_dir);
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

/// What a member says of the program that stored it, as `zipinfo` shows it.
#[derive(Clone, Copy)]
pub struct Maker {
    /// The system, and then ten times the version, a byte each.
    version: u16,
    attributes: u32,
    pub is_text: bool,
    pub has_extra_field: bool,
}

impl Maker {
    /// `central` starts with the bytes of `record`.
    pub fn of(record: &ZipFileHeaderRecord, central: &[u8]) -> Self {
        /// Where a record has its internal attributes, which the library does not give.
        const INTERNAL: usize = 36;
        let internal = central.get(INTERNAL);
        let attributes = record.external_attributes();
        let has_local_field = attributes & 0x8000 != 0 && matches!(system(record), UNIX | OS2 | NTFS);
        Self {
            version: record.version_made_by().as_u16(),
            attributes,
            is_text: internal.is_some_and(|bits| bits & 1 != 0),
            has_extra_field: has_local_field || record.extra_fields().next().is_some(),
        }
    }

    /// The permissions of the member called `name`, the version and the system.
    pub fn describe(self, name: &[u8]) -> String {
        const SYSTEMS: &str =
            "fat ami vms unx cms atr hpf mac zzz cpm t20 ntf qds aco vft mvs be- nsk ths osx";
        let (system, version, stored) = (self.version >> 8, self.version & 0xff, self.attributes >> 16);
        let is_like_dos = match system {
            DOS => stored & 0o700 != implied_mode(self.attributes, false) & 0o700,
            system => matches!(system, OS2 | NTFS | VFAT),
        };
        let permissions = match stored & 0o170000 {
            _ if is_like_dos => self.dos_permissions(name),
            DIRECTORY => mode::render('d', stored),
            FILE => mode::render('-', stored),
            SYMLINK => mode::render('l', stored),
            _ => mode::render('?', stored),
        };
        let system = SYSTEMS.split(' ').nth(system.into()).unwrap_or("???");
        format!("{permissions:10} {:2}.{} {system}", version / 10, version % 10)
    }

    fn dos_permissions(self, name: &[u8]) -> String {
        let has = |bit| self.attributes & bit != 0;
        let ending = &name[name.len().saturating_sub(4)..];
        let is_program =
            [b".com", b".exe", b".btm", b".cmd", b".bat"].iter().any(|it| ending.eq_ignore_ascii_case(*it));
        let shown = [
            has(SUBDIRECTORY),
            true,
            !has(READ_ONLY),
            has(SUBDIRECTORY) || is_program,
            has(0x20),
            has(2),
            has(4),
        ];
        "drwxahs".chars().zip(shown).map(|(letter, is_shown)| if is_shown { letter } else { '-' }).collect()
    }
}
