//! Isolation forests (Liu, Ting and Zhou, 2008). Random splits set an odd row apart in few steps.

use itertools::Itertools;

use super::Resources;
use super::growth::Growth;
use super::matrix::Matrix;
use crate::flow::Halt;
use crate::models::estimator::{Estimator, Function, Meaning};
use crate::models::packed::Packed;
use crate::models::stages::Stage;
use crate::models::tree::{Node, Tree};

const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;

/// How many more splits it takes, on average, to isolate one of this many rows.
fn expected_depth(rows: usize) -> f64 {
    match rows as f64 {
        ..=1.0 => 0.0,
        ..=2.0 => 1.0,
        rows => 2.0 * (libm::log(rows - 1.0) + EULER_GAMMA) - 2.0 * (rows - 1.0) / rows,
    }
}

pub(super) fn fit(stage: &Stage, rows: &Matrix, resources: &mut Resources<'_>) -> Result<Estimator, Halt> {
    let (count, size) = (stage.count("trees"), stage.count("sampleSize").min(rows.len()));
    let (deepest, weight) = (size.next_power_of_two().ilog2(), -1.0 / (expected_depth(size) * count as f64));
    resources.take(rows.len() * size_of::<usize>())?;
    let Resources { random, budget, .. } = resources;
    let (mut places, mut columns) = (Vec::from_iter(0..rows.len()), Vec::from_iter(0..rows.width));
    let (mut trees, growth) = (Vec::new(), Growth::default());
    for _ in 0..count {
        (0..size).for_each(|place| places.swap(place, random.usize(place..rows.len())));
        let (mut nodes, mut values) = (vec![Node::leaf(0)], Vec::new());
        let mut pending = vec![(0, 0, places[..size].to_vec())];
        while let Some((node, depth, members)) = pending.pop() {
            budget.steps(members.len() + rows.width)?;
            random.shuffle(&mut columns);
            let range = |&column: &usize| {
                let (least, most) = members.iter().map(|&row| rows.row(row)[column]).minmax().into_option()?;
                (least < most).then_some((column, least, most))
            };
            let Some((column, least, most)) = columns.iter().take_while(|_| depth < deepest).find_map(range) else {
                nodes[node] = Node::leaf(values.len());
                values.push((f64::from(depth) + expected_depth(members.len())) * weight);
                continue;
            };
            let threshold = Some(least + random.f64() * (most - least)).filter(|it| *it < most).unwrap_or(least);
            let (left, right) = members.iter().partition(|&&row| rows.row(row)[column] <= threshold);
            nodes[node] = Node::split(column, threshold, nodes.len());
            pending.extend([(nodes.len(), depth + 1, left), (nodes.len() + 1, depth + 1, right)]);
            nodes.extend([Node::leaf(0); 2]);
        }
        let tree = Tree { first: 0, span: 1, nodes: Packed(nodes), values: Packed(values) };
        growth.add(&tree)?;
        trees.push(tree);
    }
    Ok(Estimator { offsets: Packed(vec![0.0]), function: Function::Trees(trees), meaning: Meaning::Anomaly })
}
