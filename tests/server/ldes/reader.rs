//! A client of both views that shares no code with the broker, and checks every page that it reads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::{Quad, Term};
use regex::Regex;
use reqwest::blocking::RequestBuilder;

use crate::harness::{Broker, Expect, Reply};

pub const FORMATS: [&str; 4] = ["application/trig", "text/turtle", "application/n-quads", "application/n-triples"];

static DATE_TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z$").unwrap());

/// A prefixed name in full.
pub fn iri(name: &str) -> String {
    let (prefix, local) = name.split_once(':').unwrap();
    let namespace = match prefix {
        "ldes" => "https://w3id.org/ldes#",
        "tree" => "https://w3id.org/tree#",
        "tw" => "https://w3id.org/triplewire#",
        "rdf" => "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
        "rs" => "http://www.w3.org/2001/sw/DataAccess/tests/result-set#",
        "prov" => "http://www.w3.org/ns/prov#",
        "dct" => "http://purl.org/dc/terms/",
        "dcat" => "http://www.w3.org/ns/dcat#",
        "foaf" => "http://xmlns.com/foaf/0.1/",
        "as" => "https://www.w3.org/ns/activitystreams#",
        _ => panic!("{name} has an unknown prefix"),
    };
    [namespace, local].concat()
}

/// An IRI, a literal's lexical form, or a blank node with its `_:`.
pub fn value(term: impl Into<Term>) -> String {
    match term.into() {
        Term::NamedNode(iri) => iri.into_string(),
        Term::Literal(literal) => literal.value().into(),
        blank => blank.to_string(),
    }
}

/// Quads, searched in all graphs as clients do.
#[derive(Clone, Default)]
pub struct Quads(pub Vec<Quad>);

impl Quads {
    #[track_caller]
    pub fn parse(text: &str, media_type: &str) -> Self {
        let parser = RdfParser::from_format(RdfFormat::from_media_type(media_type).unwrap());
        Self(parser.for_slice(text).map(|quad| quad.unwrap_or_else(|error| panic!("{error}: {text:.2000}"))).collect())
    }

    /// The subjects and objects of a predicate.
    pub fn pairs(&self, predicate: &str) -> Vec<(String, Term)> {
        let predicate = iri(predicate);
        let quads = self.0.iter().filter(|quad| quad.predicate.as_str() == predicate);
        quads.map(|quad| (value(quad.subject.clone()), quad.object.clone())).collect()
    }

    fn terms(&self, subject: &str, predicate: &str) -> Vec<Term> {
        self.pairs(predicate).into_iter().filter(|pair| pair.0 == subject).map(|pair| pair.1).collect()
    }

    pub fn all(&self, subject: &str, predicate: &str) -> Vec<String> {
        self.terms(subject, predicate).into_iter().map(value).collect()
    }

    #[track_caller]
    pub fn optional(&self, subject: &str, predicate: &str) -> Option<String> {
        let mut all = self.all(subject, predicate);
        assert!(all.len() <= 1, "{subject} has several {predicate}: {all:?}");
        all.pop()
    }

    #[track_caller]
    pub fn one(&self, subject: &str, predicate: &str) -> String {
        self.optional(subject, predicate).unwrap_or_else(|| panic!("{subject} has no {predicate}"))
    }

    /// The reified triples that a property leads to, in N-Triples without the dot.
    pub fn statements(&self, subject: &str, predicate: &str) -> Vec<String> {
        let parts = ["rdf:subject", "rdf:predicate", "rdf:object"];
        let show = |node: &String| parts.map(|part| self.terms(node, part)[0].to_string()).join(" ");
        self.all(subject, predicate).iter().map(show).collect()
    }
}

fn show(quad: &Quad) -> String {
    format!("{} {} {}", quad.subject, quad.predicate, quad.object)
}

pub fn triples_of(n_triples: &str) -> BTreeSet<String> {
    Quads::parse(n_triples, "application/n-triples").0.iter().map(show).collect()
}

pub fn get(broker: &Broker, url: &str) -> RequestBuilder {
    broker.get(&url[url.find("/subscriptions/").unwrap()..])
}

pub struct Page {
    pub url: String,
    pub reply: Reply,
    /// The first message of a log, or all of a plain page.
    pub description: Quads,
    pub members: Vec<Member>,
    is_log: bool,
}

#[derive(Clone)]
pub struct Member {
    pub iri: String,
    /// Its message, or all of a plain page.
    pub quads: Quads,
}

/// A time and a number. Every time in a view has as many digits, so they compare as text.
type Key = (String, i64);

