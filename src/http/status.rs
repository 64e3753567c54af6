//! What the broker tells about itself and its subscriptions.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::Response;
use serde_json::{Value, json};

use super::reply::{self, JSON, Outcome};
use super::routes::Call;
use super::{App, blocking, media};
use crate::Error;
use crate::broker::Subscription;
use crate::sepa::{Failure, spuid};

pub(super) fn home() -> Response {
    reply::with_type(
        "text/plain; charset=utf-8",
        concat!("Triplewire ", env!("CARGO_PKG_VERSION"), include_str!("home.txt")),
    )
}

pub(super) fn health(app: &App) -> Outcome {
    match app.failure.get() {
        None => Ok(reply::with_type(JSON, r#"{"status":"ok"}"#)),
        Some(error) => {
            let cause = format!("the broker takes no more updates until it is restarted: {error}");
            Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", cause))
        }
    }
}

/// There may be a hundred thousand, so they are described off the reactor.
pub(super) async fn subscriptions(call: Call<'_>) -> Outcome {
    let (app, caller, permit) = (Arc::clone(call.app), call.caller.clone(), call.long_request()?);
    blocking(move || {
        let _until_done = permit;
        let each: Vec<_> =
            app.broker.subscriptions(&caller).iter().map(|one| describe(&app, one).to_string()).collect();
        Ok(reply::with_type(JSON, format!("[{}]", each.join(","))))
    })
    .await
}

pub(super) fn subscription(Call { app, caller, .. }: Call<'_>, id: &str) -> Outcome {
    let subscription = app.broker.subscription(caller, id)?;
    Ok(reply::with_type(JSON, describe(app, &subscription).to_string()))
}

pub(super) async fn results(call: Call<'_>, id: &str) -> Outcome {
    let Call { app, caller, head, .. } = call;
    let subscription = app.broker.subscription(caller, id)?;
    if !caller.reads_all_of(subscription.caller()) {
        return Err(Error::Forbidden(
            "the subscription's results may come from graphs that this client may not read".into(),
        )
        .into());
    }
    let query = app.broker.results(&subscription)?;
    let offer = media::for_query(&head.headers, query.form())?;
    super::results::respond(call, query, offer).await
}

fn describe(app: &App, subscription: &Subscription) -> Value {
    let status = subscription.status();
    let url = app.url_of(&format!("/subscriptions/{}", subscription.id()));
    json!({
        "id": subscription.id(),
        "spuid": spuid(subscription.id()),
        "alias": subscription.alias(),
        "query": subscription.text(),
        "sequence": subscription.sequence(),
        "strategy": if status.reevaluated_because.is_some() { "reevaluate" } else { "incremental" },
        "reason": status.reevaluated_because,
        "pollSeconds": status.poll_interval.map(|interval| interval.as_secs_f64()),
        "plan": status.plan,
        "viewsSharingPlan": status.views_sharing_plan,
        "rowsHeld": status.rows_held,
        "secondsSpent": status.time_spent.as_secs_f64(),
        "links": { "self": url, "results": format!("{url}/results") },
    })
}
