//! Gaussian naive Bayes, by smartcore. The logarithm of a class's density is a weighted distance from its mean.

use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::naive_bayes::gaussian::GaussianNB;

use super::matrix::Matrix;
use super::{Resources, failed};
use crate::flow::Halt;
use crate::models::estimator::{Estimator, Function, Meaning};
use crate::models::packed::Packed;
use crate::models::stages::Stage;

/// What the library keeps for each row while it sorts them into classes.
const BYTES_A_ROW: usize = 96;
const LEAST_VARIANCE: f64 = 1e-80;

pub(super) fn fit(
    stage: &Stage,
    mut rows: Matrix,
    classes: &[u32],
    resources: &mut Resources<'_>,
) -> Result<Estimator, Halt> {
    resources.take(size_of_val(&*rows.values) + rows.len() * BYTES_A_ROW)?;
    // Variances of centred columns lose fewer digits.
    let (means, variances) = rows.centre();
    let smoothing = stage.number("smoothing").unwrap_or(0.0) * variances.into_iter().fold(0.0, f64::max);
    let rows = DenseMatrix::new(rows.len(), rows.width, rows.values, false).map_err(failed)?;
    let fitted = GaussianNB::fit(&rows, &classes.to_vec(), Default::default()).map_err(failed)?;
    let (mut offsets, mut centres, mut weights) = (Vec::new(), Vec::new(), Vec::new());
    for ((prior, centre), variances) in fitted.class_priors().iter().zip(fitted.theta()).zip(fitted.var()) {
        let variances = variances.iter().map(|variance| (variance.max(0.0) + smoothing).max(LEAST_VARIANCE));
        offsets.push(libm::log(*prior) - variances.clone().map(libm::log).sum::<f64>() / 2.0);
        centres.extend(centre.iter().zip(&means).map(|(value, mean)| value + mean));
        weights.extend(variances.map(|variance| -0.5 / variance));
    }
    let function = Function::Distance { centres: Packed(centres), weights: Packed(weights) };
    Ok(Estimator { offsets: Packed(offsets), function, meaning: Meaning::Logits })
}
