//! k-means, by smartcore. One of its runs cannot be stopped, so each gets a sample that keeps it short.

use itertools::Itertools;
use smartcore::cluster::kmeans::{KMeans, KMeansParameters};
use smartcore::linalg::basic::matrix::DenseMatrix;

use super::matrix::Matrix;
use super::{Resources, failed, invalid};
use crate::flow::Halt;
use crate::models::estimator::{Estimator, Function, Meaning, highest};
use crate::models::packed::Packed;
use crate::models::stages::Stage;

/// The most for rows times columns times clusters in a sample, unless that leaves a cluster under [`LEAST_ROWS`].
const MOST_WORK: usize = 4_000_000;
const LEAST_ROWS: usize = 8;
const MOST_ROWS: usize = 50_000;
/// The library halves boxes around the rows by recursion, at worst once for each row.
const STACK_A_ROW: usize = 1024;

/// The model that answers with the place of the nearest centre.
pub(super) fn nearest(centres: Vec<f64>, width: usize) -> Estimator {
    let (offsets, weights) = (Packed(vec![0.0; centres.len() / width]), Packed(vec![-1.0; centres.len()]));
    Estimator { offsets, function: Function::Distance { centres: Packed(centres), weights }, meaning: Meaning::Cluster }
}

/// The squared distance from the nearest centre.
pub(super) fn distortion(clusters: &Estimator, row: &[f64]) -> f64 {
    let scores = clusters.scores(row);
    0.0 - scores[highest(&scores)]
}

pub(super) fn fit(stage: &Stage, rows: &Matrix, resources: &mut Resources<'_>) -> Result<Estimator, Halt> {
    let (k, width) = (stage.count("k"), rows.width);
    let size = (MOST_WORK / (k * width)).clamp(k * LEAST_ROWS, MOST_ROWS).min(rows.len());
    resources.take(size * (width * 80 + 256))?;
    let places = resources.random.choose_multiple(0..rows.len(), size);
    let sample = Matrix { values: places.into_iter().flat_map(|place| rows.row(place)).copied().collect(), width };
    let boxed = DenseMatrix::new(size, width, in_unit_box(&sample), false).map_err(failed)?;

    let mut best = None;
    for _ in 0..stage.count("restarts") {
        resources.budget.steps(MOST_WORK)?;
        let parameters = KMeansParameters { k, max_iter: 100, seed: Some(resources.random.u64(..)) };
        let run = || KMeans::<f64, u32, _, Vec<u32>>::fit(&boxed, parameters)?.predict(&boxed);
        let members = stacker::grow((1 << 20) + size * STACK_A_ROW, run).map_err(failed)?;
        let centres = centres(&sample, &members);
        if centres.len() == k * width {
            let clusters = nearest(centres, width);
            let total: f64 = sample.rows().map(|row| distortion(&clusters, row)).sum();
            best = best.filter(|(least, _)| *least <= total).or(Some((total, clusters)));
        }
    }
    let too_few = || invalid(format!("the training rows have too few distinct values for {k} clusters; lower \"k\""));
    best.map(|(_, clusters)| clusters).ok_or_else(too_few)
}

/// The rows, moved and scaled as a whole to lie within -1 and 1. Among large numbers the library could meet a box that is
/// wider than its tolerance and yet has no middle, and would halve that for ever.
fn in_unit_box(sample: &Matrix) -> Vec<f64> {
    let mut centred = Matrix { values: sample.values.clone(), width: sample.width };
    centred.centre();
    let reach = centred.values.iter().fold(f64::MIN_POSITIVE, |reach, value| reach.max(value.abs()));
    centred.values.into_iter().map(|value| value / reach).collect()
}

/// The mean of each cluster that has members. They are sorted, so that a cluster tends to keep its number in a new version.
fn centres(sample: &Matrix, members: &[u32]) -> Vec<f64> {
    let clusters = members.iter().zip(sample.rows()).into_group_map().into_values();
    let centres = clusters.map(|rows| Matrix { values: rows.concat(), width: sample.width }.means());
    centres.sorted_by(|one, other| one.partial_cmp(other).unwrap_or(std::cmp::Ordering::Equal)).concat()
}
