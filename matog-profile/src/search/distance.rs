//! How alike two configurations are, before anything is measured.

use super::{Knob, Point, Space};

/// Two different values of a knob are at least this far apart, however alike their traits.
const DISTINCT: f32 = 0.2;
/// The weight of the traits.
const TRAITS: f32 = 1.2;
/// The weight of a doubling of the block's threads.
const THREADS: f32 = 0.2;

/// Scales each column to the range 0 to 1, and drops those that do not vary.
fn normalised(columns: Vec<Vec<f64>>) -> Vec<Vec<f32>> {
    let scale = |column: Vec<f64>| {
        let (low, high) =
            column.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
        (high > low).then(|| column.iter().map(|x| ((x - low) / (high - low)) as f32).collect())
    };
    columns.into_iter().filter_map(scale).collect()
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
    let given = || {
        (0..knob.traits.first().map_or(0, Vec::len))
            .map(|t| knob.traits.iter().map(|row| row[t]).collect())
            .collect()
    };
    let columns = normalised(numbers.as_deref().map_or_else(given, numeric_traits));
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

/// Points, stored knob by knob, with numbers derived from each whole point.
pub(super) struct Cloud {
    /// For each knob that varies: its index, its [`table`], and each point's value.
    knobs: Vec<(usize, Vec<Vec<f32>>, Vec<u32>)>,
    /// For each derived number, its value at each point.
    derived: [Vec<f32>; 2],
}

impl Cloud {
    pub fn new(space: &Space) -> Self {
        let varying = space.knobs.iter().enumerate().filter(|(_, knob)| knob.values.len() > 1);
        Self {
            knobs: varying.map(|(k, knob)| (k, table(knob), Vec::new())).collect(),
            derived: Default::default(),
        }
    }

    /// The number of knobs that vary.
    pub fn dimensions(&self) -> usize {
        self.knobs.len().max(1)
    }

    pub fn push(&mut self, space: &Space, point: &Point) {
        self.knobs.iter_mut().for_each(|(k, _, values)| values.push(point[*k] as u32));
        let sides = space.knobs.iter().zip(point).filter(|(knob, _)| knob.counts_threads);
        let threads: f64 =
            sides.filter_map(|(knob, &value)| knob.values[value].as_f64()).product::<f64>().max(1.0);
        let fullness = threads / ((threads / 32.0).ceil() * 32.0);
        let numbers = [threads.log2() as f32 * THREADS, fullness as f32];
        self.derived.iter_mut().zip(numbers).for_each(|(column, number)| column.push(number));
    }

    pub fn truncate(&mut self, len: usize) {
        self.knobs.iter_mut().for_each(|(.., values)| values.truncate(len));
        self.derived.iter_mut().for_each(|column| column.truncate(len));
    }

    /// The squared distances from point `from` to others.
    pub fn distances(&self, from: usize, others: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<f32> {
        let mut sums = vec![0.0; others.len()];
        for (_, table, values) in &self.knobs {
            let row = &table[values[from] as usize];
            sums.iter_mut().zip(others.clone()).for_each(|(sum, other)| *sum += row[values[other] as usize]);
        }
        for column in &self.derived {
            sums.iter_mut()
                .zip(others.clone())
                .for_each(|(sum, other)| *sum += (column[other] - column[from]).powi(2));
        }
        sums
    }
}
