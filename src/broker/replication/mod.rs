//! A broker as a node of a cluster: the commit log in NATS, and forwarding to the leader.
//!
//! Every node, the leader too, shows only what it has read from the log. The node that holds the lease also runs a second,
//! private writer, which carries out all nodes' commands, computes the named feeds, and appends to the log. When the lease
//! is lost that writer is dropped, so there is never anything to take back.
//!
//! A command's answer is in the log too, in the batch of its commit. So a node answers its client just after applying the
//! commit, and knows at the next claim that what has no answer has had no effect, and can go to the new leader.

mod checkpoint;
mod command;
mod copy;
mod follow;
mod join;
mod lead;
mod log;
mod nats;
mod outbox;
mod upkeep;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub(crate) use self::join::join;
use self::nats::{Nats, lost};
use self::outbox::Outbox;
use super::caller::Caller;
use super::commit::{Backup, Pending, Writer};
use super::definitions::Registry;
use super::feeds::Feed;
use super::leader::{CREDENTIALS, Command, Leader, Membership, Role, Topology};
use crate::journal::Position;
use crate::{Error, Result};

/// How long a leader that stops takes to finish its work and resign. Failing that, its lease runs out.
const FAREWELL: Duration = Duration::from_secs(3);

pub(crate) struct Node {
    /// Random, and new at each start.
    id: u64,
    nats: Arc<Nats>,
    registry: Arc<Registry>,
    outbox: Outbox,
    /// The last commit that is copied. It is locked while quads, metadata and feeds may disagree.
    copied: tokio::sync::Mutex<Position>,
    sequence: AtomicU64,
    is_new: AtomicBool,
    /// Set while this node leads.
    leader: Mutex<Option<Arc<Leader>>>,
    leaving: CancellationToken,
    left: CancellationToken,
}

impl Node {
    fn new(nats: Arc<Nats>, registry: Arc<Registry>) -> Self {
        Self {
            id: random(),
            nats,
            registry,
            outbox: Outbox::default(),
            copied: Position::default().into(),
            sequence: 0.into(),
            is_new: true.into(),
            leader: None.into(),
            leaving: CancellationToken::new(),
            left: CancellationToken::new(),
        }
    }

    /// Resolves once this node has all that any node had shown before. The answer to a command follows that in the log.
    async fn catch_up(&self) {
        const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(200);
        let nothing = async || {
            let command = Command::Write(Vec::new(), Vec::new(), None);
            self.outbox.post(Caller::trusted(), command, None, None)?.await.unwrap_or(Err(Error::Stopping))
        };
        while nothing().await.is_err() && !self.left.is_cancelled() {
            tokio::time::sleep(BETWEEN_ATTEMPTS).await;
        }
    }
}

impl Topology for Node {
    fn submit<'a>(&'a self, local: &'a Writer, caller: Caller, command: Command) -> BoxFuture<'a, Result<Pending>> {
        async move {
            let before = command::first_key(&command).and_then(|key| local.published.metadata.get(&key));
            self.outbox.post(caller, command, before, Some(local.place_in_queue()?))
        }
        .boxed()
    }

    fn leader(&self) -> Option<Arc<Leader>> {
        self.leader.lock().clone()
    }

    fn membership(&self) -> Option<Membership> {
        let role = if self.leader.lock().is_some() { Role::Leader } else { Role::Follower };
        Some(Membership { role, sequence: self.sequence.load(Relaxed), takes_updates: self.outbox.is_open() })
    }

    fn is_new(&self) -> bool {
        self.is_new.load(Relaxed)
    }

    fn backup<'a>(&'a self, Writer { published, .. }: &'a Writer) -> BoxFuture<'a, Result<Backup>> {
        async move {
            let copied = self.copied.lock().await;
            // Once NATS has lost the log, a backup is the way to save the data.
            published.check_health().or_else(|error| if error == lost() { Ok(()) } else { Err(error) })?;
            let mut backup = Backup::new(published, copied.number);
            // A data folder has those as files.
            published
                .metadata
                .keys_where(CREDENTIALS, |_| true)
                .iter()
                .for_each(|key| drop(backup.entries_mut().remove(key)));
            Ok(backup)
        }
        .boxed()
    }

    /// A feed is trimmed where the leader says, so that it is the same on every node.
    fn trim(&self, feed: &Feed) -> Result<()> {
        feed.maintain_copy(self.leader().is_some())
    }

    /// Hands the lease on, if it has it, and stops following the log.
    fn leave(&self) -> BoxFuture<'_, ()> {
        self.leaving.cancel();
        self.left.cancelled().boxed()
    }
}

fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

fn malformed(what: &str) -> Error {
    Error::Storage(format!("{what} from the cluster is malformed; do all nodes run the same version?"))
}
