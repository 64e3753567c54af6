//! Pre-bound variables: <https://www.w3.org/TR/shacl/#pre-binding>.
//!
//! The standard forbids the forms in which joining such a variable's value differs from writing it in the variable's place.

use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::term::{GroundTerm, Literal, NamedNode, NamedNodePattern, TermPattern, TriplePattern, Variable};

use super::prepared::Compiler;
use crate::sparql::walk::{operands_mut, parts};
use crate::work::deeper;
use crate::{Error, Result};

pub(super) const SHAPES_GRAPH: &str = "shapesGraph";
const SCORE: &str = "https://w3id.org/triplewire#score";

/// Whether it calls `tw:score`, or names that for `fn:apply`.
fn is_score(expression: &Expression) -> bool {
    matches!(expression, Expression::FunctionCall(Function::Custom(name), _) | Expression::NamedNode(name) if *name == SCORE)
}

/// The variables, constants, scores and EXISTS in expressions.
pub(super) fn leaves(mut pending: Vec<&mut Expression>) -> Vec<&mut Expression> {
    use Expression::*;
    let mut leaves = Vec::new();
    while let Some(expression) = pending.pop() {
        match expression {
            _ if is_score(expression) => leaves.push(expression),
            NamedNode(_) | Literal(_) | Variable(_) | Bound(_) | Exists(_) => leaves.push(expression),
            _ => pending.extend(operands_mut(expression)),
        }
    }
    leaves
}

/// Visits each pattern, those in EXISTS too, before those that it lies in.
fn each(pattern: &mut GraphPattern, visit: &mut dyn FnMut(&mut GraphPattern) -> Result<()>) -> Result<()> {
    let (mut patterns, expressions) = parts(pattern);
    patterns.extend(leaves(expressions).into_iter().filter_map(|it| match it {
        Expression::Exists(pattern) => Some(&mut **pattern),
        _ => None,
    }));
    patterns.into_iter().try_for_each(|inner| deeper(|| each(inner, visit)))?;
    visit(pattern)
}

/// Refuses what the standard forbids, and replaces each `GRAPH $shapesGraph` by its solutions.
pub(super) fn settle(query: &mut GraphPattern, bound: &[Variable], compiler: &Compiler<'_>) -> Result<()> {
    let is_constant = |name: &Variable| compiler.source.constants.iter().any(|(own, _)| own == name.as_str());
    let forbidden = |what: &str| Err(Error::Invalid(format!("its query has {what}, which SHACL-SPARQL forbids")));
    // The last projection is that of the query itself.
    let mut left_out = None;
    each(query, &mut |pattern| match pattern {
        GraphPattern::Service { .. } => forbidden("SERVICE"),
        GraphPattern::Minus { .. } if !bound.is_empty() => forbidden("MINUS"),
        GraphPattern::Values { .. } if !bound.is_empty() => forbidden("VALUES"),
        GraphPattern::Extend { variable, .. } if bound.contains(variable) || is_constant(variable) => {
            forbidden(&format!("AS {variable}"))
        }
        GraphPattern::Project { variables, .. } => {
            let earlier = std::mem::replace(&mut left_out, bound.iter().find(|it| !variables.contains(it)));
            earlier.map_or(Ok(()), |variable| forbidden(&format!("a subquery that does not select {variable}")))
        }
        _ => Ok(()),
    })?;
    each(query, &mut |pattern| {
        if leaves(parts(pattern).1).iter().any(|leaf| is_score(leaf)) {
            return Err(Error::Invalid(
                "its query uses tw:score, which changes with every text; use tw:matches".into(),
            ));
        }
        if let GraphPattern::Graph { name: NamedNodePattern::Variable(name), inner } = pattern
            && name.as_str() == SHAPES_GRAPH
        {
            *pattern = solutions(std::mem::take(inner), bound, is_constant, compiler)?;
        }
        Ok(())
    })
}

