//! The object database: loose objects, packs and alternates.

mod edit;
pub mod object;
pub mod pack;
pub mod packing;
pub mod receive;
pub mod replace;
pub mod tree;
pub mod zlib;

use std::collections::{BTreeSet, HashMap};
use std::io::Read;

use bstr::ByteSlice;
pub use gix_hash::ObjectId as Id;
pub use gix_object::Kind;
use gix_pack::data::entry::Header;
use hermitsh_kernel::{Meter, Metering};

use self::pack::{Pack, apply_delta};
use self::zlib::{Inflated, deflate};
use crate::bytes::number;
use crate::fail::{Fail, Result, refuse_with};
use crate::repo::{Data, Git};

pub const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;
pub const NULL: Id = Id::null(HASH);
pub const EMPTY_TREE: Id = Id::empty_tree(HASH);
pub const EMPTY_BLOB: Id = Id::empty_blob(HASH);

/// Git never writes a chain of more than 4,095 deltas.
const LONGEST_CHAIN: usize = 10_000;
const BASE_CACHE_BYTES: usize = 16 << 20;
/// How much is hashed or inflated between two looks at the meter.
const STRIDE: usize = 64 * 1024;

#[derive(Default)]
pub struct Store {
    /// The object directories, ours first. There are none until the first object is wanted.
    dirs: Vec<Vec<u8>>,
    packs: Vec<Pack>,
    /// The loose objects that start with each byte.
    loose: HashMap<u8, BTreeSet<Id>>,
    /// Recent objects by pack and offset, since they are often the bases of the next.
    bases: HashMap<(usize, u64), (Kind, Data)>,
    base_bytes: usize,
    /// Whether a pack came from a remote that promises the objects which it leaves out.
    pub has_promises: bool,
    pub substitutes: replace::Substitutes,
}

pub fn parse_id(hex: &[u8]) -> Option<Id> {
    Id::from_hex(hex).ok()
}

pub fn digest(parts: &[&[u8]], meter: &dyn Metering) -> Result<Id> {
    let mut hasher = gix_hash::hasher(HASH);
    for chunk in parts.iter().flat_map(|part| part.chunks(STRIDE)) {
        meter.spend(1 + chunk.len() / 32)?;
        hasher.update(chunk);
    }
    hasher.try_finalize().map_err(|_| fatal!("SHA-1 appears to be part of a collision attack"))
}

fn header(kind: Kind, bytes: &[u8]) -> Vec<u8> {
    cat!(kind, " ", bytes.len(), "\0")
}

fn loose_path(dir: &[u8], id: Id) -> Vec<u8> {
    let hex = id.to_string();
    cat!(dir, "/", hex[..2], "/", hex[2..])
}

fn decode_loose(file: &[u8], meter: &Meter) -> Result<Option<(Kind, Vec<u8>)>> {
    meter.spend(16 + file.len() / 32)?;
    let mut stream = Inflated::new(file);
    let (mut header, mut byte) = (Vec::new(), [0]);
    while header.len() < 32 && stream.read_exact(&mut byte).is_ok() && byte != [0] {
        header.extend(byte);
    }
    let fields =
        header.split_once_str(" ").and_then(|(kind, size)| Kind::from_bytes(kind).ok().zip(number(size)));
    let Some((kind, size)) = fields else { return Ok(None) };
    Ok(stream.exactly(size, meter)?.map(|bytes| (kind, bytes)))
}

