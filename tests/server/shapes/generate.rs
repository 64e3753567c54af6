//! Random shapes and triples over a few terms, so that they meet often.

use fastrand::Rng;

pub const TYPE: &str = "rdf:type";
pub const SUBCLASS_OF: &str = "rdfs:subClassOf";
const PREDICATES: [&str; 3] = [":p", ":q", ":r"];
const NODES: [&str; 5] = [":a", ":b", ":c", ":d", ":e"];
const CLASSES: [&str; 3] = [":A", ":B", ":C"];
const LITERALS: [&str; 5] = ["1", "2", "3", "\"x\"@en", "\"y\"@en"];
/// Shapes may use each other within a stratum of this many, and negate those of lower strata.
pub const STRATUM: usize = 3;

pub type Triple = [String; 3];

pub enum Path {
    Predicate(&'static str),
    Inverse(Box<Self>),
    Sequence(Box<[Self; 2]>),
    Alternative(Box<[Self; 2]>),
    /// Whether it may be left out, and whether it may be repeated.
    Repeated(Box<Self>, bool, bool),
}

pub enum Constraint {
    Class(&'static str),
    Integer,
    Iri,
    AtLeast(u8),
    In([&'static str; 3]),
    HasValue(&'static str),
    MinCount(usize),
    MaxCount(usize),
    UniqueLang,
    Equals(&'static str),
    Disjoint(&'static str),
    LessThan(&'static str),
    /// With the predicates that it ignores.
    Closed([&'static str; 3]),
    Node(usize),
    Not(usize),
    And([usize; 2]),
    Or([usize; 2]),
    Xone([usize; 2]),
    /// With the least count, or else the greatest.
    Qualified(usize, bool, usize),
    /// The pattern of a SELECT.
    Select(String),
    /// The pattern of the ASK of a component.
    Ask(String),
}

pub enum Target {
    Node(&'static str),
    Class(&'static str),
    SubjectsOf(&'static str),
    ObjectsOf(&'static str),
    Select(String),
}

pub struct Shape {
    pub path: Option<Path>,
    pub targets: Vec<Target>,
    pub constraints: Vec<Constraint>,
    pub properties: Vec<usize>,
    pub is_warning: bool,
}

fn pick(random: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[random.usize(..choices.len())]
}

fn value(random: &mut Rng) -> &'static str {
    let choices = if random.u8(..3) == 0 { &LITERALS } else { &NODES };
    pick(random, choices)
}

pub fn triple(random: &mut Rng) -> Triple {
    match random.u8(..10) {
        0 => [pick(random, &CLASSES), SUBCLASS_OF, pick(random, &CLASSES)],
        1 | 2 => [pick(random, &NODES), TYPE, pick(random, &CLASSES)],
        _ => [pick(random, &NODES), pick(random, &PREDICATES), value(random)],
    }
    .map(String::from)
}

/// More values of one node than are read at once.
pub fn hub(random: &mut Rng) -> Vec<Triple> {
    let (node, predicate, is_inverse) = (pick(random, &NODES), pick(random, &PREDICATES), random.bool());
    let triple = |other| {
        if is_inverse { [other, predicate.into(), node.into()] } else { [node.into(), predicate.into(), other] }
    };
    (0..40).map(|number| triple(format!(":m{number}"))).collect()
}

fn path(random: &mut Rng, depth: u8) -> Path {
    let kind = if depth == 0 { 0 } else { random.u8(..8) };
    let mut part = || path(random, depth.saturating_sub(1));
    match kind {
        3 => Path::Inverse(part().into()),
        4 => Path::Sequence([part(), part()].into()),
        5 => Path::Alternative([part(), part()].into()),
        6 => Path::Repeated(part().into(), true, random.bool()),
        7 => Path::Repeated(part().into(), random.bool(), true),
        _ => Path::Predicate(pick(random, &PREDICATES)),
    }
}

impl Path {
    fn turtle(&self) -> String {
        match self {
            Self::Predicate(predicate) => (*predicate).into(),
            Self::Inverse(inner) => format!("[ sh:inversePath {} ]", inner.turtle()),
            Self::Sequence(parts) => format!("({} {})", parts[0].turtle(), parts[1].turtle()),
            Self::Alternative(parts) => format!("[ sh:alternativePath ({} {}) ]", parts[0].turtle(), parts[1].turtle()),
            Self::Repeated(inner, true, true) => format!("[ sh:zeroOrMorePath {} ]", inner.turtle()),
            Self::Repeated(inner, true, false) => format!("[ sh:zeroOrOnePath {} ]", inner.turtle()),
            Self::Repeated(inner, false, _) => format!("[ sh:oneOrMorePath {} ]", inner.turtle()),
        }
    }
}

/// `ends` are the variables to choose from, and begin with those that are bound.
fn pattern(random: &mut Rng, ends: &[&'static str], depth: u8) -> String {
    let kind = if depth == 0 { 0 } else { random.u8(..10) };
    let mut part = || pattern(random, ends, depth.saturating_sub(1));
    match kind {
        2 | 3 => format!("{} {}", part(), part()),
        4 => format!("{{ {} }} UNION {{ {} }}", part(), part()),
        5 => format!("{{ {} OPTIONAL {{ {} }} FILTER(!BOUND(?y)) }}", part(), part()),
        6 => format!("{{ {} FILTER NOT EXISTS {{ {} }} }}", part(), part()),
        7 => format!("{} FILTER EXISTS {{ {} }}", part(), part()),
        8 => format!("{} OPTIONAL {{ {} }}", part(), part()),
        _ => {
            let (one, other) = (pick(random, &PREDICATES), pick(random, &PREDICATES));
            let (subject, object) =
                (pick(random, ends), if random.u8(..6) == 0 { value(random) } else { pick(random, ends) });
            match random.u8(..12) {
                0 => format!("{subject} a/rdfs:subClassOf* {} .", pick(random, &CLASSES)),
                1 => format!("{subject} {one}+ {object} ."),
                2 => format!("{subject} (^{one}|{other})* {object} ."),
                3 => format!("{subject} ?any {object} ."),
                4 => format!("{subject} {one} [ {other} {object} ] ."),
                _ => format!("{subject} {one} {object} ."),
            }
        }
    }
}

fn constraint(random: &mut Rng, place: usize, has_path: bool, with_queries: bool) -> Option<Constraint> {
    let (lower, own) = (place / STRATUM * STRATUM, (place / STRATUM + 1) * STRATUM);
    let (predicate, count) = (pick(random, &PREDICATES), random.usize(..3));
    Some(match random.u8(..if with_queries { 34 } else { 24 }) {
        0 | 1 => Constraint::Class(pick(random, &CLASSES)),
        2 => Constraint::Integer,
        3 => Constraint::Iri,
        4 => Constraint::AtLeast(random.u8(1..4)),
        5 => Constraint::In([(); 3].map(|()| value(random))),
        6 => Constraint::HasValue(value(random)),
        7 | 8 if has_path => Constraint::MinCount(count),
        9 | 10 if has_path => Constraint::MaxCount(if count == 0 { 40 } else { count }),
        11 if has_path => Constraint::UniqueLang,
        12 => Constraint::Equals(predicate),
        13 => Constraint::Disjoint(predicate),
        14 if has_path => Constraint::LessThan(predicate),
        15 => Constraint::Closed([TYPE, predicate, pick(random, &PREDICATES)]),
        16 | 17 => Constraint::Node(random.usize(..own)),
        18 => Constraint::And([(); 2].map(|()| random.usize(..own))),
        19 => Constraint::Or([(); 2].map(|()| random.usize(..own))),
        20 if lower > 0 => Constraint::Not(random.usize(..lower)),
        21 if lower > 0 => Constraint::Xone([(); 2].map(|()| random.usize(..lower))),
        22 => Constraint::Qualified(random.usize(..own), true, count),
        23 if lower > 0 => Constraint::Qualified(random.usize(..lower), false, count),
        24..31 => Constraint::Select(pattern(random, &["$this", "$this", "?value", "?x", "?y"], 2)),
        31.. => Constraint::Ask(pattern(random, &["$this", "$value", "$value", "?x", "?y"], 2)),
        _ => return None,
    })
}

pub fn shapes(random: &mut Rng, with_queries: bool) -> Vec<Shape> {
    let (mut shapes, count) = (Vec::<Shape>::new(), STRATUM * random.usize(1..3));
    for place in 0..count {
        let path = (random.u8(..3) > 0).then(|| path(random, 2));
        let mut constraints = Vec::new();
        for _ in 0..random.u8(1..3) {
            let is_new = |new: &Constraint| {
                constraints.iter().all(|it| std::mem::discriminant(it) != std::mem::discriminant(new))
            };
            let next = constraint(random, place, path.is_some(), with_queries).filter(is_new);
            constraints.extend(next);
        }
        let properties = (0..place).filter(|&other| shapes[other].path.is_some() && random.u8(..3) == 0).collect();
        let targets = (0..random.usize(usize::from(place + 1 == count)..3)).map(|_| match random.u8(..6) {
            0 => Target::Node(value(random)),
            1 => Target::SubjectsOf(pick(random, &PREDICATES)),
            2 => Target::ObjectsOf(pick(random, &PREDICATES)),
            3 if with_queries => Target::Select(pattern(random, &["?this", "?this", "?x", "?y"], 2)),
            _ => Target::Class(pick(random, &CLASSES)),
        });
        shapes.push(Shape {
            path,
            targets: targets.collect(),
            constraints,
            properties,
            is_warning: random.u8(..6) == 0,
        });
    }
    shapes
}

/// Shape number n is `:Sn`, and its component with an ASK is `:Kn`.
pub fn turtle(shapes: &[Shape]) -> String {
    let mut text = String::new();
    for (place, shape) in shapes.iter().enumerate() {
        let mut parts = Vec::from_iter(shape.path.as_ref().map(|path| format!("sh:path {}", path.turtle())));
        parts.push(format!("sh:severity sh:{}", if shape.is_warning { "Warning" } else { "Violation" }));
        parts.extend(shape.properties.iter().map(|other| format!("sh:property :S{other}")));
        parts.extend(shape.targets.iter().map(|target| match target {
            Target::Node(node) => format!("sh:targetNode {node}"),
            Target::Class(class) => format!("sh:targetClass {class}"),
            Target::SubjectsOf(predicate) => format!("sh:targetSubjectsOf {predicate}"),
            Target::ObjectsOf(predicate) => format!("sh:targetObjectsOf {predicate}"),
            Target::Select(pattern) => format!("sh:target [ sh:select '''SELECT ?this {{ {pattern} }}''' ]"),
        }));
        parts.extend(shape.constraints.iter().map(|constraint| match constraint {
            Constraint::Class(class) => format!("sh:class {class}"),
            Constraint::Integer => "sh:datatype xsd:integer".into(),
            Constraint::Iri => "sh:nodeKind sh:IRI".into(),
            Constraint::AtLeast(least) => format!("sh:minInclusive {least}"),
            Constraint::In(values) => format!("sh:in ({})", values.join(" ")),
            Constraint::HasValue(value) => format!("sh:hasValue {value}"),
            Constraint::MinCount(count) => format!("sh:minCount {count}"),
            Constraint::MaxCount(count) => format!("sh:maxCount {count}"),
            Constraint::UniqueLang => "sh:uniqueLang true".into(),
            Constraint::Equals(other) => format!("sh:equals {other}"),
            Constraint::Disjoint(other) => format!("sh:disjoint {other}"),
            Constraint::LessThan(other) => format!("sh:lessThan {other}"),
            Constraint::Closed(ignored) => format!("sh:closed true ; sh:ignoredProperties ({})", ignored.join(" ")),
            Constraint::Node(other) => format!("sh:node :S{other}"),
            Constraint::Not(other) => format!("sh:not :S{other}"),
            Constraint::And([one, other]) => format!("sh:and (:S{one} :S{other})"),
            Constraint::Or([one, other]) => format!("sh:or (:S{one} :S{other})"),
            Constraint::Xone([one, other]) => format!("sh:xone (:S{one} :S{other})"),
            Constraint::Qualified(other, is_least, count) => {
                format!(
                    "sh:qualifiedValueShape :S{other} ; sh:qualified{}Count {count}",
                    if *is_least { "Min" } else { "Max" }
                )
            }
            Constraint::Select(pattern) => {
                format!("sh:sparql [ sh:select '''SELECT DISTINCT $this ?value {{ {pattern} }}''' ]")
            }
            Constraint::Ask(pattern) => {
                let validator = format!("sh:validator [ sh:ask '''ASK {{ {pattern} }}''' ]");
                text += &format!(
                    ":K{place} a sh:ConstraintComponent ; sh:parameter [ sh:path :k{place} ] ; {validator} .\n"
                );
                format!(":k{place} true")
            }
        }));
        text += &format!(":S{place} {} .\n", parts.join(" ; "));
    }
    text
}
