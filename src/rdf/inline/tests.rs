use oxigraph::model::vocab::xsd;

use super::*;
use crate::rdf::Term;

fn typed(text: &str, name: &str) -> Term {
    let datatype = format!("{}{name}", crate::rdf::xsd::NAMESPACE);
    let term = Term::typed(text, &datatype);
    assert_eq!((&*term.text(), term.datatype().as_deref()), (text, Some(datatype.as_str())));
    assert_eq!(term.kind(), Kind::Typed(Xsd::of(&datatype)), "{term}");
    term
}

#[test]
fn each_spelling_has_its_class_and_comes_back_as_written() {
    let cases: [(Class, &str, &[&str]); 18] = [
        (Class::Constant, "boolean", &["true", "false"]),
        (Class::Entry, "boolean", &["1", "TRUE"]),
        (Class::Integer, "integer", &["0", "-1", "36028797018963967", "-36028797018963968"]),
        (Class::NumberEntry, "integer", &["36028797018963968", "-36028797018963969", "+1", "01", "-0"]),
        (Class::Entry, "integer", &["1.0", "", "-", " 1", "1e3"]),
        (Class::Integer, "byte", &["127", "-128"]),
        (Class::Entry, "byte", &["128"]),
        (Class::Numeral, "decimal", &["21.50", "0", "-0.00000001", "9999999.99999999", "3"]),
        (Class::NumberEntry, "decimal", &["10000000.0", "0.000000001", "-0.0", ".5", "5."]),
        (Class::Numeral, "double", &["21.5", "21.5e0", "2.15E1", "0.0E0", "-1.0E-3"]),
        (Class::NumberEntry, "double", &["2.150E1", "21.5E0", "1e3", "74.93588199999998", "1.0E+1"]),
        (Class::Entry, "double", &["NaN", "INF", "inf", "1e400", "1e", "E1"]),
        (Class::Float, "float", &["0.1", "123456", "1234560.0", "1.5E2"]),
        (Class::NumberEntry, "float", &["1234567", "0.1234567"]),
        (
            Class::Instant,
            "dateTime",
            &[
                "2024-02-29T23:59:59Z",
                "1900-01-01T00:00:00.5+00:00",
                "2180-01-01T00:00:00.000-11:00",
                "2024-01-01T00:00:00.123450+05:30",
                "2024-01-01T00:00:00.000001000Z",
            ],
        ),
        (
            Class::InstantEntry,
            "dateTime",
            &[
                "1800-01-01T00:00:00Z",
                "2024-01-01T00:00:00.50Z",
                "2024-01-01T00:00:00.123456789Z",
                "2024-01-01T00:00:00-00:00",
                "2024-01-01T00:00:00+01:01",
            ],
        ),
        (Class::Local, "dateTime", &["2024-01-01T12:00:00", "1969-12-31T23:59:59.25"]),
        (
            Class::Entry,
            "dateTime",
            &[
                "2023-02-29T00:00:00Z",
                "2024-01-01T24:00:00Z",
                "2024-01-01T00:00:00.Z",
                "2024-01-01T00:00:00.",
                "2024-01-01T00:00:60Z",
                "2024-01-01T00:00:00+14:01",
                "2024-01-01T00:00:0é",
            ],
        ),
    ];
    for (class, name, texts) in cases {
        texts.iter().for_each(|text| assert_eq!(Class::of(typed(text, name).id()), class, "{text} as {name}"));
    }
    assert_eq!(typed("2024-02-29", "date").inline(), Some(Inline::Date(1_709_164_800_000_000)));
    assert_eq!(typed("1970-01-01T01:00:00.5+01:00", "dateTime").inline(), Some(Inline::DateTime(500_000, Some(60))));
}

#[test]
fn mangled_numbers_and_times_come_back_as_written_and_numbers_lie_in_their_spans() {
    let mut random = fastrand::Rng::with_seed(1);
    let samples = ["-1234.5678", "9.75E3", "0.125e0", "77", "2024-03-10T08:15:30.250+02:00", "1999-12-31"];
    for _ in 0..30_000 {
        let mut text = samples[random.usize(..samples.len())].as_bytes().to_vec();
        for _ in 0..random.usize(..3) {
            let (at, byte) = (random.usize(..text.len()), *random.choice(b"0001599.-+EeZ:").unwrap());
            if random.bool() { text[at] = byte } else { text.insert(at, byte) }
        }
        let text = String::from_utf8(text).unwrap();
        for name in ["integer", "short", "decimal", "double", "float", "dateTime", "date"] {
            let term = typed(&text, name);
            match term.inline() {
                Some(Inline::Double(value)) => assert_eq!(Ok(value), text.parse()),
                Some(Inline::Float(value)) => assert_eq!(Ok(value), text.parse()),
                _ => {}
            }
            if let Ok(value) = text.parse::<f64>()
                && Class::of(term.id()) != Class::Entry
            {
                assert!(number_spans(value, value).iter().any(|span| span.contains(&term.id())), "{term}");
            }
        }
    }
    assert_eq!(Term::integer(-7), Term::typed("-7", xsd::INTEGER.as_str()));
}
