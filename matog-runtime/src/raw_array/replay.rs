//! What the profiler does to arrays between the runs of a launch, without moving them to the host.

use std::ops::Range;

use super::array::RawArray;
use crate::Result;
use crate::error::ensure;
use crate::schema::Scalar;
use crate::services::QueueId;

impl RawArray {
    fn check_alike(&self, other: &Self) -> Result<()> {
        let is_alike = other.belongs_to(&self.context)
            && !std::ptr::eq(self, other)
            && self.schema == other.schema
            && self.allocated() == other.allocated();
        ensure!(is_alike, "`{}` is not another array like `{}`", other.name, self.name);
        Ok(())
    }

    /// Copies at least these leaves of the elements at these row-major positions, from an array in the same layout.
    pub fn copy_leaves_from(
        &mut self,
        source: &Self,
        leaves: &[usize],
        positions: Range<usize>,
    ) -> Result<()> {
        self.check_alike(source)?;
        let states = Self::lock_all(&[self, source]);
        let to = &states[0].buffer;
        let from = &states[1].buffer;
        ensure!(to.mapping.layout == from.mapping.layout, "`{}` has another layout", source.name);
        let mapping = &to.mapping;
        let capacity = to.geometry.capacity;
        let widest = mapping.groups.iter().map(|group| group.width).fold(1, usize::max);
        let slots = match mapping.is_row_major() {
            true => positions.start / widest * widest..positions.end.next_multiple_of(widest).min(capacity),
            false => 0..capacity,
        };
        let has_leaf = |group: &usize| mapping.groups[*group].leaves.iter().any(|leaf| leaves.contains(leaf));
        to.mark_changed();
        self.copy_groups(to, from, (0..mapping.groups.len()).filter(has_leaf), slots)
    }

    /// Whether each leaf has the other array's bits, or is a float within the relative `tolerance` of its type. The
    /// layouts may differ. The test is strict, so `false` only says that the arrays need a closer look.
    pub fn is_close_to(&self, other: &Self, tolerance: &dyn Fn(Scalar) -> f64) -> Result<bool> {
        self.check_alike(other)?;
        let states = Self::lock_all(&[self, other]);
        let [own, other] = [0, 1].map(|index| states[index].buffer.side(0));
        let reading = [0, 1].map(|index| states[index].buffer.uses().reading());
        self.context.queues.submit(QueueId::FIRST, &reading, |commands| {
            // SAFETY: both buffers are this device's, and were made for this schema and these extents.
            unsafe { self.context.converter.are_close(commands, own, other, &self.allocated(), tolerance) }
        })
    }
}
