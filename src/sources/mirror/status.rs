//! How a mirror is doing.

use std::time::SystemTime;

use serde::Serialize;

use super::record::Progress;
use crate::Error;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
enum State {
    /// It has not reached the end of the stream yet.
    #[default]
    Copying,
    Following,
    /// The last round failed in a way that may pass by itself.
    Retrying,
    /// The last round failed in a way that someone has to mend. It is tried again all the same.
    Failed,
    /// Its owner may not write the graph.
    Paused,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    state: State,
    /// Why it is not following.
    error: Option<String>,
    /// Stays after the mirror has recovered.
    last_error: Option<String>,
    last_error_at: Option<String>,
    caught_up_at: Option<String>,
    members: u64,
    last_member: Option<String>,
    sequence: Option<u64>,
    resets: u64,
    pub pages_gone: u64,
    pub members_missing: usize,
}

fn timestamp(time: SystemTime) -> Option<String> {
    Some(humantime::format_rfc3339_millis(time.max(SystemTime::UNIX_EPOCH)).to_string())
}

impl Status {
    pub(super) fn show(&mut self, progress: &Progress) {
        (self.members, self.sequence, self.resets) = (progress.members, progress.sequence, progress.resets);
        self.last_member.clone_from(&progress.last_member);
    }

    pub(super) fn start_again(&mut self) {
        if self.state == State::Following {
            self.state = State::Copying;
        }
    }

    pub(super) fn caught_up(&mut self, time: SystemTime) {
        (self.state, self.error, self.caught_up_at) = (State::Following, None, timestamp(time));
    }

    pub(super) fn pause(&mut self, cause: &Error) {
        (self.state, self.error) = (State::Paused, Some(cause.to_string()));
    }

    /// Leaves no trace of this error.
    pub(super) fn conceal(&mut self, error: &Error) {
        let text = error.to_string();
        if self.error.take_if(|error| *error == text).is_some() {
            self.state = State::Copying;
        }
        if self.last_error.take_if(|error| *error == text).is_some() {
            self.last_error_at = None;
        }
    }

    /// Returns whether the error is news.
    pub(super) fn fail(&mut self, error: &Error, is_transient: bool) -> bool {
        self.state = if is_transient { State::Retrying } else { State::Failed };
        (self.last_error, self.last_error_at) = (Some(error.to_string()), timestamp(SystemTime::now()));
        std::mem::replace(&mut self.error, self.last_error.clone()) != self.last_error
    }
}
