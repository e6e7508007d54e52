//! A future that JavaScript polls.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use hermitsh::Cancel;
use js_sys::Function;
use wasm_bindgen::prelude::*;

use crate::value::outcome;

/// A future that JavaScript polls. Freeing it cancels the work.
#[wasm_bindgen]
pub struct Task {
    future: Pin<Box<dyn Future<Output = JsValue>>>,
    waker: Option<Waker>,
    cancel: Option<Cancel>,
}

struct Callback(Function);

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        // It only queues a microtask.
        let _ = self.0.call0(&JsValue::UNDEFINED);
    }
}

impl Task {
    pub fn new<T: Into<JsValue>>(future: impl Future<Output = io::Result<T>> + 'static) -> Self {
        Self { future: Box::pin(async { outcome(future.await) }), waker: None, cancel: None }
    }

    pub fn cancelled_by(self, cancel: Option<Cancel>) -> Self {
        Self { cancel, ..self }
    }
}

#[wasm_bindgen]
impl Task {
    /// Polls the task. Returns its outcome, or `undefined` if it is pending. In that case the `wake` given to the first
    /// poll is called when it should be polled again.
    pub fn poll(&mut self, wake: Function) -> JsValue {
        let waker = self.waker.get_or_insert_with(|| Arc::new(Callback(wake)).into());
        match self.future.as_mut().poll(&mut Context::from_waker(waker)) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => JsValue::UNDEFINED,
        }
    }

    /// Cancels a call, which then ends soon and keeps its output so far.
    pub fn cancel(&self) {
        self.cancel.iter().for_each(Cancel::cancel);
    }
}
