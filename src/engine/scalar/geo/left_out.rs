//! Takes this folder's place in a build without GeoSPARQL, and refuses its functions.

use super::{Outcome, Value};
use crate::budget::Budget;
use crate::rdf::Term;
use crate::{Error, Result};

pub(super) const NAMESPACE: &str = "http://www.opengis.net/def/function/geosparql/";

#[derive(Debug, Clone)]
pub(super) enum Call {}

impl Call {
    pub(super) fn compile(name: &str, _: &[Option<&Term>]) -> Result<Self> {
        Err(Error::left_out(&format!("the function <{NAMESPACE}{name}>"), "geosparql"))
    }

    pub(super) fn bytes(&self) -> usize {
        match *self {}
    }

    pub(super) fn evaluate(&self, _: &[Value<'_>], _: &Budget) -> Outcome<Value<'static>> {
        match *self {}
    }
}
