//! Whole graphs and the whole dataset: <https://www.w3.org/TR/sparql11-http-rdf-update/>.

use std::convert::Infallible;

use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream;
use serde_json::json;
use tokio::runtime::Handle;

use super::body::{RequestBody, read_to_end};
use super::media::{self, MediaType};
use super::messages::{Tally, commit_each};
use super::parameters::Parameters;
use super::reply::{self, Outcome, unsupported_media_type};
use super::{Call, once, results};
use crate::Error;
use crate::broker::{Target, Write, Written};
use crate::formats::{Failure, graph_name};
use crate::journal::upload;
use crate::rdf::{ContextLoader, Messages, Quad, Reading, Syntax, Term, Unpacker, announces_log, xml_charset};

const TYPES: &str = "text/turtle, application/n-triples, application/trig, application/n-quads, application/ld+json, \
                     application/rdf+xml, text/n3 or text/html";

/// `direct` is the path of a request whose URL is itself the name of the graph.
pub(crate) async fn handle(call: Call<'_>, direct: Option<&str>, body: RequestBody) -> Outcome {
    let graph = addressed_graph(call, direct)?;
    match call.head.method {
        Method::PUT => put(call, graph, body).await,
        Method::POST => post(call, graph, body).await,
        Method::DELETE => delete(call, graph).await,
        _ => {
            let query = call.app.broker.export(call.caller, target(graph))?;
            let offer = media::for_document(&call.head.headers, query.form())?;
            results::respond(call, query, offer).await
        }
    }
}

/// `None` is the whole dataset.
fn addressed_graph(Call { app, head, .. }: Call<'_>, direct: Option<&str>) -> Result<Option<Term>, Failure> {
    let mut parameters = Parameters::of_url(&head.uri)?;
    let (named, default) = (parameters.take("graph")?, parameters.take("default")?);
    // With a misspelt parameter, a request that is meant for one graph would act on all of them, or on a new one.
    if !head.method.is_safe() || direct.is_none() && named.is_none() && default.is_none() {
        parameters.refuse_rest("use ?graph=IRI or ?default")?;
    }
    match (direct, named, default) {
        (None, None, None) => Ok(None),
        (Some(path), None, None) => Ok(Some(graph_name("the URL", &app.url_of(path))?)),
        (None, Some(iri), None) => Ok(Some(graph_name("graph", &iri)?)),
        (None, None, Some(_)) => Ok(Some(Term::default_graph().clone())),
        _ => Err(Failure::invalid("the request names more than one graph")),
    }
}

fn target(graph: Option<Term>) -> Target {
    graph.map_or(Target::Dataset, Target::Graph)
}

async fn commit(call: Call<'_>, write: Write) -> Result<Written, Error> {
    call.app.broker.write_once(call.caller, write, once::key(&call.head.headers)?).await
}

/// A caller who may write a graph but not read it is not told whether it had anything.
fn was_absent(call: Call<'_>, graph: Option<&Term>, written: Written) -> bool {
    !written.existed && graph.is_some_and(|graph| call.caller.rights().read.contains(graph))
}

async fn put(call: Call<'_>, graph: Option<Term>, body: RequestBody) -> Outcome {
    let upload = Upload { replaces: Some(target(graph.clone())), ..Upload::new(call, graph.as_ref()) };
    let written = match upload.read(call, body).await? {
        Received::Document(write, _) => commit(call, write).await?,
        Received::Log(tally, _) => return Ok(report(tally, None)),
    };
    Ok(if was_absent(call, graph.as_ref(), written) && written.added > 0 {
        (StatusCode::CREATED, reply::done(call.caller, written)).into_response()
    } else {
        (StatusCode::NO_CONTENT, reply::counts(call.caller, written), ()).into_response()
    })
}

