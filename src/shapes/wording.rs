//! Results in plain words.

use itertools::Itertools;
use spargebra::algebra::PropertyPathExpression as Path;

use super::constraint::{Bound, Pairing, SetTest, Test, ValueTest};
use super::{ShapeId, Shapes, Violation};
use crate::engine::scalar::Comparison;
use crate::rdf::{Kind, Term, Xsd, datatype};
use crate::sparql::namespaces::Namespaces;
use crate::work::deeper;

const LONGEST_TERM: usize = 200;
const MOST_LISTED: usize = 8;

/// A term as Turtle would have it, cut short if it is long.
pub(super) fn show(term: &Term, prefixes: &Namespaces) -> String {
    let iri = |iri: &str| {
        let is_plain = |local: &&str| local.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
        let names = prefixes.iter().filter_map(|(name, start)| Some((name, iri.strip_prefix(start).filter(is_plain)?)));
        names
            .min_by_key(|(_, local)| local.len())
            .map_or_else(|| format!("<{iri}>"), |(name, local)| format!("{name}:{local}"))
    };
    let spelling = term.spelling();
    let (text, datatype) = (spelling.text(), spelling.datatype().unwrap_or_default());
    let is_bare = match datatype.strip_prefix(datatype::XSD) {
        Some("integer") => true,
        Some("decimal") => text.contains('.'),
        _ => term.kind() == Kind::Typed(Xsd::Boolean) && text.len() > 1,
    };
    let shown = match term.kind() {
        Kind::Iri => iri(text),
        Kind::Typed(_) if is_bare && datatype::admits(datatype, text) => text.into(),
        Kind::Typed(_) => format!("{}^^{}", oxigraph::model::LiteralRef::new_simple_literal(text), iri(datatype)),
        _ => term.to_string(),
    };
    shown.char_indices().nth(LONGEST_TERM).map_or_else(|| shown.clone(), |(end, _)| format!("{}…", &shown[..end]))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn too(bound: Bound) -> String {
    match bound {
        Bound::Min(1) => "no value".into(),
        Bound::Max(0) => "a forbidden value".into(),
        Bound::Min(least) => format!("fewer than {least} values"),
        Bound::Max(most) => format!("more than {}", counted(most, "value")),
    }
}

fn relation(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Less => "less than",
        Comparison::LessOrEqual => "at most",
        Comparison::Greater => "more than",
        _ => "at least",
    }
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MOST_LISTED);
    items.take(MOST_LISTED).join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

impl Shapes {
    pub(crate) fn show(&self, term: &Term) -> String {
        show(term, &self.settings.prefixes)
    }

    /// What is wrong with which node, followed by the first message that the shapes give for it. It has no full stop.
    pub(crate) fn sentence(&self, result: &Violation) -> String {
        let (shape, constraint) = (&self.shapes[result.constraint.0], self.constraint(result));
        let path = result.path.as_ref().map(|it| self.show(it));
        let path = path.or_else(|| shape.path.as_ref().map(|path| self.show_path(&path.expression)));
        let (focus, value) = (self.show(&result.focus), result.value.as_ref().map(|it| self.show(it)));
        let place = path.as_ref().map(|path| format!(" for {path}")).unwrap_or_default();
        let of_value = |fault: String| match &value {
            Some(value) if path.is_some() || *value != focus => format!("{focus} has {value}{place}, which {fault}"),
            _ => format!("{focus} {fault}{place}"),
        };
        let sentence = match &constraint.test {
            Test::Each(test) if let Some(fault) = self.fault(test) => of_value(fault),
            Test::Each(_) | Test::Select(_) => {
                let name = constraint.source.as_ref().map_or(&constraint.component, |_| &shape.name);
                of_value(if name.kind() == Kind::Iri {
                    format!("violates {}", self.show(name))
                } else {
                    "violates a SPARQL constraint".into()
                })
            }
            Test::All(SetTest::Count(bound)) => format!("{focus} has {}{place}", too(*bound)),
            Test::All(SetTest::Qualified(qualifier, bound)) => {
                format!(
                    "{focus} has {}{place}, counting those that are {}",
                    too(*bound),
                    self.show_shape(qualifier.shape)
                )
            }
            Test::All(SetTest::HasValue(wanted)) if path.is_none() => format!("{focus} is not {}", self.show(wanted)),
            Test::All(SetTest::HasValue(wanted)) => format!("{focus} lacks {}{place}", self.show(wanted)),
            Test::All(SetTest::UniqueLanguage) => format!("{focus} has several values in one language{place}"),
            Test::All(SetTest::Pair(pairing, other)) => match (pairing, self.show(other)) {
                (Pairing::Equal, other) => {
                    let [value, path] = [value.as_deref(), path.as_deref()].map(|it| it.unwrap_or("itself"));
                    format!("{focus} has {value} for only one of {path} and {other}")
                }
                (Pairing::Disjoint, other) => of_value(format!("is also its value for {other}")),
                (Pairing::Ordered(order), other) => {
                    of_value(format!("is not {} its value for {other}", relation(*order)))
                }
            },
        };
        let is_english = |it: &&Term| it.language().is_none_or(|tag| tag.starts_with("en"));
        match self.messages(result).iter().find(is_english).or(self.messages(result).first()) {
            // A query's message that names the focus node is a sentence already.
            Some(message) if constraint.test.query().is_some() && message.text().contains(&focus) => {
                format!("{:.1000}", message.text().split_whitespace().join(" "))
            }
            Some(message) => format!("{sentence}: {:.1000}", message.text().split_whitespace().join(" ")),
            None => sentence,
        }
    }

