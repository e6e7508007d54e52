//! Where answers are kept: on disk if there is a cache that can be written, and otherwise in this process.
//!
//! Bytecode gives away most of its source. So an entry on disk is encrypted, and only its request gives the key.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hermitsh_kernel::lock;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::digest::{Context, Digest, SHA256, digest};
use wasmtime::Engine;

use crate::cache::{CACHE_SUFFIX, Cache};

pub const LARGEST_ANSWER: usize = 4 << 20;
/// The entries on disk are spread over directories, each so small that it can be measured whenever it grows.
const SHARDS: u8 = 64;
const SHARD_SIZE: u64 = 8 << 20;
const MEMORY_SIZE: usize = 64 << 20;
/// The least that an entry counts for, which bounds their number.
const BLOCK: usize = 4096;
const PREFIX: &str = "python-";

pub struct Key {
    secret: Digest,
    shard: u8,
    name: String,
}

impl Key {
    pub fn new(runtime: &[u8], request: &[u8]) -> Self {
        let mut secret = Context::new(&SHA256);
        secret.update(runtime);
        secret.update(request);
        let secret = secret.finish();
        let public = digest(&SHA256, secret.as_ref());
        let hex: String = public.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Self { secret, shard: public.as_ref()[0] % SHARDS, name: format!("{PREFIX}{hex}") }
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, self.secret.as_ref()).expect("it has 32 bytes"))
    }

    /// A key only ever meets one answer, so the nonce need not vary.
    fn nonce() -> Nonce {
        Nonce::assume_unique_for_key([0; NONCE_LEN])
    }
}

struct InMemory {
    answers: BTreeMap<String, Vec<u8>>,
    oldest_first: VecDeque<String>,
    size: usize,
}

static IN_MEMORY: Mutex<InMemory> =
    Mutex::new(InMemory { answers: BTreeMap::new(), oldest_first: VecDeque::new(), size: 0 });

impl InMemory {
    fn put(&mut self, name: &str, answer: &[u8]) {
        if self.answers.contains_key(name) {
            return;
        }
        self.answers.insert(name.into(), answer.into());
        self.oldest_first.push_back(name.into());
        self.size += answer.len().max(BLOCK);
        while self.size > MEMORY_SIZE
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.size -= self.answers.remove(&oldest).map_or(0, |answer| answer.len().max(BLOCK));
        }
    }
}

pub struct Store<'a> {
    pub dir: Option<&'a Path>,
    pub engine: &'a Engine,
}

impl Store<'_> {
    fn shard(&self, key: &Key) -> Option<PathBuf> {
        Some(self.dir?.join(format!("bytecode/{:02}", key.shard)))
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        self.read(key).or_else(|| lock(&IN_MEMORY).answers.get(&key.name).cloned())
    }

    pub fn put(&self, key: &Key, answer: &[u8]) {
        if self.write(key, answer).is_none() {
            lock(&IN_MEMORY).put(&key.name, answer);
        }
    }

    fn read(&self, key: &Key) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        Cache { dir: &self.shard(key)?, engine: self.engine }
            .open(&key.name)?
            .read_to_end(&mut bytes)
            .ok()?;
        let len = key.cipher().open_in_place(Key::nonce(), Aad::empty(), &mut bytes).ok()?.len();
        bytes.truncate(len);
        Some(bytes)
    }

    /// An entry that a crash has torn fails to decrypt, so there is no need to wait for the disk.
    fn write(&self, key: &Key, answer: &[u8]) -> Option<()> {
        let (dir, mut bytes) = (self.shard(key)?, answer.to_vec());
        key.cipher().seal_in_place_append_tag(Key::nonce(), Aad::empty(), &mut bytes).ok()?;
        Cache { dir: &dir, engine: self.engine }.store_then(&key.name, &bytes, |_| Ok(())).ok()?;
        trim(&dir, SHARD_SIZE).ok()
    }
}

/// Removes the entries of a directory that were read longest ago, until the rest fit in `room`.
fn trim(dir: &Path, room: u64) -> io::Result<()> {
    let is_entry = |name: &str| name.starts_with(PREFIX) && name.ends_with(CACHE_SUFFIX);
    let mut entries: Vec<_> = std::fs::read_dir(dir)?
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_entry))
        .filter_map(|entry| Some((entry.metadata().ok()?, entry)))
        .collect();
    entries.sort_by_key(|(found, _)| std::cmp::Reverse((found.atime(), found.atime_nsec())));
    let mut size = 0;
    for (found, entry) in entries {
        size += found.len().next_multiple_of(BLOCK as u64);
        if size > room {
            // Another process may have got there first.
            let _ = std::fs::remove_file(entry.path());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trimming_keeps_what_fits_and_touches_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let names = ["python-a", "python-b", "python-c", "other"].map(|name| format!("{name}{CACHE_SUFFIX}"));
        for (age, name) in names.iter().enumerate() {
            std::fs::write(dir.path().join(name), "x").unwrap();
            let read = std::time::UNIX_EPOCH + std::time::Duration::from_secs(100 - age as u64);
            let file = std::fs::File::open(dir.path().join(name)).unwrap();
            file.set_times(std::fs::FileTimes::new().set_accessed(read)).unwrap();
        }
        trim(dir.path(), 2 * BLOCK as u64).unwrap();
        assert_eq!(names.map(|name| dir.path().join(name).exists()), [true, true, false, true]);
    }
}