impl Page {
    #[track_caller]
    pub fn fetch(broker: &Broker, url: &str, format: &str) -> Self {
        let reply = get(broker, url).header("accept", format).expect(200);
        let (content_type, is_log) = (reply.header("content-type"), !url.contains("/ldes1"));
        assert_eq!(content_type.split(';').next(), Some(format));
        assert_eq!(content_type.contains("; version=1.2-messages; profile=\"https://w3id.org/ldes/spec"), is_log);
        let messages = if is_log { split(&reply.body, format) } else { vec![Quads::parse(&reply.body, format)] };
        let stream = format!("{}#stream", url.split_inclusive('/').take(6).collect::<String>().trim_end_matches('/'));
        let mut members = Vec::new();
        for (index, quads) in messages.iter().enumerate() {
            let found = quads.pairs(if is_log { "ldes:member" } else { "tree:member" });
            assert!(!is_log || found.len() == index.min(1), "message {index} of {url} has the members {found:?}");
            assert!(found.iter().all(|pair| pair.0 == stream), "{found:?}");
            assert!(!is_log || quads.0.iter().any(|quad| value(quad.subject.clone()) == url) == (index == 0));
            members.extend(found.into_iter().map(|pair| Member { iri: value(pair.1), quads: quads.clone() }));
            for quad in &quads.0 {
                if let Term::Literal(it) = &quad.object {
                    assert!(!it.datatype().as_str().ends_with("#dateTime") || DATE_TIME.is_match(it.value()), "{it}");
                }
            }
        }
        let page = Self { url: url.into(), description: messages[0].clone(), reply, members, is_log };
        assert_eq!(page.is_immutable(), page.description.optional(url, "ldes:immutable").is_some(), "{url}");
        assert_eq!(page.is_immutable(), !page.reply.header("cache-control").contains("no-cache"), "{url}");
        // An index of 2.0 outlasts its first pages, and one of 1.0 goes with them.
        assert!(
            !is_log || !page.is_immutable() || page.links().is_empty(),
            "{url} is immutable, but loses its targets"
        );
        page
    }

    pub fn is_immutable(&self) -> bool {
        self.reply.header("cache-control").contains("immutable")
    }

    /// Each target, with its lower and its exclusive upper bound.
    pub fn links(&self) -> Vec<(String, [Option<Key>; 2])> {
        let about = &self.description;
        let relations = about.pairs(if self.is_log { "ldes:relation" } else { "tree:relation" });
        let mut links: Vec<(String, [Option<Key>; 2])> = Vec::new();
        for (subject, relation) in relations {
            assert_eq!(subject, self.url);
            let relation = value(relation);
            if self.is_log {
                let bound = |end| {
                    let time = about.optional(&relation, &format!("ldes:time{end}"))?;
                    Some((time, about.one(&relation, &format!("ldes:sequence{end}")).parse().unwrap()))
                };
                links.push((about.one(&relation, "ldes:page"), ["From", "Until"].map(bound)));
                continue;
            }
            assert_eq!(about.one(&relation, "tree:path"), iri("tw:timestamp"));
            let target = about.one(&relation, "tree:node");
            if links.last().is_none_or(|last| last.0 != target) {
                links.push((target, [None, None]));
            }
            let classes = ["tree:GreaterThanOrEqualToRelation", "tree:LessThanRelation"].map(iri);
            let end = classes.iter().position(|class| *class == about.one(&relation, "rdf:type")).unwrap();
            let bound = &mut links.last_mut().unwrap().1[end];
            *bound = bound.take().max(Some((about.one(&relation, "tree:value"), 0)));
        }
        links
    }
}

/// The messages of a log, each parsed on its own.
#[track_caller]
fn split(log: &str, format: &str) -> Vec<Quads> {
    let log = log.strip_prefix("VERSION \"1.2-messages\"\n").unwrap().strip_suffix("\nMESSAGE\n").unwrap();
    let prefixes: String = log.split_inclusive('\n').take_while(|line| line.starts_with("PREFIX ")).collect();
    let messages = log.split("\nMESSAGE\n").map(|message| Quads::parse(&format!("{prefixes}{message}\n"), format));
    messages.inspect(|message| assert!(!message.0.is_empty(), "an empty message")).collect()
}

impl Member {
    #[track_caller]
    pub fn one(&self, predicate: &str) -> String {
        self.quads.one(&self.iri, predicate)
    }

    pub fn is_a(&self, class: &str) -> bool {
        self.quads.all(&self.iri, "rdf:type").contains(&iri(class))
    }

