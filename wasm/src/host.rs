//! The clock, timers and randomness of a JavaScript runtime.

use std::cell::Cell;
use std::time::Duration;

use hermitsh::{BoxFuture, Host, Timestamp};
use wasm_bindgen::prelude::*;

use crate::port::{Asked, Port};
use crate::value::timestamp;

#[wasm_bindgen]
extern "C" {
    /// The runtime's synchronous services: clocks, randomness and the size of its stack.
    #[derive(Clone)]
    pub type Clock;
    #[wasm_bindgen(method)]
    fn now(this: &Clock) -> f64;
    #[wasm_bindgen(method)]
    fn monotonic(this: &Clock) -> f64;
    #[wasm_bindgen(method)]
    fn random(this: &Clock, bytes: &mut [u8]);
    #[wasm_bindgen(method, getter)]
    fn stack(this: &Clock) -> usize;
    #[wasm_bindgen(method, js_name = hasSpareStack)]
    fn has_spare_stack(this: &Clock, used: usize) -> bool;
}

#[derive(Clone)]
pub struct JsHost {
    pub clock: Clock,
    pub timers: Port,
}

fn wait(timer: Asked) -> BoxFuture<'static, ()> {
    Box::pin(async { drop(timer.await) })
}

impl Host for JsHost {
    fn now(&self) -> Timestamp {
        crate::heap::keep_ahead();
        thread_local! {
            /// The latest reading of the clock, and how often it has repeated.
            static LATEST: Cell<(f64, u32)> = const { Cell::new((0.0, 0)) };
        }
        // The clock counts milliseconds. A nanosecond for each repeat keeps files in the order that they were written.
        let (millis, (latest, repeats)) = (self.clock.now(), LATEST.get());
        let repeats = if millis == latest { (repeats + 1).min(999_999) } else { 0 };
        LATEST.set((millis, repeats));
        let time = timestamp(millis);
        Timestamp { nanos: (time.nanos + repeats).min(999_999_999), ..time }
    }

    fn monotonic(&self) -> Duration {
        crate::heap::keep_ahead();
        Duration::from_nanos((self.clock.monotonic() * 1e6) as u64)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        wait(self.timers.ask("sleep", [(duration.as_secs_f64() * 1e3).into()]))
    }

    fn random(&self, bytes: &mut [u8]) {
        // The most that `getRandomValues` gives at once.
        bytes.chunks_mut(65_536).for_each(|chunk| self.clock.random(chunk));
    }

    fn yield_now(&self) -> BoxFuture<'static, ()> {
        wait(self.timers.ask("turn", []))
    }

    fn time_slice(&self) -> Duration {
        Duration::from_millis(4)
    }

    fn stack_size(&self) -> usize {
        self.clock.stack()
    }

    fn has_spare_stack(&self, used: usize) -> bool {
        self.clock.has_spare_stack(used)
    }
}
