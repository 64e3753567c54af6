//! How far a long transfer has come, on standard error.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytesize::ByteSize;

use super::screen::escaped;

/// A terminal has one line, which is redrawn. A log gets a line at a time.
const TERMINAL_PAUSE: Duration = Duration::from_millis(250);
const LOG_PAUSE: Duration = Duration::from_secs(2);
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Bytes,
    Statements,
}

/// One step of the work, which is shown until this is dropped. A short one is never seen.
pub(super) struct Progress {
    pub(super) done: Arc<AtomicU64>,
    painter: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub(super) fn start(is_quiet: bool, step: &str, unit: Unit, total: Option<u64>) -> Self {
        let done = Arc::<AtomicU64>::default();
        let counter = Arc::clone(&done);
        let mut progress = Self::describing(is_quiet, step, move || amount(counter.load(Relaxed), unit, total));
        progress.done = done;
        progress
    }

    /// For work that is measured in its own words.
    pub(super) fn describing(is_quiet: bool, step: &str, mut reached: impl FnMut() -> String + Send + 'static) -> Self {
        let step = escaped(step).into_owned();
        let painter = (!is_quiet).then(|| {
            let (finish, finished) = mpsc::channel();
            let line = move |seconds| format!("{step}: {}, {seconds} s", reached());
            (finish, std::thread::spawn(move || paint(&finished, line)))
        });
        Self { done: Arc::default(), painter }
    }

    pub(super) fn counting<R: Read>(&self, input: R) -> Counted<'_, R> {
        Counted { input, done: &self.done }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((finish, painter)) = self.painter.take() {
            drop(finish);
            _ = painter.join();
        }
    }
}

fn paint(finished: &mpsc::Receiver<()>, mut line: impl FnMut(u64) -> String) {
    let (started, is_terminal) = (Instant::now(), io::stderr().is_terminal());
    let (pause, before, after) = if is_terminal { (TERMINAL_PAUSE, CLEAR_LINE, "") } else { (LOG_PAUSE, "", "\n") };
    let mut clearing = "";
    while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        _ = write!(io::stderr(), "{before}{}{after}", line(started.elapsed().as_secs()));
        clearing = before;
    }
    _ = write!(io::stderr(), "{clearing}");
}

fn amount(done: u64, unit: Unit, total: Option<u64>) -> String {
    let share = total.and_then(|total| (done * 100).checked_div(total)).map(|share| format!(" ({share}%)"));
    match unit {
        Unit::Bytes => format!("{}{}", ByteSize(done), share.unwrap_or_default()),
        Unit::Statements => format!("{done} statements{}", share.unwrap_or_default()),
    }
}

pub(super) struct Counted<'a, R> {
    input: R,
    done: &'a AtomicU64,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| _ = self.done.fetch_add(count as u64, Relaxed))
    }
}
