//! A member of an archive, and the headers that describe it.

use bstr::ByteSlice;
use hermitsh_kernel::{Timestamp, path};
use tar::{EntryType, Header};

use super::options::Owner;
use super::{BLOCK, pax};

const NAME_FIELD: usize = 100;
const PREFIX_FIELD: usize = 155;
const CHECKSUM: std::ops::Range<usize> = 148..156;

/// The kinds of header that the tar crate has no names for.
pub const INCREMENTAL_DIRECTORY: u8 = b'D';
pub const LABEL: u8 = b'V';
pub const CONTINUED: u8 = b'M';
pub const SOLARIS_EXTENDED: u8 = b'X';

/// The kind of header to write, which decides what becomes of a long name.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Gnu,
    Ustar,
    Pax,
}

#[derive(Clone)]
pub struct Member {
    pub name: Vec<u8>,
    pub link: Vec<u8>,
    pub kind: EntryType,
    pub mode: u32,
    pub owner: Owner,
    pub group: Owner,
    /// How many bytes of data follow the header or, for a sparse member, how long its file is.
    pub size: u64,
    pub modified: Timestamp,
    /// The major and minor numbers of a device.
    pub device: Option<(u32, u32)>,
}

/// The zeros that bring `size` bytes up to a whole block.
pub fn padding(size: u64) -> &'static [u8] {
    &[0; BLOCK][..(size.wrapping_neg() % BLOCK as u64) as usize]
}

fn fill(field: &mut [u8], text: &[u8]) {
    let count = text.len().min(field.len());
    field[..count].copy_from_slice(&text[..count]);
}

fn checksum(block: &[u8], value: impl Fn(u8) -> i32) -> i32 {
    block.iter().enumerate().map(|(at, &byte)| value(if CHECKSUM.contains(&at) { b' ' } else { byte })).sum()
}

impl Member {
    /// Reads a header block, unless it is not one.
    pub fn decode(block: &[u8; BLOCK]) -> Option<Self> {
        let header = Header::from_byte_slice(block);
        let sum = header.cksum().ok()?.cast_signed();
        // The tars of Sun and HP add up signed bytes.
        if sum != checksum(block, i32::from) && sum != checksum(block, |byte| byte.cast_signed().into()) {
            return None;
        }
        let owner = |id: std::io::Result<u64>, name: Option<&[u8]>| Owner {
            id: id.unwrap_or(0),
            name: name.unwrap_or_default().to_vec(),
        };
        let number = |field: std::io::Result<Option<u32>>| field.ok().flatten().unwrap_or(0);
        let kind = header.entry_type();
        Some(Self {
            name: header.path_bytes().into(),
            link: header.link_name_bytes().unwrap_or_default().into(),
            kind,
            mode: header.mode().unwrap_or(0) & 0o7777,
            owner: owner(header.uid(), header.username_bytes()),
            group: owner(header.gid(), header.groupname_bytes()),
            size: if kind.is_hard_link() || kind.is_dir() || kind.as_byte() == LABEL {
                0
            } else {
                header.entry_size().ok()?
            },
            modified: Timestamp { seconds: header.mtime().unwrap_or(0).cast_signed(), nanos: 0 },
            device: matches!(kind, EntryType::Char | EntryType::Block)
                .then(|| (number(header.device_major()), number(header.device_minor()))),
        })
    }

    /// Takes on the records of an extended header.
    pub fn amend(&mut self, records: &[u8]) {
        let mut sparse_name = None;
        for (key, bytes) in pax::records(records) {
            let text = bytes.to_str().unwrap_or_default();
            match key {
                b"path" => self.name = bytes.to_vec(),
                b"GNU.sparse.name" => sparse_name = Some(bytes),
                b"linkpath" => self.link = bytes.to_vec(),
                b"uname" => self.owner.name = bytes.to_vec(),
                b"gname" => self.group.name = bytes.to_vec(),
                b"uid" => self.owner.id = text.parse().unwrap_or(self.owner.id),
                b"gid" => self.group.id = text.parse().unwrap_or(self.group.id),
                b"size" => self.size = text.parse().unwrap_or(self.size),
                b"mtime" => self.modified = pax::parse_time(text).unwrap_or(self.modified),
                _ => {}
            }
        }
        if let Some(name) = sparse_name {
            self.name = name.to_vec();
        }
    }

