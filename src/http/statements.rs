//! A POST of bare statements, which RDF-Connect's stock SPARQL processor sends to the same URL as its updates.

use axum::http::Method;
use axum::http::request::Parts;
use oxigraph::io::RdfFormat;

use super::body::RequestBody;
use super::media::{self, MediaType};
use super::reply::{self, Outcome};
use super::{Call, once};
use crate::auth::{Scope, require};
use crate::broker::Write;
use crate::rdf::{Term, parse_document};

/// The syntax of the request's body, if it is such a POST.
pub(super) fn format(head: &Parts) -> Option<RdfFormat> {
    let media_type = MediaType::parse(media::content_type(&head.headers));
    let format = [RdfFormat::NQuads, RdfFormat::NTriples].into_iter().find(|it| media_type.is(it.media_type()));
    format.filter(|_| head.method == Method::POST)
}

pub(super) async fn insert(call: Call<'_>, format: RdfFormat, body: RequestBody) -> Outcome {
    require(call.caller, Scope::Write)?;
    MediaType::parse(media::content_type(&call.head.headers)).require_utf8()?;
    let key = once::key(&call.head.headers)?;
    let quads =
        body.read_with(call, move |input| Ok(parse_document(input, format, None, Term::default_graph(), true)?));
    let written = call.app.broker.write_once(call.caller, Write::Insert(quads.await?), key).await?;
    Ok(reply::done(call.caller, written))
}
