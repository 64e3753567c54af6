//! A node's commands, from when they are given until the log has their answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, oneshot};

use super::command::{Forwarded, first_key, size};
use crate::broker::caller::Caller;
use crate::broker::commit::{Answer, Pending};
use crate::broker::leader::Command;
use crate::{Error, Result};

/// Once a message has about this many bytes, further commands wait for the next.
const MESSAGE: usize = 128 << 10;

struct Posted {
    forwarded: Arc<Forwarded>,
    /// The value of its [`first_key`] when the command was given.
    before: Option<Bytes>,
    reply: oneshot::Sender<Result<Answer>>,
    _place: Option<OwnedSemaphorePermit>,
}

#[derive(Default)]
struct State {
    pending: BTreeMap<u64, Posted>,
    next: u64,
    /// Commands with a lower number may have reached the leader of this term.
    taken: u64,
    /// Rings for the forwarder of this term.
    bell: Arc<Notify>,
    /// Why commands are refused.
    closed: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Outbox(Mutex<State>);

/// The right to take commands to the leader of one term.
pub(super) struct Forwarder(Arc<Notify>);

fn refused(cause: &str) -> Error {
    Error::Unavailable(format!("{cause}; nothing was changed"))
}

fn unknown(cause: &str) -> Error {
    Error::OutcomeUnknown(format!(
        "{cause}; the request may or may not take effect, and only with an Idempotency-Key is an update safe to repeat"
    ))
}

impl Outbox {
    pub(super) fn post(
        &self,
        caller: Caller,
        command: Command,
        before: Option<Bytes>,
        place: Option<OwnedSemaphorePermit>,
    ) -> Result<Pending> {
        let ((reply, answer), state) = (oneshot::channel(), &mut *self.0.lock());
        if let Some(cause) = state.closed {
            return Err(refused(cause));
        }
        let forwarded = Arc::new(Forwarded { number: state.next, caller, command });
        state.pending.insert(state.next, Posted { forwarded, before, reply, _place: place });
        state.next += 1;
        state.bell.notify_one();
        Ok(answer)
    }

    /// The next commands, in order. Once the forwarder's term is over there are no more.
    pub(super) async fn take(&self, Forwarder(bell): &Forwarder) -> Vec<Arc<Forwarded>> {
        loop {
            bell.notified().await;
            let state = &mut *self.0.lock();
            let (mut commands, mut bytes) = (Vec::new(), 0);
            let waiting = state.pending.range(state.taken..).filter(|_| Arc::ptr_eq(bell, &state.bell));
            for (&number, Posted { forwarded, .. }) in waiting {
                if bytes >= MESSAGE {
                    bell.notify_one();
                    break;
                }
                (bytes, state.taken) = (bytes + size(&forwarded.command), number + 1);
                commands.push(Arc::clone(forwarded));
            }
            if !commands.is_empty() {
                return commands;
            }
        }
    }

    pub(super) fn answer(&self, answers: Vec<(u64, Result<Answer>)>) {
        let mut state = self.0.lock();
        let replies: Vec<_> =
            answers.into_iter().filter_map(|(number, answer)| Some((state.pending.remove(&number)?, answer))).collect();
        drop(state);
        replies.into_iter().for_each(|(pending, answer)| drop(pending.reply.send(answer)));
    }

    /// The log has all that the last leader did, so what has no answer is sent again, unless its first_key shows a part of it.
    pub(super) fn begin_term(&self, value_of: impl Fn(&str) -> Option<Bytes>) -> Forwarder {
        let state = &mut *self.0.lock();
        let is_in_doubt =
            |_: &u64, it: &mut Posted| first_key(&it.forwarded.command).is_some_and(|key| value_of(&key) != it.before);
        for (_, pending) in state.pending.extract_if(..state.taken, is_in_doubt) {
            _ = pending.reply.send(Err(unknown("the leader was replaced while it worked on the request")));
        }
        (state.taken, state.bell) = (0, Arc::default());
        state.bell.notify_one();
        Forwarder(Arc::clone(&state.bell))
    }

    /// No more commands are taken until a term begins.
    pub(super) fn dismiss_forwarder(&self) {
        self.0.lock().bell = Arc::default();
    }

    /// Fails the commands that may have reached the leader, and with `all` also the others.
    pub(super) fn give_up(&self, cause: &str, all: bool) {
        let state = &mut *self.0.lock();
        for (number, pending) in state.pending.extract_if(..if all { state.next } else { state.taken }, |_, _| true) {
            _ = pending.reply.send(Err(if number < state.taken { unknown(cause) } else { refused(cause) }));
        }
    }

    /// Fails all commands, and further ones until it is opened.
    pub(super) fn close(&self, cause: &'static str) {
        self.0.lock().closed = Some(cause);
        self.give_up(cause, true);
    }

    pub(super) fn open(&self) {
        self.0.lock().closed = None;
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.lock().closed.is_none()
    }
}
