//! SPARQL text as it arrives, and the way from there to a plan.

use spargebra::algebra::QueryDataset;

use super::caller::Caller;
use super::config::Config;
use super::prepared::Preparable;
use crate::Result;
use crate::engine::{Arguments, Compiled, Options, Placeholders, Purpose, compile_query};
use crate::rdf::Term;
use crate::shapes::{on_all_graphs, reported_graphs};
use crate::sparql::{ParseOptions, Parsed, Request, parse_query};
use crate::store::{Dataset, GraphSet};

impl Request {
    pub(super) fn size(&self) -> crate::work::Size {
        crate::work::Size::text(self.text.len())
    }

    pub(super) fn without_text(&self) -> Self {
        let Self { base, default_graphs, named_graphs, .. } = self;
        let (default_graphs, named_graphs) = (default_graphs.clone(), named_graphs.clone());
        Self { text: String::new(), base: base.clone(), default_graphs, named_graphs }
    }

    pub(super) fn names_dataset(&self) -> bool {
        !self.default_graphs.is_empty() || !self.named_graphs.is_empty()
    }

    pub(super) fn parse_options(&self, config: &Config) -> ParseOptions {
        ParseOptions { base: self.base.clone(), prefixes: config.prefixes.clone() }
    }

    /// The request's dataset, within the graphs that are `allowed`. The protocol's parameters outrank the text's own.
    pub(super) fn dataset(&self, in_text: Option<&QueryDataset>, allowed: &GraphSet, config: &Config) -> Dataset {
        let new = |from: Option<&[Term]>, from_named: Option<&[Term]>| {
            let unions = from.into_iter().flatten().filter(|_| config.union_default_graph).filter_map(on_all_graphs);
            let from: Option<Vec<_>> = from.map(|graphs| graphs.iter().cloned().chain(unions).collect());
            let from = from.as_deref();
            // A report's graph is hidden until it is named, and then open to whoever may read what it is about.
            let is_open_report = |graph: &&Term| reported_graphs(graph).is_some_and(|data| allowed.covers(&data));
            let reports: Vec<_> =
                [from, from_named].into_iter().flatten().flatten().filter(is_open_report).cloned().collect();
            let more = (!reports.is_empty()).then(|| allowed.with(reports));
            Dataset::new(more.as_ref().unwrap_or(allowed), config.union_default_graph, from, from_named)
        };
        let terms = |iris: &Vec<spargebra::term::NamedNode>| iris.iter().map(Term::from).collect::<Vec<_>>();
        let (from, from_named) =
            (in_text.map(|it| terms(&it.default)), in_text.and_then(|it| it.named.as_ref().map(terms)));
        if self.names_dataset() {
            new(Some(&self.default_graphs), Some(&self.named_graphs))
        } else {
            new(from.as_deref(), from_named.as_deref())
        }
    }

    /// Whether the two have the same text and dataset. The base is left out, as it follows the broker's own address.
    pub(super) fn asks_the_same_as(&self, other: &Self) -> bool {
        (&self.text, &self.default_graphs, &self.named_graphs)
            == (&other.text, &other.default_graphs, &other.named_graphs)
    }

    /// Whether the two agree in all but their text.
    pub(super) fn has_settings_of(&self, other: &Self) -> bool {
        (&self.base, &self.default_graphs, &self.named_graphs)
            == (&other.base, &other.default_graphs, &other.named_graphs)
    }

    /// Parses `text` with this request's settings. Returns the query and the dataset that it reads.
    pub(super) fn parse_query(
        &self,
        text: &str,
        caller: &Caller,
        config: &Config,
    ) -> Result<(Parsed<spargebra::Query>, Dataset)> {
        let query = parse_query(text, &self.parse_options(config), &config.limits)?;
        let dataset = self.dataset(query.dataset(), &caller.rights().read, config);
        Ok((query, dataset))
    }
}

impl Preparable for Compiled {
    fn compile(
        text: &str,
        request: &Request,
        placeholders: &Placeholders,
        caller: &Caller,
        config: &Config,
    ) -> Result<Self> {
        let (query, dataset) = request.parse_query(text, caller, config)?;
        compile_query(
            &query,
            &Options { purpose: Purpose::Once, dataset, user: caller.model_user(), seed: None, placeholders },
        )
    }

    fn bytes(&self) -> usize {
        self.plan.bytes() + self.plan.pattern_bytes()
    }

    fn with(&self, arguments: Arguments) -> Self {
        Self { arguments, ..self.clone() }
    }
}
