//! What is well-formed but most likely a slip, after which shapes would check less than their author thinks.

use itertools::Itertools;

use super::Reader;
use crate::Result;
use crate::rdf::Term;
use crate::shapes::vocabulary::SH;
use crate::shapes::{Shape, ShapesGraph};

const MOST_WARNINGS: usize = 20;

/// The properties of SHACL and of its advanced features.
const PROPERTIES: &str = "alternativePath and annotationProperty annotationValue annotationVarName ask class closed \
    condition conforms construct datatype deactivated declare defaultValue description detail disjoint entailment equals \
    expression filterShape flags focusNode group hasValue ignoredProperties in intersection inversePath js labelTemplate \
    languageIn lessThan lessThanOrEquals maxCount maxExclusive maxInclusive maxLength message minCount minExclusive \
    minInclusive minLength name namespace node nodeKind nodeValidator nodes not object oneOrMorePath optional or order \
    parameter path pattern predicate prefix prefixes property propertyValidator qualifiedMaxCount qualifiedMinCount \
    qualifiedValueShape qualifiedValueShapesDisjoint result resultAnnotation resultMessage resultPath resultSeverity \
    returnType rule select severity shapesGraph shapesGraphWellFormed sourceConstraint sourceConstraintComponent \
    sourceShape sparql subject suggestedShapesGraph target targetClass targetNode targetObjectsOf targetSubjectsOf union \
    uniqueLang update validator value values xone zeroOrMorePath zeroOrOnePath";

/// Whether the term is in SHACL's namespace, and yet none of these.
fn is_misspelt(term: &Term, names: &str) -> bool {
    term.text().strip_prefix(SH).is_some_and(|name| !names.split(' ').contains(&name))
}

impl Reader<'_> {
    pub(super) fn warnings(&self, shapes: &[Shape]) -> Result<Vec<String>> {
        let predicates = self.moment.snapshot.predicates().map(Term::lent).filter(|it| is_misspelt(it, PROPERTIES));
        let mut warnings =
            predicates.map(|it| format!("SHACL has no {}, so it is ignored", self.show(&it))).collect_vec();
        for Shape { name, severity, .. } in shapes {
            if !self.graph.has([Some(name.id()), None, None])? {
                warnings
                    .push(format!("the shape {} is not defined, so every node conforms to it", self.identify(name)));
            }
            if is_misspelt(severity, "Violation Warning Info") {
                warnings.push(format!("SHACL has no severity {}, so it counts as a violation", self.show(severity)));
            }
        }
        Ok(warnings.into_iter().sorted().dedup().take(MOST_WARNINGS).collect())
    }
}
