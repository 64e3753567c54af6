//! Results, and their form in RDF: <https://www.w3.org/TR/shacl/#validation-report>.

use std::hash::Hasher;
use std::sync::LazyLock;

use foldhash::HashMap;
use oxigraph::model::vocab::rdfs;
use siphasher::sip128::{Hasher128, SipHasher13};

use super::Shapes;
use super::check::ConstraintId;
use super::constraint::Constraint;
use super::vocabulary::{RESULT, TYPE, sh};
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Kind, Term};
use crate::work::Size;

pub(super) type Triples = Vec<[Term; 3]>;

/// The predicates of a result's triples, in the order of [`Shapes::triples`], and its class.
static NAMES: LazyLock<([Term; 8], Term)> = LazyLock::new(|| {
    let names = [
        "focusNode",
        "resultPath",
        "value",
        "resultSeverity",
        "sourceShape",
        "sourceConstraintComponent",
        "sourceConstraint",
        "resultMessage",
    ];
    (names.map(sh), sh("ValidationResult"))
});
/// The severities that refuse nothing.
static MILD: LazyLock<[Term; 2]> = LazyLock::new(|| ["Warning", "Info"].map(sh));

/// One validation result, of any severity. Its [`Shapes`] know the rest of it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Violation {
    pub focus: Term,
    pub value: Option<Term>,
    pub(super) constraint: ConstraintId,
    /// A predicate in place of the shape's path.
    pub(super) path: Option<Term>,
    /// What a query has made of its messages.
    pub(super) messages: Vec<Term>,
}

impl Violation {
    /// Its terms are lent.
    pub(super) fn new(constraint: ConstraintId, focus: Id, value: Option<Id>) -> Self {
        Self { focus: Term::lent(focus), value: value.map(Term::lent), constraint, path: None, messages: Vec::new() }
    }

    /// Charges for keeping it.
    pub(super) fn hold(&self, budget: &Budget) -> Flow {
        budget.hold(&[Some(self.focus.lend()), self.messages.first().map(Term::lend)])
    }
}

/// The value of a predicate among a result's triples.
pub(super) fn member<'a>(triples: &'a Triples, predicate: &Term) -> Option<&'a Term> {
    triples.iter().find(|triple| triple[1] == *predicate).map(|[.., object]| object)
}

/// Charges for making and keeping a result's triples.
pub(super) fn hold(triples: &Triples, budget: &Budget) -> Flow {
    budget.steps(triples.len() * Size::STEPS_AN_ITEM)?;
    triples.iter().try_for_each(|[.., object]| budget.hold(&[Some(object.lend())]))
}

/// As [`Shapes::is_severe`], for a result's triples.
pub(super) fn is_severe(triples: &Triples) -> bool {
    member(triples, &sh("resultSeverity")).is_none_or(|severity| !MILD.contains(severity))
}

/// Whether a term is a node of this result's path.
pub(super) fn belongs_to(term: &Term, result: &Term) -> bool {
    term.kind() == Kind::Blank && term.text().strip_prefix(result.text().as_str()).is_some_and(|it| it.starts_with('p'))
}

impl Shapes {
    pub(super) fn constraint(&self, result: &Violation) -> &Constraint {
        &self.shapes[result.constraint.0].constraints[result.constraint.1]
    }

    pub(crate) fn severity(&self, result: &Violation) -> &Term {
        &self.shapes[result.constraint.0].severity
    }

    /// Whether it is more than a warning or an information.
    pub(crate) fn is_severe(&self, result: &Violation) -> bool {
        !MILD.contains(self.severity(result))
    }

    /// Those that the shapes give it.
    pub(super) fn messages<'a>(&'a self, result: &'a Violation) -> &'a [Term] {
        let constraint = self.constraint(result);
        if constraint.test.query().is_some() { &result.messages } else { &constraint.messages }
    }

    /// The blank node of one of the results that equal this one. It is the same at any time and on any node.
    pub(super) fn node(&self, result: &Violation, copy: usize) -> Term {
        let (Violation { focus, value, constraint: (shape, place), path, messages }, mut hasher) =
            (result, SipHasher13::new());
        let terms = [Some(&self.shapes[*shape].name), Some(focus), value.as_ref(), path.as_ref()];
        for term in terms.into_iter().chain(messages.iter().map(Some)) {
            let spelling = term.map(Term::spelling);
            let (kind, annotation, text) = spelling.as_ref().map_or((u8::MAX, "", ""), |it| it.parts());
            // No text has the byte 255.
            [&[kind][..], annotation.as_bytes(), &[u8::MAX], text.as_bytes(), &[u8::MAX]]
                .iter()
                .for_each(|it| hasher.write(it));
        }
        [*place, copy].iter().for_each(|&number| hasher.write(&(number as u64).to_le_bytes()));
        Term::blank(&format!("r{:032x}", hasher.finish128().as_u128()))
    }

    /// The triples of a result, and then those of its own copy of its path. Its sentence is its message, or else a comment.
    pub(super) fn triples(&self, result: &Violation, copy: usize) -> Triples {
        let (shape, constraint, node) =
            (&self.shapes[result.constraint.0], self.constraint(result), self.node(result, copy));
        let path = shape.path.as_ref().filter(|_| result.path.is_none());
        let (path_triples, mut copies) = (path.map_or(&[][..], |path| &path.triples), HashMap::default());
        for (place, [subject, ..]) in path_triples.iter().enumerate() {
            copies.entry(subject).or_insert_with(|| Term::blank(&format!("{}p{place}", node.text())));
        }
        let copied = |term: &Term| copies.get(term).unwrap_or(term).clone();
        let objects = [
            Some(result.focus.clone()),
            result.path.clone().or_else(|| path.map(|path| copied(&path.node))),
            result.value.clone(),
            Some(shape.severity.clone()),
            Some(shape.name.clone()),
            Some(constraint.component.clone()),
            constraint.source.clone(),
        ];
        let ((names @ [.., message], class), messages) = (&*NAMES, self.messages(result));
        let sentence = if messages.is_empty() { message.clone() } else { Term::iri(rdfs::COMMENT.as_str()) };
        let members = [(TYPE.clone(), class.clone())].into_iter();
        let members =
            members.chain(names.iter().zip(objects).filter_map(|(name, object)| Some((name.clone(), object?))));
        let members = members.chain(messages.iter().map(|it| (message.clone(), it.clone())));
        let members = members.chain([(sentence, Term::string(&self.sentence(result)))]);
        let own = members.map(|(predicate, object)| [node.clone(), predicate, object]);
        own.chain(path_triples.iter().map(|triple| triple.each_ref().map(copied))).collect()
    }

    /// The triples of a whole `sh:ValidationReport`, each once.
    pub(crate) fn report(&self, name: &Term, results: &[Violation], budget: &Budget) -> Result<Triples, Halt> {
        let about = |predicate, object| [name.clone(), predicate, object];
        let conforms = Term::boolean(results.is_empty());
        let mut head = vec![about(TYPE.clone(), sh("ValidationReport")), about(sh("conforms"), conforms)];
        let (mut body, mut copies) = (Vec::new(), HashMap::default());
        for result in results {
            let triples = self.triples(result, *copies.entry(result).and_modify(|copy| *copy += 1).or_insert(0));
            hold(&triples, budget)?;
            head.push(about(RESULT.clone(), triples[0][0].clone()));
            body.extend(triples);
        }
        head.append(&mut body);
        Ok(head)
    }
}
