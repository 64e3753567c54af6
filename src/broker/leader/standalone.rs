//! A broker that is its own leader, with its commit log in a data folder or with none.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::{Command, Decision, Leader, Membership, Topology};
use crate::broker::caller::Caller;
use crate::broker::clock::clock;
use crate::broker::commit::{Backup, CommitLog, InitialState, Job, LocalLog, Pending, Reply, Writer};
use crate::broker::config::Config;
use crate::broker::definitions::{Lease, Registry, stored_secret};
use crate::broker::feeds::Feed;
use crate::broker::subscriptions::Subscriptions;
use crate::{Result, work};

pub(crate) struct Standalone {
    leader: Arc<Leader>,
    is_new: bool,
}

impl Standalone {
    /// Recovers the data folder, if there is one.
    pub(crate) async fn open(config: Arc<Config>, registry: Arc<Registry>) -> Result<(Arc<Subscriptions>, Self)> {
        let (log, initial) = match config.data.clone() {
            Some(folder) => {
                let (log, initial) = work::spawn(move || LocalLog::open(&folder)).await?;
                (Some(Box::new(log) as Box<dyn CommitLog>), initial)
            }
            None => (None, InitialState::empty(None)),
        };
        let secret = stored_secret(&initial.metadata).unwrap_or_else(|| uuid::Uuid::new_v4().as_u128());
        let is_new = initial.number == 0;
        let local = Subscriptions::new(Writer::start(config, initial, log)?, secret);
        Ok((Arc::clone(&local), Self { leader: Leader::start(local, registry, Lease::default()).await?, is_new }))
    }
}

impl Topology for Standalone {
    fn submit<'a>(&'a self, local: &'a Writer, caller: Caller, command: Command) -> BoxFuture<'a, Result<Pending>> {
        async move {
            let (reply, pending) = oneshot::channel();
            match self.leader.decide(caller, command).await? {
                Decision::Commit(update) => {
                    local.send(Job::Update(update, Reply::Here(reply, Some(local.place_in_queue()?))))?
                }
                Decision::Answer(answer) => _ = reply.send(Ok(answer)),
            }
            Ok(pending)
        }
        .boxed()
    }

    fn leader(&self) -> Option<Arc<Leader>> {
        Some(Arc::clone(&self.leader))
    }

    fn membership(&self) -> Option<Membership> {
        None
    }

    fn is_new(&self) -> bool {
        self.is_new
    }

    fn backup<'a>(&'a self, local: &'a Writer) -> BoxFuture<'a, Result<Backup>> {
        async { local.ask(Job::Backup).await? }.boxed()
    }

    fn trim(&self, feed: &Feed) -> Result<()> {
        feed.trim(clock(0), u64::MAX)
    }

    fn leave(&self) -> BoxFuture<'_, ()> {
        async {}.boxed()
    }
}
