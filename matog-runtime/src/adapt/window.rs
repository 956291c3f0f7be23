//! The latest few timings of one thing.

/// How many are kept.
pub(super) const WINDOW: usize = 5;

#[derive(Clone, Copy, Default)]
pub(super) struct Window {
    /// The latest first.
    values: [f64; WINDOW],
    len: usize,
}

impl Window {
    pub fn push(&mut self, value: f64) {
        self.values.rotate_right(1);
        self.values[0] = value;
        self.len = WINDOW.min(self.len + 1);
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { values: self.values.map(|value| value * factor), ..self }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The least, the middle (the lower of two) and the greatest.
    pub fn summary(&self) -> Option<[f64; 3]> {
        let last = self.len.checked_sub(1)?;
        let mut values = self.values;
        values[..self.len].sort_unstable_by(f64::total_cmp);
        Some([values[0], values[last / 2], values[last]])
    }

    /// The typical value, once it is clear how that compares with a `rival`'s.
    pub fn verdict(&self, rival: Option<f64>) -> Option<f64> {
        let [least, middle, most] = self.summary()?;
        let is_lopsided = |rival: f64| least > 1.15 * rival || most < 0.75 * rival;
        (self.len == WINDOW || self.len >= 2 && rival.is_some_and(is_lopsided)).then_some(middle)
    }
}
