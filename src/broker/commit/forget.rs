//! All that a graph says about a subject, which includes its annotations and the blank nodes that only it leads to.

use foldhash::HashSet;

use crate::engine::Budget;
use crate::flow::Halt;
use crate::rdf::{Quad, Term, annotated_subject};
use crate::store::{Delta, Snapshot};

/// Each of `subjects` is a subject and its graph.
pub(super) fn descriptions(
    subjects: &[[Term; 2]],
    snapshot: &Snapshot,
    budget: &Budget,
    steps_a_quad: usize,
) -> Result<Vec<Quad>, Halt> {
    let (mut waiting, mut quads) = (subjects.to_vec(), Vec::<Quad>::new());
    let mut going: HashSet<_> = subjects.iter().cloned().collect();
    while let Some([subject, graph]) = waiting.pop() {
        let first = quads.len();
        budget.steps(1)?;
        snapshot.scan([Some(&subject), None, None, Some(&graph)], &mut |quad| {
            quads.push(quad.into());
            budget.steps(steps_a_quad)
        })?;
        for reifier in snapshot.annotations(&subject, &graph, &|| budget.step())? {
            let mut is_shared = false;
            snapshot.scan([Some(&reifier), None, None, Some(&graph)], &mut |[reifier, predicate, object, _]| {
                let annotated = annotated_subject([reifier, predicate, object]);
                is_shared |= annotated.is_some_and(|subject| !going.contains(&[subject, graph.clone()]));
                budget.step()
            })?;
            if !is_shared && going.insert([reifier.clone(), graph.clone()]) {
                waiting.push([reifier, graph.clone()]);
            }
        }
        // A node with several parents is looked at again from each, and goes with the last.
        for node in quads[first..].iter().flat_map(|quad| quad.0[2].blank_nodes()) {
            let mut is_shared = false;
            snapshot.scan_mentions(&node, Some(&graph), &mut |[parent, predicate, object, _]| {
                let is_own = *parent == node || annotated_subject([parent, predicate, object]).as_ref() == Some(&node);
                is_shared |= !is_own && !going.contains(&[parent.clone(), graph.clone()]);
                budget.steps(1)
            })?;
            if !is_shared && going.insert([node.clone(), graph.clone()]) {
                waiting.push([node, graph.clone()]);
            }
        }
    }
    Ok(quads)
}

/// Whether [`descriptions`] might give other quads after `since`.
pub(super) fn may_differ(subjects: &[[Term; 2]], since: &Delta) -> bool {
    let graphs: HashSet<_> = subjects.iter().map(|[_, graph]| graph).collect();
    let subjects: HashSet<_> = subjects.iter().map(|[subject, _]| subject).collect();
    since.changes().iter().map(|change| &change.quad.0).any(|[subject, _, object, graph]| {
        graphs.contains(graph) && (subjects.contains(subject) || subject.has_blank_node() || object.has_blank_node())
    })
}
