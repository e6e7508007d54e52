//! One run of a module: its limits, and how it ends.

use std::fmt;

use hermitsh_kernel::{Charge, Error, Process, Result, Signal, Status, Stop};
use wasmtime::{ResourceLimiter, Store, Trap, UpdateDeadline};

use crate::compile::Code;
use crate::engine::{GUEST_STACK, Ticking};
use crate::guest::Guest;
use crate::library::Library;

/// The work counted for each epoch. It is more than the meter's quantum, so each epoch checks the clock.
const EPOCH_WORK: usize = 1 << 20;

/// The error that unwinds the guest, on `proc_exit` or at a limit.
#[derive(Debug)]
pub enum GuestExit {
    Exit(u32),
    Limit,
}

impl fmt::Display for GuestExit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for GuestExit {}

/// Charges a guest's memory and tables to the budget before they grow.
pub struct Footprint(pub Charge);

impl Footprint {
    fn grow(&mut self, from: usize, to: usize, most: Option<usize>, unit: usize) -> wasmtime::Result<bool> {
        if most.is_some_and(|most| to > most) {
            return Ok(false);
        }
        self.0
            .grow((to - from).saturating_mul(unit))
            .map_err(|Stop| wasmtime::Error::new(GuestExit::Limit))?;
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

pub async fn run(
    p: &mut Process,
    code: &Code,
    args: Vec<Vec<u8>>,
    library: Option<&Library>,
) -> Result<Status> {
    let engine = code.module().engine();
    let _stack = p.meter().charge_if_large(GUEST_STACK)?;
    let _ticking = Ticking::start(engine).map_err(Error::new)?;
    let shelf = library.map(|library| library.open(p)).transpose();
    let shelf = shelf.map_err(|errno| Error::about("its library", errno).with_status(126))?;
    // The store must own the process. A second handle would keep open the pipes that the guest closes.
    let placeholder = p.placeholder();
    let mut store = Store::new(engine, Guest::new(std::mem::replace(p, placeholder), args, shelf));
    store.limiter(|guest| &mut guest.footprint);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| {
        let meter = store.data().p.meter();
        if !meter.is_due(EPOCH_WORK) {
            return Ok(UpdateDeadline::Continue(1));
        }
        let meter = meter.clone();
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(async move { meter.tick(1).await })))
    });
    let outcome = start(&mut store, code).await;
    let guest = store.into_data();
    guest.databases.report(&guest.p);
    *p = guest.p;

    let Err(error) = outcome else { return Ok(Status::SUCCESS) };
    match (error.downcast_ref(), error.downcast_ref::<Trap>()) {
        (Some(GuestExit::Exit(status)), _) => Ok(Status(*status as u8)),
        (Some(GuestExit::Limit), _) => Err(Stop.into()),
        (None, Some(trap)) => Err(Error::new(trap.to_string()).with_status(128 + Signal::ABRT.number())),
        (None, None) => Err(Error::about("cannot run", format_args!("{error:#}")).with_status(126)),
    }
}

async fn start(store: &mut Store<Guest>, code: &Code) -> wasmtime::Result<()> {
    let instance = code.instantiate_async(&mut *store).await?;
    let main = instance.get_typed_func::<(), ()>(&mut *store, "_start")?;
    let cwd = instance.get_global(&mut *store, "__wasilibc_cwd").and_then(|cwd| cwd.get(&mut *store).i32());
    let entered = store.data_mut().enter(cwd.map(i32::cast_unsigned)).await;
    entered.map_err(|errno| wasmtime::Error::new(errno).context("the working directory"))?;
    main.call_async(store, ()).await
}
