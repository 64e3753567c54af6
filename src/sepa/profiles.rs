//! Messages that name an operation of an application profile, in place of SPARQL.

use std::sync::Arc;

use serde_json::Value;

use super::Session;
use crate::broker::Request;
use crate::sparql::Kind;
use crate::work::{self, Size};
use crate::{Error, Result};

/// The request that the body of a `subscribe` or an `update` stands for.
pub(super) async fn fill(session: &Session, kind: Kind, body: Value) -> Result<Request> {
    let has_rows =
        |value: &Value| value.is_array() || value.as_object().is_some_and(|it| it.values().any(Value::is_array));
    let size = if has_rows(&body["bindings"]) { Size::UNKNOWN } else { Size::items(1) };
    let profiles = Arc::clone(&session.profiles);
    let fill = move || {
        let unnamed = || Error::Invalid("the request needs \"jsap\" and \"id\" members that are strings".into());
        let (profile, id) = body["jsap"].as_str().zip(body["id"].as_str()).ok_or_else(unnamed)?;
        profiles.fill(profile, kind, id, &body["bindings"])
    };
    work::run(size, fill).await
}
