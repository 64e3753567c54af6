//! A term's characters, read out of its id or the dictionary.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use arrayvec::ArrayString;
use oxigraph::model::vocab::{rdf, xsd};
use oxigraph::model::{BlankNodeRef, GraphNameRef, LiteralRef, NamedNodeRef, TermRef};

use super::id::Id;
use super::{Kind, inline};

/// Room for a short term while it is put together.
pub(super) type Buffer = ArrayString<140>;

#[derive(Clone)]
pub(super) enum Characters {
    Short(Box<str>),
    Long(Arc<str>),
}

/// A term's text. It derefs to `str`.
#[derive(Clone)]
pub struct Text {
    pub(super) characters: Characters,
    /// What comes before this is the term's language tag or datatype.
    pub(super) start: u32,
}

impl Text {
    #[inline]
    fn whole(&self) -> &str {
        match &self.characters {
            Characters::Short(text) => text,
            Characters::Long(text) => text,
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

    /// The IRI, the blank node's label, or the literal's lexical form.
    #[inline]
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A literal's language tag.
    #[inline]
    pub fn language(&self) -> Option<&str> {
        (self.kind() == Kind::LangString).then(|| self.annotation())
    }

    /// A literal's datatype IRI.
    pub fn datatype(&self) -> Option<&str> {
        match self.kind() {
            Kind::String => Some(xsd::STRING.as_str()),
            Kind::LangString => Some(rdf::LANG_STRING.as_str()),
            Kind::Typed(_) => Some(self.annotation()),
            Kind::DefaultGraph | Kind::Blank | Kind::Iri => None,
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
        let text = self.text();
        match self.kind() {
            Kind::Iri | Kind::DefaultGraph => NamedNodeRef::new_unchecked(text).into(),
            Kind::Blank => BlankNodeRef::new_unchecked(text).into(),
            Kind::String => LiteralRef::new_simple_literal(text).into(),
            Kind::LangString => LiteralRef::new_language_tagged_literal_unchecked(text, self.annotation()).into(),
            Kind::Typed(_) => {
                LiteralRef::new_typed_literal(text, NamedNodeRef::new_unchecked(self.annotation())).into()
            }
        }
    }

    /// The term as a graph name in Oxigraph's model, unless it is a literal.
    pub fn as_graph_name(&self) -> Option<GraphNameRef<'_>> {
        match self.as_oxigraph() {
            _ if self.kind() == Kind::DefaultGraph => Some(GraphNameRef::DefaultGraph),
            TermRef::NamedNode(iri) => Some(iri.into()),
            TermRef::BlankNode(blank) => Some(blank.into()),
            TermRef::Literal(_) => None,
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