/// Triples that are posted to the store itself become a new graph.
async fn post(call: Call<'_>, graph: Option<Term>, body: RequestBody) -> Outcome {
    let mut upload = Upload::new(call, graph.as_ref());
    if graph.is_none() {
        upload.graph = Term::iri(&call.app.url_of(&format!("/store/{}", uuid::Uuid::new_v4())));
    }
    let (written, minted) = match upload.read(call, body).await? {
        Received::Document(_, Some(_)) if once::key(&call.head.headers)?.is_some() => {
            return Err(Failure::invalid("with an Idempotency-Key, triples need ?graph=IRI or ?default"));
        }
        Received::Document(write, minted) => (commit(call, write).await?, minted),
        Received::Log(tally, minted) => return Ok(report(tally, minted)),
    };
    Ok(match minted {
        Some(minted) => {
            (StatusCode::CREATED, [(header::LOCATION, String::from(minted.text()))], reply::done(call.caller, written))
                .into_response()
        }
        None if was_absent(call, graph.as_ref(), written) && written.added > 0 => {
            (StatusCode::CREATED, reply::done(call.caller, written)).into_response()
        }
        None => reply::done(call.caller, written),
    })
}

/// The reply to a log, which always says how far it got.
fn report(Tally { committed, failure, stragglers }: Tally, minted: Option<Term>) -> Response {
    let minted = minted.filter(|_| committed > 0);
    let (status, mut object) = match failure {
        None if minted.is_some() => (StatusCode::CREATED, json!({})),
        None => (StatusCode::OK, json!({})),
        Some(error) => {
            let mut description =
                format!("message {} failed, after {committed} were committed: {error}", committed + 1);
            if stragglers > 0 {
                description += &format!("; {stragglers} later ones were on their way and are committed too");
            }
            let failure = Failure::from(error);
            let mut object = failure.to_value(None);
            object["error_description"] = description.into();
            (failure.status, object)
        }
    };
    object["committed"] = committed.into();
    let location = minted.as_ref().map(|minted| [(header::LOCATION, String::from(minted.text()))]);
    (status, location, reply::with_type(reply::JSON, object.to_string())).into_response()
}

async fn delete(call: Call<'_>, graph: Option<Term>) -> Outcome {
    let written = commit(call, Write::Replace(target(graph.clone()), Vec::new())).await?;
    match &graph {
        Some(graph) if !graph.is_default_graph() && was_absent(call, Some(graph), written) => {
            Err(Error::NotFound(format!("there is no graph {graph}")).into())
        }
        _ => Ok(reply::done(call.caller, written)),
    }
}

/// What a body held, and the graph that was made up for it if that got any triples.
enum Received {
    Document(Write, Option<Term>),
    /// Its messages have been committed while it was read.
    Log(Tally, Option<Term>),
}

/// Where the statements in a request's documents go.
struct Upload {
    /// The graph for a document of triples.
    graph: Term,
    /// Whether a document in a dataset format keeps its own graphs.
    to_dataset: bool,
    replaces: Option<Target>,
    base: String,
    contexts: ContextLoader,
}

impl Upload {
    fn new(call: Call<'_>, graph: Option<&Term>) -> Self {
        let named = graph.filter(|graph| !graph.is_default_graph());
        Self {
            graph: graph.unwrap_or(Term::default_graph()).clone(),
            to_dataset: graph.is_none(),
            replaces: None,
            base: named.map_or_else(|| call.app.base.as_str().into(), |graph| graph.text().into()),
            contexts: call.app.broker.config().outbound.context_loader(),
        }
    }

