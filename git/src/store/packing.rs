//! Writing packs and their indexes.
//!
//! gix-pack's writers need threads and the host's temporary files, so only its headers are used. A pack counts once its
//! index is there, which makes the arrival of its objects one step.

use std::collections::HashMap;

use gix_pack::data::entry::Header;
use gix_pack::data::{Version, header};
use hermitsh_kernel::{Draft, Metering};

use super::zlib::deflate;
use super::{HASH, Id, Kind, digest, parse_id};
use crate::fail::Result;
use crate::repo::Git;

/// Starts the name of a pack that holds nothing of the host's, whose files scripts may therefore read.
pub const OWN: &str = "pack-own-";

/// An object's name, the checksum of its entry, and its offset.
pub type Row = (Id, u32, u64);

/// The bytes of a pack, on their way to a file.
pub struct Stream {
    draft: Draft,
    hasher: gix_hash::Hasher,
    pub length: u64,
}

impl Stream {
    pub fn new(g: &Git) -> Box<Self> {
        Box::new(Self { draft: Draft::new(g.p.fs()), hasher: gix_hash::hasher(HASH), length: 0 })
    }

    pub fn push(&mut self, g: &Git, bytes: &[u8]) -> Result<()> {
        for chunk in bytes.chunks(super::STRIDE) {
            g.meter.spend(1 + chunk.len() / 32)?;
            self.hasher.update(chunk);
            self.draft.append(g.p.fs(), chunk).map_err(|errno| fatal!("unable to write a pack: ", errno))?;
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Adds the checksum and writes the pack. Gives its path without the extension, and the checksum.
    pub async fn finish(self: Box<Self>, g: &Git, is_own: bool) -> Result<(Vec<u8>, Id)> {
        let (Self { mut draft, hasher, .. }, fs) = (*self, g.p.fs());
        let sum =
            hasher.try_finalize().map_err(|_| fatal!("SHA-1 appears to be part of a collision attack"))?;
        let stem = g.path(cat!("objects/pack/", if is_own { OWN } else { "pack-" }, sum));
        let write = async {
            draft.append(fs, sum.as_bytes())?;
            fs.mkdir_all(&g.path("objects/pack")).await?;
            let file = cat!(stem, ".pack");
            if g.exists(&cat!(stem, ".idx")).await {
                Ok(())
            } else {
                fs.replace_with(&file, draft, 0o444).await
            }
        };
        Box::pin(write).await.map_err(|errno| fatal!("unable to write a pack: ", errno))?;
        Ok((stem, sum))
    }
}

/// Calls `visit` with each object that an object names. Says whether it could be read.
pub fn each_link(kind: Kind, data: &[u8], visit: &mut dyn FnMut(Id, Kind)) -> bool {
    use bstr::ByteSlice;
    if kind == Kind::Tree {
        return gix_object::TreeRefIter::from_bytes(data, HASH).all(|entry| {
            let Ok(entry) = entry else { return false };
            if !entry.mode.is_commit() {
                visit(entry.oid.into(), if entry.mode.is_tree() { Kind::Tree } else { Kind::Blob });
            }
            true
        });
    }
    let mut ids = data.split_str("\n").enumerate().map_while(|(at, line)| match (kind, at) {
        (Kind::Commit, 0) => Some((parse_id(line.strip_prefix(b"tree ")?)?, Kind::Tree)),
        (Kind::Commit, _) => Some((parse_id(line.strip_prefix(b"parent ")?)?, Kind::Commit)),
        (Kind::Tag, 0) => {
            let target = Kind::from_bytes(super::object::header_field(data, "type")?).ok()?;
            Some((parse_id(line.strip_prefix(b"object ")?)?, target))
        }
        _ => None,
    });
    ids.by_ref().map(|(id, kind)| visit(id, kind)).count() > 0 || kind == Kind::Blob
}

impl Git {
    /// Writes the index of the pack at `stem`, whose objects can then be read.
    pub async fn put_pack_index(&mut self, stem: &[u8], sum: Id, mut rows: Vec<Row>) -> Result<()> {
        self.meter.admit(rows.len() * 80)?;
        self.p.work(rows.len()).await;
        rows.sort_unstable();
        let (mut out, mut large) = (b"\xfftOc\0\0\0\x02".to_vec(), Vec::new());
        for first in 0..=255 {
            out.extend((rows.partition_point(|row| row.0.first_byte() <= first) as u32).to_be_bytes());
        }
        rows.iter().for_each(|row| out.extend(row.0.as_bytes()));
        rows.iter().for_each(|row| out.extend(row.1.to_be_bytes()));
        for &(_, _, offset) in &rows {
            let is_large = offset >= 1 << 31;
            out.extend(
                (if is_large { (1 << 31) + large.len() / 8 } else { offset as usize } as u32).to_be_bytes(),
            );
            large.extend(offset.to_be_bytes().iter().filter(|_| is_large));
        }
        put!(out, large, sum.as_bytes());
        put!(out, digest(&[&out], &self.meter)?.as_bytes().to_vec());
        if !self.exists(&cat!(stem, ".idx")).await {
            self.write(&cat!(stem, ".idx"), &out, 0o444).await?;
        }
        self.store = Default::default();
        Ok(())
    }

    /// An object's entry as it is in a pack, unless it is a delta whose base is not among those `moved` to the new pack.
    async fn reusable(
        &mut self,
        (number, offset): (usize, u64),
        moved: &HashMap<(usize, u64), u64>,
        at: u64,
    ) -> Result<Option<(Header, u64, crate::repo::Data)>> {
        let (p, pack) = (&self.p, &mut self.store.packs[number]);
        let entry = pack.data.entry(p, offset).await?;
        let base = match entry.header {
            Header::OfsDelta { base_distance } => offset.checked_sub(base_distance),
            Header::RefDelta { base_id } => pack.find(p, base_id).await?,
            _ => None,
        };
        let header = match base.and_then(|base| moved.get(&(number, base))) {
            Some(base) => Header::OfsDelta { base_distance: at - base },
            None if entry.header.is_delta() => return Ok(None),
            None => entry.header,
        };
        let end = pack.data.inflate(p, &entry).await?.1;
        Ok(Some((header, entry.decompressed_size, pack.data.span(p, entry.data_offset, end).await?)))
    }

    /// Copies objects of `source` into one new pack. Deltas are kept where their bases come too.
    pub async fn copy_objects(&mut self, source: &mut Self, ids: Vec<Id>, is_own: bool) -> Result<()> {
        let mut places = Vec::new();
        for id in ids {
            places.push((source.find_packed(id).await?, id));
        }
        places.sort_unstable();
        let (mut stream, mut rows, mut moved) = (Stream::new(self), Vec::new(), HashMap::new());
        stream.push(self, &header::encode(Version::V2, places.len() as u32))?;
        for (place, id) in places {
            let (at, mut head) = (stream.length, Vec::new());
            let kept = if let Some(place) = place { source.reusable(place, &moved, at).await? } else { None };
            let (header, size, body) = match kept {
                Some(kept) => kept,
                None => {
                    let (kind, data) = source.object(id).await?;
                    if source.hash(kind, &data)? != id {
                        die!("object ", id, " is corrupt");
                    }
                    let header = match kind {
                        Kind::Blob => Header::Blob,
                        Kind::Tree => Header::Tree,
                        Kind::Commit => Header::Commit,
                        Kind::Tag => Header::Tag,
                    };
                    (header, data.len() as u64, deflate(&[&data], &self.meter)?)
                }
            };
            header.write_to(size, &mut head).map_err(|_| fatal!("unable to write a pack"))?;
            let mut crc = crc32fast::Hasher::new();
            for part in [&head[..], &body] {
                crc.update(part);
                stream.push(self, part)?;
            }
            rows.push((id, crc.finalize(), at));
            moved.extend(place.map(|place| (place, at)));
        }
        let (stem, sum) = stream.finish(self, is_own).await?;
        self.put_pack_index(&stem, sum, rows).await
    }
}
