//! `/shapes`: SHACL shapes, and their reports.

use std::sync::Arc;

use oxigraph::io::RdfFormat;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{DRY_RUN, Resource, described, status_of, statuses, url};
use crate::app::{App, streams};
use crate::broker::{Caller, Form, Mode, NamedShapes, NamedSubscriptions, ShapesDefinition};
use crate::formats::{Failure, graph_name};
use crate::http::body::RequestBody;
use crate::http::media::{self, MediaType};
use crate::http::parameters::{Parameters, utf8};
use crate::http::reply::{self, JSON, Outcome, unsupported_media_type};
use crate::http::sparql::FORM_TYPE;
use crate::http::{Call, events, results};
use crate::rdf::{Reading, Term, format_of, xml_charset};
use crate::work::{self, Size};
use crate::{Error, Result, json};

const LONGEST_DEFINITION: usize = 16 << 20;

/// What follows `/shapes/`.
#[derive(Clone, Copy)]
pub(in crate::app) enum Target<'a> {
    Definition(&'a str),
    Document(&'a str),
    Report(&'a str),
    /// What lies below the report, as it does below a named subscription.
    Feed {
        name: &'a str,
        below: &'a str,
    },
}

impl<'a> Target<'a> {
    pub(in crate::app) fn of(path: &'a str) -> Option<Self> {
        let (name, below) = path.split_at(path.find('/').unwrap_or(path.len()));
        Some(match below {
            "" | DRY_RUN => Self::Definition(path),
            "/document" => Self::Document(name),
            "/report" | "/report/results" => Self::Report(name),
            _ => Self::Feed { name, below: below.strip_prefix("/report/")? },
        })
    }
}

pub(in crate::app) async fn handle(app: &Arc<App>, call: Call<'_>, target: Target<'_>, body: RequestBody) -> Outcome {
    match target {
        Target::Definition(name) => super::handle::<NamedShapes>(app, call, name, body).await,
        Target::Document(name) => {
            let record = NamedShapes::stored(app.broker.metadata(), name)?;
            NamedShapes::check_owner(call.caller, &record)?;
            Ok(reply::with_type("text/turtle; charset=utf-8", record.definition.turtle.to_string()))
        }
        Target::Report(name) if media::prefers_events(&call.head.headers) => follow(app, call, name).await,
        Target::Report(name) => {
            let offer = media::for_query(&call.head.headers, Form::Graph)?;
            let permit = call.long_request()?;
            let report = app.broker.report(call.caller, name).await?;
            drop(permit);
            results::respond(call, report, offer).await
        }
        Target::Feed { name, below: "events" } => follow(app, call, name).await,
        Target::Feed { name, below } => {
            let id = [NamedShapes::SUBSCRIPTIONS, name].concat();
            let target =
                streams::Target::of(&id, below).filter(|_| app.broker.subscription(&Caller::trusted(), &id).is_ok());
            let missing =
                || Error::NotFound("there is no such stream; shapes in the mode report have /ldes and /ldes1".into());
            streams::page(call, target.ok_or_else(missing)?).await
        }
    }
}

/// From the feed, which can be resumed, where there is one.
async fn follow(app: &App, call: Call<'_>, name: &str) -> Outcome {
    let request = NamedShapes::report_request(app.broker.metadata(), call.caller, name)?;
    let id = [NamedShapes::SUBSCRIPTIONS, name].concat();
    match crate::auth::readable(&app.broker, call.caller, &id) {
        Ok(_) => events::feed(call, &id).await,
        Err(_) => events::live_query(call, request).await,
    }
}

pub(in crate::app) async fn list(app: &App, call: Call<'_>) -> Outcome {
    let all = statuses::<NamedShapes>(app, call).await?.map(|status| with_links(app, status));
    Ok(reply::with_type(JSON, all.collect::<Value>().to_string()))
}

fn with_links(app: &App, mut status: Value) -> Value {
    let name = status["name"].as_str().unwrap_or_default();
    let (own, id) = (url::<NamedShapes>(app, name), [NamedShapes::SUBSCRIPTIONS, name].concat());
    let mut links = json!({ "self": own, "document": format!("{own}/document"), "report": format!("{own}/report") });
    if !status["reportGraph"].is_null() {
        links["events"] = format!("{own}/report/events").into();
    }
    if status["mode"] == json!(Mode::Report) {
        let subscription = url::<NamedSubscriptions>(app, &id);
        ["ldes", "ldes1"].into_iter().for_each(|link| links[link] = format!("{subscription}/{link}").into());
        links["subscription"] = subscription.into();
    }
    status["links"] = links;
    status
}

/// A PUT in JSON, as `triplewire apply` sends it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Members {
    shapes: String,
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    graph: Value,
}

fn data_graph(name: &str) -> Result<Term> {
    if name.ends_with('*') {
        return Err(Error::Invalid(format!("\"graph\" names one graph, and takes no pattern such as \"{name:.200}\"")));
    }
    if name == "default" { Ok(Term::default_graph().clone()) } else { graph_name("graph", name) }
}

fn from_json(text: &str) -> Result<(String, Mode, Vec<Term>)> {
    let wrong =
        |error| Error::Invalid(format!("shapes in JSON are {{\"shapes\":TURTLE,\"mode\":…,\"graph\":…}}: {error}"));
    let Members { shapes, mode, graph } = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(wrong)?;
    let names = match graph {
        Value::Null => Vec::new(),
        Value::Array(names) => names,
        name => vec![name],
    };
    let graph =
        |name: &Value| data_graph(name.as_str().ok_or_else(|| Error::Invalid("\"graph\" takes strings".into()))?);
    Ok((shapes, mode, names.iter().map(graph).collect::<Result<_>>()?))
}

impl Resource for NamedShapes {
    const SECRETS: &[&str] = &[];

    /// The text may be megabytes, so it stands as a digest.
    fn members(definition: &ShapesDefinition) -> Value {
        let digest = format!("{} bytes, digest {:.8}", definition.turtle.len(), json::tag(0, &definition.turtle));
        json!({ "mode": definition.mode, "graph": definition.graph_names(), "shapes": digest })
    }

    async fn read(app: &App, call: Call<'_>, _: &str, body: RequestBody) -> Result<ShapesDefinition, Failure> {
        let (content_type, mut parameters) =
            (media::content_type(&call.head.headers), Parameters::of_url(&call.head.uri)?);
        let (media_type, base) = (MediaType::parse(content_type), app.base.clone());
        // These are what curl and fetch send unless told otherwise.
        let is_unstated = [FORM_TYPE, "text/plain", ""].iter().any(|unstated| media_type.is(unstated));
        let format = if is_unstated { Some(RdfFormat::Turtle) } else { format_of(content_type, "") };
        let unknown =
            || unsupported_media_type(format!("shapes are RDF, such as text/turtle, not {:.100}", media_type.essence));
        let format = format.ok_or_else(unknown)?;
        if format != RdfFormat::RdfXml {
            media_type.require_utf8()?;
        }
        let bytes = body.at_most(LONGEST_DEFINITION).bytes(call).await?;
        let (turtle, mode, mut graphs) = if media_type.is(JSON)
            || is_unstated && bytes.trim_ascii_start().starts_with(b"{")
        {
            parameters.refuse_rest("with a JSON body, settings are its members")?;
            work::run(Size::bytes(bytes.len()), move || from_json(&utf8(bytes)?)).await?
        } else {
            let wrong = |mode| Error::Invalid(format!("mode must be refuse, report or none, not \"{mode:.100}\""));
            let mode =
                parameters.take("mode")?.map(|it| serde_json::from_value(it.as_str().into()).map_err(|_| wrong(it)));
            if let Some(name) = parameters.names().find(|name| *name != "graph") {
                return Err(Failure::invalid(format!("the URL cannot have \"{name:.100}\"; it takes mode and graph")));
            }
            let graphs = parameters.all("graph").map(data_graph).collect::<Result<Vec<_>>>()?;
            let (contexts, base) = (app.broker.config().outbound.context_loader(), base.clone());
            let charset = xml_charset(content_type).map(String::from);
            let turtle = work::spawn(move || match format {
                RdfFormat::Turtle | RdfFormat::NTriples => utf8(bytes),
                _ => {
                    let usual = Reading::new(format, Term::default_graph());
                    let reading =
                        Reading { base: Some(&base), contexts: Some(&contexts), charset: charset.as_deref(), ..usual };
                    reading.document(&bytes[..]).map(ShapesDefinition::turtle_of)
                }
            });
            (turtle.await?, mode.transpose()?.unwrap_or_default(), graphs)
        };
        graphs.sort_by_cached_key(Term::spelling);
        graphs.dedup();
        Ok(ShapesDefinition { mode, graphs, turtle: turtle.into(), base })
    }

    async fn show(app: &Arc<App>, call: Call<'_>, name: &str) -> Outcome {
        let found = status_of::<Self>(app, call, name).await?;
        Ok(described(&with_links(app, found.status), Some(found.tag)))
    }
}
