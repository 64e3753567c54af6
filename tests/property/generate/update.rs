//! Changes to the store.

use super::writer::{PREDICATES, Scope, Word, Writer};
use crate::case::{Action, Step, replace_target};

/// Operations that fail: one when fetched, one once the earlier operations have run, and one when planned.
const FAILING: &[&str] = &[
    "LOAD <urn:x:absent>",
    "INSERT { :a :p ?a } WHERE { SERVICE <urn:x:absent> { ?a :p ?b } }",
    "INSERT { :a :p ?a } WHERE { BIND ( <urn:x:unknown> ( 1 ) AS ?a ) }",
];

impl Writer {
    pub fn first_data(&mut self) -> Step {
        Step::new(Action::Insert, &self.quads(20, 36, true))
    }

    pub fn change(&mut self) -> Step {
        self.fuel = self.fuel.min(3);
        self.least_keys = 1;
        let (action, text) = match self.roll(100) {
            0..66 => (Action::Update, self.operation()),
            66..80 => (Action::Update, self.operations(2)),
            80..84 => {
                let data = self.quads(1, 4, false);
                let [first, second] = self.pick(&[["INSERT", "DELETE"], ["DELETE", "INSERT"]]);
                (Action::Update, format!("{first} DATA {{ {data} }} ; {second} DATA {{ {data} }}"))
            }
            84..88 => (Action::Refused, format!("{} ; {}", self.operations(1), self.pick(FAILING))),
            88..93 => (Action::Insert, self.quads(1, 8, true)),
            93..98 => {
                let target = replace_target(self.graph_or_default());
                (Action::Replace(target), self.several(0, 14, " ", |writer| writer.data_triple(true)))
            }
            _ => (Action::Replace(None), self.quads(16, 36, true)),
        };
        Step::new(action, &text)
    }

    /// The judge cannot know the labels of blank nodes made earlier in the request, so their order must not matter.
    fn operations(&mut self, least: usize) -> String {
        self.may_order = false;
        self.several(least, 3, " ; ", Self::operation)
    }

    fn operation(&mut self) -> String {
        match self.roll(100) {
            0..20 => format!("INSERT DATA {{ {} }}", self.quads(1, 1, false)),
            20..50 => {
                self.labels += 1;
                format!("INSERT DATA {{ {} }}", self.quads(2, 6, true).replace("_:", &format!("_:n{}", self.labels)))
            }
            50..54 => format!("DELETE DATA {{ {} }}", self.quads(3, 12, false)),
            54..68 => {
                let predicate = self.pick(&[":p", ":q", ":v", "?p"]);
                let triple = match self.roll(5) {
                    0 | 1 => format!("{} {predicate} ?b .", self.node()),
                    2 | 3 => format!("?a {predicate} {} .", self.object(predicate)),
                    _ => format!("{} :p ?a . ?a {predicate} ?b .", self.node()),
                };
                format!("DELETE WHERE {{ {} }}", self.in_some_graph(triple, &["?g"]))
            }
            68..78 => {
                let (subject, predicate) = (self.node(), self.pick(PREDICATES));
                let (old, new) = (format!("{subject} {predicate} ?v"), self.object(predicate));
                let with = self.with();
                format!(
                    "{with} DELETE {{ {old} }} INSERT {{ {subject} {predicate} {new} }} WHERE {{ OPTIONAL {{ {old} }} }}"
                )
            }
            78..91 => self.modify(),
            91..94 => {
                let graph = format!("GRAPH {}", self.graph());
                let target = self.pick(&[&graph, &graph, &graph, &graph, "DEFAULT", "NAMED", "ALL"]);
                format!("{} {target}", self.pick(&["CLEAR SILENT", "DROP SILENT", "CLEAR", "DROP"]))
            }
            94 => format!("CREATE GRAPH {}", self.graph()),
            _ => {
                let verb = self.pick(&["ADD", "ADD", "COPY", "MOVE"]);
                format!("{verb} {} TO {}", self.graph_or_default(), self.graph_or_default())
            }
        }
    }

    fn modify(&mut self) -> String {
        let mut scope = Scope::new();
        let pattern = self.whole_group(&mut scope);
        let mut clause = |keyword: &str, blanks: bool| {
            let quads = self.several(1, 2, " ", |writer| {
                let triple = writer.template_triple(&scope, blanks);
                writer.in_some_graph(triple, if scope.contains(&"?g") { &["?g"] } else { &[] })
            });
            format!("{keyword} {{ {quads} }}")
        };
        let clauses = [clause("DELETE", false), clause("INSERT", true)];
        let (from, to) = self.pick(&[(0, 1), (1, 2), (0, 2), (0, 2)]);
        let using = if self.chance(20) { self.dataset("USING") } else { String::new() };
        format!("{} {} {using} WHERE {pattern}", self.with(), clauses[from..to].join(" "))
    }

    fn with(&mut self) -> String {
        if self.chance(25) { format!("WITH {}", self.graph()) } else { String::new() }
    }

    fn graph_or_default(&mut self) -> Word {
        if self.chance(35) { "DEFAULT" } else { self.graph() }
    }

    fn in_some_graph(&mut self, triples: String, variables: &[Word]) -> String {
        match self.roll(10) {
            0..6 => triples,
            6 | 7 if !variables.is_empty() => format!("GRAPH {} {{ {triples} }}", self.pick(variables)),
            _ => format!("GRAPH {} {{ {triples} }}", self.graph()),
        }
    }

    /// Text that is both TriG and SPARQL. Some triples are in two graphs.
    fn quads(&mut self, least: usize, most: usize, blanks: bool) -> String {
        self.several(least, most, " ", |writer| {
            let triple = writer.data_triple(blanks);
            let copy = if writer.chance(20) { writer.in_some_graph(triple.clone(), &[]) } else { String::new() };
            format!("{} {copy}", writer.in_some_graph(triple, &[]))
        })
    }

    fn data_triple(&mut self, blanks: bool) -> String {
        let predicate = self.pick(PREDICATES);
        let (subject, object) = (self.node(), self.object(predicate));
        if self.has_triple_terms() && self.chance(30) {
            return self.quoting([subject, predicate, object], blanks);
        }
        let blank = self.pick(&["_:k", "_:k", "_:l"]);
        match self.roll(30) {
            0 if blanks => format!("{subject} :p {blank} . {blank} {predicate} {object} ."),
            1 if blanks => format!("{blank} :q {} .", self.pick(&["_:k", "_:l", subject])),
            _ => format!("{subject} {predicate} {object} ."),
        }
    }
}
