//! What the broker tells about itself and its subscriptions.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::App;
use super::definitions::{self, owners, settings};
use crate::auth::readable;
use crate::broker::{Caller, Description, NamedSubscriptions, Subscription};
use crate::formats::{Failure, spuid};
use crate::http::reply::{self, JSON, Outcome};
use crate::http::{Call, media, results};
use crate::{Error, work};

/// How long a status waits for a cluster's leader to tell how the pushes are doing.
const BRIEFLY: Duration = Duration::from_secs(1);

type Pushes = BTreeMap<String, Description>;

pub(super) fn health(app: &App) -> Outcome {
    match app.failure.get() {
        None if let Some(cluster) = app.broker.membership() => {
            Ok(reply::with_type(JSON, json!({ "status": "ok", "cluster": cluster }).to_string()))
        }
        None => Ok(reply::with_type(JSON, r#"{"status":"ok"}"#)),
        Some(error) => {
            let cause = format!("the broker takes no more updates until it is restarted: {error}");
            Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", cause))
        }
    }
}

/// There may be a hundred thousand, so they are described off the reactor, and without their plans.
pub(super) async fn subscriptions(app: &Arc<App>, call: Call<'_>) -> Outcome {
    let (app, caller, permit) = (Arc::clone(app), call.caller.clone(), call.long_request()?);
    work::spawn(move || {
        let _until_done = permit;
        let mut all = app.broker.subscriptions(&caller);
        all.retain(|one| is_disclosed_to(one, &caller));
        all.sort_unstable_by(|one, other| one.id().cmp(other.id()));
        let pushes = LazyCell::new(|| pushes(&app, None));
        let each: Vec<_> = all.iter().map(|one| describe(&app, one, &caller, &pushes).to_string()).collect();
        Ok(reply::with_type(JSON, format!("[{}]", each.join(","))))
    })
    .await
}

pub(super) async fn subscription(app: &Arc<App>, call: Call<'_>, id: &str) -> Outcome {
    let subscription = app.broker.subscription(call.caller, id)?;
    if !is_disclosed_to(&subscription, call.caller) {
        return Err(Error::Forbidden("only the subscription's results, events and streams are public".into()).into());
    }
    let (app, caller, tag) = (Arc::clone(app), call.caller.clone(), subscription.tag());
    let status = work::spawn(move || {
        let mut status =
            describe(&app, &subscription, &caller, &LazyCell::new(|| pushes(&app, Some(subscription.id()))));
        status["plan"] = subscription.explain().into();
        Ok::<_, Error>(status)
    })
    .await?;
    Ok(definitions::described(&status, tag))
}

pub(super) async fn results(call: Call<'_>, id: &str) -> Outcome {
    let Call { app, caller, head, .. } = call;
    let query = app.broker.rows(&*readable(&app.broker, caller, id)?).await?;
    let offer = media::for_query(&head.headers, query.form())?;
    results::respond(call, query, offer).await
}

/// Being public opens a subscription's rows, but not its text or its status.
fn is_disclosed_to(subscription: &Subscription, caller: &Caller) -> bool {
    subscription.is_managed_by(caller) || subscription.is_granted_to(caller)
}

/// The statuses of one push or of all, by name. This blocks.
fn pushes(app: &App, name: Option<&str>) -> Pushes {
    let (caller, patience) =
        (Caller::trusted(), if app.broker.membership().is_some() { BRIEFLY } else { Duration::MAX });
    let asking =
        async { tokio::time::timeout(patience, app.broker.describe::<NamedSubscriptions>(&caller, name)).await };
    Handle::current().block_on(asking).ok().and_then(Result::ok).unwrap_or_default()
}

fn describe(app: &App, subscription: &Subscription, caller: &Caller, pushes: &impl Deref<Target = Pushes>) -> Value {
    let (status, paused, url) = (
        subscription.status(),
        subscription.paused_because(),
        definitions::url::<NamedSubscriptions>(app, subscription.id()),
    );
    let settings =
        owners::definition(app, subscription).map(|it| settings::to_json(&it, subscription.is_managed_by(caller)));
    let has_push = settings.as_ref().is_some_and(|settings| !settings["push"].is_null());
    let mut links = json!({ "self": url });
    for link in ["results", "events", "ldes", "ldes1"] {
        links[link] = format!("{url}/{link}").into();
    }
    json!({
        "id": subscription.id(),
        "spuid": spuid(subscription.id()),
        "alias": subscription.alias(),
        "query": subscription.text(),
        "settings": settings,
        "epoch": subscription.epoch(),
        "sequence": subscription.sequence(),
        "state": if paused.is_some() { "paused" } else { "running" },
        "pausedBecause": paused.map(|cause| cause.to_string()),
        "lagSeconds": subscription.lag().map(|lag| lag.as_secs_f64()),
        "strategy": if status.reevaluated_because.is_some() { "reevaluate" } else { "incremental" },
        "reason": status.reevaluated_because,
        "pollSeconds": status.poll_interval.map(|interval| interval.as_secs_f64()),
        "viewsSharingPlan": status.views_sharing_plan,
        "rowsHeld": status.rows_held,
        "secondsSpent": status.time_spent.as_secs_f64(),
        "alerts": app.broker.count_alerts(subscription).map(|[firing, waiting]| json!({ "firing": firing, "waiting": waiting })),
        "push": (has_push && subscription.is_managed_by(caller)).then(|| pushes.get(subscription.id()).map(|it| &it.status)),
        "links": links,
    })
}
