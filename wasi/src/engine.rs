//! The two wasmtime engines, and the thread that makes running code look at its meter.
//!
//! Wasmtime neither asks before a shared memory grows nor can end a wait on one. So only the installed Python, whose C
//! layer does both through hermitsh, gets the engine that has threads.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::Thread;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use wasmtime::{Config, Engine, Linker};

use crate::link::{Context, link};

/// The native stack that a thread's own frames may fill. QuickJS and CPython each take up to 8 MiB of it before their
/// own checks end a recursion, and the size of a frame depends on the compilers, so there is room to spare.
pub const GUEST_STACK: usize = 12 << 20;
/// What a fiber has beyond that. The embedder's loaders, backends and sinks are polled on it.
const HOST_STACK: usize = 2 << 20;
const PERIOD: Duration = Duration::from_millis(1);
/// With less address space than this, memories do not get the 4 GiB each that spares them checks of their bounds.
const AMPLE_ADDRESS_SPACE: u64 = 64 << 30;

/// Which engine runs a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Threads {
    /// A module that uses threads does not compile.
    Refused,
    /// The module may import a shared memory.
    Allowed,
}

static LINKERS: [OnceLock<wasmtime::Result<Linker<Context>>>; 2] = [const { OnceLock::new() }; 2];

impl Threads {
    fn config(self) -> Config {
        let mut config = Config::new();
        config.epoch_interruption(true).max_wasm_stack(GUEST_STACK);
        config.async_stack_size(GUEST_STACK + HOST_STACK);
        config.generate_address_map(false).native_unwind_info(false).wasm_backtrace_max_frames(None);
        config.wasm_memory64(false).wasm_multi_memory(false);
        config.wasm_threads(self == Self::Allowed).shared_memory(self == Self::Allowed);
        if let Some(space) = getrlimit(Resource::As).current.filter(|&space| space < AMPLE_ADDRESS_SPACE) {
            config.memory_guard_size(64 << 10).memory_reservation_for_growth(64 << 20);
            // A shared memory cannot move, so it keeps what it gets. Powers of two let limits share compiled code.
            let share = (space / 8).next_power_of_two().min(2 << 30);
            config.memory_reservation(if self == Self::Allowed { share } else { 0 });
        }
        config
    }

    /// The linker, which holds the engine. Neither is made until a module is first run.
    pub(crate) fn linker(self) -> Result<&'static Linker<Context>, String> {
        let linker = LINKERS[self as usize].get_or_init(|| link(&Engine::new(&self.config())?));
        linker.as_ref().map_err(|error| format!("cannot start wasmtime: {error:#}"))
    }
}

static GUESTS: AtomicUsize = AtomicUsize::new(0);

/// A guard for a running guest. While any exists, a thread advances the engines' epochs every millisecond.
pub struct Ticking(());

impl Ticking {
    pub fn start() -> Result<Self, String> {
        static TICKER: OnceLock<std::io::Result<Thread>> = OnceLock::new();
        let ticker = TICKER.get_or_init(|| {
            let thread = std::thread::Builder::new().name("hermitsh-epoch".into()).spawn(move || {
                loop {
                    while GUESTS.load(SeqCst) == 0 {
                        std::thread::park();
                    }
                    std::thread::sleep(PERIOD);
                    let started = LINKERS.iter().filter_map(OnceLock::get).flatten();
                    started.for_each(|linker| linker.engine().increment_epoch());
                }
            });
            Ok(thread?.thread().clone())
        });
        let ticker = ticker.as_ref().map_err(|error| format!("cannot start a thread: {error}"))?;
        GUESTS.fetch_add(1, SeqCst);
        ticker.unpark();
        Ok(Self(()))
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        GUESTS.fetch_sub(1, SeqCst);
    }
}
