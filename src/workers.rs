//! Work on a stream of pieces, on all cores, with the outcomes in the order of the pieces.

use std::sync::mpsc;

use crate::{Error, Result, work};

/// The thread that feeds them keeps no more than this many busy.
const MOST_THREADS: usize = 8;
/// Enough for those threads, and for a few to go on while the feeding thread waits for a core.
const MOST_PIECES: usize = 24;

fn threads() -> usize {
    work::cores().min(MOST_THREADS)
}

/// Threads that take pieces in turn, each with a state `S` of its own. They start when they are first needed, with the
/// priority of their caller, and end after this is dropped.
pub(crate) struct Workers<S, I, O> {
    name: &'static str,
    work: fn(&mut S, I) -> O,
    threads: Vec<(mpsc::Sender<I>, mpsc::Receiver<O>)>,
    sent: usize,
    received: usize,
}

impl<S: Default + 'static, I: Send + 'static, O: Send + 'static> Workers<S, I, O> {
    pub(crate) fn new(name: &'static str, work: fn(&mut S, I) -> O) -> Self {
        Self { name, work, threads: Vec::new(), sent: 0, received: 0 }
    }

    /// Hands on a piece. Once enough are under way, it waits for the oldest outcome and returns that.
    pub(crate) fn exchange(&mut self, piece: I) -> Result<Option<O>> {
        let place = self.sent % threads();
        if place == self.threads.len() {
            let ((sender, pieces), (outcomes, receiver), work) = (mpsc::channel(), mpsc::channel(), self.work);
            work::thread(self.name, move || {
                let mut state = S::default();
                _ = pieces.into_iter().try_for_each(|piece| outcomes.send(work(&mut state, piece)));
            })?;
            self.threads.push((sender, receiver));
        }
        // If the thread has died, receiving says so.
        _ = self.threads[place].0.send(piece);
        self.sent += 1;
        if self.sent - self.received < MOST_PIECES { Ok(None) } else { self.receive() }
    }

    /// Waits for the oldest outcome, if any piece is under way.
    pub(crate) fn receive(&mut self) -> Result<Option<O>> {
        if self.received == self.sent {
            return Ok(None);
        }
        let outcome = self.threads[self.received % threads()].1.recv();
        self.received += 1;
        outcome.map(Some).map_err(|_| Error::Internal(format!("a {} thread panicked", self.name)))
    }
}
