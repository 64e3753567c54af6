//! Quads into and out of Oxigraph's memory store, with their literals as they were written.

use std::fmt::{Display, Write};
use std::str::FromStr;

use oxigraph::model::vocab::xsd;
use oxigraph::model::{self, LiteralRef, NamedNodeRef, NamedOrBlankNodeRef, TermRef};
use oxigraph::store::{StorageError, Store};
use oxsdatatypes::{DateTime, Decimal, Integer};
use parking_lot::Mutex;

use super::{Edge, Probe};
use crate::Error;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Kind, Quad, Spelling, Term};
use crate::work::{self, Size};

/// Oxigraph rewrites literals whose datatype it knows, such as `"01"^^xsd:int`. Behind this prefix it knows none.
const VERBATIM: &str = "urn:verbatim:";

/// A store that is filled once and then only read. It never frees a deleted quad, and has no snapshots.
pub(super) struct Oxigraph {
    /// `None` once it has made room for its successor.
    store: Mutex<Option<Store>>,
    len: usize,
}

pub(super) struct Reader(Store);

fn storage(error: StorageError) -> Error {
    Error::Internal(format!("Oxigraph failed: {error}"))
}

impl Oxigraph {
    /// A store of these quads, each a predicate and an edge. `go_on` is asked between them.
    pub(super) fn new(quads: &[(Id, Edge)], go_on: &dyn Fn() -> Flow) -> Result<Self, Halt> {
        let store = Store::new().map_err(storage)?;
        let mut transaction = store.start_transaction().map_err(storage)?;
        let mut wrapping = Wrapping::default();
        for &(predicate, [subject, object, graph]) in quads {
            go_on()?;
            let terms = [subject, predicate, object, graph].map(|id| Term::lent(id).spelling());
            let quad = Quad::to_oxigraph(&terms).ok_or_else(|| Error::Internal("a stored quad is not RDF".into()))?;
            transaction.insert(model::QuadRef { object: wrap(&terms[2], &mut wrapping), ..quad });
        }
        transaction.commit().map_err(storage)?;
        Ok(Self { store: Some(store).into(), len: quads.len() })
    }

    /// How many quads it holds.
    pub(super) fn len(&self) -> usize {
        if self.store.lock().is_some() { self.len } else { 0 }
    }

    pub(super) fn reader(&self) -> Option<Reader> {
        self.store.lock().clone().map(Reader)
    }

    /// Frees its memory, whatever snapshots there are. Their indexes have the same quads.
    pub(super) fn give_up(&self) {
        let store = self.store.lock().take();
        drop(store);
    }
}

impl Drop for Oxigraph {
    fn drop(&mut self) {
        work::free(Size::items(self.len()), self.store.get_mut().take());
    }
}

impl Reader {
    /// Visits the probe's edges under every predicate.
    pub(super) fn scan(&self, probe: &Probe, visit: &mut dyn FnMut(Id, Edge) -> Flow) -> Flow {
        let [subject, object] = [probe.subject, probe.object()].map(|id| id.map(|id| Term::lent(id).spelling()));
        let subject: Option<NamedOrBlankNodeRef<'_>> = match subject.as_ref().map(Spelling::as_oxigraph) {
            None => None,
            Some(TermRef::NamedNode(iri)) => Some(iri.into()),
            Some(TermRef::BlankNode(blank)) => Some(blank.into()),
            Some(_) => return Ok(()),
        };
        let mut wrapping = Wrapping::default();
        for quad in self.0.quads_for_pattern(subject, None, object.as_ref().map(|it| wrap(it, &mut wrapping)), None) {
            let mut quad = quad.map_err(storage)?;
            if let Some(literal) = innermost_literal(&mut quad.object) {
                *literal = unwrap(literal.as_ref()).into_owned();
            }
            let found = Quad::from(model::QuadRef { object: unwrap(quad.object.as_ref()), ..quad.as_ref() });
            let [subject, predicate, object, graph] = found.terms().map(Term::id);
            if probe.matches([subject, object, graph]) {
                visit(predicate, [subject, object, graph])?;
            }
        }
        Ok(())
    }
}

/// What a wrapped term borrows from.
#[derive(Default)]
struct Wrapping {
    datatype: String,
    triple: Option<model::Term>,
}

/// The literal at the end of a triple term's objects.
fn innermost_literal(term: &mut model::Term) -> Option<&mut model::Term> {
    let model::Term::Triple(triple) = term else { return None };
    if triple.object.is_literal() { Some(&mut triple.object) } else { innermost_literal(&mut triple.object) }
}

fn wrap<'a>(term: &'a Spelling, Wrapping { datatype: buffer, triple }: &'a mut Wrapping) -> TermRef<'a> {
    if term.kind() == Kind::Triple {
        let triple = triple.insert(term.as_oxigraph().into_owned());
        if let Some(literal) = innermost_literal(triple) {
            *literal = wrap(&Term::from(literal.as_ref()).spelling(), &mut Wrapping::default()).into_owned();
        }
        return model::Term::as_ref(triple);
    }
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
