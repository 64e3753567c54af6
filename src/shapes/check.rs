//! What each constraint demands: <https://www.w3.org/TR/shacl/#core-components>.

use std::sync::LazyLock;

use foldhash::HashSet;
use itertools::Itertools;

use super::constraint::{Pairing, Qualifier, SetTest, Test, ValueTest};
use super::graph::FORWARD;
use super::validator::{Found, Values};
use super::{ShapeId, Validator, Violation};
use crate::engine::scalar::{Comparison, Value, Zone, compare};
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Kind, Term, Xsd, datatype, split_direction};

/// A shape, and the place of one of its constraints.
pub(super) type ConstraintId = (ShapeId, usize);

/// Whether the comparison is true. Between a time with a zone and one without, it must be so in every zone, as in XML Schema.
fn holds(comparison: Comparison, left: &Term, right: &Term) -> bool {
    static EXTREMES: LazyLock<[Zone; 2]> =
        LazyLock::new(|| ["-14:00", "+14:00"].map(|it| it.parse().unwrap_or_default()));
    let is_number = matches!(left.kind(), Kind::Typed(Xsd::Integer | Xsd::Decimal | Xsd::Float | Xsd::Double));
    let (left, right) = (Value::of(left), Value::of(right));
    EXTREMES[usize::from(is_number)..].iter().all(|&zone| compare(comparison, &left, &right, zone) == Some(true))
}

