//! Fresh blank nodes for the labels of one document.

use oxigraph::model::BlankNode;
use siphasher::sip128::SipHasher13;

use crate::rdf::Term;

/// A node is a hash of its label under a random key. So threads agree on it, and no table grows with the document.
#[derive(Clone, Copy)]
pub(super) struct BlankNodes(SipHasher13);

impl Default for BlankNodes {
    fn default() -> Self {
        let key = BlankNode::default().as_ref().unique_id().unwrap_or_default();
        Self(SipHasher13::new_with_key(&key.to_le_bytes()))
    }
}

impl BlankNodes {
    pub(super) fn node(&self, label: &str) -> Term {
        // RDF/XML needs a label that begins with a letter.
        let id = self.0.hash(label.as_bytes()).as_u128() | (0xC << 124);
        Term::blank(BlankNode::new_from_unique_id(id).as_str())
    }
}
