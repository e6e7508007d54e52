//! Calls to the methods of a JavaScript object, which may answer at once or later.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use hermitsh::Errno;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// A JavaScript object whose methods Rust calls by name.
    #[derive(Clone)]
    pub type Port;
    #[wasm_bindgen(method)]
    fn call(this: &Port, method: &str, args: Vec<JsValue>) -> Reply;

    type Reply;
    #[wasm_bindgen(method, getter)]
    fn settled(this: &Reply) -> bool;
    #[wasm_bindgen(method, getter)]
    fn value(this: &Reply) -> JsValue;
    #[wasm_bindgen(method, getter)]
    fn code(this: &Reply) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn message(this: &Reply) -> Option<String>;
    #[wasm_bindgen(method)]
    fn notify(this: &Reply, wakeup: Wakeup);
    #[wasm_bindgen(method)]
    fn abandon(this: &Reply);
}

/// The waker of the task that waits for a reply, in a form that JavaScript can hold.
#[wasm_bindgen]
pub struct Wakeup(Waker);

#[wasm_bindgen]
impl Wakeup {
    /// Says that the reply has settled.
    pub fn wake(self) {
        self.0.wake();
    }
}

/// A future for a method's result. Dropping it tells JavaScript that the result is no longer wanted.
pub struct Asked(Reply);

impl Port {
    pub fn ask(&self, method: &str, args: impl Into<Vec<JsValue>>) -> Asked {
        Asked(self.call(method, args.into()))
    }

    /// What a method returns at once. It is `undefined` if the method throws or gives a promise.
    pub fn ask_now(&self, method: &str, args: impl Into<Vec<JsValue>>) -> JsValue {
        self.ask(method, args).0.value()
    }
}

impl Future for Asked {
    type Output = io::Result<JsValue>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let reply = &self.0;
        if !reply.settled() {
            reply.notify(Wakeup(cx.waker().clone()));
            return Poll::Pending;
        }
        let Some(message) = reply.message() else { return Poll::Ready(Ok(reply.value())) };
        let code = reply.code().unwrap_or_default();
        let kind = match code.as_str() {
            "ECONNREFUSED" => io::ErrorKind::ConnectionRefused,
            "ETIMEDOUT" => io::ErrorKind::TimedOut,
            _ => io::ErrorKind::Other,
        };
        Poll::Ready(Err(Errno::from_name(&code).map_or_else(|| io::Error::new(kind, message), Into::into)))
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        self.0.abandon();
    }
}
