//! Changes to finished algebra that give it the meaning its author expects.

use foldhash::HashMap;
use spargebra::GraphUpdateOperation;
use spargebra::algebra::{GraphPattern, QueryDataset};
use spargebra::term::{GraphName, GraphNamePattern, NamedNode};

use super::lexer::{Kind, Lexer};

/// Orders the columns of `SELECT *` as their variables first appear in `text`.
pub(super) fn order_columns(mut pattern: &mut GraphPattern, text: &str) {
    use GraphPattern::{Distinct, Project, Reduced, Slice};
    while let Slice { inner, .. } | Distinct { inner } | Reduced { inner } = pattern {
        pattern = inner;
    }
    if let Project { variables, .. } = pattern {
        let mut first_seen = HashMap::default();
        for token in Lexer::new(text).filter(|token| token.kind == Kind::Variable) {
            first_seen.entry(&token.text(text)[1..]).or_insert(token.start);
        }
        variables.sort_by_key(|variable| first_seen.get(variable.as_str()).copied());
    }
}

/// Applies `WITH graph` to INSERT DATA, DELETE DATA or DELETE WHERE.
pub(super) fn apply_with(operation: &mut GraphUpdateOperation, graph: &NamedNode) {
    let redirect = |name: &mut GraphName| {
        if *name == GraphName::DefaultGraph {
            *name = graph.clone().into();
        }
    };
    match operation {
        GraphUpdateOperation::InsertData { data } => data.iter_mut().for_each(|quad| redirect(&mut quad.graph_name)),
        GraphUpdateOperation::DeleteData { data } => data.iter_mut().for_each(|quad| redirect(&mut quad.graph_name)),
        GraphUpdateOperation::DeleteInsert { delete, using, .. } => {
            for quad in delete {
                if quad.graph_name == GraphNamePattern::DefaultGraph {
                    quad.graph_name = graph.clone().into();
                }
            }
            *using = Some(QueryDataset { default: vec![graph.clone()], named: None });
        }
        _ => {}
    }
}
