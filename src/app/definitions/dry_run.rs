//! `/KIND/NAME/dry-run`: what a PUT or a DELETE would change.

use std::collections::BTreeSet;

use axum::http::Method;
use serde_json::{Value, json};

use super::{Resource, described, precondition};
use crate::app::App;
use crate::http::Call;
use crate::http::body::RequestBody;
use crate::http::reply::Outcome;

pub(super) async fn answer<R: Resource>(app: &App, call: Call<'_>, name: &str, body: RequestBody) -> Outcome {
    let (is_put, precondition) = (call.head.method == Method::PUT, precondition(&call.head.headers)?);
    let definition = if is_put { Some(R::read(app, call, name, body).await?) } else { None };
    let run = app.broker.dry_run::<R>(call.caller, name, definition, precondition).await?;
    let action = match &run.tag {
        None => "create",
        Some(_) if run.is_unchanged => "none",
        Some(_) if is_put => "change",
        Some(_) => "delete",
    };
    let differences =
        run.definitions.map(|(old, new)| differences("", &R::members(&old), &R::members(&new), R::SECRETS));
    let reply = json!({
        "action": action,
        "etag": run.tag.map(|tag| format!("\"{tag}\"")),
        "differences": differences.unwrap_or_default(),
        "discards": run.discards,
        "ownedByAnother": run.is_foreign,
    });
    Ok(described(&reply, None))
}

/// The members at or below `path` that differ. A secret is only named.
fn differences(path: &str, old: &Value, new: &Value, secrets: &[&str]) -> Vec<Value> {
    let is_empty = |value: &Value| value.is_null() || *value == json!({});
    if old == new || is_empty(old) && is_empty(new) {
        Vec::new()
    } else if secrets.contains(&path) {
        vec![json!({ "member": path, "secret": true })]
    } else if old.is_object() || new.is_object() {
        let names: BTreeSet<_> = [old, new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()).collect();
        let below =
            |name| differences(format!("{path}.{name}").trim_start_matches('.'), &old[name], &new[name], secrets);
        names.into_iter().flat_map(below).collect()
    } else {
        vec![json!({ "member": path, "from": old, "to": new })]
    }
}
