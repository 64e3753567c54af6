//! The `graphs` of a profile, applied as its author meant them.
//!
//! SEPA's clients and its embedded store mostly ignore them, so real profiles have settings that, sent as they stand, would
//! hide the very graphs that their operations name.

use serde_json::Value;

use super::{Kind, Namespaces, filled, list};
use crate::rdf::Term;
use crate::sparql::Request;
use crate::sparql::lexer::{self, Keyword, Lexer};
use crate::{Error, Result};

#[derive(Default)]
pub(super) struct Dataset {
    default: Vec<Term>,
    named: Vec<Term>,
    /// A WITH clause for each INSERT and DELETE, or nothing.
    pub(super) with: String,
}

impl Dataset {
    pub(super) fn new(kind: Kind, sparql: &str, entry: &Value, document: &Value, names: &Namespaces) -> Result<Self> {
        let is_own_dataset =
            |kind| matches!(kind, lexer::Kind::Keyword(Keyword::From | Keyword::Using | Keyword::With));
        if Lexer::new(sparql).any(|token| is_own_dataset(token.kind)) {
            return Ok(Self::default());
        }
        let settings = entry.get("graphs").unwrap_or(&document["graphs"]);
        let read = |member| graphs(settings, member, names);
        let (default, named) = match kind {
            Kind::Query => (read("default-graph-uri")?, read("named-graph-uri")?),
            Kind::Update => (read("using-graph-uri")?, read("using-named-graph-uri")?),
        };
        // Where queries read the one graph that updates use, that is the application's default graph, for writing too.
        if let (Kind::Update, [graph]) = (kind, default.as_slice())
            && default == graphs(&document["graphs"], "default-graph-uri", names)?
        {
            return Ok(Self { with: format!("WITH <{}> ", graph.text()), ..Self::default() });
        }
        Ok(Self { default, named, with: String::new() })
    }

    /// The request for a filled text. The graphs that it names after GRAPH stay visible.
    pub(super) fn request(&self, text: String, namespaces: &Namespaces) -> Request {
        if self.default.is_empty() && self.named.is_empty() {
            return Request { text, ..Request::default() };
        }
        let (mut named_graphs, mut lexer) = (self.named.clone(), Lexer::new(&text));
        while let Some(token) = lexer.next_significant() {
            if token.kind != lexer::Kind::Keyword(Keyword::Graph) {
                continue;
            }
            match lexer.next_significant() {
                Some(name) if name.kind.is_iri() => {
                    named_graphs.extend(namespaces.expand(name.text(&text)).map(|iri| Term::iri(&iri)));
                }
                // The protocol has no way to say "every named graph", other than to give no dataset.
                _ if self.named.is_empty() => return Request { text, ..Request::default() },
                _ => {}
            }
        }
        named_graphs.sort_unstable_by_key(Term::text);
        named_graphs.dedup();
        Request { text, base: None, default_graphs: self.default.clone(), named_graphs }
    }
}

/// The current Java client spells these members with underscores.
fn graphs(settings: &Value, member: &str, namespaces: &Namespaces) -> Result<Vec<Term>> {
    let values = settings.get(member).unwrap_or(&settings[member.replace('-', "_")]);
    let graph = |value: &Value| match filled(value).map(|text| namespaces.expand(text)) {
        Some(Ok(iri)) => Ok(Term::iri(&iri)),
        _ => Err(Error::Invalid(format!("{member} must hold absolute IRIs, not {value}"))),
    };
    list(values).iter().filter(|value| *value != "").map(graph).collect()
}
