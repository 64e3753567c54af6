//! `/rules`, and `/why`, which explains one triple.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use spargebra::term::{NamedNodePattern, TermPattern};

use super::{Resource, described, status_of, statuses};
use crate::app::App;
use crate::broker::{Description, Rules};
use crate::formats::Failure;
use crate::http::Call;
use crate::http::body::RequestBody;
use crate::http::parameters::{Parameters, utf8};
use crate::http::reply::{self, JSON, Outcome};
use crate::rdf::Term;
use crate::rules::{RulesDefinition, Step};
use crate::sparql::lexer::{Keyword, Kind, Lexer};
use crate::sparql::{ParseOptions, parse_query};
use crate::{Error, Result};

const LONGEST_DEFINITION: usize = 1 << 20;

pub(in crate::app) async fn list(app: &App, call: Call<'_>) -> Outcome {
    Ok(reply::with_type(JSON, statuses::<Rules>(app, call).await?.collect::<Value>().to_string()))
}

impl Resource for Rules {
    const SECRETS: &[&str] = &[];

    fn members(definition: &RulesDefinition) -> Value {
        json!(definition)
    }

    async fn read(_: &App, call: Call<'_>, _: &str, body: RequestBody) -> Result<RulesDefinition, Failure> {
        Parameters::of_url(&call.head.uri)?.refuse_rest("rules take \"from\" and \"into\" in their body")?;
        let text = utf8(body.at_most(LONGEST_DEFINITION).bytes(call).await?)?;
        Ok(RulesDefinition::from_json(text.trim_start_matches('\u{feff}'))?)
    }

    async fn show(app: &Arc<App>, call: Call<'_>, name: &str) -> Outcome {
        let Description { tag, status, .. } = status_of::<Self>(app, call, name).await?;
        Ok(described(&status, Some(tag)))
    }
}

pub(in crate::app) async fn why(app: &App, call: Call<'_>) -> Outcome {
    let mut parameters = Parameters::of_url(&call.head.uri)?;
    let (text, graph) = (parameters.take("triple")?, parameters.take("graph")?);
    parameters.refuse_rest("this takes triple and graph")?;
    if let Some(Err(error)) = graph.as_deref().map(oxiri::Iri::parse) {
        return Err(Failure::invalid(format!("graph must be an absolute IRI: {error}")));
    }
    let triple = triple(app, &text.unwrap_or_default())?;
    let steps = app.broker.why(call.caller, triple, graph.as_deref().map(Term::iri)).await?;
    let is_stated = steps.last().is_some_and(|step| step.stated_in.is_some());
    let reply =
        json!({ "holds": !steps.is_empty(), "stated": is_stated, "steps": steps.iter().map(shown).collect::<Value>() });
    Ok(described(&reply, None))
}

/// One triple as SPARQL writes it, after any PREFIX. A blank node is the one that results show with that label.
fn triple(app: &App, text: &str) -> Result<[Term; 3]> {
    let (config, start) = (app.broker.config(), prologue_len(text));
    let options = ParseOptions { base: None, prefixes: Arc::clone(&config.prefixes) };
    let query = parse_query(&format!("{} ASK {{ {}\n}}", &text[..start], &text[start..]), &options, &config.limits)?;
    let term = |term: &TermPattern| match term {
        TermPattern::NamedNode(iri) => Some(iri.into()),
        TermPattern::Literal(literal) => Some(literal.into()),
        TermPattern::BlankNode(blank) => Some(Term::blank(blank.as_str())),
        TermPattern::Variable(_) | TermPattern::Triple(_) => None,
    };
    let mut pattern = if let Query::Ask { pattern, .. } = &*query { Some(pattern) } else { None };
    if let Some(GraphPattern::Project { inner, .. }) = pattern {
        pattern = Some(inner);
    }
    if let Some(GraphPattern::Bgp { patterns }) = pattern
        && let [only] = &patterns[..]
        && let (Some(subject), NamedNodePattern::NamedNode(predicate), Some(object)) =
            (term(&only.subject), &only.predicate, term(&only.object))
    {
        return Ok([subject, predicate.into(), object]);
    }
    Err(Error::Invalid("give one triple without variables, as in /why?triple=<urn:oven> a <urn:Device>".into()))
}

/// The bytes of the PREFIX declarations that a text begins with.
fn prologue_len(text: &str) -> usize {
    let (mut lexer, mut end) = (Lexer::new(text), 0);
    while lexer.next_significant().is_some_and(|token| token.kind == Kind::Keyword(Keyword::Prefix)) {
        end = lexer.next_significant().and(lexer.next_significant()).map_or(end, |iri| iri.end);
    }
    end
}

fn shown(step: &Step) -> Value {
    let mut shown =
        json!({ "triple": step.triple.each_ref().map(Term::to_string), "stated": step.stated_in.is_some() });
    if let Some(graph) = step.stated_in.as_ref().filter(|graph| !graph.is_default_graph()) {
        shown["graph"] = graph.to_string().into();
    }
    if let Some([rules, rule]) = &step.rule {
        (shown["rules"], shown["rule"], shown["premises"]) = (json!(rules), json!(rule), json!(step.premises));
    }
    if !step.bindings.is_empty() {
        let bindings = step.bindings.iter().map(|(name, term)| (name.clone(), term.to_string().into()));
        shown["bindings"] = bindings.collect::<Map<_, _>>().into();
    }
    shown
}
