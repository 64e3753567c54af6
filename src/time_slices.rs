//! A crowd of long evaluations takes turns on the processor.
//!
//! The kernel may stop a thread while it holds a lock, of the dictionary or of the process's memory map, and resume it only
//! after every other busy thread. The reactor would wait for all of them. So only a few evaluate at a time, and the rest
//! sleep at points where they hold no such lock.

use std::cell::Cell;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, FairMutex, Mutex};

const SLICE: Duration = Duration::from_millis(4);
/// A thread that has not come back after this long may be waiting for something, so it no longer keeps another out.
const OVERDUE: Duration = Duration::from_millis(100);

/// Held by the thread that is next. Those after it wait for this lock, in order.
static LINE: FairMutex<()> = FairMutex::new(());
/// When each of the current slices began.
static RUNNING: Mutex<Vec<Instant>> = Mutex::new(Vec::new());
static ENDED: Condvar = Condvar::new();

thread_local! {
    /// How many slices may run at once, if this thread takes part.
    static AT_ONCE: Cell<Option<usize>> = const { Cell::new(None) };
    static BEGUN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Makes this thread take turns from now on, with so many at a time.
pub(crate) fn take_part(at_once: usize) {
    AT_ONCE.set(Some(at_once));
}

/// Waits for a slice, unless this thread has one or takes no part.
pub(crate) fn renew(now: Instant) {
    let Some(at_once) = AT_ONCE.get().filter(|_| BEGUN.get().is_none_or(|begun| now > begun + SLICE)) else { return };
    end();
    let (_next, mut running) = (LINE.lock(), RUNNING.lock());
    loop {
        running.retain(|begun| begun.elapsed() < OVERDUE);
        let Some(&oldest) = running.first().filter(|_| running.len() >= at_once) else { break };
        ENDED.wait_until(&mut running, oldest + OVERDUE);
    }
    running.push(Instant::now());
    BEGUN.set(running.last().copied());
}

/// Gives up what is left of this thread's slice. Call it before a wait.
pub(crate) fn end() {
    if let Some(own) = BEGUN.take() {
        RUNNING.lock().retain(|&begun| begun != own);
        ENDED.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn threads_wait_for_a_slice_until_the_one_that_has_it_ends_or_is_overdue() {
        take_part(1);
        renew(Instant::now());
        let (begun, finished) = (BEGUN.get().unwrap(), &AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(move || {
                    take_part(1);
                    renew(Instant::now());
                    assert!(begun.elapsed() >= OVERDUE);
                    end();
                    finished.fetch_add(1, SeqCst);
                });
            }
        });
        assert_eq!(finished.load(SeqCst), 4);
    }
}
