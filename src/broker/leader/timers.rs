//! On the leader: reminds named subscriptions when their timers are due, and records that the broker is up.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crate::broker::clock::{between, clock};
use crate::broker::commit::{Job, Writer};
use crate::broker::subscriptions::Subscriptions;
use crate::broker::timing::{TIMING, Uptime, feed_of};
use crate::broker::views::Subscriber;
use crate::{Error, work};

/// Timers that are due close together share a batch, and a view that is behind is not reminded without pause.
const SHORTEST_SLEEP: Duration = Duration::from_millis(2);
/// The system clock may jump.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// Updates can come between two groups of reminders.
const MOST_AT_ONCE: usize = 1000;
const SWEEP_EVERY: Duration = Duration::from_secs(5);

/// Runs until the writer stops.
pub(super) async fn run(subscriptions: Weak<Subscriptions>) {
    let mut swept = Instant::now();
    while let Some(subscriptions) = subscriptions.upgrade().filter(|it| !it.writer.has_stopped()) {
        let (now, schedule, writer) = (clock(0), Arc::clone(&subscriptions.schedule), &subscriptions.writer);
        let interval = match schedule.next_due() {
            Some(_) => Some(Uptime::OFTEN),
            None => (Arc::strong_count(&schedule.uptime.watchers) > 1).then_some(Uptime::SELDOM),
        };
        let due = std::iter::from_fn(|| schedule.pop_due(now)).take(MOST_AT_ONCE);
        let due: Vec<_> = due.filter_map(|name| Some(subscriptions.get(&name)? as Arc<dyn Subscriber>)).collect();
        if !due.is_empty() {
            _ = writer.send(Job::Remind(due));
        }
        if let Some(record) = interval.and_then(|interval| schedule.uptime.record(now, interval)) {
            _ = writer.write(Vec::new(), vec![record]).await;
        }
        if swept.elapsed() > SWEEP_EVERY {
            swept = Instant::now();
            tokio::spawn(sweep(writer.clone()));
        }
        drop(subscriptions);
        tokio::time::sleep(SHORTEST_SLEEP).await;
        let wait = schedule.next_due().map_or(LONGEST_SLEEP, |due| between(clock(0), due).min(LONGEST_SLEEP));
        _ = tokio::time::timeout(wait, schedule.advanced.notified()).await;
    }
}

/// Removes what was saved for feeds that are gone. A feed is there before any entry of it.
async fn sweep(writer: Writer) {
    let published = Arc::clone(&writer.published);
    let find = move || {
        let is_stale = |key: &str| feed_of(key).is_none_or(|id| published.feeds.get(id).is_none());
        Ok::<_, Error>(published.metadata.keys_where(TIMING, is_stale))
    };
    let size = work::Size::items(writer.published.metadata.all().len());
    if let Some(stale) = work::run(size, find).await.ok().filter(|stale| !stale.is_empty()) {
        _ = writer.write(Vec::new(), stale.into_iter().map(|key| (key, None)).collect()).await;
    }
}
