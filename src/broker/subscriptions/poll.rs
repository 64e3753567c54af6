//! Views that cannot be pushed. Each is evaluated again at an interval, off the writer's thread, and compared.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Subscription;
use crate::broker::change::{Change, Notification, Rows};
use crate::broker::commit::{Job, JobSender, Published};
use crate::broker::query::Query;
use crate::broker::services::{BlankReplies, PolledServices};
use crate::broker::views::Subscriber;
use crate::engine::{Compiled, Work};
use crate::memory::Reservation;
use crate::rdf::Tuple;
use crate::weights::net;
use crate::work::{self, CancelOnDrop};
use crate::{Error, Result};

/// A remote endpoint may fail for this long before its subscribers are told, and their subscription ends.
const PATIENCE: Duration = Duration::from_secs(60);
/// How soon an evaluation stops once its subscription has ended.
const CHECK_EVERY: Duration = Duration::from_millis(250);

/// Runs until the subscription ends.
pub(crate) async fn poll(
    subscription: Arc<Subscription>,
    compiled: Compiled,
    published: Arc<Published>,
    job_sender: JobSender,
) {
    let tell = |notification| job_sender.send(Job::Notify(Arc::clone(&subscription) as _, notification));
    let ended = async {
        while !subscription.is_gone() {
            tokio::time::sleep(CHECK_EVERY).await;
        }
    };
    tokio::select! {
        () = ended => {}
        error = follow(&subscription, &compiled, &published, &tell) => tell(Notification::Failed(error)),
    }
}

async fn follow(
    subscription: &Arc<Subscription>,
    compiled: &Compiled,
    published: &Published,
    tell: &impl Fn(Notification),
) -> Error {
    let (config, cost) = (&subscription.source.config, Arc::clone(&subscription.cost.lock()));
    let _room = match Reservation::for_plan(compiled.plan.bytes()) {
        Ok(room) => room,
        Err(error) => return error,
    };
    cost.views.store(1, Relaxed);
    let (mut shown, mut last_success) = (None::<Arc<Vec<Tuple>>>, Instant::now());
    let mut replies = BlankReplies::new();
    loop {
        let query =
            Query { compiled: compiled.clone(), moment: published.moment(), config: Arc::clone(config), known: None };
        let (cancel, started, before) = (CancelOnDrop::default(), Instant::now(), shown.clone());
        let budget = config.budget(Work::View).cancelled_by(cancel.flag());
        let earlier = replies.clone();
        let outcome = work::spawn(move || evaluate(&query, &budget, before.as_deref(), earlier)).await;
        cost.spend(started.elapsed());
        match outcome {
            Ok((rows, change, latest)) => {
                replies = latest;
                cost.rows_held.store(rows.len(), Relaxed);
                last_success = Instant::now();
                *subscription.poll_failure.lock() = None;
                if shown.replace(Arc::new(rows)).is_none() {
                    tell(Notification::First(Arc::new(change)));
                } else if change.weighted().next().is_some() {
                    tell(Notification::Next(Arc::new(change)));
                }
            }
            Err(Error::Remote(error)) if shown.is_some() && last_success.elapsed() < PATIENCE => {
                tracing::warn!(subscription = subscription.id(), error, "a poll failed and will be repeated");
                *subscription.poll_failure.lock() = Some(error.into());
            }
            Err(error) => return error,
        }
        tokio::time::sleep(config.poll_interval).await;
    }
}

/// The query's rows, how they differ from those before, and the replies to remember.
fn evaluate(
    query: &Query,
    budget: &crate::engine::Budget,
    before: Option<&Vec<Tuple>>,
    earlier: BlankReplies,
) -> Result<(Vec<Tuple>, Change, BlankReplies)> {
    let remote = PolledServices::new(&query.config, budget, earlier);
    let mut rows: Vec<Tuple> = Vec::new();
    query.evaluate_with(&remote, budget, &mut |row| {
        rows.push(row.into());
        budget.hold(row)
    })?;
    let weighted = rows.iter().map(|row| (row.clone(), 1));
    let changed: Rows = match before {
        Some(before) => net(weighted.chain(before.iter().map(|row| (row.clone(), -1))).collect()).into_iter().collect(),
        None => weighted.collect(),
    };
    let change = Change::new(Arc::clone(&query.compiled.variables), changed, 1, query.moment.time);
    Ok((rows, change, remote.into_replies()))
}
