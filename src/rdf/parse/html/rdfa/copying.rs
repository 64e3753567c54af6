//! Property copying: <https://www.w3.org/TR/html-rdfa/#property-copying>.

use foldhash::{HashMap, HashSet};
use oxigraph::model::vocab::rdf;

use super::RDFA;
use crate::Result;
use crate::rdf::parse::html::literal::VISIT;
use crate::rdf::parse::html::output::Output;
use crate::rdf::{Quad, Term};

/// Gives each resource the properties of the patterns that it names with `rdfa:copy`, and removes those patterns.
pub(super) fn copy_patterns(output: &mut Output<'_>) -> Result<()> {
    let [copy, pattern] = ["copy", "Pattern"].map(|name| Term::iri(&[RDFA, name].concat()));
    let named: HashSet<_> = output.quads.iter().filter(|it| it.0[1] == copy).map(|it| it.0[2].clone()).collect();
    if named.is_empty() {
        return Ok(());
    }
    let (quads, is_a) = (std::mem::take(&mut output.quads), Term::iri(rdf::TYPE.as_str()));
    let declares = |quad: &Quad| quad.0[1] == is_a && quad.0[2] == pattern;
    let used = quads.iter().filter(|quad| declares(quad) && named.contains(&quad.0[0]));
    let mut patterns: HashMap<&Term, Vec<&Quad>> = used.map(|quad| (&quad.0[0], Vec::new())).collect();
    for quad in quads.iter().filter(|quad| !declares(quad)) {
        if let Some(properties) = patterns.get_mut(&quad.0[0]) {
            properties.push(quad);
        }
    }
    for quad in quads.iter().filter(|quad| !patterns.contains_key(&quad.0[0])) {
        let (mut pending, mut copied) = (vec![quad], HashSet::default());
        while let Some(Quad([_, predicate, object, _])) = pending.pop() {
            output.spend(VISIT)?;
            match patterns.get(object).filter(|_| *predicate == copy) {
                Some(properties) if copied.insert(object) => pending.extend(properties),
                Some(_) => {}
                None => output.add(&quad.0[0], predicate, object)?,
            }
        }
    }
    Ok(())
}