/// <https://www.rfc-editor.org/rfc/rfc4647#section-3.3.1>, for a range in lower case.
fn is_in_range(tag: &str, range: &str) -> bool {
    range == "*"
        || split_direction(tag).0.strip_prefix(range).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

impl Validator<'_> {
    /// The results of one constraint. `values` are as many as that needs.
    pub(super) fn check(&self, id: ConstraintId, focus: Id, values: &Values, found: Found<'_>) -> Flow {
        match &self.shapes.shapes[id.0].constraints[id.1].test {
            Test::Each(test) => {
                values.some.iter().try_for_each(|&value| self.check_value(id, test, [focus, value], found))
            }
            Test::All(test) => self.check_set(id, test, focus, values, found),
            Test::Select(query) => query.select(self, id, focus, found),
        }
    }

    pub(super) fn check_value(&self, id: ConstraintId, test: &ValueTest, pair: [Id; 2], found: Found<'_>) -> Flow {
        self.graph.budget.step()?;
        let ([focus, node], value) = (pair, &Term::lent(pair[1]));
        let text = || (value.is_literal() || value.kind() == Kind::Iri).then(|| value.text());
        let passes = match test {
            ValueTest::Class(class) => self.graph.is_instance(node, class.id())?,
            ValueTest::Datatype(wanted) => {
                let (value, wanted) = (value.spelling(), wanted.text());
                value.datatype() == Some(&wanted) && datatype::admits(&wanted, value.text())
            }
            ValueTest::NodeKind([iri, blank, literal]) => match value.kind() {
                Kind::Iri => *iri,
                Kind::Blank => *blank,
                _ => *literal && value.is_literal(),
            },
            ValueTest::Range(comparison, bound) => holds(*comparison, value, bound),
            ValueTest::MinLength(least) => text().is_some_and(|text| text.chars().count() >= *least),
            ValueTest::MaxLength(most) => text().is_some_and(|text| text.chars().count() <= *most),
            ValueTest::Pattern(regex, [pattern, flags]) => match text() {
                Some(text) => {
                    let arguments = [Value::String(text.into()), Value::of(pattern), Value::of(flags)];
                    let outcome = regex.call(&arguments, self.shapes.settings.zone, self.graph.budget)?;
                    outcome.and_then(|it| it.effective_boolean()) == Some(true)
                }
                None => false,
            },
            ValueTest::LanguageIn(ranges) => {
                value.language().is_some_and(|tag| ranges.iter().any(|range| is_in_range(&tag, range)))
            }
            ValueTest::In(allowed) => allowed.contains(value),
            ValueTest::Closed(allowed) => {
                return self.graph.triples([Some(node), None, None], &mut |[_, predicate, object]| {
                    let path = Some(Term::lent(predicate)).filter(|predicate| !allowed.contains(predicate));
                    if path.is_none() {
                        Ok(())
                    } else {
                        found(&Violation { path, ..Violation::new(id, focus, Some(object)) })
                    }
                });
            }
            ValueTest::Node(shape) => self.conforms(*shape, node)?,
            ValueTest::Not(shape) => !self.conforms(*shape, node)?,
            ValueTest::And(shapes) => count(shapes, 1, |&shape| Ok(!self.conforms(shape, node)?))? == 0,
            ValueTest::Or(shapes) => count(shapes, 1, |&shape| self.conforms(shape, node))? == 1,
            ValueTest::ExactlyOne(shapes) => count(shapes, 2, |&shape| self.conforms(shape, node))? == 1,
            ValueTest::Ask(query) => return query.ask(self, id, pair, found),
        };
        if passes { Ok(()) } else { found(&Violation::new(id, focus, Some(node))) }
    }

    fn check_set(&self, id: ConstraintId, test: &SetTest, focus: Id, values: &Values, found: Found<'_>) -> Flow {
        let mut fail = |value| found(&Violation::new(id, focus, value));
        let passes = match test {
            SetTest::Count(bound) => bound.admits(values.some.len()),
            SetTest::HasValue(wanted) => self.has_value(id.0, [focus, wanted.id()], values)?,
            SetTest::Qualified(qualifier, bound) => {
                bound.admits(count(&values.some, bound.enough(), |&value| self.qualifies(qualifier, value))?)
            }
            SetTest::UniqueLanguage => {
                let tags = values.some.iter().filter_map(|&value| Term::lent(value).language().map(String::from));
                return tags.duplicates().try_for_each(|_| fail(None));
            }
            SetTest::Pair(pairing, predicate) => {
                let mut others = HashSet::default();
                self.graph.step(focus, Some(predicate.id()), FORWARD, &mut |other| {
                    others.insert(other);
                    Ok(())
                })?;
                return self.check_pair(*pairing, &values.some, others, &mut |value| fail(Some(value)));
            }
        };
        if passes { Ok(()) } else { fail(None) }
    }

    fn check_pair(
        &self,
        pairing: Pairing,
        values: &[Id],
        mut others: HashSet<Id>,
        fail: &mut dyn FnMut(Id) -> Flow,
    ) -> Flow {
        let mut values = values.iter().copied();
        match pairing {
            Pairing::Disjoint => values.filter(|value| others.contains(value)).try_for_each(fail),
            Pairing::Equal => {
                values.filter(|value| !others.remove(value)).try_for_each(&mut *fail)?;
                others.into_iter().try_for_each(fail)
            }
            Pairing::Ordered(comparison) => values.try_for_each(|value| {
                self.graph.budget.steps(others.len())?;
                let is_wrong = |other: &&Id| !holds(comparison, &Term::lent(value), &Term::lent(**other));
                others.iter().filter(is_wrong).try_for_each(|_| fail(value))
            }),
        }
    }

    pub(super) fn qualifies(&self, Qualifier { shape, siblings }: &Qualifier, value: Id) -> Result<bool, Halt> {
        Ok(self.conforms(*shape, value)? && count(siblings, 1, |&sibling| self.conforms(sibling, value))? == 0)
    }
}

/// How many of the items pass, up to `enough`.
fn count<T>(items: &[T], enough: usize, mut passes: impl FnMut(&T) -> Result<bool, Halt>) -> Result<usize, Halt> {
    let mut count = 0;
    for item in items {
        if count == enough {
            break;
        }
        count += usize::from(passes(item)?);
    }
    Ok(count)
}
