//! `triplewire source run`, which shows how far a crawl has come while it waits.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::{Kind, show};
use crate::cli::commands::connection::Connection;
use crate::cli::commands::progress::Progress;
use crate::cli::commands::screen::Screen;
use crate::cli::commands::stop::Outcome;

const POLL_PAUSE: Duration = Duration::from_millis(200);
/// What is shown while the broker has told of no progress.
const WAITING: &str = "waiting";

pub(super) fn run(kind: &Kind, name: &str, is_quiet: bool, connection: &Connection, screen: &mut Screen) -> Outcome {
    let (tell, told) = mpsc::channel();
    let mut latest = WAITING.to_owned();
    let progress = Progress::describing(is_quiet, &format!("running {name}"), move || {
        told.try_iter().for_each(|line| latest = line);
        latest.clone()
    });
    let (finish, finished) = mpsc::channel::<()>();
    let report = std::thread::scope(|scope| {
        scope.spawn(move || {
            while !is_quiet && finished.recv_timeout(POLL_PAUSE) == Err(RecvTimeoutError::Timeout) {
                let status = connection.json::<Value>(kind.request(connection, Method::GET, &[name]));
                _ = tell.send(status.ok().and_then(|status| describe(&status["progress"])).unwrap_or(WAITING.into()));
            }
        });
        let _until_answered = finish;
        connection.json(kind.request(connection, Method::POST, &[name, "run"]))
    });
    drop(progress);
    show(&report?, screen)
}

fn describe(progress: &Value) -> Option<String> {
    let [pages, waiting, changed, failed] = ["pages", "waiting", "changed", "failed"].map(|it| progress[it].as_u64());
    Some(format!("{} of {} pages, {} changed, {} failed", pages?, pages? + waiting?, changed?, failed?))
}
