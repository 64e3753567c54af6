//! `/mirrors`: the streams that this broker follows.

use std::sync::Arc;

use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::body::RequestBody;
use super::named::to_the_end;
use super::owners::define_mirror;
use super::reply::{self, JSON, Outcome};
use super::routes::Call;
use crate::broker::Defined;
use crate::sepa::Failure;

const LONGEST_DEFINITION: usize = 64 << 10;

pub(super) fn list(call: Call<'_>) -> Response {
    reply::with_type(JSON, Value::from(call.app.mirrors.list(call.caller)).to_string())
}

pub(super) async fn handle(call: Call<'_>, name: &str, body: RequestBody) -> Outcome {
    let (app, identity, owned_name) = (Arc::clone(call.app), call.identity.clone(), name.to_owned());
    let status = match call.head.method {
        Method::PUT => {
            let text = body.at_most(LONGEST_DEFINITION).bytes(call).await?;
            let definition = serde_json::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
                .map_err(|error| Failure::invalid(format!("a mirror is {{\"stream\":URL,\"graph\":IRI}}: {error}")))?;
            match to_the_end(async move { define_mirror(&app, &identity, &owned_name, definition).await }).await? {
                Defined::Created => StatusCode::CREATED,
                Defined::Changed | Defined::Unchanged => StatusCode::OK,
            }
        }
        Method::DELETE => {
            to_the_end(async move { app.mirrors.remove(identity.caller(), &owned_name).await }).await?;
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        _ => StatusCode::OK,
    };
    Ok((status, reply::with_type(JSON, call.app.mirrors.describe(call.caller, name)?.to_string())).into_response())
}
