//! Pushing through operators that map each input row on its own, but also look at other patterns to do so.
//!
//! A changed input row is mapped in the new state. An old row is mapped in both states, and the difference taken, if it is
//! compatible with a key: a changed row of such a pattern. No other row can map differently, so nothing is stored.

use smallvec::SmallVec;

use super::Op;
use super::join::join;
use crate::engine::context::{Commit, Context};
use crate::engine::expression::Formula;
use crate::engine::plan::{Node, NodeId};
use crate::engine::row::{Changes, Emit, IndexMap, IndexSet, Row, bind, bindings, compatible, restrict};
use crate::engine::slots::Slots;
use crate::flow::{Flow, Halt};
use crate::rdf::Tuple;

/// What an operator makes of one input row, in one state.
pub(super) type Map<'a> = &'a dyn Fn(&Context<'_>, &mut Row, Emit<'_>) -> Flow;

/// Rows of an input, each with its number of copies.
pub(super) type Counted = IndexMap<Tuple, i64>;

/// Maps the changed rows of `input`.
pub(super) fn map_changes(commit: &Commit<'_>, input: NodeId, map: Map<'_>, changes: &mut Changes) -> Flow {
    commit.push(input)?.0.into_iter().try_for_each(|(mut row, weight)| {
        map(&commit.new, &mut row, &mut |row| changes.add(commit.budget(), &*row, weight))
    })
}

/// Maps again the old rows of `input` that are compatible with one of the keys.
pub(super) fn map_affected(
    commit: &Commit<'_>,
    node: &Node,
    input: NodeId,
    keys: Changes,
    map: Map<'_>,
    changes: &mut Changes,
) -> Flow {
    if keys.0.is_empty() {
        return Ok(());
    }
    let relevant = &commit.plan()[input].possible | &node.parameters;
    let keys: IndexSet<Tuple> = keys.0.iter().map(|(key, _)| restrict(key, &relevant)).collect();
    let mut affected = Counted::default();
    for key in &keys {
        affected.extend(old_rows(commit, node, input, key)?);
    }
    for (mut row, copies) in affected {
        for (side, weight) in [(&commit.old, -copies), (&commit.new, copies)] {
            map(side, &mut row, &mut |row| changes.add(commit.budget(), &*row, weight))?;
        }
    }
    Ok(())
}

/// The old rows of `input` that are compatible with `key`. They bind all of the node's parameters and take nothing else
/// from the key, so a row that several keys find is the same row each time.
pub(super) fn old_rows(commit: &Commit<'_>, node: &Node, input: NodeId, key: &Row) -> Result<Counted, Halt> {
    let mut rows = Counted::default();
    let mut seed = restrict(key, &(&commit.plan()[input].certain | &node.parameters));
    let count: Emit<'_> = &mut |row| {
        if !compatible(row, key) {
            return Ok(());
        }
        commit.old.with_parameters(&node.parameters, row, &mut |row| {
            *rows.entry((&*row).into()).or_insert(0) += 1;
            commit.budget().hold(row)
        })
    };
    // A table can also be probed on the columns that its rows may leave unbound.
    match if let Op::Read(read) = &commit.plan()[input].op { read.kept(&commit.old) } else { None } {
        Some(table) => table.fetch_for(key, commit.old.side, commit.budget(), &mut seed, count)?,
        None => commit.old.fetch(input, &mut seed, count)?,
    }
    Ok(rows)
}

/// The keys of the rows of `input` for which an EXISTS in `formula` may have changed.
pub(super) fn exists_keys(commit: &Commit<'_>, formula: &Formula, input: &Node) -> Result<Changes, Halt> {
    let mut keys = Changes::default();
    for &pattern in &formula.patterns {
        let mut own = Changes::default();
        commit.touched(pattern, &input.possible, &mut own)?;
        let shared = &commit.plan()[pattern].mentioned & &input.possible;
        keep_flips(commit, own, pattern, &shared, input, &mut keys)?;
    }
    Ok(keys)
}

/// Moves `candidates` to `keys`, without those that alone show that `pattern` has a match both before and after, or
/// neither. That spares a walk over all the input rows that share the key.
pub(super) fn keep_flips(
    commit: &Commit<'_>,
    candidates: Changes,
    pattern: NodeId,
    shared: &Slots,
    input: &Node,
    keys: &mut Changes,
) -> Flow {
    if candidates.0.is_empty() {
        return Ok(());
    }
    let deciding = shared | &commit.plan()[pattern].parameters;
    let always_shared = shared.is_subset(&input.certain);
    for key in candidates.0.iter().map(|(key, _)| restrict(key, &deciding)).collect::<IndexSet<_>>() {
        let decides = always_shared && deciding.iter().all(|slot| key[slot].is_some());
        if !decides || commit.old.exists(pattern, &key)? != commit.new.exists(pattern, &key)? {
            keys.0.push((key, 1));
        }
    }
    Ok(())
}

/// [`Commit::touched`] for an operator that maps the rows of `inputs[0]`.
pub(super) fn touched(
    commit: &Commit<'_>,
    inputs: &[NodeId],
    patterns: &[NodeId],
    outer: &Slots,
    keys: &mut Changes,
) -> Flow {
    let Some((&driver, others)) = inputs.split_first() else { return Ok(()) };
    commit.touched(driver, outer, keys)?;
    let mut visible = outer.clone();
    let mut inner = Changes::default();
    for &input in others {
        commit.touched(input, outer, &mut inner)?;
        visible |= &commit.plan()[input].possible;
    }
    visible |= &commit.plan()[driver].possible;
    for &pattern in patterns {
        commit.touched(pattern, &visible, &mut inner)?;
    }
    carry(commit, inner, &commit.plan()[driver].certain, &[driver], outer, keys)
}

/// Moves `found` to `keys`. A key that says nothing of the outer row would have every outer row rechecked, so it is first
/// joined with those of `neighbours` that can be fetched without that row. Only its `sound` slots constrain them.
pub(super) fn carry(
    commit: &Commit<'_>,
    found: Changes,
    sound: &Slots,
    neighbours: &[NodeId],
    outer: &Slots,
    keys: &mut Changes,
) -> Flow {
    let plan = commit.plan();
    let sound = sound | &plan.parameters;
    let kept = &sound | outer;
    let free = |&&id: &&NodeId| !plan[id].sensitive.intersects(outer) && !matches!(plan[id].op, Op::Alias(_));
    for (key, _) in found.0 {
        let mut seed = restrict(&key, &sound);
        if outer.iter().any(|slot| seed[slot].is_some()) {
            keys.add(commit.budget(), restrict(&key, &kept), 1)?;
            continue;
        }
        for side in [&commit.old, &commit.new] {
            let mut pending: SmallVec<[_; 8]> = neighbours.iter().filter(free).map(|&id| (id, side)).collect();
            join(&mut pending, &mut seed, &mut |row| {
                let rest: SmallVec<[_; 4]> =
                    bindings(&key).filter(|&(slot, _)| outer.contains(slot) && row[slot].is_none()).collect();
                bind(row, rest, |row| keys.add(commit.budget(), &*row, 1))
            })?;
        }
    }
    Ok(())
}
