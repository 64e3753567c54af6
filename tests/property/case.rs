//! One scenario, and its form as a text file with a setting or a step on each line.

use std::fmt;
use std::sync::LazyLock;

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::{GraphName, NamedNode, Quad};
use regex::{Captures, Regex};
use spargebra::algebra::GraphPattern;
use spargebra::{Query, SparqlParser, Update};

use crate::access::Access;

pub const NAMESPACE: &str = "urn:x:";
pub const TW: &str = "https://w3id.org/triplewire#";
const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

#[derive(Clone, Default)]
pub struct Case {
    pub union_default_graph: bool,
    pub compact_after: Option<usize>,
    pub inline_steps: Option<u64>,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    /// SPARQL or TriG without prefix declarations. The shrinker cuts it at spaces.
    pub text: String,
    /// The next step follows without waiting for the views. Written as a leading `&`.
    pub hurried: bool,
    /// Written as `as READ/WRITE` before the action, unless it is full.
    pub access: Access,
}

#[derive(Clone)]
pub enum Action {
    Subscribe(usize),
    Unsubscribe(usize),
    Update,
    /// An update request that must fail and leave no trace.
    Refused,
    Insert,
    /// Replaces one graph, or with `None` the dataset.
    Replace(Option<GraphName>),
}

impl Step {
    pub fn new(action: Action, text: &str) -> Self {
        Self {
            action,
            text: text.split_whitespace().collect::<Vec<_>>().join(" "),
            hurried: false,
            access: Access::full(),
        }
    }

    pub fn full_text(&self) -> String {
        format!("PREFIX : <{NAMESPACE}> PREFIX xsd: <{XSD}> PREFIX tw: <{TW}> {}", self.text)
    }

    /// spargebra reads neither DISTINCT nor a second argument in a custom aggregate, so the judge finds them in the name.
    fn for_the_judge(&self) -> (SparqlParser, String) {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"tw:(?:(percentile) \( (DISTINCT)? ?(\?\w+) , 0\.25|(median|stddev) \( (DISTINCT)? ?(\?\w+)) \)",
            )
            .unwrap()
        });
        let names =
            ["median", "percentile", "stddev"].map(|name| [format!("{TW}{name}-"), format!("{TW}{name}-DISTINCT")]);
        let names = names.into_iter().flatten().map(NamedNode::new_unchecked);
        let parser = names.fold(SparqlParser::new(), SparqlParser::with_custom_aggregate_function);
        (parser, CALL.replace_all(&self.full_text(), "tw:$1$4-$2$5 ( $3$6 )").into_owned())
    }

    pub fn query(&self) -> Result<Query, String> {
        let (parser, text) = self.for_the_judge();
        let mut query = parser.parse_query(&text).map_err(|error| error.to_string())?;
        // The columns of `SELECT *` come in order of first appearance.
        if let Query::Select { pattern: GraphPattern::Project { variables, .. }, .. } = &mut query
            && self.text.starts_with("SELECT *")
        {
            variables.sort_by_cached_key(|variable| {
                self.text.split(' ').position(|word| word.strip_prefix('?') == Some(variable.as_str()))
            });
        }
        Ok(query)
    }

    pub fn update(&self) -> Result<Update, String> {
        let (parser, text) = self.for_the_judge();
        parser.parse_update(&text).map_err(|error| error.to_string())
    }

    /// The quads of an `Insert` or a `Replace`. Blank nodes keep their labels.
    pub fn quads(&self) -> Result<Vec<Quad>, String> {
        let mut parser = RdfParser::from_format(RdfFormat::TriG);
        if let Action::Replace(Some(graph)) = &self.action {
            parser = parser.with_default_graph(graph.clone());
        }
        parser.for_slice(&self.full_text()).collect::<Result<_, _>>().map_err(|error| error.to_string())
    }

    pub fn check_syntax(&self) -> Result<(), String> {
        match self.action {
            Action::Subscribe(_) => self.query().map(drop),
            Action::Unsubscribe(_) => Ok(()),
            Action::Update | Action::Refused => self.update().map(drop),
            Action::Insert | Action::Replace(_) => self.quads().map(drop),
        }
    }

    fn parse(line: &str) -> Self {
        let (word, rest) = first_word(line);
        let (argument, after_argument) = first_word(rest);
        let (action, text) = match word {
            "&" => return Self { hurried: true, ..Self::parse(rest) },
            "as" => {
                let (read, write) = argument.split_once('/').unwrap();
                return Self { access: Access::new(read, write), ..Self::parse(after_argument) };
            }
            "subscribe" => (Action::Subscribe(argument.parse().unwrap()), after_argument),
            "unsubscribe" => (Action::Unsubscribe(argument.parse().unwrap()), ""),
            "update" => (Action::Update, rest),
            "refused" => (Action::Refused, rest),
            "insert" => (Action::Insert, rest),
            "replace" => (Action::Replace(replace_target(argument)), after_argument),
            _ => panic!("unknown step: {line}"),
        };
        Self::new(action, text)
    }
}

