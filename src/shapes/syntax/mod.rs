//! The parts of SHACL's syntax that shapes and rules have in common: values, lists, targets, prefixes and paths.

mod paths;

use foldhash::HashSet;
use indexmap::IndexSet;
use oxigraph::model::vocab::rdfs;
use spargebra::algebra::PropertyPathExpression;

use super::graph::BACKWARD;
pub(crate) use super::graph::FORWARD;
use super::vocabulary::{FIRST, NIL, REST, SUBCLASS_OF, TYPE, owl, sh};
use crate::Error;
use crate::rdf::{Kind, Term};

/// The targets that depend on the data. `Query` stands for a SELECT.
pub(crate) enum Target<Query> {
    Class(Term),
    /// The nodes from which a predicate leads in this direction.
    Start(Term, usize),
    /// <https://www.w3.org/TR/shacl-af/#SPARQLTarget>
    Select(Query),
}

/// A graph that describes shapes or rules. A `name` is that of a property in SHACL's namespace.
pub(crate) trait ShapesGraph {
    type Failure: From<Error>;

    /// Each once.
    fn objects(&self, node: &Term, predicate: &Term) -> Result<Vec<Term>, Self::Failure>;

    /// A term as messages show it.
    fn show(&self, term: &Term) -> String;

    fn all(&self, node: &Term, name: &str) -> Result<Vec<Term>, Self::Failure> {
        self.objects(node, &sh(name))
    }

    fn one(&self, node: &Term, name: &str) -> Result<Option<Term>, Self::Failure> {
        match self.all(node, name)? {
            values if values.len() > 1 => {
                Err(Error::Invalid(format!("sh:{name} has {} values, not one", values.len())).into())
            }
            mut values => Ok(values.pop()),
        }
    }

    fn misfit(&self, name: &str, wanted: &str, value: &Term) -> Self::Failure {
        let shown = if value.kind() == Kind::Blank { "this blank node".into() } else { self.show(value) };
        Error::Invalid(format!("sh:{name} takes {wanted}, and {shown} is not that")).into()
    }

    fn iri(&self, name: &str, value: Term) -> Result<Term, Self::Failure> {
        if value.kind() == Kind::Iri { Ok(value) } else { Err(self.misfit(name, "an IRI", &value)) }
    }

    fn node(&self, name: &str, value: Term) -> Result<Term, Self::Failure> {
        if value.is_node() { Ok(value) } else { Err(self.misfit(name, "an IRI", &value)) }
    }

    /// The cells of a list, each with its member, unless it is ill-formed.
    fn cells(&self, head: &Term) -> Result<Option<Vec<[Term; 2]>>, Self::Failure> {
        let (mut cells, mut seen, mut cell) = (Vec::new(), HashSet::default(), head.clone());
        while cell != *NIL {
            let (first, rest) = (self.objects(&cell, &FIRST)?, self.objects(&cell, &REST)?);
            let ([first], [rest], true) = (&first[..], &rest[..], seen.insert(cell.id())) else { return Ok(None) };
            cells.push([std::mem::replace(&mut cell, rest.clone()), first.clone()]);
        }
        Ok(Some(cells))
    }

    fn list(&self, name: &str, head: &Term) -> Result<Vec<Term>, Self::Failure> {
        let cells = self.cells(head)?.ok_or_else(|| self.misfit(name, "a well-formed list", head))?;
        Ok(cells.into_iter().map(|[_, member]| member).collect())
    }

    /// These nodes, and all that any number of steps along the predicate lead to.
    fn reachable(&self, start: Vec<Term>, predicate: &Term) -> Result<IndexSet<Term>, Self::Failure> {
        let (mut found, mut next) = (IndexSet::from_iter(start), 0);
        while let Some(node) = found.get_index(next) {
            found.extend(self.objects(node, predicate)?);
            next += 1;
        }
        Ok(found)
    }

    /// A shape that is a class targets its instances. Ontologies count on `owl:Class` for that without importing OWL.
    fn is_class(&self, shape: &Term) -> Result<bool, Self::Failure> {
        let types = self.reachable(self.objects(shape, &TYPE)?, &SUBCLASS_OF)?;
        Ok(types.contains(&Term::iri(rdfs::CLASS.as_str())) || types.contains(&owl("Class")))
    }

    /// All but `sh:targetNode`. `select` reads the node of a SPARQL target.
    fn targets<Query>(
        &self,
        shape: &Term,
        select: impl Fn(&Term) -> Result<Query, Self::Failure>,
    ) -> Result<Vec<Target<Query>>, Self::Failure> {
        let mut targets = Vec::from_iter(self.is_class(shape)?.then(|| Target::Class(shape.clone())));
        for class in self.all(shape, "targetClass")? {
            targets.push(Target::Class(self.node("targetClass", class)?));
        }
        for (name, direction) in [("targetSubjectsOf", FORWARD), ("targetObjectsOf", BACKWARD)] {
            for predicate in self.all(shape, name)? {
                targets.push(Target::Start(self.iri(name, predicate)?, direction));
            }
        }
        for target in self.all(shape, "target")? {
            targets.push(Target::Select(select(&target)?));
        }
        Ok(targets)
    }

    /// Those of a query's node, sorted: <https://www.w3.org/TR/shacl/#sparql-prefixes>.
    fn prefixes(&self, node: &Term) -> Result<Vec<(String, String)>, Self::Failure> {
        let mut prefixes = Vec::new();
        for holder in self.reachable(self.all(node, "prefixes")?, &owl("imports"))? {
            for declaration in self.all(&holder, "declare")? {
                let (Some(name), Some(iri)) = (self.one(&declaration, "prefix")?, self.one(&declaration, "namespace")?)
                else {
                    return Err(Error::Invalid("sh:declare takes a sh:prefix and a sh:namespace".into()).into());
                };
                prefixes.push((String::from(name.text()), String::from(iri.text())));
            }
        }
        prefixes.sort_unstable();
        prefixes.dedup();
        match prefixes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => {
                Err(Error::Invalid(format!("the prefix {}: is declared with two namespaces", pair[0].0)).into())
            }
            None => Ok(prefixes),
        }
    }

    /// A path, and the triples that describe it.
    fn path(&self, node: &Term) -> Result<(PropertyPathExpression, Vec<[Term; 3]>), Self::Failure> {
        let mut triples = Vec::new();
        Ok((paths::expression(self, node, &mut triples)?, triples))
    }
}
