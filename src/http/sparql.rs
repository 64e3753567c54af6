//! Queries and updates: <https://www.w3.org/TR/sparql11-protocol/>.

use axum::http::Method;

use super::body::RequestBody;
use super::media::{self, MediaType};
use super::parameters::{Parameters, utf8};
use super::reply::{self, Outcome, unsupported_media_type};
use super::{Call, description, events, once, results, statements};
use crate::Error;
use crate::auth::{Permit, Scope, require};
use crate::broker::Request;
use crate::formats::{Failure, graph_names};
use crate::limits::LONG_TEXT;

pub(crate) const QUERY_TYPE: &str = "application/sparql-query";
const UPDATE_TYPE: &str = "application/sparql-update";
pub(crate) const FORM_TYPE: &str = "application/x-www-form-urlencoded";

/// Which operations a path takes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Endpoint {
    Query,
    Update,
    Both,
}

enum Operation {
    Query(String),
    Update(String),
}

pub(crate) async fn handle(call: Call<'_>, endpoint: Endpoint, body: RequestBody) -> Outcome {
    let Call { app, head, .. } = call;
    let mut parameters = Parameters::of_url(&head.uri)?;
    // Any page can make a browser follow a URL, so a URL alone never changes data.
    if parameters.take("update")?.is_some() {
        return Err(Failure::invalid("an update must be sent in the body of a POST, not in the URL"));
    }
    if let Some(format) = statements::format(head).filter(|_| endpoint != Endpoint::Query) {
        parameters.refuse_other_graphs(&[])?;
        return Box::pin(statements::insert(call, format, body)).await;
    }
    let operation = if head.method == Method::POST {
        posted(call, &mut parameters, body).await?
    } else {
        match parameters.take("query")? {
            Some(text) => Operation::Query(text),
            None if parameters.names().next().is_none() => return description::respond(call, endpoint),
            None => return Err(Failure::invalid("the URL has no \"query\" parameter")),
        }
    };
    let request = |text, [default, named]: [&str; 2]| {
        parameters.refuse_other_graphs(&[default, named])?;
        Ok::<_, Error>(Request {
            text,
            base: Some(app.base.clone()),
            default_graphs: graph_names(default, parameters.all(default))?,
            named_graphs: graph_names(named, parameters.all(named))?,
        })
    };
    match (operation, endpoint) {
        (Operation::Update(_), Endpoint::Query) => Err(Failure::invalid("this is an update; send it to /update")),
        (Operation::Query(_), Endpoint::Update) => Err(Failure::invalid("this is a query; send it to /query")),
        (Operation::Update(text), _) => {
            update(call, request(text, ["using-graph-uri", "using-named-graph-uri"])?).await
        }
        (Operation::Query(text), _) => {
            Box::pin(query(call, request(text, ["default-graph-uri", "named-graph-uri"])?)).await
        }
    }
}

pub(crate) async fn update(call: Call<'_>, request: Request) -> Outcome {
    require(call.caller, Scope::Write)?;
    let _until_done = permit_for(call, &request.text)?;
    match call.app.broker.update_once(call.caller, request, once::key(&call.head.headers)?).await {
        Ok(written) => Ok(reply::done(call.caller, written)),
        // SEPA's Java client takes a 404 for a timeout, and sends the update again.
        Err(Error::NotFound(cause)) => Err(Failure::invalid(cause)),
        Err(error) => Err(error.into()),
    }
}

pub(crate) async fn query(call: Call<'_>, request: Request) -> Outcome {
    let Call { app, caller, head, .. } = call;
    require(caller, Scope::Read)?;
    let parsing = permit_for(call, &request.text)?;
    if media::prefers_events(&head.headers) {
        return events::live_query(call, request).await;
    }
    let query = app.broker.query(caller, request).await?;
    drop(parsing);
    let offer = media::for_query(&head.headers, query.form())?;
    results::respond(call, query, offer).await
}

fn permit_for(call: Call<'_>, text: &str) -> Result<Option<Permit>, Error> {
    (text.len() > LONG_TEXT).then(|| call.long_request()).transpose()
}

/// The operation in the body of a POST. The other fields of a form join `parameters`.
async fn posted(call: Call<'_>, parameters: &mut Parameters, body: RequestBody) -> Result<Operation, Failure> {
    let headers = &call.head.headers;
    let media_type = MediaType::parse(media::content_type(headers));
    let (is_update, is_form) = (media_type.is(UPDATE_TYPE), media_type.is(FORM_TYPE));
    if !is_update && !is_form && !media_type.is(QUERY_TYPE) {
        return Err(unsupported_media_type(format!(
            "the Content-Type must be {QUERY_TYPE}, {UPDATE_TYPE} or {FORM_TYPE}, not \"{}\"",
            media_type.essence
        )));
    }
    media_type.require_utf8()?;
    let bytes = body.bytes(call).await?;
    if is_form {
        parameters.add(&bytes)?;
    }
    match (parameters.take("query")?, parameters.take("update")?, is_form) {
        (None, None, false) if is_update => Ok(Operation::Update(utf8(bytes)?)),
        (None, None, false) => Ok(Operation::Query(utf8(bytes)?)),
        (Some(text), None, true) => Ok(Operation::Query(text)),
        (None, Some(text), true) => Ok(Operation::Update(text)),
        (None, None, true) => Err(Failure::invalid(format!(
            "the form has no \"query\" or \"update\" field; bare SPARQL needs the Content-Type {QUERY_TYPE} or {UPDATE_TYPE}"
        ))),
        _ => Err(Failure::invalid("the request has more than one query or update")),
    }
}
