//! A notification as the bytes of a message.

use std::io::Write as _;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::broker::{Delivery, Form, Subscription};
use crate::formats::ldes::Excerpts;
use crate::formats::ldes::vocabulary::sds;
use crate::rdf::Term;
use crate::work::{self, Size};
use crate::{Error, Result, formats};

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    /// SEPA's notification.
    #[default]
    Json,
    /// The added triples, and apart from them the removed ones.
    #[serde(alias = "n-triples")]
    NTriples,
    /// The notification as its LDES stream has it.
    Message,
    /// The same, in an SDS envelope.
    Sds,
    /// The SPARQL Update that makes the change.
    Update,
}

impl Format {
    pub(crate) fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::NTriples | Self::Message => "application/n-triples",
            Self::Sds => "application/n-quads",
            Self::Update => "application/sparql-update",
        }
    }

    pub(crate) fn needs_triples(self) -> bool {
        matches!(self, Self::NTriples | Self::Update)
    }
}

pub(crate) struct Encoding {
    pub format: Format,
    /// The graph of another store that updates keep in step. It holds nothing else, so a reset may drop it.
    pub graph: Option<Term>,
}

impl Encoding {
    pub(crate) fn new(format: Format, graph: Option<&str>) -> Result<Self> {
        if graph.is_some() && format != Format::Update {
            return Err(Error::Invalid("a graph goes only with the format \"update\"".into()));
        }
        Ok(Self { format, graph: graph.map(|iri| formats::graph_name("graph", iri)).transpose()? })
    }

    pub(crate) fn check(&self, has_triples: bool) -> Result<()> {
        if self.format.needs_triples() && !has_triples {
            let cause = "the formats \"ntriples\" and \"update\" need a CONSTRUCT or DESCRIBE query";
            return Err(Error::Invalid(cause.into()));
        }
        Ok(())
    }
}

/// A part that is empty is not sent.
pub(crate) struct Message {
    pub body: Bytes,
    /// For [`Format::NTriples`].
    pub removals: Bytes,
}

pub(crate) struct Encoder {
    encoding: Encoding,
    subscription: Arc<Subscription>,
    excerpts: Excerpts,
}

impl Encoder {
    pub(crate) fn new(encoding: Encoding, subscription: Arc<Subscription>, base: &str) -> Result<Self> {
        encoding.check(subscription.form() == Form::Graph)?;
        let excerpts = Excerpts::new(base, subscription.id());
        Ok(Self { encoding, subscription, excerpts })
    }

    /// Whether a message can tell its reader to forget what it has.
    pub(crate) fn can_reset(&self) -> bool {
        !self.encoding.format.needs_triples() || self.encoding.graph.is_some()
    }

    pub(crate) async fn encode(self: &Arc<Self>, delivery: Delivery) -> Result<Message> {
        // A named subscription's query may have been replaced by one of another form.
        let has_triples =
            self.subscription.form() == Form::Graph && *delivery.change.variables == ["subject", "predicate", "object"];
        self.encoding.check(has_triples)?;
        let tail = match self.encoding.format {
            Format::Json => formats::tail(&delivery.change, delivery.epoch.is_some() && !delivery.reset).await?,
            _ => Bytes::new(),
        };
        let (encoder, rows) = (Arc::clone(self), delivery.change.added.len() + delivery.change.removed.len());
        work::run(Size::items(rows), move || Ok(encoder.message(&delivery, has_triples, &tail))).await
    }

    fn message(&self, delivery: &Delivery, has_triples: bool, tail: &[u8]) -> Message {
        let (mut body, mut removals) = (Vec::new(), Vec::new());
        match self.encoding.format {
            Format::Json => {
                let heading = formats::Heading { id: self.subscription.id(), alias: None, epoch: delivery.epoch };
                heading.write(
                    &mut body,
                    delivery.sequence,
                    delivery.reset && delivery.epoch.is_some(),
                    &delivery.change,
                );
                body.extend_from_slice(tail);
            }
            Format::NTriples => {
                self.excerpts.triples(&mut body, &delivery.change.added);
                self.excerpts.triples(&mut removals, &delivery.change.removed);
            }
            Format::Message => _ = self.excerpts.notification(&mut body, delivery, has_triples),
            Format::Sds => {
                let member = self.excerpts.notification(&mut body, delivery, has_triples);
                for (predicate, object) in [(sds::STREAM, self.excerpts.stream()), (sds::PAYLOAD, &member)] {
                    _ = writeln!(body, "_:record <{}> <{object}> <{}> .", predicate.iri, sds::DATA_DESCRIPTION.iri);
                }
            }
            Format::Update => self.update(&mut body, delivery),
        }
        Message { body: body.into(), removals: removals.into() }
    }

    fn update(&self, out: &mut Vec<u8>, Delivery { reset, change, .. }: &Delivery) {
        let (open, close) = match &self.encoding.graph {
            Some(graph) => (format!("{{ GRAPH {graph} {{"), "} }"),
            None => ("{".into(), "}"),
        };
        if let (true, Some(graph)) = (reset, &self.encoding.graph) {
            _ = write!(out, "DROP SILENT GRAPH {graph}");
        }
        for (verb, rows) in [("DELETE", &change.removed), ("INSERT", &change.added)] {
            if !rows.is_empty() {
                let separator = if out.is_empty() { "" } else { " ;\n" };
                _ = writeln!(out, "{separator}{verb} DATA {open}");
                self.excerpts.triples(out, rows);
                out.extend_from_slice(close.as_bytes());
            }
        }
    }
}
