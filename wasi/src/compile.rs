//! From a module's bytes to code that every sandbox of the process shares.
//!
//! Compiling cannot pause or stop, so it is done on a thread. A call that ends meanwhile only stops waiting.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use hermitsh_kernel::{Process, lock};
use sha2::{Digest, Sha256};
use wasmtime::{InstancePre, MemoryType, Module};

use crate::cache::Cache;
use crate::engine::Threads;
use crate::link::{Context, HERMITSH};

/// A module that is compiled.
#[derive(Clone)]
pub struct Code {
    pub module: Module,
    pub threads: Threads,
    /// The module with its imports, unless it needs a shared memory, which each run makes anew.
    pub linked: Option<InstancePre<Context>>,
    /// Whether it has our C layer, or another that uses the same imports.
    pub is_posix: bool,
}

/// A lock that allows one compiler thread at a time, however many processes are waiting or have given up.
pub type Turn = Arc<async_lock::Mutex<()>>;

/// The memory that compiling is charged for each byte of a script's module.
const COMPILE_COST: usize = 16;
/// How many of the modules that scripts have run are kept compiled.
const RECENT: usize = 8;

/// Where the embedder's module is.
#[derive(Clone)]
pub enum Source {
    /// A file of the host.
    File(PathBuf),
    /// In memory.
    Bytes(Arc<[u8]>),
}

fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn compile(bytes: &[u8], threads: Threads) -> Result<Module, String> {
    if !bytes.starts_with(b"\0asm") {
        return Err("not a WebAssembly module".into());
    }
    Module::from_binary(threads.linker()?.engine(), bytes)
        .map_err(|error| format!("invalid module: {error:#}"))
}

fn link(module: Module, threads: Threads) -> Result<Code, String> {
    let is_posix = module.imports().any(|import| (import.module(), import.name()) == (HERMITSH, "file_open"));
    let is_shared = module.imports().any(|import| import.ty().memory().is_some_and(MemoryType::is_shared));
    let linker = threads.linker()?;
    let linked = (!is_shared).then(|| linker.instantiate_pre(&module)).transpose();
    let linked = linked.map_err(|error| format!("not a WASI preview 1 program: {error:#}"))?;
    Ok(Code { module, threads, linked, is_posix })
}

pub async fn on_thread<T: Send + 'static>(
    turn: &Turn,
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let turn = turn.lock_arc().await;
    let (sender, receiver) = async_channel::bounded(1);
    let thread = std::thread::Builder::new().name("hermitsh-compile".into());
    thread
        .spawn(move || drop((sender.send_blocking(work()), turn)))
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    receiver.recv().await.map_err(|_| "the compiler failed")?
}

impl Source {
    /// Loads or compiles the module, blocking. Also returns the error, if any, from storing its code in `cache`.
    pub(crate) fn load(
        &self,
        cache: Option<&Path>,
        threads: Threads,
    ) -> Result<(Code, Option<io::Error>), String> {
        type Slot = Arc<Mutex<Option<Code>>>;
        static LOADED: Mutex<BTreeMap<(String, Threads), Slot>> = Mutex::new(BTreeMap::new());
        // The error's own words could name a path of the host.
        let unreadable = |error: io::Error| format!("cannot read its module: {}", error.kind());
        let (key, file) = match self {
            Self::Bytes(bytes) => (digest(bytes), None),
            Self::File(path) => {
                let file = std::fs::File::open(path).map_err(unreadable)?;
                let found = file.metadata().map_err(unreadable)?;
                // Every write updates the change time, so this identity changes with the contents.
                let identity = (found.dev(), found.ino(), found.len(), found.ctime(), found.ctime_nsec());
                (digest(format!("{identity:?}").as_bytes()), Some(file))
            }
        };
        let slot = lock(&LOADED).entry((key.clone(), threads)).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(code) = &*slot {
            return Ok((code.clone(), None));
        }

        let engine = threads.linker()?.engine();
        let cache = cache.map(|dir| Cache { dir, engine });
        let (module, stored) = match (self, file) {
            (Self::Bytes(bytes), _) => cached_or_compiled(cache.as_ref(), &key, bytes, threads)?,
            (_, file) => match cache.as_ref().and_then(|cache| cache.code(&cache.digest(&key)?)) {
                Some(module) => (module, Ok(())),
                None => {
                    let mut bytes = Vec::new();
                    file.map(|mut file| file.read_to_end(&mut bytes)).transpose().map_err(unreadable)?;
                    let digest = digest(&bytes);
                    let (module, stored) = cached_or_compiled(cache.as_ref(), &digest, &bytes, threads)?;
                    // This only saves hashing, so a cache that is complete may be read-only.
                    let _ = cache.map(|cache| cache.store_digest(&key, &digest));
                    (module, stored)
                }
            },
        };
        Ok((slot.insert(link(module, threads)?).clone(), stored.err()))
    }
}

fn cached_or_compiled(
    cache: Option<&Cache>,
    digest: &str,
    bytes: &[u8],
    threads: Threads,
) -> Result<(Module, io::Result<()>), String> {
    if let Some(module) = cache.and_then(|cache| cache.code(digest)) {
        return Ok((module, Ok(())));
    }
    let module = compile(bytes, threads)?;
    let stored = cache.map_or(Ok(()), |cache| cache.store_code(digest, &module));
    Ok((module, stored))
}

/// Compiles a module that a script supplied. Its code is cached only in memory, since a script could fill the disk.
pub async fn from_script(p: &mut Process, bytes: Vec<u8>) -> hermitsh_kernel::Result<Result<Code, String>> {
    static TURN: LazyLock<Turn> = LazyLock::new(Turn::default);
    static LATEST: Mutex<VecDeque<(Vec<u8>, Code)>> = Mutex::new(VecDeque::new());
    let mut hasher = Sha256::new();
    for chunk in bytes.chunks(64 << 10) {
        hasher.update(chunk);
        p.work(1024).await;
    }
    let key = hasher.finalize().to_vec();
    let known = |key: &[u8]| lock(&LATEST).iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone());
    if let Some(code) = known(&key) {
        return Ok(Ok(code));
    }
    let _charge = p.meter().charge_if_large(bytes.len().saturating_mul(COMPILE_COST))?;
    let work = move || {
        if let Some(code) = known(&key) {
            return Ok(code);
        }
        let code = link(compile(&bytes, Threads::Refused)?, Threads::Refused)?;
        let mut latest = lock(&LATEST);
        latest.truncate(RECENT - 1);
        latest.push_front((key, code.clone()));
        Ok(code)
    };
    Ok(on_thread(&TURN, work).await)
}
