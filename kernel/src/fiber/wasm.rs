//! Fibers in WebAssembly, by Binaryen's Asyncify.
//!
//! Code there has two stacks. Locals whose address is taken are on a *shadow stack* in the module's memory, and
//! each fiber has its own. The calls themselves are on the engine's stack, which cannot be switched. So to
//! pause, each function in turn saves its locals and returns (*unwinding*), and to resume, each is called again
//! and jumps to where it was (*rewinding*). `npm/scripts/asyncify.js` rewrites the functions to do that, and
//! supplies the imports below. It finds [`enter`] by name.
//!
//! A fiber has one block of memory. The shadow stack grows down from its end, and the saved locals up from its start.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::Request;
use crate::{Limit, Meter, Stop};

#[cfg(target_feature = "atomics")]
compile_error!("Asyncify's state is not for modules with threads");

/// The size of a fiber's block: half for a shadow stack as large as the module's own, and half for saved locals.
const BLOCK: usize = 2 << 20;
/// How many fibers may exist at once. Their blocks are mostly untouched, but take half of the address space.
const MOST_FIBERS: usize = 1024;

static FIBERS: AtomicUsize = AtomicUsize::new(0);
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static IS_REWINDING: AtomicBool = AtomicBool::new(false);
/// Where the running fiber's next saved local goes, and where the room for them ends. Asyncify updates the first.
static SAVED: [AtomicUsize; 2] = [AtomicUsize::new(0), AtomicUsize::new(0)];

thread_local! {
    /// The request of the fiber that is unwinding.
    static REQUEST: Cell<Option<Request>> = const { Cell::new(None) };
}

#[link(wasm_import_module = "asyncify")]
unsafe extern "C" {
    fn start_unwind(saved: &[AtomicUsize; 2]);
    fn stop_unwind();
    fn start_rewind(saved: &[AtomicUsize; 2]);
    fn stop_rewind();
}

#[link(wasm_import_module = "fiber")]
unsafe extern "C" {
    /// Sets the shadow stack's pointer, and gives the old one. Rust has no stable way to do so.
    fn swap_stack_pointer(pointer: usize) -> usize;
}

/// How much stack a fiber may use before it asks the host. It shares the engine's stack with its caller.
pub fn room(meter: &Meter) -> usize {
    meter.0.call.stack_size.saturating_sub(meter.stack_used())
}

pub struct Fiber<'a> {
    /// Only its capacity is used. The items' type aligns it.
    block: Vec<u128>,
    stack_pointer: usize,
    /// The end of the saved locals, which is the start of the block until the fiber has paused.
    saved_end: usize,
    /// [`enter`] for the body's type, until the body has returned.
    enter: Option<unsafe fn(*mut ())>,
    body: *mut (),
    borrow: PhantomData<&'a mut ()>,
}

// SAFETY: the module has one thread.
unsafe impl Send for Fiber<'_> {}

/// The first function on a fiber. `body` must point to an `F`.
#[inline(never)]
unsafe fn enter<F: FnMut()>(body: *mut ()) {
    // SAFETY: the caller's promise.
    unsafe { (*body.cast::<F>())() }
}

impl<'a> Fiber<'a> {
    pub fn new<F: FnMut() + Send>(meter: &Meter, _room: usize, body: &'a mut F) -> Result<Self, Stop> {
        if FIBERS.load(Relaxed) >= MOST_FIBERS {
            return Err(meter.exceed(Limit::Processes));
        }
        let mut block = Vec::<u128>::new();
        block.try_reserve_exact(BLOCK / size_of::<u128>()).map_err(|_| meter.exceed(Limit::Memory))?;
        FIBERS.fetch_add(1, Relaxed);
        let start = block.as_mut_ptr().expose_provenance();
        Ok(Self {
            block,
            stack_pointer: start + BLOCK,
            saved_end: start,
            enter: Some(enter::<F>),
            body: std::ptr::from_mut(body).cast(),
            borrow: PhantomData,
        })
    }

    /// The address from which the fiber's stack use is measured.
    pub fn stack_base(&self) -> usize {
        self.block.as_ptr().addr() + BLOCK
    }

    pub fn is_finished(&self) -> bool {
        self.enter.is_none()
    }

    /// Runs the fiber until it has a request, or has finished.
    #[inline(never)]
    pub fn resume(&mut self) -> Option<Request> {
        let enter = self.enter?;
        assert!(!IS_RUNNING.swap(true, Relaxed), "fibers do not nest");
        SAVED[0].store(self.saved_end, Relaxed);
        SAVED[1].store(self.stack_base() - BLOCK / 2, Relaxed);
        // SAFETY: `body` is of the type that `enter` was made for, and still borrowed. The block is this
        // fiber's alone, and holds what it held when the fiber paused. This function reaches its own frame
        // through a local, not the stack pointer, and calls nothing but `enter` while that is swapped.
        unsafe {
            if self.saved_end != self.block.as_ptr().addr() {
                IS_REWINDING.store(true, Relaxed);
                start_rewind(&SAVED);
            }
            let own = swap_stack_pointer(self.stack_pointer);
            enter(self.body);
            self.stack_pointer = swap_stack_pointer(own);
            stop_unwind();
        }
        self.saved_end = SAVED[0].load(Relaxed);
        IS_RUNNING.store(false, Relaxed);
        let request = REQUEST.take();
        self.enter = self.enter.filter(|_| request.is_some());
        request
    }

    /// Gives up the stack of a finished fiber. The allocator reuses it, so there is no pool.
    pub fn release(&mut self, _used: usize) {
        self.block = Vec::new();
        FIBERS.fetch_sub(1, Relaxed);
    }
}

/// Pauses the current fiber, and has [`Fiber::resume`] return `request`.
pub fn suspend(request: Request) {
    assert!(IS_RUNNING.load(Relaxed), "only a fiber can wait");
    REQUEST.set(Some(request));
    turn_around();
}

/// Starts the unwinding. Rewinding ends by calling this again, and then it returns as if it had never left.
#[inline(never)]
fn turn_around() {
    // SAFETY: a fiber is running, and the build has rewritten every function between `enter` and this one.
    unsafe { if IS_REWINDING.swap(false, Relaxed) { stop_rewind() } else { start_unwind(&SAVED) } }
}
