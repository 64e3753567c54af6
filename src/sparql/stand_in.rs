//! Stand-ins for constructs that spargebra would parse twice or refuse wrongly.
//!
//! The scan writes them as calls or literals with an IRI that no request can know, and [`restore`]
//! turns them into the algebra that the original text means.

use std::mem::take;
use std::sync::LazyLock;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use spargebra::algebra::{AggregateExpression, AggregateFunction, Expression, Function, GraphPattern};
use spargebra::term::{BlankNode, TermPattern};

use super::aggregates::CustomAggregate;
use super::walk;

static NAMESPACE: LazyLock<String> = LazyLock::new(|| format!("x:{}:", uuid::Uuid::new_v4().simple()));

/// What a stand-in stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum StandIn {
    Not,
    Regex,
    Replace,
    Substr,
    /// The argument of a SAMPLE: a call with the expression and any separator.
    GroupConcat,
    /// The datatype of a literal that holds the label. A reifier cannot be a literal, so it has a [`reifier_iri`].
    BlankNode,
}

impl StandIn {
    const ALL: [Self; 6] = [Self::Not, Self::Regex, Self::Replace, Self::Substr, Self::GroupConcat, Self::BlankNode];

    /// The IRI as SPARQL text, set apart from whatever precedes it.
    pub fn iri(self) -> String {
        format!(" <{}{}>", *NAMESPACE, self as usize)
    }

    fn from_iri(iri: &str) -> Option<Self> {
        let index: usize = iri.strip_prefix(&*NAMESPACE)?.parse().ok()?;
        Self::ALL.get(index).copied()
    }

    fn called_by(expression: &mut Expression) -> Option<(Self, Vec<Expression>)> {
        let Expression::FunctionCall(Function::Custom(name), arguments) = expression else {
            return None;
        };
        Some((Self::from_iri(name.as_str())?, take(arguments)))
    }
}

/// The IRI, as SPARQL text, that stands for the blank node with this label.
pub(super) fn reifier_iri(label: &str) -> String {
    format!(" <{}_{}>", *NAMESPACE, utf8_percent_encode(label, NON_ALPHANUMERIC))
}

enum Node<'a> {
    Pattern(&'a mut GraphPattern),
    Expression(&'a mut Expression),
}

/// Replaces every stand-in. It recurses only into triple terms.
pub(super) fn restore(pattern: &mut GraphPattern) {
    let mut pending = vec![Node::Pattern(pattern)];
    while let Some(node) = pending.pop() {
        match node {
            Node::Pattern(pattern) => restore_pattern(pattern, &mut pending),
            Node::Expression(expression) => restore_expression(expression, &mut pending),
        }
    }
}

fn restore_pattern<'a>(pattern: &'a mut GraphPattern, pending: &mut Vec<Node<'a>>) {
    use GraphPattern as P;
    match pattern {
        P::Bgp { patterns } => {
            for triple in patterns {
                restore_term(&mut triple.subject);
                restore_term(&mut triple.object);
            }
        }
        P::Path { subject, object, .. } => {
            restore_term(subject);
            restore_term(object);
        }
        P::Group { aggregates, .. } => {
            for (_, aggregate) in aggregates {
                if let AggregateExpression::FunctionCall { name, expr, .. } = aggregate {
                    if let Expression::FunctionCall(Function::Custom(iri), _) = expr
                        && *name == AggregateFunction::Sample
                        && CustomAggregate::named(iri.as_str()).is_some()
                    {
                        *name = AggregateFunction::Custom(iri.clone());
                    }
                    restore_call(expr, Some(name));
                }
            }
        }
        _ => {}
    }
    let (patterns, expressions) = walk::parts(pattern);
    pending.extend(patterns.into_iter().map(Node::Pattern).chain(expressions.into_iter().map(Node::Expression)));
}

fn restore_term(term: &mut TermPattern) {
    let label: String = match term {
        TermPattern::Literal(it) if StandIn::from_iri(it.datatype().as_str()) == Some(StandIn::BlankNode) => {
            it.value().into()
        }
        TermPattern::NamedNode(iri)
            if let Some(label) = iri.as_str().strip_prefix(&*NAMESPACE).and_then(|rest| rest.strip_prefix('_')) =>
        {
            percent_decode_str(label).decode_utf8_lossy().into()
        }
        TermPattern::Triple(triple) => {
            return [&mut triple.subject, &mut triple.object].into_iter().for_each(restore_term);
        }
        _ => return,
    };
    *term = BlankNode::new_unchecked(label).into();
}

/// `aggregate` is the one that `expression` is the argument of.
fn restore_call(expression: &mut Expression, aggregate: Option<&mut AggregateFunction>) {
    let Some((stand_in, mut arguments)) = StandIn::called_by(expression) else {
        return;
    };
    let restored = match stand_in {
        StandIn::Regex => Some(Expression::FunctionCall(Function::Regex, arguments)),
        StandIn::Replace => Some(Expression::FunctionCall(Function::Replace, arguments)),
        StandIn::Substr => Some(Expression::FunctionCall(Function::SubStr, arguments)),
        StandIn::Not => arguments.pop().map(|operand| Expression::Not(Box::new(operand))),
        StandIn::GroupConcat => {
            let separator = match arguments.get(1) {
                Some(Expression::Literal(separator)) => Some(separator.value().to_owned()),
                _ => None,
            };
            if let Some(aggregate) = aggregate {
                *aggregate = AggregateFunction::GroupConcat { separator };
            }
            arguments.truncate(1);
            arguments.pop()
        }
        StandIn::BlankNode => None,
    };
    if let Some(restored) = restored {
        *expression = restored;
    }
}

fn restore_expression<'a>(expression: &'a mut Expression, pending: &mut Vec<Node<'a>>) {
    restore_call(expression, None);
    match expression {
        Expression::Exists(pattern) => pending.push(Node::Pattern(pattern)),
        _ => pending.extend(walk::operands_mut(expression).into_iter().map(Node::Expression)),
    }
}
