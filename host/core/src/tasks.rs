//! Threads that fail together.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, error};
use crate::logging::in_current_span;

/// How often a thread that waits looks at its [`CancelToken`].
pub const POLL: Duration = Duration::from_millis(50);

pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// How many threads to give work that mostly waits for storage.
pub fn waiters() -> usize {
    cores().max(8)
}

/// Ends a command's work early, and keeps the first reason: those that follow are only its consequences.
#[derive(Debug, Clone, Default)]
pub struct CancelToken {
    reason: Arc<OnceLock<Error>>,
    parent: Option<Arc<CancelToken>>,
}

impl CancelToken {
    /// One for a part of the work, which can end alone.
    pub fn child(&self) -> Self {
        Self { reason: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    pub fn raise(&self, reason: Error) {
        self.reason.get_or_init(|| reason);
    }

    pub fn check(&self) -> Result<()> {
        self.parent.iter().try_for_each(|parent| parent.check())?;
        self.reason.get().map_or(Ok(()), |reason| Err(reason.clone()))
    }

    pub fn sleep(&self, time: Duration) -> Result<()> {
        let started = Instant::now();
        while let Some(left) = time.checked_sub(started.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(POLL));
        }
        self.check()
    }

    /// Runs `work`, raising its error or panic.
    pub fn guard(&self, work: impl FnOnce() -> Result<()>) {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(())) => {}
            Ok(Err(reason)) => self.raise(reason),
            Err(_) => self.raise(error!("stopped by a fault in rowferry itself; please report the message above")),
        }
    }

    /// Runs `work` on each item, each on a thread of its own, and waits for all of them.
    pub fn each<T: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            for item in items {
                scope.spawn(in_current_span(|| self.guard(|| work(item))));
            }
        });
        self.check()
    }

    /// Hands out the numbers below `count`, in order, to a few threads. Each keeps a `state`.
    pub fn distribute<S: Default>(
        &self,
        threads: usize,
        count: usize,
        work: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        self.each(0..threads.min(count), |_| {
            let mut state = S::default();
            let mut mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&n| n < count);
            mine.try_for_each(|number| self.check().and_then(|()| work(&mut state, number)))
        })
    }

    /// Like [`distribute`](Self::distribute), but over items, and with the results in their order.
    pub fn map<'a, S: Default, T: Sync, R: Send>(
        &self,
        threads: usize,
        items: &'a [T],
        work: impl Fn(&mut S, &'a T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let results = Mutex::new(Vec::from_iter(items.iter().map(|_| None)));
        self.distribute(threads, items.len(), |state, index| {
            work(state, &items[index]).map(|result| lock(&results)[index] = Some(result))
        })?;
        Ok(std::mem::take(&mut *lock(&results)).into_iter().flatten().collect())
    }
}

/// Locks a mutex even if a thread panicked with it. That has raised the [`CancelToken`], and the others
/// need the lock only to wind down.
pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