    /// Its header, after those that carry long names. Plain ustar has no room for some names.
    pub fn encode(&self, dialect: Dialect) -> Option<Vec<u8>> {
        let (mut blocks, mut records, mut prefix) = (Vec::new(), Vec::new(), 0);
        let names =
            [(&self.link, EntryType::GNULongLink, "linkpath"), (&self.name, EntryType::GNULongName, "path")];
        let is_carried = |name: &[u8]| name.len() > NAME_FIELD || dialect == Dialect::Pax && !name.is_ascii();
        for (name, kind, key) in names.into_iter().filter(|(name, ..)| is_carried(name)) {
            match dialect {
                Dialect::Gnu => blocks.extend(self.carrier(kind, &[name, &b"\0"[..]].concat(), dialect)),
                Dialect::Pax => records.extend(pax::record(key, name)),
                Dialect::Ustar => {
                    prefix = name[..(name.len() - 1).min(PREFIX_FIELD + 1)].rfind_byte(b'/')? + 1;
                    if kind == EntryType::GNULongLink || name.len() - prefix > NAME_FIELD {
                        return None;
                    }
                }
            }
        }
        if dialect == Dialect::Pax && (self.modified.nanos > 0 || self.modified.seconds < 0) {
            records.extend(pax::record("mtime", pax::format_time(self.modified).as_bytes()));
        }
        if !records.is_empty() {
            blocks.extend(self.carrier(EntryType::XHeader, &records, dialect));
        }
        blocks.extend(self.header(dialect, prefix));
        Some(blocks)
    }

    /// A member that only holds something about this one.
    fn carrier(&self, kind: EntryType, data: &[u8], dialect: Dialect) -> Vec<u8> {
        let (name, owner, seconds) = if dialect == Dialect::Pax {
            let name = [path::dirname(&self.name), b"/PaxHeaders/", path::basename(&self.name)].concat();
            (name, Owner { id: 0, name: Vec::new() }, self.modified.seconds)
        } else {
            (b"././@LongLink".to_vec(), Owner::of(0), 0)
        };
        let carrier = Self {
            name,
            link: Vec::new(),
            kind,
            mode: 0o644,
            group: owner.clone(),
            owner,
            size: data.len() as u64,
            modified: Timestamp { seconds, nanos: 0 },
            device: None,
        };
        [&carrier.header(dialect, 0), data, padding(carrier.size)].concat()
    }

    /// The first `prefix` bytes of the name, which end in a slash, go in ustar's field for them.
    fn header(&self, dialect: Dialect, prefix: usize) -> [u8; BLOCK] {
        let mut header = if dialect == Dialect::Gnu { Header::new_gnu() } else { Header::new_ustar() };
        header.set_entry_type(self.kind);
        header.set_mode(self.mode);
        header.set_uid(self.owner.id);
        header.set_gid(self.group.id);
        header.set_size(self.size);
        header.set_mtime(self.modified.seconds.max(0).cast_unsigned());
        fill(&mut header.as_old_mut().name, &self.name[prefix..]);
        fill(&mut header.as_old_mut().linkname, &self.link);
        if let Some(gnu) = header.as_gnu_mut() {
            if self.modified.seconds < 0 {
                fill(&mut gnu.mtime, &i128::from(self.modified.seconds).to_be_bytes()[4..]);
            }
            if let Some((major, minor)) = self.device {
                gnu.set_device_major(major);
                gnu.set_device_minor(minor);
            }
            fill(&mut gnu.uname[..31], &self.owner.name);
            fill(&mut gnu.gname[..31], &self.group.name);
        } else if let Some(ustar) = header.as_ustar_mut() {
            if self.kind != EntryType::XHeader {
                let (major, minor) = self.device.unwrap_or_default();
                ustar.set_device_major(major);
                ustar.set_device_minor(minor);
            }
            fill(&mut ustar.uname[..31], &self.owner.name);
            fill(&mut ustar.gname[..31], &self.group.name);
            fill(&mut ustar.prefix, &self.name[..prefix.saturating_sub(1)]);
        }
        // Spelt as GNU tar spells it, so that a reproducible archive has the same hash.
        let mut block = *header.as_bytes();
        let sum = format!("{:06o}\0 ", checksum(&block, i32::from));
        fill(&mut block[CHECKSUM], sum.as_bytes());
        block
    }
}
