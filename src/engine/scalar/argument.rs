//! What functions take, so that a constant argument that can never work is refused before any row is read.

use oxigraph::model::Literal;
use oxigraph::model::vocab::rdf;
use spargebra::algebra::Function as Name;

use super::number::Number;
use super::value::Operand;
use super::{Value, pattern, rdf_12, time};
use crate::rdf::{Kind, Term};
use crate::{Error, Result};

/// The values that one parameter of a function accepts.
#[derive(Debug, Clone, Copy)]
pub(super) enum Parameter {
    Any,
    Text,
    /// A text without a language tag.
    Simple,
    Number,
    Integer,
    Flags,
    LanguageTag,
    Direction,
    Datatype,
    /// The offset of a time zone, as a duration.
    Offset,
    /// What the test accepts, and a description of that.
    Such(fn(&Value<'_>) -> bool, &'static str),
}

impl Parameter {
    /// The parameters of one of SPARQL's own functions. The last one repeats.
    pub(super) fn of(function: &Name) -> &'static [Self] {
        match function {
            Name::Concat | Name::Contains | Name::StrStarts | Name::StrEnds | Name::StrBefore | Name::StrAfter => {
                &[Self::Text]
            }
            Name::SubStr => &[Self::Text, Self::Number],
            Name::Regex => &[Self::Text, Self::Simple, Self::Flags],
            Name::Replace => &[Self::Text, Self::Simple, Self::Simple, Self::Flags],
            Name::LangMatches => &[Self::Simple],
            Name::StrLang => &[Self::Simple, Self::LanguageTag],
            Name::StrLangDir => &[Self::Simple, Self::LanguageTag, Self::Direction],
            Name::StrDt => &[Self::Simple, Self::Datatype],
            Name::Adjust => &[Self::Any, Self::Offset],
            _ => &[],
        }
    }

    /// What is needed instead, if the value will not do.
    fn unmet_by(self, value: &Value<'_>) -> Option<&'static str> {
        let is_tag = |tag| Literal::new_language_tagged_literal("", tag).is_ok();
        let (accepted, needed) = match self {
            Self::Any => return None,
            Self::Text => (value.string().is_some(), "a string; STR makes one"),
            Self::Simple => (value.simple().is_some(), "a string without a language tag; STR makes one"),
            Self::Number => (value.number().is_some(), "a number"),
            Self::Integer => (matches!(value.operand(), Operand::Number(Number::Integer(_))), "an integer"),
            Self::Flags => (value.simple().is_some_and(pattern::are_flags), "a string of the flags s, m, i, x and q"),
            Self::LanguageTag => (value.simple().is_some_and(is_tag), "a language tag such as \"en-GB\""),
            Self::Direction => (rdf_12::is_direction(value), "\"ltr\" or \"rtl\""),
            Self::Datatype => (is_datatype(value), "an IRI other than rdf:langString and rdf:dirLangString"),
            Self::Offset => (time::offset(value).is_some(), "an xsd:dayTimeDuration of whole minutes, up to 14 hours"),
            Self::Such(accepts, needed) => (accepts(value), needed),
        };
        (!accepted).then_some(needed)
    }
}

/// Whether a literal without a language tag may have this datatype.
pub(super) fn is_datatype(value: &Value<'_>) -> bool {
    value.is(Kind::Iri) && [rdf::LANG_STRING, rdf::DIR_LANG_STRING].iter().all(|it| value.text() != it.as_str())
}

/// Refuses a call that one of its constants makes an error for every row.
///
/// Where all arguments are constants, the first is the data that the function is applied to, and may be in error. So may
/// the language and direction of a literal that is being made.
pub(super) fn check(function: &Name, parameters: &[Parameter], constants: &[Option<&Term>]) -> Result<()> {
    let data = match function {
        _ if constants.iter().any(Option::is_none) => 0,
        Name::StrLang | Name::StrLangDir => constants.len(),
        _ => 1,
    };
    for (place, constant) in constants.iter().enumerate().skip(data) {
        if let (Some(constant), Some(parameter)) = (constant, parameters.get(place).or(parameters.last()))
            && let Some(needed) = parameter.unmet_by(&Value::of(constant))
        {
            return Err(refusal(function, place, constant, needed));
        }
    }
    Ok(())
}

pub(super) fn refusal(function: &Name, place: usize, constant: &Term, needed: &str) -> Error {
    Error::Invalid(format!(
        "argument {} of {function} is {:.100}, but must be {needed}",
        place + 1,
        constant.to_string()
    ))
}
