//! A layout for each of a launch's arrays, packed into one word.

/// The most arrays of one launch whose layouts the policy chooses. Any further arrays keep their layouts.
pub(crate) const MAX_SLOTS: usize = 16;

const SLOT_BITS: usize = 4;
const SLOT_MASK: u64 = (1 << SLOT_BITS) - 1;

/// A layout for each *slot*. The slots of a launch are those of its arrays that have a choice of layouts.
/// Each layout is an index into that array's [`LayoutSet`](super::layout_set::LayoutSet).
///
/// Combinations of earlier layouts sort first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Combination(u64);

impl Combination {
    pub fn get(self, slot: usize) -> usize {
        ((self.0 >> (SLOT_BITS * slot)) & SLOT_MASK) as usize
    }

    pub fn with(self, slot: usize, layout: usize) -> Self {
        let shift = SLOT_BITS * slot;
        let other_slots = self.0 & !(SLOT_MASK << shift);
        Self(other_slots | ((layout as u64) << shift))
    }

    /// The slots in which the two combinations differ.
    pub fn differences(self, other: Self) -> impl Iterator<Item = usize> + Clone {
        let mut bits = self.0 ^ other.0;
        std::iter::from_fn(move || {
            if bits == 0 {
                return None;
            }
            let slot = bits.trailing_zeros() as usize / SLOT_BITS;
            bits &= !(SLOT_MASK << (SLOT_BITS * slot));
            Some(slot)
        })
    }

    /// The number of slots in which the two combinations differ.
    pub fn distance(self, other: Self) -> usize {
        self.differences(other).count()
    }
}

impl FromIterator<usize> for Combination {
    fn from_iter<I: IntoIterator<Item = usize>>(layouts: I) -> Self {
        let mut combination = Self::default();
        for (slot, layout) in layouts.into_iter().enumerate() {
            combination = combination.with(slot, layout);
        }
        combination
    }
}
