//! The functions that a module may import. Each is a method of [`Guest`] with WASI's name and parameters.
#![allow(clippy::too_many_arguments, reason = "WASI fixes the parameters")]

mod databases;
mod descriptors;
mod locks;
mod paths;
mod poll;
mod process;
mod requests;
mod transfer;

pub use locks::{EXCLUSIVE, Lock, RESERVED, SHARED};
pub use requests::Described;
use wasmtime::{Caller, Engine, Linker};

use crate::abi::{Fault, Memory};
use crate::guest::Guest;
use crate::run::GuestExit;

const WASI: &str = "wasi_snapshot_preview1";

fn parts<'a>(caller: &'a mut Caller<Guest>) -> wasmtime::Result<(Memory<'a>, &'a mut Guest)> {
    let memory = caller.data().memory.or_else(|| caller.get_export("memory")?.into_memory());
    let memory = memory.ok_or_else(|| wasmtime::Error::msg("the module exports no memory"))?;
    let (bytes, guest) = memory.data_and_store_mut(caller);
    guest.memory = Some(memory);
    Ok((Memory(bytes), guest))
}

macro_rules! parameter {
    () => {
        u32
    };
    ($type:ty) => {
        $type
    };
}

/// Parameters are `u32` unless they say otherwise.
macro_rules! define {
    ($linker:ident, $module:expr; $($name:ident($($arg:ident $(: $type:ty)?),*);)*) => {$(
        $linker.func_wrap_async(
            $module,
            stringify!($name),
            |mut caller: Caller<Guest>, ($($arg,)*): ($(parameter!($($type)?),)*)| {
                Box::new(async move {
                    let (mut memory, guest) = parts(&mut caller)?;
                    let answer = guest.$name(&mut memory, $($arg),*).await;
                    wasmtime::Result::<u32>::Ok(answer.err().map_or(0, |fault| fault.0.into()))
                })
            },
        )?;
    )*};
}

pub fn link(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    define! { linker, WASI;
        args_get(pointers, buffer);
        args_sizes_get(count, size);
        environ_get(pointers, buffer);
        environ_sizes_get(count, size);
        clock_res_get(clock, out);
        clock_time_get(clock, precision: u64, out);
        fd_advise(fd, offset: u64, len: u64, advice);
        fd_allocate(fd, offset: u64, len: u64);
        fd_close(fd);
        fd_datasync(fd);
        fd_fdstat_get(fd, out);
        fd_fdstat_set_flags(fd, flags);
        fd_fdstat_set_rights(fd, base: u64, inheriting: u64);
        fd_filestat_get(fd, out);
        fd_filestat_set_size(fd, size: u64);
        fd_filestat_set_times(fd, accessed: u64, modified: u64, flags);
        fd_pread(fd, buffers, count, offset: u64, out);
        fd_prestat_get(fd, out);
        fd_prestat_dir_name(fd, at, len);
        fd_pwrite(fd, buffers, count, offset: u64, out);
        fd_read(fd, buffers, count, out);
        fd_readdir(fd, at, len, cookie: u64, out);
        fd_renumber(from, to);
        fd_seek(fd, offset: i64, whence, out);
        fd_sync(fd);
        fd_tell(fd, out);
        fd_write(fd, buffers, count, out);
        path_create_directory(fd, at, len);
        path_filestat_get(fd, lookup, at, len, out);
        path_filestat_set_times(fd, lookup, at, len, accessed: u64, modified: u64, flags);
        path_link(fd, lookup, at, len, new_fd, new_at, new_len);
        path_open(fd, lookup, at, len, how, rights: u64, inheriting: u64, flags, out);
        path_readlink(fd, at, len, buffer, size, out);
        path_remove_directory(fd, at, len);
        path_rename(fd, at, len, new_fd, new_at, new_len);
        path_symlink(target, target_len, fd, at, len);
        path_unlink_file(fd, at, len);
        poll_oneoff(subscriptions, events, count, out);
        proc_raise(signal);
        random_get(at, len);
        sched_yield();
    }
    define! { linker, "hermitsh";
        fd_lock(fd, level, below);
        fd_set_wal(fd, is_wal);
    }
    linker.func_wrap(WASI, "proc_exit", |status: u32| -> wasmtime::Result<()> {
        Err(wasmtime::Error::new(GuestExit::Exit(status)))
    })?;
    // No descriptor is ever a socket.
    const REFUSAL: u32 = Fault::NOT_SOCKET.0 as u32;
    linker.func_wrap(WASI, "sock_accept", |_: u32, _: u32, _: u32| REFUSAL)?;
    linker.func_wrap(WASI, "sock_recv", |_: u32, _: u32, _: u32, _: u32, _: u32, _: u32| REFUSAL)?;
    linker.func_wrap(WASI, "sock_send", |_: u32, _: u32, _: u32, _: u32, _: u32| REFUSAL)?;
    linker.func_wrap(WASI, "sock_shutdown", |_: u32, _: u32| REFUSAL)?;
    Ok(linker)
}
