//! SPARQL-based constraints and components: <https://www.w3.org/TR/shacl/#sparql-constraints>.

use itertools::Itertools;

use super::Reader;
use crate::rdf::Term;
use crate::shapes::constraint::{Constraint, Test, ValueTest};
use crate::shapes::sparql::{Query, Role, Source};
use crate::shapes::vocabulary::{SH, sh};
use crate::shapes::{Shape, ShapesGraph};
use crate::{Error, Result};

/// A shape gets a constraint for each combination of its values for a component's parameters.
const MOST_COMBINATIONS: usize = 1024;

/// A constraint component that the shapes graph declares.
pub(super) struct Component {
    name: Term,
    /// The predicate of each, and whether it is optional.
    parameters: Vec<(Term, bool)>,
}

/// <https://www.w3.org/TR/shacl/#dfn-local-name>
fn local_name(iri: &Term) -> String {
    let iri = iri.text();
    let start = iri.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len();
    iri[start..].trim_start_matches(char::is_numeric).into()
}

impl Reader<'_> {
    /// SHACL's own components are built in, even where a graph includes their declarations.
    pub(super) fn components(&self) -> Result<Vec<Component>> {
        let mut components = Vec::new();
        for name in self.instances(&sh("ConstraintComponent"))?.into_iter().filter(|it| !it.text().starts_with(SH)) {
            let mut parameters = Vec::new();
            for parameter in self.all(&name, "parameter")? {
                let lacks_path = || Error::Invalid(format!("a parameter of {} has no sh:path", self.show(&name)));
                let predicate = self.iri("path", self.one(&parameter, "path")?.ok_or_else(lacks_path)?)?;
                parameters.push((predicate, self.is_set(&parameter, "optional")?));
            }
            if parameters.iter().any(|(_, is_optional)| !is_optional) {
                components.push(Component { name, parameters });
            }
        }
        Ok(components)
    }

    pub(super) fn sparql_constraints(&self, shape: &Shape) -> Result<Vec<Constraint>> {
        let mut constraints = Vec::new();
        for node in self.all(&shape.name, "sparql")? {
            if !self.is_set(&node, "deactivated")? {
                constraints.push(Constraint {
                    test: Test::Select(self.query(shape, &node, Role::Select, Vec::new())?),
                    component: sh("SPARQLConstraintComponent"),
                    messages: self.first_messages(&[&node, &shape.name])?,
                    source: Some(node),
                });
            }
        }
        for component in &self.components {
            constraints.append(&mut self.constraints_of(component, shape)?);
        }
        Ok(constraints)
    }

    /// <https://www.w3.org/TR/shacl/#constraint-components-validation>
    fn constraints_of(&self, component: &Component, shape: &Shape) -> Result<Vec<Constraint>> {
        let mut choices = Vec::new();
        for (predicate, is_optional) in &component.parameters {
            match self.objects(&shape.name, predicate)? {
                values if values.is_empty() && *is_optional => {}
                values if values.is_empty() => return Ok(Vec::new()),
                values => choices.push(values.into_iter().map(|value| (local_name(predicate), value)).collect_vec()),
            }
        }
        if choices.iter().map(Vec::len).fold(1, usize::saturating_mul) > MOST_COMBINATIONS {
            let name = self.show(&component.name);
            return Err(Error::Invalid(format!("the parameters of {name} have over {MOST_COMBINATIONS} combinations")));
        }
        let own =
            self.all(&component.name, if shape.path.is_some() { "propertyValidator" } else { "nodeValidator" })?;
        let mut validators = Vec::new();
        for validator in [own, self.all(&component.name, "validator")?].concat() {
            for (name, role) in [("select", Role::Select), ("ask", Role::Ask)] {
                validators.extend(self.one(&validator, name)?.map(|_| (validator.clone(), role)));
            }
        }
        let Some((validator, role)) = validators.first() else { return Ok(Vec::new()) };
        let messages = self.first_messages(&[&shape.name, validator, &component.name])?;
        let constraint = |parameters| {
            let query = self.query(shape, validator, *role, parameters)?;
            let test = if *role == Role::Ask { Test::Each(ValueTest::Ask(query)) } else { Test::Select(query) };
            Ok(Constraint { test, component: component.name.clone(), source: None, messages: messages.clone() })
        };
        choices.into_iter().multi_cartesian_product().map(constraint).collect()
    }

    pub(super) fn target_query(&self, shape: &Term, target: &Term) -> Result<Query> {
        Query::new(self.source(shape, target, Role::Target, Vec::new())?)
    }

    fn first_messages(&self, nodes: &[&Term]) -> Result<Vec<Term>> {
        let messages: Vec<_> = nodes.iter().map(|node| self.messages(node)).try_collect()?;
        Ok(messages.into_iter().find(|messages| !messages.is_empty()).unwrap_or_default())
    }

    fn query(&self, shape: &Shape, node: &Term, role: Role, parameters: Vec<(String, Term)>) -> Result<Box<Query>> {
        let path = shape.path.as_ref().map(|path| path.expression.to_string());
        Query::new(Source { path, ..self.source(&shape.name, node, role, parameters)? }).map(Box::new)
    }

    fn source(&self, shape: &Term, node: &Term, role: Role, mut constants: Vec<(String, Term)>) -> Result<Source<'_>> {
        let name = if role == Role::Ask { "ask" } else { "select" };
        let parameter = if role == Role::Target { "sh:target" } else { "sh:sparql" };
        let text = self.one(node, name)?.ok_or_else(|| Error::Invalid(format!("its {parameter} has no sh:{name}")))?;
        constants.push(("currentShape".into(), shape.clone()));
        Ok(Source {
            role,
            text: self.text(name, text)?,
            path: None,
            prefixes: self.prefixes(node)?,
            constants,
            shapes_graph: self.moment,
            settings: self.settings,
            budget: self.graph.budget,
        })
    }
}