impl Git {
    async fn open_store(&mut self) -> Result<()> {
        if !self.store.dirs.is_empty() || self.dir.is_empty() {
            return Ok(());
        }
        self.store.dirs.push(self.path("objects"));
        let mut next = 0;
        while let Some(dir) = self.store.dirs.get(next).cloned() {
            next += 1;
            let others = self.read(&cat!(dir, "/info/alternates")).await?.unwrap_or_default();
            for line in others.lines().filter(|line| !line.is_empty() && line[0] != b'#') {
                self.p.work(self.store.dirs.len()).await;
                match self.p.fs().canonicalize(&self.p.named_from(&dir, line)).await {
                    Ok(other) if self.store.dirs.contains(&other) => {}
                    Ok(other) => self.store.dirs.push(other),
                    Err(_) => {
                        self.tell_how_to_mount(&dir, line, false);
                        tell!(self, "error: unable to normalize alternate object path: ", line);
                    }
                }
            }
            let files = self.p.fs().read_dir(&cat!(dir, "/pack")).await.unwrap_or_default();
            self.store.has_promises |= files.iter().any(|file| file.name.ends_with(b".promisor"));
            for stem in files.iter().filter_map(|file| file.name.strip_suffix(b".idx")) {
                if files.binary_search_by(|file| file.name.cmp(&cat!(stem, ".pack"))).is_ok() {
                    self.store.packs.push(Pack::open(&self.p, &cat!(dir, "/pack/", stem)).await?);
                }
            }
        }
        Ok(())
    }

    async fn find_packed(&mut self, id: Id) -> Result<Option<(usize, u64)>> {
        Box::pin(self.open_store()).await?;
        for (number, pack) in self.store.packs.iter_mut().enumerate() {
            self.meter.tick(4).await;
            if let Some(offset) = pack.find(&self.p, id).await? {
                return Ok(Some((number, offset)));
            }
        }
        Ok(None)
    }

    /// Whether an object is in a pack that this git made of nothing of the host's, and that is not the host's by now.
    pub async fn is_in_own_pack(&self, id: Id) -> bool {
        for pack in &self.store.packs {
            let file = &pack.data.path;
            let stem = file.strip_suffix(b".pack").unwrap_or_default();
            if hermitsh_kernel::path::basename(file).starts_with(packing::OWN.as_bytes())
                && !self.p.fs().is_from_host(file).await
                && let Ok(mut pack) = Pack::open(&self.p, stem).await
                && matches!(pack.find(&self.p, id).await, Ok(Some(_)))
            {
                return true;
            }
        }
        false
    }

    async fn read_packed(&mut self, number: usize, mut offset: u64) -> Result<(Kind, Data)> {
        let Store { packs, bases, base_bytes, .. } = &mut self.store;
        let (p, pack) = (&self.p, &mut packs[number]);
        let mut deltas = Vec::new();
        let (kind, mut data) = loop {
            if let Some(cached) = bases.get(&(number, offset)) {
                break cached.clone();
            }
            p.meter().tick(1).await;
            let entry = pack.data.entry(p, offset).await?;
            let base = match entry.header {
                Header::OfsDelta { base_distance } => offset.checked_sub(base_distance),
                Header::RefDelta { base_id } => pack.find(p, base_id).await?,
                whole => {
                    let kind = whole.as_kind().ok_or_else(|| pack.data.damaged())?;
                    break (kind, Data::new(pack.data.inflate(p, &entry).await?.0, p.meter())?);
                }
            };
            deltas.push((offset, entry));
            offset = base.filter(|_| deltas.len() < LONGEST_CHAIN).ok_or_else(|| pack.data.damaged())?;
        };
        while let Some((next, entry)) = deltas.pop() {
            if data.len() < BASE_CACHE_BYTES / 4
                && bases.insert((number, offset), (kind, data.clone())).is_none()
            {
                *base_bytes += data.len() + 256;
            }
            if *base_bytes > BASE_CACHE_BYTES.min(p.limits().memory / 16) {
                *base_bytes = 0;
                bases.clear();
            }
            let delta = Data::new(pack.data.inflate(p, &entry).await?.0, p.meter())?;
            let bytes = apply_delta(&data, &delta, p.meter())?.ok_or_else(|| pack.data.damaged())?;
            (offset, data) = (next, Data::new(bytes, p.meter())?);
        }
        Ok((kind, data))
    }

