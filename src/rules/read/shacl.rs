//! SHACL's triple rules and SPARQL rules: <https://www.w3.org/TR/shacl-af/#rules>.
//!
//! A rule is compiled once for each target of its shape, which becomes a part of its pattern. Rules run until nothing more
//! follows, so `sh:order` has no effect.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use spargebra::Query;

use super::expressions::{Expressions, written};
use super::graph::{Graph, invalid, term};
use super::{Compiler, with_construct, with_query};
use crate::flow::{Flow, Halt};
use crate::rdf::{Kind, Quad, Term};
use crate::rules::atom::Argument::{Constant, Variable};
use crate::rules::atom::{Atom, Link};
use crate::rules::condition::Condition;
use crate::rules::rule::{Construct, Origin, Rule};
use crate::rules::sets::{OWL, RDF, RDFS, SH, WELL_KNOWN};
use crate::rules::{RuleSet, rewrite};
use crate::shapes::syntax::{FORWARD, ShapesGraph, Target};
use crate::sparql::ParseOptions;

/// The properties of a shape whose values are further parts of it, even if they are IRIs.
const NESTING: [&str; 15] = [
    "property",
    "node",
    "not",
    "qualifiedValueShape",
    "sparql",
    "prefixes",
    "declare",
    "parameter",
    "validator",
    "nodeValidator",
    "propertyValidator",
    "and",
    "or",
    "xone",
    "imports",
];

/// A SELECT of `?this`.
type Select = (String, ParseOptions);

struct Reader<'a> {
    set: &'a RuleSet,
    graph: &'a Graph<'a>,
    this: Term,
}

fn sh(name: &str) -> Term {
    term(SH, name)
}

fn focus_nodes(pattern: &str) -> Select {
    (format!("SELECT ?this {{ {pattern} }}"), WELL_KNOWN.clone())
}

