//! Runs a program that has threads: an instance of the module for each, all over one memory, taking turns.
//!
//! A turn ends when the thread waits, or at an epoch. The module keeps its thread-local variables in one section, and
//! each thread's copy is swapped in for its turn. So the code needs no atomic instructions.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::AcqRel};
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Wake, Waker};

use hermitsh_kernel::{BoxFuture, Stop, lock};
use wasmtime::{Error, Instance, InstancePre, MemoryType, SharedMemory, Store, Val};

use crate::abi::PAGE;
use crate::compile::Code;
use crate::linear::map_image;
use crate::link::{Context, Departing};
use crate::memory::Memory;
use crate::program::{Departure, Launch, Program, Thread};
use crate::run::{departure, store};

/// What the linker's start function leaves in the last word of the data once it has filled the memory. With 1 there,
/// a new instance would wait for ever, and no limit could end that.
const FILLED: u32 = 2;

/// The threads that can run, in the order that they were woken. The main one is not among them: it is polled whenever
/// the process is, since a signal wakes only the process.
#[derive(Default)]
struct RunQueue {
    ids: VecDeque<u64>,
    process: Option<Waker>,
}

/// A thread's waker. Waking it puts the thread on the queue, unless it is already there.
struct Turn {
    id: u64,
    is_queued: AtomicBool,
    queue: Arc<Mutex<RunQueue>>,
}

impl Wake for Turn {
    fn wake(self: Arc<Self>) {
        if !self.is_queued.swap(true, AcqRel) {
            let mut queue = lock(&self.queue);
            queue.ids.push_back(self.id);
            queue.process.iter().for_each(Waker::wake_by_ref);
        }
    }
}

/// A thread other than the main one.
struct Other<'a> {
    future: BoxFuture<'a, wasmtime::Result<Departure>>,
    /// Its thread-local variables, between its turns.
    locals: Vec<u8>,
    turn: Arc<Turn>,
}

/// The id of the thread that runs signal handlers. There is at most one.
const HANDLER: u64 = 0;

/// What is needed to start more threads.
struct Factory<'a> {
    code: &'a Code,
    program: &'a Arc<Program>,
    linked: InstancePre<Context>,
    memory: SharedMemory,
    /// The address and size of the thread-local variables.
    locals: (u32, usize),
    data_end: u32,
    queue: Arc<Mutex<RunQueue>>,
}

fn new_memory(code: &Code, program: &Program, image: Option<&File>) -> wasmtime::Result<SharedMemory> {
    let wanted = code.module.imports().find_map(|import| import.ty().memory().cloned());
    let wanted = wanted.ok_or_else(|| Error::msg("it imports no memory"))?;
    let unreadable = |error: std::io::Error| Error::msg(format!("cannot read its image: {}", error.kind()));
    let saved = image.map(File::metadata).transpose().map_err(unreadable)?.map(|found| found.len() as usize);
    let pages = (wanted.minimum() as usize).max(saved.unwrap_or(0).div_ceil(PAGE));
    let most = wanted.maximum().unwrap_or_default() as u32;
    if saved.is_some_and(|size| size != pages * PAGE) || pages > most as usize {
        return Err(Error::msg("its image is damaged"));
    }
    let mut charge = program.p.meter().charge();
    program.state().shared_memory = None;
    charge.set(pages * PAGE).map_err(|Stop| Error::new(Departing))?;
    program.state().shared_memory = Some(charge);
    let memory = SharedMemory::new(code.module.engine(), MemoryType::shared(pages as u32, most))?;
    if let Some(image) = image {
        map_image(&memory, image, pages * PAGE).map_err(unreadable)?;
    }
    Ok(memory)
}

fn address(store: &mut Store<Context>, instance: &Instance, name: &str) -> wasmtime::Result<u32> {
    let value = instance.get_global(&mut *store, name).and_then(|global| global.get(store).i32());
    value.map(i32::cast_unsigned).ok_or_else(|| Error::msg(format!("it does not export {name}")))
}

