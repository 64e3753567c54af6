//! A UUID for each subject. It is derived from a name, so it is the same in every run, on every page and at every broker.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};
use uuid::Uuid;

use crate::rdf::{Kind, Quad, Term};
use crate::{Result, memory};

const SUBJECT_BYTES: usize = 256;

/// Version 5, in the namespace of URLs: <https://www.rfc-editor.org/rfc/rfc9562#name-uuid-version-5>.
fn named(name: &str) -> Uuid {
    let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    hash.update(Uuid::NAMESPACE_URL.as_bytes());
    hash.update(name.as_bytes());
    uuid::Builder::from_sha1_bytes(hash.finish().as_ref().first_chunk().copied().unwrap_or_default()).into_uuid()
}

/// A subject that has a value for the predicate keeps that. The name of a blank node is its page and what the page says
/// of it, and among those that are alike, its place.
pub(super) fn add(quads: &mut Vec<Quad>, predicate: &Term, page: &Term) -> Result<()> {
    memory::claim(quads.chunk_by(|one, next| one.0[0] == next.0[0]).count() * SUBJECT_BYTES)?;
    let provided: HashSet<_> = quads.iter().filter(|quad| quad.0[1] == *predicate).map(|quad| &quad.0[0]).collect();
    let subjects = quads.iter().map(|quad| &quad.0[0]).filter(|subject| !provided.contains(subject));
    let mut contents: IndexMap<Term, u128> = subjects.map(|subject| (subject.clone(), 0)).collect();
    for Quad([subject, predicate, object, _]) in &*quads {
        for (node, direction, other) in [(subject, '>', object), (object, '<', subject)] {
            if let Some(content) = contents.get_mut(node).filter(|_| node.kind() == Kind::Blank) {
                let other = if other.has_blank_node() { String::new() } else { other.to_string() };
                *content = content.wrapping_add(named(&format!("{direction}{predicate}{other}")).as_u128());
            }
        }
    }
    let mut alike = HashMap::<u128, usize>::default();
    for (subject, content) in contents {
        let uuid = match subject.kind() {
            Kind::Blank => {
                named(&format!("{page} {content:x} {}", alike.entry(content).and_modify(|it| *it += 1).or_default()))
            }
            _ => named(&subject.text()),
        };
        memory::make_room(quads, 1)?;
        quads.push(Quad([subject, predicate.clone(), Term::string(&uuid.to_string()), page.clone()]));
    }
    Ok(())
}
