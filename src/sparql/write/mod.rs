//! Algebra back to SPARQL text, for another endpoint to evaluate.
//!
//! Invariant: the text translates to a pattern with the same solutions as the one written. spargebra's `Display` does not
//! keep that: it drops brackets, and moves FILTER, BIND and OPTIONAL between groups.

mod expression;
mod select;

use std::fmt::{Display, Write};

use foldhash::HashMap;
use spargebra::algebra::{AggregateExpression, Expression, GraphPattern};
use spargebra::term::{BlankNode, TermPattern, Variable};

/// A group graph pattern, with its braces.
pub struct Written {
    /// Every IRI in it is absolute.
    pub text: String,
    /// Whether it calls `IRI`, and so depends on the base IRI.
    pub needs_base: bool,
}

/// Writes a pattern that the parser has made. It recurses, so the caller provides the stack.
pub fn write_group(pattern: &GraphPattern) -> Written {
    let mut writer = Writer::default();
    writer.group(pattern);
    Written { text: writer.text, needs_base: writer.needs_base }
}

#[derive(Default)]
struct Writer<'a> {
    text: String,
    needs_base: bool,
    /// The parser's labels are random, so each is replaced by a number.
    blank_nodes: HashMap<&'a BlankNode, usize>,
    /// The parser has put a variable in the place of each aggregate.
    aggregates: HashMap<&'a Variable, &'a AggregateExpression>,
}

impl<'a> Writer<'a> {
    /// Adds one or more tokens, and a space.
    fn put(&mut self, tokens: impl Display) -> &mut Self {
        let _cannot_fail = write!(self.text, "{tokens} ");
        self
    }

    fn put_all(&mut self, tokens: impl IntoIterator<Item = impl Display>) -> &mut Self {
        tokens.into_iter().fold(self, Self::put)
    }

    fn group(&mut self, pattern: &'a GraphPattern) -> &mut Self {
        use GraphPattern as P;
        match pattern {
            P::Filter { expr, inner } => self.filtered_group(inner, Some(expr)),
            P::Slice { .. }
            | P::Distinct { .. }
            | P::Reduced { .. }
            | P::Project { .. }
            | P::OrderBy { .. }
            | P::Group { .. } => self.put("{").select(pattern).put("}"),
            _ => self.filtered_group(pattern, None),
        }
    }

    fn filtered_group(&mut self, pattern: &'a GraphPattern, condition: Option<&'a Expression>) -> &mut Self {
        self.put("{").elements(pattern);
        if let Some(condition) = condition {
            self.put("FILTER").bracketed(condition);
        }
        self.put("}")
    }

    /// Writes the start of a group, such that what follows applies to the whole pattern.
    fn elements(&mut self, pattern: &'a GraphPattern) -> &mut Self {
        use GraphPattern as P;
        match pattern {
            P::Bgp { patterns } => patterns.iter().fold(self, |this, triple| {
                this.node(&triple.subject).put(&triple.predicate).node(&triple.object).put(".")
            }),
            P::Path { subject, path, object } => self.node(subject).put(path).node(object).put("."),
            P::Join { left, right } => self.elements(left).joined(right),
            P::LeftJoin { left, right, expression } => {
                self.elements(left).put("OPTIONAL").filtered_group(right, expression.as_ref())
            }
            P::Minus { left, right } => self.elements(left).put("MINUS").group(right),
            P::Lateral { left, right } => self.elements(left).put("LATERAL").group(right),
            P::Extend { inner, variable, expression } => self.elements(inner).put("BIND").alias(expression, variable),
            P::Union { left, right } => {
                if matches!(**left, P::Union { .. }) {
                    self.elements(left)
                } else {
                    self.group(left)
                };
                self.put("UNION").group(right)
            }
            P::Graph { name, inner } => self.put("GRAPH").put(name).group(inner),
            P::Service { name, inner, silent } => {
                self.put("SERVICE").put_all(silent.then_some("SILENT")).put(name).group(inner)
            }
            P::Values { variables, bindings } => {
                self.put("VALUES (").put_all(variables).put(") {");
                for row in bindings {
                    let values = row.iter().map(|value| value.as_ref().map_or("UNDEF".into(), ToString::to_string));
                    self.put("(").put_all(values).put(")");
                }
                self.put("}")
            }
            P::Filter { .. }
            | P::Slice { .. }
            | P::Distinct { .. }
            | P::Reduced { .. }
            | P::Project { .. }
            | P::OrderBy { .. }
            | P::Group { .. } => self.group(pattern),
        }
    }

    /// Writes a pattern that is joined with the elements before it.
    fn joined(&mut self, pattern: &'a GraphPattern) -> &mut Self {
        use GraphPattern as P;
        match pattern {
            // Triples and paths that share a blank node must stay in one group.
            P::Join { left, right } => self.joined(left).joined(right),
            // Without braces, these would take the elements before them as their left side.
            P::LeftJoin { .. } | P::Minus { .. } | P::Lateral { .. } | P::Extend { .. } => self.group(pattern),
            _ => self.elements(pattern),
        }
    }

    fn node(&mut self, node: &'a TermPattern) -> &mut Self {
        if let TermPattern::Triple(triple) = node {
            return self.put("<<(").node(&triple.subject).put(&triple.predicate).node(&triple.object).put(")>>");
        }
        let TermPattern::BlankNode(label) = node else { return self.put(node) };
        let next = self.blank_nodes.len();
        let number = *self.blank_nodes.entry(label).or_insert(next);
        self.put(format_args!("_:b{number}"))
    }
}
