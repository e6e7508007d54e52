//! Binds the system calls to wasmtime. docs/wasi-imports.md describes those of the module `hermitsh`.

use std::fmt;

use wasmtime::{Caller, Engine, Linker, SharedMemory};

use crate::abi::Fault;
use crate::bytecode::sealed_answer;
use crate::memory::Memory;
use crate::program::{Departure, Thread};
use crate::run::Footprint;

const WASI: &str = "wasi_snapshot_preview1";
pub const HERMITSH: &str = "hermitsh";

/// What a store holds. Each thread has a store of its own.
pub struct Context {
    pub thread: Thread,
    pub footprint: Footprint,
    pub shared: Option<SharedMemory>,
    pub own: Option<wasmtime::Memory>,
}

/// The error that unwinds a thread whose [`Departure`] is set.
#[derive(Debug)]
pub struct Departing;

impl fmt::Display for Departing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the thread has ended")
    }
}

impl std::error::Error for Departing {}

/// The caller's thread and its memory. The first is the module's own memory, which is empty if the second is given.
fn parts<'a>(
    caller: &'a mut Caller<Context>,
) -> wasmtime::Result<(&'a mut [u8], Option<&'a mut SharedMemory>, &'a mut Thread)> {
    if caller.data().shared.is_some() {
        let context = caller.data_mut();
        return Ok((&mut [], context.shared.as_mut(), &mut context.thread));
    }
    let memory = caller.data().own.or_else(|| caller.get_export("memory")?.into_memory());
    let memory = memory.ok_or_else(|| wasmtime::Error::msg("the module exports no memory"))?;
    let (bytes, context) = memory.data_and_store_mut(caller);
    context.own = Some(memory);
    Ok((bytes, None, &mut context.thread))
}

macro_rules! parameter {
    () => {
        u32
    };
    ($type:ty) => {
        $type
    };
}

macro_rules! receiver {
    (Guest, $thread:ident) => {
        $thread.guest.lock().await
    };
    (Thread, $thread:ident) => {
        $thread
    };
}

/// Each function is the method of that name of `Guest` or `Thread`. Parameters are `u32` unless they say otherwise.
macro_rules! define {
    ($linker:ident, $module:expr, $receiver:ident; $($name:ident($($arg:ident $(: $type:ty)?),*);)*) => {$(
        $linker.func_wrap_async(
            $module,
            stringify!($name),
            |mut caller: Caller<Context>, ($($arg,)*): ($(parameter!($($type)?),)*)| {
                Box::new(async move {
                    let (mut own, shared, thread) = parts(&mut caller)?;
                    if thread.program.role.is_sealed() && let Some(answer) = sealed_answer(stringify!($name)) {
                        return Ok(answer);
                    }
                    let mut memory = shared.map_or(Memory(&mut own), |shared| Memory(shared));
                    let answer = receiver!($receiver, thread).$name(&mut memory, $($arg),*).await;
                    if thread.departure.is_some() {
                        return Err(wasmtime::Error::new(Departing));
                    }
                    Ok(answer.err().map_or(0, |fault| u32::from(fault.0)))
                })
            },
        )?;
    )*};
}

pub fn link(engine: &Engine) -> wasmtime::Result<Linker<Context>> {
    let mut linker = Linker::new(engine);
    define! { linker, WASI, Guest;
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
        fd_readdir(fd, at, len, cookie: u64, out);
        fd_renumber(from, to);
        fd_seek(fd, offset: i64, whence, out);
        fd_sync(fd);
        fd_tell(fd, out);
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
    }
    define! { linker, WASI, Thread;
        fd_read(fd, buffers, count, out);
        fd_write(fd, buffers, count, out);
        sched_yield();
    }
    define! { linker, HERMITSH, Guest;
        cwd_get(at, room, out);
        cwd_set(fd, at, len);
        database_lock(fd, level, out);
        fd_close_on_exec(fd, change, out);
        fd_close_range(first, end);
        fd_duplicate(fd, number, is_exact, out);
        fd_pipe(out);
        file_make(fd, at, len, mode);
        file_rights(fd, at, len, follows, wanted);
        file_set_mode(fd, at, len, mode);
        file_set_times(fd, at, len, follows, times);
        file_space(out);
        file_status(fd, at, len, follows, out);
        proc_identity(pid, out);
        proc_refuse(reason, at, len);
        proc_set_group(pid, group);
        signal_ignored(out);
        signal_take(out);
        socket_accept(fd, out);
        socket_bind(fd, at, len);
        socket_check_host(at, len);
        socket_connect(fd, at, len, label, label_len);
        socket_label(fd, at, len);
        socket_listen(fd);
        socket_open(is_pair, out);
        socket_set_label(fd, at, len);
        socket_shut_down(fd, how);
        socket_unread(fd, at, len);
        umask_swap(mask, out);
    }
    define! { linker, HERMITSH, Thread;
        code_compile(at, len, buffer, room, out);
        fd_flock(fd, operation);
        fd_poll(at, count, deadline: u64, out);
        file_open(fd, at, len, flags, mode, out);
        memory_reserve(pages);
        proc_abandon_child(status);
        proc_begin_child(out);
        proc_discard_image();
        proc_exec(at, len, arguments, environment);
        proc_wait(target: i32, options, out);
        signal_alarm(wanted, out);
        signal_interrupt();
        signal_send(target: i32, signal);
        signal_set(caught: u64, ignored: u64, stack);
        socket_expect(fd);
        socket_outcome(fd, deadline: u64);
        socket_relay(fd, at, len, port);
        thread_exit();
        thread_spawn(stack, argument);
        thread_wait(word, expected, deadline: u64);
        thread_wake(word, count);
    }
    linker.func_wrap(
        WASI,
        "proc_exit",
        |mut caller: Caller<Context>, status: u32| -> wasmtime::Result<()> {
            caller.data_mut().thread.departure = Some(Departure::Exit(status));
            Err(wasmtime::Error::new(Departing))
        },
    )?;
    // Preview 1 has no way to make a socket.
    const REFUSAL: u32 = Fault::NOT_SOCKET.0 as u32;
    linker.func_wrap(WASI, "sock_accept", |_: u32, _: u32, _: u32| REFUSAL)?;
    linker.func_wrap(WASI, "sock_recv", |_: u32, _: u32, _: u32, _: u32, _: u32, _: u32| REFUSAL)?;
    linker.func_wrap(WASI, "sock_send", |_: u32, _: u32, _: u32, _: u32, _: u32| REFUSAL)?;
    linker.func_wrap(WASI, "sock_shutdown", |_: u32, _: u32| REFUSAL)?;
    Ok(linker)
}
