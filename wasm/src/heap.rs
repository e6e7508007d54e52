//! The allocator, and how the instance's memory grows.
//!
//! The allocator asks for 64 KiB at a time, and in V8 each growth of a large memory can start a garbage collection:
//! reaching 128 MiB by pages takes over a hundred times as long as by 16 MiB. So we grow it ahead of need, which
//! costs the host nothing for pages that stay untouched.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[cfg(target_arch = "wasm32")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

const PAGE: usize = 64 << 10;
const LONGEST_STRIDE: usize = 32 << 20;

fn pages() -> usize {
    #[cfg(target_arch = "wasm32")]
    return std::arch::wasm32::memory_size::<0>();
    #[cfg(not(target_arch = "wasm32"))]
    0
}

/// Makes the allocator grow the memory for `bytes` in one step. If that fails, it later grows as it otherwise would.
pub fn make_room(bytes: usize) {
    let mut room = Vec::<u8>::new();
    let _ = room.try_reserve_exact(bytes);
    std::hint::black_box(room);
}

/// If the memory has grown, makes room for half as much again.
pub fn keep_ahead() {
    static PAGES: AtomicUsize = AtomicUsize::new(0);
    if pages() != PAGES.load(Relaxed) {
        make_room((pages() / 2 * PAGE).min(LONGEST_STRIDE));
        PAGES.store(pages(), Relaxed);
    }
}
