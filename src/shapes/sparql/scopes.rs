//! For each triple pattern and path of a query, the others that must match for it to matter.
//!
//! Leaving one of those out is always safe: more focus nodes are then checked again.

use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern, Variable};

use super::binding::leaves;
use crate::sparql::walk::parts;
use crate::work::deeper;

/// More would only make the search for focus nodes slower to plan.
const MOST_ATOMS: usize = 32;

/// A triple pattern or a path. Its ends are variables, IRIs or literals.
#[derive(Clone, PartialEq)]
pub(super) struct Atom {
    pub ends: [TermPattern; 2],
    pub link: Link,
}

#[derive(Clone, PartialEq)]
pub(super) enum Link {
    Predicate(NamedNodePattern),
    Path(PropertyPathExpression),
}

/// What holds at a place in a query.
#[derive(Clone, Default)]
struct Scope {
    /// These have matched outside an EXISTS, so their variables act as constants.
    fixed: Vec<Atom>,
    /// These are joined with what is here.
    joined: Vec<Atom>,
    /// Whether a match here may matter to any focus node, whatever its variables are.
    is_opaque: bool,
}

#[derive(Default)]
pub(super) struct Scopes {
    /// Each atom with those that must match too. `None` if it may matter to any focus node.
    pub atoms: Vec<(Atom, Option<Vec<Atom>>)>,
    /// Whether the query can tell if a graph has any triples.
    pub lists_graphs: bool,
    bound: Vec<Variable>,
    renamings: usize,
}

impl Atom {
    fn new(ends: [&TermPattern; 2], link: Link) -> Self {
        // No variable of a query has a space in its name.
        let ends = ends.map(|end| match end {
            TermPattern::BlankNode(_) | TermPattern::Triple(_) => Variable::new_unchecked(format!(" {end}")).into(),
            _ => end.clone(),
        });
        Self { ends, link }
    }

    /// The variable of its subject, its predicate and its object.
    pub(super) fn places(&self) -> [Option<&Variable>; 3] {
        let [subject, object] =
            self.ends.each_ref().map(|end| if let TermPattern::Variable(it) = end { Some(it) } else { None });
        [
            subject,
            if let Link::Predicate(NamedNodePattern::Variable(it)) = &self.link { Some(it) } else { None },
            object,
        ]
    }

    pub(super) fn has(&self, variable: &Variable) -> bool {
        self.places().contains(&Some(variable))
    }

    pub(super) fn pattern(&self) -> GraphPattern {
        let [subject, object] = self.ends.clone();
        match self.link.clone() {
            Link::Predicate(predicate) => {
                GraphPattern::Bgp { patterns: vec![TriplePattern { subject, predicate, object }] }
            }
            Link::Path(path) => GraphPattern::Path { subject, path, object },
        }
    }

    fn renamed(&self, rename: impl Fn(&Variable) -> Variable) -> Self {
        let mut atom = self.clone();
        for end in &mut atom.ends {
            if let TermPattern::Variable(variable) = end {
                *variable = rename(variable);
            }
        }
        if let Link::Predicate(NamedNodePattern::Variable(variable)) = &mut atom.link {
            *variable = rename(variable);
        }
        atom
    }
}

fn own_atoms(pattern: &GraphPattern) -> Vec<Atom> {
    let of_triple = |it: &TriplePattern| Atom::new([&it.subject, &it.object], Link::Predicate(it.predicate.clone()));
    match pattern {
        GraphPattern::Bgp { patterns } => patterns.iter().map(of_triple).collect(),
        GraphPattern::Path { subject, path, object } => vec![Atom::new([subject, object], Link::Path(path.clone()))],
        _ => Vec::new(),
    }
}

/// Atoms that each of the pattern's solutions matches.
pub(super) fn required(pattern: &GraphPattern) -> Vec<Atom> {
    use GraphPattern::*;
    let (mut atoms, mut pending) = (Vec::new(), vec![pattern]);
    for _ in 0..4 * MOST_ATOMS {
        match pending.pop() {
            Some(Join { left, right }) => pending.extend([&**right, left]),
            Some(LeftJoin { left, .. } | Minus { left, .. }) => pending.push(left),
            Some(Filter { inner, .. } | Extend { inner, .. } | Graph { inner, .. } | OrderBy { inner, .. }) => {
                pending.push(inner);
            }
            Some(other) => atoms.append(&mut own_atoms(other)),
            None => break,
        }
    }
    atoms.truncate(MOST_ATOMS);
    atoms
}

