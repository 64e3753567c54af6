//! A reply in a few bytes, so that answers of any size and format can be compared between servers.

use std::hash::{DefaultHasher, Hash, Hasher};

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::Term;
use oxigraph::model::vocab::xsd;
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsParser, SliceQueryResultsParserOutput};

use crate::Result;

pub const JSON: &str = "application/sparql-results+json";
pub const XML: &str = "application/sparql-results+xml";
pub const TSV: &str = "text/tab-separated-values";
pub const N_TRIPLES: &str = "application/n-triples";

/// Equal for equal bags of rows. All `xsd:double`s count as the same: they are the values that writers overwrite
/// while a query runs.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Answer {
    /// Solutions, triples, or ASKs that were true.
    pub rows: usize,
    hash: u64,
}

impl Answer {
    pub fn of(body: &[u8], media_type: &str, is_ordered: bool) -> Result<Self> {
        let mut answer = Self::default();
        let Some(format) = QueryResultsFormat::from_media_type(media_type) else {
            let format = RdfFormat::from_media_type(media_type).ok_or("an unknown format")?;
            for quad in RdfParser::from_format(format).lenient().for_slice(body) {
                let quad = quad?;
                answer.add(((quad.subject, quad.predicate, quad.graph_name), steady(&quad.object)));
            }
            return Ok(answer);
        };
        match QueryResultsParser::from_format(format).for_slice(body)? {
            SliceQueryResultsParserOutput::Boolean(false) => {}
            SliceQueryResultsParserOutput::Boolean(true) => answer.add(true),
            SliceQueryResultsParserOutput::Solutions(solutions) => {
                for solution in solutions {
                    let bindings =
                        solution?.iter().map(|(name, term)| hash((name, steady(term)))).fold(0, u64::wrapping_add);
                    answer.add((bindings, is_ordered.then_some(answer.rows)));
                }
            }
        }
        Ok(answer)
    }

    /// Adds the answer to the request with this number, in a series of them.
    pub fn include(&mut self, number: usize, other: Self) {
        self.rows += other.rows;
        self.hash = self.hash.wrapping_add(hash((number, other.hash)));
    }

    fn add(&mut self, row: impl Hash) {
        self.rows += 1;
        self.hash = self.hash.wrapping_add(hash(row));
    }
}

fn steady(term: &Term) -> Option<&Term> {
    Some(term).filter(|term| !matches!(term, Term::Literal(literal) if literal.datatype() == xsd::DOUBLE))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
