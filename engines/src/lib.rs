//! Pure engines over bytes that the shell and the tools share.
//!
//! Nothing here does I/O. An engine whose work a script controls takes a [`Fuel`].

mod class;
pub mod escape;
mod fuel;
pub mod glob;
pub mod merge;
pub mod mode;
pub mod printf;
pub mod quote;
pub mod regex;
pub mod time;

pub use fuel::{Fuel, Lease, Stop, Unmetered};
