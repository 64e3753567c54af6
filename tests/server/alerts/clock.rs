//! A time of day that stands still until a test moves it. Debian's libfaketime gives it to the real binary.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Broker, Expect, serve, skip};
use crate::named::define;

pub struct Clock {
    library: PathBuf,
    folder: TempDir,
    /// In seconds since 1970.
    pub now: u64,
}

impl Clock {
    /// Without the library, the test is skipped.
    pub fn new() -> Option<Self> {
        let library =
            PathBuf::from(format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH));
        if !library.exists() {
            skip("libfaketime is not installed");
            return None;
        }
        let mut clock = Self { library, folder: TempDir::new().unwrap(), now: 1_900_000_000 };
        clock.advance(0);
        Some(clock)
    }

    pub fn advance(&mut self, seconds: u64) {
        self.now += seconds;
        let time = humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_secs(self.now));
        let [next, file] = ["next", "time"].map(|name| self.folder.path().join(name));
        std::fs::write(&next, time.to_string().replace('T', " ").replace('Z', "")).unwrap();
        std::fs::rename(next, file).unwrap();
    }

    pub fn broker(&self, data: &Path) -> Broker {
        let mut command = serve(&["--listen", "127.0.0.1:0", "--data"]);
        command.arg(data).env("LD_PRELOAD", &self.library).env("TZ", "UTC");
        command.env("FAKETIME_TIMESTAMP_FILE", self.folder.path().join("time"));
        Broker::start(command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1"), 1)
    }
}

/// Returns once the broker has stored that it is up at the present time, which any news for an alert makes it do.
pub fn record_uptime(broker: &Broker) {
    define(broker, "witness", &json!({ "sparql": "SELECT ?s { ?s <urn:witness> 1 }", "alert": {} })).expect(201);
    broker.request(reqwest::Method::DELETE, "/subscriptions/witness").expect(204);
}
