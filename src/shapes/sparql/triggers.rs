//! From a changed triple to the focus nodes for which a query may have other rows.
//!
//! The triple binds the variables of a pattern that it matches. The patterns that must match with that one then lead from
//! those variables to `$this`, as a query of their own.

use foldhash::HashSet;
use spargebra::algebra::GraphPattern;
use spargebra::term::{NamedNodePattern, TermPattern, Variable};

use super::prepared::{Compiler, Prepared};
use super::scopes::{Atom, Link, Scopes, body, required};
use crate::Result;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Quad, Term};
use crate::shapes::Validator;
use crate::shapes::graph::{BACKWARD, FORWARD};
use crate::shapes::path::{Automaton, Nodes};

pub(in crate::shapes) enum Affected {
    FocusNodes(Nodes),
    /// For an ASK, whatever their focus node.
    Values(Nodes),
    Everything,
}

pub(in crate::shapes) struct Trigger {
    /// The triples that set it off.
    pub pattern: [Option<Term>; 3],
    /// `None` if nothing leads to the focus node.
    search: Option<(Start, Search)>,
}

/// What a search begins with.
enum Start {
    /// The terms in these places of the triple.
    Places(Vec<usize>),
    /// Each node at which a path ends, in this direction, if it takes the triple at this step.
    Path(std::sync::Arc<Automaton>, usize, usize),
}

struct Search {
    way: Way,
    finds_values: bool,
}

enum Way {
    /// The node is this one of those that the search begins with.
    Given(usize),
    Query(Prepared),
}

struct Builder<'a> {
    compiler: &'a Compiler<'a>,
    /// The variables to find, the most telling first.
    goals: Vec<Variable>,
}

/// The triggers of a query, and a query for at least the focus nodes for which it has rows, if there is such.
pub(super) fn of(
    query: &GraphPattern,
    bound: &[Variable],
    compiler: &Compiler<'_>,
) -> Result<(Vec<Trigger>, Option<Prepared>)> {
    let this = Variable::new_unchecked("this");
    let builder = Builder { compiler, goals: bound.iter().skip(1).chain([&this]).cloned().collect() };
    let (scopes, mut triggers) = (Scopes::of(query, bound), Vec::new());
    let mut reads_all = scopes.lists_graphs;
    for (atom, others) in &scopes.atoms {
        compiler.source.budget.steps(super::STEPS_A_RUN)?;
        let Link::Path(path) = &atom.link else {
            triggers.push(builder.of_triple(atom, others.as_deref())?);
            continue;
        };
        let automaton = Automaton::new(path)?;
        // Between two free variables, a path of length zero matches every node that any triple has.
        let is_free = |end: Option<&Variable>| {
            end.is_some_and(|it| {
                builder.is_variable(it)
                    && !bound.contains(it)
                    && !others.iter().flatten().any(|other| matches!(other.link, Link::Predicate(_)) && other.has(it))
            })
        };
        reads_all |= automaton.may_be_empty() && is_free(atom.places()[0]) && is_free(atom.places()[2]);
        triggers.append(&mut builder.of_path(atom, automaton, others.as_deref())?);
    }
    triggers.extend(reads_all.then(|| Trigger { pattern: Default::default(), search: None }));
    let needed = builder.connected(&required(body(query).0), &[&this]);
    let is_in_data = needed.iter().any(|atom| matches!(atom.link, Link::Predicate(_)));
    Ok((triggers, (is_in_data && bound.len() == 1).then(|| builder.query(&needed, &[], &this)).transpose()?))
}

