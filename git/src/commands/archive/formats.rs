//! The bytes of archives. A tar archive is the same as git's, and a zip file has the same members.

use std::io::Write;

use bstr::ByteSlice;
use hermitsh_kernel::zlib::{self, Deflater, Framing};
use hermitsh_kernel::{Charge, Meter, Metering};
use rawzip::path::EntryPath;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter};

use crate::fail::{Fail, Result};
use crate::store::Id;
use crate::store::tree::{Item, LINK, PROGRAM};

const BLOCK: usize = 512;
const RECORD: usize = 20 * BLOCK;
/// The most that the eleven octal digits of a header can say.
const LARGEST: u64 = 0o777_7777_7777;

pub struct Writer {
    /// A zip file is kept in memory until it is whole.
    zip: Option<ZipArchiveWriter<Vec<u8>>>,
    charge: Charge,
    gzip: Option<Deflater>,
    level: u32,
    time: u64,
    umask: u32,
    /// The bytes of tar that are not yet given out, and how many have been.
    tar: Vec<u8>,
    length: usize,
}

fn failed(_: impl Sized) -> Fail {
    fatal!("unable to write the archive")
}

fn pax_record(key: &str, value: &[u8]) -> Vec<u8> {
    // The length counts its own digits.
    let rest = key.len() + value.len() + 3;
    cat!(rest + (rest + rest.to_string().len()).to_string().len(), " ", key, "=", value, "\n")
}

fn compress(zlib: &mut Deflater, bytes: &[u8], out: &mut Vec<u8>, meter: &Meter) -> Result<()> {
    for chunk in bytes.chunks(64 << 10) {
        meter.spend(64 + chunk.len() / 4)?;
        zlib.push(chunk, out).map_err(failed)?;
    }
    Ok(())
}

impl Writer {
    pub fn new(format: &[u8], level: u32, time: i64, umask: u32, commit: Option<Id>, meter: &Meter) -> Self {
        let (zip, gzip) = (format == b"zip", format.ends_with(b"gz"));
        let mut writer = Self {
            zip: zip.then(|| ZipArchiveWriter::new(Vec::new())),
            charge: meter.charge(),
            gzip: gzip.then(|| Deflater::new(Framing::Gzip, level)),
            level,
            time: time.max(0) as u64,
            umask,
            tar: Vec::new(),
            length: 0,
        };
        let mut pax = commit.map_or(Vec::new(), |id| pax_record("comment", &cat!(id)));
        if writer.time > LARGEST {
            pax.extend(pax_record("mtime", &cat!(time)));
        }
        match &mut writer.zip {
            Some(zip) => zip.set_comment(commit.map_or(Vec::new(), |id| cat!(id))),
            None if pax.is_empty() => {}
            None => writer.put_member(b'g', 0o666, [b"", b"pax_global_header", b""], &pax),
        }
        writer
    }

    fn put_member(&mut self, kind: u8, mode: u32, [prefix, name, link]: [&[u8]; 3], bytes: &[u8]) {
        let mut header = tar::Header::new_ustar();
        if let Some(fields) = header.as_ustar_mut() {
            let places = [
                &mut fields.prefix[..],
                &mut fields.name,
                &mut fields.linkname,
                &mut fields.uname,
                &mut fields.gname,
            ];
            for (place, text) in places.into_iter().zip([prefix, name, link, b"root", b"root"]) {
                place.iter_mut().zip(text).for_each(|(slot, byte)| *slot = *byte);
            }
            fields.typeflag = [kind];
            fields.set_device_major(0);
            fields.set_device_minor(0);
        }
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_size(bytes.len() as u64);
        header.set_mtime(self.time.min(LARGEST));
        header.set_cksum();
        put!(self.tar, header.as_bytes()[..], bytes);
        self.tar.resize(self.tar.len().next_multiple_of(BLOCK), 0);
    }

