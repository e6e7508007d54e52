//! The file in which the listings of one survey are kept for the next.
//!
//! The file is a checksum and then the encoded listings. It is replaced whole, and each listing has the stamps that say
//! whether it still holds, so it does not matter which of two concurrent surveys writes last.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};
use rustix::process::{getegid, geteuid};
use sha2::{Digest, Sha256};

use super::Request;
use crate::jail::cache::make_private;

/// Whoever can write a cache file can show the jail any credential, so its name ends as those do that no script may
/// make or change through a mount.
const SUFFIX: &str = ".survey.hermit-code";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Stands for the code that gives the verdicts and encodes them, which can differ between two builds of one version.
const CODE: [u64; 3] = [
    fingerprint(include_bytes!("../../guards/credentials.rs")),
    fingerprint(include_bytes!("judge.rs")),
    fingerprint(include_bytes!("listing.rs")),
];

const fn fingerprint(mut source: &[u8]) -> u64 {
    let mut sum = 0_u64;
    while let [byte, rest @ ..] = source {
        (sum, source) = (sum.wrapping_mul(257).wrapping_add(*byte as u64), rest);
    }
    sum
}

/// The cache of one directory, as surveyed under one set of rules.
pub struct Cache<'a> {
    dir: &'a Path,
    /// The file's name, or `None` if the directory's surveys cannot be cached.
    name: Option<String>,
    contents: Vec<u8>,
}

impl<'a> Cache<'a> {
    /// Reads the cache file, if there is one.
    pub fn open(request: &'a Request) -> Self {
        let name = name_for(request).filter(|_| keeps_times(&request.dir));
        let contents = name.as_ref().and_then(|name| read(&request.cache.join(name)).ok());
        Self { dir: &request.cache, name, contents: contents.unwrap_or_default() }
    }

    /// The encoded listings, by slot. A damaged file has none.
    pub fn listings(&self) -> Vec<&[u8]> {
        let whole = self.contents.split_first_chunk().filter(|(sum, body)| **sum == self.checksum(body));
        whole.and_then(|(_, body)| postcard::from_bytes(body).ok()).unwrap_or_default()
    }

    /// The name counts too, so that one survey's file cannot pass for another's.
    fn checksum(&self, body: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.name.as_deref().unwrap_or_default().as_bytes());
        hasher.update(body);
        hasher.finalize().to_le_bytes()
    }

    /// Replaces the cache file, and removes those that have not been used for 30 days.
    pub fn save(&self, listings: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let Some(name) = &self.name else { return Ok(()) };
        // This is how postcard encodes a list of slices, which serde would hand to it a byte at a time.
        let mut body = postcard::to_stdvec(&listings.len()).map_err(io::Error::other)?;
        for listing in listings.iter().map(AsRef::as_ref) {
            body = postcard::to_extend(&listing.len(), body).map_err(io::Error::other)?;
            body.extend_from_slice(listing);
        }
        make_private(self.dir)?;
        let unique = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let draft = self.dir.join(format!("{unique:016x}-{name}"));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let written = file.write_all(&self.checksum(&body)).and_then(|()| file.write_all(&body));
        if let Err(error) = written.and_then(|()| fs::rename(&draft, self.dir.join(name))) {
            return fs::remove_file(draft).and(Err(error));
        }
        for entry in fs::read_dir(self.dir)?.flatten() {
            let is_survey = entry.file_name().as_bytes().ends_with(SUFFIX.as_bytes());
            if is_survey && entry.metadata().is_ok_and(|metadata| age(&metadata) > 30 * DAY) {
                fs::remove_file(entry.path()).ok();
            }
        }
        Ok(())
    }
}

fn name_for(request: &Request) -> Option<String> {
    let rules = request.rules.as_ref().map(|(text, _)| text);
    let (dir, ids) = (request.dir.as_os_str().as_bytes(), [geteuid().as_raw(), getegid().as_raw()]);
    let key = postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), CODE, dir, &request.at, rules, ids)).ok()?;
    Some(format!("{:032x}{SUFFIX}", u128::from_be_bytes(*Sha256::digest(key).first_chunk()?)))
}

/// Whether a change in the directory is sure to show in a ctime. A FUSE filesystem may make its times up.
fn keeps_times(dir: &Path) -> bool {
    const FUSE: u32 = 0x6573_5546;
    cfg!(target_os = "linux") && rustix::fs::statfs(dir).is_ok_and(|it| it.f_type as u32 != FUSE)
}

fn age(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

/// Reads a file that only this user can have written, and notes that it is in use.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() || metadata.uid() != geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    if age(&metadata) > DAY {
        file.set_modified(SystemTime::now()).ok();
    }
    let mut contents = Vec::new();
    file.read_to_end(&mut contents)?;
    Ok(contents)
}
