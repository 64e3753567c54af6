//! The parameters of SHACL Core: <https://www.w3.org/TR/shacl/#core-components>.

use spargebra::algebra::Function as Builtin;

use super::Reader;
use crate::engine::scalar::{Comparison, Function};
use crate::rdf::{Kind, Term};
use crate::shapes::constraint::{Bound, Constraint, Pairing, Qualifier, SetTest, Terms, Test, ValueTest};
use crate::shapes::graph::{BACKWARD, held};
use crate::shapes::vocabulary::{SH, sh};
use crate::shapes::{Shape, ShapeId, ShapesGraph};
use crate::{Error, Result};

/// These have no meaning without a path, so a shape that has them has most likely lost its `sh:path`.
const NEED_A_PATH: [&str; 5] = ["minCount", "maxCount", "lessThan", "lessThanOrEquals", "uniqueLang"];

impl Reader<'_> {
    pub(super) fn core_constraints(&mut self, shape: &Shape) -> Result<Vec<Constraint>> {
        let mut parameters = Vec::new();
        self.graph.triples([Some(shape.name.id()), None, None], &mut |[_, predicate, value]| {
            parameters.extend(held(predicate).text().strip_prefix(SH).map(|name| (name.to_owned(), held(value))));
            Ok(())
        })?;
        parameters.sort_by_cached_key(|(name, value)| (name.clone(), value.spelling()));
        let (messages, mut constraints) = (self.messages(&shape.name)?, Vec::new());
        for (name, value) in parameters {
            if shape.path.is_none() && NEED_A_PATH.contains(&name.as_str()) {
                return Err(Error::Invalid(format!("sh:{name} needs a sh:path")));
            }
            let test = match self.value_test(&shape.name, &name, &value)? {
                Some(test) => Some(Test::Each(test)),
                None => self.set_test(&shape.name, &name, value)?.map(Test::All),
            };
            if let Some(test) = test {
                let component = sh(&format!("{}{}ConstraintComponent", name[..1].to_uppercase(), &name[1..]));
                constraints.push(Constraint { test, component, source: None, messages: messages.clone() });
            }
        }
        Ok(constraints)
    }

    pub(super) fn messages(&self, node: &Term) -> Result<Vec<Term>> {
        self.all(node, "message")?.into_iter().map(|message| self.literal("message", message)).collect()
    }

    fn value_test(&mut self, shape: &Term, name: &str, value: &Term) -> Result<Option<ValueTest>> {
        let range = |comparison| self.literal(name, value.clone()).map(|bound| ValueTest::Range(comparison, bound));
        Ok(Some(match name {
            "class" => ValueTest::Class(self.node(name, value.clone())?),
            "datatype" => ValueTest::Datatype(self.iri(name, value.clone())?),
            "nodeKind" => ValueTest::NodeKind(match value.text().strip_prefix(SH) {
                Some(
                    kinds
                    @ ("IRI" | "BlankNode" | "Literal" | "BlankNodeOrIRI" | "BlankNodeOrLiteral" | "IRIOrLiteral"),
                ) => ["IRI", "BlankNode", "Literal"].map(|kind| kinds.contains(kind)),
                _ => return Err(self.misfit(name, "a kind such as sh:IRI or sh:BlankNodeOrLiteral", value)),
            }),
            "minExclusive" => range(Comparison::Greater)?,
            "minInclusive" => range(Comparison::GreaterOrEqual)?,
            "maxExclusive" => range(Comparison::Less)?,
            "maxInclusive" => range(Comparison::LessOrEqual)?,
            "minLength" => ValueTest::MinLength(self.count(name, value)?),
            "maxLength" => ValueTest::MaxLength(self.count(name, value)?),
            "pattern" => {
                let flags = self.one(shape, "flags")?.map(|flags| self.text("flags", flags)).transpose()?;
                let [pattern, flags] =
                    [self.text(name, value.clone())?, flags.unwrap_or_default()].map(|it| Term::string(&it));
                let regex = Function::compile(&Builtin::Regex, &[None, Some(&pattern), Some(&flags)], None)?;
                ValueTest::Pattern(regex, [pattern, flags])
            }
            "languageIn" => {
                let ranges =
                    self.list(name, value)?.into_iter().map(|range| Ok(self.text(name, range)?.to_lowercase()));
                ValueTest::LanguageIn(ranges.collect::<Result<_>>()?)
            }
            "in" => ValueTest::In(self.list(name, value)?.into_iter().collect()),
            "closed" if self.is_set(shape, name)? => ValueTest::Closed(self.allowed_predicates(shape)?),
            "not" => ValueTest::Not(self.id(value)?),
            "node" => ValueTest::Node(self.id(value)?),
            "and" => ValueTest::And(self.ids(self.list(name, value)?)?),
            "or" => ValueTest::Or(self.ids(self.list(name, value)?)?),
            "xone" => ValueTest::ExactlyOne(self.ids(self.list(name, value)?)?),
            _ => return Ok(None),
        }))
    }

    fn set_test(&mut self, shape: &Term, name: &str, value: Term) -> Result<Option<SetTest>> {
        let pair = |pairing| self.iri(name, value.clone()).map(|predicate| SetTest::Pair(pairing, predicate));
        Ok(Some(match name {
            "minCount" => SetTest::Count(Bound::Min(self.count(name, &value)?)),
            "maxCount" => SetTest::Count(Bound::Max(self.count(name, &value)?)),
            "uniqueLang" if self.is_set(shape, name)? => SetTest::UniqueLanguage,
            "equals" => pair(Pairing::Equal)?,
            "disjoint" => pair(Pairing::Disjoint)?,
            "lessThan" => pair(Pairing::Ordered(Comparison::Less))?,
            "lessThanOrEquals" => pair(Pairing::Ordered(Comparison::LessOrEqual))?,
            "hasValue" => SetTest::HasValue(value),
            "qualifiedMinCount" | "qualifiedMaxCount" => {
                let Some(qualifier) = self.qualifier(shape)? else { return Ok(None) };
                let bound = if name == "qualifiedMinCount" { Bound::Min } else { Bound::Max };
                SetTest::Qualified(qualifier, bound(self.count(name, &value)?))
            }
            "js" | "expression" => return Err(Error::Invalid(format!("sh:{name} is not supported; use sh:sparql"))),
            _ => return Ok(None),
        }))
    }

    fn ids(&mut self, names: Vec<Term>) -> Result<Vec<ShapeId>> {
        names.iter().map(|name| self.id(name)).collect()
    }

    fn allowed_predicates(&self, shape: &Term) -> Result<Terms> {
        let mut allowed = Terms::default();
        for list in self.all(shape, "ignoredProperties")? {
            allowed.extend(self.list("ignoredProperties", &list)?);
        }
        for property in self.all(shape, "property")? {
            allowed.extend(self.one(&property, "path")?.filter(|path| path.kind() == Kind::Iri));
        }
        Ok(allowed)
    }

    /// <https://www.w3.org/TR/shacl/#dfn-sibling-shapes>
    fn qualifier(&mut self, shape: &Term) -> Result<Option<Qualifier>> {
        let Some(own) = self.one(shape, "qualifiedValueShape")? else { return Ok(None) };
        let mut siblings = Vec::new();
        if self.is_set(shape, "qualifiedValueShapesDisjoint")? {
            for parent in self.related(shape, &sh("property"), BACKWARD)? {
                for property in self.all(&parent, "property")? {
                    siblings.extend(self.all(&property, "qualifiedValueShape")?.into_iter().filter(|it| *it != own));
                }
            }
        }
        Ok(Some(Qualifier { shape: self.id(&own)?, siblings: self.ids(siblings)? }))
    }
}
