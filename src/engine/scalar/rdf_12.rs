//! The functions on triple terms and base directions: <https://www.w3.org/TR/sparql12-query/#func-triple-terms>.

use oxigraph::model::Literal;
use spargebra::algebra::Function as Name;

use super::{Outcome, Value, or_error};
use crate::rdf::{Kind, Term, split_direction};

pub(super) fn is_direction(value: &Value<'_>) -> bool {
    matches!(value.simple(), Some("ltr" | "rtl"))
}

/// TRIPLE.
pub(super) fn triple(components: [&Value<'_>; 3]) -> Outcome<Value<'static>> {
    let [subject, predicate, object] = components;
    let [subject, predicate] = [or_error!(subject.as_term()), or_error!(predicate.as_term())];
    Ok(Term::checked_triple([subject, predicate, &object.clone().into_term()])?.map(Value::owned))
}

/// STRLANGDIR.
pub(super) fn directed(text: &Value<'_>, language: &Value<'_>, direction: &Value<'_>) -> Option<Value<'static>> {
    let checked =
        Literal::new_language_tagged_literal("", language.simple()?).ok().filter(|_| is_direction(direction))?;
    Some(Value::tagged(text.simple()?, Some(&[checked.language()?, "--", direction.simple()?].concat())))
}

/// `None` also for a function that is not one of these.
pub(super) fn unary(name: &Name, value: &Value<'_>) -> Option<Value<'static>> {
    let component = |place: usize| Some(Value::owned(value.as_term()?.components()?[place].clone()));
    let (language, direction) = split_direction(value.language().unwrap_or_default());
    match name {
        Name::IsTriple => Some(Value::Boolean(value.is(Kind::Triple))),
        Name::Subject => component(0),
        Name::Predicate => component(1),
        Name::Object => component(2),
        Name::HasLang => Some(Value::Boolean(!language.is_empty())),
        Name::HasLangDir => Some(Value::Boolean(direction.is_some())),
        Name::LangDir => value.datatype().map(|_| Value::String(direction.unwrap_or_default().into())),
        _ => None,
    }
}
