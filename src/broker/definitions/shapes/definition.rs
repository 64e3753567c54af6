//! What shapes are as a definition, and the way from there to shapes that can validate.

use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use oxigraph::io::RdfFormat;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::broker::caller::Caller;
use crate::broker::config::Config;
use crate::engine::{Budget, Work};
use crate::rdf::{Kind, Quad, Term, graph_names, parse_document};
use crate::shapes::{Settings, Shapes, declared_prefixes, report_graph};
use crate::store::GraphSet;
use crate::{Error, Result, json, work};

const LEAST_TIME: Duration = Duration::from_secs(30);

/// What shapes do with commits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    #[default]
    Refuse,
    Report,
    None,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShapesDefinition {
    pub mode: Mode,
    /// Those whose merge is the data. Without any, it is the default graph.
    #[serde(with = "graph_names")]
    pub graphs: Vec<Term>,
    pub turtle: Arc<str>,
    pub base: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShapesRecord {
    pub owner: Caller,
    /// The graphs that they check, as those were settled at the PUT.
    pub data: GraphSet,
    /// Whether the owner has been removed, or has lost a right that the shapes need.
    pub suspended: bool,
    /// Whether the report is kept current.
    pub is_live: bool,
    /// How many shapes have targets.
    pub targeted: usize,
    #[serde(default)]
    pub warnings: Vec<String>,
    pub tag: String,
    pub definition: ShapesDefinition,
}

impl ShapesDefinition {
    /// Turtle for triples that came in another syntax. The same document gives the same text.
    pub(crate) fn turtle_of(quads: Vec<Quad>) -> String {
        let line = |Quad([subject, predicate, object, _])| format!("{subject} {predicate} {object} .\n");
        with_plain_labels(quads).into_iter().map(line).collect()
    }

    /// As a client names them.
    pub(crate) fn graph_names(&self) -> Vec<String> {
        self.graphs.iter().map(|it| if it.is_default_graph() { "default".into() } else { it.text().into() }).collect()
    }

    pub(super) fn data(&self, config: &Config) -> GraphSet {
        match &self.graphs[..] {
            [] if config.union_default_graph => GraphSet::all(),
            [] => GraphSet::new([Term::default_graph().clone()], []),
            graphs => GraphSet::new(graphs.iter().cloned(), []),
        }
    }
}

/// Numbers the blank nodes in their order, so that a report names a shape the same way after a restart.
fn with_plain_labels(quads: Vec<Quad>) -> Vec<Quad> {
    let mut labels = HashMap::default();
    let mut relabel = |term: Term| match (term.kind(), labels.len()) {
        (Kind::Blank, next) => labels.entry(term).or_insert_with(|| Term::blank(&format!("shape{next}"))).clone(),
        _ => term,
    };
    quads.into_iter().map(|quad| Quad(quad.0.map(|term| term.map(&mut relabel)))).collect()
}

impl ShapesRecord {
    /// The hidden graph of the report, if that is kept.
    pub(crate) fn report_graph(&self, name: &str) -> Option<Term> {
        (self.is_live && !self.suspended).then(|| report_graph(name, &self.data))
    }

    pub(crate) fn is_read_by(&self, caller: &Caller) -> bool {
        caller.rights().read.covers(&self.data)
    }

    /// Shapes that take part in commits can hold up the writers of their graphs, so their owner must be one.
    pub(super) fn check_rights(data: &GraphSet, mode: Mode, owner: &Caller) -> Result<()> {
        let rights = owner.rights();
        match mode == Mode::None || rights.read.covers(data) && rights.write.covers(data) {
            true => Ok(()),
            false => Err(Error::Forbidden(
                "the owner of shapes must be allowed to read and write every graph that they check; \"graph\" names those".into(),
            )),
        }
    }
}

/// The shapes that are in use, and the last that were read, so that one PUT reads them once.
#[derive(Default)]
pub(crate) struct ReadShapes {
    by_digest: Mutex<HashMap<String, Weak<Shapes>>>,
    last: Mutex<Option<Arc<Shapes>>>,
}

impl ReadShapes {
    pub(crate) async fn get(
        &self,
        definition: &ShapesDefinition,
        data: &GraphSet,
        config: &Arc<Config>,
    ) -> Result<Arc<Shapes>> {
        let (ShapesDefinition { turtle, base, .. }, data, config) =
            (definition.clone(), data.clone(), Arc::clone(config));
        let key = work::run_in_place(work::Size::bytes(turtle.len()), || json::tag(0, &(&turtle, &base, &data)));
        if let Some(known) = self.by_digest.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let shapes = work::spawn(move || {
            let quads =
                parse_document(turtle.as_bytes(), RdfFormat::Turtle, Some(&base), Term::default_graph(), false)?;
            let settings =
                Settings::new(&data, config.limits.clone(), config.zone, declared_prefixes([&*turtle], &base));
            // A restart must be able to read them again, however short the time for an update is by then.
            let budget =
                Budget::new(Work::Update, config.limits.update_time.max(LEAST_TIME), config.limits.request_memory);
            Shapes::read(&with_plain_labels(quads), &[], settings, &budget).map(Arc::new)
        });
        let shapes = shapes.await?;
        *self.last.lock() = Some(Arc::clone(&shapes));
        let mut known = self.by_digest.lock();
        known.retain(|_, shapes| shapes.strong_count() > 0);
        known.insert(key, Arc::downgrade(&shapes));
        Ok(shapes)
    }
}
