//! A channel that is bounded by the size of its items, and emptied in one go.

use std::sync::{Condvar, Mutex, MutexGuard};

pub(super) struct Queue<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    capacity: usize,
}

struct State<T> {
    items: Vec<T>,
    size: usize,
    closed: bool,
}

/// The other side has gone.
pub(super) struct Closed;

/// Closes the queue when dropped, so that neither side waits for one that has returned or panicked.
pub(super) struct Closer<'a, T>(&'a Queue<T>);

impl<T> Queue<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            state: Mutex::new(State { items: Vec::new(), size: 0, closed: false }),
            changed: Condvar::new(),
            capacity,
        }
    }

    pub fn closer(&self) -> Closer<'_, T> {
        Closer(self)
    }

    /// Waits for room.
    pub fn push(&self, item: T, size: usize) -> Result<(), Closed> {
        let mut state = self.when(|state| state.closed || state.size < self.capacity);
        if state.closed {
            return Err(Closed);
        }
        state.items.push(item);
        state.size += size;
        self.changed.notify_all();
        Ok(())
    }

    /// Waits for at least one item. `None` once the queue is closed and empty.
    pub fn take_all(&self) -> Option<Vec<T>> {
        let mut state = self.when(|state| state.closed || !state.items.is_empty());
        state.size = 0;
        self.changed.notify_all();
        Some(std::mem::take(&mut state.items)).filter(|items| !items.is_empty())
    }

    fn when(&self, ready: impl Fn(&State<T>) -> bool) -> MutexGuard<'_, State<T>> {
        const NO_PANIC: &str = "nothing panics while it holds the lock";
        self.changed.wait_while(self.state.lock().expect(NO_PANIC), |state| !ready(state)).expect(NO_PANIC)
    }
}

impl<T> Drop for Closer<'_, T> {
    fn drop(&mut self) {
        self.0.when(|_| true).closed = true;
        self.0.changed.notify_all();
    }
}
