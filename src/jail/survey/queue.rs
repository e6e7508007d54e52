//! Tasks that give rise to more tasks, shared between threads.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, PoisonError};

use hermitsh_kernel::lock;

/// Each thread keeps the tasks that it makes, and gives half of them up when another thread has none.
pub struct Queue<T> {
    state: Mutex<State<T>>,
    has_news: Condvar,
    is_wanted: AtomicBool,
}

struct State<T> {
    spare: Vec<T>,
    /// How many threads have tasks of their own.
    busy: usize,
}

/// Counts a thread as busy until it is dropped, even by an error or a panic.
struct Turn<'a, T>(&'a Queue<T>);

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        lock(&self.0.state).busy -= 1;
        self.0.has_news.notify_all();
    }
}

impl<T> Queue<T> {
    pub fn new(first: T) -> Self {
        let state = Mutex::new(State { spare: vec![first], busy: 0 });
        Self { state, has_news: Condvar::new(), is_wanted: AtomicBool::new(false) }
    }

    /// Runs tasks until no thread has any left, or one of this thread's fails. `run` adds new tasks to its list.
    pub fn work(&self, run: &mut dyn FnMut(T, &mut Vec<T>) -> io::Result<()>) -> io::Result<()> {
        while let Some((_turn, mut own)) = self.take() {
            while let Some(task) = own.pop() {
                run(task, &mut own)?;
                if own.len() > 1 && self.is_wanted.load(Relaxed) {
                    let mut state = lock(&self.state);
                    self.is_wanted.store(false, Relaxed);
                    state.spare.extend(own.drain(..own.len() / 2));
                    self.has_news.notify_all();
                }
            }
        }
        Ok(())
    }

    fn take(&self) -> Option<(Turn<'_, T>, Vec<T>)> {
        let mut state = lock(&self.state);
        while state.spare.is_empty() {
            if state.busy == 0 {
                return None;
            }
            self.is_wanted.store(true, Relaxed);
            state = self.has_news.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state.busy += 1;
        Some((Turn(self), std::mem::take(&mut state.spare)))
    }
}
