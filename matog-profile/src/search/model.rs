//! A Gaussian process over a set of candidates, which is updated in place as they are observed.

use nalgebra::{DMatrix, DVector};

/// The most observations. Each costs time and memory in proportion to the number of candidates.
pub(super) const MAX_OBSERVATIONS: usize = 320;

/// The variance that an observation has of its own.
const NOISE: f32 = 0.003;

pub(super) struct Model {
    /// The Cholesky factor of the observations' covariance, noise included.
    factor: DMatrix<f32>,
    /// Row `c` solves `factor * row = covariances of candidate c with the observations`.
    whitened: DMatrix<f32>,
    /// Of each candidate, given the observations.
    pub variances: Vec<f32>,
    /// The candidates that were observed, in order.
    pub observed: Vec<usize>,
}

impl Model {
    /// A model of at most `capacity` candidates.
    pub fn new(capacity: usize) -> Self {
        let most = MAX_OBSERVATIONS.min(capacity);
        let factor = DMatrix::zeros(most, most);
        let whitened = DMatrix::zeros(capacity, most);
        Self { factor, whitened, variances: Vec::new(), observed: Vec::new() }
    }

    pub fn has_room(&self) -> bool {
        self.variances.len() < self.whitened.nrows()
    }

    pub fn is_full(&self) -> bool {
        self.observed.len() == self.factor.nrows()
    }

    /// Makes values at the observations independent of each other.
    pub fn whiten(&self, values: Vec<f32>) -> DVector<f32> {
        let mut values = DVector::from(values);
        let n = self.observed.len();
        self.factor.view((0, 0), (n, n)).solve_lower_triangular_unchecked_mut(&mut values);
        values
    }

    /// Adds a candidate, given its own variance and its covariances with the observations.
    pub fn add_candidate(&mut self, variance: f32, covariances: Vec<f32>) {
        let row = self.whiten(covariances);
        self.whitened.view_mut((self.variances.len(), 0), (1, row.len())).tr_copy_from(&row);
        self.variances.push(variance - row.norm_squared());
    }

    /// Notes that a candidate is observed, given its covariances with all candidates.
    pub fn observe(&mut self, candidate: usize, covariances: Vec<f32>) {
        let n = self.observed.len();
        let count = self.variances.len();
        let row = self.whitened.view((candidate, 0), (1, n)).into_owned();
        let pivot = (self.variances[candidate].max(0.0) + NOISE).sqrt();
        self.factor.view_mut((n, 0), (1, n)).copy_from(&row);
        self.factor[(n, n)] = pivot;
        let mut column = DVector::from(covariances) / pivot;
        column.gemv(-1.0 / pivot, &self.whitened.view((0, 0), (count, n)), &row.row(0).transpose(), 1.0);
        for (variance, part) in self.variances.iter_mut().zip(&column) {
            *variance -= part * part;
        }
        self.whitened.view_mut((0, n), (count, 1)).copy_from(&column);
        self.observed.push(candidate);
    }

    /// The expected value of each candidate from `start` on, given the observations' whitened values.
    pub fn means(&self, values: &DVector<f32>, start: usize) -> DVector<f32> {
        self.whitened.view((start, 0), (self.variances.len() - start, values.len())) * values
    }
}
