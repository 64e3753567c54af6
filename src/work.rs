//! The one rule for leaving the reactor: work of more than about a millisecond runs on another thread.
//!
//! Callers say how large their input is, and never decide themselves where it runs.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, mpsc};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};
use tokio::sync::Semaphore;

use crate::{Error, Result, time_slices};

/// About how long a piece of work takes, in steps. A step is about one probe of an index, or a tenth of a microsecond.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Size(usize);

impl Size {
    /// About what it takes to serve one small request.
    const TINY: Self = Self(256);
    /// The most that runs on the reactor.
    const BRIEF: Self = Self(8192);
    /// Work that may wait for a disk or a peer, or whose input is not known yet.
    pub(crate) const UNKNOWN: Self = Self(usize::MAX);
    /// What it takes to file, compare or encode one quad or row.
    pub(crate) const STEPS_AN_ITEM: usize = 8;

    /// Work whose steps have been estimated.
    pub(crate) fn steps(steps: usize) -> Self {
        Self(steps)
    }

    /// Parsing this many bytes of SPARQL or RDF.
    pub(crate) fn text(bytes: usize) -> Self {
        Self(bytes)
    }

    /// Encoding or decoding this many bytes.
    pub(crate) fn bytes(bytes: usize) -> Self {
        Self(bytes / 16)
    }

    /// One pass over this many quads or rows.
    pub(crate) fn items(items: usize) -> Self {
        Self(items.saturating_mul(Self::STEPS_AN_ITEM))
    }

    /// Whether it may run on a thread that others wait on.
    pub(crate) fn is_brief(self) -> bool {
        self <= Self::BRIEF
    }
}

static BACKGROUND_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Whether so much long work has begun lately that more is likely to be on its way.
pub(crate) fn is_crowded() -> bool {
    BACKGROUND_THREADS.load(Ordering::Relaxed) >= 16
}

/// Turns a panic into the failure of this one piece of work.
pub(crate) fn contain<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::Internal("the evaluation panicked".into()).into()))
}

/// Every recursive step over nested input goes through here, since that may be of any depth.
pub(crate) fn deeper<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, work)
}

/// Runs brief work here, and other work on a thread that may block.
pub(crate) async fn run<T: Send + 'static, E: From<Error> + Send + 'static>(
    size: Size,
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    if size.is_brief() { contain(work) } else { spawn(work).await }
}

thread_local! {
    /// While [`try_inline`] runs its work here, the sum of what that has announced.
    static ANNOUNCED: Cell<Option<Size>> = const { Cell::new(None) };
}

/// As [`run`], for work whose size may show only on the way. If it [`announce`]s too much, it begins anew on another thread.
pub(crate) async fn try_inline<I: Send + 'static, T: Send + 'static>(
    size: Size,
    input: I,
    work: impl Fn(&I) -> Result<T> + Send + 'static,
) -> Result<(T, I)> {
    if size.is_brief() {
        ANNOUNCED.set(Some(Size(0)));
        let outcome = contain(|| work(&input));
        if ANNOUNCED.take().is_some_and(Size::is_brief) {
            return Ok((outcome?, input));
        }
    }
    spawn(move || Ok((work(&input)?, input))).await
}

/// Call it before a step that costs far more than the size of its input suggests. On error, leave the step out.
pub(crate) fn announce(Size(step): Size) -> Result<()> {
    let sum = ANNOUNCED.get().map(|Size(sum)| Size(sum.saturating_add(step)));
    ANNOUNCED.set(sum);
    if sum.is_none_or(Size::is_brief) { Ok(()) } else { Err(Error::Cancelled) }
}

/// Call it before brief work that a crowd of tasks may have at once. Unless the work is tiny, the crowd then waits here,
/// and not in the runtime's queue, where every other task would have to wait behind it.
pub(crate) async fn give_way(size: Size) {
    static NEXT: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(cores()));
    if size > Size::TINY {
        let _is_next = NEXT.acquire().await;
        tokio::task::yield_now().await;
    }
}

/// Starts long work at once, on a thread that may block. It goes on even if its outcome is never awaited.
///
/// These threads have a lower priority, so however many are busy, the reactor and the sync thread run when they are woken.
pub(crate) fn spawn<
    T: Send + 'static,
    E: From<Error> + Send + 'static,
    W: FnOnce() -> Result<T, E> + Send + 'static,
>(
    work: W,
) -> impl Future<Output = Result<T, E>> + use<T, E, W> {
    // Only its pool of threads is used. An idle thread keeps the allocator's pages that it last used, until it ends.
    static POOL: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        let mut pool = Builder::new_current_thread();
        pool.thread_name("background")
            .thread_keep_alive(Duration::from_millis(500))
            .on_thread_start(|| {
                // Three levels halve a thread's weight, so a crowd of them weighs little more than a few.
                let doublings = (BACKGROUND_THREADS.fetch_add(1, Ordering::Relaxed) / 2).max(1).ilog2();
                yield_priority(5 + 3 * doublings.min(4).cast_signed());
                time_slices::take_part(2 * cores());
            })
            .on_thread_stop(|| _ = BACKGROUND_THREADS.fetch_sub(1, Ordering::Relaxed))
            .build()
    });
    let reactor = Handle::current();
    let running = POOL.as_ref().map_or(&reactor, Runtime::handle).clone().spawn_blocking(move || {
        let _within = reactor.enter();
        let outcome = contain(work);
        time_slices::end();
        outcome
    });
    // Making a `Failure` counts a refusal, so none is made in advance.
    async { running.await.unwrap_or_else(|_| Err(Error::Stopping.into())) }
}

