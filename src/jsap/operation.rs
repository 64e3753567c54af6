//! One query or update of a profile.

use std::sync::Arc;

use serde_json::Value;

use super::binding::Binding;
use super::dataset::Dataset;
use super::rows::Rows;
use super::{Kind, Namespaces, listed, members};
use crate::sparql::Request;
use crate::sparql::template::{Row, Template};
use crate::{Error, Result};

/// SPARQL with forced bindings.
pub struct Operation {
    kind: Kind,
    prologue: String,
    template: Template,
    /// Each with whether the text uses it. One that it does not use needs no value.
    bindings: Vec<(Binding, bool)>,
    dataset: Dataset,
    namespaces: Arc<Namespaces>,
}

impl Operation {
    pub(super) fn new(kind: Kind, entry: &Value, document: &Value, namespaces: &Arc<Namespaces>) -> Result<Self> {
        let sparql = entry["sparql"].as_str();
        let sparql = sparql.ok_or_else(|| Error::Invalid("it needs a \"sparql\" member that is a string".into()))?;
        let prologue = namespaces.prologue(sparql)?;
        let namespaces = namespaces.extended_by(sparql).map_or_else(|| Arc::clone(namespaces), Arc::new);
        let bindings = members(entry, "forcedBindings")?.map(|(name, it)| Binding::new(name, it, &namespaces));
        let bindings = bindings.collect::<Result<Vec<_>>>()?;
        let template = Template::new(sparql, bindings.iter().map(|binding| binding.name.clone()).collect())?;
        let bindings = bindings.into_iter().enumerate().map(|(index, it)| (it, template.uses(index))).collect();
        let dataset = Dataset::new(kind, sparql, entry, document, &namespaces)?;
        Ok(Self { kind, prologue, template, bindings, dataset, namespaces })
    }

    /// The request for these values: an object by name, an array of such objects, or `null` for the defaults.
    pub fn fill(&self, values: &Value) -> Result<Request> {
        let rows = Rows::of(values)?;
        let names = || self.bindings.iter().map(|(binding, _)| binding.name.as_str());
        if let Some(unknown) = rows.names().find(|given| names().all(|name| name != given.as_str())) {
            let cause = format!("there is no binding \"{unknown:.200}\"; the bindings are: {}", listed(names()));
            return Err(Error::Invalid(cause));
        }
        let is_single = matches!(rows, Rows::One(_));
        let terms = (0..rows.count()).map(|number| match self.row(&rows, number) {
            Err(error) if !is_single => Err(Error::Invalid(format!("row {}: {error}", number + 1))),
            row => row,
        });
        let mut text = self.prologue.clone();
        if self.kind == Kind::Query && !is_single {
            self.template.unite(terms, &mut text)?;
        } else {
            self.template.repeat(terms, &self.dataset.with, &mut text)?;
        }
        Ok(self.dataset.request(text, &self.namespaces))
    }

    fn row(&self, rows: &Rows<'_>, number: usize) -> Result<Row> {
        let term = |binding: &Binding| binding.term(rows.get(number, &binding.name), &self.namespaces);
        self.bindings.iter().map(|(binding, is_used)| is_used.then(|| term(binding)).transpose()).collect()
    }

    /// Parses the text with a sample of the declared type for each binding.
    #[cfg(feature = "server")]
    pub(super) fn check(&self, predeclared: &[(String, String)]) -> Result<()> {
        use crate::limits::Limits;
        use crate::sparql::{ParseOptions, parse_query, parse_update};

        let samples = self.bindings.iter().map(|(binding, _)| Some(binding.sample())).collect();
        let mut text = String::new();
        self.template.repeat(std::iter::once(Ok(samples)), "", &mut text)?;
        let own = self.namespaces.iter().map(|(name, iri)| (name.to_owned(), iri.to_owned()));
        let prefixes = predeclared.iter().cloned().chain(own).collect();
        // A broker resolves relative IRIs against its own address.
        let options = ParseOptions { base: Some("http://localhost/".into()), prefixes };
        match self.kind {
            Kind::Query => parse_query(&text, &options, &Limits::default()).map(drop),
            Kind::Update => parse_update(&text, &options, &Limits::default()).map(drop),
        }
    }
}
