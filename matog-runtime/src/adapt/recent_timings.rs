//! The latest few timings of one thing.

/// How many timings are kept.
pub(super) const KEPT_TIMINGS: usize = 5;

/// Two timings are enough for a comparison if all of them lie beyond these multiples of the other cost.
const CLEARLY_SLOWER: f64 = 1.15;
const CLEARLY_FASTER: f64 = 0.75;

/// A launch of this many seconds averages much of its own noise away.
const LONG_SECONDS: f64 = 0.02;

/// How many timings measure a launch that takes this long.
pub(super) fn enough_timings(seconds: f64) -> usize {
    if seconds >= LONG_SECONDS { 2 } else { KEPT_TIMINGS }
}

#[derive(Clone, Copy, Default)]
pub(super) struct RecentTimings {
    /// The latest timing comes first.
    values: [f64; KEPT_TIMINGS],
    len: usize,
}

pub(super) struct Summary {
    pub min: f64,
    /// Of an even number of timings, this is the lower of the two in the middle.
    pub median: f64,
    pub max: f64,
}

impl RecentTimings {
    pub fn push(&mut self, value: f64) {
        self.values.rotate_right(1);
        self.values[0] = value;
        self.len = KEPT_TIMINGS.min(self.len + 1);
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { values: self.values.map(|value| value * factor), ..self }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns `None` if there are no timings.
    pub fn summary(&self) -> Option<Summary> {
        let last = self.len.checked_sub(1)?;
        let mut values = self.values;
        values[..self.len].sort_unstable_by(f64::total_cmp);
        Some(Summary { min: values[0], median: values[last / 2], max: values[last] })
    }

    /// The median, once there are `enough` timings, or sooner if it is clear how it compares with the `baseline`.
    pub fn conclusive_median(&self, baseline: Option<f64>, enough: usize) -> Option<f64> {
        let Summary { min, median, max } = self.summary()?;
        let is_far_from = |baseline: f64| min > CLEARLY_SLOWER * baseline || max < CLEARLY_FASTER * baseline;
        let is_clear_early = self.len >= 2 && baseline.is_some_and(is_far_from);
        if self.len >= enough || is_clear_early { Some(median) } else { None }
    }
}
