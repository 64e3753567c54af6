//! Every operator and function against `spareval`, over every choice of terms from the table.

use std::collections::BTreeSet;

use oxigraph::model::{Term as OxTerm, Variable};
use spareval::QueryEvaluator;
use sparopt::algebra::Expression as Oracle;

use super::super::value::Operand;
use super::*;

const UNARY: &str =
    "! - + STR LANG DATATYPE IRI isIRI isBlank isLiteral isNumeric STRLEN UCASE LCASE ABS CEIL FLOOR ROUND
    YEAR MONTH DAY HOURS MINUTES SECONDS TIMEZONE TZ ENCODE_FOR_URI MD5 SHA1 SHA256 SHA384 SHA512 xsd:string xsd:boolean
    xsd:integer xsd:decimal xsd:float xsd:double xsd:dateTime xsd:date xsd:time xsd:gYear xsd:gYearMonth xsd:gMonthDay
    xsd:gMonth xsd:gDay xsd:duration xsd:yearMonthDuration xsd:dayTimeDuration";
const INFIX: &str = "= < <= > >= + - * /";
const BINARY: &str =
    "sameTerm CONCAT CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER LANGMATCHES STRLANG STRDT SUBSTR REGEX ADJUST";

struct Case<'a> {
    name: &'a str,
    inputs: &'a [&'a Term],
    ours: Option<Term>,
    theirs: Option<Term>,
}

impl Case<'_> {
    fn is(&self, names: &str) -> bool {
        names.split(' ').any(|name| name == self.name)
    }

    fn any(&self, test: fn(Operand<'_>) -> bool) -> bool {
        self.inputs.iter().any(|term| test(Value::of(term).operand()))
    }

    fn all(&self, test: fn(Operand<'_>) -> bool) -> bool {
        self.inputs.iter().all(|term| test(Value::of(term).operand()))
    }

    fn only_ours(&self) -> bool {
        self.theirs.is_none()
    }

    fn both_near(&self) -> bool {
        let number = |term: &Option<Term>| Some(Value::of(term.as_ref()?).number()?.to_double());
        number(&self.ours).zip(number(&self.theirs)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-6 + 1e-18)
    }
}

/// A reason, and the cases that it explains.
type Difference = (&'static str, fn(&Case<'_>) -> bool);

/// Where we differ on purpose. The examples pin our answers.
const DIFFERENCES: &[Difference] = &[
    ("literals stay verbatim", |case| {
        case.is("STR DATATYPE sameTerm") && case.inputs.iter().any(|&term| canonical(term) != *term)
    }),
    ("a timestamp without a zone is read in the set zone", |case| {
        case.is("= < <= > >= -")
            && case.ours.is_some()
            && case.any(|it| matches!(it, Operand::Moment(it) if it.at.timezone().is_none()))
            && case.any(|it| matches!(it, Operand::Moment(it) if it.at.timezone().is_some()))
    }),
    ("the types with a year compare by the instant at which they start", |case| {
        case.is("= < <= > >= -")
            && case.ours.is_some()
            && case.all(|it| matches!(it, Operand::Moment(it) if it.family() == crate::rdf::Xsd::DateTime))
            && case.any(|it| matches!(it, Operand::Moment(it) if it.kind != it.family()))
    }),
    ("NaN is less or greater than nothing, which is false and no error", |case| {
        case.is("< <= > >=")
            && case.ours == result("false")
            && case.any(|it| matches!(it, Operand::Number(it) if it.to_double().is_nan()))
    }),
    ("booleans are ordered", |case| {
        case.is("< <= > >=") && case.only_ours() && case.all(|it| matches!(it, Operand::Boolean(_)))
    }),
    ("a term without an order is not ordered against itself", |case| {
        case.is("< <= > >=") && case.ours.is_none() && case.all(|it| matches!(it, Operand::Node | Operand::Opaque))
    }),
    ("an ill-typed number or boolean is false, and a tagged string is true unless empty", |case| {
        case.is("!") && case.only_ours() && case.all(|it| matches!(it, Operand::Opaque | Operand::Text(_, Some(_))))
    }),
    ("integers have 128 bits, and a decimal result is cut off rather than refused", |case| {
        case.is("+ - * / ABS xsd:integer xsd:decimal")
            && case.only_ours()
            && case.all(|it| matches!(it, Operand::Number(_)))
    }),
    ("a cast from a float or a double adds no rounding error", |case| {
        case.is("xsd:integer xsd:decimal") && case.both_near()
    }),
    ("durations can be scaled, divided, and added to from the left", |case| {
        case.is("+ * /") && case.only_ours() && case.any(|it| matches!(it, Operand::Span(_)))
    }),
    ("a cast to a string follows XPath: exponents for large doubles, timestamps as written", |case| {
        case.is("xsd:string")
            && case.ours.as_ref().is_some_and(|it| it.text().contains('E') || it.text() == case.inputs[0].text())
    }),
    ("SUBSTR takes any number, as fn:substring does", |case| {
        case.is("SUBSTR") && case.only_ours() && matches!(Value::of(case.inputs[1]).operand(), Operand::Number(_))
    }),
];