/// What lies below a query's own projection, and whether it has a LIMIT or an OFFSET.
pub(super) fn body(mut query: &GraphPattern) -> (&GraphPattern, bool) {
    let is_sliced = matches!(query, GraphPattern::Slice { .. });
    while let GraphPattern::Slice { inner, .. } | GraphPattern::Distinct { inner } | GraphPattern::Reduced { inner } =
        query
    {
        query = inner;
    }
    (if let GraphPattern::Project { inner, .. } = query { inner } else { query }, is_sliced)
}

impl Scopes {
    /// With no `bound` variables, the query is that of a target.
    pub(super) fn of(query: &GraphPattern, bound: &[Variable]) -> Self {
        let ((body, is_sliced), mut scopes) = (body(query), Self { bound: bound.into(), ..Self::default() });
        scopes.visit(&mut body.clone(), &Scope { is_opaque: is_sliced && bound.is_empty(), ..Scope::default() });
        scopes
    }

    fn visit(&mut self, pattern: &mut GraphPattern, scope: &Scope) {
        let with = |more: Vec<Atom>| {
            let joined = more.into_iter().chain(scope.joined.iter().cloned()).take(MOST_ATOMS).collect();
            Scope { joined, ..scope.clone() }
        };
        let own = own_atoms(pattern);
        for atom in &own {
            let others = own.iter().take(MOST_ATOMS).chain(&scope.joined).chain(&scope.fixed).filter(|it| *it != atom);
            self.atoms.push((atom.clone(), (!scope.is_opaque).then(|| others.cloned().collect())));
        }
        let inputs = match &*pattern {
            GraphPattern::Join { left, right } => vec![with(required(right)), with(required(left))],
            GraphPattern::LeftJoin { left, .. } | GraphPattern::Minus { left, .. } => {
                vec![scope.clone(), self.beside(required(left), scope)]
            }
            GraphPattern::Project { .. } | GraphPattern::Group { .. } => {
                vec![Scope { is_opaque: scope.is_opaque || self.bound.is_empty(), ..Scope::default() }]
            }
            GraphPattern::Graph { inner, .. } => {
                self.lists_graphs |= !required(inner).iter().any(|atom| matches!(atom.link, Link::Predicate(_)));
                Vec::new()
            }
            _ => Vec::new(),
        };
        let (patterns, expressions) = parts(pattern);
        for leaf in leaves(expressions) {
            if let Expression::Exists(inner) = leaf {
                let Scope { fixed, joined, is_opaque } =
                    self.beside(patterns.iter().flat_map(|it| required(it)).collect(), scope);
                let fixed = joined.into_iter().chain(fixed).take(MOST_ATOMS).collect();
                deeper(|| self.visit(inner, &Scope { fixed, joined: Vec::new(), is_opaque }));
            }
        }
        for (place, inner) in patterns.into_iter().enumerate() {
            deeper(|| self.visit(inner, inputs.get(place).unwrap_or(scope)));
        }
    }

    /// The scope of a pattern that is tested for each solution of `left`. It sees only the variables of those, so the other
    /// variables of what is joined later get names of their own.
    fn beside(&mut self, left: Vec<Atom>, scope: &Scope) -> Scope {
        self.renamings += 1;
        let is_seen =
            |it: &Variable| self.bound.contains(it) || left.iter().chain(&scope.fixed).any(|atom| atom.has(it));
        let rename = |it: &Variable| match is_seen(it) {
            true => it.clone(),
            false => Variable::new_unchecked(format!("{} {}", it.as_str(), self.renamings)),
        };
        let later = scope.joined.iter().map(|atom| atom.renamed(rename));
        Scope {
            is_opaque: scope.is_opaque || !is_seen(&Variable::new_unchecked("this")),
            joined: left.iter().cloned().chain(later).take(MOST_ATOMS).collect(),
            fixed: scope.fixed.clone(),
        }
    }
}
