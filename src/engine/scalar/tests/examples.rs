//! Results that the specifications fix, chiefly where `spareval` is no judge.

use spargebra::algebra::Function as Name;

use super::*;

#[test]
fn literals_stay_verbatim() {
    check(
        r#"STR("01"^^xsd:int) => "01"
        DATATYPE("01"^^xsd:int) => xsd:int
        STRDT("1.50", xsd:decimal) => 1.50
        sameTerm("01"^^xsd:int, 1) => false
        sameTerm(1 + 1, 02) => false
        sameTerm(1 + 1, 2) => true
        "01"^^xsd:int = 1 => true
        "01"^^xsd:int + "1"^^xsd:short => 2
        STRLANG("a", "en-GB") => "a"@en-gb
        STRLANG("a", "") => error
        STRLANGDIR("a", "en", "LTR") => error
        UCASE(STRLANGDIR("a", "EN", "rtl")) => "A"@en--rtl
        STRLANG("a", STR("")) => error"#,
    );
}

#[test]
fn ill_typed_literals_have_no_value() {
    check(
        r#""128"^^xsd:byte > 1 => error
        "0"^^xsd:positiveInteger = 0 => error
        "-1"^^xsd:unsignedLong + 1 => error
        "inf"^^xsd:double > 1 => error
        isNumeric("1200"^^xsd:byte) => false
        !"x"^^xsd:integer => true
        !"a"@en => false
        !"x"^^xsd:date => error
        "x"^^xsd:integer = "x"^^xsd:integer => true
        "x"^^xsd:integer = "x"@en => false
        <urn:a> <= <urn:a> => error
        "NaN"^^xsd:double <= "NaN"^^xsd:double => false
        false < true => true
        YEAR("2020-01-01T00:00:00"^^xsd:dateTimeStamp) => error"#,
    );
}

#[test]
fn long_numbers_are_numbers() {
    check(
        r#""18446744073709551615"^^xsd:unsignedLong > 18446744073709551614 => true
        9223372036854775807 + 1 => 9223372036854775808
        170141183460469231731687303715884105727 + 1 => limit
        1000000000000000000000000 / 2 => limit
        FLOOR(1000000000000000000000000.5) => limit
        "2020-01-01"^^xsd:date + "P9000000000000Y"^^xsd:yearMonthDuration => limit
        "P1D"^^xsd:dayTimeDuration * 1e30 => limit
        -(-170141183460469231731687303715884105727 - 1) => 170141183460469231731687303715884105728
        1000000000000000000000000000000000000000001 > 1000000000000000000000000000000000000000000.5 => true
        -(1000000000000000000000000000000000000000001) < -1e40 => true
        0.1234567890123456789012 < 0.1234567890123456789013 => true
        0.1234567890123456789012 > 0.123456789012345678 => true
        0.1234567890123456789012 * 2 => 0.246913578024691356
        ABS(-0.1234567890123456789012) => 0.1234567890123456789012
        CEIL(0.00000000000000000001) => "1"^^xsd:decimal
        FLOOR(-0.00000000000000000001) = -1 => true
        ROUND(-0.50000000000000000001) = -1 => true
        ROUND(0.49999999999999999999) = 0 => true
        (1 / 3) * 0.5 => 0.166666666666666666
        100 / 0.333333333333333333 => 300.0000000000000003
        1 / 0 => error
        1e300 * 1 => 1.0E300"#,
    );
}

#[test]
fn casts_follow_xpath() {
    check(
        r#"xsd:int(" 042 ") => "42"^^xsd:int
        xsd:long(-7.875e0) => "-7"^^xsd:long
        xsd:byte(128) => error
        xsd:integer("1.5") => error
        xsd:integer(1e20) => 100000000000000000000
        xsd:integer("INF"^^xsd:double) => error
        xsd:decimal(0.1e0) => 0.1
        xsd:integer(1e6) => 1000000
        xsd:double(44.4949123) = 44.4949123e0 => true
        xsd:decimal("1E0") => error
        xsd:double("infinity") => error
        xsd:string("0"^^xsd:boolean) => "false"
        xsd:string(1.0) => "1"
        xsd:string(1e6) => "1.0E6"
        xsd:date(" 2020-02-29 ") => "2020-02-29"^^xsd:date"#,
    );
}

