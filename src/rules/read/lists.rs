//! The rules of OWL 2 RL whose form depends on the data: one for each list, and those on a cardinality of one.

use itertools::Itertools;

use super::Compiler;
use super::graph::{Graph, invalid, term};
use crate::flow::{Flow, Halt};
use crate::rdf::Term;
use crate::rules::RuleSet;
use crate::rules::atom::Argument::{self, Constant, Variable};
use crate::rules::atom::{Atom, Pattern};
use crate::rules::rule::{Origin, Rule};
use crate::rules::sets::{OWL, RDF, RDFS, WELL_KNOWN};
use crate::shapes::syntax::ShapesGraph;

/// The most members of a list that a rule is made from.
const LONGEST_LIST: usize = 10_000;
/// The most patterns that a list may give the body of a rule.
const MOST_PATTERNS: usize = 256;
const AXIOMS: [&str; 5] = ["intersectionOf", "unionOf", "oneOf", "propertyChainAxiom", "hasKey"];

/// OWL asks for an `xsd:nonNegativeInteger`, but Turtle's `1` means the same.
const ONES: [&str; 2] = ["1", "\"1\"^^xsd:nonNegativeInteger"];
const CARDINALITIES: [(&str, &str); 3] = [
    ("cls-maxc2", "?x owl:maxCardinality ONE"),
    ("cls-maxqc3", "?x owl:maxQualifiedCardinality ONE ; owl:onClass ?c . ?y a ?c . ?z a ?c"),
    ("cls-maxqc4", "?x owl:maxQualifiedCardinality ONE ; owl:onClass owl:Thing"),
];

/// Name, head and body.
type Made = (&'static str, Vec<Pattern>, Vec<Atom>);

impl Compiler<'_> {
    pub(super) fn lists(&mut self, set: &RuleSet, graph: &Graph<'_>) -> Flow {
        for axiom in AXIOMS {
            for [subject, _, head] in graph.triples([None, Some(&term(OWL, axiom)), None])? {
                let outcome = graph.cells(&head).and_then(|cells| {
                    let faulty = || invalid(format!("its list is ill-formed, or has more than {LONGEST_LIST} members"));
                    let cells = cells.filter(|cells| cells.len() <= LONGEST_LIST).ok_or_else(faulty)?;
                    let members: Vec<_> = cells.into_iter().map(|[_, member]| member).collect();
                    let content = format!("{axiom} {subject} {}", members.iter().join(" "));
                    rules(axiom, &subject, &members)?.into_iter().try_for_each(|(name, head, body)| {
                        let origin = if body.is_empty() { Origin::Schema } else { Origin::Instance };
                        self.add(set, &format!("{name} {content}"), |_| {
                            Ok(Rule::of_atoms(set, name, origin, head, body))
                        })
                    })
                });
                self.skip_if_faulty(set, &format!("owl:{axiom} of {subject}"), outcome)?;
            }
        }
        // Most ontologies have no cardinalities, and then no commit pays for these.
        let is_used = |name| graph.triples([None, Some(&term(OWL, name)), None]).map(|found| !found.is_empty());
        if is_used("maxCardinality")? || is_used("maxQualifiedCardinality")? {
            for ((name, restriction), one) in CARDINALITIES.into_iter().cartesian_product(ONES) {
                let (restriction, values) =
                    (restriction.replace("ONE", one), "?x owl:onProperty ?p . ?u a ?x ; ?p ?y, ?z");
                let text = format!(
                    "CONSTRUCT {{ ?y owl:sameAs ?z }} WHERE {{ {restriction} . {values} FILTER(!sameTerm(?y, ?z)) }}"
                );
                self.query(set, name, Origin::Instance, &text, &WELL_KNOWN)?;
            }
        }
        Ok(())
    }
}

/// What cls-int2 and cls-uni give follows from scm-int and scm-uni.
fn rules(axiom: &str, subject: &Term, members: &[Term]) -> Result<Vec<Made>, Halt> {
    if members.is_empty() {
        return Ok(Vec::new());
    }
    if members.len() > MOST_PATTERNS && !matches!(axiom, "unionOf" | "oneOf") {
        return Err(invalid(format!("its list has more than {MOST_PATTERNS} members")));
    }
    let [is_a, subclass_of, same_as] =
        [(RDF, "type"), (RDFS, "subClassOf"), (OWL, "sameAs")].map(|it| Constant(term(it.0, it.1)));
    let subject = || Constant(subject.clone());
    let each = |pattern: &dyn Fn(usize, Argument) -> Pattern| -> Vec<_> {
        members.iter().enumerate().map(|(place, member)| pattern(place, Constant(member.clone()))).collect()
    };
    let atoms = |patterns: Vec<Pattern>| patterns.into_iter().map(Atom::Triple).collect::<Vec<_>>();
    Ok(match axiom {
        "intersectionOf" => {
            let body = atoms(each(&|_, class| [Variable(0), is_a.clone(), class]));
            let parts = each(&|_, class| [subject(), subclass_of.clone(), class]);
            vec![("cls-int1", vec![[Variable(0), is_a, subject()]], body), ("scm-int", parts, Vec::new())]
        }
        "unionOf" => vec![("scm-uni", each(&|_, class| [class, subclass_of.clone(), subject()]), Vec::new())],
        "oneOf" => vec![("cls-oo", each(&|_, member| [member, is_a.clone(), subject()]), Vec::new())],
        "propertyChainAxiom" => {
            let chain = atoms(each(&|place, property| [Variable(place), property, Variable(place + 1)]));
            vec![("prp-spo2", vec![[Variable(0), subject(), Variable(members.len())]], chain)]
        }
        _ => {
            let mut body = vec![Atom::Differ([Variable(0), Variable(1)])];
            for node in [0, 1] {
                body.push(Atom::Triple([Variable(node), is_a.clone(), subject()]));
                body.extend(atoms(each(&|place, property| [Variable(node), property, Variable(2 + place)])));
            }
            vec![("prp-key", vec![[Variable(0), same_as, Variable(1)]], body)]
        }
    })
}