    fn add_to_tar(&mut self, path: &[u8], item: Item, bytes: &[u8]) {
        let (kind, mode, link, bytes) = match item.mode {
            LINK => (b'2', 0o777, bytes, &b""[..]),
            _ if item.is_file() => {
                (b'0', if item.mode == PROGRAM { 0o777 } else { 0o666 } & !self.umask, &b""[..], bytes)
            }
            _ => (b'5', 0o777 & !self.umask, &b""[..], &b""[..]),
        };
        let (mut pax, pax_name, stand_in) = (Vec::new(), cat!(item.id, ".paxheader"), cat!(item.id, ".data"));
        let (prefix, name) =
            match path[..(path.len() - usize::from(path.ends_with(b"/"))).min(155)].rfind_byte(b'/') {
                _ if path.len() <= 100 => (&b""[..], path),
                Some(slash @ 1..) if path.len() - slash <= 101 => (&path[..slash], &path[slash + 1..]),
                _ => {
                    pax = pax_record("path", path);
                    (&b""[..], &stand_in[..])
                }
            };
        let link = if link.len() > 100 {
            pax.extend(pax_record("linkpath", link));
            &cat!("see ", pax_name)
        } else {
            link
        };
        if !pax.is_empty() {
            self.put_member(b'x', 0o666, [b"", &pax_name, b""], &pax);
        }
        self.put_member(kind, mode, [prefix, name, link], bytes);
    }

    /// Gives out the bytes of tar so far, compressed if need be.
    fn take(&mut self, meter: &Meter) -> Result<Vec<u8>> {
        let (bytes, is_first) = (std::mem::take(&mut self.tar), self.length == 0);
        self.length += bytes.len();
        let Some(gzip) = &mut self.gzip else { return Ok(bytes) };
        let mut out = if is_first { zlib::header(self.level, b"", 0) } else { Vec::new() };
        compress(gzip, &bytes, &mut out, meter).map(|()| out)
    }

    /// Adds a member, and gives the bytes that are ready. A directory's path ends in a slash.
    pub fn add(&mut self, path: &[u8], item: Item, bytes: &[u8], meter: &Meter) -> Result<Vec<u8>> {
        meter.admit(bytes.len().saturating_mul(4))?;
        meter.spend(16 + bytes.len() / 64)?;
        let Some(zip) = &mut self.zip else {
            self.add_to_tar(path, item, bytes);
            return self.take(meter);
        };
        let name = || path.to_str().map_or_else(|_| EntryPath::verbatim(path), EntryPath::from);
        let (time, mut packed) = (UtcDateTime::from_unix(self.time as i64), Vec::new());
        self.charge.grow(512 + 4 * path.len())?;
        if !item.is_file() && item.mode != LINK {
            return zip.new_dir(name()).last_modified(time).create().map(|_| packed).map_err(failed);
        } else if item.is_file() && self.level > 0 {
            let mut deflater = Deflater::new(Framing::Bare, self.level);
            compress(&mut deflater, bytes, &mut packed, meter)?;
            deflater.finish(&mut packed).map_err(failed)?;
        }
        let is_packed = (1..bytes.len()).contains(&packed.len());
        let (method, stored) = if is_packed {
            (CompressionMethod::DEFLATE, &packed[..])
        } else {
            (CompressionMethod::STORE, bytes)
        };
        self.charge.grow(2 * stored.len())?;
        let mode = if item.mode == LINK { LINK | 0o777 } else { item.mode };
        let member =
            zip.new_file(name()).compression_method(method).last_modified(time).unix_permissions(mode);
        let (mut member, _) = member.start().map_err(failed)?;
        member.write_all(stored).map_err(failed)?;
        member
            .finish(DataDescriptorOutput::new(crc32fast::hash(bytes), bytes.len() as u64))
            .map_err(failed)?;
        Ok(Vec::new())
    }

    /// Gives the rest of the archive.
    pub fn finish(&mut self, meter: &Meter) -> Result<Vec<u8>> {
        if let Some(zip) = self.zip.take() {
            return zip.finish().map_err(failed);
        }
        let end = (self.length + self.tar.len() + 2 * BLOCK).next_multiple_of(RECORD);
        self.tar.resize(end - self.length, 0);
        let mut out = self.take(meter)?;
        self.gzip.take().map_or(Ok(()), |gzip| gzip.finish(&mut out)).map_err(failed)?;
        Ok(out)
    }
}
