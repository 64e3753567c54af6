//! What the tests share: a small evaluator of SPARQL expressions, and a table of awkward terms.

mod aggregates;
mod differential;
mod examples;
mod order;
mod patterns;
mod xpath;

use spargebra::algebra::{Expression, GraphPattern};
use spargebra::{Query, SparqlParser};

use super::*;
use crate::engine::{Budget, Work};
use crate::flow::Halt;
use crate::rdf::Term;

fn budget() -> Budget {
    Budget::new(Work::Query, std::time::Duration::from_secs(60), usize::MAX)
}

fn parse(expression: &str) -> Expression {
    let text = format!(
        "PREFIX xsd: <{XSD}> PREFIX fn: <http://www.w3.org/2005/xpath-functions#>
         PREFIX math: <http://www.w3.org/2005/xpath-functions/math#>
         SELECT ({expression} AS ?result) {{}}"
    );
    let query = SparqlParser::new().parse_query(&text).unwrap_or_else(|error| panic!("{expression}: {error}"));
    let Query::Select { pattern: GraphPattern::Project { inner, .. }, .. } = query else { panic!("{text}") };
    let GraphPattern::Extend { expression, .. } = *inner else { panic!("{text}") };
    expression
}

/// Evaluates with `?a`, `?b` and so on bound to `inputs`.
fn evaluate<'a>(expression: &Expression, inputs: &[&'a Term], zone: Zone) -> Outcome<Value<'a>> {
    let value = |inner: &Expression| evaluate(inner, inputs, zone);
    let test = |comparison, left, right| -> Outcome<Value<'a>> {
        Ok(compare(comparison, &or_error!(value(left)?), &or_error!(value(right)?), zone).map(Value::Boolean))
    };
    let apply = |operator, left, right| calculate(operator, &or_error!(value(left)?), &or_error!(value(right)?), zone);
    match expression {
        Expression::NamedNode(iri) => Ok(Some(Value::owned(Term::iri(iri.as_str())))),
        Expression::Literal(literal) => Ok(Some(Value::owned(oxigraph::model::TermRef::from(literal).into()))),
        Expression::Variable(name) => Ok(Some(Value::of(inputs[usize::from(name.as_str().as_bytes()[0] - b'a')]))),
        Expression::Not(inner) => Ok(value(inner)?.and_then(|it| it.effective_boolean()).map(|it| Value::Boolean(!it))),
        Expression::Equal(left, right) => test(Comparison::Equal, left, right),
        Expression::SameTerm(left, right) => test(Comparison::SameTerm, left, right),
        Expression::Less(left, right) => test(Comparison::Less, left, right),
        Expression::LessOrEqual(left, right) => test(Comparison::LessOrEqual, left, right),
        Expression::Greater(left, right) => test(Comparison::Greater, left, right),
        Expression::GreaterOrEqual(left, right) => test(Comparison::GreaterOrEqual, left, right),
        Expression::Add(left, right) => apply(Arithmetic::Add, left, right),
        Expression::Subtract(left, right) => apply(Arithmetic::Subtract, left, right),
        Expression::Multiply(left, right) => apply(Arithmetic::Multiply, left, right),
        Expression::Divide(left, right) => apply(Arithmetic::Divide, left, right),
        Expression::UnaryMinus(inner) => Ok(value(inner)?.as_ref().and_then(negate)),
        Expression::UnaryPlus(inner) => Ok(value(inner)?.as_ref().and_then(unary_plus)),
        Expression::FunctionCall(name, arguments) => {
            let values = or_error!(arguments.iter().map(value).collect::<Result<Option<Vec<_>>, Halt>>()?);
            let constants = arguments.iter().zip(&values).map(|(it, value)| {
                value.as_term().filter(|_| matches!(it, Expression::Literal(_) | Expression::NamedNode(_)))
            });
            Function::compile(name, &constants.collect::<Vec<_>>(), None)?.call(&values, zone, &budget())
        }
        _ => panic!("{expression} is not scalar"),
    }
}

fn outcome(expression: &str, zone: Zone) -> crate::Result<Option<Term>> {
    Ok(evaluate(&parse(expression), &[], zone)?.map(Value::into_term))
}

fn result(expression: &str) -> Option<Term> {
    outcome(expression, Zone::default()).unwrap()
}

/// Each line is an expression, `=>`, and the very term that it gives. Instead of a term, `error` is an unbound value,
/// `refused` a request that can never work, and `limit` one that fails.
fn check(lines: &str) {
    check_in(Zone::default(), lines);
}

