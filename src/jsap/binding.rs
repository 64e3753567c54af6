//! A forced binding, and the way from a JSON value to the RDF term that it declares.

use oxigraph::model::vocab::xsd;
use oxigraph::model::{BaseDirection, BlankNode, Literal, NamedNode, Term};
use serde_json::Value;

use super::{Namespaces, filled};
use crate::rdf::datatype;
use crate::{Error, Result};

pub(super) struct Binding {
    pub(super) name: String,
    shape: Shape,
    default: Option<Value>,
}

#[derive(PartialEq)]
enum Shape {
    Iri,
    Blank,
    /// A string, or a number or a boolean if that is what the JSON holds.
    Literal,
    Typed(NamedNode),
    Tagged(String, Option<BaseDirection>),
}

impl Binding {
    pub(super) fn new(name: &str, declaration: &Value, namespaces: &Namespaces) -> Result<Self> {
        let name = name.trim_start_matches(['?', '$']);
        let shape = Shape::of(declaration, namespaces).map_err(|error| fault(name, error))?;
        let default = Some(&declaration["value"]).filter(|value| !value.is_null() && *value != "").cloned();
        Ok(Self { name: name.into(), shape, default })
    }

    /// The term for a given value, or else for the default.
    pub(super) fn term(&self, given: Option<&Value>, namespaces: &Namespaces) -> Result<Term> {
        let missing = || Error::Invalid(format!("the binding \"{}\" needs a value", self.name));
        let value = given.filter(|value| !value.is_null()).or(self.default.as_ref()).ok_or_else(missing)?;
        let term = match value {
            Value::Object(_) => self.whole_term(value),
            _ => self.shape.term(value, namespaces),
        };
        term.map_err(|error| fault(&self.name, error))
    }

    /// A term as SPARQL JSON writes it, so that a row of a result can be passed on. Its IRIs are in full.
    fn whole_term(&self, object: &Value) -> Result<Term> {
        let none = Namespaces::default();
        match (&self.shape, &Shape::of(object, &none)?) {
            (Shape::Literal, own @ (Shape::Typed(_) | Shape::Tagged(..))) => own.term(&object["value"], &none),
            (Shape::Blank, own @ Shape::Iri) => own.term(&object["value"], &none),
            (declared @ (Shape::Typed(_) | Shape::Tagged(..)), Shape::Literal) => {
                declared.term(&object["value"], &none)
            }
            (declared, own) if declared == own => own.term(&object["value"], &none),
            _ => Err(Error::Invalid("the term is not of the declared type".into())),
        }
    }

    /// Something that can stand wherever a real value could.
    pub(super) fn sample(&self) -> Term {
        match &self.shape {
            Shape::Iri => NamedNode::new_unchecked("urn:example:value").into(),
            Shape::Blank => BlankNode::new_unchecked("value").into(),
            Shape::Literal => Literal::new_simple_literal("1").into(),
            Shape::Typed(datatype) => Literal::new_typed_literal("1", datatype.clone()).into(),
            Shape::Tagged(language, _) => Literal::new_language_tagged_literal_unchecked("1", language).into(),
        }
    }
}

impl Shape {
    fn of(declaration: &Value, namespaces: &Namespaces) -> Result<Self> {
        if !declaration.is_object() {
            return Err(Error::Invalid("it must be a JSON object, such as {\"type\":\"literal\"}".into()));
        }
        let typed = |name| namespaces.expand(name).map(|iri| Self::Typed(NamedNode::new_unchecked(iri)));
        let kind = filled(&declaration["type"]).unwrap_or("literal");
        let language = filled(&declaration["language"]).or(filled(&declaration["xml:lang"]));
        match (kind.to_ascii_lowercase().as_str(), language, filled(&declaration["datatype"])) {
            ("uri" | "iri", ..) => Ok(Self::Iri),
            ("bnode", ..) => Ok(Self::Blank),
            ("literal", Some(language), _) => match Literal::new_language_tagged_literal("", language) {
                Ok(_) => Ok(Self::Tagged(language.to_ascii_lowercase(), direction_of(declaration)?)),
                Err(_) => Err(Error::Invalid(format!("\"{language:.200}\" is not a language tag"))),
            },
            ("literal", None, Some(datatype)) => typed(datatype),
            ("literal", None, None) => Ok(Self::Literal),
            // Real files have a datatype here by mistake.
            _ if kind.contains(':') => typed(kind),
            _ => Err(Error::Invalid(format!("its type must be uri, literal or bnode, not \"{kind:.200}\""))),
        }
    }

    fn term(&self, value: &Value, namespaces: &Namespaces) -> Result<Term> {
        let iri = |text| namespaces.expand(text).map(|iri| NamedNode::new_unchecked(iri).into());
        match (self, value) {
            (Self::Iri, Value::String(text)) => iri(text),
            (Self::Blank, Value::String(text)) => match text.strip_prefix("_:").unwrap_or(text) {
                label
                    if !label.is_empty()
                        && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it)) =>
                {
                    Ok(BlankNode::new_unchecked(label).into())
                }
                _ => iri(text),
            },
            (Self::Iri | Self::Blank, _) => Err(Error::Invalid("the value must be a string".into())),
            (Self::Tagged(tag, Some(direction)), _) => {
                Ok(Literal::new_directional_language_tagged_literal_unchecked(lexical(value)?, tag, *direction).into())
            }
            (Self::Tagged(tag, None), _) => {
                Ok(Literal::new_language_tagged_literal_unchecked(lexical(value)?, tag).into())
            }
            (Self::Typed(datatype), _) => match lexical(value)? {
                text if datatype::admits(datatype.as_str(), &text) => {
                    Ok(Literal::new_typed_literal(text, datatype.clone()).into())
                }
                text => Err(Error::Invalid(format!("\"{text:.200}\" is not a value of {datatype}"))),
            },
            (Self::Literal, _) => {
                let datatype = match value {
                    Value::Bool(_) => xsd::BOOLEAN,
                    Value::Number(number) if number.is_f64() => xsd::DECIMAL,
                    Value::Number(_) => xsd::INTEGER,
                    _ => xsd::STRING,
                };
                Ok(Literal::new_typed_literal(lexical(value)?, datatype).into())
            }
        }
    }
}

fn direction_of(declaration: &Value) -> Result<Option<BaseDirection>> {
    match filled(&declaration["its:dir"]) {
        None => Ok(None),
        Some("ltr") => Ok(Some(BaseDirection::Ltr)),
        Some("rtl") => Ok(Some(BaseDirection::Rtl)),
        Some(other) => Err(Error::Invalid(format!("its:dir must be ltr or rtl, not \"{other:.200}\""))),
    }
}

/// A number gets no exponent, which a decimal may not have.
fn lexical(value: &Value) -> Result<String> {
    /// From here on, JSON's reader may have rounded a whole number.
    const INEXACT: f64 = (1_u64 << 53) as f64;
    match (value, value.as_f64().filter(|_| value.is_f64())) {
        (_, Some(number)) if number.abs() >= INEXACT => {
            Err(Error::Invalid("a number this large must be sent as a string, to keep its digits".into()))
        }
        (_, Some(number)) => Ok(number.to_string()),
        (Value::String(text), _) => Ok(text.clone()),
        (Value::Number(_) | Value::Bool(_), _) => Ok(value.to_string()),
        _ => Err(Error::Invalid("the value must be a string, a number or a boolean".into())),
    }
}

fn fault(name: &str, error: Error) -> Error {
    Error::Invalid(format!("the binding \"{name}\": {error}"))
}