    /// The refusal of an object that is not here, if git would have fetched it.
    fn need_of_network(&self, id: Id) -> Option<Fail> {
        let is_promise = |setting: &crate::config::Setting| {
            let key = &setting.key;
            key == b"extensions.partialclone"
                || key.starts_with(b"remote.")
                    && key.ends_with(b".promisor")
                    && crate::config::truth(setting.value.as_deref()) == Some(true)
        };
        (id != EMPTY_BLOB && id != NULL && self.config.0.iter().any(is_promise)).then(|| {
            refuse_with(
                format_args!("fetching the object {id}, which this partial clone lacks,"),
                "the same command on the host fetches it",
            )
        })
    }

    /// Fails unless a blob can be read.
    pub async fn check_blob(&mut self, id: Id) -> Result<()> {
        let id = self.replacement(id).await?;
        if id == EMPTY_BLOB || self.has_object(id).await? {
            return Ok(());
        }
        Err(self.need_of_network(id).unwrap_or_else(|| fatal!("unable to read blob (", id, ")")))
    }

    async fn look_up_object(&mut self, id: Id) -> Result<Option<(Kind, Data)>> {
        let id = self.replacement(id).await?;
        if let Some((pack, offset)) = self.find_packed(id).await? {
            return self.read_packed(pack, offset).await.map(Some);
        }
        for at in 0..self.store.dirs.len() {
            let file = loose_path(&self.store.dirs[at], id);
            if let Some(bytes) = self.read(&file).await? {
                let Some((kind, bytes)) = decode_loose(&bytes, &self.meter)? else {
                    die!("loose object ", id, " (stored in ", self.shown_path(&file), ") is corrupt");
                };
                return Ok(Some((kind, Data::new(bytes, &self.meter)?)));
            }
        }
        if id == EMPTY_TREE {
            return Ok(Some((Kind::Tree, Data::default())));
        }
        self.need_of_network(id).map_or(Ok(None), Err)
    }

