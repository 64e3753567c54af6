//! An aggregate depends on its bag alone, and sums are exact.

use super::*;

fn accumulate(
    aggregate: &Aggregate,
    distinct: bool,
    inputs: impl IntoIterator<Item = Option<Term>>,
) -> crate::Result<Option<Term>> {
    let mut accumulator = Accumulator::new(aggregate, distinct, false);
    inputs.into_iter().for_each(|input| accumulator.add(input.as_ref(), 1, Zone::default()));
    Ok(accumulator.value()?)
}

fn concat() -> Aggregate {
    Aggregate::GroupConcat { separator: "|".into() }
}

#[test]
fn history_does_not_matter() {
    use Aggregate::{Avg, Count, Max, Min, Sample, Sum};
    let all: Vec<_> = awkward_terms().into_iter().map(Some).chain([None]).collect();
    let is_number = |term: &&Option<Term>| term.as_ref().is_some_and(|term| Value::of(term).number().is_some());
    let numbers: Vec<_> = all.iter().filter(is_number).cloned().collect();
    let custom = |name: &str, arguments: &[Option<Term>]| {
        Aggregate::Custom(Custom::compile(&format!("{}{name}", crate::sparql::aggregates::TW), arguments).unwrap())
    };
    let statistics =
        [custom("median", &[None]), custom("percentile", &[None, result("0.9")]), custom("stddev", &[None])];
    for seed in 0..2000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let aggregate =
            random.choice([&[Count, Sum, Avg, Min, Max, Sample, concat()], &statistics[..]].concat()).unwrap();
        let (distinct, source) = (random.bool(), if random.bool() { &all } else { &numbers });
        let pool: Vec<_> = (0..5).map(|_| random.choice(source).unwrap()).chain([&None]).collect();
        let (mut kept, mut weights) = (Accumulator::new(&aggregate, distinct, true), [0; 6]);
        for commit in (0..12).rev() {
            // Each weight moves in two steps of any order, so it may be negative between them.
            let mut changes = Vec::new();
            for (weight, input) in weights.iter_mut().zip(&pool) {
                let present = commit > 0 && random.u8(..if input.is_some() { 2 } else { 8 }) == 0;
                let (target, detour) = (if present { random.i64(1..4) } else { 0 }, random.i64(0..3));
                changes.extend([(input, target - *weight + detour), (input, -detour)]);
                *weight = target;
            }
            random.shuffle(&mut changes);
            changes.into_iter().for_each(|(input, weight)| kept.add(input.as_ref(), weight, Zone::default()));
            let bag = pool.iter().zip(weights).flat_map(|(&input, weight)| (0..weight).map(|_| input.clone()));
            assert_eq!(kept.value().map_err(crate::Error::from), accumulate(&aggregate, distinct, bag), "seed {seed}");
        }
        assert_eq!(kept.held(), 0, "seed {seed}");
    }
}

#[test]
fn gives_the_specified_values() {
    use Aggregate::{Avg, Count, Max, Min, Sample, Sum};
    const GREATEST: &str = "170141183460469231731687303715884105727";
    const ERROR: &str = "1/0";
    for (aggregate, distinct, inputs, expected) in [
        (Count, false, "", "0"),
        (Sum, false, "", "0"),
        (Avg, false, "", "0"),
        (concat(), false, "", "''"),
        (Min, false, "", ERROR),
        (Count, false, "1 1 1/0", "2"),
        (Count, true, "1 1 01 1/0", "2"),
        (Sum, false, "1 2.2", "3.2"),
        (Sum, false, "2e-1 0.2", "'0.4'^^xsd:double"),
        (Sum, false, "1 xsd:float(0.5)", "'1.5'^^xsd:float"),
        (Sum, false, "1e308 1e308 1e0 -1e308 -1e308", "'1'^^xsd:double"),
        (Sum, false, "1e0/0 -1e0/0", "'NaN'^^xsd:double"),
        (Sum, false, &format!("{GREATEST} {GREATEST} -{GREATEST}"), GREATEST),
        (Sum, true, "1 1 1/0", ERROR),
        (Sum, false, "1 '2'", ERROR),
        (Avg, true, "1 2 2", "1.5"),
        (Avg, false, "1e0 2 3.0", "'2'^^xsd:double"),
        (Min, false, "2 '01'^^xsd:int 1/0", "'01'^^xsd:int"),
        (Max, false, "1.50 1 <urn:a>", "1.50"),
        (Sample, false, "1/0 02", "02"),
        (concat(), false, "1.50 'a'@en 1/0 1.50 <urn:a>", "'urn:a|a|1.50|1.50'"),
        (concat(), true, "'' 'a' 'a'", "'|a'"),
    ] {
        let actual = accumulate(&aggregate, distinct, inputs.split_whitespace().map(result));
        assert_eq!(actual, Ok(result(expected)), "{aggregate:?} of {inputs}");
    }
    assert!(matches!(accumulate(&Sum, false, [GREATEST; 2].map(result)), Err(crate::Error::OverBudget(_))));
}

fn sum_of(values: &[f64]) -> f64 {
    let terms = values.iter().map(|&value| Some(Value::Double(value).into_term()));
    accumulate(&Aggregate::Sum, false, terms).unwrap().unwrap().text().parse().unwrap()
}

/// The hardware rounds a sum of two correctly, whatever else is added and taken away.
#[test]
fn double_sums_are_rounded_once() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..20_000 {
        let exponent = [0, 2046, random.u64(..2047)][random.usize(..3)];
        let nearby = exponent.saturating_sub(random.u64(..70));
        let [a, b, noise] = [exponent, nearby, random.u64(..2047)]
            .map(|exponent| f64::from_bits(random.u64(..2) << 63 | exponent << 52 | random.u64(..1 << 52)));
        assert_eq!(sum_of(&[noise, a, b, -noise]), a + b, "{a:e} {b:e} {noise:e}");
    }
    // A far smaller term decides what would be a tie.
    assert_eq!(sum_of(&[1.0, f64::EPSILON / 2.0, 1e-300]), 1.0 + f64::EPSILON);
    assert_eq!(sum_of(&[1.0, f64::EPSILON / 2.0, -1e-300]), 1.0);
}
