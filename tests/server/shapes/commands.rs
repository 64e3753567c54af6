//! `triplewire validate`, `triplewire shapes`, and shapes in `triplewire apply`.

use tempfile::TempDir;

use super::{PREFIXES, TEMPERATURES, report, update};
use crate::commands_harness::{Run, as_on_windows, command, save};
use crate::harness::{Broker, Expect, gzip, triplewire};

#[test]
fn validate_prints_a_line_for_each_result_and_fails_only_for_violations() {
    let folder = TempDir::new().unwrap();
    let file = |name, text: &str| save(folder.path(), name, as_on_windows(&[PREFIXES, text].concat()));
    let labels = ":L sh:targetSubjectsOf :temp ; sh:path rdfs:label ; sh:minCount 1 ; sh:severity sh:Warning ; sh:message 'Name it' .";
    let (shapes, mild) = (file("shapes.ttl", TEMPERATURES), file("labels.ttl", labels));
    let one = file("one.ttl", ":a :temp 1 .");
    let other = save(folder.path(), "other.nq.gz", gzip("<urn:a> <urn:temp> \"x\\u001b\" <urn:g> ."));
    let validate = |arguments: &[&str]| triplewire().arg("validate").args(arguments).finish("");

    let done = validate(&["--shapes", &shapes, "--shapes", &mild, &one, &other]);
    let lines = [
        r#"violation: :a has "x\u001B" for :temp, which is not a valid xsd:integer"#,
        "violation: :a has more than 1 value for :temp",
        "warning: :a has no value for rdfs:label: Name it",
        "2 violations, 1 warning",
    ];
    assert_eq!((done.code, done.output.lines().collect()), (1, lines.to_vec()));
    assert_eq!(validate(&["--shapes", &mild, &one]).code, 0);
    assert_eq!(validate(&[&shapes, &one]).output, "the data conforms\n");
    for (arguments, cause) in [(&[&*one][..], "--shapes"), (&["-s", &shapes, "missing.ttl"], "missing.ttl")] {
        triplewire().arg("validate").args(arguments).fails(2, cause);
    }
}

#[test]
fn commands_put_report_and_apply_shapes() {
    let (broker, folder) = (Broker::in_memory(&[]), TempDir::new().unwrap());
    let shapes = save(folder.path(), "shapes.ttl", [PREFIXES, TEMPERATURES].concat());
    command(&broker, &["shapes", "put", "guard", &shapes, "--graph", "default"]).prints();
    command(&broker, &["update", "INSERT DATA { <urn:a> <urn:temp> 1, 2 }"]).fails(1, "more than 1 value");
    assert!(command(&broker, &["shapes", "list"]).prints().contains("refuse"));

    let file = save(folder.path(), "all.toml", "[subscriptions]\n[shapes.t]\nfile = 'shapes.ttl'\nmode = 'report'");
    let apply = || command(&broker, &["apply", "--prune", &file]).prints();
    assert_eq!(apply(), "created shape t\ndeleted shape guard\n2 applied, 0 unchanged\n");
    assert_eq!(apply(), "nothing to change; 1 unchanged\n");
    update(&broker, "INSERT DATA { :a :temp 1, 2 }").expect(200);
    assert!(command(&broker, &["shapes", "report", "t"]).prints().contains("MaxCountConstraintComponent"));
    save(folder.path(), "shapes.ttl", [PREFIXES, &TEMPERATURES.replace("maxCount 1", "maxCount 2")].concat());
    assert!(apply().starts_with("changed shape t\n  shapes: "));
    assert_eq!(report(&broker, "t"), [""; 0]);
}