impl Compiler<'_> {
    pub(super) fn shacl(&mut self, set: &RuleSet, graph: &Graph<'_>) -> Flow {
        let reader = Reader { set, graph, this: sh("this") };
        let (pairs, mut table) = (graph.triples([None, Some(&sh("rule")), None])?, Vec::new());
        for rules in pairs.chunk_by(|first, next| first[0] == next[0]) {
            let (shape, name) = (&rules[0][0], format!("a rule of {}", rules[0][0]));
            let targets = match reader.targets(shape) {
                Ok(targets) => targets,
                Err(halt) => self.skip_if_faulty(set, &name, Err(halt)).map(|()| Vec::new())?,
            };
            for [.., rule] in rules.iter().filter(|_| !targets.is_empty()) {
                let outcome = self.shacl_rule(&reader, &name, rule, &targets, &mut table);
                self.skip_if_faulty(set, &name, outcome)?;
            }
        }
        if !table.is_empty() {
            let superclass = Link { predicate: Some(term(RDFS, "subClassOf")), is_forward: true };
            let class = Variable(if set.infers_superclasses() { 2 } else { 1 });
            let mut body = vec![
                Atom::Triple([Variable(0), Constant(term(RDF, "type")), class]),
                Atom::Table([2, 3, 4].map(Variable), Arc::new(table.into_iter().collect())),
            ];
            body.extend((!set.infers_superclasses()).then(|| Atom::Reach([1, 2].map(Variable), [superclass].into())));
            let rule =
                Rule::of_atoms(set, "a triple rule of a class", Origin::Shacl, vec![[0, 3, 4].map(Variable)], body);
            self.rules.insert(format!("{}\ntriple rules {}", set.identity, set.infers_superclasses()), Arc::new(rule));
        }
        Ok(())
    }

    /// A triple rule that gives the instances of a class one fixed value is only a row of `table`.
    fn shacl_rule(
        &mut self,
        reader: &Reader<'_>,
        name: &str,
        node: &Term,
        targets: &[Target<Select>],
        table: &mut Vec<[Term; 3]>,
    ) -> Flow {
        let (&Reader { set, graph, .. }, budget, mut targets) = (reader, self.budget, Vec::from_iter(targets));
        if reader.is_deactivated(node)? {
            return Ok(());
        }
        let roots = graph.all(node, "condition")?;
        let (text, options) = if let Some(text) = graph.one(node, "construct")? {
            (text.text().to_string(), reader.options(node)?)
        } else {
            let [subject, predicate, object] = ["subject", "predicate", "object"].map(|it| graph.exactly_one(node, it));
            let parts @ [subject, predicate, object] = &[subject?, predicate?, object?];
            let is_fixed = |part: &Term| part.kind() != Kind::Blank && *part != reader.this;
            if roots.is_empty() && *subject == reader.this && is_fixed(predicate) && is_fixed(object) {
                targets.retain(|target| match target {
                    Target::Class(class) => {
                        table.push([class.clone(), predicate.clone(), object.clone()]);
                        false
                    }
                    _ => true,
                });
            }
            if targets.is_empty() {
                return Ok(());
            }
            (Expressions::construct(graph, parts)?, WELL_KNOWN.clone())
        };
        let shapes = reader.description(&roots)?;
        let conditions = roots.iter().chain(shapes.iter().flat_map(|quad| &quad.0[..3])).join(" ");
        let is_a = if set.infers_superclasses() { "a" } else { "a/rdfs:subClassOf*" };
        for target in targets {
            let select = match target {
                Target::Class(class) => &focus_nodes(&format!("?this {is_a} {}", written(class)?)),
                Target::Start(predicate, FORWARD) => &focus_nodes(&format!("?this {predicate} []")),
                Target::Start(predicate, _) => &focus_nodes(&format!("[] {predicate} ?this")),
                Target::Select(select) => select,
            };
            self.add(set, &format!("{name}\n{text}\n{options:?}\n{select:?}\n{conditions}"), |only_stated| {
                let condition = (!roots.is_empty()).then(|| Condition::new(set, &shapes, &roots, only_stated, budget));
                let condition = condition.transpose()?;
                with_query(set, &select.0, &select.1, budget, |query| {
                    let Query::Select { pattern: target, .. } = query else {
                        return Err(invalid("the sh:select of its target is no SELECT query"));
                    };
                    with_construct(set, &text, &options, budget, |mut construct| {
                        rewrite::with_target(&mut construct.pattern, &target);
                        if only_stated {
                            rewrite::negate_only_stated(&mut construct.pattern);
                        }
                        Rule::of_construct(set, name, Origin::Shacl, Construct { condition, ..construct })
                    })
                })
            })?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn is_deactivated(&self, node: &Term) -> Result<bool, Halt> {
        Ok(self.graph.all(node, "deactivated")?.contains(&Term::boolean(true)))
    }

    fn targets(&self, shape: &Term) -> Result<Vec<Target<Select>>, Halt> {
        if self.is_deactivated(shape)? {
            return Ok(Vec::new());
        }
        let select =
            |node: &Term| Ok((self.graph.exactly_one(node, "select")?.text().to_string(), self.options(node)?));
        let mut targets = self.graph.targets(shape, select)?;
        let nodes: Vec<_> = self.graph.all(shape, "targetNode")?.iter().map(written).try_collect()?;
        let values = |nodes: &[String]| focus_nodes(&format!("VALUES ?this {{ {} }}", nodes.join(" ")));
        targets.extend(nodes.chunks(64).map(values).map(Target::Select));
        Ok(targets)
    }

    /// The prefixes that a query's node declares, over those of the broker and the well-known ones.
    fn options(&self, node: &Term) -> Result<ParseOptions, Halt> {
        let others = self.set.settings.options.prefixes.iter().chain(WELL_KNOWN.prefixes.iter()).cloned();
        let prefixes = self.graph.prefixes(node)?.into_iter().chain(others).unique_by(|(prefix, _)| prefix.clone());
        Ok(ParseOptions { base: None, prefixes: prefixes.collect() })
    }

    /// The triples that describe some shapes, the shapes that those refer to, and any constraint components.
    fn description(&self, roots: &[Term]) -> Result<Vec<Quad>, Halt> {
        let (mut pending, mut seen, mut quads) =
            (Vec::from_iter(roots.iter().map(|it| (it.clone(), false))), HashSet::default(), Vec::new());
        if !roots.is_empty() {
            let components = self.graph.triples([None, Some(&term(RDF, "type")), Some(&sh("ConstraintComponent"))])?;
            pending.extend(components.into_iter().map(|[component, ..]| (component, false)));
        }
        while let Some((node, is_list_of_shapes)) = pending.pop() {
            let triples =
                if seen.insert(node.clone()) { self.graph.triples([Some(&node), None, None])? } else { Vec::new() };
            for [subject, predicate, object] in triples {
                let iri = predicate.text();
                let name =
                    [SH, RDF, OWL].into_iter().find_map(|namespace| iri.strip_prefix(namespace)).unwrap_or_default();
                let is_part = object.kind() == Kind::Blank
                    || NESTING.contains(&name)
                    || name == "rest"
                    || name == "first" && is_list_of_shapes;
                if !name.is_empty() && name != "rule" {
                    let is_list = matches!(name, "and" | "or" | "xone") || name == "rest" && is_list_of_shapes;
                    pending.extend((is_part && object.is_node()).then(|| (object.clone(), is_list)));
                }
                quads.push(Quad([subject, predicate, object, Term::default_graph().clone()]));
            }
        }
        Ok(quads)
    }
}