impl Factory<'_> {
    async fn run_other(&self, Launch { stack, argument }: Launch) -> wasmtime::Result<Departure> {
        let mut store = store(self.code, Thread::new(self.program, false), Some(self.memory.clone()))?;
        if Memory(&mut self.memory.clone()).get_u32(self.data_end.wrapping_sub(4)) != Ok(FILLED) {
            return Err(Error::msg("its memory is damaged"));
        }
        // A new deadline, so that no other thread has a turn between that check and the start function's.
        store.set_epoch_deadline(u32::MAX.into());
        let instance = self.linked.instantiate_async(&mut store).await?;
        store.set_epoch_deadline(1);
        let pointer = instance.get_global(&mut store, "__stack_pointer");
        pointer
            .ok_or_else(|| Error::msg("it has no stack"))?
            .set(&mut store, Val::I32(stack.cast_signed()))?;
        let entry = instance.get_typed_func::<u32, ()>(&mut store, "run_thread")?;
        let outcome = entry.call_async(&mut store, argument).await;
        departure(&mut store, outcome, Departure::Thread)
    }

    fn launch(&self, id: u64, launch: Launch) -> (u64, Other<'_>) {
        let turn = Arc::new(Turn { id, is_queued: false.into(), queue: self.queue.clone() });
        turn.clone().wake();
        (id, Other { future: Box::pin(self.run_other(launch)), locals: vec![0; self.locals.1], turn })
    }

    fn give_turn(&self, other: &mut Other) -> Poll<wasmtime::Result<Departure>> {
        other.turn.is_queued.swap(false, AcqRel);
        self.swap(&mut other.locals);
        let poll = other.future.as_mut().poll(&mut task::Context::from_waker(&other.turn.clone().into()));
        self.swap(&mut other.locals);
        poll
    }

    /// Exchanges the thread-local variables in the memory with `locals`.
    fn swap(&self, locals: &mut Vec<u8>) {
        let mut memory = self.memory.clone();
        let mut memory = Memory(&mut memory);
        if let Ok(present) = memory.get(self.locals.0, self.locals.1) {
            let _ = memory.put(self.locals.0, &std::mem::replace(locals, present));
        }
    }
}

pub async fn run(code: &Code, program: &Arc<Program>, image: Option<&File>) -> wasmtime::Result<Departure> {
    let memory = new_memory(code, program, image)?;
    let mut store = store(code, Thread::new(program, true), Some(memory.clone()))?;
    let mut linker = code.threads.linker().map_err(Error::msg)?.clone();
    let linked = linker.define(&store, "env", "memory", memory.clone())?.instantiate_pre(&code.module)?;
    let instance = linked.instantiate_async(&mut store).await?;
    let start = address(&mut store, &instance, "__start_per_thread")?;
    let locals = (start, address(&mut store, &instance, "__stop_per_thread")?.saturating_sub(start) as usize);
    let data_end = address(&mut store, &instance, "__data_end")?;
    let factory = Factory { code, program, linked, memory, locals, data_end, queue: Arc::default() };

    let entry = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
    let mut main = pin!(async {
        let outcome = entry.call_async(&mut store, ()).await;
        departure(&mut store, outcome, Departure::Exit(0))
    });
    let (mut others, mut last_id) = (BTreeMap::new(), HANDLER);
    poll_fn(|cx| {
        lock(&factory.queue).process = Some(cx.waker().clone());
        if let Poll::Ready(outcome) = main.as_mut().poll(cx) {
            return Poll::Ready(outcome);
        }
        // A signal that is still pending has found the main thread busy.
        let stack = program.state().handler_stack;
        if stack != 0 && program.p.pending_signal().is_some() && !others.contains_key(&HANDLER) {
            others.extend([factory.launch(HANDLER, Launch { stack, argument: 0 })]);
        }
        // A thread that is woken during this round waits for the next, which its waking has asked for.
        let round = std::mem::take(&mut lock(&factory.queue).ids);
        for id in round {
            match others.get_mut(&id).map(|other| factory.give_turn(other)) {
                None | Some(Poll::Pending) => {}
                Some(Poll::Ready(Ok(Departure::Thread))) => drop(others.remove(&id)),
                Some(Poll::Ready(outcome)) => return Poll::Ready(outcome),
            }
        }
        let mut state = program.state();
        for launch in state.launches.drain(..) {
            last_id += 1;
            others.extend([factory.launch(last_id, launch)]);
        }
        state.started = others.len();
        Poll::Pending
    })
    .await
}
