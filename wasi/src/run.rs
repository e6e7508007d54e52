//! One run of a module: its limits, and how it ends.
#![allow(clippy::disallowed_types)]

use std::fs::File;
use std::sync::Arc;

use futures_lite::future::{or, yield_now};
use hermitsh_kernel::{Charge, Error, Metering, Process, Result, Signal, Status, Stop};
use wasmtime::{InstancePre, ResourceLimiter, SharedMemory, Store, Trap, UpdateDeadline};

use crate::bytecode::Compiler;
use crate::compile::Code;
use crate::engine::{GUEST_STACK, Ticking};
use crate::guest::Guest;
use crate::library::{Library, OpenLibrary};
use crate::link::{Context, Departing};
use crate::program::{Departure, Program, Thread};
use crate::threaded;

/// The work counted for each epoch. It is more than the meter's quantum, so each epoch checks the clock.
const EPOCH_WORK: usize = 1 << 20;

/// A run's part in the cache of bytecode.
pub enum Role {
    Apart,
    /// It may ask for bytecode.
    Compiling(Box<Compiler>),
    /// It answers one request.
    Sealed,
}

impl Role {
    pub fn is_sealed(&self) -> bool {
        matches!(self, Self::Sealed)
    }
}

/// Charges a thread's stack to the budget, and its instance's memory and tables before they grow.
pub struct Footprint(Charge);

impl Footprint {
    fn grow(&mut self, from: usize, to: usize, most: Option<usize>, unit: usize) -> wasmtime::Result<bool> {
        if most.is_some_and(|most| to > most) {
            return Ok(false);
        }
        self.0.grow((to - from).saturating_mul(unit)).map_err(|Stop| wasmtime::Error::new(Departing))?;
        Ok(true)
    }
}

impl ResourceLimiter for Footprint {
    fn memory_growing(&mut self, from: usize, to: usize, most: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, most, 1)
    }

    fn table_growing(&mut self, from: usize, to: usize, most: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, most, size_of::<usize>())
    }
}

/// Makes the store for one thread.
pub fn store(code: &Code, thread: Thread, shared: Option<SharedMemory>) -> wasmtime::Result<Store<Context>> {
    let mut footprint = Footprint(thread.p().meter().charge());
    // The installed Python lets its other threads recurse a third as deeply as the main one.
    footprint.grow(0, GUEST_STACK / if thread.is_main { 1 } else { 3 }, None, 1)?;
    let mut store = Store::new(code.module.engine(), Context { thread, footprint, shared, own: None });
    store.limiter(|context| &mut context.footprint);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        let program = &store.data().thread.program;
        let meter = program.p.meter();
        if meter.is_due(EPOCH_WORK) {
            let meter = meter.clone();
            return Ok(UpdateDeadline::YieldCustom(1, Box::pin(async move { meter.tick(1).await })));
        }
        let state = program.state();
        let others_wait = state.others() > 0 || state.alarm.is_some();
        Ok(if others_wait {
            UpdateDeadline::YieldCustom(1, Box::pin(yield_now()))
        } else {
            UpdateDeadline::Continue(1)
        })
    });
    Ok(store)
}

/// Says why a thread stopped, given how its entry function ended. `returned` is what returning means.
pub fn departure(
    store: &mut Store<Context>,
    outcome: wasmtime::Result<()>,
    returned: Departure,
) -> wasmtime::Result<Departure> {
    outcome.map(|()| returned).or_else(|error| store.data_mut().thread.departure.take().ok_or(error))
}

async fn run_alone(
    code: &Code,
    linked: &InstancePre<Context>,
    program: &Arc<Program>,
) -> wasmtime::Result<Departure> {
    let mut store = store(code, Thread::new(program, true), None)?;
    let outcome = async {
        let instance = linked.instantiate_async(&mut store).await?;
        let main = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
        if !code.is_posix {
            let cwd =
                instance.get_global(&mut store, "__wasilibc_cwd").and_then(|cwd| cwd.get(&mut store).i32());
            let entered = program.guest.lock().await.enter(cwd.map(i32::cast_unsigned)).await;
            entered.map_err(|errno| wasmtime::Error::new(errno).context("the working directory"))?;
        }
        main.call_async(&mut store, ()).await
    };
    let outcome = outcome.await;
    departure(&mut store, outcome, Departure::Exit(0))
}

/// Runs a module as the process `p`. A threaded one starts from `image`, if that is given.
pub async fn run(
    p: &mut Process,
    code: &Code,
    args: Vec<Vec<u8>>,
    library: Option<&Library>,
    mut image: Option<&File>,
    role: Role,
) -> Result<Status> {
    let ticking = Ticking::start().map_err(Error::new)?;
    let shelf = (code.is_posix || library.is_some()).then(|| OpenLibrary::new(p, library)).transpose();
    let shelf = shelf.map_err(|errno| Error::about("its library", errno).with_status(126))?;
    // The guest must own the process. A second handle would keep open the pipes that it closes.
    let placeholder = p.placeholder();
    let program =
        Program::new(Guest::new(std::mem::replace(p, placeholder), args, shelf, code.is_posix), role);
    let running = async {
        loop {
            let outcome = match &code.linked {
                Some(linked) => run_alone(code, linked, &program).await,
                None => threaded::run(code, &program, image).await,
            };
            if !matches!(outcome, Ok(Departure::Restart)) || image.take().is_none() {
                return outcome;
            }
        }
    };
    let usage = program.guest.lock().await.usage.clone();
    let outcome =
        usage.count(&program.p, or(running, or(program.send_signals(), program.relays.run()))).await;
    *p = program.guest.lock().await.take_process();
    drop((program, ticking));

    match outcome {
        Ok(Departure::Exit(status)) => Ok(Status(status as u8)),
        Ok(Departure::Thread | Departure::Restart) => {
            Err(Error::new("its main thread ended").with_status(126))
        }
        Ok(Departure::Exec(command)) => {
            p.meter().descend()?;
            Ok(Box::pin(p.exec(command)).await)
        }
        Ok(Departure::Limit) => Err(Stop.into()),
        Err(error) if error.is::<Departing>() => Err(Stop.into()),
        Err(error) => match error.downcast_ref::<Trap>() {
            Some(trap) => Err(Error::new(trap.to_string()).with_status(128 + Signal::ABRT.number())),
            None => Err(Error::about("cannot run", format_args!("{error:#}")).with_status(126)),
        },
    }
}
