//! Application profiles, and their operations by id.

use std::borrow::Cow;
use std::sync::Arc;

use axum::http::{Method, header};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};
use url::Url;

use super::App;
use crate::broker::Request;
use crate::formats::{Failure, Operations};
use crate::http::body::RequestBody;
use crate::http::parameters::{Parameters, utf8};
use crate::http::reply::{self, JSON, Outcome};
use crate::http::{Call, sparql};
use crate::jsap::{Kind, LONGEST_REQUEST, from_pairs};
use crate::work::{self, Size};
use crate::{Error, Result, json};

/// An operation as a path names it, still percent-encoded.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    profile: &'a str,
    pub(super) kind: Kind,
    id: &'a str,
}

impl<'a> Target<'a> {
    /// `path` is what follows `/jsap/`.
    pub(super) fn of(path: &'a str) -> Option<Self> {
        let (profile, rest) = path.split_once('/')?;
        match rest.split_once('/')? {
            ("queries", id) => Some(Self { profile, kind: Kind::Query, id }),
            ("updates", id) => Some(Self { profile, kind: Kind::Update, id }),
            _ => None,
        }
    }
}

pub(super) fn list(app: &App, call: Call<'_>) -> Outcome {
    let base = base(app, call)?;
    let describe = |(name, _)| {
        let mut url = base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["jsap", name]);
        }
        json!({ "name": name, "url": url.as_str() })
    };
    Ok(reply::with_type(JSON, app.options.profiles.iter().map(describe).collect::<Value>().to_string()))
}

pub(super) fn profile(app: &App, call: Call<'_>, name: &str) -> Outcome {
    let profile = app.options.profiles.get(&decoded(name))?;
    Ok(reply::with_type(JSON, profile.published(&base(app, call)?, app.gate.auth.is_some()).to_string()))
}

pub(super) async fn run(
    app: &App,
    call: Call<'_>,
    Target { profile, kind, id }: Target<'_>,
    body: RequestBody,
) -> Outcome {
    let (profiles, profile, id) = (Arc::clone(&app.options.profiles), decoded(profile), decoded(id));
    let operation = app.options.profiles.get(&profile)?.operation(kind, &id)?;
    let parameters = Parameters::of_url(&call.head.uri)?;
    let request = if call.head.method == Method::POST {
        if let Some(name) = parameters.names().next() {
            return Err(Failure::invalid(format!("a POST has its bindings in the body, but the URL has \"{name}\"")));
        }
        let body = body.at_most(LONGEST_REQUEST).bytes(call).await?;
        let (size, profile, id) = (Size::text(body.len()), profile.into_owned(), id.into_owned());
        let permit = (!size.is_brief()).then(|| call.long_request()).transpose()?;
        work::run(size, move || {
            let _until_done = permit;
            let _room = json::room_for(&body, json::BYTES_A_VALUE)?;
            profiles.fill(&profile, kind, &id, &from_body(body)?)
        })
        .await?
    } else {
        operation.fill(&from_pairs(parameters.pairs()))?
    };
    let request = Request { base: Some(app.base.clone()), ..request };
    match kind {
        Kind::Query => sparql::query(call, request).await,
        Kind::Update => sparql::update(call, request).await,
    }
}

/// Other members are refused: with its values in the wrong place, an update would quietly write its defaults.
fn from_body(body: Vec<u8>) -> Result<Value> {
    let text = utf8(body)?;
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Value::Null);
    }
    let unfit = |cause: String| Error::Invalid(format!("the body must be {{\"bindings\":{{…}}}}: {cause}"));
    let mut members: Map<String, Value> = serde_json::from_str(text).map_err(|error| unfit(error.to_string()))?;
    let bindings = members.shift_remove("bindings").unwrap_or_default();
    members.keys().next().map_or(Ok(bindings), |other| Err(unfit(format!("it has \"{other:.200}\""))))
}

/// The public URL if there is one, and else the address by which this client found the broker, which the guard has checked.
fn base(app: &App, Call { head, .. }: Call<'_>) -> Result<Url> {
    let host = head.headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let as_asked = host.filter(|_| app.options.public_url.is_none());
    let as_asked = as_asked.and_then(|host| Url::parse(&format!("{}://{host}/", app.options.scheme())).ok());
    as_asked.map_or_else(|| Url::parse(&app.base), Ok).map_err(|error| Error::Internal(error.to_string()))
}

fn decoded(segment: &str) -> Cow<'_, str> {
    percent_decode_str(segment).decode_utf8_lossy()
}
