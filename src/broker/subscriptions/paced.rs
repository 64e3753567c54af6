//! A connection's own subscription, with a least time between two notifications.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::mpsc;

use super::Subscription;
use super::subscription::Sink;
use crate::broker::change::Notification;
use crate::broker::feeds::{Deliveries, Delivery, Pace};
use crate::{Error, Result};

impl Deliveries for mpsc::UnboundedReceiver<Notification> {
    /// The inbox gives the sequence numbers.
    async fn deliveries(&mut self) -> Result<Vec<Delivery>> {
        let (reset, change) = match self.recv().await.ok_or(Error::Cancelled)? {
            Notification::First(change) => (true, change),
            Notification::Next(change) => (false, change),
            Notification::Failed(error) => return Err(error),
        };
        Ok(vec![Delivery { sequence: 0, epoch: None, reset, time: change.time, change }])
    }
}

/// From now on the subscription's notifications go to its inbox by way of a task, which ends with it.
pub(super) fn pace(subscription: &Arc<Subscription>, interval: Duration) {
    let (sender, notifications) = mpsc::unbounded_channel();
    _ = subscription.paced.set(sender);
    tokio::spawn(relay(Arc::downgrade(subscription), notifications, Pace::new(interval)));
}

async fn relay(subscription: Weak<Subscription>, mut source: mpsc::UnboundedReceiver<Notification>, mut pace: Pace) {
    loop {
        let notification = match pace.next(&mut source).await {
            Ok(Delivery { reset: true, change, .. }) => Notification::First(change),
            Ok(Delivery { change, .. }) => Notification::Next(change),
            Err(error) => Notification::Failed(error),
        };
        let Some(subscription) = subscription.upgrade() else { return };
        if let Sink::Queue(queue) = &subscription.sink {
            queue.push(&subscription, &notification);
        }
        if notification.change().is_none() {
            return;
        }
    }
}
