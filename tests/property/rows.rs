//! Bags of rows as text, compared up to the names of freshly minted blank nodes.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use oxigraph::model::Quad;

/// Terms in N-Triples syntax, or [`UNBOUND`].
pub type Row = Vec<String>;

pub const UNBOUND: &str = "UNDEF";

/// The variable that queries bind to RAND, UUID, STRUUID or BNODE. Its values are compared like minted blank nodes.
pub const MINTED_VARIABLE: &str = "minted";

/// The longest chain of minted blank nodes that one request or template makes, and so the rounds that tell them apart.
const ROUNDS: usize = 3;

pub fn cell(term: Option<&impl ToString>) -> String {
    term.map_or_else(|| UNBOUND.to_owned(), ToString::to_string)
}

pub fn quad_row(quad: &Quad) -> Row {
    vec![quad.subject.to_string(), quad.predicate.to_string(), quad.object.to_string(), quad.graph_name.to_string()]
}

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The rows of `left` that remain when those of `right` are taken away, as bags.
pub fn difference(left: &[Row], right: &[Row]) -> Vec<Row> {
    let mut rest = left.to_vec();
    for row in right {
        if let Some(position) = rest.iter().position(|other| other == row) {
            rest.swap_remove(position);
        }
    }
    rest
}

pub fn show(rows: &[Row]) -> String {
    let mut shown: Vec<_> = rows.iter().map(|row| format!("({})", row.join(" "))).collect();
    shown.sort();
    format!("[{}]", shown.join(" "))
}

/// The row with a cell for each word of its triple terms, so that the blank nodes in those are cells too.
fn opened(row: &Row) -> Row {
    row.iter().flat_map(|cell| cell.split(|c| c == ' ' && cell.starts_with("<<("))).map(String::from).collect()
}

/// The blank nodes that the store has held. They are compared by label; any other counts as minted.
#[derive(Default)]
pub struct KnownBlanks(HashSet<String>);

impl KnownBlanks {
    pub fn learn(&mut self, rows: &[Row]) {
        self.0.extend(rows.iter().flat_map(opened).filter(|cell| cell.starts_with("_:")));
    }

    pub fn same(&self, left: &[Row], right: &[Row]) -> bool {
        left.len() == right.len() && (left == right || self.canonical(left) == self.canonical(right))
    }

    pub fn compare(&self, actual: &[Row], expected: &[Row]) -> Result<(), String> {
        if self.same(actual, expected) {
            return Ok(());
        }
        Err(format!("got {}, expected {}", show(actual), show(expected)))
    }

    /// Sorts the rows, having named each minted blank node after the rows in which it stands.
    fn canonical(&self, rows: &[Row]) -> Vec<Row> {
        let rows: &Vec<Row> = &rows.iter().map(opened).collect();
        let minted = rows.iter().flatten().filter(|cell| cell.starts_with("_:") && !self.0.contains(*cell));
        let mut names: HashMap<&String, u64> = minted.map(|blank| (blank, 0)).collect();
        let rename = |row: &Row, names: &HashMap<&String, u64>| -> Row {
            row.iter().map(|cell| names.get(cell).map_or_else(|| cell.clone(), u64::to_string)).collect()
        };
        for _ in 0..if names.is_empty() { 0 } else { ROUNDS } {
            let mut refined: HashMap<&String, u64> = HashMap::new();
            for row in rows {
                let renamed = rename(row, &names);
                for (column, blank) in row.iter().enumerate().filter(|(_, cell)| names.contains_key(cell)) {
                    let name = refined.entry(blank).or_default();
                    *name = name.wrapping_add(hash_of((column, &renamed)));
                }
            }
            names = refined;
        }
        let mut renamed: Vec<_> = rows.iter().map(|row| rename(row, &names)).collect();
        renamed.sort();
        renamed
    }
}

#[test]
fn minted_blank_nodes_may_be_renamed_but_not_merged() {
    let rows = |cells: [&str; 2]| cells.map(|blank| vec![blank.to_owned(), "1".to_owned()]);
    let mut known = KnownBlanks::default();
    assert!(known.same(&rows(["_:a", "_:b"]), &rows(["_:c", "_:d"])));
    assert!(!known.same(&rows(["_:a", "_:b"]), &rows(["_:c", "_:c"])));
    known.learn(&rows(["_:a", "_:b"]));
    assert!(!known.same(&rows(["_:a", "_:b"]), &rows(["_:c", "_:d"])));
}
