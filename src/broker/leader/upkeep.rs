//! What the broker does as time passes, also when nothing else happens.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Topology;
use crate::broker::clock::clock;
use crate::broker::commit::Job;
use crate::broker::definitions::{Catalog, Kind, NamedSubscriptions};
use crate::broker::feeds::{Feed, MARKS, Mark};
use crate::broker::subscriptions::{SubscriptionRecord, Subscriptions};
use crate::remote::Backoff;
use crate::{Error, memory, work};

const MEASURE_EVERY: Duration = Duration::from_millis(50);
const GIVE_BACK_EVERY: Duration = Duration::from_millis(500);
/// A broker is quiet while it uses less than one part in this many of a core.
const QUIET_SHARE: u32 = 4;
pub(crate) const TRIM_EVERY: Duration = Duration::from_millis(500);
/// Trimming takes no more than about one part in this many of a core.
const TRIM_SHARE: u32 = 10;
/// The waits before a paused subscription is tried again.
const RETRY: Backoff = Backoff::new(Duration::from_secs(10), LONGEST_RETRY);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

/// Starts the tasks that every broker has. They end with it.
pub(crate) fn start(local: &Arc<Subscriptions>, topology: &Arc<dyn Topology>) {
    memory::watch(local.writer.config.limits.working_memory());
    tokio::spawn(watch_memory(Arc::downgrade(local)));
    tokio::spawn(give_back_when_quiet(Arc::downgrade(local)));
    tokio::spawn(look_after_feeds(Arc::downgrade(local), Arc::downgrade(topology)));
}

fn running(local: &Weak<Subscriptions>) -> Option<Arc<Subscriptions>> {
    local.upgrade().filter(|local| !local.writer.has_stopped())
}

async fn watch_memory(local: Weak<Subscriptions>) {
    while let Some(limit) = running(&local).map(|local| local.writer.config.limits.working_memory()) {
        memory::watch(limit);
        tokio::time::sleep(MEASURE_EVERY).await;
    }
    memory::watch(usize::MAX);
}

/// A busy broker would only have to fetch the memory again, and its allocator returns some as it goes.
async fn give_back_when_quiet(local: Weak<Subscriptions>) {
    while running(&local).is_some() {
        let before = memory::processor_time();
        tokio::time::sleep(GIVE_BACK_EVERY).await;
        if memory::processor_time().saturating_sub(before) < GIVE_BACK_EVERY / QUIET_SHARE {
            memory::give_back();
        }
    }
}

async fn look_after_feeds(local: Weak<Subscriptions>, topology: Weak<dyn Topology>) {
    while let Some((local, topology)) = running(&local).zip(topology.upgrade()) {
        let (started, writer) = (Instant::now(), &local.writer);
        let (feeds, history) = (writer.published.feeds.all(), writer.config.limits.history as u64);
        if !feeds.is_empty() {
            _ = work::spawn(move || {
                trim(&feeds, &*topology, history);
                Ok::<_, Error>(())
            })
            .await;
        } else {
            drop(topology);
        }
        if writer.published.feeds.storage.as_ref().is_some_and(|storage| storage.needs_sweep.load(Relaxed)) {
            _ = writer.send(Job::Wake);
        }
        drop(local);
        tokio::time::sleep(TRIM_EVERY.max(started.elapsed() * TRIM_SHARE)).await;
    }
}

fn trim(feeds: &[Arc<Feed>], topology: &dyn Topology, history: u64) {
    let share = fair_share(feeds.iter().filter(|feed| !feed.is_durable()).map(|feed| feed.bytes()).collect(), history);
    for feed in feeds {
        if let Err(error) = if feed.is_durable() { topology.trim(feed) } else { feed.trim(clock(0), share) } {
            tracing::warn!(%error, "a feed could not be trimmed");
        }
        feed.forget_unlinked();
    }
}

/// The size to cut the largest to, so that all fit the budget and the small ones lose nothing.
fn fair_share(mut sizes: Vec<u64>, mut budget: u64) -> u64 {
    sizes.sort_unstable();
    for (remaining, size) in (1..=sizes.len() as u64).rev().zip(sizes) {
        if size > budget / remaining {
            return budget / remaining;
        }
        budget -= size;
    }
    u64::MAX
}

/// On the leader: tries paused subscriptions again, and removes the marks of feeds that are gone.
pub(super) async fn look_after_definitions(catalog: Weak<Catalog>) {
    let mut retries = HashMap::default();
    loop {
        tokio::time::sleep(TRIM_EVERY).await;
        let Some(catalog) = catalog.upgrade().filter(|catalog| !catalog.writer().has_stopped()) else { return };
        let published = &catalog.writer().published;
        if published.check_health().is_ok() && published.feeds.all().iter().any(|feed| feed.paused_because().is_some())
        {
            retry_paused(&catalog, &mut retries).await;
        }
        // A feed is there before any mark of it.
        let is_stale = |key: &str| Mark::feed_of(key).is_none_or(|id| published.feeds.get(id).is_none());
        let stale = published.metadata.keys_where(MARKS, is_stale);
        if !stale.is_empty() {
            _ = catalog.writer().write(Vec::new(), stale.into_iter().map(|key| (key, None)).collect()).await;
        }
    }
}

/// `retries` has, for each name that has not been running for long, when it is next tried and the waits after that.
async fn retry_paused(catalog: &Catalog, retries: &mut HashMap<String, (Instant, Backoff)>) {
    let (now, prefix) = (Instant::now(), NamedSubscriptions::key(""));
    let has_paused =
        |key: &str| catalog.subscriptions.get(&key[prefix.len()..]).is_some_and(|it| it.paused_because().is_some());
    retries.retain(|_, (due, _)| now < *due + LONGEST_RETRY);
    for key in catalog.writer().published.metadata.keys_where(&prefix, has_paused) {
        let next = |mut waits: Backoff| (now + waits.after_failure(None), waits);
        let (name, retry) = (&key[prefix.len()..], retries.entry(key.clone()).or_insert(next(RETRY)));
        if retry.0 <= now {
            *retry = next(retry.1);
            let _alone = catalog.changing.lock().await;
            if let Ok(Some(record @ SubscriptionRecord { suspended: false, .. })) =
                catalog.record::<NamedSubscriptions>(name)
            {
                _ = NamedSubscriptions::enforce(catalog, name, Some(record)).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::fair_share;

    #[test]
    fn only_the_largest_feeds_are_cut() {
        assert_eq!(fair_share(vec![10, 500, 20, 300], 230), 100);
        assert_eq!(fair_share(vec![10, 20], 30), u64::MAX);
    }
}
