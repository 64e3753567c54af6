//! A message as one commit.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use indexmap::{IndexMap, IndexSet};
use oxigraph::io::RdfFormat;
use serde::Deserialize;

use crate::auth::{Denial, Scope, require};
use crate::broker::{Caller, Request, Target, Write};
use crate::formats::channel::{Context, choice};
use crate::formats::graph_name;
use crate::formats::ldes::vocabulary::sds;
use crate::rdf::{Kind, Quad, Reading, Term, format_of};
use crate::work::{self, Size};
use crate::{Error, Result};

/// The wait for a broker that has no room just now.
const RETRY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    Insert,
    Delete,
    ReplaceSubjects,
    ReplaceGraph,
    Update,
}

/// What to do with the messages of one channel, and on whose behalf.
pub(crate) struct Ingest {
    context: Context,
    mode: Mode,
    /// Where triples go. Quads keep their graphs.
    graph: Option<Term>,
    format: Option<RdfFormat>,
    authorization: Option<Vec<u8>>,
    from: IpAddr,
}

pub(super) enum Verdict {
    /// It is durable.
    Committed,
    /// The fault is the message's own, so the next one may do.
    Rejected(Error),
}

impl Verdict {
    pub(super) fn rejected(cause: Error) -> Self {
        crate::metrics::METRICS.rejected_messages.inc();
        Self::Rejected(cause)
    }
}

impl Ingest {
    /// `settings` are the mode, the graph and the format, as the user wrote them.
    pub(crate) async fn open(
        context: Context,
        settings: [Option<&str>; 3],
        authorization: Option<Vec<u8>>,
        from: IpAddr,
    ) -> Result<Arc<Self>, Denial> {
        let [mode, graph, format] = settings;
        let mode = mode.map_or(Ok(Mode::Insert), |mode| choice("mode", mode))?;
        if mode == Mode::Update && (graph.is_some() || format.is_some()) {
            return Err(Error::Invalid("the mode \"update\" takes neither a graph nor a format".into()).into());
        }
        let unknown = |name| Error::Invalid(format!("the format \"{name}\" is not the media type of an RDF syntax"));
        let format = format.map(|name| format_of(name, "").ok_or_else(|| unknown(name))).transpose()?;
        let graph = graph.map(|iri| graph_name("graph", iri)).transpose()?;
        let ingest = Self { context, mode, graph, format, authorization, from };
        ingest.caller().await?;
        Ok(Arc::new(ingest))
    }

    /// The credentials are checked for each message, as they are for each request. Losing the channel's own graph is no
    /// message's fault.
    async fn caller(&self) -> Result<Caller, Denial> {
        let identity = self.context.gate.identify(self.authorization.as_deref(), self.from).await?;
        let caller = identity.caller();
        require(caller, Scope::Write)?;
        match &self.graph {
            Some(graph) if !caller.rights().write.contains(graph) => {
                Err(Error::Forbidden(format!("this client may not write to the graph {graph}")).into())
            }
            _ => Ok(caller.clone()),
        }
    }

    /// An error is not the message's fault. It must not be acknowledged, and nothing after it may be committed.
    pub(super) async fn take(self: &Arc<Self>, message: &Bytes) -> Result<Verdict> {
        loop {
            let caller = self.caller().await.map_err(|denial| Error::Unauthorized(denial.to_string()))?;
            match self.commit(&caller, message).await {
                Ok(()) => return Ok(Verdict::Committed),
                Err(Error::Busy(_) | Error::Unavailable(_)) => {
                    let waited = self.context.stopping.run_until_cancelled(tokio::time::sleep(RETRY)).await;
                    waited.ok_or(Error::Stopping)?;
                }
                Err(
                    cause @ (Error::Full(_)
                    | Error::OutcomeUnknown(_)
                    | Error::Storage(_)
                    | Error::Internal(_)
                    | Error::Cancelled
                    | Error::Stopping),
                ) => return Err(cause),
                // The host of a JSON-LD context has failed.
                Err(cause @ Error::Remote(_)) if self.mode != Mode::Update => return Err(cause),
                Err(cause) => return Ok(Verdict::rejected(cause)),
            }
        }
    }

    async fn commit(self: &Arc<Self>, caller: &Caller, message: &Bytes) -> Result<()> {
        let Context { broker, base, .. } = &self.context;
        if self.mode == Mode::Update {
            let text = str::from_utf8(message)
                .map_err(|error| Error::Invalid(format!("the message is not in UTF-8: {error}")))?;
            return broker.update(caller, Request { base: Some(base.clone()), ..text.into() }).await.map(drop);
        }
        let (ingest, message) = (Arc::clone(self), message.clone());
        let size = match self.format {
            // It may wait for its context.
            Some(RdfFormat::JsonLd { .. }) => Size::UNKNOWN,
            _ => Size::text(message.len()),
        };
        let writes = work::run(size, move || ingest.writes(&message)).await?;
        broker.write_all(caller, writes, Vec::new()).await
    }

    fn writes(&self, message: &[u8]) -> Result<Vec<Write>> {
        let mut quads = self.parse(message)?;
        quads.retain(|quad| quad.graph().text() != sds::DATA_DESCRIPTION.iri);
        Ok(match self.mode {
            Mode::Insert | Mode::Update => vec![Write::Insert(quads)],
            Mode::Delete if quads.iter().flat_map(|quad| &quad.0).any(Term::has_blank_node) => {
                return Err(Error::Invalid("a blank node names nothing in the store, so it cannot be deleted".into()));
            }
            Mode::Delete => vec![Write::Delete(quads)],
            Mode::ReplaceSubjects => {
                let named = quads.iter().filter(|quad| quad.0[0].kind() != Kind::Blank);
                let subjects: IndexSet<_> = named.map(|quad| [quad.0[0].clone(), quad.graph().clone()]).collect();
                vec![Write::Forget(subjects.into_iter().collect()), Write::Insert(quads)]
            }
            Mode::ReplaceGraph => {
                // A message about named graphs alone leaves the default graph, which nobody has asked to replace.
                let own = self.graph.as_ref().or_else(|| quads.is_empty().then(Term::default_graph));
                let mut graphs: IndexMap<_, _> = own.into_iter().map(|graph| (graph.clone(), Vec::new())).collect();
                quads.into_iter().for_each(|quad| graphs.entry(quad.graph().clone()).or_default().push(quad));
                graphs.into_iter().map(|(graph, quads)| Write::Replace(Target::Graph(graph), quads)).collect()
            }
        })
    }

    /// A message has no media type, and stock processors send both TriG and N-Quads, of which neither includes the other.
    fn parse(&self, message: &[u8]) -> Result<Vec<Quad>> {
        let graph = self.graph.as_ref().unwrap_or(Term::default_graph());
        let (base, contexts) =
            (Some(self.context.base.as_str()), self.context.broker.config().outbound.context_loader());
        let parse =
            |format| Reading { base, contexts: Some(&contexts), ..Reading::new(format, graph) }.document(message);
        match (parse(self.format.unwrap_or(RdfFormat::TriG)), self.format) {
            (Err(Error::Syntax(first)), None) => {
                parse(RdfFormat::NQuads).map_err(|second| Error::Syntax(format!("{first}; and {second}")))
            }
            (parsed, _) => parsed,
        }
    }
}
