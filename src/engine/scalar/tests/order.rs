//! The order of terms is total and agrees with the operators.

use std::cmp::Ordering;

use super::*;

/// Numbers of every type that crowd round the places where promotion rounds.
fn crowded_numbers(random: &mut fastrand::Rng) -> Vec<Term> {
    let mut number = || {
        let sign = random.choice(["", "-"]).unwrap();
        let whole = random.choice([0_u64, 1 << 24, 1 << 53, 1 << 63]).unwrap() + random.u64(..3);
        let fraction = format!("{}{}{}", random.u8(..2), "0".repeat(random.usize(..20)), random.u8(..2));
        match random.choice(["integer", "decimal", "float", "double"]).unwrap() {
            "integer" => typed(&format!("{sign}{whole}"), "integer"),
            name => typed(&format!("{sign}{whole}.{fraction}"), name),
        }
    };
    (0..200).map(|_| number()).collect()
}

#[test]
fn is_total_and_agrees_with_less_than() {
    for (seed, zone) in [(1, "Z"), (2, "+01:00"), (3, "-14:00"), (4, "America/New_York")] {
        let (mut random, zone) = (fastrand::Rng::with_seed(seed), zone.parse().unwrap());
        let terms = [awkward_terms(), crowded_numbers(&mut random)].concat();
        let mut keys: Vec<_> = terms.iter().map(|term| SortKey::new(Some(term), zone)).collect();
        random.shuffle(&mut keys);
        keys.sort();
        // A relation that matches positions in a list on every pair is transitive.
        let mut levels = vec![0];
        for pair in keys.windows(2) {
            levels.push(levels[levels.len() - 1] + usize::from(pair[0].cmp_value(&pair[1]).is_ne()));
        }
        for (i, left) in keys.iter().enumerate() {
            for (j, right) in keys.iter().enumerate() {
                let expected = if left.term() == right.term() { Ordering::Equal } else { i.cmp(&j) };
                assert_eq!(left.cmp(right), expected, "{left:?} {right:?}");
                assert_eq!(left.cmp_value(right), levels[i].cmp(&levels[j]), "{left:?} {right:?}");
                let [a, b] = [left, right].map(|key| Value::of(key.term().unwrap()));
                if compare(Comparison::Less, &a, &b, zone) == Some(true) {
                    assert!(levels[i] < levels[j], "{left:?} {right:?}");
                }
            }
        }
    }
}

#[test]
fn kinds_ascend_and_equal_values_are_level() {
    let key = |term: Option<Term>| SortKey::new(term.as_ref(), Zone::default());
    assert!([None, Some(Term::blank("z")), result("<urn:y>"), result("'a'")].map(key).is_sorted());
    for (left, right) in
        [("1", "1.0"), ("01", "1e0"), ("0.1", "0.1e0"), ("0", "'-0'^^xsd:double"), ("true", "'1'^^xsd:boolean")]
    {
        let (left, right) = (key(result(left)), key(result(right)));
        assert!(left.cmp_value(&right).is_eq() && left.cmp(&right).is_ne(), "{left:?} {right:?}");
    }
}
