//! Fibers on an operating system, where corosensei switches the stacks.
//!
//! A stack is reserved address space with a guard page, and takes memory only as it is used. Making one costs
//! as much as a short run of jq, so those that were hardly used are kept for the next fiber.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Mutex;

use corosensei::Coroutine;
use corosensei::stack::{DefaultStack, Stack};

use super::Request;
use crate::{Limit, Meter, Stop, lock};

/// The sizes that a stack's room comes in. Few sizes let sandboxes with different limits share the pool.
const ROOMS: &[usize] =
    if usize::BITS < 64 { &[1 << 20, 8 << 20] } else { &[1 << 20, 8 << 20, 64 << 20, 512 << 20] };
/// What a stack has beyond its room, for code that does not check its depth.
const SPARE: usize = 1 << 20;
/// How many stacks the pool keeps, and how much of one may have been used.
const POOL_SIZE: usize = 16;
const POOL_MOST_USED: usize = 256 * 1024;

/// Idle stacks, each with its room.
static POOL: Mutex<Vec<(usize, DefaultStack)>> = Mutex::new(Vec::new());

type Yielder = corosensei::Yielder<(), Request>;

thread_local! {
    /// The yielder that suspends the fiber running on this thread, if one is running.
    static CURRENT: Cell<Option<NonNull<Yielder>>> = const { Cell::new(None) };
}

#[inline(never)]
fn replace_current(yielder: Option<NonNull<Yielder>>) -> Option<NonNull<Yielder>> {
    CURRENT.replace(yielder)
}

/// A guard that clears [`CURRENT`] when a fiber ends, even by a panic.
struct ClearCurrent;

impl Drop for ClearCurrent {
    fn drop(&mut self) {
        replace_current(None);
    }
}

/// How much stack a fiber may use: the largest size that is within a quarter of the memory limit.
pub fn room(meter: &Meter) -> usize {
    let call = &meter.0.call;
    ROOMS.iter().copied().filter(|&room| room <= call.limits.memory / 4).fold(call.stack_size, usize::max)
}

pub struct Fiber<'a> {
    coroutine: Option<Coroutine<(), Request, ()>>,
    stack_base: usize,
    room: usize,
    body: PhantomData<&'a mut ()>,
}

// SAFETY: the body is `Send`, and so is each request. Any other value on the stack, such as an `Rc`, was made
// there and moves with the whole stack. What is left is thread-locals, for which the parent module has a rule.
unsafe impl Send for Fiber<'_> {}

impl<'a> Fiber<'a> {
    pub fn new(meter: &Meter, room: usize, body: &'a mut (impl FnMut() + Send)) -> Result<Self, Stop> {
        let mut pool = lock(&POOL);
        let idle = pool.iter().rposition(|(size, _)| *size == room).map(|at| pool.remove(at).1);
        drop(pool);
        let stack = idle.map_or_else(|| DefaultStack::new(room + SPARE), Ok);
        let stack = stack.map_err(|_| meter.exceed(Limit::Memory))?;
        let stack_base = stack.base().get();
        let enter = move |yielder: &Yielder, ()| {
            let _guard = ClearCurrent;
            replace_current(Some(yielder.into()));
            body();
        };
        // SAFETY: the coroutine is resumed only through `self`, which cannot outlive the borrow of `body`.
        let coroutine = unsafe { Coroutine::with_stack_unchecked(stack, enter) };
        Ok(Self { coroutine: Some(coroutine), stack_base, room, body: PhantomData })
    }

    /// The address from which the fiber's stack use is measured.
    pub fn stack_base(&self) -> usize {
        self.stack_base
    }

    pub fn is_finished(&self) -> bool {
        self.coroutine.as_ref().is_none_or(Coroutine::done)
    }

    /// Runs the fiber until it has a request, or has finished. A panic on the fiber propagates from here.
    pub fn resume(&mut self) -> Option<Request> {
        self.coroutine.as_mut()?.resume(()).as_yield()
    }

    /// Gives up the stack of a finished fiber, which used at most `used` bytes of it.
    pub fn release(&mut self, used: usize) {
        if let Some(coroutine) = self.coroutine.take().filter(|_| used <= POOL_MOST_USED) {
            let mut pool = lock(&POOL);
            if pool.len() == POOL_SIZE {
                pool.remove(0);
            }
            pool.push((self.room, coroutine.into_stack()));
        }
    }
}

/// Pauses the current fiber, and has [`Fiber::resume`] return `request`.
pub fn suspend(request: Request) {
    let yielder = replace_current(None).expect("only a fiber can wait");
    // SAFETY: `CURRENT` is set only while its fiber runs, and the yielder lives at the base of that fiber's stack.
    unsafe { yielder.as_ref() }.suspend(request);
    replace_current(Some(yielder));
}
