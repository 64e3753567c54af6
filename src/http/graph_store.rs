//! Whole graphs and the whole dataset: <https://www.w3.org/TR/sparql11-http-rdf-update/>.

use std::convert::Infallible;
use std::io::Read;

use axum::http::{Method, StatusCode, header};
use axum::response::IntoResponse;
use futures_util::stream;
use tokio::runtime::Handle;

use super::body::{RequestBody, read_to_end};
use super::media::{self, MediaType};
use super::parameters::Parameters;
use super::reply::{self, Outcome, unsupported_media_type};
use super::results;
use super::routes::Call;
use crate::Error;
use crate::broker::{Target, Write, Written};
use crate::rdf::{Quad, Term, format_of, parse_document};
use crate::sepa::{Failure, graph_name};

/// `direct` is the path of a request whose URL is itself the name of the graph.
pub(super) async fn handle(call: Call<'_>, direct: Option<&str>, body: RequestBody) -> Outcome {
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
    // With a misspelt parameter, a request that is meant for one graph would wipe them all.
    if let (Some(unknown), &Method::PUT | &Method::DELETE) = (parameters.names().next(), &head.method) {
        return Err(Failure::invalid(format!("the parameter \"{unknown}\" is unknown; use ?graph=IRI or ?default")));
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

/// A caller who may write a graph but not read it is not told whether it had anything.
fn was_absent(call: Call<'_>, graph: Option<&Term>, written: Written) -> bool {
    !written.existed && graph.is_some_and(|graph| call.caller.rights().read.contains(graph))
}

async fn put(call: Call<'_>, graph: Option<Term>, body: RequestBody) -> Outcome {
    let quads = Upload::new(call, graph.as_ref()).read(call, body).await?;
    let written = call.app.broker.write(call.caller, Write::Replace(target(graph.clone()), quads)).await?;
    Ok(if was_absent(call, graph.as_ref(), written) && written.added > 0 {
        (StatusCode::CREATED, reply::done()).into_response()
    } else {
        StatusCode::NO_CONTENT.into_response()
    })
}

/// Triples that are posted to the store itself become a new graph.
async fn post(call: Call<'_>, graph: Option<Term>, body: RequestBody) -> Outcome {
    let mut upload = Upload::new(call, graph.as_ref());
    let minted = graph.is_none().then(|| Term::iri(&call.app.url_of(&format!("/store/{}", uuid::Uuid::new_v4()))));
    if let Some(minted) = &minted {
        upload.graph = minted.clone();
    }
    let quads = upload.read(call, body).await?;
    let minted = minted.filter(|minted| quads.iter().any(|quad| quad.graph() == minted));
    let written = call.app.broker.write(call.caller, Write::Insert(quads)).await?;
    Ok(match minted {
        Some(minted) => (StatusCode::CREATED, [(header::LOCATION, minted.text())], reply::done()).into_response(),
        None if was_absent(call, graph.as_ref(), written) && written.added > 0 => {
            (StatusCode::CREATED, reply::done()).into_response()
        }
        None => reply::done(),
    })
}

async fn delete(call: Call<'_>, graph: Option<Term>) -> Outcome {
    let written = call.app.broker.write(call.caller, Write::Replace(target(graph.clone()), Vec::new())).await?;
    match &graph {
        Some(graph) if !graph.is_default_graph() && was_absent(call, Some(graph), written) => {
            Err(Error::NotFound(format!("there is no graph {graph}")).into())
        }
        _ => Ok(reply::done()),
    }
}

/// Where the statements in a request's documents go.
struct Upload {
    /// The graph for a document of triples.
    graph: Term,
    /// Whether a document in a dataset format keeps its own graphs.
    to_dataset: bool,
    base: String,
}

impl Upload {
    fn new(call: Call<'_>, graph: Option<&Term>) -> Self {
        let named = graph.filter(|graph| !graph.is_default_graph());
        Self {
            graph: graph.unwrap_or(Term::default_graph()).clone(),
            to_dataset: graph.is_none(),
            base: named.map_or(call.app.base.as_str(), Term::text).to_owned(),
        }
    }

    async fn read(self, call: Call<'_>, body: RequestBody) -> Result<Vec<Quad>, Failure> {
        let content_type = media::content_type(&call.head.headers).to_owned();
        body.read_with(call, move |input| match MediaType::parse(&content_type) {
            form if form.is("multipart/form-data") => {
                let whole = read_to_end(input)?;
                Handle::current().block_on(self.parts(whole, form.parameter("boundary").unwrap_or_default()))
            }
            media_type => self.document(input, media_type, ""),
        })
        .await
    }

    async fn parts(&self, form: Vec<u8>, boundary: &str) -> Result<Vec<Quad>, Failure> {
        let invalid = |error| Failure::invalid(format!("the multipart body is malformed: {error}"));
        let mut form = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(form)]), boundary);
        let mut quads = Vec::new();
        while let Some(part) = form.next_field().await.map_err(invalid)? {
            let content_type = media::content_type(part.headers()).to_owned();
            let file_name = part.file_name().unwrap_or_default().to_owned();
            let document = part.bytes().await.map_err(invalid)?;
            quads.append(&mut self.document(document.as_ref(), MediaType::parse(&content_type), &file_name)?);
        }
        Ok(quads)
    }

    fn document(&self, input: impl Read, media_type: MediaType<'_>, file_name: &str) -> Result<Vec<Quad>, Failure> {
        media_type.require_utf8()?;
        let format = format_of(media_type.essence, file_name).ok_or_else(|| {
            unsupported_media_type(format!(
                "the Content-Type must be text/turtle, application/n-triples, application/trig, application/n-quads, \
                 application/ld+json, application/rdf+xml or text/n3, not \"{}\"",
                media_type.essence
            ))
        })?;
        let keeps_graphs = self.to_dataset && format.supports_datasets();
        let graph = if keeps_graphs { Term::default_graph() } else { &self.graph };
        Ok(parse_document(input, format, Some(&self.base), graph, keeps_graphs)?)
    }
}