fn check_in(zone: Zone, lines: &str) {
    let wrong = lines.lines().filter_map(|line| {
        let (expression, expected) = line.split_once(" => ").unwrap();
        let actual = outcome(expression, zone);
        let is_right = match expected {
            "error" => actual == Ok(None),
            "refused" => matches!(actual, Err(crate::Error::Invalid(_))),
            "limit" => matches!(actual, Err(crate::Error::OverBudget(_))),
            term => actual == Ok(Some(result(term).unwrap())),
        };
        (!is_right).then(|| format!("{:.300}, but got {actual:?}", line.trim()))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn typed(text: &str, name: &str) -> Term {
    Term::typed(text, &format!("{XSD}{name}"))
}

/// Each datatype, then its lexical forms between bars.
fn literals(table: &[(&str, &str)]) -> Vec<Term> {
    table.iter().flat_map(|(name, texts)| texts.split('|').map(move |text| typed(text, name))).collect()
}

/// Terms that `spareval` reads as we do.
fn ordinary_terms() -> Vec<Term> {
    let mut terms = literals(&[
        ("string", "|a|abc|ABC|b|1|-1.5|1e3|true|en|en-GB|*|é日本 ß|2020-02-29T12:00:00Z|P1D|http://example.com/a"),
        ("string", "a long shared prefix: 1|a long shared prefix: 2"),
        ("boolean", "true|false|1|0|yes"),
        ("integer", "0|1|01|+1|-1|2|3|-7|16777217|9007199254740993|9223372036854775807|-9223372036854775808|1.0|x|"),
        ("int", "01|-2"),
        ("unsignedByte", "255"),
        ("decimal", "0.0|-0.0|1.0|1.|.5|0.1|-2.5|2.5|1.50|0.333333333333333333|0.000000000000000001|1e0|."),
        ("float", "0|1|0.1|-2.5|16777216|3.4e38|INF|NaN|x"),
        ("double", "0|-0|1e0|0.1|-0.5|2.5|1e6|9007199254740992|1e308|5e-324|INF|-INF|NaN|1e"),
        ("dateTime", "2020-02-29T12:00:00Z|2020-02-29T13:00:00+01:00|2020-02-29T12:00:00|2020-01-31T24:00:00-14:00"),
        ("dateTime", "1969-12-31T23:59:59.9999995Z|-0044-03-15T00:00:00Z|2021-02-29T00:00:00Z"),
        ("date", "2020-02-29|2020-02-29Z|2020-01-31+05:30"),
        ("time", "12:00:00|12:00:00Z|23:30:00-01:00"),
        ("gYear", "2020|2021Z"),
        ("gYearMonth", "2020-02"),
        ("gMonthDay", "--02-29"),
        ("gMonth", "--02"),
        ("gDay", "---31"),
        ("duration", "P1M|P30D|P1Y1DT1.5S|-P1M1D|PT0S|P"),
        ("yearMonthDuration", "P1Y|P12M|-P1M"),
        ("dayTimeDuration", "PT1H|PT60M|P1D|-PT0.5S|P32D|P1M"),
        ("anyURI", "a|b"),
    ]);
    terms.extend(
        [("abc", "en"), ("b", "en"), ("abc", "fr"), ("", "en")].map(|(text, tag)| Term::lang_string(text, tag)),
    );
    terms.extend([Term::iri("http://example.com/a"), Term::iri("http://example.com/b"), Term::blank("b")]);
    terms.extend([Term::iri(&format!("{XSD}integer")), Term::typed("1", "http://example.com/type")]);
    terms
}

/// Those, and the terms at or past the limits of `oxsdatatypes` or of their datatype.
fn awkward_terms() -> Vec<Term> {
    let mut terms = ordinary_terms();
    terms.extend(literals(&[
        ("integer", "9223372036854775808|170141183460469231731687303715884105727"),
        ("integer", "-170141183460469231731687303715884105728|170141183460469231731687303715884105728"),
        ("integer", &format!("1{0}|2{0}|-1{0}", "0".repeat(400))),
        ("decimal", "0.1234567890123456789012|0.1234567890123456789013|-0.00000000000000000001|0.10000000000000000001"),
        ("decimal", "170141183460469231731.687303715884105727|-170141183460469231731.687303715884105728"),
        ("decimal", "9223372036854775808.0|1000000000000000000000000.5"),
        ("byte", "128"),
        ("double", "inf|1e999"),
        ("dateTime", "5391559471918-01-01T00:00:00|-5391559471917-01-01T00:00:00Z|99999999999999999-01-01T00:00:00Z"),
        ("date", "5391559471918-12-31|-5391559471917-01-01"),
        ("dateTimeStamp", "2020-02-29T12:00:00Z|2020-02-29T12:00:00"),
        ("duration", "P1M999999999999999D|-P1M999999999999999D"),
        ("yearMonthDuration", "P9223372036854775807M|-P9223372036854775807M|P5000000000000Y"),
        ("dayTimeDuration", "PT170141183460469231731.687303715884105727S|-PT170141183460469231731S"),
    ]));
    terms
}
