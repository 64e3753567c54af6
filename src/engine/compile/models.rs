//! Calls of models. Whether a model exists is left to the moment of the evaluation.

use spargebra::algebra::Expression as Algebra;

use super::Compiler;
use super::expression::constant;
use crate::engine::expression::Expression;
use crate::engine::models::Call;
use crate::engine::plan::ExpressionId;
use crate::rdf::Kind;
use crate::sparql::fingerprint::placeholder_of;
use crate::{Error, Result};

const PREDICT: &str = "https://w3id.org/triplewire#predict";
const PROBABILITY: &str = "https://w3id.org/triplewire#probability";

pub(super) fn calls_a_model(function: &str) -> bool {
    [PREDICT, PROBABILITY].contains(&function)
}

impl Compiler<'_> {
    /// `compiled` has an entry for each of the arguments.
    pub(super) fn model_call(
        &mut self,
        function: &str,
        arguments: &[Algebra],
        compiled: &[ExpressionId],
    ) -> Result<Expression> {
        let gives_probability = function == PROBABILITY;
        let name = arguments.first().and_then(constant);
        let name = name.filter(|name| name.kind() == Kind::String && placeholder_of(name).is_none());
        let Some((name, features)) = name.zip(arguments.len().checked_sub(1 + usize::from(gives_probability))) else {
            let label = if gives_probability { ", a label" } else { "" };
            let usage = format!("<{function}> takes a model's name, written out as a string{label}, and its features");
            return Err(Error::Invalid(usage));
        };
        self.placeholders.is_personal.set(true);
        self.plan.calls.push(Call { model: name.text().into(), user: self.user.clone(), features, gives_probability });
        Ok(Expression::Predict(self.plan.calls.len() - 1, compiled[1..].into()))
    }
}
