//! What is measured when the metrics are read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashSet;

use super::Subscriptions;
use super::subscription::Sink;
use crate::broker::clock::{between, clock};
use crate::metrics::Report;

impl Subscriptions {
    /// This visits every subscription, so it is not for the reactor.
    pub(crate) fn measure(&self, report: &mut Report) {
        let (subscriptions, published) = (self.all(), &self.writer.published);
        let (mut plans, mut views, mut rows, mut polled) = (HashSet::default(), 0, 0, 0);
        let (now, mut longest_wait) = (clock(0), Duration::ZERO);
        for subscription in &subscriptions {
            polled += usize::from(subscription.polled_because.is_some());
            let cost = Arc::clone(&subscription.cost.lock());
            if plans.insert(Arc::as_ptr(&cost)) {
                views += cost.views.load(Relaxed);
                rows += cost.rows_held.load(Relaxed);
            }
            if let Sink::Queue(queue) = &subscription.sink {
                longest_wait = longest_wait.max(between(queue.waiting_since().unwrap_or(now), now));
            }
        }
        let feeds = published.feeds.all();
        let paused = feeds.iter().filter(|feed| feed.paused_because().is_some()).count();
        rows += feeds.iter().map(|feed| feed.rows_held()).sum::<usize>();
        let alerts = subscriptions.iter().filter_map(|subscription| self.count_alerts(subscription));
        let [firing, waiting] = alerts.fold([0, 0], |sum, counts| [sum[0] + counts[0], sum[1] + counts[1]]);
        for (name, help, value) in [
            ("alerts_firing", "Alerts that have fired and not cleared", firing),
            ("alerts_waiting", "Keys that wait to fire or to clear", waiting),
            ("quads", "Quads in the store", published.moment().snapshot.len()),
            ("oxigraph_quads", "Those that Oxigraph holds too", published.moment().snapshot.in_oxigraph()),
            ("waiting_updates", "Updates not yet answered", self.writer.waiting_updates()),
            ("subscriptions", "Subscriptions, named or not", subscriptions.len()),
            ("polled_subscriptions", "Subscriptions that are evaluated again and again", polled),
            ("paused_subscriptions", "Named subscriptions that get no notifications now", paused),
            ("views", "Distinct queries kept current", views),
            ("view_rows", "Rows that views and feeds hold in memory", rows),
            ("feeds", "Feeds, named or not", feeds.len()),
            ("feed_bytes", "Size of all pages of feeds", feeds.iter().map(|feed| feed.bytes() as usize).sum()),
            (
                "memory_limit_bytes",
                "Resident size from which work is refused",
                self.writer.config.limits.working_memory(),
            ),
        ] {
            report.level(name, help, value as f64);
        }
        let help = "Age of the oldest change that a connection has yet to take";
        report.level("subscriber_lag_seconds", help, longest_wait.as_secs_f64());
        report.total("folds", "Compactions of the store", published.compactions.load(Relaxed) as f64);
    }
}
