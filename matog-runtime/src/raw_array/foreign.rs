//! What other libraries on the same device need of an array: its memory, and copies to and from theirs.

use std::ops::Range;
use std::sync::Arc;

use super::array::RawArray;
use super::place::{Place, Span, copy_spans};
use super::ranges::positions;
use super::transfer::{Direction, Route, Transfer, chunks};
use crate::Result;
use crate::backend::Address;
use crate::error::ensure;
use crate::layout::{Layout, Mapping};
use crate::schema::Scalar;
use crate::services::{QueueId, Uses};

/// Scalars of one type, evenly spaced in a device's memory.
#[derive(Debug, PartialEq)]
pub struct Strided {
    /// The first.
    pub address: Address,
    /// The number of scalars from the first to the last, with any gaps.
    pub len: usize,
    /// The scalars between neighbouring elements, along each dimension.
    pub strides: Vec<usize>,
}

impl RawArray {
    /// Converts the array, even on a device that holds every array in one layout. Returns that one.
    pub fn lend(&mut self, layout: &Layout) -> Result<Option<Layout>> {
        if let Some(recorder) = &self.context.recording.recorder {
            recorder.array_lent(self.traced, &self.mapping(layout)?.layout);
        }
        match &self.context.tuning.fixed_layout {
            Some(fixed) => self.force(layout).map(|()| Some(fixed.clone())),
            None => self.convert(layout).map(|()| None),
        }
    }

    /// Converts the array, whatever its limits.
    pub fn force(&self, layout: &Layout) -> Result<()> {
        self.convert_untimed(&mut self.lock(), self.mapping(layout)?)
    }

    /// Counts all that a queue's stream has been given, or will be given next, as work that writes the array.
    pub(crate) fn note_foreign_work(&self, queue: QueueId) -> Result<()> {
        self.context.queues.manage(queue, &[self.lock().buffer.uses().writing()], |_| Ok(()))
    }

    /// Where a field is now, or with no path the whole element.
    pub fn strided(&self, path: Option<&str>, scalar: Scalar) -> Result<Strided> {
        let schema = &self.schema;
        let buffer = &self.lock().buffer;
        let mapping = &buffer.mapping;
        let all = Vec::from_iter(0..schema.leaves.len());
        let leaves = path.map_or(all.clone(), |path| schema.select(path));
        let what = path.map_or("an element".to_owned(), |path| format!("`{path}`"));
        ensure!(
            !leaves.is_empty(),
            "`{}` has no field {what}, but: {}",
            schema.ty,
            schema.paths(&all).join(", ")
        );
        ensure!(
            leaves.iter().all(|&leaf| schema.leaves[leaf].scalar == scalar),
            "{what} does not consist of {} alone",
            scalar.rust_name()
        );
        let first = mapping.places[leaves[0]];
        let size = scalar.size();
        let group = &mapping.groups[first.group];
        let follows = |(k, &leaf): (usize, &usize)| {
            (mapping.places[leaf].group, mapping.places[leaf].offset)
                == (first.group, first.offset + k * size)
        };
        ensure!(
            group.width == 1 && leaves.iter().enumerate().all(follows),
            "in `{}`, {what} is not in one evenly spaced piece; use `aos`, or `soa` for one leaf",
            mapping.layout
        );
        ensure!(
            !mapping.has_bricks(),
            "in `{}`, the elements are not evenly spaced; use no bricks",
            mapping.layout
        );
        let strides = buffer.geometry.strides[..self.extents.len()].iter();
        let strides = Vec::from_iter(strides.map(|slots| slots * group.stride / size));
        let last =
            || self.extents.iter().zip(&strides).map(|(extent, stride)| (extent - 1) * stride).sum::<usize>();
        Ok(Strided {
            address: buffer.address() + mapping.offset(&buffer.geometry, &[], leaves[0]) as Address,
            len: if self.len() == 0 { 0 } else { last() + leaves.len() },
            strides,
        })
    }

    /// Copies a range of elements from the C structs at `address`, or with `outwards` to them. The copy is on the
    /// first stream when this returns.
    ///
    /// # Safety
    ///
    /// That many structs lie at the address, in this device's memory and outside this array.
    pub unsafe fn exchange(&self, range: Range<usize>, address: Address, outwards: bool) -> Result<()> {
        positions(range.clone(), self.len())?;
        let context = &*self.context;
        let structs = Arc::new(Mapping::structs(&self.schema, self.extents.len())?);
        let direction = if outwards { Direction::Down } else { Direction::Up };
        let queue = QueueId::FIRST;
        let state = self.lock();
        let route = Route { structs, queue, ..Route::records(self, &state.buffer)? };
        let mut transfer = Transfer::new(route, &range, direction)?;
        let size = transfer.struct_bytes();
        let uses = &Uses::default();
        for chunk in chunks(range.clone(), transfer.step) {
            let address = address + ((chunk.start - range.start) * size) as Address;
            let theirs = Place { context, queue, uses, address };
            let span = [Span::first(chunk.len() * size)];
            // SAFETY: the caller vouches for their side, and ours has room for the chunk.
            unsafe {
                transfer.chunk(chunk, |ours| match direction {
                    Direction::Down => copy_spans(theirs, ours, &span),
                    Direction::Up => copy_spans(ours, theirs, &span),
                })
            }?;
        }
        context.queues.submit(queue, &[], |commands| commands.stream().map(drop))
    }
}