    async fn read(self, call: Call<'_>, body: RequestBody) -> Result<Received, Failure> {
        let content_type = media::content_type(&call.head.headers).to_owned();
        let (broker, caller) = (call.app.broker.clone(), call.caller.clone());
        let (has_key, limit) = (once::key(&call.head.headers)?.is_some(), call.app.max_body());
        body.read_with(call, move |input| {
            let (media_type, mut minted) = (MediaType::parse(&content_type), None);
            if media_type.is("multipart/form-data") {
                let boundary = media_type.parameter("boundary").unwrap_or_default();
                let quads = self.form(read_to_end(input)?, boundary, limit)?;
                return Ok(Received::Document(self.write(quads, &mut minted), minted));
            }
            if media_type.is(upload::MEDIA_TYPE) && self.to_dataset {
                return Ok(Received::Document(self.write(upload::read(input)?, &mut minted), minted));
            }
            let reading = Reading { is_log: announces_log(&content_type), ..self.reading(&content_type, "")? };
            let mut messages = Messages::new(input, reading)?;
            let first = messages.next();
            if !messages.is_log() {
                let quads = first.transpose()?.unwrap_or_default();
                return Ok(Received::Document(self.write(quads, &mut minted), minted));
            }
            if has_key {
                return Err(Failure::invalid("an Idempotency-Key is for one commit, and a log of messages is many"));
            }
            let writes = first.into_iter().chain(messages).map(|quads| Ok(self.write(quads?, &mut minted)));
            Ok(Received::Log(commit_each(&broker, &caller, writes), minted))
        })
        .await
    }

    fn write(&self, quads: Vec<Quad>, minted: &mut Option<Term>) -> Write {
        if let Some(target) = &self.replaces {
            return Write::Replace(target.clone(), quads);
        }
        if self.to_dataset && quads.iter().any(|quad| *quad.graph() == self.graph) {
            *minted = Some(self.graph.clone());
        }
        Write::Insert(quads)
    }

    /// The statements in the files of a form, which may unpack to `limit` bytes.
    fn form(&self, form: Vec<u8>, boundary: &str, limit: usize) -> Result<Vec<Quad>, Failure> {
        let files = Handle::current().block_on(files(form, boundary));
        let files = files.map_err(|error| Failure::invalid(format!("the multipart body is malformed: {error}")))?;
        if files.is_empty() {
            return Err(Failure::invalid("the form has no file"));
        }
        let (mut unpacker, mut quads) = (Unpacker::new(limit), Vec::new());
        for File { content_type, name, content } in files {
            unpacker.unpack(content.as_ref(), &name, &mut |input, member| {
                let reading = member.map_or_else(|| self.reading(&content_type, &name), |it| self.reading("", it));
                let read = reading.and_then(|reading| Ok(reading.document(input)?));
                read.map(|mut more| quads.append(&mut more)).map_err(|failure| failure.in_file(member.unwrap_or(&name)))
            })?;
        }
        Ok(quads)
    }

    fn reading<'a>(&'a self, content_type: &'a str, file_name: &str) -> Result<Reading<'a>, Failure> {
        let media_type = MediaType::parse(content_type);
        let format = Syntax::of(media_type.essence, file_name).ok_or_else(|| {
            unsupported_media_type(match file_name {
                "" => format!("the Content-Type must be {TYPES}, not \"{}\"", media_type.essence),
                _ => format!("the name must have an extension such as .ttl, or the Content-Type must be {TYPES}"),
            })
        })?;
        if !format.has_charset() {
            media_type.require_utf8()?;
        }
        let keeps_graphs = self.to_dataset && format.supports_datasets();
        Ok(Reading {
            base: Some(&self.base),
            allow_named_graphs: keeps_graphs,
            charset: xml_charset(content_type),
            contexts: Some(&self.contexts),
            ..Reading::new(format, if keeps_graphs { Term::default_graph() } else { &self.graph })
        })
    }
}

/// A part of a form.
struct File {
    content_type: String,
    name: String,
    content: Bytes,
}

async fn files(form: Vec<u8>, boundary: &str) -> Result<Vec<File>, multer::Error> {
    let mut form = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(form)]), boundary);
    let mut files = Vec::new();
    while let Some(part) = form.next_field().await? {
        let content_type = media::content_type(part.headers()).to_owned();
        let name = part.file_name().unwrap_or_default().to_owned();
        files.push(File { content_type, name, content: part.bytes().await? });
    }
    Ok(files)
}
