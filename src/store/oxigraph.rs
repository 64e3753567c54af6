//! Quads into and out of Oxigraph's memory store, with their literals as they were written.

use std::fmt::{Display, Write};
use std::str::FromStr;

use oxigraph::model::vocab::xsd;
use oxigraph::model::{self, LiteralRef, NamedNodeRef, NamedOrBlankNodeRef, TermRef};
use oxigraph::store::{StorageError, Store};
use oxsdatatypes::{DateTime, Decimal, Integer};

use super::Visit;
use crate::flow::Flow;
use crate::rdf::{Kind, Pattern, Quad, Term};
use crate::{Error, Result};

/// Oxigraph rewrites literals whose datatype it knows, such as `"01"^^xsd:int`. Behind this prefix it knows none.
const VERBATIM: &str = "urn:verbatim:";

/// A store that is filled once and then only read.
pub(super) struct Oxigraph(Store);

fn storage(error: StorageError) -> Error {
    Error::Internal(format!("Oxigraph failed: {error}"))
}

impl Oxigraph {
    /// A store of the quads that `source` visits.
    pub(super) fn new(source: impl FnOnce(Visit<'_>) -> Flow) -> Result<Self> {
        let store = Store::new().map_err(storage)?;
        let mut transaction = store.start_transaction().map_err(storage)?;
        let mut datatype = String::new();
        source(&mut |terms| {
            let quad = Quad::to_oxigraph(terms).ok_or_else(|| Error::Internal("a stored quad is not RDF".into()))?;
            transaction.insert(model::QuadRef { object: wrap(terms[2], &mut datatype), ..quad });
            Ok(())
        })?;
        transaction.commit().map_err(storage)?;
        Ok(Self(store))
    }

    /// The copies of one triple come in the order that an index gives them.
    pub(super) fn scan(&self, pattern: Pattern<'_>, visit: Visit<'_>) -> Flow {
        let [Some(_), Some(_), Some(_), None] = pattern else { return self.scan_unordered(pattern, visit) };
        let mut copies = Vec::new();
        self.scan_unordered(pattern, &mut |quad| {
            copies.push(Quad::from(quad));
            Ok(())
        })?;
        copies.sort_unstable_by_key(|quad| quad.graph().id());
        copies.iter().try_for_each(|quad| visit(quad.terms()))
    }

    fn scan_unordered(&self, pattern: Pattern<'_>, visit: Visit<'_>) -> Flow {
        let [subject, predicate, object, graph] = pattern;
        let subject: Option<NamedOrBlankNodeRef<'_>> = match subject.map(Term::as_oxigraph) {
            None => None,
            Some(TermRef::NamedNode(iri)) => Some(iri.into()),
            Some(TermRef::BlankNode(blank)) => Some(blank.into()),
            Some(TermRef::Literal(_)) => return Ok(()),
        };
        if graph.is_some_and(Term::is_literal) {
            return Ok(());
        }
        let mut datatype = String::new();
        let quads = self.0.quads_for_pattern(
            subject,
            predicate.map(|iri| NamedNodeRef::new_unchecked(iri.text())),
            object.map(|object| wrap(object, &mut datatype)),
            graph.and_then(Term::as_graph_name),
        );
        for quad in quads {
            let quad = quad.map_err(storage)?;
            let found = [quad.subject.as_ref().into(), quad.predicate.as_ref().into(), unwrap(quad.object.as_ref())];
            // What the pattern names needs no interning.
            let [subject, predicate, object] =
                [0, 1, 2].map(|at| pattern[at].cloned().unwrap_or_else(|| Term::from(found[at])));
            visit([&subject, &predicate, &object, &graph.cloned().unwrap_or_else(|| quad.graph_name.as_ref().into())])?;
        }
        Ok(())
    }
}

fn wrap<'a>(term: &'a Term, buffer: &'a mut String) -> TermRef<'a> {
    let (Kind::Typed(_), Some(datatype)) = (term.kind(), term.datatype()) else { return term.as_oxigraph() };
    if is_kept_by_oxigraph(term.text(), datatype, buffer) {
        return term.as_oxigraph();
    }
    buffer.clear();
    buffer.extend([VERBATIM, datatype]);
    LiteralRef::new_typed_literal(term.text(), NamedNodeRef::new_unchecked(buffer)).into()
}

/// Oxigraph stores these as numbers, in less space, and gives them back in the form that they have.
fn is_kept_by_oxigraph(text: &str, datatype: &str, buffer: &mut String) -> bool {
    fn reads_back<T: FromStr + Display>(text: &str, buffer: &mut String) -> bool {
        buffer.clear();
        text.parse::<T>().is_ok_and(|value| write!(buffer, "{value}").is_ok()) && buffer == text
    }
    match NamedNodeRef::new_unchecked(datatype) {
        xsd::INTEGER => reads_back::<Integer>(text, buffer),
        xsd::DECIMAL => reads_back::<Decimal>(text, buffer),
        xsd::DATE_TIME => reads_back::<DateTime>(text, buffer),
        _ => false,
    }
}

fn unwrap(term: TermRef<'_>) -> TermRef<'_> {
    if let TermRef::Literal(literal) = term
        && let Some(datatype) = literal.datatype().as_str().strip_prefix(VERBATIM)
    {
        return LiteralRef::new_typed_literal(literal.value(), NamedNodeRef::new_unchecked(datatype)).into();
    }
    term
}
