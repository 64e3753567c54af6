//! SHACL as its standard states it, from scratch and over sets of strings.

use std::collections::BTreeSet;

use super::generate::{Constraint, Path, STRATUM, SUBCLASS_OF, Shape, TYPE, Target, Triple};

type Nodes = BTreeSet<String>;

pub struct Judge<'a> {
    shapes: &'a [Shape],
    triples: &'a BTreeSet<Triple>,
    /// The first column of a query's rows.
    select: &'a dyn Fn(&str) -> Vec<Option<String>>,
    /// For each shape, the nodes that do not conform.
    failing: Vec<Nodes>,
}

/// A line for each result, with its focus node, value, severity, shape and component, sorted.
pub fn report(
    shapes: &[Shape],
    triples: &BTreeSet<Triple>,
    select: &dyn Fn(&str) -> Vec<Option<String>>,
) -> Vec<String> {
    let mut judge = Judge { shapes, triples, select, failing: vec![Nodes::new(); shapes.len()] };
    let targets: Vec<Nodes> =
        shapes.iter().map(|shape| shape.targets.iter().flat_map(|it| judge.target(it)).collect()).collect();
    let nodes: Nodes = triples.iter().flatten().chain(targets.iter().flatten()).cloned().collect();
    for first in (0..shapes.len()).step_by(STRATUM) {
        // From "all conform" down to the greatest fixpoint.
        loop {
            let fails = |shape| nodes.iter().filter(|node| !judge.results(shape, node).is_empty()).cloned().collect();
            let next: Vec<Nodes> = (first..first + STRATUM).map(fails).collect();
            if judge.failing[first..first + STRATUM] == next {
                break;
            }
            judge.failing[first..first + STRATUM].clone_from_slice(&next);
        }
    }
    let pairs = targets.iter().enumerate().flat_map(|(shape, nodes)| nodes.iter().map(move |node| (shape, node)));
    let mut lines: Vec<_> = pairs.flat_map(|(shape, node)| judge.results(shape, node)).collect();
    lines.sort();
    lines
}

fn number(term: &str) -> Option<u8> {
    term.parse().ok()
}

fn is_less(left: &str, right: &str) -> bool {
    let are_texts = left.starts_with('"') && right.starts_with('"');
    (are_texts || number(left).and(number(right)).is_some()) && left < right
}

