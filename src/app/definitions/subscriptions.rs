//! `/subscriptions/NAME`.

use std::sync::Arc;

use serde_json::Value;

use super::{Resource, owners, secrets, settings};
use crate::app::{App, kinds, status};
use crate::broker::{Defined, Kind, NamedShapes, NamedSubscriptions, Precondition, Request, SubscriptionDefinition};
use crate::formats::{Failure, graph_names};
use crate::http::Call;
use crate::http::body::RequestBody;
use crate::http::media::{self, MediaType};
use crate::http::parameters::{Parameters, utf8};
use crate::http::reply::{JSON, Outcome, unsupported_media_type};
use crate::http::sparql::{FORM_TYPE, QUERY_TYPE};
use crate::work::to_the_end;
use crate::{Error, Result, push};

const DATASET: [&str; 2] = ["default-graph-uri", "named-graph-uri"];

impl Resource for NamedSubscriptions {
    const SECRETS: &[&str] = push::SECRETS;
    const DESTINATION: &[&str] = &["push.url", "push.ca"];

    fn members(definition: &SubscriptionDefinition) -> Value {
        let mut members = settings::to_json(definition, true);
        members[push::MEMBER] = definition.extra.get(push::MEMBER).cloned().unwrap_or_default();
        members
    }

    async fn read(app: &App, call: Call<'_>, name: &str, body: RequestBody) -> Result<SubscriptionDefinition, Failure> {
        let mut definition = read_definition(app, call, name, body).await?;
        definition.request.base = Some(app.base.clone());
        if let Some(auth) = &app.gate.auth {
            auth.address_grants(&mut definition.grant);
        }
        kinds::settle_push(&app.broker, call.caller, &mut definition).await?;
        Ok(definition)
    }

    async fn show(app: &Arc<App>, call: Call<'_>, name: &str) -> Outcome {
        status::subscription(app, call, name).await
    }

    async fn put(
        app: &Arc<App>,
        call: Call<'_>,
        name: &str,
        definition: SubscriptionDefinition,
        precondition: Precondition,
    ) -> Result<Defined> {
        let (app, caller, from, name) = (Arc::clone(app), call.caller.clone(), call.from, name.to_owned());
        to_the_end(async move { owners::define(&app, &caller, from, &name, definition, precondition).await }).await
    }

    async fn delete(app: &Arc<App>, call: Call<'_>, name: &str, precondition: Precondition) -> Result<()> {
        if let Some(shapes) = name.strip_prefix(NamedShapes::SUBSCRIPTIONS)
            && app.broker.metadata().get(&NamedShapes::key(shapes)).is_some()
        {
            return Err(Error::Conflict(format!("this subscription goes with /shapes/{shapes}, and ends with those")));
        }
        let (app, caller, name) = (Arc::clone(app), call.caller.clone(), name.to_owned());
        to_the_end(async move { owners::undefine(&app, &caller, &name, precondition).await }).await
    }
}

async fn read_definition(
    app: &App,
    call: Call<'_>,
    name: &str,
    body: RequestBody,
) -> Result<SubscriptionDefinition, Failure> {
    let media_type = MediaType::parse(media::content_type(&call.head.headers));
    // These are what curl and fetch send unless told otherwise. No query begins with a brace, so the body can decide.
    let is_unstated = [FORM_TYPE, "text/plain", ""].iter().any(|unstated| media_type.is(unstated));
    if !is_unstated && !media_type.is(JSON) && !media_type.is(QUERY_TYPE) {
        let cause = format!("the Content-Type must be {QUERY_TYPE} or {JSON}, not \"{}\"", media_type.essence);
        return Err(unsupported_media_type(cause));
    }
    media_type.require_utf8()?;
    let parameters = Parameters::of_url(&call.head.uri)?;
    let text = utf8(body.bytes(call).await?)?;
    let text = text.trim_start_matches('\u{feff}');
    let is_json = media_type.is(JSON) || is_unstated && text.trim_start().starts_with('{');
    if let Some(name) = parameters.names().find(|name| is_json || !DATASET.contains(name)) {
        return Err(Failure::invalid(format!("the URL cannot have \"{name}\"; settings are members of a JSON body")));
    }
    if is_json {
        return Ok(settings::from_json(&secrets::restore::<NamedSubscriptions>(app, call, name, text.into()).await?)?);
    }
    let [default_graphs, named_graphs] = DATASET.map(|name| graph_names(name, parameters.all(name)));
    let request = Request { default_graphs: default_graphs?, named_graphs: named_graphs?, ..text.into() };
    Ok(SubscriptionDefinition { request, ..SubscriptionDefinition::default() })
}
