//! Numbers the copies of each row, so that each draws its own random values and keeps them while that many copies remain.

use foldhash::HashMap;

use super::{Output, Stage};
use crate::engine::context::Context;
use crate::engine::row::{Changes, Emit, Row, bind, project, spread};
use crate::engine::scalar::Value;
use crate::flow::Flow;
use crate::rdf::Tuple;

/// How many copies each row has.
pub(super) type Copies = HashMap<Tuple, i64>;

/// The stage's last column is the number.
fn numbered(stage: &Stage, row: &Row, number: i64) -> Tuple {
    let mut values = project(row, &stage.columns);
    values.last_mut().into_iter().for_each(|last| *last = Some(Value::Integer(number.into()).into_term()));
    values
}

pub(super) fn apply(
    stage: &Stage,
    copies: &mut Copies,
    context: &Context<'_>,
    rows: Changes,
    output: Output<'_>,
) -> Flow {
    for (row, weight) in rows.0 {
        let before = copies.remove(&row).unwrap_or(0);
        let after = before + weight;
        for number in before.min(after)..before.max(after) {
            context.budget.step()?;
            output(numbered(stage, &row, number), weight.signum());
        }
        copies.extend((after > 0).then_some((row, after)));
    }
    Ok(())
}

pub(super) fn run(stage: &Stage, context: &Context<'_>, seed: &mut Row, emit: Emit<'_>) -> Flow {
    let (mut copies, mut output) = (Copies::default(), Tuple::from(&*seed));
    context.stream(stage.input, seed, &mut |row| {
        let seen = copies.entry(project(row, &stage.columns)).or_insert(0);
        *seen += 1;
        let values = numbered(stage, row, *seen - 1);
        context.budget.hold(&values)?;
        bind(&mut output, spread(&stage.columns, &values), &mut *emit)
    })
}