impl Builder<'_> {
    fn constant(&self, variable: &Variable) -> Option<&Term> {
        self.compiler.source.constants.iter().find(|(name, _)| name == variable.as_str()).map(|(_, value)| value)
    }

    fn is_variable(&self, variable: &Variable) -> bool {
        self.constant(variable).is_none()
    }

    fn of_triple(&self, atom: &Atom, others: Option<&[Atom]>) -> Result<Trigger> {
        let [subject, object] = atom.ends.each_ref().map(|end| match end {
            TermPattern::NamedNode(iri) => Some(iri.into()),
            TermPattern::Literal(literal) => Some(literal.into()),
            _ => None,
        });
        let predicate =
            if let Link::Predicate(NamedNodePattern::NamedNode(iri)) = &atom.link { Some(iri.into()) } else { None };
        let (mut pattern, mut places, mut given) = ([subject, predicate, object], Vec::new(), Vec::new());
        for (place, variable) in atom.places().into_iter().enumerate().filter_map(|(place, it)| Some((place, it?))) {
            pattern[place] = self.constant(variable).cloned();
            if self.is_variable(variable) && !given.contains(&variable) {
                places.push(place);
                given.push(variable);
            }
        }
        Ok(Trigger { pattern, search: self.search(&given, others)?.map(|search| (Start::Places(places), search)) })
    }

    fn of_path(&self, atom: &Atom, automaton: Automaton, others: Option<&[Atom]>) -> Result<Vec<Trigger>> {
        let (automaton, [start, _, end], mut triggers) = (std::sync::Arc::new(automaton), atom.places(), Vec::new());
        for (place, step) in automaton.steps.iter().enumerate() {
            let mut search = None;
            for (variable, direction) in [(start, BACKWARD), (end, FORWARD)] {
                if let Some(variable) = variable.filter(|it| search.is_none() && self.is_variable(it)) {
                    let start = Start::Path(automaton.clone(), place, direction);
                    search = self.search(&[variable], others)?.map(|search| (start, search));
                }
            }
            triggers.push(Trigger { pattern: [None, step.predicate.clone(), None], search });
        }
        Ok(triggers)
    }

    fn search(&self, given: &[&Variable], others: Option<&[Atom]>) -> Result<Option<Search>> {
        let Some(others) = others else { return Ok(None) };
        let atoms = self.connected(others, given);
        for goal in &self.goals {
            let way = match given.iter().position(|&it| it == goal) {
                Some(place) => Way::Given(place),
                None if atoms.iter().any(|atom| atom.has(goal)) => Way::Query(self.query(&atoms, given, goal)?),
                None => continue,
            };
            return Ok(Some(Search { way, finds_values: goal.as_str() != "this" }));
        }
        Ok(None)
    }

    /// The atoms that a chain of shared variables joins to one of these.
    fn connected(&self, atoms: &[Atom], variables: &[&Variable]) -> Vec<Atom> {
        let (mut rest, mut found, mut pending) = (Vec::from_iter(atoms), Vec::new(), variables.to_vec());
        while let Some(variable) = pending.pop() {
            for atom in rest.extract_if(.., |atom| atom.has(variable)) {
                pending.extend(atom.places().into_iter().flatten().filter(|it| self.is_variable(it)));
                found.push(atom.clone());
            }
        }
        found
    }

    fn query(&self, atoms: &[Atom], given: &[&Variable], goal: &Variable) -> Result<Prepared> {
        let join =
            |left: GraphPattern, right: GraphPattern| GraphPattern::Join { left: left.into(), right: right.into() };
        let inner = atoms.iter().map(Atom::pattern).reduce(join).unwrap_or_default().into();
        let inner = GraphPattern::Project { inner, variables: vec![goal.clone()] }.into();
        self.compiler.prepare(GraphPattern::Distinct { inner }, &given.iter().copied().cloned().collect::<Vec<_>>())
    }
}

impl Trigger {
    /// `side` has the quad.
    pub(in crate::shapes) fn affected(&self, side: &Validator<'_>, quad: &Quad) -> Result<Affected, Halt> {
        if self.pattern.iter().zip(&quad.0).any(|(wanted, term)| wanted.as_ref().is_some_and(|it| it != term)) {
            return Ok(Affected::FocusNodes(Nodes::new()));
        }
        let Some((start, Search { way, finds_values })) = &self.search else { return Ok(Affected::Everything) };
        let mut nodes = HashSet::default();
        let mut search = |given: &[Id]| -> Flow {
            match way {
                Way::Given(place) => nodes.extend([given[*place]]),
                Way::Query(query) => query.run(side, side.graph.budget, given, &mut |row| {
                    nodes.extend(row[0].as_ref().map(Term::id));
                    Ok(())
                })?,
            }
            Ok(())
        };
        match start {
            Start::Places(places) => search(&places.iter().map(|&place| quad.0[place].id()).collect::<Nodes>())?,
            Start::Path(automaton, step, direction) => {
                let ends = [0, 2].map(|place| quad.0[place].id());
                automaton.beyond(&side.graph, (*step, ends), *direction, &mut |node| search(&[node]))?;
            }
        }
        let nodes = nodes.into_iter().collect();
        Ok(if *finds_values { Affected::Values(nodes) } else { Affected::FocusNodes(nodes) })
    }
}