#[test]
fn strings_follow_xpath() {
    check(
        r#"SUBSTR("12345", 1.5, 2.6) => "234"
        SUBSTR("12345", -3, 5) => "1"
        SUBSTR("12345", 5, -3) => ""
        SUBSTR("12345", 0e0 / 0, 3) => ""
        SUBSTR("12345", -42, 1e0 / 0) => "12345"
        SUBSTR("é日本z"@ja, 2, 2) => "日本"@ja
        CONCAT() => ""
        REGEX("a#b", "a # b", "x") => true
        REGEX("a b", "a[ ]b", "x") => true
        REGEX("a\rb", "a.b") => false
        REGEX("a\nb", "a.b", "s") => true
        REGEX("a\nB", "^b$", "mi") => true
        REGEX("ab", "a.", "q") => false
        REGEX("e", "[a-z-[aeiou]]") => false
        REGEX("f", "[a-z-[aeiou]]") => true
        REGEX("&", "[a&&b]") => true
        REGEX("x-1", "^\\i\\c*$") => true
        REGEX("a", CONCAT("A", ""), STR("i")) => true
        REGEX("a", CONCAT("A", "")) => false
        REGEX("a", "a", STR("z")) => error
        REGEX("a", STR("(")) => error
        REPLACE("abcd", "(ab)|(a)", "[1=$1][2=$2]") => "[1=ab][2=]cd"
        REPLACE("ab"@en, "(a)", "$1x$10$5") => "axa0b"@en
        REPLACE("ab", "a", "\\$\\\\") => "$\\b"
        REPLACE("a.b", ".", "$1", "q") => "a$1b"
        REPLACE("ab", "a", STR("$")) => error
        REPLACE("ab", "a", STR("\\n")) => error
        REPLACE("ab", STR("x*"), "-") => error"#,
    );
}

#[test]
fn durations_can_be_added_and_scaled() {
    check(
        r#""PT5M"^^xsd:dayTimeDuration * 1.5 => "PT7M30S"^^xsd:dayTimeDuration
        "P1Y"^^xsd:yearMonthDuration / 5 => "P2M"^^xsd:yearMonthDuration
        "PT1H"^^xsd:dayTimeDuration / "PT40M"^^xsd:dayTimeDuration => 1.5
        "PT1H"^^xsd:dayTimeDuration / 0 => error
        "P1M1D"^^xsd:duration * 2 => error
        "P1M1D"^^xsd:duration + "2020-01-31"^^xsd:date => "2020-03-01"^^xsd:date
        "P1M"^^xsd:duration < "P30D"^^xsd:duration => error
        "P1M"^^xsd:duration < "P32D"^^xsd:duration => true"#,
    );
}

#[test]
fn a_timestamp_without_a_zone_is_read_in_the_set_one() {
    let paris: Zone = "+01:00".parse().unwrap();
    let local = Value::owned(typed("1970-01-01T01:00:00", "dateTime"));
    assert_eq!((local.micros(paris), local.micros(Zone::default())), (Some(0), Some(3_600_000_000)));
    assert_eq!(compare(Comparison::Equal, &local, &Value::instant(0), paris), Some(true));
    assert_eq!(
        calculate(Arithmetic::Subtract, &local, &Value::instant(-5), paris).unwrap().unwrap().micros(paris),
        Some(5)
    );
    assert_eq!(Value::instant(1_500_000).into_term(), typed("1970-01-01T00:00:01.5Z", "dateTime"));
    assert_eq!(Value::owned(typed("1969-12-31T23:59:59.9999995Z", "dateTime")).micros(paris), Some(-1));
    assert_eq!(Value::owned(typed("999999-01-01T00:00:00Z", "dateTime")).micros(paris), Some(i64::MAX));
    assert_eq!(Value::owned(typed("P1M", "duration")).micros(paris), None);
    assert_eq!("utc".parse(), Ok(Zone::default()));
    for text in ["", "+15:00", "+01:60", "Europe/Atlantis", ".5Z"] {
        assert!(text.parse::<Zone>().is_err(), "{text}");
    }
}

#[test]
fn compiled_functions_differ_by_what_they_captured() {
    let base = oxiri::Iri::parse("http://example.com/a/".to_owned()).unwrap();
    let iri = |base| Function::compile(&Name::Iri, &[None], base).unwrap();
    let resolved = iri(Some(&base)).call(&[Value::String("../b".into())], Zone::default(), &budget()).unwrap();
    assert_eq!(resolved.map(Value::into_term), Some(Term::iri("http://example.com/b")));
    assert_ne!(iri(Some(&base)), iri(None));

    let regex = |pattern| Function::compile(&Name::Regex, &[None, Some(&Term::string(pattern))], None).unwrap();
    assert_eq!(regex("a"), regex("a"));
    assert_ne!(regex("a"), regex("b"));

    let unknown = Name::Custom(oxigraph::model::NamedNode::new_unchecked("urn:unknown"));
    assert!(Function::compile(&unknown, &[], None).unwrap_err().to_string().contains("<urn:unknown>"));
}

