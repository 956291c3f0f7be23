//! Checks the ranges that users give, and finds room for them on the host.

use std::ops::{Bound, Range, RangeBounds};

use crate::error::ensure;
use crate::{Error, ErrorKind, Result};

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

/// An empty vector with room for `len`, or an error where `Vec` would abort.
pub(crate) fn host_vec<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    if values.try_reserve_exact(len).is_err() {
        return Err(Error::new(
            ErrorKind::OutOfMemory,
            format_args!("the host has too little memory for {len} elements"),
        ));
    }
    Ok(values)
}