    pub fn sequence(&self) -> usize {
        self.one("tw:sequence").parse().unwrap()
    }

    /// What a version asserts in its graph, and what it quotes.
    pub fn description(&self) -> Vec<String> {
        let own = self.quads.0.iter().filter(|quad| quad.graph_name.to_string() == format!("<{}>", self.iri));
        own.map(show).chain(self.quads.statements(&self.iri, "tw:quoted")).collect()
    }
}

/// A whole stream. No page was met twice, and the members are in strict order and within every bound above them.
pub struct Crawl {
    pub pages: Vec<Page>,
    pub members: Vec<Member>,
    format: &'static str,
}

impl Crawl {
    pub fn of(broker: &Broker, name: &str, view: &str) -> Self {
        Self::in_format(broker, name, view, FORMATS[0])
    }

    pub fn in_format(broker: &Broker, name: &str, view: &str, format: &'static str) -> Self {
        let root = Page::fetch(broker, &broker.url(&format!("/subscriptions/{name}/{view}")), format);
        assert!(!root.is_immutable());
        assert_eq!(
            root.description
                .pairs("rdf:type")
                .iter()
                .filter(|it| value(it.1.clone()) == iri("ldes:EventStream"))
                .count(),
            1
        );
        let mut crawl = Self { pages: vec![root], members: Vec::new(), format };
        let keys = crawl.visit(broker, 0);
        assert!(keys.is_sorted_by(|one, next| one < next), "{keys:?}");
        crawl
    }

    /// Returns the keys of the members that the page leads to, and then of its own.
    fn visit(&mut self, broker: &Broker, index: usize) -> Vec<Key> {
        let mut keys = Vec::new();
        for (target, [from, until]) in self.pages[index].links() {
            assert!(self.pages.iter().all(|page| page.url != target), "{target} is reached twice");
            let page = Page::fetch(broker, &target, self.format);
            assert!(self.pages[index].description.all(&target, "ldes:immutable").is_empty() || page.is_immutable());
            assert!(page.is_log || page.is_immutable(), "{target} is a second mutable page of 1.0");
            self.pages.push(page);
            for key in self.visit(broker, self.pages.len() - 1) {
                assert!(from.as_ref().is_none_or(|from| from.0 <= key.0 && from.1 <= key.1), "{key:?} in {target}");
                assert!(until.as_ref().is_none_or(|until| key.0 < until.0 && key < *until), "{key:?} in {target}");
                keys.push(key);
            }
        }
        keys.extend(self.pages[index].members.iter().map(|member| self.key(member)));
        self.members.extend(self.pages[index].members.iter().cloned());
        keys
    }

    fn key(&self, member: &Member) -> Key {
        let along = |path| {
            let predicate = self.about_stream(path);
            let about = member.quads.0.iter().filter(|quad| value(quad.subject.clone()) == member.iri);
            let found: Vec<_> = about.filter(|quad| quad.predicate.as_str() == predicate).collect();
            assert_eq!(found.len(), 1, "{predicate} of {}", member.iri);
            value(found[0].object.clone())
        };
        (
            along("ldes:timestampPath"),
            if self.pages[0].is_log { along("ldes:sequencePath").parse().unwrap() } else { 0 },
        )
    }

    #[track_caller]
    pub fn about_stream(&self, predicate: &str) -> String {
        self.pages[0].description.one(&format!("{}#stream", self.pages[0].url), predicate)
    }

    pub fn sequences(&self) -> Vec<usize> {
        self.members.iter().map(Member::sequence).collect()
    }

    pub fn fullest_page(&self) -> usize {
        self.pages.iter().map(|page| page.members.len()).max().unwrap()
    }

    /// The triples that the members add up to.
    pub fn state(&self) -> BTreeSet<String> {
        let (mut triples, mut entities) = (BTreeSet::new(), BTreeMap::new());
        for (index, member) in self.members.iter().enumerate() {
            if member.is_a("tw:Version") {
                assert_eq!(member.is_a("as:Delete"), member.description().is_empty());
                entities.insert(member.one("dct:isVersionOf"), member.description());
                continue;
            }
            assert_eq!(member.is_a("tw:Snapshot"), index == 0);
            for triple in member.quads.statements(&member.iri, "tw:removed") {
                assert!(triples.remove(&triple), "{triple} was never added");
            }
            triples.extend(member.quads.statements(&member.iri, "tw:added"));
        }
        triples.into_iter().chain(entities.into_values().flatten()).collect()
    }
}
