//! PUT, GET and DELETE of every kind of definition, with the preconditions of
//! <https://www.rfc-editor.org/rfc/rfc9110#section-13>.

mod dry_run;
pub(super) mod mirrors;
pub(super) mod models;
pub(super) mod owners;
pub(super) mod rules;
mod secrets;
pub(super) mod settings;
pub(super) mod shapes;
pub(super) mod sources;
mod subscriptions;

use std::sync::Arc;

use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::App;
use crate::auth::{owner_name, user_name};
use crate::broker::{Defined, Description, Kind, Precondition};
use crate::formats::Failure;
use crate::http::Call;
use crate::http::body::RequestBody;
use crate::http::reply::{self, JSON, Outcome};
use crate::{Error, Result};

/// After a definition's URL, it makes a PUT or a DELETE a dry run. A parameter would not do: if it were misspelt, or unknown
/// to the broker, the change would be made.
pub(super) const DRY_RUN: &str = "/dry-run";

/// What is particular to the routes of one kind, which are `/NOUNs/NAME`.
pub(super) trait Resource: Kind {
    /// The members whose values are never shown, with a dot before each nested name.
    const SECRETS: &[&str];

    /// The members that say where those are sent.
    const DESTINATION: &[&str] = &[];

    /// The body of a PUT that gives this definition, with its secrets.
    fn members(definition: &Self::Definition) -> Value;

    /// The definition that a PUT gives.
    async fn read(app: &App, call: Call<'_>, name: &str, body: RequestBody) -> Result<Self::Definition, Failure>;

    /// The reply to a GET.
    async fn show(app: &Arc<App>, call: Call<'_>, name: &str) -> Outcome;

    async fn put(
        app: &Arc<App>,
        call: Call<'_>,
        name: &str,
        definition: Self::Definition,
        precondition: Precondition,
    ) -> Result<Defined> {
        app.broker.put::<Self>(call.caller, name, definition, precondition).await
    }

    async fn delete(app: &Arc<App>, call: Call<'_>, name: &str, precondition: Precondition) -> Result<()> {
        app.broker.delete::<Self>(call.caller, name, precondition).await
    }
}

pub(super) async fn handle<R: Resource>(app: &Arc<App>, call: Call<'_>, name: &str, body: RequestBody) -> Outcome {
    match call.head.method {
        Method::PUT | Method::DELETE if let Some(name) = name.strip_suffix(DRY_RUN) => {
            dry_run::answer::<R>(app, call, name, body).await
        }
        Method::PUT => {
            let (precondition, definition) = (precondition(&call.head.headers)?, R::read(app, call, name, body).await?);
            // First, since a definition goes by its owner's stored rules from the start.
            owners::review(app, call.identity).await?;
            let defined = R::put(app, call, name, definition, precondition).await?;
            let mut response = R::show(app, call, name).await?;
            if let (Defined::Created, Ok(url)) = (defined, HeaderValue::try_from(url::<R>(app, name))) {
                *response.status_mut() = StatusCode::CREATED;
                response.headers_mut().insert(header::LOCATION, url);
            }
            Ok(response)
        }
        Method::DELETE => {
            R::delete(app, call, name, precondition(&call.head.headers)?).await?;
            Ok(StatusCode::NO_CONTENT.into_response())
        }
        _ => R::show(app, call, name).await,
    }
}

/// Those of the definitions that the caller may manage. One whose PUT is still under way has no status yet.
async fn statuses<K: Kind>(app: &App, call: Call<'_>) -> Result<impl Iterator<Item = Value> + use<K>> {
    Ok(app.broker.describe::<K>(call.caller, None).await?.into_values().filter_map(with_owner).map(|it| it.status))
}

async fn status_of<K: Kind>(app: &App, call: Call<'_>, name: &str) -> Result<Description> {
    let found = app.broker.describe::<K>(call.caller, Some(name)).await?.remove(name).and_then(with_owner);
    found.ok_or_else(|| Error::NotFound(format!("there is no such {}", K::NOUN)))
}

/// `None` if it has no status.
fn with_owner(mut found: Description) -> Option<Description> {
    found.status.as_object_mut()?.insert("owner".into(), found.owner.as_deref().map(user_name).into());
    Some(found)
}

/// Without the grants of removed clients, which would go to the new holders of their names if it were sent back.
fn with_users(app: &App, mut status: Value) -> Value {
    let grants = status["grant"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let holds = |grant: &&str| !app.gate.auth.as_ref().is_some_and(|auth| auth.has_lapsed(grant));
    status["grant"] = grants.filter(holds).map(user_name).collect();
    status
}

/// Turns the users that a PUT names into the grantees that are stored.
fn address_grants(app: &App, grants: &mut Vec<String>) -> Result<()> {
    *grants = grants.iter().map(|user| owner_name(user)).collect::<Result<_>>()?;
    if let Some(auth) = &app.gate.auth {
        auth.address_grants(grants);
    }
    Ok(())
}

pub(super) fn url<K: Kind>(app: &App, name: &str) -> String {
    app.url_of(&format!("/{}s/{name}", K::NOUN))
}

/// The tag is that of the definition alone. The rest changes under it, so no cache may keep the reply.
pub(super) fn described(status: &Value, tag: Option<String>) -> Response {
    let mut response = reply::with_type(JSON, status.to_string());
    let tag = tag.and_then(|tag| HeaderValue::try_from(format!("\"{tag}\"")).ok());
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().extend(tag.map(|tag| (header::ETAG, tag)));
    response
}

fn precondition(headers: &HeaderMap) -> Result<Precondition> {
    match (tags(headers, header::IF_MATCH), tags(headers, header::IF_NONE_MATCH)) {
        (None, None) => Ok(Precondition::None),
        (Some(tags), None) => Ok(Precondition::IfMatch(tags)),
        (None, Some(tags)) if tags == ["*"] => Ok(Precondition::IfAbsent),
        _ => Err(Error::Invalid("If-None-Match can only be * here, and cannot come with If-Match".into())),
    }
}

/// A proxy that compresses replies marks their tags as weak. They still name one definition.
fn tags(headers: &HeaderMap, name: HeaderName) -> Option<Vec<String>> {
    let lists = headers.get_all(name).into_iter().map(|list| list.to_str().unwrap_or_default());
    let bare = |tag: &str| tag.trim().trim_start_matches("W/").trim_matches('"').to_owned();
    Some(lists.flat_map(|list| list.split(',')).map(bare).collect::<Vec<_>>()).filter(|tags| !tags.is_empty())
}
