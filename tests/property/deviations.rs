//! Where Oxigraph's answer is no evidence, because it departs from SPARQL or makes another of the allowed choices.

use spargebra::Query;
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, GraphPattern, PropertyPathExpression as Path,
};
use spargebra::term::TermPattern;

use crate::algebra::{any_part, exists_patterns};
use crate::case::Case;
use crate::generate::{BOUNDARY_LITERALS, CALENDAR_LITERALS, ODD_LITERALS, RECASED_TAGS};
use crate::judge::{Model, pattern_of};
use crate::rows::MINTED_VARIABLE;

/// It rewrites literals to their canonical form, and does not compare a date with a dateTime.
pub fn treats_literals_otherwise(case: &Case, query: &Query) -> bool {
    let has =
        |words: &[&str]| case.steps.iter().flat_map(|step| step.text.split(' ')).any(|word| words.contains(&word));
    let compares = || query.to_string().split(' ').any(|word| ["<", ">", "=", "!=", "IN"].contains(&word));
    has(ODD_LITERALS) || BOUNDARY_LITERALS.into_iter().any(has) || (has(CALENDAR_LITERALS) && compares())
}

pub fn deviates(query: &Query, model: &Model) -> bool {
    let text = query.to_string();
    // A merged default graph repeats triples.
    query.dataset().map_or(model.union_default_graph, |dataset| dataset.default.len() > 1)
        // Any term is `<=` itself, even an IRI, and `IN ()` fails on an unbound value.
        || [" <= ", " >= ", " IN ()"].iter().any(|operator| text.contains(operator))
        // It compares a language tag as any other string.
        || RECASED_TAGS.iter().any(|tag| text.contains(tag))
        // It has no word search.
        || text.contains("#matches")
        || any_part(pattern_of(query), &pattern_deviates)
}

fn pattern_deviates(pattern: &GraphPattern) -> bool {
    // Inside EXISTS, where SPARQL 1.1 does not define it, BIND overwrites a variable instead of agreeing with it.
    // MINUS there counts every substituted variable as shared.
    let unsure = |part: &GraphPattern| matches!(part, GraphPattern::Extend { .. } | GraphPattern::Minus { .. });
    if exists_patterns(pattern).into_iter().any(|inner| any_part(inner, &unsure)) {
        return true;
    }
    match pattern {
        // The rows that a LIMIT keeps, the order of mixed terms, and random values are its own choice.
        GraphPattern::Slice { .. } | GraphPattern::OrderBy { .. } => true,
        GraphPattern::Extend { variable, .. } => variable.as_str() == MINTED_VARIABLE,
        GraphPattern::Group { aggregates, .. } => aggregates.iter().any(|(_, aggregate)| aggregate_deviates(aggregate)),
        // It puts the graph into each triple pattern, which is right only for joins, unions and filters of them.
        GraphPattern::Graph { inner, .. } => any_part(inner, &|part| match part {
            GraphPattern::Bgp { patterns } => patterns.is_empty(),
            GraphPattern::Path { .. } | GraphPattern::Join { .. } | GraphPattern::Union { .. } => false,
            GraphPattern::Filter { .. } => !exists_patterns(part).is_empty(),
            _ => true,
        }),
        GraphPattern::Path { subject, path, object } => {
            let constant =
                |end| matches!(end, &TermPattern::NamedNode(_) | &TermPattern::Literal(_) | &TermPattern::Triple(_));
            // A path of length zero misses a constant that is not in the graph, and an alternative loses duplicates.
            ((constant(subject) || constant(object)) && may_be_empty(path)) || matches!(path, Path::Alternative(..))
        }
        _ => false,
    }
}

/// Ties and the order of members are its own choice, and COUNT fails on an error instead of skipping it.
fn aggregate_deviates(aggregate: &AggregateExpression) -> bool {
    match aggregate {
        AggregateExpression::CountSolutions { .. } => false,
        AggregateExpression::FunctionCall { name, expr, .. } => match name {
            AggregateFunction::Sum | AggregateFunction::Avg => false,
            AggregateFunction::Count => !matches!(expr, Expression::Variable(_)),
            _ => true,
        },
    }
}

fn may_be_empty(path: &Path) -> bool {
    match path {
        Path::NamedNode(_) | Path::NegatedPropertySet(_) => false,
        Path::ZeroOrMore(_) | Path::ZeroOrOne(_) => true,
        Path::Reverse(inner) | Path::OneOrMore(inner) => may_be_empty(inner),
        Path::Sequence(left, right) | Path::Alternative(left, right) => may_be_empty(left) || may_be_empty(right),
    }
}
