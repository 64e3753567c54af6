//! The interface of the aggregates that are called by IRI. A new one needs a name, a [`SetFunction`], and its lines here.

use std::fmt::Debug;

use super::deviation::Deviation;
use super::percentile::{Percentile, share};
use super::{Outcome, Value, Zone};
use crate::rdf::Term;
use crate::sparql::aggregates::CustomAggregate;
use crate::{Error, Result};

/// The state of one aggregate for one group. DISTINCT is applied before it.
///
/// Its value must depend on the bag of inputs alone, never on how they arrived, so that a view can be rebuilt.
pub(super) trait SetFunction: Debug + Send {
    /// Adds `weight` copies of an input, or removes them. A weight may be negative until the value is next read.
    fn add(&mut self, input: Option<&Term>, weight: i64, zone: Zone);

    fn value(&self) -> Outcome<Value<'static>>;

    /// How many input values it keeps.
    fn held(&self) -> usize;
}

/// An aggregate with the constants that follow its first argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Custom {
    aggregate: CustomAggregate,
    constants: Vec<Term>,
}

impl Custom {
    /// `arguments` has an entry for each argument of the call: the term, where it is a constant.
    pub fn compile(iri: &str, arguments: &[Option<Term>]) -> Result<Self> {
        let aggregate =
            CustomAggregate::named(iri).ok_or_else(|| Error::Invalid(format!("<{iri}> is not a known aggregate")))?;
        let (fits, usage) = match aggregate {
            CustomAggregate::Median | CustomAggregate::Stddev => (arguments.len() == 1, "one argument"),
            CustomAggregate::Percentile => (
                matches!(arguments, [_, Some(term)] if share(term).is_some()),
                "a value, and a constant from 0 to 1 such as 0.95",
            ),
        };
        if !fits {
            return Err(Error::Invalid(format!("<{iri}> takes {usage}")));
        }
        Ok(Self { aggregate, constants: arguments.iter().skip(1).flatten().cloned().collect() })
    }

    /// The state of the empty bag.
    pub(super) fn start(&self) -> Box<dyn SetFunction> {
        match self.aggregate {
            CustomAggregate::Median | CustomAggregate::Percentile => {
                Box::new(Percentile::new(self.constants.first().and_then(share)))
            }
            CustomAggregate::Stddev => Box::new(Deviation::default()),
        }
    }
}
