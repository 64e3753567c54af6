//! Polling only what has been woken.
//!
//! A connection's task wakes for each message. Its timers and tokens rarely have anything to say, yet each poll of one
//! takes a lock or touches memory that has long left the processor's cache.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use tokio_util::sync::CancellationToken;

/// Stands between a task and some of the things that it waits for.
#[derive(Default)]
pub(crate) struct Alarm(Option<Arc<Bell>>);

struct Bell {
    rung: AtomicBool,
    task: Waker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.rung.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

impl Alarm {
    /// Calls `poll`, unless it was pending the last time and has not been woken since.
    pub(crate) fn poll<T>(&mut self, task: &Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        let bell = match &self.0 {
            Some(bell) if bell.task.will_wake(task.waker()) => bell,
            _ => self.0.insert(Arc::new(Bell { rung: true.into(), task: task.waker().clone() })),
        };
        if !(bell.rung.load(Ordering::Acquire) && bell.rung.swap(false, Ordering::AcqRel)) {
            return Poll::Pending;
        }
        let polled = poll(&mut Context::from_waker(&Arc::clone(bell).into()));
        bell.rung.fetch_or(polled.is_ready(), Ordering::AcqRel);
        polled
    }
}

/// The future, polled only when it has itself been woken.
pub(crate) async fn when_woken<F: Future>(future: F) -> F::Output {
    let (mut future, mut alarm) = (pin!(future), Alarm::default());
    std::future::poll_fn(|task| alarm.poll(task, |task| future.as_mut().poll(task))).await
}

/// `None` if the token is cancelled first.
pub(crate) async fn unless_cancelled<F: Future>(token: &CancellationToken, future: F) -> Option<F::Output> {
    tokio::select! {
        biased;
        output = future => Some(output),
        () = when_woken(token.cancelled()) => None,
    }
}
