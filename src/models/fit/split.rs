//! The best split of a node, from what its rows add up to in each bin of a column.
//!
//! Each row adds an amount to one of some sums: 1 to that of its class, or its number to the only one. The split that most
//! raises the sum of `sum² / rows` over both sides has the least Gini impurity in the first case, and the least squared
//! error in the second.

#[derive(Clone, Copy)]
pub(super) struct Split {
    pub gain: f64,
    pub column: usize,
    /// The last bin on its left, and the first on its right.
    pub bins: [usize; 2],
}

pub(super) struct Search {
    rows: f64,
    least_rows: f64,
    totals: Vec<f64>,
    left: Vec<f64>,
    best: Option<Split>,
}

impl Search {
    /// `totals` are the sums of all the rows.
    pub(super) fn new(rows: usize, least_rows: usize, totals: Vec<f64>) -> Self {
        Self { rows: rows as f64, least_rows: least_rows as f64, left: vec![0.0; totals.len()], totals, best: None }
    }

    /// Tries a split between each two bins. `bins` are those that have rows, in order, each with its number of rows and
    /// then its sums. Returns whether there are several.
    #[inline]
    pub(super) fn sweep<'a>(&mut self, column: usize, bins: impl Iterator<Item = (usize, &'a [f64])>) -> bool {
        let Self { rows, least_rows, totals, left, best } = self;
        left.fill(0.0);
        let (mut on_left, mut last, mut varies) = (0.0, None, false);
        for (bin, counts) in bins {
            varies = last.is_some();
            let on_right = *rows - on_left;
            if let Some(last) = last.replace(bin).filter(|_| on_left >= *least_rows && on_right >= *least_rows) {
                let squares =
                    left.iter().zip(&*totals).map(|(left, total)| [left * left, (total - left) * (total - left)]);
                let squares = squares.fold([0.0; 2], |sums, squares| [sums[0] + squares[0], sums[1] + squares[1]]);
                let gain = squares[0] / on_left + squares[1] / on_right;
                if best.is_none_or(|best| gain > best.gain) {
                    *best = Some(Split { gain, column, bins: [last, bin] });
                }
            }
            on_left += counts[0];
            left.iter_mut().zip(&counts[1..]).for_each(|(left, sum)| *left += sum);
        }
        varies
    }

    /// The best of all the columns that were swept, with what it gains over no split.
    pub(super) fn finish(self) -> Option<Split> {
        let before = self.totals.iter().map(|total| total * total).sum::<f64>() / self.rows;
        self.best.map(|split| Split { gain: if split.gain > before { split.gain - before } else { 0.0 }, ..split })
    }
}
