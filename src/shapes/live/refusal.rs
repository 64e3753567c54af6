//! What a client is told of a commit that shapes refuse: a sentence, and a report in JSON-LD.

use itertools::Itertools;
use oxigraph::model::vocab::rdfs;
use serde_json::{Map, Value, json};

use crate::rdf::{Kind, Term, split_direction};
use crate::shapes::Shapes;
use crate::shapes::report::{Triples, member};
use crate::shapes::vocabulary::{SH, TYPE, sh};
use crate::{Error, Refusal};

pub(super) const MOST_SHOWN: usize = 20;
/// With a few such values in each result, a reply still fits what clients read of an error.
const LONGEST_VALUE: usize = 2048;
const LONGEST_RESULTS: usize = 32 << 10;

/// `first` are some of the `count` new violations.
pub(super) fn of(name: &str, shapes: &Shapes, count: usize, mut first: Vec<Triples>) -> Error {
    let sentence = |triples: &Triples| {
        let sentence =
            member(triples, &Term::iri(rdfs::COMMENT.as_str())).or_else(|| member(triples, &sh("resultMessage")));
        sentence.map(|it| String::from(it.text())).unwrap_or_default()
    };
    first.sort_by_cached_key(sentence);
    let (start, shown) =
        (format!("the shapes \"{name}\" refuse this change"), first.first().map(sentence).unwrap_or_default());
    let more = if count > 1 { format!(" (the first of {count} new violations)") } else { String::new() };
    let results: Vec<_> = first.iter().map(node_objects).collect();

    // All of these come from the shapes, and none from the data.
    let without_data = first.iter().filter_map(|triples| {
        let [shape, component] = ["sourceShape", "sourceConstraintComponent"].map(|name| member(triples, &sh(name)));
        let path = shapes.find(shape?).and_then(|id| shapes.shapes[id].path.as_ref()).map(|path| &path.node);
        Some((shape?, component?, member(triples, &sh("resultSeverity"))?, path.filter(|it| it.kind() == Kind::Iri)))
    });
    let without_data: Vec<_> = without_data.unique().collect();
    let hint = without_data.first().map(|(_, component, _, path)| {
        format!(
            "it violates {}{}",
            shapes.show(component),
            path.map(|it| format!(" for {}", shapes.show(it))).unwrap_or_default()
        )
    });
    let bare = without_data.into_iter().map(|(shape, component, severity, path)| {
        let mut result = json!({ "@type": "sh:ValidationResult" });
        let members = [("sourceShape", shape), ("sourceConstraintComponent", component), ("resultSeverity", severity)];
        for (name, term) in members.into_iter().chain(path.map(|path| ("resultPath", path))) {
            result[name] = value(term);
        }
        result
    });
    let description = format!("{start}: {}; only who may read their graphs is told more", hint.unwrap_or_default());
    let without_data = Refusal { description, report: report(bare), without_data: None };
    Error::InvalidData(Box::new(Refusal {
        description: format!("{start}: {shown}{more}"),
        report: report(results),
        without_data: Some(without_data.into()),
    }))
}

fn report(results: impl IntoIterator<Item = Value>) -> Value {
    let mut bytes = 0;
    let results = results.into_iter().take_while(|result| {
        let before = bytes;
        bytes += result.to_string().len();
        before == 0 || bytes <= LONGEST_RESULTS
    });
    let results: Vec<_> = results.collect();
    json!({ "@context": { "@vocab": SH, "sh": SH }, "@type": "sh:ValidationReport", "conforms": false, "result": results })
}

/// A result, whose triples come first, with the nodes of its path beside it.
fn node_objects(triples: &Triples) -> Value {
    let mut nodes = indexmap::IndexMap::<&Term, Map<_, _>>::new();
    for [subject, predicate, object] in triples {
        let node =
            nodes.entry(subject).or_insert_with(|| Map::from_iter([("@id".into(), value(subject)["@id"].take())]));
        let (name, value) = match predicate.text() {
            _ if *predicate == *TYPE => ("@type".into(), "sh:ValidationResult".into()),
            iri => (iri.strip_prefix(SH).unwrap_or(&iri).to_owned(), value(object)),
        };
        match node.entry(name).or_insert(Value::Null) {
            none @ Value::Null => *none = value,
            Value::Array(values) => values.push(value),
            one => *one = json!([one.take(), value]),
        }
    }
    let mut nodes = nodes.into_values().map(Value::Object);
    let (mut result, path) = (nodes.next().unwrap_or_default(), nodes.collect::<Vec<_>>());
    if !path.is_empty() {
        result["@included"] = path.into();
    }
    result
}

/// JSON-LD has no triple terms, so one of those is given as text.
fn value(term: &Term) -> Value {
    let spelling = term.spelling();
    let text = &spelling.text()[..spelling.text().floor_char_boundary(LONGEST_VALUE)];
    match (term.kind(), spelling.language()) {
        (Kind::Iri, _) => json!({ "@id": text }),
        (Kind::Blank, _) => json!({ "@id": format!("_:{text}") }),
        (Kind::Typed(_), _) => json!({ "@value": text, "@type": spelling.datatype() }),
        (_, Some(language)) => json!({ "@value": text, "@language": split_direction(language).0 }),
        _ => text.into(),
    }
}
