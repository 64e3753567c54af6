//! Changes to the algebra of a rule, before it is compiled.

use foldhash::HashMap;
use spargebra::algebra::{Expression, Function, GraphPattern as P};
use spargebra::term::{BlankNode, NamedNode, TermPattern, TriplePattern, Variable};

use crate::sparql::walk;
use crate::store::STATED;
use crate::work::deeper;

/// A template of only constants and variables. Its blank nodes and triple terms are made by the pattern instead.
pub(super) fn with_plain_template(mut template: Vec<TriplePattern>, mut pattern: P) -> (Vec<TriplePattern>, P) {
    let mut made = Made::default();
    for triple in &mut template {
        [&mut triple.subject, &mut triple.object].into_iter().for_each(|term| made.replace(term));
    }
    if !made.blank_nodes.is_empty() {
        // Equal solutions share their blank nodes.
        let mut variables = Vec::new();
        pattern.on_in_scope_variable(|it| variables.extend((!variables.contains(it)).then(|| it.clone())));
        pattern = P::Distinct { inner: P::Project { inner: pattern.into(), variables }.into() };
    }
    let extend = |inner: P, (variable, expression)| P::Extend { inner: inner.into(), variable, expression };
    (template, made.bindings.into_iter().fold(pattern, extend))
}

#[derive(Default)]
struct Made {
    blank_nodes: HashMap<BlankNode, Variable>,
    bindings: Vec<(Variable, Expression)>,
}

impl Made {
    /// No query can have a variable of such a name.
    fn bind(&mut self, expression: Expression) -> Variable {
        let variable = Variable::new_unchecked(format!("made {}", self.bindings.len()));
        self.bindings.push((variable.clone(), expression));
        variable
    }

    fn replace(&mut self, term: &mut TermPattern) {
        if let Expression::Variable(variable) = self.expression(term) {
            *term = variable.into();
        }
    }

    fn expression(&mut self, term: &TermPattern) -> Expression {
        match term {
            TermPattern::NamedNode(iri) => iri.clone().into(),
            TermPattern::Literal(literal) => literal.clone().into(),
            TermPattern::Variable(variable) => variable.clone().into(),
            TermPattern::BlankNode(blank) => {
                let known = self.blank_nodes.get(blank).cloned();
                let variable =
                    known.unwrap_or_else(|| self.bind(Expression::FunctionCall(Function::BNode, Vec::new())));
                self.blank_nodes.insert(blank.clone(), variable.clone());
                variable.into()
            }
            TermPattern::Triple(triple) => {
                let parts =
                    [&triple.subject, &triple.predicate.clone().into(), &triple.object].map(|it| self.expression(it));
                self.bind(Expression::FunctionCall(Function::Triple, parts.into())).into()
            }
        }
    }
}

/// The WHERE of a CONSTRUCT, without the projection that the parser puts around it.
pub(super) fn without_projection(pattern: P) -> P {
    if let P::Project { inner, .. } = pattern { *inner } else { pattern }
}

/// Puts the target's solutions first in each group, so that its filters and BINDs see `$this`. A subquery is joined with them.
pub(super) fn with_target(pattern: &mut P, target: &P) {
    deeper(|| match pattern {
        P::Filter { inner, .. }
        | P::Extend { inner, .. }
        | P::LeftJoin { left: inner, .. }
        | P::Minus { left: inner, .. } => {
            with_target(inner, target);
        }
        P::Join { left, right } if has_expression(left) || has_expression(right) => {
            with_target(left, target);
            if has_expression(right) {
                with_target(right, target);
            }
        }
        P::Union { left, right } if has_expression(left) || has_expression(right) => {
            [left, right].into_iter().for_each(|side| with_target(side, target));
        }
        _ => *pattern = P::Join { left: copy_of(target).into(), right: std::mem::take(pattern).into() },
    });
}

/// Each copy of a target has blank nodes of its own.
fn copy_of(target: &P) -> P {
    P::Project { inner: target.clone().into(), variables: vec![Variable::new_unchecked("this")] }
}

fn has_expression(pattern: &P) -> bool {
    deeper(|| match pattern {
        P::Join { left, right } | P::Union { left, right } => has_expression(left) || has_expression(right),
        other => matches!(other, P::Filter { .. } | P::Extend { .. } | P::LeftJoin { .. } | P::Minus { .. }),
    })
}

/// The patterns directly inside one, each with whether more solutions of it can take results away.
fn parts(pattern: &mut P) -> Vec<(&mut P, bool)> {
    let first_negative = match pattern {
        P::Group { .. } | P::Slice { .. } => 0,
        P::LeftJoin { .. } | P::Minus { .. } => 1,
        _ => usize::MAX,
    };
    let (is_filter, (patterns, expressions)) = (matches!(pattern, P::Filter { .. }), walk::parts(pattern));
    let mut parts: Vec<_> = patterns.into_iter().enumerate().map(|(place, it)| (it, place >= first_negative)).collect();
    let mut expressions: Vec<_> = expressions.into_iter().map(|it| (it, !is_filter)).collect();
    while let Some((expression, is_negative)) = expressions.pop() {
        let is_negative =
            is_negative || !matches!(expression, Expression::And(..) | Expression::Or(..) | Expression::Exists(_));
        if let Expression::Exists(pattern) = expression {
            parts.push((pattern, is_negative));
        } else {
            expressions.extend(walk::operands_mut(expression).into_iter().map(|it| (it, is_negative)));
        }
    }
    parts
}

/// Makes negations, optional parts and aggregates read only stated triples.
pub(super) fn negate_only_stated(pattern: &mut P) {
    let mut pending = vec![pattern];
    while let Some(pattern) = pending.pop() {
        for (part, is_negative) in parts(pattern) {
            if is_negative {
                *part = P::Graph { name: NamedNode::new_unchecked(STATED).into(), inner: std::mem::take(part).into() };
            } else {
                pending.push(part);
            }
        }
    }
}

/// Whether it has a GRAPH anywhere in it.
pub(super) fn has_graph(pattern: &P) -> bool {
    let mut copy = pattern.clone();
    let mut pending = vec![&mut copy];
    while let Some(pattern) = pending.pop() {
        if matches!(pattern, P::Graph { .. }) {
            return true;
        }
        pending.extend(parts(pattern).into_iter().map(|(part, _)| part));
    }
    false
}
