//! Named subscriptions that go to a reader who listens: in order, at least once, and for as long as it takes.

mod alertmanager;
mod carrier;
mod composer;
mod sender;
mod set_aside;
mod target;
mod template;
mod webhook;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::carrier::{Carrier, reader_gone};
use self::sender::{Ending, Sender};
use self::set_aside::SetAside;
pub(crate) use self::target::{MEMBER, SECRETS, Target};
use crate::broker::{
    Alert, Assignment, Broker, Caller, Kind, NamedSubscriptions, Started, Task, TaskStatus, WeakBroker,
};
use crate::formats::channel::bookmark::Place;
use crate::formats::channel::outbox::Outbox;
use crate::{Error, Result};

const CURSORS: &str = "push/";

/// Between two tries to reach a cluster's log.
const PAUSE: Duration = Duration::from_millis(100);

/// The singleton task of each named subscription that has a [`Target`].
pub(crate) struct Pushes {
    pub broker: WeakBroker,
    /// The public URL, ending in a slash. Without one, it is that of the server at which each push was defined.
    pub base: Option<String>,
}

/// What a definition asks of its push.
#[derive(PartialEq)]
struct Wanted {
    target: Target,
    alert: Option<Alert>,
    feed: u64,
}

struct Push {
    wanted: Wanted,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    delivered: Option<u64>,
    /// Since the last delivery.
    failures: u32,
    last_error: Option<(String, SystemTime)>,
    has_stopped: bool,
    set_aside: SetAside,
}

impl Progress {
    fn fail(&mut self, name: &str, cause: &Error) {
        if self.failures == 0 {
            // The cause may name the URL, which for many webhooks is their only secret.
            tracing::warn!(subscription = name, "a push has failed; the subscription's status says why");
        }
        (self.failures, self.last_error) =
            (self.failures.saturating_add(1), Some((cause.to_string(), SystemTime::now())));
    }
}

impl Task for Pushes {
    fn noun(&self) -> &'static str {
        NamedSubscriptions::NOUN
    }

    fn progress_prefix(&self) -> &'static str {
        CURSORS
    }

    /// The first cursor is stored before this resolves, so the reader gets all that is committed after the PUT's answer.
    fn start(&self, assignment: Assignment) -> BoxFuture<'_, Result<Option<Started>>> {
        async move {
            let Some(wanted) = wanted(&assignment)? else { return SetAside::forget(&assignment).await.map(|()| None) };
            let (broker, push) = (self.broker.upgrade()?, Arc::new(Push { wanted, progress: Mutex::default() }));
            let opening = assignment.aborted.run_until_cancelled(self.open(&broker, &push, &assignment));
            let opened = opening.await.ok_or(Error::Stopping)?;
            Ok(Some(Started { status: Arc::<Push>::clone(&push), run: run(broker, assignment, opened, push).boxed() }))
        }
        .boxed()
    }
}

/// What is stored now.
fn wanted(assignment: &Assignment) -> Result<Option<Wanted>> {
    let record = assignment.record::<NamedSubscriptions>()?;
    Ok(record.and_then(|record| {
        Some(Wanted { target: Target::of(&record.definition)?, alert: record.definition.alert, feed: record.feed })
    }))
}

impl Pushes {
    async fn open(&self, broker: &Broker, push: &Arc<Push>, assignment: &Assignment) -> Result<Sender> {
        let (name, key) = (&assignment.name, [CURSORS, &assignment.name].concat());
        // A leader knows a definition before its node shows the feed, and the empty commit waits for that.
        while let Err(Error::Busy(_) | Error::Unavailable(_) | Error::OutcomeUnknown(_)) =
            broker.write_all(&Caller::trusted(), Vec::new(), Vec::new()).await
        {
            tokio::time::sleep(PAUSE).await;
        }
        if assignment.is_renewed {
            set_reader_gone(broker, name, false).await;
        }
        let subscription = broker.subscription(&Caller::trusted(), name)?;
        let (Wanted { target, alert, .. }, feed) = (&push.wanted, broker.feed(&subscription).await?);
        push.progress.lock().set_aside = SetAside::read(broker, name, push.wanted.feed)?;
        if let Some(place) = Place::read(broker, &key)? {
            let is_in_feed = feed.has_position(place.sequence, Some(place.epoch));
            push.progress.lock().delivered = (place.is_acknowledged && is_in_feed).then_some(place.sequence);
            if place.is_reader_gone {
                return Err(reader_gone());
            }
        }
        let (outbound, lease) = (broker.config().outbound.clone(), assignment.lease.clone());
        let carrier = Carrier::new(outbound, target, Arc::clone(&subscription), lease)?;
        let base = self.base.clone().or_else(|| subscription.definition()?.request.base);
        let base = base.as_deref().unwrap_or("http://localhost/");
        let composer = target.composer(name, alert.as_ref())?;
        let outbox = Outbox::of_feed(broker, base, subscription, target.encoding()?, Some(key)).await?;
        let (broker, push, stopping) = (broker.clone(), Arc::clone(push), assignment.stopping.clone());
        Ok(Sender { broker, push, feed, outbox, composer, carrier, stopping })
    }
}

impl TaskStatus for Push {
    fn describe(&self, _: &Caller) -> Value {
        let Progress { delivered, failures, last_error, has_stopped, set_aside } = &*self.progress.lock();
        let mut status = json!({
            "state": if *has_stopped { "stopped" } else if *failures > 0 { "retrying" } else { "running" },
            "delivered": delivered,
            "failures": failures,
            "lastError": last_error.as_ref().map(|(cause, _)| cause),
            "lastErrorAt": last_error.as_ref().map(|(_, time)| humantime::format_rfc3339_millis(*time).to_string()),
        });
        if self.wanted.target.set_aside || set_aside.count > 0 {
            status["setAside"] = json!({ "count": set_aside.count, "latest": set_aside.latest });
        }
        status
    }

    /// One that is failing, or whose reader was gone, starts again, and so is tried at once.
    fn suits(&self, assignment: &Assignment) -> bool {
        self.progress.lock().failures == 0 && wanted(assignment).ok().flatten().is_some_and(|it| it == self.wanted)
    }
}

async fn run(broker: Broker, assignment: Assignment, opened: Result<Sender>, push: Arc<Push>) {
    let Assignment { name, aborted, .. } = assignment;
    let cause = match opened {
        Err(cause) => cause,
        Ok(mut sender) => {
            let ended = aborted.run_until_cancelled(sender.forward()).await;
            sender.outbox.close().await;
            match ended {
                // A deleted subscription is no failure of its push.
                None | Some(Ok(Ending::Stopping) | Err(Error::NotFound(_))) => return,
                Some(Ok(Ending::ReaderGone)) => {
                    set_reader_gone(&broker, &name, true).await;
                    reader_gone()
                }
                Some(Err(cause)) => cause,
            }
        }
    };
    let mut progress = push.progress.lock();
    progress.fail(&name, &cause);
    progress.has_stopped = true;
}

/// The mark is stored with the cursor, so that a restart or another node does not send to a reader that is gone.
async fn set_reader_gone(broker: &Broker, name: &str, is_reader_gone: bool) {
    let key = [CURSORS, name].concat();
    if let Ok(Some(place)) = Place::read(broker, &key)
        && place.is_reader_gone != is_reader_gone
        && let Err(error) = Place::store(broker, &key, Some(&Place { is_reader_gone, ..place })).await
    {
        tracing::warn!(%error, subscription = name, "the state of a push could not be stored");
    }
}
