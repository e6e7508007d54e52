//! The embedder's chance to see and change each simple command before it runs.

use std::ops::ControlFlow;
use std::sync::Mutex;

use hermitsh_kernel::lock;

type Callback = Box<dyn FnMut(&mut Vec<Vec<u8>>) -> ControlFlow<()> + Send>;

/// A callback that a shell and its subshells give the expanded words of each simple command, until it breaks.
pub struct CommandHook(Mutex<Option<Callback>>);

impl CommandHook {
    /// Wraps a callback, which may change the words.
    pub fn new(callback: impl FnMut(&mut Vec<Vec<u8>>) -> ControlFlow<()> + Send + 'static) -> Self {
        Self(Mutex::new(Some(Box::new(callback))))
    }

    /// Gives the callback a command's words. Returns whether it wants to see further commands.
    pub(crate) fn call(&self, words: &mut Vec<Vec<u8>>) -> bool {
        let mut callback = lock(&self.0);
        callback.take_if(|callback| callback(words).is_break());
        callback.is_some()
    }
}
