//! GeoSPARQL's functions: <https://docs.ogc.org/is/22-047r1/22-047r1.html>. `docs/geosparql.md` lists them.
//!
//! The geometry crates are used in this folder only. An edge is straight in its system's coordinates, even where those
//! are longitude and latitude, so relations, overlays and distances agree on what lies where.

mod buffer;
mod distance;
mod functions;
mod literal;
mod measure;
mod overlay;
mod parts;
mod relation;
mod system;
mod units;

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use self::functions::{Operation, Parameter};
use self::literal::Shape;
use self::system::System;
use self::units::Unit;
use super::{Outcome, Value};
use crate::Error;
use crate::engine::Budget;
use crate::flow::Halt;
use crate::rdf::{Kind, Term};

/// The IRIs of the functions begin with this.
pub(super) const NAMESPACE: &str = "http://www.opengis.net/def/function/geosparql/";
const ANY_URI: &str = "http://www.w3.org/2001/XMLSchema#anyURI";

/// Why a function has no value.
enum Fault {
    /// SPARQL's evaluation error. The text says what an argument should have been.
    Data(&'static str),
    Halt(Halt),
}

impl From<Halt> for Fault {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

type Result<T, E = Fault> = std::result::Result<T, E>;

fn unsupported(message: impl Into<String>) -> Fault {
    super::unsupported(message).into()
}

#[derive(Debug, Clone)]
enum Argument {
    Shape(Shape),
    Unit(Unit),
    Number(f64),
    Pattern(String),
    System(System),
}

impl Argument {
    fn read(parameter: Parameter, value: &Value<'_>) -> Result<Self> {
        let iri = || {
            let is_iri = value.is(Kind::Iri) || value.datatype() == Some(ANY_URI);
            is_iri.then(|| value.text()).ok_or(Fault::Data("an IRI"))
        };
        Ok(match parameter {
            Parameter::Shape => Self::Shape(Shape::read(&value.text(), value.datatype())?),
            Parameter::Unit => Self::Unit(Unit::named(&iri()?)?),
            Parameter::System => Self::System(System::named(&iri()?)),
            Parameter::Number => {
                let number = value.number().map(|it| it.to_double()).filter(|it| it.is_finite());
                Self::Number(number.ok_or(Fault::Data("a finite number"))?)
            }
            Parameter::Pattern => {
                let is_valid = |text: &&str| text.len() == 9 && text.bytes().all(|it| b"TFtf*012".contains(&it));
                let pattern = value.simple().filter(is_valid);
                Self::Pattern(pattern.ok_or(Fault::Data("nine of the characters T, F, *, 0, 1 and 2"))?.into())
            }
        })
    }
}

/// A function, with its constant arguments read once.
#[derive(Debug, Clone)]
pub(super) struct Call {
    operation: Operation,
    parameters: &'static [Parameter],
    /// Calls that share a plan may differ in their constants, so each is kept with the term that it was read from.
    constants: Arc<[Option<(Term, Argument)>]>,
}

impl Call {
    /// Prepares the function with this name in [`NAMESPACE`].
    pub(super) fn compile(name: &str, constants: &[Option<&Term>]) -> crate::Result<Self> {
        let (operation, parameters) = Operation::named(name).ok_or_else(|| {
            Error::Invalid(format!("the function <{NAMESPACE}{name}> is not supported; see docs/geosparql.md"))
        })?;
        if constants.len() != parameters.len() {
            let (wanted, given) = (parameters.len(), constants.len());
            return Err(Error::Invalid(format!("geof:{name} takes {wanted} arguments, not {given}")));
        }
        let read = |(index, constant): (usize, &Option<&Term>)| {
            let Some(term) = *constant else { return Ok(None) };
            match contained(|| Argument::read(parameters[index], &Value::of(term))) {
                Ok(argument) => Ok(Some((term.clone(), argument))),
                Err(Fault::Halt(halt)) => Err(halt.into()),
                Err(Fault::Data(wanted)) => {
                    Err(Error::Invalid(format!("argument {} of geof:{name} must be {wanted}", index + 1)))
                }
            }
        };
        Ok(Self { operation, parameters, constants: constants.iter().enumerate().map(read).collect::<Result<_, _>>()? })
    }

    /// About the memory of its constants, whose points take many times their text.
    pub(super) fn bytes(&self) -> usize {
        const BYTES_A_CHARACTER: usize = 32;
        self.constants.iter().flatten().map(|(term, _)| BYTES_A_CHARACTER * term.spelled_len()).sum()
    }

    pub(super) fn evaluate(&self, values: &[Value<'_>], budget: &Budget) -> Outcome<Value<'static>> {
        let outcome = contained(|| {
            let mut arguments = Vec::with_capacity(values.len());
            for ((value, parameter), constant) in values.iter().zip(self.parameters).zip(&*self.constants) {
                // Reading a geometry, and each pass over it, costs about a step for each point.
                budget.steps(value.text().len() / 8)?;
                arguments.push(match constant {
                    Some((term, argument)) if value.as_term() == Some(term) => Cow::Borrowed(argument),
                    _ => Cow::Owned(Argument::read(*parameter, value)?),
                });
            }
            self.operation.apply(&arguments.iter().map(AsRef::as_ref).collect::<Vec<_>>(), budget)
        });
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Fault::Data(_)) => Ok(None),
            Err(Fault::Halt(halt)) => Err(halt),
        }
    }
}

/// The geometry crates assert that their input is valid, such as that a polygon does not cross itself.
fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Fault::Data("a valid geometry")))
}