/// Runs a future to its end, even if its caller goes away.
pub(crate) async fn to_the_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let failed = |error: tokio::task::JoinError| {
        if error.is_panic() { Error::Internal(error.to_string()) } else { Error::Stopping }
    };
    tokio::spawn(work).await.map_err(failed)?
}

fn yield_priority(_levels: i32) {
    // Elsewhere this would slow the whole process.
    #[cfg(target_os = "linux")]
    let _same_priority_will_do = rustix::process::nice(_levels);
}

/// As [`run`], for work that borrows. Its task waits, and the thread's other tasks move to another where the runtime can.
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub(crate) fn run_in_place<T>(size: Size, work: impl FnOnce() -> T) -> T {
    if size.is_brief() || !Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread) {
        return work();
    }
    tokio::task::block_in_place(work)
}

/// Maps the items in order. Where there is much to do, [helpers](help) take some, from whenever one is to be had.
pub(crate) fn map_in_parallel<T: Send, U: Send>(size: Size, items: Vec<T>, map: impl Fn(T) -> U + Sync) -> Vec<U> {
    if size.is_brief() {
        return items.into_iter().map(map).collect();
    }
    let (count, pending) = (items.len(), parking_lot::Mutex::new(items.into_iter().enumerate()));
    let next = || pending.lock().next();
    let work = || Vec::from_iter(std::iter::from_fn(next).map(|(place, item)| (place, map(item))));
    let mut done = std::thread::scope(|scope| {
        let (mut helpers, mut done) = (Vec::new(), Vec::with_capacity(count));
        while let Some((place, item)) = next() {
            let wanted = (count - place - 1).min(cores() - 1).saturating_sub(helpers.len());
            helpers.extend((0..wanted).map_while(|_| help(scope, work)));
            done.push((place, map(item)));
        }
        // Its core is free while it waits, and a helper may have work to share in its turn.
        let _waiting = (!helpers.is_empty()).then(|| Helpers::add(-1));
        for helper in helpers {
            done.append(&mut helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|&(place, _)| place);
    done.into_iter().map(|(_, outcome)| outcome).collect()
}

/// A change in the number of helpers, less the threads that only wait for theirs. It lasts until this is dropped.
struct Helpers {
    change: isize,
    before: isize,
}

static HELPERS: AtomicIsize = AtomicIsize::new(0);

impl Helpers {
    fn add(change: isize) -> Self {
        Self { change, before: HELPERS.fetch_add(change, Ordering::Relaxed) }
    }
}

impl Drop for Helpers {
    fn drop(&mut self) {
        HELPERS.fetch_sub(self.change, Ordering::Relaxed);
    }
}

/// Starts a thread that shares some work, at this one's priority. The work must not depend on it, since the whole process
/// has only one such thread for each core but the first.
pub(crate) fn help<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Option<ScopedJoinHandle<'scope, T>> {
    let counted = Some(Helpers::add(1)).filter(|counted| counted.before + 1 < cores().cast_signed())?;
    std::thread::Builder::new().name("helper".into()).spawn_scoped(scope, move || (work(), drop(counted)).0).ok()
}

/// How many threads can run at once.
pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Drops a value, on a thread that does nothing else if that is not brief.
pub(crate) fn free<T: Send + 'static>(size: Size, value: T) {
    static GARBAGE: LazyLock<mpsc::Sender<Box<dyn Send>>> = LazyLock::new(|| {
        let (sender, garbage) = mpsc::channel();
        // Without the thread each send fails, and its caller drops the value.
        drop(thread("free", move || garbage.into_iter().for_each(drop)));
        sender
    });
    if !size.is_brief() {
        drop(GARBAGE.send(Box::new(value)));
    }
}

/// Starts a thread of its own, for work that lasts as long as the broker or one of its parts.
pub(crate) fn thread(name: &str, work: impl FnOnce() + Send + 'static) -> Result<std::thread::JoinHandle<()>> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(work);
    thread.map_err(|error| Error::Internal(format!("cannot start the {name} thread: {error}")))
}

/// As [`thread`], for long work that nobody waits for. On a busy machine it gets a small share of the processor.
pub(crate) fn low_priority_thread(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> Result<std::thread::JoinHandle<()>> {
    thread(name, || {
        yield_priority(10);
        work();
    })
}

/// Cancels work on another thread when it is dropped.
#[derive(Default)]
pub(crate) struct CancelOnDrop(Arc<AtomicBool>);

impl CancelOnDrop {
    pub(crate) fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.0)
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_at_once_share_the_helpers_and_keep_their_order() {
        let (busy, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let double = |number: usize| {
            most.fetch_max(busy.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            std::thread::sleep(Duration::from_millis(2));
            busy.fetch_sub(1, Ordering::SeqCst);
            2 * number
        };
        let (callers, items) = (16, 4 * cores());
        std::thread::scope(|scope| {
            for _ in 0..callers {
                scope.spawn(|| {
                    let doubles = map_in_parallel(Size::UNKNOWN, (0..items).collect(), double);
                    assert!(doubles.into_iter().eq((0..2 * items).step_by(2)));
                });
            }
        });
        // Other tests in this process may leave a core free while they wait.
        assert!(most.into_inner() <= callers + 2 * cores());
    }
}