/// Reads `ALL`, `DEFAULT` or a prefixed name.
pub fn replace_target(word: &str) -> Option<GraphName> {
    match word {
        "ALL" => None,
        "DEFAULT" => Some(GraphName::DefaultGraph),
        name => Some(NamedNode::new(name.replacen(':', NAMESPACE, 1)).unwrap().into()),
    }
}

/// Turns N-Triples terms into the prefixed names and bare integers that mean the same.
pub fn abbreviate(text: &str) -> String {
    static SHORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r#""(\d+)"\^\^<{XSD}integer>|<{NAMESPACE}(\w+)>|<{XSD}(\w+)>"#)).unwrap());
    let shorten = |found: &Captures<'_>| match (found.get(1), found.get(2)) {
        (Some(digits), _) => digits.as_str().to_owned(),
        (_, Some(name)) => format!(":{}", name.as_str()),
        _ => format!("xsd:{}", &found[3]),
    };
    SHORT.replace_all(text, shorten).into_owned()
}

fn first_word(line: &str) -> (&str, &str) {
    line.split_once(' ').unwrap_or((line, ""))
}

impl Case {
    pub fn parse(text: &str) -> Self {
        let mut case = Self::default();
        for line in text.lines().map(str::trim) {
            match first_word(line) {
                ("" | "#", _) => {}
                ("union-default-graph", _) => case.union_default_graph = true,
                ("fold-after", number) => case.compact_after = Some(number.parse().unwrap()),
                ("inline-steps", number) => case.inline_steps = Some(number.parse().unwrap()),
                _ => case.steps.push(Step::parse(line)),
            }
        }
        case
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = match &self.action {
            Action::Subscribe(number) => format!("subscribe {number}"),
            Action::Unsubscribe(number) => format!("unsubscribe {number}"),
            Action::Update => "update".to_owned(),
            Action::Refused => "refused".to_owned(),
            Action::Insert => "insert".to_owned(),
            Action::Replace(None) => "replace ALL".to_owned(),
            Action::Replace(Some(GraphName::NamedNode(name))) => format!("replace {}", abbreviate(&name.to_string())),
            Action::Replace(Some(_)) => "replace DEFAULT".to_owned(),
        };
        let hurry = if self.hurried { "& " } else { "" };
        let caller = if self.access.is_full() { String::new() } else { format!("as {} ", self.access) };
        formatter.write_str(format!("{hurry}{caller}{head} {}", self.text).trim_end())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.union_default_graph {
            writeln!(formatter, "union-default-graph")?;
        }
        if let Some(changes) = self.compact_after {
            writeln!(formatter, "fold-after {changes}")?;
        }
        if let Some(steps) = self.inline_steps {
            writeln!(formatter, "inline-steps {steps}")?;
        }
        self.steps.iter().try_for_each(|step| writeln!(formatter, "{step}"))
    }
}
