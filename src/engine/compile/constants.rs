//! Operands that make an operator an error for every row, such as `"2024-01-01"^^xsd:dateTime`, which has no time.

use std::time::Duration;

use spargebra::algebra::{Expression as Algebra, Function as Builtin};

use super::expression::constant;
use crate::engine::scalar::{Function, Value, Zone};
use crate::engine::{Budget, Work};
use crate::rdf::{Kind, Term, Xsd};
use crate::{Error, Result};

/// Refuses an order or a calculation between data and a constant that has no value.
pub(super) fn check_operands(expression: &Algebra) -> Result<()> {
    use Algebra::{Add, Divide, Greater, GreaterOrEqual, Less, LessOrEqual, Multiply, Subtract};
    let (Less(left, right)
    | LessOrEqual(left, right)
    | Greater(left, right)
    | GreaterOrEqual(left, right)
    | Add(left, right)
    | Subtract(left, right)
    | Multiply(left, right)
    | Divide(left, right)) = expression
    else {
        return Ok(());
    };
    for (operand, other) in [(left, right), (right, left)] {
        if let Some(datatype) = unmet_datatype(operand).filter(|_| constant(other).is_none()) {
            let operand = operand.to_string();
            return Err(Error::Invalid(format!(
                "{operand:.200} is not a valid <{datatype}>, so nothing can be compared or calculated with it; \
                 correct its text or its type"
            )));
        }
    }
    Ok(())
}

/// The datatype of an ill-typed literal, or of a cast that fails on its constant.
fn unmet_datatype(operand: &Algebra) -> Option<&str> {
    match operand {
        Algebra::Literal(literal) => Value::owned(literal.into()).is_ill_typed().then(|| literal.datatype().as_str()),
        Algebra::FunctionCall(cast @ Builtin::Custom(datatype), arguments) if arguments.len() == 1 => {
            let argument = constant(&arguments[0])?;
            let is_cast = Term::typed("", datatype.as_str()).kind() != Kind::Typed(Xsd::Other);
            let cast = is_cast.then(|| Function::compile(cast, &[None], None).ok())??;
            let budget = Budget::new(Work::Query, Duration::MAX, usize::MAX);
            matches!(cast.call(&[Value::of(&argument)], Zone::default(), &budget), Ok(None)).then(|| datatype.as_str())
        }
        _ => None,
    }
}
