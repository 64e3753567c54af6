//! A term's characters, read out of its id or the dictionary.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use arrayvec::ArrayString;
use oxigraph::model::vocab::{rdf, xsd};
use oxigraph::model::{BaseDirection, BlankNodeRef, GraphNameRef, LiteralRef, NamedNodeRef, TermRef, Triple};

use super::id::Id;
use super::{Kind, inline};

/// Room for a short term while it is put together.
pub(super) type Buffer = ArrayString<140>;

#[derive(Clone)]
pub(super) enum Characters {
    Short(Box<str>),
    Long(Arc<str>),
    /// A triple term in N-Triples syntax, and in Oxigraph's model.
    Triple(Arc<(String, Triple)>),
}

/// Splits `ar--rtl` into a language tag and a base direction. No tag has two hyphens in a row.
#[inline]
pub fn split_direction(language: &str) -> (&str, Option<&str>) {
    let directed = |direction| Some((language.strip_suffix(direction)?.strip_suffix("--")?, Some(direction)));
    directed("ltr").or_else(|| directed("rtl")).unwrap_or((language, None))
}

/// A literal's language tag, with its base direction if it has one.
pub(crate) fn language_of(literal: LiteralRef<'_>) -> Option<Cow<'_, str>> {
    let tag = literal.language()?;
    Some(literal.direction().map_or(tag.into(), |direction| format!("{tag}--{direction}").into()))
}

/// The datatype of the literals with this language tag and base direction.
pub(crate) fn language_datatype(language: &str) -> NamedNodeRef<'static> {
    if split_direction(language).1.is_some() { rdf::DIR_LANG_STRING } else { rdf::LANG_STRING }
}

/// A term's text. It derefs to `str`.
#[derive(Clone)]
pub struct Text {
    pub(super) characters: Characters,
    /// What comes before this is the term's language tag or datatype.
    pub(super) start: u32,
}

impl Text {
    pub(super) fn of_triple(triple: Triple) -> Self {
        Self { characters: Characters::Triple(Arc::new((TermRef::Triple(&triple).to_string(), triple))), start: 0 }
    }

    #[inline]
    fn whole(&self) -> &str {
        match &self.characters {
            Characters::Short(text) => text,
            Characters::Long(text) => text,
            Characters::Triple(triple) => &triple.0,
        }
    }

    #[inline]
    pub(super) fn annotation(&self) -> &str {
        &self.whole()[..self.start as usize]
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.whole()[self.start as usize..]
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self { characters: Characters::Short(text.into()), start: 0 }
    }
}

impl Default for Text {
    fn default() -> Self {
        "".into()
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.as_str().into()
    }
}

impl<T: AsRef<str> + ?Sized> PartialEq<T> for Text {
    fn eq(&self, other: &T) -> bool {
        self.as_str() == other.as_ref()
    }
}

impl Eq for Text {}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}

impl serde::Serialize for Text {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

/// All that tells a term from any other, read once. Its order does not depend on the process.
#[derive(Debug, Clone)]
pub struct Spelling {
    pub(super) id: Id,
    pub(super) text: Text,
}

impl Spelling {
    /// What sort of term this is.
    #[inline]
    pub fn kind(&self) -> Kind {
        inline::kind(self.id)
    }

    /// The IRI, the blank node's label, or the literal's lexical form. For a triple term it is N-Triples syntax.
    #[inline]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A literal's language tag, with its base direction if it has one. See [`split_direction`].
    #[inline]
    pub fn language(&self) -> Option<&str> {
        (self.kind() == Kind::LangString).then(|| self.annotation())
    }

    /// A literal's datatype IRI.
    pub fn datatype(&self) -> Option<&str> {
        match self.kind() {
            Kind::String => Some(xsd::STRING.as_str()),
            Kind::LangString => Some(language_datatype(self.annotation()).as_str()),
            Kind::Typed(_) => Some(self.annotation()),
            Kind::DefaultGraph | Kind::Blank | Kind::Iri | Kind::Triple => None,
        }
    }

    /// The language tag, or the datatype of a literal that is no string. Otherwise empty.
    pub fn annotation(&self) -> &str {
        inline::datatype(self.id).unwrap_or_else(|| self.text.annotation())
    }

    /// A number for the kind, the text and the annotation.
    pub fn parts(&self) -> (u8, &str, &str) {
        (self.kind().number(), self.text(), self.annotation())
    }

    /// The term in Oxigraph's model. The default graph has no such form and reads as the empty IRI.
    pub fn as_oxigraph(&self) -> TermRef<'_> {
        if let Characters::Triple(triple) = &self.text.characters {
            return TermRef::Triple(&triple.1);
        }
        let text = self.text();
        match self.kind() {
            Kind::Iri | Kind::DefaultGraph | Kind::Triple => NamedNodeRef::new_unchecked(text).into(),
            Kind::Blank => BlankNodeRef::new_unchecked(text).into(),
            Kind::String => LiteralRef::new_simple_literal(text).into(),
            Kind::LangString => match split_direction(self.annotation()) {
                (tag, None) => LiteralRef::new_language_tagged_literal_unchecked(text, tag).into(),
                (tag, Some(direction)) => {
                    let direction = if direction == "rtl" { BaseDirection::Rtl } else { BaseDirection::Ltr };
                    LiteralRef::new_directional_language_tagged_literal_unchecked(text, tag, direction).into()
                }
            },
            Kind::Typed(_) => {
                LiteralRef::new_typed_literal(text, NamedNodeRef::new_unchecked(self.annotation())).into()
            }
        }
    }

    /// The term as a graph name in Oxigraph's model, unless it is a literal or a triple term.
    pub fn as_graph_name(&self) -> Option<GraphNameRef<'_>> {
        match self.as_oxigraph() {
            _ if self.kind() == Kind::DefaultGraph => Some(GraphNameRef::DefaultGraph),
            TermRef::NamedNode(iri) => Some(iri.into()),
            TermRef::BlankNode(blank) => Some(blank.into()),
            TermRef::Literal(_) | TermRef::Triple(_) => None,
        }
    }
}

impl PartialEq for Spelling {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Eq for Spelling {}

impl Ord for Spelling {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts().cmp(&other.parts())
    }
}

impl PartialOrd for Spelling {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
