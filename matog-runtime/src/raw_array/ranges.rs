//! Checks the ranges that users give.

use std::ops::{Bound, Range, RangeBounds};

use crate::Result;
use crate::error::ensure;

/// The positions that a range names among `len`.
pub(crate) fn positions(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    ensure!(start <= end && end <= len, "the range {start}..{end} is outside its {len} elements");
    Ok(start..end)
}
