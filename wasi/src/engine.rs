//! The one wasmtime engine, and the thread that makes running code look at its meter.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};
use std::thread::Thread;
use std::time::Duration;

use wasmtime::{Config, Engine, Linker};

use crate::guest::Guest;

/// The native stack that a guest's own frames may fill. QuickJS takes about 8 MiB of it before its own check
/// throws a RangeError, and the size of a frame depends on the compilers, so there is room to spare.
pub const GUEST_STACK: usize = 12 << 20;
/// What a fiber has beyond that. The embedder's loaders, backends and sinks are polled on it.
const HOST_STACK: usize = 2 << 20;
const PERIOD: Duration = Duration::from_millis(1);

/// The linker, which holds the engine. Neither is made until a module is first run.
pub fn linker() -> Result<&'static Linker<Guest>, String> {
    static LINKER: LazyLock<wasmtime::Result<Linker<Guest>>> = LazyLock::new(|| {
        let mut config = Config::new();
        config.epoch_interruption(true).max_wasm_stack(GUEST_STACK);
        config.async_stack_size(GUEST_STACK + HOST_STACK);
        config.generate_address_map(false).native_unwind_info(false).wasm_backtrace_max_frames(None);
        config.wasm_memory64(false).wasm_multi_memory(false);
        crate::calls::link(&Engine::new(&config)?)
    });
    LINKER.as_ref().map_err(|error| format!("cannot start wasmtime: {error:#}"))
}

static GUESTS: AtomicUsize = AtomicUsize::new(0);

/// A guard for a running guest. While any exists, a thread advances the engine's epoch every millisecond.
pub struct Ticking(());

impl Ticking {
    pub fn start(engine: &Engine) -> Result<Self, String> {
        static TICKER: OnceLock<std::io::Result<Thread>> = OnceLock::new();
        let ticker = TICKER.get_or_init(|| {
            let engine = engine.clone();
            let thread = std::thread::Builder::new().name("hermitsh-epoch".into()).spawn(move || {
                loop {
                    while GUESTS.load(SeqCst) == 0 {
                        std::thread::park();
                    }
                    std::thread::sleep(PERIOD);
                    engine.increment_epoch();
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
