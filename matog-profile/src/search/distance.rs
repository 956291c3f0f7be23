//! How alike two configurations are, before anything is measured.

use super::space::{Knob, Point, Space};

/// Two different values of a knob are at least this far apart, however alike their traits.
const DISTINCT: f32 = 0.2;
/// The weight of the traits.
const TRAITS: f32 = 1.2;
/// The weight of a doubling of the block's threads.
const THREADS: f32 = 0.2;

/// Scales each column to the range 0 to 1, and drops those that do not vary.
fn normalised(columns: Vec<Vec<f64>>) -> Vec<Vec<f32>> {
    let mut scaled = Vec::new();
    for column in columns {
        let low = column.iter().copied().fold(f64::MAX, f64::min);
        let high = column.iter().copied().fold(f64::MIN, f64::max);
        if high > low {
            scaled.push(column.iter().map(|x| ((x - low) / (high - low)) as f32).collect());
        }
    }
    scaled
}

/// What may matter about a number: its place among the others, its magnitude, and how it divides by two,
/// which decides alignment and how full a warp is.
fn numeric_traits(numbers: &[f64]) -> Vec<Vec<f64>> {
    let column = |property: &dyn Fn(f64) -> f64| numbers.iter().map(|&x| property(x)).collect();
    vec![
        column(&|x| numbers.iter().filter(|&&other| other < x).count() as f64),
        column(&|x| x.max(0.5).log2()),
        column(&|x| f64::from(u8::from((x as u64).is_power_of_two()))),
        column(&|x| f64::from((x as u64).max(1).trailing_zeros())),
    ]
}

/// The squared distance between each two values of a knob, from 0 to about 1.
fn table(knob: &Knob) -> Vec<Vec<f32>> {
    let count = knob.values.len();
    let numbers: Option<Vec<f64>> = knob.values.iter().map(serde_json::Value::as_f64).collect();
    let traits = match numbers {
        Some(numbers) => numeric_traits(&numbers),
        None => {
            let trait_count = knob.traits.first().map_or(0, Vec::len);
            (0..trait_count).map(|index| knob.traits.iter().map(|row| row[index]).collect()).collect()
        }
    };
    let columns = normalised(traits);
    let distance = |a: usize, b: usize| {
        let apart = columns.iter().map(|column| (column[a] - column[b]).powi(2)).sum::<f32>()
            / columns.len().max(1) as f32;
        if a == b {
            0.0
        } else if count == 2 || columns.is_empty() {
            1.0
        } else {
            DISTINCT + TRAITS * apart
        }
    };
    (0..count).map(|a| (0..count).map(|b| distance(a, b)).collect()).collect()
}

/// A knob that has several values.
struct VaryingKnob {
    /// Its index in the space.
    index: usize,
    /// See [`table`].
    table: Vec<Vec<f32>>,
    /// Its value at each point.
    values: Vec<u32>,
}

/// The distances among a list of points, which are stored knob by knob.
pub(super) struct Distances {
    knobs: Vec<VaryingKnob>,
    /// For each point, the scaled logarithm of the block's threads, and how full its warps are.
    derived: [Vec<f32>; 2],
}

impl Distances {
    pub fn new(space: &Space) -> Self {
        let varying = space.knobs.iter().enumerate().filter(|(_, knob)| knob.values.len() > 1);
        Self {
            knobs: varying
                .map(|(index, knob)| VaryingKnob { index, table: table(knob), values: Vec::new() })
                .collect(),
            derived: Default::default(),
        }
    }

    /// The number of knobs that vary.
    pub fn dimensions(&self) -> usize {
        self.knobs.len().max(1)
    }

    pub fn push(&mut self, space: &Space, point: &Point) {
        for knob in &mut self.knobs {
            knob.values.push(point[knob.index] as u32);
        }
        let sides = space.knobs.iter().zip(point).filter(|(knob, _)| knob.counts_threads);
        let threads: f64 =
            sides.filter_map(|(knob, &value)| knob.values[value].as_f64()).product::<f64>().max(1.0);
        let fullness = threads / ((threads / 32.0).ceil() * 32.0);
        self.derived[0].push(threads.log2() as f32 * THREADS);
        self.derived[1].push(fullness as f32);
    }

    pub fn truncate(&mut self, len: usize) {
        for knob in &mut self.knobs {
            knob.values.truncate(len);
        }
        for column in &mut self.derived {
            column.truncate(len);
        }
    }

    /// The squared distances from point `from` to others.
    pub fn squared(&self, from: usize, others: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<f32> {
        let mut sums = vec![0.0; others.len()];
        for VaryingKnob { table, values, .. } in &self.knobs {
            let row = &table[values[from] as usize];
            for (sum, other) in sums.iter_mut().zip(others.clone()) {
                *sum += row[values[other] as usize];
            }
        }
        for column in &self.derived {
            for (sum, other) in sums.iter_mut().zip(others.clone()) {
                *sum += (column[other] - column[from]).powi(2);
            }
        }
        sums
    }
}
