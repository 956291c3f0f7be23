//! A Gaussian process over a pool of candidates, which is updated in place as they are observed.

use nalgebra::{DMatrix, DVector};

/// The most observations. Each costs time and memory in proportion to the pool.
pub(super) const MAX_OBSERVATIONS: usize = 320;

pub(super) struct Model {
    /// The Cholesky factor of the observations' covariance, noise included.
    factor: DMatrix<f32>,
    /// Row `c` solves `factor * row = covariances of candidate c with the observations`.
    whitened: DMatrix<f32>,
    /// Of each candidate, given the observations.
    pub variances: Vec<f32>,
    /// The candidates that were observed, in order.
    pub observed: Vec<usize>,
    noise: f32,
}

impl Model {
    /// A model of at most `capacity` candidates, whose observations have this variance of their own.
    pub fn new(capacity: usize, noise: f32) -> Self {
        let most = MAX_OBSERVATIONS.min(capacity);
        let (factor, whitened) = (DMatrix::zeros(most, most), DMatrix::zeros(capacity, most));
        Self { factor, whitened, variances: Vec::new(), observed: Vec::new(), noise }
    }

    pub fn has_room(&self) -> bool {
        self.variances.len() < self.whitened.nrows()
    }

    pub fn is_full(&self) -> bool {
        self.observed.len() == self.factor.nrows()
    }

    fn whiten(&self, mut values: DVector<f32>) -> DVector<f32> {
        let n = self.observed.len();
        self.factor.view((0, 0), (n, n)).solve_lower_triangular_unchecked_mut(&mut values);
        values
    }

    /// Adds a candidate, given its own variance and its covariances with the observations.
    pub fn add_candidate(&mut self, variance: f32, covariances: Vec<f32>) {
        let row = self.whiten(covariances.into());
        self.whitened.view_mut((self.variances.len(), 0), (1, row.len())).tr_copy_from(&row);
        self.variances.push(variance - row.norm_squared());
    }

    /// Notes that a candidate is observed, given its covariances with all candidates.
    pub fn observe(&mut self, candidate: usize, covariances: Vec<f32>) {
        let (n, count) = (self.observed.len(), self.variances.len());
        let row = self.whitened.view((candidate, 0), (1, n)).into_owned();
        let pivot = (self.variances[candidate].max(0.0) + self.noise).sqrt();
        self.factor.view_mut((n, 0), (1, n)).copy_from(&row);
        self.factor[(n, n)] = pivot;
        let mut column = DVector::from(covariances) / pivot;
        column.gemv(-1.0 / pivot, &self.whitened.view((0, 0), (count, n)), &row.row(0).transpose(), 1.0);
        self.variances.iter_mut().zip(&column).for_each(|(variance, part)| *variance -= part * part);
        self.whitened.view_mut((0, n), (count, 1)).copy_from(&column);
        self.observed.push(candidate);
    }

    /// Each candidate's expected value given the observations' values, and the scale of the variances
    /// that makes those most likely.
    pub fn predict(&self, values: Vec<f32>) -> (DVector<f32>, f32) {
        let weights = self.whiten(values.into());
        let means = self.whitened.view((0, 0), (self.variances.len(), weights.len())) * &weights;
        (means, weights.norm_squared() / weights.len().max(1) as f32)
    }
}
