//! Compiled code on the host's disk.
//!
//! Loading an entry runs whatever it holds as native code. So every file here, finished or not, has a name that no
//! mount lets a script make, change, link or move ([`CACHE_SUFFIX`]). Guarding the directory would not do: a script
//! could rename its parent and make another.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::fs::{File, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use wasmtime::{Engine, Module};

/// How the name of every file in the cache ends. Whoever mounts a directory of the host must reserve such names.
pub const CACHE_SUFFIX: &str = ".hermit-code";

pub struct Cache<'a> {
    pub dir: &'a Path,
    pub engine: &'a Engine,
}

impl Cache<'_> {
    fn path(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}{CACHE_SUFFIX}"))
    }

    /// The entry name for a module's code. It differs for each wasmtime version, configuration and processor.
    fn code_name(&self, digest: &str) -> String {
        let mut hasher = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut hasher);
        format!("{digest}-{:016x}", hasher.finish())
    }

    /// Opens an entry, unless it is a link or another user could have written it.
    pub fn open(&self, name: &str) -> Option<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(self.path(name), flags, Mode::empty()).ok()?);
        let found = file.metadata().ok()?;
        let is_ours = [0, rustix::process::geteuid().as_raw()].contains(&found.uid());
        (found.is_file() && is_ours && found.mode() & 0o022 == 0).then_some(file)
    }

    /// Puts an entry in place whole, or not at all.
    fn store(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.store_then(name, bytes, File::sync_all)
    }

    /// Writes an entry, calls `settle`, and puts the entry in place.
    pub fn store_then(
        &self,
        name: &str,
        bytes: &[u8],
        settle: fn(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        std::fs::create_dir_all(self.dir)?;
        let unique = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), name);
        let draft = self.path(&format!("draft-{unique:016x}"));
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o444).open(&draft)?;
        file.write_all(bytes)
            .and_then(|()| settle(&file))
            .and_then(|()| std::fs::rename(&draft, self.path(name)))
            .inspect_err(|_| drop(std::fs::remove_file(&draft)))
    }

    /// The code of the module that has this digest.
    #[allow(unsafe_code)]
    pub fn code(&self, digest: &str) -> Option<Module> {
        let file = self.open(&self.code_name(digest))?;
        // SAFETY: the file must be what `Module::serialize` gave, and must not change while it is mapped. Only
        // `store` makes files of this name, it never changes one, and `open` has ruled out other users.
        unsafe { Module::deserialize_open_file(self.engine, file) }.ok()
    }

    pub fn store_code(&self, digest: &str, module: &Module) -> io::Result<()> {
        self.store(&self.code_name(digest), &module.serialize().map_err(|e| io::Error::other(e.to_string()))?)
    }

    /// The cached digest of the module file that has this identity. Hashing CPython takes longer than starting it.
    pub fn digest(&self, identity: &str) -> Option<String> {
        let mut digest = String::new();
        self.open(identity)?.read_to_string(&mut digest).ok()?;
        Some(digest)
    }

    pub fn store_digest(&self, identity: &str, digest: &str) -> io::Result<()> {
        self.store(identity, digest.as_bytes())
    }
}
