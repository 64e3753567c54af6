use serde_json::{Value, json};

use super::*;

/// The value of `?v` in each record, or the error. `field` is its definition.
fn values(field: Value, media_type: &str, text: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    read(json!({ "update": "INSERT DATA { <urn:s> <urn:p> ?v }", "fields": { "v": field } }), media_type, text)
}

fn read(source: Value, media_type: &str, text: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let definition = SourceDefinition::from_json(&source.to_string()).map_err(|error| error.to_string())?;
    let mapping = Mapping::new(&definition, &Config::default()).map_err(|error| error.to_string())?.unwrap();
    let document = Document { bytes: text.as_ref(), media_type, topic: Some("site/a b/up") };
    let records = mapping.read(document, &mut |_, error| Err(error)).map_err(|error| error.to_string())?;
    let short = |term: String| term.replace("<http://www.w3.org/2001/XMLSchema#", "").replace(['"', '>', '<'], "");
    Ok(records.values.iter().map(|term| short(term.to_string())).collect())
}

#[track_caller]
fn assert_refused(outcome: Result<Vec<String>, String>, parts: &[&str]) {
    let message = outcome.unwrap_err();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn json_numbers_keep_their_digits() {
    let text = r#"[{"v":21.50},{"v":0.1234567890123456789},{"v":123456789012345678901234567890}] {"v":-1.5e-3}
        {"v":2E3} {"v":true} {"v":"7"} {"\u0076":"a\"b"}"#;
    let right = [
        "21.50^^decimal",
        "0.1234567890123456789^^decimal",
        "123456789012345678901234567890^^integer",
        "-0.0015^^decimal",
        "2000^^decimal",
        "true^^boolean",
        "7",
        "a\\b",
    ];
    assert_eq!(values(json!({}), "", text).unwrap(), right);
    let queried = values(json!({ "from": "$.r[?@.n=='t'].v" }), "", r#"{"r":[{"n":"h","v":1},{"n":"t","v":2.10}]}"#);
    assert_eq!(queried.unwrap(), ["2.10^^decimal"]);
    assert_eq!(values(json!({ "from": "$" }), "", " 21.5\n").unwrap(), ["21.5^^decimal"]);
}

#[test]
fn records_may_be_anywhere_and_see_their_document_and_topic() {
    let fields = json!({ "s": { "iri": "urn:{topic[1]}:{$$.dev}:{n}" }, "n": { "from": "$.meta.n" } });
    for path in ["$.readings", "$['readings']", "$.readings[*]", "$..[?@.v]"] {
        let source = json!({ "update": "INSERT DATA { ?s <urn:p> ?v, ?topic }", "fields": fields, "records": path });
        let text = r#"{"dev":"é/>","readings":[{"v":1,"meta":{"n":7},"topic":"forged"},{"v":2,"meta":{"n":8}}]}"#;
        let right = "urn:a%20b:%C3%A9%2F%3E:7 1^^integer site/a b/up urn:a%20b:%C3%A9%2F%3E:8 2^^integer site/a b/up";
        assert_eq!(read(source, "application/json", text).unwrap().join(" "), right, "{path}");
    }
}

#[test]
fn csv_as_people_save_it_gives_the_clean_result() {
    let fields = json!({ "at": { "datatype": "xsd:dateTime" }, "v": { "datatype": "xsd:decimal" } });
    let source = json!({ "update": "INSERT DATA { [] <urn:p> ?at, ?v, ?note }", "fields": fields });
    let right = "2024-03-01T12:00:00^^dateTime 1.234^^decimal é 2024-03-01T12:05:00^^dateTime 1021.5^^decimal b";
    let clean = "at,v,note\n2024-03-01T12:00:00,1.234,é\n2024-03-01T12:05:00,1021.5,b\n";
    for text in [
        clean,
        "\u{feff}Readings; March\r\n\r\nAT;unused;V;Note;\r\n2024-03-01 12:00:00;x;1,234;é;\r\n;;;;\r\n2024-03-01 12:05;;1.021,5;b;",
        "sep=;\nat;v;note\n2024-03-01T12:00:00;1.234;é\nat;v;note\n2024-03-01T12:05:00;1021.5;b\n\n",
        "note\tat\tv\ré\t2024-03-01T12:00:00\t1.234\rb\t2024-03-01T12:05:00\t1 021.5\r",
        "at, v, note\n2024-03-01T12:00:00, 1.234, \"é\"\n2024-03-01T12:05:00,\"1,021.5\", b\n",
    ] {
        assert_eq!(read(source.clone(), "text/csv", text).unwrap().join(" "), right, "{text}");
    }
    let utf16: Vec<_> = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(source.clone(), "", utf16).unwrap().join(" "), right);
    let latin = encoding_rs::WINDOWS_1252.encode(clean).0;
    assert_eq!(read(source.clone(), "text/csv; charset=windows-1252", &latin).unwrap().join(" "), right);
    assert_refused(read(source, "text/csv", &latin), &["line 2", "UTF-8"]);
}

#[test]
fn csv_that_could_be_misread_is_refused_with_its_cause() {
    let number = || json!({ "datatype": "xsd:decimal" });
    for (text, parts) in [
        ("a;v\nx;1,234\n", ["row 1 (line 2), field \"v\"", "decimal-comma"]),
        ("a;v\nx;2\r\n\r\nx;10.000\n", ["row 2 (line 4)", "decimal-point"]),
        ("a,v\nx,1,5\n", ["row 1 (line 2)", "3 cells"]),
        ("v,a\n1,\"x\n2,y\n", ["row 1 (line 2)", "not closed"]),
        ("v,a\n1,\"x\n2,y\n3,\"z\n", ["row 1 (line 2)", "not closed"]),
        ("v,a\r1,\"x\r2,y\r", ["row 1", "not closed"]),
        ("a,v,b\nx,1,5,\n", ["row 1 (line 2)", "4 cells"]),
        ("a,v\nx,1\ny\n", ["row 2 (line 3), field \"v\"", "optional"]),
        ("a,v\nx,warm\n", ["\"warm\"", "xsd:decimal"]),
        ("a;v\nx;12 34\n", ["\"12 34\"", "xsd:decimal"]),
        ("a,w\nx,1\n", ["no column \"v\"", "\"a,w\""]),
        ("v,v\n1,2\n", ["two columns", "\"v\""]),
    ] {
        assert_refused(values(number(), "text/csv", text), &parts);
    }
    let settled = json!({ "datatype": "xsd:integer", "format": "decimal-comma" });
    assert_eq!(values(settled, "text/csv", "a;v\nx;10.000\ny;7,0").unwrap(), ["10000^^integer", "7^^integer"]);
    assert_eq!(values(number(), "text/csv", "v\n21,5\n").unwrap(), ["21.5^^decimal"]);
    assert_eq!(values(number(), "text/csv", "a,v\n\"x\n\"\"y\"\"\",1,\n").unwrap(), ["1^^decimal"]);
    assert_refused(values(json!({ "format": "decimal-comma" }), "text/csv", "v\n0.125\n"), &["0.125"]);
    assert_refused(values(json!({ "datatype": "xsd:datetime" }), "text/csv", "v\n1\n"), &["xsd:dateTime"]);
}

#[test]
fn a_malformed_line_of_a_stream_spoils_no_other() {
    let definition = SourceDefinition::from_json(r#"{"update":"INSERT DATA { <urn:s> <urn:p> ?v }"}"#).unwrap();
    let mapping = Mapping::new(&definition, &Config::default()).unwrap().unwrap();
    for text in ["{\"v\":1}\n{\"v\":NaN}\n{\"v\":\n{\"v\":2}\n", "v\n\"x\n\"y\n1\n2\n"] {
        let (document, mut causes) = (Document { bytes: text.as_bytes(), media_type: "", topic: None }, Vec::new());
        let records = mapping.read(document, &mut |_, error| {
            causes.push(error.to_string());
            Ok(())
        });
        assert_eq!(records.unwrap().values.iter().map(|it| it.text()).collect::<Vec<_>>(), ["1", "2"], "{text}");
        assert!(causes.len() == 2 && causes[0].contains("line 2") && causes[1].contains("line 3"), "{causes:?}");
    }
}

#[test]
fn a_long_document_keeps_its_order_and_the_numbers_of_its_rows() {
    let rows: String = (0..40_000).map(|number| format!("some padding;{number},5\n")).collect();
    let read = |end: &str| values(json!({ "datatype": "xsd:decimal" }), "text/csv", format!("Title\na;v\n{rows}{end}"));
    let right = (0..40_000).map(|number| format!("{number}.5^^decimal")).chain(["1.234^^decimal".into()]);
    assert!(read("x;1,234").unwrap().into_iter().eq(right));
    assert_refused(read("x;warm"), &["row 40001 (line 40003)"]);
}

#[test]
fn a_value_must_be_one_of_its_datatype() {
    for (datatype, value) in [
        ("byte", "300"),
        ("positiveInteger", "0"),
        ("integer", "1.5"),
        ("dateTimeStamp", "2024-03-01T12:00:00"),
        ("date", "2023-02-29"),
        ("boolean", "yes"),
        ("double", "inf"),
    ] {
        let field = json!({ "datatype": format!("xsd:{datatype}") });
        assert_refused(values(field, "", json!({ "v": value }).to_string()), &["row 1", value]);
    }
}

#[test]
fn csv_without_a_header_takes_the_names_of_the_source() {
    let source = json!({ "update": "INSERT DATA { [] <urn:p> ?b, ?a }", "columns": ["a", "b"] });
    for text in ["1,x", "a,b\n1,x\n", "1;x"] {
        assert_eq!(read(source.clone(), "", text).unwrap(), ["x", "1"], "{text}");
    }
}

#[test]
fn times_follow_their_format_and_zone() {
    for (field, value, right) in [
        (json!({ "format": "epoch-seconds" }), json!(1_700_000_000.25), "2023-11-14T22:13:20.25Z^^dateTime"),
        (json!({ "format": "epoch-milliseconds" }), json!("-1"), "1969-12-31T23:59:59.999Z^^dateTime"),
        (json!({ "format": "epoch-nanoseconds" }), json!(5), "1970-01-01T00:00:00.000000005Z^^dateTime"),
        (json!({ "format": "%d/%m/%Y %H:%M" }), json!("1/2/2024 7:05"), "2024-02-01T07:05:00^^dateTime"),
        (json!({ "format": "%d.%m.%y", "datatype": "xsd:date" }), json!("01.02.24"), "2024-02-01^^date"),
        (json!({ "timezone": "Europe/Rome" }), json!("2024-07-01 12:00:00"), "2024-07-01T12:00:00+02:00^^dateTime"),
        (json!({ "timezone": "-03:30" }), json!("2024-07-01"), "2024-07-01T00:00:00-03:30^^dateTime"),
        (json!({ "timezone": "Europe/Rome" }), json!("2024-07-01T12:00:00.50Z"), "2024-07-01T12:00:00.50Z^^dateTime"),
        (json!({ "timezone": "UTC" }), json!("2024-07-01T12:00+0100"), "2024-07-01T12:00:00+01:00^^dateTime"),
    ] {
        assert_eq!(values(field, "", json!({ "v": value }).to_string()).unwrap(), [right]);
    }
    for (field, value, cause) in [
        (json!({ "datatype": "xsd:dateTime" }), "01/02/2024", "\"format\""),
        (json!({ "datatype": "xsd:dateTime" }), "2024-02-30T00:00:00", "not a time"),
        (json!({ "format": "epoch-seconds" }), "1700000000000", "unit"),
        (json!({ "format": "%d/%m/%Y" }), "01/02/24", "%d/%m/%Y"),
        (json!({ "format": "dd/MM/yyyy" }), "01/02/2024", "epoch-seconds"),
    ] {
        assert_refused(values(field, "", json!({ "v": value }).to_string()), &[cause]);
    }
}

#[test]
fn no_damage_to_a_document_causes_a_panic() {
    let fields = json!({
        "s": { "iri": "urn:{a}" }, "n": { "datatype": "xsd:decimal" }, "t": { "timezone": "Europe/Rome" },
        "e": { "format": "epoch-seconds", "optional": true }, "q": { "from": "$['a']", "optional": true },
    });
    let source = json!({ "update": "INSERT DATA { ?s <urn:p> ?n, ?t, ?e, ?q }", "fields": fields });
    let (random, mut accepted) = (&mut fastrand::Rng::with_seed(16), 0);
    for text in
        ["a;n;t;e\r\nx;1.234,5e1;2024-03-31 02:30:00;1e3\n", r#"[{"a":"x","n":-1.5e2,"t":"2024-03-31T02:30","e":1.5}]"#]
    {
        for _ in 0..3000 {
            let mut damaged: Vec<_> = text.chars().collect();
            for _ in 0..random.u8(1..4) {
                let other = random.choice("\"\\,.;e-+09 \n\u{a0}é{[]}:Tu".chars().collect::<Vec<_>>()).unwrap();
                let place = random.usize(..damaged.len());
                drop(damaged.splice(place..place + random.usize(..2), [other]));
            }
            accepted += usize::from(read(source.clone(), "", String::from_iter(damaged)).is_ok());
        }
    }
    assert!((100..3000).contains(&accepted), "{accepted}");
}
