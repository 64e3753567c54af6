//! The messages that a reader has rejected for good. The latest are kept for the subscription's owner to look at.

use std::collections::VecDeque;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::composer::Message;
use crate::broker::{Assignment, Broker, Caller};
use crate::{Error, Result, json};

const RECORDS: &str = "set-aside/";
const MOST_KEPT: usize = 20;
/// The bytes that are kept of a body or a topic.
const LONGEST: usize = 2048;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SetAside {
    /// A later subscription of the same name has another.
    feed: u64,
    pub count: u64,
    /// The oldest first.
    pub latest: VecDeque<Rejected>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rejected {
    sequence: u64,
    at: String,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    topic: Option<String>,
    body: String,
}

fn key(name: &str) -> String {
    [RECORDS, name].concat()
}

impl SetAside {
    pub(super) fn read(broker: &Broker, name: &str, feed: u64) -> Result<Self> {
        let stored: Option<Self> = broker.metadata().read(&key(name))?;
        Ok(stored.filter(|stored| stored.feed == feed).unwrap_or(Self { feed, ..Self::default() }))
    }

    /// For a name that has no push any more.
    pub(super) async fn forget(Assignment { name, writer, .. }: &Assignment) -> Result<()> {
        match writer.published.metadata.get(&key(name)) {
            Some(_) => writer.write(Vec::new(), vec![(key(name), None)]).await,
            None => Ok(()),
        }
    }

    /// Resolves once the message is stored, so that the cursor never passes one that is not shown.
    pub(super) async fn with(mut self, broker: &Broker, name: &str, message: &Message, cause: &Error) -> Result<Self> {
        let start = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]).into_owned();
        self.count += 1;
        self.latest.drain(..(self.latest.len() + 1).saturating_sub(MOST_KEPT));
        self.latest.push_back(Rejected {
            sequence: message.sequence,
            at: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            error: cause.to_string(),
            topic: message.topic.as_ref().map(|topic| start(topic.as_bytes())),
            body: start(&message.body),
        });
        let entry = (key(name), Some(json::encode(&self)?));
        broker.write_all(&Caller::trusted(), Vec::new(), vec![entry]).await.map(|()| self)
    }
}
