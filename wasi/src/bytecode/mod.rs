//! The cache of Python's bytecode, which sandboxes share.
//!
//! No script's own interpreter ever fills it. On a miss a new, *sealed* interpreter starts from the image, reads the
//! request, writes an answer and ends. It has the standard library and nothing else: no other file, variable, process,
//! clock, randomness or network. So an answer depends on its request alone, and the request's hash is its key. A
//! sandbox gets from the cache only what it could have worked out for itself.
//!
//! Requests and answers are opaque here. `_hermitsh_bytecode.py` is both ends.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod store;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use futures_lite::future::try_zip;
use hermitsh_kernel::{BoxFuture, Descriptor, Env, Errno, Error, Process, Result};

use self::store::{Key, LARGEST_ANSWER, Store};
use crate::abi::Answer;
use crate::compile::Code;
use crate::library::Library;
use crate::memory::{CHUNK, Memory};
use crate::program::Thread;
use crate::run::{Role, run};

const LARGEST_REQUEST: usize = 2 << 20;
/// The memory that a sealed interpreter may need: to start, and for each byte of its request.
const ROOM_TO_START: usize = 48 << 20;
const ROOM_PER_BYTE: usize = 200;

/// What an import gives a sealed interpreter in place of being called, or `None` if it may be called.
pub fn sealed_answer(import: &str) -> Option<u32> {
    const NOT_IMPLEMENTED: u32 = 52;
    match import {
        "args_get" | "args_sizes_get" | "environ_get" | "environ_sizes_get" | "memory_reserve" => None,
        "fd_close" | "fd_close_on_exec" | "fd_read" | "fd_readdir" | "fd_seek" | "fd_write" => None,
        "file_open" | "file_status" => None,
        // CPython would abort if these failed. They leave their results as they were.
        "clock_time_get" | "random_get" => Some(0),
        _ => Some(NOT_IMPLEMENTED),
    }
}

/// What is needed to start a sealed interpreter, and to keep its answers.
pub struct Compiler {
    pub code: Code,
    /// The standard library, without the packages.
    pub library: Library,
    pub image: Arc<File>,
    pub cache: Option<PathBuf>,
}

impl Compiler {
    async fn answer(&self, p: &Process, request: Vec<u8>) -> Answer<Vec<u8>> {
        // Each installation makes a new image.
        let image = self.image.metadata()?;
        let runtime = [image.ino(), image.size(), image.mtime() as u64, image.mtime_nsec() as u64];
        let key = Key::new(runtime.map(u64::to_le_bytes).as_flattened(), &request);
        let store = Store { dir: self.cache.as_deref(), engine: self.code.module.engine() };
        if let Some(answer) = store.get(&key) {
            return Ok(answer);
        } else if !p.system().fs.budget().fits(ROOM_TO_START + ROOM_PER_BYTE * request.len()) {
            return Err(Errno::ENOMEM.into());
        }
        let answer = self.run_sealed(p, request).await.map_err(|_| Errno::EINVAL)?;
        store.put(&key, &answer);
        Ok(answer)
    }

    /// The sealed interpreter runs within the caller's process, so it has the same limits and ends with it.
    fn run_sealed<'a>(&'a self, p: &'a Process, request: Vec<u8>) -> BoxFuture<'a, Result<Vec<u8>>> {
        let (reader, writer) = Descriptor::pipe(p.meter());
        let running = async move {
            let mut sealed = p.placeholder();
            *sealed.env_mut() = Env::default();
            sealed.set_fd(0, Some(Descriptor::from_bytes(request, p.meter())?));
            sealed.set_fd(1, Some(writer));
            let args = vec![b"python3".into(), b"--serve-bytecode".into()];
            let (library, image) = (Some(&self.library), Some(&*self.image));
            let status = run(&mut sealed, &self.code, args, library, image, Role::Sealed).await?;
            Ok::<_, Error>(status.is_success().then_some(()).ok_or(Errno::EINVAL)?)
        };
        let reading = async move {
            let mut answer = Vec::new();
            while reader.read(p, &mut answer, CHUNK, None).await? > 0 {
                if answer.len() > LARGEST_ANSWER {
                    return Err(Errno::EFBIG.into());
                }
            }
            Ok::<_, Error>(answer)
        };
        Box::pin(async { Ok(try_zip(running, reading).await?.1) })
    }
}

impl Thread {
    /// Gives the size of the answer to a request, and the answer if there is room for it.
    pub async fn code_compile(
        &mut self,
        m: &mut Memory<'_>,
        at: u32,
        len: u32,
        buffer: u32,
        room: u32,
        out: u32,
    ) -> Answer {
        let Role::Compiling(compiler) = &self.program.role else { return Err(Errno::ENOTSUP.into()) };
        if len as usize > LARGEST_REQUEST {
            return Err(Errno::EFBIG.into());
        }
        let answer = compiler.answer(self.p(), m.get(at, len as usize)?).await;
        self.p().meter().tick(len as usize / 64).await;
        let answer = answer?;
        if answer.len() <= room as usize {
            m.put(buffer, &answer)?;
        }
        m.put_u32(out, answer.len())
    }
}