    fn fault(&self, test: &ValueTest) -> Option<String> {
        let shapes = |shapes: &[ShapeId]| listed(shapes.iter().map(|&shape| self.show_shape(shape)));
        Some(match test {
            ValueTest::Not(shape) => format!("must not be {}", self.show_shape(*shape)),
            ValueTest::Node(shape) => format!("is not {}", self.show_shape(*shape)),
            ValueTest::And(all) => format!("is not all of these: {}", shapes(all)),
            ValueTest::Or(all) => format!("is none of these: {}", shapes(all)),
            ValueTest::ExactlyOne(all) => format!("is not exactly one of these: {}", shapes(all)),
            ValueTest::Closed(_) => "its closed shape does not allow".into(),
            test => format!("is not {}", self.demand(test)?),
        })
    }

    /// What a value must be, for the tests that name no other shape.
    fn demand(&self, test: &ValueTest) -> Option<String> {
        Some(match test {
            ValueTest::Class(class) => format!("an instance of {}", self.show(class)),
            ValueTest::Datatype(datatype) => format!("a valid {}", self.show(datatype)),
            ValueTest::NodeKind(kinds) => {
                ["an IRI", "a blank node", "a literal"].iter().zip(kinds).filter(|it| *it.1).map(|it| it.0).join(" or ")
            }
            ValueTest::Range(comparison, bound) => format!("{} {}", relation(*comparison), self.show(bound)),
            ValueTest::MinLength(least) => format!("a text of at least {}", counted(*least, "character")),
            ValueTest::MaxLength(most) => format!("a text of at most {}", counted(*most, "character")),
            ValueTest::Pattern(_, [pattern, _]) => format!("a match of {}", self.show(pattern)),
            ValueTest::LanguageIn(ranges) => format!("in one of the languages {}", listed(ranges.iter().cloned())),
            ValueTest::In(allowed) => format!("one of {}", listed(allowed.iter().map(|it| self.show(it)))),
            _ => return None,
        })
    }

    /// What a value that conforms is. A shape without an IRI is told by what it says.
    fn show_shape(&self, id: ShapeId) -> String {
        let shape = &self.shapes[id];
        match (&shape.constraints[..], &shape.path) {
            _ if shape.name.kind() == Kind::Iri => format!("valid for {}", self.show(&shape.name)),
            ([only], None)
                if let Test::Each(test) = &only.test
                    && let Some(demand) = self.demand(test) =>
            {
                demand
            }
            (_, Some(path)) => format!("valid for a shape on {}", self.show_path(&path.expression)),
            _ => "valid for a nested shape".into(),
        }
    }

    fn show_path(&self, path: &Path) -> String {
        let part = |path: &Path| match deeper(|| self.show_path(path)) {
            shown if matches!(path, Path::NamedNode(_)) => shown,
            shown => format!("({shown})"),
        };
        match path {
            Path::NamedNode(predicate) => self.show(&predicate.into()),
            Path::Reverse(inner) => format!("^{}", part(inner)),
            Path::Sequence(left, right) => format!("{}/{}", part(left), part(right)),
            Path::Alternative(left, right) => format!("{}|{}", part(left), part(right)),
            Path::ZeroOrMore(inner) => part(inner) + "*",
            Path::OneOrMore(inner) => part(inner) + "+",
            Path::ZeroOrOne(inner) => part(inner) + "?",
            Path::NegatedPropertySet(_) => path.to_string(),
        }
    }
}
