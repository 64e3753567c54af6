//! SPARQL text to algebra, within limits: <https://www.w3.org/TR/sparql12-query/#sparqlGrammar>.
//!
//! spargebra builds the algebra. A linear scan of the tokens goes first, to bound its stack, time
//! and memory, and to edit what it would get wrong.
//!
//! ```
//! use triplewire::limits::Limits;
//! use triplewire::sparql::{ParseOptions, parse_query};
//!
//! let error = parse_query("ASK { ?s ex:p ?o }", &ParseOptions::default(), &Limits::default());
//! assert_eq!(
//!     error.unwrap_err().to_string(),
//!     "line 1, column 10, at `ex:p`: undeclared prefix; declare it with PREFIX"
//! );
//! ```

mod adjust;
pub(crate) mod aggregates;
mod budget;
mod certain;
mod diagnose;
mod edits;
mod escapes;
mod fault;
pub(crate) mod fingerprint;
pub(crate) mod free_variables;
mod keyword;
pub mod lexer;
pub(crate) mod namespaces;
mod parsed;
mod prologue;
mod request;
mod scan;
mod split;
mod stand_in;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod token;
mod union;
pub(crate) mod walk;
mod write;

use std::sync::Arc;

use spargebra::algebra::GraphPattern;
use spargebra::{GraphUpdateOperation, Query, SparqlParser, SparqlSyntaxError, Update};

use self::budget::Budget;
pub(crate) use self::certain::certain_variables;
use self::fault::Fault;
pub use self::parsed::Parsed;
use self::prologue::Prologue;
pub use self::request::{Kind, Request};
use self::scan::{Operation, Scanner};
pub(crate) use self::split::each_operation;
pub(crate) use self::union::{marked_union, selected};
pub(crate) use self::write::{Written, write_group};
use crate::Result;
use crate::limits::Limits;

/// What a request may rely on without declaring it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ParseOptions {
    /// The IRI that relative IRIs resolve against.
    pub base: Option<String>,
    /// Prefix names, without the colon, and their IRIs.
    pub prefixes: Arc<[(String, String)]>,
}

/// Parses a query.
///
/// With any FROM or FROM NAMED, the dataset's `named` is `Some`, and a list that the query leaves
/// empty means no graphs. `SELECT *` lists its variables in order of first appearance.
pub fn parse_query(text: &str, options: &ParseOptions, limits: &Limits) -> Result<Parsed<Query>> {
    with_scanner(text, options, limits, |scanner| {
        let operation = scanner.query()?;
        let mut query = Parsed {
            tree: parse(scanner, &operation, SparqlParser::parse_query)?,
            stack: scanner.budget.stack(),
            dismantle: |query| *pattern_of(query) = GraphPattern::default(),
        };
        if operation.has_stand_ins {
            stand_in::restore(pattern_of(&mut query.tree));
        }
        if operation.listed_iris > 0 {
            adjust::describe_listed(&mut query.tree, operation.listed_iris);
        }
        if operation.selects_all {
            adjust::order_columns(pattern_of(&mut query.tree), &scanner.text[operation.range]);
        }
        Ok(query)
    })
}

/// Parses an update request.
///
/// `WITH <g>` is already applied to the templates. Without USING it also shows as
/// `using: Some(QueryDataset { default: [g], named: None })`, where `None` leaves every named graph
/// visible; with any USING or USING NAMED, `named` is `Some`. ADD, COPY and MOVE arrive as the DROP
/// and INSERT operations that define them, and as nothing when source and target are the same.
///
/// Beyond the grammar, WITH may precede INSERT DATA, DELETE DATA and DELETE WHERE.
pub fn parse_update(text: &str, options: &ParseOptions, limits: &Limits) -> Result<Parsed<Update>> {
    with_scanner(text, options, limits, |scanner| {
        let mut update = Parsed {
            tree: Update { base_iri: None, operations: Vec::new() },
            stack: 0,
            dismantle: |update| update.operations.clear(),
        };
        while let Some(operation) = scanner.update_operation()? {
            update.stack = scanner.budget.stack();
            let mut part = parse(scanner, &operation, SparqlParser::parse_update)?;
            for step in &mut part.operations {
                if let Some(graph) = &operation.with {
                    adjust::apply_with(step, graph);
                }
                if let GraphUpdateOperation::DeleteInsert { pattern, .. } = step
                    && operation.has_stand_ins
                {
                    stand_in::restore(pattern);
                }
            }
            update.tree.operations.append(&mut part.operations);
        }
        update.tree.base_iri = scanner.prologue.base.take();
        Ok(update)
    })
}

/// Runs `read` on the text, and places any fault in the text as the user wrote it.
fn with_scanner<T>(
    text: &str,
    options: &ParseOptions,
    limits: &Limits,
    read: impl FnOnce(&mut Scanner<'_>) -> Result<T, Fault>,
) -> Result<T> {
    let escapes = escapes::outside_tokens(text);
    let decoded = escapes.apply(text, 0..text.len());
    let prologue = Prologue::new(&decoded, options)?;
    read(&mut Scanner::new(&decoded, prologue, Budget::new(limits))).map_err(|mut fault| {
        fault.offset = escapes.origin(0, fault.offset);
        fault.into_error(text)
    })
}

fn parse<T>(
    scanner: &mut Scanner<'_>,
    operation: &Operation,
    rule: fn(SparqlParser, &str) -> Result<T, SparqlSyntaxError>,
) -> Result<T, Fault> {
    scanner.budget.reserve()?;
    let edited = operation.edits.apply(scanner.text, operation.range.clone());
    parsed::with_stack(scanner.budget.stack(), || {
        rule(scanner.prologue.parser()?, &edited).or_else(|error| {
            let parser = scanner.prologue.parser()?;
            let retry = |text: &str| rule(parser.clone(), text).err().map(|error| error.to_string());
            Err(diagnose::explain(scanner, operation, &edited, &error.to_string(), &retry))
        })
    })
}

fn pattern_of(query: &mut Query) -> &mut GraphPattern {
    let (Query::Select { pattern, .. }
    | Query::Construct { pattern, .. }
    | Query::Describe { pattern, .. }
    | Query::Ask { pattern, .. }) = query;
    pattern
}
