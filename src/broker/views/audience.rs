//! Who listens to a view.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use foldhash::HashMap;

use crate::broker::change::Notification;
use crate::broker::feeds::Author;
use crate::metrics::METRICS;

/// What views and the writer know of a subscription.
pub(crate) trait Subscriber: Send + Sync {
    /// Its names for the view's columns.
    fn variables(&self) -> &Arc<[String]>;

    /// Set if its notifications go into a feed. [`Self::notify`] then does nothing.
    fn author(&self) -> Option<&Author>;

    fn is_gone(&self) -> bool;

    /// Tells it where to find what its plan costs.
    fn set_cost(&self, cost: &Arc<Cost>);

    /// Called once the cause of the notification is durable.
    fn notify(self: Arc<Self>, notification: &Notification);
}

/// What tells subscribers apart, for as long as they live.
pub(super) fn address(subscriber: &Arc<dyn Subscriber>) -> usize {
    Arc::as_ptr(subscriber).addr()
}

/// What the views of one plan cost together.
#[derive(Default)]
pub(crate) struct Cost {
    pub views: AtomicUsize,
    pub rows_held: AtomicUsize,
    pub nanos: AtomicU64,
}

impl Cost {
    pub(crate) fn spend(&self, time: Duration) {
        self.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
        METRICS.view_nanos.inc_by(time.as_nanos() as u64);
    }
}

/// Notifications that wait to be published. The writer edits its own copy of an audience, so each keeps that of its time.
pub(crate) type Notifications = Vec<(Arc<Audience>, Notification)>;

/// The subscribers of one view.
#[derive(Clone, Default)]
pub(crate) struct Audience {
    members: Vec<Arc<dyn Subscriber>>,
    /// The names of its first subscriber so far, which its notifications are made with.
    variables: Arc<[String]>,
    /// How many of them have feeds.
    authors: usize,
    /// Whether some may have other names for the columns.
    has_other_names: bool,
}

impl FromIterator<Arc<dyn Subscriber>> for Audience {
    fn from_iter<I: IntoIterator<Item = Arc<dyn Subscriber>>>(subscribers: I) -> Self {
        let mut audience = Self::default();
        subscribers.into_iter().for_each(|subscriber| _ = audience.push(subscriber));
        audience
    }
}

impl Audience {
    pub(crate) fn members(&self) -> &[Arc<dyn Subscriber>] {
        &self.members
    }

    pub(crate) fn authors(&self) -> usize {
        self.authors
    }

    pub(super) fn variables(&self) -> Arc<[String]> {
        Arc::clone(&self.variables)
    }

    /// Returns the subscriber's place.
    pub(super) fn push(&mut self, subscriber: Arc<dyn Subscriber>) -> usize {
        self.authors += usize::from(subscriber.author().is_some());
        if self.members.is_empty() {
            self.members.reserve_exact(1);
            self.variables = Arc::clone(subscriber.variables());
        }
        self.has_other_names |= self.variables != *subscriber.variables();
        self.members.push(subscriber);
        self.members.len() - 1
    }

    /// Returns the subscriber that has moved into the place.
    pub(super) fn remove(&mut self, place: usize) -> Option<&Arc<dyn Subscriber>> {
        self.authors -= usize::from(self.members.swap_remove(place).author().is_some());
        self.members.get(place)
    }

    /// Visits each subscriber, with the notification under its own names.
    pub(crate) fn each(&self, notification: &Notification, mut visit: impl FnMut(&Arc<dyn Subscriber>, &Notification)) {
        if !self.has_other_names {
            return self.members.iter().for_each(|member| visit(member, notification));
        }
        let mut by_names = HashMap::default();
        for member in &self.members {
            let names = member.variables();
            visit(member, by_names.entry(names).or_insert_with(|| notification.renamed(names)));
        }
    }
}
