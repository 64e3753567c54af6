//! Expressions: <https://www.w3.org/TR/sparql11-query/#expressions>. `None` is an error.
//!
//! Whatever passes a term on is written out here, so that literals stay verbatim. Operators on values are spareval's.

use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term, Variable};
use spareval::QueryEvaluator;
use spargebra::algebra::{Expression, Function};
use sparopt::algebra::Expression as Scalar;

use super::calendar::comparable;
use super::solution::{Solution, triple_term};
use super::text::{MATCHES, matches};
use super::{Context, Judged};

pub type Operator = fn(Box<Scalar>, Box<Scalar>) -> Scalar;

/// Evaluates what `build` makes of one variable for each argument.
fn delegate(build: impl FnOnce(Vec<Scalar>) -> Scalar, arguments: Vec<Term>) -> Option<Term> {
    let variables: Vec<_> = (0..arguments.len()).map(|index| Variable::new_unchecked(index.to_string())).collect();
    let expression = build(variables.iter().cloned().map(Scalar::Variable).collect());
    QueryEvaluator::new().evaluate_expression(&expression, variables.iter().zip(arguments))
}

pub fn operate(operator: Operator, left: Option<Term>, right: Option<Term>) -> Option<Term> {
    delegate(|operands| operator(operands[0].clone().into(), operands[1].clone().into()), vec![left?, right?])
}

fn sign(operator: fn(Box<Scalar>) -> Scalar, operand: Option<Term>) -> Option<Term> {
    delegate(|operands| operator(operands[0].clone().into()), vec![operand?])
}

pub fn call(function: &Function, arguments: Vec<Term>) -> Option<Term> {
    match (function, arguments.as_slice()) {
        (Function::Str, [Term::Literal(literal)]) => Some(Literal::from(literal.value()).into()),
        (Function::Datatype, [Term::Literal(literal)]) => Some(literal.datatype().into()),
        (Function::Custom(name), [Term::Literal(text), Term::Literal(words)]) if name == MATCHES => {
            matches(text, words)
        }
        (Function::Triple, [_, _, _]) => triple_term(arguments.try_into().ok()?),
        (Function::Object, [Term::Triple(triple)]) => Some(triple.object.clone()),
        _ => delegate(|operands| Scalar::FunctionCall(function.clone(), operands), arguments),
    }
}

fn boolean(value: Option<bool>) -> Option<Term> {
    value.map(|value| Literal::from(value).into())
}

fn effective_boolean(term: Option<Term>) -> Option<bool> {
    let Term::Literal(literal) = term? else { return None };
    QueryEvaluator::new().evaluate_effective_boolean_value_expression(&literal.into(), [])
}

fn or(left: Option<bool>, right: Option<bool>) -> Option<bool> {
    if left == Some(true) || right == Some(true) { Some(true) } else { left.and(right) }
}

fn not(value: Option<bool>) -> Option<bool> {
    value.map(|value| !value)
}

/// Whether `<=` applies to the term. spareval would apply it to any term and itself.
fn has_value(term: &Term) -> bool {
    matches!(term, Term::Literal(literal) if literal.datatype().as_str().starts_with("http://www.w3.org/"))
}

/// An operand's value as it is compared with `other`. The case of a language tag does not count.
fn beside(other: &Expression, value: Term) -> Term {
    match value {
        Term::Literal(text)
            if matches!(other, Expression::FunctionCall(Function::Lang, _)) && text.datatype() == xsd::STRING =>
        {
            Literal::from(text.value().to_lowercase()).into()
        }
        _ => comparable(value),
    }
}

impl Context<'_> {
    pub fn truth(self, expression: &Expression, solution: &Solution) -> Judged<Option<bool>> {
        self.value(expression, solution).map(effective_boolean)
    }

    pub fn value(self, expression: &Expression, solution: &Solution) -> Judged<Option<Term>> {
        self.spend(1)?;
        let value = |expression: &Expression| self.value(expression, solution);
        let truth = |expression: &Expression| self.truth(expression, solution);
        let lookup = |name: &Variable| solution.get(name.as_str()).or_else(|| self.substituted.get(name.as_str()));
        let binary = |operator: Operator, left, right| Ok(operate(operator, value(left)?, value(right)?));
        let compared = |operand, other| Ok(value(operand)?.map(|value| beside(other, value)));
        let equal = |left, right| Ok(operate(Scalar::Equal, compared(left, right)?, compared(right, left)?));
        let ordering = |operator: Operator, left, right| {
            Ok(operate(operator, compared(left, right)?.filter(has_value), compared(right, left)?.filter(has_value)))
        };
        Ok(match expression {
            Expression::NamedNode(iri) => Some(iri.clone().into()),
            Expression::Literal(literal) => Some(literal.clone().into()),
            Expression::Variable(variable) => lookup(variable).cloned(),
            Expression::Bound(variable) => boolean(Some(lookup(variable).is_some())),
            Expression::Or(left, right) => boolean(or(truth(left)?, truth(right)?)),
            Expression::And(left, right) => boolean(not(or(not(truth(left)?), not(truth(right)?)))),
            Expression::Not(inner) => boolean(not(truth(inner)?)),
            Expression::SameTerm(left, right) => boolean(value(left)?.zip(value(right)?).map(|(a, b)| a == b)),
            Expression::Equal(left, right) => equal(left, right)?,
            Expression::Less(left, right) => ordering(Scalar::Less, left, right)?,
            Expression::LessOrEqual(left, right) => ordering(Scalar::LessOrEqual, left, right)?,
            Expression::Greater(left, right) => ordering(Scalar::Greater, left, right)?,
            Expression::GreaterOrEqual(left, right) => ordering(Scalar::GreaterOrEqual, left, right)?,
            Expression::Add(left, right) => binary(Scalar::Add, left, right)?,
            Expression::Subtract(left, right) => binary(Scalar::Subtract, left, right)?,
            Expression::Multiply(left, right) => binary(Scalar::Multiply, left, right)?,
            Expression::Divide(left, right) => binary(Scalar::Divide, left, right)?,
            Expression::UnaryPlus(inner) => sign(Scalar::UnaryPlus, value(inner)?),
            Expression::UnaryMinus(inner) => sign(Scalar::UnaryMinus, value(inner)?),
            Expression::In(needle, list) => boolean(
                list.iter()
                    .try_fold(Some(false), |found, member| Ok(or(found, effective_boolean(equal(needle, member)?))))?,
            ),
            Expression::If(condition, then, otherwise) => match truth(condition)? {
                Some(holds) => value(if holds { then } else { otherwise })?,
                None => None,
            },
            Expression::Coalesce(list) => {
                list.iter().map(value).collect::<Judged<Vec<_>>>()?.into_iter().flatten().next()
            }
            Expression::Exists(pattern) => {
                let substituted = &solution.merge(self.substituted).unwrap();
                boolean(Some(!Context { substituted, ..self }.evaluate(pattern)?.is_empty()))
            }
            Expression::FunctionCall(function, arguments) => {
                let arguments = arguments.iter().map(value).collect::<Judged<Option<_>>>()?;
                arguments.and_then(|arguments| call(function, arguments))
            }
        })
    }
}