impl Judge<'_> {
    fn follow(&self, path: &Path, from: &Nodes, is_forward: bool) -> Nodes {
        match path {
            Path::Predicate(predicate) => {
                let (near, far) = if is_forward { (0, 2) } else { (2, 0) };
                self.triples
                    .iter()
                    .filter(|it| it[1] == *predicate && from.contains(&it[near]))
                    .map(|it| it[far].clone())
                    .collect()
            }
            Path::Inverse(inner) => self.follow(inner, from, !is_forward),
            Path::Sequence(parts) => {
                let first = self.follow(&parts[usize::from(!is_forward)], from, is_forward);
                self.follow(&parts[usize::from(is_forward)], &first, is_forward)
            }
            Path::Alternative(parts) => parts.iter().flat_map(|part| self.follow(part, from, is_forward)).collect(),
            Path::Repeated(inner, may_skip, may_repeat) => {
                let (mut reached, mut known) = (self.follow(inner, from, is_forward), 0);
                while *may_repeat && std::mem::replace(&mut known, reached.len()) < reached.len() {
                    reached.append(&mut self.follow(inner, &reached, is_forward));
                }
                reached.extend(from.iter().filter(|_| *may_skip).cloned());
                reached
            }
        }
    }

    fn instances(&self, class: &str) -> Nodes {
        let upwards = Path::Repeated(Path::Predicate(SUBCLASS_OF).into(), true, true);
        self.follow(&Path::Sequence([Path::Predicate(TYPE), upwards].into()), &[class.into()].into(), false)
    }

    fn target(&self, target: &Target) -> Nodes {
        let ends = |predicate: &str, end: usize| {
            self.triples.iter().filter(|it| it[1] == predicate).map(|it| it[end].clone()).collect()
        };
        match target {
            Target::Node(node) => [(*node).into()].into(),
            Target::Class(class) => self.instances(class),
            Target::SubjectsOf(predicate) => ends(predicate, 0),
            Target::ObjectsOf(predicate) => ends(predicate, 2),
            Target::Select(pattern) => {
                (self.select)(&format!("SELECT ?this {{ {pattern} }}")).into_iter().flatten().collect()
            }
        }
    }

    fn results(&self, place: usize, focus: &str) -> Vec<String> {
        let (shape, own) = (&self.shapes[place], Nodes::from([focus.into()]));
        let values = shape.path.as_ref().map_or_else(|| own.clone(), |path| self.follow(path, &own, true));
        let mut lines = Vec::new();
        for constraint in &shape.constraints {
            let (component, faults) = self.faults(shape, constraint, focus, &values);
            let component = if component.is_empty() { format!(":K{place}") } else { component.into() };
            let severity = if shape.is_warning { "Warning" } else { "Violation" };
            lines.extend(faults.iter().map(|value| format!("{focus} {value} {severity} :S{place} {component}")));
        }
        for &property in &shape.properties {
            lines.extend(values.iter().flat_map(|value| self.results(property, value)));
        }
        lines
    }

    /// The component, and the value of each result, which is "-" where that has none.
    fn faults(
        &self,
        shape: &Shape,
        constraint: &Constraint,
        focus: &str,
        values: &Nodes,
    ) -> (&'static str, Vec<String>) {
        let each = |passes: &dyn Fn(&str) -> bool| values.iter().filter(|it| !passes(it)).cloned().collect();
        let all = |passes: bool| if passes { Vec::new() } else { vec!["-".to_owned()] };
        let conforming =
            |shapes: &[usize], node: &str| shapes.iter().filter(|&&it| !self.failing[it].contains(node)).count();
        let others = |predicate| self.follow(&Path::Predicate(predicate), &[focus.into()].into(), true);
        match *constraint {
            Constraint::Class(class) => ("Class", values.difference(&self.instances(class)).cloned().collect()),
            Constraint::Integer => ("Datatype", each(&|it| number(it).is_some())),
            Constraint::Iri => ("NodeKind", each(&|it| it.contains(':'))),
            Constraint::AtLeast(least) => ("MinInclusive", each(&|it| number(it) >= Some(least))),
            Constraint::In(allowed) => ("In", each(&|it| allowed.contains(&it))),
            Constraint::HasValue(value) => ("HasValue", all(values.contains(value))),
            Constraint::MinCount(count) => ("MinCount", all(values.len() >= count)),
            Constraint::MaxCount(count) => ("MaxCount", all(values.len() <= count)),
            Constraint::UniqueLang => ("UniqueLang", all(values.iter().filter(|it| it.ends_with("@en")).count() < 2)),
            Constraint::Equals(other) => ("Equals", values.symmetric_difference(&others(other)).cloned().collect()),
            Constraint::Disjoint(other) => ("Disjoint", values.intersection(&others(other)).cloned().collect()),
            Constraint::LessThan(other) => {
                ("LessThan", others(other).iter().flat_map(|other| each(&|it| is_less(it, other))).collect())
            }
            Constraint::Closed(ignored) => {
                let is_declared = |predicate: &str| {
                    shape
                        .properties
                        .iter()
                        .any(|&it| matches!(self.shapes[it].path, Some(Path::Predicate(own)) if own == predicate))
                };
                let triples = self.triples.iter().filter(|it| values.contains(&it[0]));
                let others = triples.filter(|it| !ignored.contains(&it[1].as_str()) && !is_declared(&it[1]));
                ("Closed", others.map(|it| it[2].clone()).collect())
            }
            Constraint::Node(other) => ("Node", each(&|it| conforming(&[other], it) == 1)),
            Constraint::Not(other) => ("Not", each(&|it| conforming(&[other], it) == 0)),
            Constraint::And(others) => ("And", each(&|it| conforming(&others, it) == 2)),
            Constraint::Or(others) => ("Or", each(&|it| conforming(&others, it) > 0)),
            Constraint::Xone(others) => ("Xone", each(&|it| conforming(&others, it) == 1)),
            Constraint::Qualified(other, true, count) => {
                ("QualifiedMinCount", all(values.difference(&self.failing[other]).count() >= count))
            }
            Constraint::Qualified(other, false, count) => {
                ("QualifiedMaxCount", all(values.difference(&self.failing[other]).count() <= count))
            }
            Constraint::Select(ref pattern) => {
                let rows = (self.select)(&format!("SELECT DISTINCT ?value {{ {} }}", pattern.replace("$this", focus)));
                let unbound = if shape.path.is_some() { "-" } else { focus };
                ("SPARQL", rows.into_iter().map(|value| value.unwrap_or_else(|| unbound.into())).collect())
            }
            Constraint::Ask(ref pattern) => {
                let query = |value| {
                    format!("SELECT ?none {{ {} }} LIMIT 1", pattern.replace("$this", focus).replace("$value", value))
                };
                ("", values.iter().filter(|value| (self.select)(&query(value)).is_empty()).cloned().collect())
            }
        }
    }
}
