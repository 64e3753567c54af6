//! The aggregates that are called by IRI.
//!
//! In the algebra, the expression of such an aggregate is a call of the same IRI, which holds all its arguments.

/// The namespace of the broker's own functions and aggregates.
pub(crate) const TW: &str = "https://w3id.org/triplewire#";

/// An aggregate beyond SPARQL's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum CustomAggregate {
    Median,
    Percentile,
    Stddev,
}

impl CustomAggregate {
    pub(crate) fn named(iri: &str) -> Option<Self> {
        match iri.strip_prefix(TW)? {
            "median" => Some(Self::Median),
            "percentile" => Some(Self::Percentile),
            "stddev" => Some(Self::Stddev),
            _ => None,
        }
    }
}
