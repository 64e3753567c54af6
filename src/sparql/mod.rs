//! SPARQL text to algebra: <https://www.w3.org/TR/sparql11-query/#sparqlGrammar>.

use std::ops::Deref;
use std::sync::Arc;

use spargebra::{Query, SparqlParser, Update};

use crate::limits::Limits;
use crate::{Error, Result};

/// What a request may rely on without declaring it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ParseOptions {
    /// The IRI that relative IRIs resolve against.
    pub base: Option<String>,
    /// Prefix names, without the colon, and their IRIs.
    pub prefixes: Arc<[(String, String)]>,
}

/// A parsed query or update.
#[derive(Debug)]
pub struct Parsed<T>(T);

impl<T> Deref for Parsed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Parses a query.
pub fn parse_query(text: &str, options: &ParseOptions, _limits: &Limits) -> Result<Parsed<Query>> {
    parser(options)?.parse_query(text).map(Parsed).map_err(syntax)
}

/// Parses an update request.
pub fn parse_update(text: &str, options: &ParseOptions, _limits: &Limits) -> Result<Parsed<Update>> {
    parser(options)?.parse_update(text).map(Parsed).map_err(syntax)
}

fn parser(options: &ParseOptions) -> Result<SparqlParser> {
    let mut parser = SparqlParser::new();
    if let Some(base) = &options.base {
        parser = parser.with_base_iri(base).map_err(syntax)?;
    }
    for (name, iri) in options.prefixes.iter() {
        parser = parser.with_prefix(name, iri).map_err(syntax)?;
    }
    Ok(parser)
}

fn syntax(error: impl ToString) -> Error {
    Error::Syntax(error.to_string())
}