fn oracle(expression: &Oracle, inputs: &[&Term]) -> Option<Term> {
    let names = ["a", "b"].map(Variable::new_unchecked);
    let terms = inputs.iter().map(|term| OxTerm::from(term.spelling().as_oxigraph()));
    QueryEvaluator::new().evaluate_expression(expression, names.iter().zip(terms)).map(|term| term.as_ref().into())
}

/// The term as `spareval` rewrites it.
fn canonical(term: &Term) -> Term {
    oracle(&Variable::new_unchecked("a").into(), &[term]).unwrap()
}

/// `spareval` has its own expression type, without a conversion that is public.
fn to_oracle(expression: &Expression) -> Oracle {
    let pattern = GraphPattern::Extend {
        inner: Box::default(),
        variable: Variable::new_unchecked("result"),
        expression: expression.clone(),
    };
    let sparopt::algebra::GraphPattern::Extend { expression, .. } = (&pattern).into() else { panic!("{pattern}") };
    expression
}

fn for_each_case(terms: &[Term], mut visit: impl FnMut(&str, &Expression, &[&Term])) {
    for name in UNARY.split_whitespace() {
        let expression = parse(&format!("{name}(?a)"));
        terms.iter().for_each(|term| visit(name, &expression, &[term]));
    }
    let infix = INFIX.split(' ').map(|name| (name, format!("?a {name} ?b")));
    for (name, text) in infix.chain(BINARY.split(' ').map(|name| (name, format!("{name}(?a, ?b)")))) {
        let expression = parse(&text);
        for left in terms {
            terms.iter().for_each(|right| visit(name, &expression, &[left, right]));
        }
    }
}

#[test]
fn agrees_with_spareval_outside_the_listed_differences() {
    let (mut used, mut unexplained) = (BTreeSet::new(), Vec::new());
    for_each_case(&ordinary_terms(), |name, expression, inputs| {
        let ours = evaluate(expression, inputs, Zone::default());
        // Past a limit we fail the request, where `spareval` must have no value either.
        let ours = ours.unwrap_or_default().map(Value::into_term);
        let case = Case { name, inputs, ours, theirs: oracle(&to_oracle(expression), inputs) };
        if case.ours != case.theirs && case.ours.as_ref().map(canonical) != case.theirs {
            match DIFFERENCES.iter().find(|(_, explains)| explains(&case)) {
                Some((reason, _)) => _ = used.insert(*reason),
                None => unexplained.push(format!("{name} {inputs:?}: {:?}, not {:?}", case.ours, case.theirs)),
            }
        }
    });
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n").replace(XSD, ""));
    assert_eq!(used, DIFFERENCES.iter().map(|(reason, _)| *reason).collect());
}

/// A result must mean the same once it is a term, which also shows that it can be written and read back.
fn assert_results_are_well_formed(terms: &[Term]) {
    let zone = "-14:00".parse().unwrap();
    for_each_case(terms, |name, expression, inputs| {
        let Ok(Some(value)) = evaluate(expression, inputs, zone) else { return };
        let stored = Value::owned(value.clone().into_term());
        let is_nan = value.text() == "NaN" && value.number().is_some();
        assert_eq!(compare(Comparison::Equal, &value, &stored, zone), Some(!is_nan), "{name} {inputs:?}");
    });
}

#[test]
fn awkward_terms_give_well_formed_results() {
    assert_results_are_well_formed(&awkward_terms());
}

#[test]
fn damaged_literals_give_well_formed_results() {
    const PIECES: &str = "|0|9|-|+|.|:|T|Z|é|(|\\|99|999999999999|9223372036854775807|170141183460469231731";
    let pieces: Vec<_> = PIECES.split('|').collect();
    let literals: Vec<_> =
        awkward_terms().into_iter().filter(|term| term.is_literal() && term.language().is_none()).collect();
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let terms = [1, 1, 2, 0, 0].map(|edits| {
            let term = random.choice(&literals).unwrap();
            let mut text: Vec<char> = term.text().chars().collect();
            for _ in 0..edits {
                let start = random.usize(..=text.len());
                let end = text.len().min(start + random.usize(..5));
                text.splice(start..end, random.choice(&pieces).unwrap().chars());
            }
            Term::typed(&String::from_iter(text), &term.datatype().unwrap())
        });
        assert_results_are_well_formed(&terms);
    }
}
