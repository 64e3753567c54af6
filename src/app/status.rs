//! What the broker tells about itself and its subscriptions.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderName, StatusCode};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::App;
use super::definitions::{self, Resource, owners, settings};
use crate::auth::{readable, user_name};
use crate::broker::{Caller, Description, NamedSubscriptions, Subscription};
use crate::formats::{Failure, spuid};
use crate::http::parameters::Parameters;
use crate::http::reply::{self, JSON, Outcome};
use crate::http::{Call, media, results};
use crate::{Error, push, secret_names, work};

/// How long a status waits for a cluster's leader to tell how the pushes are doing.
const BRIEFLY: Duration = Duration::from_secs(1);

const TOTAL_COUNT: HeaderName = HeaderName::from_static("x-total-count");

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

/// Those in trouble come first, then those with names. There may be a hundred thousand, so they are described off the
/// reactor, and without their plans.
pub(super) async fn subscriptions(app: &Arc<App>, call: Call<'_>) -> Outcome {
    let selection = Selection::of(Parameters::of_url(&call.head.uri)?)?;
    let (app, caller, permit) = (Arc::clone(app), call.caller.clone(), call.long_request()?);
    work::spawn(move || {
        let _until_done = permit;
        let mut all = app.broker.subscriptions(&caller);
        all.retain(|one| is_disclosed_to(one, &caller) && selection.has(one));
        let pushes = LazyCell::new(|| pushes(&app, None));
        let is_well = |one: &Subscription| trouble(one, push_of(one, &caller, &pushes)).is_none();
        let mut ranked: Vec<_> =
            all.iter().map(|one| ((is_well(one), one.record().is_none(), one.id()), one)).collect();
        ranked.sort_unstable_by_key(|(rank, _)| *rank);
        let shown = ranked.iter().take(selection.limit);
        let each: Vec<_> = shown.map(|(_, one)| describe(&app, one, &caller, &pushes).to_string()).collect();
        let mut response = reply::with_type(JSON, format!("[{}]", each.join(",")));
        response.headers_mut().insert(TOTAL_COUNT, all.len().into());
        Ok(response)
    })
    .await
}

/// The part of the list that a request asks for.
struct Selection {
    /// In lower case.
    search: Option<String>,
    named: Option<bool>,
    limit: usize,
}

impl Selection {
    fn of(mut parameters: Parameters) -> Result<Self, Error> {
        let invalid = |cause: &str| Error::Invalid(cause.into());
        let named = parameters.take("named")?.map(|it| it.parse().map_err(|_| invalid("named must be true or false")));
        let limit = parameters.take("limit")?.map(|it| it.parse().map_err(|_| invalid("limit must be a whole number")));
        Ok(Self {
            search: parameters.take("search")?.map(|text| text.to_lowercase()),
            named: named.transpose()?,
            limit: limit.transpose()?.unwrap_or(usize::MAX),
        })
    }

    fn has(&self, subscription: &Subscription) -> bool {
        let texts = [subscription.id(), subscription.alias().unwrap_or_default(), subscription.text()];
        self.named.is_none_or(|named| named == subscription.record().is_some())
            && self.search.as_ref().is_none_or(|wanted| texts.iter().any(|text| text.to_lowercase().contains(wanted)))
    }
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

/// The status of its push, if it has one and the caller may know.
fn push_of<'a>(
    subscription: &Subscription,
    caller: &Caller,
    pushes: &'a impl Deref<Target = Pushes>,
) -> Option<&'a Value> {
    subscription
        .record()
        .filter(|it| it.definition.extra.contains_key(push::MEMBER) && subscription.is_managed_by(caller))?;
    pushes.get(subscription.id()).map(|it| &it.status)
}

/// Why its changes are not reaching its readers.
fn trouble(subscription: &Subscription, push: Option<&Value>) -> Option<String> {
    let of_poll = || subscription.poll_failure().map(|cause| format!("its last poll failed: {cause}"));
    let of_push = || {
        let verb = match push?["state"].as_str()? {
            "retrying" => "is failing",
            "stopped" => "has stopped",
            _ => return None,
        };
        Some(format!("its push {verb}: {}", push?["lastError"].as_str().unwrap_or("its reader is gone")))
    };
    subscription.paused_because().map(|cause| cause.to_string()).or_else(of_poll).or_else(of_push)
}

fn describe(app: &App, subscription: &Subscription, caller: &Caller, pushes: &impl Deref<Target = Pushes>) -> Value {
    let (status, paused, url) = (
        subscription.status(),
        subscription.paused_because(),
        definitions::url::<NamedSubscriptions>(app, subscription.id()),
    );
    let (definition, manages) = (owners::definition(app, subscription), subscription.is_managed_by(caller));
    let settings = definition.as_ref().map(|it| settings::to_json(it, manages));
    let members = definition.as_ref().filter(|_| manages).map(NamedSubscriptions::members).unwrap_or_default();
    let push = push_of(subscription, caller, pushes);
    let mut links = json!({ "self": url });
    for link in ["results", "events", "ldes", "ldes1"] {
        links[link] = format!("{url}/{link}").into();
    }
    json!({
        "id": subscription.id(),
        "spuid": spuid(subscription.id()),
        "alias": subscription.alias(),
        "owner": subscription.caller().owner().filter(|_| manages).map(|owner| user_name(owner)),
        "query": subscription.text(),
        "default-graph-uri": settings::iris(&subscription.request().default_graphs),
        "named-graph-uri": settings::iris(&subscription.request().named_graphs),
        "settings": settings,
        "withheld": secret_names::present(&members, push::SECRETS),
        "epoch": subscription.epoch(),
        "sequence": subscription.sequence(),
        "state": if paused.is_some() { "paused" } else { "running" },
        "pausedBecause": paused.map(|cause| cause.to_string()),
        "trouble": trouble(subscription, push),
        "lagSeconds": subscription.lag().map(|lag| lag.as_secs_f64()),
        "strategy": if status.reevaluated_because.is_some() { "reevaluate" } else { "incremental" },
        "reason": status.reevaluated_because,
        "pollSeconds": status.poll_interval.map(|interval| interval.as_secs_f64()),
        "viewsSharingPlan": status.views_sharing_plan,
        "rowsHeld": status.rows_held,
        "secondsSpent": status.time_spent.as_secs_f64(),
        "alerts": app.broker.count_alerts(subscription).map(|[firing, waiting]| json!({ "firing": firing, "waiting": waiting })),
        "push": push,
        "links": links,
    })
}
