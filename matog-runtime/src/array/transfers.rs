//! Transfers that are queued, and that the program does not wait for.

use std::ops::{Range, RangeBounds};

use super::handle::Array;
use super::host::HostArray;
use crate::Result;
use crate::device::Queue;
use crate::raw_array::positions;
use crate::schema::GpuArray;

fn in_host_array(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    positions(range, len).map_err(|error| error.context("the host array"))
}

impl Queue {
    /// Queues a copy of a range of `from` over the elements of `to` from position `start` on, and returns at once.
    ///
    /// # Errors
    ///
    /// A range is outside its array, the three are not of one device, or the device has too little memory. Nothing is
    /// written then.
    pub fn upload<T: GpuArray>(
        &self,
        to: &mut Array<T>,
        start: usize,
        from: &HostArray<T>,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        let outcome = in_host_array(range, from.len()).and_then(|range| {
            to.check(start, range.len())?;
            from.upload(self.id_on(&to.raw.context)?, range, to, start)
        });
        to.named(outcome)
    }

    /// Queues a copy of a range of `from` over the elements of `to` from index `start` on, and returns at once.
    ///
    /// # Errors
    ///
    /// As for [`Self::upload`]. An element that is no valid `T` is an error here if the backend copies at once, and
    /// otherwise when you next look at the host array.
    pub fn download<T: GpuArray>(
        &self,
        to: &mut HostArray<T>,
        start: usize,
        from: &Array<T>,
        range: impl RangeBounds<usize>,
    ) -> Result<()> {
        from.named(positions(range, from.len()).and_then(|range| {
            in_host_array(start..start.saturating_add(range.len()), to.len())?;
            to.download(self.id_on(&from.raw.context)?, start, from, range)
        }))
    }
}