    /// An object, if there is one. One that a partial clone lacks is refused, since git would fetch it.
    pub fn try_object(&mut self, id: Id) -> hermitsh_kernel::BoxFuture<'_, Result<Option<(Kind, Data)>>> {
        Box::pin(self.look_up_object(id))
    }

    pub async fn object(&mut self, id: Id) -> Result<(Kind, Data)> {
        self.try_object(id).await?.ok_or_else(|| fatal!("bad object ", id))
    }

    pub async fn object_of(&mut self, id: Id, wanted: Kind) -> Result<Data> {
        match self.try_object(id).await? {
            Some((kind, data)) if kind == wanted => Ok(data),
            Some((kind, _)) => die!("object ", id, " is a ", kind, ", not a ", wanted),
            None if id == EMPTY_BLOB => Ok(Data::default()),
            None => die!("unable to read ", wanted, " (", id, ")"),
        }
    }

    pub async fn blob(&mut self, id: Id) -> Result<Data> {
        self.object_of(id, Kind::Blob).await
    }

    pub fn hash(&self, kind: Kind, bytes: &[u8]) -> Result<Id> {
        digest(&[&header(kind, bytes), bytes], &self.meter)
    }

    /// Stores an object, unless it is there already.
    pub async fn put_object(&mut self, kind: Kind, bytes: &[u8]) -> Result<Id> {
        let id = self.hash(kind, bytes)?;
        let file = loose_path(&self.path("objects"), id);
        if Box::pin(self.find_packed(id)).await?.is_some() {
            return Ok(id);
        } else if self.exists(&file).await {
            // As in git, a new time keeps it from being pruned. It also makes a host's object the sandbox's own.
            let now = self.p.now();
            let _ = Box::pin(self.p.fs().set_times(&file, None, Some(now), false)).await;
        } else {
            let packed = deflate(&[&header(kind, bytes), bytes], &self.meter)?;
            self.write(&file, &packed, 0o444).await?;
            if let Some(names) = self.store.loose.get_mut(&id.first_byte()) {
                names.insert(id);
                self.keep(0)?;
            }
        }
        Ok(id)
    }

    /// The loose objects whose names start with a byte.
    pub async fn loose_objects(&mut self, first: u8) -> Result<&BTreeSet<Id>> {
        Box::pin(self.open_store()).await?;
        if !self.store.loose.contains_key(&first) {
            let (mut names, hex) = (BTreeSet::new(), format!("{first:02x}"));
            for dir in &self.store.dirs {
                let files = self.p.fs().read_dir(&cat!(dir, "/", hex)).await.unwrap_or_default();
                names.extend(files.iter().filter_map(|file| parse_id(&cat!(hex, file.name))));
            }
            self.keep(names.len() * 40)?;
            self.store.loose.insert(first, names);
        }
        Ok(&self.store.loose[&first])
    }

    /// The objects whose names are nearest to `id`: in each place, one before it and `after` from it on.
    async fn neighbours(&mut self, id: Id, after: usize) -> Result<BTreeSet<Id>> {
        let loose = self.loose_objects(id.first_byte()).await?;
        let mut near: BTreeSet<_> = loose.range(..id).next_back().into_iter().copied().collect();
        near.extend(loose.range(id..).take(after));
        for pack in &mut self.store.packs {
            self.meter.tick(8).await;
            let position = pack.seek(&self.p, id).await?;
            for at in position.saturating_sub(1)..position + after as u64 {
                near.extend(pack.name(&self.p, at).await?);
            }
        }
        Ok(near)
    }

    /// The first few objects whose names start with these hexadecimal digits.
    pub async fn objects_named(&mut self, digits: &[u8]) -> Result<Vec<Id>> {
        let digits = digits.to_ascii_lowercase();
        let Some(least) = parse_id(&cat!(digits, "0".repeat(40_usize.saturating_sub(digits.len())))) else {
            return Ok(Vec::new());
        };
        let near = Box::pin(self.neighbours(least, 16)).await?;
        Ok(near.into_iter().filter(|id| cat!(id).starts_with(&digits)).collect())
    }

    /// The shortest start of a name that no other object shares, and of at least `least` digits if that is given.
    pub async fn abbreviate(&mut self, id: Id, least: Option<usize>) -> Result<String> {
        let mut hex = id.to_string();
        let configured = self
            .config
            .get("core.abbrev")
            .and_then(|value| if value == b"no" { Some(40) } else { number(value) });
        let least = least.or(configured);
        if least.is_some_and(|least| least >= 40) {
            return Ok(hex);
        }
        let near = Box::pin(self.neighbours(id, 2)).await?;
        let count: u64 = self.store.packs.iter().map(|pack| pack.count).sum();
        let by_count = (u64::BITS - count.leading_zeros()).div_ceil(2).max(7) as usize;
        let shared =
            |other: &Id| other.to_string().bytes().zip(hex.bytes()).take_while(|(a, b)| a == b).count();
        let unique = near.iter().filter(|&&other| other != id).map(shared).max().unwrap_or(0) + 1;
        hex.truncate(least.unwrap_or(by_count).max(unique).max(4));
        Ok(hex)
    }

    pub async fn short(&mut self, id: Id) -> Result<String> {
        self.abbreviate(id, None).await
    }

    pub async fn has_object(&mut self, id: Id) -> Result<bool> {
        Ok(id == EMPTY_TREE || Box::pin(self.stores(id)).await?)
    }

    /// The names of all objects, loose and packed.
    pub async fn all_objects(&mut self) -> Result<BTreeSet<Id>> {
        let mut all = BTreeSet::new();
        for first in 0..=u8::MAX {
            all.extend(self.loose_objects(first).await?);
        }
        for pack in &mut self.store.packs {
            for at in 0..pack.count {
                self.meter.tick(1).await;
                self.lasting.grow(128)?;
                all.extend(pack.name(&self.p, at).await?);
            }
        }
        Ok(all)
    }

    /// Whether a file of the database holds an object.
    pub async fn stores(&mut self, id: Id) -> Result<bool> {
        Ok(self.find_packed(id).await?.is_some() || self.loose_objects(id.first_byte()).await?.contains(&id))
    }
}
