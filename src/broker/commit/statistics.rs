//! What each batch adds to the metrics.

use super::batch::Group;
use crate::broker::change::Notification;
use crate::broker::clock::{between, clock};
use crate::metrics::METRICS;

/// What one batch holds. Shared counters are touched once for it, however many updates those are.
#[derive(Default)]
pub(crate) struct Statistics {
    commits: usize,
    changed_quads: usize,
    notifications: usize,
    /// For each group, the time of its oldest change for connections, and of that for feeds.
    oldest: Vec<[Option<i64>; 2]>,
}

impl Statistics {
    pub(super) fn add(&mut self, group: &Group) {
        self.commits += group.commits.len();
        self.changed_quads += group.commits.iter().map(|commit| commit.delta.len()).sum::<usize>();
        let mut oldest = [None; 2];
        for (audience, notification) in &group.notifications {
            if let Notification::Next(change) = notification
                && !change.is_reminder()
            {
                let (all, authors) = (audience.members().len(), audience.authors());
                self.notifications += all;
                for (time, _) in oldest.iter_mut().zip([all - authors, authors]).filter(|&(_, count)| count > 0) {
                    *time = Some(time.map_or(change.time, |time: i64| time.min(change.time)));
                }
            }
        }
        self.oldest.extend((oldest != [None; 2]).then_some(oldest));
    }

    /// Before the replies, so that whoever has heard of a commit finds it counted.
    pub(super) fn count(&mut self, is_synced: bool) {
        if !is_synced {
            *self = Self::default();
        }
        METRICS.commits.inc_by(std::mem::take(&mut self.commits) as u64);
        METRICS.changed_quads.inc_by(std::mem::take(&mut self.changed_quads) as u64);
        METRICS.notifications.inc_by(std::mem::take(&mut self.notifications) as u64);
    }

    /// After the notifications are out.
    pub(super) fn time(&mut self) {
        let mut now = None;
        for times in self.oldest.drain(..) {
            for (durations, time) in [&METRICS.notification_delay, &METRICS.feed_lag].into_iter().zip(times) {
                if let Some(time) = time {
                    durations.observe(between(time, *now.get_or_insert_with(|| clock(0))));
                }
            }
        }
    }
}