#[test]
fn strings_past_the_limit_fail_the_request() {
    let (large, many) = (Term::string(&"x".repeat(1 << 20)), Term::string(&"a".repeat(257)));
    for expression in [format!("CONCAT({})", ["?a"; 257].join(",")), "REPLACE(?b, 'a', ?a)".to_owned()] {
        assert!(evaluate(&parse(&expression), &[&large, &many], Zone::default()).is_err());
    }
    let mut joined = Accumulator::new(&Aggregate::GroupConcat { separator: "".into() }, false, true);
    joined.add(Some(&large), 257, Zone::default());
    assert!(joined.value().is_err());
    joined.add(Some(&large), -256, Zone::default());
    assert!(joined.value().unwrap() == Some(large));
}

#[test]
fn a_constant_that_can_never_work_is_refused() {
    check(
        r#"REGEX("a", "(") => refused
        REGEX("a", "(?=a)") => refused
        REGEX("a", "a"@en) => refused
        REGEX("a", STR("a"), "g") => refused
        REPLACE("ab", "x*", "-") => refused
        REPLACE("ab", STR("a"), "$") => refused
        REPLACE("ab", "a", "\\n") => refused
        STRLANG(STR("a"), "en_GB") => refused
        STRDT("a", "xsd:string") => refused
        STRSTARTS(STR(<urn:a>), <urn:>) => refused
        CONCAT(<urn:>, STR(1)) => refused
        SUBSTR("abc", "1") => refused
        ADJUST("12:00:00"^^xsd:time, "+01:00") => refused
        ADJUST("12:00:00"^^xsd:time, "PT15H"^^xsd:dayTimeDuration) => refused
        REGEX(1, "a") => error
        STRLEN(1) => error"#,
    );
}

#[test]
fn calendar_types_compare_by_their_start() {
    check(
        r#""2024-03-01"^^xsd:date < "2024-03-01T00:00:01Z"^^xsd:dateTime => true
        "2024-03-01+02:00"^^xsd:date = "2024-02-29T22:00:00Z"^^xsd:dateTime => true
        "2024-02"^^xsd:gYearMonth = "2024-02-01"^^xsd:date => true
        "2024"^^xsd:gYear = "2024-01-01T00:00:00Z"^^xsd:dateTime => true
        "-0044Z"^^xsd:gYear = "-0044-01-01Z"^^xsd:date => true
        "2024"^^xsd:gYear < "2024-02"^^xsd:gYearMonth => true
        "2024-03-01T06:00:00Z"^^xsd:dateTime - "2024-03-01"^^xsd:date => "PT6H"^^xsd:dayTimeDuration
        "12:00:00"^^xsd:time < "2024-03-01"^^xsd:date => error
        "--03-01"^^xsd:gMonthDay < "2024-03-01"^^xsd:date => error"#,
    );
}

#[test]
fn a_named_zone_follows_its_clock_changes() {
    check_in(
        "Europe/Rome".parse().unwrap(),
        r#""2024-01-15T12:00:00"^^xsd:dateTime = "2024-01-15T11:00:00Z"^^xsd:dateTime => true
        "2024-07-15T12:00:00"^^xsd:dateTime = "2024-07-15T10:00:00Z"^^xsd:dateTime => true
        "2024-03-31T02:30:00"^^xsd:dateTime = "2024-03-31T01:30:00Z"^^xsd:dateTime => true
        "2024-10-27T02:30:00"^^xsd:dateTime = "2024-10-27T00:30:00Z"^^xsd:dateTime => true
        "2124-07-15"^^xsd:date = "2124-07-14T22:00:00Z"^^xsd:dateTime => true
        "99999-01-01"^^xsd:date > "-99999-01-01"^^xsd:date => true
        "2024-04-01"^^xsd:date - "2024-03-31"^^xsd:date => "PT23H"^^xsd:dayTimeDuration
        fn:adjust-dateTime-to-timezone("2024-07-15T10:00:00Z"^^xsd:dateTime) => "2024-07-15T12:00:00+02:00"^^xsd:dateTime"#,
    );
}
