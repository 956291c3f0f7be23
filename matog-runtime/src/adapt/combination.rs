//! A layout for each of a launch's arrays, in one word.

/// Arrays of one launch beyond this many that have a choice keep their layouts.
pub(crate) const MAX_SLOTS: usize = 16;

/// An index into its market for each *slot*: an array of the launch that has a choice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Combination(u64);

impl Combination {
    pub fn get(self, slot: usize) -> usize {
        (self.0 >> (4 * slot) & 15) as usize
    }

    pub fn with(self, slot: usize, layout: usize) -> Self {
        Self(self.0 & !(15 << (4 * slot)) | (layout as u64) << (4 * slot))
    }

    /// The slots in which the two differ.
    pub fn differences(self, other: Self) -> impl Iterator<Item = usize> + Clone {
        let mut bits = self.0 ^ other.0;
        std::iter::from_fn(move || {
            let slot = (bits != 0).then(|| bits.trailing_zeros() as usize / 4)?;
            bits &= !(15 << (4 * slot));
            Some(slot)
        })
    }
}

impl FromIterator<usize> for Combination {
    fn from_iter<I: IntoIterator<Item = usize>>(layouts: I) -> Self {
        layouts.into_iter().enumerate().fold(Self::default(), |all, (slot, layout)| all.with(slot, layout))
    }
}
