//! Moves elements into or out of an array, whatever its layout.
//!
//! They travel as whole structs in row-major order, most often as *records*, which are in the `aos` layout. The device
//! converts them, a bounded chunk at a time.

use std::ops::Range;
use std::sync::Arc;

use super::array::RawArray;
use super::place::Place;
use super::ranges::positions;
use crate::Result;
use crate::backend::Address;
use crate::layout::{Layout, Mapping};
use crate::schema::Schema;
use crate::services::{ArrayBuffer, Link, QueueId, Side};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Up,
    Down,
}

/// What to move, and how it travels.
pub(super) struct Route<'a> {
    pub array: &'a RawArray,
    pub buffer: &'a ArrayBuffer,
    /// That of the buffer, or of one field in it.
    pub mapping: Arc<Mapping>,
    /// A row-major mapping of one group of width 1.
    pub structs: Arc<Mapping>,
    pub queue: QueueId,
}

impl<'a> Route<'a> {
    /// Whole elements as records, on the queue that used the array last.
    pub fn records(array: &'a RawArray, buffer: &'a ArrayBuffer) -> Result<Self> {
        Ok(Self {
            array,
            buffer,
            mapping: buffer.mapping.clone(),
            structs: array.mapping(&Layout::aos())?,
            queue: array.queue_of(buffer),
        })
    }

    /// Only the field of this type whose leaves start with `first`.
    pub fn of_field(self, field: &Arc<Schema>, first: usize) -> Result<Self> {
        let structs = Arc::new(Mapping::new(field, self.mapping.rank(), &Layout::aos())?);
        Ok(Self { mapping: Arc::new(self.mapping.of_field(field, first)), structs, ..self })
    }
}

/// All that a transfer needs is found before its first chunk, so it does not run out of memory halfway.
pub(super) struct Transfer<'a> {
    route: Route<'a>,
    direction: Direction,
    /// The most elements in a chunk.
    pub step: usize,
    /// Where the array's first struct is, if it needs no conversion.
    first_struct: Option<Address>,
    /// Chunks pass through these in turn.
    staging: Vec<ArrayBuffer>,
    chunks_done: usize,
    link: Option<Link<'a>>,
}

impl<'a> Transfer<'a> {
    /// One of these elements, of which there may be none.
    pub fn new(route: Route<'a>, range: &Range<usize>, direction: Direction) -> Result<Self> {
        let Route { array, buffer, .. } = route;
        positions(range.clone(), array.capacity())?;
        let context = &*array.context;
        let group = route.mapping.group_like(&route.structs);
        let start = |group| buffer.address() + route.mapping.group_start(&buffer.geometry, group) as Address;
        let mut transfer = Self {
            direction,
            step: (context.chunk_bytes / route.structs.element_bytes()).min(range.len()).max(1),
            first_struct: group.map(start),
            staging: Vec::new(),
            chunks_done: 0,
            link: None,
            route,
        };
        if range.is_empty() {
            return Ok(transfer);
        }
        buffer.write_back(&context.queues)?;
        if group.is_none() {
            transfer.add_staging()?;
            let (to, from) = transfer.sides(&transfer.staging[0], 0);
            context.converter.prepare_range(to.mapping, from.mapping)?;
        }
        if direction == Direction::Up {
            buffer.mark_changed();
        }
        Ok(transfer)
    }

    fn add_staging(&mut self) -> Result<()> {
        let Route { array, structs, queue, .. } = &self.route;
        let mut extents = vec![1; structs.rank()];
        extents[0] = self.step;
        self.staging.push(ArrayBuffer::new(&array.context.memory, structs.clone(), &extents, *queue)?);
        Ok(())
    }

    /// Lets one chunk of `count` elements cross the link while another is converted, if the device has room for that.
    pub fn overlapping(mut self, count: usize) -> Self {
        let queues = &self.route.array.context.queues;
        if count > self.step && self.converts() && queues.concurrent().is_some() && self.add_staging().is_ok()
        {
            self.link = queues.link(self.route.queue).ok();
        }
        self
    }

    pub fn converts(&self) -> bool {
        self.first_struct.is_none()
    }

    pub fn struct_bytes(&self) -> usize {
        self.route.structs.element_bytes()
    }

    /// The destination and the source of a conversion.
    fn sides<'b>(&'b self, staging: &'b ArrayBuffer, start: usize) -> (Side<'b>, Side<'b>) {
        let array = Side { mapping: &self.route.mapping, ..self.route.buffer.side(start) };
        match self.direction {
            Direction::Up => (array, staging.side(0)),
            Direction::Down => (staging.side(0), array),
        }
    }

    /// Moves one chunk. `exchange` is given the place at which to put or to find its structs.
    ///
    /// # Safety
    ///
    /// The chunk lies in the transfer's range, and is not empty. If it is converted, it has at most [`Self::step`] elements.
    pub unsafe fn chunk(
        &mut self,
        chunk: Range<usize>,
        exchange: impl FnOnce(Place) -> Result<()>,
    ) -> Result<()> {
        let Route { array, buffer, queue, .. } = self.route;
        let context = &*array.context;
        if let Some(first) = self.first_struct {
            let address = first + (chunk.start * self.struct_bytes()) as Address;
            return exchange(Place { address, ..Place::start_of(context, buffer, queue) });
        }
        self.chunks_done += 1;
        let staging = &self.staging[self.chunks_done % self.staging.len()];
        let place = Place::start_of(context, staging, self.link.as_ref().map_or(queue, |link| link.queue));
        let (to, from) = self.sides(staging, chunk.start);
        let convert = |written: &ArrayBuffer, read: &ArrayBuffer| {
            context.queues.submit(queue, &[written.uses().writing(), read.uses().reading()], |commands| {
                // SAFETY: the chunk lies in the array, and the row-major staging buffer holds as many.
                unsafe { context.converter.copy_range(commands, to, from, &array.allocated(), chunk.len()) }
            })
        };
        match self.direction {
            Direction::Up => exchange(place).and_then(|()| convert(buffer, staging)),
            Direction::Down => convert(staging, buffer).and_then(|()| exchange(place)),
        }
    }
}

/// A range in parts of at most `step`.
pub(super) fn chunks(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(step).map(move |start| start..end.min(start + step))
}