/// The solutions of a pattern in the shapes graph, as VALUES.
fn solutions(
    mut pattern: GraphPattern,
    bound: &[Variable],
    is_constant: impl Fn(&Variable) -> bool,
    compiler: &Compiler<'_>,
) -> Result<GraphPattern> {
    let (mut variables, mut bindings) = (Vec::new(), Vec::new());
    pattern
        .on_in_scope_variable(|it| variables.extend((!is_constant(it) && !variables.contains(it)).then(|| it.clone())));
    let is_free = |leaf: &Expression| matches!(leaf, Expression::Variable(it) | Expression::Bound(it) if bound.contains(it) && !variables.contains(it));
    each(&mut pattern, &mut |inner| match leaves(parts(inner).1).iter().find(|leaf| is_free(leaf)) {
        Some(leaf) => Err(Error::Invalid(format!("move the condition on {leaf} out of GRAPH $shapesGraph"))),
        None => Ok(()),
    })?;
    let query = GraphPattern::Project { inner: pattern.into(), variables: variables.clone() };
    compiler.on_shapes_graph(query, &mut |row| {
        // VALUES cannot hold a blank node, so an IRI that no data has stands for it.
        let ground = |term: &crate::rdf::Term| {
            let stand_in = |_| NamedNode::new_unchecked(format!("urn:triplewire:shapes-graph:{term}")).into();
            GroundTerm::try_from(term.spelling().as_oxigraph().into_owned()).unwrap_or_else(stand_in)
        };
        bindings.push(row.iter().map(|term| term.as_ref().map(ground)).collect());
        compiler.source.budget.hold(row)
    })?;
    Ok(GraphPattern::Values { variables, bindings })
}

/// Writes each marker in the place of the variable with its name.
pub(super) fn substitute(query: &mut GraphPattern, markers: &[(&str, NamedNode)]) -> Result<()> {
    let marker =
        |variable: &Variable| markers.iter().find(|(name, _)| *name == variable.as_str()).map(|it| it.1.clone());
    each(query, &mut |pattern| {
        for leaf in leaves(parts(pattern).1) {
            match leaf {
                Expression::Variable(variable) if let Some(marker) = marker(variable) => *leaf = marker.into(),
                Expression::Bound(variable) if marker(variable).is_some() => *leaf = Literal::from(true).into(),
                _ => {}
            }
        }
        match pattern {
            GraphPattern::Bgp { patterns } => patterns.iter_mut().for_each(|triple| in_triple(triple, &marker)),
            GraphPattern::Path { subject, object, .. } => {
                [subject, object].into_iter().for_each(|it| in_term(it, &marker))
            }
            GraphPattern::Graph { name, .. } => in_name(name, &marker),
            GraphPattern::Project { variables, .. } => variables.retain(|variable| marker(variable).is_none()),
            // Without its key, a group would have a row even where there are no solutions.
            GraphPattern::Group { inner, variables, .. } => {
                for (variable, marker) in variables.iter().filter_map(|it| Some((it.clone(), marker(it)?))) {
                    **inner =
                        GraphPattern::Extend { inner: std::mem::take(inner), variable, expression: marker.into() };
                }
            }
            GraphPattern::Values { variables, .. } => {
                let given: Vec<_> = variables.iter().filter_map(|it| Some((it.clone(), marker(it)?))).collect();
                for (variable, marker) in given {
                    let value = Expression::Coalesce(vec![variable.into(), marker.clone().into()]);
                    let expr = Expression::SameTerm(value.into(), Box::new(marker.into()));
                    *pattern = GraphPattern::Filter { expr, inner: std::mem::take(pattern).into() };
                }
            }
            _ => {}
        }
        Ok(())
    })
}

type Marker<'a> = &'a dyn Fn(&Variable) -> Option<NamedNode>;

fn in_triple(triple: &mut TriplePattern, marker: Marker<'_>) {
    in_term(&mut triple.subject, marker);
    in_name(&mut triple.predicate, marker);
    in_term(&mut triple.object, marker);
}

fn in_term(term: &mut TermPattern, marker: Marker<'_>) {
    match term {
        TermPattern::Variable(variable) if let Some(marker) = marker(variable) => *term = marker.into(),
        TermPattern::Triple(triple) => in_triple(triple, marker),
        _ => {}
    }
}

fn in_name(name: &mut NamedNodePattern, marker: Marker<'_>) {
    if let NamedNodePattern::Variable(variable) = name
        && let Some(marker) = marker(variable)
    {
        *name = marker.into();
    }
}
